"""The decoder for NIfTI 1 and 2 files. It uses NiBabel and applies the slope and intercept.

Volumes are turned to the RAS orientation: X runs to the subject's right, Y to the front and Z upwards. The
rows of an image run along Y.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np

from engine.core.dataset import Array
from engine.settings import Settings
from engine.sources.formats.page import (
    DecodeError,
    ImagePage,
    iter_stack_pages,
    open_decompressed,
    with_length_check,
)
from engine.sources.stacks import ALL, Index, Stack, plan_sample_layout

# NiBabel would otherwise log each fault that it repairs in a header.
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)
_SECONDS_PER_UNIT = {"sec": 1, "msec": 1e-3, "usec": 1e-6}
REORIENTED_NOTE = "flipped or turned to the RAS orientation (right, anterior, superior)"


def nifti(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    with open_decompressed(path, head) as (file, get_length):
        image_class: Any = nibabel.Nifti2Image if file.read(8)[4:] == b"n+2\0" else nibabel.Nifti1Image
        file.seek(0)
        image = image_class.from_file_map({"image": nibabel.FileHolder(fileobj=file)}, mmap=False)
        values, header = image.dataobj, image.header
        shape, dtype = tuple(map(int, image.shape)), values.dtype
        letters = "XYZTCQR"[: len(shape)]
        if dtype.names:  # A structured dtype holds red, green and blue values.

            def read(index: Index) -> Array:
                return np.stack([values[index[:-1]][name] for name in dtype.names[:3]], axis=-1)[
                    ..., index[-1]
                ]

            stack = Stack(f"{letters}S", (*shape, 3), np.dtype("u1"), read)
        elif dtype.kind not in "iuf":
            raise DecodeError("its values are complex")
        else:
            dtype = dtype if (values.slope, values.inter) == (1, 0) else np.result_type(dtype, np.float32)
            seconds = float(header["pixdim"][4]) * _SECONDS_PER_UNIT.get(header.get_xyzt_units()[1], 0)
            stack = Stack(
                letters, shape, dtype, lambda index: values[index].astype(dtype), seconds=round(seconds, 6)
            )
        needed_bytes = values.offset + math.prod(shape) * values.dtype.itemsize
        stack = replace(stack, read=with_length_check(stack.read, get_length, needed_bytes))
        order, flipped = find_ras_axes(header)
        changes: tuple[str, ...] = ()
        if not settings.keeps_stored_layout and (flipped or order != sorted(order)):
            stack, changes = _reorient(stack, order, flipped), (REORIENTED_NOTE,)
        for page in iter_stack_pages(plan_sample_layout("The NIfTI file", stack, settings)):
            yield page._replace(changes=changes)


def find_ras_axes(header: Any) -> tuple[list[int], list[int]]:
    """Return which stored axes become X, Y and Z, and which stored axes must be flipped.

    If the file has a single slice, its axis of length 1 always becomes Z, so that the slice stays one image.
    If the file states no orientation, its axes are not changed.
    """
    sides = header.get_data_shape()[:3]
    axes = list(range(len(sides)))
    if not (header["sform_code"] or header["qform_code"]):
        return axes, []
    affine = header.get_best_affine()
    if not np.isfinite(affine).all():
        return axes, []
    targets, directions = nibabel.orientations.io_orientation(affine).T  # type: ignore[no-untyped-call]
    long_axes = [axis for axis in axes if sides[axis] > 1]
    if len(long_axes) < 2 or np.isnan(targets[long_axes]).any():
        return axes, []
    order = sorted(long_axes, key=lambda axis: targets[axis])
    order += [axis for axis in axes if axis not in long_axes]
    return order, [axis for axis in long_axes if directions[axis] < 0]


def _reorient(stack: Stack, order: list[int], flipped: list[int]) -> Stack:
    """Flip and reorder the first axes of a stack.

    A gzipped file can be read quickly only from front to back. So we read a whole block at once, and keep it
    until another block is needed. A block is one slice or one volume. It includes every axis that is flipped
    or moved, and all the axes before those.
    """
    changed = [axis for axis, stored in enumerate(order) if stored != axis or axis in flipped]
    block_ndim = max(2, changed[-1] + 1)
    order = order[:block_ndim]
    cached: list[tuple[Index, Array]] = []

    def read(index: Index) -> Array:
        rest = index[block_ndim:]
        if not cached or cached[0][0] != rest:
            cached.clear()
            block = np.flip(stack.read((*[ALL] * block_ndim, *rest)), tuple(flipped))
            cached.append((rest, np.moveaxis(block, order, range(block_ndim))))
        return np.array(cached[0][1][index[:block_ndim]])

    shape = (*(stack.shape[axis] for axis in order), *stack.shape[block_ndim:])
    return replace(stack, shape=shape, read=read)
