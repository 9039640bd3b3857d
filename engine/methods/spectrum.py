"""Eigenvalues, their shares of the variance, and the number of components that a threshold keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.dataset import Array

# A cumulative share counts as reaching the threshold if it falls short by less than this. Otherwise, rounding
# could make four components of 20% each miss a threshold of 80%.
CCR_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of a model, and the total variance of its data."""

    # All computed eigenvalues, shape (m,). They are positive. The largest comes first, unless the method
    # sorts them differently. The method's `note` in the catalog then says how.
    eigenvalues: Array
    total: float  # The total variance of the data, even if only some eigenvalues were computed.
    # The number of components that the data can have. It exceeds `len(eigenvalues)` if only the leading ones
    # were computed.
    max_components: int
    noun: str = "components"

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @property
    def is_complete(self) -> bool:
        return len(self) >= self.max_components

    @cached_property
    def ratios(self) -> Array:
        return self.eigenvalues / self.total

    @cached_property
    def ccr(self) -> Array:
        """The cumulative contribution ratio: the share of the variance in the first 1, 2, ... components."""
        return np.asarray(np.cumsum(self.ratios).clip(max=1))

    def reaches(self, threshold: float) -> bool:
        """Return whether enough eigenvalues were computed to choose k for this threshold."""
        return self.is_complete or (threshold < 1 and self.ccr[-1] >= threshold - CCR_TOLERANCE)

    def count_for(self, threshold: float) -> int:
        """Return the smallest number of components whose cumulative share (CCR) reaches the threshold.

        If the threshold is never reached, return the number of computed components.
        """
        if threshold >= 1:
            return len(self)
        return min(int(np.searchsorted(self.ccr, threshold - CCR_TOLERANCE)) + 1, len(self))

    def format_count(self, count: int) -> str:
        """Return a text such as "44 components" or "1 row axis"."""
        singular = self.noun.replace("axes", "axis").replace("components", "component")
        return f"{count:,} {singular if count == 1 else self.noun}"

    def marker_label(self, threshold: float) -> str:
        """Return a text such as "44 components reach 80%"."""
        count = self.count_for(threshold)
        reached = threshold if self.ccr[-1] >= threshold - 1e-6 else round(float(self.ccr[-1]), 3)
        return f"{self.format_count(count)} reach{'es' if count == 1 else ''} {round(100 * reached, 2):g}%"
