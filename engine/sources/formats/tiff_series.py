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

# The next three constants are the possible locations of a plane.
IN_THIS_FILE = 0
IN_OTHER_FILE = 1
LOST = 2

MAX_PLANES = 20_000_000
# Slide scanners use these names for the series that are not the scan itself.
AUXILIARY_SERIES_NAMES = ("thumbnail", "label", "macro", "overview", "map", "preview")

# In these formats, a page may be just one channel or slice. The same is true of files that have an ImageJ,
# OME or
# tifffile description.
_STRUCTURED_FORMATS = ("lsm", "mmstack", "fluoview", "stk", "svs", "scn", "qpi", "ndpi", "bif")
_IMAGEJ_AXES = {"T": "frames", "Z": "slices", "C": "channels"}
_IMAGEJ_TIME_UNITS = {"sec": "s", "second": "s", "msec": "ms", "usec": "us", "µsec": "us", "minute": "min"}
_IMAGEJ_TIME_UNITS |= {"hr": "h", "hour": "h", "day": "d"}


@dataclass(frozen=True)
class TiffSeries:
    """Planes of equal size and type, arranged on axes."""

    name: str
    letters: str  # One letter for each axis of the stack of pages, such as "TZC".
    lengths: tuple[int, ...]
    keyframe: Any  # A tifffile page that has the same size and type as all the pages of the series.
    # The location of each plane (IN_THIS_FILE, IN_OTHER_FILE or LOST), in the order of the axes.
    locations: Array
    # This function returns the plane with a given number, or raises `DecodeError` if the plane is missing.
    describe_plane: Callable[[int], ImagePage]
    bands: tuple[str, ...] = ()
    interval: float = 0  # The seconds from one frame to the next, or 0 if that is unknown.
    # The time of each frame in seconds. If this is not empty, it is used in place of `interval`.
    times: tuple[float, ...] = ()


def structure_error(cause: str, remedy: str = "Copy or export it again") -> InputError:
    return InputError(
        f"The TIFF file {cause}, so its planes cannot be put on their axes. "
        f"{remedy}, or take each page as a sample (--plain)."
    )


def count_planes(lengths: tuple[int, ...]) -> int:
    if min(lengths, default=1) < 1 or math.prod(lengths) > MAX_PLANES:
        raise structure_error("describes an impossible number of planes")
    return math.prod(lengths)


def find_series(tiff: OpenTiff, has_axis_settings: bool) -> list[TiffSeries]:
    """Return the series of a TIFF file that is not an OME-TIFF.

    If each page is simply one sample, the list is normally empty. But if the settings refer to axes
    (`has_axis_settings`), such pages are returned as a series too.
    """
    file = tiff.file
    if not (
        has_axis_settings
        or file.is_imagej
        or file.is_stk
        or file.is_shaped
        or tiff.page_count > 1
        or tiff.is_truncated
    ):
        return []
    # A ScanImage file always looks truncated, because its last page links to a page that is never written.
    if not tiff.is_truncated or file.is_scanimage:
        if not has_axis_settings and not tiff.first_page.is_tiled and file.flags <= {"uniform"}:
            return []
        if (found := _series_from_tifffile(tiff, has_axis_settings)) is not None:
            return found
    if any(getattr(file, f"is_{name}") for name in _STRUCTURED_FORMATS) and not file.is_imagej:
        raise structure_error("is cut short" if tiff.is_truncated else "does not match its own description")
    if file.is_shaped:
        rebuilt = _rebuild_shaped(tiff)
    elif file.is_imagej:
        rebuilt = _rebuild_imagej(tiff)
    else:
        rebuilt = []
    return _pages_as_series(tiff) if has_axis_settings and not rebuilt else rebuilt


def _series_from_tifffile(tiff: OpenTiff, has_axis_settings: bool) -> list[TiffSeries] | None:
    """Return the series that tifffile finds, or None if it fails.

    It also counts as a failure if tifffile silently falls back to single pages.
    """
    file = tiff.file
    try:
        all_series = [series for series in file.series if series.name.lower() not in AUXILIARY_SERIES_NAMES]
        all_series = [
            series for series in all_series if not series.keyframe.is_reduced and not series.keyframe.is_mask
        ]
        if all(series.kind in ("generic", "uniform") for series in file.series):
            if any(getattr(file, f"is_{name}") for name in ("imagej", "shaped", *_STRUCTURED_FORMATS)):
                return None
            if not has_axis_settings and not any(series.is_pyramidal for series in file.series):
                return []
        if not all(map(_is_complete, all_series)):
            return None
    except ValueError, RuntimeError, LookupError, TypeError, AssertionError:
        return None
    return [_convert_series(tiff, series) for series in all_series]


