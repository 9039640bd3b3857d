"""A colour legend with as many columns as it needs. Clicking an entry selects its samples."""

import numpy as np
from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QFrame, QListView, QListWidget, QListWidgetItem

from engine.figures import drawing as d
from engine.figures.captions import fit_names
from gui.canvas.frame import theme_color
from gui.canvas.markers import make_sprite
from gui.widgets.controls import format_tooltip

MAX_LEGEND_ENTRIES = 300
MAX_LEGEND_WIDTH_PIXELS = 230
SQUARE_SYMBOL = 1  # This is an index into `palette.SYMBOLS`.


class LegendList(QListWidget):
    picked = Signal(object, object)  # This signal carries the clicked entry's samples and the modifier keys.

    def __init__(self) -> None:
        super().__init__()
        self._legend: d.Legend | None = None
        self._entries: list[d.LegendEntry] = []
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

    def show_legend(self, legend: d.Legend | None) -> None:
        """List the entries that stand for groups of samples."""
        self._legend = legend
        entries = [entry for entry in legend.entries if entry.code is not None] if legend else []
        self.setVisible(bool(entries))
        if legend is None or entries == self._entries:
            return
        self._entries, metrics = entries, self.fontMetrics()
        self.clear()
        widest = max(
            (metrics.horizontalAdvance(entry.name) for entry in entries[:MAX_LEGEND_ENTRIES]), default=0
        )
        room = min(widest, 8 * metrics.height())
        self.setGridSize(QSize(room + 30, metrics.height() + 2))
        names = fit_names(
            [entry.name for entry in entries[:MAX_LEGEND_ENTRIES]], metrics.horizontalAdvance, room
        )
        for entry, name in zip(entries, names, strict=False):
            symbol = make_sprite(
                theme_color(entry.color).name(),
                entry.mark if isinstance(entry.mark, int) else SQUARE_SYMBOL,
                9,
                self.devicePixelRatioF(),
            )
            item = QListWidgetItem(QIcon(symbol), name, self)
            item.setSizeHint(self.gridSize())
            item.setToolTip(format_tooltip(f"{legend.title} {entry.name}\nClick to select it."))
        if len(entries) > MAX_LEGEND_ENTRIES:
            QListWidgetItem(f"+{len(entries) - MAX_LEGEND_ENTRIES:,}", self).setFlags(Qt.ItemFlag.NoItemFlags)
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and self._entries:
            self._entries = []
            self.show_legend(self._legend)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        cell = self.gridSize()
        if cell.isValid():
            room = self.height() - self.horizontalScrollBar().sizeHint().height() - 2
            columns = -(-self.count() // max(1, room // cell.height()))
            self.setFixedWidth(
                max(1, min(columns, MAX_LEGEND_WIDTH_PIXELS // cell.width())) * cell.width() + 4
            )

    def minimumSizeHint(self) -> QSize:
        return QSize(20, 20)

    def _select(self, item: QListWidgetItem) -> None:
        if self._legend and self.row(item) < MAX_LEGEND_ENTRIES:
            members = np.flatnonzero(self._legend.codes == self._entries[self.row(item)].code)
            self.picked.emit(members, QApplication.keyboardModifiers())
