"""The interface that every method implements.

In the shapes of arrays, N is the number of training samples and D is the number of features of one sample.
The number of components k is a tuple. It has two entries (rows, columns) for (2D)²PCA, and one otherwise.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from engine.core.catalog import Method
from engine.core.dataset import Array, Column
from engine.core.memory import allocate
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.spectrum import Spectrum


@dataclass(frozen=True)
class FitParams:
    """The parameters of a fit."""

    method: str  # A key of `METHODS`.
    threshold: float  # The share of the variance that the components must reach.
    # The minimum number of components to compute. Some methods find different components for each k. They
    # compute exactly this number.
    n_components: int | None = None
    classes: Column | None = None  # The classes of the samples, for a supervised method.
    # True if the model is used only to match new samples. It then needs no held-out training scores.
    for_matching_only: bool = False


def zero_components(scores: Array, skipped: tuple[int, ...]) -> Array:
    """Return the scores (n, k, ...) with some components set to zero.

    `skipped` holds the indices of those components, counted from 0. For the 2D methods, the indices refer to
    the column axes.
    """
    if not (present := [index for index in skipped if index < scores.shape[1]]):
        return scores
    kept = scores.copy()
    kept[:, present] = 0
    return kept


class StoredModelArrays(Protocol):
    """A model's arrays in a saved analysis. Each array is checked when it is read."""

    def has(self, name: str) -> bool: ...

    def floats(self, name: str, *shape: int | range) -> Array: ...


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model(ABC):
    """A fitted basis. `fit` finds the eigenvalues, and `compute_components` adds components and scores."""

    method: Method
    shape: tuple[int, ...]  # The shape of one sample.
    mean: Array  # The mean of the prepared values, shape (D,).
    spectra: tuple[Spectrum, ...]  # One spectrum for each entry of k.
    orders: tuple[int, ...]  # The number of rows of each square matrix that was decomposed.
    scores: Array  # The training samples' scores on the first `n_computed` components, shape (N, ...).
    # Each training sample's squared distance from the mean, shape (N,). The array is empty until the scores
    # are computed.
    energy: Array

    @property
    def spectrum(self) -> Spectrum:
        """The model's spectrum. For (2D)²PCA, which has two, this is the spectrum of the column axes."""
        return self.spectra[-1]

    @property
    def n_eigenvalues(self) -> Rank:
        """The number of eigenvalues in each spectrum, which is the largest possible k."""
        return tuple(len(spectrum) for spectrum in self.spectra)

    def choose_k(self, threshold: float, k: Rank | None = None) -> Rank:
        """Return k, limited to the number of eigenvalues. If k is None, choose it by the threshold.

        For (2D)²PCA, a k with a single entry applies to both the rows and the columns.
        """
        if k is None:
            return tuple(spectrum.count_for(threshold) for spectrum in self.spectra)
        requested = (k[0], k[-1])[-len(self.spectra) :]
        return tuple(min(count, limit) for count, limit in zip(requested, self.n_eigenvalues, strict=True))

    def has_enough_eigenvalues(self, threshold: float, k: Rank | None) -> bool:
        """Return whether enough eigenvalues were computed for this threshold and this k."""
        spectrum = self.spectrum
        return spectrum.reaches(threshold) and (spectrum.is_complete or k is None or k[-1] <= len(spectrum))

    def has_computed(self, k: Rank) -> bool:
        """Return whether the first k components and their scores have been computed."""
        return all(count <= computed for count, computed in zip(k, self.n_computed, strict=True))

    def training_scores(self, k: Rank) -> Array:
        """Return a view of the training samples' first k scores. k must not exceed `n_computed`."""
        return self.truncate(self.scores, k)

    def reference_scores(self, k: Rank) -> Array:
        """Return the training samples' scores, for comparison with new samples.

        They always come from the final axes, even if the field `scores` holds cross-validated scores.
        """
        return self.training_scores(k)

    def pattern(self, index: int) -> Array:
        """Return how a sample (D,) changes when one score rises by 1. The 2D methods do not support this."""
        change: Array = self.axes[index]
        return change

    def residuals_without(self, k: Rank, skipped: tuple[int, ...]) -> Array:
        """Return the residuals (N,) of reconstructions that leave out the components listed in `skipped`.

        This default implementation is correct only for orthonormal axes.
        """
        if not skipped:
            return self.residuals(k)
        lost = self.training_scores(k)[:, list(skipped)]
        return np.asarray(self.residuals(k) + np.square(lost).reshape(len(lost), -1).sum(axis=1))

    def errors(self, samples: Samples, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        """Return the RMSE (N,) of each training sample's reconstruction, in pixel values."""
        squares = self.residuals_without(k, skipped)
        # A residual is computed as the difference of two sums of squares. If a table has a column of huge
        # values, such as Unix times, rounding hides the other columns in those sums. Such residuals are
        # computed again from the reconstructions.
        imprecise = np.flatnonzero(squares < 1e-9 * self.energy) if len(self.shape) == 1 else np.empty(0, int)
        for part in iter_blocks(len(imprecise), samples.block_rows):
            rows = imprecise[part]
            squares[rows] = np.square(
                samples.values(rows) - self.rebuild(zero_components(self.training_scores(k)[rows], skipped))
            ).sum(axis=1)
        return samples.pixel_errors(squares)

    def project_samples(self, samples: Samples, k: Rank, stage: str, progress: Progress) -> Array:
        """Return the scores (n, ...) of new samples. k must not exceed `n_computed`."""
        scores = allocate((len(samples), *self.project(self.mean[None], k).shape[1:]), np.float64)
        for part in iter_blocks(len(samples), samples.block_rows, stage, progress):
            scores[part] = self.project(samples.values(part), k)
        return scores

    def eigenimage(self, side: int, index: int, centred: Callable[[], Array]) -> Array:
        """Return the image (D,) that shows one component.

        The axes of a 2D method are not images. So a 2D method projects one sample on the axis, and returns
        that projection as an image. The argument `centred` is a function that returns this sample minus the
        mean.
        """
        component: Array = self.axes[index]
        return component

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        """Return the arrays of the first k components, for model.npz and for notebooks."""
        arrays = self.mean, self.spectrum.eigenvalues, self.axes[: k[-1]], self.training_scores(k)
        return dict(zip(("mean", "eigenvalues", "components", "scores"), arrays, strict=True))

    @classmethod
    @abstractmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        """Fit the model to the samples."""

    @classmethod
    @abstractmethod
    def restore(cls, stored: StoredModelArrays, **shared: Any) -> Self:
        """Rebuild a model from the arrays that `arrays_to_save` returned.

        The argument `shared` holds the fields that the base class `Model` defines, except for the scores.
        """

    @abstractmethod
    def arrays_to_save(self, k: Rank) -> dict[str, Array | None]:
        """Return the arrays to save for k components. The caller saves `mean`, `energy` and `spectra`."""

    @abstractmethod
    def residuals(self, k: Rank) -> Array:
        """Return each training sample's squared distance (N,) from its reconstruction, in prepared values."""

    @property
    @abstractmethod
    def n_computed(self) -> Rank:
        """The number of components whose axes and scores have been computed."""

    @property
    @abstractmethod
    def axes(self) -> Array:
        """The computed components as rows (n_computed, D).

        For a 2D method, these are all its column axes, with the shape (m, W).
        """

    def filters(self, count: int) -> Array:
        """Return the matrix (count, D) that converts centred values to the first `count` scores."""
        return self.axes[:count]

    def axes_for_side(self, side: int) -> Array:
        """Return the axes for one entry of k.

        For (2D)²PCA, `side=0` gives the row axes, and `side=1` gives the column axes.
        """
        return self.axes

    @abstractmethod
    def compute_components(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        """Return this model with k components and their scores. `samples` must be the training samples."""

    @abstractmethod
    def max_k_within_budget(self, count: int, budget: int) -> Rank:
        """Return the largest k that fits into about `budget` bytes.

        The components must fit into the budget. The scores of `count` samples must fit into it too.
        """

    @abstractmethod
    def truncate(self, scores: Array, k: Rank) -> Array:
        """Return only the first k components of the scores."""

    @abstractmethod
    def project(self, values: Array, k: Rank) -> Array:
        """Convert prepared values (n, D) to scores.

        The scores have the shape (n, k), or (n, k, rows, channels) for the 2D methods.
        """

    @abstractmethod
    def rebuild(self, scores: Array) -> Array:
        """Reconstruct prepared values (n, D) from scores with at most `n_computed` components."""

    @abstractmethod
    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        """Return how many values are stored for each sample, and how many for the basis and the mean."""

    def rebuild_sample(self, samples: Samples, sample: int, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        """Return the reconstruction (D,) of one training sample, for any k up to `n_eigenvalues`."""
        if self.has_computed(k):
            scores = self.training_scores(k)[sample : sample + 1]
        else:
            scores = self.project(samples.values([sample]), k)
        rebuilt: Array = self.rebuild(zero_components(scores, skipped))[0]
        return rebuilt


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class OrthonormalModel(Model):
    """A model with orthonormal axes. Each component then lowers a sample's residual by its squared score."""

    def residuals(self, k: Rank) -> Array:
        scores = self.training_scores(k)
        axes = list(range(scores.ndim))
        residuals: Array = np.maximum(self.energy - np.einsum(scores, axes, scores, axes, [0]), 0)
        return residuals

    @abstractmethod
    def residual_reductions(self, values: Array, part: slice) -> Array:
        """Return how much each component lowers the residuals of the training samples in `part`.

        `values` holds the prepared values of those samples. The result has the shape (n, *n_eigenvalues), so
        (2D)²PCA gives one value for each pair of axes.
        """
