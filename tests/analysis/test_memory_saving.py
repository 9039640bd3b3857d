"""The ways in which very large sets save memory must not change any result."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from engine.analysis.compare.fitting import compare
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.recognition import nearest_neighbour
from engine.analysis.recognition.cross_validation import evaluate
from engine.core import lazy, memory, progress
from engine.methods import lazy_scores
from engine.methods.pca import Pca
from engine.pipeline import analyse


@pytest.fixture
def tall_set(clothes):
    """Return a set with more images than pixels. Its last ten images are near copies of the first ten."""
    pixels = clothes[0][:, 2::3, 2::3]
    classes = np.array(clothes[1])
    return np.r_[pixels, pixels[:10] ^ 1], np.r_[classes, classes[:10]]


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_an_array_spilled_to_disk_returns_slices_and_ascending_rows(monkeypatch, disk_is_full):
    monkeypatch.setattr(lazy, "MAX_IN_MEMORY_SAMPLES", 10)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 800)
    monkeypatch.setattr(memory, "DISK_RESERVE_BYTES", disk_is_full << 60)
    values = np.random.default_rng(0).normal(size=(300, 4, 3))[:, :2]
    spilled = lazy.spill_to_disk(values)
    assert isinstance(spilled, np.ndarray) == disk_is_full and np.array_equal(
        lazy.materialise(spilled), values
    )
    for rows in (slice(7, 90), slice(290, 400), np.array([0, 1, 1, 15, 16, 17, 299]), np.empty(0, int)):
        assert np.array_equal(spilled[rows], values[rows])


def test_findings_that_are_kept_on_disk_are_the_same_after_an_exclusion(analysed, tall_set, monkeypatch):
    def list_findings():
        whole = analysed(*tall_set)
        lists = []
        for analysis in (whole, analyse(replace(whole.settings, exclude=("set#3", "set#40")), whole)):
            lists.append([group.samples.tolist() for group in find_duplicates(analysis).groups])
            lists += [find(analysis).samples.tolist() for find in (find_outliers, find_label_errors)]
        return lists

    in_memory = list_findings()
    files = []
    monkeypatch.setattr(lazy, "MAX_IN_MEMORY_SAMPLES", 100)
    monkeypatch.setattr(
        lazy, "temporary_file", lambda size: files.append(size) or memory.temporary_file(size)
    )
    assert list_findings() == in_memory and all(in_memory) and len(files) > 5


@pytest.fixture
def limit_memory(monkeypatch):
    def apply_limits():
        monkeypatch.setattr(lazy_scores, "MAX_SCORE_BYTES", 0)
        monkeypatch.setattr(nearest_neighbour, "TRAINING_BLOCK_BYTES", 20_000)
        monkeypatch.setattr(Pca, "compute_components", None)

    return apply_limits


@pytest.mark.parametrize("settings", [{}, {"skip": (1,)}, {"method": "2dpca", "distance": "columns"}])
def test_recognition_in_blocks_equals_recognition_in_memory(analysed, tall_set, limit_memory, settings):
    analysis = analysed(*tall_set, **settings)
    whole = evaluate(analysis, 30)
    limit_memory()
    parts = evaluate(analysis, 30)
    assert np.array_equal(parts.nearest, whole.nearest)
    assert [one.accuracies.tolist() for one in parts.curves] == [
        one.accuracies.tolist() for one in whole.curves
    ]
    if not settings:
        [(train, test)] = parts.split.folds
        values = tall_set[0].reshape(len(tall_set[0]), -1) / 255
        pca = PCA(parts.k[0], svd_solver="full").fit(values[train])
        distances = cdist(pca.transform(values[test]), pca.transform(values[train]))
        np.testing.assert_allclose(parts.distances, distances.min(axis=1))


@pytest.mark.parametrize("exact_limit", [100, 10_000])
def test_a_comparison_with_lazy_scores_gives_the_same_numbers(
    analysed, tall_set, limit_memory, monkeypatch, exact_limit
):
    def collect_numbers(found):
        rows = [row for table in found.runs.values() for row in table.rows]
        rebuilt = [one.rmse for one in found.rebuild(5, "storage")]
        return np.concatenate([rebuilt, *([*row.k, row.ari, *row.clustering.tree.heights] for row in rows)])

    monkeypatch.setattr(
        "engine.methods.clustering.tree.build_tree.__defaults__", (progress.silent, exact_limit, 0)
    )
    monkeypatch.setattr("engine.methods.clustering.tree.MAX_LEAF_GROUPS", 40)
    analysis = analysed(*tall_set, linkage="ward")
    whole = collect_numbers(compare(analysis))
    limit_memory()
    np.testing.assert_allclose(collect_numbers(compare(analysis)), whole, 1e-6, 1e-9)
