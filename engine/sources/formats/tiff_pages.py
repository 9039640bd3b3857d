"""Decode the pages of a TIFF file.

tifffile returns the stored values. This module applies palettes, colour spaces, masks and orientation.
"""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from engine.core.dataset import Array
from engine.sources.formats.page import (
    CONVERTED_TO_RGB_NOTE,
    DecodeError,
    ImagePage,
    apply_orientation,
    cmyk_to_rgb,
    describe_depth,
    orientation_notes,
    stretch_to_full_range,
    upright_size,
)
from engine.sources.formats.tiff_file import TRUNCATED_REASON, OpenTiff
from engine.sources.stacks import is_no_data, mark_missing

# We report damage with `DecodeError`. Without a handler, tifffile would also write to standard error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_COLOR_CHANNEL_COUNTS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_IMAGEJ_LINEAR_CALIBRATION = 0  # This is ImageJ's number for the "Straight Line" calibration function.
_SIGNED_OFFSET = 32768


def iter_tiff_pages(tiff: OpenTiff, head: bytes, plain: bool) -> Iterator[ImagePage]:
    """Yield each page as a sample, except for previews and masks."""
    first = tiff.first_page
    full = (page for page in map(tiff.page, tiff.full_pages) if not page.is_reduced and not page.is_mask)
    leading = list(islice(full, 1))
    if first.is_dng or head[8:10] == b"CR" or (first.subifds and not leading):
        raise DecodeError("a camera's raw file; export it as TIFF or JPEG")
    planes = (tiff.file.imagej_metadata or {}).get("images", 1)
    if tiff.page_count == 1 and planes > 1 and first.is_contiguous and first.samplesperpixel == 1:
        # ImageJ writes only one page for a large stack. The pixels of the other planes follow that page.
        present_planes = tiff.count_contiguous_planes(first)
        yield from (
            describe_page(tiff, first, plane, planes, plain) for plane in range(min(planes, present_planes))
        )
        if present_planes < planes:
            raise DecodeError(f"{TRUNCATED_REASON} after page {present_planes}")
        return
    leading = leading or [first]
    max_page_count = leading[0].imagedepth * (tiff.page_count if len(tiff.full_pages) > 1 else 1)
    for page in chain(leading, full):
        for plane in range(page.imagedepth):
            yield describe_page(tiff, page, plane, max_page_count, plain)
    tiff.check_not_truncated()


def describe_page(
    tiff: OpenTiff, page: Any, plane: int = 0, count: int = 1, plain: bool = False
) -> ImagePage:
    """Describe one plane of a tifffile page, without decoding its pixels."""
    orientation = int(page.tags.valueof("Orientation", 1))
    converted = page.photometric in (*_LAB, PHOTOMETRIC.SEPARATED)
    dtype = np.dtype(page.dtype) if plain else page_dtype(page)
    bits = int(np.max(page.bitspersample))
    bands = () if plain else _band_names(page)
    return ImagePage(
        upright_size(page.imagewidth, page.imagelength, orientation),
        describe_depth(dtype, bits),
        partial(_load, tiff, page, plane, orientation, plain),
        count,
        orientation_notes(orientation) + ((CONVERTED_TO_RGB_NOTE,) if converted else ()),
        EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        white=(1 << bits - (dtype.kind == "i")) - 1 if dtype.kind in "iu" else 0,
        bands=bands,
    )


def page_dtype(page: Any) -> np.dtype[Any]:
    """Return the dtype of a page's values.

    ImageJ stores signed 16-bit values as unsigned ones, with a calibration that subtracts 32,768.
    """
    metadata = page.parent.imagej_metadata or {}
    calibration = (metadata.get("cf"), metadata.get("c0"), metadata.get("c1"))
    is_signed = calibration == (_IMAGEJ_LINEAR_CALIBRATION, -_SIGNED_OFFSET, 1)
    return np.dtype(np.int16 if is_signed and page.dtype == np.uint16 else page.dtype)


def _band_names(page: Any) -> tuple[str, ...]:
    """Return the names of a page's channels, or nothing if the channels are only colours and alpha."""
    colors, count = _COLOR_CHANNEL_COUNTS.get(page.photometric, 0), page.samplesperpixel
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) or count == colors:
        return ()
    # Old programs wrote RGBA images without marking the fourth channel as alpha.
    if count == colors + 1 and (any(page.extrasamples) or (colors == 3 and not page.extrasamples)):
        return ()
    named = ("red", "green", "blue") if colors == 3 else ()
    return (*named, *(f"channel {number + 1}" for number in range(len(named), count)))


def _load(tiff: OpenTiff, page: Any, plane: int, orientation: int, plain: bool, fraction: float) -> Array:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise _unsupported_compression(page)
    channels = _COLOR_CHANNEL_COUNTS.get(page.photometric)
    has_bands = not plain and bool(_band_names(page))
    if channels is None or page.dtype is None or page.dtype.kind not in "buif":
        raise DecodeError("a kind of TIFF that holds neither grey nor colour values")
    if not channels <= page.samplesperpixel <= channels + 1 and channels < 3 and not has_bands:
        raise DecodeError(f"it has {page.samplesperpixel} channels, and so is no plain picture")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS:
        _check_length(page)
        return apply_orientation(_decode_with_libtiff(page, orientation), orientation)

    values = _read_stored_values(page, plane)
    if not plain and (has_bands or _holds_measurements(page)):
        if page_dtype(page) == np.int16 and values.dtype == np.uint16:
            measured = (values.astype(np.int32) - _SIGNED_OFFSET).astype(np.int16)
        else:
            measured = _stretch_bits(page, values)
        return apply_orientation(mark_missing(measured, _find_missing(tiff, page, values)), orientation)
    extra_channels = list(page.extrasamples) or [EXTRASAMPLE.UNASSALPHA] * (values.shape[2] - channels)
    alphas = [
        channels + index for index, kind in enumerate(extra_channels) if kind != EXTRASAMPLE.UNSPECIFIED
    ]
    color = _to_gray_or_rgb(page, values[..., :channels])
    if alphas:
        alpha = _stretch_bits(page, values[..., alphas[:1]])
        if alpha.dtype != color.dtype:
            alpha = np.rint(alpha * (np.iinfo(color.dtype).max / np.iinfo(alpha.dtype).max))
        color = np.concatenate([color, alpha.astype(color.dtype)], axis=2)
    elif not plain and (missing := _find_missing(tiff, page, values[..., :channels])) is not None:
        if missing.shape != color.shape:
            missing = np.asarray(missing.any(axis=2, keepdims=True))
        color = mark_missing(color, missing)
    return apply_orientation(color, orientation)


