"""NIfTI 1 and 2 through NiBabel, with the slope and intercept applied. Its second axis gives the rows."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.images.formats.page import Page, Unusable, stack_pages, unpacked, whole_or_unusable
from engine.sources.stacks import Index, Stack, cut

logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)  # it reports what it has mended in a header
_SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}


def nifti(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    with unpacked(path, head) as (file, length):
        kind: Any = nibabel.Nifti2Image if file.read(8)[4:] == b"n+2\0" else nibabel.Nifti1Image
        file.seek(0)
        image = kind.from_file_map({"image": nibabel.FileHolder(fileobj=file)}, mmap=False)
        values, header = image.dataobj, image.header
        shape, dtype = tuple(map(int, image.shape)), values.dtype
        letters = "XYZTCQR"[: len(shape)]
        if dtype.names:  # red, green and blue

            def read(index: Index) -> Array:
                return np.stack([values[index[:-1]][name] for name in dtype.names[:3]], axis=-1)[
                    ..., index[-1]
                ]

            stack = Stack(f"{letters}S", (*shape, 3), np.dtype("u1"), read)
        elif dtype.kind not in "iuf":
            raise Unusable("its values are complex")
        else:
            dtype = dtype if (values.slope, values.inter) == (1, 0) else np.result_type(dtype, np.float32)
            seconds = float(header["pixdim"][4]) * _SECONDS.get(header.get_xyzt_units()[1], 0)
            stack = Stack(
                letters, shape, dtype, lambda index: values[index].astype(dtype), seconds=round(seconds, 6)
            )
        needed = values.offset + math.prod(shape) * values.dtype.itemsize
        stack = replace(stack, read=whole_or_unusable(stack.read, length, needed))
        yield from stack_pages(cut("The NIfTI file", stack, settings))
