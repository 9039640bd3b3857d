"""Collect resized images into one array of one dtype, and write notes about what was changed."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import (
    FROM_FILES,
    FROM_STACK_AXES,
    Array,
    Column,
    Dataset,
    Preview,
    SkippedItem,
    SourceStats,
    full_scale,
    get_error_unit,
)
from engine.core.memory import allocate
from engine.core.phrases import format_count
from engine.core.progress import Progress, iter_blocks
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import Size, StackPosition
from engine.sources.images import dicom_series
from engine.sources.images.resize import COLORED, TargetFormat, size_to_fit_inside

READING_STAGE = "Reading images"
BATCH_BYTES = 4 << 20
PREVIEW_SECONDS = 0.25
FIT_DESCRIPTIONS = {
    "extend": "scaled and padded with the colour of their own border",
    "crop": "scaled and centre-cropped",
    "pad": "scaled and padded",
    "stretch": "stretched",
}


def describe_fit(size: Size, target: Size, fit: str) -> str:
    """Return a phrase that says how an image of this size was changed to fit the target size."""
    return "scaled" if size_to_fit_inside(size, target) == target else FIT_DESCRIPTIONS[fit]


class ImageStorage(NamedTuple):
    """An image's original size, bit depth and file format."""

    size: Size
    depth: str
    format: str = ""  # The name of the file format. It is empty for an image from an array.


@dataclass
class ImageBatch:
    """Consecutive samples, which a decoding thread or process passes to the `DatasetBuilder`."""

    files: list[str] = field(default_factory=list)
    pixels: Array | None = None  # The images at the working size, shape (n, h, w) or (n, h, w, c).
    # How the images are stored. Each entry is a pair: an `ImageStorage`, and the number of consecutive images
    # that share it.
    storage_runs: list[tuple[ImageStorage, int]] = field(default_factory=list)
    # For each change (such as rotation), the number of images that were changed. The key `COLORED` counts the
    # colour images.
    change_counts: Counter[str] = field(default_factory=Counter)
    skipped: list[SkippedItem] = field(default_factory=list)
    finished_files: int = 0  # The number of files that were finished during this batch.
    pages_left: int = 0  # The number of pages still to be read from the batch's last file.
    white: int = 0  # The largest `ImagePage.white` among the images.
    bands: tuple[str, ...] = ()
    # This maps a sample's name to its position in its stack. Samples that are not from a stack are left out.
    positions: dict[str, StackPosition] = field(default_factory=dict)


