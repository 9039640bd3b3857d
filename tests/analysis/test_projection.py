from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.decomposition import PCA

from engine.analysis.new_samples import calibration
from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project, project_dataset
from engine.analysis.reconstruction import reconstruct
from engine.core.dataset import Dataset, SavedThumbnails
from engine.core.progress import silent
from engine.core.setting_types import Region
from engine.errors import InputError
from engine.sources.identity.checksums import compute_identities

PREPARED = {"align": True, "normalize": True, "region": Region("ellipse", 1, 2, 26, 24)}


def project_pixels(analysis, pixels, limits=None):
    dataset = Dataset("new", np.asarray(pixels), tuple(f"new#{index}" for index in range(len(pixels))))
    return project_dataset(analysis, dataset, limits or calibrate(analysis))


@pytest.mark.parametrize("prepared", [{}, PREPARED])
@pytest.mark.parametrize("kind", [{}, {"method": "2d2pca"}, {"method": "2dpca", "distance": "columns"}])
def test_a_training_image_gets_its_own_scores_without_the_originals(
    analysed, clothes, tmp_path, kind, prepared
):
    pixels, classes, some = clothes[0][::5], clothes[1][::5], [3, 40, 99]
    for sample in some:
        Image.fromarray(pixels[sample]).save(tmp_path / f"{sample}.png")
    analysis = analysed(pixels, classes, **kind, **prepared)
    limits, lost = calibrate(analysis), np.zeros_like(pixels)
    hidden = replace(analysis.inputs, pixels=lost)
    saved = replace(analysis, dataset=replace(analysis.dataset, pixels=lost), images=hidden, inputs=hidden)
    identities = compute_identities(analysis.dataset, analysis.settings, silent)
    saved = replace(saved, dataset=replace(saved.dataset, saved_thumbnails=SavedThumbnails(identities, lost)))
    result = project(saved, str(tmp_path), limits)
    np.testing.assert_allclose(result.scores, analysis.scores[some], atol=1e-8)
    np.testing.assert_allclose(result.points, analysis.coordinates.points[some], atol=1e-6)
    assert result.nearest[:, 0].tolist() == some and result.predicted.texts() == list(classes[some])
    assert result.residuals == pytest.approx(analysis.errors[some])
    np.testing.assert_allclose(
        result.reconstruct(1).rebuilt, reconstruct(analysis, 40, analysis.k).rebuilt, atol=1e-8
    )
    with pytest.raises(InputError, match="original images"):
        calibrate(saved)


def test_new_images_agree_with_scikit_learn(analysed, clothes):
    values = clothes[0].reshape(500, -1) / 255
    reference = PCA(9, svd_solver="full").fit(values[::2])
    scores, result = (
        reference.transform(values[1::2]),
        project_pixels(analysed(clothes[0][::2], k=(9,)), clothes[0][1::2]),
    )
    assert result.scores == pytest.approx(scores)
    assert result.t2 == pytest.approx((scores**2 / reference.explained_variance_).sum(axis=1))
    assert result.unusual.mean() <= 0.1 and set(result.predicted.texts()) == {""}


