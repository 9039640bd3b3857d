"""CSV and TSV tables: a sample a row. Columns named as pixels are images."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np

from engine.dataset import Array, Dataset, Grouping, Labels, Preview
from engine.errors import InputError
from engine.progress import Progress
from engine.settings import Settings
from engine.sources.arrays import Part, read_parts
from engine.sources.columns import Columns, filled_width, find_columns, listed, pixel_columns
from engine.sources.delimited import Row, Sheet, open_sheet, unescaped
from engine.sources.extras import classes_of, extra_groupings
from engine.sources.names import composed, quoted
from engine.sources.numerals import Ambiguous, is_number, value_of

HEAD_ROWS = 200
BLOCK_CELLS = 50_000  # converted in one call, which holds the GIL
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average", "summe", "合計"})


def read_table(path: Path, settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    with open_sheet(path, progress) as sheet:
        head = _take(sheet.rows, HEAD_ROWS, least=8)
        columns = find_columns(sheet, head)
        notes = [*sheet.notes, *columns.notes]
        rows = _data_rows(sheet, columns, chain(head[columns.start :], sheet.rows), notes)
        blocks: list[Array] = []
        texts: dict[int, list[str]] = {at: [] for at in (columns.label, *columns.texts) if at is not None}
        while block := _take(rows, BLOCK_CELLS):
            blocks.append(_compact(_numbers(sheet, columns, block)))
            for at, cells in texts.items():
                cells += [sys.intern(composed(unescaped(row.cells[at].strip()))) for row in block]
    name, count = sheet.name, sum(map(len, blocks))
    if not count:
        raise InputError(f"{name} has no rows of data. At least two are needed.")

    features = [columns.names[at] for at in columns.features]
    others = {columns.names[at]: cells for at, cells in texts.items()}
    label = None if columns.label is None else columns.names[columns.label]
    pixels = pixel_columns(features)
    if not columns.header:
        pixels, label = _unnamed_pixels(blocks, features)
        if pixels:
            notes.append("The table has no header; its square count of 8-bit values was read as pixels.")
    if label is None:
        label = _only_text(others)
    if pixels:
        for at in sorted(set(range(len(features))) - set(pixels)):
            others[features[at]] = [f"{value:.15g}" for block in blocks for value in block[:, at].tolist()]
    if unused := [key for key in others if key != label]:
        notes.append(f"Not analysed: {listed(unused)}, as {'not pixels' if pixels else 'text'}.")

    side = math.isqrt(len(pixels))
    if pixels:
        part = Part(name, (count, side, side), _images(blocks, pixels, side))
    else:
        part = Part(name, (count, len(features)), blocks)
    dataset = read_parts(
        name, path.parent, [part], _labels(others, label, count), settings, progress, preview
    )
    return replace(dataset, columns=() if pixels else tuple(features), notes=(*notes, *dataset.notes))


def _take(rows: Iterator[Row], most: int, least: int = 1) -> list[Row]:
    """The next rows, up to a block of cells."""
    taken, cells = [], 0
    for row in rows:
        taken.append(row)
        cells += len(row.cells)
        if len(taken) >= most or (cells >= BLOCK_CELLS and len(taken) >= least):
            break
    return taken


def _data_rows(sheet: Sheet, columns: Columns, rows: Iterator[Row], notes: list[str]) -> Iterator[Row]:
    """Rows of the table's width, without comments, repeated headers and a closing total."""
    width = len(columns.names)
    unused = set(range(width)) - {*columns.features, *columns.texts, columns.label, *columns.ids}
    held: Row | None = None
    for row in rows:
        cells = row.cells
        if cells[0][:1] == "#" and not any(map(is_number, cells[1:])):
            continue
        header = columns.header
        if header and cells[0].strip() == header[0] and [cell.strip() for cell in cells[:width]] == header:
            continue
        if len(cells) != width or unused:
            filled = filled_width(cells)
            if filled > width or any(cells[at].strip() for at in unused if at < len(cells)):
                raise InputError(
                    f"{sheet.name}: row {row.number} has a cell where the table has no column. "
                    "Put quotation marks round a cell that holds the delimiter, or name the column."
                )
            cells += [""] * (width - len(cells))
        if held:
            yield held
        held = row
    if held and _is_summary(held):
        notes.append(f"The last row, {held.number}, sums up the others and was left out.")
    elif held:
        yield held


