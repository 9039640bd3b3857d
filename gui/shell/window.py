"""The main window, which creates and connects all parts of the interface."""

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMainWindow, QWidget

from gui.session.state import State
from gui.shell.documents import Documents
from gui.shell.exports import Exports
from gui.shell.menus import Menus
from gui.shell.pages import Pages
from gui.shell.recipe_line import RecipeLine
from gui.shell.status_bar import StatusBar
from gui.shell.toolbar import Toolbar
from gui.shell.tour import Tour
from gui.theme import application_icon, apply_theme, choose_text_size, chosen_text_size, chosen_theme
from gui.widgets.banner import Banner
from gui.widgets.controls import column, with_properties

DEFAULT_SIZE = QSize(1440, 900)
# Space for the title bar and the borders, whose real size is unknown until the window is shown.
WINDOW_FRAME_SIZE = QSize(8, 40)


class Window(QMainWindow):
    closed = Signal()

    def __init__(self) -> None:
        apply_theme(chosen_theme())
        choose_text_size(chosen_text_size())
        super().__init__()
        with_properties(self, windowTitle="EigenLens[*]", windowIcon=application_icon(), acceptDrops=True)
        self.state, self.banner = State(self), Banner()
        self.pages, self.exports = Pages(self.state), Exports(self, self.state)
        self.documents = Documents(self, self.state, self.banner)
        self.tour = Tour(self, self.pages)
        self.commands = Menus(self, self.state, self.documents, self.exports, self.pages, self.tour).actions
        self.toolbar, self.status = Toolbar(self.state, self.commands), StatusBar(self.state, self.commands)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        self.recipe = RecipeLine(self.state, self.toolbar.method.showPopup)
        self.state.closing.connect(self.tour.end)
        centre, layout = QWidget(), column(self.recipe, self.banner, (self.pages, 1))
        layout.setSpacing(0)
        centre.setLayout(layout)
        self.setCentralWidget(centre)

        self._may_close = False
        self.state.opened.connect(lambda: self.pages.active_panel().take_focus())
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)
        geometry = QSettings().value("window/geometry")
        if not (isinstance(geometry, QByteArray) and self.restoreGeometry(geometry)):
            self.resize((self.screen().availableSize() - WINDOW_FRAME_SIZE).boundedTo(DEFAULT_SIZE))

    def _follow_system_theme(self) -> None:
        apply_theme(chosen_theme())

    def event(self, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return super().event(event)
        with self.state.scheduler.drawing():  # Qt paints the whole window in this event.
            return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        if len(paths) > 1:
            self.banner.show_problem(
                "Drop one folder or file. To analyse several images, drop the folder that holds them."
            )
        elif self.pages.on_new_images and self.state.analysis:
            self.state.project(paths[0])
        else:
            self.documents.open(paths[0])

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.exports.busy:
            event.ignore()
            self._may_close = False
            self.exports.before_quitting(self.close)
            return
        if not (self._may_close or self.documents.is_safe()):
            event.ignore()
            self.documents.when_safe(self._close_now)
            return
        stored = QSettings()
        stored.setValue("window/geometry", self.saveGeometry())
        self.pages.docks.remember()
        self.hide()  # Hide the window first, because a worker may still need time to finish a native call.
        self.state.worker.close()
        self.documents.close()
        event.accept()
        self.closed.emit()

    def _close_now(self) -> None:
        self._may_close = True
        self.close()
