"""Every PCA solver is compared with a float64 SVD and with scikit-learn."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

from engine.core.progress import silent
from engine.errors import Cancelled, InputError
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.model import FitParams
from engine.methods.solvers import eigenpairs
from engine.methods.spectrum import Spectrum


def make_data(count, size, dtype, rank=None, seed=0):
    """Return random data with a decaying spectrum, both in the stored type and as float64 values."""
    random = np.random.default_rng(seed)
    inner = rank or min(count, size)
    x = (random.standard_normal((count, inner)) / np.arange(1, inner + 1)) @ random.standard_normal(
        (inner, size)
    )
    x = (x - x.min()) / np.ptp(x)
    if np.issubdtype(dtype, np.floating):
        return x.astype(dtype), x.astype(dtype).astype(float)
    top = np.iinfo(dtype).max
    return (x * top).round().astype(dtype), (x * top).round() / top


def svd_eigenvalues(x):
    return np.linalg.svd(x - x.mean(axis=0), compute_uv=False) ** 2 / (len(x) - 1)


def fit_pca(stored, k=None, threshold=0.8):
    samples = Samples(stored)
    model = fit(samples, FitParams("pca", threshold, k))
    return model.compute_components(samples, (k,) if k else model.n_eigenvalues, silent)


@pytest.fixture(params=["full", "krylov", "matrix-free"])
def solver(request, monkeypatch):
    if request.param != "full":
        monkeypatch.setattr(eigenpairs, "MAX_FULL_ORDER", 0)
        monkeypatch.setattr(eigenpairs, "MIN_COMPUTED_COMPONENTS", 12)
    if request.param == "matrix-free":
        monkeypatch.setattr(eigenpairs, "MAX_FORMED_ORDER", 0)
    return request.param


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize("shape", [(1100, 1300), (1300, 1100)], ids=["gram", "covariance"])
def test_solvers_agree_with_scikit_learn(solver, shape, dtype):
    stored, x = make_data(*shape, dtype, rank=300)
    model = fit_pca(stored, k=12)
    reference = PCA(12, svd_solver="arpack", random_state=0).fit(x)
    assert model.orders == (1100,)
    assert model.spectrum.is_complete == (solver == "full")
    np.testing.assert_allclose(model.spectrum.eigenvalues[:12], reference.explained_variance_, rtol=1e-8)
    np.testing.assert_allclose(model.spectrum.ratios[:12], reference.explained_variance_ratio_, rtol=1e-8)
    np.testing.assert_allclose(model.axes, reference.components_, atol=1e-5)
    np.testing.assert_allclose(model.scores, reference.transform(x), atol=1e-4)
    rebuilt = reference.inverse_transform(reference.transform(x))
    np.testing.assert_allclose(model.residuals((12,)), np.square(x - rebuilt).sum(axis=1), rtol=1e-3)


@pytest.mark.parametrize("shape", [(600, 700), (700, 600)])
def test_components_of_zero_variance_are_dropped(solver, shape):
    stored, x = make_data(*shape, np.float64, rank=5)
    model = fit_pca(stored)
    assert model.spectrum.is_complete
    np.testing.assert_allclose(model.spectrum.eigenvalues, svd_eigenvalues(x)[:5], rtol=1e-8)


@pytest.mark.parametrize("shape", [(600, 700), (700, 600)])
@pytest.mark.parametrize(
    ("dtype", "mean", "spread"), [(np.uint16, 30_000, 5), (np.float64, 1e9, 1), (np.uint8, 250, 0.3)]
)
def test_eigenvalues_stay_precise_if_the_mean_is_far_larger_than_the_spread(
    solver, shape, dtype, mean, spread
):
    _, x = make_data(*shape, np.float64)
    stored = (mean + spread * (x - x.mean()) / x.std()).astype(dtype)
    values = (stored.astype(float) - mean) / (1 if dtype is np.float64 else np.iinfo(dtype).max)
    np.testing.assert_allclose(
        fit_pca(stored, 10).spectrum.eigenvalues[:10], svd_eigenvalues(values)[:10], rtol=1e-6
    )


def test_a_much_repeated_eigenvalue_is_found_as_often_as_it_occurs(solver):
    scales = np.r_[np.full(40, 9.0), 1 / np.arange(1, 1361)]
    x = np.vstack([np.diag(scales), -np.diag(scales)])
    np.testing.assert_allclose(
        fit_pca(x, 45).spectrum.eigenvalues[:45], 2 * scales[:45] ** 2 / 2799, rtol=1e-6
    )


def test_the_iterative_solver_goes_on_until_the_threshold(solver):
    stored, x = make_data(1200, 1000, np.uint8)
    truth = svd_eigenvalues(x)
    expected = int(np.searchsorted(np.cumsum(truth) / truth.sum(), 0.985)) + 1
    assert expected > 12
    assert fit(Samples(stored), FitParams("pca", 0.985)).choose_k(0.985) == (expected,)


def test_the_matrix_is_not_formed_if_memory_is_short(monkeypatch):
    stored, x = make_data(3000, 3200, np.uint8, rank=200)
    monkeypatch.setattr(eigenpairs, "available_memory", lambda: 3000 * 3000 * 8)
    monkeypatch.setattr(eigenpairs, "form_matrix", None)
    reference = PCA(20, svd_solver="arpack", random_state=0).fit(x)
    found = fit(Samples(stored), FitParams("pca", 0.8)).spectrum
    np.testing.assert_allclose(found.ratios[:20], reference.explained_variance_ratio_, rtol=1e-7)
    with pytest.raises(InputError, match="do not fit in memory"):
        fit(Samples(stored), FitParams("pca", 1))


def test_columns_of_very_different_scales_keep_their_components():
    random = np.random.default_rng(1)
    x = random.standard_normal((200, 4)) @ np.triu(np.ones((4, 4))) * [1e7, 50, 1, 1e-3]
    np.testing.assert_allclose(fit_pca(x).spectrum.eigenvalues, svd_eigenvalues(x), rtol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_tiny_sets_rebuild_exactly_and_have_no_spurious_component(seed):
    random = np.random.default_rng(seed)
    count, size = random.integers(2, 9, 2)
    stored = random.integers(0, 256, (count, size), np.uint8)
    stored = np.vstack([stored, stored[: seed % 3]])
    model = fit_pca(stored)
    assert len(model.spectrum) == np.linalg.matrix_rank(stored.astype(float) - stored[0])
    np.testing.assert_allclose(model.rebuild(model.scores), stored / 255, atol=1e-10)


def test_a_reconstruction_can_use_more_components_than_were_computed():
    stored, x = make_data(40, 90, np.uint8)
    reference = PCA(25, svd_solver="full").fit(x)
    rebuilt = fit_pca(stored, k=3).rebuild_sample(Samples(stored), 7, (25,))
    np.testing.assert_allclose(rebuilt, reference.inverse_transform(reference.transform(x))[7], atol=1e-10)


def test_a_known_covariance_gives_its_known_eigenpairs():
    covariance = np.array([[0.05441077, 0.04603365], [0.04603365, 0.0523763]])
    white = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * np.sqrt(3 / 4)
    model = fit_pca(white @ np.linalg.cholesky(covariance).T + 0.5)
    np.testing.assert_allclose(model.spectrum.eigenvalues, [0.09943842, 0.00734865], atol=1e-8)
    np.testing.assert_allclose(model.axes[0], [0.71487492, 0.69925235], atol=1e-7)


def test_the_same_input_gives_the_same_output(solver):
    stored, _ = make_data(1700, 1600, np.uint16, rank=200)
    assert np.array_equal(fit_pca(stored, 12).scores, fit_pca(stored, 12).scores)


def test_identical_images_are_refused():
    with pytest.raises(InputError, match="All 5 images are identical"):
        fit(Samples(np.full((5, 4, 4), 77, np.uint8)), FitParams("pca", 0.8))


def test_cancelling_stops_the_fit(solver):
    def progress(stage, done, total):
        if not stage.startswith("Finding the mean"):
            raise Cancelled

    with pytest.raises(Cancelled):
        fit(Samples(make_data(500, 600, np.uint8)[0]), FitParams("pca", 0.8), progress)


def test_a_share_that_equals_the_threshold_reaches_it():
    spectrum = Spectrum(np.full(10, 0.1), 1.0, 10)
    assert spectrum.marker_label(0.8) == "8 components reach 80%"
    assert spectrum.marker_label(0.05) == "1 component reaches 5%"


@pytest.mark.parametrize(("scale", "words"), [(1e200, "too large"), (1e-200, "identical")])
def test_values_whose_squares_overflow_or_underflow_are_refused(scale, words):
    with pytest.raises(InputError, match=words):
        fit(Samples(np.eye(3) * scale), FitParams("pca", 0.8))


@pytest.mark.parametrize("shape", [(700, 600), (600, 700)])
@pytest.mark.parametrize("spreads", [[3e7], [3e10], [3e7, 3e7, 2e3], [1e5]])
def test_a_large_table_keeps_its_small_columns_beside_unix_times(monkeypatch, shape, spreads):
    monkeypatch.setattr(eigenpairs, "MAX_FULL_ORDER", 0)
    monkeypatch.setattr(eigenpairs, "MIN_COMPUTED_COMPONENTS", 10)
    random = np.random.default_rng(0)
    table = random.normal(size=shape)
    table[:, : len(spreads)] = (50 + random.random((shape[0], len(spreads)))) * spreads
    model = fit(Samples(table), FitParams("pca", 0.8, 10))
    assert model.choose_k(0.8, (10,)) == (10,) and not model.spectrum.is_complete
    left, singular, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(model.spectrum.eigenvalues[:10], singular[:10] ** 2 / (shape[0] - 1), 1e-5)
    model = model.compute_components(Samples(table), (10,), silent)
    scores = left * singular
    np.testing.assert_allclose(abs(model.scores[:, :6]), abs(scores[:, :6]), rtol=1e-6, atol=0.01)
    errors = np.sqrt(np.square(scores[:, 6:]).sum(axis=1) / shape[1])
    np.testing.assert_allclose(model.errors(Samples(table), (6,)), errors, 1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_table_of_low_rank_gains_no_components(monkeypatch, dtype):
    monkeypatch.setattr(eigenpairs, "MAX_FULL_ORDER", 0)
    random = np.random.default_rng(0)
    table = (random.normal(size=(1000, 5)) @ random.normal(size=(5, 900))).astype(dtype)
    spectrum = fit(Samples(table), FitParams("pca", 0.8, 10)).spectrum
    assert len(spectrum) == 5 and spectrum.is_complete
