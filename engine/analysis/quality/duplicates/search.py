"""Which samples are copies of one picture: exact, recompressed, resized or edited. k plays no part."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from engine.analysis.quality.duplicates.filter import Neighbours, copies_of, first_linked, loose_ends
from engine.analysis.quality.duplicates.noise import GRAIN, grain_of
from engine.analysis.quality.duplicates.registration import edited_copies
from engine.analysis.quality.duplicates.verify import may_be_same, same_picture
from engine.core.cache import ByNumber, Key, picked, same
from engine.core.dataset import Array
from engine.core.gathering import gathered
from engine.core.names import without_index
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.features.filters import grey, shrunk, sketches
from engine.features.network.patches import with_patches
from engine.features.samples import Samples
from engine.methods.neighbours.exact import between, lengths, nearest
from engine.methods.neighbours.lists import NeighbourLists
from engine.methods.sampling import drawn
from engine.pipeline.recording import is_recording, stack_axis
from engine.pipeline.result import Analysis
from engine.sources.reading import read_like

CANDIDATES = 4
"""The nearest sketches that each image is compared with. Larger groups form by their members' links."""
SKETCH, CONFIRMED = 8, 320
"""The most pixels a side: of a sketch, and of the pictures that confirm a pair."""
CLOSE_FRAMES = 3
FOLLOWED = 4
"""From a sample that is asked for, so many steps are taken to find where its group ends."""
NEARLY_EQUAL, STANDS_OUT = 0.05, 0.6
"""Where the sketches vary by less than the first share of their contrast, a neighbour counts that is within
the second share of the distance to the last."""
VERDICT = np.dtype([("same", bool), ("grain", GRAIN)])
STRICT = "Many images look alike here, so compressed copies can be missed, and a few matches may be false."
STAGE, CONFIRMING = "Finding duplicates", "Confirming duplicates"


@dataclass(frozen=True, eq=False)
class Copies:
    """Each array has an entry for each of the samples that were searched."""

    first: Array  # the place of the first of its group; its own if it has no copy
    first_equal: Array  # likewise, of those with the very same pixels
    frames: bool = False  # whether frames of one recording were alike, and not taken for copies
    edited: bool = False  # whether the network looked for mirrored, cropped and brightened ones too
    strict: bool = False  # whether look-alikes abounded, so that some compressed copies may be missed

    @property
    def originals(self) -> Array:
        """The places of one sample from each group, and of all that have no copy."""
        return np.flatnonzero(self.first == np.arange(len(self.first)))


@dataclass(eq=False)
class _Known:
    """What was worked out for a source, and still holds after an exclusion."""

    digests: ByNumber = field(default_factory=ByNumber)
    sketches: ByNumber = field(default_factory=ByNumber)
    contrasts: ByNumber = field(default_factory=ByNumber)  # of the sketches
    verdicts: ByNumber = field(default_factory=ByNumber)  # by pairs of rows
    lists: NeighbourLists = field(default_factory=lambda: NeighbourLists(CANDIDATES))
    homes: Array | None = None  # a number for the stack of each row, or 0
    last: tuple[Key, Copies] | None = None


def copies_among(
    analysis: Analysis, samples: Array, progress: Progress, asked: Array | None = None
) -> Copies:
    """On whole pictures as they were read. With `asked`, only those places' near copies are looked for."""
    rows, dataset = picked(analysis.rows, samples), analysis.dataset
    vectors = with_patches(analysis.samples)
    key = rows, asked, vectors and vectors.keys
    known = analysis.cache.get_or_compute("duplicate search", dataset, _Known)
    if (last := known.last) and same(last[0], key):
        return last[1]
    digests = known.digests.of(rows, lambda some: _digests(Samples(dataset.pixels, rows[some]), progress))
    _, firsts, codes = np.unique(digests, return_index=True, return_inverse=True)
    firsts = firsts.astype(np.int32)
    equal, distinct, links, frames = firsts[codes], np.sort(firsts), np.empty((0, 2), int), False
    del digests, firsts, codes
    strict = False
    if analysis.has_pictures and len(distinct) > 1:
        some = None if asked is None else np.flatnonzero(np.isin(distinct, equal[asked]))
        near, strict = _near_copies(analysis, picked(rows, distinct), some, known, progress)
        near = distinct[near]
        if vectors and not is_recording(analysis):
            near = np.r_[near, distinct[edited_copies(vectors.take(samples[distinct]), progress)]]
        links = _between_recordings(analysis, rows, near, known)
        frames = len(links) < len(near)
    copied = np.flatnonzero(equal != np.arange(len(rows)))
    first = first_linked(np.r_[np.c_[copied, equal[copied]], links], len(rows))
    found = Copies(first, equal, frames, vectors is not None and not is_recording(analysis), strict)
    known.last = key, found
    return found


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


