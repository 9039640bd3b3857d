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

# A PCA runs before the discriminant analysis, and keeps this share of the variance.
PCA_VARIANCE_SHARE = 0.995
MAX_PCA_COMPONENTS = 400  # The discriminant analysis uses at most this many principal components.
# For regularisation, a share of the mean within-class variance is added to each within-class variance. That
# share is about `SHRINKAGE * components / samples`.
SHRINKAGE = 0.3
HELD_OUT_FOLDS = 10


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fisher(ObliqueModel):
    """Regularised linear discriminant analysis of the leading principal components.

    The axes overfit: they can separate the training samples even if the labels are random. For that reason,
    `scores` holds held-out scores: each sample is projected on axes that were fitted without it.
    """

    fitted: Array  # The training samples' scores on the final axes (not held out), shape (N, m).

    @classmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        assert params.classes is not None
        codes = params.classes.codes
        pca = Pca.fit(
            samples, FitParams("pca", 0, MAX_PCA_COMPONENTS if len(samples.shape) > 1 else 1), progress
        )
        points, to_pixel_space = _reduce_by_pca(samples, pca, progress)
        axes = _fit_discriminants(points[codes >= 0], codes[codes >= 0])
        if not axes.shape[1]:
            raise InputError("The classes have the very same mean, so no axis separates them. Use PCA.")
        unmixing = to_pixel_space(axes.T)
        axes = axes * choose_signs(unmixing)
        unmixing = unmixing * choose_signs(unmixing)[:, None]
        fitted = points @ axes
        scores = (
            fitted if params.for_matching_only else _compute_held_out_scores(points, codes, fitted, progress)
        )

        # Reconstructions come from a regression of the samples on the scores. `mixing` makes the columns of
        # the scores orthonormal, as Gram–Schmidt does. That goes from left to right, so the first k columns
        # work for every k.
        products = scores.T @ scores
        mixing = np.linalg.inv(np.linalg.cholesky(products + np.diag(1e-10 * products.diagonal() + 1e-20))).T
        patterns = _sum_weighted_samples(samples, pca.mean, (scores @ mixing).T, progress)
        added_variances = np.square(patterns).sum(axis=1) / (len(samples) - 1)
        fields = {
            "scores": scores,
            "fitted": fitted,
            "patterns": patterns,
            "mixing": mixing,
            "unmixing": unmixing,
        }
        return cls.from_patterns(
            samples, params, pca, added_variances, len(added_variances), progress, origin=pca.mean, **fields
        )

    @classmethod
    def _saved_shapes(cls, count: int, m: int, size: int) -> dict[str, tuple[int, ...]]:
        return super()._saved_shapes(count, m, size) | {"fitted": (count, m)}

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        return super().export_arrays(k) | {"discriminants": self.unmixing[: k[0]]}

    @cached_property
    def axes(self) -> Array:
        """The Fisherfaces, as rows of unit length."""
        return np.asarray(self.unmixing / np.linalg.norm(self.unmixing, axis=1, keepdims=True))

    def pattern(self, index: int) -> Array:
        component_scores = self.scores[:, index]
        return np.asarray(
            component_scores
            @ self.scores
            @ self.mixing
            @ self.patterns
            / (component_scores @ component_scores or 1)
        )

    def reference_scores(self, k: Rank) -> Array:
        return self.fitted[:, : k[0]]


