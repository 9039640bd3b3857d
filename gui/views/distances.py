"""The pairwise distances as a heat map and a table, and the pair that is clicked."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QTabWidget

from engine.dataset import Array
from engine.display import palette
from engine.display.heat_map import COLOR_MAP, HeatMap, heat_map
from engine.display.pictures import mapped
from engine.display.samples import thumbnail
from engine.export.results.pair import pair_figure
from engine.export.spreadsheet import Table as Sheet
from engine.progress import Progress
from engine.result import Analysis
from gui.glossary import explain
from gui.state import Pair, State
from gui.views.base import Figure, Panel
from gui.widgets.color_bar import ColorBar
from gui.widgets.controls import Caption, Note, row
from gui.widgets.matrix import Matrix
from gui.widgets.picture_row import PictureRow
from gui.widgets.table import Table


class DistancesView(Panel):
    title = "Pairwise distances"
    help = (
        "Dark blocks on the diagonal are groups of like samples. "
        f"Click a cell to see its two.\n\n{explain('Distance')}"
    )
    figure_name = "distances"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.matrix, self.table, self.tabs = (
            Matrix(self.title),
            Table(self.title),
            QTabWidget(documentMode=True),
        )
        self.scale, self.note = ColorBar(), Note()
        self.tabs.addTab(self.matrix, "Heat Map")
        self.tabs.addTab(self.table, "Table")
        self.matrix.box.setAspectLocked(True)
        for side in ("left", "bottom"):
            self.matrix.hideAxis(side)
        self.matrix.chosen.connect(self._choose)
        self.table.chosen.connect(self._choose)
        self._heat: HeatMap | None = None
        self.arrange((self.tabs, 1), row((self.note, 3), (self.scale, 1)))

    def redraw(self, analysis: Analysis) -> None:
        order = analysis.clustering.tree if analysis.clustering else analysis.classes
        key = analysis.model, analysis.k, analysis.settings.distance, order
        found = self.need("heat map", key, partial(_heat_map, analysis), "Measuring the distances…")
        if found is None:
            return
        heat, picture, top = found
        if self.differs("map", heat, analysis.classes):
            self._heat, names = heat, analysis.files(heat.samples)
            inks = palette.rgb(palette.colors(len(analysis.classes.names)))[
                analysis.classes.codes[heat.samples]
            ]
            self.matrix.show_matrix(picture, inks if analysis.has_classes else None)
            self.table.show_cells(names, names, lambda line, part: f"{heat.distances[line, part]:.5g}")
            self.scale.show_scale(COLOR_MAP, 0, top, heat.label)
            self.note.say(f"{heat.label}. {heat.note}")
        pair = self.state.tools.pair
        if self.differs("pair", heat, pair):
            places = [np.flatnonzero(heat.samples == sample) for sample in (pair.samples if pair else ())]
            cell = (int(places[0][0]), int(places[1][0])) if places and all(map(len, places)) else None
            self.matrix.mark(cell)
            if cell:
                self.table.mark(*cell)
            self.state.choose(pair=self._pair(*cell) if cell else None)

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._heat is not None
        return self.own_figure(analysis, partial(_sheet, analysis, self._heat))

    def _pair(self, line: int, part: int) -> Pair:
        assert self._heat is not None
        one, other = self._heat.samples[[line, part]].tolist()
        return Pair((one, other), f"{self._heat.label}: {self._heat.distances[line, part]:.5g}")

    def _choose(self, line: int, part: int) -> None:
        pair = self._pair(line, part)
        self.state.choose(pair=pair)
        self.state.select(list(pair.samples), current=pair.samples[0])


def _heat_map(analysis: Analysis, progress: Progress) -> tuple[HeatMap, Array, float]:
    heat = heat_map(analysis, progress)
    top = float(heat.distances.max())
    return heat, mapped(heat.distances, 0, top, COLOR_MAP), top


def _sheet(analysis: Analysis, heat: HeatMap) -> Sheet:
    names = analysis.files(heat.samples)
    return Sheet("distances", ("file", *names), (names, heat.distances))


class PairView(Panel):
    title = "The pair"
    help = "The two samples of the cell that was clicked."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.pictures, self.distance = PictureRow(), Caption(muted=False, centred=True)
        self.arrange((self.pictures, 1), self.distance)

    def redraw(self, analysis: Analysis) -> None:
        if (pair := self.state.tools.pair) is None:
            self.say(f"Click a cell of the heat map or the table to see its two {analysis.noun}s.")
            return
        captions = [f"{analysis.file(sample)}\n{analysis.classes.name_of(sample)}" for sample in pair.samples]
        self.pictures.show_pictures(
            [(thumbnail(analysis, s), c) for s, c in zip(pair.samples, captions, strict=True)]
        )
        self.distance.say(pair.distance)

    def figure(self, analysis: Analysis) -> Figure | None:
        pair = self.state.tools.pair
        return Figure("pair", partial(pair_figure, analysis, pair.samples, pair.distance)) if pair else None
