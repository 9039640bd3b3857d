"""Sliders for the current sample's leading scores."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QGridLayout, QSlider

from engine.analysis.components import Editor
from engine.dataset import Array
from engine.display.samples import show
from engine.export.results.components import edited_figure
from engine.result import Analysis, rank_text
from gui.glossary import explain
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption, button, label, row
from gui.widgets.picture_row import PictureRow

SLIDERS = 8
STEPS = 20
"""Of a slider, to one standard deviation. It reaches four each way."""


class EditorView(Panel):
    title = "Edit the scores"
    help = (
        f"Each slider changes one score of the selected sample, in standard deviations.\n\n{explain('Score')}"
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.name, self.pictures, grid = Caption(muted=False, bold=True), PictureRow(), QGridLayout()
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(SLIDERS)]
        self._names, self._values = ([label() for _ in self.sliders] for _ in range(2))
        for index, slider in enumerate(self.sliders):
            slider.setRange(-4 * STEPS, 4 * STEPS)
            slider.valueChanged.connect(lambda value, index=index: self._slide(index, value))
            self._values[index].setMinimumWidth(self.fontMetrics().horizontalAdvance("+0.0σ  "))
            for place, widget in enumerate((self._names[index], slider, self._values[index])):
                grid.addWidget(widget, index % 4, index // 4 * 3 + place)
        self.reset = button("Reset", self._reset, "Back to the sample's own scores")
        self._editor: Editor | None = None
        self._scores: Array = np.empty(0)
        self.arrange(row((self.name, 1), self.reset), (self.pictures, 1), grid)

    def redraw(self, analysis: Analysis) -> None:
        sample = self.state.selection.current
        editor = self.need(
            "editor",
            (analysis.coordinates, analysis.k, sample),
            lambda _: Editor.of(analysis, sample, SLIDERS),
        )
        if editor is None:
            return
        if editor is not self._editor:
            self._editor, self._scores = editor, editor.scores
            self.name.say(analysis.file(editor.sample))
        scores = self._scores
        for index, slider in enumerate(self.sliders):
            for widget in (slider, self._names[index], self._values[index]):
                widget.setVisible(index < len(scores))
            if index < len(scores):
                steps = scores[index] / editor.deviations[index]
                self._names[index].setText(analysis.coordinates.name(index))
                self._values[index].setText(f"{steps:+.1f}σ".replace("-", "−"))
                slider.setAccessibleName(analysis.coordinates.name(index))
                with QSignalBlocker(slider):
                    slider.setValue(round(steps * STEPS))
        self.reset.setEnabled(scores is not editor.scores)
        k = rank_text(editor.analysis.k)
        pictures = self.need(
            "edited",
            (editor, scores),
            lambda _: [
                (show(analysis, editor.picture(editor.scores)), f"k = {k}"),
                (show(analysis, editor.picture(scores)), "Edited"),
            ],
        )
        self.pictures.show_pictures(pictures or ())

    def figure(self, analysis: Analysis) -> Figure | None:
        return Figure("edited", partial(edited_figure, self._editor, self._scores)) if self._editor else None

    def _slide(self, index: int, value: int) -> None:
        if self._editor:
            self._scores = self._scores.copy()
            self._scores[index] = value / STEPS * self._editor.deviations[index]
            self.mark_dirty()

    def _reset(self) -> None:
        self._editor = None
        self.mark_dirty()
