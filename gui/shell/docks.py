"""The six main panels, as docks."""

import json
from functools import partial

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow

from gui.session.state import State
from gui.theme import icon
from gui.views.clustering.dendrogram import DendrogramView
from gui.views.components.eigenimages import GalleryView
from gui.views.components.scatter import ScatterView
from gui.views.components.variance import CcrView
from gui.views.data.grid import GridView
from gui.views.header import Header
from gui.views.panel import Panel
from gui.views.reconstruction import ReconstructionView
from gui.widgets.controls import with_properties

MAIN_VIEWS = (GridView, ScatterView, ReconstructionView, CcrView, DendrogramView, GalleryView)
DockSizes = list[list[float]]
"""Each dock's width and height, as shares of the whole."""
DEFAULT_DOCK_SIZES = [
    [0.2, 1],
    [0.515, 0.525],
    [0.277, 0.465],
    [0.223, 0.467],
    [0.288, 0.467],
    [0.277, 0.527],
]
HORIZONTAL, VERTICAL = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Docks(QMainWindow):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockNestingEnabled(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.docks: dict[Panel, QDockWidget] = {}
        self._headers: dict[Panel, Header] = {}
        self._before_maximising: tuple[QByteArray, DockSizes] | None = None
        for view in MAIN_VIEWS:
            panel = view(state)
            dock = self.docks[panel] = with_properties(
                QDockWidget(panel.title, self), objectName=view.__name__
            )
            dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetMovable)
            self._headers[panel] = Header(panel, partial(self.toggle_maximised, panel))
            dock.setTitleBarWidget(self._headers[panel])
            dock.setWidget(panel)
        self._arrange()
        kept = QSettings()
        places, shares = kept.value("docks/places"), kept.value("docks/shares")
        restored = isinstance(places, QByteArray) and shares and self.restoreState(places)
        self._unapplied: DockSizes | None = json.loads(shares) if restored else DEFAULT_DOCK_SIZES

    def remember(self) -> None:
        """Store the layout for the next start, as it was before any panel was maximised."""
        places, shares = self._before_maximising or self._layout_now()
        QSettings().setValue("docks/places", places)
        QSettings().setValue("docks/shares", json.dumps(shares))

    def reset(self) -> None:
        self._restore()
        self._arrange()
        self._size(DEFAULT_DOCK_SIZES)

    def reveal(self, panel: Panel) -> None:
        if not panel.isVisible():
            self._restore()
        self.docks[panel].raise_()
        panel.take_focus()

    def toggle_maximised(self, panel: Panel) -> None:
        if self._before_maximising is not None:
            self._restore()
            panel.take_focus()
            return
        self._before_maximising = self._layout_now()
        for other, dock in self.docks.items():
            dock.setVisible(other is panel)
        self._headers[panel].maximise.setIcon(icon("restore"))

    def showEvent(self, event: QShowEvent) -> None:
        # Sizes can be given only once there is a size to share.
        if self._unapplied is not None:
            self._size(self._unapplied)
            self._unapplied = None

    def hideEvent(self, event: QHideEvent) -> None:
        # Qt would take a resize that happens out of sight from some docks only.
        if self._before_maximising is None and not event.spontaneous():
            self._unapplied = self._layout_now()[1]

    def _layout_now(self) -> tuple[QByteArray, DockSizes]:
        """Qt's own record loses the widths of nested docks, so the sizes are kept beside it."""
        shares = [
            [dock.width() / self.width(), dock.height() / self.height()] for dock in self.docks.values()
        ]
        return self.saveState(), self._unapplied or shares

    def _restore(self) -> None:
        if self._before_maximising is not None:
            self.restoreState(self._before_maximising[0])
            self._size(self._before_maximising[1])
            self._before_maximising = None
            for header in self._headers.values():
                header.maximise.setIcon(icon("maximise"))

    def _arrange(self) -> None:
        grid, scatter, reconstruction, ccr, dendrogram, gallery = self.docks.values()
        for dock in self.docks.values():
            self.removeDockWidget(dock)
        self.addDockWidget(Qt.DockWidgetArea.TopDockWidgetArea, grid)
        self.splitDockWidget(grid, scatter, HORIZONTAL)
        self.splitDockWidget(scatter, reconstruction, HORIZONTAL)
        self.splitDockWidget(scatter, ccr, VERTICAL)
        self.splitDockWidget(ccr, dendrogram, HORIZONTAL)
        self.splitDockWidget(reconstruction, gallery, VERTICAL)
        for dock in self.docks.values():
            dock.show()

    def _size(self, shares: DockSizes) -> None:
        for side, (direction, whole) in enumerate(((HORIZONTAL, self.width()), (VERTICAL, self.height()))):
            self.resizeDocks(
                list(self.docks.values()), [round(share[side] * whole) for share in shares], direction
            )
