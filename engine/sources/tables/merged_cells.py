"""Copy the value of a merged cell to all cells that it covers. A worksheet stores only the top left one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.sources.tables.delimited import Row
from engine.sources.tables.numerals import is_number

_MERGE_TAG = re.compile(
    rb"""mergeCell\s+ref\s*=\s*["']\$?([A-Z]{1,3})\$?([0-9]{1,7}):\$?([A-Z]{1,3})\$?([0-9]{1,7})["']"""
)


class MergedRange(NamedTuple):
    first_row: int  # Rows are counted from 1.
    last_row: int
    columns: range  # Columns are counted from 0.


class _Cover(NamedTuple):
    """The merged cell that covers a column, from the current row down to `last_row`."""

    text: str
    last_row: int
    is_title: bool  # Whether the merged cell is part of a header with several rows.


def find_merged_ranges(xml: bytes) -> list[MergedRange]:
    """Find the merged ranges in a part of a worksheet's XML.

    The XML lists the ranges after the cells, and openpyxl provides them only if it loads all cells into
    memory. So a regular expression finds the ranges. Parsing the XML again would double the
    time to read a workbook.
    """
    from openpyxl.utils import column_index_from_string as number_of

    return [
        MergedRange(int(top), int(bottom), range(number_of(left.decode()) - 1, number_of(right.decode())))
        for left, top, right, bottom in _MERGE_TAG.findall(xml)
    ]


def fill_merged(rows: Iterator[Row], ranges: Sequence[MergedRange]) -> Iterator[Row]:
    """Fill the empty cells that a merged cell covers.

    A value is copied sideways only into columns that an earlier row has used. The value's row must also have
    another filled cell. Because of these rules, captions, footnotes and headings above several columns are
    not repeated across the row.
    """
    if not ranges:
        yield from rows
        return
    starting_in: dict[int, list[MergedRange]] = defaultdict(list)
    for merged in ranges:
        starting_in[merged.first_row].append(merged)
    used_columns: set[int] = set()
    covers: dict[int, _Cover] = {}
    for number, cells in rows:
        filled = {column for column, cell in enumerate(cells) if cell}
        covers = {column: cover for column, cover in covers.items() if cover.last_row >= number}
        starting = [merged for merged in starting_in.get(number, ()) if merged.columns.start in filled]
        is_heading = any(
            not used_columns.issuperset(merged.columns[1:]) for merged in starting
        ) and not _has_numbers(cells)
        for merged in starting:
            first = merged.columns.start
            others = used_columns.intersection(merged.columns) if len(filled) > 1 else set()
            covers |= dict.fromkeys({first, *others}, _Cover(cells[first], merged.last_row, is_heading))
        for column, cover in covers.items():
            # Do not copy a title down into a row of numbers. Such a row may hold years or wavelengths, and it
            # is recognised as the header only if its first cell stays empty.
            if column not in filled and not (cover.is_title and _has_numbers(cells)):
                cells += [""] * (column + 1 - len(cells))
                cells[column] = cover.text
        used_columns |= filled
        yield Row(number, cells)


def _has_numbers(cells: list[str]) -> bool:
    return any(map(is_number, filter(None, cells)))
