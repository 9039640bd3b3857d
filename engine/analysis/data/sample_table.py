"""Every sample of the source with its columns, and whether it was analysed or why not."""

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
    """For every row, why it is not analysed; no category if it is."""
    if analysis.dataset.saved_thumbnails and analysis.dataset.saved_thumbnails.reasons:
        return analysis.dataset.saved_thumbnails.reasons
    names, codes = list[str](), np.full(len(analysis.dataset.files), -1, np.int32)
    if len(analysis) < len(codes):
        with suppress(InputError):  # a table that is missing cannot answer for the rows that were not saved
            for reason, passing in iter_filters(analysis.dataset, analysis.labels, analysis.settings):
                codes[~passing & (codes < 0)] = len(names)
                names.append(reason)
        codes[codes < 0] = len(names)
        codes[analysis.rows] = -1
    return Column((*names, "it is not in the subset"), codes)


def written_columns(analysis: Analysis) -> dict[str, Column]:
    """For every row. The class comes first, with the user's edits."""
    columns, labels = {"class": analysis.labels.classes}, analysis.labels
    for title, column in analysis.all_columns.items():
        if title in labels.columns and not (title == labels.class_column and title.lower() == "class"):
            columns[f"{title} (column)" if title.lower() in RESERVED_TITLES else title] = column
    return columns


def samples_table(analysis: Analysis, view: View, _: None) -> Table:
    dataset, why, columns = analysis.dataset, exclusion_reasons(analysis), written_columns(analysis)
    others = dataset.skipped

    def cells(column: Column) -> ColumnValues:
        # Numbers are written with ten digits, which a time stamp exceeds.
        if (
            column.kind == "number"
            and column.numbers is not None
            and not (np.abs(column.numbers) >= 1e10).any()
        ):
            return np.append(column.numbers, np.full(len(others), np.nan))
        return [*column.texts(), *[""] * len(others)]

    return Table.from_columns(
        "samples",
        {
            "file": [*dataset.files, *(one.file for one in others)],
            **{title: cells(column) for title, column in columns.items()},
            "analysed": [*np.where(why.codes < 0, "true", "false").tolist(), *["false"] * len(others)],
            "reason": [*why.texts(), *(one.reason.removeprefix(LEFT_OUT_PREFIX) for one in others)],
        },
    )


TOOL.tables["samples"] = ToolOutput(samples_table, always, header="file,class(,.+)?,analysed,reason")


class LeftOutItem(NamedTuple):
    name: str
    reason: str
    remedy: str  # the setting that takes it back: "keep", "exclude" or "missing"; empty if nothing can


def list_left_out(analysis: Analysis) -> list[LeftOutItem]:
    """What the source holds and the analysis does not, but for the samples outside a subset."""
    dataset, lines = (
        analysis.dataset,
        [LeftOutItem(file, "excluded", "exclude") for file in analysis.settings.exclude],
    )
    if analysis.specimens:
        lines += [
            LeftOutItem(dataset.files[row], NO_OBJECT, "")
            for row in np.flatnonzero(~analysis.specimens.has_object)
        ]
    for file, reason in dataset.skipped:
        remedy = "" if not reason.startswith(LEFT_OUT_PREFIX) else "missing" if dataset.is_table else "keep"
        lines.append(LeftOutItem(file, reason.removeprefix(LEFT_OUT_PREFIX), remedy))
    return lines


def changes_to_include(settings: Settings, lines: Sequence[LeftOutItem]) -> dict[str, Any]:
    """The changes of the settings that take these back."""
    names = {
        remedy: [line.name for line in lines if line.remedy == remedy]
        for remedy in ("keep", "exclude", "missing")
    }
    changes: dict[str, Any] = {"missing": "mean"} if names["missing"] else {}
    back = set(names["exclude"])
    return changes | {
        "exclude": tuple(file for file in settings.exclude if file not in back),
        "keep": (*settings.keep, *names["keep"]),
    }
