"""Fisherfaces, NMF and ICA, and skipping components."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import NMF, PCA, FastICA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from engine import analyze
from engine.analysis.compare.fitting import compare
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.recognition.cross_validation import evaluate
from engine.analysis.statistics.associations import find_associations
from engine.analysis.statistics.class_differences import compare_classes
from engine.analysis.tool import make_figure
from engine.errors import Cancelled, InputError
from engine.methods.clustering.tree import adjusted_rand_index
from engine.pipeline import analyse, run
from engine.settings import Settings
from resources.examples.make_cells import footprints
from tests.drawn import neighbour_accuracy


def best_correlations(found, truth):
    """Return each true pattern's highest correlation with any of the patterns that were found."""
    flat = [np.reshape(one, (len(one), -1)) for one in (truth, found)]
    return np.corrcoef(*flat)[: len(truth), len(truth) :].max(axis=1)


def make_cell_movie(seed, baseline, noise):
    """Return the frames of six overlapping cells at random positions, and the cells' footprints."""
    random = np.random.default_rng(seed)
    y, x = np.indices((40, 40))
    centres = np.array([(14, 12), (17, 18), (13, 25), (24, 14), (26, 22), (22, 28)]) + random.uniform(
        -1, 1, (6, 2)
    )
    cells = np.array([np.exp(-((y - a) ** 2 + (x - b) ** 2) / 32) for a, b in centres])
    bursts = (random.random((6, 600)) < 0.04) * random.uniform(20, 80, (6, 600))
    activity = np.array([np.convolve(one, np.exp(-np.arange(30) / 5))[:600] for one in bursts])
    frames = (
        baseline * (1 + x / 80)
        + np.einsum("ct,cyx->tyx", activity, cells)
        + random.normal(0, noise, (600, 40, 40))
    )
    return frames.clip(0).astype(np.uint16), cells


@pytest.mark.parametrize("method", ["nmf", "ica"])
@pytest.mark.parametrize(
    ("seed", "baseline", "noise", "k"), [(0, 100, 8, 6), (1, 0, 3, 6), (2, 500, 20, None), (3, 100, 8, 8)]
)
def test_every_footprint_of_overlapping_cells_is_recovered(method, seed, baseline, noise, k):
    frames, cells = make_cell_movie(seed, baseline, noise)
    result = analyze(frames, method=method, k=k)
    print(method, result.k, best_correlations(result.components, cells).min().round(3))
    assert (
        best_correlations(result.components, cells).min()
        >= 0.9
        > best_correlations(analyze(frames, k=6).components, cells).min()
    )


@pytest.mark.parametrize("method", ["nmf", "ica"])
def test_the_example_cells_and_their_activity_are_found_without_giving_k(method):
    result = analyze("example:cells", method=method)
    assert result.k == 6 and best_correlations(result.components, footprints()).min() > 0.9
    assert best_correlations(result.scores.T, [result.columns[f"cell {n}"] for n in range(1, 7)]).min() > 0.9


@pytest.mark.parametrize("method", ["fisher", "nmf", "ica"])
def test_variance_shares_match_the_reconstructions_and_a_fit_is_repeatable(method):
    result = analyze("example:faces", method=method, k=6)
    values = result.analysis.inputs.values(slice(None))
    rebuilt = result.scores @ result.components.reshape(6, -1) + result.mean.ravel()
    kept = 1 - np.square(values - rebuilt).sum() / np.square(values - values.mean(axis=0)).sum()
    assert result.ratios[:6].sum() == pytest.approx(kept, abs=1e-6) == result.analysis.variance_kept
    assert kept <= PCA(6).fit(values).explained_variance_ratio_.sum() + 1e-6
    assert f"k = 6: {kept:.1%}" in [
        getattr(one, "text", "") for one in make_figure("ccr", result.analysis, View()).plots[0].layers
    ]
    np.testing.assert_array_equal(result.scores, analyze("example:faces", method=method, k=6).scores)


