"""Whether the classes differ, which pairs of them do, and whether they differ in spread."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from engine.analysis.options import View
from engine.analysis.statistics.permanova import (
    Cloud,
    benjamini_hochberg,
    holm,
    pairs_in_order,
    pseudo_f,
    tested,
)
from engine.analysis.statistics.study_design import Design, cannot_test, design_for
from engine.analysis.tool import Columns, Tool
from engine.core.outputs import Heading, Listing, ReportPart
from engine.core.progress import Progress, silent
from engine.methods.distances import DISTANCE_NAMES
from engine.methods.permutation import LEVEL, PERMUTATIONS, p_text, too_few
from engine.methods.sampling import MOST_SAMPLES
from engine.pipeline.result import Analysis

MOST_WIDE = 1_500
"""Samples, where their pairwise distances must be decomposed."""
HOLM_PAIRS, MOST_PAIRS = 45, 1_225
"""Beyond ten classes, the permutations are too few for Holm's correction. Beyond 50, no pair is tested."""
STAGE = "Testing the classes"


class Pair(NamedTuple):
    one: str
    other: str
    r2: float
    p: float  # corrected
    uncorrected: float


@dataclass(frozen=True, eq=False)
class GroupTests:
    design: Design | None = None
    classes: int = 0
    r2: float = 0  # the share of the features' variance that lies between the classes
    f: float = 0
    p: float = 1
    spread_f: float = 0
    spread_p: float = 1
    pairs: tuple[Pair, ...] = ()
    reason: str = ""  # why there is no test

    @property
    def correction(self) -> str:
        return "Holm" if len(self.pairs) <= HOLM_PAIRS else "Benjamini–Hochberg"


