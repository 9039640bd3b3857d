"""No view takes input before it has drawn the current analysis. An exception in any slot fails a test."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from gui.shell.layouts import PAGES
from gui.views.panel import Panel
from tests.gui.user import LEFT, NO_KEYS

PLACES = ["Explore", *(section.name for page in PAGES for section in page.sections)]
KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Space, Qt.Key.Key_Return)


def use_every_part(view):
    """Point at, click and type into each widget that the view shows, with no turn of the event loop."""
    for part in [part for part in view.findChildren(QWidget) if part.isVisible()][::-1]:
        for point in (part.rect().center(), QPoint(8, 8), QPoint(120, 40)):
            if isValid(part) and part.rect().contains(point):
                QTest.mouseMove(part, point)
                QTest.mouseClick(part, LEFT, NO_KEYS, point)
                close_dialogs()
        for key in KEYS:
            if isValid(part):
                QTest.keyClick(part, key)
                close_dialogs()


def close_dialogs():
    while dialog := QApplication.activePopupWidget() or QApplication.activeModalWidget():
        dialog.close()


def source_for(place, tmp_path):
    if place == "Axes":
        np.savetxt(tmp_path / "table.csv", np.random.default_rng(0).random((30, 4)), delimiter=",")
        return tmp_path / "table.csv"
    if place == "Time Courses":
        return "example:cells"
    return "example:hands"


def refit_out_of_sight(user, place):
    """Let a section's views draw one analysis, and then replace the analysis while they are hidden."""
    user.tab(place)
    views = user.panels()
    user.tab("Scree" if place != "Scree" else "Pairs")
    QTest.mouseMove(user.window.pages.tabBar())  # A view that appears under the mouse is drawn at once.
    user.state.exclude(np.arange(3))
    user.settle()
    return views


@pytest.fixture
def large(monkeypatch):
    """Treat every set as large, so that hidden views release their results."""
    monkeypatch.setattr("gui.views.panel.LARGE_SET_SAMPLES", 10)


@pytest.mark.parametrize(
    ("place", "objects"), [*((place, False) for place in PLACES), ("Prepare", True), ("Clusters", True)]
)
def test_every_view_can_be_used_in_the_frame_of_a_page_change(start, large, tmp_path, place, objects):
    user = start(source_for(place, tmp_path), object=objects)  # Outlines and mean shapes need objects.
    views = refit_out_of_sight(user, place)
    user.window.pages.show_page(place)
    assert views and all(view.dirty and view.isVisible() for view in views)
    for view in views:
        use_every_part(view)
    user.settle()
    assert not user.problem


@pytest.mark.parametrize("place", ["Prepare", "Morph", "Clusters"])
def test_a_view_can_be_used_as_soon_as_it_is_built(user, place):
    user.window.pages.show_page(place)
    page, used = user.window.pages.currentWidget(), []
    page.view_built.connect(lambda: used.extend(use_new_views(page, used)))
    user.settle()
    assert len(used) > 1 and not user.problem


def use_new_views(page, used):
    new = [view for view in page.findChildren(Panel) if view.isVisible() and view not in used]
    for view in new:
        use_every_part(view)
    return new


def test_a_click_on_a_cluster_of_the_earlier_fit_selects_nothing(user):
    refit_out_of_sight(user, "Clusters")
    user.window.pages.show_page("Clusters")
    tiles = user.view("Cluster means").tiles
    user.click(tiles.viewport(), tiles.box(0).center().toPoint())
    assert user.selected == []
    user.click_tile(tiles, 0)
    assert user.selected == user.view("Cluster means").result[0].members.tolist()


def test_a_visible_view_draws_a_new_analysis_before_it_takes_a_click(user):
    user.tab("Morph")
    view, earlier = user.view("At the probe"), user.analysis

    def click_once():
        if user.analysis is not earlier and not clicks:
            clicks.append(view.dirty)
            user.click(view.pick, wait=False)

    clicks = []
    user.state.changed.connect(click_once)
    user.state.apply(normalize=True)
    user.settle()
    assert clicks == [True] and user.selected == []


def test_a_click_on_an_outdated_overview_does_nothing(user):
    refit_out_of_sight(user, "Explore")
    user.window.pages.show_page("Explore")
    user.click(user.window.pages.overview.next)
    assert user.window.pages.current_section == "Explore"


def test_a_button_that_is_hidden_while_pressed_does_nothing(user):
    button, earlier = user.window.pages.overview.next, user.analysis
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # On macOS a click gives no focus either.
    QTest.mousePress(button, LEFT)
    user.state.changed.connect(lambda: user.analysis is earlier or user.window.pages.overview.refresh())
    user.state.apply(normalize=True)
    user.until(button.isHidden)
    QTest.mouseRelease(button, LEFT)
    user.settle()
    assert user.window.pages.current_section == "Explore"


def test_the_regions_boxes_have_their_values_before_they_take_a_key(user):
    user.window.pages.show_page("Prepare")
    user.window.pages.active_panel()  # The keyboard's shortcuts build the first view at once, as this does.
    QTest.keyClick(user.view("Region").sides["x"], Qt.Key.Key_Up)
    user.settle()
    region, (height, width) = user.analysis.settings.region, user.analysis.dataset.shape[:2]
    assert (region.x, region.y, region.width, region.height) == (1, 0, width - 1, height)
