"""Four measures of how unlike a model's training samples a new one is."""

from functools import cached_property

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, blocks
from engine.core.values import Rank
from engine.features.samples import Samples
from engine.features.sketch import cropped, grey, planes_of, shrunk
from engine.methods.distances import hotelling
from engine.methods.model import Model
from engine.methods.search import nearest

MEASURES = ("residual", "t2", "edges", "contrast")
REFERENCES = 1_000
"""The most training samples whose edges a new one is compared with."""
SIDE, CELLS, DIRECTIONS = 48, 8, 8


def novelty(model: Model, k: Rank, samples: Samples, stage: str, progress: Progress) -> Array:
    """(n, 4) by MEASURES: RMSE, Hotelling's T², the edges' distance and the picture's own deviation.

    The first and last are in prepared values. The last two are 0 for a table or a tiny picture.

    A smooth stranger, such as a hand among faces, is rebuilt better than a new face is, from
    ordinary scores. What gives it away is that its edges run as those of no training sample do. These are
    taken from the reconstructions, so that the model is all that is needed.
    """
    known, measures = model.features(k), np.zeros((len(samples), len(MEASURES)))
    features, edges = np.empty((len(samples), *known.shape[1:])), _Edges(samples, model)
    patterns = []
    for part in blocks(len(samples), min(256, samples.block_rows), stage, progress):
        values = samples.values(part)
        features[part] = model.project(values, k)
        left = np.square(values - model.rebuild(features[part])).sum(axis=1)
        measures[part, 0] = np.sqrt(left / samples.active_size)
        if edges.exist:
            patterns.append(edges.of(values))
            inside = values if samples.flat_mask is None else values[:, samples.flat_mask]
            measures[part, 3] = inside.reshape(len(values), -1, samples.channels).std(axis=1).mean(axis=1)
    measures[:, 1] = hotelling(features, known)
    if edges.exist:
        some = np.random.default_rng(0).permutation(len(known))[:REFERENCES]
        parts = blocks(len(some), min(256, samples.block_rows), stage, progress)
        usual = np.concatenate([edges.of(model.rebuild(known[some[part]])) for part in parts])
        measures[:, 2] = nearest(usual, np.concatenate(patterns), "euclidean", 1, progress, stage)[1][:, 0]
    return measures


class _Edges:
    """Histograms of oriented gradients on a coarse grid, whatever the brightness and contrast."""

    def __init__(self, samples: Samples, model: Model) -> None:
        self.samples = samples
        self.faint = 1e-6 * np.sqrt(model.spectrum.total / samples.active_size)  # only rounding is fainter
        self.exist = len(samples.shape) > 1 and min(self._inside.shape) >= CELLS

    @cached_property
    def _inside(self) -> Array:
        """(h, w) bool, clear of the region's rim, which would be the strongest edge of every picture."""
        mask = self.samples.mask
        whole = np.ones(self.samples.shape[:2]) if mask is None else cropped(self.samples, mask).astype(float)
        full = np.pad(shrunk(whole, SIDE) > 1 - 1e-9, 1, "edge")
        inside: Array = full[:-2, 1:-1] & full[2:, 1:-1] & full[1:-1, :-2] & full[1:-1, 2:]
        return inside

    def of(self, values: Array) -> Array:
        """Prepared values (n, D) as patterns (n, 512) of length 1, or 0 for a picture with no edges."""
        down, across = np.gradient(shrunk(grey(planes_of(self.samples, values)), SIDE), axis=(1, 2))
        strength = np.hypot(down, across)
        weights = (self._inside & (strength > self.faint)) / np.maximum(strength, self.faint)
        cells = [
            shrunk(np.square(np.maximum(np.cos(angle) * across + np.sin(angle) * down, 0)) * weights, CELLS)
            for angle in np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
        ]
        energy = np.stack(cells, axis=1).reshape(len(values), -1)
        total = energy.sum(axis=1, keepdims=True)
        patterns: Array = np.sqrt(energy / np.where(total > 0, total, 1))
        return patterns
