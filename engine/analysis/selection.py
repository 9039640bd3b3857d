"""The samples that the user has selected. All views share one selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.cache import are_equal
from engine.core.dataset import Array


def indices_to_mask(indices: Array) -> Array:
    """Return a boolean mask that is true at the given indices. Its length is the largest index plus 1."""
    mask = np.zeros(indices.max(initial=-1) + 1, bool)
    mask[indices] = True
    return mask


@dataclass(frozen=True, eq=False)
class Selection:
    samples: Array  # The selected samples, in the order in which the user chose them.
    current: int  # The sample that is reconstructed. It need not be one of the selected samples.

    @classmethod
    def of(cls, samples: Array | Sequence[int], current: int = 0) -> Selection:
        return cls(np.asarray(samples, np.intp), current)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and are_equal(
            (self.samples, self.current), (other.samples, other.current)
        )

    def __contains__(self, sample: int) -> bool:
        return sample < len(self._mask) and bool(self._mask[sample])

    @cached_property
    def _mask(self) -> Array:
        return indices_to_mask(self.samples)
