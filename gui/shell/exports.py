"""Exports figures and tables from the window.

Figures are drawn in a child process, because matplotlib would hold the GIL and freeze the window.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QMimeData, QObject
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from engine.core.files import write_atomically
from engine.core.progress import Progress
from engine.errors import InputError
from engine.export.spreadsheet import write_csv
from engine.figures.options import FORMATS, FigureOptions
from engine.figures.rendering import render
from engine.pipeline.result import Analysis
from gui.dialogs.forms import ask, choose_path
from gui.session.snapshot import Snapshot
from gui.session.state import State
from gui.session.worker import Work
from gui.views.panel import ExportableFigure

# The forms are imported when they are first used, so that the program starts quickly.
if TYPE_CHECKING:
    from gui.dialogs.export_forms import ExportRequest

CLIPBOARD_DPI = 200


class Exports(QObject):
    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state, self._show_status = window, state, state.news.emit
        self._destinations: set[Path] = set()
        self._waiting: Callable[[], object] | None = None
        state.figure_wanted.connect(self._export_one)

    @property
    def busy(self) -> bool:
        return bool(self._destinations)

    def before_quitting(self, then: Callable[[], object]) -> None:
        """Ask whether to wait for the running exports before quitting.

        The callback `then` runs when the exports finish or are stopped. If the exports finish while the
        question is still open, it runs without waiting for an answer.
        """

        def ended() -> None:
            if isValid(question):
                question.done(0)
            then()

        def stop() -> None:
            for destination in self._destinations:
                self._state.worker.drop(f"export {destination}")
            self._destinations.clear()
            self._waiting = None
            then()

        def stay() -> None:
            self._waiting = None

        wait = partial(self._show_status, "EigenLens will quit when the export has finished…")
        answers: dict[str, Callable[[], object]] = {"&Wait, Then Quit": wait, "&Stop and Quit": stop}
        detail = "If it is stopped, nothing of it is kept, and earlier files stay as they were."
        question = ask(self._window, "An export has not finished.", detail, answers, "Cancel", stay)
        self._waiting = ended

    def export_all(self) -> None:
        from gui.dialogs.export_forms import ExportAllForm

        snapshot = self._state.snapshot()
        ExportAllForm(self._window, self._state, snapshot, partial(self._check_folder, snapshot)).open()

    def export(self, snapshot: Snapshot, bundle: ExportRequest) -> None:
        self._start(bundle.folder, partial(_export_all, snapshot, bundle), self._exported)

    def _exported(self, outcome: tuple[str, list[str]]) -> None:
        message, warnings = outcome
        self._show_status(message)
        if warnings:
            ask(self._window, message, "\n\n".join(warnings), {}, "OK")

    def _check_folder(self, snapshot: Snapshot, bundle: ExportRequest) -> None:
        export = partial(self.export, snapshot, bundle)

        def confirm(earlier: list[str] | None) -> None:
            if earlier is None:
                export()
                return
            detail = "Files of the same names as those exported will be replaced."
            if earlier:
                detail += (
                    f" These files of an earlier export will be replaced or removed: {', '.join(earlier)}."
                    " Any that you have changed will be kept."
                )
            self._waiting = None
            ask(self._window, f"{bundle.folder} is not empty.", detail, {"Export Anyway": export})

        self._start(bundle.folder, partial(_earlier_files, bundle.folder), confirm)

    def _start(self, destination: Path, work: Work, done: Callable[[Any], None]) -> None:
        def ended(value: object) -> None:
            self._destinations.discard(destination)
            done(value)
            self._continue_if_idle()

        def failed(message: str | None) -> None:
            self._destinations.discard(destination)
            self._waiting = None
            self._report(message)

        self._destinations.add(destination)
        # Each destination uses its own job name (lane), so that a second export does not cancel the first.
        self._state.worker.submit(f"export {destination}", work, ended, failed)

    def _report(self, message: str | None) -> None:
        if message:
            self._state.problem.emit(message)

    def _continue_if_idle(self) -> None:
        if self._waiting and not self.busy:
            waiting, self._waiting = self._waiting, None
            waiting()

    def _export_one(self, figure: ExportableFigure, copy: bool) -> None:
        from gui.dialogs.export_forms import ExportFigureForm
        from gui.dialogs.figure_form import load_figure_options

        options = replace(
            load_figure_options(figure.name), format="png", dpi=CLIPBOARD_DPI, ks=figure.ks or ()
        )
        if copy:
            self._state.worker.submit("copy", partial(_copy, figure, options), self._copied, self._report)
        else:
            assert self._state.analysis is not None
            choose = partial(self._choose_file, self._state.analysis, figure)
            if figure.describe:
                ExportFigureForm(
                    self._window,
                    self._state,
                    figure.name,
                    figure.describe,
                    figure.ks,
                    figure.table is not None,
                    choose,
                ).open()
            else:
                choose(options, "csv")

    def _choose_file(
        self, analysis: Analysis, figure: ExportableFigure, options: FigureOptions, ending: str
    ) -> None:
        from gui.dialogs.figure_form import store_figure_options

        def chosen(path: Path) -> None:
            if (typed := path.suffix.lower()[1:]) in FORMATS and figure.describe:
                store_figure_options(replace(options, format=typed), figure.name)
            self._start(path, partial(_write, analysis, figure, options, path), self._show_status)

        patterns = " ".join(f"*.{extension}" for extension in _available_formats(figure))
        filters = [f"By the name's ending ({patterns})"]
        choose_path(self._window, "Export", chosen, filters=filters, save_as=f"{figure.name}.{ending}")

    def _copied(self, rendered: tuple[bytes, QImage]) -> None:
        content = QMimeData()
        # The PNG is already encoded, so pasting does not have to encode it on the GUI thread.
        content.setData("image/png", rendered[0])
        content.setImageData(rendered[1])
        QGuiApplication.clipboard().setMimeData(content)
        self._show_status("Copied the figure.")


def _earlier_files(folder: Path, _progress: Progress) -> list[str] | None:
    """List the files that an earlier export left in the folder. Return None if the folder is empty."""
    from engine.export.output_folder import has_files
    from engine.export.previous_run import earlier_outputs

    try:
        return earlier_outputs(folder) if has_files(folder) else None
    # The export itself will report the problem with the folder.
    except OSError:
        return None


def _copy(figure: ExportableFigure, options: FigureOptions, progress: Progress) -> tuple[bytes, QImage]:
    """Render a figure for the clipboard. Unlike a widget, a QImage may be created on any thread."""
    assert figure.describe is not None
    (content,) = render([figure.describe(options)], options, progress, apart=True)
    return content, QImage.fromData(content)


def _available_formats(figure: ExportableFigure) -> tuple[str, ...]:
    formats: tuple[str, ...] = FORMATS if figure.describe else ()
    return (*formats, "csv") if figure.table else formats


def _write(
    analysis: Analysis, figure: ExportableFigure, options: FigureOptions, path: Path, progress: Progress
) -> str:
    """Write a figure or its table, in the format of the file's extension. Return a status message."""
    from engine.export.protect_source import refuse_to_overwrite_source

    refuse_to_overwrite_source(analysis, [path])
    formats = _available_formats(figure)
    if (ending := path.suffix.lower()[1:]) not in formats:
        raise InputError(
            f"{path.name} names no format that this view has. End it in .{' or .'.join(formats)}."
        )
    if figure.table and ending == "csv":
        write_csv(path, figure.table(), progress)
    elif figure.describe:
        (content,) = render([figure.describe(options)], replace(options, format=ending), progress, apart=True)
        write_atomically(path, content)
    return f"Exported {path}"


def _export_all(snapshot: Snapshot, bundle: ExportRequest, progress: Progress) -> tuple[str, list[str]]:
    """Export everything. Return a status message and warnings.

    The warnings are about old files that stayed in the folder, and files that could not be copied.
    """
    from engine.export.bundle import export_all

    analysis, view = snapshot.complete_analysis(progress)
    warnings: list[str] = []
    written = export_all(
        analysis,
        view,
        bundle.folder,
        bundle.options,
        progress,
        True,
        warned=warnings.append,
        **bundle.choices,
    )
    return f"Exported {len(written)} files to {bundle.folder}", warnings
