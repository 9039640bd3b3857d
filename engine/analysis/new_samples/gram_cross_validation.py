"""Fast cross-validation for a PCA of a few large images.

The PCA of each fold is computed from the Gram matrix of all the samples, not from the pixels. Each
reconstruction is a weighted sum of the samples. The measures are the same as those of `measure_novelty`.
"""

from collections.abc import Callable

import numpy as np

from engine.analysis.new_samples import novelty as n
from engine.core.dataset import Array
from engine.core.map_blocks import map_blocks
from engine.core.memory import allocate, available_memory
from engine.core.parallel import run_in_parallel
from engine.core.progress import Progress, iter_blocks, silent
from engine.features.samples import Samples
from engine.methods import fit
from engine.methods.distances import hotelling_t2
from engine.methods.model import FitParams, Model
from engine.methods.neighbours.exact import find_nearest
from engine.methods.pca import Pca


def can_use_gram(model: Model, samples: Samples) -> bool:
    """Tell whether the model is a PCA with all eigenvalues, of a few large images that fit into memory."""
    whole = isinstance(model, Pca) and model.gram_eigenvectors is not None and model.spectrum.is_complete
    roomy = 16 * len(samples) * samples.size < available_memory()
    return whole and roomy and samples.size > 8 * len(samples) and n.EdgeDescriptor(samples, model).is_usable


def _with_mean(scores: Array) -> Array:
    """Append a column of ones, which is the weight of the mean image in each reconstruction."""
    return np.column_stack([scores, np.ones(len(scores))])


class GramCrossValidator:
    def __init__(self, model: Model, samples: Samples, progress: Progress) -> None:
        assert isinstance(model, Pca)
        self.samples, self.progress = samples, progress
        self.points = model.scores_from_gram()
        self.edges = n.EdgeDescriptor(samples, model)
        self.unit = float(np.sqrt(model.spectrum.total / samples.size))
        self.centred = allocate((len(samples), samples.size), np.float32)

        def read(part: slice) -> Array:
            values = samples.values(part)
            small, contrasts = self.edges.shrink(values).copy(), n.contrasts(samples, values)
            np.multiply(np.subtract(values, model.mean, out=values), 1 / self.unit, out=self.centred[part])
            return np.column_stack([contrasts, small.reshape(len(small), -1)])

        both = self._map_blocks(read, len(samples), samples.block_rows // 4)
        self.contrasts, self.small = both[:, 0], both[:, 1:]
        self.small_shape = self.edges.shrink(model.mean[None]).shape[1:]

    def measure_fold(self, train: Array, held: Array, count: int) -> tuple[Array, int]:
        """Fit a PCA to the samples in `train`, and measure the held-out samples in `held`.

        Return the measures and the number of components that were used, which is at most `count`.
        """
        known = Samples(self.points[train])
        model = fit(known, FitParams("pca", 0, count), silent)
        model = model.compute_components(known, k := model.choose_k(0, (count,)), silent)
        scores = model.training_scores(k)
        held_scores = model.project(self.points[held], k)
        mixing = scores / np.square(scores).sum(axis=0)
        measures = np.empty((len(held), len(n.MEASURES)))

        # Each of the fold's eigenimages is a weighted sum of the samples, and each row holds the weights of
        # one such sum. The last row holds the weights of the mean image.
        weights = np.zeros((k[0] + 1, len(self.points)))
        weights[:-1, train], weights[-1, train] = mixing.T, 1 / len(train)
        subset = n.choose_spread_samples(self.samples.take(train))
        squares = self._squared_residuals(
            np.r_[train[subset], held], _with_mean(np.r_[scores[subset], held_scores]), weights
        )
        train_squares, held_squares = np.split(squares, [len(subset)])
        energy = float(model.energy[subset].sum()) / self.unit**2
        spread = n.smooth_spread(train_squares.sum(axis=0).astype(float), self.samples.shape, energy)
        worst = self._map_blocks(
            lambda part: n.worst_patches(self.samples, held_squares[part], spread), len(held_squares), 8
        )
        residuals = np.square(self.points[held] - model.rebuild(held_scores)).sum(axis=1)
        reference_patterns = self._patterns(
            _with_mean(scores[n.choose_reference_samples(len(train))]) @ (weights @ self.small)
        )
        measures[:, 0] = np.sqrt(residuals / self.samples.active_size)
        measures[:, 1] = hotelling_t2(held_scores, scores)
        measures[:, 2] = find_nearest(reference_patterns, self._patterns(self.small[held]), "euclidean")[1][
            :, 0
        ]
        measures[:, 3], measures[:, 4] = self.contrasts[held], self.unit * worst.astype(float)
        return measures, k[-1]

    def _squared_residuals(self, rows: Array, scores: Array, weights: Array) -> Array:
        """Return these samples' squared residuals, shape (n, D). The residuals are in multiples of `unit`."""
        factors = [scores.astype(np.float32), weights.astype(np.float32)]
        # The scores and the weights are multiplied first if that takes fewer operations.
        if len(weights) * (len(rows) + len(self.points)) > len(rows) * len(self.points):
            factors = [(scores @ weights).astype(np.float32)]
        residuals = allocate((len(rows), self.samples.size), np.float32)

        def fill(part: slice) -> None:
            rebuilt = self.centred[:, part]
            for factor in factors[::-1]:
                rebuilt = factor @ rebuilt
            rebuilt -= self.centred[rows, part]
            np.square(rebuilt, out=residuals[:, part])

        run_in_parallel(fill, iter_blocks(self.samples.size, 2048, n.CALIBRATING, self.progress))
        return residuals

    def _patterns(self, small: Array) -> Array:
        images = small.reshape(-1, *self.small_shape)
        return self._map_blocks(lambda part: self.edges.describe(images[part]), len(small), 24)

    def _map_blocks(self, make: Callable[[slice], Array], total: int, size: int) -> Array:
        return map_blocks(make, total, size, n.CALIBRATING, self.progress)
