"""The sentences of the overview, and the next step that it suggests."""

import numpy as np
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.guidance.overview import write_overview
from engine.analysis.options import View
from engine.core.progress import silent
from tests.drawn import neighbour_accuracy


def make_overview(source, **settings):
    return write_overview(analyze(source, **settings).analysis, View(), silent)


def test_the_overviews_numbers_match_scikit_learn():
    hands = analyze("example:hands")
    pca = PCA(8, svd_solver="full").fit(x := hands.analysis.dataset.pixels.reshape(42, -1) / 255)
    kept = pca.explained_variance_ratio_.cumsum()
    right = neighbour_accuracy(pca.transform(x), hands.analysis.classes.codes)
    found = make_overview("example:hands")
    assert (
        f"keeps {kept[7]:.0%} of the variance of these 42 images" in found.text
        and found.next_step == "recognition"
    )
    assert f"alone keep {kept[1]:.0%}" in found.text and f"{right:.0%} of 42 images are nearest" in found.text


def test_random_data_is_not_reported_as_separated_classes_or_as_a_series():
    found = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        found.append(
            make_overview(random.normal(size=(40, 4)), labels=random.integers(0, 2, 40), linkage="none")
        )
    assert sum(overview.next_step == "recognition" for overview in found) <= 3 and not any(
        "series" in overview.text for overview in found
    )
    assert make_overview("example:cells").next_step == "time courses"
