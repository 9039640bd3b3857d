"""Which samples are copies of one picture: exact, recompressed, resized or edited. k plays no part."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from engine.analysis.chance import drawn, is_recording, stack_axis
from engine.analysis.edited_copies import edited_copies
from engine.core.dataset import Array, Dataset
from engine.core.memo import Key, same
from engine.core.names import without_index
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.features.network.vectors import Vectors
from engine.features.samples import Samples
from engine.features.sketch import blurred, grey, shrunk, sketches
from engine.methods.search import nearest
from engine.pipeline.result import Analysis
from engine.sources.reading import read_like

CANDIDATES = 4
"""The nearest sketches that each image is compared with. Larger groups form by their members' links."""
SKETCH, CONFIRMED = 8, 320
"""The most pixels a side: of a sketch, and of the pictures that confirm a pair."""
CLOSE_FRAMES = 3
STAGE = "Finding duplicates"


@dataclass(frozen=True, eq=False)
class Copies:
    """Each array has an entry for each of the samples that were searched."""

    first: Array  # the place of the first of its group; its own if it has no copy
    first_equal: Array  # likewise, of those with the very same pixels
    frames: bool = False  # whether frames of one recording were alike, and not taken for copies
    edited: bool = False  # whether the network looked for mirrored, cropped and brightened ones too

    @property
    def originals(self) -> Array:
        """The places of one sample from each group, and of all that have no copy."""
        return np.flatnonzero(self.first == np.arange(len(self.first)))


_found: WeakKeyDictionary[Dataset, tuple[Key, Copies]] = WeakKeyDictionary()


def copies_among(
    analysis: Analysis, samples: Array, progress: Progress, asked: Array | None = None
) -> Copies:
    """On whole pictures as they were read. With `asked`, only those places' near copies are looked for."""
    rows, dataset = analysis.rows[samples], analysis.dataset
    vectors = (
        analysis.samples if isinstance(analysis.samples, Vectors) and analysis.samples.has_patches else None
    )
    key = rows, asked, vectors and vectors.keys
    if (known := _found.get(dataset)) and same(known[0], key):
        return known[1]
    equal = _first_equal(Samples(dataset.pixels, rows), progress)
    distinct, links, frames = np.flatnonzero(equal == np.arange(len(rows))), np.empty((0, 2), int), False
    if analysis.has_pictures and len(distinct) > 1:
        some = None if asked is None else np.flatnonzero(np.isin(distinct, equal[asked]))
        near = distinct[_near_copies(Samples(_one_shape(analysis, progress), rows[distinct]), some, progress)]
        if vectors and not is_recording(analysis):
            near = np.r_[near, distinct[edited_copies(vectors.take(samples[distinct]), progress)]]
        links = _between_recordings(analysis, rows, near)
        frames = len(links) < len(near)
    first = _firsts(np.r_[np.c_[np.arange(len(rows)), equal], links], len(rows))
    _found[dataset] = key, Copies(first, equal, frames, vectors is not None and not is_recording(analysis))
    return _found[dataset][1]


def dependent(analysis: Analysis, samples: Array, progress: Progress, asked: Array | None = None) -> Copies:
    """The copies that a test must count as one. In a table of few values, rows are equal by chance."""
    alone = np.arange(len(samples))
    if not analysis.has_pictures:
        values = analysis.dataset.pixels[analysis.rows[drawn(samples)], :50]
        if sum(np.log(len(np.unique(column))) for column in values.T) < np.log(25 * len(samples) ** 2):
            return Copies(alone, alone)
    return (
        copies_among(analysis, samples, progress, asked) if analysis.has_originals else Copies(alone, alone)
    )


def _firsts(links: Array, count: int) -> Array:
    if (links[:, 0] == links[:, 1]).all():
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), (links[:, 0], links[:, 1])), (count, count))
    codes = connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(codes, return_index=True)[1][codes])


def _one_shape(analysis: Analysis, progress: Progress) -> Array:
    """The pixels with every image stretched to the working size, which undoes a change of aspect ratio."""
    dataset, settings = analysis.dataset, analysis.settings
    shapes = {
        round(int(width) / int(height), 2)
        for width, height in (size.split("x") for size in dataset.found.sizes)
    }
    if len(shapes) > 1 and settings.fit != "stretch" and dataset.root is not None:

        def report(_: str, done: int, total: int) -> None:
            progress(STAGE, done, total)

        with suppress(InputError):  # the source may have changed since it was read
            stretched = read_like(
                settings.source, dataset.shape, (), replace(settings, fit="stretch"), report
            )
            if stretched.files == dataset.files:
                return stretched.pixels
    return dataset.pixels


def _between_recordings(analysis: Analysis, rows: Array, links: Array) -> Array:
    """Less the pairs of frames of one recording, which are alike because little happened between them."""
    if not len(links):
        return links
    files = [analysis.dataset.files[row] for row in rows.tolist()]
    homes = np.unique(
        [stack if (stack := without_index(file)) != file else "" for file in files], return_inverse=True
    )
    stacked, home = homes[0] != "", homes[1]
    within, first = home[links[:, 0]] == home[links[:, 1]], _firsts(links, len(rows))
    # Where the file does not say what its pages are, or the frames are files: most are in large groups.
    crowded = np.bincount(home, np.bincount(first)[first] > 3) > np.bincount(home) / 2
    ordered = is_recording(analysis)
    recorded = (crowded & (stacked | ordered)) | (stacked & (stack_axis(analysis) in ("T", "Z")))
    close = ordered & stacked[home[links[:, 0]]] & (np.ptp(rows[links], axis=1) <= CLOSE_FRAMES)
    kept: Array = links[~(within & (close | recorded[home[links[:, 0]]]))]
    return kept


def _first_equal(samples: Samples, progress: Progress) -> Array:
    """(N,) the first sample that has the same values as each."""
    seen, first = dict[bytes, int](), list[int]()
    for part in blocks(len(samples), min(4096, samples.block_rows), STAGE, progress):
        for row in np.ascontiguousarray(samples.stored(part) + 0):  # adding turns -0.0 into 0.0
            first.append(seen.setdefault(hashlib.sha256(row.data).digest(), len(first)))
    return np.array(first)


def _near_copies(samples: Samples, asked: Array | None, progress: Progress) -> Array:
    """(p, 2) pairs among samples that all differ; if some are `asked` for, each pair has one of them."""
    parts = blocks(len(samples), samples.block_rows, STAGE, progress)
    small = np.concatenate([_colour_sketches(samples, part) for part in parts])
    contrast = np.linalg.norm(small - small.mean(axis=1, keepdims=True), axis=1)
    small -= small.mean(axis=0)
    if asked is None:
        asked, (others, distances) = (
            np.arange(len(small)),
            nearest(small, None, "euclidean", CANDIDATES, progress, STAGE),
        )
    else:
        others, distances = nearest(small, small[asked], "euclidean", CANDIDATES + 1, progress, STAGE)
        distances[others == asked[:, None]] = np.inf
    # In a set of nearly equal pictures, the small differences are the data.
    spread = np.median(np.linalg.norm(small, axis=1)) if len(small) >= 10 else np.inf
    ones, ranks = np.nonzero(distances <= np.minimum(0.3 * contrast[asked], 0.4 * spread)[:, None])
    pairs = np.unique(np.sort(np.column_stack([asked[ones], others[ones, ranks]])), axis=0)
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
