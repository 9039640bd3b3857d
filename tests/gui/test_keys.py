"""The keyboard shortcuts on each platform, and how the window names them."""

import re

import pytest
from PySide6.QtWidgets import QTextBrowser, QWidget

from gui import keys


@pytest.fixture
def mac(monkeypatch, start):
    monkeypatch.setattr(keys, "on_mac", lambda: True)
    return start("example:hands")


def test_the_tabs_are_stepped_through_from_any_view(user):
    user.press("Ctrl+Tab")
    assert user.window.pages.current_section == "One Component"
    user.press("Ctrl+Shift+Backtab")
    assert user.window.pages.current_section == "Explore"


def test_every_command_has_a_key_on_a_mac_laptop(mac):
    tiles = mac.view("Images").tiles
    mac.click_tile(tiles, 0)
    for key in ("Ctrl+Right", "Ctrl+Right", "Ctrl+Return"):
        mac.press(key)
    assert mac.selected == [0, 2]
    mac.press("Backspace")
    dataset = mac.analysis.dataset
    mac.press("Ctrl+R")
    assert len(mac.analysis) == 40 and mac.analysis.dataset is not dataset
    mac.press("Meta+Tab")
    assert mac.window.pages.current_section != "Explore"
    taken = {key.toString() for action in mac.window.commands.values() for key in action.shortcuts()}
    assert not taken & {"Ctrl+Tab", "Ctrl+Space", "Ctrl+M", "Ctrl+H"}


def test_backspace_in_a_box_excludes_nothing(mac):
    mac.click_tile(mac.view("Images").tiles, 0)
    mac.window.toolbar.k.setFocus()
    mac.press("Backspace")
    assert len(mac.analysis) == 42


def test_no_text_on_a_mac_names_another_platforms_key(mac):
    for name in mac.window.pages.section_names:
        mac.tab(name)
    mac.menu("Help", "Manual")
    texts = [thing.toolTip() for thing in (*mac.window.findChildren(QWidget), *mac.window.commands.values())]
    texts.append(mac.window.findChild(QTextBrowser).toPlainText())
    assert not re.findall(r".{,30}\b(?:Ctrl|Alt|Del|Home)\b", "\n".join(texts))
    assert all(name in texts[-1] for name in ("⇧⌘E", "⌫", "⌃⇥", "Command-wheel", "Option takes"))
