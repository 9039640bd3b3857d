"""The order of samples along time, wavelength or any other column of numbers."""

from typing import NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import column_of, telling_columns
from engine.core.dataset import AXES, FILES, NAMES, OBJECTS, Array
from engine.core.names import title_among
from engine.core.phrases import listed, quoted
from engine.errors import InputError
from engine.pipeline.columns import ANALYSED
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

ORDER = "their order"
_FIRST = ("time", "wavelength", "frame", "slice", "channel", "date", "day")


class Series(NamedTuple):
    title: str
    values: Array  # (N,) NaN for a sample without one
    dated: bool = False


def number_columns(analysis: Analysis) -> list[str]:
    """The likeliest to be the samples' own axis first."""
    titles = [title for title in telling_columns(analysis) if analysis.all_columns[title].numbers is not None]

    def rank(title: str) -> int:
        return next(
            (at for at, word in enumerate(_FIRST) if title.lower().startswith(word)),
            len(_FIRST) + (not _given(analysis, title)),
        )

    return sorted(titles, key=rank)


def _given(analysis: Analysis, title: str) -> bool:
    """Whether it is the user's or an axis of the stack, and not one that any set has."""
    origin = analysis.all_columns[title].origin
    return origin not in (FILES, NAMES, OBJECTS, ANALYSED) and (origin, title) != (AXES, "index")


def is_series(analysis: Analysis) -> bool:
    return any(_given(analysis, title) for title in number_columns(analysis)) or is_recording(analysis)


def number_column(analysis: Analysis, name: str) -> str:
    """The title for what a user typed."""
    titles = number_columns(analysis)
    if not (title := title_among(name, titles)):
        known = f"Choose one of: {listed(titles, 30, str)}." if titles else "It has none."
        raise InputError(f"{analysis.dataset.name} has no varying column of numbers {quoted(name)}. {known}")
    return title


def numbers_of(analysis: Analysis, title: str) -> Series | None:
    column = column_of(analysis, f"extra:{title}")
    if column is None or column.numbers is None or np.isnan(column.numbers).all():
        return None
    return Series(title, column.numbers, column.dated)


def series_of(analysis: Analysis, view: View) -> Series:
    """The column that the view names; else time or the like; else, in a recording, the samples' order."""
    titles = [title for title in number_columns(analysis) if _given(analysis, title)]
    if is_recording(analysis):
        titles = [title for title in titles if title.lower().startswith(_FIRST)]
    found = (numbers_of(analysis, title) for title in (view.against, *titles[: view.against != ORDER]))
    return next(filter(None, found), Series(ORDER, analysis.rows.astype(float)))


def runs(analysis: Analysis, view: View) -> list[tuple[int, Array]]:
    """For each class, its code and its samples in order."""
    values, codes = series_of(analysis, view).values, analysis.classes.codes
    order = np.lexsort((values, codes))
    order = order[~np.isnan(values[order])]
    return [(int(codes[run[0]]), run) for run in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)]
