"""The settings that the user has requested, and the analysis that is computed from them."""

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
MAX_REFITTED_SLIDER_K = 50  # The k slider's maximum for methods that must be refitted for each k.
LARGE_SET_SAMPLES = 100_000  # With more samples than this, the window takes care to save memory.
# Excluding or relabelling samples requires their names. If the source has more samples than this, the names
# are looked up on a worker thread.
MAX_SAMPLES_NAMED_ON_GUI_THREAD = 20_000
# With at most this many samples, clustering takes only one or two screen frames. The dendrogram can then
# update while the user drags k.
MAX_QUICK_TREE_SAMPLES = 600


class State(QObject):
    """The shared state of one window. Use it only on the GUI thread.

    `settings` changes immediately, and a worker then computes the new `analysis`. If that fails, `settings`
    returns to the settings of the existing analysis.
    """

    changed = Signal()
    closing = Signal()  # Emitted just before another document replaces the open one.
    opened = Signal()
    accepted = Signal()  # Emitted when a change of the settings has been analysed successfully.
    reread = Signal()  # Emitted when the same source has been read again.
    problem = Signal(str)
    news = Signal(str)
    # Carries an ExportableFigure, and True to copy it or False to export it.
    figure_wanted = Signal(object, bool)
    menu_wanted = Signal(object)  # Carries the screen position at which to open the selection's menu.
    page_wanted = Signal(str)
    action_wanted = Signal(str)  # Carries the name of a menu action to trigger.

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
        self.settings = Settings()
        self.tree_problem = ""
        # The edit that is waiting for a worker to look up sample names. The pair holds the text for the Undo
        # menu item, and the function that returns the changed settings.
        self._naming: tuple[str, Callable[[], dict[str, Any]]] | None = None
        self._min_components = 0
        self._dragging = False
        self._reread = False
        self._edited = False
        # This timer is active during a drag, until the mouse button is released.
        self._drag_timer = QTimer(self, interval=20)
        self._drag_timer.timeout.connect(lambda: None if _is_mouse_button_down() else self._drag_timer.stop())

    @property
    def ready(self) -> bool:
        return self.analysis is not None and not self.loading.name

    @property
    def displayed_analysis(self) -> Analysis:
        """A copy of the analysis with the requested settings and k, so that views follow a drag at once.

        Use it only for drawing, because the results that depend on k may not be updated yet.
        """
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
        """Whether the analysis matches the requested settings."""
        return self.analysis is not None and self.settings == self.analysis.settings

    @property
    def max_slider_k(self) -> Rank:
        """The largest k that the user can choose by dragging."""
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
        """Open a document in the background. The current document stays on screen until the new one is ready.

        `work` takes a progress callback and the keyword arguments `preview` and `spare_bytes`. Pass
        `same=True` to reopen the current document from another location. The view and the undo history are
        then kept.
        """
        self.finish_naming()
        work = partial(_open, partial(work, preview=self.loading.begin(name), spare_bytes=SPARE_BYTES))
        not_opened = partial(self._on_open_failed, failed or self.problem.emit)
        self.results.suspend(False)
        self.worker.submit("analysis", work, partial(self._on_opened, done, same), not_opened)
        self.changed.emit()

    def read_again(self) -> None:
        """Read and fit the source again, keeping the settings, the edits and the undo history."""
        self._reread = True
        self._analyse()

    def apply(self, **changes: Any) -> None:
        """Change fields of the settings."""
        self.edit(undo_text_for(changes), **changes)

    def edit(self, text: str, **changes: Any) -> None:
        """Change fields of the settings. `text` is the name of this undo step in the Edit menu."""
        self.finish_naming()
        settings, dragged = apply_overrides(self.settings, changes), changes.keys() <= DRAGGABLE_SETTINGS
        if self.ready and settings != self.settings:
            self.history.record(
                PendingChange(text, self.settings, settings), dragged and self._drag_timer.isActive()
            )
            if dragged and _is_mouse_button_down():
                self._drag_timer.start()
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
        """Set k, limited to the range of the slider.

        Some methods have one k for the image rows and another for the columns. In that case, `count` is the k
        for the columns. The k for the rows is chosen to reach the same cumulative contribution ratio.
        """
        assert self.analysis is not None
        *rows, columns = self.analysis.model.spectra
        max_k = len(columns) if self.analysis.method.is_nested else self.max_slider_k[-1]
        k = [min(max(round(count), 1), max_k)]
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
        """If an edit is still waiting for its sample names, finish it now, so that actions stay in order."""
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
        # Cancel the running analysis. If it finished now, it could change the settings while the names are
        # being looked up.
        self.worker.drop("analysis")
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
        """Compute at least this many components, without changing k."""
        if self.ready:
            self._min_components = count
            self._analyse()

    def project(self, source: str | Path) -> None:
        """Project new samples onto the components.

        The source is always read again, even if it is unchanged.
        """
        self.results.forget("new_samples")  # The files may have changed since they were last projected.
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
        # During a drag, let the running job finish. If every mouse movement cancelled the job, no result
        # would appear until the mouse stopped.
        if not (dragged and self._dragging and running):
            self._analyse(dragged and not running)
        self.changed.emit()
        # The hidden views released their data when `changed` was emitted. Now free the unused scores.
        if self.analysis and self.results.suspended:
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
        history = self.history
        reading = history.reading
        pending = history.pending
        latest_settings = self.settings
        self._replace_analysis(outcome.analysis, outcome.selection)
        history.accept(outcome.applied_changes, reading)
        self.settings, self._reread = outcome.analysis.settings, False
        # A drag has changed the settings again while this analysis was running.
        if latest_settings != asked and outcome.applied_changes is None:
            history.pending = [
                PendingChange(
                    pending[-1].text, self.settings, history.remap_settings(latest_settings, reading)
                )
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
        wanted = self.settings
        pending, added = self.history.roll_back(failed=bool(message))
        self.settings, self._reread, self._min_components = self.analysis.settings, False, 0
        if not message:
            # The user has cancelled the analysis. Apply the class edits again, so that they are not lost. The
            # user can restore the other changes with Redo.
            others = [change for change in pending if change.after.class_edits == change.before.class_edits]
            for change in (change for change in pending if change not in others):
                self.edit(change.text, **vars(change.apply_to(self.settings)))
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
    asked: Snapshot, pending: tuple[PendingChange, ...], dragged: bool, progress: Progress
) -> RefitOutcome:
    outcome = apply_changes(asked, pending, progress)
    view = remap_view(asked.view, asked.base, outcome.analysis)
    warm_caches(outcome.analysis, view)
    outcome = replace(outcome, selection=RemappedSelection(asked.view.selection, view.selection))
    if dragged and len(outcome.analysis) <= MAX_QUICK_TREE_SAMPLES and pipeline.needs_tree(outcome.analysis):
        return replace(outcome, analysis=pipeline.cluster(outcome.analysis, progress))
    return outcome


def _remap_to_new_reading(
    remapping: Remapping | None, old: Settings, new: Settings, settings: Settings
) -> Settings:
    # The source has moved, and its labels file has moved with it.
    if new.source != old.source:
        labels = new.labels if settings.labels == old.labels else settings.labels
        settings = replace(settings, source=new.source, labels=labels)
    return remapping.remap_settings(settings) if remapping else settings
