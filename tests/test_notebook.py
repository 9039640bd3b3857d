"""Test `engine.analyze`, and compare its results with scikit-learn's."""

import inspect

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.decomposition import PCA

from engine import analyze
from engine.errors import InputError
from engine.notebook import Result


@pytest.mark.parametrize("shape", [(9, 7), (9, 7, 3), (5,)])
@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_an_array_with_labels_matches_scikit_learn(shape, dtype):
    array = np.random.default_rng(0).integers(0, 256, (20, *shape)).astype(dtype)
    result = analyze(array, k=3, labels=np.arange(20) % 2)
    values = array.reshape(20, -1) / (255 if dtype is np.uint8 and len(shape) > 1 else 1)
    reference = PCA(3, svd_solver="full").fit(values)
    scores = reference.transform(values)
    np.testing.assert_allclose(result.scores, scores, atol=1e-8)
    np.testing.assert_allclose(result.components, reference.components_.reshape(3, *shape), atol=1e-8)
    np.testing.assert_allclose(result.eigenvalues[:3], reference.explained_variance_)
    np.testing.assert_allclose(result.reconstruct(4), reference.inverse_transform(scores)[4].reshape(shape))
    np.testing.assert_allclose(result.reconstruct(-1, k=99), values[-1].reshape(shape), atol=1e-8)
    assert (result.k, result.classes) == (3, ["0", "1"] * 10)


def test_a_folder_can_be_filtered_saved_and_reopened(tmp_path, write_set):
    folder = write_set(tmp_path / "set", ("rock", "paper"))
    result = analyze(folder, classes="rock", k=2)
    assert result.files == [f"rock/{index}.png" for index in range(6)]
    with Image.open(folder / "rock/3.png") as image:
        np.testing.assert_allclose(result.reconstruct("rock/3.png", 5), np.asarray(image) / 255, atol=1e-9)
    result.save(tmp_path / "a.eigenlens")
    np.testing.assert_allclose(analyze(tmp_path / "a.eigenlens").scores, result.scores)
    assert analyze(tmp_path / "a.eigenlens", k=4).scores.shape == (6, 4)
    assert analyze(folder, labels=list("xyz" * 4), classes="y").classes == ["y"] * 4


def test_notebooks_can_show_the_signatures():
    assert "labels" in inspect.signature(analyze).parameters
    assert "select" in inspect.signature(Result.figure).parameters


def test_a_result_draws_a_figure_and_has_a_short_repr():
    result = analyze("example:hands", k=3)
    figure = result.figure("scatter", select=[1, 2], y=4)
    assert isinstance(figure, Figure) and figure.axes[0].get_ylabel().startswith("PC5 (")
    assert repr(result) == repr(result.analysis) and "42 images" in repr(result) and len(repr(result)) < 120


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        ("example:hands", {"kk": 3}, 'no setting "kk"'),
        ("example:hands", {"k": 0}, "setting k cannot"),
        ("example:hands", {"labels": ["a", "b"]}, "2 labels for 42 samples"),
        ([np.eye(2), np.eye(3)], {}, "differ in shape"),
        (np.arange(5), {}, "array of numbers"),
        (np.full((3, 2), np.nan), {}, "Missing values leave no rows"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(source, settings, words):
    with pytest.raises(InputError, match=words):
        analyze(source, **settings)
