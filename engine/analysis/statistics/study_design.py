"""Which samples a test uses, and how their labels are shuffled."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.quality.duplicates.search import certain_copies
from engine.core.dataset import Array, Column
from engine.core.progress import Progress
from engine.methods.permutation import PERMUTATIONS, PermutationScheme
from engine.methods.sampling import MAX_TESTED_SAMPLES, subsample
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class StudyDesign:
    samples: Array  # ascending
    scheme: PermutationScheme
    within: str  # the column that restricts the shuffles
    notes: tuple[str, ...]  # sentences on the samples that are not used

    @property
    def shuffles_text(self) -> str:
        """Such as "999 permutations"."""
        kind = "shifts that keep the frames' order" if self.scheme.ordered else "permutations"
        return (
            f"{self.scheme.count_permutations(PERMUTATIONS):,} {kind}"
            + f" within each value of {self.within}" * bool(self.within)
        )


def make_study_design(
    analysis: Analysis, samples: Array, within: str, progress: Progress, most: int = MAX_TESTED_SAMPLES
) -> StudyDesign:
    notes, ordered = [], is_recording(analysis)
    column = analysis.all_columns.get(within)
    levels = None if column is None else np.array(Column.from_texts(column.take(analysis.rows).texts()).codes)
    if levels is not None and (lacking := int((levels[samples] < 0).sum())):
        samples = samples[levels[samples] >= 0]
        notes.append(f"Not used, for having no value of {within}: {analysis.format_count(lacking)}.")
    if len(samples) > most:
        how = "evenly spaced" if ordered else "drawn at random"
        notes.append(f"The test used {most:,} of the {analysis.format_count(len(samples))}, {how}.")
        samples = samples[np.arange(most) * len(samples) // most] if ordered else subsample(samples, most)
    originals = np.unique(certain_copies(analysis, samples, progress)) if len(samples) > 1 else samples
    # A few equal rows of rounded measurements are no copies.
    if len(originals) < len(samples) * (1 if analysis.has_images else 0.98):
        notes.append(
            f"Not used, for being a copy of another: {analysis.format_count(len(samples) - len(originals))}."
        )
        samples = samples[originals]
    notes += ["Without the originals, copies were not looked for."] * (not analysis.has_originals)
    null = PermutationScheme(len(samples), ordered, None if levels is None else levels[samples])
    return StudyDesign(samples, null, within * (column is not None), tuple(notes))


def explain_untestable_method(analysis: Analysis) -> str:
    """For a method that is told the classes. Even its held-out positions depend on the other labels."""
    return (
        f"The axes of {analysis.method.title} were chosen to separate these classes, "
        "so nothing can be tested on "
        "them by shuffling. Use Recognition, or PCA."
    )
