"""Seeded random samples of a large set."""

import numpy as np

from engine.core.dataset import Array

# If a set has more samples than this, the statistical tests use a seeded random subset.
MAX_TESTED_SAMPLES = 5_000


def subsample(samples: Array, max_count: int = MAX_TESTED_SAMPLES) -> Array:
    """Return a seeded random sample of at most `max_count` of these indices, in ascending order."""
    return (
        samples
        if len(samples) <= max_count
        else np.sort(np.random.default_rng(0).permutation(samples)[:max_count])
    )
