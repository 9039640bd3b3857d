"""The interface that every method offers."""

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
    """What a fit is asked for."""

    method: str  # a key of METHODS
    threshold: float
    n_components: int | None = (
        None  # of components: at least so many or, if the method is not nested, exactly
    )
    classes: Column | None = None  # for a method that needs them
    for_matching_only: bool = (
        False  # only new samples will be placed, so the training samples need no held-out scores
    )


def zero_components(features: Array, skipped: tuple[int, ...]) -> Array:
    """Features (n, k, ...) with these components, from 0, at zero. The 2D methods lose those column axes."""
    if not (within := [index for index in skipped if index < features.shape[1]]):
        return features
    kept = features.copy()
    kept[:, within] = 0
    return kept


class StoredModelArrays(Protocol):
    """A model's arrays in a saved analysis, each checked as it is read."""

    def has(self, name: str) -> bool: ...

    def floats(self, name: str, *shape: int | range) -> Array: ...


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model(ABC):
    """A fitted basis. Fitting finds the eigenvalues; `compute_components` then adds as many scores as are needed."""

    method: Method
    shape: tuple[int, ...]  # of one sample
    mean: Array  # (D,) in prepared values
    spectra: tuple[Spectrum, ...]  # one for each entry of a Rank
    orders: tuple[int, ...]  # the side of each matrix that was decomposed
    scores: Array  # (N, ...) the training samples' features at `n_computed`
    energy: (
        Array  # (N,) each training sample's squared distance from the mean; empty before `compute_components`
    )

    @property
    def spectrum(self) -> Spectrum:
        """The only spectrum, or that of the width axes."""
        return self.spectra[-1]

    @property
    def n_eigenvalues(self) -> Rank:
        return tuple(len(spectrum) for spectrum in self.spectra)

    def choose_k(self, threshold: float, k: Rank | None = None) -> Rank:
        """k as far as there are components, or what the threshold gives. One number serves both sides."""
        if k is None:
            return tuple(spectrum.count_for(threshold) for spectrum in self.spectra)
        both = (k[0], k[-1])[-len(self.spectra) :]
        return tuple(min(count, most) for count, most in zip(both, self.n_eigenvalues, strict=True))

    def has_enough_eigenvalues(self, threshold: float, k: Rank | None) -> bool:
        """Whether enough eigenvalues were computed for these settings."""
        spectrum = self.spectrum
        return spectrum.reaches(threshold) and (spectrum.is_complete or k is None or k[-1] <= len(spectrum))

    def has_computed(self, k: Rank) -> bool:
        return all(count <= made for count, made in zip(k, self.n_computed, strict=True))

    def training_scores(self, k: Rank) -> Array:
        """The training samples' features, a view of `scores`. k is at most `n_computed`."""
        return self.truncate(self.scores, k)

    def reference_scores(self, k: Rank) -> Array:
        """What new samples are matched with: the features, but never held-out ones."""
        return self.training_scores(k)

    def pattern(self, index: int) -> Array:
        """(D,) how the samples change with one unit of a score. Not for a method with matrices."""
        change: Array = self.axes[index]
        return change

    def residuals_without(self, k: Rank, skipped: tuple[int, ...]) -> Array:
        """(N,) as `residuals`, if these components are left out too. This holds for orthonormal axes."""
        if not skipped:
            return self.residuals(k)
        lost = self.training_scores(k)[:, list(skipped)]
        return np.asarray(self.residuals(k) + np.square(lost).reshape(len(lost), -1).sum(axis=1))

    def errors(self, samples: Samples, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        """(N,) each training sample's RMSE, in pixel values."""
        squares = self.residuals_without(k, skipped)
        # Beside a table's column of Unix times, the subtraction leaves no digit of the other columns.
        lost = np.flatnonzero(squares < 1e-9 * self.energy) if len(self.shape) == 1 else np.empty(0, int)
        for part in iter_blocks(len(lost), samples.block_rows):
            rows = lost[part]
            squares[rows] = np.square(
                samples.values(rows) - self.rebuild(zero_components(self.training_scores(k)[rows], skipped))
            ).sum(axis=1)
        return samples.pixel_errors(squares)

    def project_samples(self, samples: Samples, k: Rank, stage: str, progress: Progress) -> Array:
        """(n, ...) the features of samples that it was not fitted to. k is at most `n_computed`."""
        features = allocate((len(samples), *self.project(self.mean[None], k).shape[1:]), np.float64)
        for part in iter_blocks(len(samples), samples.block_rows, stage, progress):
            features[part] = self.project(samples.values(part), k)
        return features

    def eigenimage(self, side: int, index: int, centred: Callable[[], Array]) -> Array:
        """(D,) what one component stands for. A method with matrices shows it on a `centred` sample."""
        component: Array = self.axes[index]
        return component

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        """The arrays up to k, for model.npz and for notebooks."""
        arrays = self.mean, self.spectrum.eigenvalues, self.axes[: k[-1]], self.training_scores(k)
        return dict(zip(("mean", "eigenvalues", "components", "scores"), arrays, strict=True))

    @classmethod
    @abstractmethod
    def fit(cls, samples: Samples, ask: FitParams, progress: Progress) -> Self: ...

    @classmethod
    @abstractmethod
    def restore(cls, stored: StoredModelArrays, **shared: Any) -> Self:
        """From what `arrays_to_save` gave. `shared` are the fields of Model itself, but for the scores."""

    @abstractmethod
    def arrays_to_save(self, k: Rank) -> dict[str, Array | None]:
        """What a saved analysis must hold of it up to k, beyond the mean, the energy and the spectra."""

    @abstractmethod
    def residuals(self, k: Rank) -> Array:
        """(N,) each training sample's squared distance from its reconstruction, in prepared values."""

    @property
    @abstractmethod
    def n_computed(self) -> Rank:
        """How many components and scores are at hand."""

    @property
    @abstractmethod
    def axes(self) -> Array:
        """The components that are made (made, D), or all the width axes (m, W); one a row."""

    def filters(self, count: int) -> Array:
        """(count, D) what centred values are multiplied by, to give the first scores."""
        return self.axes[:count]

    def axes_for_side(self, side: int) -> Array:
        """The axes of one side of k: the rows' or the columns'."""
        return self.axes

    @abstractmethod
    def compute_components(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        """This model with components and scores up to k. `samples` are those it was fitted to."""

    @abstractmethod
    def max_k_within_budget(self, count: int, budget: int) -> Rank:
        """The largest rank whose components and `n_components` samples' scores take about `budget` bytes."""

    @abstractmethod
    def truncate(self, features: Array, k: Rank) -> Array:
        """Features of a higher rank, cut to k."""

    @abstractmethod
    def project(self, values: Array, k: Rank) -> Array:
        """Prepared values (n, D) as features: (n, k) for PCA; (n, k, rows, channels) for the 2D methods."""

    @abstractmethod
    def rebuild(self, features: Array) -> Array:
        """Features of any rank up to `n_computed` as prepared values (n, D)."""

    @abstractmethod
    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        """The numbers stored for each sample, and for the basis with its mean."""

    def rebuild_sample(self, samples: Samples, sample: int, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        """One training sample's reconstruction (D,), for any k up to `n_eigenvalues`."""
        if self.has_computed(k):
            features = self.training_scores(k)[sample : sample + 1]
        else:
            features = self.project(samples.values([sample]), k)
        rebuilt: Array = self.rebuild(zero_components(features, skipped))[0]
        return rebuilt


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class OrthonormalModel(Model):
    """With orthonormal axes, and only then, each squared score is what it takes from the residual."""

    def residuals(self, k: Rank) -> Array:
        features = self.training_scores(k)
        axes = list(range(features.ndim))
        left: Array = np.maximum(self.energy - np.einsum(features, axes, features, axes, [0]), 0)
        return left

    @abstractmethod
    def residual_reductions(self, values: Array, part: slice) -> Array:
        """(n, *computed) what each component or pair of axes takes from these training samples' residuals."""
