"""Saving. A save belongs to one document in one state: those of the moment when it was asked for."""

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
_write_lock = threading.Lock()  # a cancelled save may still be ending when the next begins


@dataclass(eq=False)
class OpenDocument:
    """What is open, and how much of it is safe on disk."""

    path: Path | None = None  # of its saved analysis
    # The settings whose class edits, and whose chosen samples, are stored; None if it is not known which.
    classes: Settings | None = None
    choices: Settings | None = None
    reading: int | None = 0  # of the source, that the file holds; see `History.reading`
    stamps: dict[Path, int] = field(default_factory=dict)  # of each file, as this window last knew it

    def has_classes_of(self, settings: Settings) -> bool:
        return self.classes is not None and _class_edits(self.classes) == _class_edits(settings)

    def has_choices_of(self, settings: Settings) -> bool:
        """The chosen and excluded samples and, once it has been saved, every other setting."""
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
    labels: bool = False  # Export Labels, which keeps the class edits alone
    anyway: bool = False  # even over another window's save


class Saving(QObject):
    """Orders are carried out one after the other."""

    stored = Signal(object)  # the Document
    ended = Signal(bool, object)  # whether an order worked, and what was to follow it

    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state, self._tell = window, state, state.news.emit
        self.document = OpenDocument()
        self._orders: list[_SaveRequest] = []

    @property
    def busy(self) -> bool:
        return bool(self._orders)

    def save(self, then: Continuation | None = None) -> None:
        order = self._order(then)
        ahead = [one.path for one in self._orders if one.document is order.document and not one.labels]
        if path := ahead[-1] if ahead else order.document.path:
            self._add(order, path)
        else:
            self._choose(order)

    def save_as(self) -> None:
        self._choose(self._order(None))

    def export_labels(self, then: Continuation | None = None) -> None:
        order = replace(self._order(then), labels=True)
        name = str(choose_export_path(order.snapshot.base.dataset))
        choose_path(
            self._window, "Export Labels", partial(self._add, order), filters=["Labels (*.csv)"], save_as=name
        )

    def _order(self, then: Continuation | None) -> _SaveRequest:
        return _SaveRequest(self.document, self._state.snapshot(), then)

    def _choose(self, order: _SaveRequest) -> None:
        path = order.document.path
        name = path.name if path else f"{order.snapshot.base.dataset.name}.eigenlens"
        choose_path(
            self._window,
            "Save Analysis",
            partial(self._add, order),
            filters=[SAVED_ANALYSIS_FILTER],
            save_as=name,
        )

    def _add(self, order: _SaveRequest, path: Path) -> None:
        self._orders.append(replace(order, path=path))
        if len(self._orders) == 1:
            self._start()

    def _start(self) -> None:
        order = self._orders[0]
        if order.labels:
            work = partial(_export_labels, order.snapshot, order.path)
        else:
            work = partial(_save, order.snapshot, order.path, order.document.stamps, order.anyway)
        self._state.worker.submit("save", work, self._written, self._failed)

    def _written(self, news: str) -> None:
        order = self._orders.pop(0)
        document, snapshot = order.document, order.snapshot
        if self._orders:
            self._start()
        if not news:
            if not any(later.path == order.path for later in self._orders):
                self.ended.emit(False, None)
                self._ask_what_to_do(order)
            return
        if document is self.document:
            document.classes = self._state.history.remap_settings(snapshot.settings, snapshot.reading)
            if not order.labels:
                document.path, document.choices = order.path, document.classes
                document.reading = snapshot.reading if snapshot.keeps_samples else None
        self._tell(news)
        self.stored.emit(document)
        self.ended.emit(True, order.then)

    def _ask_what_to_do(self, order: _SaveRequest) -> None:
        answers: dict[str, Continuation] = {
            "Save &As…": partial(self._choose, order),
            "&Replace": partial(self._add, replace(order, anyway=True), order.path),
        }
        self._tell("")
        question = f"{order.path.name} has been changed by another window or program."
        ask(self._window, question, "Replacing it would erase those changes.", answers)

    def _failed(self, message: str | None) -> None:
        order = self._orders.pop(0)
        if message is None:
            self._orders.clear()
        elif self._orders:
            self._start()
        self._state.problem.emit(f"{order.path.name} was not saved. {message or 'The save was cancelled.'}")
        self.ended.emit(False, None)


def _class_edits(settings: Settings) -> object:
    return settings.class_edits, [edit for edit in settings.unplaced if edit.kind == "class_edits"]


def _sample_choices(settings: Settings) -> object:
    return settings.only, settings.exclude, [edit for edit in settings.unplaced if edit.kind != "class_edits"]


def _save(snapshot: Snapshot, path: Path, stamps: dict[Path, int], anyway: bool, progress: Progress) -> str:
    """Empty if the file has been overtaken. `stamps` is kept up here, as Cancel may come too late."""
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
