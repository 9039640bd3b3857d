"""Tables that hold images: a column for each pixel, or a whole image in one cell, as FER2013 has."""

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
    """The column whose cells each list a square number of values."""
    for at, cell in enumerate(head[-1].cells[:100]) if head else ():
        if (
            _NUMBER_LIST.match(cell)
            and math.isqrt(count := len(cell.translate(_SEPARATORS_TO_SPACES).split())) ** 2 == count
        ):
            return at
    return None


def read_packed(
    sheet: RawTable,
    head: list[Row],
    packed: int,
    root: Path,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    start = next(
        at for at, row in enumerate(head) if packed < len(row.cells) and _NUMBER_LIST.match(row.cells[packed])
    )
    width = len(head[-1].cells)
    given = [*(head[start - 1].cells if start else ()), *[""] * width]
    titles = [
        normalize_unicode(title.strip()) or default
        for title, default in zip(given, default_column_names(width), strict=False)
    ]
    size = len(head[-1].cells[packed].translate(_SEPARATORS_TO_SPACES).split())
    images, others = [], {at: list[str]() for at in range(width) if at != packed}
    for row in chain(head[start:], sheet.rows):
        cells = [*row.cells, *[""] * width]
        try:
            values = np.array(cells[packed].translate(_SEPARATORS_TO_SPACES).split(), float).reshape(size)
        except ValueError:
            raise InputError(
                f"{sheet.name}: row {row.number} does not list {size:,} numbers under "
                f"{quote_text(titles[packed])}. "
                "Complete it, or remove the row."
            ) from None
        images.append(to_bytes_if_lossless(values[None]))
        for at, column in others.items():
            column.append(normalize_unicode(unescape_cell(cells[at].strip())))
    side, columns = math.isqrt(size), {titles[at]: cells for at, cells in others.items()}
    named = next((title for title in columns if normalize_title(title) in _PACKED_CLASS_TITLES), None)
    labels = make_table_labels(columns, len(images), named, list(columns))
    stacks, unit = as_images([np.concatenate(images[part]) for part in iter_blocks(len(images), 1024)], side)
    dataset = read_sample_blocks(
        sheet.name,
        root,
        [SampleBlocks(sheet.name, (len(images), side, side), stacks)],
        labels,
        settings,
        progress,
        preview,
    )
    note = f"Each cell of {quote_text(titles[packed])} was read as an image of {side}x{side}."
    return replace(dataset, unit=unit, notes=(*sheet.notes, note, *dataset.notes))


def to_bytes_if_lossless(values: Array) -> Array:
    """The block as bytes if that loses nothing."""
    if (
        values.min(initial=0) >= 0
        and values.max(initial=0) <= 255
        and ((small := values.astype(np.uint8)) == values).all()
    ):
        return small
    return values


def find_unnamed_pixels(blocks: list[Array], names: list[str]) -> tuple[list[int], str | None]:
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
    if not all(to_bytes_if_lossless(block).dtype == np.uint8 for block in chosen):
        # Fractions that stay within one were scaled before they were saved.
        white = (
            1 if max(np.abs(np.nan_to_num(block), dtype=np.float64).max() for block in chosen) <= 1 else 255
        )
        return ((block / white).reshape(-1, side, side) for block in chosen), white
    return (block.astype(np.uint8).reshape(-1, side, side) for block in chosen), 1
