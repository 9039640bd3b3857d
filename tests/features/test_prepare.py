"""Normalising, aligning and regions."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from engine.analysis.reconstruction import reconstruct
from engine.core.dataset import Dataset
from engine.core.values import Region
from engine.errors import InputError
from engine.features.prepare import prepare
from engine.pipeline import analyse, run
from engine.settings import Settings


def analysed(pixels, **settings):
    dataset = Dataset("set", pixels, tuple(f"{index}.png" for index in range(len(pixels))))
    return analyse(Settings("set", labels="none", **settings), dataset=dataset)


def neighbour_accuracy(points, classes):
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    return np.mean(classes[distances.argmin(axis=1)] == classes)


@pytest.mark.parametrize("count", [20, 1500], ids=["gram", "covariance"])
def test_normalising_gives_zero_means_and_unit_rms_and_rebuilds_pictures(count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 20, 19, 3), np.uint8)
    x = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    x = (x / np.sqrt(np.square(x).mean(axis=(1, 2, 3), keepdims=True))).reshape(count, -1)
    analysis = analysed(pixels, normalize=True)
    np.testing.assert_allclose(
        analysis.model.spectrum.eigenvalues[:10], PCA().fit(x).explained_variance_[:10]
    )
    np.testing.assert_allclose(
        reconstruct(analysis, 3, analysis.model.computed).rebuilt, pixels[3] / 255, atol=1e-9
    )
    assert reconstruct(analysis, 3, analysis.k).rmse == pytest.approx(analysis.errors[3])


def test_a_blank_image_survives_normalising_and_aligning():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    pixels[2] = 77
    samples = analysed(pixels, normalize=True, align=True).samples
    np.testing.assert_allclose(samples.values([2]), 0, atol=1e-12)


def test_aligning_undoes_shifts_and_treats_new_images_alike():
    random = np.random.default_rng(0)
    shape = np.pad(ndimage.gaussian_filter(random.random((16, 20)), 1) * 255, 12).astype(np.uint8)
    moves = random.integers(-5, 6, (30, 2))
    pixels = np.array([np.roll(shape, move, (0, 1)) for move in moves])
    settings = Settings("set", align=True)
    samples = prepare(pixels, None, settings)
    assert len(np.unique(samples.shifts + moves, axis=0)) == 1
    assert np.array_equal(
        prepare(pixels[:1], None, settings, reference=samples.reference).pixels[0], samples.pixels[5]
    )


@pytest.mark.parametrize("count", [20, 200], ids=["gram", "covariance"])
@pytest.mark.parametrize("shape", ["rect", "ellipse"])
def test_a_region_limits_the_analysis_to_its_pixels(shape, count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 12, 14), np.uint8)
    analysis = analysed(pixels, region=Region(shape, 2, 3, 9, 5))
    rows, columns = np.mgrid[:12, :14]
    inside = (abs(columns - 6) <= 4) & (abs(rows - 5) <= 2)
    if shape == "ellipse":
        inside &= ((columns - 6) / 4.5) ** 2 + ((rows - 5) / 2.5) ** 2 <= 1
    expected = PCA().fit(pixels[:, inside] / 255).explained_variance_[: count - 1]
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected)
    assert np.array_equal(np.isnan(reconstruct(analysis, 0, analysis.k).rebuilt), ~inside)


def test_a_region_outside_the_images_is_refused():
    with pytest.raises(InputError, match="analysed at 14x12"):
        analysed(np.zeros((3, 12, 14), np.uint8), region=Region("rect", 10, 0, 5, 5))


def test_photographs_of_hands_separate_by_gesture(data):
    analysis = run(Settings(str(data / "hands"), size="96x64", normalize=True, align=True))
    classes = analysis.classes.codes
    assert neighbour_accuracy(analysis.features[:, :2], classes) >= 0.70
    assert neighbour_accuracy(analysis.features, classes) >= 0.95
    assert adjusted_rand_score(classes, analysis.clustering.clusters.codes) >= 0.45


def test_shifted_and_dimmed_faces_are_recognised_again(data):
    faces, random = analyse(Settings(str(data / "orl"))), np.random.default_rng(0)
    moved = [
        ndimage.shift(face, random.integers(-10, 11, 2), order=0, mode="nearest")
        for face in faces.dataset.pixels
    ]
    pixels = (moved * random.uniform(0.6, 1, (400, 1, 1))).astype(np.uint8)
    assert neighbour_accuracy(analysed(pixels).features, faces.classes.codes) < 0.7
    assert (
        neighbour_accuracy(analysed(pixels, normalize=True, align=True).features, faces.classes.codes) >= 0.95
    )


def test_changing_the_rest_of_the_preparation_keeps_the_alignment():
    first = analyse(Settings("example:hands", align=True, normalize=True))
    settings = Settings("example:hands", align=True, region=Region("rect", 5, 5, 40, 40))
    later, afresh = analyse(settings, first), analyse(settings)
    assert later.samples.pixels is first.samples.pixels
    np.testing.assert_array_equal(later.model.spectrum.eigenvalues, afresh.model.spectrum.eigenvalues)
