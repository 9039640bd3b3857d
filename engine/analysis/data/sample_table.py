"""The table samples.csv, which lists every sample with its columns.

If a sample was left out of the analysis, the table also gives the reason.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.tool import ToolOutput, always, tool_without_computation
from engine.core.dataset import LEFT_OUT_PREFIX, Column
from engine.core.outputs import ColumnValues, Table
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.pipeline.subset import NO_OBJECT, iter_filters
from engine.settings import Settings

TOOL = tool_without_computation(name="sample_table")
RESERVED_TITLES = ("file", "class", "analysed", "reason")


def exclusion_reasons(analysis: Analysis) -> Column:
    """Return a column with the reason why each row is not analysed. Analysed rows have no value."""
    if analysis.dataset.saved_thumbnails and analysis.dataset.saved_thumbnails.reasons:
        return analysis.dataset.saved_thumbnails.reasons
    names = list[str]()
    codes = np.full(len(analysis.dataset.files), -1, np.int32)
    if len(analysis) < len(codes):
        # The filters fail if they need a metadata table that is missing. The rows then get a general reason.
        with suppress(InputError):
            for reason, passing in iter_filters(analysis.dataset, analysis.labels, analysis.settings):
                codes[~passing & (codes < 0)] = len(names)
                names.append(reason)
        codes[codes < 0] = len(names)
        codes[analysis.rows] = -1
    return Column((*names, "it is not in the subset"), codes)


def written_columns(analysis: Analysis) -> dict[str, Column]:
    """Return the columns of samples.csv for all rows.

    The first column is the class, with the user's edits.
    """
    columns = {"class": analysis.labels.classes}
    labels = analysis.labels
    for title, column in analysis.all_columns.items():
        if title in labels.columns and not (title == labels.class_column and title.lower() == "class"):
            columns[f"{title} (column)" if title.lower() in RESERVED_TITLES else title] = column
    return columns


def samples_table(analysis: Analysis, view: View, _: None) -> Table:
    dataset = analysis.dataset
    reasons = exclusion_reasons(analysis)
    columns = written_columns(analysis)
    skipped = dataset.skipped

    def cells(column: Column) -> ColumnValues:
        # Numbers are written with ten digits. A column with longer numbers, such as time stamps, is written
        # as text, so that no digits are lost.
        if (
            column.kind == "number"
            and column.numbers is not None
            and not (np.abs(column.numbers) >= 1e10).any()
        ):
            return np.append(column.numbers, np.full(len(skipped), np.nan))
        return [*column.texts(), *[""] * len(skipped)]

    return Table.from_columns(
        "samples",
        {
            "file": [*dataset.files, *(item.file for item in skipped)],
            **{title: cells(column) for title, column in columns.items()},
            "analysed": [*np.where(reasons.codes < 0, "true", "false").tolist(), *["false"] * len(skipped)],
            "reason": [*reasons.texts(), *(item.reason.removeprefix(LEFT_OUT_PREFIX) for item in skipped)],
        },
    )


TOOL.tables["samples"] = ToolOutput(samples_table, always, header="file,class(,.+)?,analysed,reason")


class LeftOutItem(NamedTuple):
    name: str
    reason: str
    # Changing this setting brings the item back into the analysis. It is "keep", "exclude" or "missing". It
    # is empty if no setting can bring the item back.
    remedy: str


def list_left_out(analysis: Analysis) -> list[LeftOutItem]:
    """List the items of the source that are not analysed.

    The user can choose to analyse a subset. Being outside that subset is not enough to put a sample on this
    list.
    """
    dataset = analysis.dataset
    items = [LeftOutItem(file, "excluded", "exclude") for file in analysis.settings.exclude]
    if analysis.specimens:
        items += [
            LeftOutItem(dataset.files[row], NO_OBJECT, "")
            for row in np.flatnonzero(~analysis.specimens.has_object)
        ]
    for file, reason in dataset.skipped:
        remedy = ""
        if reason.startswith(LEFT_OUT_PREFIX):
            remedy = "missing" if dataset.is_table else "keep"
        items.append(LeftOutItem(file, reason.removeprefix(LEFT_OUT_PREFIX), remedy))
    return items


def changes_to_include(settings: Settings, items: Sequence[LeftOutItem]) -> dict[str, Any]:
    """Return the changes to the settings that include these items again."""
    names = {
        remedy: [item.name for item in items if item.remedy == remedy]
        for remedy in ("keep", "exclude", "missing")
    }
    changes: dict[str, Any] = {"missing": "mean"} if names["missing"] else {}
    included = set(names["exclude"])
    return changes | {
        "exclude": tuple(file for file in settings.exclude if file not in included),
        "keep": (*settings.keep, *names["keep"]),
    }
