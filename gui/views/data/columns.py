"""Three tables: the columns and their roles, the values of every sample, and the files that were left out."""

from functools import partial
from typing import Any

import numpy as np
from PySide6.QtWidgets import QAbstractItemView

from engine.analysis.data import column_roles, sample_table
from engine.analysis.data.grid import search_mask
from engine.analysis.options import View
from engine.analysis.tool import Tool
from engine.pipeline.result import Analysis
from gui.linked.choices import SearchBox
from gui.views.panel import Panel
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Caption, Note, button, row

ROLE_BUTTONS = {
    column_roles.FEATURE: ("A&nalyse", "Make it one of the table's features."),
    column_roles.CLASS: ("&Class", "Take the classes from it."),
    column_roles.SPLIT: ("S&plit", "Let it say which samples train and which test the recognition."),
    column_roles.ORDINARY: ("Colu&mn", "Keep it only to colour, sort and choose by."),
    column_roles.IGNORED: ("&Ignore", "Offer it nowhere, and leave it out of samples.csv."),
}


class DataPanel(Panel):
    """The base class of the views in the Source section. They all export samples.csv."""

    tool: Tool[Any] = sample_table.TOOL
    figure_name, table_name = "", "samples"

    def new_table(self) -> CellTable:
        table = CellTable(self.title, numbers=False)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.verticalHeader().hide()
        table.fitted = True
        return table


class ColumnsView(DataPanel):
    title = "Columns"
    help = "Every column that the sheets, folders, names and files give. Choose one, and then its role."

    def build(self) -> None:
        self._lines: list[column_roles.ColumnSummary] = []
        # The title of the chosen column. Unlike a row number, it stays valid when the list changes.
        self._current = ""
        self.table, self.note = self.new_table(), Note()
        self.table.chosen.connect(self._choose)
        self.buttons = {
            role: button(text, partial(self._assign_role, role), help)
            for role, (text, help) in ROLE_BUTTONS.items()
        }
        self.color = button("Colou&r By", self._color, "Colour the samples by it in every view.")
        self.arrange((self.table, 1), self.note, row("Role", *self.buttons.values(), None, self.color))

    def redraw(self, analysis: Analysis, view: View) -> None:
        key = analysis.labels, analysis.settings.ignore_column, analysis.all_split, analysis.rows
        lines = self.request_own_result(key, lambda _: column_roles.summarise_columns(analysis))
        if lines is None:
            return self.say("")
        if not lines:
            return self.say("There are no columns. A sheet that names the samples would add its own.")
        self._lines, titles = lines, ("Column", "Type", "Role", "From", "Values")
        self.table.show_cells(
            range(len(lines)), titles, lambda index, column: str(lines[index][column]), lines
        )
        more = len(analysis.dataset.feature_names) - column_roles.MAX_LISTED_FEATURES
        self.note.show_text(f"{more:,} further features are not listed." if more > 0 else "")
        if line := self._line:
            self.table.mark(lines.index(line))
        self.buttons[column_roles.FEATURE].setVisible(analysis.dataset.is_table)
        for role, role_button in self.buttons.items():
            role_button.setEnabled(
                line is not None and role != line.role and role in column_roles.allowed_roles(line)
            )
        return self.color.setEnabled(line is not None and line.title in analysis.all_columns)

    @property
    def _line(self) -> column_roles.ColumnSummary | None:
        return next((line for line in self._lines if line.title == self._current), None)

    def _choose(self, index: int) -> None:
        self._current = self._lines[index].title
        self.mark_dirty()

    def _assign_role(self, role: str) -> None:
        if line := self._line:
            self.state.edit("Column Role", **column_roles.role_changes(self.state.settings, line, role))

    def _color(self) -> None:
        self.look(color_by=f"extra:{self._current}")
        self.state.page_wanted.emit("Explore")


