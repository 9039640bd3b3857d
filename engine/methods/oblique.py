"""The base of the methods whose components are not orthogonal: Fisherfaces, NMF and ICA.

Each of them starts from a PCA, and reconstructs a sample as a weighted sum of patterns.
"""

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

MAX_AUTOMATIC_COMPONENTS = 20  # This limit applies when the user gives no k.
# The spectrum is usually flat from this component on, so this component's eigenvalue measures the noise.
NOISE_RANK = 40
MAX_OBLIQUE_COMPONENTS = 200
# A component counts as signal if its eigenvalue is more than this many times the eigenvalue at `NOISE_RANK`.
MIN_SIGNAL_TO_NOISE_RATIO = 1.5
# The coefficients of Gavish and Donoho's polynomial. It takes the aspect ratio of the data matrix, and gives
# the noise threshold as a multiple of the median singular value.
GAVISH_DONOHO = 0.56, -0.95, 1.82, 1.43


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ObliqueModel(Model):
    """A model that reconstructs samples as `origin + scores @ mixing @ patterns`.

    For any k, the first k scores are enough for a reconstruction. The spectrum holds the variance that each
    component adds to the earlier ones. The cumulative share (CCR) is therefore the share of the variance that
    the reconstructions keep.
    """

    origin: Array  # The reconstruction when all scores are zero, shape (D,).
    patterns: Array  # A reconstruction is a weighted sum of these vectors, shape (m, D).
    mixing: Array  # An upper triangular matrix that converts scores to pattern weights, shape (m, m).
    unmixing: Array  # The filters that convert `values - origin` to scores, shape (m, D).
    # The training samples' dot products with the patterns, `(values - origin) @ patterns.T`, shape (N, m).
    inner: Array
    reach: Array  # Each training sample's squared distance from the origin, shape (N,).

    @classmethod
    def from_patterns(
        cls,
        samples: Samples,
        params: FitParams,
        pca: Pca,
        added_variances: Array,
        max_components: int,
        progress: Progress,
        **fields: Any,
    ) -> Self:
        """Build the model, and compute what it needs for the training samples' reconstruction errors.

        `added_variances` (m,) holds the variance that each component adds. `fields` holds the model's fields
        that the method has computed, including `scores`, `origin`, `patterns` and `unmixing`.
        """
        count = len(samples)
        origin = fields["origin"]
        patterns = fields["patterns"]
        energy = np.empty(count)
        reach = np.empty(count)
        inner = np.empty((count, len(patterns)))
        for part in iter_blocks(count, samples.block_rows, "Measuring errors", progress):
            values = samples.values(part)
            energy[part] = np.square(values - pca.mean).sum(axis=1)
            values -= origin
            reach[part] = np.einsum("ij,ij->i", values, values)
            inner[part] = values @ patterns.T
        total = pca.spectrum.total
        fields.setdefault("mixing", np.eye(len(patterns)))
        return cls(
            method=METHODS[params.method],
            shape=samples.shape,
            mean=pca.mean,
            spectra=(Spectrum(np.maximum(added_variances, 1e-12 * total), total, max_components),),
            orders=pca.orders,
            energy=energy,
            reach=reach,
            inner=inner,
            **fields,
        )

    @classmethod
    def _saved_shapes(cls, count: int, m: int, size: int) -> dict[str, tuple[int, ...]]:
        """Return the shape of each saved field, for `count` samples, m components and `size` features."""
        per_sample = {"scores": (count, m), "inner": (count, m), "reach": (count,)}
        return per_sample | {
            "origin": (size,),
            "patterns": (m, size),
            "mixing": (m, m),
            "unmixing": (m, size),
        }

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

    def truncate(self, scores: Array, k: Rank) -> Array:
        return scores[:, : k[0]]

    def project(self, values: Array, k: Rank) -> Array:
        return np.asarray((values - self.origin) @ self.unmixing[: k[0]].T)

    def rebuild(self, scores: Array) -> Array:
        k = scores.shape[1]
        return np.asarray(scores @ self.mixing[:k, :k] @ self.patterns[:k] + self.origin)

    def residuals(self, k: Rank) -> Array:
        return self.residuals_without(k, ())

    def residuals_without(self, k: Rank, skipped: tuple[int, ...]) -> Array:
        weights = zero_components(self.training_scores(k), skipped) @ self.mixing[: k[0], : k[0]]
        products = self.patterns[: k[0]] @ self.patterns[: k[0]].T
        explained = np.einsum("ij,ij->i", weights, 2 * self.inner[:, : k[0]] - weights @ products)
        return np.asarray(np.maximum(self.reach - explained, 0))

    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        return k[0], (k[0] + 1) * len(self.mean)


def fit_initial_pca(samples: Samples, params: FitParams, progress: Progress) -> Pca:
    """Return the PCA that the method starts from. It has as many components as the final model will have."""
    if (
        params.n_components
        and min(params.n_components, len(samples) - 1, samples.size) > MAX_OBLIQUE_COMPONENTS
    ):
        raise InputError(
            f"{METHODS[params.method].title} is limited to {MAX_OBLIQUE_COMPONENTS} components. "
            "Choose a lower k."
        )
    pca = Pca.fit(samples, FitParams("pca", 0, params.n_components or NOISE_RANK), progress)
    values = pca.spectrum.eigenvalues
    count = params.n_components
    if count is None:
        count = pca.spectrum.count_for(params.threshold)
        # Count the components that are above the noise, instead of using the variance threshold. For a
        # recording with little noise, that threshold would keep too few components, and merge weak signals.
        if len(values) >= NOISE_RANK:
            noise = MIN_SIGNAL_TO_NOISE_RATIO * values[NOISE_RANK - 1]
            # In a small set, the noise eigenvalues differ widely, so Gavish and Donoho's threshold is used
            # too.
            if pca.spectrum.is_complete:
                aspect_ratio = min(len(samples), samples.size) / max(len(samples), samples.size)
                noise = max(noise, np.polyval(GAVISH_DONOHO, aspect_ratio) ** 2 * np.median(values))
            count = int((values > noise).sum())
        count = max(2, min(count, MAX_AUTOMATIC_COMPONENTS))
    return pca.compute_components(samples, pca.choose_k(0, (count,)), progress)


def iterate_until_converged(
    step: Callable[[], bool], max_rounds: int, stage: str, progress: Progress
) -> None:
    """Call `step` until it returns True, at most `max_rounds` times.

    A library's own loop would report no progress, and could not be cancelled.
    """
    for _ in iter_blocks(max_rounds, 1, stage, progress):
        if step():
            return
