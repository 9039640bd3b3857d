"""Normalising and aligning, with samples before and after."""

from functools import partial

import numpy as np

from engine.display.samples import thumbnail
from engine.export.figures.parts import short_name
from engine.export.results.components import preparation_figure
from engine.result import Analysis
from engine.samples import Samples
from gui.glossary import explain
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import check_box, label
from gui.widgets.hint import HintRow, hints_for
from gui.widgets.picture_row import PictureRow

SHOWN = 5


class PrepareView(Panel):
    title = "Lighting and position"
    help = explain("Normalise", "Align")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.normalize = check_box(
            "&Normalise: even out brightness and contrast",
            lambda on: state.apply(normalize=on),
            explain("Normalise"),
        )
        self.align = check_box(
            "A&lign: shift the images into register", lambda on: state.apply(align=on), explain("Align")
        )
        self.hints, self.before, self.after = [HintRow(state) for _ in range(3)], PictureRow(), PictureRow()
        self._shown: list[int] = []
        before = label("Before: the selected images, and others from across the set", muted=True)
        self.arrange(
            self.normalize, self.align, *self.hints, before, (self.before, 1), "After", (self.after, 1)
        )

    def redraw(self, analysis: Analysis) -> None:
        self.normalize.setChecked(self.state.settings.normalize)
        self.align.setChecked(self.state.settings.align)
        found = hints_for(self, analysis)
        for index, line in enumerate(self.hints):
            line.show_hint(found[index] if index < len(found) else None)
        selection, spread = (
            self.state.selection,
            np.linspace(0, len(analysis) - 1, SHOWN).astype(int).tolist(),
        )
        self._shown = list(
            dict.fromkeys([selection.current, *selection.samples[:SHOWN].tolist(), *spread[1:]])
        )[:SHOWN]
        if self.differs("pictures", analysis.samples, self._shown):
            raw, shifts = Samples(analysis.dataset.pixels, analysis.rows), analysis.samples.shifts
            names = [short_name(analysis.file(sample)) for sample in self._shown]
            self.before.show_pictures(
                [
                    (analysis.contrast.show(p), n)
                    for p, n in zip(raw.pictures(self._shown), names, strict=True)
                ]
            )
            moves = [
                " " if shifts is None else f"x {shifts[s, 1]:+}, y {shifts[s, 0]:+}" for s in self._shown
            ]
            self.after.show_pictures(
                [(thumbnail(analysis, s), m) for s, m in zip(self._shown, moves, strict=True)]
            )

    def figure(self, analysis: Analysis) -> Figure | None:
        return Figure("preparation", partial(preparation_figure, analysis, self._shown))
