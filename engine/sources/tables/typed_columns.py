"""The cells of a sheet's or a table's columns as typed columns, and which of them can be the class."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.core.dataset import ROW_NAMES, TABLE, Array, Grouping, Labels
from engine.core.ordering import natural_order
from engine.core.phrases import quoted
from engine.sources.layout import split_named
from engine.sources.tables.dates import parse_dates
from engine.sources.tables.delimited import plain_name
from engine.sources.tables.numerals import decimal_marks, is_missing, is_number, value_of

MOST_COLUMNS = 500
MOST_SPELT = 1_000  # distinct numbers that are kept as they were written
MOST_SORTED = 100_000
ID_NAME = re.compile(
    r"(?i:id|idx|index|no\.?|nr\.?|#|n°|№|(?:row|sample)[-_. ]?(?:no\.?|nr|num|number|names?|id|index)"
    r"|row|番号|\.\.\.1|unnamed: ?0(?:\.[0-9])?|.*[-_. ]id|id[-_. ].*)|.*[a-z]I[dD]"
)
_MEASURE = re.compile(
    r"(?<![a-z])(?:age|time|frame|speed|dose|day|month|year|count|size|length|width|height|weight|mass|score"
    r"|temp\w*|depth|fold|[xyz])(?![a-z])",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"(-?[0-9]+)[.,]0+")
_SCIENTIFIC = re.compile(r"-?[0-9][.,][0-9]+[eE]\+0[0-5]")
_CODE = re.compile(r"^0[0-9]|^[0-9]{16}|_", re.MULTILINE)  # as a number, 007 would lose its spelling


def typed_columns(columns: Mapping[str, list[str]], origin: str) -> dict[str, Grouping]:
    """A column that says train, val or test also gives the one named split."""
    typed: dict[str, Grouping] = {}
    for title, cells in columns.items():
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        if not distinct or len(typed) >= MOST_COLUMNS:
            continue
        named = plain_name(title) in ("split", "set", "subset")
        if len(distinct) < 9 and all(splits := [split_named(cell) for cell in distinct]):
            if named or len(set(splits)) > 1:
                typed["split"] = replace(_grouped([split_named(cell) for cell in cells]), origin=origin)
            if named:
                continue
        # That title promises train, val and test.
        typed["split (column)" if title == "split" else title] = replace(
            typed_column(cells, distinct), origin=origin
        )
    return typed


def typed_column(cells: list[str], distinct: list[str], codes_too: bool = False) -> Grouping:
    """Dates, numbers or else categories. With `codes_too`, 007 is a number."""
    known = [cell for cell in distinct if not is_missing(cell)]
    values = parse_dates(known)
    dated = values is not None
    if not dated and known and (codes_too or not _CODE.search("\n".join(known))):
        values = _numbers(known)
    if values is None:
        return _grouped(cells)
    order = np.argsort(values, kind="stable")
    places = {known[at]: place for place, at in enumerate(order.tolist())}
    codes = np.array([places.get(cell, -1) for cell in cells], np.int32)
    numbers = np.append(values[order], np.nan)[codes]
    if len(known) > MOST_SPELT:
        return replace(Grouping.of_numbers(numbers), dated=dated)
    return Grouping(tuple(places), codes, numbers, dated)


def _numbers(cells: list[str]) -> Array | None:
    with suppress(ValueError):
        if np.isfinite(values := np.array(cells, float)).all():
            return values
    if not all(map(is_number, cells)):
        return None
    mark = "," if decimal_marks(cells) == {","} else "."
    return np.array([value_of(cell, mark) for cell in cells])


def _grouped(cells: list[str]) -> Grouping:
    """As `Grouping.of`, but quick also when every cell differs."""
    names = [cell for cell in dict.fromkeys(cells) if cell]
    names = natural_order(names) if len(names) <= MOST_SORTED else names
    index = {name: code for code, name in enumerate(names)}
    return Grouping(tuple(names), np.array([index.get(cell, -1) for cell in cells], np.int32))


def classes_of(column: Grouping) -> Grouping:
    """A column as classes. Saved as floating point, the class 3 reads 3.0 or 3.000e+00."""
    if column.numbers is None:
        return Grouping(column.names, column.codes)
    cells = column.texts()
    spelled = {cell: _whole_number(cell) for cell in dict.fromkeys(cells)}
    return _grouped(
        [spelled[cell] for cell in cells] if all(spelled[cell] for cell in spelled if cell) else cells
    )


def _whole_number(cell: str) -> str:
    if _SCIENTIFIC.fullmatch(cell):
        cell = repr(float(cell.replace(",", ".")))
    return match[1] if (match := _WHOLE.fullmatch(cell)) else ""


def with_class(labels: Labels, title: str) -> Labels:
    """With the classes of one of its columns; unchanged without a `title`."""
    if not title:
        return labels
    rule, classes = "source" if labels.rule == "none" else labels.rule, classes_of(labels.extras[title])
    return Labels(
        rule, f"Classes from the column {quoted(title)}", classes, labels.extras, labels.notes, title
    )


def _variety(column: Grouping) -> tuple[int, int]:
    """How many values there are, and how many samples have one."""
    if column.numbers is None:
        return len(column.counts()), int((column.codes >= 0).sum())
    known = column.numbers[~np.isnan(column.numbers)]
    return len(np.unique(known)), len(known)


def may_be_class(column: Grouping) -> bool:
    """For a column that is named as the class: unless it identifies or measures the samples."""
    distinct, filled = _variety(column)
    fractions = column.numbers is not None and bool((np.nan_to_num(column.numbers) % 1).any())
    return not ((filled >= 10 and distinct > 0.8 * filled) or (fractions and distinct > min(10, filled / 2)))


def looks_like_class(title: str, column: Grouping) -> bool:
    """For a column with another name: a few words, or codes that count up from 0 or 1."""
    distinct, filled = _variety(column)
    if distinct > max(filled / 2, min(filled - 1, 5)) or ID_NAME.fullmatch(title) or column.dated:
        return False
    if column.numbers is None:
        return not all(map(split_named, column.names)) and not title.startswith("split")
    codes = np.unique(column.numbers[~np.isnan(column.numbers)]).tolist()
    counting = codes in ([*range(distinct)], [*range(1, distinct + 1)], [-1, 1])
    return counting and not _MEASURE.search(title)


def table_labels(
    columns: Mapping[str, list[str]],
    count: int,
    named: str | None,
    guessed: Sequence[str],
    ids: Sequence[str] = (),
) -> Labels | None:
    """A table's columns that are no data. The class is `named`, or the only one of `guessed` that suits."""
    extras, notes = typed_columns(columns, TABLE), []
    extras |= {title: replace(extras[title], origin=ROW_NAMES) for title in ids if title in extras}
    suiting = [title for title in guessed if title in extras and looks_like_class(title, extras[title])]
    title = suiting[0] if len(suiting) == 1 and not named else ""
    if named in extras and may_be_class(extras[named]):
        title = named
    elif named in extras:
        notes.append(passed_over(named))
    return with_class(Labels.without_classes(count, extras, tuple(notes)), title) if extras else None


def passed_over(title: str) -> str:
    return (
        f"The column {quoted(title)} is not taken for the class, as it measures or identifies the samples. "
        "To take it all the same, choose it (--class-column)."
    )
