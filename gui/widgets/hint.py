"""Says that a component mostly follows brightness or position, and offers the remedy."""

from PySide6.QtWidgets import QWidget

from engine.analysis.hints import Hint
from gui.glossary import explain
from gui.state import State
from gui.widgets.controls import Caption, button, row, tip

REMEDIES = {"normalize": "Normalise", "align": "Align"}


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
