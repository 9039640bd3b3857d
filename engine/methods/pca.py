"""Principal component analysis, by the Gram matrix or the covariance, whichever is smaller."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import on_every_core
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import Ask, Orthonormal, Stored, without
from engine.methods.solvers.eigenpairs import signs, solve
from engine.methods.solvers.gram import Centred, centre


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Pca(Orthonormal):
    components: Array  # (r, D), unit rows. By the covariance all that were computed, else those made.
    weights: Array | None  # (m, N) the Gram matrix's eigenvectors, from which components are made

    @classmethod
    def fit(cls, samples: Samples, ask: Ask, progress: Progress) -> Self:
        """Finds all the eigenvalues when that is quick, and otherwise the leading ones."""
        centred = centre(samples, progress)
        spectrum, vectors = solve(centred, ask.threshold, ask.count or 1, progress)
        if centred.live is not None:
            found, vectors = vectors, np.zeros((len(vectors), samples.size))
            vectors[:, centred.live] = found
        return cls(
            method=METHODS[ask.method],
            shape=samples.shape,
            mean=centred.mean,
            spectra=(spectrum,),
            orders=(min(len(samples), samples.size),),
            scores=np.empty((len(samples), 0)),
            energy=np.empty(0),
            components=np.empty((0, samples.size)) if centred.by_gram else vectors * signs(vectors)[:, None],
            weights=vectors if centred.by_gram else None,
        )

    @classmethod
    def restored(cls, stored: Stored, **shared: Any) -> Self:
        count, size, computed = len(shared["energy"]), len(shared["mean"]), len(shared["spectra"][0])
        scores, by_gram = stored.floats("scores", count, range(1, computed + 1)), stored.has("sample_weights")
        return cls(
            **shared,
            scores=scores,
            components=stored.floats("components", scores.shape[1] if by_gram else computed, size),
            weights=stored.floats("sample_weights", computed, count) if by_gram else None,
        )

    def arrays(self, k: Rank) -> dict[str, Array | None]:
        components = self.components if self.weights is None else self.components[: k[0]]
        return {"scores": self.features(k), "components": components, "sample_weights": self.weights}

    def in_own_span(self) -> Array:
        """(N, m) the scores on all the computed components, but for their signs. By the Gram matrix only."""
        assert self.weights is not None
        lengths = np.sqrt(self.spectrum.eigenvalues * (self.weights.shape[1] - 1))
        return np.ascontiguousarray(self.weights.T * lengths)

    def gains(self, values: Array, part: slice) -> Array:
        if self.weights is None:
            return np.asarray(np.square(self.project(values, self.computed)))
        # The scores, without making every eigenimage.
        variances = self.spectrum.eigenvalues * (self.weights.shape[1] - 1)
        return np.asarray(np.square(self.weights[:, part].T) * variances)

    @property
    def made(self) -> Rank:
        return (self.scores.shape[1],)

    @property
    def axes(self) -> Array:
        return self.components[: self.made[0]]

    def affordable(self, count: int, budget: int) -> Rank:
        return (min(len(self.spectrum), budget // (8 * max(count, len(self.mean)))),)

    def make(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        if self.weights is None:
            return self._with_scores(samples, k[0], progress)
        return self._with_components(samples, self.weights[: k[0]], progress)

    def _with_scores(self, samples: Samples, count: int, progress: Progress) -> Self:
        centred = Centred(samples, self.mean, by_gram=False)
        scores, energy = allocate((len(samples), count), np.float64), np.empty(len(samples))

        def fill(part: slice) -> None:
            z = centred.slab(part)
            scores[part], energy[part] = z @ self.components[:count].T, np.einsum("ij,ij->i", z, z)

        _run(fill, centred, "Computing scores", progress)
        return replace(self, scores=scores, energy=energy)

    def _with_components(self, samples: Samples, weights: Array, progress: Progress) -> Self:
        centred = Centred(samples, self.mean, by_gram=True)
        lengths = np.sqrt(self.spectrum.eigenvalues[: len(weights)] * (len(samples) - 1))
        components, scaled = allocate((len(weights), samples.size), np.float64), weights / lengths[:, None]

        def fill(part: slice) -> Array:
            z = centred.slab(part)
            components[:, part] = scaled @ z.T
            squares: Array = np.einsum("ji,ji->i", z, z)
            return squares

        energy = _run(fill, centred, "Making eigenimages", progress)
        scores = weights.T * lengths
        for part in blocks(len(weights), max(1, BLOCK_VALUES // samples.size)):
            sign = signs(components[part])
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
        if self.weights is None or self.has_made(k):
            return super().rebuild_sample(samples, sample, k, skipped)
        # A reconstruction is also a mix of the training samples, which needs no eigenimages.
        mix = without(self.weights[None, : k[0], sample], skipped)[0] @ self.weights[: k[0]]
        slabs = Centred(samples, self.mean, by_gram=True).slabs("", silent)
        rebuilt: Array = self.mean + np.concatenate([z @ mix for z in slabs])
        return rebuilt

    def storage(self, k: Rank) -> tuple[int, int]:
        return k[0], (k[0] + 1) * len(self.mean)


def _run(fill: Callable[[slice], Array | None], centred: Centred, stage: str, progress: Progress) -> Array:
    """Call `fill` for each slab, on every core. Returns the sum (order,) of what it returns."""
    total = np.zeros(centred.order)
    parts = blocks(centred.depth, max(128, BLOCK_VALUES // 4 // centred.order), stage, progress)
    with on_every_core(worthwhile=centred.order * centred.depth > 8 * BLOCK_VALUES) as each:
        for result in each(fill, parts):
            if result is not None:
                total += result
    return total


def principal(points: Array, count: int, progress: Progress) -> Pca:
    """A PCA of plain points (n, ...), with `count` scores made or as many as there are."""
    flat = Samples(points.reshape(len(points), -1))
    model = Pca.fit(flat, Ask("pca", 0, count), progress)
    return model.make(flat, model.rank(0, (count,)), progress)
