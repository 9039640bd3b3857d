"""Read a CSV, TSV or xlsx table with one sample in each row. Columns of pixels are read as images."""

import math
import re
import sys
from array import array
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Preview, SourceAxes, format_number_or_date
from engine.core.names import escape_undecodable, normalize_unicode
from engine.core.phrases import format_count, format_list, quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import SampleBlocks, read_sample_blocks
from engine.sources.ignore import UNSUPPORTED_SIGNATURES
from engine.sources.stacks import choose_array
from engine.sources.tables.columns import TableLayout, filled_width, find_columns, find_pixel_columns
from engine.sources.tables.delimited import RawTable, Row, open_delimited, unescape_cell
from engine.sources.tables.numerals import AmbiguousNumberError, is_missing, is_number, parse_number
from engine.sources.tables.pixel_tables import (
    as_images,
    find_packed_column,
    find_unnamed_pixels,
    read_packed,
    to_bytes_if_lossless,
)
from engine.sources.tables.shaping import LINE_COLUMN
from engine.sources.tables.typed_columns import make_table_labels
from engine.sources.tables.workbook import is_workbook, open_workbook
from engine.sources.zip_files import ZIP_SIGNATURE

HEAD_ROWS = 200
# This many cells are converted in one call. The number is small, because the call holds the GIL.
BLOCK_CELLS = 50_000
MAX_SUMMARY_ROWS = 8
_TOTALS = r"(?:grand )?totals?|sum|summe|mean|average|avg|mittelwert|moyenne|median|合計|平均"
_STATISTICS = r"s\.?d\.?|sem|std(?:\.? ?dev\.?)?|stdev|standard deviation|variance|min|max|count|標準偏差"
_SUMMARY = re.compile(f"(?:{_TOTALS}|{_STATISTICS}):?", re.IGNORECASE)
_NUMBERED = re.compile(r"[vx]?[0-9]+", re.IGNORECASE)