def common_dtype(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Return a dtype that can hold images of all these dtypes on one scale, without loss."""
    distinct = set(dtypes)
    if len(distinct) == 1 or all(dtype.kind == "u" for dtype in distinct):
        return np.result_type(*distinct)
    return np.result_type(np.float32, *distinct)


def copy_rescaled(into: Array, pixels: Array) -> None:
    """Copy images into an array that may have more bits or more channels. Keep their brightness."""
    if pixels.ndim < into.ndim:
        pixels = pixels[..., None]
    if pixels.dtype == into.dtype:
        into[...] = pixels
    elif into.dtype.kind == "u":
        # Scaling is exact, because the larger maximum is a multiple of the smaller one: 65535 is 255 * 257.
        factor = np.iinfo(into.dtype).max // np.iinfo(pixels.dtype).max
        np.multiply(pixels, into.dtype.type(factor), out=into)
    else:
        into[...] = pixels / full_scale(pixels.dtype)


def stack_images(images: list[Array]) -> Array:
    """Stack images of one size, and convert them to a common dtype and number of channels."""
    layouts = {(image.dtype, image.shape) for image in images}
    if len(layouts) == 1:
        return np.array(images)
    shape = max((shape for _, shape in layouts), key=len)
    stack = np.empty((len(images), *shape), common_dtype(dtype for dtype, _ in layouts))
    for row, image in zip(stack, images, strict=True):
        copy_rescaled(row, image)
    return stack


class DatasetBuilder:
    """A builder that collects batches of images into a data set.

    Its buffer starts with the first image's dtype. The buffer is converted if a later image has more bits, or
    has colour.
    """

    def __init__(
        self, name: str, root: Path | None, target: TargetFormat, progress: Progress, preview: Preview | None
    ) -> None:
        self.name, self.root, self.target = name, root, target
        self.progress, self.preview = progress, preview
        self.files: list[str] = []
        self.skipped: list[SkippedItem] = []
        self.storage_runs: list[tuple[ImageStorage, int]] = []
        self.bands: tuple[str, ...] = ()
        self.positions: dict[str, StackPosition] = {}
        self.change_counts: Counter[str] = Counter()
        channels = (3,) if target.color == "rgb" and not target.bands else ()
        self.buffer: Array = np.empty((0, *target.size[::-1], *channels), np.uint8)
        self.last_preview_time = time.monotonic()
        self.white = 0

    def add(self, batch: ImageBatch, remaining: int) -> None:
        """Append a batch, and reserve space for the `remaining` samples that are expected after it."""
        self.skipped += batch.skipped
        if batch.pixels is None:
            return
        start, stop = len(self.files), len(self.files) + len(batch.files)
        limits.check_samples(self.name, stop + batch.pages_left)
        self._grow_buffer(batch.pixels, stop, remaining)
        copy_rescaled(self.buffer[start:stop], batch.pixels)
        self.files += batch.files
        self.white = max(self.white, batch.white)
        self.storage_runs += batch.storage_runs
        self.bands = self.bands or batch.bands
        self.positions |= batch.positions
        self.change_counts.update(batch.change_counts)
        if self.preview and time.monotonic() - self.last_preview_time > PREVIEW_SECONDS:
            self.preview(Dataset(self.name, self.buffer[:stop], tuple(self.files), self.root))
            self.last_preview_time = time.monotonic()

    def _grow_buffer(self, pixels: Array, needed: int, remaining: int) -> None:
        old, count = self.buffer, len(self.files)
        dtype = common_dtype([old.dtype, pixels.dtype]) if count else pixels.dtype
        shape = max(old.shape[1:], pixels.shape[1:], key=len)
        if needed <= len(old) and (dtype, shape) == (old.dtype, old.shape[1:]):
            return
        # The buffer grows by at least half. Otherwise it would be copied once for each stack in a folder.
        capacity = max(needed + remaining, len(old) * 3 // 2 if needed > len(old) else 0)
        self.buffer = allocate((capacity, *shape), dtype)
        for rows in iter_blocks(count, BATCH_BYTES // self.buffer[0].nbytes, READING_STAGE, self.progress):
            copy_rescaled(self.buffer[rows], old[rows])

    @property
    def has_measurements(self) -> bool:
        """Whether the values are measurements. These must not be scaled by the range of their dtype."""
        return {storage.format for storage, _ in self.storage_runs} <= {"DICOM", "FITS", "NIfTI"}

    def count_sizes(self) -> Counter[Size]:
        sizes: Counter[Size] = Counter()
        for storage, count in self.storage_runs:
            sizes[storage.size] += count
        return sizes

    def build(self, settings: Settings) -> Dataset:
        sizes, depths = self.count_sizes(), Counter[str]()
        for storage, count in self.storage_runs:
            depths[storage.depth] += count
        stats = SourceStats(
            {f"{width}x{height}": count for (width, height), count in sizes.most_common()},
            dict(depths.most_common()),
            self.change_counts[COLORED],
            len(self.files) - sizes[self.target.size],
            self.target.bands,
            self.has_measurements,
        )
        # Files of different bit depths have no common white value, so the dtype's own scale is used.
        is_from_files = any(storage.format for storage, _ in self.storage_runs)
        white = self.white if len(depths) == 1 or not is_from_files else 0
        series = dicom_series.series_column(self.files, self.positions)
        return Dataset(
            self.name,
            self.buffer[: len(self.files)],
            tuple(self.files),
            self.root,
            skipped=tuple(self.skipped),
            notes=(*self._make_notes(settings, stats), *dicom_series.series_notes(self.files, series)),
            stats=stats,
            unit=1.0 if white == 255 else get_error_unit(self.buffer.dtype, white),
            file_columns=self._make_file_columns() | ({dicom_series.COLUMN_NAME: series} if series else {}),
            bands=self.bands if self.buffer.ndim == 4 else (),
            axes=next((position.axes for position in self.positions.values()), None),
        )

    def _make_file_columns(self) -> dict[str, Column]:
        """Return metadata columns: each sample's index and time in its stack, its size and its format."""
        if not self.storage_runs or not self.storage_runs[0][0].format:
            return {}
        columns = {}
        positions = [self.positions.get(file) for file in self.files] if self.positions else []
        for name in dict.fromkeys(position.column_name for position in positions if position):
            if not name:
                continue
            indices = [
                position.sample_index if position and position.column_name == name else None
                for position in positions
            ]
            columns[name] = Column.from_numbers(np.array(indices, float), FROM_STACK_AXES)
        seconds = [position.seconds if position else None for position in positions]
        if any(seconds):
            columns["time"] = Column.from_numbers(np.array(seconds, float).round(9), FROM_STACK_AXES)
        storages, counts = zip(*self.storage_runs, strict=True)
        sizes = np.repeat([storage.size for storage in storages], counts, axis=0)
        names = sorted({storage.format for storage in storages})
        codes = np.repeat([names.index(storage.format) for storage in storages], counts).astype(np.int32)
        return columns | {
            "width": Column.from_numbers(sizes[:, 0], FROM_FILES),
            "height": Column.from_numbers(sizes[:, 1], FROM_FILES),
            "format": Column(tuple(names), codes, origin=FROM_FILES),
        }

    def _make_notes(self, settings: Settings, stats: SourceStats) -> tuple[str, ...]:
        width, height = self.target.size
        changes: list[tuple[int, str]] = []
        others: Counter[str] = Counter()
        for rank, (size, count) in enumerate(self.count_sizes().most_common()):
            if size != (width, height) and not rank and settings.size == "auto":
                changes.append((count, f"shrunk from {size[0]}x{size[1]} to {width}x{height} (size auto)"))
            elif size != (width, height):
                others[describe_fit(size, self.target.size, self.target.fit)] += count
        for how, count in others.items():
            phrase = how.replace("their", "its" if count == 1 else "their")
            if "border" in how:
                phrase += ","
            changes.append((count, f"of another size and {phrase} to {width}x{height}"))
        if self.target.color == "gray":
            changes.append((stats.color_count, "converted from colour to grey"))
            if stats.band_count:
                changes.append((len(self.files), f"averaged over {stats.band_count:,} channels"))
        changes += [
            (count, change) for change, count in sorted(self.change_counts.items()) if change != COLORED
        ]
        notes = [
            f"{format_count(n, 'image')} {'was' if n == 1 else 'were'} {what}." for n, what in changes if n
        ]
        if self.target.color == "auto" and 0 < 2 * stats.color_count < len(self.files):
            notes.append(
                f"Only {format_count(stats.color_count, 'image')} of {len(self.files):,} "
                f"{'is' if stats.color_count == 1 else 'are'} in colour, "
                "but so all are analysed in colour. Choose grey (--color gray) to avoid that."
            )
        if len(stats.depths) > 1 and self.storage_runs[0][0].format:
            mix = ", ".join(f"{count:,} of {depth}" for depth, count in stats.depths.items())
            how = "keep their own values" if self.target.keeps_raw_values else "were put on one scale"
            notes.append(f"The images differ in depth ({mix}) and {how}.")
        return tuple(notes)
