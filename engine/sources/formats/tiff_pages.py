"""A TIFF file's pages through tifffile, which gives the stored values; what they mean is applied here."""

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

# Damage is reported through `DecodeError`; without a handler tifffile also writes to standard error.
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
_IMAGEJ_LINEAR_CALIBRATION = 0  # the number of this calibration function in ImageJ
_SIGNED_OFFSET = 32768


def iter_tiff_pages(tiff: OpenTiff, head: bytes, plain: bool) -> Iterator[ImagePage]:
    """Each page as a sample, but for previews and masks."""
    first = tiff.first_page
    full = (page for page in map(tiff.page, tiff.full_pages) if not page.is_reduced and not page.is_mask)
    leading = list(islice(full, 1))
    if first.is_dng or head[8:10] == b"CR" or (first.subifds and not leading):
        raise DecodeError("a camera's raw file; export it as TIFF or JPEG")
    planes = (tiff.file.imagej_metadata or {}).get("images", 1)
    if tiff.page_count == 1 and planes > 1 and first.is_contiguous and first.samplesperpixel == 1:
        # ImageJ writes a large stack as one page with the other planes' pixels after it.
        held = tiff.count_contiguous_planes(first)
        yield from (describe_page(tiff, first, plane, planes, plain) for plane in range(min(planes, held)))
        if held < planes:
            raise DecodeError(f"{TRUNCATED_REASON} after page {held}")
        return
    leading = leading or [first]
    at_most = leading[0].imagedepth * (tiff.page_count if len(tiff.full_pages) > 1 else 1)
    for page in chain(leading, full):
        for plane in range(page.imagedepth):
            yield describe_page(tiff, page, plane, at_most, plain)
    tiff.check_not_truncated()


def describe_page(
    tiff: OpenTiff, page: Any, plane: int = 0, count: int = 1, plain: bool = False
) -> ImagePage:
    turn = int(page.tags.valueof("Orientation", 1))
    converted = page.photometric in (*_LAB, PHOTOMETRIC.SEPARATED)
    dtype, bits = np.dtype(page.dtype) if plain else page_dtype(page), int(np.max(page.bitspersample))
    bands = () if plain else _band_names(page)
    return ImagePage(
        upright_size(page.imagewidth, page.imagelength, turn),
        describe_depth(dtype, bits),
        partial(_load, tiff, page, plane, turn, plain),
        count,
        orientation_notes(turn) + ((CONVERTED_TO_RGB_NOTE,) if converted else ()),
        EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        white=(1 << bits - (dtype.kind == "i")) - 1 if dtype.kind in "iu" else 0,
        bands=bands,
    )


def page_dtype(page: Any) -> np.dtype[Any]:
    """ImageJ stores signed 16-bit values as unsigned ones, with a calibration that subtracts 32,768."""
    about = page.parent.imagej_metadata or {}
    is_signed = (about.get("cf"), about.get("c0"), about.get("c1")) == (
        _IMAGEJ_LINEAR_CALIBRATION,
        -_SIGNED_OFFSET,
        1,
    )
    return np.dtype(np.int16 if is_signed and page.dtype == np.uint16 else page.dtype)


def _band_names(page: Any) -> tuple[str, ...]:
    """The names of all its samples, if it has some that are neither a colour nor marked as alpha."""
    colors, count = _COLOR_CHANNEL_COUNTS.get(page.photometric, 0), page.samplesperpixel
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) or count == colors:
        return ()
    # Old programs wrote RGB with alpha and no mark.
    if count == colors + 1 and (any(page.extrasamples) or (colors == 3 and not page.extrasamples)):
        return ()
    named = ("red", "green", "blue") if colors == 3 else ()
    return (*named, *(f"channel {number + 1}" for number in range(len(named), count)))


def _load(tiff: OpenTiff, page: Any, plane: int, turn: int, plain: bool, fraction: float) -> Array:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise _unsupported_compression(page)
    channels, banded = _COLOR_CHANNEL_COUNTS.get(page.photometric), not plain and bool(_band_names(page))
    if channels is None or page.dtype is None or page.dtype.kind not in "buif":
        raise DecodeError("a kind of TIFF that holds neither grey nor colour values")
    if not channels <= page.samplesperpixel <= channels + 1 and channels < 3 and not banded:
        raise DecodeError(f"it has {page.samplesperpixel} channels, and so is no plain picture")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEGS:
        _check_length(page)
        return apply_orientation(_decode_with_libtiff(page, turn), turn)

    values = _read_stored_values(page, plane)
    if not plain and (banded or _holds_measurements(page)):
        if page_dtype(page) == np.int16 and values.dtype == np.uint16:
            measured = (values.astype(np.int32) - _SIGNED_OFFSET).astype(np.int16)
        else:
            measured = _stretch_bits(page, values)
        return apply_orientation(mark_missing(measured, _find_missing(tiff, page, values)), turn)
    extras = list(page.extrasamples) or [EXTRASAMPLE.UNASSALPHA] * (values.shape[2] - channels)
    alphas = [channels + at for at, kind in enumerate(extras) if kind != EXTRASAMPLE.UNSPECIFIED]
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
    return apply_orientation(color, turn)


def _holds_measurements(page: Any) -> bool:
    """Whether the stored grey values are the data, whatever the page says about how to display them."""
    if page.photometric == PHOTOMETRIC.PALETTE:  # ImageJ and OME keep their display table in the palette
        return bool(page.parent.is_imagej or page.parent.is_ome)
    if page.photometric == PHOTOMETRIC.MINISWHITE:  # ImageJ marks an inverted display table in this way
        return bool(page.parent.is_imagej and page.samplesperpixel == 1)
    return bool(page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1)


def _find_missing(tiff: OpenTiff, page: Any, stored: Array) -> Array | None:
    """Find the stored values that equal GDAL's no-data value, or that the page's mask hides."""
    text = tiff.first_page.tags.valueof("GDAL_NODATA")  # GDAL declares it on the first page alone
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
    """(H, W, samples) in native byte order."""
    _check_length(page)
    if plane < page.imagedepth:
        try:
            values = page.asarray().reshape(page.shaped)[:, plane]
        except ImportError as error:  # imagecodecs was built without this codec
            raise _unsupported_compression(page) from error
    else:
        handle = page.parent.filehandle
        handle.seek(page.dataoffsets[0] + plane * page.nbytes)
        values = handle.read_array(page.parent.byteorder + page.dtype.char, page.size)
        values = values.reshape(page.shaped)[:, 0]
    samples: Array = np.moveaxis(values, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    return samples


def _stretch_bits(page: Any, values: Array) -> Array:
    """Values of 1, 4 or 12 bits over the whole range of their type."""
    if values.dtype.kind in "bu" and isinstance(page.bitspersample, int):
        return stretch_to_full_range(values, (1 << page.bitspersample) - 1)
    return values


def _to_gray_or_rgb(page: Any, values: Array) -> Array:
    """(H, W, 1) grey or (H, W, 3) RGB."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        # Writers widen an 8-bit palette by 256 or 257, or not at all.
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
    if signed:  # Little CMS counts a and b from the middle of the range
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


def _decode_with_libtiff(page: Any, turn: int) -> Array:
    """RGB as stored, for YCbCr, which tifffile neither converts nor reads when subsampled."""
    import imagecodecs

    page.parent.filehandle.seek(0)
    rgba = imagecodecs.tiff_decode(page.parent.filehandle.read(), index=page.index, asrgb=True)
    # libtiff flips by the orientation but never transposes. Flipping again undoes that.
    return apply_orientation(rgba[..., :3], (turn - 1) % 4 + 1)
