"""What opening a source gives."""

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
    analysis: Analysis  # its tree may be still to build
    view: View | None = None
    notes: tuple[str, ...] = ()  # about the opening; the data set and the labels have their own
    path: Path | None = None  # of the saved analysis, if it is one
    missing: tuple[str, ...] = ()  # files of a saved analysis that were not found
    changed: tuple[str, ...] = ()  # and those whose pixels differ now
    stamp: int | None = None  # of the saved analysis as it was read; see `container.stamp_of`
