"""Non-negative matrix factorisation (NMF): each sample is a baseline plus a sum of non-negative parts."""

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

MAX_FITTED_VALUES = 8_000_000  # The parts are fitted to a random sample with about this many values in total.
MIN_FITTED_SAMPLES = 300  # The random sample has at least this size, even if the images are large.
MAX_NMF_ROUNDS = 60
ITERATIONS_PER_ROUND = 10
# The fit ends when a round lowers the squared error by less than this share of the total sum of squares.
CONVERGENCE_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Nmf(ObliqueModel):
    """NMF of the samples minus a baseline. The baseline is the lowest value of each pixel.

    Without the baseline, one of the parts would be spent on the background.
    """

    @classmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        _require_no_negative(samples, progress)
        pca = fit_initial_pca(samples, params, progress)
        max_samples = max(MIN_FITTED_SAMPLES, MAX_FITTED_VALUES // samples.size)
        denoised = pca.rebuild(
            pca.scores[np.sort(np.random.default_rng(0).permutation(len(samples))[:max_samples])]
        )
        origin = _estimate_baseline(denoised, pca)
        denoised -= origin
        patterns = _fit_parts(denoised.clip(0, out=denoised), pca.n_computed[0], progress)

        scores = np.empty((len(samples), len(patterns)))
        residual_sum = 0.0
        for part in iter_blocks(len(samples), min(2048, samples.block_rows), "Computing scores", progress):
            values = samples.values(part) - origin
            scores[part] = _solve_non_negative(values, patterns)
            residual_sum += float(np.square(values - scores[part] @ patterns).sum())
        order, added_variances = _order_by_added_variance(scores, pca.scores)
        added_variances *= max(pca.spectrum.total - residual_sum / (len(samples) - 1), 0) / (
            added_variances.sum() or 1
        )
        fields = {"scores": scores[:, order], "patterns": patterns[order], "origin": origin}
        return cls.from_patterns(
            samples,
            params,
            pca,
            added_variances,
            pca.spectrum.max_components,
            progress,
            unmixing=fields["patterns"],
            **fields,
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
            step = "Normalising" if samples.gain is not None else "Scaling"
            cause = f"{step} makes about half of them negative. Turn it off, or use ICA"
        raise InputError(f"NMF needs values of zero or more. {cause}.")


def _estimate_baseline(denoised: Array, pca: Pca) -> Array:
    """Return the baseline (D,), which is each pixel's lowest value.

    Some noise remains in the denoised samples and makes their minimum too low. The result corrects for that.
    """
    noise = np.sqrt(pca.residuals(pca.n_computed).mean() / denoised.shape[1])
    remaining_noise = noise * np.sqrt(np.square(pca.axes).sum(axis=0) + pca.n_computed[0] / len(pca.scores))
    return np.asarray(
        np.minimum(denoised.min(axis=0) + 4 * remaining_noise, np.quantile(denoised, 0.1, axis=0)).clip(0)
    )


def _fit_parts(values: Array, count: int, progress: Progress) -> Array:
    """Return the non-negative parts as unit rows (m, D). Parts that become zero are dropped."""
    from sklearn.decomposition import non_negative_factorization

    values = (values / (values.max() or 1)).astype(np.float32)
    total_squares = float(np.square(values - values.mean(axis=0)).sum())
    factors = [None, None]
    errors = [np.inf]

    def step() -> bool:
        start = "nndsvda" if factors[0] is None else "custom"
        weights, parts, _ = non_negative_factorization(
            values, *factors, count, init=start, max_iter=ITERATIONS_PER_ROUND, tol=0, random_state=0
        )
        factors[:] = weights, parts
        errors.append(float(np.square(values - weights @ parts).sum(dtype=float)))
        return errors[-2] - errors[-1] <= CONVERGENCE_TOLERANCE * total_squares

    iterate_until_converged(step, MAX_NMF_ROUNDS, "Finding non-negative parts", progress)
    parts = np.array(factors[1], float)
    lengths = np.linalg.norm(parts, axis=1)
    return np.asarray(parts[lengths > 0] / lengths[lengths > 0, None])


def _solve_non_negative(values: Array, patterns: Array) -> Array:
    """Return the non-negative weights (n, m) that reconstruct each row best from the patterns."""
    from scipy.optimize import nnls

    lower = np.linalg.cholesky(patterns @ patterns.T + 1e-13 * np.eye(len(patterns)))
    targets = np.linalg.solve(lower, patterns @ values.T).T
    return np.array([nnls(lower.T, target, maxiter=50 * len(patterns))[0] for target in targets])


def _order_by_added_variance(scores: Array, points: Array) -> tuple[list[int], Array]:
    """Sort the components greedily: always take the one that explains the most remaining variance.

    The selection uses a regression of `points` on `scores`. Return the sorted indices, and the additional sum
    of squares that each component explains.
    """
    remaining = scores - scores.mean(axis=0)
    order = list[int]()
    gains = []
    tiny = 1e-20 * float(np.square(remaining).sum()) + np.finfo(float).tiny
    for _ in range(scores.shape[1]):
        squares = np.square(remaining).sum(axis=0) + tiny
        added = np.square(remaining.T @ points).sum(axis=1) / squares
        added[order] = -1
        order.append(best := int(added.argmax()))
        gains.append(added[best])
        remaining = remaining - np.outer(remaining[:, best], remaining[:, best] @ remaining) / squares[best]
    return order, np.array(gains)
