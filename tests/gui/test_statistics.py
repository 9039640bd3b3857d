"""The statistical tests in the window, driven by clicks and keys."""

import numpy as np
from PIL import Image

from engine.figures import drawing as d
from tests.gui.user import labels, write_images


def test_one_click_sets_k_at_the_noise_floor(start, tmp_path):
    random = np.random.default_rng(0)
    signal = np.tensordot(random.normal(size=(150, 5)), random.normal(size=(5, 16, 16)), 1)
    np.save(tmp_path / "a.npy", random.poisson(100 + 3 * signal).astype(np.uint8))
    user = start(tmp_path / "a.npy")
    ccr = user.view("Cumulative contribution")
    assert "5 above noise" in labels(ccr) and user.analysis.k[0] > 30
    user.click(ccr.to_floor)
    assert user.analysis.k == (5,) and not ccr.to_floor.isEnabled()
    user.tab("Scree")
    assert "Noise floor: 5 above it" in labels(user.panels()[0])


def test_pure_noise_is_not_called_significant(start, tmp_path):
    write_images(tmp_path / "set", [f"{kind}/{at}.png" for kind in "ab" for at in range(12)])
    user = start(tmp_path / "set")
    assert user.view("Cumulative contribution").to_floor.text() == "All Within Noise"
    user.tab("Components")
    assert not user.view("Shares").best.isEnabled()
    user.tab("Tests")
    assert user.view("Do the classes differ?").text.text().startswith("No difference between")
    user.tab("Findings")
    assert user.view("Suspect labels").message.text().startswith("No labels are listed")
    assert user.view("Outliers").note.text().startswith("No image is beyond the cut-off")
    user.tab("Recognition")
    view = user.view("Accuracy against k")
    user.choose(view.split, "all but one, in turn")
    assert view.result.split.kind == "one" and "not shown to be above chance" in view.chance.text()


def test_class_means_class_pairs_and_the_association_map_are_shown(user):
    scatter = user.view("Projection")
    user.click(scatter.ellipses)
    assert sum(isinstance(layer, d.Line) for layer in scatter.plot.shown.layers) == 3
    user.tab("Tests")
    groups, heat = user.view("Do the classes differ?"), user.view("What does each component follow?")
    assert groups.text.text().startswith("The 3 classes differed")
    user.click(groups.table.viewport(), groups.table.visualRect(groups.table.cells.index(0, 0)).center())
    assert user.selected == list(range(28))
    user.click_at(heat.plot, 2.5, 0.5)
    plot = user.view("The component against the column").plot
    assert plot.shown.y.label.startswith("PC3")
    user.press("Left", heat.plot)
    assert plot.shown.y.label.startswith("PC2")


def test_the_user_chooses_among_copies_of_two_classes(start, tmp_path):
    write_images(tmp_path / "set", [f"{kind}/{at}.png" for kind in "ab" for at in range(6)])
    Image.open(tmp_path / "set/b/3.png").save(tmp_path / "set/a/wrong.png")
    user = start(tmp_path / "set")
    user.tab("Findings")
    copies = user.view("Duplicates")
    assert not copies.action.isEnabled() and "1 group spans" in copies.note.text()
    user.click_tile(copies.tiles, 1)
    user.click(copies.keep)
    assert user.analysis.settings.exclude == ("a/wrong.png",)
