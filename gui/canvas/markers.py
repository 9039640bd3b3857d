"""Points as symbols or, when they are many, as an image."""

from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF

from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures.palette import SYMBOLS, rgb, symbol_of
from gui.canvas.frame import Frame, themed
from gui.canvas.qimages import draw_canvas, opaque

MOST_SYMBOLS = 1500
STAR = 7  # in SYMBOLS


@lru_cache(maxsize=1024)
def sprite(ink: str, symbol: int, size: float, ratio: float, edge: str = "") -> QPixmap:
    side = int(size * 1.5 + 3)
    pixmap = QPixmap(int(side * ratio), int(side * ratio))
    pixmap.setDevicePixelRatio(ratio)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(edge), 1.1) if edge else Qt.PenStyle.NoPen)
        painter.setBrush(QColor(ink))
        painter.drawPolygon(
            QPolygonF([QPointF(side / 2 + x * size, side / 2 - y * size) for x, y in SYMBOLS[symbol]])
        )
    return pixmap


def draw_points(
    painter: QPainter, frame: Frame, points: d.Points, edge: str = "", star: bool = False
) -> None:
    """With an `edge` colour the points are larger and outlined."""
    shown, colors = frame.seen(points), tuple(themed(ink).name() for ink in points.colors)
    # Drawn in sample order, the last class would hide the others. 7919 is prime, so this is a permutation.
    if len(shown) % 7919:
        shown = shown[np.arange(len(shown)) * 7919 % len(shown)]
    across, down, codes = frame.x(points.x[shown]), frame.y(points.y[shown]), points.codes[shown]
    if len(shown) > MOST_SYMBOLS:
        _draw_dense(painter, frame, across, down, codes, colors)
        return
    size = (9 if len(shown) <= 150 else 7.5 if len(shown) <= 600 else 6) + 1.5 * bool(edge) + 4 * star
    sprites = {
        code: sprite(
            colors[code], STAR if star else symbol_of(code * points.symbols), size, frame.ratio, edge
        )
        for code in set(codes.tolist())
    }
    half = int(size * 1.5 + 3) / 2
    for left, top, code in zip((across - half).tolist(), (down - half).tolist(), codes.tolist(), strict=True):
        painter.drawPixmap(QPointF(left, top), sprites[code])


def _draw_dense(
    painter: QPainter, frame: Frame, across: Array, down: Array, codes: Array, colors: tuple[str, ...]
) -> None:
    dot = max(1, round(frame.ratio * (2 if len(codes) > 12_000 else 3)))
    width, height = int(frame.width * frame.ratio) + dot + 1, int(frame.height * frame.ratio) + dot + 1
    inks = opaque(rgb(colors))[codes]
    corners = (down * frame.ratio).astype(np.intp) * width + (across * frame.ratio).astype(np.intp)
    square = (np.arange(dot)[:, None] * width + np.arange(dot)).ravel()
    canvas = np.zeros(width * height, np.uint32)
    canvas[corners[:, None] + square] = inks[:, None]
    draw_canvas(
        painter, QPointF(-dot / 2, -dot / 2) / frame.ratio, canvas.reshape(height, width), frame.ratio
    )
