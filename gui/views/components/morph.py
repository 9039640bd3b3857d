"""Views that generate images from scores. The user drags a point in the scatter plot, or moves sliders."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QSignalBlocker, Qt
from PySide6.QtWidgets import QGridLayout, QSlider

from engine.analysis.components import inverse_map, score_editor
from engine.analysis.options import View
from engine.figures import drawing as d
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.views.components.scatter import ScatterView
from gui.views.panel import Panel
from gui.widgets.controls import button, label, row

SLIDER_STEPS_PER_DEVIATION = 20  # A slider covers four standard deviations on each side of zero.


class ProbeView(ScatterView):
    title = "Probe"
    help = (
        "Drag through the scatter, or use the arrow keys, to see the picture that the model makes at "
        "that point."
    )
    tool, figure_name = inverse_map.TOOL, "probe_scatter"
    is_main = False

    def link(self) -> None:
        self.plot.box.clicked.connect(self._move)
        self.plot.box.stroked.connect(lambda _start, point: self._move(point))
        self.plot.stepped.connect(self._step)

    def redraw(self, analysis: Analysis, view: View) -> None:
        x, y = view.probe
        self.chart.show_drawing(self.drawing(analysis), controls=[d.Outline((x, x), (y, y), ellipse=True)])

    def _move(self, point: QPointF) -> None:
        self.look(probe=self.plot.frame().to_data(point))

    def _step(self, right: int, up: int) -> None:
        move = np.ptp(self.plot.box.viewRange(), axis=1) * (right, up) / 40
        self.look(probe=tuple((self.view.probe + move).tolist()))


class ProbedView(Panel):
    title = "At the probe"
    help = (
        "The mean plus the two scores of the probe, beside the real sample that is nearest to it in "
        "the plane."
    )
    tool, figure_name = inverse_map.TOOL, "probe"
    result: inverse_map.ScatterPlane

    def build(self) -> None:
        self.pick = button(
            "Select the Nearest", lambda: self.state.shown.pick(self.result.nearest(self.view.probe))
        )
        self.arrange((self.new_chart(), 1), row(None, self.pick))

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.show_later(analysis, view.probe)


class EditorView(Panel):
    title = "Edit the scores"
    help = (
        f"Each slider changes one score of the selected sample, in standard deviations.\n\n{explain('Score')}"
    )
    tool, figure_name = score_editor.TOOL, "edited"
    result: score_editor.ScoreEditor

    def build(self) -> None:
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(score_editor.MAX_EDITED_SCORES)]
        grid = QGridLayout()
        self._names, self._values = ([label() for _ in self.sliders] for _ in range(2))
        for index, slider in enumerate(self.sliders):
            slider.setRange(-4 * SLIDER_STEPS_PER_DEVIATION, 4 * SLIDER_STEPS_PER_DEVIATION)
            slider.valueChanged.connect(partial(self._slide, index))
            self._values[index].setMinimumWidth(self.fontMetrics().horizontalAdvance("+0.0σ  "))
            for offset, widget in enumerate((self._names[index], slider, self._values[index])):
                grid.addWidget(widget, index % 4, index // 4 * 3 + offset)
        self.reset = button("Reset", lambda: self.look(scores=()), "Back to the sample's own scores")
        self.arrange((self.new_chart(), 1), grid, row(None, self.reset))

    def redraw(self, analysis: Analysis, view: View) -> None:
        steps = self.result.edited_scores(view) / self.result.deviations
        for index, slider in enumerate(self.sliders):
            for widget in (slider, self._names[index], self._values[index]):
                widget.setVisible(index < len(steps))
            if index < len(steps):
                self._names[index].setText(analysis.coordinates.name(index))
                self._values[index].setText(f"{steps[index]:+.1f}σ".replace("-", "−"))
                slider.setAccessibleName(analysis.coordinates.name(index))
                with QSignalBlocker(slider):
                    slider.setValue(round(steps[index] * SLIDER_STEPS_PER_DEVIATION))
        self.reset.setEnabled(bool(view.scores))
        self.show_later(analysis, view.scores)

    def _slide(self, index: int, value: int) -> None:
        scores = self.result.edited_scores(self.view).tolist()
        # This slider was hidden when k was lowered, but Qt still sends it the rest of a drag.
        if index >= len(scores):
            return
        scores[index] = value / SLIDER_STEPS_PER_DEVIATION * self.result.deviations[index]
        self.look(scores=tuple(scores))
