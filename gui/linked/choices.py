"""Controls that several views have."""

from PySide6.QtWidgets import QWidget

from engine.analysis.hints import Hint
from engine.analysis.view import View
from engine.pipeline.result import Analysis
from engine.settings import Settings, distances_for
from gui.glossary import explain
from gui.session.state import State
from gui.widgets.controls import Caption, Choice, button, row, tip

REMEDIES = {"normalize": "Normalise", "align": "Align"}


class ColorChoice(Choice):
    def __init__(self, state: State) -> None:
        super().__init__("Colour the samples", lambda name: state.shown.look(color_by=name), width=9)

    def follow(self, analysis: Analysis, view: View) -> None:
        classes = [("class", "By class")] if analysis.has_classes else []
        extras = [(f"extra:{name}", f"By {name}") for name in analysis.labels.extras]
        self.offer([*classes, ("cluster", "By cluster"), *extras], view.color_by)


class DistanceChoice(Choice):
    def __init__(self, state: State) -> None:
        super().__init__("Distance", lambda name: state.apply(distance=name), explain("Distance"))
        self.hide()

    def follow(self, settings: Settings) -> None:
        self.offer(((name, name.capitalize()) for name in distances_for(settings.method)), settings.distance)
        self.setVisible(self.count() > 1)


class HintRow(QWidget):
    """Says that a component mostly follows brightness or position, and offers the remedy."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._remedy = ""
        self.text, self.cure = Caption(muted=False), button("", lambda: state.apply(**{self._remedy: True}))
        self.setLayout(row((self.text, 1), self.cure))
        self.hide()

    def show_hint(self, hint: Hint | None) -> None:
        self.setVisible(hint is not None)
        if hint:
            self._remedy = hint.remedy
            self.text.say(hint.text, f"That explains {hint.share:.0%} of its variance.")
            self.cure.setText(REMEDIES[hint.remedy])
            self.cure.setToolTip(tip(explain(REMEDIES[hint.remedy])))
