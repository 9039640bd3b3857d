"""The size of a source's pixels, as its file states it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.sources.images import formats

_TIFF_UNITS = {2: "inch", 3: "cm"}


@dataclass(frozen=True)
class Calibration:
    pixel: tuple[float, float] | None = None  # width and height
    depth: float = 0  # from one slice to the next
    unit: str = ""


def calibration_of(path: Path | None) -> Calibration:
    """Nothing is claimed for a file that does not say, or that cannot be read now."""
    with suppress(Exception):  # each library has errors of its own for a header that lacks something
        if path and (found := formats.decoder_for(formats.read_head(str(path)))) and found[1] in _READERS:
            return _READERS[found[1]](path)
    return Calibration()


def _tiff(path: Path) -> Calibration:
    import tifffile

    with tifffile.TiffFile(path, _multifile=False) as file:
        ome = dict(
            re.findall(r'PhysicalSize(\w+)="([^"]+)"', (file.ome_metadata or "").partition("</Image>")[0])
        )
        if "X" in ome:
            pixel = float(ome["X"]), float(ome.get("Y", ome["X"]))
            return Calibration(pixel, float(ome.get("Z", 0)), ome.get("XUnit", "µm").replace("µ", "u"))
        imagej, page = file.imagej_metadata or {}, file.pages.first
        unit, (across, down) = imagej.get("unit") or _TIFF_UNITS.get(page.resolutionunit, ""), page.resolution
        known = unit and ("unit" in imagej or across != 1)
        return Calibration(
            (1 / across, 1 / down) if known else None, float(imagej.get("spacing", 0)), unit * bool(known)
        )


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
