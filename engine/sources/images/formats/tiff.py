"""TIFF. The file's own account of its axes, as tifffile's series give it, decides what a sample is."""

import html
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from engine.core.dataset import Array, full_scale
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.images.formats.page import Page, Unusable, stack_pages, stream
from engine.sources.images.formats.tiff_pages import check_end, describe, pages_of
from engine.sources.stacks import Cut, Index, Stack, cut, the_one

_ASIDE = (
    "thumbnail",
    "label",
    "macro",
    "overview",
    "map",
    "preview",
)  # the series of a slide that are no scans
_SECONDS = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "min": 60, "h": 3600, "hr": 3600}


def tiff(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    # A file of a set gives its own planes only, or each would give the whole set.
    with stream(path, head) as handle, tifffile.TiffFile(handle, _multifile=False) as file:
        if not file.pages:
            raise Unusable("the file is cut short")
        asked = bool(settings.slice or settings.sample_axis or settings.axis_order or settings.array)
        plain = settings.plain and not asked
        every = [] if plain else _series_of(file, asked)
        if not every and not plain and _is_hyperstack(file):
            raise InputError(
                "The TIFF file is cut short, so its planes cannot be put on their axes. "
                "Copy it again, or take what is left as single pages (--plain)."
            )
        if not every:
            yield from pages_of(file, head, plain)
            return
        named = {f"{one.name or 'series'}{f',{at}' * (len(every) > 1)}": one for at, one in enumerate(every)}
        if settings.array:
            name = the_one("The TIFF file", dict.fromkeys(named, ""), settings.array)
            every = [named[name]]
        layouts = [cut("The TIFF file", _stack(file, series), settings) for series in every]
        count = sum(layout.count for layout in layouts)
        for series, layout in zip(every, layouts, strict=True):
            axes = replace(layout.axes, arrays=tuple(named) * (len(named) > 1), array=settings.array)
            yield from _samples(series, replace(layout, axes=axes), count)
        check_end(file)


def _is_hyperstack(file: tifffile.TiffFile) -> bool:
    about = file.imagej_metadata or {}
    return sum(about.get(axis, 1) > 1 for axis in ("channels", "slices", "frames")) > 1


def _series_of(file: tifffile.TiffFile, asked: bool) -> list[Any]:
    """Those that hold samples. None if the pages say all that there is to know, or the account is wrong."""
    first = file.pages.first
    several = file.is_imagej or file.is_stk or file.is_shaped or file.pages.is_multipage
    if first.is_dng or first.imagedepth > 1 or not (asked or several):
        return []
    if not asked and not first.is_tiled and file.flags <= {"uniform"}:
        return []
    try:
        every = [one for one in file.series if one.name.lower() not in _ASIDE and not one.keyframe.is_reduced]
    except (ValueError, RuntimeError, IndexError, KeyError, TypeError):
        return []
    told = asked or any(one.kind not in ("generic", "uniform") or one.is_pyramidal for one in file.series)
    whole = all(_is_whole(file, one) for one in every)
    return [one for one in every if not one.keyframe.is_mask] if told and whole else []


def _planes(series: Any) -> tuple[str, tuple[int, ...]]:
    """The letters and lengths of the axes that run from page to page."""
    depth = next(
        at for at in range(series.ndim, -1, -1) if math.prod(series.shape[at:]) >= series.keyframe.size
    )
    while depth and series.shape[depth - 1] == 1 and series.axes[depth - 1] in "YX":
        depth -= 1
    return series.axes[:depth], tuple(series.shape[:depth])


def _is_whole(file: tifffile.TiffFile, series: Any) -> bool:
    planes = math.prod(_planes(series)[1])
    if planes * series.keyframe.size != series.size:
        return False
    if len(series.pages) == planes:
        return all(page is not None for page in series.pages)
    return series.dataoffset is not None and series.dataoffset + series.nbytes <= file.filehandle.size


def _plane(series: Any, number: int, count: int = 1) -> Page:
    if series.is_truncated or len(series.pages) == 1:  # one directory, with all the planes after it
        return describe(series.keyframe, number, count, plain=False)
    return describe(series.pages[number].aspage(), 0, count, plain=False)


def _stack(file: tifffile.TiffFile, series: Any) -> Stack:
    (letters, lengths), first = _planes(series), _plane(series, 0)
    numbers, samples = np.arange(math.prod(lengths)).reshape(lengths), series.keyframe.samplesperpixel
    inner = (*first.size[::-1], *[samples] * (samples > 1))

    def read(index: Index) -> Array:
        chosen, within = numbers[index[: len(lengths)]], index[len(lengths) :]
        planes = [_plane(series, number).load(1) for number in np.ravel(chosen).tolist()]
        if len({plane.dtype for plane in planes}) > 1:  # some have gaps
            planes = [np.divide(plane, full_scale(plane.dtype), dtype=np.float32) for plane in planes]
        values = np.stack([np.atleast_3d(plane)[..., :samples].reshape(inner)[within] for plane in planes])
        return values.reshape(*np.shape(chosen), *values.shape[1:])

    last = "" if samples == 1 else "C" if first.bands else "S"
    dtype, bands, seconds = np.dtype(series.dtype), *_about(file)
    return Stack(f"{letters}YX{last}", (*lengths, *inner), dtype, read, first.bands or bands, seconds=seconds)


def _about(file: tifffile.TiffFile) -> tuple[tuple[str, ...], float]:
    """The channels' names, and the seconds between frames."""
    if imagej := file.imagej_metadata:
        return (), float(imagej.get("finterval", 0)) * _SECONDS.get(imagej.get("tunit", "s"), 0)
    text = (file.ome_metadata or "").partition("</Image>")[0]
    names = re.findall(r'<(?:\w+:)?Channel [^>]*?\bName="([^"]+)"', text)
    step, unit = re.search(r'TimeIncrement="([0-9.]+)"', text), re.search(r'TimeIncrementUnit="(\w+)"', text)
    return tuple(map(html.unescape, names)), float(step[1]) * _SECONDS.get(
        unit[1] if unit else "s", 0
    ) if step else 0


def _samples(series: Any, layout: Cut, count: int) -> Iterator[Page]:
    lengths, first = _planes(series)[1], _plane(series, 0)
    depth, along = len(lengths), layout.axes.along
    # A sample that is one whole page keeps what its tags say of palette and alpha.
    paged = all(axis in layout.fixed or axis == along for axis in range(depth)) and (
        along is None or along < depth
    )
    paged = paged and layout.picture == (depth, depth + 1) and max(layout.fixed, default=-1) < depth
    for index, page in enumerate(stack_pages(layout, first.depth, count)):
        if paged:
            place = [layout.fixed.get(axis, index) for axis in range(depth)]
            number = int(np.ravel_multi_index(place, lengths)) if place else 0
            yield _plane(series, number, count)._replace(place=page.place)
        else:
            yield page._replace(white=first.white, changes=first.changes)
