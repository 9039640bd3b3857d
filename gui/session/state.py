"""The settings that are asked for, and the analysis that follows them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication

from engine import pipeline
from engine.analysis.options import View
from engine.core.cache import call_once
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.core.setting_types import Rank
from engine.pipeline.result import Analysis
from engine.saved.opened import OpenedAnalysis
from engine.settings import Settings, apply_overrides, has_edits
from engine.sources.identity.remap import Remapping
from gui.session.history import History, PendingChange, UndoStep, undo_text_for
from gui.session.loading import Loading
from gui.session.results import CANCELLED, Results
from gui.session.sample_edits import SampleEdit, assign_classes, exclude_samples, keep_only_samples
from gui.session.scheduler import Scheduler
from gui.session.snapshot import (
    SPARE_BYTES,
    RefitOutcome,
    RemappedSelection,
    Snapshot,
    apply_changes,
    remap_view,
    warm_caches,
)
from gui.session.view_state import ViewState
from gui.session.worker import Worker

DRAGGABLE_SETTINGS = {"k", "threshold", "clusters"}
MAX_REFITTED_SLIDER_K = 50  # the end of the slider, for a method that each k fits anew
LARGE_SET_SAMPLES = 100_000  # With more samples than this, the window takes care to save memory.
MAX_SAMPLES_NAMED_ON_GUI_THREAD = 20_000  # samples of a source
MAX_QUICK_TREE_SAMPLES = 600
"""Up to this many samples the tree takes a frame or two, and follows a drag of k without going blank."""


class State(QObject):
    """For the GUI thread only. If `analysis` cannot catch up with `remap_settings`, they fall back to its own."""

    changed = Signal()
    closing = Signal()  # another document is about to take this one's place
    opened = Signal()
    accepted = Signal()  # a change of the settings has worked
    reread = Signal()  # the analysis is of a new reading of the same source
    problem = Signal(str)
    news = Signal(str)
    figure_wanted = Signal(object, bool)  # a view's Figure, and whether to copy it rather than save it
    menu_wanted = Signal(object)  # the place on screen for the selection's menu
    page_wanted = Signal(str)
    action_wanted = Signal(str)  # the name of one of the menus' actions

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.scheduler = Scheduler(self)
        self.worker = Worker(self, self.scheduler)
        self.results = Results(self.worker)
        self.shown = ViewState(self, self.scheduler)
        self.loading = Loading(self)
        self.history = History()
        self.analysis: Analysis | None = None
        self.changed.connect(self._guard_views)
        self.settings, self.tree_problem = Settings(), ""
        self._naming: tuple[str, Callable[[], dict[str, Any]]] | None = None
        self._min_components, self._dragging, self._reread, self._edited = 0, False, False, False
        self._gesture = QTimer(self, interval=20)  # runs until the button that moves something is let go
        self._gesture.timeout.connect(lambda: None if _is_mouse_button_down() else self._gesture.stop())

    @property
    def ready(self) -> bool:
        return self.analysis is not None and not self.loading.name

    @property
    def displayed_analysis(self) -> Analysis:
        """With the settings and the k that are asked for, so that a drag shows at once. Only for drawing."""
        analysis, settings = self.analysis, self.settings
        assert analysis is not None
        if settings is analysis.settings or not settings.agrees_with(analysis.settings, "read", "fit"):
            return analysis
        k = tuple(
            map(
                min, analysis.model.choose_k(settings.threshold, settings.k), analysis.highest_k, strict=False
            )
        )
        return replace(analysis, settings=settings, k=k)

    @property
    def can_undo(self) -> bool:
        return self.ready and bool(self.history.done or self._naming)

    @property
    def settled(self) -> bool:
        return self.analysis is not None and self.settings == self.analysis.settings

    @property
    def max_slider_k(self) -> Rank:
        """As far as dragging takes k."""
        assert self.analysis is not None
        if self.analysis.method.is_nested or not self.analysis.has_originals:
            return self.analysis.highest_k
        return (
            min(self.analysis.model.spectrum.max_components, max(MAX_REFITTED_SLIDER_K, self.analysis.k[-1])),
        )

    def snapshot(self) -> Snapshot:
        self.finish_naming()
        assert self.analysis is not None
        self._edited = self._edited or has_edits(self.settings) or has_edits(self.analysis.settings)
        asked = self.history.reading, self._reread, self._edited, self._min_components
        return Snapshot(self.settings, self.analysis, self.shown.view, *asked)

    def open(
        self,
        name: str,
        work: Callable[..., OpenedAnalysis],
        done: Callable[[OpenedAnalysis], None],
        failed: Callable[[str], None] | None = None,
        same: bool = False,
    ) -> None:
        """`work` takes a progress callback, `preview` and `spare_bytes`. What is on screen stays meanwhile.

        If it gives the `same` document, found in another place, the view and the history go on.
        """
        self.finish_naming()
        work = partial(_open, partial(work, preview=self.loading.begin(name), spare_bytes=SPARE_BYTES))
        not_opened = partial(self._on_open_failed, failed or self.problem.emit)
        self.results.suspend(False)
        self.worker.submit("analysis", work, partial(self._on_opened, done, same), not_opened)
        self.changed.emit()

    def read_again(self) -> None:
        """Fit the source as it is now, keeping the settings, the edits and their history."""
        self._reread = True
        self._analyse()

    def apply(self, **changes: Any) -> None:
        """Change fields of the settings."""
        self.edit(undo_text_for(changes), **changes)

    def edit(self, text: str, **changes: Any) -> None:
        """Change fields of the settings, as a step that the Edit menu calls `text`."""
        self.finish_naming()
        settings, dragged = apply_overrides(self.settings, changes), changes.keys() <= DRAGGABLE_SETTINGS
        if self.ready and settings != self.settings:
            self.history.record(
                PendingChange(text, self.settings, settings), dragged and self._gesture.isActive()
            )
            if dragged and _is_mouse_button_down():
                self._gesture.start()
            self._request_settings(settings, dragged)

    def undo(self) -> None:
        self.finish_naming()
        if self.history.done:
            self._request_settings(self.history.undo(self.settings))

    def redo(self) -> None:
        self.finish_naming()
        if self.history.undone:
            self._request_settings(self.history.redo(self.settings))

    def move_k(self, count: float) -> None:
        """Among the components that are computed. With two sides, the rows follow at the same CCR."""
        assert self.analysis is not None
        *rows, columns = self.analysis.model.spectra
        k = [
            min(
                max(round(count), 1),
                len(columns) if self.analysis.method.is_nested else self.max_slider_k[-1],
            )
        ]
        if rows and self.settings.agrees_with(self.analysis.settings, "fit"):
            k.insert(0, rows[0].count_for(1 if k[0] == len(columns) else float(columns.ccr[k[0] - 1])))
        self.apply(k=k)

    def set_classes(self, text: str, samples: Array, classes: str | list[str]) -> None:
        self._edit_samples(text, samples, partial(assign_classes, np.array(classes, object)))

    def exclude(self, samples: Array) -> None:
        self._edit_samples(
            f"Exclude {self.displayed_analysis.format_count(len(samples))}", samples, exclude_samples
        )

    def keep_only(self, samples: Array) -> None:
        self._edit_samples("Analyse the Selection", samples, keep_only_samples)

    def finish_naming(self) -> None:
        """An edit whose samples are still being named comes before whatever the user does next."""
        if self._naming:
            self.worker.drop("naming")
            self._apply_sample_edit(self._naming[0], self._naming[1]())

    def _edit_samples(self, text: str, samples: Array, change: SampleEdit) -> None:
        self.finish_naming()
        if self.analysis is None or not self.ready:
            return
        work = call_once(partial(change, self.settings, self.analysis, np.asarray(samples, np.intp)))
        if len(self.analysis.dataset.files) <= MAX_SAMPLES_NAMED_ON_GUI_THREAD:
            self.edit(text, **work())
            return
        self.worker.drop("analysis")  # so that the settings stay as they are
        self._naming = text, work
        done = partial(self._apply_sample_edit, text)
        self.worker.submit("naming", lambda _: work(), done, lambda _: self.finish_naming(), quiet=True)
        self.changed.emit()

    def _apply_sample_edit(self, text: str, changes: dict[str, Any]) -> None:
        self._naming = None
        self.edit(text, **changes)
        if not self.worker.running("analysis") and (
            self.history.pending or self._reread or self._min_components
        ):
            self._analyse()

    def make_components(self, count: int) -> None:
        """Have at least this many components at hand, without moving k."""
        if self.ready:
            self._min_components = count
            self._analyse()

    def project(self, source: str | Path) -> None:
        """Put new samples on the basis. They are read afresh, even from the source of last time."""
        self.results.forget("engine.analysis.new_samples")
        self.shown.view = replace(self.shown.view, new_source=str(source), new_sample=None)
        self.shown.changed.emit()

    def build_tree(self) -> None:
        self.tree_problem = ""
        if self.analysis and pipeline.needs_tree(self.analysis):
            work, slow = partial(pipeline.cluster, self.analysis), len(self.analysis) > MAX_QUICK_TREE_SAMPLES
            self.worker.submit("tree", work, self._on_clustered, self._on_clustering_failed, unhurried=slow)
        else:
            self.worker.drop("tree")
        self.changed.emit()

    def _request_settings(self, settings: Settings, dragged: bool = False) -> None:
        self.settings, running = settings, self.worker.running("analysis")
        # A drag lets the job in hand finish; cancelling it at each step would show nothing until a pause.
        if not (dragged and self._dragging and running):
            self._analyse(dragged and not running)
        self.changed.emit()
        if self.analysis and self.results.suspended:  # now that the views out of sight have let go
            self.analysis.coordinates.release_unused_columns()

    def _analyse(self, dragged: bool = False, resumed: bool = False) -> None:
        self._dragging, asked = dragged, self.snapshot()
        refits = not asked.settings.agrees_with(asked.base.settings, "subset", "prepare", "extract", "fit")
        self.results.suspend(refits and len(asked.base) > LARGE_SET_SAMPLES)
        work = partial(_refit, asked, tuple(self.history.pending), dragged)
        self.worker.submit(
            "analysis", work, partial(self._on_analysed, asked.settings, resumed), self._on_analysis_failed
        )

    def _on_opened(self, done: Callable[[OpenedAnalysis], None], same: bool, opened: OpenedAnalysis) -> None:
        self.loading.end()
        if same:
            self._replace_analysis(opened.analysis)
            self.history.accept()
        else:
            self.closing.emit()
            self.results.forget()
            if self.analysis:
                self.scheduler.mark_renumbered()
            self.analysis, self.shown.view = opened.analysis, opened.view or View()
            self.history, self._edited = History(), False
        self.settings, self._reread, self._min_components = opened.analysis.settings, False, 0
        done(opened)
        if not same:
            self.opened.emit()
        self.build_tree()

    def _on_open_failed(self, failed: Callable[[str], None], message: str | None) -> None:
        self.loading.end()
        if self.history.pending or self._reread:
            self._analyse(resumed=True)
        self._after_failure(message, failed)

    def _on_analysed(self, asked: Settings, resumed: bool, outcome: RefitOutcome) -> None:
        history, reading, moves, later = (
            self.history,
            self.history.reading,
            self.history.pending,
            self.settings,
        )
        self._replace_analysis(outcome.analysis, outcome.selection)
        history.accept(outcome.applied_changes, reading)
        self.settings, self._reread = outcome.analysis.settings, False
        if later != asked and outcome.applied_changes is None:  # a drag has gone on meanwhile
            history.pending = [
                PendingChange(moves[-1].text, self.settings, history.remap_settings(later, reading))
            ]
            self.worker.drop("tree")
            self._request_settings(history.pending[0].after, dragged=True)
            return
        if not resumed:
            self.accepted.emit()
        if history.reading != reading:
            self.reread.emit()
        if outcome.problem:
            self.problem.emit(outcome.problem)
        self.build_tree()

    def _replace_analysis(self, analysis: Analysis, selection: RemappedSelection | None = None) -> None:
        old, self.analysis = self.analysis, analysis
        assert old is not None
        self.results.suspend(False)
        if analysis.dataset is not old.dataset:
            self.history.add_reading(
                partial(_remap_to_new_reading, analysis.remapping, old.settings, analysis.settings)
            )
        if analysis.rows is not old.rows:
            self.scheduler.mark_renumbered()
        self.shown.view = remap_view(self.shown.view, old, analysis, selection)
        if analysis.inputs is not old.inputs or analysis.method is not old.method:
            self.results.forget()
            self._min_components = 0
        elif analysis.contrast != old.contrast:
            self.results.forget()

    def _on_analysis_failed(self, message: str | None) -> None:
        assert self.analysis is not None
        self.results.suspend(False)
        wanted, (moves, added) = self.settings, self.history.roll_back(failed=bool(message))
        self.settings, self._reread, self._min_components = self.analysis.settings, False, 0
        if not message:
            # Classes given while other work was running do not fall with it, and Redo brings back the rest.
            others = [move for move in moves if move.after.class_edits == move.before.class_edits]
            for move in (move for move in moves if move not in others):
                self.edit(move.text, **vars(move.apply_to(self.settings)))
            if added and others and wanted != self.settings:
                self.history.undone = (UndoStep(others[0].text, wanted, self.history.reading),)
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

    def _guard_views(self) -> None:
        self.scheduler.follow(self.analysis)

    def _on_clustered(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.changed.emit()

    def _on_clustering_failed(self, message: str | None) -> None:
        self.tree_problem = message or CANCELLED
        self.changed.emit()


def _is_mouse_button_down() -> bool:
    return QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton


def _open(work: Callable[[Progress], OpenedAnalysis], progress: Progress) -> OpenedAnalysis:
    opened = work(progress)
    warm_caches(opened.analysis, opened.view or View())
    return opened


def _refit(
    asked: Snapshot, moves: tuple[PendingChange, ...], dragged: bool, progress: Progress
) -> RefitOutcome:
    outcome = apply_changes(asked, moves, progress)
    view = remap_view(asked.view, asked.base, outcome.analysis)
    warm_caches(outcome.analysis, view)
    outcome = replace(outcome, selection=RemappedSelection(asked.view.selection, view.selection))
    if dragged and len(outcome.analysis) <= MAX_QUICK_TREE_SAMPLES and pipeline.needs_tree(outcome.analysis):
        return replace(outcome, analysis=pipeline.cluster(outcome.analysis, progress))
    return outcome


def _remap_to_new_reading(
    following: Remapping | None, old: Settings, new: Settings, settings: Settings
) -> Settings:
    if new.source != old.source:  # located elsewhere, and its labels file with it
        labels = new.labels if settings.labels == old.labels else settings.labels
        settings = replace(settings, source=new.source, labels=labels)
    return following.remap_settings(settings) if following else settings
