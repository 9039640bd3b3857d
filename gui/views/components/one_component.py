"""Views that explain one component: its effect on the mean, its extreme samples and its class separation."""

from typing import Any

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis.components import histogram, one_component
from engine.analysis.guidance import confounds
from engine.analysis.options import View
from engine.analysis.statistics.study_design import explain_untestable_method
from engine.analysis.tool import Tool
from engine.core.phrases import format_percent
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.choices import ColorChoice, HintRow
from gui.linked.sample_list import SampleList
from gui.session.view_state import Modifiers
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Note, NumberBox, button, column, row


class _SweepPanel(Panel):
    tool: Tool[Any] = one_component.TOOL
    figure_name, table_name = "component", "separation"
    result: one_component.Sweep


class ComponentView(_SweepPanel):
    title = "Component"
    help = explain("Component", "Eigenimage")

    def build(self) -> None:
        self.name, self.hint = Note(), HintRow(self.state)
        self.name.set_emphasised()
        self.number = NumberBox("Component", lambda number: self.look(component=number - 1))
        self.new_chart().image_rows.wraps = False
        self.arrange(row(self.number, (self.name, 1)), self.hint, (self.chart, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        sweep, hints = self.result, self.request_tool_result(confounds.TOOL, analysis) or ()
        self.hint.show_hint(next((hint for hint in hints if hint.axis == view.component), None))
        self.number.setPrefix(sweep.coordinates.prefix)
        self.number.set_range_and_value(view.component + 1, sweep.coordinates.count)
        self.name.show_text(one_component.shares_text(sweep), sweep.coordinates.note)
        if drawing := self.request_own_result(
            (sweep,), lambda _: one_component.draw_sweep_row(analysis, sweep)
        ):
            self.chart.show_drawing(drawing)


class ExtremesView(_SweepPanel):
    title = "Extremes"
    help = "The samples with the lowest and the highest scores on the component."

    def build(self) -> None:
        self.lowest, self.highest = (SampleList(self.state, f"{end} scores") for end in ("Lowest", "Highest"))
        self.arrange(row(column("Lowest scores", self.lowest), column("Highest scores", self.highest)))

    def redraw(self, analysis: Analysis, view: View) -> None:
        for tiles, samples in ((self.lowest, self.result.lowest), (self.highest, self.result.highest)):
            tiles.show_tiles(one_component.extreme_tiles(analysis, view, self.result, samples))


class SharesView(_SweepPanel):
    title = "Shares"
    help = f"Click a row to see that component.\n\n{explain('Between classes')}"

    def build(self) -> None:
        self.table, self.chance = CellTable("Components"), Note()
        help = "Put the two components that best separate the classes on the scatter"
        self.best = button("Plot the Best Two", self._plot_best, help)
        self.table.chosen.connect(lambda row_index: self.look(component=row_index))
        self.arrange((self.table, 1), self.chance, self.best)

    def redraw(self, analysis: Analysis, view: View) -> None:
        coordinates, between = self.result.coordinates, self.result.separation

        def cell(row_index: int, column_index: int) -> str:
            if column_index and between:
                share = format_percent(between.shares[row_index], 1)
                return share if between.shares[row_index] > between.limit else f"({share})"
            return "–" if column_index else format_percent(coordinates.shares[row_index], 2)

        names = [coordinates.name(axis) for axis in range(coordinates.count)]
        self.table.show_cells(
            names, ("Variance", "Between classes"), cell, (coordinates, between and between.shares)
        )
        self.table.mark(view.component)
        self.best.setEnabled(bool(between and between.best_pair))
        chance = explain_untestable_method(analysis) if analysis.method.needs_classes else ""
        if between:
            chance = (
                f"Shuffled classes give {format_percent(between.chance, 1)}, "
                f"and on the best component up to {format_percent(between.limit, 1)}. "
            )
            chance += (
                "Shares in brackets are within that." if between.best_pair else "No component does better."
            )
        self.chance.show_text(chance)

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
        bins = histogram.compute_histogram(self.state.displayed_analysis, self.view)
        bar = np.searchsorted(bins.edges, self.plot.frame().to_data(point)[0]) - 1
        self.select(np.flatnonzero(bins.bins == bar), keys)
