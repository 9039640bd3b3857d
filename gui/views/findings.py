"""Outliers, suspect labels and duplicates, each a ranked list that is linked to the selection."""

from functools import partial

import numpy as np

from engine.analysis.duplicates import Duplicates, find_duplicates
from engine.analysis.outliers import Outliers, find_outliers
from engine.analysis.suspects import Suspects, find_suspects
from engine.dataset import Array
from engine.display.samples import coloring
from engine.export.results.findings import (
    duplicates_figure,
    duplicates_table,
    outliers_figure,
    outliers_table,
    residual_figure,
    suspects_figure,
    suspects_table,
)
from engine.result import Analysis
from gui.glossary import explain
from gui.keys import worded
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.coloring import coloring_key
from gui.widgets.controls import Caption, button, row
from gui.widgets.point_plot import PointPlot
from gui.widgets.sample_tiles import SampleTiles


def _outliers(panel: Panel, analysis: Analysis) -> Outliers | None:
    key = analysis.model, analysis.k
    found = panel.need("outliers", key, partial(find_outliers, analysis), "Looking for outliers…")
    if found and found.reason:
        panel.say(found.reason)
        return None
    return found


class InfluenceView(Panel):
    title = "Residual against T²"
    help = explain("Residual", "Hotelling's T²")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot = PointPlot(state, self.title)
        self.plot.name_axes("Hotelling's T²", "Residual (RMSE)")
        self.plot.refit.connect(self.plot.fit)
        self._found: Outliers | None = None
        self.arrange(self.plot)

    def redraw(self, analysis: Analysis) -> None:
        found = self._found = _outliers(self, analysis)
        if found is None:
            return
        if moved := self.differs("points", found):
            self._points = np.empty((2, len(analysis)))
            self._points[:, found.samples] = found.t2, found.residuals
            self._x, self._y = self._points
        if self.differs("colors", *coloring_key(analysis, self.state.view.color_by)):
            self._coloring = coloring(analysis, self.state.view.color_by)
        self.plot.show_points(analysis, self._x, self._y, self._coloring)
        if moved:
            self.plot.fit()

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._found is not None
        plot = partial(residual_figure, analysis, self.state.full_view(), self._found)
        return Figure("residual_t2", plot, partial(outliers_table, analysis, self._found))


class _RankedList(Panel):
    lines = 2

    def __init__(self, state: State, action: str, help: str) -> None:
        super().__init__(state)
        self.tiles, self.note = SampleTiles(state, self.title, 68, self.lines), Caption()
        self.action = button(action, self.act, help)
        self.arrange(self.note, (self.tiles, 1), row(self.action, None))

    def act(self) -> None:
        raise NotImplementedError


class OutliersView(_RankedList):
    title = "Outliers"
    help = (
        "Every sample, the least like the rest first, by its residual and its T². "
        "Each has its rank, and how far it stands out."
    )

    def __init__(self, state: State) -> None:
        super().__init__(
            state,
            "Exclude and Refit",
            worded("Leave the selected samples out and fit again (Del). Undo brings them back."),
        )
        self._found: Outliers | None = None

    def redraw(self, analysis: Analysis) -> None:
        if found := _outliers(self, analysis):
            self._found = found
            self.note.say("The most unusual first")
            self.tiles.show_samples(
                analysis, found.samples, lambda place: f"{place + 1:,}: {found.scores[place]:.1f}"
            )
            self.action.setEnabled(len(self.state.selection.samples) > 0)

    def act(self) -> None:
        self.state.exclude(self.state.selection.samples)

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._found is not None
        return Figure(
            "outliers",
            partial(outliers_figure, analysis, self._found),
            partial(outliers_table, analysis, self._found),
        )


class SuspectsView(_RankedList):
    title = "Suspect labels"
    lines = 3
    help = (
        "Samples whose neighbours belong to another class, the surest first, with the class that they "
        "suggest."
    )

    def __init__(self, state: State) -> None:
        super().__init__(
            state, "Accept Suggestion", "Give the selected samples their suggested class. It can be undone."
        )
        self._found: Suspects | None = None

    def redraw(self, analysis: Analysis) -> None:
        key = analysis.model, analysis.k, analysis.settings.distance, analysis.classes
        found = self._found = self.need(
            "suspects", key, partial(find_suspects, analysis), "Checking the labels…"
        )
        if found is None:
            return
        if not len(found.samples):
            self.say(found.reason or "No label looks wrong.")
            return
        classes = analysis.classes
        self.note.say(f"{analysis.counted(len(found.samples))}, the surest first")
        self.tiles.show_samples(
            analysis,
            found.samples,
            lambda place: (
                f"{classes.name_of(found.samples[place])}\n→ {classes.names[found.suggested[place]]}"
            ),
        )
        self.action.setEnabled(bool(self.state.selection.mask[found.samples].any()))

    def act(self) -> None:
        if (found := self._found) and (analysis := self.state.analysis):
            chosen = self.state.selection.mask[found.samples]
            names = [analysis.classes.names[code] for code in found.suggested[chosen]]
            self.state.set_classes(
                "Accept Suggestion", dict(zip(analysis.files(found.samples[chosen]), names, strict=True))
            )

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._found is not None
        return Figure(
            "suspects",
            partial(suspects_figure, analysis, self._found),
            partial(suspects_table, analysis, self._found),
        )


class DuplicatesView(_RankedList):
    title = "Duplicates"
    help = (
        "Exact copies, and recompressed or resized ones, confirmed on the pixels. Each group stands together."
    )

    def __init__(self, state: State) -> None:
        super().__init__(
            state, "Exclude the Copies", "Keep the first of each group and fit again. It can be undone."
        )
        self._found: Duplicates | None = None
        self._order: Array = np.empty(0, int)

    def redraw(self, analysis: Analysis) -> None:
        key = analysis.dataset, analysis.rows
        found = self._found = self.need(
            "duplicates", key, partial(find_duplicates, analysis), "Looking for copies…"
        )
        if found is None:
            return
        if not found.groups:
            self.say(found.reason or f"No {analysis.noun} is a copy of another.")
            return
        if self.differs("order", found):
            self._order = np.concatenate([group.samples for group in found.groups])
            self._groups = np.repeat(
                np.arange(len(found.groups)), [len(group.samples) for group in found.groups]
            )
        groups = self._groups
        self.note.say(
            f"{analysis.counted(len(groups))} in {len(found.groups):,} group{'s' * (len(found.groups) > 1)}"
        )
        self.tiles.show_samples(
            analysis,
            self._order,
            lambda place: f"{groups[place] + 1}: {'exact' if found.groups[groups[place]].exact else 'near'}",
        )

    def act(self) -> None:
        if self._found:
            self.state.exclude(np.concatenate([group.samples[1:] for group in self._found.groups]))

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._found is not None
        return Figure(
            "duplicates",
            partial(duplicates_figure, analysis, self._found),
            partial(duplicates_table, analysis, self._found),
        )
