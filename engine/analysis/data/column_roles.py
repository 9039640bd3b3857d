"""Each column's role, and the changes of the settings that give it another."""

from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import FROM_ROW_NAMES, FROM_TABLE, Column, format_number_or_date
from engine.core.names import find_title
from engine.core.phrases import format_list
from engine.pipeline.result import Analysis
from engine.settings import Settings
from engine.sources.tables.columns import CLASS_TITLES
from engine.sources.tables.delimited import normalize_title

FEATURE, CLASS, SPLIT, ORDINARY, IGNORED = "analysed", "class", "split", "column", "ignored"
MAX_LISTED_FEATURES = 1_000  # of a table's features


class ColumnSummary(NamedTuple):
    title: str
    kind: str
    role: str  # one of those above
    origin: str
    values: str  # a few words on them
    analysable: bool = True  # whether it can be a feature


def summarise_columns(analysis: Analysis) -> list[ColumnSummary]:
    """Every column, the ignored ones too, and then a table's features."""
    labels, settings, dataset = analysis.labels, analysis.settings, analysis.dataset
    split = "" if analysis.all_split is None else find_title(settings.split_column or "split", labels.columns)
    lines = []
    for title, column in labels.columns.items():
        role = CLASS if title == labels.class_column else SPLIT if title == split else ORDINARY
        role = role if title in analysis.all_columns or role == CLASS else IGNORED
        own = dataset.is_table and column.kind == "number" and column.origin in (FROM_TABLE, FROM_ROW_NAMES)
        analysable = own and normalize_title(title) not in CLASS_TITLES
        lines.append(
            ColumnSummary(title, column.kind, role, column.origin, _describe_values(column), analysable)
        )
    for at, title in enumerate(dataset.feature_names[:MAX_LISTED_FEATURES]):
        values = Column.from_numbers(dataset.pixels[analysis.rows, at])
        lines.append(ColumnSummary(title, "number", FEATURE, FROM_TABLE, _describe_values(values)))
    return lines


def _describe_values(column: Column) -> str:
    lacking = int((column.codes < 0).sum() if column.numbers is None else np.isnan(column.numbers).sum())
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
    return "none" if lacking == len(column.codes) else text + f"; {lacking:,} missing" * bool(lacking)


def allowed_roles(line: ColumnSummary) -> tuple[str, ...]:
    """Those that the column can be given."""
    if line.role == FEATURE:
        return FEATURE, CLASS, ORDINARY
    return *[FEATURE] * line.analysable, CLASS, SPLIT, ORDINARY, IGNORED


def role_changes(settings: Settings, line: ColumnSummary, role: str) -> dict[str, Any]:
    """The changes of the settings that give a column another role."""

    def without(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name.casefold() != line.title.casefold())

    changes: dict[str, Any] = {
        "ignore_column": (*without(settings.ignore_column), *[line.title] * (role == IGNORED))
    }
    if CLASS in (role, line.role):
        changes |= {"class_column": line.title if role == CLASS else "none", "classes": ()}
    if SPLIT in (role, line.role):
        changes["split_column"] = line.title if role == SPLIT else "none"
    if role == FEATURE:
        changes |= {
            "drop_column": without(settings.drop_column),
            "keep": (*without(settings.keep), line.title),
        }
    elif role != CLASS and (line.role == FEATURE or (line.role == CLASS and line.analysable)):
        changes["drop_column"] = (*without(settings.drop_column), line.title)
    return changes
