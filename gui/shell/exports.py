"""Exporting from the window. Figures are drawn in a child process, as matplotlib would hold the GIL."""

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

if TYPE_CHECKING:  # the forms are imported late, so that starting stays quick
    from gui.dialogs.export_forms import ExportRequest

CLIPBOARD_DPI = 200


class Exports(QObject):
    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state, self._tell = window, state, state.news.emit
        self._under_way: set[Path] = set()
        self._waiting: Callable[[], object] | None = None
        state.figure_wanted.connect(self._export_one)

    @property
    def busy(self) -> bool:
        return bool(self._under_way)

    def before_quitting(self, then: Callable[[], object]) -> None:
        """`then` follows once the export has ended, even if that is before the user has answered."""

        def ended() -> None:
            if isValid(question):
                question.done(0)
            then()

        def stop() -> None:
            for place in self._under_way:
                self._state.worker.drop(f"export {place}")
            self._under_way.clear()
            self._waiting = None
            then()

        def stay() -> None:
            self._waiting = None

        wait = partial(self._tell, "EigenLens will quit when the export has finished…")
        answers: dict[str, Callable[[], object]] = {"&Wait, Then Quit": wait, "&Stop and Quit": stop}
        detail = "If it is stopped, nothing of it is kept, and earlier files stay as they were."
        question = ask(self._window, "An export has not finished.", detail, answers, "Cancel", stay)
        self._waiting = ended

    def export_all(self) -> None:
        from gui.dialogs.export_forms import ExportAllForm

        asked = self._state.snapshot()
        ExportAllForm(self._window, self._state, asked, partial(self._look_into, asked)).open()

    def export(self, asked: Snapshot, bundle: ExportRequest) -> None:
        self._start(bundle.folder, partial(_export_all, asked, bundle), self._exported)

    def _exported(self, outcome: tuple[str, list[str]]) -> None:
        message, warnings = outcome
        self._tell(message)
        if warnings:
            ask(self._window, message, "\n\n".join(warnings), {}, "OK")

    def _look_into(self, asked: Snapshot, bundle: ExportRequest) -> None:
        export = partial(self.export, asked, bundle)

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

    def _start(self, place: Path, work: Work, done: Callable[[Any], None]) -> None:
        def ended(value: object) -> None:
            self._under_way.discard(place)
            done(value)
            self._go_on()

        def failed(message: str | None) -> None:
            self._under_way.discard(place)
            self._waiting = None
            self._report(message)

        self._under_way.add(place)
        # A lane for each place, so that a second export does not cancel the first.
        self._state.worker.submit(f"export {place}", work, ended, failed)

    def _report(self, message: str | None) -> None:
        if message:
            self._state.problem.emit(message)

    def _go_on(self) -> None:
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
            self._start(path, partial(_write, analysis, figure, options, path), self._tell)

        patterns = " ".join(f"*.{one}" for one in _available_formats(figure))
        filters = [f"By the name's ending ({patterns})"]
        choose_path(self._window, "Export", chosen, filters=filters, save_as=f"{figure.name}.{ending}")

    def _copied(self, made: tuple[bytes, QImage]) -> None:
        content = QMimeData()
        content.setData("image/png", made[0])  # ready, so that a paste does not encode it on this thread
        content.setImageData(made[1])
        QGuiApplication.clipboard().setMimeData(content)
        self._tell("Copied the figure.")


def _earlier_files(folder: Path, _progress: Progress) -> list[str] | None:
    """None for a folder that holds nothing at all."""
    from engine.export.output_folder import has_files
    from engine.export.previous_run import earlier_outputs

    try:
        return earlier_outputs(folder) if has_files(folder) else None
    except OSError:  # the export will say what is wrong with it
        return None


def _copy(figure: ExportableFigure, options: FigureOptions, progress: Progress) -> tuple[bytes, QImage]:
    """A QImage is a plain value, which any thread may make."""
    assert figure.describe is not None
    (content,) = render([figure.describe(options)], options, progress, apart=True)
    return content, QImage.fromData(content)


def _available_formats(figure: ExportableFigure) -> tuple[str, ...]:
    return FORMATS * bool(figure.describe) + ("csv",) * bool(figure.table)


def _write(
    analysis: Analysis, figure: ExportableFigure, options: FigureOptions, path: Path, progress: Progress
) -> str:
    """The name's ending chooses the format."""
    from engine.export.protect_source import refuse_to_overwrite_source

    refuse_to_overwrite_source(analysis, [path])
    if (ending := path.suffix.lower()[1:]) not in _available_formats(figure):
        raise InputError(
            f"{path.name} names no format that this view has. End it in .{' or .'.join(_available_formats(figure))}."
        )
    if figure.table and ending == "csv":
        write_csv(path, figure.table(), progress)
    elif figure.describe:
        (content,) = render([figure.describe(options)], replace(options, format=ending), progress, apart=True)
        write_atomically(path, content)
    return f"Exported {path}"


def _export_all(asked: Snapshot, bundle: ExportRequest, progress: Progress) -> tuple[str, list[str]]:
    """Return the message, and the notes about files that were kept or not copied."""
    from engine.export.bundle import export_all

    analysis, view = asked.complete_analysis(progress)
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
