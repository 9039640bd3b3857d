"""t-SNE, by scikit-learn. It cannot be cancelled and holds the GIL, so it runs in a child process."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from engine.core.dataset import Array
from engine.core.processes import ChildDiedError, ChildProcess
from engine.core.progress import Progress
from engine.errors import InputError
from engine.methods.neighbours.exact import find_nearest

# t-SNE embeds at most this many samples. Each other sample is put beside its nearest embedded sample.
MAX_TSNE_SAMPLES = 5_000
STAGE = "Making the map"


def choose_perplexity(count: int) -> float:
    return min(30, (min(count, MAX_TSNE_SAMPLES) - 1) / 3)


def embed_with_tsne(scores: Array, progress: Progress) -> Array:
    """Return the t-SNE positions (N, 2) for the scores (N, ...). The result is the same on every run."""
    points = scores.reshape(len(scores), -1)
    random = np.random.default_rng(0)
    order = random.permutation(len(points))
    embedded = np.sort(order[:MAX_TSNE_SAMPLES])
    others = np.sort(order[MAX_TSNE_SAMPLES:])
    positions = np.empty((len(points), 2))
    try:
        with closing(ChildProcess(__name__)) as child:
            [positions[embedded]] = child.wait_for(lambda: progress(STAGE, 0, 0), _run_tsne, points[embedded])
    except ChildDiedError as error:
        raise InputError("Making the map was stopped, perhaps for lack of memory. Try a lower k.") from error
    if len(others):
        neighbour_positions = positions[embedded][
            find_nearest(points[embedded], points[others], "euclidean", 3, progress, STAGE)[0]
        ]
        # Place each remaining sample at its nearest embedded neighbour. Then move it towards its second and
        # third neighbours, but only if they are close to the first one on the map. Moving it towards a
        # distant neighbour could put it between two groups.
        offsets = neighbour_positions[:, 1:] - neighbour_positions[:, :1]
        close = np.linalg.norm(offsets, axis=2, keepdims=True) < 0.05 * np.ptp(positions[embedded])
        positions[others] = neighbour_positions[:, 0] + (offsets * close).sum(axis=1) / 4
    return positions


def _run_tsne(points: Array) -> Iterator[Array]:
    from sklearn.manifold import TSNE

    points = points / (np.abs(points).max() or 1)  # The points are scaled because t-SNE computes in float32.
    start = "pca" if points.shape[1] > 1 else "random"
    yield TSNE(perplexity=choose_perplexity(len(points)), init=start, random_state=0).fit_transform(points)
