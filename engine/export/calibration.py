"""The size of a source's pixels, as its file states it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.sources.images import formats

_TIFF_UNITS = {2: "inch", 3: "cm"}
_METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}


@dataclass(frozen=True)
class Calibration:
    pixel: tuple[float, float] | None = None  # width and height
    depth: float = 0  # from one slice to the next
    unit: str = ""
    interval: float = 0  # seconds from one frame to the next


def calibration_of(path: Path | None) -> Calibration:
    """Nothing is claimed for a file that does not say, or that cannot be read now."""
    with suppress(Exception):  # each library has errors of its own for a header that lacks something
        if path and (found := formats.decoder_for(formats.read_head(str(path)))) and found[1] in _READERS:
            return _READERS[found[1]](path)
    return Calibration()


def _tiff(path: Path) -> Calibration:
    import tifffile

    with tifffile.TiffFile(path, _multifile=False) as file:
        first = (file.ome_metadata or "").partition("</Image>")[0].replace("µ", "u")
        ome = dict(re.findall(r'\b(?:PhysicalSize|(?=TimeIncrement))(\w+)="([^"]+)"', first))
        imagej, page = file.imagej_metadata or {}, file.pages.first
        interval = float(imagej.get("finterval", ome.get("TimeIncrement", 0)))
        interval *= _SECONDS.get(imagej.get("tunit", ome.get("TimeIncrementUnit", "s")), 0)
        if "X" in ome:
            unit = ome.get("XUnit", "um")

            def length(side: str) -> float:
                own = ome.get(f"{side}Unit", "um")
                return float(ome.get(side, 0)) * (1 if own == unit else _METRES[own] / _METRES[unit])

            return Calibration((length("X"), length("Y") or length("X")), length("Z"), unit, interval)
        unit, (across, down) = imagej.get("unit") or _TIFF_UNITS.get(page.resolutionunit, ""), page.resolution
        if not unit or ("unit" not in imagej and across == 1):
            return Calibration(interval=interval)
        return Calibration((1 / across, 1 / down), float(imagej.get("spacing", 0)), unit, interval)


def _dicom(path: Path) -> Calibration:
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    down, across = header.PixelSpacing
    return Calibration((float(across), float(down)), float(header.get("SpacingBetweenSlices") or 0), "mm")


def _nifti(path: Path) -> Calibration:
    import nibabel

    header: Any = nibabel.load(path).header
    (across, down, depth), unit = header["pixdim"][1:4].tolist(), header.get_xyzt_units()[0]
    return Calibration((across, down), depth, unit) if unit != "unknown" else Calibration()


_READERS = {"TIFF": _tiff, "DICOM": _dicom, "NIfTI": _nifti}
