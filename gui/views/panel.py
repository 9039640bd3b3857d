"""The base class of all views. It handles redrawing, background results, messages and export."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar
from weakref import ref

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea, QLayout, QStackedLayout, QWidget

from engine.analysis.options import View
from engine.analysis.tool import MakeOutput, Tool, computes_nothing
from engine.core.cache import CacheKey
from engine.core.outputs import Table
from engine.core.progress import Progress
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.methods.model import Model
from engine.pipeline.result import Analysis
from gui.canvas.chart import Chart, ChartGrid
from gui.canvas.legend_list import LegendList
from gui.canvas.plot_area import ARROWS
from gui.canvas.plot_canvas import Canvas
from gui.canvas.tile_grid import TileGrid
from gui.session.results import CANCELLED
from gui.session.scheduler import InputBlock, ScheduledWidget
from gui.session.state import LARGE_SET_SAMPLES, State
from gui.theme import Role
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import Part, button, column, label, row

T = TypeVar("T")


@dataclass(frozen=True)
class ExportableFigure:
    """The figure and the table that a view can export. The two functions run on a worker thread."""

    name: str  # The suggested file name, without an extension.
    # Makes the drawing. It is None for a view that shows only a table.
    describe: Callable[[FigureOptions | None], Drawing] | None
    # Makes the table of numbers, which can be exported instead of the figure.
    table: Callable[[], Table] | None
    # The values of k at which the view shows reconstructions, or None if the figure offers no choice of k.
    ks: tuple[str, ...] | None = None


def _make_styled_drawing[T](
    make: MakeOutput[T, Drawing], analysis: Analysis, view: View, result: T, options: FigureOptions | None
) -> Drawing:
    return make(analysis, view.with_figure_options(options), result)


class Panel(ScheduledWidget):
    """The base class of views. A change marks a view dirty, and the view is redrawn later if it is visible.

    A view shows a figure or table of its `tool`, and adds controls and mouse handling. Showing the same
    drawing again is cheap, so a view need not check what has changed.

    A view receives input only after it has drawn the current analysis. While it shows a message, only the
    controls passed to `add_permanent_controls` receive input.
    """

    redrawn = Signal(bool)  # Emitted after each redraw. The argument is the property `filled`.

    title: ClassVar[str]
    title_for_tables: ClassVar[str] = ""  # Replaces `title` when the source is a table.
    title_for_embeddings: ClassVar[str] = ""  # Replaces `title` when the features are network embeddings.
    help: ClassVar[str]
    empty: ClassVar[str] = ""  # The message to show while no analysis is open.
    tool: Tool[Any]
    figure_name: str  # The key of the view's figure in `tool.figures`, or "" if the view shows only a table.
    table_name = ""
    optional = False  # An optional view is hidden when its tool does not apply to the analysis.
    # For a large dataset, only one view with this flag computes its result at a time.
    needs_much_memory = False
    chart: Chart
    result: Any = None  # The latest result of `tool`.

    def __init__(self, state: State) -> None:
        super().__init__(autoFillBackground=True, accessibleName=self.title)
        self.setBackgroundRole(Role.Base)
        self.state, self.look, self.select = state, state.shown.look, state.shown.select
        self._needed: set[str] = set()
        self._drawn_from: ref[Model] | None = None
        self._action: Callable[[], object] | None = None
        self.message = label(muted=True, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.remedy = button("", lambda: self._action and self._action())
        self._content = QWidget()
        self._blank = QWidget()
        self._stack = QStackedLayout()
        self._blank.setLayout(column(None, self.message, row(None, self.remedy, None), None))
        self._blank.setContentsMargins(12, 0, 12, 0)
        self._layout = column((self._stack, 1))
        self.setLayout(self._layout)
        self._stack.addWidget(self._blank)
        self._stack.addWidget(self._content)
        state.changed.connect(self.mark_dirty)
        state.shown.changed.connect(self.mark_dirty)
        state.results.arrived.connect(self._arrived)
        self.build()
        self._input = InputBlock(self._content)

    def build(self) -> None:
        """Create the controls and pass them to `arrange`."""
        self.arrange(self.new_chart())

    def follow(self, analysis: Analysis, view: View) -> None:
        """Update the controls before the tool runs. If no result is possible, explain why with `self.say`."""

    def redraw(self, analysis: Analysis, view: View) -> None:
        """Show the tool's figure. This is called only when `result` is available."""
        self.chart.show_drawing(self.drawing(analysis))

    def redraw_without_analysis(self) -> None:
        self.say(f"Analysing {self.state.loading.name}…" if self.state.loading.name else self.empty)

    @property
    def view(self) -> View:
        return self.state.shown.view

    def drawing(self, analysis: Analysis) -> Drawing:
        return self.tool.figures[self.figure_name].make(analysis, self.view, self.result)

    def show_later(self, analysis: Analysis, *inputs: object) -> None:
        """Make a slow figure on a worker thread, and show it when it is ready.

        The figure is reused while `result` and `inputs` are unchanged.
        """
        describe = self.figure(analysis).describe
        if describe and (
            drawing := self.request_own_result((self.result, *inputs), lambda _: describe(None))
        ):
            self.chart.show_drawing(drawing)

    def figure(self, analysis: Analysis) -> ExportableFigure:
        """Return the figure for Copy and Export. This is never called while the view shows a message."""
        arguments, table = (analysis, self.view, self.result), self.tool.tables.get(self.table_name)
        describe = (
            partial(_make_styled_drawing, self.tool.figures[self.figure_name].make, *arguments)
            if self.figure_name
            else None
        )
        return ExportableFigure(
            self.figure_name or self.table_name, describe, partial(table.make, *arguments) if table else None
        )

    def request_figure(self, copy: bool) -> None:
        """Ask the window to copy this view's figure, or to export it if `copy` is false."""
        if self.dirty:
            self.refresh()
        if self.state.analysis and self.filled and (self.figure_name or not copy):
            self.state.figure_wanted.emit(self.figure(self.state.analysis), copy)

    def new_chart(self, **options: Any) -> Chart:
        self.chart = Chart(self.title, **options)
        self.chart.legend.picked.connect(self.select)
        return self.chart

    def new_grid(self, **options: Any) -> ChartGrid:
        grid = ChartGrid(self.title, **options)
        grid.legend.picked.connect(self.select)
        grid.unfinished.connect(self.mark_dirty)
        return grid

    def take_focus(self) -> None:
        """Give the keyboard focus to the view's plot, list or table. A legend has the lowest priority."""
        parts = sorted(self.findChildren(QAbstractScrollArea), key=lambda part: isinstance(part, LegendList))
        next((part for part in parts if part.isVisibleTo(self._content)), self).setFocus(
            Qt.FocusReason.OtherFocusReason
        )

    @property
    def filled(self) -> bool:
        """Whether the view shows its content and not a message."""
        return self._stack.currentWidget() is self._content

    def arrange(self, *parts: Part) -> None:
        layout = column(*parts)
        layout.setContentsMargins(6, 4, 6, 4)
        self._content.setLayout(layout)

    def add_permanent_controls(self, controls: QLayout) -> None:
        """Add controls above the content. They stay visible while the view shows a message."""
        controls.setContentsMargins(6, 4, 6, 0)
        self._layout.insertLayout(0, controls)

    def step_with_arrows(self) -> None:
        """Let the arrow keys change the current sample. This is for views that show one sample at a time."""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.hasFocus() and event.key() in ARROWS and self.state.analysis:
            right, up = ARROWS[event.key()]
            self.state.shown.pick((self.view.selection.current + right - up) % len(self.state.analysis))
        else:
            event.ignore()

    def say(self, message: str, remedy: str = "", action: Callable[[], object] | None = None) -> None:
        """Show a message instead of the content. `remedy` is the text of a button that calls `action`."""
        self._has_message, self._action = True, action
        self.message.setText(message)
        self.remedy.setText(remedy)
        self.remedy.setVisible(bool(remedy))

    def request_result(
        self,
        name: str,
        key: CacheKey,
        work: Callable[[Progress], T],
        waiting: str = "",
        lasting: CacheKey | None = None,
        unhurried: bool = False,
    ) -> T | None:
        """Return a result that a worker computes, or None until it is ready.

        The argument `waiting` is the message to show in the meantime. If it is empty, the previous result is
        returned until the new one is ready (see `live` in `Results.get`).
        """
        self._needed.add(name)
        value = self.state.results.get(name, key, work, not waiting, lasting, unhurried)
        if problem := self.state.results.problem(name):
            self.say(
                problem, "Try Again" if problem == CANCELLED else "", partial(self.state.results.retry, name)
            )
        elif value is None and waiting:
            self.say(waiting)
        return value

    def request_own_result(self, key: CacheKey, work: Callable[[Progress], T]) -> T | None:
        """Request a result that only this view uses, such as its figure.

        The cached result is freed when `self.result` is freed.
        """
        return self.request_result(self.title, key, work)

    def request_tool_result(self, tool: Tool[T], analysis: Analysis, unhurried: bool = False) -> T | None:
        """Return a tool's result, or None until it is ready. Views of the same tool share the result."""
        work: Callable[[Progress], T] = partial(tool.compute, analysis, self.view)
        if self.needs_much_memory and len(analysis) > LARGE_SET_SAMPLES:
            work = self.state.worker.one_at_a_time(work)
        return self.request_result(
            tool.name, tool.inputs(analysis, self.view), work, tool.waiting_text, None, unhurried
        )

    def mark_dirty(self) -> None:
        self.dirty = True
        if self.isVisible():
            self.state.scheduler.add(self)
        else:
            self._release_stale_result()

    def _release_stale_result(self) -> None:
        """Free the data of a large dataset's previous fit. Otherwise hidden widgets keep it in memory."""
        analysis = self.state.analysis
        current = analysis and self._drawn_from and analysis.model is self._drawn_from()
        if self._drawn_from and (self.state.results.suspended or not current):
            self._drawn_from = self.result = None
            self._input.set_blocked(True)
            # Also drop the cache entry that `request_own_result` made. Its key keeps `self.result` in memory.
            self.state.results.forget(self.title)
            for part in self.findChildren(QWidget):
                if isinstance(part, Chart | Canvas | TileGrid | CellTable):
                    part.release_data()

    def showEvent(self, event: QShowEvent) -> None:
        """Keep the view blank until the scheduler redraws it. Painting a whole page at once is too slow."""
        if not event.spontaneous():
            (self._content if self.filled else self._blank).setUpdatesEnabled(False)
            self.state.scheduler.guard_input()
            self.mark_dirty()

    def refresh(self) -> None:
        self.dirty = self._has_message = False
        if (analysis := self.state.analysis) is None:
            self.redraw_without_analysis()
        elif self.optional and not self.tool.applies_to(analysis):
            self.say("")
        else:
            self.follow(analysis, self.view)
            if not self._has_message and self._has_result(analysis):
                self._drawn_from = ref(analysis.model) if len(analysis) > LARGE_SET_SAMPLES else None
                self.redraw(analysis, self.view)
        if self._has_message:
            self._release_stale_result()
        self._stack.setCurrentWidget(self._blank if self._has_message else self._content)
        self._input.set_blocked(self._has_message)
        for page in (self._blank, self._content):
            page.setUpdatesEnabled(True)
        self.redrawn.emit(self.filled)

    def _has_result(self, analysis: Analysis) -> bool:
        # If the result is optional, draw the view even if the job is unfinished or was cancelled.
        if self.tool.optional_result:
            self._needed.add(self.tool.name)
            work, key = partial(self.tool.compute, analysis, self.view), self.tool.inputs(analysis, self.view)
            self.result = self.state.results.last_result(self.tool.name, key)
            # Clustering runs first, because the dendrogram cannot be drawn without it.
            if not self.state.worker.running("tree"):
                self.result = self.state.results.get(self.tool.name, key, work, lasting=key, unhurried=True)
        elif not computes_nothing(self.tool):
            self.result = self.request_tool_result(self.tool, analysis)
            if not self._has_message and (self.result is None or self.tool.empty_reason(self.result)):
                self.say("Working…" if self.result is None else self.tool.empty_reason(self.result))
        return not self._has_message

    def _arrived(self, name: str) -> None:
        if name in self._needed:
            self.mark_dirty()
