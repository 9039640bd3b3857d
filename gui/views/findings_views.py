"""Outliers, suspect labels and duplicates, each a ranked list that is linked to the selection."""

from typing import ClassVar

import numpy as np

from engine.analysis import duplicates, outliers, suspects
from engine.analysis.view import View
from engine.core.names import counted
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.keys import worded
from gui.linked.picking import Picking
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import Caption, button, row


class InfluenceView(Panel):
    title = "Residual against T²"
    help = explain("Residual", "Hotelling's T²")
    tool, figure_name, table_name = outliers.TOOL, "residuals", "outliers"

    def build(self) -> None:
        self.plot = self.new_chart(zoom=(True, True), strokes=True).canvas
        self.picking = Picking(self.plot, self.state)
        self.arrange(self.chart)


class _RankedList(Panel):
    lines = 2
    action_text: ClassVar[tuple[str, str]]  # of its button, and the help for that

    def build(self) -> None:
        self.tiles, self.note = SampleList(self.state, self.title, 68, self.lines), Caption()
        self.action = button(self.action_text[0], self.act, worded(self.action_text[1]))
        self.arrange(self.note, (self.tiles, 1), row(self.action, None))

    def act(self) -> None:
        raise NotImplementedError


class OutliersView(_RankedList):
    title = "Outliers"
    help = (
        "Every sample, the least like the rest first, by its residual and its T². "
        "Each has its rank, and how far it stands out."
    )
    tool, figure_name, table_name = outliers.TOOL, "outliers", "outliers"
    action_text = (
        "Exclude and Refit",
        "Leave the selected samples out and fit again (Del). Undo brings them back.",
    )

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.note.say("The most unusual first")
        self.tiles.show_tiles(outliers.outlier_tiles(analysis, view, self.result))
        self.action.setEnabled(len(view.selection.samples) > 0)

    def act(self) -> None:
        self.state.exclude(self.view.selection.samples)


class SuspectsView(_RankedList):
    title = "Suspect labels"
    help = (
        "Samples whose neighbours belong to another class, the surest first, with the class that they "
        "suggest."
    )
    tool, figure_name, table_name, lines = suspects.TOOL, "suspects", "suspects", 3
    action_text = "Accept Suggestion", "Give the selected samples their suggested class. It can be undone."
    result: suspects.Suspects

    def redraw(self, analysis: Analysis, view: View) -> None:
        if not len(self.result.samples):
            self.say("No label looks wrong.")
        self.note.say(f"{analysis.counted(len(self.result.samples))}, the surest first")
        self.tiles.show_tiles(suspects.suspect_tiles(analysis, view, self.result))
        self.action.setEnabled(bool(np.isin(self.result.samples, view.selection.samples).any()))

    def act(self) -> None:
        analysis, chosen = self.state.ahead, np.isin(self.result.samples, self.view.selection.samples)
        files, names = analysis.files(self.result.samples[chosen]), analysis.classes.names
        suggested = (names[code] for code in self.result.suggested[chosen])
        self.state.set_classes("Accept Suggestion", dict(zip(files, suggested, strict=True)))


class DuplicatesView(_RankedList):
    title = "Duplicates"
    help = (
        "Exact copies, and recompressed or resized ones, confirmed on the pixels. Each group stands together."
    )
    tool, figure_name, table_name = duplicates.TOOL, "duplicates", "duplicates"
    action_text = "Exclude the Copies", "Keep the first of each group and fit again. It can be undone."
    result: duplicates.Duplicates

    def redraw(self, analysis: Analysis, view: View) -> None:
        if not self.result.groups:
            self.say(f"No {analysis.noun} is a copy of another.")
        self.tiles.show_tiles(duplicates.duplicate_tiles(analysis, view, self.result))
        self.note.say(f"{analysis.counted(self.tiles.count)} in {counted(len(self.result.groups), 'group')}")

    def act(self) -> None:
        self.state.exclude(np.concatenate([group.samples[1:] for group in self.result.groups]))
