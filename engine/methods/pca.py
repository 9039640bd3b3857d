"""Principal component analysis, by the Gram matrix or the covariance, whichever is smaller."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import parallel_map
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import FitParams, OrthonormalModel, StoredModelArrays, zero_components
from engine.methods.solvers.eigenpairs import choose_signs, find_eigenpairs
from engine.methods.solvers.gram import CentredMatrix, centre_samples


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Pca(OrthonormalModel):
    components: Array  # (r, D), unit rows. By the covariance all that were computed, else those made.
    gram_eigenvectors: Array | None  # (m, N) the Gram matrix's eigenvectors, from which components are made

    @classmethod
    def fit(cls, samples: Samples, ask: FitParams, progress: Progress) -> Self:
        """Finds all the eigenvalues when that is quick, and otherwise the leading ones."""
        centred = centre_samples(samples, progress)
        spectrum, vectors = find_eigenpairs(centred, ask.threshold, ask.n_components or 1, progress)
        if centred.varying_columns is not None:
            found, vectors = vectors, np.zeros((len(vectors), samples.size))
            vectors[:, centred.varying_columns] = found
        return cls(
            method=METHODS[ask.method],
            shape=samples.shape,
            mean=centred.mean,
            spectra=(spectrum,),
            orders=(min(len(samples), samples.size),),
            scores=np.empty((len(samples), 0)),
            energy=np.empty(0),
            components=np.empty((0, samples.size))
            if centred.by_gram
            else vectors * choose_signs(vectors)[:, None],
            gram_eigenvectors=vectors if centred.by_gram else None,
        )

    @classmethod
    def restore(cls, stored: StoredModelArrays, **shared: Any) -> Self:
        count, size, computed = len(shared["energy"]), len(shared["mean"]), len(shared["spectra"][0])
        scores, by_gram = stored.floats("scores", count, range(1, computed + 1)), stored.has("sample_weights")
        return cls(
            **shared,
            scores=scores,
            components=stored.floats("components", scores.shape[1] if by_gram else computed, size),
            gram_eigenvectors=stored.floats("sample_weights", computed, count) if by_gram else None,
        )

    def arrays_to_save(self, k: Rank) -> dict[str, Array | None]:
        components = self.components if self.gram_eigenvectors is None else self.components[: k[0]]
        return {
            "scores": self.training_scores(k),
            "components": components,
            "sample_weights": self.gram_eigenvectors,
        }

    def scores_from_gram(self) -> Array:
        """(N, m) the scores on all the computed components, but for their signs. By the Gram matrix only."""
        assert self.gram_eigenvectors is not None
        lengths = np.sqrt(self.spectrum.eigenvalues * (self.gram_eigenvectors.shape[1] - 1))
        return np.ascontiguousarray(self.gram_eigenvectors.T * lengths)

    def residual_reductions(self, values: Array, part: slice) -> Array:
        if self.gram_eigenvectors is None:
            return np.asarray(np.square(self.project(values, self.n_eigenvalues)))
        # The scores, without making every eigenimage.
        variances = self.spectrum.eigenvalues * (self.gram_eigenvectors.shape[1] - 1)
        return np.asarray(np.square(self.gram_eigenvectors[:, part].T) * variances)

    @property
    def n_computed(self) -> Rank:
        return (self.scores.shape[1],)

    @property
    def axes(self) -> Array:
        return self.components[: self.n_computed[0]]

    def max_k_within_budget(self, count: int, budget: int) -> Rank:
        return (min(len(self.spectrum), budget // (8 * max(count, len(self.mean)))),)

    def compute_components(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        if self.gram_eigenvectors is None:
            return self._with_scores(samples, k[0], progress)
        return self._with_components(samples, self.gram_eigenvectors[: k[0]], progress)

    def _with_scores(self, samples: Samples, count: int, progress: Progress) -> Self:
        centred = CentredMatrix(samples, self.mean, by_gram=False)
        scores, energy = allocate((len(samples), count), np.float64), np.empty(len(samples))

        def fill(part: slice) -> None:
            z = centred.slab(part)
            scores[part], energy[part] = z @ self.components[:count].T, np.einsum("ij,ij->i", z, z)

        _sum_over_slabs(fill, centred, "Computing scores", progress)
        return replace(self, scores=scores, energy=energy)

    def _with_components(self, samples: Samples, weights: Array, progress: Progress) -> Self:
        centred = CentredMatrix(samples, self.mean, by_gram=True)
        lengths = np.sqrt(self.spectrum.eigenvalues[: len(weights)] * (len(samples) - 1))
        components, scaled = allocate((len(weights), samples.size), np.float64), weights / lengths[:, None]

        def fill(part: slice) -> Array:
            z = centred.slab(part)
            components[:, part] = scaled @ z.T
            squares: Array = np.einsum("ji,ji->i", z, z)
            return squares

        energy = _sum_over_slabs(fill, centred, "Making eigenimages", progress)
        scores = weights.T * lengths
        for part in iter_blocks(len(weights), max(1, BLOCK_VALUES // samples.size)):
            sign = choose_signs(components[part])
            components[part] *= sign[:, None]
            scores[:, part] *= sign
        return replace(self, components=components, scores=np.ascontiguousarray(scores), energy=energy)

    def truncate(self, features: Array, k: Rank) -> Array:
        return features[:, : k[0]]

    def project(self, values: Array, k: Rank) -> Array:
        scores: Array = (values - self.mean) @ self.components[: k[0]].T
        return scores

    def rebuild(self, features: Array) -> Array:
        values: Array = features @ self.components[: features.shape[1]] + self.mean
        return values

    def rebuild_sample(self, samples: Samples, sample: int, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        if self.gram_eigenvectors is None or self.has_computed(k):
            return super().rebuild_sample(samples, sample, k, skipped)
        # A reconstruction is also a mix of the training samples, which needs no eigenimages.
        mix = (
            zero_components(self.gram_eigenvectors[None, : k[0], sample], skipped)[0]
            @ self.gram_eigenvectors[: k[0]]
        )
        slabs = CentredMatrix(samples, self.mean, by_gram=True).slabs("", silent)
        rebuilt: Array = self.mean + np.concatenate([z @ mix for z in slabs])
        return rebuilt

    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        return k[0], (k[0] + 1) * len(self.mean)


def _sum_over_slabs(
    fill: Callable[[slice], Array | None], centred: CentredMatrix, stage: str, progress: Progress
) -> Array:
    """Call `fill` for each slab, on every core. Returns the sum (order,) of what it returns."""
    total = np.zeros(centred.order)
    parts = iter_blocks(centred.depth, max(128, BLOCK_VALUES // 4 // centred.order), stage, progress)
    with parallel_map(worthwhile=centred.order * centred.depth > 8 * BLOCK_VALUES) as each:
        for result in each(fill, parts):
            if result is not None:
                total += result
    return total


def fit_pca_to_points(points: Array, count: int, progress: Progress) -> Pca:
    """A PCA of plain points (n, ...), with `n_components` scores made or as many as there are."""
    flat = Samples(points.reshape(len(points), -1))
    model = Pca.fit(flat, FitParams("pca", 0, count), progress)
    return model.compute_components(flat, model.choose_k(0, (count,)), progress)
