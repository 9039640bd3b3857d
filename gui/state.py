"""The settings, the current results, the view and the selection. Views subscribe to `changed`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from engine import pipeline
from engine.dataset import Array, Dataset
from engine.display.view import View
from engine.opening import Opened
from engine.progress import Progress
from engine.result import Analysis
from engine.settings import Rank, Settings, overridden
from gui.redraws import Redraws
from gui.results import CANCELLED, Results
from gui.selection import NO_KEYS, Modifiers, Selection
from gui.worker import Worker

SPARE_BYTES = 96 << 20
"""Spent on components beyond k, so that the slider and the gallery find them ready."""
DRAGGED = {"k", "threshold", "clusters"}
QUICK_TREE = 600
"""Up to this many samples the tree takes a frame or two, and follows a drag of k without going blank."""


@dataclass(frozen=True)
class Edit:
    text: str
    before: dict[str, Any]  # fields of Settings
    after: dict[str, Any]


@dataclass(frozen=True)
class History:
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Pair:
    samples: tuple[int, int]
    distance: str  # in words


@dataclass(frozen=True)
class Tools:
    """Choices that the views of one tab share."""

    probe: tuple[float, float] = (0, 0)
    pair: Pair | None = None  # whose distance was clicked
    basis: str = "variance"  # of the comparison
    train_per_class: int | None = None
    confused: tuple[int, int] | None = None  # the cell of the confusion matrix that was clicked
    new_source: str = ""
    new_sample: int = 0


class State(QObject):
    """For the GUI thread only. `settings` are those asked for; `analysis` follows them, or they fall back."""

    changed = Signal()
    opened = Signal(object)  # Opened
    accepted = Signal()  # a change of the settings has worked
    problem = Signal(str)
    figure_wanted = Signal(object, bool)  # a view's Figure, and whether to copy it rather than save it
    menu_wanted = Signal(object)  # the place on screen for the selection's menu
    page_wanted = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worker, self.redraws = Worker(self), Redraws(self)
        self.results = Results(self.worker, self.changed.emit)
        self.analysis: Analysis | None = None
        self.settings = Settings("")
        self.view, self.tools = View(), Tools()
        self.selection = Selection(np.zeros(1, bool))
        self.history = self._accepted_history = History()
        self.opening = ""  # the name of a source that is being opened
        self.preview: Dataset | None = None  # what has been read of it
        self.tree_problem = ""
        self._at_least, self._dragging = 0, False
        self._previews: SimpleQueue[Dataset] = SimpleQueue()
        self._preview_timer = QTimer(self, interval=100)
        self._preview_timer.timeout.connect(self._take_preview)

    @property
    def k(self) -> Rank:
        """What the settings ask for, which a drag shows before the analysis has caught up."""
        assert self.analysis is not None
        if self.settings.method != self.analysis.settings.method:
            return self.analysis.k
        return self.analysis.model.rank(self.settings.threshold, self.settings.k)

    def full_view(self) -> View:
        return replace(
            self.view, selected=tuple(self.selection.samples.tolist()), current=self.selection.current
        )

    def open(self, name: str, work: Callable[..., Opened]) -> None:
        """`work` takes a progress callback, `preview` and `spare_bytes`. What is on screen stays."""
        if self.analysis:
            self.settings, self.history = self.analysis.settings, self._accepted_history
        self.opening, self.preview, self._previews = name, None, SimpleQueue()
        work = partial(work, preview=self._previews.put, spare_bytes=SPARE_BYTES)
        self.worker.submit("analysis", work, self._opened, self._failed)
        self._preview_timer.start()
        self.changed.emit()

    def apply(self, **changes: Any) -> None:
        """Change fields of the settings."""
        if self.analysis is None or self.opening:
            return
        settings = overridden(self.settings, changes)
        if settings == self.settings:
            return
        self.settings, dragged = settings, changes.keys() <= DRAGGED
        # A drag lets the job in hand finish; cancelling it at each step would show nothing until a pause.
        if not (dragged and self._dragging and self.worker.running("analysis")):
            self._analyse(dragged and not self.worker.running("analysis"))
        self.changed.emit()

    def move_k(self, count: int) -> None:
        """For (2D)²PCA this is the number of column axes, and the row axes follow at the same CCR."""
        assert self.analysis is not None
        *rows, columns = self.analysis.model.spectra
        if rows and self.settings.method == "2d2pca":
            reached = 1 if count >= len(columns) else float(columns.ccr[count - 1])
            self.apply(k=(rows[0].count_for(reached), count))
        else:
            self.apply(k=(count,))

    def edit(self, text: str, **changes: Any) -> None:
        """A change of the settings that can be undone."""
        before = {name: getattr(self.settings, name) for name in changes}
        if before != changes and self.analysis and not self.opening:
            self.history = History((*self.history.done, Edit(text, before, changes)))
            self.apply(**changes)

    def undo(self) -> None:
        *done, edit = self.history.done
        self.history = History(tuple(done), (*self.history.undone, edit))
        self.apply(**edit.before)

    def redo(self) -> None:
        *undone, edit = self.history.undone
        self.history = History((*self.history.done, edit), tuple(undone))
        self.apply(**edit.after)

    def set_classes(self, text: str, classes: dict[str, str]) -> None:
        """Give files their classes. A subset that was chosen by class keeps its members."""
        assert self.analysis is not None
        changes: dict[str, Any] = {"class_edits": tuple((dict(self.settings.class_edits) | classes).items())}
        if self.analysis.settings.classes or self.analysis.settings.limit:
            changes |= {"classes": (), "limit": None, "only": tuple(self.analysis.files())}
        self.edit(text, **changes)

    def exclude(self, samples: Array) -> None:
        assert self.analysis is not None
        files = dict.fromkeys((*self.settings.exclude, *self.analysis.files(samples)))
        self.edit(f"Exclude {self.analysis.counted(len(samples))}", exclude=tuple(files))

    def make_components(self, count: int) -> None:
        """Have at least this many components at hand, without moving k."""
        if self.analysis and not self.opening:
            self._at_least = count
            self._analyse(dragged=False)

    def look(self, **changes: Any) -> None:
        """Change fields of the view."""
        if (view := replace(self.view, **changes)) != self.view:
            self.view = view
            self.changed.emit()

    def choose(self, **changes: Any) -> None:
        """Change fields of the tools."""
        if (tools := replace(self.tools, **changes)) != self.tools:
            self.tools = tools
            self.changed.emit()

    def project(self, source: str) -> None:
        """Put new samples on the basis. They are read afresh, even from the source of last time."""
        self.results.forget("projected")
        self.tools = replace(self.tools, new_source=source, new_sample=0)
        self.changed.emit()

    def select(
        self, samples: Array | list[int], keys: Modifiers = NO_KEYS, current: int | None = None
    ) -> None:
        if not self.redraws.outdated:
            self.selection = self.selection.with_samples(samples, keys, current)
            self.changed.emit()

    def pick(self, sample: int, keys: Modifiers = NO_KEYS) -> None:
        self.select([sample], keys, sample)

    def build_tree(self) -> None:
        self.tree_problem = ""
        if self.analysis and pipeline.needs_tree(self.analysis):
            self.worker.submit(
                "tree", partial(pipeline.cluster, self.analysis), self._clustered, self._no_tree
            )
        else:
            self.worker.drop("tree")
        self.changed.emit()

    def _analyse(self, dragged: bool) -> None:
        self._dragging = dragged
        work = partial(_analyse, self.settings, self.analysis, self._at_least, dragged)
        self.worker.submit("analysis", work, self._analysed, self._failed)

    def _take_preview(self) -> None:
        if not self._previews.empty():
            while not self._previews.empty():
                self.preview = self._previews.get()
            self.changed.emit()

    def _stop_opening(self) -> None:
        self._preview_timer.stop()
        self.opening, self.preview, self._previews = "", None, SimpleQueue()

    def _opened(self, opened: Opened) -> None:
        self._stop_opening()
        self.results.forget()
        self.redraws.renumber()
        self.analysis, self.settings, self.view = (
            opened.analysis,
            opened.analysis.settings,
            opened.view or View(),
        )
        self.selection = Selection.of(len(opened.analysis), list(self.view.selected), self.view.current)
        self.history = self._accepted_history = History()
        self._at_least, self.tools = 0, Tools()
        self.opened.emit(opened)
        self.build_tree()

    def _analysed(self, analysis: Analysis) -> None:
        old, self.analysis = self.analysis, analysis
        assert old is not None
        if analysis.rows is not old.rows:
            self.redraws.renumber()
        if analysis.dataset is not old.dataset and analysis.dataset.files != old.dataset.files:
            self.selection = Selection.of(len(analysis), [])
        elif analysis.rows is not old.rows:
            self.selection = self.selection.carried(old.rows, analysis.rows)
        if analysis.samples is not old.samples or analysis.model.method != old.model.method:
            self.results.forget()
            self.view, self._at_least = replace(self.view, scatter_range=None, scree_range=None), 0
            self.tools = replace(self.tools, probe=(0, 0), pair=None, confused=None)
        if not (analysis.clustering and old.clustering and analysis.clustering.tree is old.clustering.tree):
            self.view = replace(self.view, tree_range=None)
        view, last = self.view, analysis.coordinates.count - 1
        self.view = replace(
            view, x=min(view.x, last), y=min(view.y, max(last, 1)), component=min(view.component, last)
        )
        self._accepted_history = self.history
        self.accepted.emit()
        if analysis.settings != self.settings:
            self._analyse(dragged=True)
            self.worker.drop("tree")
            self.changed.emit()
        else:
            self.build_tree()

    def _failed(self, message: str | None) -> None:
        self._stop_opening()
        if self.analysis:
            wanted, self.settings, self._at_least = self.settings, self.analysis.settings, 0
            pending, self.history = (
                self.history.done[len(self._accepted_history.done) :],
                self._accepted_history,
            )
            # Classes given while other work was running must not fall with it.
            if wanted != replace(self.settings, class_edits=wanted.class_edits):
                for edit in pending:
                    if "class_edits" in edit.after:
                        self.edit(edit.text, **edit.after)
            if message and not self.worker.running("tree"):
                self.build_tree()
            elif pipeline.needs_tree(self.analysis) and not self.worker.running("tree"):
                self.tree_problem = CANCELLED
        if message:
            self.problem.emit(message)
        self.changed.emit()

    def _clustered(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.changed.emit()

    def _no_tree(self, message: str | None) -> None:
        self.tree_problem = message or CANCELLED
        self.changed.emit()

    def run(self, lane: str, work: Callable[[Progress], Any], done: Callable[[Any], None]) -> None:
        """A job that belongs to no view, such as an export. Its failure is shown as a problem."""
        self.worker.submit(lane, work, done, self._report)

    def _report(self, message: str | None) -> None:
        if message:
            self.problem.emit(message)


def _analyse(
    settings: Settings, previous: Analysis | None, at_least: int, dragged: bool, progress: Progress
) -> Analysis:
    analysis = pipeline.analyse(settings, previous, progress, spare_bytes=SPARE_BYTES, at_least=at_least)
    quick = dragged and len(analysis) <= QUICK_TREE and pipeline.needs_tree(analysis)
    return pipeline.cluster(analysis, progress) if quick else analysis
