"""DICOM through pydicom, with the rescale applied. Nothing about the patient is read into the analysis."""

import logging
import os
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.images.formats.page import Page, Unusable, stack_pages, stream
from engine.sources.stacks import ALL, Index, Stack, cut

warnings.filterwarnings("ignore", module="pydicom")  # about tags that bend the standard
logging.getLogger("pydicom").addHandler(logging.NullHandler())
_CODECS = {uid.JPEGLossless: "jpeg8", uid.JPEGLosslessSV1: "jpeg8", uid.JPEGExtended12Bit: "jpeg8"}
_CODECS |= {uid.JPEGLSLossless: "jpegls", uid.JPEGLSNearLossless: "jpegls"}


def dicom(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    with stream(path, head) as file:
        tags = pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in tags:
            if "DirectoryRecordSequence" in tags:  # the index of a disc
                return
            raise Unusable("a DICOM file without an image")
        frames, colored = (
            int(tags.get("NumberOfFrames") or 1),
            tags.get("PhotometricInterpretation") == "PALETTE COLOR",
        )
        shape = (frames, tags.Rows, tags.Columns, *[3] * (colored or tags.get("SamplesPerPixel") == 3))
        rescaled = _rescale(tags, 0) is not None
        kind = (
            "f4"
            if rescaled
            else f"{'ui'[tags.get('PixelRepresentation') == 1]}{max(1, tags.BitsAllocated // 8)}"
        )

        def read(index: Index) -> Array:
            numbers = np.arange(frames)[index[0]]
            values = np.stack([_frame(file, tags, number) for number in np.ravel(numbers).tolist()])
            return values[ALL if numbers.ndim else 0, *index[1:]]

        seconds = float(tags.get("FrameTime") or 0) / 1000
        stack = Stack(
            f"{'T' if seconds else 'Z'}YXS"[: len(shape)], shape, np.dtype(kind), read, seconds=seconds
        )
        yield from stack_pages(cut("The DICOM file", stack, settings))


def _frame(file: BinaryIO, tags: pydicom.Dataset, number: int) -> Array:
    values = _stored(file, tags, number)
    if tags.get("PhotometricInterpretation") == "PALETTE COLOR":
        return apply_color_lut(values, tags)[..., :3]
    if (rescale := _rescale(tags, number)) is not None:
        values = apply_modality_lut(values, rescale).astype(np.float32)
    if tags.BitsAllocated == 1:
        return values * np.uint8(255)
    if tags.get("PhotometricInterpretation") != "MONOCHROME1":
        return values
    top = 0 if tags.get("PixelRepresentation") else (1 << tags.BitsStored) - 1
    return np.asarray(values.dtype.type(top) - values)  # white is zero


def _stored(file: BinaryIO, tags: pydicom.Dataset, number: int) -> Array:
    file.seek(0)
    syntax = tags.file_meta.get("TransferSyntaxUID")
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        return pixel_array(pydicom.dcmread(file), index=number)
    if syntax not in _CODECS:
        return pixel_array(file, index=number)
    import imagecodecs  # pydicom has no decoder of its own for these

    pydicom.dcmread(file, stop_before_pixels=True)
    file.seek(12, os.SEEK_CUR)  # the tag, type and length of the pixel data
    data = get_frame(file, number, number_of_frames=int(tags.get("NumberOfFrames") or 1))
    values: Array = getattr(imagecodecs, f"{_CODECS[syntax]}_decode")(data)
    if tags.get("PixelRepresentation") != 1:
        return values
    spare = 8 * values.itemsize - tags.BitsStored
    signed: Array = (values << spare).view(f"i{values.itemsize}") >> spare
    return signed


def _rescale(tags: pydicom.Dataset, number: int) -> pydicom.Dataset | None:
    """Where the slope and intercept of a frame are. An enhanced file has them in its functional groups."""
    groups = [*tags.get("PerFrameFunctionalGroupsSequence", [])[number : number + 1]]
    groups += tags.get("SharedFunctionalGroupsSequence", [])
    holders = [*(one for group in groups for one in group.get("PixelValueTransformationSequence", [])), tags]
    return next((one for one in holders if one.get("RescaleSlope") or one.get("ModalityLUTSequence")), None)


def series_order(file: BinaryIO) -> tuple[float, str, float, float]:
    """A key that sorts the files of a folder by series, and then through the body or else by number."""
    tags = pydicom.dcmread(file, stop_before_pixels=True)
    across, corner, depth = tags.get("ImageOrientationPatient"), tags.get("ImagePositionPatient"), 0.0
    if across and corner:
        directions = np.array(across, float)
        depth = round(float(np.cross(directions[:3], directions[3:]) @ np.array(corner, float)), 3)
    series = float(tags.get("SeriesNumber") or 0), str(tags.get("SeriesInstanceUID", ""))
    return *series, depth, float(tags.get("InstanceNumber") or 0)
