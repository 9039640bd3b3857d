"""The choice of what colours the samples."""

from engine.result import Analysis
from gui.state import State
from gui.widgets.controls import Choice


class ColorChoice(Choice):
    def __init__(self, state: State) -> None:
        super().__init__("Colour the samples", lambda name: state.look(color_by=name), width=9)
        self._state = state

    def follow(self, analysis: Analysis) -> None:
        classes = [("class", "By class")] if analysis.has_classes else []
        extras = [(f"extra:{name}", f"By {name}") for name in analysis.labels.extras]
        self.offer([*classes, ("cluster", "By cluster"), *extras], self._state.view.color_by)


def coloring_key(analysis: Analysis, color_by: str) -> tuple[object, ...]:
    """What a colouring depends on, so that moving k redraws no points that are coloured by class."""
    by_cluster = color_by == "cluster" or not analysis.has_classes
    return color_by, analysis.classes, analysis.clustering if by_cluster else None
