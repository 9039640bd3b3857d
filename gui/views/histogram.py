"""The histogram of one component's scores, by class."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from engine.dataset import Array
from engine.display.histogram import Histogram, histogram
from engine.display.samples import coloring
from engine.result import Analysis
from gui.glossary import explain
from gui.selection import Modifiers
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Panel
from gui.widgets.coloring import ColorChoice, coloring_key
from gui.widgets.controls import row
from gui.widgets.legend import Legend
from gui.widgets.plot import Frame, Plot, padded, path_through, pen


class HistogramView(Panel):
    title = "Histogram of scores"
    help = (
        "Classes that do not overlap here are separated by this one axis. "
        f"Click a bar to select it.\n\n{explain('Score')}"
    )
    figure_name = "histogram"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.legend, self.color_by = Plot(self.title), Legend(state), ColorChoice(state)
        self.bins: Histogram | None = None
        self._bars, self._rug = self.plot.layer(), self.plot.layer()
        self.plot.box.clicked.connect(self._click)
        self.plot.only_positive("left", whole=True)
        self.arrange(row(self.color_by, None), (row((self.plot, 1), self.legend), 1))

    def redraw(self, analysis: Analysis) -> None:
        view, coordinates, selection = self.state.view, analysis.coordinates, self.state.selection
        self.color_by.follow(analysis)
        scores = coordinates.column(view.component)
        if self.differs("bars", coordinates, view.component, *coloring_key(analysis, view.color_by)):
            colors = coloring(analysis, view.color_by)
            bins = self.bins = histogram(scores, colors.groups)
            self.legend.show_coloring(colors)
            top = float(bins.tops.max())
            self.plot.show_range(padded(bins.edges, 0.02), (-0.04 * top, 1.05 * top))
            self.plot.name_axes(
                coordinates.label(view.component),
                f"{analysis.noun.capitalize()}s{', stacked' * bins.stacked}",
            )
            self._bars.draw(partial(_draw_bars, bins, colors.colors))
        if self.differs("rug", self.bins, selection):
            self._rug.draw(partial(_draw_rug, scores[np.r_[selection.samples, selection.current]]))

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        if self.bins:
            bar = np.searchsorted(self.bins.edges, self.plot.frame().data(point)[0]) - 1
            self.state.select(np.flatnonzero(self.bins.bins == bar), keys)


def _draw_bars(bins: Histogram, colors: tuple[str, ...], painter: QPainter, frame: Frame) -> None:
    x = frame.x(np.repeat(bins.edges, 2))
    for code, tops in zip(bins.codes[::-1], bins.tops[::-1], strict=True):
        outline, fill = path_through(x, frame.y(np.r_[0, np.repeat(tops, 2), 0])), QColor(colors[code])
        fill.setAlpha(255 if bins.stacked else 70)
        painter.fillPath(outline, fill)
        if not bins.stacked:
            painter.strokePath(outline, pen(colors[code], 2 * frame.ratio))


def _draw_rug(scores: Array, painter: QPainter, frame: Frame) -> None:
    for x in np.unique(frame.x(scores).astype(int)).tolist():
        painter.fillRect(QRectF(x - 1, frame.y(0) + 2, 2, frame.height), color(Role.Text))