def _holds_measurements(page: Any) -> bool:
    """Return whether the stored grey values are measurements.

    For measurements, we ignore the tags that only control how the page is displayed.
    """
    # ImageJ and OME use the palette only as a lookup table for display.
    if page.photometric == PHOTOMETRIC.PALETTE:
        return bool(page.parent.is_imagej or page.parent.is_ome)
    if page.photometric == PHOTOMETRIC.MINISWHITE:  # ImageJ uses this tag only to invert the display.
        return bool(page.parent.is_imagej and page.samplesperpixel == 1)
    return bool(page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1)


def _find_missing(tiff: OpenTiff, page: Any, stored: Array) -> Array | None:
    """Find the missing pixels. They equal GDAL's no-data value, or are hidden by the page's mask."""
    # The geospatial library GDAL writes this value only on the first page.
    text = tiff.first_page.tags.valueof("GDAL_NODATA")
    missing = None if text is None else is_no_data(stored, float(str(text).replace(",", ".")))
    if page.index in tiff.masks:
        hidden = _read_stored_values(tiff.page(tiff.masks[page.index]), 0) == 0
        if hidden.shape[:2] != stored.shape[:2]:
            raise DecodeError("its mask has another size than the image")
        missing = hidden if missing is None else missing | hidden
    return missing


def _unsupported_compression(page: Any) -> DecodeError:
    name = getattr(page.compression, "name", f"number {page.compression}")
    return DecodeError(f"its TIFF compression, {name}, cannot be decoded; save it with LZW or Deflate")


def _check_length(page: Any) -> None:
    ends = (start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(ends) > page.parent.filehandle.size:
        raise DecodeError(TRUNCATED_REASON)


def _read_stored_values(page: Any, plane: int) -> Array:
    """Return the stored values of one plane, with shape (H, W, channels), in native byte order."""
    _check_length(page)
    if plane < page.imagedepth:
        try:
            values = page.asarray().reshape(page.shaped)[:, plane]
        except ImportError as error:  # imagecodecs was built without this codec.
            raise _unsupported_compression(page) from error
    else:
        handle = page.parent.filehandle
        handle.seek(page.dataoffsets[0] + plane * page.nbytes)
        values = handle.read_array(page.parent.byteorder + page.dtype.char, page.size)
        values = values.reshape(page.shaped)[:, 0]
    samples: Array = np.moveaxis(values, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    return samples


def _stretch_bits(page: Any, values: Array) -> Array:
    """Scale values of 1, 4 or 12 bits to the full range of their dtype."""
    if values.dtype.kind in "bu" and isinstance(page.bitspersample, int):
        return stretch_to_full_range(values, (1 << page.bitspersample) - 1)
    return values


def _to_gray_or_rgb(page: Any, values: Array) -> Array:
    """Convert a page's stored colour values to (H, W, 1) grey or (H, W, 3) RGB."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        # TIFF palette entries have 16 bits. To store 8-bit colours, programs multiply them by 256 or 257, or
        # leave them unscaled.
        high, low = np.divmod(palette, 256)
        if not high.any() or not low.any() or (high == low).all():
            palette = (high if high.any() else low).astype(np.uint8)
        expanded: Array = palette[values[..., 0].astype(np.uint16)]
        return expanded
    if page.photometric in _LAB:
        return _lab_to_rgb(values, signed=page.photometric == PHOTOMETRIC.CIELAB)
    values = _stretch_bits(page, values)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 1 - values if values.dtype.kind == "f" else ~values
    return cmyk_to_rgb(values, page.iccprofile) if page.photometric == PHOTOMETRIC.SEPARATED else values


def _lab_to_rgb(values: Array, signed: bool) -> Array:
    import imagecodecs
    from PIL import ImageCms

    lab = np.ascontiguousarray(values).view(f"u{values.itemsize}")
    if signed:
        # Little CMS (the colour library) expects the Lab channels a and b as unsigned values, with zero in
        # the middle of the range.
        half = 1 << (8 * values.itemsize - 1)
        lab = lab ^ np.array([0, half, half], lab.dtype)
    return imagecodecs.cms_transform(
        lab,
        ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes(),
        imagecodecs.cms_profile("srgb"),
        colorspace="lab",
        outcolorspace="rgb",
        outdtype=lab.dtype,
    )


def _decode_with_libtiff(page: Any, orientation: int) -> Array:
    """Decode a YCbCr page to RGB, without applying the orientation tag.

    tifffile does not convert YCbCr, and cannot read a page whose colour channels are subsampled.
    """
    import imagecodecs

    page.parent.filehandle.seek(0)
    rgba = imagecodecs.tiff_decode(page.parent.filehandle.read(), index=page.index, asrgb=True)
    # libtiff flips the image as the orientation tag says, but never transposes it. We undo the flip.
    return apply_orientation(rgba[..., :3], (orientation - 1) % 4 + 1)
