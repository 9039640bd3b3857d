"""Defines all commands in one table, which the menus, the toolbar and the shortcuts share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from engine.analysis.guidance import recipe_comparison
from engine.core.dataset import Array
from engine.export.summary import reading_notes
from engine.sources.examples import EXAMPLE_PREFIX, EXAMPLES
from gui.dialogs.network import NetworkDialog
from gui.dialogs.notices import NoticesDialog
from gui.keys import key_name, platform_keys
from gui.session.state import State
from gui.shell.documents import Documents
from gui.shell.exports import Exports
from gui.shell.pages import Pages
from gui.shell.tour import Tour
from gui.theme import TEXT_SCALES, choose_text_size, choose_theme, chosen_text_size, chosen_theme, icon
from gui.widgets.controls import escape_mnemonics, format_tooltip

WHOLE_SET_SETTINGS = {"classes": (), "where": (), "limit": None, "only": (), "exclude": ()}
PANELS = ("&Images", "&Projection", "&Reconstruction", "&CCR", "De&ndrogram", "&Eigenimages")
THEMES = {"system": "S&ystem Theme", "light": "&Light Theme", "dark": "&Dark Theme"}
SELECTION_MENU_ACTIONS = ("set_class", "only", "exclude", "select_all", "select_none", "invert")


@dataclass(frozen=True)
class Action:
    """One command in a menu."""

    name: str
    text: str
    run: Callable[[], object]
    keys: str = ""  # The keyboard shortcuts, separated by ";".
    # Tells whether the command is available. If this is None, the command needs an open analysis.
    enabled: Callable[[], object] | None = None
    icon: str = ""
    short: str = ""  # The short text that the toolbar shows.


class Menus(QObject):
    def __init__(
        self,
        window: QMainWindow,
        state: State,
        documents: Documents,
        exports: Exports,
        pages: Pages,
        tour: Tour,
    ) -> None:
        super().__init__(window)
        self._window, self._state, self._pages, self._tour = window, state, pages, tour
        self.actions: dict[str, QAction] = {}
        self._entries: list[Action] = []
        for title, entries in self._table(documents, exports).items():
            menu = window.menuBar().addMenu(title)
            for entry in entries:
                if isinstance(entry, Action):
                    menu.addAction(self._install(entry))
                else:
                    menu.addMenu(entry) if entry else menu.addSeparator()
        themes = QActionGroup(self)
        for name in THEMES:
            themes.addAction(self.actions[name]).setCheckable(True)
            self.actions[name].setChecked(name == chosen_theme())
        selection = QMenu(window)
        selection.addActions([self.actions[name] for name in SELECTION_MENU_ACTIONS])
        state.menu_wanted.connect(lambda position: selection.popup(position))
        state.action_wanted.connect(lambda name: self.actions[name].trigger())
        for signal in (state.changed, state.shown.changed, pages.moved):
            signal.connect(self._update_actions)
        self._update_actions()

    def _table(self, documents: Documents, exports: Exports) -> dict[str, Sequence[Action | QMenu | None]]:
        """Return the entries of each menu. None stands for a separator."""
        window = self._window
        state = self._state
        pages = self._pages
        saving = documents.saving
        form = self._form
        selected, anytime = self._selected, lambda: True

        def if_any_set(*names: str) -> Callable[[], object]:
            return lambda: state.ready and any(getattr(state.settings, name) for name in names)

        def figure(copy: bool) -> Callable[[], None]:
            return lambda: pages.active_panel().request_figure(copy)

        return {
            "&File": (
                Action(
                    "open_folder", "&Open Folder…", documents.choose_folder, "Ctrl+O", anytime, "open", "Open"
                ),
                Action(
                    "open_file",
                    "Open &File or Saved Analysis…",
                    documents.choose_file,
                    "Ctrl+Shift+O",
                    anytime,
                ),
                documents.recent,
                Action(
                    "import",
                    "&Import Settings…",
                    form("import_settings.ImportSettings"),
                    "Ctrl+I",
                    None,
                    "settings",
                    "Import",
                ),
                Action("read_again", "Read A&gain", state.read_again, "F5"),
                Action("notices", "S&kipped Files and Notes…", self._show_notices),
                Action("new_images", "Project &New Images…", pages.project_new, "Ctrl+N"),
                None,
                Action("save", "&Save Analysis", saving.save, "Ctrl+S", None, "save", "Save"),
                Action("save_as", "Save Analysis &As…", saving.save_as, "Ctrl+Shift+S"),
                Action("locate", "Lo&cate Images…", documents.locate, "", lambda: documents.lacks_source),
                None,
                Action("export", "&Export…", exports.export_all, "Ctrl+E", None, "export", "Export"),
                Action("export_figure", "Export &This Figure…", figure(copy=False), "Ctrl+Shift+E"),
                Action("export_labels", "Export &Labels…", saving.export_labels),
                None,
                Action("quit", "&Quit", window.close, "Ctrl+Q", anytime),
            ),
            "&Edit": (
                Action("undo", "&Undo", state.undo, "Ctrl+Z", lambda: state.can_undo, "undo"),
                Action(
                    "redo",
                    "&Redo",
                    state.redo,
                    "Ctrl+Shift+Z;Ctrl+Y",
                    lambda: state.ready and state.history.undone,
                    "redo",
                ),
                None,
                Action("copy_figure", "&Copy This Figure", figure(copy=True), "Ctrl+C", None, "copy"),
                None,
                Action("search", "&Find by Name", pages.search, "Ctrl+F"),
                Action(
                    "select_all", "Select &All", partial(self._select_all_but, np.empty(0, int)), "Ctrl+A"
                ),
                Action(
                    "select_none", "Select &None", partial(state.shown.select, []), "Ctrl+Shift+A", selected
                ),
                Action(
                    "invert", "&Invert Selection", lambda: self._select_all_but(self._samples), "Ctrl+Shift+I"
                ),
                None,
                Action(
                    "set_class",
                    "Set C&lass…",
                    form("set_class.SetClassForm"),
                    "Ctrl+L",
                    self._editable,
                    "tag",
                ),
                Action("unplaced", "Un&placed Edits…", documents.show_unplaced, "", if_any_set("unplaced")),
            ),
            "&Analysis": (
                Action("subset", "Choose a &Subset…", form("subset_form.SubsetForm"), "Ctrl+U"),
                Action(
                    "only",
                    "Analyse &Only the Selection",
                    lambda: state.keep_only(self._samples),
                    "Ctrl+Shift+U",
                    partial(selected, 2),
                ),
                Action(
                    "exclude",
                    "&Exclude the Selection",
                    lambda: state.exclude(self._samples),
                    "Del",
                    self._editable,
                ),
                Action(
                    "whole_set", "Back to &All", self._back_to_all, "Ctrl+0", if_any_set(*WHOLE_SET_SETTINGS)
                ),
                None,
                Action(
                    "recipes",
                    "Try Other &Recipes…",
                    form("recipes.RecipesDialog"),
                    "Ctrl+T",
                    lambda: state.ready and recipe_comparison.TOOL.applies_to(state.displayed_analysis),
                ),
                Action("network", "&Network…", lambda: NetworkDialog(window, state).open(), "", anytime),
                None,
                Action("auto_k", "&k from the Threshold", partial(state.apply, k=None), "", if_any_set("k")),
                Action(
                    "auto_cut",
                    "&Default Number of Clusters",
                    partial(state.apply, clusters=None),
                    "",
                    if_any_set("clusters"),
                ),
                None,
                Action("cancel", "&Cancel", partial(self._cancel, documents), "Esc", anytime),
            ),
            "&View": (
                *(
                    Action(
                        f"panel_{index}",
                        text,
                        partial(pages.go_to_panel, index),
                        f"Ctrl+{index + 1}",
                        anytime,
                    )
                    for index, text in enumerate(PANELS)
                ),
                None,
                Action("next_tab", "Next Sec&tion", partial(pages.step, 1), "Ctrl+Tab", anytime),
                Action(
                    "previous_tab",
                    "Pre&vious Section",
                    partial(pages.step, -1),
                    "Ctrl+Shift+Tab;Ctrl+Shift+Backtab",
                    anytime,
                ),
                None,
                Action(
                    "maximise",
                    "&Maximise or Restore This Panel",
                    pages.maximise_panel,
                    "Ctrl+M",
                    anytime,
                    "maximise",
                ),
                Action("reset_layout", "Re&set Layout", pages.reset_layout, "", anytime),
                Action("overview", "Show or &Hide the Overview", pages.overview.toggle, "", anytime),
                None,
                Action(
                    "larger",
                    "L&arger Text",
                    partial(self._resize_text, 1),
                    "Ctrl++;Ctrl+=",
                    lambda: chosen_text_size() + 1 < len(TEXT_SCALES),
                ),
                Action(
                    "smaller", "Smaller Te&xt", partial(self._resize_text, -1), "Ctrl+-", chosen_text_size
                ),
                Action("full_screen", "&Full Screen", self._toggle_full_screen, "F11", anytime),
                None,
                *(
                    Action(name, text, partial(choose_theme, name), "", anytime)
                    for name, text in THEMES.items()
                ),
            ),
            "E&xamples": [
                Action(
                    name,
                    f"&{name.capitalize()}: {text}",
                    partial(documents.open, EXAMPLE_PREFIX + name),
                    "",
                    anytime,
                )
                for name, text in EXAMPLES.items()
            ],
            "&Help": (
                Action("help", "&Manual", self._show_help, "F1", anytime),
                Action("tour", "Guided &Tour", self._tour.begin),
                Action(
                    "about",
                    "&About EigenLens",
                    lambda: _import_dialog("help.show_about")(window),
                    "",
                    anytime,
                ),
            ),
        }

    def _install(self, entry: Action) -> QAction:
        self._entries.append(entry)
        action = self.actions[entry.name] = QAction(entry.text, self._window, iconText=entry.short)
        action.setShortcuts([QKeySequence(keys) for keys in platform_keys(entry.keys)])
        action.setToolTip(
            format_tooltip(
                _plain_text(entry) + "".join(f" ({key_name(key)})" for key in platform_keys(entry.keys)[:1])
            )
        )
        if entry.icon:
            action.setIcon(icon(entry.icon))
        action.triggered.connect(lambda _checked=False: entry.run())
        return action

    def _update_actions(self) -> None:
        for entry in self._entries:
            self.actions[entry.name].setEnabled(bool(entry.enabled() if entry.enabled else self._state.ready))
        for name, steps in (("undo", self._state.history.done), ("redo", self._state.history.undone)):
            self.actions[name].setText(
                f"&{name.capitalize()} {escape_mnemonics(steps[-1].text) if steps else ''}".strip()
            )

    @property
    def _samples(self) -> Array:
        return self._state.shown.view.selection.samples

    def _selected(self, minimum: int = 1) -> bool:
        return self._state.ready and len(self._samples) >= minimum

    def _editable(self) -> bool:
        """Return whether selected samples can be edited.

        Editing is off on the New Images page, because the highlighted image there is not part of the
        selection.
        """
        return self._selected() and not self._pages.on_new_images

    def _form(self, name: str) -> Callable[[], object]:
        """Return a function that opens the named dialog for the current analysis."""
        return lambda: (
            _import_dialog(name)(self._window, self._state, self._state.analysis).open()
            if self._state.analysis
            else None
        )

    def _resize_text(self, by: int) -> None:
        choose_text_size(chosen_text_size() + by)
        self._update_actions()
        self._state.shown.changed.emit()

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _select_all_but(self, samples: Array) -> None:
        self._state.shown.select(np.delete(np.arange(len(self._state.displayed_analysis)), samples))

    def _cancel(self, documents: Documents) -> None:
        self._tour.end()
        documents.cancel()

    def _back_to_all(self) -> None:
        unplaced = [edit for edit in self._state.settings.unplaced if edit.kind == "class_edits"]
        self._state.edit("Back to All", **WHOLE_SET_SETTINGS, unplaced=unplaced)

    def _show_notices(self) -> None:
        if analysis := self._state.analysis:
            NoticesDialog(
                self._window, "Skipped Files and Notes", reading_notes(analysis), analysis.dataset.skipped
            ).show()

    def _show_help(self) -> None:
        keyed = (entry for entry in self._entries if entry.keys)
        _import_dialog("help.show_help")(
            self._window,
            [
                (", ".join(dict.fromkeys(map(key_name, platform_keys(entry.keys)))), _plain_text(entry))
                for entry in keyed
            ],
        )


def _import_dialog(name: str) -> Any:
    """Import "module.name" from `gui.dialogs`. Importing late lets the program start quickly."""
    module, _, item = name.partition(".")
    return getattr(import_module(f"gui.dialogs.{module}"), item)


def _plain_text(entry: Action) -> str:
    return entry.text.replace("&", "").rstrip("…")
