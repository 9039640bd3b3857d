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
from engine.core.phrases import format_count
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.formats.ome_tiff import OPEN_FOLDER_ADVICE, OmeSet, is_ome
from engine.sources.formats.page import DecodeError, ImagePage, iter_stack_pages
from engine.sources.formats.siblings import SiblingFiles
from engine.sources.formats.tiff_file import OpenTiff, open_tiff
from engine.sources.formats.tiff_pages import describe_page, iter_tiff_pages, page_dtype
from engine.sources.formats.tiff_series import (
    IN_OTHER_FILE,
    IN_THIS_FILE,
    LOST,
    TiffSeries,
    find_series,
    structure_error,
)
from engine.sources.stacks import Index, SampleLayout, Stack, choose_array, plan_sample_layout

PART_OF_SET_NOTE = "read from one file of an OME set; open its folder to read the whole set"
MAX_TRUE_CHANNELS = 4  # a lone file with more channels and no other axis is read as a sample for each


class _SeriesSamples(NamedTuple):
    """A series, and which of its samples this file gives."""

    series: TiffSeries
    layout: SampleLayout
    planes: Array  # (samples, planes of a sample): the numbers of the planes
    is_own: Array  # for each sample, whether this file gives it

    @property
    def locations(self) -> Array:
        """For each sample that this file gives, where its planes are."""
        locations: Array = self.series.locations[self.planes[self.is_own]]
        return locations


def tiff(
    path: str, head: bytes, settings: Settings, siblings: SiblingFiles | None = None
) -> Iterator[ImagePage]:
    siblings = siblings or SiblingFiles("", path, is_single_file=True)
    asked = bool(settings.slice or settings.sample_axis or settings.axis_order or settings.array)
    with open_tiff(path, head) as file:
        plain = settings.reads_plain_pages and not asked
        if plain or file.first_page.is_dng or file.first_page.imagedepth > 1:
            yield from iter_tiff_pages(file, head, plain)
        elif file.has_lost_description:
            raise structure_error("is cut short and has lost its description")
        elif ome := _open_ome_set(file, siblings):
            with closing(ome):
                yield from _iter_ome_samples(ome, head, settings, asked)
        elif every := find_series(file, asked):
            yield from _iter_samples(
                file, _split_into_samples(file, every, settings, siblings.is_single_file), settings.every
            )
        else:
            yield from iter_tiff_pages(file, head, plain=False)


def _open_ome_set(file: OpenTiff, siblings: SiblingFiles) -> OmeSet | None:
    try:
        return OmeSet(file, siblings) if is_ome(file) else None
    except InputError:
        # Micro-Manager describes its axes for ImageJ too, and a lone image has no axes to lose.
        if file.file.is_imagej or (file.page_count == 1 and "UUID" not in file.first_page.description):
            return None
        raise


def _iter_ome_samples(ome: OmeSet, head: bytes, settings: Settings, asked: bool) -> Iterator[ImagePage]:
    file, every, alone = ome.tiff, ome.find_series(), ome.siblings.is_single_file
    is_one_image = file.page_count == 1 and sum(series.locations.size for series in every) <= 1
    if not every or (is_one_image and not asked):
        yield from iter_tiff_pages(file, head, plain=False)
        return
    parts = _split_into_samples(file, every, settings, alone)
    pages = _iter_samples(file, parts, settings.every, ome.has_metadata_file)
    if alone and ome.other_members:
        if not any((part.locations == IN_THIS_FILE).all(axis=1).any() for part in parts):
            raise InputError(
                f"The TIFF file is one of {len(ome.other_members) + 1:,} in an OME set, and holds no whole sample. "
                f"{OPEN_FOLDER_ADVICE}, or take each page as a sample (--plain)."
            )
        pages = (page._replace(changes=(*page.changes, PART_OF_SET_NOTE)) for page in pages)
    yield from pages
    ome.check_complete()


