"""A `.npy` file in a folder of them: one image, perhaps with channels."""

import os
from collections.abc import Iterator
from dataclasses import replace

from engine.settings import Settings
from engine.sources.formats.page import Page, Unusable, stack_pages, stream
from engine.sources.npy_stack import stack_in
from engine.sources.stacks import cut


def npy(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    with stream(path, head) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        stack = stack_in("The array", file, size, mapped=False)
        shape = stack.shape
        if stack.dtype.kind not in "buif" or len(shape) not in (2, 3):
            raise Unusable("an array that is not one image; open it by itself")
        letters = "YX" if len(shape) == 2 else "YXC" if shape[2] <= shape[0] else "CYX"
        letters = letters.replace("C", "S") if len(shape) == 3 and shape[letters.index("C")] == 3 else letters
        layout = cut("The array", replace(stack, letters=letters), settings)
        yield from stack_pages(replace(layout, axes=replace(layout.axes, guessed=True)))
