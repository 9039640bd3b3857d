"""Mirrored, cropped, brightened and squashed copies: proposed by the network, and confirmed on the pixels."""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import on_every_core
from engine.core.progress import Progress, blocks
from engine.features.filters import LUMA, blurred, shrunk
from engine.features.network.embeddings import Vectors
from engine.methods.neighbours.exact import nearest

CANDIDATES, FARTHEST = 300, 1.1  # for each image, and their distance: a cosine of 0.4
ROUGH, CELLS = 48, 12  # pixels a side: of the pictures in which crops are searched, and of a crop
LEAST_CROP, STEP = 0.5, 1 / 14  # of a side
ALIKE, CHECKED = 0.75, 3  # the correlation from which a crop is worth confirming, and the most for an image
SIDE = 112  # pixels at which pairs are confirmed
LEAST_SIDE = 48  # a smaller image has too little detail to tell a copy from a look-alike
MISMATCH, WORST_PART = 0.15, 0.22
"""What may be left of the fine detail once two pictures are laid over each other: in all, and in any part."""
MADE_ALIKE, SAME_GRAIN = 0.45, 0.5  # a mismatch, and a correlation
STAGE = "Finding edited copies"


def edited_copies(vectors: Vectors, progress: Progress) -> Array:
    """(p, 2) pairs of samples."""
    own = vectors.sight.own[vectors.sight.origin.rows[vectors.places(np.arange(len(vectors)))]]
    if len(large := np.flatnonzero(own.min(axis=1) >= LEAST_SIDE)) < 2:
        return np.empty((0, 2), int)
    vectors = vectors.take(large)
    pairs, guesses = proposed(vectors, progress)
    whole, worst, grain = compared(vectors, pairs, guesses, progress).T
    same = (whole <= MISMATCH) & (worst <= WORST_PART)
    # Where most pictures nearly fit another, as parts from one line do, only their noise tells a copy.
    if len(np.unique(pairs[whole < MADE_ALIKE])) > max(len(vectors) / 2, 4):
        same &= grain >= SAME_GRAIN
    return np.asarray(large[pairs[same]])


def proposed(vectors: Vectors, progress: Progress) -> tuple[Array, Array]:
    """Pairs (p, 2) of which the first is roughly a crop of the second, perhaps mirrored or squashed.

    Also (p, 2, 2): for y and x, from −1 to 1, the factor and offset from the first to the second.
    """
    count = len(vectors)
    others, distances = nearest(vectors.values(slice(None)), None, "euclidean", CANDIDATES, progress, STAGE)
    shares = np.arange(1, LEAST_CROP - 1e-6, -STEP)
    spans = np.array(
        [(one, 2 * STEP * (at - cut / 2)) for cut, one in enumerate(shares) for at in range(cut + 1)]
    )
    ways = spans, np.r_[spans, spans * (-1, 1)]
    places = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
    # Less a blurred copy, as the broad shading of any two photographs correlates.
    sharp = np.eye(CELLS) - 0.7 * _bells(places, CELLS, 3 / CELLS)
    down, across = (
        np.array([sharp @ _bells(a * places + b, ROUGH, 1.1 * a / CELLS) for a, b in way], np.float32)
        for way in ways
    )
    rough = np.empty((count, ROUGH, ROUGH), np.float32)
    found: dict[frozenset[int], tuple[float, tuple[int, int], Array]] = {}

    def search(sample: int) -> list[tuple[float, int, Array]]:
        crops = (down.reshape(-1, ROUGH) @ rough[sample] @ across.reshape(-1, ROUGH).T).reshape(
            len(down), CELLS, -1, CELLS
        )
        near = others[sample, distances[sample] <= FARTHEST]
        likeness = wholes[near] @ _standardised(crops.transpose(0, 2, 1, 3)).T
        best, places = likeness.max(axis=1), np.divmod(likeness.argmax(axis=1), len(across))
        chosen = (at for at in np.argsort(-best)[:CHECKED] if best[at] >= ALIKE)
        return [
            (best[at], int(near[at]), np.array([ways[axis][places[axis][at]] for axis in (0, 1)]))
            for at in chosen
        ]

    with on_every_core() as each:
        inputs = vectors.sight.pictures(vectors.places(np.arange(count)))
        for sample, picture in enumerate(each(lambda made: shrunk(made() @ LUMA, ROUGH), inputs)):
            progress(STAGE, sample, 2 * count)
            rough[sample] = picture
        wholes = _standardised(down[0] @ rough @ across[0].T)
        for sample, matches in enumerate(each(search, range(count))):
            progress(STAGE, count + sample, 2 * count)
            for likeness, other, guess in matches:
                if likeness > found.get(pair := frozenset((sample, other)), (0,))[0]:
                    found[pair] = likeness, (other, sample), guess
    pairs, guesses = [one[1] for one in found.values()], [one[2] for one in found.values()]
    return np.array(pairs, int).reshape(-1, 2), np.reshape(guesses, (-1, 2, 2))


