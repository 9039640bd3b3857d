"""Convert the stored values of a DICOM frame to measurements, such as Hounsfield units."""

from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

from engine.core.dataset import Array
from engine.sources.formats.dicom_frames import find_functional_group
from engine.sources.formats.dicom_pixels import PixelData


class FrameValues:
    """A reader of frames that applies the palette, inversion, rescale and dose scaling.

    Padding pixels become NaN.
    """

    def __init__(self, tags: pydicom.Dataset, pixels: PixelData, count: int, keep_padding: bool) -> None:
        self._tags, self._pixels = tags, pixels
        self._model = tags.get("PhotometricInterpretation")
        self.colored = self._model == "PALETTE COLOR" or tags.get("SamplesPerPixel") == 3
        self._padding = None if keep_padding or self.colored else _padding_range(tags, pixels.dtype)
        described = min(count, len(tags.get("PerFrameFunctionalGroupsSequence") or ()))
        self.dtype = pixels.dtype
        if tags.get("DoseGridScaling") or any(map(self._find_rescale_tags, range(max(1, described)))):
            self.dtype = self.dtype if self.dtype.kind == "f" else np.dtype(np.float32)
        elif self._padding:
            self.dtype = np.result_type(self.dtype, np.float32)

    def read(self, number: int) -> Array:
        stored = self._pixels.decode(number)
        if self._model == "PALETTE COLOR":
            return apply_color_lut(stored, self._tags)[..., :3]
        values = self._rescale(stored, number)
        if self._model == "MONOCHROME1":
            # In this colour model, the lowest stored value is white. So we invert the values within the full
            # range that the stored bits allow. If the rescale is linear, inverting before or after it gives
            # the same result.
            ends = self._rescale(self._stored_range(), number)
            values = ends.sum(dtype=ends.dtype) - values
        if self._tags.BitsAllocated == 1:
            values = values * np.uint8(255)
        values = values.astype(self.dtype, copy=False)
        if self._padding:
            lowest, highest = self._padding
            values = np.where((lowest <= stored) & (stored <= highest), np.nan, values)
        return values

    def _stored_range(self) -> Array:
        """Return the lowest and the highest value that can be stored.

        Floats have no such range, so the result is (0, 0). Inverting a float image then only changes its
        sign.
        """
        dtype, levels = self._pixels.dtype, 1 << self._pixels.bits
        ends = {"u": (0, levels - 1), "i": (-levels // 2, levels // 2 - 1), "f": (0, 0)}
        return np.array(ends[dtype.kind], dtype)

    def _rescale(self, stored: Array, number: int) -> Array:
        if dose_scaling := self._tags.get("DoseGridScaling"):
            return np.asarray(stored.astype(float) * float(dose_scaling))
        rescale = self._find_rescale_tags(number)
        if rescale is None:
            return stored
        if rescale.get("ModalityLUTSequence"):
            return apply_modality_lut(stored, rescale).astype(float)
        slope, intercept = rescale.get("RescaleSlope") or 1, rescale.get("RescaleIntercept") or 0
        return np.asarray(stored.astype(float) * float(slope) + float(intercept))

    def _find_rescale_tags(self, number: int) -> pydicom.Dataset | None:
        """Return the tags that say how to rescale a frame's values, or None if there are none.

        An enhanced DICOM file keeps these tags in its functional groups.
        """
        for holder in (
            find_functional_group(self._tags, number, "PixelValueTransformationSequence"),
            self._tags,
        ):
            if any(holder.get(word) for word in ("RescaleSlope", "RescaleIntercept", "ModalityLUTSequence")):
                return holder
        return None


def _padding_range(tags: pydicom.Dataset, dtype: np.dtype[Any]) -> tuple[float, float] | None:
    """Return the range (low, high) of the stored values that mark padding (pixels outside the image)."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(dtype.name, "")
    value, limit = (tags.get(f"{prefix}PixelPadding{word}") for word in ("Value", "RangeLimit"))
    if value is None:
        return None
    ends = np.array([value, value if limit is None else limit])
    if dtype.kind != "f":
        # The padding tags have 16 bits. Some programs write them as unsigned although the pixels are signed,
        # or the other way round.
        ends = ends.astype(f"{dtype.kind}2")
    return ends.min().item(), ends.max().item()
