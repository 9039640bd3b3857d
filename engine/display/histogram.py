"""The histogram of one component's scores, by class."""

from dataclasses import dataclass

import numpy as np

from engine.dataset import Array, Grouping

MOST_OVERLAID = 10


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Array  # (B + 1,)
    codes: Array  # (G,) the groups that have a sample, ascending; -1 for the unlabelled
    counts: Array  # (G, B)
    bins: Array  # (N,) each sample's bin

    @property
    def stacked(self) -> bool:
        """A few groups are drawn over one another, which shows their overlap; many would be a tangle."""
        return len(self.codes) > MOST_OVERLAID

    @property
    def tops(self) -> Array:
        """(G, B) the top of each group's bars."""
        return np.cumsum(self.counts, axis=0) if self.stacked else self.counts


def histogram(scores: Array, groups: Grouping) -> Histogram:
    """Of `scores` (N,), in bins that all groups share."""
    count = int(np.clip(1.5 * np.sqrt(len(scores)), 5, 60))
    low, high = float(scores.min()), float(scores.max())
    low, high = (low, high) if high > low else (low - 0.5, low + 0.5)
    bins = np.minimum(((scores - low) * (count / (high - low))).astype(int), count - 1)
    cells = (groups.codes.astype(int) + 1) * count + bins
    counts = np.bincount(cells, minlength=(len(groups.names) + 1) * count).reshape(-1, count)
    present = np.flatnonzero(counts.any(axis=1))
    return Histogram(np.linspace(low, high, count + 1), present - 1, counts[present], bins)
