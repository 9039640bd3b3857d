"""DICOM through pydicom, with the rescale applied. Nothing about the patient is read into the analysis."""

import logging
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pydicom

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.dicom_frames import frame_grid, slice_depth, stored_grid
from engine.sources.formats.dicom_pixels import PixelData
from engine.sources.formats.dicom_values import FrameValues
from engine.sources.formats.page import Page, Series, Unusable, stack_pages, stream
from engine.sources.stacks import Index, Stack, cut

warnings.filterwarnings("ignore", module="pydicom")  # about tags that bend the standard
logging.getLogger("pydicom").addHandler(logging.NullHandler())


def dicom(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    with stream(path, head) as file:
        tags = pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in tags:
            if "DirectoryRecordSequence" in tags:  # the index of a disc
                return
            raise Unusable("a DICOM file without an image")
        count = int(tags.get("NumberOfFrames") or 1)
        limits.check_samples("The DICOM file", count // settings.every)
        frames = FrameValues(tags, PixelData(file, tags), count, keep_padding=settings.keeps_stored_layout)
        grid = stored_grid(tags, count) if settings.keeps_stored_layout else frame_grid(tags, count)

        def read(index: Index) -> Array:
            numbers, part = grid.numbers[index[: grid.numbers.ndim]], index[grid.numbers.ndim :]
            values = np.stack([frames.read(number)[part] for number in np.ravel(numbers).tolist()])
            return values.reshape(*np.shape(numbers), *values.shape[1:])

        letters, shape = f"{grid.letters}YX", (*grid.numbers.shape, tags.Rows, tags.Columns)
        if frames.colored:
            letters, shape = f"{letters}S", (*shape, 3)
        layout = cut("The DICOM file", Stack(letters, shape, frames.dtype, read), settings)
        times = grid.seconds if layout.title == "frame" and layout.axes.along == 0 else None
        for page in stack_pages(layout):
            assert page.place is not None
            seconds = None if times is None else float(times[page.place.along])
            yield page._replace(place=page.place._replace(seconds=seconds, series=_series_of(tags)))


def _series_of(tags: pydicom.Dataset) -> Series:
    number = tags.get("SeriesNumber")  # pydicom leaves a malformed number as text.
    return Series(int(number) if isinstance(number, int) else None, str(tags.get("SeriesInstanceUID") or ""))


def series_order(file: BinaryIO) -> tuple[float, str, float, float]:
    """A key that sorts the files of a folder by series, and then through the body or else by number."""
    tags = pydicom.dcmread(file, stop_before_pixels=True)
    orientation, position = tags.get("ImageOrientationPatient"), tags.get("ImagePositionPatient")
    depth = slice_depth(orientation, position) if orientation and position else 0.0
    series = _series_of(tags)
    return series.number or 0, series.uid, depth, float(tags.get("InstanceNumber") or 0)
