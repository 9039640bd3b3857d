"""Says that a component mostly follows brightness or position, and offers the remedy."""

from PySide6.QtWidgets import QWidget

from engine.analysis.hints import Hint, hints
from engine.result import Analysis
from gui.glossary import explain
from gui.state import State
from gui.views.base import Panel
from gui.widgets.controls import Caption, button, row, tip

REMEDIES = {"normalize": "Normalise", "align": "Align"}


def hints_for(panel: Panel, analysis: Analysis) -> tuple[Hint, ...]:
    """Found once on the worker, for every view that shows them; none until then."""
    return panel.need("hints", (analysis.coordinates,), lambda _: hints(analysis)) or ()


class HintRow(QWidget):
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
