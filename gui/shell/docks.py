"""The six main panels of the Explore page, as docks that the user can rearrange."""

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
# The width and height of each dock, as fractions of the dock area.
DockSizes = list[list[float]]
DEFAULT_DOCK_SIZES = [
    [0.2, 1],
    [0.515, 0.525],
    [0.277, 0.465],
    [0.223, 0.467],
    [0.288, 0.467],
    [0.277, 0.527],
]
HORIZONTAL = Qt.Orientation.Horizontal
VERTICAL = Qt.Orientation.Vertical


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
        stored = QSettings()
        dock_state, sizes = stored.value("docks/places"), stored.value("docks/shares")
        restored = isinstance(dock_state, QByteArray) and sizes and self.restoreState(dock_state)
        self._pending_sizes: DockSizes | None = json.loads(sizes) if restored else DEFAULT_DOCK_SIZES

    def remember(self) -> None:
        """Store the layout for the next start. If a panel is maximised, store the normal layout instead."""
        dock_state, sizes = self._before_maximising or self._layout_now()
        QSettings().setValue("docks/places", dock_state)
        QSettings().setValue("docks/shares", json.dumps(sizes))

    def reset(self) -> None:
        self._end_maximising()
        self._arrange()
        self._apply_sizes(DEFAULT_DOCK_SIZES)

    def reveal(self, panel: Panel) -> None:
        """Make a panel visible and give it the keyboard focus."""
        if not panel.isVisible():
            self._end_maximising()
        self.docks[panel].raise_()
        panel.take_focus()

    def toggle_maximised(self, panel: Panel) -> None:
        if self._before_maximising is not None:
            self._end_maximising()
            panel.take_focus()
            return
        self._before_maximising = self._layout_now()
        for other, dock in self.docks.items():
            dock.setVisible(other is panel)
        self._headers[panel].maximise.setIcon(icon("restore"))

    def showEvent(self, event: QShowEvent) -> None:
        # The docks can be resized only after the dock area itself has a size.
        if self._pending_sizes is not None:
            self._apply_sizes(self._pending_sizes)
            self._pending_sizes = None

    def hideEvent(self, event: QHideEvent) -> None:
        # If the window is resized while the docks are hidden, Qt resizes only some of them. Their sizes are
        # therefore stored here and applied again in `showEvent`.
        if self._before_maximising is None and not event.spontaneous():
            self._pending_sizes = self._layout_now()[1]

    def _layout_now(self) -> tuple[QByteArray, DockSizes]:
        """Return Qt's saved dock state and the dock sizes. Qt's state loses the widths of nested docks."""
        sizes = [[dock.width() / self.width(), dock.height() / self.height()] for dock in self.docks.values()]
        return self.saveState(), self._pending_sizes or sizes

    def _end_maximising(self) -> None:
        if self._before_maximising is not None:
            self.restoreState(self._before_maximising[0])
            self._apply_sizes(self._before_maximising[1])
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

    def _apply_sizes(self, sizes: DockSizes) -> None:
        for side, (direction, total) in enumerate(((HORIZONTAL, self.width()), (VERTICAL, self.height()))):
            self.resizeDocks(
                list(self.docks.values()), [round(size[side] * total) for size in sizes], direction
            )
