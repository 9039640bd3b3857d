"""What deserves a second look: outliers, duplicates and suspect labels."""

from dataclasses import dataclass

from engine.analysis.duplicates import Duplicates, find_duplicates
from engine.analysis.outliers import Outliers, find_outliers
from engine.analysis.suspects import Suspects, find_suspects
from engine.progress import Progress, silent
from engine.result import Analysis


@dataclass(frozen=True, eq=False)
class Findings:
    """A list that cannot be made is empty, and its `reason` is a sentence that says why."""

    outliers: Outliers
    duplicates: Duplicates
    suspects: Suspects


def find(analysis: Analysis, progress: Progress = silent) -> Findings:
    return Findings(
        find_outliers(analysis, progress),
        find_duplicates(analysis, progress),
        find_suspects(analysis, progress),
    )
