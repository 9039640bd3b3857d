"""What the methods with skewed components share. Each starts from a PCA, and sums patterns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.errors import InputError
from engine.features.samples import Samples
from engine.methods.model import FitParams, Model, StoredModelArrays, zero_components
from engine.methods.pca import Pca
from engine.methods.spectrum import Spectrum

MAX_AUTOMATIC_COMPONENTS, NOISE_RANK, MAX_OBLIQUE_COMPONENTS = 20, 40, 200
MIN_SIGNAL_TO_NOISE_RATIO = 1.5  # times the eigenvalue of rank TAIL, where noise has made the spectrum flat
GAVISH_DONOHO = 0.56, -0.95, 1.82, 1.43  # their threshold, in median singular values


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ObliqueModel(Model):
    """A reconstruction is `origin + scores @ mixing @ patterns`, of which any first k can be taken.

    The spectrum holds the variance that each component adds, so that the CCR is what reconstructions keep.
    """

    origin: Array  # (D,)
    patterns: Array  # (m, D)
    mixing: Array  # (m, m) upper triangular
    unmixing: Array  # (m, D) gives the scores of values less the origin
    inner: Array  # (N, m) the products of the patterns with each training sample less the origin
    reach: Array  # (N,) the squared distances from the origin

    @classmethod
    def from_patterns(
        cls,
        samples: Samples,
        ask: FitParams,
        pca: Pca,
        gains: Array,
        most: int,
        progress: Progress,
        **own: Any,
    ) -> Self:
        """`gains` (m,) are the variances that the components add. `own` are the other fields."""
        count, origin, patterns = len(samples), own["origin"], own["patterns"]
        energy, reach, inner = np.empty(count), np.empty(count), np.empty((count, len(patterns)))
        for part in iter_blocks(count, samples.block_rows, "Measuring errors", progress):
            values = samples.values(part)
            energy[part] = np.square(values - pca.mean).sum(axis=1)
            values -= origin
            reach[part], inner[part] = np.einsum("ij,ij->i", values, values), values @ patterns.T
        total = pca.spectrum.total
        own.setdefault("mixing", np.eye(len(patterns)))
        return cls(
            method=METHODS[ask.method],
            shape=samples.shape,
            mean=pca.mean,
            spectra=(Spectrum(np.maximum(gains, 1e-12 * total), total, most),),
            orders=pca.orders,
            energy=energy,
            reach=reach,
            inner=inner,
            **own,
        )

    @classmethod
    def _saved_shapes(cls, count: int, m: int, size: int) -> dict[str, tuple[int, ...]]:
        each = {"scores": (count, m), "inner": (count, m), "reach": (count,)}
        return each | {"origin": (size,), "patterns": (m, size), "mixing": (m, m), "unmixing": (m, size)}

    @classmethod
    def restore(cls, stored: StoredModelArrays, **shared: Any) -> Self:
        shapes = cls._saved_shapes(len(shared["energy"]), len(shared["spectra"][0]), len(shared["mean"]))
        shared |= {name: stored.floats(name, *shape) for name, shape in shapes.items()}
        return cls(**shared)

    def arrays_to_save(self, k: Rank) -> dict[str, Array | None]:
        return {name: getattr(self, name) for name in self._saved_shapes(0, 0, 0)}

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        rebuilding = self.mixing[: k[0], : k[0]] @ self.patterns[: k[0]]
        return super().export_arrays(k) | {"mean": self.origin, "components": rebuilding}

    def choose_k(self, threshold: float, k: Rank | None = None) -> Rank:
        return super().choose_k(threshold, k if k and self.method.is_nested else self.n_eigenvalues)

    def has_enough_eigenvalues(self, threshold: float, k: Rank | None) -> bool:
        return True

    @property
    def n_computed(self) -> Rank:
        return self.n_eigenvalues

    @property
    def axes(self) -> Array:
        return self.patterns

    def filters(self, count: int) -> Array:
        return self.unmixing[:count]

    def compute_components(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        return self

    def max_k_within_budget(self, count: int, budget: int) -> Rank:
        return self.n_eigenvalues

    def truncate(self, features: Array, k: Rank) -> Array:
        return features[:, : k[0]]

    def project(self, values: Array, k: Rank) -> Array:
        return np.asarray((values - self.origin) @ self.unmixing[: k[0]].T)

    def rebuild(self, features: Array) -> Array:
        k = features.shape[1]
        return np.asarray(features @ self.mixing[:k, :k] @ self.patterns[:k] + self.origin)

    def residuals(self, k: Rank) -> Array:
        return self.residuals_without(k, ())

    def residuals_without(self, k: Rank, skipped: tuple[int, ...]) -> Array:
        weights = zero_components(self.training_scores(k), skipped) @ self.mixing[: k[0], : k[0]]
        products = self.patterns[: k[0]] @ self.patterns[: k[0]].T
        taken = np.einsum("ij,ij->i", weights, 2 * self.inner[:, : k[0]] - weights @ products)
        return np.asarray(np.maximum(self.reach - taken, 0))

    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        return k[0], (k[0] + 1) * len(self.mean)


def fit_initial_pca(samples: Samples, ask: FitParams, progress: Progress) -> Pca:
    """A PCA with as many components made as the method is to have."""
    if ask.n_components and min(ask.n_components, len(samples) - 1, samples.size) > MAX_OBLIQUE_COMPONENTS:
        raise InputError(
            f"{METHODS[ask.method].title} is limited to {MAX_OBLIQUE_COMPONENTS} components. Choose a lower k."
        )
    pca = Pca.fit(samples, FitParams("pca", 0, ask.n_components or NOISE_RANK), progress)
    values, count = pca.spectrum.eigenvalues, ask.n_components
    if count is None:
        count = pca.spectrum.count_for(ask.threshold)
        if len(values) >= NOISE_RANK:  # the threshold would merge the weaker sources of a clean recording
            noise = MIN_SIGNAL_TO_NOISE_RATIO * values[NOISE_RANK - 1]
            if pca.spectrum.is_complete:  # the spectrum of a small set's noise is far from flat
                shape = min(len(samples), samples.size) / max(len(samples), samples.size)
                noise = max(noise, np.polyval(GAVISH_DONOHO, shape) ** 2 * np.median(values))
            count = int((values > noise).sum())
        count = max(2, min(count, MAX_AUTOMATIC_COMPONENTS))
    return pca.compute_components(samples, pca.choose_k(0, (count,)), progress)


def iterate_until_converged(step: Callable[[], bool], most: int, stage: str, progress: Progress) -> None:
    """Until `step` says that it has settled. A library's own loop could be neither followed nor cancelled."""
    for _ in iter_blocks(most, 1, stage, progress):
        if step():
            return
