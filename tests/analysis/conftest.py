"""Fixtures that analyse arrays, and that load the public data sets as arrays."""

import gzip

import numpy as np
import pytest
from natsort import natsorted
from PIL import Image

from engine.core.dataset import Column, Dataset, Labels
from engine.pipeline import analyse, cluster, needs_tree
from engine.settings import Settings
from engine.sources.reading import read_source


@pytest.fixture(scope="session")
def analysed():
    """Return a function that analyses pixels. It builds a cluster tree only if a linkage is given."""

    def analysed(pixels, classes=None, split=None, **settings):
        groups = Column.empty(len(pixels)) if classes is None else Column.from_texts(map(str, classes))
        extras = {} if split is None else {"split": Column.from_texts(split)}
        dataset = Dataset(
            "set",
            pixels,
            tuple(f"set#{index}" for index in range(len(pixels))),
            feature_names=tuple(f"x{index}" for index in range(pixels.shape[1])) if pixels.ndim == 2 else (),
            labels=Labels("source", "Given", groups, extras),
        )
        analysis = analyse(Settings("set", **{"linkage": "none", **settings}), dataset=dataset)
        return cluster(analysis) if needs_tree(analysis) else analysis

    return analysed


@pytest.fixture(scope="session")
def clothes():
    dataset = read_source(Settings("example:clothes"))
    return dataset.pixels, np.array(dataset.labels.classes.texts())


def _read_image_folder(root, size=None):
    paths = natsorted(root.glob("*/*"), key=str)
    images = []
    for path in paths:
        with Image.open(path) as image:
            images.append(np.asarray(image.resize(size or image.size, Image.LANCZOS)))
    return np.stack(images), np.array([path.parent.name for path in paths])


@pytest.fixture(scope="session")
def orl(data):
    return _read_image_folder(data / "orl")


@pytest.fixture(scope="session")
def hands(data):
    return _read_image_folder(data / "hands", (96, 64))


@pytest.fixture(scope="session")
def digits(data):
    """Return MNIST's 10,000 test digits and their labels."""
    images, labels = (
        gzip.decompress((data / "mnist" / f"t10k-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(
        labels, np.uint8, offset=8
    )
