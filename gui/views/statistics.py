"""Views of statistical tests: whether the classes differ, and which columns relate to each component."""

import math

import numpy as np
from PySide6.QtCore import QPointF, Qt

from engine.analysis.options import View
from engine.analysis.statistics import associations, class_differences
from engine.figures import drawing as d
from engine.methods.permutation import SIGNIFICANCE_LEVEL
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.choices import ColumnChoice
from gui.linked.picking import PointPicker
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import label, row


class GroupsView(Panel):
    title = "Do the classes differ?"
    help = explain("PERMANOVA", "p-value")
    tool, figure_name, table_name = class_differences.TOOL, "", "class_pairs"
    result: class_differences.ClassDifferences

    def build(self) -> None:
        help = (
            "With a column, such as the site or the batch, a difference that it alone makes does not count."
        )
        self.within = ColumnChoice("Shuffle", lambda title: self.look(within=title), help, 16)
        self.text, self.table = label(wrap=True), CellTable("Pairs of classes")
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table.verticalHeader().hide()
        self.table.chosen.connect(self._select_pair)
        self.add_permanent_controls(row("Shuffle", self.within, None))
        self.arrange(self.text, (self.table, 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        self.within.follow(analysis, view.within, [("", "among all samples")], "within each {}")

    def redraw(self, analysis: Analysis, view: View) -> None:
        pairs = self.result.pairs
        self.text.setText("\n\n".join(class_differences.describe_class_differences(analysis, self.result)))

        def cell(row_index: int, column_index: int) -> str:
            pair = pairs[row_index]
            return (
                pair.first_class,
                pair.second_class,
                f"{pair.r2:.3f}",
                f"{pair.p:.3f}",
                "yes" if pair.p <= SIGNIFICANCE_LEVEL else "not shown",
            )[column_index]

        self.table.show_cells(
            range(len(pairs)), ("Class", "Other", "R²", "Corrected p", "Differ"), cell, self.result
        )

    def _select_pair(self, row_index: int) -> None:
        classes = self.state.displayed_analysis.classes
        self.select(
            np.flatnonzero(
                np.isin(
                    classes.codes, [classes.names.index(name) for name in self.result.pairs[row_index][:2]]
                )
            )
        )


class AssociationsView(Panel):
    title = "What does each component follow?"
    help = f"{explain('Effect', 'p-value')}\n\nClick a cell, or use the arrow keys, to see its plot."
    tool, figure_name, table_name = associations.TOOL, "associations", "associations"
    result: associations.Associations

    def build(self) -> None:
        self.plot = self.new_chart().canvas
        self.plot.box.clicked.connect(self._click)
        self.plot.stepped.connect(self._step)
        self.arrange(self.chart)

    def redraw(self, analysis: Analysis, view: View) -> None:
        column, axis = associations.choose_cell(view, self.result)
        self.chart.show_drawing(
            self.drawing(analysis), controls=[d.Outline((axis, axis + 1), (column, column + 1))]
        )

    def _click(self, point: QPointF) -> None:
        x, y = self.plot.frame().to_data(point)
        self._choose(math.floor(y), math.floor(x))

    def _step(self, right: int, up: int) -> None:
        column, axis = associations.choose_cell(self.view, self.result)
        self._choose(column - up, axis + right)

    def _choose(self, column: int, axis: int) -> None:
        if 0 <= column < len(self.result.titles) and 0 <= axis < self.result.p.shape[1]:
            self.look(association=(axis, self.result.titles[column]))


class AssociationView(Panel):
    title = "The component against the column"
    help = "The cell that is chosen in the heat map. Click a point, or drag a lasso."
    tool, figure_name, table_name = associations.TOOL, "association", "associations"

    def build(self) -> None:
        self.plot = self.new_chart(strokes=True).canvas
        self.picking = PointPicker(self.plot, self.state)
        self.arrange(self.chart)
