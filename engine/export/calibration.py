"""The physical size of a source's pixels, as its file states it."""

import html
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.sources import formats
from engine.sources.formats.ome_xml import SECONDS_PER_UNIT

_TIFF_UNITS = {2: "inch", 3: "cm"}
_METRES_PER_UNIT = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_SECONDS = SECONDS_PER_UNIT | {"msec": 1e-3, "sec": 1.0, "hr": 3600.0}
_OTHER_SPELLINGS = {"micron": "um", "microns": "um", "meter": "m"}
MIN_PIXEL_SIZE_IN_UNITS = 1e-8  # TIFF stores the pixels per unit as a ratio of 32-bit integers.


@dataclass(frozen=True)
class PixelCalibration:
    pixel: tuple[float, float] | None = None  # The width and height of a pixel, in `unit`.
    depth: float = 0  # The distance from one slice to the next, in `unit`.
    unit: str = ""
    interval: float = 0  # The time from one frame to the next, in seconds.


def read_calibration(path: Path | None, plain: bool) -> PixelCalibration:
    """Read the pixel size and frame interval. The result is empty if the file does not give them.

    The argument `plain` matters only for NIfTI files. True means that the images were read without
    reorienting their axes.
    """
    with suppress(Exception):  # Each library raises its own errors for an incomplete header.
        if path and (found := formats.find_decoder(formats.read_head(str(path)))):
            if found[1] == "NIfTI":
                return _read_nifti(path, plain)
            if found[1] in _READERS:
                return _READERS[found[1]](path)
    return PixelCalibration()


def _unit_name(text: object) -> str:
    """Decode ImageJ's Unicode escapes in a unit's name, and standardise its micro and ångström signs."""
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), str(text))
    name = unicodedata.normalize("NFKC", name).replace("\N{GREEK SMALL LETTER MU}", "u")
    return _OTHER_SPELLINGS.get(name, name)


def _in_one_unit(sizes: list[float], units: list[str], interval: float) -> PixelCalibration:
    """Convert a pixel's width, height and depth to one unit.

    The unit of the width is used. If the width in that unit is too small for TIFF to store, nanometres are
    used.
    """
    unit = "nm" if sizes[0] < MIN_PIXEL_SIZE_IN_UNITS and units[0] in _METRES_PER_UNIT else units[0]
    width, height, depth = (
        size if own == unit or not size else size * _METRES_PER_UNIT[own] / _METRES_PER_UNIT[unit]
        for size, own in zip(sizes, units, strict=True)
    )
    return PixelCalibration((width, height or width), depth, unit, interval)


def _read_tiff(path: Path) -> PixelCalibration:
    import tifffile

    with tifffile.TiffFile(path, _multifile=False) as file:
        first = (file.ome_metadata or "").partition("</Image>")[0]
        attributes = re.findall(r'\b(?:PhysicalSize|(?=TimeIncrement))(\w+)="([^"]+)"', first)
        ome = {key: html.unescape(value) for key, value in attributes}
        imagej, page = file.imagej_metadata or {}, file.pages.first
        interval = float(imagej.get("finterval", ome.get("TimeIncrement", 0)))
        interval *= _SECONDS.get(_unit_name(imagej.get("tunit", ome.get("TimeIncrementUnit", "s"))), 0)
        if "X" in ome:
            sizes = [float(ome.get(side, 0)) for side in "XYZ"]
            return _in_one_unit(sizes, [_unit_name(ome.get(f"{side}Unit", "um")) for side in "XYZ"], interval)
        unit, (across, down) = imagej.get("unit") or _TIFF_UNITS.get(page.resolutionunit, ""), page.resolution
        if not unit or ("unit" not in imagej and across == 1):
            return PixelCalibration(interval=interval)
        units = [_unit_name(imagej.get(key, unit)) for key in ("unit", "yunit", "zunit")]
        return _in_one_unit([1 / across, 1 / down, float(imagej.get("spacing", 0))], units, interval)


def _read_dicom(path: Path) -> PixelCalibration:
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    down, across = header.PixelSpacing
    return PixelCalibration(
        (float(across), float(down)), float(header.get("SpacingBetweenSlices") or 0), "mm"
    )


def _read_nifti(path: Path, plain: bool) -> PixelCalibration:
    import nibabel

    from engine.sources.formats.nifti import find_ras_axes

    header: Any = nibabel.load(path).header
    order = (
        [0, 1, 2] if plain else [*find_ras_axes(header)[0], 2][:3]
    )  # The reader puts the axes in this order.
    (across, down, depth), unit = header["pixdim"][1:4][order].tolist(), header.get_xyzt_units()[0]
    return PixelCalibration((across, down), depth, unit) if unit != "unknown" else PixelCalibration()


_READERS = {"TIFF": _read_tiff, "DICOM": _read_dicom}
