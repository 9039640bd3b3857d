"""What every view inherits: late redrawing, the empty state, and its figure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea, QLayout, QStackedLayout, QWidget

from engine.export.figures import Drawing, describe
from engine.export.spreadsheet import Table
from engine.progress import Progress
from engine.result import Analysis
from gui.results import CANCELLED, Key, same_key
from gui.state import State
from gui.theme import Role
from gui.widgets.controls import Part, button, column, label, row
from gui.widgets.plot import ARROWS

T = TypeVar("T")


@dataclass(frozen=True)
class Figure:
    """What a view would export now. The two functions run on the worker."""

    name: str  # of the file, without its ending
    describe: Callable[[], Drawing]
    table: Callable[[], Table] | None = None  # its numbers, which can be exported in its place


class Panel(QWidget):
    """A change marks a view dirty. It redraws once, later, and only if it is visible."""

    redrawn = Signal(bool)  # whether it is filled

    title: ClassVar[str]
    table_title: ClassVar[str] = ""  # if the title does not suit a table
    help: ClassVar[str]
    figure_name: ClassVar[str] = ""  # in engine.export.figures, for a view that draws the analysis alone
    empty: ClassVar[str] = ""

    def __init__(self, state: State) -> None:
        super().__init__(autoFillBackground=True, accessibleName=self.title)
        self.setBackgroundRole(Role.Base)
        self.state = state
        self.dirty = True
        self.renewed = False  # whether the last redraw found anything to do
        self._seen: dict[str, Key] = {}
        self._action: Callable[[], object] | None = None
        self.message = label(muted=True, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.remedy = button("", self._act)
        self._content, self._blank = QWidget(), QWidget()
        self._blank.setLayout(column(None, self.message, row(None, self.remedy, None), None))
        self._blank.setContentsMargins(12, 0, 12, 0)
        self._stack = QStackedLayout()
        self._layout = column((self._stack, 1))
        self.setLayout(self._layout)
        self._stack.addWidget(self._blank)
        self._stack.addWidget(self._content)
        state.changed.connect(self.mark_dirty)

    def redraw(self, analysis: Analysis) -> None:
        """Bring the view up to date, doing only what `differs`. To show a message instead, call `say`."""
        raise NotImplementedError

    def redraw_without_analysis(self) -> None:
        self.say(f"Analysing {self.state.opening}…" if self.state.opening else self.empty)

    def figure(self, analysis: Analysis) -> Figure | None:
        """Called only while the view is filled."""
        return self.own_figure(analysis)

    def own_figure(self, analysis: Analysis, table: Callable[[], Table] | None = None) -> Figure:
        return Figure(
            self.figure_name, partial(describe, self.figure_name, analysis, self.state.full_view()), table
        )

    def want_figure(self, copy: bool) -> None:
        if self.dirty:
            self.refresh()
        if self.state.analysis and self.filled and (figure := self.figure(self.state.analysis)):
            self.state.figure_wanted.emit(figure, copy)

    def take_focus(self) -> None:
        """To the part that the arrow keys move in."""
        parts = self.findChildren(QAbstractScrollArea)
        next((part for part in parts if part.isVisibleTo(self._content)), self).setFocus(
            Qt.FocusReason.OtherFocusReason
        )

    @property
    def filled(self) -> bool:
        return self._stack.currentWidget() is self._content

    def arrange(self, *parts: Part) -> None:
        layout = column(*parts)
        layout.setContentsMargins(6, 4, 6, 4)
        self._content.setLayout(layout)

    def keep_above(self, controls: QLayout) -> None:
        """Controls that stay while the view shows a message."""
        controls.setContentsMargins(6, 4, 6, 0)
        self._layout.insertLayout(0, controls)

    def step_with_arrows(self) -> None:
        """For a view of the current sample alone: the arrow keys move to the next."""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in ARROWS and self.state.analysis:
            right, up = ARROWS[event.key()]
            self.state.pick((self.state.selection.current + right - up) % len(self.state.analysis))
        else:
            event.ignore()

    def differs(self, name: str, *key: object) -> bool:
        """Whether these things have changed since this name was last asked about."""
        changed = not same_key(self._seen.get(name), key)
        self._seen[name], self.renewed = key, self.renewed or changed
        return changed

    def say(self, message: str, remedy: str = "", action: Callable[[], object] | None = None) -> None:
        self._said, self._action = True, action
        self.message.setText(message)
        self.remedy.setText(remedy)
        self.remedy.setVisible(bool(remedy))

    def need(self, name: str, key: Key, work: Callable[[Progress], T], waiting: str = "") -> T | None:
        """A result from the worker. Until it is there the view says `waiting`; without that it is live."""
        value = self.state.results.get(name, key, work, live=not waiting)
        if problem := self.state.results.problem(name):
            self.say(problem, "Try Again" if problem == CANCELLED else "", partial(self._retry, name))
        elif value is None and waiting:
            self.say(waiting)
        return value

    def mark_dirty(self) -> None:
        self.dirty = True
        if self.isVisible():
            self.state.redraws.add(self)

    def showEvent(self, event: QShowEvent) -> None:
        if self.dirty:
            self.refresh()

    def refresh(self) -> None:
        self.dirty = self._said = self.renewed = False
        if self.state.analysis is None:
            self.redraw_without_analysis()
        else:
            self.redraw(self.state.analysis)
        self._stack.setCurrentWidget(self._blank if self._said else self._content)
        self.redrawn.emit(self.filled)

    def _retry(self, name: str) -> None:
        self.state.results.forget(name)
        self.state.changed.emit()

    def _act(self) -> None:
        if self._action:
            self._action()
