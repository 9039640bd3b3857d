"""What one component means: its sweep, its extremes, its histogram, and how far it separates the classes."""

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis import components, hints, histogram
from engine.analysis.design import cannot_test
from engine.analysis.view import View
from engine.figures import drawing as d
from engine.pipeline.result import Analysis
from gui.canvas.picture_rows import PictureRows
from gui.glossary import explain
from gui.linked.choices import ColorChoice, HintRow
from gui.linked.sample_list import SampleList
from gui.session.shown import Modifiers
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Note, button, column, label, row


class ComponentView(Panel):
    title = "Component"
    help = explain("Component", "Between classes")
    tool, figure_name, table_name = components.TOOL, "component", "separation"
    result: components.Sweep

    def build(self) -> None:
        self.table = CellTable("Components")
        self.name = Note()
        self.name.stand_out()
        self.hint, self.chance = HintRow(self.state), Note()
        help = "Put the two components that best separate the classes on the scatter"
        self.best, self.sweep = button("Plot the Best Two", self._plot_best, help), PictureRows()
        self.lowest = SampleList(self.state, "Lowest scores")
        self.highest = SampleList(self.state, "Highest scores")
        self.table.chosen.connect(lambda line: self.look(component=line))
        self.table.setFixedWidth(self.fontMetrics().horizontalAdvance("Between classes") * 2 + 70)
        self.chance.setFixedWidth(self.table.width())
        extremes = row(column("Lowest scores", self.lowest), column("Highest scores", self.highest))
        self.swept = label(muted=True)
        right = column(self.name, self.hint, self.swept, (self.sweep, 2), (extremes, 3))
        self.arrange(row(column(self.table, self.chance, self.best), (right, 1)))

    def redraw(self, analysis: Analysis, view: View) -> None:
        found, coordinates, between = self.result, self.result.coordinates, self.result.separation

        def cell(line: int, part: int) -> str:
            if part and between:
                share = f"{between.shares[line]:.1%}"
                return share if between.shares[line] > between.limit else f"({share})"
            return "–" if part else f"{coordinates.shares[line]:.2%}"

        names = [coordinates.name(axis) for axis in range(coordinates.count)]
        self.table.show_cells(
            names, ("Variance", "Between classes"), cell, (coordinates, between and between.shares)
        )
        self.table.mark(view.component)
        self.best.setEnabled(bool(between and between.best_pair))
        chance = cannot_test(analysis) * analysis.method.needs_classes
        if between:
            chance = (
                f"Shuffled classes give {between.chance:.1%}, "
                f"and on the best component up to {between.limit:.1%}. "
            )
            chance += (
                "Shares in brackets are within that." if between.best_pair else "No component does better."
            )
        self.chance.say(chance)
        known = self.result_of(hints.TOOL, analysis) or ()
        self.hint.show_hint(next((hint for hint in known if hint.axis == view.component), None))
        self.swept.setText(components.sweep_title(analysis))
        self.name.say(components.shares_text(found), coordinates.note)
        if sheet := self.need("sweep", (found,), lambda _: d.Sheet(tuple(components.swept(analysis, found)))):
            self.sweep.show_sheet(sheet)
        for tiles, samples in ((self.lowest, found.lowest), (self.highest, found.highest)):
            tiles.show_tiles(components.extreme_tiles(analysis, view, found, samples))

    def _plot_best(self) -> None:
        if self.result.separation and self.result.separation.best_pair:
            x, y = self.result.separation.best_pair
            self.look(x=x, y=y, scatter_range=None, color_by="class")
            self.state.page_wanted.emit("Explore")


class HistogramView(Panel):
    title = "Histogram of scores"
    help = (
        "Classes that do not overlap here are separated by this one axis. "
        f"Click a bar to select it.\n\n{explain('Score')}"
    )
    tool, figure_name = histogram.TOOL, "histogram"

    def build(self) -> None:
        self.plot, self.color_by = self.new_chart().canvas, ColorChoice(self.state)
        self.plot.box.clicked.connect(self._click)
        self.arrange(row(self.color_by, None), (self.chart, 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        self.color_by.follow(analysis, view)

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        bins = histogram.bins_for(self.state.ahead, self.view)
        bar = np.searchsorted(bins.edges, self.plot.frame().data(point)[0]) - 1
        self.select(np.flatnonzero(bins.bins == bar), keys)
