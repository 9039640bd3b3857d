"""A square matrix as a heat map, whose cells are chosen by a click or the arrow keys."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter

from engine.dataset import Array
from engine.display.palette import MARKER
from gui.widgets.images import to_image
from gui.widgets.plot import Frame, Plot, pen


class Matrix(Plot):
    """Row r and column c cover x from c to c + 1, and y from -r - 1 to -r."""

    chosen = Signal(int, int)

    def __init__(self, name: str) -> None:
        super().__init__(name, zoom=(True, True))
        self._size, self._margin = 0, 0.0
        self._cell: tuple[int, int] | None = None
        self._cells, self._mark = self.layer(), self.layer()
        self.box.clicked.connect(self._click)
        self.stepped.connect(self._step)
        self.refit.connect(self.fit)

    def show_matrix(self, picture: Array, strip: Array | None = None, counts: Array | None = None) -> None:
        """(n, n, 3) uint8; a `strip` (n, 3) runs along two sides; `counts` are written in the cells."""
        self._size, self._margin = len(picture), 0 if strip is None else len(picture) * 0.035
        self._cells.draw(partial(_draw, to_image(picture), picture, strip, self._margin, counts))
        self.fit()

    def name_cells(self, names: Sequence[str]) -> None:
        self.name_places("left", [(-index - 0.5, name) for index, name in enumerate(names)])
        self.name_places("bottom", [(index + 0.5, name) for index, name in enumerate(names)])

    def fit(self) -> None:
        self.show_range((-self._margin, self._size), (-self._size, self._margin))

    def mark(self, cell: tuple[int, int] | None) -> None:
        self._cell = cell
        self._mark.draw(cell and partial(_draw_mark, *cell))

    def _click(self, point: QPointF) -> None:
        x, y = self.frame().data(point)
        if 0 <= x < self._size and 0 <= -y < self._size:
            self.chosen.emit(int(-y), int(x))

    def _step(self, right: int, up: int) -> None:
        line, part = (self._cell[0] - up, self._cell[1] + right) if self._cell else (0, 0)
        self.chosen.emit(line % self._size, part % self._size)


def _rect(frame: Frame, left: float, top: float, width: float, height: float) -> QRectF:
    return QRectF(
        QPointF(frame.x(left), frame.y(-top)), QPointF(frame.x(left + width), frame.y(-top - height))
    )


def _draw(
    image: QImage,
    picture: Array,
    strip: Array | None,
    margin: float,
    counts: Array | None,
    painter: QPainter,
    frame: Frame,
) -> None:
    size, cell = len(picture), _rect(frame, 0, 0, 1, 1)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, cell.width() * frame.ratio < 1.5)
    painter.drawImage(_rect(frame, 0, 0, size, size), image)
    if strip is not None:
        painter.drawImage(_rect(frame, 0, -margin, size, margin * 0.75), to_image(strip[None]))
        painter.drawImage(_rect(frame, -margin, 0, margin * 0.75, size), to_image(strip[:, None]))
    metrics = painter.fontMetrics()
    if (
        counts is not None
        and cell.height() >= metrics.ascent()
        and cell.width() >= metrics.horizontalAdvance(str(counts.max()))
    ):
        for line, part in zip(*counts.nonzero(), strict=True):
            painter.setPen(QColor("white" if picture[line, part].mean() < 140 else "black"))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip
            painter.drawText(_rect(frame, part, line, 1, 1), flags, str(counts[line, part]))


def _draw_mark(line: int, part: int, painter: QPainter, frame: Frame) -> None:
    cell = _rect(frame, part, line, 1, 1)
    grow = max(0, (9 - cell.width()) / 2)
    for ink, width in (("white", 4), (MARKER, 2)):
        painter.setPen(pen(ink, width * frame.ratio))
        painter.drawRect(cell.adjusted(-grow, -grow, grow, grow))
