"""t-SNE, by scikit-learn. It cannot be cancelled and holds the GIL, so it runs in a child process."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from engine.core.dataset import Array
from engine.core.processes import ChildDiedError, ChildProcess
from engine.core.progress import Progress
from engine.errors import InputError
from engine.methods.neighbours.exact import find_nearest

MAX_TSNE_SAMPLES = 5_000
"""The most samples that t-SNE places. Each of the others is put beside its nearest among them."""
STAGE = "Making the map"


def choose_perplexity(count: int) -> float:
    return min(30, (min(count, MAX_TSNE_SAMPLES) - 1) / 3)


def embed_with_tsne(features: Array, progress: Progress) -> Array:
    """(N, 2) for features (N, ...), always the same."""
    points, random = features.reshape(len(features), -1), np.random.default_rng(0)
    order = random.permutation(len(points))
    some, others, places = (
        np.sort(order[:MAX_TSNE_SAMPLES]),
        np.sort(order[MAX_TSNE_SAMPLES:]),
        np.empty((len(points), 2)),
    )
    try:
        with closing(ChildProcess(__name__)) as child:
            [places[some]] = child.wait_for(lambda: progress(STAGE, 0, 0), _run_tsne, points[some])
    except ChildDiedError as error:
        raise InputError("Making the map was stopped, perhaps for lack of memory. Try a lower k.") from error
    if len(others):
        near = places[some][find_nearest(points[some], points[others], "euclidean", 3, progress, STAGE)[0]]
        # Towards the next two only if they are close by, so that no sample lands between two groups.
        gaps = near[:, 1:] - near[:, :1]
        close = np.linalg.norm(gaps, axis=2, keepdims=True) < 0.05 * np.ptp(places[some])
        places[others] = near[:, 0] + (gaps * close).sum(axis=1) / 4
    return places


def _run_tsne(points: Array) -> Iterator[Array]:
    from sklearn.manifold import TSNE

    points = points / (np.abs(points).max() or 1)  # it computes in float32
    start = "pca" if points.shape[1] > 1 else "random"
    yield TSNE(perplexity=choose_perplexity(len(points)), init=start, random_state=0).fit_transform(points)
