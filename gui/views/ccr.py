"""The cumulative contribution ratio, with the threshold and k to drag."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from engine.display.palette import MARKER
from engine.methods.spectrum import Spectrum
from engine.result import Analysis, rank_text
from gui.glossary import explain
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Panel
from gui.widgets.curves import SPECTRUM_INKS
from gui.widgets.plot import Frame, Plot, path_through, pen


class CcrView(Panel):
    title = "Cumulative contribution"
    help = (
        f"{explain('CCR')}\n\nDrag the horizontal line to move the threshold, or the vertical one to move k."
    )
    figure_name = "ccr"
    empty = "This curve will show how many components carry 80% of the variance."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot = Plot(self.title)
        self.labels: list[str] = []
        self._curves, self._marks = self.plot.layer(), self.plot.layer()
        self._marks.setZValue(50)
        self._marks.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.threshold_line = self.plot.draggable_line(0, MARKER, self._drag_threshold)
        self.k_line = self.plot.draggable_line(90, "#888888", self._drag_k)
        self.threshold_line.setBounds((1, 100))
        for line in (self.threshold_line, self.k_line):
            line.sigPositionChangeFinished.connect(self.mark_dirty)
        self.plot.getAxis("left").setTicks([[(share, f"{share}%") for share in range(0, 101, 20)]])
        self.plot.whole_numbers("bottom")
        self.plot.stepped.connect(self._step)
        self.plot.box.clicked.connect(lambda point: self._drag_k(self.plot.frame().data(point)[0]))
        self.arrange(self.plot)

    def redraw(self, analysis: Analysis) -> None:
        spectra, threshold, k = analysis.model.spectra, self.state.settings.threshold, self.state.k
        if self.differs("curves", spectra):
            most, last = max(analysis.model.computed), spectra[-1]
            self.plot.show_range((0, most * 1.02), (0, 104))
            noun = last.noun.split()[-1].capitalize()
            self.plot.name_axes(
                noun if last.complete else f"{noun} (the first {most:,} of {last.most:,})", "CCR"
            )
            self.k_line.setBounds((1, len(last)))
            self._curves.draw(partial(_draw_curves, spectra))
        if self.differs("marks", spectra, threshold, k):
            self.labels = [spectrum.marker_label(threshold) for spectrum in spectra]
            by_hand = "" if k == analysis.model.rank(threshold) else f"k = {rank_text(k)}"
            self._marks.draw(partial(_draw_marks, spectra, threshold, self.labels, k[-1], by_hand))
        for line, value in ((self.threshold_line, 100 * threshold), (self.k_line, k[-1])):
            if not line.moving:
                line.setValue(value)

    def _drag_threshold(self, percent: float) -> None:
        self.state.apply(threshold=min(max(round(percent), 1), 100) / 100)

    def _drag_k(self, count: float) -> None:
        if self.state.analysis:
            self.state.move_k(min(max(round(count), 1), self.state.analysis.model.computed[-1]))

    def _step(self, right: int, up: int) -> None:
        if up:
            self._drag_threshold(100 * self.state.settings.threshold + up)
        else:
            self._drag_k(self.state.k[-1] + right)


def _draw_curves(spectra: tuple[Spectrum, ...], painter: QPainter, frame: Frame) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for spectrum, ink in zip(spectra[::-1], SPECTRUM_INKS, strict=False):
        x, y = frame.x(np.arange(len(spectrum) + 1)), frame.y(100 * np.r_[0, spectrum.ccr])
        painter.setPen(pen(ink, 2 * frame.ratio))
        painter.drawPath(path_through(x, y))


def _draw_marks(
    spectra: tuple[Spectrum, ...],
    threshold: float,
    labels: list[str],
    k: int,
    by_hand: str,
    painter: QPainter,
    frame: Frame,
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    metrics = painter.fontMetrics()

    def write(text: str, left: float, top: float, ink: QColor) -> None:
        box = QRectF(0, top, metrics.horizontalAdvance(text) + 4, metrics.height())
        box.moveLeft(max(0, min(left, frame.width - box.width())))
        painter.fillRect(box, color(Role.Base, 215))
        painter.setPen(ink)
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    lines = len(labels) * metrics.height()
    top = frame.y(100 * threshold) + 6 if threshold > 0.4 else frame.y(100 * threshold) - 6 - lines
    for number, (spectrum, label, ink) in enumerate(
        zip(spectra[::-1], labels[::-1], SPECTRUM_INKS, strict=False)
    ):
        count = spectrum.count_for(threshold)
        point = QPointF(frame.x(count), frame.y(100 * spectrum.ccr[count - 1]))
        write(
            label,
            point.x() + 7,
            top + number * metrics.height(),
            QColor(ink) if len(spectra) > 1 else color(Role.Text),
        )
        painter.setPen(pen(color(Role.Base), 1.5))
        painter.setBrush(QColor(MARKER))
        painter.drawEllipse(point, 5, 5)
    if by_hand:
        write(by_hand, frame.x(k) + 4, frame.height - metrics.height() - 2, color(Role.PlaceholderText))
