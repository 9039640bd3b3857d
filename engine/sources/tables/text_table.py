"""CSV and TSV tables: a sample a row. Columns named as pixels are images."""

import math
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Grouping, Labels, Preview
from engine.core.names import composed, listed, quoted
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import Part, read_parts
from engine.sources.clutter import NOT_SOURCES
from engine.sources.tables.columns import Columns, filled_width, find_columns, pixel_columns
from engine.sources.tables.delimited import Row, Sheet, has_more_rows, open_sheet, unescaped
from engine.sources.tables.metadata import classes_of, extra_groupings
from engine.sources.tables.numerals import Ambiguous, is_number, value_of

HEAD_ROWS = 200
BLOCK_CELLS = 50_000  # converted in one call, which holds the GIL
MOST_SUMMARIES = 8  # rows
_TOTALS = r"(?:grand )?totals?|sum|summe|mean|average|avg|mittelwert|moyenne|median|合計|平均"
_STATISTICS = r"s\.?d\.?|sem|std(?:\.? ?dev\.?)?|stdev|standard deviation|variance|min|max|count|標準偏差"
_SUMMARY = re.compile(f"(?:{_TOTALS}|{_STATISTICS}):?", re.IGNORECASE)
_NUMBERED = re.compile(r"[vx]?[0-9]+", re.IGNORECASE)


def read_file(
    path: Path, start: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    if b"\0\0\0\0" in start or start.startswith(
        tuple(NOT_SOURCES)
    ):  # no text has four zeros, in any encoding
        return None
    with open_sheet(path, progress) as sheet:
        head = _take(sheet.rows, HEAD_ROWS, least=8)
        columns = find_columns(sheet, head)
        above = sum(row.cells[0][:1] != "#" for row in head[: columns.start])
        if has_more_rows(sheet, limits.MAX_SAMPLES + above, progress):
            raise limits.too_many_samples(sheet.name)
        notes = [*sheet.notes, *columns.notes]
        rows = _data_rows(sheet, columns, chain(head[columns.start :], sheet.rows), notes)
        blocks: list[Array] = []
        texts: dict[int, list[str]] = {at: [] for at in (columns.label, *columns.texts) if at is not None}
        while block := _take(rows, BLOCK_CELLS):
            blocks.append(_compact(_numbers(sheet, columns, block)))
            for at, cells in texts.items():
                cells += [sys.intern(composed(unescaped(row.cells[at].strip()))) for row in block]
    if _ends_in_sums(blocks):
        notes.append("The last row holds the sums of the others and was left out.")
        blocks = [block for block in (*blocks[:-1], _compact(blocks[-1][:-1])) if len(block)]
        texts = {at: cells[:-1] for at, cells in texts.items()}
    name, count = sheet.name, sum(map(len, blocks))
    if not count:
        raise InputError(f"{name} has no rows of data. At least two are needed.")

    features = [columns.names[at] for at in columns.features]
    others = {columns.names[at]: cells for at, cells in texts.items()}
    label = None if columns.label is None else columns.names[columns.label]
    pixels = pixel_columns(features)
    if not pixels and (not columns.header or all(map(_NUMBERED.fullmatch, features))):
        pixels, beside = _unnamed_pixels(blocks, features)
        label = label or beside
        if pixels:
            notes.append("The columns have no names; their square count of 8-bit values was read as pixels.")
    if label is None:
        label = _only_text(others)
    if pixels:
        for at in sorted(set(range(len(features))) - set(pixels)):
            others[features[at]] = [f"{value:.15g}" for block in blocks for value in block[:, at].tolist()]
    if unused := [key for key in others if key != label]:
        notes.append(f"Not analysed: {listed(unused)}, as {'not pixels' if pixels else 'text'}.")

    side = math.isqrt(len(pixels))
    unit = 1
    if pixels:
        images, unit = _images(blocks, pixels, side)
        part = Part(name, (count, side, side), images)
    else:
        part = Part(name, (count, len(features)), blocks)
    dataset = read_parts(
        name, path.parent, [part], _labels(others, label, count), settings, progress, preview
    )
    return replace(
        dataset, columns=() if pixels else tuple(features), unit=unit, notes=(*notes, *dataset.notes)
    )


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
    """Rows of the table's width, without comments, repeated headers and closing totals or means."""
    width = len(columns.names)
    unused = set(range(width)) - {*columns.features, *columns.texts, columns.label, *columns.ids}
    worded = sorted(set(range(width)) - set(columns.features) | {0})
    held, seen = deque[Row](), set[str]()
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
        held.append(row)
        if len(held) > MOST_SUMMARIES:
            seen.add(_summary_word(held[0], worded))
            yield held.popleft()
    # A class may be called "average" too, but then more than one row is.
    words, kept = [_summary_word(row, worded) for row in held], len(held)
    while kept > 2 and (word := words[kept - 1]) and word not in seen and words.count(word) == 1:
        kept -= 1
    if not any(re.match(_TOTALS, word) for word in words[kept:]):  # alone, Max and SD are names
        kept = len(held)
    if left_out := [str(row.number) for row in held][kept:]:
        notes.append(f"Left out as a summary of the others: row {', '.join(left_out)}.")
    yield from islice(held, kept)


def _summary_word(row: Row, columns: list[int]) -> str:
    return next((cell.lower() for at in columns if _SUMMARY.fullmatch(cell := row.cells[at].strip())), "")


def _ends_in_sums(blocks: list[Array]) -> bool:
    """Whether the last row is a spreadsheet's AutoSum, which has no word beside it."""
    if sum(map(len, blocks)) < 5 or blocks[0].shape[1] < 2:
        return False
    last = blocks[-1][-1].astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        others = sum(block.sum(axis=0, dtype=float) for block in blocks) - last
        larger = sum(np.count_nonzero(np.abs(block) >= np.abs(last), axis=0) for block in blocks)
        return bool(np.all(np.abs(others - last) <= 1e-3 * np.abs(last)) and np.any(larger == 1))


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
    if (
        values.min(initial=0) >= 0
        and values.max(initial=0) <= 255
        and ((small := values.astype(np.uint8)) == values).all()
    ):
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


def _images(blocks: list[Array], pixels: list[int], side: int) -> tuple[Iterator[Array], int]:
    """The images, and their `Dataset.unit`."""
    chosen = [block[:, pixels] for block in blocks]
    if not all(_compact(block).dtype == np.uint8 for block in chosen):
        # Fractions that stay within one were scaled before they were saved.
        white = 1 if max(np.abs(block, dtype=np.float64).max() for block in chosen) <= 1 else 255
        return ((block / white).reshape(-1, side, side) for block in chosen), white
    return (block.astype(np.uint8).reshape(-1, side, side) for block in chosen), 1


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
