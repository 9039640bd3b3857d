"""FITS through Astropy, with BSCALE, BZERO and BLANK applied. The first row stays the first."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.io import fits as library
from astropy.utils.exceptions import AstropyWarning

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import (
    READ_AS_RGB_NOTE,
    DecodeError,
    ImagePage,
    iter_stack_pages,
    open_decompressed,
    with_length_check,
)
from engine.sources.stacks import Index, Stack, choose_array, plan_sample_layout

# Headers often bend the standard, which says nothing about the pixels.
warnings.filterwarnings("ignore", category=AstropyWarning)
_COLOR_KEYWORDS = ("COLORSPC", "CSPACE", "COLORTYP")  # Some programs write "RGB" under one of these.
_COLOR_EXTENSIONS = (("R", "G", "B"), ("RED", "GREEN", "BLUE"))
_DEPTH_NAMES = ("Z", "DEPTH", "SLICE", "SLICES")


def fits(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    """The one cube, or else the images that are named as the first: not its errors and quality flags."""
    with open_decompressed(path, head) as (file, length), library.open(file, memmap=False) as units:
        images = {
            f"{unit.name or 'HDU'}{f',{at}' * (len(units) > 1)}": unit
            for at, unit in enumerate(units)
            if unit.is_image and sum(side > 1 for side in unit.shape) > 1
        }
        if not images:
            raise DecodeError("it holds tables or spectra, but no image")
        cubes = {name: unit for name, unit in images.items() if sum(side > 1 for side in unit.shape) > 2}
        if not (settings.array or settings.keeps_stored_layout or cubes) and (
            planes := _find_color_extensions(images)
        ):
            layout = plan_sample_layout(
                "The FITS file", _join_colors([_make_stack(unit, length) for unit in planes]), settings
            )
            yield from iter_stack_pages(replace(layout, axes=replace(layout.axes, arrays=tuple(images))))
            return
        if asked := settings.array:
            named = (name for name in images if asked.upper() in (name.upper(), *name.upper().split(",")))
            chosen = [choose_array("The FITS file", dict.fromkeys(images, ""), next(named, asked))]
        elif cubes:
            about = {name: " x ".join(map(str, unit.shape)) for name, unit in cubes.items()}
            chosen = [choose_array("The FITS file", about, "")]
        else:
            kinds = {name: "" if unit.name == "PRIMARY" else unit.name for name, unit in images.items()}
            chosen = [name for name, kind in kinds.items() if kind == next(iter(kinds.values()))]
        for name in chosen:
            stack, changes = _mark_color_axis(
                _make_stack(images[name], length), images[name].header, settings
            )
            layout = plan_sample_layout("The FITS file", stack, settings)
            axes = replace(layout.axes, arrays=tuple(images), array=name if len(images) > len(chosen) else "")
            for page in iter_stack_pages(
                replace(layout, axes=axes), of=len(chosen) if len(chosen) > 1 else 0
            ):
                yield page._replace(changes=changes if layout.is_rgb else ())


def _make_stack(unit: Any, length: Callable[[], int]) -> Stack:
    shape = tuple(unit.shape)
    kinds = (str(unit.header.get(f"CTYPE{number}", "")).upper() for number in range(len(shape), 2, -1))
    letters = "".join(
        "T" if kind.startswith(("TIME", "UTC")) else "C" if kind == "STOKES" else "Z" for kind in kinds
    )
    needed = 1 if isinstance(unit, library.CompImageHDU) else unit.fileinfo()["datLoc"] + unit.size
    corner = np.asarray(unit.section[(0,) * (len(shape) - 1) + (slice(0, 1),)])
    return Stack(
        f"{letters}YX", shape, corner.dtype, with_length_check(unit.section.__getitem__, length, needed)
    )


def _mark_color_axis(stack: Stack, header: Any, settings: Settings) -> tuple[Stack, tuple[str, ...]]:
    """Mark the axis of red, green and blue, if there is one. Also return a note if that was a guess.

    FITS has no standard for colour. Some programs name the axis, and others write just three planes.
    """
    named = (settings.sample_axis, *(choice.partition("=")[0] for choice in settings.slice))
    asks_for_depth = any(name.upper() in _DEPTH_NAMES for name in named)
    shape = stack.shape
    if len(shape) < 3 or settings.keeps_stored_layout or settings.axis_order:
        return stack, ()
    kinds = [str(header.get(f"CTYPE{number}") or "").upper() for number in range(len(shape), 0, -1)]
    threes = [axis for axis, side in enumerate(shape) if side == 3]
    stated = [axis for axis in threes if kinds[axis] in ("RGB", "COLOR", "COLOUR")]
    unnamed = [axis for axis in (len(shape) - 3, len(shape) - 1) if axis in threes and not kinds[axis]]
    if any("RGB" in str(header.get(keyword, "")).upper() for keyword in _COLOR_KEYWORDS):
        stated += unnamed
    changes: tuple[str, ...] = ()
    if stated:
        axis = stated[0]
    elif len(shape) == 3 and unnamed and not kinds[0] and not asks_for_depth:
        axis, changes = unnamed[0], (READ_AS_RGB_NOTE,)
    else:
        return stack, ()
    others = (stack.letters[:axis] + stack.letters[axis + 1 :])[:-2] + "YX"
    return replace(stack, letters=f"{others[:axis]}S{others[axis:]}"), changes


def _find_color_extensions(images: dict[str, Any]) -> list[Any]:
    """Return the extensions that are named red, green and blue, if the file has no other images."""
    by_name = {unit.name.upper(): unit for unit in images.values()}
    if len(images) == 3 and len({unit.shape for unit in images.values()}) == 1:
        for names in _COLOR_EXTENSIONS:
            if set(names) == set(by_name):
                return [by_name[name] for name in names]
    return []


def _join_colors(planes: list[Stack]) -> Stack:
    def read(index: Index) -> Array:
        return np.stack([plane.read(index[:-1]) for plane in planes], axis=-1)[..., index[-1]]

    dtype = np.result_type(*(plane.dtype for plane in planes))
    return Stack(f"{planes[0].letters}S", (*planes[0].shape, 3), dtype, read)
