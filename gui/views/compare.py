"""Views that compare the methods side by side."""

from dataclasses import replace

from PySide6.QtWidgets import QHeaderView

from engine.analysis import compare
from engine.analysis.compare.fitting import CRITERIA, Comparison
from engine.analysis.options import View
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Choice, label, row


class SideBySideView(Panel):
    title = "Side by side"
    help = f"The selected image as each method rebuilds it.\n\n{explain('Method')}"
    tool, figure_name = compare.TOOL, "compare"

    def build(self) -> None:
        self.basis = Choice("What is held equal", lambda name: self.look(basis=name))
        self.arrange(row(self.basis, None), (self.new_chart(), 1))
        self.step_with_arrows()

    @property
    def view(self) -> View:
        return replace(self.state.shown.view, basis=self.state.shown.view.basis or "variance")

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.basis.set_items(CRITERIA.items(), view.basis)
        self.show_later(analysis, view.basis, view.selection.current, analysis.skipped)


class StorageView(Panel):
    title = "Error against storage"
    help = "Lower is better. Equal variance flatters 2DPCA, which stores far more numbers for each image."
    tool, figure_name, table_name = compare.TOOL, "compare_storage", "compare_storage"

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.chart.show_drawing(self.drawing(analysis), int(view.basis == "total"))


class ComparisonTable(Panel):
    title = "The numbers"
    help = (
        "For each method: the variance kept, the numbers stored for each image and for the basis, and the "
        f"size of the matrix that was decomposed.\n\n{explain('RMSE', 'ARI')}"
    )
    tool, figure_name, table_name = compare.TOOL, "compare", "compare"
    result: Comparison

    def build(self) -> None:
        self.table, self.rule = CellTable("Comparison"), label(muted=True, wrap=True)
        self.arrange((self.table, 1), self.rule)

    def redraw(self, analysis: Analysis, view: View) -> None:
        basis, tables = view.basis or "variance", self.result.runs
        self.rule.setText(
            join_sentences(CRITERIA[basis], tables[basis].rule, compare.skipping_note(analysis))
        )
        cells = [compare.format_result_row(line) for table in tables.values() for line in table.rows]
        names = [f"{CRITERIA[name]}: {line.name}" for name in tables for line in tables[name].rows]
        self.table.show_cells(
            names, compare.COMPARISON_HEADERS, lambda line, column: cells[line][column], self.result
        )
        self.table.horizontalHeader().setSectionResizeMode(4, QHeaderView.ResizeMode.ResizeToContents)


class TreesView(Panel):
    title = "Each method's tree"
    help = f"The samples, clustered by each method's features.\n\n{explain('ARI')}"
    tool, figure_name, table_name = compare.TOOL, "compare_trees", "compare"

    def build(self) -> None:
        self.grid = self.new_grid()
        self.arrange(self.grid)

    def follow(self, analysis: Analysis, view: View) -> None:
        if analysis.settings.linkage == "none":
            self.say("Clustering is off.")

    def redraw(self, analysis: Analysis, view: View) -> None:
        describe = self.figure(analysis).describe
        key = self.result, analysis.skipped, view.basis, view.color_by, view.selection
        if describe and (drawing := self.request_own_result(key, lambda _: describe(None))):
            self.grid.show_drawing(drawing)
