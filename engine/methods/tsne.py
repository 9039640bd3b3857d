"""t-SNE, by scikit-learn. It cannot be cancelled and holds the GIL, so it runs in a child process."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from engine.core.dataset import Array
from engine.core.processes import Child, ChildDied
from engine.core.progress import Progress
from engine.errors import InputError
from engine.methods.neighbours.exact import nearest

MAPPED = 5_000
"""The most samples that t-SNE places. Each of the others is put beside its nearest among them."""
STAGE = "Making the map"


def perplexity_for(count: int) -> float:
    return min(30, (min(count, MAPPED) - 1) / 3)


def embedded(features: Array, progress: Progress) -> Array:
    """(N, 2) for features (N, ...), always the same."""
    points, random = features.reshape(len(features), -1), np.random.default_rng(0)
    order = random.permutation(len(points))
    some, others, places = np.sort(order[:MAPPED]), np.sort(order[MAPPED:]), np.empty((len(points), 2))
    try:
        with closing(Child(__name__)) as child:
            [places[some]] = child.wait_for(lambda: progress(STAGE, 0, 0), _tsne, points[some])
    except ChildDied as error:
        raise InputError("Making the map was stopped, perhaps for lack of memory. Try a lower k.") from error
    if len(others):
        near = places[some][nearest(points[some], points[others], "euclidean", 3, progress, STAGE)[0]]
        # Towards the next two only if they are close by, so that no sample lands between two groups.
        gaps = near[:, 1:] - near[:, :1]
        close = np.linalg.norm(gaps, axis=2, keepdims=True) < 0.05 * np.ptp(places[some])
        places[others] = near[:, 0] + (gaps * close).sum(axis=1) / 4
    return places


def _tsne(points: Array) -> Iterator[Array]:
    from sklearn.manifold import TSNE

    points = points / (np.abs(points).max() or 1)  # it computes in float32
    start = "pca" if points.shape[1] > 1 else "random"
    yield TSNE(perplexity=perplexity_for(len(points)), init=start, random_state=0).fit_transform(points)
