"""Fisherfaces: the axes along which the classes' means differ most, relative to the spread within them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.preparation import scale_columns
from engine.features.samples import Samples
from engine.methods.model import FitParams
from engine.methods.oblique import ObliqueModel
from engine.methods.pca import Pca
from engine.methods.solvers.eigenpairs import choose_signs

PCA_VARIANCE_SHARE, MAX_PCA_COMPONENTS = (
    0.995,
    400,
)  # of the variance, and the most principal components that the axes are made of
SHRINKAGE = 0.3
"""Times the components per sample: the share of the mean variance within classes that is added to each."""
HELD_OUT_FOLDS = 10


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fisher(ObliqueModel):
    """Its axes separate any labels on the samples that they were fitted to. So its scores are held out."""

    fitted: Array  # (N, m) the scores on the axes themselves

    @classmethod
    def fit(cls, samples: Samples, ask: FitParams, progress: Progress) -> Self:
        assert ask.classes is not None
        codes = ask.classes.codes
        pca = Pca.fit(
            samples, FitParams("pca", 0, MAX_PCA_COMPONENTS if len(samples.shape) > 1 else 1), progress
        )
        points, lift = _reduce_by_pca(samples, pca, progress)
        axes = _fit_discriminants(points[codes >= 0], codes[codes >= 0])
        if not axes.shape[1]:
            raise InputError("The classes have the very same mean, so no axis separates them. Use PCA.")
        unmixing = lift(axes.T)
        axes, unmixing = axes * choose_signs(unmixing), unmixing * choose_signs(unmixing)[:, None]
        fitted = points @ axes
        scores = (
            fitted if ask.for_matching_only else _compute_held_out_scores(points, codes, fitted, progress)
        )

        # Reconstructions regress the samples on the scores, made orthonormal one after another.
        products = scores.T @ scores
        mixing = np.linalg.inv(np.linalg.cholesky(products + np.diag(1e-10 * products.diagonal() + 1e-20))).T
        patterns = _sum_weighted_samples(samples, pca.mean, (scores @ mixing).T, progress)
        gains = np.square(patterns).sum(axis=1) / (len(samples) - 1)
        own = {
            "scores": scores,
            "fitted": fitted,
            "patterns": patterns,
            "mixing": mixing,
            "unmixing": unmixing,
        }
        return cls.from_patterns(samples, ask, pca, gains, len(gains), progress, origin=pca.mean, **own)

    @classmethod
    def _saved_shapes(cls, count: int, m: int, size: int) -> dict[str, tuple[int, ...]]:
        return super()._saved_shapes(count, m, size) | {"fitted": (count, m)}

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        return super().export_arrays(k) | {"discriminants": self.unmixing[: k[0]]}

    @cached_property
    def axes(self) -> Array:
        """The Fisherfaces."""
        return np.asarray(self.unmixing / np.linalg.norm(self.unmixing, axis=1, keepdims=True))

    def pattern(self, index: int) -> Array:
        own = self.scores[:, index]
        return np.asarray(own @ self.scores @ self.mixing @ self.patterns / (own @ own or 1))

    def reference_scores(self, k: Rank) -> Array:
        return self.fitted[:, : k[0]]


def _reduce_by_pca(samples: Samples, pca: Pca, progress: Progress) -> tuple[Array, Callable[[Array], Array]]:
    """The samples' leading principal scores (N, p), and what takes axes (m, p) among them to (m, D)."""
    units: Array | float = 1.0
    if len(samples.shape) == 1:  # columns in any units count alike
        samples = scale_columns(samples, None, progress)
        assert samples.column_scaling is not None
        pca, units = (
            Pca.fit(samples, FitParams("pca", 0, MAX_PCA_COMPONENTS), progress),
            samples.column_scaling[1],
        )
    spectrum = pca.spectrum
    count = min(
        len(spectrum) if len(samples) > 10 * len(spectrum) else spectrum.count_for(PCA_VARIANCE_SHARE),
        MAX_PCA_COMPONENTS,
    )
    if (weights := pca.gram_eigenvectors) is None:
        pca = pca.compute_components(samples, (count,), progress)
        return pca.scores, lambda axes: axes @ pca.axes / units
    # By the Gram matrix, an axis is a mix of the samples, and no eigenimage need be made.
    lengths = np.sqrt(spectrum.eigenvalues[:count] * (len(samples) - 1))
    return (
        weights[:count].T * lengths,
        lambda axes: (
            _sum_weighted_samples(samples, pca.mean, axes / lengths @ weights[:count], progress) / units
        ),
    )


def _sum_weighted_samples(samples: Samples, mean: Array, weights: Array, progress: Progress) -> Array:
    """(m, D) sums of the centred samples, by `gram_eigenvectors` (m, N)."""
    total = np.zeros((len(weights), samples.size))
    for part in iter_blocks(len(samples), max(64, samples.block_rows), "Making Fisherfaces", progress):
        total += weights[:, part] @ (samples.values(part) - mean)
    return total


def _fit_discriminants(points: Array, codes: Array) -> Array:
    """(p, m) the best first, scaled so that the regularised spread within the classes is 1."""
    _, own, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.empty((points.shape[1], 0))
    means = np.add.reduceat(points[np.argsort(own, kind="stable")], np.cumsum(sizes) - sizes) / sizes[:, None]
    gaps, freedom = points - means[own], max(len(points) - len(sizes), 1)
    variances, turn = np.linalg.eigh(gaps.T @ gaps / freedom)
    ridge = SHRINKAGE * min(1, len(variances) / freedom) * variances.mean() + 1e-9 * points.var(axis=0).mean()
    whitening = turn / np.sqrt(variances.clip(0) + (ridge or 1))
    between = np.sqrt(sizes)[:, None] * (means - points.mean(axis=0)) @ whitening
    _, strengths, axes = np.linalg.svd(between, full_matrices=False)
    count = min(len(sizes) - 1, int((strengths > 1e-7 * max(strengths[0], 1)).sum()))
    return np.asarray(whitening @ axes[:count].T)


def _compute_held_out_scores(points: Array, codes: Array, fitted: Array, progress: Progress) -> Array:
    """Each labelled sample's scores on axes fitted without its fold, turned to match the whole's."""
    scores, labelled = fitted.copy(), np.flatnonzero(codes >= 0)
    order = labelled[np.argsort(codes[labelled], kind="stable")]
    sizes, own = np.bincount(codes[order]), codes[order]
    # Neighbouring files or frames are often alike, and so are held out together.
    folds = (
        (np.arange(len(order)) - np.searchsorted(own, own)) * HELD_OUT_FOLDS // sizes[own] + own
    ) % HELD_OUT_FOLDS
    for fold in iter_blocks(HELD_OUT_FOLDS, 1, "Placing each sample by axes that have not seen it", progress):
        known, held = order[folds != fold.start], order[folds == fold.start]
        if len(held):
            theirs = points @ _fit_discriminants(points[known], codes[known])
            centred = theirs[known] - theirs[known].mean(axis=0)
            left, _, right = np.linalg.svd(centred.T @ fitted[known], full_matrices=False)
            scores[held] = theirs[held] @ left @ right
    return scores
