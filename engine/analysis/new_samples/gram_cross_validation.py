"""Held-out measures for a PCA of few large pictures, with no fold fitted to the pixels.

A fold's PCA follows from the Gram matrix of the whole, and each of its reconstructions is a mix of the
samples. The measures are those of `novelty`.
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
    whole = isinstance(model, Pca) and model.gram_eigenvectors is not None and model.spectrum.is_complete
    roomy = 16 * len(samples) * samples.size < available_memory()
    return whole and roomy and samples.size > 8 * len(samples) and n.EdgeDescriptor(samples, model).is_usable


def _with_mean(features: Array) -> Array:
    return np.column_stack([features, np.ones(len(features))])


class GramCrossValidator:
    def __init__(self, model: Model, samples: Samples, progress: Progress) -> None:
        assert isinstance(model, Pca)
        self.samples, self.progress, self.points = samples, progress, model.scores_from_gram()
        self.edges, self.unit = (
            n.EdgeDescriptor(samples, model),
            float(np.sqrt(model.spectrum.total / samples.size)),
        )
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
        """Of the `held` samples, by a PCA of the `train` ones; and its k, which is at most `count`."""
        known = Samples(self.points[train])
        model = fit(known, FitParams("pca", 0, count), silent)
        model = model.compute_components(known, k := model.choose_k(0, (count,)), silent)
        scores, found = model.training_scores(k), np.empty((len(held), len(n.MEASURES)))
        features, mixing = model.project(self.points[held], k), scores / np.square(scores).sum(axis=0)

        shares = np.zeros((k[0] + 1, len(self.points)))  # of each sample, in the fold's eigenimages and mean
        shares[:-1, train], shares[-1, train] = mixing.T, 1 / len(train)
        some = n.choose_spread_samples(self.samples.take(train))
        squares = self._squared_residuals(
            np.r_[train[some], held], _with_mean(np.r_[scores[some], features]), shares
        )
        own, new = np.split(squares, [len(some)])
        energy = float(model.energy[some].sum()) / self.unit**2
        spread = n.smooth_spread(own.sum(axis=0).astype(float), self.samples.shape, energy)
        worst = self._map_blocks(lambda part: n.worst_patches(self.samples, new[part], spread), len(new), 8)
        left = np.square(self.points[held] - model.rebuild(features)).sum(axis=1)
        usual = self._patterns(
            _with_mean(scores[n.choose_reference_samples(len(train))]) @ (shares @ self.small)
        )
        found[:, 0], found[:, 1] = np.sqrt(left / self.samples.active_size), hotelling_t2(features, scores)
        found[:, 2] = find_nearest(usual, self._patterns(self.small[held]), "euclidean")[1][:, 0]
        found[:, 3], found[:, 4] = self.contrasts[held], self.unit * worst.astype(float)
        return found, k[-1]

    def _squared_residuals(self, rows: Array, features: Array, shares: Array) -> Array:
        """(n, D) these samples' squared residuals, in `unit`."""
        factors = [features.astype(np.float32), shares.astype(np.float32)]
        if len(shares) * (len(rows) + len(self.points)) > len(rows) * len(self.points):  # the cheaper order
            factors = [(features @ shares).astype(np.float32)]
        left = allocate((len(rows), self.samples.size), np.float32)

        def fill(part: slice) -> None:
            rebuilt = self.centred[:, part]
            for factor in factors[::-1]:
                rebuilt = factor @ rebuilt
            rebuilt -= self.centred[rows, part]
            np.square(rebuilt, out=left[:, part])

        run_in_parallel(fill, iter_blocks(self.samples.size, 2048, n.CALIBRATING, self.progress))
        return left

    def _patterns(self, small: Array) -> Array:
        pictures = small.reshape(-1, *self.small_shape)
        return self._map_blocks(lambda part: self.edges.describe(pictures[part]), len(small), 24)

    def _map_blocks(self, make: Callable[[slice], Array], total: int, size: int) -> Array:
        return map_blocks(make, total, size, n.CALIBRATING, self.progress)
