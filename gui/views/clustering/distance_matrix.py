"""Views of the pairwise distances, the clicked pair, and the current sample's nearest neighbours."""

import numpy as np
from PySide6.QtWidgets import QTabWidget

from engine.analysis import nearest_neighbours
from engine.analysis.clustering import distance_matrix
from engine.analysis.options import View
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.cells import MatrixCellPicker
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Caption


class DistancesView(Panel):
    title = "Pairwise distances"
    help = (
        "Dark blocks on the diagonal are groups of like samples. "
        f"Click a cell to see its two.\n\n{explain('Distance')}"
    )
    tool, figure_name, table_name = distance_matrix.TOOL, "distances", "distances"
    result: distance_matrix.DistanceMatrix

    def build(self) -> None:
        self.plot, self.table = self.new_chart(zoom=(True, True)).canvas, CellTable(self.title)
        self.cells, self.tabs = MatrixCellPicker(self.plot), QTabWidget(documentMode=True)
        self.tabs.addTab(self.chart, "Heat Map")
        self.tabs.addTab(self.table, "Table")
        self.cells.chosen.connect(self._choose)
        self.table.chosen.connect(self._choose)
        self.arrange(self.tabs)

    def redraw(self, analysis: Analysis, view: View) -> None:
        matrix, names = self.result, analysis.files(self.result.samples)
        self.table.show_cells(
            names, names, lambda row, column: f"{matrix.distances[row, column]:.5g}", matrix
        )
        indices = [
            int(index) for sample in view.pair or () for index in np.flatnonzero(matrix.samples == sample)
        ]
        cell = (indices[0], indices[1]) if len(indices) == 2 else None
        if cell:
            self.table.mark(*cell)
        self.chart.show_drawing(self.drawing(analysis), controls=self.cells.marking(len(names), cell))

    def _choose(self, row: int, column: int) -> None:
        pair = self.result.samples[[row, column]].tolist()
        self.look(pair=tuple(pair))
        self.select(pair, current=pair[0])


class PairView(Panel):
    title = "The pair"
    help = "The two samples of the cell that was clicked."
    tool, figure_name = nearest_neighbours.TOOL, "pair"

    def build(self) -> None:
        super().build()
        self.chart.note.set_emphasised()

    def follow(self, analysis: Analysis, view: View) -> None:
        if view.pair is None:
            self.say(f"Click a cell of the heat map or the table to see its two {analysis.noun}s.")


class NeighboursView(Panel):
    title = "Nearest neighbours"
    help = (
        "The selected sample, then the samples nearest to it at k, each with its distance. "
        "Click one to go on from it."
    )
    tool, figure_name, table_name = nearest_neighbours.TOOL, "neighbours", "neighbours"

    def build(self) -> None:
        self.name, self.tiles = Caption(muted=False, bold=True), SampleList(self.state, self.title, 76, 3)
        self.arrange(self.name, (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.name.show_text(f"Nearest to {analysis.file(self.result.query)}")
        self.tiles.show_tiles(nearest_neighbours.neighbour_tiles(analysis, view, self.result))
