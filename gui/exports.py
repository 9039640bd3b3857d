"""Exporting from the window. Figures are drawn in a child process, as matplotlib would hold the GIL."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QObject
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QWidget

from engine.display.view import View
from engine.errors import InputError
from engine.export.figures import FigureOptions, render
from engine.export.files import write_whole
from engine.export.spreadsheet import write_csv
from engine.progress import Progress
from engine.result import Analysis
from gui.dialogs.base import ask, choose_path
from gui.dialogs.export import Bundle, ExportAll, ExportOne
from gui.state import State
from gui.views.base import Figure

CLIPBOARD = FigureOptions("png", 200)


class Exports(QObject):
    def __init__(self, window: QWidget, state: State, tell: Callable[[str], None]) -> None:
        super().__init__(window)
        self._window, self._state, self._tell = window, state, tell
        state.figure_wanted.connect(self._export_one)

    def export_all(self) -> None:
        assert self._state.analysis is not None
        ExportAll(self._window, self._state.analysis, self._confirm).open()

    def _confirm(self, bundle: Bundle) -> None:
        if _has_files(bundle.folder):
            detail = "Files of the same names as those exported will be replaced."
            ask(
                self._window,
                f"{bundle.folder} is not empty.",
                detail,
                {"Export Anyway": partial(self.export, bundle)},
            )
        else:
            self.export(bundle)

    def export(self, bundle: Bundle) -> None:
        assert self._state.analysis is not None
        work = partial(_export_all, self._state.analysis, self._state.full_view(), bundle)
        # A lane for each place, so that a second export does not cancel the first.
        self._state.run(f"export {bundle.folder}", work, self._tell)

    def _export_one(self, figure: Figure, copy: bool) -> None:
        if copy:
            self._state.run("copy", partial(_copy, figure), self._copied)
        else:
            ExportOne(self._window, figure.table is not None, partial(self._choose_file, figure)).open()

    def _choose_file(self, figure: Figure, options: FigureOptions | None) -> None:
        def chosen(path: Path) -> None:
            assert self._state.analysis is not None
            self._state.run(
                f"export {path}", partial(_write, self._state.analysis, figure, options, path), self._tell
            )

        ending = options.format if options else "csv"
        choose_path(
            self._window,
            "Export",
            chosen,
            filters=[f"{ending.upper()} (*.{ending})"],
            save_as=f"{figure.name}.{ending}",
        )

    def _copied(self, made: tuple[bytes, QImage]) -> None:
        content = QMimeData()
        content.setData("image/png", made[0])  # ready, so that a paste does not encode it on this thread
        content.setImageData(made[1])
        QGuiApplication.clipboard().setMimeData(content)
        self._tell("Copied the figure.")


def _has_files(folder: Path) -> bool:
    try:
        return any(folder.iterdir())
    except OSError:  # it is new, or else the export will say what is wrong with it
        return False


def _copy(figure: Figure, progress: Progress) -> tuple[bytes, QImage]:
    """A QImage is a plain value, which any thread may make."""
    (content,) = render([figure.describe()], CLIPBOARD, progress, apart=True)
    return content, QImage.fromData(content)


def _write(
    analysis: Analysis, figure: Figure, options: FigureOptions | None, path: Path, progress: Progress
) -> str:
    from engine.export.originals import spare_originals

    spare_originals(analysis, [path])
    if options:
        if path.suffix.lower() != f".{options.format}":
            raise InputError(
                f"{path.name} is no name for a {options.format.upper()} file. End it in .{options.format}."
            )
        (content,) = render([figure.describe()], options, progress, apart=True)
        write_whole(path, content)
    elif figure.table:
        write_csv(path, figure.table(), progress)
    return f"Exported {path}"


def _export_all(analysis: Analysis, view: View, bundle: Bundle, progress: Progress) -> str:
    from engine.export.bundle import export_all

    written = export_all(
        analysis, view, bundle.folder, bundle.options, progress, True, figures=bundle.figures, **bundle.extras
    )
    return f"Exported {len(written)} files to {bundle.folder}"
