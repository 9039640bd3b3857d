import numpy as np
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.guidance.overview import write_overview
from engine.analysis.options import View
from engine.core.progress import silent
from tests.drawn import neighbour_accuracy


def said(source, **settings):
    return write_overview(analyze(source, **settings).analysis, View(), silent)


def test_its_numbers_are_scikit_learns():
    hands = analyze("example:hands")
    pca = PCA(8, svd_solver="full").fit(x := hands.analysis.dataset.pixels.reshape(42, -1) / 255)
    kept, right = (
        pca.explained_variance_ratio_.cumsum(),
        neighbour_accuracy(pca.transform(x), hands.analysis.classes.codes),
    )
    found = said("example:hands")
    assert (
        f"keeps {kept[7]:.0%} of the variance of these 42 images" in found.text
        and found.next_step == "recognition"
    )
    assert f"alone keep {kept[1]:.0%}" in found.text and f"{right:.0%} of 42 images are nearest" in found.text


def test_random_classes_are_not_said_to_keep_together_and_noise_is_no_series():
    found = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        found.append(said(random.normal(size=(40, 4)), labels=random.integers(0, 2, 40), linkage="none"))
    assert sum(one.next == "recognition" for one in found) <= 3 and not any(
        "series" in one.text for one in found
    )
    assert said("example:cells").next == "time courses"
