import numpy as np
import pytest
from scipy.spatial.distance import cdist

from engine.methods.search import nearest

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
def test_it_equals_the_plain_computation(name, count):
    points = SETS[name]
    matrix = cdist(points, points)
    np.fill_diagonal(matrix, np.inf)
    indices, distances = nearest(points, None, "euclidean", count)
    np.testing.assert_allclose(distances, np.sort(matrix)[:, : min(count, len(points) - 1)], rtol=1e-9)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), rtol=1e-9)
    assert all(len(set(row)) == len(row) for row in indices.tolist())


def test_the_sum_of_column_distances():
    known, asked = np.split(np.random.default_rng(1).normal(size=(2400, 3, 5, 2)), [2100])
    matrix = sum(cdist(asked[:, j].reshape(300, -1), known[:, j].reshape(2100, -1)) for j in range(3))
    indices, distances = nearest(known, asked, "columns", 3)
    assert np.array_equal(indices, np.argsort(matrix)[:, :3])
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :3])
