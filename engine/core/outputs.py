"""A table for a CSV file, and the parts of a report's section, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.dataset import Array

ColumnValues = Sequence[str] | Array
"""Texts, numbers (n,) or several columns of numbers (n, c). NaN is an empty cell."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its file, without ".csv"
    header: Sequence[str]
    columns: Sequence[ColumnValues]

    @classmethod
    def from_columns(cls, name: str, columns: Mapping[str, Any]) -> Table:
        """A table from a Column for each title."""
        return cls(name, tuple(columns), tuple(columns.values()))


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """Columns whose titles depend on the data, or come after such."""

    titles: Sequence[str]
    values: ColumnValues


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class ReportTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1  # columns of text, before those of numbers
    total_rows: int = 0  # how many rows there are in all, if these are the first


ReportPart = str | Heading | ReportTable
