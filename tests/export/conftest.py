import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def write_set():
    """Writes seeded blobs, a folder for each class, and returns the folder."""

    def write(folder, classes=("a", "b", "c"), each=6, shape=(12, 10), seed=0):
        random = np.random.default_rng(seed)
        down, across = np.indices(shape[:2])
        for number, name in enumerate(classes):
            (folder / name).mkdir(parents=True, exist_ok=True)
            for index in range(each):
                y, x = np.array(shape[:2]) * ((number + 1) / (len(classes) + 1) + random.normal(0, 0.04, 2))
                blob = 180 * np.exp(-((down - y) ** 2 + (across - x) ** 2) / (shape[0] * shape[1] / 12))
                pixels = blob.reshape(*shape[:2], *[1] * (len(shape) - 2)) + random.uniform(0, 60, shape)
                Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{index}.png")
        return folder

    return write
