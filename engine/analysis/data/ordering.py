"""The order of samples along time, wavelength or any other column of numbers."""

from typing import NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import find_chosen_column, informative_columns
from engine.core.dataset import FROM_FILE_NAMES, FROM_FILES, FROM_OBJECTS, FROM_STACK_AXES, Array
from engine.core.names import find_title
from engine.core.phrases import format_list, quote_text
from engine.errors import InputError
from engine.pipeline.columns import FROM_ANALYSED_VALUES
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

SAMPLE_ORDER = "their order"
_AXIS_NAME_PREFIXES = ("time", "wavelength", "frame", "slice", "channel", "date", "day")


class SampleSeries(NamedTuple):
    title: str
    values: Array  # (N,) NaN for a sample without one
    dated: bool = False


def number_columns(analysis: Analysis) -> list[str]:
    """The likeliest to be the samples' own axis first."""
    titles = [
        title for title in informative_columns(analysis) if analysis.all_columns[title].numbers is not None
    ]

    def rank(title: str) -> int:
        return next(
            (at for at, word in enumerate(_AXIS_NAME_PREFIXES) if title.lower().startswith(word)),
            len(_AXIS_NAME_PREFIXES) + (not _is_informative(analysis, title)),
        )

    return sorted(titles, key=rank)


def _is_informative(analysis: Analysis, title: str) -> bool:
    """Whether it is the user's or an axis of the stack, and not one that any set has."""
    origin = analysis.all_columns[title].origin
    return origin not in (FROM_FILES, FROM_FILE_NAMES, FROM_OBJECTS, FROM_ANALYSED_VALUES) and (
        origin,
        title,
    ) != (FROM_STACK_AXES, "index")


def is_series(analysis: Analysis) -> bool:
    return any(_is_informative(analysis, title) for title in number_columns(analysis)) or is_recording(
        analysis
    )


def find_number_column(analysis: Analysis, name: str) -> str:
    """The title for what a user typed."""
    titles = number_columns(analysis)
    if not (title := find_title(name, titles)):
        known = f"Choose one of: {format_list(titles, 30, str)}." if titles else "It has none."
        raise InputError(
            f"{analysis.dataset.name} has no varying column of numbers {quote_text(name)}. {known}"
        )
    return title


def series_from_column(analysis: Analysis, title: str) -> SampleSeries | None:
    column = find_chosen_column(analysis, f"extra:{title}")
    if column is None or column.numbers is None or np.isnan(column.numbers).all():
        return None
    return SampleSeries(title, column.numbers, column.is_date)


def choose_series(analysis: Analysis, view: View) -> SampleSeries:
    """The column that the view names; else time or the like; else, in a recording, the samples' order."""
    titles = [title for title in number_columns(analysis) if _is_informative(analysis, title)]
    if is_recording(analysis):
        titles = [title for title in titles if title.lower().startswith(_AXIS_NAME_PREFIXES)]
    found = (
        series_from_column(analysis, title)
        for title in (view.against, *titles[: view.against != SAMPLE_ORDER])
    )
    return next(filter(None, found), SampleSeries(SAMPLE_ORDER, analysis.rows.astype(float)))


def ordered_samples_by_class(analysis: Analysis, view: View) -> list[tuple[int, Array]]:
    """For each class, its code and its samples in order."""
    values, codes = choose_series(analysis, view).values, analysis.classes.codes
    order = np.lexsort((values, codes))
    order = order[~np.isnan(values[order])]
    return [(int(codes[run[0]]), run) for run in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)]
