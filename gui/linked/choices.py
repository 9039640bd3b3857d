"""Controls that several views use."""

from typing import Any

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from engine.analysis.guidance.confounds import ConfoundHint
from engine.analysis.options import View
from engine.analysis.plotting.coloring import find_chosen_column, informative_columns
from engine.analysis.statistics.parallel_analysis import NoiseFloor
from engine.core.phrases import format_percent
from engine.core.setting_types import Rank
from engine.pipeline.result import Analysis
from engine.settings import Settings, distances_for
from gui.glossary import explain
from gui.session.state import State
from gui.widgets.controls import Choice, Note, button, format_tooltip, row

REMEDIES = {"normalize": "Normalise", "align": "Align", "scale": "Scale"}
_COLORS = ("red", "green", "blue")


class ColorChoice(Choice):
    def __init__(self, state: State) -> None:
        super().__init__("Colour the samples", lambda name: state.shown.look(color_by=name), width=9)

    def follow(self, analysis: Analysis, view: View) -> None:
        classes = [("class", "By class")] if analysis.has_classes else []
        named = view.color_by.removeprefix("extra:")
        chosen = [named] if find_chosen_column(analysis, view.color_by) else []
        titles = dict.fromkeys([*informative_columns(analysis), *chosen])
        columns = [(f"extra:{title}", f"By {title}") for title in titles]
        self.set_items([*classes, ("cluster", "By cluster"), *columns], view.color_by)


class DistanceChoice(Choice):
    def __init__(self, state: State) -> None:
        super().__init__("Distance", lambda name: state.apply(distance=name), explain("Distance"))
        self.hide()

    def follow(self, settings: Settings) -> None:
        self.set_items(
            ((name, name.capitalize()) for name in distances_for(settings.method)), settings.distance
        )
        self.setVisible(self.count() > 1)


class HintRow(QWidget):
    """A hint that a component probably measures an unwanted effect (a confound).

    The hint's button corrects the confound. If no correction is possible, the button colours the samples by
    the confound.
    """

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._hint = state, ConfoundHint(0, "", 0, "", "")
        self.text, self.cure = Note(), button("", self._act)
        self.text.set_emphasised()
        self.setLayout(row((self.text, 1), self.cure))
        self.hide()

    def show_hint(self, hint: ConfoundHint | None) -> None:
        self.setVisible(hint is not None)
        if hint:
            self._hint, remedy = hint, REMEDIES.get(hint.remedy)
            tooltip = f"That explains {format_percent(hint.share)} of its variance." if hint.cause else ""
            self.text.show_text(hint.text, tooltip)
            self.cure.setText(remedy or "Show")
            self.cure.setToolTip(
                format_tooltip(explain(remedy) if remedy else f"Colour the samples by {hint.cause}.")
            )

    def _act(self) -> None:
        if self._hint.remedy:
            self._state.apply(**{self._hint.remedy: True})
        else:
            self._state.shown.look(color_by=f"extra:{self._hint.cause}")


class ChannelChoice(Choice):
    def __init__(self, state: State) -> None:
        help = "The channel that pictures show. All of them are analysed."
        super().__init__("Channel", lambda number: state.apply(channel=number), help, width=7)
        self.hide()

    def follow(self, analysis: Analysis, settings: Settings) -> None:
        self.set_items([(None, "Merged"), *enumerate(analysis.dataset.bands or _COLORS, 1)], settings.channel)
        self.setVisible(bool(analysis.dataset.bands or settings.channel))


class SearchBox(QLineEdit):
    def __init__(self, state: State) -> None:
        super().__init__(placeholderText="Search by name", clearButtonEnabled=True)
        self.setAccessibleName("Search by name")
        self.textEdited.connect(lambda text: state.shown.look(search=text))

    def follow(self, view: View) -> None:
        if self.text() != view.search:
            self.setText(view.search)


class NoiseFloorButton(QPushButton):
    """A button that sets k to the number of components above the noise floor."""

    def __init__(self, state: State) -> None:
        super().__init__(autoDefault=False)
        self._count = 0
        self.setToolTip(format_tooltip(explain("Noise floor")))
        self.clicked.connect(lambda: state.apply(k=self._count))

    def follow(self, floor: NoiseFloor | None, k: Rank) -> None:
        self._count = floor.count if floor else 0
        self.setVisible(floor is None or not floor.reason)
        self.setEnabled(self._count not in (0, k[-1]))
        known = f"Keep the {self._count:,} Above Noise" if self._count else "All Within Noise"
        self.setText(known if floor else "Noise Floor…")


class ColumnChoice(Choice):
    """A drop-down list of the columns that can group the samples."""

    def follow(self, analysis: Analysis, chosen: str, first: list[tuple[Any, str]], text: str) -> None:
        titles = [
            title
            for title in informative_columns(analysis)
            if analysis.all_columns[title].names or title == chosen
        ]
        self.set_items([*first, *((title, text.format(title)) for title in titles)], chosen)
