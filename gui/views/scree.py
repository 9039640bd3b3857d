"""The scree plot, beside the table of eigenvalues."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from engine.dataset import Array
from engine.display.palette import MARKER
from engine.export.tables import variance_table
from engine.methods.spectrum import Spectrum
from engine.result import Analysis, rank_text
from gui.glossary import explain
from gui.keys import worded
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Choice, check_box, column, icon_button, row
from gui.widgets.curves import SPECTRUM_INKS, Curve, draw_curves
from gui.widgets.plot import Frame, Plot, padded, pen
from gui.widgets.table import Table


class ScreeView(Panel):
    title = "Scree plot"
    help = f"{explain('Scree plot', 'Eigenvalue')}\n\nThe wheel zooms. Click a point or a row to set k."
    figure_name = "scree"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.table = Plot(self.title, zoom=(True, False)), Table("Eigenvalues")
        self.log = check_box("Logarithmic", lambda on: state.look(scree_log=on))
        self.fit = icon_button("fit", worded("Show all (Home)"), lambda: state.look(scree_range=None))
        self.side = Choice("Which axes the table lists", lambda _: self.mark_dirty())
        self._curves, self._mark = self.plot.layer(), self.plot.layer()
        self.plot.whole_numbers("bottom")
        self.plot.only_positive("left")
        self.plot.refit.connect(self.fit.click)
        self.plot.stepped.connect(lambda right, _up, _keys: self._move_k(state.k[-1] + right))
        self.plot.box.clicked.connect(self._click)
        self.plot.box.sigRangeChangedManually.connect(self._zoomed)
        self.table.chosen.connect(self._choose_row)
        plot = column(row(self.log, None, self.fit), (self.plot, 1))
        self.arrange(row((plot, 5), (column(self.side, (self.table, 1)), 2)))

    def redraw(self, analysis: Analysis) -> None:
        view, spectra, k = self.state.view, analysis.model.spectra, self.state.k
        self.log.setChecked(view.scree_log)
        self.fit.setEnabled(view.scree_range is not None)
        sides = [(side - len(spectra), spectrum.noun.capitalize()) for side, spectrum in enumerate(spectra)]
        self.side.offer(sides[::-1], self.side.value if self.side.count() else -1)
        self.side.setVisible(len(spectra) > 1)
        listed = spectra[self.side.value]
        if self.differs("table", listed):
            self.table.show_cells(
                range(1, len(listed) + 1), ("Eigenvalue", "Share", "CCR"), partial(_cell, listed)
            )
        if self.differs("marked", listed, k):
            self.table.mark(k[self.side.value] - 1, 2)
        if self.differs("plot", spectra, view.scree_log, view.scree_range):
            most = max(analysis.model.computed)
            left, right = view.scree_range or (0.5 - most * 0.01, most * 1.01 + 0.5)
            values: list[Array] = [
                np.log10(s.eigenvalues) if view.scree_log else s.eigenvalues for s in spectra[::-1]
            ]
            names = [spectrum.noun.capitalize() if len(spectra) > 1 else "" for spectrum in spectra[::-1]]
            parts = zip(names, SPECTRUM_INKS, values, strict=False)
            self._curves.draw(
                partial(draw_curves, [Curve(n, ink, np.arange(1, len(y) + 1), y) for n, ink, y in parts])
            )
            seen = np.concatenate(
                [y[min(max(0, int(left) - 1), len(y) - 1) : int(right) + 1] for y in values]
            )
            self.plot.box.setLimits(xMin=0.5 - most * 0.01, xMax=most * 1.01 + 0.5, minXRange=1)
            self.plot.show_range((left, right), padded(seen if view.scree_log else np.r_[0, seen]))
            self.plot.powers_of_ten("left", view.scree_log)
            self.plot.name_axes("Component" if analysis.model.method == "pca" else "Axis", "Eigenvalue")
        if self.differs("k", k):
            self._mark.draw(partial(_draw_k, k[-1], f"k = {rank_text(k)}"))

    def figure(self, analysis: Analysis) -> Figure | None:
        return self.own_figure(analysis, partial(variance_table, analysis.model.spectra[self.side.value]))

    def _move_k(self, count: float) -> None:
        if self.state.analysis:
            self.state.move_k(min(max(round(count), 1), self.state.analysis.model.computed[-1]))

    def _click(self, point: QPointF) -> None:
        self._move_k(self.plot.frame().data(point)[0])

    def _choose_row(self, line: int) -> None:
        k = list(self.state.k)
        k[self.side.value] = line + 1
        self.state.apply(k=tuple(k))

    def _zoomed(self) -> None:
        self.state.look(scree_range=tuple(map(float, self.plot.box.viewRange()[0])))


def _cell(spectrum: Spectrum, line: int, part: int) -> str:
    return (f"{spectrum.eigenvalues[line]:.6g}", f"{spectrum.ratios[line]:.3%}", f"{spectrum.ccr[line]:.3%}")[
        part
    ]


def _draw_k(k: int, text: str, painter: QPainter, frame: Frame) -> None:
    painter.setPen(pen(MARKER, frame.ratio, Qt.PenStyle.DashLine))
    painter.drawLine(QPointF(frame.x(k), 0), QPointF(frame.x(k), frame.height))
    width = painter.fontMetrics().horizontalAdvance(text)
    painter.drawText(
        QPointF(frame.x(k) + (6 if frame.x(k) + width + 6 < frame.width else -6 - width), frame.height / 3),
        text,
    )
