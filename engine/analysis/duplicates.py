"""Copies of one picture: exact, recompressed or resized. The model and k play no part."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.analysis.tiling import first_of, in_rows, sample_tiles, sheet_drawing
from engine.analysis.tool import Columns, Tool
from engine.analysis.view import View
from engine.core.dataset import Array
from engine.core.outputs import Heading, Listing, ReportPart
from engine.core.progress import Progress, blocks, silent
from engine.features.samples import Samples
from engine.features.sketch import blurred, grey, shrunk, sketches
from engine.figures import drawing as d
from engine.methods.search import nearest
from engine.pipeline.result import Analysis

CANDIDATES = 4
"""The nearest sketches that each image is compared with. Larger groups form by their members' links."""
SKETCH, CONFIRMED = 8, 320
"""The most pixels a side: of a sketch, and of the pictures that confirm a pair."""
STAGE = "Finding duplicates"
ACROSS, MOST_GROUPS = 8, 16  # in the figure


@dataclass(frozen=True, eq=False)
class DuplicateGroup:
    samples: Array  # (n,) ascending, at least two
    exact: bool  # whether all have the very same pixels

    @property
    def kind(self) -> str:
        return "exact" if self.exact else "near"


@dataclass(frozen=True, eq=False)
class Duplicates:
    groups: tuple[DuplicateGroup, ...]  # exact ones first, then the larger, then in the samples' order
    reason: str = ""  # why the list cannot be made

    @cached_property
    def members(self) -> tuple[Array, Array]:
        """All the groups' samples, and the index of each one's group."""
        sizes = np.array([len(group.samples) for group in self.groups], int)
        samples = np.concatenate([np.empty(0, int), *(group.samples for group in self.groups)])
        return samples, np.repeat(np.arange(len(sizes)), sizes)


