"""The line under the toolbar that lists the steps of the analysis (the recipe).

Clicking a step opens its controls, and clicking its cross removes the step.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from engine.analysis.plotting.recipe_summary import RecipeStep, list_recipe_steps
from gui.session.state import State
from gui.widgets.controls import escape_mnemonics, format_tooltip, icon_button, label, row, with_properties
from gui.widgets.flow import FlowLayout

# The controls for these settings are in the Import Settings dialog.
IMPORT_DIALOG_SETTINGS = {"size", "color", "fit"}


class Chip(QWidget):
    """The buttons for one step of the recipe.

    These widgets are reused instead of rebuilt, because a step's text changes every time that k changes.
    """

    def __init__(
        self, first: bool, opened: Callable[[RecipeStep], None], removed: Callable[[RecipeStep], None]
    ) -> None:
        super().__init__()
        self.step, self.name = RecipeStep("", ""), with_properties(QToolButton(autoRaise=True), text=" ")
        self.name.clicked.connect(lambda: opened(self.step))
        self.remove = with_properties(
            icon_button("close", "Remove", lambda: removed(self.step)), iconSize=QSize(10, 10)
        )
        # The button must not affect the line's height. A change of one pixel would repaint every view.
        self.remove.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        (parts := row(label("" if first else ">  ", muted=True), self.name, self.remove)).setSpacing(0)
        self.setLayout(parts)

    def show_step(self, step: RecipeStep) -> None:
        if step != self.step:
            self.step = step
            with_properties(
                self.name,
                text=escape_mnemonics(step.text) or " ",
                toolTip=format_tooltip(f"Open the controls of: {step.text}"),
            )
            description = "Back to PCA" if "method" in step.removal else f"Remove: {step.text}"
            description = "Let the threshold choose k" if "k" in step.removal else description
            with_properties(
                self.remove,
                toolTip=format_tooltip(description),
                accessibleName=description,
                visible=bool(step.removal),
            )


class RecipeLine(QWidget):
    def __init__(self, state: State, choose_method: Callable[[], None]) -> None:
        super().__init__(accessibleName="Recipe")
        self.setObjectName("recipe")
        self._state, self._choose_method, self._flow = state, choose_method, FlowLayout()
        self.chips: list[Chip] = []
        self._flow.setContentsMargins(6, 1, 6, 1)
        self.setLayout(self._flow)
        self._add()  # Start with one empty `Chip`, so that the line already has its full height.
        state.changed.connect(self._follow)

    @property
    def text(self) -> str:
        return " > ".join(chip.step.text for chip in self.chips if not chip.isHidden())

    def _add(self) -> None:
        self.chips.append(Chip(not self.chips, self._open, self._remove))
        self._flow.addWidget(self.chips[-1])
        self.chips[-1].remove.hide()
        for before, after in pairwise(part for chip in self.chips for part in (chip.name, chip.remove)):
            self.setTabOrder(before, after)

    def _follow(self) -> None:
        steps = list_recipe_steps(self._state.analysis) if self._state.analysis else [RecipeStep("", "")]
        self.setEnabled(self._state.ready)
        while len(self.chips) < len(steps):
            self._add()
        for index, chip in enumerate(self.chips):
            chip.setVisible(index < len(steps))
            if index < len(steps):
                chip.show_step(steps[index])

    def _remove(self, step: RecipeStep) -> None:
        self._state.edit(f"Remove {step.text}", **step.removal)

    def _open(self, step: RecipeStep) -> None:
        state, setting = self._state, next(iter(step.removal), "")
        show, act = state.page_wanted.emit, state.action_wanted.emit
        prepared = step.stage in ("find", "prepare", "extract") and setting != "scale"
        handlers: list[tuple[bool, Callable[[], None]]] = [
            (step.stage == "fit", self._choose_method),
            (setting in IMPORT_DIALOG_SETTINGS, partial(act, "import")),
            (setting in ("classes", "where", "limit"), partial(act, "subset")),
            (setting == "skip", partial(act, "panel_5")),
            (prepared, partial(show, "Prepare")),
        ]
        next((handler for applies, handler in handlers if applies), partial(show, "Source"))()
