"""The analysis's own tree and the trees of the comparison are cut into clusters by the same rule."""

import numpy as np
import pytest

from engine.analysis.compare.fitting import compare
from engine.pipeline import run
from engine.settings import Settings


def two_groups(count=40):
    """Return two groups of images that differ in brightness, and otherwise only by noise."""
    random = np.random.default_rng(0)
    levels = np.where(np.arange(count) % 2, 60, 180)[:, None, None]
    return (levels + random.normal(0, 12, (count, 6, 8))).astype(np.uint8)


def compared_cluster_counts(analysis):
    return [row.clustering.count for row in compare(analysis).runs["variance"].rows]


@pytest.mark.parametrize("classes", [None, range(40)], ids=["no classes", "a class for each image"])
@pytest.mark.parametrize("settings", [{}, {"method": "2dpca", "distance": "columns"}, {"method": "2d2pca"}])
def test_every_tree_is_cut_into_the_groups_that_were_planted(analysed, classes, settings):
    analysis = analysed(two_groups(), classes, linkage="complete", **settings)
    assert [analysis.clustering.count, *compared_cluster_counts(analysis)] == [2, 2, 2, 2]


def test_no_tree_of_noise_is_cut(analysed):
    pixels = np.random.default_rng(0).normal(120, 20, (40, 6, 8)).astype(np.uint8)
    analysis = analysed(pixels, linkage="ward")
    assert [analysis.clustering.count, *compared_cluster_counts(analysis)] == [1, 1, 1, 1]


def test_groups_on_a_skipped_component_do_not_cut_the_tree(analysed):
    assert analysed(two_groups(), linkage="ward", k=6).clustering.count == 2
    assert analysed(two_groups(), linkage="ward", k=6, skip=(1,)).clustering.count == 1


def test_ten_unlabelled_faces_are_cut_alike_whichever_method_is_chosen(data):
    analyses = [
        run(Settings(str(data / "orl" / "s15"), method=method, linkage="complete"))
        for method in ("pca", "2dpca")
    ]
    for analysis in analyses:
        assert compared_cluster_counts(analysis)[:2] == [one.clustering.count for one in analyses]
