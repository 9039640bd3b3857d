"""A new kind of feature needs only its module and its row in the catalog."""

import pytest

from engine.analysis.anomaly_maps import draw_image_with_map
from engine.analysis.data.preparation import preparation_figure
from engine.analysis.options import View
from engine.analysis.plotting.recipe_summary import recipe_text
from engine.analysis.plotting.thumbnails import thumbnail
from engine.errors import InputError
from engine.export.report.methods_paragraph import methods_paragraph
from engine.pipeline import run
from engine.settings import Settings, apply_overrides
from tests import toys


@pytest.fixture
def row_means(monkeypatch, tmp_path, write_set):
    toys.install(monkeypatch)
    return run(Settings(str(write_set(tmp_path / "set", "ab")), features="profile", k=2))


def test_a_new_kind_is_described_in_its_own_words(row_means):
    paragraph = methods_paragraph(row_means)
    assert "Each row of pixels was averaged. " in paragraph
    assert "was applied to the centred, unscaled row means" in paragraph
    assert recipe_text(row_means).endswith("> profile > PCA, k = 2")


def test_the_preparation_figure_names_a_new_kind_of_image(monkeypatch, tmp_path, write_set):
    toys.install(monkeypatch)
    analysis = run(Settings(str(write_set(tmp_path / "set", "ab")), features="left half", k=2))
    drawing = preparation_figure(analysis, View(), None)
    assert drawing.body.row_names == ("Before", "After", "Left half")


def test_a_kind_without_patches_says_nothing_about_patches(row_means):
    drawing = draw_image_with_map(row_means, thumbnail(row_means, 0), [])
    assert not drawing.note and not drawing.brief


def test_a_kind_that_gives_vectors_cannot_be_used_with_a_matrix_method(monkeypatch):
    toys.install(monkeypatch)
    with pytest.raises(InputError, match="2DPCA needs images, and profile features are vectors"):
        Settings(method="2dpca", features="profile").check()
    assert apply_overrides(Settings(method="2dpca"), {"features": "profile"}).method == "pca"
    assert apply_overrides(Settings(method="2dpca"), {"features": "left half"}).method == "2dpca"
