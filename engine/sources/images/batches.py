"""Gather conformed images into one array of one type, and say what was done to them."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import (
    AXES,
    FILES,
    Array,
    Census,
    Dataset,
    Grouping,
    Preview,
    Skipped,
    full_scale,
    unit_of,
)
from engine.core.memory import allocate
from engine.core.phrases import counted
from engine.core.progress import Progress, blocks
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import Place, Size
from engine.sources.images import dicom_series
from engine.sources.images.resize import COLORED, Target, inner_size

STAGE = "Reading images"
BLOCK_BYTES = 4 << 20
PREVIEW_SECONDS = 0.25
FITTED = {
    "extend": "scaled and padded with the colour of their own border",
    "crop": "scaled and centre-cropped",
    "pad": "scaled and padded",
    "stretch": "stretched",
}


def fitted(size: Size, target: Size, fit: str) -> str:
    """What was done to bring an image of this size to the target."""
    return "scaled" if inner_size(size, target) == target else FITTED[fit]


class Kind(NamedTuple):
    """How an image is stored."""

    size: Size
    depth: str
    format: str = ""  # of its file


@dataclass
class Batch:
    """Consecutive samples. It crosses from a decoding thread or process to the reader."""

    files: list[str] = field(default_factory=list)
    pixels: Array | None = None  # (n, h, w) or (n, h, w, c) at the working size
    kinds: list[tuple[Kind, int]] = field(default_factory=list)  # in order, each with its count
    facts: Counter[str] = field(default_factory=Counter)  # `COLORED`, and what was done
    skipped: list[Skipped] = field(default_factory=list)
    finished: int = 0  # whole files
    pages_left: int = 0  # in the file that this batch ends in
    white: int = 0  # the largest `Page.white`
    bands: tuple[str, ...] = ()
    places: dict[str, Place] = field(default_factory=dict)  # of the samples that are in a stack


def common_type(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """The type that holds each of these on one scale, without loss."""
    kinds = set(dtypes)
    if len(kinds) == 1 or all(dtype.kind == "u" for dtype in kinds):
        return np.result_type(*kinds)
    return np.result_type(np.float32, *kinds)


def put(into: Array, pixels: Array) -> None:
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


def stacked(images: list[Array]) -> Array:
    forms = {(image.dtype, image.shape) for image in images}
    if len(forms) == 1:
        return np.array(images)
    shape = max((shape for _, shape in forms), key=len)
    stack = np.empty((len(images), *shape), common_type(dtype for dtype, _ in forms))
    for row, image in zip(stack, images, strict=True):
        put(row, image)
    return stack


class Gatherer:
    """The set so far. It starts in the first image's type and widens when a deeper or coloured one comes."""

    def __init__(
        self, name: str, root: Path | None, target: Target, progress: Progress, preview: Preview | None
    ) -> None:
        self.name, self.root, self.target = name, root, target
        self.progress, self.preview = progress, preview
        self.files: list[str] = []
        self.skipped: list[Skipped] = []
        self.kinds: list[tuple[Kind, int]] = []
        self.bands: tuple[str, ...] = ()
        self.places: dict[str, Place] = {}
        self.facts: Counter[str] = Counter()
        channels = (3,) if target.color == "rgb" and not target.bands else ()
        self.room: Array = np.empty((0, *target.size[::-1], *channels), np.uint8)
        self.shown = time.monotonic()
        self.white = 0

    def add(self, batch: Batch, to_come: int) -> None:
        """Append a batch, with room for the `to_come` samples that are expected after it."""
        self.skipped += batch.skipped
        if batch.pixels is None:
            return
        start, stop = len(self.files), len(self.files) + len(batch.files)
        limits.check_samples(self.name, stop + batch.pages_left)
        self._make_room(batch.pixels, stop, to_come)
        put(self.room[start:stop], batch.pixels)
        self.files += batch.files
        self.white = max(self.white, batch.white)
        self.kinds += batch.kinds
        self.bands = self.bands or batch.bands
        self.places |= batch.places
        self.facts.update(batch.facts)
        if self.preview and time.monotonic() - self.shown > PREVIEW_SECONDS:
            self.preview(Dataset(self.name, self.room[:stop], tuple(self.files), self.root))
            self.shown = time.monotonic()

    def _make_room(self, pixels: Array, needed: int, to_come: int) -> None:
        old, count = self.room, len(self.files)
        dtype = common_type([old.dtype, pixels.dtype]) if count else pixels.dtype
        shape = max(old.shape[1:], pixels.shape[1:], key=len)
        if needed <= len(old) and (dtype, shape) == (old.dtype, old.shape[1:]):
            return
        # Growing by half keeps a folder of many stacks from being copied once for each.
        capacity = max(needed + to_come, len(old) * 3 // 2 if needed > len(old) else 0)
        self.room = allocate((capacity, *shape), dtype)
        for rows in blocks(count, BLOCK_BYTES // self.room[0].nbytes, STAGE, self.progress):
            put(self.room[rows], old[rows])

    @property
    def measured(self) -> bool:
        """Whether the values are measurements, and so mean the same in any type."""
        return {kind.format for kind, _ in self.kinds} <= {"DICOM", "FITS", "NIfTI"}

    def sizes(self) -> Counter[Size]:
        sizes: Counter[Size] = Counter()
        for kind, count in self.kinds:
            sizes[kind.size] += count
        return sizes

    def dataset(self, settings: Settings) -> Dataset:
        sizes, depths = self.sizes(), Counter[str]()
        for kind, count in self.kinds:
            depths[kind.depth] += count
        found = Census(
            {f"{width}x{height}": count for (width, height), count in sizes.most_common()},
            dict(depths.most_common()),
            self.facts[COLORED],
            len(self.files) - sizes[self.target.size],
            self.target.bands,
            self.measured,
        )
        # Images of several depths are on the scale of the type that holds them all.
        white = self.white if len(depths) == 1 or not any(kind.format for kind, _ in self.kinds) else 0
        series = dicom_series.series_column(self.files, self.places)
        return Dataset(
            self.name,
            self.room[: len(self.files)],
            tuple(self.files),
            self.root,
            skipped=tuple(self.skipped),
            notes=(*self._notes(settings, found), *dicom_series.series_notes(self.files, series)),
            found=found,
            unit=1.0 if white == 255 else unit_of(self.room.dtype, white),
            facts=self._columns() | ({dicom_series.TITLE: series} if series else {}),
            bands=self.bands if self.room.ndim == 4 else (),
            axes=next((place.axes for place in self.places.values()), None),
        )

    def _columns(self) -> dict[str, Grouping]:
        """Each sample's place in its stack, and its file's own width, height and format."""
        if not self.kinds or not self.kinds[0][0].format:
            return {}
        columns, places = {}, [self.places.get(file) for file in self.files] if self.places else []
        for title in dict.fromkeys(place.title for place in places if place and place.title):
            indices = [place.along if place and place.title == title else None for place in places]
            columns[title] = Grouping.of_numbers(np.array(indices, float), AXES)
        if any(place and place.seconds for place in places):
            columns["time"] = Grouping.of_numbers(
                np.array([one and one.seconds for one in places], float).round(9), AXES
            )
        kinds, counts = zip(*self.kinds, strict=True)
        sizes, names = (
            np.repeat([kind.size for kind in kinds], counts, axis=0),
            sorted({kind.format for kind in kinds}),
        )
        codes = np.repeat([names.index(kind.format) for kind in kinds], counts).astype(np.int32)
        return columns | {
            "width": Grouping.of_numbers(sizes[:, 0], FILES),
            "height": Grouping.of_numbers(sizes[:, 1], FILES),
            "format": Grouping(tuple(names), codes, origin=FILES),
        }

    def _notes(self, settings: Settings, found: Census) -> tuple[str, ...]:
        width, height = self.target.size
        done: list[tuple[int, str]] = []
        others: Counter[str] = Counter()
        for rank, (size, count) in enumerate(self.sizes().most_common()):
            if size != (width, height) and not rank and settings.size == "auto":
                done.append((count, f"shrunk from {size[0]}x{size[1]} to {width}x{height} (size auto)"))
            elif size != (width, height):
                others[fitted(size, self.target.size, self.target.fit)] += count
        for how, count in others.items():
            told = how.replace("their", "its" if count == 1 else "their") + "," * ("border" in how)
            done.append((count, f"of another size and {told} to {width}x{height}"))
        if self.target.color == "gray":
            done.append((found.colored, "converted from colour to grey"))
            done.append((len(self.files) * bool(found.bands), f"averaged over {found.bands:,} channels"))
        done += [(count, fact) for fact, count in sorted(self.facts.items()) if fact != COLORED]
        notes = [f"{counted(n, 'image')} {'was' if n == 1 else 'were'} {what}." for n, what in done if n]
        if self.target.color == "auto" and 0 < 2 * found.colored < len(self.files):
            notes.append(
                f"Only {counted(found.colored, 'image')} of {len(self.files):,} "
                f"{'is' if found.colored == 1 else 'are'} in colour, "
                "but so all are analysed in colour. Choose grey (--color gray) to avoid that."
            )
        if len(found.depths) > 1 and self.kinds[0][0].format:
            mix = ", ".join(f"{count:,} of {depth}" for depth, count in found.depths.items())
            how = "keep their own values" if self.target.counts else "were put on one scale"
            notes.append(f"The images differ in depth ({mix}) and {how}.")
        return tuple(notes)
