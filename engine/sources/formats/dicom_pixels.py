"""Decode the frames of a DICOM file to their stored values. Colour frames are returned as RGB."""

import os
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import convert_color_space
from pydicom.pixels.utils import as_pixel_options

from engine.core.dataset import Array
from engine.core.names import escape_undecodable
from engine.sources.formats.page import DecodeError

_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit)
_JPEG_LS = (uid.JPEGLSLossless, uid.JPEGLSNearLossless)
_JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000)
_HTJ2K = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_READABLE_SYNTAXES = (
    *uid.UncompressedTransferSyntaxes,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    *_JPEG,
    *_JPEG_LS,
    *_JPEG_2000,
    *_HTJ2K,
)
# These transfer syntaxes (pixel encodings) are too new for pydicom to know them.
_NEWER_SYNTAXES = {
    "1.2.840.10008.1.2.4.110": "JPEG XL Lossless",
    "1.2.840.10008.1.2.4.111": "JPEG XL JPEG Recompression",
    "1.2.840.10008.1.2.4.112": "JPEG XL",
    "1.2.840.10008.1.2.8.1": "Deflated Image Frame Compression",
}
_YBR = ("YBR_FULL", "YBR_FULL_422")
_UNREADABLE_COLOR_MODELS = ("YBR_PARTIAL_420", "YBR_PARTIAL_422", "HSV", "CMYK", "ARGB")
# This matrix is from ITU-R BT.601, for values in the full range.
_YBR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_PIXEL_KEYWORDS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}


class PixelData:
    """The pixel data of an open DICOM file.

    The file must be positioned at the pixel data. So create this object directly after reading `tags`.
    """

    def __init__(self, file: BinaryIO, tags: pydicom.Dataset) -> None:
        self._file, self._tags = file, tags
        self._syntax = _require_readable_syntax(tags)
        if (model := tags.get("PhotometricInterpretation")) in _UNREADABLE_COLOR_MODELS:
            raise DecodeError(f"its DICOM colour model, {model}, cannot be read; convert it to RGB")
        self._options = as_pixel_options(tags)
        self._inflated: pydicom.Dataset | None = None
        if self._syntax == uid.DeflatedExplicitVRLittleEndian:
            file.seek(0)
            self._inflated = pydicom.dcmread(file)
            keyword = next((word for word in _PIXEL_KEYWORDS.values() if word in self._inflated), None)
        else:
            keyword = self._read_element_header()
        if keyword is None:
            raise DecodeError("the file is damaged or cut short (no pixel data)")
        self._options["pixel_keyword"] = keyword
        self._start = file.tell()
        integer_kind = "i" if tags.get("PixelRepresentation") == 1 else "u"
        kind = integer_kind if keyword == "PixelData" else "f"
        self.dtype: np.dtype[Any] = np.dtype(f"{kind}{max(1, tags.BitsAllocated // 8)}")
        self.bits: int = tags.get("BitsStored") or tags.BitsAllocated

    def _read_element_header(self) -> str | None:
        """Move to the first byte of the pixel data, and return the keyword of its element."""
        header = self._file.read(8)
        if len(header) < 8:
            return None
        if header[4:6] in (b"OB", b"OW", b"OF", b"OD", b"UN"):
            # The header states the data type, and the length comes after it.
            self._options["pixel_vr"] = header[4:6].decode()
            self._file.seek(4, os.SEEK_CUR)
        group, element = np.frombuffer(header[:4], "<u2" if self._syntax.is_little_endian else ">u2").tolist()
        return _PIXEL_KEYWORDS.get(group << 16 | element)

    def decode(self, number: int) -> Array:
        """Return one frame as (H, W) or (H, W, 3)."""
        self._file.seek(self._start)
        if self._needs_imagecodecs():
            values, model = self._decode_with_imagecodecs(number), self._tags.get("PhotometricInterpretation")
        else:
            source = self._file if self._inflated is None else self._inflated
            values, properties = get_decoder(self._syntax).as_array(
                source, index=number, raw=True, **self._options
            )
            # The markers inside a JPEG can overrule the colour model that the DICOM tag states.
            model = properties["photometric_interpretation"]
        values = values.astype(self.dtype, copy=False)
        return _ybr_to_rgb(values, self.bits) if model in _YBR else values

    def _needs_imagecodecs(self) -> bool:
        """Return whether these frames need imagecodecs. They do if pydicom cannot decode them with Pillow."""
        if self._syntax == uid.JPEGExtended12Bit:
            return self.bits != 8
        if self._syntax in _JPEG_2000:
            return self.bits > (8 if self._tags.get("SamplesPerPixel") == 3 else 16)
        return self._syntax in (*_JPEG, *_JPEG_LS, *_HTJ2K)

    def _decode_with_imagecodecs(self, number: int) -> Array:
        """Decode one frame with imagecodecs.

        The compressed data states its own layout, so the tag Planar Configuration does not apply.
        """
        import imagecodecs

        from engine.sources.formats.jpeg2000 import decode_jpeg2000

        data = get_frame(
            self._file,
            number,
            number_of_frames=self._options["number_of_frames"],
            extended_offsets=self._options.get("extended_offsets"),
        )
        values: Array
        if self._syntax in _JPEG_LS:
            values = imagecodecs.jpegls_decode(data)
        elif self._syntax in _JPEG:
            # The decoder guesses a colour space from the JPEG markers. We stop it from converting the colours
            # by giving the same colour space for input and output.
            space = "RGB" if self._tags.get("SamplesPerPixel") == 3 else None
            values = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
        else:
            values = decode_jpeg2000(data)
        if values.shape[:2] != (self._tags.Rows, self._tags.Columns):
            raise DecodeError("the file is damaged (a frame does not have the size that the header states)")
        if self.dtype.kind != "i" or values.dtype.kind == "i":
            return values
        # The sign is in the highest stored bit. Shifting left and then right copies the sign to the unused
        # bits.
        spare_bits = 8 * self.dtype.itemsize - self.bits
        signed: Array = (values.astype(self.dtype) << spare_bits) >> spare_bits
        return signed


def _require_readable_syntax(tags: pydicom.Dataset) -> uid.UID:
    syntax = uid.UID(tags.file_meta.get("TransferSyntaxUID") or "")
    if not syntax:
        raise DecodeError("the DICOM file does not state its transfer syntax; export it again")
    if syntax not in _READABLE_SYNTAXES:
        name = escape_undecodable(_NEWER_SYNTAXES.get(syntax, syntax.name)[:100])
        raise DecodeError(
            f"its DICOM transfer syntax, {name}, cannot be decoded; export it without compression"
        )
    return syntax


def _ybr_to_rgb(values: Array, bits: int) -> Array:
    if values.dtype == np.uint8:
        return convert_color_space(values, "YBR_FULL", "RGB")
    # pydicom converts only 8-bit values.
    middle = 1 << (bits - 1)
    colors = (values - np.array([0, middle, middle])) @ _YBR_TO_RGB.T
    rgb: Array = np.clip(np.rint(colors), 0, 2 * middle - 1).astype(values.dtype)
    return rgb