def _one_shape(analysis: Analysis, progress: Progress) -> Array:
    """The pixels with every image stretched to the working size, which undoes a change of aspect ratio."""
    dataset, settings = analysis.dataset, analysis.settings
    shapes = {round(width / height, 2) for width, height in dataset.found.dimensions}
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


def _between_recordings(analysis: Analysis, rows: Array, links: Array, known: _Known) -> Array:
    """Less the pairs of frames of one recording, which are alike because little happened between them."""
    if not len(links):
        return links
    if known.homes is None:
        stacks = {"": 0}
        homes = (stack if (stack := without_index(name)) != name else "" for name in analysis.dataset.files)
        known.homes = np.fromiter((stacks.setdefault(stack, len(stacks)) for stack in homes), np.int32)
    home = known.homes[rows]
    stacked = np.arange(home.max() + 1) > 0
    within, first = home[links[:, 0]] == home[links[:, 1]], first_linked(links, len(rows))
    # Where the file does not say what its pages are, or the frames are files: most are in large groups.
    crowded = np.bincount(home, np.bincount(first)[first] > 3) > np.bincount(home) / 2
    ordered = is_recording(analysis)
    recorded = (crowded & (stacked | ordered)) | (stacked & (stack_axis(analysis) in ("T", "Z")))
    close = ordered & stacked[home[links[:, 0]]] & (np.ptp(rows[links], axis=1) <= CLOSE_FRAMES)
    kept: Array = links[~(within & (close | recorded[home[links[:, 0]]]))]
    return kept


def _digests(samples: Samples, progress: Progress) -> Array:
    """(N,) the same for equal samples. Any two of a million unequal ones agree by a chance of 3e-8."""
    digests = np.empty(len(samples), "S8")
    for part in blocks(len(samples), min(4096, samples.block_rows), STAGE, progress):
        rows = np.ascontiguousarray(samples.stored(part) + 0)  # adding turns -0.0 into 0.0
        digests[part] = [hashlib.sha256(row.data).digest() for row in rows]
    return digests.view(np.uint64)  # which sorts several times sooner than text


