"""Gather conformed images into one array of one type, and say what was done to them."""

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
    """What was done to bring an image of this size to the target."""
    return "scaled" if size_to_fit_inside(size, target) == target else FIT_DESCRIPTIONS[fit]


class ImageStorage(NamedTuple):
    """How an image is stored."""

    size: Size
    depth: str
    format: str = ""  # of its file


@dataclass
class ImageBatch:
    """Consecutive samples. It crosses from a decoding thread or process to the reader."""

    files: list[str] = field(default_factory=list)
    pixels: Array | None = None  # (n, h, w) or (n, h, w, c) at the working size
    storage_runs: list[tuple[ImageStorage, int]] = field(
        default_factory=list
    )  # in order, each with its count
    change_counts: Counter[str] = field(default_factory=Counter)  # `COLORED`, and what was done
    skipped: list[SkippedItem] = field(default_factory=list)
    finished_files: int = 0  # whole files
    pages_left: int = 0  # in the file that this batch ends in
    white: int = 0  # the largest `Page.white`
    bands: tuple[str, ...] = ()
    positions: dict[str, StackPosition] = field(default_factory=dict)  # of the samples that are in a stack


def common_dtype(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """The type that holds each of these on one scale, without loss."""
    kinds = set(dtypes)
    if len(kinds) == 1 or all(dtype.kind == "u" for dtype in kinds):
        return np.result_type(*kinds)
    return np.result_type(np.float32, *kinds)


def copy_rescaled(into: Array, pixels: Array) -> None:
    """Copy images into an array that may be deeper or in colour, keeping their fraction of white."""
    if pixels.ndim < into.ndim:
        pixels = pixels[..., None]
    if pixels.dtype == into.dtype:
        into[...] = pixels
    elif into.dtype.kind == "u":  # 65535 is 255 * 257, so this is exact
        factor = np.iinfo(into.dtype).max // np.iinfo(pixels.dtype).max
        np.multiply(pixels, into.dtype.type(factor), out=into)
    else:
        into[...] = pixels / full_scale(pixels.dtype)


def stack_images(images: list[Array]) -> Array:
    forms = {(image.dtype, image.shape) for image in images}
    if len(forms) == 1:
        return np.array(images)
    shape = max((shape for _, shape in forms), key=len)
    stack = np.empty((len(images), *shape), common_dtype(dtype for dtype, _ in forms))
    for row, image in zip(stack, images, strict=True):
        copy_rescaled(row, image)
    return stack


class DatasetBuilder:
    """The set so far. It starts in the first image's type and widens when a deeper or coloured one comes."""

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

    def add(self, batch: ImageBatch, to_come: int) -> None:
        """Append a batch, with room for the `to_come` samples that are expected after it."""
        self.skipped += batch.skipped
        if batch.pixels is None:
            return
        start, stop = len(self.files), len(self.files) + len(batch.files)
        limits.check_samples(self.name, stop + batch.pages_left)
        self._grow_buffer(batch.pixels, stop, to_come)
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

    def _grow_buffer(self, pixels: Array, needed: int, to_come: int) -> None:
        old, count = self.buffer, len(self.files)
        dtype = common_dtype([old.dtype, pixels.dtype]) if count else pixels.dtype
        shape = max(old.shape[1:], pixels.shape[1:], key=len)
        if needed <= len(old) and (dtype, shape) == (old.dtype, old.shape[1:]):
            return
        # Growing by half keeps a folder of many stacks from being copied once for each.
        capacity = max(needed + to_come, len(old) * 3 // 2 if needed > len(old) else 0)
        self.buffer = allocate((capacity, *shape), dtype)
        for rows in iter_blocks(count, BATCH_BYTES // self.buffer[0].nbytes, READING_STAGE, self.progress):
            copy_rescaled(self.buffer[rows], old[rows])

    @property
    def has_measurements(self) -> bool:
        """Whether the values are measurements, and so mean the same in any type."""
        return {kind.format for kind, _ in self.storage_runs} <= {"DICOM", "FITS", "NIfTI"}

    def count_sizes(self) -> Counter[Size]:
        sizes: Counter[Size] = Counter()
        for kind, count in self.storage_runs:
            sizes[kind.size] += count
        return sizes

    def build(self, settings: Settings) -> Dataset:
        sizes, depths = self.count_sizes(), Counter[str]()
        for kind, count in self.storage_runs:
            depths[kind.depth] += count
        found = SourceStats(
            {f"{width}x{height}": count for (width, height), count in sizes.most_common()},
            dict(depths.most_common()),
            self.change_counts[COLORED],
            len(self.files) - sizes[self.target.size],
            self.target.bands,
            self.has_measurements,
        )
        # Images of several depths are on the scale of the type that holds them all.
        white = self.white if len(depths) == 1 or not any(kind.format for kind, _ in self.storage_runs) else 0
        series = dicom_series.series_column(self.files, self.positions)
        return Dataset(
            self.name,
            self.buffer[: len(self.files)],
            tuple(self.files),
            self.root,
            skipped=tuple(self.skipped),
            notes=(*self._make_notes(settings, found), *dicom_series.series_notes(self.files, series)),
            stats=found,
            unit=1.0 if white == 255 else get_error_unit(self.buffer.dtype, white),
            file_columns=self._make_file_columns() | ({dicom_series.COLUMN_NAME: series} if series else {}),
            bands=self.bands if self.buffer.ndim == 4 else (),
            axes=next((place.axes for place in self.positions.values()), None),
        )

    def _make_file_columns(self) -> dict[str, Column]:
        """Each sample's place in its stack, and its file's own width, height and format."""
        if not self.storage_runs or not self.storage_runs[0][0].format:
            return {}
        columns, places = {}, [self.positions.get(file) for file in self.files] if self.positions else []
        for title in dict.fromkeys(place.column_name for place in places if place and place.column_name):
            indices = [
                place.sample_index if place and place.column_name == title else None for place in places
            ]
            columns[title] = Column.from_numbers(np.array(indices, float), FROM_STACK_AXES)
        if any(place and place.seconds for place in places):
            columns["time"] = Column.from_numbers(
                np.array([one and one.seconds for one in places], float).round(9), FROM_STACK_AXES
            )
        kinds, counts = zip(*self.storage_runs, strict=True)
        sizes, names = (
            np.repeat([kind.size for kind in kinds], counts, axis=0),
            sorted({kind.format for kind in kinds}),
        )
        codes = np.repeat([names.index(kind.format) for kind in kinds], counts).astype(np.int32)
        return columns | {
            "width": Column.from_numbers(sizes[:, 0], FROM_FILES),
            "height": Column.from_numbers(sizes[:, 1], FROM_FILES),
            "format": Column(tuple(names), codes, origin=FROM_FILES),
        }

    def _make_notes(self, settings: Settings, found: SourceStats) -> tuple[str, ...]:
        width, height = self.target.size
        done: list[tuple[int, str]] = []
        others: Counter[str] = Counter()
        for rank, (size, count) in enumerate(self.count_sizes().most_common()):
            if size != (width, height) and not rank and settings.size == "auto":
                done.append((count, f"shrunk from {size[0]}x{size[1]} to {width}x{height} (size auto)"))
            elif size != (width, height):
                others[describe_fit(size, self.target.size, self.target.fit)] += count
        for how, count in others.items():
            told = how.replace("their", "its" if count == 1 else "their") + "," * ("border" in how)
            done.append((count, f"of another size and {told} to {width}x{height}"))
        if self.target.color == "gray":
            done.append((found.color_count, "converted from colour to grey"))
            done.append(
                (len(self.files) * bool(found.band_count), f"averaged over {found.band_count:,} channels")
            )
        done += [(count, fact) for fact, count in sorted(self.change_counts.items()) if fact != COLORED]
        notes = [f"{format_count(n, 'image')} {'was' if n == 1 else 'were'} {what}." for n, what in done if n]
        if self.target.color == "auto" and 0 < 2 * found.color_count < len(self.files):
            notes.append(
                f"Only {format_count(found.color_count, 'image')} of {len(self.files):,} "
                f"{'is' if found.color_count == 1 else 'are'} in colour, "
                "but so all are analysed in colour. Choose grey (--color gray) to avoid that."
            )
        if len(found.depths) > 1 and self.storage_runs[0][0].format:
            mix = ", ".join(f"{count:,} of {depth}" for depth, count in found.depths.items())
            how = "keep their own values" if self.target.keeps_raw_values else "were put on one scale"
            notes.append(f"The images differ in depth ({mix}) and {how}.")
        return tuple(notes)