def _split_into_samples(
    file: OpenTiff, every: list[TiffSeries], settings: Settings, alone: bool
) -> list[_SeriesSamples]:
    """Cut the chosen series into samples."""
    named = {one.name or "series": one for one in every}
    if len(every) > 1:
        named = {f"{one.name or 'series'},{at}": one for at, one in enumerate(every)}
    if settings.array:
        every = [named[choose_array("The TIFF file", dict.fromkeys(named, ""), settings.array)]]
    if alone and len(every) == 1 and not settings.sample_axis and not settings.axis_order:
        every = [_without_lost_channels(every[0])]
    arrays, parts = tuple(named) if len(named) > 1 else (), []
    for series in every:
        if (series.locations == IN_OTHER_FILE).all():
            continue
        layout = plan_sample_layout("The TIFF file", _make_stack(file, series), settings)
        layout = replace(layout, axes=replace(layout.axes, arrays=arrays, array=settings.array))
        planes = _planes_by_sample(series, layout)
        parts.append(_SeriesSamples(series, layout, planes, series.locations[planes[:, 0]] != IN_OTHER_FILE))
    return parts


def _without_lost_channels(series: TiffSeries) -> TiffSeries:
    """Some writers call every plane of a stack a channel. Its loss is reported when it is read along C."""
    present = int((series.locations == IN_THIS_FILE).sum())
    if series.letters == "C" and present > MAX_TRUE_CHANNELS and (series.locations[present:] == LOST).all():
        return replace(series, lengths=(present,), locations=series.locations[:present])
    return series


def _planes_by_sample(series: TiffSeries, layout: SampleLayout) -> Array:
    depth, along = len(series.lengths), layout.axes.sample_axis
    numbers = np.arange(series.locations.size).reshape(series.lengths)
    for axis, index in layout.fixed.items():
        if axis < depth:
            numbers = numbers.take([index], axis)
    if along is None or along >= depth:
        return np.broadcast_to(numbers.ravel(), (layout.count, numbers.size))
    return np.moveaxis(numbers, along, 0).reshape(layout.count, -1)


def _make_stack(file: OpenTiff, series: TiffSeries) -> Stack:
    lengths, first = series.lengths, describe_page(file, series.keyframe)
    numbers, samples = np.arange(math.prod(lengths)).reshape(lengths), series.keyframe.samplesperpixel
    inner = (*first.size[::-1], *[samples] * (samples > 1))

    def load(number: int) -> Array:
        page = series.describe_plane(number)
        if page.size != first.size:
            raise DecodeError("its planes differ in size")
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
        page_dtype(series.keyframe),
        read,
        first.bands or series.bands,
        seconds=series.interval,
    )


def _iter_samples(
    file: OpenTiff, parts: list[_SeriesSamples], step: int, spans_files: bool = False
) -> Iterator[ImagePage]:
    """Give this file's samples. Those at the end of which nothing is left are reported together."""
    is_lost = [lost for part in parts for lost in (part.locations == LOST).all(axis=1).tolist()]
    count = kept = len(is_lost)
    while kept and is_lost[kept - 1]:
        kept -= 1
    # A sample that needs other files is named by its index, because a copy of this file is not enough.
    spans_files = spans_files or any((part.locations == IN_OTHER_FILE).any() for part in parts)
    page_count = max(count, 2) if spans_files else count
    pages = (page for part in parts for page in _iter_series_samples(file, part, page_count))
    for _, page in zip(range(kept), pages, strict=False):
        # The caller takes every Nth sample of each file, which leaves out nothing if a file has only one.
        if not (spans_files and count == 1 and page.position and page.position.sample_index % step):
            yield page
    if kept < count:
        cause = "the file is cut short, and lacks" if file.is_truncated else "the file is cut short or lacks"
        raise DecodeError(f"{cause} the last {format_count(count - kept, 'sample')} of {count:,}")
    file.check_not_truncated()


def _iter_series_samples(file: OpenTiff, part: _SeriesSamples, page_count: int) -> Iterator[ImagePage]:
    series, layout = part.series, part.layout
    first, depth = describe_page(file, series.keyframe), len(series.lengths)
    # A sample that is one whole page keeps what its tags say of palette and alpha.
    is_paged = part.planes.shape[1] == 1 and layout.image_axes == (depth, depth + 1)
    is_paged = is_paged and max([*layout.fixed, layout.axes.sample_axis or -1]) < depth
    for index, page in enumerate(iter_stack_pages(layout, first.depth, page_count)):
        if not part.is_own[index]:
            continue
        place = page.position
        if place and series.times and layout.index_title == "frame":
            place = place._replace(seconds=series.times[index] if index < len(series.times) else None)
        sample = page._replace(white=first.white, changes=first.changes)
        if is_paged:
            with suppress(DecodeError):  # a lost plane is reported when the sample is loaded
                sample = series.describe_plane(int(part.planes[index, 0]))
        yield sample._replace(page_count=page_count, position=place)
