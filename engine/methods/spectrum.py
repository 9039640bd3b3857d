"""Eigenvalues, their shares of the variance, and the number that a threshold keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.dataset import Array

CCR_TOLERANCE = 1e-12
"""A CCR this close below the threshold reaches it: four equal shares of five are 80%."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    eigenvalues: Array  # (m,) all that were computed, positive; descending unless the method has a note
    total: float  # the variance of the data, whether or not all were computed
    max_components: int  # how many there can be; more than m when only the leading ones were computed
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
        return np.asarray(np.cumsum(self.ratios).clip(max=1))

    def reaches(self, threshold: float) -> bool:
        return self.is_complete or (threshold < 1 and self.ccr[-1] >= threshold - CCR_TOLERANCE)

    def count_for(self, threshold: float) -> int:
        """The fewest components whose CCR reaches the threshold, or all that were computed."""
        if threshold >= 1:
            return len(self)
        return min(int(np.searchsorted(self.ccr, threshold - CCR_TOLERANCE)) + 1, len(self))

    def format_count(self, count: int) -> str:
        """Such as "44 components" or "1 row axis"."""
        singular = self.noun.replace("axes", "axis").replace("components", "component")
        return f"{count:,} {singular if count == 1 else self.noun}"

    def marker_label(self, threshold: float) -> str:
        """Such as "44 components reach 80%"."""
        count = self.count_for(threshold)
        reached = threshold if self.ccr[-1] >= threshold - 1e-6 else round(float(self.ccr[-1]), 3)
        return f"{self.format_count(count)} reach{'es' if count == 1 else ''} {round(100 * reached, 2):g}%"
