import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from engine.analysis.options import View
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.quality.outliers import scores as outlier_scores
from engine.core.catalog import METHODS
from engine.core.progress import silent
from engine.core.setting_types import Region
from engine.errors import Cancelled
from engine.export.bundle import export_all
from engine.pipeline import analyse
from tests.drawn import jpeg
from tests.made import without_originals


def sample_digits(digits, seed):
    random = np.random.default_rng(seed)
    some = random.permutation(len(digits[0]))[:3000]
    return digits[0][some], digits[1][some], random


def find(analysis, progress=silent):
    """Return the outliers, the duplicates and the possible label errors."""
    lists = (find_outliers, find_duplicates, find_label_errors)
    return SimpleNamespace(**{one.__name__.removeprefix("find_"): one(analysis, progress) for one in lists})


def duplicate_groups(analysis):
    return [group.samples.tolist() for group in find_duplicates(analysis).groups]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["clothes", "one garment", "negative", "blank"])))
def test_planted_outliers_rank_first(analysed, digits, clothes, seed, kind):
    pixels, _, random = sample_digits(digits, seed)
    planted = random.permutation(3000)[:30]
    pixels[planted] = {
        "clothes": random.permutation(clothes[0])[:30],
        "one garment": clothes[0][clothes[1] == clothes[1][-1]][:30],
        "negative": 255 - pixels[planted],
        "blank": 0,
    }[kind]
    analysis = analysed(pixels, method=list(METHODS)[seed % 3])
    assert np.isin(find_outliers(analysis).samples[:60], planted).sum() >= 20


@pytest.mark.parametrize(("seed", "method"), list(enumerate(METHODS)))
def test_planted_label_errors_are_found_and_corrected(analysed, digits, seed, method):
    pixels, truth, random = sample_digits(digits, seed)
    planted, classes = random.permutation(3000)[:60], truth.copy()
    classes[planted] = (truth[planted] + random.integers(1, 10, 60)) % 10
    suspects = find_label_errors(analysed(pixels, classes, method=method))
    caught = np.isin(suspects.samples[:120], planted)
    assert caught.sum() >= 48
    assert np.mean(suspects.suggested[:120][caught] == truth[suspects.samples[:120][caught]]) > 0.9


