"""Forms that ask what to export, in which format and size, and to which folder."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QStandardPaths
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QWidget

from engine.analysis.options import View
from engine.analysis.tool import available_figures, load_tools, make_figure
from engine.core.catalog import ANALYZE_COMMAND, OPTIONAL_OUTPUTS, WRITABLE_SAMPLES
from engine.core.paths import expand_user_path
from engine.errors import InputError
from engine.export import images
from engine.export.cleaned import copy
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.pipeline import with_tree_if_needed
from engine.pipeline.result import Analysis
from gui.dialogs.figure_form import Describe, FigureForm, store_figure_options
from gui.dialogs.forms import choose_path
from gui.session.snapshot import Snapshot
from gui.session.state import State
from gui.widgets.controls import Choice, Note, button, check_box, column, format_tooltip, row, with_properties


@dataclass(frozen=True)
class ExportRequest:
    folder: Path
    options: FigureOptions
    choices: dict[str, Any]  # The keyword arguments for `export_all`.


class ExportFigureForm(FigureForm):
    def __init__(
        self,
        parent: QWidget,
        state: State,
        name: str,
        drawn: Describe,
        ks: tuple[str, ...] | None,
        with_table: bool,
        chosen: Callable[[FigureOptions, str], None],
    ) -> None:
        """Create the form.

        The callback `chosen` receives the options and the file format. The format is "csv" if the user
        exports the figure's numbers.
        """
        super().__init__(parent, state, "Export Figure", "Export…")
        self._name, self._describe = name, drawn
        self.add_figure_rows(ks, with_table, name)
        self.accepted.connect(lambda: chosen(self._options, self.format.value))

    def previewed(self) -> tuple[str, Describe]:
        return self._name, self._describe

    def submit(self) -> None:
        self._options = self.options()
        store_figure_options(self._options, self._name)


def _describe_figure(name: str, analysis: Analysis, view: View, options: FigureOptions) -> Drawing:
    return make_figure(
        name,
        with_tree_if_needed(analysis) if name == "dendrogram" else analysis,
        view.with_figure_options(options),
    )


def _in_columns(boxes: Iterable[QCheckBox], columns: int) -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(0)
    for index, box in enumerate(boxes):
        grid.addWidget(box, *divmod(index, columns))
    return grid


class ExportAllForm(FigureForm):
    def __init__(
        self, parent: QWidget, state: State, asked: Snapshot, chosen: Callable[[ExportRequest], None]
    ) -> None:
        super().__init__(parent, state, "Export", "Export")
        self._asked, analysis = asked, asked.base
        titles = available_figures(analysis, ANALYZE_COMMAND)
        self.figures = {
            name: with_properties(QCheckBox(title), checked=True) for name, title in titles.items()
        }
        self.shown = Choice("The figure in the preview", self.changed)
        self.shown.set_items(titles.items(), "scatter")
        self.beside.insertLayout(0, row("Preview", self.shown, None))
        self.add("Figures:", _in_columns(self.figures.values(), 2))
        self.add_figure_rows(())
        self.extras = {
            "tables": with_properties(
                check_box("&Tables and model", self.changed, "Scores, variance, distances, summary"),
                checked=True,
            ),
            "report": check_box("&Report", self.changed, "One page, report.html"),
        }
        for name, extra in OPTIONAL_OUTPUTS.items():
            box = self.extras[name] = check_box(extra.title, self.changed, f"Add {extra.help}.")
            box.setEnabled(all(tool.applies_to(analysis) for tool in load_tools(name)))
        self.add("Also:", _in_columns(self.extras.values(), 4))
        self.images = {kind: QCheckBox(kind.capitalize()) for kind in WRITABLE_SAMPLES}
        for kind, box in self.images.items():
            why = (
                copy.cleaned_copy_obstacle(analysis)
                if kind == "cleaned"
                else images.image_export_obstacle(analysis, kind)
            )
            with_properties(
                box, enabled=not why, toolTip=format_tooltip(why or f"Write {WRITABLE_SAMPLES[kind]}.")
            )
            box.toggled.connect(self._explain_images)
        self.image_notes = Note()
        self.add(
            f"{analysis.noun.capitalize()}s:", column(_in_columns(self.images.values(), 4), self.image_notes)
        )
        self.image_notes.show_text("")
        documents = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))
        base = Path(str(QSettings().value("folder/export", documents if documents.is_dir() else Path.home())))
        self.folder = with_properties(
            QLineEdit(str(base / f"{analysis.dataset.name}-eigenlens")), accessibleName="Folder"
        )
        self.add("Folder:", row((self.folder, 1), button("&Browse…", self._browse)))
        self.folder.setFocus()
        self.folder.selectAll()
        self.accepted.connect(lambda: chosen(self._bundle))

    def previewed(self) -> tuple[str, Describe]:
        return self.shown.value, partial(
            _describe_figure, self.shown.value, self._asked.base, self._asked.view
        )

    def _explain_images(self) -> None:
        """Explain how the exported images will differ from the original files.

        A cleaned copy needs no explanation, because its files are unchanged.
        """
        computed = any(box.isChecked() for kind, box in self.images.items() if kind != "cleaned")
        notes = images.image_notes(self._asked.base) if computed else []
        self.image_notes.show_text(" ".join(notes).replace("(--size native)", "in Import"))

    def _browse(self) -> None:
        choose_path(self, "Export Into", lambda path: self.folder.setText(str(path)), folder=True)

    def submit(self) -> None:
        figures = tuple(name for name, box in self.figures.items() if box.isChecked())
        extras = {name: box.isChecked() for name, box in self.extras.items()}
        write = [kind for kind, box in self.images.items() if box.isChecked()]
        if not (figures or write or any(extras.values())):
            raise InputError("Tick something to export.")
        if not self.folder.text().strip():
            raise InputError("Name a folder to export into.")
        chosen = [name for name in OPTIONAL_OUTPUTS if extras.pop(name)]
        choices = extras | {"figures": figures, "extras": chosen, "write": write}
        self._bundle = ExportRequest(
            expand_user_path(self.folder.text().strip()).absolute(), self.options(), choices
        )
        store_figure_options(self._bundle.options)
        QSettings().setValue("folder/export", str(self._bundle.folder.parent))
