"""Non-negative matrix factorisation: each sample is a baseline plus a sum of parts, none of them negative."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods.model import FitParams
from engine.methods.oblique import ObliqueModel, fit_initial_pca, iterate_until_converged
from engine.methods.pca import Pca

MAX_FITTED_VALUES, MIN_FITTED_SAMPLES = 8_000_000, 300  # of the samples that the parts are fitted to
MAX_NMF_ROUNDS, ITERATIONS_PER_ROUND, CONVERGENCE_TOLERANCE = 60, 10, 1e-5


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Nmf(ObliqueModel):
    """The baseline is each pixel's lowest level. Without it, the background would take up a part."""

    @classmethod
    def fit(cls, samples: Samples, ask: FitParams, progress: Progress) -> Self:
        _require_no_negative(samples, progress)
        pca = fit_initial_pca(samples, ask, progress)
        most = max(MIN_FITTED_SAMPLES, MAX_FITTED_VALUES // samples.size)
        denoised = pca.rebuild(pca.scores[np.sort(np.random.default_rng(0).permutation(len(samples))[:most])])
        origin = _estimate_baseline(denoised, pca)
        denoised -= origin
        patterns = _fit_parts(denoised.clip(0, out=denoised), pca.n_computed[0], progress)

        scores, left = np.empty((len(samples), len(patterns))), 0.0
        for part in iter_blocks(len(samples), min(2048, samples.block_rows), "Computing scores", progress):
            values = samples.values(part) - origin
            scores[part] = _solve_non_negative(values, patterns)
            left += float(np.square(values - scores[part] @ patterns).sum())
        order, gains = _order_by_added_variance(scores, pca.scores)
        gains *= max(pca.spectrum.total - left / (len(samples) - 1), 0) / (gains.sum() or 1)
        own = {"scores": scores[:, order], "patterns": patterns[order], "origin": origin}
        return cls.from_patterns(
            samples, ask, pca, gains, pca.spectrum.max_components, progress, unmixing=own["patterns"], **own
        )

    def project(self, values: Array, k: Rank) -> Array:
        return _solve_non_negative(values - self.origin, self.patterns)


def _require_no_negative(samples: Samples, progress: Progress) -> None:
    if samples.pixels.dtype.kind == "u" and samples.gain is None:
        return
    parts = iter_blocks(len(samples), samples.block_rows, "Looking for negative values", progress)
    if negative := sum(int((samples.values(part) < 0).sum()) for part in parts):
        cause = f"{negative:,} of these {'is' if negative == 1 else 'are'} negative. Use ICA, which takes any"
        if samples.gain is not None or samples.column_scaling is not None:
            what = "Normalising" if samples.gain is not None else "Scaling"
            cause = f"{what} makes about half of them negative. Turn it off, or use ICA"
        raise InputError(f"NMF needs values of zero or more. {cause}.")


def _estimate_baseline(denoised: Array, pca: Pca) -> Array:
    """(D,) the lowest value, raised by as much as the noise that is left has lowered it."""
    noise = np.sqrt(pca.residuals(pca.n_computed).mean() / denoised.shape[1])
    left = noise * np.sqrt(np.square(pca.axes).sum(axis=0) + pca.n_computed[0] / len(pca.scores))
    return np.asarray(np.minimum(denoised.min(axis=0) + 4 * left, np.quantile(denoised, 0.1, axis=0)).clip(0))


def _fit_parts(values: Array, count: int, progress: Progress) -> Array:
    """(m, D) unit rows; fewer than `count` if some die out."""
    from sklearn.decomposition import non_negative_factorization

    values = (values / (values.max() or 1)).astype(np.float32)
    whole, factors, errors = float(np.square(values - values.mean(axis=0)).sum()), [None, None], [np.inf]

    def step() -> bool:
        start = "nndsvda" if factors[0] is None else "custom"
        weights, parts, _ = non_negative_factorization(
            values, *factors, count, init=start, max_iter=ITERATIONS_PER_ROUND, tol=0, random_state=0
        )
        factors[:] = weights, parts
        errors.append(float(np.square(values - weights @ parts).sum(dtype=float)))
        return errors[-2] - errors[-1] <= CONVERGENCE_TOLERANCE * whole

    iterate_until_converged(step, MAX_NMF_ROUNDS, "Finding non-negative parts", progress)
    parts = np.array(factors[1], float)
    lengths = np.linalg.norm(parts, axis=1)
    return np.asarray(parts[lengths > 0] / lengths[lengths > 0, None])


def _solve_non_negative(values: Array, patterns: Array) -> Array:
    """(n, m) the weights, none negative, that rebuild each row best."""
    from scipy.optimize import nnls

    lower = np.linalg.cholesky(patterns @ patterns.T + 1e-13 * np.eye(len(patterns)))
    targets = np.linalg.solve(lower, patterns @ values.T).T
    return np.array([nnls(lower.T, target, maxiter=50 * len(patterns))[0] for target in targets])


def _order_by_added_variance(scores: Array, points: Array) -> tuple[list[int], Array]:
    """The components in turn that add most to a regression of the `points` on them, and what each adds."""
    left, order, gains = scores - scores.mean(axis=0), list[int](), []
    tiny = 1e-20 * float(np.square(left).sum()) + np.finfo(float).tiny
    for _ in range(scores.shape[1]):
        squares = np.square(left).sum(axis=0) + tiny
        added = np.square(left.T @ points).sum(axis=1) / squares
        added[order] = -1
        order.append(best := int(added.argmax()))
        gains.append(added[best])
        left = left - np.outer(left[:, best], left[:, best] @ left) / squares[best]
    return order, np.array(gains)
