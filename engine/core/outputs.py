"""A table for a CSV file, and the parts of a report's section, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.dataset import Array

Column = Sequence[str] | Array
"""Texts, numbers (n,) or several columns of numbers (n, c). NaN is an empty cell."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its file, without ".csv"
    header: Sequence[str]
    columns: Sequence[Column]

    @classmethod
    def of(cls, name: str, columns: Mapping[str, Any]) -> "Table":
        """A table from a Column for each title."""
        return cls(name, tuple(columns), tuple(columns.values()))


@dataclass(frozen=True, eq=False)
class Block:
    """Columns whose titles depend on the data, or come after such."""

    titles: Sequence[str]
    values: Column


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Listing:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    texts: int = 1  # columns of text, before those of numbers
    of: int = 0  # how many rows there are in all, if these are the first


ReportPart = str | Heading | Listing
