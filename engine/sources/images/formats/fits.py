"""FITS through Astropy, with BSCALE, BZERO and BLANK applied. The first row stays the first."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.io import fits as library
from astropy.utils.exceptions import AstropyWarning

from engine.settings import Settings
from engine.sources.images.formats.page import (
    Page,
    Unusable,
    stack_pages,
    unpacked,
    whole_or_unusable,
)
from engine.sources.stacks import Stack, cut, the_one

# Headers often bend the standard, which says nothing about the pixels.
warnings.filterwarnings("ignore", category=AstropyWarning)


def fits(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    """The one cube, or else the images that are named as the first: not its errors and quality flags."""
    with unpacked(path, head) as (file, length), library.open(file, memmap=False) as units:
        images = {
            f"{unit.name or 'HDU'}{f',{at}' * (len(units) > 1)}": unit
            for at, unit in enumerate(units)
            if unit.is_image and sum(side > 1 for side in unit.shape) > 1
        }
        if not images:
            raise Unusable("it holds tables or spectra, but no image")
        cubes = {name: unit for name, unit in images.items() if sum(side > 1 for side in unit.shape) > 2}
        if asked := settings.array:
            named = (name for name in images if asked.upper() in (name.upper(), *name.upper().split(",")))
            chosen = [the_one("The FITS file", dict.fromkeys(images, ""), next(named, asked))]
        elif cubes:
            about = {name: " x ".join(map(str, unit.shape)) for name, unit in cubes.items()}
            chosen = [the_one("The FITS file", about, "")]
        else:
            kinds = {name: "" if unit.name == "PRIMARY" else unit.name for name, unit in images.items()}
            chosen = [name for name, kind in kinds.items() if kind == next(iter(kinds.values()))]
        for name in chosen:
            layout = cut("The FITS file", _stack(images[name], length), settings)
            axes = replace(layout.axes, arrays=tuple(images), array=name if len(images) > len(chosen) else "")
            yield from stack_pages(replace(layout, axes=axes), of=len(chosen) if len(chosen) > 1 else 0)


def _stack(unit: Any, length: Callable[[], int]) -> Stack:
    shape = tuple(unit.shape)
    kinds = (str(unit.header.get(f"CTYPE{number}", "")).upper() for number in range(len(shape), 2, -1))
    letters = "".join(
        "T" if kind.startswith(("TIME", "UTC")) else "C" if kind == "STOKES" else "Z" for kind in kinds
    )
    needed = 1 if isinstance(unit, library.CompImageHDU) else unit.fileinfo()["datLoc"] + unit.size
    corner = np.asarray(unit.section[(0,) * (len(shape) - 1) + (slice(0, 1),)])
    return Stack(
        f"{letters}YX", shape, corner.dtype, whole_or_unusable(unit.section.__getitem__, length, needed)
    )
