"""The interface that every method offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.dataset import Array
from engine.methods.spectrum import Spectrum
from engine.progress import Progress, blocks
from engine.samples import Samples
from engine.settings import Rank


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A fitted basis. Fitting finds the eigenvalues; `make` then adds as many scores as are needed."""

    method: str
    shape: tuple[int, ...]  # of one sample
    mean: Array  # (D,) in prepared values
    spectra: tuple[Spectrum, ...]  # one for each entry of a Rank
    orders: tuple[int, ...]  # the side of each matrix that was decomposed
    scores: Array  # (N, ...) the training samples' features at `made`
    energy: Array  # (N,) each training sample's squared distance from the mean; empty before `make`

    @property
    def spectrum(self) -> Spectrum:
        """The only spectrum, or that of the width axes."""
        return self.spectra[-1]

    @property
    def computed(self) -> Rank:
        return tuple(len(spectrum) for spectrum in self.spectra)

    def rank(self, threshold: float, k: Rank | None = None) -> Rank:
        """k as far as there are components, or what the threshold gives. One number serves both sides."""
        if k is None:
            return tuple(spectrum.count_for(threshold) for spectrum in self.spectra)
        both = (k[0], k[-1])[-len(self.spectra) :]
        return tuple(min(count, most) for count, most in zip(both, self.computed, strict=True))

    def covers(self, threshold: float, k: Rank | None) -> bool:
        """Whether enough eigenvalues were computed for these settings."""
        spectrum = self.spectrum
        return spectrum.reaches(threshold) and (spectrum.complete or k is None or k[-1] <= len(spectrum))

    def has_made(self, k: Rank) -> bool:
        return all(count <= made for count, made in zip(k, self.made, strict=True))

    def features(self, k: Rank) -> Array:
        """The training samples' features, a view of `scores`. k is at most `made`."""
        return self.truncate(self.scores, k)

    def residuals(self, k: Rank) -> Array:
        """(N,) each training sample's squared distance from its reconstruction, in prepared values."""
        features = self.features(k)
        axes = list(range(features.ndim))
        left: Array = np.maximum(self.energy - np.einsum(features, axes, features, axes, [0]), 0)
        return left

    def errors(self, samples: Samples, k: Rank) -> Array:
        """(N,) each training sample's RMSE, in pixel values."""
        squares = self.residuals(k)
        # Beside a table's column of Unix times, the subtraction leaves no digit of the other columns.
        lost = np.flatnonzero(squares < 1e-9 * self.energy) if len(self.shape) == 1 else np.empty(0, int)
        for part in blocks(len(lost), samples.block_rows):
            rows = lost[part]
            squares[rows] = np.square(samples.values(rows) - self.rebuild(self.features(k)[rows])).sum(axis=1)
        return samples.pixel_errors(squares)

    @property
    @abstractmethod
    def made(self) -> Rank:
        """How many components and scores are at hand."""

    @property
    @abstractmethod
    def axes(self) -> Array:
        """The components that are made (made, D), or all the width axes (m, W); one a row."""

    @abstractmethod
    def make(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        """This model with components and scores up to k. `samples` are those it was fitted to."""

    @abstractmethod
    def affordable(self, count: int, budget: int) -> Rank:
        """The largest rank whose components and `count` samples' scores take about `budget` bytes."""

    @abstractmethod
    def truncate(self, features: Array, k: Rank) -> Array:
        """Features of a higher rank, cut to k."""

    @abstractmethod
    def project(self, values: Array, k: Rank) -> Array:
        """Prepared values (n, D) as features: (n, k) for PCA; (n, k, rows, channels) for the 2D methods."""

    @abstractmethod
    def rebuild(self, features: Array) -> Array:
        """Features of any rank up to `made` as prepared values (n, D)."""

    @abstractmethod
    def storage(self, k: Rank) -> tuple[int, int]:
        """The numbers stored for each sample, and for the basis with its mean."""

    def rebuild_sample(self, samples: Samples, sample: int, k: Rank) -> Array:
        """One training sample's reconstruction (D,), for any k up to `computed`."""
        if self.has_made(k):
            features = self.features(k)[sample : sample + 1]
        else:
            features = self.project(samples.values([sample]), k)
        rebuilt: Array = self.rebuild(features)[0]
        return rebuilt
