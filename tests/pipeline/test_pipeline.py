"""Test the stages together: reference values, subsets, and which stages a change repeats."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from sklearn.decomposition import PCA

from engine import pipeline
from engine.analysis.compare.fitting import compare
from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.analysis.reconstruction import reconstruct, strip_ranks
from engine.errors import InputError
from engine.methods.solvers import eigenpairs
from engine.pipeline import analyse, run
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings


@pytest.fixture(scope="module")
def hands():
    return run(Settings("example:hands"))


def run_with(analysis, **changes):
    return run(replace(analysis.settings, **changes), analysis)


def test_orl_gives_the_reference_eigenvalues_and_k(data):
    analysis = run(Settings(str(data / "orl")))
    assert analysis.description == "400 images, 40 classes, 92x112 grey"
    np.testing.assert_allclose(
        analysis.model.spectrum.eigenvalues[:3], [43.4281, 31.8299, 16.8711], atol=5e-5
    )
    assert [analysis.model.choose_k(share) for share in (0.8, 0.9, 0.95)] == [(44,), (111,), (190,)]
    model = run_with(analysis, method="2dpca").model
    assert [model.choose_k(share) for share in (0.8, 0.9, 0.95)] == [(8,), (15,), (28,)]


def test_the_first_threes_of_mnist_give_the_reference_eigenvalues(data):
    settings = Settings(str(data / "mnist" / "train-images-idx3-ubyte.gz"), classes=("3",), limit=256)
    spectrum = analyse(settings).model.spectrum
    np.testing.assert_allclose(spectrum.eigenvalues[:3], [6.48552, 4.28139, 3.82746], atol=5e-6)
    np.testing.assert_allclose(spectrum.ccr[[2, 49]], [0.32752, 0.88809], atol=5e-6)


def test_changing_k_or_the_clusters_neither_reads_nor_fits_again(hands, monkeypatch):
    monkeypatch.setattr(pipeline, "read_source", None)
    monkeypatch.setattr(pipeline, "fit", None)
    assert run_with(hands, k=(30,)).scores.shape == (42, 30)
    recut = run_with(hands, clusters=5)
    assert recut.clustering.tree is hands.clustering.tree
    assert recut.clustering.count == 5
    relabelled = run_with(hands, class_edits=((hands.file(0), "other"),))
    assert relabelled.classes.counts()["other"] == 1
    assert relabelled.clustering.count == 4


def test_a_subset_is_fitted_again_without_reading_the_source(hands, monkeypatch):
    monkeypatch.setattr(pipeline, "read_source", None)
    rocks = [file for file in hands.files() if file.startswith("rock")]
    subset = run_with(hands, classes=("rock", "paper"), limit=5, exclude=(rocks[1],))
    assert subset.classes.counts() == {"paper": 5, "rock": 4}
    assert subset.files()[5:] == [rocks[0], *rocks[2:5]]
    reference = PCA().fit(hands.dataset.pixels[subset.rows].reshape(9, -1) / 255)
    np.testing.assert_allclose(subset.model.spectrum.eigenvalues, reference.explained_variance_[:8])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ("lizard",)}, 'no class "lizard". Its classes are: paper, rock, scissors'),
        ({"classes": ("rock",), "limit": 1}, "leaves one sample"),
        ({"exclude": ("nothing.png",)}, 'no sample "nothing.png"'),
        ({"method": "2dpca", "distance": "columns"}, "Ward linkage needs the Euclidean"),
        ({"threshold": 80}, "at most 1"),
    ],
)
def test_impossible_settings_are_refused(hands, changes, message):
    with pytest.raises(InputError, match=message):
        run_with(hands, **changes)


def test_more_components_are_computed_when_asked_for(monkeypatch):
    monkeypatch.setattr(eigenpairs, "MAX_FULL_ORDER", 0)
    monkeypatch.setattr(eigenpairs, "MIN_COMPUTED_COMPONENTS", 5)
    few = analyse(Settings("example:clothes", threshold=0.5))
    assert few.model.n_eigenvalues == (5,)
    more = analyse(replace(few.settings, k=(20,)), few)
    reference = PCA(20, svd_solver="full").fit(few.dataset.pixels.reshape(len(few), -1) / 255)
    np.testing.assert_allclose(more.model.spectrum.ratios[:20], reference.explained_variance_ratio_)


def test_reconstruction_errors_match_scikit_learn(hands):
    x = hands.dataset.pixels.reshape(42, -1) / 255
    reference = PCA(hands.k[0], svd_solver="full").fit(x)
    errors = np.sqrt(np.square(x - reference.inverse_transform(reference.transform(x))).mean(axis=1))
    np.testing.assert_allclose(hands.errors, errors)
    shown = reconstruct(hands, 5, hands.k)
    assert shown.psnr == pytest.approx(-20 * np.log10(errors[5]))
    assert [caption for _, caption in strip_ranks(hands, (9,))] == ["k = 1", "k = 3", "k = 9", "all 41"]
    assert reconstruct(hands, 5, (41,)).quality == "RMSE 0, PSNR ∞"


@pytest.mark.parametrize("storage", ["int16", "uint16", "int32", "uint32", "int64", "float32", "pgm"])
def test_errors_are_in_the_units_of_the_source_for_every_data_type(tmp_path, storage):
    counts = np.random.default_rng(0).poisson(np.linspace(50, 3000, 120), (20, 120))
    for index, frame in enumerate(counts.reshape(20, 10, 12)):
        if storage == "pgm":
            (tmp_path / f"{index}.pgm").write_bytes(b"P5 12 10 4095 " + frame.astype(">u2").tobytes())
        else:
            tifffile.imwrite(tmp_path / f"{index}.tif", frame.astype(storage))
    reference = PCA(3, svd_solver="full").fit(counts)
    errors = np.sqrt(
        np.square(counts - reference.inverse_transform(reference.transform(counts))).mean(axis=1)
    )
    psnr = 20 * np.log10(np.ptp(np.quantile(counts, (0.0002, 0.9998))) / errors[5])
    analysis = run(Settings(str(tmp_path), k=(3,)))
    save(analysis, View(), tmp_path / "a.eigenlens")
    row = compare(analysis).runs["variance"].rows[0]
    assert row.error == pytest.approx(np.sqrt(np.square(errors).mean()), 1e-3)
    np.testing.assert_allclose(project(analysis, str(tmp_path), calibrate(analysis)).residuals, errors, 2e-3)
    for path in tmp_path.glob("[0-9]*"):
        path.unlink()
    for candidate in (analysis, open_source(str(tmp_path / "a.eigenlens"), {}).analysis):
        np.testing.assert_allclose(candidate.errors, errors, 2e-3)
        shown = reconstruct(candidate, 5, (3,))
        assert shown.psnr == pytest.approx(psnr, abs=0.02)
        assert shown.quality.startswith(f"RMSE {errors[5]:.3f}"[:9])
