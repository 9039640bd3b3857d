"""Class separation, sweeps, the probe, the score editor, cluster summaries and confound hints."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import f_oneway
from sklearn.decomposition import PCA

from engine.analysis.clustering.cluster_summaries import summarise_clusters
from engine.analysis.components.inverse_map import ScatterPlane
from engine.analysis.components.one_component import compute_sweep, find_class_separation
from engine.analysis.components.score_editor import ScoreEditor
from engine.analysis.guidance.confounds import find_hints
from engine.analysis.nearest_neighbours import find_sample_neighbours
from engine.analysis.reconstruction import reconstruct
from engine.core.setting_types import Region
from engine.features.alignment import shift_images
from tests.made import without_originals

METHOD_SETTINGS = [{}, {"method": "2dpca"}, {"method": "2d2pca"}, {"method": "2dpca", "distance": "columns"}]


@pytest.fixture(scope="module")
def small_set(clothes):
    return clothes[0][::5], clothes[1][::5]


@pytest.mark.parametrize("kind", METHOD_SETTINGS)
def test_between_class_shares_match_an_anova(analysed, small_set, kind):
    classes = np.where(np.arange(100) % 10 == 0, "", small_set[1])
    analysis = analysed(small_set[0], classes, **kind)
    f = f_oneway(*(analysis.coordinates.points[classes == name] for name in set(small_set[1]))).statistic
    found = find_class_separation(analysis)
    assert found.shares == pytest.approx(4 * f / (4 * f + 85))
    assert found.best_pair == tuple(np.argsort(-f)[:2])


def test_no_separation_without_classes_to_compare(analysed, small_set):
    for classes in (None, ["a"] * 100, range(100)):
        assert find_class_separation(analysed(small_set[0], classes)) is None


def test_sweep_probe_and_sliders_agree_with_scikit_learn(analysed, small_set):
    analysis = analysed(small_set[0], k=(4,))
    reference = PCA(4, svd_solver="full")
    scores = reference.fit_transform(small_set[0].reshape(100, -1) / 255)

    def image(point):
        return pytest.approx(reference.inverse_transform([point]).reshape(28, 28), abs=1e-8)

    swept = compute_sweep(analysis, 1)
    assert swept.images[0] == image([0, -3 * reference.explained_variance_[1] ** 0.5, 0, 0])
    assert (swept.lowest[0], swept.highest[0]) == (scores[:, 1].argmin(), scores[:, 1].argmax())
    plane = ScatterPlane.of(analysis, 2, 0)
    assert plane.image_at(analysis, (1.5, -2)) == image([-2, 0, 1.5, 0])
    assert plane.nearest((1.5, -2)) == cdist([[1.5, -2]], scores[:, [2, 0]]).argmin()
    assert ScoreEditor.of(analysis, 7).image_for(np.array([1, 2, 3, 4])) == image([1, 2, 3, 4])


@pytest.mark.parametrize("method", ["2dpca", "2d2pca"])
def test_a_probed_image_projects_back_to_its_point(analysed, small_set, method):
    analysis = analysed(small_set[0], method=method)
    image = ScatterPlane.of(analysis, 0, 2).image_at(analysis, (1.5, -2))
    point = analysis.coordinates.transform(analysis.model.project(image.reshape(1, -1), analysis.k))[0]
    assert point[:4] == pytest.approx([1.5, 0, -2, 0], abs=1e-8)


@pytest.mark.parametrize("kind", METHOD_SETTINGS)
def test_untouched_sliders_give_the_reconstruction(analysed, small_set, kind):
    analysis = analysed(small_set[0], normalize=True, region=Region("ellipse", 2, 2, 24, 24), **kind)
    editor = ScoreEditor.of(analysis, 3)
    np.testing.assert_allclose(editor.image_for(editor.scores), reconstruct(analysis, 3, analysis.k).rebuilt)


def test_two_rows_have_one_axis(analysed):
    analysis = analysed(np.array([[0.0, 0], [2, 0]]))
    assert ScatterPlane.of(analysis, 0, 1).image_at(analysis, (0.5, 9)) == pytest.approx([1.5, 0])
    assert compute_sweep(analysis, 1).images == pytest.approx(np.tile([1, 0], (7, 1)))
    assert find_sample_neighbours(analysis, 0).samples.tolist() == [1]


def test_neighbours_and_cluster_summaries_match_a_direct_computation(analysed, small_set):
    analysis = analysed(*small_set, linkage="ward")
    distances = cdist(analysis.scores, analysis.scores)[9]
    found = find_sample_neighbours(analysis, 9, 5)
    assert np.array_equal(found.samples, np.argsort(distances)[1:6])
    assert found.distances == pytest.approx(distances[found.samples])
    summaries = summarise_clusters(analysis)
    assert sorted(np.concatenate([summary.members for summary in summaries])) == list(range(100))
    for summary in summaries:
        assert summary.mean == pytest.approx(small_set[0][summary.members].mean(axis=0) / 255)
        assert dict(summary.classes) == dict(
            zip(*np.unique(small_set[1][summary.members], return_counts=True), strict=True)
        )


def remedies(analysis):
    return {hint.remedy for hint in find_hints(analysis)}


def test_hints_name_the_confound_planted_in_synthetic_images(analysed):
    random = np.random.default_rng(0)
    (y, x) = np.mgrid[-16:16, -16:16]
    blobs = 0.3 + 0.5 * np.exp(-(x**2 + y**2) / 50) + random.normal(0, 0.02, (80, 32, 32))
    lit = blobs * random.uniform(0.5, 1, (80, 1, 1))
    moved = shift_images(blobs, random.integers(-4, 5, (80, 2)))
    assert remedies(analysed(blobs)) == set()
    assert remedies(analysed(lit)) == {"normalize"}
    assert remedies(analysed(moved, method="2dpca")) == {"align"}
    assert remedies(analysed(lit, normalize=True)) == remedies(analysed(moved, align=True)) == set()
    assert remedies(analysed(lit[:5])) == remedies(without_originals(analysed(lit))) == set()
    assert remedies(analysed(lit[:, 0])) == set()


def test_hints_suggest_the_expected_remedies_for_public_sets(analysed, hands, orl, digits):
    assert remedies(analysed(hands[0])) == {"normalize", "align"}
    assert remedies(analysed(hands[0], normalize=True, align=True)) == set()
    random = np.random.default_rng(0)
    assert "normalize" in remedies(analysed((orl[0] * random.uniform(0.6, 1, (400, 1, 1))).astype(np.uint8)))
    assert "align" in remedies(analysed(shift_images(orl[0], random.integers(-10, 11, (400, 2)))))
    assert remedies(analysed(orl[0])) == remedies(analysed(digits[0][:1000])) == set()