def _page_axes(letters: str, shape: tuple[int, ...], page: Any) -> tuple[str, tuple[int, ...]]:
    """Return the letter and length of each axis of the stack of pages.

    The axes inside a page, such as its rows and columns, are left out.
    """
    depth = next((axis for axis in range(len(shape), -1, -1) if math.prod(shape[axis:]) >= page.size), 0)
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
    """Make a series. The file holds only the first planes, and the argument `present` says how many.

    The other planes are marked as lost.
    """
    locations = np.full(count_planes(lengths), LOST, np.uint8)
    locations[:present] = IN_THIS_FILE
    metadata = tiff.file.imagej_metadata or {}
    # ImageJ writes non-ASCII characters as escape sequences.
    unit = str(metadata.get("tunit", "s")).replace("\\u00B5", "µ")
    unit = _IMAGEJ_TIME_UNITS.get(unit.removesuffix("s"), unit)
    interval = float(metadata.get("finterval", 0)) * SECONDS_PER_UNIT.get(unit, 0)
    return TiffSeries(name, letters, lengths, keyframe, locations, plane, interval=interval)


def _contiguous_series(
    tiff: OpenTiff, name: str, letters: str, lengths: tuple[int, ...], page: Any
) -> TiffSeries:
    """Make a series whose planes are stored in one block, which starts with the pixels of `page`."""
    present = tiff.count_contiguous_planes(page) if math.prod(lengths) > 1 else 1

    def plane(number: int) -> ImagePage:
        if number >= present:
            raise DecodeError(TRUNCATED_REASON)
        return describe_page(tiff, page, number)

    return _make_series(tiff, name, letters, lengths, page, present, plane)


def _paged_series(
    tiff: OpenTiff, name: str, letters: str, lengths: tuple[int, ...], start: int
) -> TiffSeries:
    """Make a series from consecutive pages. The last pages may be missing from the file."""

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
    """Make a series from a file that may be truncated.

    ImageJ and tifffile write the first page's tags, then all uncompressed planes in one block, and then the
    tags of the other pages. So a truncated file loses those tags before it loses pixels. A very large file
    has tags for its first page only.
    """
    page = tiff.page(start)
    if page.is_final:
        end, link = page.dataoffsets[0] + math.prod(lengths) * page.nbytes, tiff.next_offsets[start]
        if (tiff.is_truncated and link >= end) or (not link and page.offset < page.dataoffsets[0]):
            return _contiguous_series(tiff, name, letters, lengths, page)
    return _paged_series(tiff, name, letters, lengths, start)


def _rebuild_imagej(tiff: OpenTiff) -> list[TiffSeries]:
    metadata, page = tiff.file.imagej_metadata or {}, tiff.first_page
    sizes = {letter: int(metadata.get(word, 1)) for letter, word in _IMAGEJ_AXES.items()}
    images = int(metadata.get("images", 1))
    if sizes["C"] == page.samplesperpixel and images != math.prod(sizes.values()):
        sizes["C"] = 1  # The channels are the colours within a page.
    order = str(metadata.get("order", "czt")).upper()[::-1]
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
    if text.startswith("shape="):  # Early versions of tifffile wrote this form.
        return {"shape": [int(side) for side in text[6:].strip("()").split(",") if side]}
    return dict(json.loads(text))


def _rebuild_shaped(tiff: OpenTiff) -> list[TiffSeries]:
    all_series, start = [], 0
    try:
        while start < tiff.page_count:
            page = tiff.page(start)
            metadata = _shaped_metadata(page)
            shape, name = tuple(metadata["shape"]), metadata.get("name", "")
            letters, lengths = _page_axes(metadata.get("axes") or "Q" * len(shape), shape, page)
            if metadata.get("truncated"):
                series, pages = _contiguous_series(tiff, name, letters, lengths, page), 1
            else:
                series, pages = _rebuild_series(tiff, name, letters, lengths, start), math.prod(lengths)
            if name.lower() not in AUXILIARY_SERIES_NAMES and not page.is_reduced and not page.is_mask:
                all_series.append(series)
            start += pages
    except DecodeError:
        if not tiff.is_truncated or not all_series:
            raise
    except (ValueError, LookupError, TypeError) as error:
        # An image editor that crops or adds pages keeps the old description, which is then wrong. We can
        # ignore that description if it only describes a simple sequence of pages.
        if tiff.page_count > 1 and _describes_several_axes(tiff.first_page):
            raise structure_error("does not match its own description") from error
        return []
    return all_series


def _describes_several_axes(page: Any) -> bool:
    """Return whether tifffile's description arranges the pages by channel, or along several axes."""
    try:
        metadata = _shaped_metadata(page)
        page_axes = sum(side > 1 for side in metadata["shape"]) - page.ndim
    # Another program wrote a description that contains the word "shape".
    except ValueError, LookupError, TypeError:
        return False
    return page_axes > 1 or ("C" in metadata.get("axes", "") and page.samplesperpixel == 1)
