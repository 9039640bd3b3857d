"""Draw cells.npz: `python -m resources.examples.make_cells`."""

from pathlib import Path

import numpy as np

from engine.core.dataset import Array

FRAMES = 300
SIDE = 32  # pixels
SECONDS = 0.1  # between frames
CENTRES = ((8, 9), (11, 14), (21, 8), (23, 21), (18, 24), (9, 25))  # two pairs overlap


def footprints() -> Array:
    """Draw the six cells' shapes, (6, SIDE, SIDE). Each is 1 at its centre."""
    y, x = np.indices((SIDE, SIDE))
    squares = np.array([(y - down) ** 2 + (x - across) ** 2 for down, across in CENTRES])
    return np.asarray(np.exp(-((squares / 15) ** 1.5)))


def cells() -> dict[str, Array]:
    """Each cell bursts at random and fades. The camera counts photons, so its noise is Poisson's."""
    random = np.random.default_rng(0)
    bursts = (random.random((len(CENTRES), FRAMES)) < 0.03) * random.uniform(0.6, 1.4, (len(CENTRES), FRAMES))
    activity = np.array([np.convolve(own, np.exp(-np.arange(40) / 6))[:FRAMES] for own in bursts])
    light = 20 + np.einsum("ct,cyx->tyx", 5 + 22 * activity, footprints())
    columns = {f"column:cell {number}": own.round(3) for number, own in enumerate(activity, 1)}
    return {"pixels": random.poisson(light).astype(np.uint8), "seconds": np.array(SECONDS), **columns}


if __name__ == "__main__":
    np.savez_compressed(Path(__file__).with_name("cells.npz"), allow_pickle=False, **cells())
