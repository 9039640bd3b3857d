"""Every sample of the source with its columns, and whether it was analysed or why not."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.tool import Output, always, plain_tool
from engine.core.dataset import LEFT_OUT, Grouping
from engine.core.outputs import Column, Table
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.pipeline.subset import NO_OBJECT, filters
from engine.settings import Settings

TOOL = plain_tool(name="sample_table")
OWN_TITLES = ("file", "class", "analysed", "reason")


def reasons(analysis: Analysis) -> Grouping:
    """For every row, why it is not analysed; no category if it is."""
    if analysis.dataset.stand_ins and analysis.dataset.stand_ins.reasons:
        return analysis.dataset.stand_ins.reasons
    names, codes = list[str](), np.full(len(analysis.dataset.files), -1, np.int32)
    if len(analysis) < len(codes):
        with suppress(InputError):  # a table that is missing cannot answer for the rows that were not saved
            for reason, passing in filters(analysis.dataset, analysis.labels, analysis.settings):
                codes[~passing & (codes < 0)] = len(names)
                names.append(reason)
        codes[codes < 0] = len(names)
        codes[analysis.rows] = -1
    return Grouping((*names, "it is not in the subset"), codes)


def written_columns(analysis: Analysis) -> dict[str, Grouping]:
    """For every row. The class comes first, with the user's edits."""
    columns, labels = {"class": analysis.labels.classes}, analysis.labels
    for title, column in analysis.all_columns.items():
        if title in labels.extras and not (title == labels.class_column and title.lower() == "class"):
            columns[f"{title} (column)" if title.lower() in OWN_TITLES else title] = column
    return columns


def samples_table(analysis: Analysis, view: View, _: None) -> Table:
    dataset, why, columns = analysis.dataset, reasons(analysis), written_columns(analysis)
    others = dataset.skipped

    def cells(column: Grouping) -> Column:
        # Numbers are written with ten digits, which a time stamp exceeds.
        if (
            column.kind == "number"
            and column.numbers is not None
            and not (np.abs(column.numbers) >= 1e10).any()
        ):
            return np.append(column.numbers, np.full(len(others), np.nan))
        return [*column.texts(), *[""] * len(others)]

    return Table.of(
        "samples",
        {
            "file": [*dataset.files, *(one.file for one in others)],
            **{title: cells(column) for title, column in columns.items()},
            "analysed": [*np.where(why.codes < 0, "true", "false").tolist(), *["false"] * len(others)],
            "reason": [*why.texts(), *(one.reason.removeprefix(LEFT_OUT) for one in others)],
        },
    )


TOOL.tables["samples"] = Output(samples_table, always, header="file,class(,.+)?,analysed,reason")


class LeftOut(NamedTuple):
    name: str
    reason: str
    remedy: str  # the setting that takes it back: "keep", "exclude" or "missing"; empty if nothing can


def left_out(analysis: Analysis) -> list[LeftOut]:
    """What the source holds and the analysis does not, but for the samples outside a subset."""
    dataset, lines = (
        analysis.dataset,
        [LeftOut(file, "excluded", "exclude") for file in analysis.settings.exclude],
    )
    if analysis.specimens:
        lines += [
            LeftOut(dataset.files[row], NO_OBJECT, "") for row in np.flatnonzero(~analysis.specimens.found)
        ]
    for file, reason in dataset.skipped:
        remedy = "" if not reason.startswith(LEFT_OUT) else "missing" if dataset.is_table else "keep"
        lines.append(LeftOut(file, reason.removeprefix(LEFT_OUT), remedy))
    return lines


def taking_back(settings: Settings, lines: Sequence[LeftOut]) -> dict[str, Any]:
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
