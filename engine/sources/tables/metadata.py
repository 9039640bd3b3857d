"""A table's or labels file's columns as groupings, to colour the scatter by."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Grouping
from engine.core.names import listed, natural_order
from engine.sources.layout import split_named
from engine.sources.tables.delimited import plain_name
from engine.sources.tables.numerals import is_missing, readings

MAX_COLUMNS = 50
MAX_CATEGORIES = 200
MAX_NUMBERS = 20  # a column with more distinct numbers is a measurement
RANGES = 6
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_SCIENTIFIC = re.compile(r"-?[0-9][.,][0-9]+[eE]\+0[0-5]")


def classes_of(cells: list[str]) -> Grouping:
    """A class column. Saved as floating point, the class 3 reads 3.0 or 3.000e+00."""
    spelled = {cell: _whole_number(cell) for cell in dict.fromkeys(cells)}
    if all(spelled[cell] for cell in spelled if cell):
        cells = [spelled[cell] for cell in cells]
    return _grouped(cells)


def _whole_number(cell: str) -> str:
    if _SCIENTIFIC.fullmatch(cell):
        cell = repr(float(cell.replace(",", ".")))
    return match[1] if (match := _WHOLE.fullmatch(cell)) else ""


def _grouped(cells: list[str]) -> Grouping:
    """As `Grouping.of`, but quick also when every cell differs."""
    names = natural_order([cell for cell in dict.fromkeys(cells) if cell])
    index = {name: code for code, name in enumerate(names)}
    return Grouping(tuple(names), np.array([index.get(cell, -1) for cell in cells], np.int32))


def extra_groupings(columns: Mapping[str, list[str]]) -> tuple[dict[str, Grouping], tuple[str, ...]]:
    """A grouping for each column that can be shown as colours, and a note on those that cannot."""
    extras, unfit = {}, []
    for name, cells in columns.items():
        distinct = set(cells) - {""}
        if not distinct:
            continue
        if plain_name(name) in ("split", "set", "subset") and all(map(split_named, distinct)):
            extras["split"] = _grouped([split_named(cell) for cell in cells])
            continue
        name = "split (column)" if name == "split" else name  # that key promises train, val and test
        if len(extras) >= MAX_COLUMNS:
            unfit.append(name)
        elif (values := _measurements(cells)) is not None and len(distinct) > MAX_NUMBERS:
            extras[name] = _ranges(values)
        elif len(distinct) <= MAX_CATEGORIES:
            extras[name] = replace(_grouped(cells), numbers=values)
        else:
            unfit.append(name)
    if not unfit:
        return extras, ()
    return extras, (f"Too many values or columns to colour by: {listed(unfit)}.",)


def _measurements(cells: list[str]) -> Array | None:
    """(N,) numbers, NaN where missing; None for a column of text."""
    known = {}
    for cell in set(cells):
        found = readings(cell)
        if not found and not is_missing(cell):
            return None
        known[cell] = next(iter(found.values()), np.nan)
    values = np.array([known[cell] for cell in cells])
    return None if np.isnan(values).all() else values


def _ranges(values: Array) -> Grouping:
    """Ranges that hold about equally many samples, from low to high."""
    known = ~np.isnan(values)
    edges = np.unique(np.quantile(values[known], np.arange(RANGES) / RANGES, method="higher"))
    codes = np.where(known, np.searchsorted(edges, values, side="right") - 1, -1).astype(np.int32)
    parts = (values[codes == code] for code in range(len(edges)))
    return Grouping(tuple(f"{part.min():.6g} to {part.max():.6g}" for part in parts), codes, values)
