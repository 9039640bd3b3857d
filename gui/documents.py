"""Opening and saving, the recent sources, and the care of edits that are not saved yet."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings
from PySide6.QtWidgets import QMenu, QWidget

from engine.display.view import View
from engine.opening import Opened, open_source, refit
from engine.progress import Progress
from engine.result import Analysis
from engine.settings import Settings
from engine.sources import EXAMPLES
from engine.sources.names import without_index
from gui import recovery
from gui.dialogs.base import ask, choose_path
from gui.dialogs.notices import Notices
from gui.state import State
from gui.widgets.banner import Banner
from gui.widgets.controls import menu_text

FIRST_SOURCE = "example:clothes"
MOST_RECENT = 10
SAVED = "Saved analyses (*.eigenlens)"
FILES = ("All files (*)", SAVED, "Tables and arrays (*.csv *.tsv *.npy)", "Image stacks (*.tif *.tiff *.gif)")
Then = Callable[[], object]


class Documents(QObject):
    def __init__(
        self,
        window: QWidget,
        state: State,
        banner: Banner,
        tell: Callable[[str], None],
        recent: QMenu,
        examples: QMenu,
    ) -> None:
        super().__init__(window)
        self._window, self._state, self._banner, self._tell, self._recent = (
            window,
            state,
            banner,
            tell,
            recent,
        )
        self._path: Path | None = None  # of the saved analysis
        self._stored = self._journalled = Settings("")  # whose edits are safe on disk, and in the journal
        self._recovering: recovery.Abandoned | None = None
        self._journal = recovery.Journal(state.worker)
        self._waiting: Then | None = None
        self._labels_as_opened = ""
        self._stored_next: Settings | None = None
        for name, description in EXAMPLES.items():
            text = f"&{name.capitalize()}: {description}"
            examples.addAction(text).triggered.connect(
                lambda _=False, name=name: self.open(f"example:{name}")
            )
        self._list_recent()
        state.opened.connect(self._opened)
        state.changed.connect(self._keep_edits)
        state.worker.busy_changed.connect(self._go_on)

    @property
    def unsaved(self) -> bool:
        return self._state.analysis is not None and _edits(self._state.settings) != _edits(self._stored)

    @property
    def must_wait(self) -> bool:
        return self.unsaved or self._state.worker.running("save")

    def start(self, source: str | None, overrides: dict[str, Any]) -> None:
        self._open(source or FIRST_SOURCE, overrides)
        if lost := next(recovery.abandoned(), None):
            question = f"EigenLens did not close properly, and had unsaved edits to {Path(lost.source).name}."
            answers: dict[str, Then] = {
                "Restore Edits": partial(self._recover, lost),
                "Discard": lost.discard,
            }
            ask(self._window, question, "Do you want them back?", answers, cancel="Later")

    def open(self, source: str) -> None:
        self.when_safe(partial(self._open, source, {}))

    def choose_folder(self) -> None:
        choose_path(self._window, "Open Folder", lambda path: self.open(str(path)), folder=True)

    def choose_file(self) -> None:
        choose_path(self._window, "Open File", lambda path: self.open(str(path)), filters=FILES)

    def when_safe(self, then: Then) -> None:
        """Go on once no edit can be lost by it."""
        if self._state.worker.running("save"):
            self._waiting = partial(self.when_safe, then)
            self._tell("Waiting for the save to finish…")
        elif self.unsaved:
            answers: dict[str, Then] = {"&Save Analysis": partial(self.save, then)}
            if self._state.settings.exclude == self._stored.exclude:
                answers["Export &Labels"] = partial(self.export_labels, then)
            detail = "The classes that you set and the samples that you excluded will be lost otherwise."
            answers["&Discard"] = then
            ask(self._window, "Keep your edits?", detail, answers)
        else:
            then()

    def save(self, then: Then | None = None) -> None:
        if self._path:
            self._save(then, self._path)
        else:
            self.save_as(then)

    def save_as(self, then: Then | None = None) -> None:
        assert self._state.analysis is not None
        name = self._path.name if self._path else f"{self._state.analysis.dataset.name}.eigenlens"
        choose_path(self._window, "Save Analysis", partial(self._save, then), filters=[SAVED], save_as=name)

    def export_labels(self, then: Then | None = None) -> None:
        def chosen(path: Path) -> None:
            self._store(lambda analysis: partial(_export_labels, analysis, path), partial(exported, path))

        def exported(path: Path, settings: Settings) -> None:
            self._stored = Settings("", class_edits=settings.class_edits, exclude=self._stored.exclude)
            self._stored_as(path, then)

        # In the images' own folder it is found again.
        root = self._state.analysis.dataset.root if self._state.analysis else None
        name = str((root or Path()) / "labels.csv")
        choose_path(self._window, "Export Labels", chosen, filters=["Labels (*.csv)"], save_as=name)

    def locate(self) -> None:
        """Open the saved analysis again with its images, keeping what has been changed since."""

        def chosen(images: Path) -> None:
            settings = {name: value for name, value in vars(self._state.settings).items() if name != "source"}
            if settings["labels"] == self._labels_as_opened:  # a labels file is located with the images
                del settings["labels"]
            self._open(str(self._path), settings, self._stored, images=images, join_edits=False)

        assert self._state.analysis is not None
        files = self._state.analysis.dataset.files
        one_file = without_index(files[0]) == without_index(files[-1])
        choose_path(self._window, "Locate the Images", chosen, folder=not one_file)

    def close(self) -> None:
        self._journal.clear()

    def read_again(self) -> None:
        """Fit the source as it is now, keeping the settings and edits."""
        if analysis := self._state.analysis:
            self._begin(analysis.dataset.name, partial(_refit, analysis, self._path), self._stored)

    def _open(
        self, source: str, overrides: dict[str, Any], stored: Settings | None = None, **options: Any
    ) -> None:
        self._begin(Path(source).name or source, partial(open_source, source, overrides, **options), stored)

    def _begin(self, name: str, work: Callable[..., Opened], stored: Settings | None) -> None:
        """`stored` has the edits that are on disk, if the new analysis brings others with it."""
        self._banner.hide()
        self._recovering, self._stored_next = None, stored
        self._state.open(name, work)

    def _recover(self, lost: recovery.Abandoned) -> None:
        # No sample has an empty name, so whatever comes back counts as unsaved.
        self._open(lost.source, lost.overrides, Settings("", exclude=("",)), join_edits=False)
        self._recovering = lost

    def _opened(self, opened: Opened) -> None:
        analysis = opened.analysis
        self._path, self._labels_as_opened, self._journalled = (
            opened.path,
            analysis.settings.labels,
            Settings(""),
        )
        self._stored = self._stored_next or analysis.settings
        self._journal.clear()
        self._name_window(analysis)
        self._remember(str(opened.path or analysis.settings.source))
        if opened.limits is not None:
            self._state.results.put("limits", limits_key(analysis), opened.limits)
        if opened.changed:
            files = [
                *((name, "Changed") for name in opened.changed),
                *((name, "Missing") for name in opened.missing),
            ]
            listed = partial(Notices, self._window, "Changed Images", opened.notes, files)
            advice = "File > Read Again fits them as they are now."
            self._banner.show_notice(
                " ".join((*opened.notes, advice)), "Show Which…", lambda: listed().show()
            )
        elif opened.notes:
            self._banner.show_notice(
                " ".join(opened.notes), "Locate Images…" if analysis.stand_in else "", self.locate
            )

    def _name_window(self, analysis: Analysis) -> None:
        name = self._path.stem if self._path else analysis.dataset.name
        self._window.setWindowTitle(f"{name.replace('[*]', '[*][*]')} - EigenLens")

    def _save(self, then: Then | None, path: Path) -> None:
        def work(analysis: Analysis) -> Callable[[Progress], Settings]:
            limits = self._state.results.peek("limits", limits_key(analysis))
            return partial(_save, analysis, self._state.full_view(), path, limits)

        def saved(settings: Settings) -> None:
            assert self._state.analysis is not None
            self._path, self._stored, self._labels_as_opened = path, settings, settings.labels
            self._name_window(self._state.analysis)
            self._remember(str(path))
            self._stored_as(path, then)

        self._store(work, saved)

    def _store(
        self, work: Callable[[Analysis], Callable[[Progress], Settings]], done: Callable[[Settings], None]
    ) -> None:
        """Write the analysis, once it has caught up with the last edit."""
        if self._state.worker.running("analysis") or self._state.worker.running("save"):
            self._waiting = partial(self._store, work, done)
        elif self._state.analysis:
            self._state.run("save", work(self._state.analysis), done)

    def _go_on(self) -> None:
        if self._waiting and not (
            self._state.worker.running("analysis") or self._state.worker.running("save")
        ):
            waiting, self._waiting = self._waiting, None
            waiting()

    def _stored_as(self, path: Path, then: Then | None) -> None:
        self._tell(f"Saved {path}")
        self._journalled = Settings("")
        self._keep_edits()
        if then:
            self.when_safe(then)

    def _keep_edits(self) -> None:
        analysis = self._state.analysis
        if analysis is None or analysis.settings is self._journalled:
            return
        self._journalled = analysis.settings
        if _edits(analysis.settings) == _edits(self._stored):
            self._journal.clear()
        else:
            source = str(self._path or analysis.settings.source)
            self._journal.keep(source, analysis.settings, self._kept, self._not_kept)

    def _kept(self, _: None) -> None:
        if self._recovering and not self._state.opening:
            self._recovering.discard()
            self._recovering = None

    def _not_kept(self, message: str | None) -> None:
        self._tell(f"Your edits would not survive a crash until they are saved: {message}")

    def _remember(self, source: str) -> None:
        if not source.startswith("example:"):
            QSettings().setValue("recent", list(dict.fromkeys([source, *_recent()]))[:MOST_RECENT])
            self._list_recent()

    def _list_recent(self) -> None:
        self._recent.clear()
        for source in _recent():
            action = self._recent.addAction(menu_text(source))
            action.triggered.connect(lambda _=False, source=source: self.open(source))
        self._recent.setEnabled(not self._recent.isEmpty())


def limits_key(analysis: Analysis) -> tuple[object, ...]:
    """What the limits for new images depend on. Without the images, the saved ones serve every k."""
    return analysis.samples, analysis.model.method, None if analysis.stand_in else analysis.k


def _recent() -> list[str]:
    kept: Any = QSettings().value("recent", [], list)
    return list(kept)


def _edits(settings: Settings) -> tuple[object, ...]:
    return settings.class_edits, settings.exclude


def _refit(analysis: Analysis, path: Path | None, progress: Progress, **options: Any) -> Opened:
    return Opened(refit(analysis, {}, progress, **options), path=path)


def _save(analysis: Analysis, view: View, path: Path, limits: Any, progress: Progress) -> Settings:
    from engine.export.saved import save
    from engine.pipeline import run

    save(run(analysis.settings, analysis, progress), view, path, progress, limits)
    return analysis.settings


def _export_labels(analysis: Analysis, path: Path, _progress: Progress) -> Settings:
    from engine.export.bundle import export_labels

    export_labels(analysis, path)
    return analysis.settings