def _reduce_by_pca(samples: Samples, pca: Pca, progress: Progress) -> tuple[Array, Callable[[Array], Array]]:
    """Return the leading PCA scores (N, p), and a function that maps axes (m, p) back to (m, D)."""
    units: Array | float = 1.0
    if len(samples.shape) == 1:  # A table's columns are scaled, so that their units do not matter.
        samples = scale_columns(samples, None, progress)
        assert samples.column_scaling is not None
        pca = Pca.fit(samples, FitParams("pca", 0, MAX_PCA_COMPONENTS), progress)
        units = samples.column_scaling[1]
    spectrum = pca.spectrum
    count = min(
        len(spectrum) if len(samples) > 10 * len(spectrum) else spectrum.count_for(PCA_VARIANCE_SHARE),
        MAX_PCA_COMPONENTS,
    )
    if (weights := pca.gram_eigenvectors) is None:
        pca = pca.compute_components(samples, (count,), progress)
        return pca.scores, lambda axes: axes @ pca.axes / units
    # With the Gram matrix, each axis is a weighted sum of the samples, so no eigenimages are needed.
    lengths = np.sqrt(spectrum.eigenvalues[:count] * (len(samples) - 1))
    return (
        weights[:count].T * lengths,
        lambda axes: (
            _sum_weighted_samples(samples, pca.mean, axes / lengths @ weights[:count], progress) / units
        ),
    )


def _sum_weighted_samples(samples: Samples, mean: Array, weights: Array, progress: Progress) -> Array:
    """Return m weighted sums (m, D) of the centred samples, for the `weights` (m, N)."""
    total = np.zeros((len(weights), samples.size))
    for part in iter_blocks(len(samples), max(64, samples.block_rows), "Making Fisherfaces", progress):
        total += weights[:, part] @ (samples.values(part) - mean)
    return total


def _fit_discriminants(points: Array, codes: Array) -> Array:
    """Return the discriminant axes as columns (p, m), with the most discriminating axis first.

    Each axis is scaled so that the regularised within-class variance along it is 1.
    """
    _, class_indices, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.empty((points.shape[1], 0))
    means = (
        np.add.reduceat(points[np.argsort(class_indices, kind="stable")], np.cumsum(sizes) - sizes)
        / sizes[:, None]
    )
    deviations = points - means[class_indices]
    degrees_of_freedom = max(len(points) - len(sizes), 1)
    variances, rotation = np.linalg.eigh(deviations.T @ deviations / degrees_of_freedom)
    ridge = (
        SHRINKAGE * min(1, len(variances) / degrees_of_freedom) * variances.mean()
        + 1e-9 * points.var(axis=0).mean()
    )
    whitening = rotation / np.sqrt(variances.clip(0) + (ridge or 1))
    between = np.sqrt(sizes)[:, None] * (means - points.mean(axis=0)) @ whitening
    _, strengths, axes = np.linalg.svd(between, full_matrices=False)
    count = min(len(sizes) - 1, int((strengths > 1e-7 * max(strengths[0], 1)).sum()))
    return np.asarray(whitening @ axes[:count].T)


def _compute_held_out_scores(points: Array, codes: Array, fitted: Array, progress: Progress) -> Array:
    """Return the scores of the labelled samples by cross-validation.

    Each fold is projected on axes that were fitted to the other folds. The argument `fitted` holds the scores
    from a fit to all samples. Each fold's scores are rotated to match those scores.
    """
    scores = fitted.copy()
    labelled = np.flatnonzero(codes >= 0)
    order = labelled[np.argsort(codes[labelled], kind="stable")]
    sizes = np.bincount(codes[order])
    sorted_codes = codes[order]
    # Neighbouring files or frames are often alike, so they are put into the same fold.
    folds = (
        (np.arange(len(order)) - np.searchsorted(sorted_codes, sorted_codes))
        * HELD_OUT_FOLDS
        // sizes[sorted_codes]
        + sorted_codes
    ) % HELD_OUT_FOLDS
    for fold in iter_blocks(HELD_OUT_FOLDS, 1, "Placing each sample by axes that have not seen it", progress):
        training = order[folds != fold.start]
        held_out = order[folds == fold.start]
        if len(held_out):
            fold_scores = points @ _fit_discriminants(points[training], codes[training])
            centred = fold_scores[training] - fold_scores[training].mean(axis=0)
            left, _, right = np.linalg.svd(centred.T @ fitted[training], full_matrices=False)
            scores[held_out] = fold_scores[held_out] @ left @ right
    return scores
