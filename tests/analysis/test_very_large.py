"""What a very large set does to spare memory must change no answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from engine.analysis.compare.fitting import compare
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_suspects
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.recognition import nearest_neighbour
from engine.analysis.recognition.cross_validation import evaluate
from engine.core import lazy, memory, progress
from engine.methods import lazy_scores
from engine.methods.pca import Pca
from engine.pipeline import analyse


@pytest.fixture
def tall(clothes):
    """More images than pixels, with ten near copies."""
    pixels, classes = clothes[0][:, 2::3, 2::3], np.array(clothes[1])
    return np.r_[pixels, pixels[:10] ^ 1], np.r_[classes, classes[:10]]


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_a_shelf_gives_back_runs_and_ascending_rows(monkeypatch, disk_is_full):
    monkeypatch.setattr(lazy, "MAX_IN_MEMORY_SAMPLES", 10)
    monkeypatch.setattr(lazy, "BLOCK_VALUES", 800)
    monkeypatch.setattr(memory, "DISK_RESERVE_BYTES", disk_is_full << 60)
    values = np.random.default_rng(0).normal(size=(300, 4, 3))[:, :2]
    shelf = lazy.spill_to_disk(values)
    assert isinstance(shelf, np.ndarray) == disk_is_full and np.array_equal(lazy.materialise(shelf), values)
    for rows in (slice(7, 90), slice(290, 400), np.array([0, 1, 1, 15, 16, 17, 299]), np.empty(0, int)):
        assert np.array_equal(shelf[rows], values[rows])


def test_findings_that_are_kept_on_disk_are_the_same_after_an_exclusion(analysed, tall, monkeypatch):
    def listed():
        whole, lists = analysed(*tall), []
        for analysis in (whole, analyse(replace(whole.settings, exclude=("set#3", "set#40")), whole)):
            lists.append([group.samples.tolist() for group in find_duplicates(analysis).groups])
            lists += [find(analysis).samples.tolist() for find in (find_outliers, find_suspects)]
        return lists

    in_memory, files = listed(), []
    monkeypatch.setattr(lazy, "MAX_IN_MEMORY_SAMPLES", 100)
    monkeypatch.setattr(
        lazy, "temporary_file", lambda size: files.append(size) or memory.temporary_file(size)
    )
    assert listed() == in_memory and all(in_memory) and len(files) > 5


@pytest.fixture
def no_room(monkeypatch):
    def take_away():
        monkeypatch.setattr(lazy_scores, "MAX_SCORE_BYTES", 0)
        monkeypatch.setattr(nearest_neighbour, "TRAINING_BLOCK_BYTES", 20_000)
        monkeypatch.setattr(Pca, "make", None)

    return take_away


@pytest.mark.parametrize("settings", [{}, {"skip": (1,)}, {"method": "2dpca", "distance": "columns"}])
def test_recognition_in_parts_is_that_of_the_whole(analysed, tall, no_room, settings):
    analysis = analysed(*tall, **settings)
    whole = evaluate(analysis, 30)
    no_room()
    parts = evaluate(analysis, 30)
    assert np.array_equal(parts.nearest, whole.nearest)
    assert [one.accuracies.tolist() for one in parts.curves] == [
        one.accuracies.tolist() for one in whole.curves
    ]
    if not settings:
        [(train, test)], values = parts.split.folds, tall[0].reshape(len(tall[0]), -1) / 255
        pca = PCA(parts.k[0], svd_solver="full").fit(values[train])
        distances = cdist(pca.transform(values[test]), pca.transform(values[train]))
        np.testing.assert_allclose(parts.distances, distances.min(axis=1))


@pytest.mark.parametrize("exact_limit", [100, 10_000])
def test_a_comparison_that_holds_no_scores_is_the_same(analysed, tall, no_room, monkeypatch, exact_limit):
    def seen(found):
        rows = [row for table in found.runs.values() for row in table.rows]
        rebuilt = [one.rmse for one in found.rebuild(5, "storage")]
        return np.concatenate([rebuilt, *([*row.k, row.ari, *row.clustering.tree.heights] for row in rows)])

    monkeypatch.setattr(
        "engine.methods.clustering.tree.build_tree.__defaults__", (progress.silent, exact_limit, 0)
    )
    monkeypatch.setattr("engine.methods.clustering.tree.MAX_LEAF_GROUPS", 40)
    analysis = analysed(*tall, linkage="ward")
    whole = seen(compare(analysis))
    no_room()
    np.testing.assert_allclose(seen(compare(analysis)), whole, 1e-6, 1e-9)