def test_ica_and_nmf_are_as_good_as_scikit_learns_own_loops():
    frames, _ = make_cell_movie(4, 0, 2)
    values = frames.reshape(600, -1) / 65535
    reference = FastICA(6, whiten="unit-variance", random_state=1, tol=1e-6).fit_transform(values)
    assert (
        np.abs(np.corrcoef(analyze(frames, method="ica", k=6).scores.T, reference.T)[:6, 6:])
        .max(axis=0)
        .min()
        > 0.98
    )
    ours = analyze(frames, method="nmf", k=6)
    theirs = NMF(6, max_iter=2000, tol=1e-3, random_state=0).fit(values * 65535).reconstruction_err_
    assert min(ours.scores.min(), ours.components.min(), ours.mean.min()) >= 0
    assert np.sqrt(np.square(ours.analysis.errors).sum() * 1600) <= 1.01 * theirs


def test_ica_separates_sources_without_skewness():
    time = np.linspace(0, 8, 2000)
    sources = np.array([np.sin(5 * time), np.sign(np.sin(7.3 * time)), time * 3 % 1])
    scores = analyze(sources.T @ np.random.default_rng(0).normal(size=(3, 5)), method="ica", k=3).scores
    assert np.abs(np.corrcoef(scores.T, sources)[:3, 3:]).max(axis=0).min() > 0.99
    assert np.isfinite(analyze(np.array([[1, 0], [-1, 0], [0, 2], [0, -2.0]]), method="ica").scores).all()


def test_nmf_explains_why_values_are_negative():
    with pytest.raises(InputError, match="1 of these is negative"):
        analyze(np.array([[1.0, 2], [3, -1], [2, 2]]), method="nmf")
    with pytest.raises(InputError, match="Normalising makes about half of them negative"):
        analyze("example:hands", method="nmf", normalize=True)


@pytest.mark.parametrize(
    ("method", "stage"), [("nmf", "non-negative parts"), ("ica", "independent components")]
)
def test_the_iterations_can_be_cancelled(method, stage):
    def cancel(name, done, _total):
        if stage in name and done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        analyse(Settings("example:hands", method=method, k=8), progress=cancel)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_fisher_axes_match_scikit_learn_in_any_column_units(load):
    values, classes = load(return_X_y=True)
    model = analyze(
        values * 10.0 ** (np.arange(values.shape[1]) % 4), labels=classes, method="fisher"
    ).analysis.model
    expected = LinearDiscriminantAnalysis().fit_transform(values, classes)
    assert np.abs(np.corrcoef(model.reference_scores((2,)).T, expected.T).diagonal(2)).min() > 0.999
    assert np.abs(np.corrcoef(model.scores.T, expected.T).diagonal(2)).min() > 0.98


@pytest.mark.parametrize("classes", [2, 4])
def test_random_labels_do_not_look_separated(classes):
    pixels = np.random.default_rng(0).random((112, 20, 20))
    accuracies = []
    agreements = []
    for seed in range(8):
        labels = np.random.default_rng(seed).permutation(112) % classes
        analysis = analyze(pixels, labels=labels, method="fisher").analysis
        assert neighbour_accuracy(analysis.model.reference_scores(analysis.k), labels) > 0.95
        accuracies.append(neighbour_accuracy(analysis.coordinates.points, labels))
        agreements.append(adjusted_rand_index(analysis.classes, analysis.clustering.clusters))
        assert not len(find_label_errors(analysis).samples)
    print(np.mean(accuracies), max(agreements))
    assert np.mean(accuracies) < 1 / classes + 0.07 and max(agreements) < 0.1
    assert "Held-out positions" in make_figure("scatter", analysis, View()).note
    assert "nothing can be tested" in compare_classes(analysis).reason == find_associations(analysis).reason


def test_fisherfaces_work_with_two_images_a_class_and_with_some_unlabelled():
    analysis = analyse(Settings("example:faces", method="fisher", class_edits={"person 1/01.png": ""}))
    assert analysis.k == (7,) and neighbour_accuracy(analysis.scores[1:], analysis.classes.codes[1:]) > 0.95
    assert np.isfinite(run(Settings("example:faces", method="fisher", limit=2)).scores).all()
    with pytest.raises(InputError, match="one of them with two images"):
        analyse(Settings("example:faces", method="fisher", limit=1))


def test_skipping_components_and_fisherfaces_cope_with_the_example_faces_lighting():
    def held_out(**settings):
        return evaluate(
            analyse(Settings("example:faces", **settings)), curves=False, hold_out="light"
        ).accuracy

    plain = held_out()
    skipping = held_out(k=20, skip="1,2,3")
    fisher = held_out(method="fisher")
    print(plain, held_out(k=20), skipping, fisher)
    assert plain < 0.5 and skipping > max(0.8, held_out(k=20) + 0.1) and fisher > 0.95


