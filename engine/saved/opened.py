"""What opening a source gives."""

from dataclasses import dataclass
from pathlib import Path

from engine.analysis.view import View
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class Opened:
    analysis: Analysis  # its tree may be still to build
    view: View | None = None
    notes: tuple[str, ...] = ()  # about the opening; the data set and the labels have their own
    path: Path | None = None  # of the saved analysis, if it is one
    missing: tuple[str, ...] = ()  # files of a saved analysis that were not found
    changed: tuple[str, ...] = ()  # and those whose pixels differ now
    stamp: int | None = None  # of the saved analysis as it was read; see `container.stamp_of`