def read_file(
    path: Path, start: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read a table. `start` holds the file's first bytes. Return None if the file is not a table."""
    if start.startswith(ZIP_SIGNATURE):
        return _read_workbook(path, settings, progress, preview)
    # Text never has four zero bytes in a row, in any encoding.
    if b"\0\0\0\0" in start or start.startswith(tuple(UNSUPPORTED_SIGNATURES)):
        return None
    with open_delimited(path, progress) as table:
        return _read_table(table, path.parent, settings, progress, preview)


def _read_workbook(
    path: Path, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    name, tables, refusals = escape_undecodable(path.name), {}, []
    with path.open("rb") as file:
        if not is_workbook(file):
            return None
        with open_workbook(file, name, progress) as worksheets:
            for title, start in worksheets.items():
                try:
                    head = _take_rows((table := start()).rows, HEAD_ROWS, min_rows=8)
                    columns = find_columns(table, head, settings)
                except InputError as error:
                    refusals.append(error)
                else:
                    if len(head) - columns.start > 1 or len(worksheets) == 1:
                        tables[title] = format_count(len(columns.features), "column")
            if not tables:
                raise (
                    refusals[0] if refusals else InputError(f"{name} has no table. Give it rows of numbers.")
                )
            title = choose_array(name, tables, settings.array)
            dataset = _read_table(worksheets[title](), path.parent, settings, progress, preview)
    if len(worksheets) == 1:
        return dataset
    note = f"The worksheet {quote_text(title)} was read."
    return replace(dataset, axes=SourceAxes(arrays=tuple(tables), array=title), notes=(note, *dataset.notes))


def _read_table(
    table: RawTable, root: Path, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset:
    head = _take_rows(table.rows, HEAD_ROWS, min_rows=8)
    if settings.reader_version > 1 and (packed := find_packed_column(head)) is not None:
        return read_packed(table, head, packed, root, settings, progress, preview)
    columns = find_columns(table, head, settings)
    above = sum(row.cells[0][:1] != "#" for row in head[: columns.start])
    if table.has_more_rows(limits.MAX_SAMPLES + above):
        raise limits.make_sample_limit_error(table.name)
    notes = [*table.notes, *columns.notes]
    rows = _data_rows(table, columns, chain(head[columns.start :], table.rows), notes)
    lines = array("i")
    blocks: list[Array] = []
    aside = sorted(index for index in (columns.label, *columns.texts, *columns.ids) if index is not None)
    texts: dict[int, list[str]] = {index: [] for index in aside}
    while block := _take_rows(rows, BLOCK_CELLS):
        blocks.append(to_bytes_if_lossless(_parse_block(table, columns, block)))
        lines.extend(row.number for row in block)
        for index, cells in texts.items():
            cells += [sys.intern(normalize_unicode(unescape_cell(row.cells[index].strip()))) for row in block]
    if _ends_in_sums(blocks):
        notes.append("The last row holds the sums of the others and was left out.")
        blocks = [block for block in (*blocks[:-1], to_bytes_if_lossless(blocks[-1][:-1])) if len(block)]
        texts = {index: cells[:-1] for index, cells in texts.items()}
    name, count = table.name, sum(map(len, blocks))
    if not count:
        raise InputError(f"{name} has no rows of data. At least two are needed.")

    features = [columns.names[index] for index in columns.features]
    others = {columns.names[index]: cells for index, cells in texts.items()}
    label = None if columns.label is None else columns.names[columns.label]
    pixels = [] if settings.transpose else find_pixel_columns(features)
    if (
        not pixels
        and not settings.transpose
        and (not columns.header or all(map(_NUMBERED.fullmatch, features)))
    ):
        pixels, beside = find_unnamed_pixels(blocks, features)
        label = label or beside
        if pixels:
            notes.append("The columns have no names; their square count of 8-bit values was read as pixels.")
    words, ids = ([columns.names[index] for index in indices] for indices in (columns.texts, columns.ids))
    for index in sorted(set(range(len(features))) - set(pixels)) if pixels else ():
        others[features[index]] = [
            format_number_or_date(value) for block in blocks for value in block[:, index].tolist()
        ]
    labels = make_table_labels(others, count, label, words, ids)
    if unused := [key for key in others if key not in (labels and labels.class_column, label, *ids)]:
        notes.append(f"Not analysed: {format_list(unused)}, as {'not pixels' if pixels else 'text'}.")

    if pixels:
        side = math.isqrt(len(pixels))
        images, unit = as_images([block[:, pixels] for block in blocks], side)
        dataset = read_sample_blocks(
            name, root, [SampleBlocks(name, (count, side, side), images)], labels, settings, progress, preview
        )
        return replace(dataset, unit=unit, notes=(*notes, *dataset.notes))
    dataset = read_sample_blocks(
        name, root, [SampleBlocks(name, (count, len(features)), blocks)], labels, settings, progress, None
    )
    subheaders = {
        row[0] or f"row {number}": tuple(
            (row + [""] * len(columns.names))[index] for index in columns.features
        )
        for number, row in enumerate(columns.subheaders, 2)
    }
    return replace(
        dataset,
        feature_names=tuple(features),
        notes=tuple(notes),
        subheaders={title: dict(zip(features, cells, strict=True)) for title, cells in subheaders.items()},
        file_columns={LINE_COLUMN: Column.from_numbers(np.array(lines[:count]))},
    )


def _take_rows(rows: Iterator[Row], max_rows: int, min_rows: int = 1) -> list[Row]:
    """Take enough rows for about one block of cells, but between `min_rows` and `max_rows` of them."""
    taken, cells = [], 0
    for row in rows:
        taken.append(row)
        cells += len(row.cells)
        if len(taken) >= max_rows or (cells >= BLOCK_CELLS and len(taken) >= min_rows):
            break
    return taken


def _data_rows(table: RawTable, columns: TableLayout, rows: Iterator[Row], notes: list[str]) -> Iterator[Row]:
    """Yield the data rows, padded to the table's width.

    Comments, repeated headers, footnotes and final rows of totals or means are left out.
    """
    width = len(columns.names)
    unused = set(range(width)) - {*columns.features, *columns.texts, columns.label, *columns.ids}
    text_columns = sorted(set(range(width)) - set(columns.features) | {0})
    last_rows, seen = deque[Row](), set[str]()
    for row in rows:
        cells = row.cells
        if cells[0][:1] == "#" and not any(map(is_number, cells[1:])):
            continue
        header = columns.header
        if header and cells[0].strip() == header[0] and [cell.strip() for cell in cells[:width]] == header:
            continue
        if len(cells) != width or unused:
            filled = filled_width(cells)
            if filled > width or any(cells[index].strip() for index in unused if index < len(cells)):
                raise InputError(
                    f"{table.name}: row {row.number} has a cell where the table has no column. "
                    "Put quotation marks round a cell that holds the delimiter, or name the column."
                )
            cells += [""] * (width - len(cells))
        last_rows.append(row)
        if len(last_rows) > MAX_SUMMARY_ROWS:
            seen.add(_summary_word(last_rows[0], text_columns))
            yield last_rows.popleft()
    footnotes: list[str] = []
    while len(last_rows) > 2 and width > 1 and _is_footnote(last_rows[-1], columns):
        footnotes.insert(0, str(last_rows.pop().number))
    if footnotes:
        notes.append(f"Left out as a footnote: row {', '.join(footnotes)}.")
    # Find the summary rows at the end, such as "average". If the word appears in more than one row, it is a
    # class name and not a summary.
    words, kept = [_summary_word(row, text_columns) for row in last_rows], len(last_rows)
    while kept > 2 and (word := words[kept - 1]) and word not in seen and words.count(word) == 1:
        kept -= 1
    # Words such as Max and SD could be sample names. Their rows are left out only if there is also a row of
    # totals or means.
    if not any(re.match(_TOTALS, word) for word in words[kept:]):
        kept = len(last_rows)
    if left_out := [str(row.number) for row in last_rows][kept:]:
        notes.append(f"Left out as a summary of the others: row {', '.join(left_out)}.")
    yield from islice(last_rows, kept)


def _is_footnote(row: Row, columns: TableLayout) -> bool:
    """Return whether a row has text in its first cell and nothing else."""
    first = row.cells[0].strip()
    return (
        filled_width(row.cells) == 1
        and not is_number(first)
        and not is_missing(first)
        and (" " in first or 0 in columns.features or first[0] in "!*")
    )


def _summary_word(row: Row, columns: list[int]) -> str:
    return next((cell.lower() for at in columns if _SUMMARY.fullmatch(cell := row.cells[at].strip())), "")


def _ends_in_sums(blocks: list[Array]) -> bool:
    """Return whether the last row holds the sums of the others. A spreadsheet's AutoSum adds no label."""
    if sum(map(len, blocks)) < 5 or blocks[0].shape[1] < 2:
        return False
    last = blocks[-1][-1].astype(float)
    with np.errstate(over="ignore", invalid="ignore"):
        others = sum(np.nansum(block, axis=0, dtype=float) for block in blocks) - last
        larger = sum(np.count_nonzero(np.abs(block) >= np.abs(last), axis=0) for block in blocks)
        return bool(np.all(np.abs(others - last) <= 1e-3 * np.abs(last)) and np.any(larger == 1))


def _parse_block(table: RawTable, columns: TableLayout, block: list[Row]) -> Array:
    """Convert the feature cells of these rows to float64, shape (rows, features)."""
    # The extra index makes `itemgetter` return a tuple even if there is only one feature.
    pick = itemgetter(*columns.features, columns.features[0])
    text = "\n".join(["\t".join(pick(row.cells)[:-1]) for row in block])
    marks = set(columns.decimal_marks)
    # Most blocks are plain numbers, which NumPy converts at once.
    if text.strip() and ("," not in marks or "." not in text):
        lines = (text.replace(",", ".") if marks == {","} else text).split("\n")
        with suppress(ValueError):
            values = np.loadtxt(lines, delimiter="\t", comments=None, ndmin=2)
            if values.shape == (len(block), len(columns.features)) and np.isfinite(values).all():
                return values
    pairs = list(zip(columns.features, columns.decimal_marks, strict=True))
    return np.array([[_parse_cell(table, columns, row, at, mark) for at, mark in pairs] for row in block])


def _parse_cell(table: RawTable, columns: TableLayout, row: Row, index: int, mark: str) -> float:
    cell = row.cells[index].strip()
    try:
        return np.nan if is_missing(cell) else parse_number(cell, mark)
    except ValueError as error:
        column = f"column {index + 1}" + (f" ({quote_text(columns.names[index])})" if columns.header else "")
        if isinstance(error, AmbiguousNumberError):
            fault = (
                f"is {quote_text(cell)}, where the comma could mark decimals or thousands. "
                "Save the table with decimal points and no thousands separators."
            )
        else:
            fault = f"is {quote_text(cell)}, not a number. Correct it, or empty the cell."
        raise InputError(f"{table.name}: row {row.number}, {column} {fault}") from None
