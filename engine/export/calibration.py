"""The size of a source's pixels, as its file states it."""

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
_METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_SECONDS = SECONDS_PER_UNIT | {"msec": 1e-3, "sec": 1.0, "hr": 3600.0}
_OTHER_SPELLINGS = {"micron": "um", "microns": "um", "meter": "m"}
SMALLEST_PIXEL_IN_UNITS = 1e-8  # TIFF stores the pixels per unit as a ratio of 32-bit integers.


@dataclass(frozen=True)
class Calibration:
    pixel: tuple[float, float] | None = None  # width and height
    depth: float = 0  # from one slice to the next
    unit: str = ""
    interval: float = 0  # seconds from one frame to the next


def calibration_of(path: Path | None, plain: bool) -> Calibration:
    """Nothing is claimed for a file that does not say, or that cannot be read now."""
    with suppress(Exception):  # each library has errors of its own for a header that lacks something
        if path and (found := formats.decoder_for(formats.read_head(str(path)))):
            if found[1] == "NIfTI":
                return _nifti(path, plain)
            if found[1] in _READERS:
                return _READERS[found[1]](path)
    return Calibration()


def _unit_name(text: object) -> str:
    """Undo ImageJ's escapes, and give the micro and ångström signs one spelling each."""
    name = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), str(text))
    name = unicodedata.normalize("NFKC", name).replace("\N{GREEK SMALL LETTER MU}", "u")
    return _OTHER_SPELLINGS.get(name, name)


def _in_one_unit(sizes: list[float], units: list[str], interval: float) -> Calibration:
    """Convert a pixel's width, height and depth to the unit of its width, unless TIFF cannot store that."""
    unit = "nm" if sizes[0] < SMALLEST_PIXEL_IN_UNITS and units[0] in _METRES else units[0]
    width, height, depth = (
        size if own == unit or not size else size * _METRES[own] / _METRES[unit]
        for size, own in zip(sizes, units, strict=True)
    )
    return Calibration((width, height or width), depth, unit, interval)


def _tiff(path: Path) -> Calibration:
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
            return Calibration(interval=interval)
        units = [_unit_name(imagej.get(key, unit)) for key in ("unit", "yunit", "zunit")]
        return _in_one_unit([1 / across, 1 / down, float(imagej.get("spacing", 0))], units, interval)


def _dicom(path: Path) -> Calibration:
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    down, across = header.PixelSpacing
    return Calibration((float(across), float(down)), float(header.get("SpacingBetweenSlices") or 0), "mm")


def _nifti(path: Path, plain: bool) -> Calibration:
    import nibabel

    from engine.sources.formats.nifti import ras_axes

    header: Any = nibabel.load(path).header
    order = [0, 1, 2] if plain else [*ras_axes(header)[0], 2][:3]  # The reader has reordered the axes so.
    (across, down, depth), unit = header["pixdim"][1:4][order].tolist(), header.get_xyzt_units()[0]
    return Calibration((across, down), depth, unit) if unit != "unknown" else Calibration()


_READERS = {"TIFF": _tiff, "DICOM": _dicom}
