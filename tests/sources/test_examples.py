"""Test the bundled examples."""

from importlib import resources

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.sources.examples import EXAMPLES
from engine.sources.metadata.rules import find_labels
from resources.examples.make_cells import cells
from resources.examples.make_faces import faces
from resources.examples.make_hands import hands


def test_the_clothes_example_has_five_classes_of_100_images(read):
    dataset = read("example:clothes")
    assert (dataset.pixels.shape, dataset.pixels.dtype) == ((500, 28, 28), np.uint8)
    assert list(find_labels(dataset, "auto").classes.counts().values()) == [100] * 5
    assert "sneaker/001.png" in dataset.files
    assert read("example:clothes", size="14x14", color="rgb").shape == (14, 14, 3)


def test_the_seeded_script_draws_the_hands(read):
    dataset, drawn = read("example:hands"), hands()
    assert dataset.files == tuple(drawn)
    assert_allclose(dataset.pixels.astype(int), list(drawn.values()), atol=1)
    assert dataset.labels.classes.counts() == {"paper": 14, "rock": 14, "scissors": 14}
    assert "synthetic" in EXAMPLES["hands"]


def test_the_seeded_scripts_draw_the_faces_and_the_cells(read):
    assert_allclose(read("example:faces").pixels.astype(int), faces()["pixels"], atol=1)
    assert np.mean(read("example:cells").pixels != cells()["pixels"]) < 0.01
    assert list(find_labels(read("example:faces"), "auto").columns)[:2] == ["light", "expression"]
    assert "synthetic" in EXAMPLES["faces"] and "synthetic" in EXAMPLES["cells"]


def test_the_points_example_lies_near_a_line(read):
    dataset = read("example:points")
    x, y = dataset.pixels.T
    assert (dataset.feature_names, len(x)) == (("x", "y"), 100)
    assert 0.2 <= x.min() < 0.25 and 0.95 < x.max() <= 1
    assert np.std(y - 0.8 * x) == pytest.approx(0.1, abs=0.02)


def test_the_examples_are_small_and_credited():
    folder = resources.files("resources.examples")
    assert sum(len(folder.joinpath(f"{name}.npz").read_bytes()) for name in EXAMPLES) < 1_000_000
    assert "Permission is hereby granted" in folder.joinpath("CREDITS.md").read_text("utf-8")


def test_an_unknown_example_lists_the_others(refusal):
    assert "example:clothes" in refusal("example:../faces")