def test_blank_and_noise_images_are_flagged_among_clothes(analysed, clothes):
    noise = np.random.default_rng(0).integers(0, 256, (28, 28), np.uint8)
    result = project_pixels(analysed(*clothes), [noise * 0, noise * 0 + 255, noise, noise // 64 + 70])
    assert result.unusual.all() and "blank" in result.novelty.reason(0)


@pytest.mark.parametrize("unseen", ["pictures", "people"])
@pytest.mark.parametrize("settings", [{}, {"method": "2dpca"}, {"normalize": True, "align": True}])
def test_unseen_faces_pass_and_other_images_are_flagged(analysed, orl, hands, clothes, unseen, settings):
    train = np.arange(400) % 10 < 5 if unseen == "pictures" else np.arange(400) // 10 % 2 == 0
    analysis = analysed(orl[0][train], orl[1][train], **settings)
    limits, random = calibrate(analysis), np.random.default_rng(0)
    # The expected rate is 5%, and two more flagged people are allowed.
    assert project_pixels(analysis, orl[0][~train], limits).unusual.mean() <= 0.15
    made = [np.full((112, 92), level) for level in (0, 110, 255)]
    made += [random.integers(0, 256, (112, 92)), random.normal(110, 3, (112, 92))]
    assert project_pixels(analysis, np.array(made).astype(np.uint8), limits).unusual.all()
    for pictures in (hands[0][::6], clothes[0][::8]):
        fitted = [ImageOps.fit(Image.fromarray(one).convert("L"), (92, 112)) for one in pictures]
        assert project_pixels(analysis, fitted, limits).unusual.mean() >= (
            0.9 if "align" in settings else 0.98
        )


@pytest.mark.parametrize("threshold", [0.8, 1])
def test_new_rows_of_a_table_are_flagged_and_classified(analysed, threshold):
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 300)
    table = np.column_stack([x, 0.8 * x + random.normal(0, 0.02, 300)])
    classes = np.where(x < 0.1, "low", np.where(x > 0.9, "high", ""))
    analysis = analysed(table[:200], classes[:200], threshold=threshold)
    assert project_pixels(analysis, table[200:]).unusual.mean() <= 0.1
    result = project_pixels(analysis, [[0.3, 0.24], [0.5, 0.9], [5, 4]])
    assert result.unusual.tolist() == [False, True, True]
    assert result.predicted.texts() == ["low", "high", "high"]


@pytest.mark.parametrize("method", ["pca", "2dpca", "2d2pca"])
@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_tiny_set_flags_nothing_and_says_why(analysed, clothes, method, count):
    analysis = analysed(clothes[0][:count], "abcdef"[:count], method=method)
    noise = np.random.default_rng(0).integers(0, 2, (28, 28), np.uint8) * 255
    result = project_pixels(analysis, [clothes[0][0], noise])
    assert not result.unusual.any() and result.novelty.reason(1).startswith("Too few known samples to tell")


def test_a_face_among_clothes_is_flagged_with_its_measure_and_limit(analysed, clothes, orl):
    faces = [ImageOps.fit(Image.fromarray(one), (28, 28)) for one in orl[0][::10]]
    found = project_pixels(analysed(*clothes), faces).novelty
    assert found.unusual.mean() >= 0.95 and found.values[0] > found.limits[0]
    assert f"limit {found.limits[0]:.3g}; p = {found.p[0]:.3f}" in found.reason(0)


def test_a_small_defect_in_a_part_is_flagged_and_the_rate_can_be_set(analysed):
    random, (down, across) = np.random.default_rng(0), np.indices((64, 64))
    x, y, light = random.normal((32, 32, 150), (0.7, 0.7, 10), (460, 3)).T[..., None, None]
    ring = np.clip(8 - np.abs(np.hypot(across - x, down - y) - 18), 0, 1)
    parts = (30 + light * ring + random.normal(0, 6, ring.shape)).clip(0, 255).astype(np.uint8)
    parts[-20:, 12:15, 30:34] = 60
    analysis = analysed(parts[:140])
    new = project_pixels(analysis, parts[140:])
    assert new.unusual[-20:].all() and new.novelty.reason(319).startswith("One part of it")
    assert new.novelty.reason(int(new.novelty.p.argmax())).startswith("Not flagged, which does not show")
    for rate in (0.02, 0.2):
        flagged = project_dataset(analysis, new.dataset, calibrate(analysis), rate=rate).unusual
        assert flagged[:-20].mean() == pytest.approx(rate, abs=0.02 + rate / 3) and flagged[-20:].all()


@pytest.mark.parametrize("prepared", [{}, {"normalize": True, "region": Region("ellipse", 1, 2, 26, 24)}])
@pytest.mark.parametrize("colour", [False, True])
def test_gram_cross_validation_agrees_with_fitting_each_fold(
    analysed, clothes, monkeypatch, prepared, colour
):
    pixels = np.stack([clothes[0][at::8][:60] for at in range(3)], axis=-1) if colour else clothes[0][::8]
    analysis = analysed(pixels, **prepared)
    assert calibration.can_use_gram(analysis.model, analysis.inputs)
    mixed = calibrate(analysis)
    monkeypatch.setattr(calibration, "can_use_gram", lambda *_: False)
    np.testing.assert_allclose(mixed.held_out, calibrate(analysis).held_out, rtol=1e-4)


def test_copies_of_known_samples_are_not_flagged_for_their_scores(analysed):
    pixels = np.random.default_rng(0).normal(128, 20, (80, 30, 30)).astype(np.uint8)
    analysis = analysed(pixels)
    found = project_pixels(analysis, pixels).novelty
    assert np.mean(found.unusual & (found.measure == 1)) <= 0.1
