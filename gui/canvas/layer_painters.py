"""The code that paints each kind of Plot layer on screen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from engine.core.dataset import Array
from engine.core.progress import iter_blocks
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.resolve import select_non_overlapping
from gui.canvas.frame import PlotTransform, draw_segments, make_path, make_pen, theme_color
from gui.canvas.last_call import cache_last_call
from gui.canvas.markers import MAX_POINTS_PER_PASS, draw_points
from gui.canvas.qimages import draw_centred, to_image, to_pixmap
from gui.theme import Role, color, invert_for_theme, is_dark, lighten_for_theme

LEAF_STRIP_PIXELS = 7
"""The strip of leaf colours below a dendrogram has this height."""
SELECTION_MARK_PIXELS = 7
"""The marks of selected samples below a plot's zero line have this height."""
THUMBNAIL_SIDE_PIXELS = 36
LEAF_SIDE_RANGE_PIXELS = (14, 72)
HASH_MULTIPLIER = 10_368_889  # This is about 2²⁴ divided by the golden ratio (Fibonacci hashing).
TEXT_BACKGROUND_OPACITY = 235  # The value 255 would be fully opaque.


class LayerPainter:
    """A painter for one pass over a plot's layers.

    It has one method for each layer class. For example, `_rug` paints a `Rug`.
    """

    def __init__(self, plot: d.Plot, painter: QPainter, frame: PlotTransform) -> None:
        self.plot, self.painter, self.frame = plot, painter, frame
        self._labels: list[QRectF] = []

    def paint(self, layer: d.Layer) -> None:
        self.painter.save()
        smooth = isinstance(layer, d.Line | d.Marks | d.Arrow | d.Selected | d.Outline)
        self.painter.setRenderHint(QPainter.RenderHint.Antialiasing, smooth)
        getattr(self, f"_{type(layer).__name__.lower()}")(layer)
        self.painter.restore()

    def paint_key(self, entries: Sequence[d.LegendEntry]) -> None:
        """Paint the curves' legend in the top or bottom right corner, away from the first curve."""
        metrics, line = self.painter.fontMetrics(), self.plot.first(d.Line)
        left = self.frame.width - max(metrics.horizontalAdvance(entry.name) for entry in entries) - 30
        rising = line is not None and self.plot.y.kind == "percent"
        top = self.frame.height - len(entries) * metrics.height() - 6 if rising else 2
        for entry in entries:
            self.painter.fillRect(
                QRectF(left - 3, top, self.frame.width, metrics.height()),
                color(Role.Base, TEXT_BACKGROUND_OPACITY),
            )
            self.painter.fillRect(
                QRectF(left, top + metrics.height() / 2 - 2, 16, 4), theme_color(entry.color)
            )
            self.painter.setPen(color(Role.Text))
            self.painter.drawText(QPointF(left + 22, top + metrics.ascent()), entry.name)
            top += metrics.height()

    def _pen(self, ink: QColor | str, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> None:
        self.painter.setPen(make_pen(ink, width * self.frame.pixel_ratio, style))

    def _points(self, points: d.Points) -> None:
        self.painter.setOpacity(0.3 if self.plot.first(d.Pictures) else 1)
        draw_points(self.painter, self.frame, points)
        self.painter.setOpacity(1)

    def _selected(self, selected: d.Selected) -> None:
        points, chosen = self.plot.first(d.Points), selected.samples
        assert points is not None
        draw_points(self.painter, self.frame, points, color(Role.Text).name(), among=chosen)
        # The thumbnails are drawn again, because the selected points would hide them.
        if len(chosen) and (pictures := self.plot.first(d.Pictures)):
            self._pictures(pictures, chosen)
        for ink, width in ((color(Role.Base), 4), (color(Role.Text), 1.8)):
            self._pen(ink, width)
            self.painter.drawEllipse(
                self.frame.point(points.x[selected.current], points.y[selected.current]), 9, 9
            )

    def _pictures(self, pictures: d.Pictures, among: Array | None = None) -> None:
        plot, points = self.plot, self.plot.first(d.Points)
        assert points is not None

        def draw(boxes: list[tuple[int, QRectF]], painter: QPainter, frame: PlotTransform) -> None:
            painter.save()
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
            painter.setOpacity(1)
            for sample, box in boxes:
                pixmap = to_pixmap(pictures.tiles.tile(sample).pixels(), box.size(), frame.pixel_ratio)
                painter.setPen(make_pen(points.colors[points.codes[sample]], 2 * frame.pixel_ratio))
                painter.drawRect(draw_centred(painter, pixmap, box))
            painter.restore()

        def find_thumbnails(frame: PlotTransform) -> list[tuple[int, QRectF]]:
            boxes = place_thumbnails(plot, frame)
            if among is None:
                return boxes
            chosen = np.zeros(len(points.x), bool)
            chosen[among] = True
            return [(sample, box) for sample, box in boxes if chosen[sample]]

        def defer_in_blocks(_: QPainter, frame: PlotTransform) -> None:
            boxes = find_thumbnails(frame)
            frame.deferred_draws[:0] = [partial(draw, boxes[part]) for part in iter_blocks(len(boxes), 16)]

        if len(points.x) > MAX_POINTS_PER_PASS:
            self.frame.deferred_draws.insert(0, defer_in_blocks)
        else:
            draw(find_thumbnails(self.frame), self.painter, self.frame)

    def _thumbnails(self, layer: d.Thumbnails) -> None:
        size = self.frame.box((0, layer.cell[0]), (0, layer.cell[1])).size() * 0.94
        for x, y, image in zip(layer.x.tolist(), layer.y.tolist(), layer.images, strict=True):
            box = QRectF(self.frame.point(x, y) - QPointF(size.width(), size.height()) / 2, size)
            draw_centred(self.painter, to_pixmap(image, size, self.frame.pixel_ratio), box)

    def _marks(self, marks: d.Marks) -> None:
        painter, ink = self.painter, theme_color(marks.color)
        if marks.shape == "star":
            stars = d.Points(marks.x, marks.y, np.zeros(len(marks.x), int), (ink.name(),))
            return draw_points(painter, self.frame, stars, color(Role.Text).name(), star=True)
        self._pen(color(Role.Base) if marks.shape == "dot" else ink, 1.5)
        painter.setBrush(ink if marks.shape == "dot" else Qt.BrushStyle.NoBrush)
        for x, y in zip(marks.x[:2000].tolist(), marks.y[:2000].tolist(), strict=True):
            centre, radius = self.frame.point(x, y), 4.5 if marks.shape == "dot" else 7
            if marks.shape == "cross":
                painter.drawLines(
                    [QLineF(centre - arm, centre + arm) for arm in (QPointF(9, 9), QPointF(9, -9))]
                )
            else:
                painter.drawEllipse(centre, radius, radius)
        return None

    def _line(self, line: d.Line) -> None:
        x, y = self.frame.x(line.x), self.frame.y(line.y)
        # Qt draws a line much faster if it is exactly one device pixel wide.
        self._pen(line.color, 1 / self.frame.pixel_ratio if line.thin else 1.8)
        self.painter.drawPath(make_path(x, y, "pairs" if line.pairs else "all"))
        self.painter.setBrush(theme_color(line.color))
        if line.dots and 7 * len(x) < self.frame.width:
            for across, down in zip(x.tolist(), y.tolist(), strict=True):
                self.painter.drawEllipse(QPointF(across, down), 1.7, 1.7)

    def _branches(self, branches: d.Branches) -> None:
        frame = self.frame
        x, y = frame.x(branches.corners[..., 0]), frame.y(branches.corners[..., 1])
        inks = palette.rgb(tuple(theme_color(ink).name() for ink in branches.colors))[branches.codes]
        ends = np.stack([x[:, :-1], y[:, :-1], x[:, 1:], y[:, 1:]], axis=2).reshape(-1, 4)
        draw_segments(
            self.painter, frame, ends, np.repeat(inks, 3, axis=0), 2 if frame.x(1) - frame.x(0) > 6 else 1
        )

    def _steps(self, steps: d.Steps) -> None:
        x, fill = np.repeat(steps.edges, 2)[1:-1], theme_color(steps.color)
        floor = np.zeros_like(steps.top) if steps.bottom is None else steps.bottom
        y = np.repeat(np.r_[steps.top, floor[::-1]], 2)
        outline = make_path(self.frame.x(np.r_[x, x[::-1], x[0]]), self.frame.y(np.r_[y, y[0]]))
        fill.setAlpha(70 if steps.bottom is None else 255)
        self.painter.fillPath(outline, fill)
        if steps.bottom is None:
            self.painter.strokePath(outline, make_pen(steps.color, 2 * self.frame.pixel_ratio))

    def _bars(self, bars: d.Bars) -> None:
        floors = np.zeros(len(bars.x)) if bars.bottom is None else bars.bottom
        for x, floor, height in np.c_[bars.x, floors, bars.heights][bars.heights != 0].tolist():
            self.painter.fillRect(
                self.frame.box((x - 0.375, x + 0.375), (floor, floor + height)), theme_color(bars.color)
            )

    def _rule(self, rule: d.Rule) -> None:
        frame, at = self.frame, self.frame.x(rule.value) if rule.vertical else self.frame.y(rule.value)
        self._pen(rule.color, 1, Qt.PenStyle.DashLine)
        self.painter.drawLine(
            QLineF(at, 0, at, frame.height) if rule.vertical else QLineF(0, at, frame.width, at)
        )

    def _cursor(self, cursor: d.Cursor) -> None:
        self._pen(d.INK, 1.5)
        self.painter.drawLine(QLineF(self.frame.x(cursor.x), 0, self.frame.x(cursor.x), self.frame.height))

    def _label(self, label: d.Label) -> None:
        metrics, (right, up), frame = self.painter.fontMetrics(), label.offset, self.frame
        text = metrics.elidedText(label.text, Qt.TextElideMode.ElideMiddle, int(frame.width) - 4)
        box = QRectF(0, 0, metrics.horizontalAdvance(text) + 4, metrics.height())
        shift_x = right - box.width() if right < 0 else right
        shift_y = -up - box.height() if up > 0 else -up
        corner = frame.point(label.x, label.y) + QPointF(shift_x, shift_y)
        if not QRectF(-99, -99, frame.width + 198, frame.height + 198).contains(
            frame.point(label.x, label.y)
        ):
            return
        box.moveTo(
            max(0, min(corner.x(), frame.width - box.width())),
            max(0, min(corner.y(), frame.height - box.height())),
        )
        while any(map(box.intersects, self._labels)):
            box.translate(0, 4)
        self._labels.append(box)
        self.painter.fillRect(box, color(Role.Base, TEXT_BACKGROUND_OPACITY))
        self.painter.setPen(theme_color(label.color))
        self.painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def _arrow(self, arrow: d.Arrow) -> None:
        start, end = (complex(self.frame.x(x), self.frame.y(y)) for x, y in (arrow.start, arrow.end))
        if abs(end - start) > 3:
            way = (end - start) / abs(end - start)
            corners = [start, *(end - way * side for side in (4, 2, 11 + 3.5j, 11 - 3.5j))]
            points = [QPointF(corner.real, corner.imag) for corner in corners]
            self._pen(d.INK, 2)
            self.painter.setBrush(color(Role.Text))
            self.painter.drawLine(points[0], points[1])
            self.painter.drawPolygon(QPolygonF(points[2:]))

    def _raster(self, raster: d.Raster) -> None:
        box = self.frame.box(raster.x, raster.y)
        image = lighten_for_theme(raster.image) if raster.has_sample_colors else raster.image
        shrunk = box.width() * self.frame.pixel_ratio < 1.5 * raster.image.shape[1]
        self.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, shrunk)
        self.painter.drawImage(box, to_image(invert_for_theme(image) if raster.on_paper else image))

    def _counts(self, counts: d.Counts) -> None:
        metrics, cell = self.painter.fontMetrics(), self.frame.box((0, 1), (0, 1))
        widest = metrics.horizontalAdvance(max(counts.texts.ravel().tolist(), key=len))
        if cell.height() >= metrics.ascent() and cell.width() >= widest:
            for row, column in np.argwhere(counts.texts != "").tolist():
                self.painter.setPen(QColor("white" if counts.dark[row, column] != is_dark() else "black"))
                box, flags = (
                    self.frame.box((column, column + 1), (row, row + 1)),
                    Qt.AlignmentFlag.AlignCenter,
                )
                self.painter.drawText(box, flags | Qt.TextFlag.TextDontClip, str(counts.texts[row, column]))

    def _leaves(self, leaves: d.Leaves) -> None:
        frame, floor = self.frame, self.frame.y(0) + 2
        first, last = max(0, int(frame.left)), min(len(leaves.colors), int(frame.right) + 1)
        strip = QRectF(frame.x(first), floor, frame.x(last) - frame.x(first), LEAF_STRIP_PIXELS)
        self.painter.drawImage(strip, to_image(lighten_for_theme(leaves.colors[None, first:last])))
        if not (side := _leaf_side(frame)):
            return
        for leaf in range(first, last):
            pixmap = to_pixmap(leaves.tiles.tile(leaf).pixels(), QSizeF(side, side), frame.pixel_ratio)
            draw_centred(
                self.painter,
                pixmap,
                QRectF(frame.x(leaf + 0.5), floor + LEAF_STRIP_PIXELS + SELECTION_MARK_PIXELS, 0, side),
            )

    def _rug(self, rug: d.Rug) -> None:
        frame, below = self.frame, LEAF_STRIP_PIXELS + 1 if self.plot.first(d.Leaves) else 0
        top = frame.y(0) + below + 2
        width = max(2.0, frame.x(1) - frame.x(0)) if below else 2.0
        # The array `taken` records which pixel columns have a mark. Its first and last entries collect the
        # marks outside the plot, and are not drawn.
        first, ink = -int(width) - 1, color(Role.Highlight)
        taken = np.zeros(int(frame.width) + 2 - first, bool)
        for part in iter_blocks(len(rug.x), 1 << 15):
            taken[(frame.x(rug.x[part]) - width / 2).clip(first, frame.width + 1).astype(int) - first] = True
        for left in (np.flatnonzero(taken[1:-1]) + first + 1).tolist():
            self.painter.fillRect(QRectF(left, top, width + 1, SELECTION_MARK_PIXELS - 2), ink)
        self._pen(d.INK, 1.5)
        self.painter.drawRect(
            QRectF(
                frame.x(rug.current) - width / 2 - 1,
                top - below - 1,
                width + 2,
                below + SELECTION_MARK_PIXELS,
            )
        )

    def _outline(self, outline: d.Outline) -> None:
        box = self.frame.box(outline.x, outline.y)
        grow = max(0, ((24 if outline.ellipse else 9) - max(box.width(), box.height())) / 2)
        for ink, width in (("white", 4), (palette.MARKER, 2)):
            self._pen(ink, width)
            (self.painter.drawEllipse if outline.ellipse else self.painter.drawRect)(
                box.adjusted(-grow, -grow, grow, grow)
            )


