"""Seeded random samples of a large set."""

import numpy as np

from engine.core.dataset import Array

MAX_TESTED_SAMPLES = 5_000
"""Of a larger set, the tests use a seeded random draw."""


def subsample(samples: Array, most: int = MAX_TESTED_SAMPLES) -> Array:
    """At most this many, in their order."""
    return samples if len(samples) <= most else np.sort(np.random.default_rng(0).permutation(samples)[:most])
