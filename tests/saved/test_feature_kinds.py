"""A new kind of feature needs no saving code of its own to reopen with the same values."""

import shutil

import numpy as np
import pytest
from PIL import Image

from engine.analysis.options import View
from engine.analysis.reconstruction import reconstruct
from engine.core.setting_types import Region
from engine.pipeline import run
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings
from tests import toys

ALL = slice(None)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Write noisy images that are larger than a saved thumbnail, so that a thumbnail loses their values."""
    toys.install(monkeypatch)
    folder = tmp_path / "set"
    folder.mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (9, 80, 96), np.uint8)):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


def reopened(analysis, path):
    save(analysis, View(), path)
    return open_source(str(path), {}).analysis


@pytest.mark.parametrize("has_source", [True, False], ids=["with its source", "without its source"])
@pytest.mark.parametrize("kind", ["profile", "left half"])
def test_a_new_kind_reopens_with_the_same_values(source, tmp_path, kind, has_source):
    region = Region("ellipse", 4, 4, 80, 70)
    analysis = run(
        Settings(str(source), features=kind, k=3, normalize=True, region=region, exclude=("2.png",))
    )
    save(analysis, View(), tmp_path / "first.eigenlens")
    if not has_source:
        shutil.rmtree(source)
    opened = open_source(str(tmp_path / "first.eigenlens"), {}).analysis
    assert opened.has_originals == has_source
    for later in (opened, reopened(opened, tmp_path / "second.eigenlens")):
        np.testing.assert_array_equal(later.inputs.values(ALL), analysis.inputs.values(ALL))
        np.testing.assert_allclose(later.scores, analysis.scores, atol=1e-9)
        np.testing.assert_allclose(later.errors, analysis.errors, atol=1e-9)
        actual, expected = (reconstruct(one, 4, analysis.k) for one in (later, analysis))
        np.testing.assert_allclose(actual.original, expected.original, atol=1e-9)
        np.testing.assert_allclose(actual.rebuilt, expected.rebuilt, atol=1e-9)
        assert actual.rmse == pytest.approx(expected.rmse)


def test_the_features_of_a_left_out_image_are_not_saved(source, tmp_path):
    save(
        run(Settings(str(source), features="left half", exclude=("2.png",))), View(), tmp_path / "a.eigenlens"
    )
    expected = [np.asarray(Image.open(source / f"{index}.png"))[:, :48] for index in range(9) if index != 2]
    with np.load(tmp_path / "a.eigenlens") as arrays:
        np.testing.assert_array_equal(arrays["features/values"], expected)
