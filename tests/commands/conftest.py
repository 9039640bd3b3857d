import csv

import numpy as np
import pytest
from PIL import Image

from main import main


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    """Write the folder `set` with three classes. Return its pixels in sample order, shape (24, 8, 6)."""
    monkeypatch.chdir(tmp_path)
    random, pixels = np.random.default_rng(0), []
    for name in ("a", "b", "c"):
        (tmp_path / "set" / name).mkdir(parents=True)
        pattern = random.integers(0, 200, (8, 6))
        for index in range(8):
            pixels.append((pattern + random.integers(0, 50, (8, 6))).astype(np.uint8))
            Image.fromarray(pixels[-1]).save(tmp_path / "set" / name / f"{index}.png")
    return np.array(pixels) / 255


@pytest.fixture
def eigenlens(capsys):
    """Provide a function that runs a command line, checks its exit status and returns its standard error."""

    def run(line, *more, status=0):
        assert main([*line.split(), *map(str, more)]) == status
        return capsys.readouterr().err

    return run


@pytest.fixture
def rows():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
