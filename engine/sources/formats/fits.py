"""The decoder for FITS files. It uses Astropy and applies BSCALE, BZERO and BLANK.

Images are not flipped: the first stored row is the top row.
"""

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

# FITS headers often break the standard in ways that do not affect the pixels.
warnings.filterwarnings("ignore", category=AstropyWarning)
# Some programs write "RGB" under one of these header keywords.
_COLOR_KEYWORDS = ("COLORSPC", "CSPACE", "COLORTYP")
_COLOR_EXTENSIONS = (("R", "G", "B"), ("RED", "GREEN", "BLUE"))
_DEPTH_NAMES = ("Z", "DEPTH", "SLICE", "SLICES")


def fits(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    """Yield the planes of the file's data cube.

    If the file has no cube, yield the images that have the same extension name as the first image. An
    extension is a named section of a FITS file. Comparing the names leaves out the extensions that hold error
    estimates and quality flags.
    """
    with open_decompressed(path, head) as (file, length), library.open(file, memmap=False) as units:
        images = {
            _name_unit(unit, index, len(units)): unit
            for index, unit in enumerate(units)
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
        if requested := settings.array:
            named = (name for name in images if requested.upper() in (name.upper(), *name.upper().split(",")))
            chosen = [choose_array("The FITS file", dict.fromkeys(images, ""), next(named, requested))]
        elif cubes:
            shapes = {name: " x ".join(map(str, unit.shape)) for name, unit in cubes.items()}
            chosen = [choose_array("The FITS file", shapes, "")]
        else:
            extension_names = {
                name: "" if unit.name == "PRIMARY" else unit.name for name, unit in images.items()
            }
            chosen = [
                name
                for name, extension_name in extension_names.items()
                if extension_name == next(iter(extension_names.values()))
            ]
        for name in chosen:
            stack, changes = _mark_color_axis(
                _make_stack(images[name], length), images[name].header, settings
            )
            layout = plan_sample_layout("The FITS file", stack, settings)
            axes = replace(layout.axes, arrays=tuple(images), array=name if len(images) > len(chosen) else "")
            for page in iter_stack_pages(
                replace(layout, axes=axes), page_count=len(chosen) if len(chosen) > 1 else 0
            ):
                yield page._replace(changes=changes if layout.is_rgb else ())


def _name_unit(unit: Any, index: int, unit_count: int) -> str:
    """Return a name such as "SCI,1" for a header-data unit (HDU). The user chooses an HDU by this name."""
    name = str(unit.name or "HDU")
    return f"{name},{index}" if unit_count > 1 else name


def _axis_letter(axis_type: str) -> str:
    """Convert the value of an axis's CTYPE keyword to an axis letter."""
    if axis_type.startswith(("TIME", "UTC")):
        return "T"
    return "C" if axis_type == "STOKES" else "Z"


def _make_stack(unit: Any, get_length: Callable[[], int]) -> Stack:
    shape = tuple(unit.shape)
    axis_types = (str(unit.header.get(f"CTYPE{number}", "")).upper() for number in range(len(shape), 2, -1))
    letters = "".join(map(_axis_letter, axis_types))
    needed_bytes = 1 if isinstance(unit, library.CompImageHDU) else unit.fileinfo()["datLoc"] + unit.size
    corner = np.asarray(unit.section[(0,) * (len(shape) - 1) + (slice(0, 1),)])
    return Stack(
        f"{letters}YX",
        shape,
        corner.dtype,
        with_length_check(unit.section.__getitem__, get_length, needed_bytes),
    )


def _mark_color_axis(stack: Stack, header: Any, settings: Settings) -> tuple[Stack, tuple[str, ...]]:
    """Mark the RGB axis of a stack, if it has one. Also return a note if the axis was only guessed.

    FITS has no standard for colour. Some programs name the axis, and others write just three planes.
    """
    named = (settings.sample_axis, *(choice.partition("=")[0] for choice in settings.slice))
    asks_for_depth = any(name.upper() in _DEPTH_NAMES for name in named)
    shape = stack.shape
    if len(shape) < 3 or settings.keeps_stored_layout or settings.axis_order:
        return stack, ()
    axis_types = [str(header.get(f"CTYPE{number}") or "").upper() for number in range(len(shape), 0, -1)]
    threes = [axis for axis, side in enumerate(shape) if side == 3]
    stated = [axis for axis in threes if axis_types[axis] in ("RGB", "COLOR", "COLOUR")]
    unnamed = [axis for axis in (len(shape) - 3, len(shape) - 1) if axis in threes and not axis_types[axis]]
    if any("RGB" in str(header.get(keyword, "")).upper() for keyword in _COLOR_KEYWORDS):
        stated += unnamed
    changes: tuple[str, ...] = ()
    if stated:
        axis = stated[0]
    elif len(shape) == 3 and unnamed and not axis_types[0] and not asks_for_depth:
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
