"""The six main panels, as docks."""

from functools import partial

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow

from gui.state import State
from gui.theme import icon
from gui.views.base import Panel
from gui.views.ccr import CcrView
from gui.views.dendrogram import DendrogramView
from gui.views.gallery import GalleryView
from gui.views.grid import GridView
from gui.views.reconstruction import ReconstructionView
from gui.views.scatter import ScatterView
from gui.widgets.controls import having
from gui.widgets.header import Header

MAIN_VIEWS = (GridView, ScatterView, ReconstructionView, CcrView, DendrogramView, GalleryView)
ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Docks(QMainWindow):
    def __init__(self, state: State, remembered: QByteArray) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockNestingEnabled(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.docks: dict[Panel, QDockWidget] = {}
        self._headers: dict[Panel, Header] = {}
        self._before_maximising: QByteArray | None = None
        for view in MAIN_VIEWS:
            panel = view(state)
            dock = self.docks[panel] = having(QDockWidget(panel.title, self), objectName=view.__name__)
            dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetMovable)
            self._headers[panel] = Header(panel, partial(self.toggle_maximised, panel))
            dock.setTitleBarWidget(self._headers[panel])
            dock.setWidget(panel)
        self._arrange()
        self._sized = self.restoreState(remembered)

    @property
    def arrangement(self) -> QByteArray:
        """To remember; never that of a maximised panel."""
        return self._before_maximising or self.saveState()

    def reset(self) -> None:
        self._restore()
        self._arrange()
        self._size()

    def reveal(self, panel: Panel) -> None:
        if not panel.isVisible():
            self._restore()
        self.docks[panel].raise_()
        panel.take_focus()

    def toggle_maximised(self, panel: Panel) -> None:
        if self._before_maximising is not None:
            self._restore()
            return
        self._before_maximising = self.saveState()
        for other, dock in self.docks.items():
            dock.setVisible(other is panel)
        self._headers[panel].maximise.setIcon(icon("restore"))

    def showEvent(self, event: QShowEvent) -> None:
        # Sizes can be given only once there is a size to share.
        if not self._sized:
            self._sized = True
            self._size()

    def _restore(self) -> None:
        if self._before_maximising is not None:
            self.restoreState(self._before_maximising)
            self._before_maximising = None
            for header in self._headers.values():
                header.maximise.setIcon(icon("maximise"))

    def _arrange(self) -> None:
        grid, scatter, reconstruction, ccr, dendrogram, gallery = self.docks.values()
        for dock in self.docks.values():
            self.removeDockWidget(dock)
        self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, grid)
        self.splitDockWidget(grid, scatter, ACROSS)
        self.splitDockWidget(scatter, reconstruction, ACROSS)
        self.splitDockWidget(scatter, ccr, DOWN)
        self.splitDockWidget(ccr, dendrogram, ACROSS)
        self.splitDockWidget(reconstruction, gallery, DOWN)
        for dock in self.docks.values():
            dock.show()

    def _size(self) -> None:
        grid, scatter, reconstruction, ccr, dendrogram, gallery = self.docks.values()
        width, height = self.width() - 12, self.height() - 6
        for docks, shares, whole, direction in (
            ([grid, scatter, reconstruction], (0.2, 0.52, 0.28), width, ACROSS),
            ([ccr, dendrogram], (0.225, 0.29), width, ACROSS),
            ([scatter, ccr, reconstruction, gallery], (0.57, 0.43, 0.47, 0.53), height, DOWN),
        ):
            self.resizeDocks(docks, [int(share * whole) for share in shares], direction)
