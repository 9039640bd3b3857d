"""Samples whose neighbours belong to another class."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import sample_tiles, sheet_drawing, truncation_note
from engine.analysis.tool import TableColumns, Tool
from engine.core.cache import take_ascending
from engine.core.dataset import Array, Column
from engine.core.outputs import Heading, ReportPart, ReportTable
from engine.core.phrases import format_list, format_percent
from engine.core.progress import Progress, iter_blocks, silent
from engine.features.samples import Samples
from engine.figures import drawing as d
from engine.methods import are_all_identical
from engine.methods.intervals import wilson_interval
from engine.methods.neighbours.lists import NeighbourLists, describe_approximation
from engine.methods.pca import fit_pca_to_points
from engine.methods.permutation import agreement_limit
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

VOTERS = 10
FEWEST = 3
"""A smaller class has too few members to vouch for one another."""
LARGE, WIDE = 10_000, 64
"""Above this many samples, features of more numbers than that are cut to their principal components."""
TRUSTED, BAND_TRUSTED, BAND = 0.75, 0.6, 0.05
"""Votes are believed from the clearest down, a band of that share of the set at a time: while those in
the band agree with the labels this often, and all so far with 95% confidence that often."""
STAGE = "Checking the labels"


@dataclass(frozen=True, eq=False)
class Suspects:
    """Worst first; each array is (n,)."""

    samples: Array
    suggested: Array  # indices into `Analysis.classes.names`
    scores: Array  # above 0, up to 1: the suggested class's share of the vote less the own class's
    reason: str = ""  # why the list cannot be made
    support: str = ""  # a sentence on how often such votes are right
    caveat: str = ""  # the end of that, if the neighbours are approximate


def find_suspects(analysis: Analysis, progress: Progress = silent) -> Suspects:
    labelled = np.flatnonzero(analysis.classes.codes >= 0)
    codes = analysis.classes.codes[labelled]
    sizes = np.bincount(codes)
    if reason := _obstacle(analysis, sizes):
        return Suspects(np.empty(0, int), np.empty(0, int), np.empty(0), reason)
    features, distance = analysis.scores, analysis.settings.distance
    features = take_ascending(features, labelled)
    if len(features) > LARGE and features[0].size > WIDE:
        features, distance = _leading(features, progress), "euclidean"
    lists = analysis.cache.get_or_compute(
        "label neighbours", analysis.dataset, lambda: NeighbourLists(VOTERS)
    )
    near = lists.find(take_ascending(analysis.rows, labelled), features, distance, progress, STAGE)[0]

    suggested, scores, ranks = np.empty(len(codes), int), np.empty(len(codes)), np.arange(near.shape[1])
    clearness = np.empty(len(codes))
    for part in iter_blocks(len(codes), 4096, STAGE, progress):
        votes, own = codes[near[part]], codes[part, None]
        # Nearer neighbours count for more, and no more vote than the sample's own class could supply.
        weights = (ranks < np.maximum(sizes[own] - 1, 1)) / np.sqrt(ranks + 1)
        weights /= weights.sum(axis=1, keepdims=True)
        shares = np.einsum("nij,nj->ni", votes[:, :, None] == votes[:, None, :], weights) * (votes != own)
        suggested[part] = votes[np.arange(len(votes)), shares.argmax(axis=1)]
        kept = (weights * (votes == own)).sum(axis=1)
        scores[part], clearness[part] = shares.max(axis=1) - kept, np.maximum(shares.max(axis=1), kept)
    judged, agrees = sizes[codes] >= FEWEST, scores <= 1e-9
    believed = _believed(clearness.round(9), agrees, judged)
    known = _recognised(codes, agrees, believed, judged)
    lucky = is_recording(analysis) and np.mean(codes == codes[near[:, 0]]) <= agreement_limit(
        codes, np.arange(len(codes)), near[:, 0], True
    )
    if lucky:
        reason = (
            "No labels are listed as suspect: the samples follow one another as in a recording, and agree "
            "with their neighbours no more than with the labels shifted. Try more samples or another k."
        )
        return Suspects(np.empty(0, int), np.empty(0, int), np.empty(0), reason)
    if not believed.any() or known.sum() < 2:
        return Suspects(
            np.empty(0, int),
            np.empty(0, int),
            np.empty(0),
            _unsupported(analysis, agrees[judged], sizes[sizes >= FEWEST]),
        )
    chosen = np.flatnonzero(believed & ~agrees & known[codes] & known[suggested])
    right = f"{format_percent(agrees[believed].mean())} of {analysis.format_count(int(believed.sum()))}"
    support = f"Votes as clear as these agree with the label for {right}."
    if doubtful := [analysis.classes.names[code] for code in np.flatnonzero(~known & (sizes >= FEWEST))]:
        support += f" Not judged, for being recognised too seldom: {format_list(doubtful)}."
    caveat = describe_approximation(len(codes))
    chosen = chosen[np.argsort(-scores[chosen].round(9), kind="stable")]
    return Suspects(
        labelled[chosen],
        suggested[chosen],
        np.minimum(scores[chosen], 1),
        "",
        f"{support} {caveat}".strip(),
        caveat,
    )


def _believed(clearness: Array, agrees: Array, judged: Array) -> Array:
    """Bool: the samples whose vote is so clear that votes like it are mostly right."""
    levels = np.unique(
        np.quantile(clearness[judged], np.arange(0, 1, max(BAND, 20 / judged.sum())), method="lower")
    )[::-1]
    believed = above = np.zeros(len(agrees), bool)
    for level in levels:
        wider = judged & (clearness >= level)
        if agrees[wider & ~above].mean() < BAND_TRUSTED:
            break
        if wilson_interval(agrees[wider].sum(), wider.sum(), 1.645)[0] >= TRUSTED:
            believed = wider
        above = wider
    # A few clear votes among many poor ones are a corner of the set, or luck.
    return believed if 2 * believed.sum() >= judged.sum() else np.zeros(len(agrees), bool)


def _recognised(codes: Array, agrees: Array, believed: Array, judged: Array) -> Array:
    """Bool for each class: whether most of its believed votes agree. A large one wins votes by chance."""
    right, counts = (np.bincount(codes, chosen) for chosen in (agrees & believed, believed))
    return np.asarray((right > counts / 2) & (right >= 2) & (np.bincount(codes, judged) > 0))


def _unsupported(analysis: Analysis, agrees: Array, sizes: Array) -> str:
    if agrees.mean() >= TRUSTED and len(agrees) < 30:
        return f"No labels are listed as suspect: {analysis.format_count(len(agrees))} are too few to tell."
    remedies = "other features, Normalise, Align, another k" if analysis.has_images else "Scale, another k"
    if not analysis.feature_kind.uses_prepared_images:
        remedies = "other features, another k"
    return (
        "No labels are listed as suspect: held out, "
        f"{format_percent(agrees.mean())} of {analysis.format_count(len(agrees))} get their own class "
        "from their neighbours, and the largest class alone would give "
        f"{format_percent(sizes.max() / sizes.sum())}. That is too little "
        f"to tell a wrong label from a hard {analysis.noun}. Try {remedies} or more {analysis.noun}s."
    )


def _obstacle(analysis: Analysis, sizes: Array) -> str:
    if not len(sizes):
        return f"These {analysis.noun}s have no classes, so there are no labels to check."
    if np.count_nonzero(sizes) < 2:
        return "There is only one class, so no other can be suggested."
    if sizes.max() < FEWEST:
        return f"Checking labels needs a class of at least {analysis.format_count(FEWEST)}."
    return ""


def _leading(features: Array, progress: Progress) -> Array:
    def report(_: str, done: int, total: int) -> None:
        progress(STAGE, done, total)

    flat = Samples(features.reshape(len(features), -1))
    if features.ndim == 2 or are_all_identical(flat):  # PCA's scores are in that order already
        return flat.pixels[:, :WIDE]
    return fit_pca_to_points(features, WIDE, report).scores


TOOL = Tool(
    lambda analysis, view, progress: find_suspects(analysis, progress),
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.settings.distance,
        analysis.classes,
    ),
    "Checking the labels…",
    lambda found: found.reason,
    name="label_errors",
    caveat=lambda found: found.caveat,
)


def suspect_tiles(analysis: Analysis, view: View, found: Suspects) -> d.Tiles:
    def caption(place: int) -> list[str]:
        classes = analysis.classes
        return [classes.text_at(found.samples[place]), f"→ {classes.names[found.suggested[place]]}"]

    return sample_tiles(analysis, view, found.samples, caption, found)


@TOOL.figure("suspects", "Suspect labels")
def suspects_figure(analysis: Analysis, view: View, found: Suspects) -> d.Drawing:
    tiles = suspect_tiles(analysis, view, found).first(view.tiles or 32)
    key = "Each with its class and, after the arrow, the one that its neighbours suggest; worst first"
    some = truncation_note(len(tiles), len(found.samples))
    return sheet_drawing(analysis, d.ContactSheet(tiles), some, key, found.support)


def _columns(analysis: Analysis, found: Suspects) -> tuple[list[str], list[str], list[str], Array]:
    suggested = Column(analysis.classes.names, found.suggested).texts()
    return (
        analysis.files(found.samples),
        analysis.classes.take(found.samples).texts(),
        suggested,
        found.scores,
    )


@TOOL.table("suspects", "file,class,suggested,score")
def suspects_table(analysis: Analysis, view: View, found: Suspects) -> TableColumns:
    return _columns(analysis, found)


@TOOL.report_section
def report(analysis: Analysis, view: View, found: Suspects) -> list[ReportPart]:
    rows = [(*texts, f"{score:.2f}") for *texts, score in zip(*_columns(analysis, found), strict=True)]
    listing = ReportTable(("File", "Class", "Suggested", "Score"), rows[:10], 3, len(rows))
    return [Heading("Suspect labels"), *([found.reason] if found.reason else [found.support, listing])]
