"""Views that rebuild an image from the mean by adding terms. A term is an eigenimage times its score."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from engine.analysis.components import build_up
from engine.analysis.options import View
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.views.panel import ExportableFigure, Panel
from gui.widgets.controls import label, row, with_properties
from gui.widgets.player import PlayButton

MAX_SHOWN_TERMS = (
    12  # The view shows more terms than an exported figure, because a screen is wider than a page.
)
MAX_TERM_MILLISECONDS = 600
PLAYBACK_MILLISECONDS = 12_000  # The animation of all terms should take about this long.


class StageView(Panel):
    title = "Term by term"
    help = (
        "Play adds one term after another, from the mean alone up to k. The arrow keys choose another image."
    )
    tool, figure_name = build_up.TOOL, "build_up"
    result: build_up.BuildUp

    def build(self) -> None:
        self.play = PlayButton("Add the terms one by one", self._add_term, self._begin)
        self.slider = with_properties(QSlider(Qt.Orientation.Horizontal), accessibleName="Terms", pageStep=5)
        self.slider.valueChanged.connect(self.mark_dirty)
        self.count = label()
        self.step_with_arrows()
        self.new_chart().image_rows.wraps = False
        self.arrange(row(self.play, (self.slider, 1), self.count), (self.chart, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        result, total = self.result, len(self.result.terms)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(total)
        count = self.slider.value()
        self.count.setText(f"{count:,} of {total:,} terms")
        self.count.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"{total:,} of {total:,} terms"))
        if drawing := self.request_own_result((result, count), lambda _: result.draw_stage(count)):
            self.chart.show_drawing(drawing)

    def figure(self, analysis: Analysis) -> ExportableFigure:
        result, count = self.result, self.slider.value()
        return ExportableFigure("build_up_step", lambda _: result.draw_stage(count), None)

    def _begin(self) -> None:
        self.play.pace(
            max(40, min(MAX_TERM_MILLISECONDS, PLAYBACK_MILLISECONDS // max(self.slider.maximum(), 1)))
        )
        if self.play.isChecked() and self.slider.value() == self.slider.maximum():
            self.slider.setValue(0)

    def _add_term(self) -> None:
        """Add the next term, but only after the previous one is drawn."""
        if self.slider.value() == self.slider.maximum():
            self.play.stop()
        elif not (self.dirty or self.state.worker.running(self.title)):
            self.slider.setValue(self.slider.value() + 1)


class BuildUpView(Panel):
    title = "Image = mean + weights × eigenimages"
    help = explain("Eigenimage", "Score")
    tool, figure_name = build_up.TOOL, "build_up"

    def redraw(self, analysis: Analysis, view: View) -> None:
        work = partial(build_up.build_up_figure, analysis, replace(view, tiles=MAX_SHOWN_TERMS), self.result)
        if drawing := self.request_own_result((self.result,), lambda _: work()):
            self.chart.show_drawing(drawing)
