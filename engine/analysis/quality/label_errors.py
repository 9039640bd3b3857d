"""Find possible label errors: samples whose nearest neighbours belong to another class."""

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

VOTING_NEIGHBOURS = 10
MIN_CLASS_SIZE = 3
"""Labels are checked only in classes with at least this many samples."""
MAX_UNREDUCED_SAMPLES = 10_000
"""In a larger set, the scores are reduced to their leading principal components to save time."""
REDUCED_DIMENSIONS = 64
"""The scores of a large set are reduced to this many principal components."""
BAND_SHARE = 0.05
"""Each band holds this share of the samples. A band is a group of samples that are examined together.

The neighbours of each sample vote on its class. The samples are sorted by the size of the majority, largest
first, and then divided into bands.
"""
MIN_BAND_AGREEMENT = 0.6
"""In each band, at least this share of the votes must agree with the labels.

The first band that fails is not trusted, and the bands after it are not examined.
"""
MIN_TRUSTED_AGREEMENT = 0.75
"""The examined votes are trusted if at least this share agrees with the labels, with 95% confidence."""
STAGE = "Checking the labels"


@dataclass(frozen=True, eq=False)
class LabelErrors:
    """The possible label errors, with the most likely one first. Each array has shape (n,)."""

    samples: Array
    suggested: Array  # The suggested class of each sample, as an index into `Analysis.classes.names`.
    # The suggested class's share of the vote minus the labelled class's share. It is above 0 and at most 1.
    scores: Array
    reason: str = ""  # A sentence that says why the list cannot be made. It is empty if there is a list.
    support: str = ""  # A sentence that says how often the trusted votes agree with the labels.
    # A warning that the neighbours are approximate, or "". `support` also ends with this warning.
    caveat: str = ""


def find_label_errors(analysis: Analysis, progress: Progress = silent) -> LabelErrors:
    """Let each sample's neighbours vote on its class, and list the samples whose label loses clearly."""
    labelled = np.flatnonzero(analysis.classes.codes >= 0)
    codes = analysis.classes.codes[labelled]
    sizes = np.bincount(codes)
    if reason := _explain_missing_classes(analysis, sizes):
        return LabelErrors(np.empty(0, int), np.empty(0, int), np.empty(0), reason)
    features, distance = analysis.scores, analysis.settings.distance
    features = take_ascending(features, labelled)
    if len(features) > MAX_UNREDUCED_SAMPLES and features[0].size > REDUCED_DIMENSIONS:
        features, distance = _reduce_dimensions(features, progress), "euclidean"
    lists = analysis.cache.get_or_compute(
        "label neighbours", analysis.dataset, lambda: NeighbourLists(VOTING_NEIGHBOURS)
    )
    neighbour_indices = lists.find(
        take_ascending(analysis.rows, labelled), features, distance, progress, STAGE
    )[0]

    ranks = np.arange(neighbour_indices.shape[1])
    suggested = np.empty(len(codes), int)
    scores = np.empty(len(codes))
    clearness = np.empty(len(codes))
    for part in iter_blocks(len(codes), 4096, STAGE, progress):
        votes, own = codes[neighbour_indices[part]], codes[part, None]
        # Nearer neighbours get more weight. A sample in a class of m members gets at most m − 1 voters.
        # Otherwise a small class would always lose the vote.
        weights = (ranks < np.maximum(sizes[own] - 1, 1)) / np.sqrt(ranks + 1)
        weights /= weights.sum(axis=1, keepdims=True)
        shares = np.einsum("nij,nj->ni", votes[:, :, None] == votes[:, None, :], weights) * (votes != own)
        suggested[part] = votes[np.arange(len(votes)), shares.argmax(axis=1)]
        own_share = (weights * (votes == own)).sum(axis=1)
        scores[part] = shares.max(axis=1) - own_share
        clearness[part] = np.maximum(shares.max(axis=1), own_share)
    judged = sizes[codes] >= MIN_CLASS_SIZE
    agrees = scores <= 1e-9
    trusted = _find_trusted_votes(clearness.round(9), agrees, judged)
    recognised = _find_recognised_classes(codes, agrees, trusted, judged)
    agrees_by_chance = is_recording(analysis) and np.mean(
        codes == codes[neighbour_indices[:, 0]]
    ) <= agreement_limit(codes, np.arange(len(codes)), neighbour_indices[:, 0], True)
    if agrees_by_chance:
        reason = (
            "No labels are listed as suspect: the samples follow one another as in a recording, and agree "
            "with their neighbours no more than with the labels shifted. Try more samples or another k."
        )
        return LabelErrors(np.empty(0, int), np.empty(0, int), np.empty(0), reason)
    if not trusted.any() or recognised.sum() < 2:
        return LabelErrors(
            np.empty(0, int),
            np.empty(0, int),
            np.empty(0),
            _explain_poor_votes(analysis, agrees[judged], sizes[sizes >= MIN_CLASS_SIZE]),
        )
    chosen = np.flatnonzero(trusted & ~agrees & recognised[codes] & recognised[suggested])
    right = f"{format_percent(agrees[trusted].mean())} of {analysis.format_count(int(trusted.sum()))}"
    support = f"Votes as clear as these agree with the label for {right}."
    if doubtful := [
        analysis.classes.names[code] for code in np.flatnonzero(~recognised & (sizes >= MIN_CLASS_SIZE))
    ]:
        support += f" Not judged, for being recognised too seldom: {format_list(doubtful)}."
    caveat = describe_approximation(len(codes))
    chosen = chosen[np.argsort(-scores[chosen].round(9), kind="stable")]
    return LabelErrors(
        labelled[chosen],
        suggested[chosen],
        np.minimum(scores[chosen], 1),
        "",
        f"{support} {caveat}".strip(),
        caveat,
    )


