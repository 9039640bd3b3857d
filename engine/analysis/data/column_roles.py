"""The role of each column, and the changes to the settings that give a column another role."""

from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import FROM_ROW_NAMES, FROM_TABLE, Column, format_number_or_date
from engine.core.names import find_title
from engine.core.phrases import format_list
from engine.pipeline.result import Analysis
from engine.settings import Settings
from engine.sources.tables.columns import CLASS_TITLES
from engine.sources.tables.delimited import normalize_title

FEATURE = "analysed"
CLASS = "class"
SPLIT = "split"
ORDINARY = "column"
IGNORED = "ignored"
MAX_LISTED_FEATURES = 1_000  # The list of columns shows at most this many of a table's features.


class ColumnSummary(NamedTuple):
    title: str
    kind: str
    role: str  # The column's role: FEATURE, CLASS, SPLIT, ORDINARY or IGNORED.
    origin: str
    values: str  # A short description of the column's values.
    analysable: bool = True  # Whether the column can be used as a feature.


def summarise_columns(analysis: Analysis) -> list[ColumnSummary]:
    """Summarise every metadata column, including ignored ones, and then a table's features."""
    labels = analysis.labels
    settings = analysis.settings
    dataset = analysis.dataset
    split = "" if analysis.all_split is None else find_title(settings.split_column or "split", labels.columns)
    summaries = []
    for title, column in labels.columns.items():
        if title == labels.class_column:
            role = CLASS
        elif title not in analysis.all_columns:
            role = IGNORED
        else:
            role = SPLIT if title == split else ORDINARY
        is_table_number = (
            dataset.is_table and column.kind == "number" and column.origin in (FROM_TABLE, FROM_ROW_NAMES)
        )
        analysable = is_table_number and normalize_title(title) not in CLASS_TITLES
        summaries.append(
            ColumnSummary(title, column.kind, role, column.origin, _describe_values(column), analysable)
        )
    for index, title in enumerate(dataset.feature_names[:MAX_LISTED_FEATURES]):
        values = Column.from_numbers(dataset.pixels[analysis.rows, index])
        summaries.append(ColumnSummary(title, "number", FEATURE, FROM_TABLE, _describe_values(values)))
    return summaries


def _describe_values(column: Column) -> str:
    n_missing = int((column.codes < 0).sum() if column.numbers is None else np.isnan(column.numbers).sum())
    text = (
        f"{len(column.names):,}: {format_list(column.names, 4, str)}"
        if len(column.names) != 1
        else column.names[0]
    )
    if column.numbers is not None:
        ends = np.fmin.reduce(column.numbers), np.fmax.reduce(column.numbers)
        text = " to ".join(
            dict.fromkeys(
                format_number_or_date(float(end), True) if column.is_date else f"{end:.7g}" for end in ends
            )
        )
    if n_missing == len(column.codes):
        return "none"
    return f"{text}; {n_missing:,} missing" if n_missing else text


def allowed_roles(column: ColumnSummary) -> tuple[str, ...]:
    """Return the roles that the column can be given."""
    if column.role == FEATURE:
        return FEATURE, CLASS, ORDINARY
    roles = CLASS, SPLIT, ORDINARY, IGNORED
    return (FEATURE, *roles) if column.analysable else roles


def role_changes(settings: Settings, column: ColumnSummary, role: str) -> dict[str, Any]:
    """Return the changes to the settings that give a column another role."""

    def without(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name.casefold() != column.title.casefold())

    ignored = without(settings.ignore_column)
    if role == IGNORED:
        ignored = (*ignored, column.title)
    changes: dict[str, Any] = {"ignore_column": ignored}
    if CLASS in (role, column.role):
        changes |= {"class_column": column.title if role == CLASS else "none", "classes": ()}
    if SPLIT in (role, column.role):
        changes["split_column"] = column.title if role == SPLIT else "none"
    if role == FEATURE:
        changes |= {
            "drop_column": without(settings.drop_column),
            "keep": (*without(settings.keep), column.title),
        }
    elif role != CLASS and (column.role == FEATURE or (column.role == CLASS and column.analysable)):
        changes["drop_column"] = (*without(settings.drop_column), column.title)
    return changes