def test_fisherfaces_recognise_real_faces_under_changing_light(data):
    faces = analyse(
        Settings(
            str(data / "orl"),
            size="46x56",
            only=[f"s{s}/{n}.pgm" for s in range(21, 36) for n in range(1, 11)],
        )
    )
    random = np.random.default_rng(2027)
    x = np.linspace(-1, 1, 46)
    sides = random.choice((-1, 0, 0, 1), (150, 1, 1)) * random.uniform(0.6, 1, (150, 1, 1))
    lit = (
        faces.dataset.pixels[faces.rows]
        * (0.6 + 0.45 * np.tanh(3 * sides * x))
        * random.uniform(0.7, 1, (150, 1, 1))
    )
    pca, fisher = (
        evaluate(
            analyze(lit.astype(np.uint8), labels=faces.classes.texts(), method=name).analysis,
            leave_one_out=True,
        ).accuracy
        for name in ("pca", "fisher")
    )
    print(pca, fisher)
    assert fisher >= 0.95 > 0.85 > pca


def test_a_new_method_is_compared_and_recognised_only_when_it_is_chosen():
    always = ["pca", "2dpca", "2d2pca"]
    for method, expected in (("pca", always), ("ica", [*always, "ica"])):
        analysis = analyse(Settings("example:hands", method=method, k=4))
        rows = compare(analysis).runs["variance"].rows
        assert (
            [row.method for row in rows] == [one.method for one in evaluate(analysis, 7).curves] == expected
        )
    assert rows[3].error == pytest.approx(rows[0].error) and rows[3].variance == pytest.approx(
        rows[0].variance
    )


def test_skipping_components_equals_dropping_their_score_columns():
    analysis = run(Settings("example:faces", k=12, skip="1,3"))
    values = analysis.inputs.values(slice(None))
    kept = [1, *range(3, 12)]
    pca = PCA(12, svd_solver="full").fit(values)
    scores = pca.transform(values)[:, kept]
    np.testing.assert_allclose(analysis.clustering.tree.heights, linkage(scores, "ward")[:, 2])
    rebuilt = scores @ pca.components_[kept] + pca.mean_
    np.testing.assert_allclose(analysis.errors, np.sqrt(np.square(values - rebuilt).mean(axis=1)))
    np.testing.assert_allclose(
        analyze("example:faces", k=12, skip=[1, 3]).reconstruct(5).ravel(), rebuilt[5], atol=1e-9
    )
    assert "k = 12 without PC1, PC3" in analysis.headline and analysis.coordinates.column(0).any()

    train = np.arange(112) % 14 < 7
    codes = analysis.classes.codes
    # This leaves out the test images that are duplicates of a training image.
    tested = evaluate(analysis, 7).tested
    pca = PCA(12, svd_solver="full").fit(values[train])
    known, unseen = (pca.transform(values[part])[:, kept] for part in (train, tested))
    assert evaluate(analysis, 7).accuracy == KNeighborsClassifier(1).fit(known, codes[train]).score(
        unseen, codes[tested]
    )
    with pytest.raises(InputError, match="skip all of the k = 1"):
        run(replace(analysis.settings, k=1), analysis)


def test_fisherfaces_do_not_flag_new_images_of_known_people(tmp_path):
    random = np.random.default_rng(0)
    people = random.random((6, 1, 12, 12)) + 0.3 * random.random((6, 17, 12, 12))
    known = analyze(people[:, :7].reshape(-1, 12, 12), labels=np.arange(42) // 7, method="fisher").analysis
    np.save(tmp_path / "new.npy", people[:, 7:].reshape(-1, 12, 12))
    new = project(known, str(tmp_path / "new.npy"), get_calibration(known))
    assert new.unusual.mean() < 0.15


@pytest.mark.parametrize("method", ["nmf", "ica"])
def test_weak_sources_of_a_clean_recording_are_counted_and_another_k_refits(method):
    random = np.random.default_rng(0)
    frames = (
        random.exponential([8, 4, 1, 1], (80, 4)) @ random.random((4, 100)) + random.random((80, 100)) / 9
    )
    found = analyze(frames.reshape(80, 10, 10), method=method)
    assert found.k == 4
    fewer = analyze(frames.reshape(80, 10, 10), method=method, k=2)
    np.testing.assert_allclose(found.reconstruct(5, k=2), fewer.reconstruct(5))
