"""The overview above the six main panels. It summarises the analysis and suggests a next step."""

from functools import partial

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QShowEvent

from engine.analysis.guidance.overview import TOOL
from gui.session.scheduler import InputBlock, ScheduledWidget
from gui.session.state import State
from gui.widgets.controls import button, icon_button, label, row

NEXT_STEP_TITLES = {
    "recipes": "Try Recipes…",
    "time courses": "Time Courses",
    "recognition": "Recognition",
    "axes": "Axes",
    "build-up": "Build-up",
    "component": "One Component",
}


class OverviewStrip(ScheduledWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._next, self.text = state, "", label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(100)
        self.next = button("", self._open_next_step)
        self.tour = button(
            "Take the Tour", partial(state.action_wanted.emit, "tour"), "A minute's guided tour"
        )
        self.tour.clicked.connect(self.tour.hide)
        hide = icon_button(
            "close",
            "Hide these sentences; View brings them back",
            partial(state.action_wanted.emit, "overview"),
        )
        self.setLayout(row((self.text, 1), self.next, self.tour, hide))
        self.setContentsMargins(8, 2, 4, 2)
        self.next.hide()
        self._next_input = InputBlock(self.next)
        self.tour.setVisible(not QSettings().value("toured", False, bool))
        if not QSettings().value("overview", True, bool):
            self.hide()
        state.changed.connect(self._mark_dirty)
        state.results.arrived.connect(self._arrived)

    def toggle(self) -> None:
        QSettings().setValue("overview", self.isHidden())
        self.setVisible(self.isHidden())

    def showEvent(self, event: QShowEvent) -> None:
        self._state.scheduler.guard_input()
        self._mark_dirty()

    def refresh(self) -> None:
        self.dirty, overview, view = False, None, self._state.shown.view
        if analysis := self._state.analysis:
            work = partial(TOOL.compute, analysis, view)
            overview = self._state.results.get(
                TOOL.name, TOOL.inputs(analysis, view), work, live=True, unhurried=True
            )
        # The text is always at least two lines high, so that the panels do not move while k is dragged.
        self.text.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.text.setText(overview.text if overview else "")
        self._next = overview.next_step if overview else ""
        self.next.setText(NEXT_STEP_TITLES.get(self._next, ""))
        self.next.setVisible(bool(overview))
        self._next_input.set_blocked(not overview)
        self.tour.setEnabled(analysis is not None)

    def _open_next_step(self) -> None:
        if self._next == "recipes":
            self._state.action_wanted.emit("recipes")
        else:
            self._state.page_wanted.emit(NEXT_STEP_TITLES[self._next])

    def _mark_dirty(self) -> None:
        self.dirty = True
        self._state.scheduler.add(self)

    def _arrived(self, name: str) -> None:
        if name == TOOL.name:
            self._mark_dirty()
