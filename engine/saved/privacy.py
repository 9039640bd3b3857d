"""Keep the values of left-out samples and of ignored columns out of a saved analysis.

When the analysis is opened again, those values are read from its source, if the source is still there.
"""

from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Column, Labels
from engine.core.names import find_title
from engine.core.phrases import quote_text
from engine.settings import Settings


def without_private_values(labels: Labels, analysed_rows: Array, settings: Settings) -> Labels:
    """Erase the values of the ignored columns, and all values of the rows that are not analysed."""
    count, ignored = len(labels.classes.codes), _ignored_titles(labels, settings)
    analysed = np.zeros(count, bool)
    analysed[analysed_rows] = True
    columns = {
        title: _keep_only(column, np.zeros(count, bool) if title in ignored else analysed)
        for title, column in labels.columns.items()
    }
    classes = _keep_only(labels.classes, analysed)
    # Drop the notes that would reveal a removed class name, such as "'Ann' and 'ann' are spelt alike".
    removed = set(labels.classes.names) - set(classes.names)
    notes = tuple(note for note in labels.notes if not _quotes_any(note, removed))
    return replace(labels, classes=classes, columns=columns, notes=notes)


def with_values_from_source(
    saved: Labels, current: Labels, analysed_rows: Array, settings: Settings
) -> Labels:
    """Fill in the values that `without_private_values` removed.

    The argument `current` holds the labels that the source gives now. It has the same rows as `saved`.
    """
    count, ignored = len(saved.classes.codes), _ignored_titles(saved, settings)
    analysed = np.zeros(count, bool)
    analysed[analysed_rows] = True
    columns = dict(saved.columns)
    for title in columns.keys() & current.columns.keys():
        if title in ignored:
            columns[title] = current.columns[title]
        else:
            columns[title] = _merge(columns[title], current.columns[title], analysed)
    return replace(saved, classes=_merge(saved.classes, current.classes, analysed), columns=columns)


def _ignored_titles(labels: Labels, settings: Settings) -> set[str]:
    return {find_title(name, labels.columns) for name in settings.ignore_column}


def _quotes_any(note: str, values: set[str]) -> bool:
    return any(quote_text(value) in note for value in values)


def _keep_only(column: Column, kept: Array) -> Column:
    """Erase the values of all rows except those in `kept`. Drop the category names that become unused."""
    if kept.all():
        return column
    codes = np.where(kept, column.codes, -1)
    used = np.unique(codes[codes >= 0])
    return replace(
        column,
        names=tuple(column.names[code] for code in used.tolist()),
        codes=np.where(codes >= 0, np.searchsorted(used, codes), -1).astype(np.int32),
        numbers=None if column.numbers is None else np.where(kept, column.numbers, np.nan),
    )


def _merge(saved: Column, current: Column, analysed: Array) -> Column:
    """Take the saved values for the analysed rows, and the current values for the others."""
    if analysed.all() or saved.kind != current.kind:
        return saved
    numbers = None
    if saved.numbers is not None and current.numbers is not None:
        numbers = np.where(analysed, saved.numbers, current.numbers)
        if not (saved.names and current.names):
            return replace(Column.from_numbers(numbers, saved.origin), is_date=saved.is_date)
    # Put the source's category names first in the list, so that each category keeps its original colour.
    names = tuple(dict.fromkeys((*current.names, *saved.names)))
    index_of = {name: code for code, name in enumerate(names)}
    recode = np.array([*(index_of[name] for name in saved.names), -1], np.int32)
    codes = np.where(analysed, recode[saved.codes], current.codes).astype(np.int32)
    return replace(saved, names=names, codes=codes, numbers=numbers)
