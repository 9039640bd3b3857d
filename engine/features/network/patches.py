"""A PCA of the patch tokens of a set. A patch with a large residual is unlike any part of a normal image."""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.features.network.embeddings import Embeddings
from engine.features.network.graph import PATCHES_PER_SIDE
from engine.features.samples import Samples

MAX_FITTED_IMAGES = 100
ROUGH_VARIANCE_SHARE = 0.7  # The first, rough basis keeps this share of the patches' variance.
FINAL_VARIANCE_SHARE = 0.98
# The images with the largest residuals are left out of the final fit, so that their defects cannot become
# components. This is the share of the images that is left out.
TRIMMED_IMAGE_SHARE = 0.2
# An image's score comes from this many patches with the largest residuals. That is about 1% of its patches.
WORST_PATCH_COUNT = 3
STAGE = "Comparing the patches"


@dataclass(frozen=True, eq=False)
class PatchBasis:
    """The principal components of patch tokens."""

    mean: Array  # The mean patch token, shape (width,).
    axes: Array  # The components as rows, shape (m, width).
    typical_residual: float = 1  # The length of a typical residual. `residual_maps` divides by it.

    def residual_maps(self, vectors: Embeddings, samples: Array, progress: Progress) -> Array:
        """Return each patch's residual (n, rows, columns), as a multiple of the typical residual."""
        distinct, order = np.unique(samples, return_inverse=True)
        maps = np.empty((len(distinct), PATCHES_PER_SIDE**2), np.float32)
        for index, patches in enumerate(vectors.patches(distinct, STAGE, progress)):
            centred = patches - self.mean
            maps[index] = np.square(centred).sum(axis=1) - np.square(centred @ self.axes.T).sum(axis=1)
        return np.asarray(
            np.sqrt(maps.clip(0))[order].reshape(-1, PATCHES_PER_SIDE, PATCHES_PER_SIDE)
            / self.typical_residual
        )

    def worst_patch_residuals(self, vectors: Embeddings, samples: Array, progress: Progress) -> Array:
        """Return the mean residual (n,) of each sample's worst patches."""
        return average_worst_patches(self.residual_maps(vectors, samples, progress))


def with_patches(features: Samples) -> Embeddings | None:
    """Return the features if they are embeddings whose patches can be computed. Otherwise return None."""
    return features if isinstance(features, Embeddings) and features.has_patches else None


def lacks_patches(features: Samples) -> bool:
    """Return whether the features are embeddings whose original images or network weights are missing."""
    return isinstance(features, Embeddings) and not features.has_patches


def average_worst_patches(maps: Array) -> Array:
    """Return the mean (n,) of the largest residuals in each map."""
    return np.asarray(
        np.sort(maps.reshape(len(maps), PATCHES_PER_SIDE**2))[:, -WORST_PATCH_COUNT:].mean(axis=1), float
    )


def fit_patch_basis(vectors: Embeddings, among: Array, progress: Progress) -> PatchBasis:
    """Fit a basis to a random sample of images, without the most unusual ones.

    The argument `among` holds the indices of the images to choose from.
    """
    chosen = np.random.default_rng(0).permutation(among)[:MAX_FITTED_IMAGES]
    rough = _fit_basis(
        vectors, chosen, ROUGH_VARIANCE_SHARE, progress
    )  # The rough basis has too few components to learn a defect, so defects get large residuals.
    order = np.argsort(rough.worst_patch_residuals(vectors, chosen, progress), kind="stable")
    return _fit_basis(
        vectors,
        chosen[order[: len(chosen) - int(TRIMMED_IMAGE_SHARE * len(chosen))]],
        FINAL_VARIANCE_SHARE,
        progress,
    )


def _fit_basis(vectors: Embeddings, samples: Array, share: float, progress: Progress) -> PatchBasis:
    """Fit a PCA that keeps this share of the variance of the samples' patches."""
    width = vectors.size // 2
    count = len(samples) * PATCHES_PER_SIDE**2
    total = np.zeros(width)
    products = np.zeros((width, width))
    for patches in vectors.patches(np.sort(samples), STAGE, progress):
        total += patches.sum(axis=0)
        products += patches.T @ patches
    variances, axes = np.linalg.eigh(products / count - np.outer(total, total) / count**2)
    variances = variances[::-1].clip(0)
    axes = axes.T[::-1]
    kept = min(int(np.searchsorted(np.cumsum(variances), share * variances.sum())) + 1, width // 2)
    return PatchBasis((total / count).astype(np.float32), axes[:kept].astype(np.float32))
