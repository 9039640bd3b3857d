"""Plain data records for the tools' output: tables for CSV files, and the parts of a report section."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.dataset import Array

# The cells of a table: texts, one column of numbers (n,), or several columns of numbers (n, c). NaN is
# written as an empty cell.
ColumnValues = Sequence[str] | Array


@dataclass(frozen=True, eq=False)
class Table:
    """The contents of one CSV file."""

    name: str  # The file's name, without ".csv".
    header: Sequence[str]
    columns: Sequence[ColumnValues]

    @classmethod
    def from_columns(cls, name: str, columns: Mapping[str, Any]) -> Table:
        """Make a table from a mapping of each column's title to its values."""
        return cls(name, tuple(columns), tuple(columns.values()))


@dataclass(frozen=True, eq=False)
class ColumnBlock:
    """Table columns that carry their own titles.

    Use this if a column's title depends on the data. All later columns of the table must then use it too.
    """

    titles: Sequence[str]
    values: ColumnValues


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class ReportTable:
    """A table of texts in the report."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_column_count: int = 1  # The number of leading columns that hold text. The others hold numbers.
    total_rows: int = 0  # The full number of rows, if `rows` holds only the first ones.


ReportPart = str | Heading | ReportTable
