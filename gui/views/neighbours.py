"""The current sample's nearest neighbours."""

from functools import partial

import numpy as np

from engine.analysis.neighbours import Neighbours, neighbours
from engine.export.results.components import neighbours_figure, neighbours_table
from engine.result import Analysis
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption
from gui.widgets.sample_tiles import SampleTiles

COUNT = 17


class NeighboursView(Panel):
    title = "Nearest neighbours"
    help = (
        "The selected sample, then the samples nearest to it at k, each with its distance. "
        "Click one to go on from it."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.name, self.tiles = Caption(muted=False, bold=True), SampleTiles(state, self.title, 76)
        self._found: tuple[int, Neighbours] | None = None
        self._order = np.empty(0, int)
        self.arrange(self.name, (self.tiles, 1))

    def redraw(self, analysis: Analysis) -> None:
        sample = self.state.selection.current
        key = analysis.model, analysis.k, analysis.settings.distance, sample
        self._found = self.need("neighbours", key, lambda _: (sample, neighbours(analysis, sample, COUNT)))
        if self._found:
            shown, near = self._found
            if self.differs("order", near):
                self._order = np.r_[shown, near.samples]
            self.name.say(f"Nearest to {analysis.file(shown)}")
            self.tiles.show_samples(
                analysis,
                self._order,
                lambda place: f"{near.distances[place - 1]:.3g}" if place else "selected",
            )

    def figure(self, analysis: Analysis) -> Figure | None:
        if self._found is None:
            return None
        sample, near = self._found
        return Figure(
            "neighbours",
            partial(neighbours_figure, analysis, sample, near),
            partial(neighbours_table, analysis, near),
        )
