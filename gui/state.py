"""The settings, the current results, the view and the selection. Views subscribe to `changed`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from engine import pipeline
from engine.dataset import Array, Dataset
from engine.display.view import View
from engine.identity.following import Following
from engine.opening import Opened
from engine.progress import Progress
from engine.result import Analysis
from engine.settings import Rank, Settings, has_edits, overridden
from gui.history import History, Move, Step, text_for
from gui.redraws import Redraws
from gui.results import CANCELLED, Results
from gui.selection import NO_KEYS, Modifiers, Selection
from gui.snapshot import SPARE_BYTES, Outcome, Snapshot, carried_view, catch_up
from gui.worker import Worker

DRAGGED = {"k", "threshold", "clusters"}
QUICK_TREE = 600
"""Up to this many samples the tree takes a frame or two, and follows a drag of k without going blank."""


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
    reread = Signal()  # the analysis is of a new reading of the same source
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
        self._moves: list[Move] = []
        self._readings: list[Callable[[Settings], Settings]] = []  # from each one's names to the next's
        self.opening = ""  # the name of a source that is being opened
        self.preview: Dataset | None = None  # what has been read of it
        self.tree_problem = ""
        self._at_least, self._dragging, self._reread, self._edited = 0, False, False, False
        self._gesture = QTimer(self, interval=20)  # runs until the button that moves something is let go
        self._gesture.timeout.connect(self._end_gesture)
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

    def snapshot(self) -> Snapshot:
        return self._asked(self.full_view())

    @property
    def reading(self) -> int:
        """How often the source has been read again since it was opened."""
        return len(self._readings)

    def carried(self, settings: Settings, reading: int) -> Settings:
        """Settings from an earlier reading, with their samples named as they are now."""
        for follow in self._readings[reading:]:
            settings = follow(settings)
        return settings

    def open(
        self,
        name: str,
        work: Callable[..., Opened],
        done: Callable[[Opened], None],
        failed: Callable[[str], None] | None = None,
        same: bool = False,
    ) -> None:
        """`work` takes a progress callback, `preview` and `spare_bytes`. What is on screen stays meanwhile.

        If it gives the `same` document, found in another place, the view and the history go on.
        """
        self.opening, self.preview, self._previews = name, None, SimpleQueue()
        work = partial(work, preview=self._previews.put, spare_bytes=SPARE_BYTES)
        arrived = partial(self._located if same else self._opened, done)
        self.worker.submit("analysis", work, arrived, partial(self._not_opened, failed or self.problem.emit))
        self._preview_timer.start()
        self.changed.emit()

    def read_again(self) -> None:
        """Fit the source as it is now, keeping the settings, the edits and their history."""
        self._reread = True
        self._analyse(dragged=False)

    def apply(self, **changes: Any) -> None:
        """Change fields of the settings."""
        self.edit(text_for(changes), **changes)

    def edit(self, text: str, **changes: Any) -> None:
        """The same, as a step with a name of its own in the Edit menu. A whole drag is one step."""
        settings = overridden(self.settings, changes)
        if self.analysis is None or self.opening or settings == self.settings:
            return
        done, dragged = self.history.done, changes.keys() <= DRAGGED
        if not (dragged and self._gesture.isActive() and done and done[-1].text == text):
            self.history = History((*done, Step(text, self.settings, self.reading)))
        if dragged and QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton:
            self._gesture.start()
        self._move(text, settings, dragged)

    def move_k(self, count: int) -> None:
        """For (2D)²PCA this is the number of column axes, and the row axes follow at the same CCR."""
        assert self.analysis is not None
        *rows, columns = self.analysis.model.spectra
        if rows and self.settings.method == "2d2pca":
            reached = 1 if count >= len(columns) else float(columns.ccr[count - 1])
            self.apply(k=(rows[0].count_for(reached), count))
        else:
            self.apply(k=(count,))

    def undo(self) -> None:
        *done, step = self.history.done
        back = Step(step.text, self.settings, self.reading)
        self.history = History(tuple(done), (*self.history.undone, back))
        self._move(f"Undo {step.text}", self.carried(step.settings, step.reading))

    def redo(self) -> None:
        *undone, step = self.history.undone
        back = Step(step.text, self.settings, self.reading)
        self.history = History((*self.history.done, back), tuple(undone))
        self._move(f"Redo {step.text}", self.carried(step.settings, step.reading))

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

    def _asked(self, view: View) -> Snapshot:
        assert self.analysis is not None
        self._edited = self._edited or has_edits(self.settings) or has_edits(self.analysis.settings)
        return Snapshot(
            self.settings, self.analysis, view, self.reading, self._reread, self._edited, self._at_least
        )

    def _end_gesture(self) -> None:
        if QGuiApplication.mouseButtons() == Qt.MouseButton.NoButton:
            self._gesture.stop()

    def _move(self, text: str, settings: Settings, dragged: bool = False) -> None:
        merged = dragged and self._moves and self._moves[-1].text == text
        self._moves.append(Move(text, self._moves.pop().before if merged else self.settings, settings))
        self.settings = settings
        # A drag lets the job in hand finish; cancelling it at each step would show nothing until a pause.
        if not (dragged and self._dragging and self.worker.running("analysis")):
            self._analyse(dragged and not self.worker.running("analysis"))
        self.changed.emit()

    def _analyse(self, dragged: bool, resumed: bool = False) -> None:
        self._dragging, asked = dragged, self._asked(self.view)
        work = partial(_catch_up, asked, tuple(self._moves), dragged)
        self.worker.submit("analysis", work, partial(self._analysed, asked.settings, resumed), self._failed)

    def _take_preview(self) -> None:
        if not self._previews.empty():
            while not self._previews.empty():
                self.preview = self._previews.get()
            self.changed.emit()

    def _stop_opening(self) -> None:
        self._preview_timer.stop()
        self.opening, self.preview, self._previews = "", None, SimpleQueue()

    def _opened(self, done: Callable[[Opened], None], opened: Opened) -> None:
        self._stop_opening()
        self.results.forget()
        self.redraws.renumber()
        self.analysis, self.view = opened.analysis, opened.view or View()
        self.selection = Selection.of(len(opened.analysis), list(self.view.selected), self.view.current)
        self._fall_back(History())
        self._readings, self._edited, self.tools = [], False, Tools()
        done(opened)
        self.opened.emit(opened)
        self.build_tree()

    def _located(self, done: Callable[[Opened], None], opened: Opened) -> None:
        self._stop_opening()
        self._take(opened.analysis)
        self._fall_back(self.history)
        done(opened)
        self.build_tree()

    def _not_opened(self, failed: Callable[[str], None], message: str | None) -> None:
        self._stop_opening()
        if self._moves or self._reread:
            self._analyse(dragged=False, resumed=True)
        self._after_failure(message, failed)

    def _analysed(self, asked: Settings, resumed: bool, outcome: Outcome) -> None:
        reading, later = self.reading, self.settings if self.settings != asked else None
        self._take(outcome.analysis)
        if outcome.worked is not None:
            steps = (Step(move.text, move.before, reading) for move in outcome.worked)
            self.history = History((*self._accepted_history.done, *steps))
        if later and outcome.worked is None:  # a drag has gone on meanwhile
            self.settings, self._accepted_history = self.carried(later, reading), self.history
            self._moves = [Move(self._moves[-1].text, outcome.analysis.settings, self.settings)]
            self._analyse(dragged=True)
            self.worker.drop("tree")
            self.changed.emit()
            return
        self._fall_back(self.history, self._at_least)
        if not resumed:
            self.accepted.emit()
        if self.reading != reading:
            self.reread.emit()
        self._report(outcome.problem)
        self.build_tree()

    def _take(self, analysis: Analysis) -> None:
        old, self.analysis = self.analysis, analysis
        assert old is not None
        if analysis.dataset is not old.dataset:
            self._readings.append(partial(_followed, analysis.followed, old.settings, analysis.settings))
        if analysis.rows is old.rows:
            self.view = carried_view(self.view, old, analysis)
        else:
            self.redraws.renumber()
            self.view = carried_view(self.full_view(), old, analysis)
            self.selection = Selection.of(len(analysis), list(self.view.selected), self.view.current)
        if analysis.samples is not old.samples or analysis.model.method != old.model.method:
            self.results.forget()
            self._at_least, self.tools = 0, replace(self.tools, probe=(0, 0), pair=None, confused=None)

    def _fall_back(self, history: History, at_least: int = 0) -> None:
        """Nothing is asked for but what is on screen."""
        assert self.analysis is not None
        self.settings, self.history, self._accepted_history = self.analysis.settings, history, history
        self._moves, self._reread, self._at_least = [], False, at_least

    def _failed(self, message: str | None) -> None:
        wanted, moves, history, accepted = self.settings, self._moves, self.history, self._accepted_history
        if message and len(history.done) < len(accepted.done):  # what cannot be undone must not bar the way
            accepted = replace(accepted, done=history.done)
        self._fall_back(accepted)
        if not message and moves:
            # Classes given while other work was running do not fall with it, and Redo brings back the rest.
            for move in moves:
                if move.after.class_edits != move.before.class_edits:
                    self.edit(move.text, **vars(move.made_on(self.settings)))
            if wanted != self.settings and len(history.done) > len(accepted.done):
                text = next((m for m in moves if m.after.class_edits == m.before.class_edits), moves[0]).text
                self.history = replace(self.history, undone=(Step(text, wanted, self.reading),))
        self._after_failure(message, self.problem.emit)

    def _after_failure(self, message: str | None, show: Callable[[str], None]) -> None:
        if self.analysis and not (self.worker.running("tree") or self.worker.running("analysis")):
            if message:
                self.build_tree()
            elif pipeline.needs_tree(self.analysis):
                self.tree_problem = CANCELLED
        if message:
            show(message)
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


def _catch_up(asked: Snapshot, moves: tuple[Move, ...], dragged: bool, progress: Progress) -> Outcome:
    outcome = catch_up(asked, moves, progress)
    if dragged and len(outcome.analysis) <= QUICK_TREE and pipeline.needs_tree(outcome.analysis):
        return replace(outcome, analysis=pipeline.cluster(outcome.analysis, progress))
    return outcome


def _followed(following: Following | None, old: Settings, new: Settings, settings: Settings) -> Settings:
    if new.source != old.source:  # located elsewhere, and its labels file with it
        labels = new.labels if settings.labels == old.labels else settings.labels
        settings = replace(settings, source=new.source, labels=labels)
    return following.settings(settings) if following else settings
