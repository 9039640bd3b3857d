"""The decoder for TIFF files. The axes in a file's metadata decide how the file is divided into samples.

In a set of OME files, each sample belongs to the file that holds the sample's first plane.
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
# Some programs label every plane of a stack as a channel. So we read each channel as a sample if a single
# file has more channels than this, and its planes have no other axis.
MAX_TRUE_CHANNELS = 4


class _SeriesSamples(NamedTuple):
    """A series that is divided into samples, with a record of which samples belong to this file."""

    series: TiffSeries
    layout: SampleLayout
    planes: Array  # The plane numbers of each sample, shape (samples, planes per sample).
    is_own: Array  # Whether each sample belongs to this file.

    @property
    def locations(self) -> Array:
        """Return where each plane is (IN_THIS_FILE, IN_OTHER_FILE or LOST), for this file's samples."""
        locations: Array = self.series.locations[self.planes[self.is_own]]
        return locations


def tiff(
    path: str, head: bytes, settings: Settings, siblings: SiblingFiles | None = None
) -> Iterator[ImagePage]:
    siblings = siblings or SiblingFiles("", path, is_single_file=True)
    has_axis_settings = bool(settings.slice or settings.sample_axis or settings.axis_order or settings.array)
    with open_tiff(path, head) as file:
        plain = settings.reads_plain_pages and not has_axis_settings
        if plain or file.first_page.is_dng or file.first_page.imagedepth > 1:
            yield from iter_tiff_pages(file, head, plain)
        elif file.has_lost_description:
            raise structure_error("is cut short and has lost its description")
        elif ome := _open_ome_set(file, siblings):
            with closing(ome):
                yield from _iter_ome_samples(ome, head, settings, has_axis_settings)
        elif all_series := find_series(file, has_axis_settings):
            yield from _iter_samples(
                file, _split_into_samples(file, all_series, settings, siblings.is_single_file), settings.every
            )
        else:
            yield from iter_tiff_pages(file, head, plain=False)


def _open_ome_set(file: OpenTiff, siblings: SiblingFiles) -> OmeSet | None:
    try:
        return OmeSet(file, siblings) if is_ome(file) else None
    except InputError:
        # A faulty OME description can be ignored in two cases. Micro-Manager files also describe their axes
        # in ImageJ's format, and a single image needs no axes.
        if file.file.is_imagej or (file.page_count == 1 and "UUID" not in file.first_page.description):
            return None
        raise


def _iter_ome_samples(
    ome: OmeSet, head: bytes, settings: Settings, has_axis_settings: bool
) -> Iterator[ImagePage]:
    file, all_series, is_single_file = ome.tiff, ome.find_series(), ome.siblings.is_single_file
    is_one_image = file.page_count == 1 and sum(series.locations.size for series in all_series) <= 1
    if not all_series or (is_one_image and not has_axis_settings):
        yield from iter_tiff_pages(file, head, plain=False)
        return
    parts = _split_into_samples(file, all_series, settings, is_single_file)
    pages = _iter_samples(file, parts, settings.every, ome.has_metadata_file)
    if is_single_file and ome.other_members:
        if not any((part.locations == IN_THIS_FILE).all(axis=1).any() for part in parts):
            raise InputError(
                f"The TIFF file is one of {len(ome.other_members) + 1:,} in an OME set, "
                "and holds no whole sample. "
                f"{OPEN_FOLDER_ADVICE}, or take each page as a sample (--plain)."
            )
        pages = (page._replace(changes=(*page.changes, PART_OF_SET_NOTE)) for page in pages)
    yield from pages
    ome.check_complete()


def _split_into_samples(
    file: OpenTiff, all_series: list[TiffSeries], settings: Settings, is_single_file: bool
) -> list[_SeriesSamples]:
    """Divide the chosen series into samples."""
    named = {series.name or "series": series for series in all_series}
    if len(all_series) > 1:
        named = {f"{series.name or 'series'},{index}": series for index, series in enumerate(all_series)}
    if settings.array:
        all_series = [named[choose_array("The TIFF file", dict.fromkeys(named, ""), settings.array)]]
    if is_single_file and len(all_series) == 1 and not settings.sample_axis and not settings.axis_order:
        all_series = [_without_lost_channels(all_series[0])]
    arrays = tuple(named) if len(named) > 1 else ()
    parts = []
    for series in all_series:
        if (series.locations == IN_OTHER_FILE).all():
            continue
        layout = plan_sample_layout("The TIFF file", _make_stack(file, series), settings)
        layout = replace(layout, axes=replace(layout.axes, arrays=arrays, array=settings.array))
        planes = _planes_by_sample(series, layout)
        parts.append(_SeriesSamples(series, layout, planes, series.locations[planes[:, 0]] != IN_OTHER_FILE))
    return parts


