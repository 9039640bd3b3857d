"""TIFF. The file's own description of its axes decides what a sample is.

In a set of OME files, a sample is given by the file that holds its first plane.
"""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.core.phrases import counted
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.formats.ome_tiff import OPEN_THE_FOLDER, OmeSet, is_ome
from engine.sources.formats.page import Page, Unusable, stack_pages
from engine.sources.formats.siblings import Siblings
from engine.sources.formats.tiff_file import OpenTiff, open_tiff
from engine.sources.formats.tiff_pages import describe, pages_of, value_type
from engine.sources.formats.tiff_series import (
    ELSEWHERE,
    HERE,
    LOST,
    Series,
    find_series,
    structure_error,
)
from engine.sources.stacks import Cut, Index, Stack, cut, the_one

PART_OF_A_SET = "read from one file of an OME set; open its folder to read the whole set"
MAX_TRUE_CHANNELS = 4  # a lone file with more channels and no other axis is read as a sample for each


class _Part(NamedTuple):
    """A series, and which of its samples this file gives."""

    series: Series
    layout: Cut
    planes: Array  # (samples, planes of a sample): the numbers of the planes
    own: Array  # for each sample, whether this file gives it

    @property
    def locations(self) -> Array:
        """For each sample that this file gives, where its planes are."""
        locations: Array = self.series.locations[self.planes[self.own]]
        return locations


def tiff(path: str, head: bytes, settings: Settings, siblings: Siblings | None = None) -> Iterator[Page]:
    siblings = siblings or Siblings("", path, alone=True)
    asked = bool(settings.slice or settings.sample_axis or settings.axis_order or settings.array)
    with open_tiff(path, head) as file:
        plain = settings.reads_plain_pages and not asked
        if plain or file.first.is_dng or file.first.imagedepth > 1:
            yield from pages_of(file, head, plain)
        elif file.has_lost_description:
            raise structure_error("is cut short and has lost its description")
        elif ome := _open_ome_set(file, siblings):
            with closing(ome):
                yield from _ome_samples(ome, head, settings, asked)
        elif every := find_series(file, asked):
            yield from _samples(file, _divide(file, every, settings, siblings.alone), settings.every)
        else:
            yield from pages_of(file, head, plain=False)


def _open_ome_set(file: OpenTiff, siblings: Siblings) -> OmeSet | None:
    try:
        return OmeSet(file, siblings) if is_ome(file) else None
    except InputError:
        # Micro-Manager describes its axes for ImageJ too, and a lone image has no axes to lose.
        if file.file.is_imagej or (file.page_count == 1 and "UUID" not in file.first.description):
            return None
        raise


def _ome_samples(ome: OmeSet, head: bytes, settings: Settings, asked: bool) -> Iterator[Page]:
    file, every, alone = ome.tiff, ome.find_series(), ome.siblings.alone
    is_one_image = file.page_count == 1 and sum(series.locations.size for series in every) <= 1
    if not every or (is_one_image and not asked):
        yield from pages_of(file, head, plain=False)
        return
    parts = _divide(file, every, settings, alone)
    pages = _samples(file, parts, settings.every, ome.has_metadata_file)
    if alone and ome.others:
        if not any((part.locations == HERE).all(axis=1).any() for part in parts):
            raise InputError(
                f"The TIFF file is one of {len(ome.others) + 1:,} in an OME set, and holds no whole sample. "
                f"{OPEN_THE_FOLDER}, or take each page as a sample (--plain)."
            )
        pages = (page._replace(changes=(*page.changes, PART_OF_A_SET)) for page in pages)
    yield from pages
    ome.check_complete()


def _divide(file: OpenTiff, every: list[Series], settings: Settings, alone: bool) -> list[_Part]:
    """Cut the chosen series into samples."""
    named = {one.name or "series": one for one in every}
    if len(every) > 1:
        named = {f"{one.name or 'series'},{at}": one for at, one in enumerate(every)}
    if settings.array:
        every = [named[the_one("The TIFF file", dict.fromkeys(named, ""), settings.array)]]
    if alone and len(every) == 1 and not settings.sample_axis and not settings.axis_order:
        every = [_without_lost_channels(every[0])]
    arrays, parts = tuple(named) if len(named) > 1 else (), []
    for series in every:
        if (series.locations == ELSEWHERE).all():
            continue
        layout = cut("The TIFF file", _stack(file, series), settings)
        layout = replace(layout, axes=replace(layout.axes, arrays=arrays, array=settings.array))
        planes = _planes_by_sample(series, layout)
        parts.append(_Part(series, layout, planes, series.locations[planes[:, 0]] != ELSEWHERE))
    return parts


