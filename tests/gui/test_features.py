"""The network, objects, the map and the recipes in the window."""

import numpy as np
import pytest

from engine.features.network import cache, weights
from engine.figures import drawing as d
from tests import small_network
from tests.drawn import write_leaves, write_scenes
from tests.gui.user import captions, count_color, pixels

PREPARE = "Preparation and features"


@pytest.fixture
def leaves(tmp_path):
    write_leaves(tmp_path / "leaves", 12, widths=(0.46, 0.34))
    return tmp_path / "leaves"


def texts(dialog):
    return " ".join(
        child.text() for child in dialog.children() if child.inherits("QLabel") and child.isVisible()
    )


def test_the_network_is_downloaded_only_on_a_click_and_then_fills_every_panel(start, hub, tmp_path):
    user = start(write_scenes(tmp_path / "set"))
    user.tab("Prepare")
    user.choose(user.view(PREPARE).features, "Network")
    assert "88 MB" in texts(user.dialog) and "no image ever leaves" in texts(user.dialog)
    user.answer("Cancel")
    assert (
        not hub.requests and user.view(PREPARE).features.value == user.analysis.settings.features == "pixels"
    )

    whole, hub.answer = hub.answer, (503, b"", 0)
    for works in (False, True):
        user.choose(user.view(PREPARE).features, "Network")
        user.answer("Download")
        assert ("answered 503" in user.problem) != works == user.analysis.feature_kind.needs_weights
        hub.answer = whole
    assert not user.view(PREPARE).align.isEnabled()
    user.tab("Explore")
    assert all(panel.filled for panel in user.panels()) and len(user.panels()) == 6
    user.click_tile(user.view("Images").tiles, 3)
    view, features = user.view("Reconstruction"), user.analysis.scores
    nearest = np.sort(np.linalg.norm(features - features[3], axis=1))[1]
    assert captions(view.chart) == ["Image", "Not explained"] and captions(view.strip)[0].endswith(
        f"{nearest:.2f}"
    )
    user.click_tile(user.view("Eigenimages").tiles, 1)
    assert "where it responds" in user.view("Eigenimages").note.text()
    user.view("Eigenimages").enlarged.close()
    for name in ("Components", "Morph", "Clusters", "Findings", "Recognition"):
        user.tab(name)
        assert not user.problem and any(panel.filled for panel in user.panels())

    user.menu("Analysis", "Network")
    assert cache.size_in_bytes() and "are cached" in texts(user.dialog)
    user.answer("Clear the Cache")
    assert not cache.size_in_bytes() and "take 0 MB" in texts(user.dialog)
    user.answer("Close")
    user.press("Ctrl+Z")
    assert user.analysis.components_are_images


def test_weights_from_a_folder_replace_the_download(start, hub, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(small_network.FILE)
    user = start("example:hands", features="network")
    user.answer("Use a Folder")
    user.name_file(tmp_path)
    assert (
        weights.is_installed()
        and user.analysis.feature_kind.needs_weights
        and not hub.requests
        and not user.problem
    )


def test_advice_leads_to_the_recipes_and_one_click_applies_one(start, leaves):
    user = start(leaves)
    overview = user.window.pages.overview
    assert "do not separate" in overview.text.text()
    user.click(overview.next)
    dialog = user.dialog
    assert dialog.results[3].text().startswith("100%") and not dialog.buttons[0].isEnabled()
    assert "download" in dialog.remarks[4].text() and dialog.fetch.isVisible()
    user.click(dialog.buttons[3])
    assert user.analysis.feature_kind.has_outlines and "do not separate" not in overview.text.text()
    user.tab("Clusters")
    assert [entry.name for entry in user.view("Mean shapes").chart.drawing.legend.entries] == [
        "broad (12)",
        "narrow (12)",
    ]
    user.press("Ctrl+Z")
    assert not user.analysis.settings.object and "Mean shapes" not in [panel.title for panel in user.panels()]


def test_outlines_are_shown_and_follow_their_threshold(start, leaves):
    user = start(leaves)
    user.tab("Prepare")
    assert "Outlines" not in [panel.title for panel in user.panels()]
    user.click(user.view(PREPARE).object)
    view, before = user.view("Outlines"), user.analysis.columns["object size"].numbers
    user.until(lambda: count_color(pixels(view.tiles), "#ff8000") > 20)
    user.enter(view.threshold, "80")
    assert (user.analysis.columns["object size"].numbers < before).all()
    user.click_tile(view.tiles, 2)
    assert user.selected == [view.tiles.order[2]]
    user.click(user.view(PREPARE).keep_angle)
    assert user.analysis.settings.keep_angle


def test_the_tsne_map_shares_the_selection_and_states_its_limits(user):
    view = user.view("Projection")
    user.click(view.map)
    points = view.plot.shown.first(d.Points)
    assert "mean nothing" in view.chart.note.text() and not view.across.isVisible()
    user.click_at(view.plot, points.x[7], points.y[7])
    assert user.selected == [7] and view.figure(user.analysis).name == "map"
    user.click(view.thumbnails)
    assert view.plot.shown.first(d.Pictures)
    user.click(view.map)
    np.testing.assert_array_equal(view.plot.shown.first(d.Points).x, user.analysis.scores[:, 0])
