"""The metadata table of a cleaned copy. It stores the classes, split and columns used in the analysis."""

from collections.abc import Sequence

import numpy as np

from engine.core.dataset import FROM_FILES, FROM_OBJECTS, Column, format_number_or_date
from engine.core.outputs import Table
from engine.core.phrases import format_list, quote_text
from engine.pipeline.result import Analysis
from engine.sources.metadata.joining import ORIGINAL_PATH
from engine.sources.tables.typed_columns import MAX_TYPED_COLUMNS, parse_column


def metadata_table(analysis: Analysis, copies: Sequence[str]) -> tuple[Table, list[str]]:
    """Make a table with one row for each copied sample.

    Also return notes about the columns that are renamed, left out, or will not be read.
    """
    classes = analysis.classes.texts()
    columns = {"file": list(copies), "class": classes, ORIGINAL_PATH: analysis.files()}
    # The split must be the last column. If several columns hold "train", "val" and "test", the last one is
    # used when the table is read.
    last = {"split": analysis.split.texts()} if analysis.split else {}
    notes = []
    for title, column in analysis.columns.items():
        if column.origin in (
            FROM_FILES,
            FROM_OBJECTS,
        ):  # These columns are measured again when the copy is opened.
            continue
        cells = _cells(column)
        if title == analysis.labels.class_column and title == "class":
            continue  # The edited classes replace this column.
        reserved = columns | last
        if reserved.get(title) == cells:
            continue
        free_title = title
        while free_title in reserved or (free_title != title and free_title in analysis.columns):
            free_title += " (source)"
        if free_title != title:
            notes.append(
                f"In the cleaned copy, the column {quote_text(title)} is named {quote_text(free_title)}."
            )
        columns[free_title] = cells
    columns |= last
    if ignored := [title for title in analysis.labels.columns if title not in analysis.columns]:
        notes.append(f"The cleaned copy does not have the ignored columns: {format_list(ignored)}.")
    if len(columns) > MAX_TYPED_COLUMNS + 1:
        notes.append(f"When the cleaned copy is opened, only its first {MAX_TYPED_COLUMNS} columns are read.")
    return Table.from_columns("metadata", columns), notes


def _cells(column: Column) -> list[str]:
    """Return the column's cells as text.

    If the texts (such as "007") would not be read back as the same numbers, the numbers are reformatted.
    """
    cells = column.texts()
    if column.numbers is None:
        return cells
    read_again = parse_column(cells, [cell for cell in dict.fromkeys(cells) if cell]).numbers
    if read_again is not None and np.array_equal(read_again, column.numbers, equal_nan=True):
        return cells
    return [format_number_or_date(number, column.is_date) for number in column.numbers.tolist()]