def _without_lost_channels(series: Series) -> Series:
    """Some writers call every plane of a stack a channel. Its loss is reported when it is read along C."""
    present = int((series.locations == HERE).sum())
    if series.letters == "C" and present > MAX_TRUE_CHANNELS and (series.locations[present:] == LOST).all():
        return replace(series, lengths=(present,), locations=series.locations[:present])
    return series


def _planes_by_sample(series: Series, layout: Cut) -> Array:
    depth, along = len(series.lengths), layout.axes.along
    numbers = np.arange(series.locations.size).reshape(series.lengths)
    for axis, index in layout.fixed.items():
        if axis < depth:
            numbers = numbers.take([index], axis)
    if along is None or along >= depth:
        return np.broadcast_to(numbers.ravel(), (layout.count, numbers.size))
    return np.moveaxis(numbers, along, 0).reshape(layout.count, -1)


def _stack(file: OpenTiff, series: Series) -> Stack:
    lengths, first = series.lengths, describe(file, series.keyframe)
    numbers, samples = np.arange(math.prod(lengths)).reshape(lengths), series.keyframe.samplesperpixel
    inner = (*first.size[::-1], *[samples] * (samples > 1))

    def load(number: int) -> Array:
        page = series.plane(number)
        if page.size != first.size:
            raise Unusable("its planes differ in size")
        return page.load(1)

    def read(index: Index) -> Array:
        chosen, within = numbers[index[: len(lengths)]], index[len(lengths) :]
        planes = [load(number) for number in np.ravel(chosen).tolist()]
        if len({plane.dtype for plane in planes}) > 1:  # some have gaps
            planes = [np.divide(plane, full_scale(plane.dtype), dtype=np.float32) for plane in planes]
        values = np.stack([np.atleast_3d(plane)[..., :samples].reshape(inner)[within] for plane in planes])
        return values.reshape(*np.shape(chosen), *values.shape[1:])

    last = "" if samples == 1 else "C" if first.bands else "S"
    return Stack(
        f"{series.letters}YX{last}",
        (*lengths, *inner),
        value_type(series.keyframe),
        read,
        first.bands or series.bands,
        seconds=series.interval,
    )


def _samples(file: OpenTiff, parts: list[_Part], step: int, spans_files: bool = False) -> Iterator[Page]:
    """Give this file's samples. Those at the end of which nothing is left are reported together."""
    is_lost = [lost for part in parts for lost in (part.locations == LOST).all(axis=1).tolist()]
    count = kept = len(is_lost)
    while kept and is_lost[kept - 1]:
        kept -= 1
    # A sample that needs other files is named by its index, because a copy of this file is not enough.
    spans_files = spans_files or any((part.locations == ELSEWHERE).any() for part in parts)
    page_count = max(count, 2) if spans_files else count
    pages = (page for part in parts for page in _samples_of_part(file, part, page_count))
    for _, page in zip(range(kept), pages, strict=False):
        # The caller takes every Nth sample of each file, which leaves out nothing if a file has only one.
        if not (spans_files and count == 1 and page.place and page.place.along % step):
            yield page
    if kept < count:
        cause = "the file is cut short, and lacks" if file.is_cut else "the file is cut short or lacks"
        raise Unusable(f"{cause} the last {counted(count - kept, 'sample')} of {count:,}")
    file.check_end()


def _samples_of_part(file: OpenTiff, part: _Part, page_count: int) -> Iterator[Page]:
    series, layout = part.series, part.layout
    first, depth = describe(file, series.keyframe), len(series.lengths)
    # A sample that is one whole page keeps what its tags say of palette and alpha.
    is_paged = part.planes.shape[1] == 1 and layout.picture == (depth, depth + 1)
    is_paged = is_paged and max([*layout.fixed, layout.axes.along or -1]) < depth
    for index, page in enumerate(stack_pages(layout, first.depth, page_count)):
        if not part.own[index]:
            continue
        place = page.place
        if place and series.times and layout.title == "frame":
            place = place._replace(seconds=series.times[index] if index < len(series.times) else None)
        sample = page._replace(white=first.white, changes=first.changes)
        if is_paged:
            with suppress(Unusable):  # a lost plane is reported when the sample is loaded
                sample = series.plane(int(part.planes[index, 0]))
        yield sample._replace(of=page_count, place=place)