def _is_summary(row: Row) -> bool:
    return next(filter(None, map(str.strip, row.cells))).lower().rstrip(":") in _SUMMARIES


def _numbers(sheet: Sheet, columns: Columns, block: list[Row]) -> Array:
    """(rows, features) float64."""
    pick = itemgetter(*columns.features, columns.features[0])  # one too many, so that it gives a tuple
    text = "\n".join(["\t".join(pick(row.cells)[:-1]) for row in block])
    marks = set(columns.marks)
    # Most blocks are plain numbers, which NumPy converts at once.
    if text.strip() and ("," not in marks or "." not in text):
        lines = (text.replace(",", ".") if marks == {","} else text).split("\n")
        with suppress(ValueError):
            values = np.loadtxt(lines, delimiter="\t", comments=None, ndmin=2)
            if values.shape == (len(block), len(columns.features)) and np.isfinite(values).all():
                return values
    pairs = list(zip(columns.features, columns.marks, strict=True))
    return np.array([[_number(sheet, columns, row, at, mark) for at, mark in pairs] for row in block])


def _number(sheet: Sheet, columns: Columns, row: Row, at: int, mark: str) -> float:
    cell = row.cells[at].strip()
    try:
        return value_of(cell, mark)
    except ValueError as error:
        column = f"column {at + 1}" + (f" ({quoted(columns.names[at])})" if columns.header else "")
        if isinstance(error, Ambiguous):
            fault = (
                f"is {quoted(cell)}, where the comma could mark decimals or thousands. "
                "Save the table with decimal points and no thousands separators."
            )
        else:
            what = f"is {quoted(cell)}, not a number" if cell else "is empty"
            fault = f"{what}. Fill it in, or remove the row or the column."
        raise InputError(f"{sheet.name}: row {row.number}, {column} {fault}") from None


def _compact(values: Array) -> Array:
    """The block as bytes if that loses nothing."""
    if values.min() >= 0 and values.max() <= 255 and ((small := values.astype(np.uint8)) == values).all():
        return small
    return values


def _unnamed_pixels(blocks: list[Array], names: list[str]) -> tuple[list[int], str | None]:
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


def _images(blocks: list[Array], pixels: list[int], side: int) -> Iterator[Array]:
    chosen = [block[:, pixels] for block in blocks]
    if not all(_compact(block).dtype == np.uint8 for block in chosen):
        # Fractions that stay within one were scaled before they were saved.
        white = 1 if max(np.abs(block, dtype=np.float64).max() for block in chosen) <= 1 else 255
        return ((block / white).reshape(-1, side, side) for block in chosen)
    return (block.astype(np.uint8).reshape(-1, side, side) for block in chosen)


def _only_text(texts: dict[str, list[str]]) -> str | None:
    """The only text column or, beside columns of names, the only one whose values repeat."""
    repeating = [name for name, cells in texts.items() if len(texts) == 1 or len(set(cells)) < len(cells)]
    return repeating[0] if len(repeating) == 1 else None


def _labels(others: dict[str, list[str]], label: str | None, count: int) -> Labels | None:
    extras, notes = extra_groupings({name: cells for name, cells in others.items() if name != label})
    if label is None:
        return Labels("none", "No classes", Grouping.empty(count), extras, notes) if extras else None
    return Labels(
        "source", f"Classes from the column {quoted(label)}", classes_of(others[label]), extras, notes
    )
