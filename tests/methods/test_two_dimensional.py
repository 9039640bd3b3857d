"""2DPCA and (2D)²PCA are compared with their definitions, written as plain loops."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from engine.core.progress import silent
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.distances import pairwise_distances
from engine.methods.model import FitParams
from engine.pipeline import coordinates
from engine.pipeline.coordinates import compute_coordinates
from engine.settings import Settings


@pytest.fixture(params=[(9, 7), (9, 7, 3)], ids=["grey", "colour"])
def stored(request):
    return np.random.default_rng(0).integers(0, 256, (30, *request.param), np.uint8)


def fit_model(stored, method):
    model = fit(Samples(stored), FitParams(method, 0.8))
    return model.compute_components(Samples(stored), model.n_eigenvalues, silent)


def eigenpairs(matrices, count):
    values, vectors = np.linalg.eigh(sum(a.T @ a for a in matrices) / (count - 1))
    vectors = vectors[:, ::-1]
    return values[::-1], vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(len(values))])


def test_axes_and_scores_follow_the_definitions(stored):
    centred = (stored / 255 - stored.mean(axis=0) / 255).reshape(30, 9, 7, -1)
    planes = [image[:, :, channel] for image in centred for channel in range(centred.shape[3])]
    across, v = eigenpairs(planes, 30)
    down, u = eigenpairs([plane.T for plane in planes], 30)
    one = fit_model(stored, "2dpca")
    both = fit_model(stored, "2d2pca")
    np.testing.assert_allclose(one.spectrum.eigenvalues, across)
    np.testing.assert_allclose(both.spectra[0].eigenvalues, down)
    np.testing.assert_allclose(
        one.training_scores((3,))[4, :, :, -1].T, centred[4, :, :, -1] @ v[:, :3], atol=1e-12
    )
    expected = u[:, :2].T @ centred[4, :, :, -1] @ v[:, :3]
    np.testing.assert_allclose(both.training_scores((2, 3))[4, :, :, -1].T, expected, atol=1e-12)


@pytest.mark.parametrize("method", ["pca", "2dpca", "2d2pca"])
def test_all_components_rebuild_every_image(stored, method):
    model = fit_model(stored, method)
    np.testing.assert_allclose(model.rebuild(model.scores), stored.reshape(30, -1) / 255, atol=1e-12)
    k = model.choose_k(0.6)
    squared_errors = np.square(model.rebuild(model.training_scores(k)) - stored.reshape(30, -1) / 255).sum(
        axis=1
    )
    np.testing.assert_allclose(model.residuals(k), squared_errors)


@pytest.mark.parametrize("distance", ["euclidean", "columns"])
def test_the_scatter_is_the_classical_scaling_of_the_distances(stored, distance):
    model = fit_model(stored, "2dpca")
    scores = model.training_scores((3,))
    parts = [scores] if distance == "euclidean" else [scores[:, column] for column in range(3)]
    distances = sum(squareform(pdist(part.reshape(30, -1))) for part in parts)
    np.testing.assert_allclose(pairwise_distances(scores, distance), distances, atol=1e-12)
    centring = np.eye(30) - 1 / 30
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    found = compute_coordinates(model, (3,), Settings(distance=distance))
    np.testing.assert_allclose(
        abs(found.points[:, :2]), abs(vectors * np.sqrt(abs(values)))[:, :-3:-1], atol=1e-9
    )
    np.testing.assert_allclose(found.transform(scores), found.points, atol=1e-9)
    assert "Principal coordinates" in found.note


def test_a_large_set_is_scaled_by_landmarks_and_says_so(stored, monkeypatch):
    monkeypatch.setattr(coordinates, "MAX_LANDMARKS", 20)
    found = compute_coordinates(fit_model(stored, "2dpca"), (3,), Settings(distance="columns"))
    assert found.points.shape[0] == 30
    assert "20 landmarks" in found.note


def test_a_table_is_refused():
    with pytest.raises(InputError, match="needs images"):
        fit(Samples(np.eye(4)), FitParams("2dpca", 0.8))
