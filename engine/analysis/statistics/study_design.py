"""The design of a permutation test: which samples it uses, and how their labels are shuffled."""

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
    """The samples and the permutation scheme of a test."""

    samples: Array  # The indices of the tested samples, in ascending order.
    scheme: PermutationScheme
    # The name of a column, or "". Labels are shuffled only among samples that have the same value in it.
    within: str
    notes: tuple[str, ...]  # Sentences that tell the user which samples were not used, and why.

    @property
    def shuffles_text(self) -> str:
        """A description of the shuffles, such as "999 permutations"."""
        kind = "shifts that keep the frames' order" if self.scheme.ordered else "permutations"
        restriction = f" within each value of {self.within}" if self.within else ""
        return f"{self.scheme.count_permutations(PERMUTATIONS):,} {kind}{restriction}"


def make_study_design(
    analysis: Analysis, samples: Array, within: str, progress: Progress, max_samples: int = MAX_TESTED_SAMPLES
) -> StudyDesign:
    """Choose which of these samples to test, and how to shuffle their labels.

    Duplicates are left out, and so are samples without a value in the column `within`. A large set is
    subsampled.
    """
    notes = []
    ordered = is_recording(analysis)
    column = analysis.all_columns.get(within)
    strata = None if column is None else np.array(Column.from_texts(column.take(analysis.rows).texts()).codes)
    if strata is not None and (missing_count := int((strata[samples] < 0).sum())):
        samples = samples[strata[samples] >= 0]
        notes.append(f"Not used, for having no value of {within}: {analysis.format_count(missing_count)}.")
    if len(samples) > max_samples:
        how = "evenly spaced" if ordered else "drawn at random"
        notes.append(f"The test used {max_samples:,} of the {analysis.format_count(len(samples))}, {how}.")
        samples = (
            samples[np.arange(max_samples) * len(samples) // max_samples]
            if ordered
            else subsample(samples, max_samples)
        )
    originals = np.unique(certain_copies(analysis, samples, progress)) if len(samples) > 1 else samples
    # In a table of rounded measurements, a few rows can be equal by chance. They are not duplicates.
    if len(originals) < len(samples) * (1 if analysis.has_images else 0.98):
        notes.append(
            f"Not used, for being a copy of another: {analysis.format_count(len(samples) - len(originals))}."
        )
        samples = samples[originals]
    if not analysis.has_originals:
        notes.append("Without the originals, copies were not looked for.")
    scheme = PermutationScheme(len(samples), ordered, None if strata is None else strata[samples])
    return StudyDesign(samples, scheme, "" if column is None else within, tuple(notes))


def explain_untestable_method(analysis: Analysis) -> str:
    """Return a message that explains why no permutation test is possible with a supervised method.

    With such a method, even the scores of held-out samples depend on the labels of the other samples.
    """
    return (
        f"The axes of {analysis.method.title} were chosen to separate these classes, "
        "so nothing can be tested on "
        "them by shuffling. Use Recognition, or PCA."
    )
