"""Parse columns of text as dates, numbers or categories, and decide which of them can be the class."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.core.dataset import FROM_ROW_NAMES, FROM_TABLE, Array, Column, Labels
from engine.core.ordering import natural_order
from engine.core.phrases import quote_text
from engine.sources.layout import parse_split_name
from engine.sources.tables.dates import parse_dates
from engine.sources.tables.delimited import normalize_title
from engine.sources.tables.numerals import find_decimal_marks, is_missing, is_number, parse_number

MAX_TYPED_COLUMNS = 500
# If a column has at most this many distinct numbers, they are shown exactly as the file writes them.
MAX_SPELLINGS = 1_000
MAX_SORTED_CATEGORIES = 100_000
ID_TITLE = re.compile(
    r"(?i:id|idx|index|no\.?|nr\.?|#|n°|№|(?:row|sample)[-_. ]?(?:no\.?|nr|num|number|names?|id|index)"
    r"|row|番号|\.\.\.1|unnamed: ?0(?:\.[0-9])?|.*[-_. ]id|id[-_. ].*)|.*[a-z]I[dD]"
)
_MEASUREMENT_TITLE = re.compile(
    r"(?<![a-z])(?:age|time|frame|speed|dose|day|month|year|count|size|length|width|height|weight|mass|score"
    r"|temp\w*|depth|fold|[xyz])(?![a-z])",
    re.IGNORECASE,
)
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0+")
_SCIENTIFIC = re.compile(r"-?[0-9][.,][0-9]+[eE]\+0[0-5]")
# This matches codes such as 007, which would lose their leading zeros if they were read as numbers.
_CODE = re.compile(r"^0[0-9]|^[0-9]{16}|_", re.MULTILINE)


def parse_columns(columns: Mapping[str, list[str]], origin: str) -> dict[str, Column]:
    """Parse each column of text. A column of train, val and test also becomes the column "split"."""
    typed: dict[str, Column] = {}
    for title, cells in columns.items():
        distinct = [cell for cell in dict.fromkeys(cells) if cell]
        if not distinct or len(typed) >= MAX_TYPED_COLUMNS:
            continue
        named = normalize_title(title) in ("split", "set", "subset")
        if len(distinct) < 9 and all(splits := [parse_split_name(cell) for cell in distinct]):
            if named or len(set(splits)) > 1:
                typed["split"] = replace(
                    _make_categorical([parse_split_name(cell) for cell in cells]), origin=origin
                )
            if named:
                continue
        # The title "split" is reserved for a column of train, val and test.
        typed["split (column)" if title == "split" else title] = replace(
            parse_column(cells, distinct), origin=origin
        )
    return typed


def parse_column(cells: list[str], distinct: list[str], codes_too: bool = False) -> Column:
    """Parse a column as dates, numbers or else categories.

    A code with leading zeros, such as 007, counts as a number only if `codes_too` is True.
    """
    known = [cell for cell in distinct if not is_missing(cell)]
    values = parse_dates(known)
    is_date = values is not None
    if not is_date and known and (codes_too or not _CODE.search("\n".join(known))):
        values = _parse_numbers(known)
    if values is None:
        return _make_categorical(cells)
    order = np.argsort(values, kind="stable")
    code_by_text = {known[index]: code for code, index in enumerate(order.tolist())}
    codes = np.array([code_by_text.get(cell, -1) for cell in cells], np.int32)
    numbers = np.append(values[order], np.nan)[codes]
    if len(known) > MAX_SPELLINGS:
        return replace(Column.from_numbers(numbers), is_date=is_date)
    return Column(tuple(code_by_text), codes, numbers, is_date)


def _parse_numbers(cells: list[str]) -> Array | None:
    with suppress(ValueError):
        if np.isfinite(values := np.array(cells, float)).all():
            return values
    if not all(map(is_number, cells)):
        return None
    mark = "," if find_decimal_marks(cells) == {","} else "."
    return np.array([parse_number(cell, mark) for cell in cells])


def _make_categorical(cells: list[str]) -> Column:
    """Make a column like `Column.from_texts`, but stay fast when every cell is different."""
    names = [cell for cell in dict.fromkeys(cells) if cell]
    names = natural_order(names) if len(names) <= MAX_SORTED_CATEGORIES else names
    index = {name: code for code, name in enumerate(names)}
    return Column(tuple(names), np.array([index.get(cell, -1) for cell in cells], np.int32))


def convert_to_classes(column: Column) -> Column:
    """Convert a column to classes. Whole numbers that were saved as 3.0 or 3.000e+00 become 3."""
    if column.numbers is None:
        return Column(column.names, column.codes)
    cells = column.texts()
    spelled = {cell: _whole_number(cell) for cell in dict.fromkeys(cells)}
    return _make_categorical(
        [spelled[cell] for cell in cells] if all(spelled[cell] for cell in spelled if cell) else cells
    )


def _whole_number(cell: str) -> str:
    if _SCIENTIFIC.fullmatch(cell):
        cell = repr(float(cell.replace(",", ".")))
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else ""


def with_class(labels: Labels, title: str) -> Labels:
    """Take the classes from the column `title`. An empty title leaves the labels unchanged."""
    if not title:
        return labels
    rule, classes = (
        "source" if labels.rule == "none" else labels.rule,
        convert_to_classes(labels.columns[title]),
    )
    return Labels(
        rule, f"Classes from the column {quote_text(title)}", classes, labels.columns, labels.notes, title
    )


def _count_values(column: Column) -> tuple[int, int]:
    """Return the number of distinct values, and the number of samples that have a value."""
    if column.numbers is None:
        return len(column.counts()), int((column.codes >= 0).sum())
    known = column.numbers[~np.isnan(column.numbers)]
    return len(np.unique(known)), len(known)


def may_be_class(column: Column) -> bool:
    """Return whether a column with a title such as "class" can really hold the classes.

    The answer is False if its values look like identifiers or measurements.
    """
    distinct, filled = _count_values(column)
    fractions = column.numbers is not None and bool((np.nan_to_num(column.numbers) % 1).any())
    return not ((filled >= 10 and distinct > 0.8 * filled) or (fractions and distinct > min(10, filled / 2)))


def looks_like_class(title: str, column: Column) -> bool:
    """Return whether a column's values look like classes: a few words, or codes from 0 or 1 upward.

    The column does not need a title such as "class".
    """
    distinct, filled = _count_values(column)
    if distinct > max(filled / 2, min(filled - 1, 5)) or ID_TITLE.fullmatch(title) or column.is_date:
        return False
    if column.numbers is None:
        return not all(map(parse_split_name, column.names)) and not title.startswith("split")
    codes = np.unique(column.numbers[~np.isnan(column.numbers)]).tolist()
    counting = codes in ([*range(distinct)], [*range(1, distinct + 1)], [-1, 1])
    return counting and not _MEASUREMENT_TITLE.search(title)


def make_table_labels(
    columns: Mapping[str, list[str]],
    count: int,
    named: str | None,
    guessed: Sequence[str],
    ids: Sequence[str] = (),
) -> Labels | None:
    """Make labels from a table's non-feature columns.

    The argument `named` is the title of the class column. If it is None, the argument `guessed` lists the
    candidates. If exactly one candidate looks like classes, it becomes the class column.
    """
    extras, notes = parse_columns(columns, FROM_TABLE), []
    extras |= {title: replace(extras[title], origin=FROM_ROW_NAMES) for title in ids if title in extras}
    suiting = [title for title in guessed if title in extras and looks_like_class(title, extras[title])]
    title = suiting[0] if len(suiting) == 1 and not named else ""
    if named in extras and may_be_class(extras[named]):
        title = named
    elif named in extras:
        notes.append(explain_rejected_class(named))
    return with_class(Labels.without_classes(count, extras, tuple(notes)), title) if extras else None


def explain_rejected_class(title: str) -> str:
    return (
        f"The column {quote_text(title)} is not taken for the class, "
        "as it measures or identifies the samples. To take it all the same, choose it (--class-column)."
    )
