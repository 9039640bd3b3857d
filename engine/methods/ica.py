"""Independent component analysis: the leading principal components, turned to independent scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.features.samples import Samples
from engine.methods.model import FitParams
from engine.methods.oblique import ObliqueModel, fit_initial_pca, iterate_until_converged

MAX_ICA_ROUNDS, CONVERGENCE_TOLERANCE = 300, 1e-7


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Ica(ObliqueModel):
    """The scores stay uncorrelated, so the components' shares of the variance add up exactly."""

    @classmethod
    def fit(cls, samples: Samples, ask: FitParams, progress: Progress) -> Self:
        pca = fit_initial_pca(samples, ask, progress)
        deviations = np.sqrt(pca.spectrum.eigenvalues[: pca.n_computed[0]])
        white = pca.scores / deviations
        # The usual contrast finds any source that is not normal. Skewness finds bursts in fewer samples.
        turns = [_fit_rotation(white, contrast, progress) for contrast in ("logcosh", _skewness_contrast)]
        turn = min(turns, key=lambda one: _estimate_entropy(white @ one.T))
        # A source's rare large values are made the positive ones, as a cell's bursts are.
        turn *= np.where(((white @ turn.T) ** 3).sum(axis=0) < 0, -1, 1)[:, None]
        lengths = np.linalg.norm(turn * deviations, axis=1)
        turn, lengths = turn[np.argsort(-lengths)], -np.sort(-lengths)[:, None]
        return cls.from_patterns(
            samples,
            ask,
            pca,
            lengths[:, 0] ** 2,
            pca.spectrum.max_components,
            progress,
            scores=white @ (turn * lengths).T,
            origin=pca.mean,
            patterns=(turn * deviations / lengths) @ pca.axes,
            unmixing=(turn / deviations * lengths) @ pca.axes,
        )


def _fit_rotation(
    white: Array, contrast: str | Callable[[Array], tuple[Array, Array]], progress: Progress
) -> Array:
    """(k, k) orthogonal, from a seeded start."""
    from sklearn.decomposition import fastica

    size = white.shape[1]
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]

    def step() -> bool:
        before = turn.copy()
        turn[:] = fastica(white, whiten=False, fun=contrast, w_init=before, max_iter=1, tol=2.0)[1]
        if not np.allclose(turn @ turn.T, np.eye(size), atol=1e-6):  # exactly symmetric data have no skewness
            turn[:] = before
        return bool(1 - np.abs(np.einsum("ij,ij->i", turn, before)).min() < CONVERGENCE_TOLERANCE)

    iterate_until_converged(step, MAX_ICA_ROUNDS * (size > 1), "Finding independent components", progress)
    return turn


def _skewness_contrast(sources: Array) -> tuple[Array, Array]:
    return np.square(sources), 2 * sources.mean(axis=-1)


def _estimate_entropy(sources: Array) -> float:
    """Their sum, less a constant, by Vasicek's spacings. It is lowest for independent sources."""
    ordered, reach = np.sort(sources, axis=0), max(1, round(len(sources) ** 0.5 / 2))
    return float(np.log(ordered[reach:] - ordered[:-reach] + 1e-9).mean(axis=0).sum())
