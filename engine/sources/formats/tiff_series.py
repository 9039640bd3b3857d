"""The series of a TIFF file: its pages arranged on axes such as time, depth and channel."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.errors import InputError
from engine.sources.formats.ome_xml import SECONDS_PER_UNIT
from engine.sources.formats.page import DecodeError, ImagePage
from engine.sources.formats.tiff_file import TRUNCATED_REASON, OpenTiff
from engine.sources.formats.tiff_pages import describe_page

# A plane is in this file, in another file of the same set, or lost.
IN_THIS_FILE, IN_OTHER_FILE, LOST = range(3)
MAX_PLANES = 20_000_000
AUXILIARY_SERIES_NAMES = (
    "thumbnail",
    "label",
    "macro",
    "overview",
    "map",
    "preview",
)  # names of a slide's series

# Besides ImageJ, OME and tifffile, these formats have pages that are not simply one sample each.
_STRUCTURED_FORMATS = ("lsm", "mmstack", "fluoview", "stk", "svs", "scn", "qpi", "ndpi", "bif")
_IMAGEJ_AXES = {"T": "frames", "Z": "slices", "C": "channels"}
_IMAGEJ_TIME_UNITS = {"sec": "s", "second": "s", "msec": "ms", "usec": "us", "µsec": "us", "minute": "min"}
_IMAGEJ_TIME_UNITS |= {"hr": "h", "hour": "h", "day": "d"}


@dataclass(frozen=True)
class TiffSeries:
    name: str
    letters: str  # the axes that run from page to page
    lengths: tuple[int, ...]
    keyframe: Any  # a page that is stored like all the others
    locations: Array  # HERE, ELSEWHERE or LOST for each plane, in the order of the axes
    describe_plane: Callable[[int], ImagePage]  # raises `DecodeError` if the plane cannot be found
    bands: tuple[str, ...] = ()
    interval: float = 0  # in seconds from one frame to the next
    times: tuple[float, ...] = ()  # in seconds for each frame; these take precedence over the interval


def structure_error(cause: str, remedy: str = "Copy or export it again") -> InputError:
    return InputError(
        f"The TIFF file {cause}, so its planes cannot be put on their axes. "
        f"{remedy}, or take each page as a sample (--plain)."
    )


def count_planes(lengths: tuple[int, ...]) -> int:
    if min(lengths, default=1) < 1 or math.prod(lengths) > MAX_PLANES:
        raise structure_error("describes an impossible number of planes")
    return math.prod(lengths)


def find_series(tiff: OpenTiff, asked: bool) -> list[TiffSeries]:
    """Return the series of a file that is not OME, or none if each page is simply a sample.

    `asked` says whether the settings refer to axes, in which case even simple pages need some.
    """
    file = tiff.file
    if not (
        asked or file.is_imagej or file.is_stk or file.is_shaped or tiff.page_count > 1 or tiff.is_truncated
    ):
        return []
    # ScanImage links its last page to a page that it never writes.
    if not tiff.is_truncated or file.is_scanimage:
        if not asked and not tiff.first_page.is_tiled and file.flags <= {"uniform"}:
            return []
        if (found := _series_from_tifffile(tiff, asked)) is not None:
            return found
    if any(getattr(file, f"is_{name}") for name in _STRUCTURED_FORMATS) and not file.is_imagej:
        raise structure_error("is cut short" if tiff.is_truncated else "does not match its own description")
    rebuilt = _rebuild_shaped(tiff) if file.is_shaped else _rebuild_imagej(tiff) if file.is_imagej else []
    return _pages_as_series(tiff) if asked and not rebuilt else rebuilt


def _series_from_tifffile(tiff: OpenTiff, asked: bool) -> list[TiffSeries] | None:
    """Return None where tifffile fails, or falls back to single pages, which it does without an error."""
    file = tiff.file
    try:
        every = [one for one in file.series if one.name.lower() not in AUXILIARY_SERIES_NAMES]
        every = [one for one in every if not one.keyframe.is_reduced and not one.keyframe.is_mask]
        if all(one.kind in ("generic", "uniform") for one in file.series):
            if any(getattr(file, f"is_{name}") for name in ("imagej", "shaped", *_STRUCTURED_FORMATS)):
                return None
            if not asked and not any(one.is_pyramidal for one in file.series):
                return []
        if not all(map(_is_complete, every)):
            return None
    except ValueError, RuntimeError, LookupError, TypeError, AssertionError:
        return None
    return [_convert_series(tiff, one) for one in every]


def _page_axes(letters: str, shape: tuple[int, ...], page: Any) -> tuple[str, tuple[int, ...]]:
    """Return the letters and lengths of the axes that run from page to page."""
    depth = next((at for at in range(len(shape), -1, -1) if math.prod(shape[at:]) >= page.size), 0)
    while depth and shape[depth - 1] == 1 and letters[depth - 1] in "YX":
        depth -= 1
    if math.prod(shape[depth:]) != page.size:
        raise ValueError("the shape does not fit the page")
    return letters[:depth], tuple(shape[:depth])


def _is_complete(series: Any) -> bool:
    planes = math.prod(_page_axes(series.axes, series.shape, series.keyframe)[1])
    if series.kind == "shaped":
        if series.size != math.prod(_shaped_metadata(series.keyframe)["shape"]):
            return False
        if series.is_truncated and not _shaped_metadata(series.keyframe).get("truncated"):
            return False
    if len(series.pages) == planes:
        return all(page is not None for page in series.pages)
    return series.dataoffset is not None


def _convert_series(tiff: OpenTiff, series: Any) -> TiffSeries:
    letters, lengths = _page_axes(series.axes, series.shape, series.keyframe)
    if series.is_truncated or len(series.pages) == 1:
        return _contiguous_series(tiff, series.name, letters, lengths, series.keyframe)

    def plane(number: int) -> ImagePage:
        return describe_page(tiff, series.pages[number].aspage())

    return _make_series(tiff, series.name, letters, lengths, series.keyframe, math.prod(lengths), plane)


def _make_series(
    tiff: OpenTiff,
    name: str,
    letters: str,
    lengths: tuple[int, ...],
    keyframe: Any,
    present: int,
    plane: Callable[[int], ImagePage],
) -> TiffSeries:
    """Make a series of which the first `present` planes are in the file."""
    locations = np.full(count_planes(lengths), LOST, np.uint8)
    locations[:present] = IN_THIS_FILE
    about = tiff.file.imagej_metadata or {}
    # ImageJ writes characters outside ASCII as escapes.
    unit = str(about.get("tunit", "s")).replace("\\u00B5", "µ")
    unit = _IMAGEJ_TIME_UNITS.get(unit.removesuffix("s"), unit)
    interval = float(about.get("finterval", 0)) * SECONDS_PER_UNIT.get(unit, 0)
    return TiffSeries(name, letters, lengths, keyframe, locations, plane, interval=interval)


def _contiguous_series(
    tiff: OpenTiff, name: str, letters: str, lengths: tuple[int, ...], page: Any
) -> TiffSeries:
    """Make a series whose planes all follow the pixels of one page."""
    present = tiff.count_contiguous_planes(page) if math.prod(lengths) > 1 else 1

    def plane(number: int) -> ImagePage:
        if number >= present:
            raise DecodeError(TRUNCATED_REASON)
        return describe_page(tiff, page, number)

    return _make_series(tiff, name, letters, lengths, page, present, plane)


def _paged_series(
    tiff: OpenTiff, name: str, letters: str, lengths: tuple[int, ...], start: int
) -> TiffSeries:
    """Make a series of consecutive pages, of which the last ones may be lost."""

    def plane(number: int) -> ImagePage:
        return describe_page(tiff, tiff.page(start + number))

    return _make_series(tiff, name, letters, lengths, tiff.page(start), tiff.page_count - start, plane)


def _pages_as_series(tiff: OpenTiff) -> list[TiffSeries]:
    pages = tiff.full_pages
    series = _paged_series(tiff, "", "I", (len(pages),), 0)
    return [replace(series, describe_plane=lambda number: describe_page(tiff, tiff.page(pages[number])))]


def _rebuild_series(
    tiff: OpenTiff, name: str, letters: str, lengths: tuple[int, ...], start: int
) -> TiffSeries:
    """Make a series of a file that may be cut short.

    ImageJ and tifffile write uncompressed planes in one block, and the other pages' directories after it.
    Such a file loses its directories first. A large one has no further directories at all.
    """
    page = tiff.page(start)
    if page.is_final:
        end, link = page.dataoffsets[0] + math.prod(lengths) * page.nbytes, tiff.next_offsets[start]
        if (tiff.is_truncated and link >= end) or (not link and page.offset < page.dataoffsets[0]):
            return _contiguous_series(tiff, name, letters, lengths, page)
    return _paged_series(tiff, name, letters, lengths, start)


def _rebuild_imagej(tiff: OpenTiff) -> list[TiffSeries]:
    about, page = tiff.file.imagej_metadata or {}, tiff.first_page
    sizes = {letter: int(about.get(word, 1)) for letter, word in _IMAGEJ_AXES.items()}
    images = int(about.get("images", 1))
    if sizes["C"] == page.samplesperpixel and images != math.prod(sizes.values()):
        sizes["C"] = 1  # the channels are the colours within a page
    order = str(about.get("order", "czt")).upper()[::-1]
    letters = "".join(
        letter for letter in (order if sorted(order) == sorted(sizes) else sizes) if sizes[letter] != 1
    )
    lengths = tuple(sizes[letter] for letter in letters)
    if not letters:
        return []
    if tiff.page_count > count_planes(lengths):
        raise structure_error("has more pages than its ImageJ description lists")
    return [_rebuild_series(tiff, "", letters, lengths, 0)]


def _shaped_metadata(page: Any) -> dict[str, Any]:
    """Return the description that tifffile writes on the first page of each series."""
    text = page.shaped_description or ""
    if text.startswith("shape="):  # as early versions of tifffile wrote it
        return {"shape": [int(side) for side in text[6:].strip("()").split(",") if side]}
    return dict(json.loads(text))


def _rebuild_shaped(tiff: OpenTiff) -> list[TiffSeries]:
    every, start = [], 0
    try:
        while start < tiff.page_count:
            page = tiff.page(start)
            about = _shaped_metadata(page)
            shape, name = tuple(about["shape"]), about.get("name", "")
            letters, lengths = _page_axes(about.get("axes") or "Q" * len(shape), shape, page)
            if about.get("truncated"):
                series, pages = _contiguous_series(tiff, name, letters, lengths, page), 1
            else:
                series, pages = _rebuild_series(tiff, name, letters, lengths, start), math.prod(lengths)
            if name.lower() not in AUXILIARY_SERIES_NAMES and not page.is_reduced and not page.is_mask:
                every.append(series)
            start += pages
    except DecodeError:
        if not tiff.is_truncated or not every:
            raise
    except (ValueError, LookupError, TypeError) as error:
        # An editor that crops or appends pages keeps the old description. That is harmless if it tells
        # of nothing but a row of pages.
        if tiff.page_count > 1 and _describes_several_axes(tiff.first_page):
            raise structure_error("does not match its own description") from error
        return []
    return every


def _describes_several_axes(page: Any) -> bool:
    """Whether tifffile's description has channels, or more than one axis, that run from page to page."""
    try:
        about = _shaped_metadata(page)
        page_axes = sum(side > 1 for side in about["shape"]) - page.ndim
    except ValueError, LookupError, TypeError:  # another program wrote a description with the word "shape"
        return False
    return page_axes > 1 or ("C" in about.get("axes", "") and page.samplesperpixel == 1)