def test_residual_and_t2_agree_with_scikit_learn(analysed, clothes):
    values, reference = clothes[0][::4].reshape(125, -1) / 255, PCA(6, svd_solver="full")
    scores, found = reference.fit_transform(values), find_outliers(analysed(clothes[0][::4], k=(6,)))
    residuals = np.sqrt(np.mean((values - reference.inverse_transform(scores)) ** 2, axis=1))
    assert found.residuals == pytest.approx(residuals[found.samples])
    assert found.t2 == pytest.approx(
        cdist(scores, np.zeros((1, 6)), "mahalanobis", VI=np.linalg.inv(np.cov(scores.T)))[found.samples, 0]
        ** 2
    )
    assert np.all(np.diff(found.scores) <= 0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"k": (1,)},
        {"threshold": 1},
        {"method": "2dpca", "distance": "columns"},
        {"method": "2d2pca", "normalize": True, "region": Region("ellipse", 2, 2, 24, 24)},
    ],
)
def test_outliers_that_capture_a_component_are_found(analysed, clothes, settings):
    pixels = clothes[0][::3].copy()
    pixels[:4] = 255 * (np.arange(28) // 4 % 2) ^ np.random.default_rng(0).integers(0, 8, (4, 28, 28))
    assert set(find(analysed(pixels, clothes[1][::3], **settings)).outliers.samples[:4]) == {0, 1, 2, 3}


def test_outlier_duplicate_and_label_error_are_found_in_a_table(analysed):
    random, classes = np.random.default_rng(0), np.repeat(["a", "b"], 50)
    x = random.normal(size=100) + 12 * (classes == "b")
    table = np.column_stack([x, 2 * x + random.normal(0, 0.1, 100), np.zeros(100)])
    table[7, 1] += 2  # This row is ordinary in each column, but lies off the line.
    table[20], table[21] = table[10] * [1, 1, -1], table[11] + 1e-9
    classes[60], classes[61] = "a", ""
    found = find(analysed(table, classes))
    assert found.outliers.samples[0] == 7
    assert [group.samples.tolist() for group in found.duplicates.groups] == [[10, 20]]
    assert (found.label_errors.samples.tolist(), found.label_errors.suggested.tolist()) == ([60], [1])


def test_a_small_class_is_not_outvoted(analysed):
    table = np.r_[np.arange(30.0), 100, 101, 102, 200][:, None]
    suspects = find_label_errors(analysed(table, ["a"] * 30 + ["b"] * 3 + ["c"]))
    assert len(suspects.samples) == 0 and not suspects.reason


def test_lists_that_cannot_be_made_say_why(analysed, clothes):
    pixels = clothes[0][::10]
    assert "at least 8 images" in find(analysed(pixels[:2])).outliers.reason
    assert "no classes" in find(analysed(pixels)).label_errors.reason
    assert "one class" in find(analysed(pixels, ["a"] * 50)).label_errors.reason
    assert "at least 3" in find(analysed(pixels, range(50))).label_errors.reason
    saved = find(without_originals(analysed(pixels, clothes[1][::10])))
    assert "original images" in saved.duplicates.reason
    assert len(saved.outliers.samples) == 50 and not saved.label_errors.reason


@pytest.mark.parametrize("shape", [(3,), (1, 1), (1, 9), (5, 4, 3), (40, 40)])
@pytest.mark.parametrize("odd", [0, 4, 8])
def test_the_only_different_sample_is_the_top_outlier(analysed, shape, odd):
    pixels = np.zeros((9, *shape), np.float32)
    pixels[odd] = 1
    found = find(analysed(pixels))
    assert found.outliers.samples[0] == odd and np.isfinite(found.outliers.scores).all()
    assert [len(group.samples) for group in found.duplicates.groups] == [8]


def test_memory_is_far_below_a_matrix_of_pairs_and_cancel_works(analysed):
    random = np.random.default_rng(0)
    analysis = analysed(random.integers(0, 256, (12_000, 4, 4), np.uint8), random.integers(0, 3, 12_000))
    tracemalloc.start()
    find(analysis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 * 2

    def cancel(stage, done, total):
        if "duplicates" in stage and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        # The data set is copied so that the cached duplicates are not reused.
        find(replace(analysis, dataset=replace(analysis.dataset)), cancel)


@pytest.mark.parametrize("excluded", [[7], [1, 20], list(range(100, 200))])
def test_lists_after_an_exclusion_are_those_of_a_fresh_start(analysed, clothes, monkeypatch, excluded):
    monkeypatch.setattr("engine.analysis.quality.outliers.scores.MAX_FITTED_SAMPLES", 100)
    pixels, exclude = clothes[0].copy(), tuple(f"set#{row}" for row in excluded)
    pixels[[1, 2, 150]], pixels[20] = [jpeg(pixels[0], quality) for quality in (60, 75, 90)], pixels[21]
    classes = np.where(np.arange(500) % 50 == 9, clothes[1][0], clothes[1])
    order = np.r_[0:200, 200 + np.random.default_rng(0).permutation(300)]
    pixels, classes = pixels[order], classes[order]
    before_exclusion = analysed(pixels, classes)
    assert duplicate_groups(before_exclusion) == [[20, 21], [0, 1, 2, 150]] and len(
        find(before_exclusion).label_errors.samples
    )
    carried = find(analyse(replace(before_exclusion.settings, exclude=exclude), before_exclusion))
    fresh = find(analysed(pixels, classes, exclude=exclude))
    assert np.array_equal(*(one.duplicates.members for one in (carried, fresh)))
    for name in ("outliers", "label_errors"):
        ours, theirs = getattr(carried, name), getattr(fresh, name)
        assert np.array_equal(ours.samples, theirs.samples)
        np.testing.assert_allclose(ours.scores, theirs.scores, rtol=1e-9)


def test_approximate_neighbours_are_named_and_find_nearly_all(analysed, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    classes = random.integers(0, 12, 9000)
    pixels = random.normal(size=(12, 4, 4))[classes] + random.normal(size=(9000, 4, 4))

    def listed():
        notes, analysis = [], analysed(pixels, classes)
        export_all(analysis, View(), tmp_path, None, tables=False, extras=["findings"], noted=notes.append)
        return set(find_label_errors(analysis).samples.tolist()), notes

    exact, exact_notes = listed()
    monkeypatch.setattr("engine.methods.neighbours.lists.MAX_EXACT_SEARCH_SAMPLES", 5_000)
    approximate, [note] = listed()
    assert not exact_notes and "neighbours are approximate" in note
    assert len(exact) > 100 and len(approximate & exact) >= 0.98 * len(exact)


@pytest.mark.parametrize(("count", "refits"), [(5, 0), (6, 1)])
def test_a_few_exclusions_do_not_refit_the_outlier_models(analysed, clothes, monkeypatch, count, refits):
    monkeypatch.setattr(outlier_scores, "MAX_FITTED_SAMPLES", 100)
    before_exclusion, fits, fit = analysed(*clothes), [], outlier_scores._fit
    before = outlier_scores.compute_measures(before_exclusion, silent)
    excluded = outlier_scores._choose_training_sample(before_exclusion, 64, silent)[0][:count]
    monkeypatch.setattr(outlier_scores, "_fit", lambda *given: fits.append(1) or fit(*given))
    exclude = tuple(before_exclusion.files(excluded))
    after = outlier_scores.compute_measures(
        analyse(replace(before_exclusion.settings, exclude=exclude), before_exclusion), silent
    )
    assert len(fits) == refits
    assert np.array_equal(after, np.delete(before, excluded, axis=0)) == (not refits)
    np.testing.assert_allclose(
        outlier_scores.compute_measures(analysed(*clothes, exclude=exclude), silent), after
    )