def _standardised(crops: Array) -> Array:
    rows = crops.reshape(-1, CELLS**2)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + np.float32(1e-6)))


def compared(vectors: Vectors, pairs: Array, guesses: Array, progress: Progress) -> Array:
    """(p, 3) each pair's mismatch, in all and in its worst part, and how its calm parts correlate."""

    def planes(made: Callable[[], Array]) -> Array:
        picture = made()
        return shrunk(np.stack([picture @ LUMA, picture.max(axis=2) > 0.98]), SIDE)

    scores = np.empty((len(pairs), 3))
    with on_every_core() as each:
        for part in blocks(len(pairs), 100, "Confirming edited copies", progress):
            samples = np.unique(pairs[part])
            held = dict(
                zip(samples, each(planes, vectors.sight.pictures(vectors.places(samples))), strict=True)
            )
            jobs = (
                (held[one], held[other], guess)
                for (one, other), guess in zip(pairs[part], guesses[part], strict=True)
            )
            scores[part] = list(each(lambda job: _mismatch(*job), jobs))
    return scores


def _mismatch(one: Array, other: Array, guess: Array) -> tuple[float, float, float]:
    """For two (2, SIDE, SIDE) of the grey and of where it is clipped, fitted by Gauss and Newton's method."""
    for side, rounds in ((SIDE // 4, 4), (SIDE // 2, 3), (SIDE, 2)):
        fixed, places = blurred(shrunk(one[0], side), 1), (np.arange(side) + 0.5) * 2 / side - 1
        for _ in range(rounds):
            targets = guess[:, :1] * places + guess[:, 1:]
            inside = [
                np.flatnonzero(np.maximum(np.abs(target), np.abs(places)) < 1 - 6 / side)
                for target in targets
            ]
            if min(map(len, inside)) < side / 2:
                return 1, 1, 0
            rows, columns = (_bells(targets[axis], SIDE, guess[axis, 0] * 2.2 / side) for axis in (0, 1))
            moved, part = rows @ other[0] @ columns.T, np.ix_(*inside)
            down, across = (slope[part] * side / 2 for slope in np.gradient(moved))
            seen, y, x = moved[part], places[inside[0], None], places[inside[1]]
            terms = np.stack([np.ones_like(seen), seen, down * y, down, across * x, across]).reshape(6, -1)
            weights = np.linalg.lstsq(terms @ terms.T, terms @ fixed[part].ravel())[0]
            if weights[1] < 0.1:
                return 1, 1, 0
            guess = guess + (weights[2:].reshape(2, 2) / weights[1]).clip(-0.1, 0.1) * guess[:, :1]
    # Where only one of them has run into white, nothing is left to compare.
    judged = blurred(np.abs(blurred(one[1], 1) - rows @ other[1] @ columns.T), 2)[part] < 0.04
    return *_left(fixed[part], seen, judged | (judged.mean() < 0.25)), _grain(fixed[part], seen)


def _grain(one: Array, other: Array) -> float:
    """The correlation of the finest detail, in the third of the picture that is farthest from any edge."""
    details = np.array([plane - blurred(plane, 1) for plane in (one, other)])
    busy = blurred(np.abs(details).sum(axis=0), 3)
    first, second = details[:, busy <= np.quantile(busy, 1 / 3)]
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def _bells(targets: Array, count: int, width: float) -> Array:
    """(len(targets), count) weights that sample a blurred row at these places."""
    gaps = ((np.arange(count) + 0.5) * 2 / count - 1 - targets.clip(-1, 1)[:, None]) / max(
        abs(width), 1 / count
    )
    weights = np.exp(-np.minimum(gaps * gaps, 50) / 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _left(one: Array, other: Array, judged: Array) -> tuple[float, float]:
    """Brightening bends the tones, so the detail may be stronger or weaker at each. Either may be softer."""
    details = [plane - blurred(plane, 3) for plane in (one, other)]
    results = []
    for (target, source), tones in ((details, other), (details[::-1], one)):
        levels, target = (tones - tones.mean()) / (tones.std() or 1), target * judged
        terms = np.stack([source, source * levels, source * levels**2, source - blurred(source, 1)]) * judged
        terms = terms.reshape(len(terms), -1)
        left = target - (np.linalg.lstsq(terms @ terms.T, terms @ target.ravel())[0] @ terms).reshape(
            target.shape
        )
        energy, parts = float(np.square(target).mean()) + 1e-7, shrunk(np.square(np.stack([left, target])), 8)
        worst = float(np.sqrt((parts[0] / (parts[1] + energy)).max()))
        results.append((float(np.sqrt((np.square(left).mean() + 1e-7) / energy)), worst))
    return min(results)