def _near_copies(
    analysis: Analysis, rows: Array, asked: Array | None, known: _Known, progress: Progress
) -> tuple[Array, bool]:
    """As `copies_of`, of places in rows that all differ. With `asked`, of the groups of those places."""
    pictures = cache(lambda: Samples(_one_shape(analysis, progress), rows))

    def sketched(places: Array) -> Array:
        sketch = partial(_colour_sketches, pictures().take(places))
        return gathered(sketch, len(places), pictures().block_rows // 8, STAGE, progress)

    small = known.sketches.of(rows, sketched)
    # In a set of nearly equal pictures, the small differences are the data.
    usual = np.median(_lengths_from(small.mean(0, float), small, progress)) if len(small) >= 10 else np.inf
    near = _neighbours(small, rows, asked, known, progress)
    contrast = known.contrasts.of(rows, lambda some: _lengths_from(None, picked(small, some), progress))
    nearly_equal = bool(usual < NEARLY_EQUAL * contrast.mean())

    def confirmed() -> tuple[Array, Array]:
        if not len(pairs := _candidates(near, contrast, usual, nearly_equal)):
            return pairs, np.empty(0, GRAIN)
        numbers = rows[pairs[:, 0]] * len(analysis.dataset.files) + rows[pairs[:, 1]]
        found = known.verdicts.of(numbers, lambda some: _verdicts(pictures(), small, pairs[some], progress))
        return pairs.compress(found["same"], axis=0), found["grain"][found["same"]]

    pairs, grains = confirmed()
    if not len(pairs):
        return pairs, nearly_equal
    for _ in range(FOLLOWED * (asked is not None)):
        if not len(more := loose_ends(pairs, near)):
            break
        near = near.joined(_neighbours(small, rows, more, known, progress))
        pairs, grains = confirmed()
    gaps = between(small, pairs[:, 0], small, pairs[:, 1], "euclidean")
    return copies_of(pairs, grains, gaps, near, nearly_equal)


def _neighbours(
    small: Array, rows: Array, asked: Array | None, known: _Known, progress: Progress
) -> Neighbours:
    if asked is None:
        others, distances = known.lists.of(rows, small, "euclidean", progress, STAGE)
        asked = np.arange(len(rows))
    else:
        others, distances = nearest(small, small[asked], "euclidean", CANDIDATES + 1, progress, STAGE)
    distances = distances.astype(np.result_type(small, np.float32))
    return Neighbours(asked.astype(np.int32), others.astype(np.int32), distances)


def _candidates(near: Neighbours, contrast: Array, usual: float, nearly_equal: bool) -> Array:
    """Ascending pairs (p, 2) of places whose sketches are close."""
    (asked, others, distances), count = near, len(contrast)
    close = distances <= 0.4 * usual
    if nearly_equal:
        close |= distances <= STANDS_OUT * distances[:, -1:]
    close &= (distances <= 0.3 * contrast[asked, None]) & (others != asked[:, None])
    ones, others = np.repeat(asked, close.sum(axis=1)), others[close]
    numbers = np.minimum(ones, others) * np.int64(count)
    numbers += np.maximum(ones, others)
    numbers.sort()
    pairs = np.empty((len(numbers := numbers[np.diff(numbers, prepend=-1) > 0]), 2), np.int32)
    np.divmod(numbers, count, out=(pairs[:, 0], pairs[:, 1]), casting="unsafe")
    return pairs


def _lengths_from(centre: Array | None, small: Array, progress: Progress) -> Array:
    """(N,) of each sketch, from that one or else from its own mean brightness."""

    def measure(part: slice) -> Array:
        middle = small[part].mean(axis=1, keepdims=True) if centre is None else centre
        return lengths(small[part] - middle, "euclidean")

    return gathered(measure, len(small), 2048, STAGE, progress)


def _verdicts(samples: Samples, small: Array, pairs: Array, progress: Progress) -> Array:
    """(p,) of VERDICT. Only a pair that passes for one picture has its grain measured."""

    def screen(part: slice) -> Array:
        return may_be_same(*(small[some, : SKETCH**2].reshape(-1, SKETCH, SKETCH) for some in pairs[part].T))

    def judge(part: slice) -> Array:
        ones, others = (sketches(samples, some, CONFIRMED) for some in pairs[left[part]].T)
        judged = np.zeros(len(ones), VERDICT)
        judged["same"] = same = same_picture(ones, others)
        judged["grain"][same] = grain_of(grey(ones[same]), grey(others[same]), count)
        return judged

    count = (samples.pixels.itemsize == 1) / 255 * min(1, CONFIRMED / max(samples.shape[:2]))
    found, left = np.zeros(len(pairs), VERDICT), np.arange(len(pairs))
    if min(samples.shape[:2]) >= 3 * SKETCH:  # or the sketches would hold fine detail
        left = np.flatnonzero(gathered(screen, len(pairs), 1024, CONFIRMING, progress))
    if len(left):
        found[left] = gathered(judge, len(left), samples.block_rows // 12, CONFIRMING, progress)
    return found


def _colour_sketches(samples: Samples, part: slice) -> Array:
    """(n, d) the luma, and the colour far more coarsely, as JPEG keeps little of it."""
    planes = sketches(samples, part, SKETCH)
    luma = grey(planes)
    pieces = [luma] if samples.channels == 1 else [luma, shrunk(planes - luma[:, None], 2)]
    flat = np.concatenate([piece.reshape(len(planes), -1) for piece in pieces], axis=1)
    if samples.pixels.itemsize == 1:  # 32 steps to a grey level. Sketches are only compared with each other.
        return np.asarray(np.rint(flat * 2**13), np.int16)
    return flat.astype(np.float32) if samples.pixels.itemsize == 2 else flat
