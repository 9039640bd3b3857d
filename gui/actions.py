"""One table for the menus, the toolbar and the shortcuts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from gui.dialogs.help import show_about, show_help
from gui.dialogs.import_settings import ImportSettings
from gui.dialogs.set_class import SetClass
from gui.dialogs.subset import Subset
from gui.keys import key_name, own_keys
from gui.state import State
from gui.theme import icon
from gui.widgets.controls import menu_text, tip

if TYPE_CHECKING:
    from gui.window import Window

WHOLE_SET = {"classes": (), "limit": None, "only": (), "exclude": ()}


def _ready(state: State) -> bool:
    return state.analysis is not None and not state.opening


def _selected(state: State, least: int = 1) -> bool:
    return _ready(state) and len(state.selection.samples) >= least


@dataclass(frozen=True)
class Action:
    name: str
    text: str
    run: Callable[["Window"], object]
    keys: str = ""  # several are separated by ";"
    enabled: Callable[[State], object] = _ready
    icon: str = ""
    short: str = ""  # on the toolbar


def _always(_state: State) -> bool:
    return True


def _select(window: "Window", which: str) -> None:
    mask = window.state.selection.mask
    chosen = {"all": np.ones_like(mask), "none": np.zeros_like(mask), "others": ~mask}[which]
    window.state.select(np.flatnonzero(chosen))


def _analyse_selection(window: "Window") -> None:
    state = window.state
    assert state.analysis is not None
    state.edit("Analyse the Selection", only=tuple(state.analysis.files(state.selection.samples)))


def _back_to_all(window: "Window") -> None:
    unplaced = tuple(edit for edit in window.state.settings.unplaced if edit.kind == "class_edits")
    window.state.edit("Back to All", **WHOLE_SET, unplaced=unplaced)


def _theme(choice: str) -> Action:
    text = "S&ystem Theme" if choice == "system" else f"&{choice.capitalize()} Theme"
    return Action(choice, text, lambda w: w.set_theme(choice), enabled=_always)


def _panel(index: int, text: str) -> Action:
    return Action(f"panel_{index}", text, lambda w: w.go_to_panel(index), f"Ctrl+{index + 1}", _always)


# None is a separator, and a text is a submenu that its owner fills.
MENUS: dict[str, tuple[Action | str | None, ...]] = {
    "&File": (
        Action(
            "open_folder",
            "&Open Folder…",
            lambda w: w.documents.choose_folder(),
            "Ctrl+O",
            _always,
            "open",
            "Open",
        ),
        Action(
            "open_file",
            "Open &File or Saved Analysis…",
            lambda w: w.documents.choose_file(),
            "Ctrl+Shift+O",
            _always,
        ),
        "Open &Recent",
        Action(
            "import_settings",
            "&Import Settings…",
            lambda w: w.open_form(ImportSettings),
            "Ctrl+I",
            icon="settings",
            short="Import",
        ),
        Action("read_again", "Read A&gain", lambda w: w.state.read_again(), "F5"),
        Action("notices", "S&kipped Files and Notes…", lambda w: w.show_notices()),
        Action("new_images", "Project &New Images…", lambda w: w.project_new(), "Ctrl+N"),
        None,
        Action(
            "save", "&Save Analysis", lambda w: w.documents.saving.save(), "Ctrl+S", icon="save", short="Save"
        ),
        Action("save_as", "Save Analysis &As…", lambda w: w.documents.saving.save_as(), "Ctrl+Shift+S"),
        Action(
            "locate",
            "Lo&cate Images…",
            lambda w: w.documents.locate(),
            enabled=lambda s: s.analysis and s.analysis.stand_in,
        ),
        None,
        Action(
            "export", "&Export…", lambda w: w.exports.export_all(), "Ctrl+E", icon="export", short="Export"
        ),
        Action(
            "export_figure",
            "Export &This Figure…",
            lambda w: w.active_panel().want_figure(copy=False),
            "Ctrl+Shift+E",
        ),
        Action("export_labels", "Export &Labels…", lambda w: w.documents.saving.export_labels()),
        None,
        Action("quit", "&Quit", lambda w: w.close(), "Ctrl+Q", _always),
    ),
    "&Edit": (
        Action(
            "undo",
            "&Undo",
            lambda w: w.state.undo(),
            "Ctrl+Z",
            lambda s: _ready(s) and s.history.done,
            "undo",
        ),
        Action(
            "redo",
            "&Redo",
            lambda w: w.state.redo(),
            "Ctrl+Shift+Z;Ctrl+Y",
            lambda s: _ready(s) and s.history.undone,
            "redo",
        ),
        None,
        Action(
            "copy_figure",
            "&Copy This Figure",
            lambda w: w.active_panel().want_figure(copy=True),
            "Ctrl+C",
            icon="copy",
        ),
        None,
        Action("select_all", "Select &All", partial(_select, which="all"), "Ctrl+A"),
        Action("select_none", "Select &None", partial(_select, which="none"), "Ctrl+Shift+A", _selected),
        Action("invert", "&Invert Selection", partial(_select, which="others"), "Ctrl+Shift+I"),
        None,
        Action("set_class", "Set C&lass…", lambda w: w.open_form(SetClass), "Ctrl+L", _selected, "tag"),
        Action(
            "unplaced",
            "Un&placed Edits…",
            lambda w: w.documents.show_unplaced(),
            enabled=lambda s: _ready(s) and s.settings.unplaced,
        ),
    ),
    "&Analysis": (
        Action("subset", "Choose a &Subset…", lambda w: w.open_form(Subset), "Ctrl+U"),
        Action(
            "only",
            "Analyse &Only the Selection",
            _analyse_selection,
            "Ctrl+Shift+U",
            partial(_selected, least=2),
        ),
        Action(
            "exclude",
            "&Exclude the Selection",
            lambda w: w.state.exclude(w.state.selection.samples),
            "Del",
            _selected,
        ),
        Action(
            "whole_set",
            "Back to &All",
            _back_to_all,
            "Ctrl+0",
            lambda s: _ready(s) and any(getattr(s.settings, name) for name in WHOLE_SET),
        ),
        None,
        Action(
            "auto_k",
            "&k from the Threshold",
            lambda w: w.state.apply(k=None),
            "",
            lambda s: _ready(s) and s.settings.k,
        ),
        Action(
            "auto_cut",
            "&Default Number of Clusters",
            lambda w: w.state.apply(clusters=None),
            "",
            lambda s: _ready(s) and s.settings.clusters,
        ),
        None,
        Action("cancel", "&Cancel", lambda w: w.cancel(), "Esc", _always),
    ),
    "&View": (
        *(
            _panel(index, text)
            for index, text in enumerate(
                ("&Images", "&Projection", "&Reconstruction", "&CCR", "De&ndrogram", "&Eigenimages")
            )
        ),
        None,
        Action("next_tab", "Next &Tab", lambda w: w.pages.step(1), "Ctrl+Tab", _always),
        Action("previous_tab", "Previous Ta&b", lambda w: w.pages.step(-1), "Ctrl+Shift+Backtab", _always),
        None,
        Action(
            "maximise",
            "&Maximise or Restore This Panel",
            lambda w: w.maximise_panel(),
            "Ctrl+M",
            _always,
            "maximise",
        ),
        Action("reset_layout", "Re&set Layout", lambda w: w.reset_layout(), enabled=_always),
        None,
        *map(_theme, ("system", "light", "dark")),
    ),
    "E&xamples": (),
    "&Help": (
        Action("help", "EigenLens &Help", lambda w: show_help(w, shortcuts()), "F1", _always),
        Action("about", "&About EigenLens", show_about, enabled=_always),
    ),
}
ACTIONS = tuple(entry for entries in MENUS.values() for entry in entries if isinstance(entry, Action))
FOR_SELECTION = ("set_class", "only", "exclude", "select_all", "select_none", "invert")


def shortcuts() -> list[tuple[str, str]]:
    return [
        (", ".join(map(key_name, own_keys(action.keys))), action.text.replace("&", "").rstrip("…"))
        for action in ACTIONS
        if action.keys
    ]


def install(window: "Window") -> tuple[dict[str, QAction], dict[str, QMenu]]:
    """Fill the menu bar. Returns the actions by name, and the menus by their text without "&"."""
    actions, menus = {}, {}
    for title, entries in MENUS.items():
        menu = menus[title.replace("&", "")] = window.menuBar().addMenu(title)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif isinstance(entry, str):
                menus[entry.replace("&", "")] = menu.addMenu(entry)
            else:
                action = actions[entry.name] = QAction(entry.text, window, iconText=entry.short)
                action.setShortcuts([QKeySequence(keys) for keys in own_keys(entry.keys)])
                keys = "".join(f" ({key_name(key)})" for key in own_keys(entry.keys)[:1])
                action.setToolTip(tip(entry.text.replace("&", "").rstrip("…") + keys))
                if entry.icon:
                    action.setIcon(icon(entry.icon))
                action.triggered.connect(lambda _checked=False, run=entry.run: run(window))
                menu.addAction(action)
    return actions, menus


def update(actions: dict[str, QAction], state: State) -> None:
    for entry in ACTIONS:
        actions[entry.name].setEnabled(bool(entry.enabled(state)))
    for name, edits in (("undo", state.history.done), ("redo", state.history.undone)):
        actions[name].setText(f"&{name.capitalize()} {menu_text(edits[-1].text) if edits else ''}".strip())
