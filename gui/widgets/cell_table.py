"""A read-only table that computes a cell's text only when the cell becomes visible."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtWidgets import QAbstractItemView, QFrame, QHeaderView, QTableView

from engine.core.cache import are_equal
from gui.widgets.controls import format_tooltip

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
MAX_AUTO_SIZED_COLUMNS = 40


class _CellModel(QAbstractTableModel):
    def __init__(self, parent: QTableView, numbers: bool) -> None:
        super().__init__(parent)
        self._side = Qt.AlignmentFlag.AlignRight if numbers else Qt.AlignmentFlag.AlignLeft
        self.columns: Sequence[str] = ()
        self.rows: Sequence[str] | range = ()
        self.cell: Callable[[int, int], str] = lambda row, column: ""

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self._side | Qt.AlignmentFlag.AlignVCenter
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(self.cell(index.row(), index.column()))
        return self.cell(index.row(), index.column()) if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(self, section: int, side: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        names = self.columns if side == Qt.Orientation.Horizontal else self.rows
        return str(names[section]) if role == Qt.ItemDataRole.DisplayRole and section < len(names) else None


class CellTable(QTableView):
    chosen = Signal(int, int)  # This signal carries the row and the column that the user chose.

    def __init__(self, name: str, numbers: bool = True) -> None:
        super().__init__()
        self.cells = _CellModel(self, numbers)
        self.setModel(self.cells)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setDefaultAlignment(self.cells.data(ROOT, Qt.ItemDataRole.TextAlignmentRole))
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        if numbers:  # The table scrolls sideways rather than cutting off a number.
            self.horizontalHeader().setMinimumSectionSize(self.fontMetrics().horizontalAdvance("-0.00000000"))
        self.setWordWrap(False)
        self._marking = False
        self._of: object = None
        # Whether each column is sized to fit its first cells. Otherwise all columns have the same width.
        self.fitted = False

    def shows(self, of: object) -> bool:
        return are_equal(self._of, of)

    def show_cells(
        self, rows: Sequence[str] | range, columns: Sequence[str], cell: Callable[[int, int], str], of: object
    ) -> None:
        """Show new cells.

        The last argument, `of`, is a cache key for the content. If the key is unchanged, nothing happens.
        """
        if self.shows(of):
            return
        self._of = of
        self.cells.beginResetModel()
        self.cells.rows, self.cells.columns, self.cells.cell = rows, columns, cell
        self.cells.endResetModel()
        modes = QHeaderView.ResizeMode
        if self.fitted:
            self.horizontalHeader().setStretchLastSection(True)
            for column, title in enumerate(columns[:MAX_AUTO_SIZED_COLUMNS]):
                texts = [title, *(cell(row, column)[:40] for row in range(min(len(rows), 20)))]
                self.setColumnWidth(column, max(map(self.fontMetrics().horizontalAdvance, texts)) + 24)
            return
        self.horizontalHeader().setSectionResizeMode(
            modes.Stretch if len(columns) <= 8 else modes.Interactive
        )

    def release_data(self) -> None:
        self.show_cells((), (), lambda row, column: "", None)

    def mark(self, row: int, column: int = 0) -> None:
        """Highlight a cell without emitting `chosen`."""
        self._marking = True
        self.setCurrentIndex(self.cells.index(row, column))
        self._marking = False

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._marking:
            self.chosen.emit(current.row(), current.column())

    def focusInEvent(self, event: Any) -> None:
        # Qt makes the first cell current when the table gets the focus. That must not count as the user's
        # choice.
        self._marking = True
        super().focusInEvent(event)
        self._marking = False
