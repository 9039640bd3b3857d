"""Normalising, aligning and regions."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from engine.analysis.reconstruction import reconstruct
from engine.core.dataset import Dataset
from engine.core.setting_types import Region
from engine.errors import InputError
from engine.features.alignment import find_whole_pixel_shifts, standardise_images
from engine.features.preparation import prepare
from engine.pipeline import analyse, run
from engine.settings import Settings
from tests.drawn import neighbour_accuracy


def analyse_pixels(pixels, **settings):
    dataset = Dataset("set", pixels, tuple(f"{index}.png" for index in range(len(pixels))))
    return analyse(Settings("set", labels="none", **settings), dataset=dataset)


@pytest.mark.parametrize("count", [20, 1500], ids=["gram", "covariance"])
def test_normalising_gives_zero_means_and_unit_rms_and_can_be_undone(count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 20, 19, 3), np.uint8)
    x = pixels - pixels.mean(axis=(1, 2), keepdims=True)
    x = (x / np.sqrt(np.square(x).mean(axis=(1, 2, 3), keepdims=True))).reshape(count, -1)
    analysis = analyse_pixels(pixels, normalize=True)
    np.testing.assert_allclose(
        analysis.model.spectrum.eigenvalues[:10], PCA().fit(x).explained_variance_[:10]
    )
    np.testing.assert_allclose(
        reconstruct(analysis, 3, analysis.model.n_eigenvalues).rebuilt, pixels[3] / 255, atol=1e-9
    )
    assert reconstruct(analysis, 3, analysis.k).rmse == pytest.approx(analysis.errors[3])


def test_a_blank_image_survives_normalising_and_aligning():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    pixels[2] = 77
    samples = analyse_pixels(pixels, normalize=True, align=True).inputs
    np.testing.assert_allclose(samples.values([2]), 0, atol=1e-12)


def test_aligning_undoes_shifts_and_treats_new_images_alike():
    random = np.random.default_rng(0)
    shape = np.pad(ndimage.gaussian_filter(random.random((16, 20)), 1) * 255, 12).astype(np.uint8)
    moves = random.integers(-5, 6, (30, 2))
    pixels = np.array([np.roll(shape, move, (0, 1)) for move in moves])
    settings = Settings("set", align=True)
    samples = prepare(pixels, None, settings)
    assert np.ptp(samples.shifts + moves, axis=0).max() <= 0.1
    assert np.array_equal(prepare(pixels[:1], None, settings, training=samples).pixels[0], samples.pixels[0])


def test_aligning_is_finer_than_a_pixel():
    random = np.random.default_rng(0)
    shape = np.pad(ndimage.gaussian_filter(random.random((50, 110)) ** 4, 2), 16)
    moves = random.uniform(-5, 5, (20, 2))
    pixels = np.array([ndimage.shift(ndimage.gaussian_filter(shape, 1), move) for move in moves])
    samples = prepare(pixels, None, Settings("set", align=True))
    assert np.ptp(samples.shifts + moves, axis=0).max() <= 0.35
    assert samples.pixels.std(axis=0).max() < 0.1 * pixels.std(axis=0).max()


def test_side_light_and_shadows_barely_change_the_alignment_of_faces(data):
    faces = analyse(Settings(str(data / "orl"))).dataset.pixels[1::2]
    random = np.random.default_rng(2027)
    y, x = np.mgrid[-1:1:112j, -1:1:92j]
    sides = random.choice((-1, 1), (200, 1, 1))
    shadow_edges = sides * x + 0.25 * np.exp(-(y**2) / 0.05) + random.uniform(-0.2, 0.4, (200, 1, 1))
    lit = (faces * (1 + 0.6 * sides * x) / 1.6 * (0.12 + 0.88 / (1 + np.exp(-shadow_edges / 0.05)))).astype(
        np.uint8
    )
    even, shadowed = (prepare(one, None, Settings(align=True)).shifts for one in (faces, lit))
    shift_errors = np.hypot(*(shadowed - even).T)
    plain = np.hypot(
        *np.subtract(
            *(
                find_whole_pixel_shifts(standardise_images(one), standardise_images(one).mean(axis=0))
                for one in (faces, lit)
            )
        ).T
    )
    print("50% and 90%:", np.quantile(shift_errors, (0.5, 0.9)), "by shades:", np.median(plain))
    assert np.median(shift_errors) < 2 and np.quantile(shift_errors, 0.9) < 6 < np.median(plain)


@pytest.mark.parametrize("count", [20, 200], ids=["gram", "covariance"])
@pytest.mark.parametrize("shape", ["rect", "ellipse"])
def test_a_region_limits_the_analysis_to_its_pixels(shape, count):
    pixels = np.random.default_rng(0).integers(0, 256, (count, 12, 14), np.uint8)
    analysis = analyse_pixels(pixels, region=Region(shape, 2, 3, 9, 5))
    rows, columns = np.mgrid[:12, :14]
    inside = (abs(columns - 6) <= 4) & (abs(rows - 5) <= 2)
    if shape == "ellipse":
        inside &= ((columns - 6) / 4.5) ** 2 + ((rows - 5) / 2.5) ** 2 <= 1
    expected = PCA().fit(pixels[:, inside] / 255).explained_variance_[: count - 1]
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected)
    assert np.array_equal(np.isnan(reconstruct(analysis, 0, analysis.k).rebuilt), ~inside)


def test_a_region_outside_the_images_is_refused():
    with pytest.raises(InputError, match="analysed at 14x12"):
        analyse_pixels(np.zeros((3, 12, 14), np.uint8), region=Region("rect", 10, 0, 5, 5))


def test_photographs_of_hands_separate_by_gesture(data):
    analysis = run(Settings(str(data / "hands"), size="96x64", normalize=True, align=True))
    classes = analysis.classes.codes
    assert neighbour_accuracy(analysis.scores[:, :2], classes) >= 0.70
    assert neighbour_accuracy(analysis.scores, classes) >= 0.95
    assert adjusted_rand_score(classes, analysis.clustering.clusters.codes) >= 0.45


def test_normalising_and_aligning_restore_recognition_of_shifted_and_dimmed_faces(data):
    faces = analyse(Settings(str(data / "orl")))
    random = np.random.default_rng(0)
    moved = [
        ndimage.shift(face, random.integers(-10, 11, 2), order=0, mode="nearest")
        for face in faces.dataset.pixels
    ]
    pixels = (moved * random.uniform(0.6, 1, (400, 1, 1))).astype(np.uint8)
    assert neighbour_accuracy(analyse_pixels(pixels).scores, faces.classes.codes) < 0.7
    assert (
        neighbour_accuracy(analyse_pixels(pixels, normalize=True, align=True).scores, faces.classes.codes)
        >= 0.95
    )


def test_changing_the_rest_of_the_preparation_keeps_the_alignment():
    first = analyse(Settings("example:hands", align=True, normalize=True))
    settings = Settings("example:hands", align=True, region=Region("rect", 5, 5, 40, 40))
    later = analyse(settings, first)
    from_scratch = analyse(settings)
    assert later.inputs.pixels is first.inputs.pixels
    np.testing.assert_array_equal(later.model.spectrum.eigenvalues, from_scratch.model.spectrum.eigenvalues)
