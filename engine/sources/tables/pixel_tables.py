"""Tables that hold images: a column for each pixel, or a whole image in one cell, as FER2013 has."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import composed
from engine.core.phrases import quoted
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import Part, default_columns, read_parts
from engine.sources.tables.columns import CLASS_NAMES
from engine.sources.tables.delimited import Row, Sheet, plain_name, unescaped
from engine.sources.tables.typed_columns import table_labels

_LIST = re.compile(r"\[?\s*(?:[0-9.]+[ ,;]+){15}")
_SPACED = str.maketrans("[],;", "    ")
_CLASSES = (*CLASS_NAMES, "emotion", "expression")


def packed_column(head: list[Row]) -> int | None:
    """The column whose cells each list a square number of values."""
    for at, cell in enumerate(head[-1].cells[:100]) if head else ():
        if _LIST.match(cell) and math.isqrt(count := len(cell.translate(_SPACED).split())) ** 2 == count:
            return at
    return None


def read_packed(
    sheet: Sheet,
    head: list[Row],
    packed: int,
    root: Path,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    start = next(
        at for at, row in enumerate(head) if packed < len(row.cells) and _LIST.match(row.cells[packed])
    )
    width = len(head[-1].cells)
    given = [*(head[start - 1].cells if start else ()), *[""] * width]
    titles = [
        composed(title.strip()) or default
        for title, default in zip(given, default_columns(width), strict=False)
    ]
    size = len(head[-1].cells[packed].translate(_SPACED).split())
    images, others = [], {at: list[str]() for at in range(width) if at != packed}
    for row in chain(head[start:], sheet.rows):
        cells = [*row.cells, *[""] * width]
        try:
            values = np.array(cells[packed].translate(_SPACED).split(), float).reshape(size)
        except ValueError:
            raise InputError(
                f"{sheet.name}: row {row.number} does not list {size:,} numbers under "
                f"{quoted(titles[packed])}. "
                "Complete it, or remove the row."
            ) from None
        images.append(compact(values[None]))
        for at, column in others.items():
            column.append(composed(unescaped(cells[at].strip())))
    side, columns = math.isqrt(size), {titles[at]: cells for at, cells in others.items()}
    named = next((title for title in columns if plain_name(title) in _CLASSES), None)
    labels = table_labels(columns, len(images), named, list(columns))
    stacks, unit = as_images([np.concatenate(images[part]) for part in blocks(len(images), 1024)], side)
    dataset = read_parts(
        sheet.name,
        root,
        [Part(sheet.name, (len(images), side, side), stacks)],
        labels,
        settings,
        progress,
        preview,
    )
    note = f"Each cell of {quoted(titles[packed])} was read as an image of {side}x{side}."
    return replace(dataset, unit=unit, notes=(*sheet.notes, note, *dataset.notes))


def compact(values: Array) -> Array:
    """The block as bytes if that loses nothing."""
    if (
        values.min(initial=0) >= 0
        and values.max(initial=0) <= 255
        and ((small := values.astype(np.uint8)) == values).all()
    ):
        return small
    return values


def unnamed_pixels(blocks: list[Array], names: list[str]) -> tuple[list[int], str | None]:
    """MNIST's CSV without its header: a square of 8-bit values, perhaps with the class before or after."""
    side, count = math.isqrt(len(names)), len(names)
    if side < 8 or count - side**2 > 1 or any(block.dtype != np.uint8 for block in blocks):
        return [], None
    if count == side**2:
        return list(range(count)), None
    # A corner pixel is constant or takes many values; a class takes a few.
    first, last = (len(np.unique(np.concatenate([block[:, at] for block in blocks]))) for at in (0, -1))
    if first > 1 and (last == 1 or first <= last):
        return list(range(1, count)), names[0]
    return list(range(count - 1)), names[-1]


def as_images(chosen: list[Array], side: int) -> tuple[Iterator[Array], int]:
    """The images, and their `Dataset.unit`."""
    if not all(compact(block).dtype == np.uint8 for block in chosen):
        # Fractions that stay within one were scaled before they were saved.
        white = (
            1 if max(np.abs(np.nan_to_num(block), dtype=np.float64).max() for block in chosen) <= 1 else 255
        )
        return ((block / white).reshape(-1, side, side) for block in chosen), white
    return (block.astype(np.uint8).reshape(-1, side, side) for block in chosen), 1