def find_duplicates(analysis: Analysis, progress: Progress = silent) -> Duplicates:
    """On whole pictures as they were read: before alignment, normalising and the region."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not analysis.has_originals:
        return Duplicates(
            (),
            f"Duplicates are confirmed on the original {analysis.noun}s, which this saved analysis has not "
            "found. Locate them first.",
        )
    samples = Samples(analysis.dataset.pixels, analysis.rows)
    first = _first_equal(samples, progress)
    distinct, links = np.flatnonzero(first == np.arange(len(first))), np.c_[np.arange(len(first)), first]
    if analysis.has_pictures:
        links = np.r_[links, distinct[_near_copies(samples.take(distinct), progress)]]
    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), (len(first), len(first)))
    codes = connected_components(graph, directed=False)[1]
    copies = np.flatnonzero(np.bincount(codes)[codes] > 1)
    copies = copies[np.argsort(codes[copies], kind="stable")]
    members = np.split(copies, np.flatnonzero(np.diff(codes[copies])) + 1) if len(copies) else []
    groups = [DuplicateGroup(group, bool(np.all(first[group] == group[0]))) for group in members]
    return Duplicates(tuple(sorted(groups, key=lambda group: (not group.exact, -len(group.samples)))))


def _first_equal(samples: Samples, progress: Progress) -> Array:
    """(N,) the first sample that has the same values as each."""
    seen, first = dict[bytes, int](), list[int]()
    for part in blocks(len(samples), min(4096, samples.block_rows), STAGE, progress):
        for row in np.ascontiguousarray(samples.stored(part) + 0):  # adding turns -0.0 into 0.0
            first.append(seen.setdefault(hashlib.sha256(row.data).digest(), len(first)))
    return np.array(first)


def _near_copies(samples: Samples, progress: Progress) -> Array:
    """(p, 2) pairs among samples that all differ."""
    parts = blocks(len(samples), samples.block_rows, STAGE, progress)
    small = np.concatenate([_colour_sketches(samples, part) for part in parts])
    contrast = np.linalg.norm(small - small.mean(axis=1, keepdims=True), axis=1)
    small -= small.mean(axis=0)
    others, distances = nearest(small, None, "euclidean", CANDIDATES, progress, STAGE)
    # In a set of nearly equal pictures, the small differences are the data.
    spread = np.median(np.linalg.norm(small, axis=1)) if len(small) >= 10 else np.inf
    ones, ranks = np.nonzero(distances <= np.minimum(0.3 * contrast, 0.4 * spread)[:, None])
    pairs = np.unique(np.sort(np.column_stack([ones, others[ones, ranks]])), axis=0)
    same = np.zeros(len(pairs), bool)
    for part in blocks(len(pairs), samples.block_rows // 8, "Confirming duplicates", progress):
        same[part] = _same_picture(*(sketches(samples, rows, CONFIRMED) for rows in pairs[part].T))
    confirmed: Array = pairs[same]
    return confirmed


def _colour_sketches(samples: Samples, part: slice) -> Array:
    """(n, d) the luma, and the colour far more coarsely, as JPEG keeps little of it."""
    planes = sketches(samples, part, SKETCH)
    luma = grey(planes)
    pieces = [luma] if samples.channels == 1 else [luma, shrunk(planes - luma[:, None], 2)]
    return np.concatenate([piece.reshape(len(planes), -1) for piece in pieces], axis=1)


def _same_picture(ones: Array, others: Array) -> Array:
    """(n,) bool for pairs of pictures, each (n, channels, h, w).

    Compression and resizing change fine detail and sharpness, a little everywhere. Two pictures that only
    look alike differ in where their edges lie, and that outlasts a slight blur.
    """
    one, other, each = grey(ones), grey(others), (1, 2)
    middle = blurred((one + other) / 2, 1)
    softer = blurred(middle, 1)
    gap = blurred((one - other) * ~_clipped_ringing(one, other, np.abs(middle - softer)), 1)
    # Whatever a difference in sharpness explains is forgiven.
    terms = np.stack([middle - softer, middle - 2 * softer + blurred(softer, 1)], axis=1)
    terms = (terms - terms.mean(axis=(2, 3), keepdims=True)).reshape(len(one), 2, -1)
    shift = gap.mean(axis=each)
    left = gap.reshape(len(one), -1, 1) - shift[:, None, None]
    left -= terms.mT @ (np.linalg.pinv(terms @ terms.mT) @ (terms @ left))
    error, contrast, span = left.std(axis=each), middle.std(axis=each), np.ptp(middle, axis=each)

    # The limits lie between copies and look-alikes of MNIST, ORL and photographs; see docs/findings.md.
    # Small pictures come closer by chance. A difference that is nearly all fine detail may be larger.
    strict = min(0.1, 0.055 * (one[0].size / 28**2) ** 0.25)
    coarse = error / np.maximum((one - other).std(axis=each), np.finfo(float).tiny)
    same: Array = error <= contrast * np.interp(coarse, (0.2, 0.27), (0.14, strict))
    same &= (np.abs(left).max(axis=each) <= 0.15 * span) & (np.abs(shift) <= 0.15 * contrast)
    if ones.shape[1] > 1:
        tint = np.abs(blurred(ones - others - (one - other)[:, None], 3))
        whole = np.ptp(ones, axis=(1, 2, 3))
        same &= (tint.mean(axis=(1, 2, 3)) <= 0.03 * whole) & (tint.max(axis=(1, 2, 3)) <= 0.25 * whole)
    return same


def _clipped_ringing(one: Array, other: Array, edges: Array) -> Array:
    """(n, h, w) bool: small differences beside an edge, where one picture is at its black or its white.

    Half of JPEG's ripple is clipped there, so the rest does not average out under a blur.
    """
    low, high = np.minimum(one, other), np.maximum(one, other)
    black, white = low.min(axis=(1, 2), keepdims=True), high.max(axis=(1, 2), keepdims=True)
    small, near = high - low < 0.12 * (white - black), blurred(edges, 4) > 0.001 * (white - black)
    ringing: Array = ((low == black) | (high == white)) & small & near
    return ringing


TOOL = Tool(
    lambda analysis, view, progress: find_duplicates(analysis, progress),
    lambda analysis, view: (analysis.dataset, analysis.rows),
    "Looking for copies…",
    lambda found: found.reason,
)


def duplicate_tiles(analysis: Analysis, view: View, found: Duplicates) -> d.Tiles:
    samples, groups = found.members
    return sample_tiles(
        analysis, view, samples, lambda at: [f"{groups[at] + 1}: {found.groups[groups[at]].kind}"], found
    )


@TOOL.figure("duplicates", "Duplicates")
def duplicates_figure(analysis: Analysis, view: View, found: Duplicates) -> d.Drawing:
    rows = list[list[d.Tile | None]]()
    tiles = duplicate_tiles(analysis, view, found)
    shown = found.groups[:MOST_GROUPS]
    for index in range(len(shown)):
        group = tiles.at(np.flatnonzero(found.members[1] == index)[:ACROSS])
        if rows and len(rows[-1]) + 1 + len(group) <= ACROSS:
            rows[-1] += [None, *group]
        else:
            rows.append([*group])
    cut = f"Up to {ACROSS} of each are shown" * any(len(group.samples) > ACROSS for group in shown)
    key = "Below each is its group, and whether the copies are exact" if shown else "No copies were found"
    return sheet_drawing(analysis, in_rows(rows), first_of(len(shown), len(found.groups)), key, cut)


@TOOL.table("duplicates", "group,file")
def duplicates_table(analysis: Analysis, view: View, found: Duplicates) -> Columns:
    return found.members[1] + 1, analysis.files(found.members[0])


@TOOL.reporting
def report(analysis: Analysis, view: View, found: Duplicates) -> list[ReportPart]:
    rows = [
        (one.kind, ", ".join(analysis.files(one.samples[:10])), f"{len(one.samples):,}")
        for one in found.groups[:50]
    ]
    return [
        Heading("Duplicates"),
        found.reason or Listing(("Copies", "Files", "Count"), rows, 2, len(found.groups)),
    ]
