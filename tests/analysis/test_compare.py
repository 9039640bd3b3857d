"""The comparison of methods at equal variance and at equal storage."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from engine.analysis.compare.fitting import CRITERIA, compare
from engine.errors import Cancelled, InputError
from tests.made import without_originals


@pytest.fixture(scope="module")
def small_set(clothes):
    return clothes[0][::5], clothes[1][::5]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("step", [1, 4])  # PCA uses the Gram matrix at step 1, and the covariance at step 4.
def test_each_rows_error_matches_its_reconstructions(analysed, small_set, normalize, step):
    comparison = compare(analysed(small_set[0][:, ::step, ::step], normalize=normalize))
    for basis, table in comparison.runs.items():
        rebuilt = [comparison.rebuild(sample, basis) for sample in range(len(small_set[0]))]
        errors = np.sqrt(
            np.mean([[np.mean(result.difference**2) for result in results] for results in rebuilt], axis=0)
        )
        assert [row.error for row in table.rows] == pytest.approx(errors, abs=1e-7)
        assert [row.ari for row in table.rows] == [None] * 3


def test_the_pca_row_agrees_with_scikit_learn(analysed, small_set):
    pixels, classes = small_set
    row = compare(analysed(pixels, classes, linkage="ward")).runs["variance"].rows[0]
    reference = PCA(0.8, svd_solver="full")
    scores = reference.fit_transform(pixels.reshape(len(pixels), -1) / 255)
    assert row.k == (reference.n_components_,)
    assert row.variance == pytest.approx(reference.explained_variance_ratio_.sum())
    assert row.basis == reference.components_.size + 784
    assert row.matrix_sizes_text == "100×100"
    assert row.ari == pytest.approx(
        adjusted_rand_score(classes, fcluster(linkage(scores, "ward"), 5, "maxclust"))
    )


def test_each_criterion_holds_its_quantity_equal(analysed, small_set):
    comparison = compare(analysed(small_set[0]))
    assert list(comparison.runs) == list(CRITERIA)
    assert all(0.8 <= row.variance < 0.85 for row in comparison.runs["variance"].rows)
    # PCA needs fewer than the 28 numbers of one 2DPCA axis, so the budget rises to that.
    assert comparison.runs["variance"].rows[0].per_image < 28
    pca, one_side, two_sides = (row.per_image for row in comparison.runs["storage"].rows)
    assert pca == one_side == 28 and 24 <= two_sides <= 28
    totals = [row.total for row in comparison.runs["total"].rows]
    assert max(totals) == totals[1] and min(totals) > 0.9 * totals[1]
    for curve in comparison.curves:
        assert np.all(np.diff(curve.per_image) > 0) and np.all(np.diff(curve.errors) < 0)
        assert curve.errors[-1] < 1e-6


def test_a_k_set_by_hand_sets_the_variance(analysed, small_set):
    for method, index in (("pca", 0), ("2dpca", 1)):
        assert compare(analysed(small_set[0], method=method, k=(3,))).runs["variance"].rows[index].k == (3,)


@pytest.mark.parametrize("threshold", [0.8, 1])
def test_a_set_of_two_colour_images_can_be_compared(analysed, threshold):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 5, 3), np.uint8)
    comparison = compare(analysed(pixels, "ab", linkage="ward", threshold=threshold))
    assert "PCA has no more components" in comparison.runs["storage"].rule
    assert comparison.rebuild(1, "storage")[0].rebuilt == pytest.approx(pixels[1] / 255)


def test_compare_refuses_unsuitable_sets_and_can_be_cancelled(analysed, small_set):
    with pytest.raises(InputError, match="table"):
        compare(analysed(np.eye(3)))
    with pytest.raises(InputError, match="original images"):
        compare(without_originals(analysed(small_set[0])))

    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        compare(analysed(small_set[0]), cancel)