def place_thumbnails(plot: d.Plot, frame: PlotTransform) -> list[tuple[int, QRectF]]:
    """Return the samples whose thumbnails a plot shows, each with its rectangle."""
    points, pictures = plot.first(d.Points), plot.first(d.Pictures)
    if points is None or pictures is None:
        return []
    return _choose_thumbnails(points.x, points.y, pictures.tiles.aspect, replace(frame, deferred_draws=[]))


@cache_last_call
def _choose_thumbnails(x: Array, y: Array, aspect: float, frame: PlotTransform) -> list[tuple[int, QRectF]]:
    """Choose thumbnails that do not overlap. The result is cached, because each mouse move needs it."""
    size = QSizeF(1, aspect).scaled(
        THUMBNAIL_SIDE_PIXELS, THUMBNAIL_SIDE_PIXELS, Qt.AspectRatioMode.KeepAspectRatio
    )
    half, cell = QPointF(size.width(), size.height()) / 2, (size.width() + 4, size.height() + 4)
    # The plot is divided into cells of about half a thumbnail's width and height. Each cell offers one of its
    # points as a candidate. A hash chooses that point, because choosing the first point would give every cell
    # to the first class.
    across, down = int(2 * frame.width / cell[0]) + 4, int(2 * frame.height / cell[1]) + 4
    first = np.full(across * down, empty_cell := 1 << 62)
    for part, cells in frame.iter_grid_cells(d.Marks(x, y, "dot"), (cell[0] / 2, cell[1] / 2), across):
        samples = np.arange(part.start, part.stop)
        np.minimum.at(first, cells, (samples * HASH_MULTIPLIER & 0xFFFFFF) << 32 | samples)
    candidates = np.sort(first[first < empty_cell]) & 0xFFFFFFFF
    seen = candidates[frame.visible_indices(d.Marks(x[candidates], y[candidates], "dot"))]
    left, top = frame.x(x[seen]), frame.y(y[seen])
    kept = select_non_overlapping(left, top, cell).tolist()
    return [(int(seen[at]), QRectF(QPointF(left[at], top[at]) - half, size)) for at in kept]


def pixels_below_zero(plot: d.Plot, frame: PlotTransform) -> float:
    """Return the height in pixels that the `Leaves` and `Rug` layers need below the zero line."""
    if plot.first(d.Leaves):
        return min(LEAF_STRIP_PIXELS + SELECTION_MARK_PIXELS + 2 + _leaf_side(frame), frame.height * 0.6)
    return min(SELECTION_MARK_PIXELS + 3, frame.height * 0.6) if plot.first(d.Rug) else 0


def _leaf_side(frame: PlotTransform) -> int:
    """Return the side of a leaf's thumbnail in pixels, or 0 if there is no room for thumbnails."""
    room = frame.width / (frame.right - frame.left)
    return (
        int(min(room - 1, LEAF_SIDE_RANGE_PIXELS[1], frame.height / 3))
        if room >= LEAF_SIDE_RANGE_PIXELS[0]
        else 0
    )
