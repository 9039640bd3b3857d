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
    """PCA. With fewer samples than features, it decomposes the Gram matrix instead of the covariance."""

    # The components as rows of unit length, shape (r, D). If the covariance was decomposed, there is a row
    # for every eigenvalue. If the Gram matrix was decomposed, there are only `n_computed` rows.
    components: Array
    # The Gram matrix's eigenvectors, shape (m, N), or None if the covariance was used. Each component is a
    # weighted sum of the samples, and its eigenvector holds the weights.
    gram_eigenvectors: Array | None

    @classmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        """Find all eigenvalues if that is quick, and otherwise only the leading ones."""
        centred = centre_samples(samples, progress)
        spectrum, vectors = find_eigenpairs(centred, params.threshold, params.n_components or 1, progress)
        if centred.varying_columns is not None:
            partial_vectors = vectors
            vectors = np.zeros((len(vectors), samples.size))
            vectors[:, centred.varying_columns] = partial_vectors
        return cls(
            method=METHODS[params.method],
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
        count = len(shared["energy"])
        size = len(shared["mean"])
        computed = len(shared["spectra"][0])
        scores = stored.floats("scores", count, range(1, computed + 1))
        by_gram = stored.has("sample_weights")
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
        """Return the scores (N, m) for all eigenvalues, from the Gram matrix. Their signs are arbitrary."""
        assert self.gram_eigenvectors is not None
        lengths = np.sqrt(self.spectrum.eigenvalues * (self.gram_eigenvectors.shape[1] - 1))
        return np.ascontiguousarray(self.gram_eigenvectors.T * lengths)

    def residual_reductions(self, values: Array, part: slice) -> Array:
        if self.gram_eigenvectors is None:
            return np.asarray(np.square(self.project(values, self.n_eigenvalues)))
        # The Gram matrix gives the squared scores without computing any eigenimage.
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
        """Return this model with the first `count` scores. The fit must have used the covariance."""
        centred = CentredMatrix(samples, self.mean, by_gram=False)
        scores = allocate((len(samples), count), np.float64)
        energy = np.empty(len(samples))

        def fill(part: slice) -> None:
            z = centred.slab(part)
            scores[part] = z @ self.components[:count].T
            energy[part] = np.einsum("ij,ij->i", z, z)

        _sum_over_slabs(fill, centred, "Computing scores", progress)
        return replace(self, scores=scores, energy=energy)

    def _with_components(self, samples: Samples, weights: Array, progress: Progress) -> Self:
        """Return this model with components and scores for these eigenvectors of the Gram matrix."""
        centred = CentredMatrix(samples, self.mean, by_gram=True)
        lengths = np.sqrt(self.spectrum.eigenvalues[: len(weights)] * (len(samples) - 1))
        components = allocate((len(weights), samples.size), np.float64)
        scaled = weights / lengths[:, None]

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

    def truncate(self, scores: Array, k: Rank) -> Array:
        return scores[:, : k[0]]

    def project(self, values: Array, k: Rank) -> Array:
        scores: Array = (values - self.mean) @ self.components[: k[0]].T
        return scores

    def rebuild(self, scores: Array) -> Array:
        values: Array = scores @ self.components[: scores.shape[1]] + self.mean
        return values

    def rebuild_sample(self, samples: Samples, sample: int, k: Rank, skipped: tuple[int, ...] = ()) -> Array:
        if self.gram_eigenvectors is None or self.has_computed(k):
            return super().rebuild_sample(samples, sample, k, skipped)
        # A reconstruction is also a weighted sum of the training samples, so no eigenimages are needed.
        weights = (
            zero_components(self.gram_eigenvectors[None, : k[0], sample], skipped)[0]
            @ self.gram_eigenvectors[: k[0]]
        )
        slabs = CentredMatrix(samples, self.mean, by_gram=True).slabs("", silent)
        rebuilt: Array = self.mean + np.concatenate([z @ weights for z in slabs])
        return rebuilt

    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        return k[0], (k[0] + 1) * len(self.mean)


def _sum_over_slabs(
    fill: Callable[[slice], Array | None], centred: CentredMatrix, stage: str, progress: Progress
) -> Array:
    """Call `fill` in parallel for each block of rows of `centred`, and return the sum of the results.

    The sum has one entry for each column of `centred`.
    """
    total = np.zeros(centred.order)
    parts = iter_blocks(centred.depth, max(128, BLOCK_VALUES // 4 // centred.order), stage, progress)
    with parallel_map(worthwhile=centred.order * centred.depth > 8 * BLOCK_VALUES) as each:
        for result in each(fill, parts):
            if result is not None:
                total += result
    return total


def fit_pca_to_points(points: Array, count: int, progress: Progress) -> Pca:
    """Fit a PCA to an array (n, ...), and compute the scores of up to `count` components."""
    flat = Samples(points.reshape(len(points), -1))
    model = Pca.fit(flat, FitParams("pca", 0, count), progress)
    return model.compute_components(flat, model.choose_k(0, (count,)), progress)
