"""The legend of a colouring, in as many columns as it needs. Clicking an entry selects its samples."""

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QFrame, QListView, QListWidget, QListWidgetItem

from engine.display.palette import symbol_of
from engine.display.samples import Coloring
from gui.state import State
from gui.widgets.controls import tip
from gui.widgets.markers import sprite

MOST_ENTRIES = 300
MOST_WIDTH = 200


class Legend(QListWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._coloring: Coloring | None = None
        self._entries: list[tuple[int, str]] = []
        self.setAccessibleName("Legend")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFlow(QListView.Flow.TopToBottom)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setIconSize(QSize(16, 16))
        self.hide()
        self.itemClicked.connect(self._select)
        self.itemActivated.connect(self._select)

    def show_coloring(self, coloring: Coloring) -> None:
        entries, old, self._coloring = coloring.legend(), self._coloring, coloring
        self.setVisible(bool(entries))
        if old and (entries, coloring.colors) == (self._entries, old.colors):
            return
        self._entries = entries
        self.clear()
        widest = max(
            (self.fontMetrics().horizontalAdvance(name) for _, name in entries[:MOST_ENTRIES]), default=0
        )
        self.setGridSize(QSize(min(widest, 110) + 30, self.fontMetrics().height() + 2))
        for code, name in entries[:MOST_ENTRIES]:
            symbol = sprite(coloring.colors[code], symbol_of(code), 9, self.devicePixelRatioF())
            item = QListWidgetItem(QIcon(symbol), name, self)
            item.setSizeHint(self.gridSize())
            item.setToolTip(tip(f"{coloring.title} {name}\nClick to select it."))
        if len(entries) > MOST_ENTRIES:
            QListWidgetItem(f"+{len(entries) - MOST_ENTRIES:,}", self).setFlags(Qt.ItemFlag.NoItemFlags)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        cell = self.gridSize()
        if cell.isValid():
            room = self.height() - self.horizontalScrollBar().sizeHint().height() - 2
            columns = -(-self.count() // max(1, room // cell.height()))
            self.setFixedWidth(max(1, min(columns, MOST_WIDTH // cell.width())) * cell.width() + 4)

    def minimumSizeHint(self) -> QSize:
        return QSize(20, 20)

    def _select(self, item: QListWidgetItem) -> None:
        if self._coloring and self.row(item) < MOST_ENTRIES:
            members = np.flatnonzero(self._coloring.groups.codes == self._entries[self.row(item)][0])
            self._state.select(members, QApplication.keyboardModifiers())
