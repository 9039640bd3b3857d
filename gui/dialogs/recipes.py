"""Shows the recipes side by side, each with its held-out accuracy and a button that applies it.

A recipe is a named combination of preparation and feature settings.
"""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from engine.analysis.guidance.recipe_comparison import (
    RECIPES,
    Recipe,
    RecipeTrial,
    describe_trial,
    try_recipe,
)
from engine.features.network import weights
from engine.pipeline.result import Analysis
from gui.dialogs.forms import Dialog
from gui.dialogs.network import with_network
from gui.session.state import State
from gui.widgets.controls import Note, button, column, label, row, with_properties

RECIPES_JOB = "recipes"


class RecipesDialog(Dialog):
    """A dialog that tests the recipes one by one. The user can apply a recipe before all tests finish."""

    def __init__(self, parent: QWidget, state: State, analysis: Analysis) -> None:
        super().__init__(parent, "Try Other Recipes")
        self._state, self._analysis, self._window, grid = state, analysis, parent, QGridLayout()
        self.bars = [
            with_properties(QProgressBar(textVisible=False), maximumHeight=12, minimumWidth=130)
            for _ in RECIPES
        ]
        self.results, self.remarks = (
            [label("Waiting…", muted=True) for _ in RECIPES],
            [Note() for _ in RECIPES],
        )
        self.buttons = [button("Apply", partial(self._apply, recipe)) for recipe in RECIPES]
        for line, recipe in enumerate(RECIPES):
            self.remarks[line].show_text(recipe.best_for)
            self.results[line].setMinimumWidth(self.fontMetrics().horizontalAdvance("100% (100% to 100%)"))
            grid.addLayout(column(label(recipe.title), self.remarks[line]), line, 0)
            for place, part in enumerate((self.bars[line], self.results[line], self.buttons[line]), 1):
                grid.addWidget(part, line, place)
            self.bars[line].hide()
            self.buttons[line].setAccessibleName(f"Apply {recipe.title}")
            if recipe.is_applied_in(state.settings):
                with_properties(self.buttons[line], text="In Use", enabled=False)
        grid.setColumnStretch(0, 1)
        grid.setColumnMinimumWidth(0, 300)
        grid.setSpacing(10)
        self.fetch = button(f"&Try the Network Too ({weights.SIZE_TEXT})…", self._fetch)
        self.fetch.setHidden(weights.is_installed())
        self.arrange(
            label(describe_trial(analysis), wrap=True),
            grid,
            row(self.fetch, None, button("Close", self.reject)),
        )
        self.resize(700, 360)
        self.finished.connect(self._stop)
        self._try(0)

    def _try(self, line: int) -> None:
        if line < len(RECIPES):
            self.results[line].setText("Trying…")
            work = partial(try_recipe, self._analysis, RECIPES[line])
            self._state.worker.submit(
                RECIPES_JOB, work, partial(self._show, line), partial(self._failed, line)
            )

    def _show(self, line: int, tried: RecipeTrial) -> None:
        self.results[line].setText(tried.text)
        self.results[line].setForegroundRole(self.foregroundRole())
        self.remarks[line].show_text(
            f"{tried.recipe.best_for}. {tried.remark}" if tried.remark else tried.recipe.best_for
        )
        self.bars[line].setVisible(bool(tried.n_tested))
        self.bars[line].setValue(round(100 * tried.accuracy) if tried.n_tested else 0)
        self._try(line + 1)

    def _failed(self, line: int, message: str | None) -> None:
        self._show(line, RecipeTrial(RECIPES[line], remark=message or "Cancelled."))

    def _stop(self) -> None:
        self._state.worker.drop(RECIPES_JOB)

    def _fetch(self) -> None:
        self.reject()
        with_network(self._window, self._state, partial(self._state.action_wanted.emit, "recipes"))

    def _apply(self, recipe: Recipe) -> None:
        state = self._state
        apply = partial(state.edit, f"Recipe {recipe.title}", **recipe.changes_for(state.settings))
        self.accept()
        with_network(self._window, state, apply) if recipe.lacks_network else apply()
