"""Fixtures with small random images, and helpers that write and read sources."""

import numpy as np
import pytest
from PIL import Image

from engine.core.dataset import full_scale
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.reading import read_like, read_source


@pytest.fixture
def greys():
    """Return four grey images, with shape (4, 6, 8) and dtype uint8."""
    return np.random.default_rng(0).integers(0, 256, (4, 6, 8), np.uint8)


@pytest.fixture
def colours():
    """Return four colour images, with shape (4, 6, 8, 3) and dtype uint8."""
    return np.random.default_rng(1).integers(0, 256, (4, 6, 8, 3), np.uint8)


@pytest.fixture
def read():
    return lambda source, **settings: read_source(Settings(str(source), **settings))


@pytest.fixture
def read_one():
    """Return a function that reads one file at a given size, as (N, H, W, 3) values from 0 to 1."""

    def read_one(path, shape, **settings):
        dataset = read_like(str(path), (*shape[:2], 3), (), Settings("", **settings))
        assert not dataset.skipped
        return dataset.pixels / full_scale(dataset.pixels.dtype)

    return read_one


@pytest.fixture
def refusal(read):
    """Return a function that reads a source, expects an InputError, and returns its message."""

    def refusal(source, **settings):
        with pytest.raises(InputError) as caught:
            read(source, **settings)
        assert len(str(caught.value).splitlines()) <= 2
        return str(caught.value)

    return refusal


@pytest.fixture
def folder(tmp_path):
    """Return a function that writes a 4x4 PNG for each name. Its pixel value is the name's index."""

    def folder(*names):
        root = tmp_path / "set"
        for value, name in enumerate(names):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 4), value).save(root / name, "PNG")
        return root

    return folder
