"""The order of the samples by time, wavelength or another numeric column."""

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

# If no column orders the samples, they keep their order in the source. This text then replaces the column's
# title.
SAMPLE_ORDER = "their order"
_AXIS_NAME_PREFIXES = ("time", "wavelength", "frame", "slice", "channel", "date", "day")


class SampleSeries(NamedTuple):
    """The numbers that put the samples in order, such as their times."""

    title: str
    values: Array  # The value of each sample, or NaN if it has none, shape (N,).
    dated: bool = False


def number_columns(analysis: Analysis) -> list[str]:
    """Return the titles of the numeric columns.

    Columns that are likely to order the samples, such as time, come first.
    """
    titles = [
        title for title in informative_columns(analysis) if analysis.all_columns[title].numbers is not None
    ]

    def rank(title: str) -> int:
        return next(
            (index for index, word in enumerate(_AXIS_NAME_PREFIXES) if title.lower().startswith(word)),
            len(_AXIS_NAME_PREFIXES) + (not _is_informative(analysis, title)),
        )

    return sorted(titles, key=rank)


def _is_informative(analysis: Analysis, title: str) -> bool:
    """Return true for a column from the user, and for a meaningful axis of an image stack, such as time.

    Return false for the automatic columns that every set has, such as the file's width.
    """
    origin = analysis.all_columns[title].origin
    if origin in (FROM_FILES, FROM_FILE_NAMES, FROM_OBJECTS, FROM_ANALYSED_VALUES):
        return False
    return (origin, title) != (FROM_STACK_AXES, "index")


def is_series(analysis: Analysis) -> bool:
    """Return true if the samples are frames of a recording, or if a numeric column can order them."""
    return any(_is_informative(analysis, title) for title in number_columns(analysis)) or is_recording(
        analysis
    )


def find_number_column(analysis: Analysis, name: str) -> str:
    """Return the title of the numeric column that the user typed, or raise InputError."""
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
    """Choose the numbers that order the samples.

    Use the column that the view names. If there is none, use a column such as time. If there is no such
    column either, use the samples' order in the source.
    """
    titles = [title for title in number_columns(analysis) if _is_informative(analysis, title)]
    if is_recording(analysis):
        titles = [title for title in titles if title.lower().startswith(_AXIS_NAME_PREFIXES)]
    candidates = [view.against]
    if view.against != SAMPLE_ORDER:
        candidates += titles[:1]
    found = (series_from_column(analysis, title) for title in candidates)
    return next(filter(None, found), SampleSeries(SAMPLE_ORDER, analysis.rows.astype(float)))


def ordered_samples_by_class(analysis: Analysis, view: View) -> list[tuple[int, Array]]:
    """Return a (class code, samples) pair for each class.

    The samples are sorted by the values from `choose_series`.
    """
    values, codes = choose_series(analysis, view).values, analysis.classes.codes
    order = np.lexsort((values, codes))
    order = order[~np.isnan(values[order])]
    return [(int(codes[run[0]]), run) for run in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)]
