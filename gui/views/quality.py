"""Outliers, possible label errors and duplicates, as ranked lists that are linked to the selection."""

from typing import ClassVar

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QDoubleSpinBox

from engine.analysis.options import View
from engine.analysis.quality import duplicates, label_errors, outliers
from engine.core.dataset import Array
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.keys import with_platform_keys
from gui.linked.picking import PointPicker
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import MenuKeys, Note, button, format_tooltip, label, row, with_properties


class InfluenceView(Panel):
    title = "Residual against T²"
    help = explain("Residual", "Hotelling's T²")
    tool, figure_name, table_name = outliers.TOOL, "residuals", "outliers"
    needs_much_memory = True

    def build(self) -> None:
        self.plot = self.new_chart(zoom=(True, True), strokes=True).canvas
        self.picking = PointPicker(self.plot, self.state)
        self.arrange(self.chart)


class _RankedList(Panel):
    needs_much_memory = True
    lines = 2
    action_text: ClassVar[tuple[str, str]]  # The text and the tooltip of the list's button.

    def build(self) -> None:
        self.tiles, self.note = SampleList(self.state, self.title, 68, self.lines), Note()
        self.action = button(self.action_text[0], self.act, with_platform_keys(self.action_text[1]))
        self.buttons = row(self.action, None)
        self.arrange(self.note, (self.tiles, 1), self.buttons)

    def act(self) -> None:
        raise NotImplementedError


class OutliersView(_RankedList):
    title = "Outliers"
    help = (
        "Every sample, the least like the rest first, by its residual and its T². "
        "Its score is in robust standard deviations. Those within the cut-off are faint."
    )
    tool, figure_name, table_name = outliers.TOOL, "outliers", "outliers"
    action_text = (
        "Exclude and Refit",
        "Leave the selected samples out and fit again (Del). Undo brings them back.",
    )

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.note.show_text(f"{outliers.summary(analysis, self.result)} The most unusual come first.")
        self.tiles.show_tiles(outliers.outlier_tiles(analysis, view, self.result))
        self.action.setEnabled(len(view.selection.samples) > 0)

    def act(self) -> None:
        self.state.exclude(self.view.selection.samples)


class SuspectsView(_RankedList):
    title = "Suspect labels"
    help = (
        "Samples whose neighbours clearly vote for another class, with that class. "
        "They are listed only as far as such votes are mostly right."
    )
    tool, figure_name, table_name, lines = label_errors.TOOL, "suspects", "suspects", 3
    action_text = "Accept Suggestion", "Give the selected samples their suggested class. It can be undone."
    result: label_errors.LabelErrors

    def redraw(self, analysis: Analysis, view: View) -> None:
        if not len(self.result.samples):
            self.say(f"No clear vote of its neighbours contradicts a label. {self.result.support}")
        count = analysis.format_count(len(self.result.samples))
        self.note.show_text(f"{count}, the clearest vote first. {self.result.support}")
        self.tiles.show_tiles(label_errors.label_error_tiles(analysis, view, self.result))
        self.action.setEnabled(bool(np.isin(self.result.samples, view.selection.samples).any()))

    def act(self) -> None:
        names = self.state.displayed_analysis.classes.names
        chosen = np.isin(self.result.samples, self.view.selection.samples)
        suggested = [names[code] for code in self.result.suggested[chosen].tolist()]
        self.state.set_classes("Accept Suggestion", self.result.samples[chosen], suggested)


class DuplicatesView(_RankedList):
    title = "Duplicates"
    help = "Groups of exact, recompressed or resized copies. The most similar group comes first."
    tool, figure_name, table_name = duplicates.TOOL, "duplicates", "duplicates"
    lines = 3
    action_text = (
        "Exclude the Copies",
        "Keep the first of each group whose members agree in class and split, and fit again.",
    )
    result: duplicates.Duplicates

    def build(self) -> None:
        super().build()
        help = "Exclude the other members of the selected samples' groups, as where they disagree."
        self.keep = button("Keep Selected", lambda: self.state.exclude(self._others), help)
        self.buttons.insertWidget(1, self.keep)
        self.threshold = with_properties(
            QDoubleSpinBox(decimals=3, minimum=0.001, maximum=1, singleStep=0.01),
            accessibleName="Lowest similarity",
            toolTip=format_tooltip(
                "Lower it to see less certain copies. At 1, only exact copies are listed."
            ),
            keyboardTracking=False,
        )
        self.threshold.installEventFilter(MenuKeys(self.threshold))
        self.threshold.valueChanged.connect(lambda value: self.look(duplicate_threshold=round(value, 3)))
        self.add_permanent_controls(row(label("Lowest similarity"), self.threshold, None))

    def follow(self, analysis: Analysis, view: View) -> None:
        self.threshold.setEnabled(analysis.has_images and analysis.has_originals)
        # Set the value only if it differs, because setting it erases what the user is typing.
        if self.threshold.value() != view.duplicate_threshold:
            with QSignalBlocker(self.threshold):
                self.threshold.setValue(view.duplicate_threshold)

    @property
    def _others(self) -> Array:
        return self.result.besides(self.view.selection.samples)

    def redraw(self, analysis: Analysis, view: View) -> None:
        text = duplicates.summary(analysis, self.result, "There, select the one to keep.")
        if not self.result.groups:
            self.say(text)
        self.tiles.show_tiles(duplicates.duplicate_tiles(analysis, view, self.result))
        self.note.show_text(text, self.result.searched)
        self.action.setEnabled(any(not group.spans for group in self.result.groups))
        self.keep.setEnabled(len(self._others) > 0)

    def act(self) -> None:
        self.state.exclude(self.result.spare())