class SamplesView(DataPanel):
    title = "Samples"
    help = "Every sample with its columns, as in samples.csv. Click one to select it in every view."

    def build(self) -> None:
        self.search, self.table, self.count = SearchBox(self.state), self.new_table(), Caption()
        self._rows = np.empty(0, int)
        self.table.chosen.connect(self._pick)
        self.arrange(row((self.search, 1), (self.count, 1)), (self.table, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.search.follow(view)
        key = analysis.rows, analysis.labels, analysis.settings.ignore_column
        reasons = self.request_own_result(key, lambda _: sample_table.exclusion_reasons(analysis))
        if reasons is None or len(reasons.codes) != len(analysis.dataset.files):
            return
        files, matches = analysis.dataset.files, search_mask(analysis, view)
        self._rows = rows = np.arange(len(files)) if matches is None else np.flatnonzero(matches)
        columns = sample_table.written_columns(analysis)
        shown = list(columns.values())

        def cell(index: int, column: int) -> str:
            sample = int(rows[index])
            if column == 1:
                return f"no: {reason}" if (reason := reasons.text_at(sample)) else "yes"
            return shown[column - 2].text_at(sample) if column else files[sample]

        self.table.show_cells(
            range(len(rows)), ("file", "analysed", *columns), cell, (*key, reasons, view.search)
        )
        self.count.show_text(
            analysis.format_count(len(files))
            if matches is None
            else f"{len(rows):,} of {analysis.format_count(len(files))}"
        )
        index = int(np.searchsorted(rows, current := analysis.rows[view.selection.current]))
        chosen = self.table.currentIndex().row()
        # The shared selection can hold only analysed samples. If the user has clicked any other sample, leave
        # the highlight on its row.
        not_analysed = 0 <= chosen < len(rows) and reasons.codes[rows[chosen]] >= 0
        if (
            len(view.selection.samples)
            and index < len(rows)
            and rows[index] == current
            and index != chosen
            and not not_analysed
        ):
            self.table.mark(index)

    def _pick(self, index: int) -> None:
        if analysis := self.state.analysis:
            self.select(np.flatnonzero(analysis.rows == self._rows[index]))


class LeftOutView(DataPanel):
    title = "Left out"
    help = "Files and rows that are no samples, and those that you have excluded, each with the reason."

    def build(self) -> None:
        self._lines: list[sample_table.LeftOutItem] = []
        self.table = self.new_table()
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.table.selectionModel().selectionChanged.connect(self._enable)
        help = "Analyse the chosen ones after all. A table's gaps are then filled with their columns' means."
        self.back = button("&Take Back", lambda: self._take_back(self._chosen), help)
        self.all_back = button("Take &All Back", lambda: self._take_back(self._lines))
        self.count = Caption()
        self.arrange((self.table, 1), row(self.back, self.all_back, (self.count, 1)))

    def redraw(self, analysis: Analysis, view: View) -> None:
        key = analysis.dataset.skipped, analysis.settings.exclude
        if not any(key):
            return self.say("Nothing was left out.")
        if not self.table.shows(key):
            self._lines = lines = sample_table.list_left_out(analysis)
            self.table.show_cells(
                range(len(lines)), ("Name", "Why"), lambda index, column: lines[index][column], key
            )
            self.count.show_text(f"{len(lines):,} in all")
            self.all_back.setEnabled(any(line.remedy for line in lines))
        return self._enable()

    @property
    def _chosen(self) -> list[sample_table.LeftOutItem]:
        spans = self.table.selectionModel().selection()
        return [
            line
            for index in range(spans.count())
            for line in self._lines[spans.at(index).top() : spans.at(index).bottom() + 1]
        ]

    def _enable(self) -> None:
        self.back.setEnabled(any(line.remedy for line in self._chosen))

    def _take_back(self, lines: list[sample_table.LeftOutItem]) -> None:
        settings = self.state.settings
        changes = sample_table.changes_to_include(settings, lines)
        if lines is self._lines and changes["keep"] != settings.keep:
            changes |= {"keep": settings.keep, "keep_all": True, "ignore": ()}
        self.state.edit("Take Back", **changes)
