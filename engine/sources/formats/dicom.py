"""The decoder for DICOM files. It uses pydicom and applies the rescale slope and intercept.

Nothing about the patient is read into the analysis.
"""

import logging
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pydicom

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.dicom_frames import arrange_frames, arrange_in_file_order, slice_depth
from engine.sources.formats.dicom_pixels import PixelData
from engine.sources.formats.dicom_values import FrameValues
from engine.sources.formats.page import DecodeError, DicomSeries, ImagePage, iter_stack_pages, open_stream
from engine.sources.stacks import Index, Stack, plan_sample_layout

# pydicom warns about tags that do not follow the standard exactly.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").addHandler(logging.NullHandler())


def dicom(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    with open_stream(path, head) as file:
        tags = pydicom.dcmread(file, stop_before_pixels=True)
        if "Rows" not in tags:
            if "DirectoryRecordSequence" in tags:  # This is a DICOMDIR file, which only lists other files.
                return
            raise DecodeError("a DICOM file without an image")
        count = int(tags.get("NumberOfFrames") or 1)
        limits.check_samples("The DICOM file", count // settings.every)
        frames = FrameValues(tags, PixelData(file, tags), count, keep_padding=settings.keeps_stored_layout)
        grid = (
            arrange_in_file_order(tags, count)
            if settings.keeps_stored_layout
            else arrange_frames(tags, count)
        )

        def read(index: Index) -> Array:
            numbers = grid.frame_indices[index[: grid.frame_indices.ndim]]
            part = index[grid.frame_indices.ndim :]
            values = np.stack([frames.read(number)[part] for number in np.ravel(numbers).tolist()])
            return values.reshape(*np.shape(numbers), *values.shape[1:])

        letters, shape = f"{grid.letters}YX", (*grid.frame_indices.shape, tags.Rows, tags.Columns)
        if frames.colored:
            letters, shape = f"{letters}S", (*shape, 3)
        layout = plan_sample_layout("The DICOM file", Stack(letters, shape, frames.dtype, read), settings)
        times = grid.seconds if layout.index_title == "frame" and layout.axes.sample_axis == 0 else None
        for page in iter_stack_pages(layout):
            assert page.position is not None
            seconds = None if times is None else float(times[page.position.sample_index])
            yield page._replace(position=page.position._replace(seconds=seconds, series=_read_series(tags)))


def _read_series(tags: pydicom.Dataset) -> DicomSeries:
    number = tags.get("SeriesNumber")  # pydicom leaves a malformed number as text.
    return DicomSeries(
        int(number) if isinstance(number, int) else None, str(tags.get("SeriesInstanceUID") or "")
    )


def read_sort_key(file: BinaryIO) -> tuple[float, str, float, float]:
    """Return a key that sorts files by series, then by slice position, and then by instance number."""
    tags = pydicom.dcmread(file, stop_before_pixels=True)
    orientation, position = tags.get("ImageOrientationPatient"), tags.get("ImagePositionPatient")
    depth = slice_depth(orientation, position) if orientation and position else 0.0
    series = _read_series(tags)
    return series.number or 0, series.uid, depth, float(tags.get("InstanceNumber") or 0)
