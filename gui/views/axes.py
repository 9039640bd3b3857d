"""A table in two of its own columns with the principal axes, the rotated projection, and the covariance."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter, QPolygonF

from engine.display.principal_axes import EXPLANATION, PrincipalAxes, column_names, covariance, principal_axes
from engine.display.samples import coloring
from engine.export.tables import MOST_COVARIANCES, covariance_table
from engine.result import Analysis
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Figure, Panel
from gui.views.scatter import ScatterView
from gui.widgets.coloring import coloring_key
from gui.widgets.controls import Choice, Note, row
from gui.widgets.plot import Frame, padded, pen
from gui.widgets.point_plot import PointPlot
from gui.widgets.table import Table


class AxesView(Panel):
    title = "Principal axes"
    help = f"The rows in two of the table's columns, at equal aspect. {EXPLANATION}"
    figure_name = "axes"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.note = PointPlot(state, self.title), Note()
        self.across = Choice(
            "Horizontal column", lambda index: state.look(columns=(index, state.view.columns[1])), width=12
        )
        self.up = Choice(
            "Vertical column", lambda index: state.look(columns=(state.view.columns[0], index)), width=12
        )
        self.plot.box.setAspectLocked(True)
        self.note.say(EXPLANATION)
        self.arrange(row("x", self.across, "y", self.up, None), (self.plot, 1), self.note)

    def redraw(self, analysis: Analysis) -> None:
        view = self.state.view
        key = analysis.model, view.columns, view.x, view.y
        axes = self.need("axes", key, lambda _: principal_axes(analysis, view.columns, (view.x, view.y)))
        if axes is None:
            return
        if self.differs("colors", *coloring_key(analysis, view.color_by)):
            self._coloring = coloring(analysis, view.color_by)
        if self.differs("axes", axes):
            for choice, index in zip((self.across, self.up), view.columns, strict=True):
                choice.offer(enumerate(column_names(analysis)), index)
            self._x, self._y = np.ascontiguousarray(axes.points.T)
            tips = axes.mean + 1.15 * axes.arrows
            self.plot.name_axes(*axes.names)
            self.plot.show_range(padded(np.r_[self._x, tips[:, 0]]), padded(np.r_[self._y, tips[:, 1]]))
            self.plot.above.draw(partial(_draw_arrows, axes))
        self.plot.show_points(analysis, self._x, self._y, self._coloring)


def _draw_arrows(axes: PrincipalAxes, painter: QPainter, frame: Frame) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(pen(color(Role.Text), 2 * frame.ratio))
    painter.setBrush(color(Role.Text))

    def point(place: complex) -> QPointF:
        return QPointF(place.real, place.imag)

    start = complex(frame.x(axes.mean[0]), frame.y(axes.mean[1]))
    painter.drawEllipse(point(start), 4, 4)
    for (x, y), name in zip(axes.mean + axes.arrows, axes.arrow_names, strict=True):
        end = complex(frame.x(x), frame.y(y))
        if abs(end - start) > 3:
            way = (end - start) / abs(end - start)
            painter.drawLine(point(start), point(end - 4 * way))
            painter.drawPolygon(QPolygonF([point(end - way * side) for side in (2, 11 + 3.5j, 11 - 3.5j)]))
            painter.drawText(
                point(end + 20 * way + complex(-painter.fontMetrics().horizontalAdvance(name) / 2, 5)), name
            )


class RotatedView(ScatterView):
    title = "Rotated on to the axes"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot.box.setAspectLocked(True)


class CovarianceView(Panel):
    title = "Mean and covariance matrix"
    help = (
        "The covariance of each pair of columns, divided by N − 1. The principal axes are its eigenvectors."
    )
    figure_name = "axes"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.table, self.note = Table(self.title), Note()
        self.arrange((self.table, 1), self.note)

    def redraw(self, analysis: Analysis) -> None:
        matrix = self.need(
            "covariance", (analysis.samples,), lambda _: covariance(analysis, MOST_COVARIANCES), "Computing…"
        )
        if matrix is not None and self.differs("matrix", matrix):
            names, values = (
                column_names(analysis)[: len(matrix)],
                np.vstack([analysis.model.mean[: len(matrix)], matrix]),
            )
            self.table.show_cells(("Mean", *names), names, lambda line, part: f"{values[line, part]:.7g}")
            self.note.say(f"The first {len(matrix)} of {analysis.samples.size:,} columns.")
            self.note.setVisible(len(matrix) < analysis.samples.size)

    def figure(self, analysis: Analysis) -> Figure | None:
        return self.own_figure(analysis, partial(covariance_table, analysis))
