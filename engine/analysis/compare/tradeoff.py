"""What every possible k of one model stores, keeps and loses."""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import Progress, iter_blocks
from engine.core.setting_types import Rank
from engine.features.samples import Samples
from engine.methods.model import OrthonormalModel
from engine.methods.spectrum import CCR_TOLERANCE


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """One entry for each of the m options: every k, or for (2D)²PCA every rows × columns."""

    ranks: Array  # (m, sides)
    per_image: Array  # (m,) numbers stored
    total: Array  # (m,) for all the images and the basis
    variance_kept: Array  # (m,) share of the variance
    errors: Array  # (m,) RMSE over all the images, in pixel values

    def rank(self, option: int) -> Rank:
        return tuple(self.ranks[option].tolist())

    def cheapest_keeping(self, share: float) -> int:
        enough = np.flatnonzero(self.variance_kept >= min(share, self.variance_kept.max()) - CCR_TOLERANCE)
        return int(enough[np.lexsort((self.errors[enough], self.per_image[enough]))[0]])

    def best_within(self, costs: Array, budget: int) -> int:
        """The option of least error whose cost (m,) is within the budget; the cheapest if none is."""
        within = np.flatnonzero(costs <= max(budget, costs.min()))
        return int(within[np.lexsort((-costs[within], self.errors[within]))[0]])

    def frontier(self) -> Array:
        """The options that no other beats with as few numbers an image, by rising storage."""
        order = np.lexsort((self.errors, self.per_image))
        least = np.minimum.accumulate(self.errors[order])
        best: Array = order[np.r_[True, least[1:] < least[:-1]]]
        return best


def measure_tradeoff(model: OrthonormalModel, samples: Samples, progress: Progress) -> Tradeoff:
    """In one pass over the samples that `model` was fitted to. It needs no scores made."""
    count, sides = len(samples), model.n_eigenvalues
    # Variance is counted in prepared values, but the error in pixel values, which undoes each image's gain.
    weights = np.stack([np.ones(count), np.ones(count) if samples.gain is None else samples.gain**-2.0])
    whole, squares = np.zeros(2), np.zeros((2, *sides))
    for part in iter_blocks(count, samples.block_rows, "Measuring errors", progress):
        values = samples.values(part)
        whole += weights[:, part] @ np.square(values - model.mean).sum(axis=1)
        squares += np.tensordot(weights[:, part], model.residual_reductions(values, part), 1)
    for axis in range(1, squares.ndim):
        squares = squares.cumsum(axis)
    kept, restored = squares.reshape(2, -1)
    ranks = np.indices(sides).reshape(len(sides), -1).T + 1
    per_image, basis = np.array([model.count_stored_values(tuple(rank)) for rank in ranks.tolist()]).T
    errors = np.sqrt(np.maximum(whole[1] - restored, 0) / (count * samples.active_size))
    return Tradeoff(ranks, per_image, count * per_image + basis, np.minimum(kept / whole[0], 1), errors)
