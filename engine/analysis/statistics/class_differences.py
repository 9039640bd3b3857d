"""Tests of whether the classes differ, which pairs of them differ, and whether they differ in spread."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.statistics.permanova import (
    DistanceCoordinates,
    benjamini_hochberg_correction,
    compare_pairs_in_recording,
    holm_correction,
    pseudo_f,
    run_permutation_test,
)
from engine.analysis.statistics.study_design import StudyDesign, explain_untestable_method, make_study_design
from engine.analysis.tool import TableColumns, Tool
from engine.core.outputs import Heading, ReportPart, ReportTable
from engine.core.progress import Progress, silent
from engine.methods.distances import DISTANCE_NAMES
from engine.methods.permutation import (
    PERMUTATIONS,
    SIGNIFICANCE_LEVEL,
    format_p_value,
    has_too_few_permutations,
)
from engine.methods.sampling import MAX_TESTED_SAMPLES
from engine.pipeline.result import Analysis

# This limit is used instead of MAX_TESTED_SAMPLES if the test may have to decompose the matrix of pairwise
# distances.
MAX_DECOMPOSED_SAMPLES = 1_500
# Ten classes have 45 pairs. With more pairs, Holm's correction would need more permutations than are run.
MAX_HOLM_PAIRS = 45
MAX_TESTED_PAIRS = 1_225  # Fifty classes have 1,225 pairs. With more classes, no pair is tested.
STAGE = "Testing the classes"


class ClassPairTest(NamedTuple):
    """The result of PERMANOVA for two classes."""

    first_class: str
    second_class: str
    r2: float
    p: float  # The p-value, corrected for the number of pairs.
    uncorrected: float


@dataclass(frozen=True, eq=False)
class ClassDifferences:
    """The results of PERMANOVA (`r2`, `f`, `p`) and PERMDISP (`spread_f`, `spread_p`) for all classes."""

    design: StudyDesign | None = None
    n_classes: int = 0
    r2: float = 0  # The share of the scores' variance that lies between the classes.
    f: float = 0
    p: float = 1
    spread_f: float = 0
    spread_p: float = 1
    pairs: tuple[ClassPairTest, ...] = ()
    reason: str = ""  # The reason why nothing was tested, or "" if there are results.

    @property
    def correction(self) -> str:
        return "Holm" if len(self.pairs) <= MAX_HOLM_PAIRS else "Benjamini–Hochberg"


def compare_classes(analysis: Analysis, within: str = "", progress: Progress = silent) -> ClassDifferences:
    """Test all classes together, and then each pair.

    If `within` names a column, only samples with the same value in that column are shuffled together.
    """
    if len(analysis.classes.counts()) < 2:
        return ClassDifferences(
            reason="Testing whether classes differ needs at least two. Choose a column for the class."
        )
    if analysis.method.needs_classes:
        return ClassDifferences(reason=explain_untestable_method(analysis))
    scores = analysis.scores
    distance = analysis.settings.distance
    max_samples = (
        MAX_TESTED_SAMPLES if distance == "euclidean" and scores[0].size <= 500 else MAX_DECOMPOSED_SAMPLES
    )
    design = make_study_design(
        analysis, np.flatnonzero(analysis.classes.codes >= 0), within, progress, max_samples
    )
    present, codes = np.unique(analysis.classes.codes[design.samples], return_inverse=True)
    if not 1 < len(present) < len(codes):
        return ClassDifferences(
            reason=f"The test needs two classes, one of them with two different {analysis.noun}s."
        )
    if design.scheme.cannot_change(codes):
        return ClassDifferences(
            reason=f"Each value of {within} has only one class, so nothing can be shuffled within it."
        )
    coordinates = DistanceCoordinates.from_scores(scores[design.samples], distance, progress)
    count = len(present)
    pairs = list(combinations(range(count), 2)) if count * (count - 1) // 2 <= MAX_TESTED_PAIRS else []
    (r2, spread), (p, spread_p) = run_permutation_test(
        coordinates, codes, design.scheme, PERMUTATIONS, True, lambda: progress(STAGE, 0, 1 + len(pairs))
    )
    pair_results = np.tile([r2, p], (len(pairs), 1))
    for done, pair in enumerate(pairs if count > 2 else ()):
        members = np.flatnonzero(np.isin(codes, pair))
        report_progress = partial(progress, STAGE, 1 + done, 1 + len(pairs))
        pair_codes = (codes[members] == pair[1]).astype(int)
        pair_coordinates = coordinates.take(members)
        if design.scheme.ordered:
            pair_results[done, 0] = pair_coordinates.statistics(pair_codes[None], False)[0, 0]
        else:
            pair_scheme = design.scheme.take(members)
            statistics, p_values = run_permutation_test(
                pair_coordinates, pair_codes, pair_scheme, PERMUTATIONS, False, report_progress
            )
            pair_results[done] = statistics[0], p_values[0]
    if design.scheme.ordered and len(pairs) > 1:
        pair_results[:, 1] = compare_pairs_in_recording(
            coordinates, codes, design.scheme, PERMUTATIONS, report_progress
        )
    corrected = (holm_correction if len(pairs) <= MAX_HOLM_PAIRS else benjamini_hochberg_correction)(
        pair_results[:, 1]
    )
    names = [analysis.classes.names[code] for code in present]
    pair_tests = (
        ClassPairTest(names[first], names[second], share, corrected_p, uncorrected_p)
        for (first, second), (share, uncorrected_p), corrected_p in zip(
            pairs, pair_results.tolist(), corrected.tolist(), strict=True
        )
    )
    return ClassDifferences(
        design,
        count,
        float(r2),
        float(pseudo_f(r2, len(codes), count)),
        float(p),
        float(spread),
        float(spread_p),
        tuple(pair_tests),
    )


TOOL = Tool(
    lambda analysis, view, progress: compare_classes(analysis, view.within, progress),
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.settings.distance,
        analysis.classes,
        view.within,
        analysis.all_columns.get(view.within),
    ),
    "Testing the classes…",
    lambda found: found.reason,
    name="class_differences",
)


def describe_class_differences(analysis: Analysis, found: ClassDifferences) -> list[str]:
    """Return the sentences that state the results, for the window and the report."""
    assert found.design is not None
    count = len(found.design.samples)
    differ = found.p <= SIGNIFICANCE_LEVEL
    pairs = found.pairs
    f = f"F({found.n_classes - 1}, {count - found.n_classes:,})"
    verdict = (
        f"The {found.n_classes:,} classes differed"
        if differ
        else f"No difference between the {found.n_classes:,} classes was found"
    )
    sizes = np.sort(np.unique(analysis.classes.codes[found.design.samples], return_counts=True)[1])
    if not differ and has_too_few_permutations(sizes):
        verdict = f"The {analysis.format_count(count)} were too few for any difference to pass the 5% level"
    distance_text = f"the {DISTANCE_NAMES[analysis.settings.distance]} at k = {analysis.k_text}"
    is_unrestricted = not (found.design.within or found.design.scheme.ordered)
    chance = f", against {(found.n_classes - 1) / (count - 1):.3f} by chance" if is_unrestricted else ""
    lines = [
        f"{verdict} (PERMANOVA on {distance_text}: R² = {found.r2:.3f}{chance}; "
        f"pseudo-{f} = {found.f:.2f}, "
        f"{format_p_value(found.p)}; {found.design.shuffles_text})."
    ]
    spread = (
        f"(PERMDISP on the distances to the centroids: {f} = {found.spread_f:.2f}, "
        f"{format_p_value(found.spread_p)})"
    )
    if found.spread_p <= SIGNIFICANCE_LEVEL:
        caveat = ", which can account for part of that" if differ else ""
        lines.append(f"They differed in spread {spread}{caveat}.")
    elif not has_too_few_permutations(sizes):
        lines.append(f"No difference in spread was found {spread}.")
    if len(pairs) > 1:
        significant_count = sum(pair.p <= SIGNIFICANCE_LEVEL for pair in pairs)
        lines.append(
            f"Of the {len(pairs):,} pairs of classes, "
            f"{significant_count or 'none'} differed at the 5% level after the {found.correction} correction."
        )
        if has_too_few_permutations(sizes[:2]):
            lines.append("The smallest classes are too small for a pair of them to pass.")
    elif not pairs:
        lines.append("With more than 50 classes, the pairs were not tested.")
    return [*lines, *found.design.notes]


@TOOL.json_output
def findings(analysis: Analysis, view: View, found: ClassDifferences) -> dict[str, Any]:
    if found.design is None:
        return {"groups": None}
    return {
        "groups": {
            "r2": found.r2,
            "f": found.f,
            "p": found.p,
            "permutations": found.design.scheme.count_permutations(PERMUTATIONS),
            "n": len(found.design.samples),
            "null": found.design.shuffles_text,
            "spread": {"f": found.spread_f, "p": found.spread_p},
            "correction": found.correction,
            "pairs": [
                {
                    "classes": [pair.first_class, pair.second_class],
                    "r2": pair.r2,
                    "p": pair.p,
                    "p_uncorrected": pair.uncorrected,
                }
                for pair in found.pairs
            ],
            "notes": found.design.notes,
        }
    }


@TOOL.table("class_pairs", "class,other,r2,p")
def pairs_table(analysis: Analysis, view: View, found: ClassDifferences) -> TableColumns:
    numbers = np.array([(pair.r2, pair.p) for pair in found.pairs]).reshape(-1, 2)
    return [pair.first_class for pair in found.pairs], [pair.second_class for pair in found.pairs], numbers


@TOOL.report_section
def report(analysis: Analysis, view: View, found: ClassDifferences) -> list[ReportPart]:
    if found.reason:
        return [Heading("Classes"), found.reason]
    rows = [
        (pair.first_class, pair.second_class, f"{pair.r2:.3f}", f"{pair.p:.3f}")
        for pair in found.pairs[:MAX_HOLM_PAIRS]
    ]
    parts: list[ReportPart] = [Heading("Classes"), " ".join(describe_class_differences(analysis, found))]
    if len(rows) > 1:
        parts.append(ReportTable(("Class", "Other", "R²", "Corrected p"), rows, 2, len(found.pairs)))
    return parts
