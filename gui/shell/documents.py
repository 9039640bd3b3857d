"""Opens sources, lists the recent ones, and protects edits that are not saved yet."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings
from PySide6.QtWidgets import QMenu, QWidget

from engine.core.names import without_index
from engine.core.progress import Progress
from engine.core.setting_types import Edit
from engine.errors import FixableInputError, InputError, MissingWeightsError, SeveralArraysError
from engine.export.summary import unplaced_notes
from engine.saved.opened import OpenedAnalysis
from engine.saved.opening import open_source, reopen
from engine.settings import Settings
from engine.sources.identity.checksums import compute_identities
from gui.dialogs.array_form import ArrayForm
from gui.dialogs.forms import ask, choose_path
from gui.dialogs.network import with_network
from gui.dialogs.notices import NoticesDialog
from gui.dialogs.unplaced import UnplacedEditsDialog
from gui.session.snapshot import Snapshot
from gui.session.state import State
from gui.shell import recovery
from gui.shell.saving import SAVED_ANALYSIS_FILTER, Continuation, OpenDocument, Saving
from gui.widgets.banner import Banner
from gui.widgets.controls import escape_mnemonics

DEFAULT_SOURCE = "example:clothes"
MAX_RECENT_SOURCES = 10
FILE_FILTERS = (
    "All files (*)",
    SAVED_ANALYSIS_FILTER,
    "Tables and arrays (*.csv *.tsv *.xlsx *.npy *.npz *.mat *.h5 *.hdf5)",
    "Image stacks (*.tif *.tiff *.gif *.dcm *.fits *.nii *.nii.gz *.zip)",
    "Video (*.mp4 *.mov *.avi *.mkv *.webm)",
)


class Documents(QObject):
    """Opens the document of one window, and asks the user before unsaved edits would be lost."""

    def __init__(self, window: QWidget, state: State, banner: Banner) -> None:
        super().__init__(window)
        self._window, self._state, self._banner, self._show_status = window, state, banner, state.news.emit
        self.saving, self.recent = Saving(window, state), QMenu("Open &Recent", window)
        self._journal = recovery.Journal(state.worker)
        self._journalled: Settings | None = None  # The settings at the last update of the recovery file.
        # The value of `History.reading` for the settings in `saving.document`. It tells which sample names
        # those settings use.
        self._reading = 0
        # The recovery file being restored. It is deleted only after this window has written a new one.
        self._recovering: recovery.AbandonedEdits | None = None
        self._waiting: Continuation | None = None
        # The unplaced edits that the user has already been told about. An edit is unplaced if its sample
        # cannot be found in the source.
        self._listed: tuple[Edit, ...] = ()
        self._list_recent()
        state.changed.connect(self._update_recovery_file)
        state.problem.connect(self._show_problem)
        state.accepted.connect(banner.dismiss_problem)
        state.reread.connect(self._on_reread)
        state.accepted.connect(self._list_unplaced)
        self.saving.stored.connect(self._on_saved)
        self.saving.stored.connect(banner.dismiss_problem)
        self.saving.ended.connect(self._continue_after_save)

    @property
    def unsaved(self) -> bool:
        document, settings = self.saving.document, self._state.settings
        stored = document.has_classes_of(settings) and document.has_choices_of(settings)
        return self._state.analysis is not None and not stored

    @property
    def lacks_source(self) -> bool:
        return self._state.analysis is not None and not self._state.analysis.has_originals

    def start(self, source: str | None, overrides: dict[str, Any]) -> None:
        """Open `source`, or an example if it is None. Offer to restore any edits that a crash left behind."""
        self._open(source or DEFAULT_SOURCE, overrides)
        self._offer_recovery(recovery.find_abandoned_edits())

    def open(self, source: str) -> None:
        self.when_safe(partial(self._open, source, {}))

    def choose_folder(self) -> None:
        choose_path(self._window, "Open Folder", lambda path: self.open(str(path)), folder=True)

    def choose_file(self) -> None:
        choose_path(self._window, "Open File", lambda path: self.open(str(path)), filters=FILE_FILTERS)

    def is_safe(self) -> bool:
        """Return whether the document can be closed now without losing edits."""
        self._state.finish_naming()
        return not (self.unsaved or self.saving.busy)

    def when_safe(self, then: Continuation) -> None:
        """Run the callback `then` once it is safe to close. Ask the user first about unsaved edits."""
        again = partial(self.when_safe, then)
        if self.is_safe():
            then()
        elif self.saving.busy:
            self._waiting = again
            self._show_status("Waiting for the save to finish…")
        else:
            answers: dict[str, Continuation] = {"&Save Analysis": partial(self.saving.save, again)}
            if self.saving.document.has_choices_of(self._state.settings):
                answers["Export &Labels"] = partial(self.saving.export_labels, again)
            detail = "The classes, samples and settings that you have chosen will be lost otherwise."
            answers["&Discard"] = then
            ask(self._window, "Keep your edits?", detail, answers)

    def locate(self) -> None:
        """Ask where the images are, and reopen the saved analysis with them. Unsaved changes are kept."""

        def chosen(images: Path) -> None:
            assert self.saving.document.path is not None
            work = partial(_locate, self._state.snapshot(), self.saving.document.path, images)
            self._state.open(images.name, work, self._on_located, same=True)

        assert self._state.analysis is not None
        self._choose_source(self._state.analysis.dataset.files, chosen)

    def show_unplaced(self) -> None:
        if self._state.analysis and self._state.settings.unplaced:
            UnplacedEditsDialog(self._window, self._state, self._state.analysis).open()

    def cancel(self) -> None:
        """Cancel the running jobs. If no job is running, hide the banner."""
        if self._state.worker.status is None:
            self._banner.hide()
        else:
            text = "Cancelled. Nothing was saved." if self.saving.busy else "Cancelled."
            self._state.worker.cancel()
            self._show_status(text)

    def _show_problem(self, text: str) -> None:
        remedy = "Locate Images…" if self.lacks_source else ""
        self._banner.show_problem(text, remedy, self.locate)

    def close(self) -> None:
        self._journal.clear()

    def _choose_source(self, files: Sequence[str], chosen: Callable[[Path], None]) -> None:
        one_file = bool(files) and without_index(files[0]) == without_index(files[-1])
        one_file = one_file or self._state.settings.source.lower().endswith(".zip")
        choose_path(self._window, "Locate the Images", chosen, folder=not one_file)

    def _open(self, source: str, overrides: dict[str, Any]) -> None:
        errors: list[InputError] = []

        def work(progress: Progress, **options: Any) -> OpenedAnalysis:
            try:
                return open_source(source, overrides, progress, **options)
            except (SeveralArraysError, FixableInputError, MissingWeightsError) as error:
                errors.append(error)
                raise

        def again(**changes: Any) -> None:
            self.when_safe(partial(self._open, source, overrides | changes))

        def failed(message: str) -> None:
            # The traceback is dropped, because its frames would keep the pixels in memory.
            match [errors.pop().with_traceback(None)] if errors else []:
                case [SeveralArraysError() as error]:
                    ArrayForm(self._window, name, error.choices, lambda array: again(array=array)).open()
                case [FixableInputError() as error]:
                    self._banner.show_problem(message, error.button, partial(again, **error.changes))
                case [MissingWeightsError()]:
                    self._state.problem.emit(message)
                    with_network(self._window, self._state, again)
                case _:
                    self._state.problem.emit(message)

        self._banner.hide()
        self._state.open(name := Path(source).name or source, work, self._on_opened, failed)

    def _offer_recovery(self, journals: Iterator[recovery.AbandonedEdits]) -> None:
        def discard(edits: recovery.AbandonedEdits) -> None:
            edits.discard()
            self._offer_recovery(journals)

        if edits := next(journals, None):
            question = f"EigenLens did not close properly, and had unsaved edits to {edits.name}."
            answers: dict[str, Continuation] = {
                "Restore Edits": partial(self._recover, edits, None),
                "Discard": partial(discard, edits),
            }
            ask(
                self._window,
                question,
                "Do you want them back?",
                answers,
                "Later",
                partial(self._offer_recovery, journals),
            )

    def _recover(self, edits: recovery.AbandonedEdits, images: Path | None) -> None:
        def recovered(opened: OpenedAnalysis) -> None:
            self._on_opened(opened)
            document = self.saving.document
            document.classes = document.choices = None
            # `opened.view` is set only if the saved file itself could be reopened.
            document.reading = 0 if opened.view else None
            self._recovering = edits

        def failed(message: str) -> None:
            def chosen(path: Path) -> None:
                self.when_safe(partial(self._recover, edits, path))

            files = edits.known.files if edits.known else ()
            text = f"The edits could not be restored, and will be offered again. {message}"
            self._banner.show_problem(text, "Locate Images…", partial(self._choose_source, files, chosen))

        self._banner.hide()
        self._state.open(edits.name, partial(edits.restore, images), recovered, failed)

    def _on_opened(self, opened: OpenedAnalysis) -> None:
        settings = opened.analysis.settings
        stamps = {opened.path: opened.stamp} if opened.path and opened.stamp is not None else {}
        self.saving.document = OpenDocument(
            opened.path, settings, settings, 0 if opened.view else None, stamps
        )
        self._reading, self._journalled, self._recovering = 0, None, None
        self._journal.clear()
        self._show_status("")
        self._update_title()
        self._show_opening_notes(opened)

    def _on_located(self, opened: OpenedAnalysis) -> None:
        self._on_reread()
        self.saving.document.reading = self._state.history.reading
        self._show_opening_notes(opened)

    def _on_reread(self) -> None:
        document = self.saving.document
        remap = partial(self._state.history.remap_settings, reading=self._reading)
        document.classes = document.classes and remap(document.classes)
        document.choices = document.choices and remap(document.choices)
        self._reading, self._journalled = self._state.history.reading, None
        self._banner.hide()
        self._listed = ()
        self._list_unplaced()

    def _list_unplaced(self) -> None:
        before, self._listed = self._listed, self._state.settings.unplaced
        if before != self._listed and self._banner.action == self.show_unplaced:
            self._banner.hide()
        if not set(self._listed) <= set(before):
            text = unplaced_notes(self._state.settings, 3)[0]
            self._banner.show_notice(text, "Show the Edits…", self.show_unplaced)

    def _show_opening_notes(self, opened: OpenedAnalysis) -> None:
        analysis, self._listed = opened.analysis, opened.analysis.settings.unplaced
        text = "\n".join((*opened.notes, *unplaced_notes(analysis.settings, 3)))
        advice = "\nFile > Read Again fits the source as it is now." if opened.view and opened.notes else ""
        if opened.changed:
            files = [
                *((name, "Changed") for name in opened.changed),
                *((name, "Missing") for name in opened.missing),
            ]
            listed = partial(NoticesDialog, self._window, "Changed Images", opened.notes, files)
            self._banner.show_notice(text + advice, "Show Which…", lambda: listed().show())
        elif not analysis.has_originals:
            self._banner.show_notice(text, "Locate Images…", self.locate)
        elif text:
            remedy = "Show the Edits…" if analysis.settings.unplaced else ""
            self._banner.show_notice(text + advice, remedy, self.show_unplaced)
        else:
            self._banner.hide()

    def _update_title(self) -> None:
        analysis, path = self._state.analysis, self.saving.document.path
        assert analysis is not None
        name = path.stem if path else analysis.dataset.name
        self._window.setWindowTitle(f"{name.replace('[*]', '[*][*]')}[*] - EigenLens")
        self._add_to_recent(str(path or analysis.settings.source))

    def _on_saved(self, document: OpenDocument) -> None:
        if document is self.saving.document:
            self._journalled = None
            self._update_title()
            self._update_recovery_file()

    def _continue_after_save(self, saved: bool, then: Continuation | None) -> None:
        waiting, self._waiting = self._waiting or then, None
        if waiting and saved:
            waiting()

    def _update_recovery_file(self) -> None:
        analysis, settings, document = self._state.analysis, self._state.settings, self.saving.document
        if analysis is None or settings is self._journalled:
            return
        self._journalled = settings
        self._window.setWindowModified(unsaved := self.unsaved)
        if unsaved:
            path, same = document.path, document.reading == self._state.history.reading
            saved = recovery.SavedFile(path, document.stamps.get(path), same) if path else None
            self._journal.keep(analysis, settings, saved, self._on_recovery_updated, self._on_recovery_failed)
        else:
            self._journal.clear()
            self._on_recovery_updated(None)

    def _on_recovery_updated(self, _: None) -> None:
        if self._recovering:
            self._recovering.discard()
            self._recovering = None

    def _on_recovery_failed(self, message: str | None) -> None:
        self._show_status(f"Your edits would not survive a crash until they are saved: {message}")

    def _add_to_recent(self, source: str) -> None:
        if not source.startswith("example:"):
            QSettings().setValue(
                "recent", list(dict.fromkeys([source, *_recent_sources()]))[:MAX_RECENT_SOURCES]
            )
            self._list_recent()

    def _list_recent(self) -> None:
        self.recent.clear()
        for source in _recent_sources():
            action = self.recent.addAction(escape_mnemonics(source))
            action.triggered.connect(lambda _=False, source=source: self.open(source))
        self.recent.setEnabled(not self.recent.isEmpty())


def _recent_sources() -> list[str]:
    stored: Any = QSettings().value("recent", [], list)
    return list(stored)


def _locate(
    snapshot: Snapshot, path: Path, images: Path, progress: Progress, **options: Any
) -> OpenedAnalysis:
    known = compute_identities(snapshot.base.dataset, snapshot.base.settings, progress)
    return reopen(path, snapshot.settings, known, progress, images=images, **options)
