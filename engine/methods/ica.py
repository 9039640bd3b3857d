"""Independent component analysis: the leading principal components are rotated to give independent scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.features.samples import Samples
from engine.methods.model import FitParams
from engine.methods.oblique import ObliqueModel, fit_initial_pca, iterate_until_converged

MAX_ICA_ROUNDS = 300
CONVERGENCE_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Ica(ObliqueModel):
    """FastICA. The scores stay uncorrelated, so the components' shares of the variance add up exactly."""

    @classmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        pca = fit_initial_pca(samples, params, progress)
        deviations = np.sqrt(pca.spectrum.eigenvalues[: pca.n_computed[0]])
        whitened = pca.scores / deviations
        # FastICA optimises a so-called contrast function. The function logcosh finds any source signal that
        # is not Gaussian. Skewness needs fewer samples, if the signals have rare, large peaks. Both are
        # tried, and the result with the more independent scores is kept.
        rotations = [
            _fit_rotation(whitened, contrast, progress) for contrast in ("logcosh", _skewness_contrast)
        ]
        rotation = min(rotations, key=lambda candidate: _estimate_entropy(whitened @ candidate.T))
        # Choose each source's sign so that its rare large values are positive, as when a nerve cell fires.
        rotation *= np.where(((whitened @ rotation.T) ** 3).sum(axis=0) < 0, -1, 1)[:, None]
        lengths = np.linalg.norm(rotation * deviations, axis=1)
        rotation = rotation[np.argsort(-lengths)]
        lengths = -np.sort(-lengths)[:, None]
        return cls.from_patterns(
            samples,
            params,
            pca,
            lengths[:, 0] ** 2,
            pca.spectrum.max_components,
            progress,
            scores=whitened @ (rotation * lengths).T,
            origin=pca.mean,
            patterns=(rotation * deviations / lengths) @ pca.axes,
            unmixing=(rotation / deviations * lengths) @ pca.axes,
        )


def _fit_rotation(
    whitened: Array, contrast: str | Callable[[Array], tuple[Array, Array]], progress: Progress
) -> Array:
    """Return the orthogonal matrix (k, k) that FastICA finds from a seeded random start."""
    from sklearn.decomposition import fastica

    size = whitened.shape[1]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]

    def step() -> bool:
        before = rotation.copy()
        rotation[:] = fastica(whitened, whiten=False, fun=contrast, w_init=before, max_iter=1, tol=2.0)[1]
        # Undo the step if it failed. That can happen for exactly symmetric data, which have no skewness.
        if not np.allclose(rotation @ rotation.T, np.eye(size), atol=1e-6):
            rotation[:] = before
        return bool(1 - np.abs(np.einsum("ij,ij->i", rotation, before)).min() < CONVERGENCE_TOLERANCE)

    max_rounds = MAX_ICA_ROUNDS if size > 1 else 0
    iterate_until_converged(step, max_rounds, "Finding independent components", progress)
    return rotation


def _skewness_contrast(sources: Array) -> tuple[Array, Array]:
    """Return the contrast function's derivative and its mean second derivative, for scikit-learn."""
    return np.square(sources), 2 * sources.mean(axis=-1)


def _estimate_entropy(sources: Array) -> float:
    """Estimate the sum of the sources' entropies, up to a constant, by Vasicek's spacing estimator.

    The sum is lowest when the sources are independent.
    """
    ordered = np.sort(sources, axis=0)
    window = max(1, round(len(sources) ** 0.5 / 2))
    return float(np.log(ordered[window:] - ordered[:-window] + 1e-9).mean(axis=0).sum())
