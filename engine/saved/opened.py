"""The result of opening a source or a saved analysis."""

from dataclasses import dataclass
from pathlib import Path

from engine.analysis.options import View
from engine.pipeline.result import Analysis

EARLIER_READING_KEPT = (
    "An earlier release saved this analysis, and read these files in another way. The analysis keeps that "
    "reading, also when it is fitted again. For the corrected reading, open the source instead of this file."
)


@dataclass(frozen=True, eq=False)
class OpenedAnalysis:
    analysis: Analysis  # The analysis, whose cluster tree may not be built yet.
    view: View | None = None
    # Notes for the user about opening the file. The data set and the labels have their own notes.
    notes: tuple[str, ...] = ()
    path: Path | None = None  # The path of the saved analysis, or None if an ordinary source was opened.
    missing: tuple[str, ...] = ()  # The files of a saved analysis that were not found.
    changed: tuple[str, ...] = ()  # The files whose pixels have changed since the analysis was saved.
    stamp: int | None = None  # The saved file's checksum when it was read. See `container.read_stamp`.