def compare_classes(analysis: Analysis, within: str = "", progress: Progress = silent) -> GroupTests:
    if len(analysis.classes.counts()) < 2:
        return GroupTests(
            reason="Testing whether classes differ needs at least two. Choose a column for the class."
        )
    if analysis.method.needs_classes:
        return GroupTests(reason=cannot_test(analysis))
    features, distance = analysis.features, analysis.settings.distance
    most = MOST_SAMPLES if distance == "euclidean" and features[0].size <= 500 else MOST_WIDE
    design = design_for(analysis, np.flatnonzero(analysis.classes.codes >= 0), within, progress, most)
    present, codes = np.unique(analysis.classes.codes[design.samples], return_inverse=True)
    if not 1 < len(present) < len(codes):
        return GroupTests(
            reason=f"The test needs two classes, one of them with two different {analysis.noun}s."
        )
    if design.null.fixes(codes):
        return GroupTests(
            reason=f"Each value of {within} has only one class, so nothing can be shuffled within it."
        )
    cloud, count = Cloud.of(features[design.samples], distance, progress), len(present)
    pairs = list(combinations(range(count), 2)) if count * (count - 1) // 2 <= MOST_PAIRS else []
    (r2, spread), (p, spread_p) = tested(
        cloud, codes, design.null, PERMUTATIONS, True, lambda: progress(STAGE, 0, 1 + len(pairs))
    )
    found = np.tile([r2, p], (len(pairs), 1))
    for done, pair in enumerate(pairs if count > 2 else ()):
        some, pause = np.flatnonzero(np.isin(codes, pair)), partial(progress, STAGE, 1 + done, 1 + len(pairs))
        own = (codes[some] == pair[1]).astype(int)
        part = cloud.take(some)
        if design.null.ordered:
            found[done, 0] = part.statistics(own[None], False)[0, 0]
        else:
            found[done] = np.array(tested(part, own, design.null.take(some), PERMUTATIONS, False, pause))[
                :, 0
            ]
    if design.null.ordered and len(pairs) > 1:
        found[:, 1] = pairs_in_order(cloud, codes, design.null, PERMUTATIONS, pause)
    corrected = (holm if len(pairs) <= HOLM_PAIRS else benjamini_hochberg)(found[:, 1])
    names = [analysis.classes.names[code] for code in present]
    listed = (
        Pair(names[one], names[other], share, q, raw)
        for (one, other), (share, raw), q in zip(pairs, found.tolist(), corrected.tolist(), strict=True)
    )
    return GroupTests(
        design,
        count,
        float(r2),
        float(pseudo_f(r2, len(codes), count)),
        float(p),
        float(spread),
        float(spread_p),
        tuple(listed),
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


def statements(analysis: Analysis, found: GroupTests) -> list[str]:
    assert found.design is not None
    count, differ, pairs = len(found.design.samples), found.p <= LEVEL, found.pairs
    f = f"F({found.classes - 1}, {count - found.classes:,})"
    verdict = (
        f"The {found.classes:,} classes differed"
        if differ
        else f"No difference between the {found.classes:,} classes was found"
    )
    sizes = np.sort(np.unique(analysis.classes.codes[found.design.samples], return_counts=True)[1])
    if not differ and too_few(sizes):
        verdict = f"The {analysis.counted(count)} were too few for any difference to pass the 5% level"
    features = f"the {DISTANCE_NAMES[analysis.settings.distance]} at k = {analysis.k_text}"
    free = not (found.design.within or found.design.null.ordered)
    chance = f", against {(found.classes - 1) / (count - 1):.3f} by chance" * free
    lines = [
        f"{verdict} (PERMANOVA on {features}: R² = {found.r2:.3f}{chance}; "
        f"pseudo-{f} = {found.f:.2f}, "
        f"{p_text(found.p)}; {found.design.shuffles})."
    ]
    spread = (
        f"(PERMDISP on the distances to the centroids: {f} = {found.spread_f:.2f}, {p_text(found.spread_p)})"
    )
    if found.spread_p <= LEVEL:
        lines.append(f"They differed in spread {spread}{', which can account for part of that' * differ}.")
    elif not too_few(sizes):
        lines.append(f"No difference in spread was found {spread}.")
    if len(pairs) > 1:
        passing = sum(pair.p <= LEVEL for pair in pairs)
        lines.append(
            f"Of the {len(pairs):,} pairs of classes, "
            f"{passing or 'none'} differed at the 5% level after the {found.correction} correction."
        )
        lines += ["The smallest classes are too small for a pair of them to pass."] * too_few(sizes[:2])
    elif not pairs:
        lines.append("With more than 50 classes, the pairs were not tested.")
    return [*lines, *found.design.notes]


@TOOL.stating
def findings(analysis: Analysis, view: View, found: GroupTests) -> dict[str, Any]:
    if found.design is None:
        return {"groups": None}
    return {
        "groups": {
            "r2": found.r2,
            "f": found.f,
            "p": found.p,
            "permutations": found.design.null.draws(PERMUTATIONS),
            "n": len(found.design.samples),
            "null": found.design.shuffles,
            "spread": {"f": found.spread_f, "p": found.spread_p},
            "correction": found.correction,
            "pairs": [
                {"classes": [one.one, one.other], "r2": one.r2, "p": one.p, "p_uncorrected": one.uncorrected}
                for one in found.pairs
            ],
            "notes": found.design.notes,
        }
    }


@TOOL.table("class_pairs", "class,other,r2,p")
def pairs_table(analysis: Analysis, view: View, found: GroupTests) -> Columns:
    numbers = np.array([(pair.r2, pair.p) for pair in found.pairs]).reshape(-1, 2)
    return [pair.one for pair in found.pairs], [pair.other for pair in found.pairs], numbers


@TOOL.reporting
def report(analysis: Analysis, view: View, found: GroupTests) -> list[ReportPart]:
    if found.reason:
        return [Heading("Classes"), found.reason]
    rows = [(one.one, one.other, f"{one.r2:.3f}", f"{one.p:.3f}") for one in found.pairs[:HOLM_PAIRS]]
    pairs = [Listing(("Class", "Other", "R²", "Corrected p"), rows, 2, len(found.pairs))] * (len(rows) > 1)
    return [Heading("Classes"), " ".join(statements(analysis, found)), *pairs]
