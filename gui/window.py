"""The main window, which puts the parts together."""

from collections.abc import Callable

from PySide6.QtCore import QByteArray, QPoint, QSettings, QSize, Signal
from PySide6.QtGui import QActionGroup, QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QDialog, QMainWindow, QMenu, QWidget

from engine.result import Analysis
from gui import actions
from gui.dialogs.base import choose_path
from gui.dialogs.notices import Notices, notes_of
from gui.documents import Documents
from gui.exports import Exports
from gui.pages import Pages
from gui.state import State
from gui.status import Status
from gui.theme import application_icon, apply_theme
from gui.toolbar import Toolbar
from gui.views.base import Panel
from gui.widgets.banner import Banner
from gui.widgets.controls import column, having

THEMES = ("system", "light", "dark")
DEFAULT_SIZE = QSize(1440, 900)
FRAME = QSize(8, 40)  # room for the title bar, whose size is not known before the window is shown


class Window(QMainWindow):
    closed = Signal()
    state: State
    documents: Documents
    exports: Exports
    pages: Pages

    def __init__(self) -> None:
        kept = QSettings()
        apply_theme(theme := str(kept.value("theme", "system")))
        super().__init__()
        having(self, windowTitle="EigenLens", windowIcon=application_icon(), acceptDrops=True)
        self.state = State(self)
        self.commands, menus = actions.install(self)
        self.toolbar, self.banner = Toolbar(self.state, self.commands), Banner()
        self.pages = Pages(self.state)
        self.status = Status(self.state, self.commands)
        self.documents = Documents(
            self, self.state, self.banner, self.status.tell, menus["Open Recent"], menus["Examples"]
        )
        self.exports = Exports(self, self.state, self.status.tell)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        centre, layout = QWidget(), column(self.banner, (self.pages, 1))
        layout.setSpacing(0)
        centre.setLayout(layout)
        self.setCentralWidget(centre)

        themes = QActionGroup(self)
        for name in THEMES:
            themes.addAction(self.commands[name]).setCheckable(True)
            self.commands[name].setChecked(name == theme)
        self._selection_menu = QMenu(self)
        self._selection_menu.addActions([self.commands[name] for name in actions.FOR_SELECTION])
        self._may_close = False
        self.state.changed.connect(self._follow)
        self.state.problem.connect(self._show_problem)
        self.pages.currentChanged.connect(self._follow)
        self.state.accepted.connect(self.banner.dismiss_problem)
        self.state.menu_wanted.connect(self._show_selection_menu)
        self.state.opened.connect(self._opened)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)
        geometry = kept.value("window/geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize((self.screen().availableSize() - FRAME).boundedTo(DEFAULT_SIZE))
        self._follow()

    def active_panel(self) -> Panel:
        """The view that has the keyboard, else the first on the page."""
        page = self.pages.currentWidget()
        panels = [panel for panel in page.findChildren(Panel) if panel.isVisibleTo(page)]
        focus = QApplication.focusWidget()
        return next((p for p in panels if focus and (p is focus or p.isAncestorOf(focus))), panels[0])

    def go_to_panel(self, index: int) -> None:
        self.pages.setCurrentIndex(0)
        self.pages.docks.reveal(list(self.pages.docks.docks)[index])

    def maximise_panel(self) -> None:
        if self.pages.currentIndex() == 0:
            self.pages.docks.toggle_maximised(self.active_panel())

    def reset_layout(self) -> None:
        self.pages.setCurrentIndex(0)
        self.pages.docks.reset()

    def set_theme(self, choice: str) -> None:
        QSettings().setValue("theme", choice)
        apply_theme(choice)

    def open_form(self, form: Callable[[QWidget, State, Analysis], QDialog]) -> None:
        assert self.state.analysis is not None
        form(self, self.state, self.state.analysis).open()

    def show_notices(self) -> None:
        if analysis := self.state.analysis:
            Notices(self, "Skipped Files and Notes", notes_of(analysis), analysis.dataset.skipped).show()

    def cancel(self) -> None:
        """Stop the work in hand or, if there is none, dismiss the banner."""
        if self.state.worker.status is None:
            self.banner.hide()
        else:
            self.state.worker.cancel()
            self.status.tell("Cancelled.")

    def _follow(self) -> None:
        actions.update(self.commands, self.state)
        if self._on_new_images:  # what is highlighted there is no part of the selection
            for name in ("exclude", "set_class"):
                self.commands[name].setEnabled(False)

    @property
    def _on_new_images(self) -> bool:
        return self.pages.tabText(self.pages.currentIndex()) == "New Images"

    def project_new(self) -> None:
        self.pages.show_page("New Images")
        choose_path(self, "Project New Images", lambda path: self.state.project(str(path)), folder=True)

    def _show_problem(self, text: str) -> None:
        lost = self.state.analysis is not None and self.state.analysis.stand_in
        self.banner.show_problem(text, "Locate Images…" if lost else "", self.documents.locate)

    def _follow_system_theme(self) -> None:
        apply_theme(str(QSettings().value("theme", "system")))

    def _opened(self) -> None:
        self.active_panel().take_focus()

    def _show_selection_menu(self, place: QPoint) -> None:
        self._selection_menu.popup(place)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) > 1:
            self.banner.show_problem(
                "Drop one folder or file. To analyse several images, drop the folder that holds them."
            )
        elif self._on_new_images and self.state.analysis:
            self.state.project(paths[0])
        else:
            self.documents.open(paths[0])

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.exports.busy:
            event.ignore()
            self._may_close = False
            self.exports.before_quitting(self.close)
            return
        if not self._may_close and self.documents.must_wait:
            event.ignore()
            self.documents.when_safe(self._close_now)
            return
        kept = QSettings()
        kept.setValue("window/geometry", self.saveGeometry())
        self.pages.docks.remember()
        self.hide()  # at once, though a thread may have a native call to finish
        self.state.worker.close()
        self.documents.close()
        event.accept()
        self.closed.emit()

    def _close_now(self) -> None:
        self._may_close = True
        self.close()
