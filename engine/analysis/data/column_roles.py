"""Each column's role, and the changes of the settings that give it another."""

from typing import Any, NamedTuple

import numpy as np

from engine.core.dataset import ROW_NAMES, TABLE, Grouping, number_text
from engine.core.names import title_among
from engine.core.phrases import listed
from engine.pipeline.result import Analysis
from engine.settings import Settings
from engine.sources.tables.columns import CLASS_NAMES
from engine.sources.tables.delimited import plain_name

FEATURE, CLASS, SPLIT, ORDINARY, IGNORED = "analysed", "class", "split", "column", "ignored"
MOST_LISTED = 1_000  # of a table's features


class ColumnLine(NamedTuple):
    title: str
    kind: str
    role: str  # one of those above
    origin: str
    values: str  # a few words on them
    analysable: bool = True  # whether it can be a feature


def column_lines(analysis: Analysis) -> list[ColumnLine]:
    """Every column, the ignored ones too, and then a table's features."""
    labels, settings, dataset = analysis.labels, analysis.settings, analysis.dataset
    split = "" if analysis.all_split is None else title_among(settings.split_column or "split", labels.extras)
    lines = []
    for title, column in labels.extras.items():
        role = CLASS if title == labels.class_column else SPLIT if title == split else ORDINARY
        role = role if title in analysis.all_columns or role == CLASS else IGNORED
        own = dataset.is_table and column.kind == "number" and column.origin in (TABLE, ROW_NAMES)
        analysable = own and plain_name(title) not in CLASS_NAMES
        lines.append(ColumnLine(title, column.kind, role, column.origin, _about(column), analysable))
    for at, title in enumerate(dataset.columns[:MOST_LISTED]):
        values = Grouping.of_numbers(dataset.pixels[analysis.rows, at])
        lines.append(ColumnLine(title, "number", FEATURE, TABLE, _about(values)))
    return lines


def _about(column: Grouping) -> str:
    lacking = int((column.codes < 0).sum() if column.numbers is None else np.isnan(column.numbers).sum())
    text = (
        f"{len(column.names):,}: {listed(column.names, 4, str)}"
        if len(column.names) != 1
        else column.names[0]
    )
    if column.numbers is not None:
        ends = np.fmin.reduce(column.numbers), np.fmax.reduce(column.numbers)
        text = " to ".join(
            dict.fromkeys(number_text(end, True) if column.dated else f"{end:.7g}" for end in ends)
        )
    return "none" if lacking == len(column.codes) else text + f"; {lacking:,} missing" * bool(lacking)


def roles_for(line: ColumnLine) -> tuple[str, ...]:
    """Those that the column can be given."""
    if line.role == FEATURE:
        return FEATURE, CLASS, ORDINARY
    return *[FEATURE] * line.analysable, CLASS, SPLIT, ORDINARY, IGNORED


def role_changes(settings: Settings, line: ColumnLine, role: str) -> dict[str, Any]:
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
