"""Draw points.npz: `python -m resources.examples.make_points`.

The points are stored because NumPy does not promise the same random numbers in every release.
"""

from pathlib import Path

import numpy as np

from engine.core.dataset import Array


def points() -> Array:
    """Draw 100 points with x from 0.2 to 1, and y = 0.8x plus noise of standard deviation 0.1."""
    random = np.random.default_rng(0)
    x = random.uniform(0.2, 1, 100)
    return np.column_stack([x, 0.8 * x + random.normal(0, 0.1, 100)])


if __name__ == "__main__":
    np.savez_compressed(Path(__file__).with_name("points.npz"), pixels=points(), columns=["x", "y"])