def _without_lost_channels(series: TiffSeries) -> TiffSeries:
    """Drop the missing planes from the end of a mislabelled stack.

    Some programs label every plane of a stack as a channel. Each of these channels is later read as a sample.
    The missing planes are reported at that later step.
    """
    present = int((series.locations == IN_THIS_FILE).sum())
    if series.letters == "C" and present > MAX_TRUE_CHANNELS and (series.locations[present:] == LOST).all():
        return replace(series, lengths=(present,), locations=series.locations[:present])
    return series


def _planes_by_sample(series: TiffSeries, layout: SampleLayout) -> Array:
    """Return the plane numbers of each sample, shape (samples, planes per sample)."""
    page_axis_count, along = len(series.lengths), layout.axes.sample_axis
    numbers = np.arange(series.locations.size).reshape(series.lengths)
    for axis, index in layout.fixed.items():
        if axis < page_axis_count:
            numbers = numbers.take([index], axis)
    if along is None or along >= page_axis_count:
        return np.broadcast_to(numbers.ravel(), (layout.count, numbers.size))
    return np.moveaxis(numbers, along, 0).reshape(layout.count, -1)


def _make_stack(file: OpenTiff, series: TiffSeries) -> Stack:
    lengths, first = series.lengths, describe_page(file, series.keyframe)
    numbers = np.arange(math.prod(lengths)).reshape(lengths)
    channels = series.keyframe.samplesperpixel
    plane_shape: tuple[int, ...] = first.size[::-1]
    channel_letter = ""
    if channels > 1:
        plane_shape += (channels,)
        channel_letter = "C" if first.bands else "S"

    def load(number: int) -> Array:
        page = series.describe_plane(number)
        if page.size != first.size:
            raise DecodeError("its planes differ in size")
        return page.load(1)

    def read(index: Index) -> Array:
        chosen, within = numbers[index[: len(lengths)]], index[len(lengths) :]
        planes = [load(number) for number in np.ravel(chosen).tolist()]
        # The dtypes can differ, because a plane with missing pixels is loaded as floats.
        if len({plane.dtype for plane in planes}) > 1:
            planes = [np.divide(plane, full_scale(plane.dtype), dtype=np.float32) for plane in planes]
        values = np.stack(
            [np.atleast_3d(plane)[..., :channels].reshape(plane_shape)[within] for plane in planes]
        )
        return values.reshape(*np.shape(chosen), *values.shape[1:])

    return Stack(
        f"{series.letters}YX{channel_letter}",
        (*lengths, *plane_shape),
        page_dtype(series.keyframe),
        read,
        first.bands or series.bands,
        seconds=series.interval,
    )


def _iter_samples(
    file: OpenTiff, parts: list[_SeriesSamples], step: int, spans_files: bool = False
) -> Iterator[ImagePage]:
    """Yield this file's samples. If the last samples are completely lost, raise one error for them all."""
    is_lost = [lost for part in parts for lost in (part.locations == LOST).all(axis=1).tolist()]
    count = kept = len(is_lost)
    while kept and is_lost[kept - 1]:
        kept -= 1
    # If a sample needs other files, copying this file alone would not copy the sample. So we claim that the
    # file has at least two pages. The sample then gets a name like "file#0", which marks it as part of a
    # stack.
    spans_files = spans_files or any((part.locations == IN_OTHER_FILE).any() for part in parts)
    page_count = max(count, 2) if spans_files else count
    pages = (page for part in parts for page in _iter_series_samples(file, part, page_count))
    for _, page in zip(range(kept), pages, strict=False):
        # The caller keeps every Nth sample of each file, where N is `step`. If each file of an OME set holds
        # only one sample, the caller would keep them all. So in that case we skip samples here.
        if not (spans_files and count == 1 and page.position and page.position.sample_index % step):
            yield page
    if kept < count:
        cause = "the file is cut short, and lacks" if file.is_truncated else "the file is cut short or lacks"
        raise DecodeError(f"{cause} the last {format_count(count - kept, 'sample')} of {count:,}")
    file.check_not_truncated()


def _iter_series_samples(file: OpenTiff, part: _SeriesSamples, page_count: int) -> Iterator[ImagePage]:
    series, layout = part.series, part.layout
    first, page_axis_count = describe_page(file, series.keyframe), len(series.lengths)
    # If each sample is exactly one page, we read it as a page, so that its palette and alpha tags apply.
    is_one_page = part.planes.shape[1] == 1 and layout.image_axes == (page_axis_count, page_axis_count + 1)
    is_one_page = is_one_page and max([*layout.fixed, layout.axes.sample_axis or -1]) < page_axis_count
    for index, page in enumerate(iter_stack_pages(layout, first.depth, page_count)):
        if not part.is_own[index]:
            continue
        position = page.position
        if position and series.times and layout.index_title == "frame":
            position = position._replace(seconds=series.times[index] if index < len(series.times) else None)
        sample = page._replace(white=first.white, changes=first.changes)
        if is_one_page:
            with suppress(DecodeError):  # A lost plane is reported later, when the sample is loaded.
                sample = series.describe_plane(int(part.planes[index, 0]))
        yield sample._replace(page_count=page_count, position=position)
