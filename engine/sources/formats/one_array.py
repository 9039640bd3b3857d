"""The decoder for a `.npy` file inside a folder. Such a file holds one image, which may have channels."""

import os
from collections.abc import Iterator
from dataclasses import replace

from engine.settings import Settings
from engine.sources.formats.page import DecodeError, ImagePage, iter_stack_pages, open_stream
from engine.sources.npy_stack import open_npy_stack
from engine.sources.stacks import plan_sample_layout


def npy(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    with open_stream(path, head) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        stack = open_npy_stack("The array", file, size, mapped=False)
        shape = stack.shape
        if stack.dtype.kind not in "buif" or len(shape) not in (2, 3):
            raise DecodeError("an array that is not one image; open it by itself")
        if len(shape) == 2:
            letters = "YX"
        else:
            letters = "YXC" if shape[2] <= shape[0] else "CYX"
            if shape[letters.index("C")] == 3:  # Three channels are read as red, green and blue.
                letters = letters.replace("C", "S")
        layout = plan_sample_layout("The array", replace(stack, letters=letters), settings)
        yield from iter_stack_pages(replace(layout, axes=replace(layout.axes, guessed=True)))
