"""Views for tables: the principal axes, the eigenvectors, the covariance matrix and the biplot."""

import numpy as np

from engine.analysis.components import biplot, eigenvectors, principal_axes
from engine.analysis.options import View
from engine.analysis.plotting.column_plots import column_names
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.picking import PointPicker
from gui.views.components.scatter import ScatterView
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Choice, Note, check_box, row


class AxesView(Panel):
    title = "Principal axes"
    help = f"The rows in two of the table's columns, at equal aspect. {principal_axes.EXPLANATION}"
    tool, figure_name = principal_axes.TOOL, "axes"

    def build(self) -> None:
        self.plot = self.new_chart(legend=False, zoom=(True, True), strokes=True).canvas
        self.picking = PointPicker(self.plot, self.state)
        self.across = Choice(
            "Horizontal column", lambda index: self.look(columns=(index, self.view.columns[1])), width=12
        )
        self.up = Choice(
            "Vertical column", lambda index: self.look(columns=(self.view.columns[0], index)), width=12
        )
        help = "Draw a line from each row to its projection on the first axis."
        self.projections = check_box("Projections", lambda on: self.look(projections=on), help)
        self.arrange(row("x", self.across, "y", self.up, self.projections, None), (self.chart, 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        self.projections.setChecked(principal_axes.shows_projections(analysis, view))
        for choice, index in zip((self.across, self.up), view.columns, strict=True):
            choice.set_items(enumerate(column_names(analysis)), index)


class RotatedView(ScatterView):
    title, is_main = "Rotated on to the axes", False


class EigenvectorsView(Panel):
    title = "Eigenvectors and loadings"
    help = f"Each component's weight for each column. {eigenvectors.SCALED_LOADINGS_NOTE}."
    tool, figure_name, table_name, optional = eigenvectors.TOOL, "eigenvectors", "eigenvectors", True
    result: eigenvectors.Eigenvectors

    def build(self) -> None:
        self.table, self.kind = CellTable(self.title), Choice("Which numbers", lambda _: self.mark_dirty())
        self.kind.set_items([("vectors", "Eigenvectors"), ("scaled", "Scaled loadings")], "vectors")
        self.arrange(row(self.kind, None), (self.table, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        result, kind = self.result, self.kind.value
        if not self.table.shows((result, kind)):
            values = np.vstack([result.variances, getattr(result, kind)])
            names = "Eigenvalue", *column_names(analysis)
            self.table.show_cells(
                names, result.names, lambda line, column: f"{values[line, column]:z.5g}", (result, kind)
            )


class CovarianceView(Panel):
    title = "Mean and covariance matrix"
    help = (
        "The covariance of each pair of columns, divided by N − 1. The principal axes are its eigenvectors."
    )
    tool, figure_name, table_name = principal_axes.TOOL, "", "covariance"

    def build(self) -> None:
        self.table, self.note = CellTable(self.title), Note()
        self.arrange((self.table, 1), self.note)

    def redraw(self, analysis: Analysis, view: View) -> None:
        matrix = self.request_result(
            "covariance",
            (analysis.inputs,),
            lambda _: principal_axes.compute_covariance(analysis),
            "Computing…",
        )
        if matrix is not None:
            names, size = column_names(analysis)[: len(matrix)], analysis.inputs.size
            values = np.vstack([analysis.in_own_units(analysis.model.mean)[: len(matrix)], matrix])
            self.table.show_cells(
                ("Mean", *names), names, lambda line, column: f"{values[line, column]:.7g}", matrix
            )
            truncated = f"The first {len(matrix)} of {size:,} columns" if len(matrix) < size else ""
            scaled = "The columns are scaled, so these are correlations" if analysis.settings.scale else ""
            self.note.show_text(join_sentences(truncated, scaled))


class BiplotView(ScatterView):
    title = "Biplot"
    help = explain("Biplot")
    tool, figure_name, table_name = biplot.TOOL, "biplot", "loadings"
    is_main = False

    def build(self) -> None:
        super().build()
        for control in (self.thumbnails, self.equal, self.fit):
            control.hide()
        # A biplot has equal scales on both axes, so it must not share the scatter plot's zoom range.
        self.plot.zoomed.disconnect()
