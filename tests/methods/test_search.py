"""The nearest-neighbour search is compared with a brute-force search."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from engine.core.progress import silent
from engine.methods.neighbours import exact
from engine.methods.neighbours import lists as neighbour_lists
from engine.methods.neighbours.exact import find_nearest
from engine.methods.neighbours.lists import NeighbourLists

RANDOM = np.random.default_rng(0)
SETS = {
    "plain": RANDOM.normal(size=(2500, 12)),
    "one column": RANDOM.normal(size=(2500, 1)),
    "millions beside millionths": RANDOM.normal(size=(1500, 3)) * [1e6, 1, 1e-6],
    "beyond float32": RANDOM.normal(size=(1500, 3)) * 1e60,
    "tight and far from zero": RANDOM.normal(size=(1100, 4)) * 1e-6 + 1,
    "many copies": RANDOM.integers(0, 4, (2500, 3)).astype(float),
    "two": np.array([[0.0], [1.0]]),
}


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("count", [1, 7])
def test_the_search_equals_brute_force(name, count):
    points = SETS[name]
    matrix = cdist(points, points)
    np.fill_diagonal(matrix, np.inf)
    indices, distances = find_nearest(points, None, "euclidean", count)
    np.testing.assert_allclose(distances, np.sort(matrix)[:, : min(count, len(points) - 1)], rtol=1e-9)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), rtol=1e-9)
    assert all(len(set(row)) == len(row) for row in indices.tolist())


def test_the_search_by_column_distances_equals_brute_force():
    references, queries = np.split(np.random.default_rng(1).normal(size=(2400, 3, 5, 2)), [2100])
    matrix = sum(cdist(queries[:, j].reshape(300, -1), references[:, j].reshape(2100, -1)) for j in range(3))
    indices, distances = find_nearest(references, queries, "columns", 3)
    assert np.array_equal(indices, np.argsort(matrix)[:, :3])
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :3])


def clustered(count, width, seed=0):
    """Return points in 30 clusters, whose spectrum decays like the spectrum of images."""
    random = np.random.default_rng(seed)
    centres = 3 * np.random.default_rng(9).normal(size=(30, width))
    return (centres[random.integers(0, 30, count)] + random.normal(size=(count, width))) / np.arange(
        1, width + 1
    )


LARGE = {
    "clusters": lambda: clustered(2500, 12),
    "wide enough to be reduced": lambda: clustered(2500, 80),
    "wide noise": lambda: np.random.default_rng(0).normal(size=(2500, 80)),
    "wide noise beside one large column": lambda: (
        np.random.default_rng(0).normal(size=(2500, 80)) * np.r_[40, np.ones(79)]
    ),
    "mostly one point": lambda: clustered(2500, 5) * (np.arange(2500) % 5 == 0)[:, None],
    "one outlier": lambda: np.r_[clustered(2499, 5), np.full((1, 5), 1e7)],
    **{name: (lambda name=name: SETS[name]) for name in SETS if name != "two"},
}


@pytest.fixture(params=[10**6, 100], ids=["in memory", "on disk"])
def cell_index(monkeypatch, request):
    monkeypatch.setattr("engine.core.lazy.MAX_IN_MEMORY_SAMPLES", request.param)
    monkeypatch.setattr(exact, "MIN_QUERIES_FOR_INDEX", 100)
    monkeypatch.setattr(exact, "MIN_REFERENCES_FOR_INDEX", 100)


@pytest.mark.parametrize("name", LARGE)
def test_the_indexed_search_equals_brute_force(cell_index, name):
    points = LARGE[name]()
    matrix = cdist(points, points)
    _, distances = find_nearest(points[300:], points[:300], "euclidean")
    np.testing.assert_allclose(distances[:, 0], matrix[:300, 300:].min(axis=1), rtol=1e-9)
    np.fill_diagonal(matrix, np.inf)
    indices, distances = find_nearest(points, None, "euclidean", 7)
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :7], rtol=1e-9)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), rtol=1e-9)
    assert all(len(set(row)) == len(row) for row in indices.tolist())


def test_the_indexed_search_by_column_distances_equals_brute_force(cell_index):
    references, queries = np.split(clustered(2400, 12).reshape(-1, 3, 4, 1), [2100])
    matrix = sum(cdist(queries[:, j, :, 0], references[:, j, :, 0]) for j in range(3))
    assert np.array_equal(find_nearest(references, queries, "columns", 3)[0], np.argsort(matrix)[:, :3])


def test_the_index_skips_most_pairs(monkeypatch):
    pairs = []
    bounds = exact._QueryBlock._bounds
    monkeypatch.setattr(
        exact._QueryBlock,
        "_bounds",
        lambda *arguments: pairs.append((result := bounds(*arguments)).size) or result,
    )
    find_nearest(clustered(10_000, 12), None, "euclidean", 4)
    assert sum(pairs) < 0.2 * 10_000**2


@pytest.mark.parametrize(("moved", "most_searched"), [(0, 0.02), (1e-4, 0.02), (3e-3, 0.25), (0.1, 1)])
def test_lists_that_are_reused_after_an_exclusion_are_exact(monkeypatch, moved, most_searched):
    random = np.random.default_rng(1)
    points = clustered(1500, 8)
    lists = NeighbourLists(5)
    searched = [0]
    lists.find(np.arange(1500), points, "euclidean", silent, "")
    monkeypatch.setattr(
        neighbour_lists,
        "find_nearest",
        lambda references, queries, *more: (
            searched.append(len(references if queries is None else queries))
            or find_nearest(references, queries, *more)
        ),
    )
    kept = np.sort(random.permutation(1500)[:1440])
    rotation = np.linalg.qr(random.normal(size=(8, 8)))[0]
    refitted = points[kept] @ rotation + 5 + random.normal(0, moved, (1440, 8))
    indices, distances = lists.find(kept, refitted, "euclidean", silent, "")
    matrix = cdist(refitted, refitted) + np.diag(np.full(1440, np.inf))
    assert np.array_equal(indices, np.argsort(matrix)[:, :5])
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :5], rtol=1e-9)
    assert sum(searched) <= most_searched * 1440
