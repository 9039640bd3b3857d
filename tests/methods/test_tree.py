"""The hierarchical tree is compared with SciPy's tree."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from engine.analysis.clustering.dendrogram import lay_out_dendrogram
from engine.core.dataset import Column
from engine.core.progress import silent
from engine.methods.clustering import tree as trees
from engine.methods.clustering.linkage import agglomerate
from engine.methods.clustering.tree import adjusted_rand_index, build_tree, cut_tree
from engine.methods.distances import pairwise_distances
from engine.pipeline import analyse
from engine.settings import Settings

METHODS = ["ward", "complete", "average", "single"]
POINTS = np.random.default_rng(0).standard_normal((300, 5))


def blobs(count):
    kinds = np.arange(count) % 4
    return np.random.default_rng(1).standard_normal((count, 4)) + 20 * np.eye(4)[kinds], kinds


@pytest.mark.parametrize("method", METHODS)
def test_linkage_layout_and_cut_match_scipy(method):
    tree = build_tree(POINTS, method, "euclidean")
    reference = hierarchy.linkage(POINTS, method)
    np.testing.assert_allclose(tree.linkage, reference, rtol=1e-9)
    drawn = hierarchy.dendrogram(reference, no_plot=True)
    assert np.argsort(tree.sample_positions).tolist() == drawn["leaves"]
    expected = np.stack([np.array(drawn["icoord"]) / 10, drawn["dcoord"]], axis=2)
    np.testing.assert_allclose(
        lay_out_dendrogram(cut_tree(tree, 1), Column.empty(300)).corners,
        expected[np.argsort(expected[:, 1, 1])],
        rtol=1e-9,
    )
    for count in (1, 2, 7, 300):
        clustering = cut_tree(tree, count)
        assert adjusted_rand_score(clustering.clusters.codes, hierarchy.cut_tree(reference, count)[:, 0]) == 1
        assert tree.count_clusters_at(clustering.height) == count


@pytest.mark.parametrize("method", METHODS)
def test_a_weighted_leaf_counts_as_that_many_copies(method):
    sizes = np.random.default_rng(2).integers(1, 6, 40)
    reference = hierarchy.linkage(np.repeat(POINTS[:40], sizes, axis=0), method)
    found = agglomerate(pairwise_distances(POINTS[:40], "euclidean"), sizes, method, silent)
    np.testing.assert_allclose(found[:, 2], reference[-39:, 2])


def test_many_identical_rows_form_one_cluster():
    tree = build_tree(np.r_[np.full((1100, 3), 0.1), np.ones((2, 3))], "ward", "euclidean")
    assert np.count_nonzero(tree.heights) == 1
    assert sorted(cut_tree(tree, tree.count_clusters_at_widest_gap()).clusters.counts().values()) == [2, 1100]


def test_the_widest_gap_finds_separate_blobs():
    assert build_tree(blobs(80)[0], "average", "euclidean").count_clusters_at_widest_gap() == 4


def test_a_large_set_is_grouped_and_every_sample_gets_a_cluster(monkeypatch):
    monkeypatch.setattr(trees, "MAX_LEAF_GROUPS", 50)
    points, kinds = blobs(3000)
    tree = build_tree(points, "ward", "euclidean", exact_limit=1000)
    assert tree.is_grouped
    assert "50 k-means groups" in tree.description
    assert adjusted_rand_score(cut_tree(tree, 4).clusters.codes, kinds) == 1
    np.testing.assert_allclose(tree.heights[-3:], hierarchy.linkage(points, "ward")[-3:, 2])
    assert np.array_equal(
        tree.sample_leaves, build_tree(points, "ward", "euclidean", exact_limit=1000).sample_leaves
    )


def test_the_adjusted_rand_index_of_labelled_samples_matches_scikit_learn():
    one, other = np.random.default_rng(3).integers(0, 4, (2, 200))
    other[:100] = one[:100]
    found = adjusted_rand_index(Column(("a", "b", "c"), one - 1), Column(tuple("1234"), other))
    assert found == pytest.approx(adjusted_rand_score(one[one > 0], other[one > 0]))


def test_grouping_digits_agrees_with_the_classes_as_well_as_the_exact_tree(data):
    analysis = analyse(Settings(str(data / "mnist"), limit=1000))

    def agreement(**options):
        tree = build_tree(analysis.scores, "ward", "euclidean", **options)
        return adjusted_rand_index(analysis.classes, cut_tree(tree, 10).clusters)

    assert np.mean([agreement(exact_limit=0, seed=seed) for seed in range(5)]) >= agreement() - 0.05
