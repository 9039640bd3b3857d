"""The exact neighbour search, against scikit-learn's."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from engine.methods.neighbours.exact import find_nearest
from tests.benchmarks.timing import head, line, side_by_side

NEIGHBOUR_COUNT = 10
MAX_TREE_COMPONENTS = 15  # Above this number of components, scikit-learn itself chooses brute force.


def measure(inputs):
    """The 10 nearest neighbours of every digit, against scikit-learn's `NearestNeighbors`."""
    images, _ = inputs.digits()
    all_scores = PCA(150, random_state=0).fit_transform(images.reshape(len(images), -1) / 255)
    head(
        "samples x components",
        "EigenLens",
        "scikit-learn",
        "its faster algorithm",
        "ratio",
        "same neighbours",
    )
    for component_count in (10, 50, 150):
        scores = np.ascontiguousarray(all_scores[:, :component_count])
        algorithms = ["brute", "kd_tree"] if component_count <= MAX_TREE_COMPONENTS else ["brute"]
        (ours, *peer_times), ((indices, distances), *peer_results) = side_by_side(
            partial(find_nearest, scores, None, "euclidean", NEIGHBOUR_COUNT),
            *(partial(_search_with_scikit_learn, scores, algorithm) for algorithm in algorithms),
            rounds=inputs.rounds(3),
        )
        theirs, algorithm = min(zip(peer_times, algorithms, strict=True))
        expected_distances, expected_indices = peer_results[0]
        np.testing.assert_allclose(distances, expected_distances, atol=1e-6)
        agreement = np.mean(indices == expected_indices)
        assert agreement > 0.9999, agreement  # Two neighbours at the same distance may come in either order.
        line(
            f"{len(scores):,} x {component_count}",
            f"{ours:.2f} s",
            f"{theirs:.2f} s",
            f"`{algorithm}`",
            f"{theirs / ours:.1f}x",
            f"{agreement:.2%}",
        )


def _search_with_scikit_learn(scores, algorithm):
    return (
        NearestNeighbors(n_neighbors=NEIGHBOUR_COUNT, algorithm=algorithm, n_jobs=-1).fit(scores).kneighbors()
    )
