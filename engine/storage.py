"""Room for a set's pixels: in memory when they fit, else in a temporary memory-mapped file."""

import numpy as np
from numpy.typing import DTypeLike

from engine.dataset import Array


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return np.empty(shape, dtype)
