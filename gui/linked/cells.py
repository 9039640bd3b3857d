"""Let the user choose a cell of a square matrix on a canvas, with a click or the arrow keys."""

from PySide6.QtCore import QObject, QPointF, Signal

from engine.figures import drawing as d
from gui.canvas.plot_canvas import Canvas


class MatrixCellPicker(QObject):
    chosen = Signal(int, int)  # This signal carries the row and the column.

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas, self._size = canvas, 1
        self._cell: tuple[int, int] | None = None
        canvas.box.clicked.connect(self._click)
        canvas.stepped.connect(self._step)

    def marking(self, size: int, cell: tuple[int, int] | None) -> list[d.Layer]:
        """Remember the matrix's size and the chosen cell, and return a layer that outlines that cell."""
        self._size, self._cell = size, cell
        return [d.Outline((cell[1], cell[1] + 1), (cell[0], cell[0] + 1))] if cell else []

    def _click(self, point: QPointF) -> None:
        x, y = self._canvas.frame().to_data(point)
        if 0 <= x < self._size and 0 <= y < self._size:
            self.chosen.emit(int(y), int(x))

    def _step(self, right: int, up: int) -> None:
        row, column = (self._cell[0] - up, self._cell[1] + right) if self._cell else (0, 0)
        self.chosen.emit(row % self._size, column % self._size)
