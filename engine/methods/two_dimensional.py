"""2DPCA and (2D)²PCA, which treat each image as a matrix. All colour channels use the same axes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self, TypeVar

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import FitParams, OrthonormalModel, StoredModelArrays
from engine.methods.solvers.eigenpairs import choose_signs, decompose
from engine.methods.solvers.gram import compute_mean
from engine.methods.spectrum import Spectrum

T = TypeVar("T")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class TwoDimensional(OrthonormalModel):
    """A model whose scores for an image A are the matrix U'(A - mean)V. For 2DPCA, U is the identity.

    The scores are stored column by column, with the shape (n, columns, rows, channels).
    """

    width_axes: Array  # The column axes V' as unit rows, shape (m, W).
    height_axes: Array | None  # The row axes U' as unit rows, shape (m', H). It is None for 2DPCA.

    @classmethod
    def fit(cls, samples: Samples, params: FitParams, progress: Progress) -> Self:
        method = METHODS[params.method]
        both_sides = len(method.nouns) == 2
        mean = compute_mean(samples, progress)
        height, width = samples.shape[:2]
        width_scatter = np.zeros((width, width))
        height_scatter = np.zeros((height, height) if both_sides else (0, 0))

        def products(part: slice) -> tuple[Array, Array]:
            planes = _to_planes(samples.values(part) - mean, samples.shape)
            rows = planes.reshape(-1, width)
            columns = planes.transpose(0, 1, 3, 2).reshape(-1, height) if both_sides else np.empty((0, 0))
            return rows.T @ rows, columns.T @ columns

        for of_rows, of_columns in _map_sample_blocks(
            products, samples, "Forming the image covariance", progress
        ):
            width_scatter += of_rows
            height_scatter += of_columns
        progress("Finding the axes", 0, 0)
        sides = list(zip(method.nouns, (height_scatter, width_scatter)[-len(method.nouns) :], strict=True))
        spectra, axes = zip(
            *(_find_axes(matrix / (len(samples) - 1), noun) for noun, matrix in sides), strict=True
        )
        return cls(
            method=method,
            shape=samples.shape,
            mean=mean,
            spectra=spectra,
            orders=tuple(len(matrix) for _, matrix in sides),
            scores=np.empty((len(samples), 0, 0, samples.channels)),
            energy=np.empty(0),
            width_axes=axes[-1],
            height_axes=axes[0] if both_sides else None,
        )

    @classmethod
    def restore(cls, stored: StoredModelArrays, **shared: Any) -> Self:
        shape = shared["shape"]
        *rows, columns = map(len, shared["spectra"])
        score_sides = range(1, columns + 1), range(1, rows[0] + 1) if rows else shape[0]
        return cls(
            **shared,
            scores=stored.floats("scores", len(shared["energy"]), *score_sides, prod(shape[2:])),
            width_axes=stored.floats("components", columns, shape[1]),
            height_axes=stored.floats("row_components", rows[0], shape[0]) if rows else None,
        )

    def arrays_to_save(self, k: Rank) -> dict[str, Array | None]:
        return {
            "scores": self.training_scores(k),
            "components": self.width_axes,
            "row_components": self.height_axes,
        }

    def export_arrays(self, k: Rank) -> dict[str, Array]:
        matrices = self.training_scores(k).transpose(0, 2, 1, 3)
        arrays = super().export_arrays(k) | {"mean": self.mean.reshape(self.shape)}
        arrays["scores"] = matrices if len(self.shape) == 3 else matrices[..., 0]
        if self.height_axes is not None:
            arrays |= {
                "row_eigenvalues": self.spectra[0].eigenvalues,
                "row_components": self.height_axes[: k[0]],
            }
        return arrays

    def residual_reductions(self, values: Array, part: slice) -> Array:
        squares = np.square(self.project(values, self.n_eigenvalues))
        return np.asarray(np.einsum("ncrx->nc" if self.height_axes is None else "ncrx->nrc", squares))

    def axes_for_side(self, side: int) -> Array:
        return self.height_axes if self.height_axes is not None and side == 0 else self.width_axes

    def eigenimage(self, side: int, index: int, centred: Callable[[], Array]) -> Array:
        axis = self.axes_for_side(side)[index]
        along = int(side == len(self.spectra) - 1)
        part = np.multiply.outer(axis, np.tensordot(centred().reshape(self.shape), axis, (along, 0)))
        return np.asarray(np.moveaxis(part, 0, along).ravel())

    @property
    def n_computed(self) -> Rank:
        return (self.scores.shape[2], self.scores.shape[1])[-len(self.spectra) :]

    @property
    def axes(self) -> Array:
        return self.width_axes

    def max_k_within_budget(self, count: int, budget: int) -> Rank:
        share = min(1.0, budget / (8 * count * self.count_stored_values(self.n_eigenvalues)[0])) ** (
            1 / len(self.spectra)
        )
        return tuple(int(share * side) for side in self.n_eigenvalues)

    def compute_components(self, samples: Samples, k: Rank, progress: Progress) -> Self:
        shape = self.project(self.mean[None], k).shape[1:]
        scores = allocate((len(samples), *shape), np.float64)
        energy = np.empty(len(samples))

        def fill(part: slice) -> None:
            values = samples.values(part)
            scores[part] = self.project(values, k)
            values -= self.mean
            energy[part] = np.einsum("ij,ij->i", values, values)

        for _ in _map_sample_blocks(fill, samples, "Computing features", progress):
            pass
        return replace(self, scores=scores, energy=energy)

    def truncate(self, scores: Array, k: Rank) -> Array:
        return scores[:, : k[-1], : None if self.height_axes is None else k[0]]

    def project(self, values: Array, k: Rank) -> Array:
        planes = _to_planes(values - self.mean, self.shape) @ self.width_axes[: k[-1]].T
        if self.height_axes is not None:
            planes = self.height_axes[: k[0]] @ planes
        scores: Array = planes.transpose(0, 3, 2, 1)
        return scores

    def rebuild(self, scores: Array) -> Array:
        planes = np.ascontiguousarray(scores.transpose(0, 3, 2, 1))
        if self.height_axes is not None:
            planes = self.height_axes[: planes.shape[2]].T @ planes
        planes = planes @ self.width_axes[: planes.shape[3]]
        values: Array = planes.transpose(0, 2, 3, 1).reshape(len(scores), -1) + self.mean
        return values

    def count_stored_values(self, k: Rank) -> tuple[int, int]:
        height, width = self.shape[:2]
        channels = len(self.mean) // (height * width)
        if self.height_axes is None:
            return height * k[0] * channels, width * k[0] + len(self.mean)
        return k[0] * k[1] * channels, height * k[0] + width * k[1] + len(self.mean)


def _map_sample_blocks[T](
    work: Callable[[slice], T], samples: Samples, stage: str, progress: Progress
) -> Iterator[T]:
    # BLAS's own threads are inefficient for many small products, so we run the blocks in parallel.
    with parallel_map(worthwhile=len(samples) > 2 * samples.block_rows) as each:
        yield from each(work, iter_blocks(len(samples), samples.block_rows // 4, stage, progress))


def _to_planes(values: Array, shape: tuple[int, ...]) -> Array:
    """Reshape values (n, D) to (n, channels, H, W)."""
    return np.ascontiguousarray(values.reshape(len(values), *shape[:2], -1).transpose(0, 3, 1, 2))


def _find_axes(matrix: Array, noun: str) -> tuple[Spectrum, Array]:
    """Return the non-zero eigenvalues of a covariance matrix, and their eigenvectors as rows."""
    values, vectors = decompose(matrix)
    kept = int(np.sum(values > values[0] * len(values) * np.finfo(float).eps))
    axes = vectors[:kept] * choose_signs(vectors[:kept])[:, None]
    return Spectrum(values[:kept], float(np.trace(matrix)), kept, noun), axes