def _find_trusted_votes(clearness: Array, agrees: Array, judged: Array) -> Array:
    """Return a mask of the samples whose vote is trusted.

    A vote is trusted if other votes with a similar or larger majority usually agree with their labels.
    """
    levels = np.unique(
        np.quantile(clearness[judged], np.arange(0, 1, max(BAND_SHARE, 20 / judged.sum())), method="lower")
    )[::-1]
    trusted = above = np.zeros(len(agrees), bool)
    for level in levels:
        wider = judged & (clearness >= level)
        if agrees[wider & ~above].mean() < MIN_BAND_AGREEMENT:
            break
        if wilson_interval(agrees[wider].sum(), wider.sum(), 1.645)[0] >= MIN_TRUSTED_AGREEMENT:
            trusted = wider
        above = wider
    # If fewer than half of the votes are trusted, they may come from luck or from one easy part of the set.
    return trusted if 2 * trusted.sum() >= judged.sum() else np.zeros(len(agrees), bool)


def _find_recognised_classes(codes: Array, agrees: Array, trusted: Array, judged: Array) -> Array:
    """Return for each class whether most of its trusted votes agree with the label.

    This check is needed because a large class wins some votes by chance.
    """
    right, counts = (np.bincount(codes, chosen) for chosen in (agrees & trusted, trusted))
    return np.asarray((right > counts / 2) & (right >= 2) & (np.bincount(codes, judged) > 0))


def _explain_poor_votes(analysis: Analysis, agrees: Array, sizes: Array) -> str:
    if agrees.mean() >= MIN_TRUSTED_AGREEMENT and len(agrees) < 30:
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


def _explain_missing_classes(analysis: Analysis, sizes: Array) -> str:
    if not len(sizes):
        return f"These {analysis.noun}s have no classes, so there are no labels to check."
    if np.count_nonzero(sizes) < 2:
        return "There is only one class, so no other can be suggested."
    if sizes.max() < MIN_CLASS_SIZE:
        return f"Checking labels needs a class of at least {analysis.format_count(MIN_CLASS_SIZE)}."
    return ""


def _reduce_dimensions(features: Array, progress: Progress) -> Array:
    def report(_: str, done: int, total: int) -> None:
        progress(STAGE, done, total)

    flat = Samples(features.reshape(len(features), -1))
    # PCA's scores are already sorted by variance, so the first columns are the leading ones.
    if features.ndim == 2 or are_all_identical(flat):
        return flat.pixels[:, :REDUCED_DIMENSIONS]
    return fit_pca_to_points(features, REDUCED_DIMENSIONS, report).scores


TOOL = Tool(
    lambda analysis, view, progress: find_label_errors(analysis, progress),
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


def label_error_tiles(analysis: Analysis, view: View, found: LabelErrors) -> d.Tiles:
    def caption(index: int) -> list[str]:
        classes = analysis.classes
        return [classes.text_at(found.samples[index]), f"→ {classes.names[found.suggested[index]]}"]

    return sample_tiles(analysis, view, found.samples, caption, found)


@TOOL.figure("suspects", "Suspect labels")
def suspects_figure(analysis: Analysis, view: View, found: LabelErrors) -> d.Drawing:
    tiles = label_error_tiles(analysis, view, found).first(view.tiles or 32)
    key = "Each with its class and, after the arrow, the one that its neighbours suggest; worst first"
    some = truncation_note(len(tiles), len(found.samples))
    return sheet_drawing(analysis, d.ContactSheet(tiles), some, key, found.support)


def _columns(analysis: Analysis, found: LabelErrors) -> tuple[list[str], list[str], list[str], Array]:
    suggested = Column(analysis.classes.names, found.suggested).texts()
    return (
        analysis.files(found.samples),
        analysis.classes.take(found.samples).texts(),
        suggested,
        found.scores,
    )


@TOOL.table("suspects", "file,class,suggested,score")
def suspects_table(analysis: Analysis, view: View, found: LabelErrors) -> TableColumns:
    return _columns(analysis, found)


@TOOL.report_section
def report(analysis: Analysis, view: View, found: LabelErrors) -> list[ReportPart]:
    rows = [(*texts, f"{score:.2f}") for *texts, score in zip(*_columns(analysis, found), strict=True)]
    listing = ReportTable(("File", "Class", "Suggested", "Score"), rows[:10], 3, len(rows))
    return [Heading("Suspect labels"), *([found.reason] if found.reason else [found.support, listing])]
