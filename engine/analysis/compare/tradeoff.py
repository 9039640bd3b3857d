"""The storage, the variance kept and the error of one model at every possible k."""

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
    """The costs and errors of a model's m options.

    An option is one value of k or, for (2D)²PCA, one pair of row and column counts.
    """

    ranks: Array  # The k of each option, shape (m, 1), or (m, 2) for (2D)²PCA.
    per_image: Array  # The number of values stored for each image, shape (m,).
    total: Array  # The number of values stored for all the images and the basis, shape (m,).
    variance_kept: Array  # The share of the variance that each option keeps, shape (m,).
    errors: Array  # The RMSE over all the images, in pixel values, shape (m,).

    def rank(self, option: int) -> Rank:
        return tuple(self.ranks[option].tolist())

    def cheapest_keeping(self, share: float) -> int:
        """Find the options that keep this share of the variance.

        Return the one with the least storage per image.
        """
        enough = np.flatnonzero(self.variance_kept >= min(share, self.variance_kept.max()) - CCR_TOLERANCE)
        return int(enough[np.lexsort((self.errors[enough], self.per_image[enough]))[0]])

    def best_within(self, costs: Array, budget: int) -> int:
        """Among the options whose cost is within the budget, return the one with the least error.

        `costs` has shape (m,). If no option is within the budget, return the cheapest one.
        """
        within = np.flatnonzero(costs <= max(budget, costs.min()))
        return int(within[np.lexsort((-costs[within], self.errors[within]))[0]])

    def frontier(self) -> Array:
        """Return the Pareto frontier of error against storage per image, in order of rising storage."""
        order = np.lexsort((self.errors, self.per_image))
        least = np.minimum.accumulate(self.errors[order])
        best: Array = order[np.r_[True, least[1:] < least[:-1]]]
        return best


def measure_tradeoff(model: OrthonormalModel, samples: Samples, progress: Progress) -> Tradeoff:
    """Measure every option in one pass over the model's training samples.

    The model's scores need not have been computed.
    """
    count = len(samples)
    sides = model.n_eigenvalues
    # The variance is measured after normalising, but the error is measured in the original pixel values.
    # There are therefore two rows of weights. The first row is for the variance. The second row is for the
    # error, and it undoes the gain that normalising applied to each image.
    weights = np.stack([np.ones(count), np.ones(count) if samples.gain is None else samples.gain**-2.0])
    total_squares, squares = np.zeros(2), np.zeros((2, *sides))
    for part in iter_blocks(count, samples.block_rows, "Measuring errors", progress):
        values = samples.values(part)
        total_squares += weights[:, part] @ np.square(values - model.mean).sum(axis=1)
        squares += np.tensordot(weights[:, part], model.residual_reductions(values, part), 1)
    for axis in range(1, squares.ndim):
        squares = squares.cumsum(axis)
    kept, restored = squares.reshape(2, -1)
    ranks = np.indices(sides).reshape(len(sides), -1).T + 1
    per_image, basis = np.array([model.count_stored_values(tuple(rank)) for rank in ranks.tolist()]).T
    errors = np.sqrt(np.maximum(total_squares[1] - restored, 0) / (count * samples.active_size))
    return Tradeoff(
        ranks, per_image, count * per_image + basis, np.minimum(kept / total_squares[0], 1), errors
    )
