"""A PCA of a set's patches. What it cannot explain is a part that is like no part of the usual images."""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.features.network.embeddings import Embeddings
from engine.features.network.graph import PATCHES_PER_SIDE
from engine.features.samples import Samples

MAX_FITTED_IMAGES = 100  # images, at most
ROUGH_VARIANCE_SHARE, FINAL_VARIANCE_SHARE = 0.7, 0.98  # shares of their patches' variance
TRIMMED_IMAGE_SHARE = 0.2  # of the images: the worst, whose defects must not become components
WORST_PATCH_COUNT = 3  # patches: one in a hundred
STAGE = "Comparing the patches"


@dataclass(frozen=True, eq=False)
class PatchBasis:
    mean: Array  # (width,)
    axes: Array  # (m, width)
    typical_residual: float = 1  # the length of a typical residual, which is the unit

    def residual_maps(self, vectors: Embeddings, samples: Array, progress: Progress) -> Array:
        """(n, GRID, GRID) each patch's residual, in multiples of the usual one."""
        distinct, order = np.unique(samples, return_inverse=True)
        maps = np.empty((len(distinct), PATCHES_PER_SIDE**2), np.float32)
        for at, patches in enumerate(vectors.patches(distinct, STAGE, progress)):
            centred = patches - self.mean
            maps[at] = np.square(centred).sum(axis=1) - np.square(centred @ self.axes.T).sum(axis=1)
        return np.asarray(
            np.sqrt(maps.clip(0))[order].reshape(-1, PATCHES_PER_SIDE, PATCHES_PER_SIDE)
            / self.typical_residual
        )

    def worst_patch_residuals(self, vectors: Embeddings, samples: Array, progress: Progress) -> Array:
        return average_worst_patches(self.residual_maps(vectors, samples, progress))


def with_patches(features: Samples) -> Embeddings | None:
    """Return the features if their patches can be computed, and otherwise None."""
    return features if isinstance(features, Embeddings) and features.has_patches else None


def lacks_patches(features: Samples) -> bool:
    """Say whether the features would have patches, if the original images and the network were there."""
    return isinstance(features, Embeddings) and not features.has_patches


def average_worst_patches(maps: Array) -> Array:
    """(n,) the mean of each map's largest residuals."""
    return np.asarray(
        np.sort(maps.reshape(len(maps), PATCHES_PER_SIDE**2))[:, -WORST_PATCH_COUNT:].mean(axis=1), float
    )


def fit_patch_basis(vectors: Embeddings, among: Array, progress: Progress) -> PatchBasis:
    some = np.random.default_rng(0).permutation(among)[:MAX_FITTED_IMAGES]
    rough = _fit_basis(
        vectors, some, ROUGH_VARIANCE_SHARE, progress
    )  # with too few components to have one for a defect
    order = np.argsort(rough.worst_patch_residuals(vectors, some, progress), kind="stable")
    return _fit_basis(
        vectors,
        some[order[: len(some) - int(TRIMMED_IMAGE_SHARE * len(some))]],
        FINAL_VARIANCE_SHARE,
        progress,
    )


def _fit_basis(vectors: Embeddings, samples: Array, share: float, progress: Progress) -> PatchBasis:
    width, count = vectors.size // 2, len(samples) * PATCHES_PER_SIDE**2
    total, products = np.zeros(width), np.zeros((width, width))
    for patches in vectors.patches(np.sort(samples), STAGE, progress):
        total += patches.sum(axis=0)
        products += patches.T @ patches
    variances, axes = np.linalg.eigh(products / count - np.outer(total, total) / count**2)
    variances, axes = variances[::-1].clip(0), axes.T[::-1]
    kept = min(int(np.searchsorted(np.cumsum(variances), share * variances.sum())) + 1, width // 2)
    return PatchBasis((total / count).astype(np.float32), axes[:kept].astype(np.float32))
