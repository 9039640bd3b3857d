"""Read tables that hold images, with a column for each pixel or a whole image in one cell (FER2013)."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import normalize_unicode
from engine.core.phrases import quote_text
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import SampleBlocks, default_column_names, read_sample_blocks
from engine.sources.tables.columns import CLASS_TITLES
from engine.sources.tables.delimited import RawTable, Row, normalize_title, unescape_cell
from engine.sources.tables.typed_columns import make_table_labels

_NUMBER_LIST = re.compile(r"\[?\s*(?:[0-9.]+[ ,;]+){15}")
_SEPARATORS_TO_SPACES = str.maketrans("[],;", "    ")
_PACKED_CLASS_TITLES = (*CLASS_TITLES, "emotion", "expression")


def find_packed_column(head: list[Row]) -> int | None:
    """Return the index of the column that holds a whole square image in each cell, or None."""
    for index, cell in enumerate(head[-1].cells[:100]) if head else ():
        if (
            _NUMBER_LIST.match(cell)
            and math.isqrt(count := len(cell.translate(_SEPARATORS_TO_SPACES).split())) ** 2 == count
        ):
            return index
    return None


def read_packed(
    table: RawTable,
    head: list[Row],
    packed: int,
    root: Path,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """Read a table that has a whole image in one cell of each row. `packed` is the index of that column."""
    start = next(
        index
        for index, row in enumerate(head)
        if packed < len(row.cells) and _NUMBER_LIST.match(row.cells[packed])
    )
    width = len(head[-1].cells)
    given = [*(head[start - 1].cells if start else ()), *[""] * width]
    titles = [
        normalize_unicode(title.strip()) or default
        for title, default in zip(given, default_column_names(width), strict=False)
    ]
    size = len(head[-1].cells[packed].translate(_SEPARATORS_TO_SPACES).split())
    images, others = [], {index: list[str]() for index in range(width) if index != packed}
    for row in chain(head[start:], table.rows):
        cells = [*row.cells, *[""] * width]
        try:
            values = np.array(cells[packed].translate(_SEPARATORS_TO_SPACES).split(), float).reshape(size)
        except ValueError:
            raise InputError(
                f"{table.name}: row {row.number} does not list {size:,} numbers under "
                f"{quote_text(titles[packed])}. "
                "Complete it, or remove the row."
            ) from None
        images.append(to_bytes_if_lossless(values[None]))
        for index, column in others.items():
            column.append(normalize_unicode(unescape_cell(cells[index].strip())))
    side, columns = math.isqrt(size), {titles[index]: cells for index, cells in others.items()}
    named = next((title for title in columns if normalize_title(title) in _PACKED_CLASS_TITLES), None)
    labels = make_table_labels(columns, len(images), named, list(columns))
    stacks, unit = as_images([np.concatenate(images[part]) for part in iter_blocks(len(images), 1024)], side)
    dataset = read_sample_blocks(
        table.name,
        root,
        [SampleBlocks(table.name, (len(images), side, side), stacks)],
        labels,
        settings,
        progress,
        preview,
    )
    note = f"Each cell of {quote_text(titles[packed])} was read as an image of {side}x{side}."
    return replace(dataset, unit=unit, notes=(*table.notes, note, *dataset.notes))


def to_bytes_if_lossless(values: Array) -> Array:
    """Convert the values to uint8 if that changes none of them."""
    if (
        values.min(initial=0) >= 0
        and values.max(initial=0) <= 255
        and ((small := values.astype(np.uint8)) == values).all()
    ):
        return small
    return values


def find_unnamed_pixels(blocks: list[Array], names: list[str]) -> tuple[list[int], str | None]:
    """Detect images in a table without column names, such as MNIST as CSV.

    The values must be 8-bit, and the number of pixel columns must be a square, such as 28 x 28. A class
    column may come before or after them. Return the indices of the pixel columns and the name of the class
    column.
    """
    side, count = math.isqrt(len(names)), len(names)
    if side < 8 or count - side**2 > 1 or any(block.dtype != np.uint8 for block in blocks):
        return [], None
    if count == side**2:
        return list(range(count)), None
    # Either the first or the last column holds the class, and the other holds a corner pixel. A class column
    # has a few distinct values. A corner pixel has either one value or many.
    first, last = (len(np.unique(np.concatenate([block[:, at] for block in blocks]))) for at in (0, -1))
    if first > 1 and (last == 1 or first <= last):
        return list(range(1, count)), names[0]
    return list(range(count - 1)), names[-1]


def as_images(chosen: list[Array], side: int) -> tuple[Iterator[Array], int]:
    """Reshape blocks of pixel rows into images. Return the images and their `Dataset.unit`."""
    if not all(to_bytes_if_lossless(block).dtype == np.uint8 for block in chosen):
        # Values between -1 and 1 were already scaled before they were saved.
        white = (
            1 if max(np.abs(np.nan_to_num(block), dtype=np.float64).max() for block in chosen) <= 1 else 255
        )
        return ((block / white).reshape(-1, side, side) for block in chosen), white
    return (block.astype(np.uint8).reshape(-1, side, side) for block in chosen), 1
