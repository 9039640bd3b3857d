"""Draw the points of a scatter plot as symbols, or as one image if there are many."""

from functools import lru_cache, partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF

from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.figures.palette import SYMBOLS, rgb, symbol_index
from gui.canvas.frame import PlotTransform, theme_color
from gui.canvas.qimages import draw_canvas, to_argb

MAX_POINTS_AS_SYMBOLS = 1500
MAX_POINTS_PER_PASS = 12_000  # The remaining points are drawn in later turns of the event loop.
STAR_SYMBOL = 7  # This is an index into `palette.SYMBOLS`.


@lru_cache(maxsize=1024)
def make_sprite(ink: str, symbol: int, size: float, ratio: float, edge: str = "") -> QPixmap:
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
    painter: QPainter,
    frame: PlotTransform,
    points: d.Points,
    edge: str = "",
    star: bool = False,
    among: Array | None = None,
) -> None:
    """Draw the points.

    The argument `among` can list the indices of the points to draw. If an `edge` colour is given, the points
    are larger and outlined.
    """
    colors, opacity = tuple(theme_color(ink).name() for ink in points.colors), painter.opacity()
    turns = -(-len(points.x if among is None else among) // MAX_POINTS_PER_PASS)

    def locate_turn(turn: int, turns: int) -> tuple[Array, Array, Array]:
        indices = np.arange(turn, len(points.x), turns) if among is None else among[turn::turns]
        return _locate_visible(frame, points.take(indices))

    def draw_turn(turn: int, painter: QPainter, frame: PlotTransform) -> None:
        painter.setOpacity(opacity)
        _draw_dense(painter, frame, *locate_turn(turn, turns), colors, turns)

    if turns > 1 and turns * len((first := locate_turn(0, turns))[2]) > max(
        2 * MAX_POINTS_PER_PASS, MAX_POINTS_AS_SYMBOLS
    ):
        _draw_dense(painter, frame, *first, colors, turns)
        frame.deferred_draws.extend(partial(draw_turn, turn) for turn in range(1, turns))
        return
    across, down, codes = _locate_visible(frame, points if among is None else points.take(among))
    if len(codes) > MAX_POINTS_AS_SYMBOLS:
        _draw_dense(painter, frame, across, down, codes, colors)
        return
    size = _symbol_size(len(codes))
    if edge:
        size += 1.5
    if star:
        size += 4
    sprites = {
        code: make_sprite(
            colors[code],
            STAR_SYMBOL if star else symbol_index(code * points.symbols),
            size,
            frame.pixel_ratio,
            edge,
        )
        for code in set(codes.tolist())
    }
    half = int(size * 1.5 + 3) / 2
    for left, top, code in zip((across - half).tolist(), (down - half).tolist(), codes.tolist(), strict=True):
        painter.drawPixmap(QPointF(left, top), sprites[code])


def _symbol_size(point_count: int) -> float:
    if point_count <= 150:
        return 9
    return 7.5 if point_count <= 600 else 6


def _locate_visible(frame: PlotTransform, points: d.Points) -> tuple[Array, Array, Array]:
    """Return the x and y pixel positions and the colour codes of the visible points."""
    shown = frame.visible_indices(points)
    # The points are shuffled, because in sample order the last class would hide the others. Multiplying by
    # the prime 7919 gives a permutation.
    if len(shown) % 7919:
        shown = shown[np.arange(len(shown)) * 7919 % len(shown)]
    return frame.x(points.x[shown]), frame.y(points.y[shown]), points.codes[shown]


def _draw_dense(
    painter: QPainter,
    frame: PlotTransform,
    across: Array,
    down: Array,
    codes: Array,
    colors: tuple[str, ...],
    turns: int = 1,
) -> None:
    """Draw the points as small squares in one image, which is much faster than drawing symbols."""
    dot = max(1, round(frame.pixel_ratio * (2 if turns * len(codes) > 12_000 else 3)))
    width, height = (
        int(frame.width * frame.pixel_ratio) + dot + 1,
        int(frame.height * frame.pixel_ratio) + dot + 1,
    )
    inks = to_argb(rgb(colors))[codes]
    corners = (down * frame.pixel_ratio).astype(np.intp) * width + (across * frame.pixel_ratio).astype(
        np.intp
    )
    square = (np.arange(dot)[:, None] * width + np.arange(dot)).ravel()
    canvas = np.zeros(width * height, np.uint32)
    canvas[corners[:, None] + square] = inks[:, None]
    draw_canvas(
        painter,
        QPointF(-dot / 2, -dot / 2) / frame.pixel_ratio,
        canvas.reshape(height, width),
        frame.pixel_ratio,
    )
