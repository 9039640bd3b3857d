"""Saves analyses and labels. A save writes the state as it was when the user asked to save."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from engine.core.paths import is_same_file
from engine.core.progress import Progress
from engine.settings import Settings
from engine.sources.metadata.discovery import choose_export_path
from gui.dialogs.forms import ask, choose_path
from gui.session.snapshot import Snapshot
from gui.session.state import State

SAVED_ANALYSIS_FILTER = "Saved analyses (*.eigenlens)"
Continuation = Callable[[], object]
_write_lock = threading.Lock()  # A cancelled save may still be running when the next save starts.


@dataclass(eq=False)
class OpenDocument:
    """Records which edits of the open document are already stored on disk."""

    path: Path | None = None  # The file of the saved analysis, or None if the document was never saved.
    # The settings at the time when the class edits were last stored. None means unknown.
    classes: Settings | None = None
    # The settings at the time when the kept and excluded samples were last stored. None means unknown.
    choices: Settings | None = None
    # The value of `History.reading` when the window had the same samples as the file. It is None if they have
    # never had the same samples.
    reading: int | None = 0
    # The version of each file when this window last read or wrote it. A different version on disk means that
    # another program has changed the file.
    stamps: dict[Path, int] = field(default_factory=dict)

    def has_classes_of(self, settings: Settings) -> bool:
        """Return whether the class edits of `settings` are on disk."""
        return self.classes is not None and _class_edits(self.classes) == _class_edits(settings)

    def has_choices_of(self, settings: Settings) -> bool:
        """Return whether the disk has the same lists of kept and excluded samples as `settings`.

        If the document has been saved as an analysis, the other settings are compared too. Class edits are
        never compared here.
        """
        if self.choices is None or _sample_choices(self.choices) != _sample_choices(settings):
            return False
        edits: dict[str, Any] = dict.fromkeys(("class_edits", "unplaced"), ())
        return self.path is None or replace(self.choices, **edits) == replace(settings, **edits)


@dataclass(frozen=True)
class _SaveRequest:
    document: OpenDocument
    snapshot: Snapshot
    then: Continuation | None
    path: Path = Path()
    labels: bool = False  # True for Export Labels, which stores only the class edits.
    anyway: bool = False  # Whether to overwrite the file even if another window has changed it.


class Saving(QObject):
    """Queues the requests to save, and carries them out one at a time."""

    stored = Signal(object)  # Emitted with the OpenDocument after a successful save.
    ended = Signal(bool, object)  # The arguments are a success flag and the function to call next.

    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state, self._show_status = window, state, state.news.emit
        self.document = OpenDocument()
        self._queue: list[_SaveRequest] = []

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def save(self, then: Continuation | None = None) -> None:
        request = self._make_request(then)
        queued_paths = [
            queued.path for queued in self._queue if queued.document is request.document and not queued.labels
        ]
        if path := queued_paths[-1] if queued_paths else request.document.path:
            self._add(request, path)
        else:
            self._ask_for_path(request)

    def save_as(self) -> None:
        self._ask_for_path(self._make_request(None))

    def export_labels(self, then: Continuation | None = None) -> None:
        request = replace(self._make_request(then), labels=True)
        name = str(choose_export_path(request.snapshot.base.dataset))
        choose_path(
            self._window,
            "Export Labels",
            partial(self._add, request),
            filters=["Labels (*.csv)"],
            save_as=name,
        )

    def _make_request(self, then: Continuation | None) -> _SaveRequest:
        return _SaveRequest(self.document, self._state.snapshot(), then)

    def _ask_for_path(self, request: _SaveRequest) -> None:
        path = request.document.path
        name = path.name if path else f"{request.snapshot.base.dataset.name}.eigenlens"
        choose_path(
            self._window,
            "Save Analysis",
            partial(self._add, request),
            filters=[SAVED_ANALYSIS_FILTER],
            save_as=name,
        )

    def _add(self, request: _SaveRequest, path: Path) -> None:
        self._queue.append(replace(request, path=path))
        if len(self._queue) == 1:
            self._start()

    def _start(self) -> None:
        request = self._queue[0]
        if request.labels:
            work = partial(_export_labels, request.snapshot, request.path)
        else:
            work = partial(_save, request.snapshot, request.path, request.document.stamps, request.anyway)
        self._state.worker.submit("save", work, self._on_written, self._on_failed)

    def _on_written(self, status: str) -> None:
        request = self._queue.pop(0)
        document, snapshot = request.document, request.snapshot
        if self._queue:
            self._start()
        if not status:
            if not any(later.path == request.path for later in self._queue):
                self.ended.emit(False, None)
                self._ask_about_conflict(request)
            return
        if document is self.document:
            document.classes = self._state.history.remap_settings(snapshot.settings, snapshot.reading)
            if not request.labels:
                document.path, document.choices = request.path, document.classes
                document.reading = snapshot.reading if snapshot.keeps_samples else None
        self._show_status(status)
        self.stored.emit(document)
        self.ended.emit(True, request.then)

    def _ask_about_conflict(self, request: _SaveRequest) -> None:
        answers: dict[str, Continuation] = {
            "Save &As…": partial(self._ask_for_path, request),
            "&Replace": partial(self._add, replace(request, anyway=True), request.path),
        }
        self._show_status("")
        question = f"{request.path.name} has been changed by another window or program."
        ask(self._window, question, "Replacing it would erase those changes.", answers)

    def _on_failed(self, message: str | None) -> None:
        request = self._queue.pop(0)
        if message is None:
            self._queue.clear()
        elif self._queue:
            self._start()
        self._state.problem.emit(f"{request.path.name} was not saved. {message or 'The save was cancelled.'}")
        self.ended.emit(False, None)


def _class_edits(settings: Settings) -> object:
    return settings.class_edits, [edit for edit in settings.unplaced if edit.kind == "class_edits"]


def _sample_choices(settings: Settings) -> object:
    return settings.only, settings.exclude, [edit for edit in settings.unplaced if edit.kind != "class_edits"]


def _save(snapshot: Snapshot, path: Path, stamps: dict[Path, int], anyway: bool, progress: Progress) -> str:
    """Save the analysis and return a status message. Return "" if another program has changed the file.

    The worker itself updates the file versions in `stamps`. The user may cancel after the file is written,
    and the new version must still be recorded.
    """
    from engine.saved.writing import SaveConflictError, save

    analysis, view = snapshot.complete_analysis(progress)
    with _write_lock:
        known = next((known for known in stamps if is_same_file(known, path)), path)
        try:
            stamps[known] = save(analysis, view, path, progress, None if anyway else stamps.get(known))
        except SaveConflictError:
            return ""
    return f"Saved {path}"


def _export_labels(snapshot: Snapshot, path: Path, progress: Progress) -> str:
    from engine.export.label_export import export_labels

    if export_labels(snapshot.run_analysis(progress), path, progress):
        return f"Saved {path}, which is found again with the source"
    return f"Saved {path}. It is not found there by itself: choose it in the Import Settings."
