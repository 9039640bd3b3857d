"""What to export, in which format and size, and where."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QStandardPaths
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout, QLineEdit, QWidget

from engine.analysis.tool import figures_for, tools
from engine.core.catalog import EXTRAS, MAIN, WRITTEN
from engine.core.paths import user_path
from engine.errors import InputError
from engine.export import cleaned, images
from engine.figures.options import DPI, FORMATS, INCHES, FigureOptions
from engine.pipeline.result import Analysis
from gui.dialogs.forms import Form, choose_path
from gui.widgets.controls import Choice, Note, Number, button, check_box, column, having, row, tip


@dataclass(frozen=True)
class Bundle:
    folder: Path
    options: FigureOptions
    choices: dict[str, Any]  # export_all's keywords


class _FigureForm(Form):
    """Format, size and dpi, which start as they were last time."""

    def add_figure_rows(self, with_table: bool = False) -> None:
        kept = QSettings()
        self.format = Choice("Format", self._enable)
        formats = [(name, name.upper()) for name in FORMATS] + [("csv", "CSV (the numbers)")] * with_table
        self.format.offer(formats, kept.value("export/format"))
        self.dpi = Number("Resolution", lambda _: None, "Dots per inch. Print needs 300 or 600.")
        self.dpi.setSuffix(" dpi")
        self.dpi.offer(int(str(kept.value("export/dpi", 300))), DPI[1], DPI[0])
        self.sized = check_box("Fi&xed", self._enable, "Otherwise each figure has a size that suits it.")
        self.sized.setChecked(bool(kept.value("export/sized", False, bool)))
        self.wide, self.high = (QDoubleSpinBox(suffix=" in", decimals=2, singleStep=0.25) for _ in range(2))
        for side, name, default in ((self.wide, "width", 6.5), (self.high, "height", 4.5)):
            side.setRange(*INCHES)
            side.setAccessibleName(name.capitalize())
            side.setValue(float(str(kept.value(f"export/{name}", default))))
        self.add("Format:", row(self.format, self.dpi, None))
        self.add("Size:", row(self.sized, self.wide, "×", self.high, None))
        self._enable(None)

    def _enable(self, _value: object) -> None:
        self.dpi.setEnabled(self.format.value == "png")
        self.sized.setEnabled(self.format.value in FORMATS)
        for side in (self.wide, self.high):
            side.setEnabled(self.sized.isChecked() and self.sized.isEnabled())

    def options(self) -> FigureOptions:
        size = self.wide.value(), self.high.value()
        options = FigureOptions(self.format.value, self.dpi.value(), size if self.sized.isChecked() else None)
        values = options.format, options.dpi, self.sized.isChecked(), *size
        for name, value in zip(("format", "dpi", "sized", "width", "height"), values, strict=True):
            QSettings().setValue(f"export/{name}", value)
        return options


class ExportOne(_FigureForm):
    def __init__(
        self, parent: QWidget, with_table: bool, chosen: Callable[[FigureOptions | None], None]
    ) -> None:
        """`chosen` gets None for the figure's numbers."""
        super().__init__(parent, "Export Figure", "Export…")
        self.add_figure_rows(with_table)
        self.accepted.connect(lambda: chosen(self._options))

    def submit(self) -> None:
        self._options = self.options() if self.format.value in FORMATS else None


class ExportAll(_FigureForm):
    def __init__(self, parent: QWidget, analysis: Analysis, chosen: Callable[[Bundle], None]) -> None:
        super().__init__(parent, "Export", "Export")
        self.setMinimumWidth(560)
        self.figures = {name: QCheckBox(title) for name, title in figures_for(analysis, MAIN).items()}
        grid = QGridLayout()
        for index, box in enumerate(self.figures.values()):
            box.setChecked(True)
            grid.addWidget(box, index // 2, index % 2)
        self.add("Figures:", grid)
        self.add_figure_rows()
        self.extras = {
            "tables": QCheckBox("&Tables and model: scores, variance, distances, summary"),
            **{name: QCheckBox(f"{extra.title}: {extra.help}") for name, extra in EXTRAS.items()},
            "report": QCheckBox("&Report: one page, report.html"),
        }
        self.extras["tables"].setChecked(True)
        for name in EXTRAS:
            self.extras[name].setEnabled(all(tool.suits(analysis) for tool in tools(name)))
        self.add("Also:", column(*self.extras.values()))
        self.images = {kind: QCheckBox(f"{kind.capitalize()}: {what}") for kind, what in WRITTEN.items()}
        for kind, box in self.images.items():
            why = cleaned.obstacle(analysis) if kind == "cleaned" else images.obstacle(analysis, kind)
            having(box, enabled=not why, toolTip=tip(why))
        self.image_notes = Note()
        self.image_notes.say(" ".join(images.image_notes(analysis)).replace("(--size native)", "in Import"))
        self.add(f"{analysis.noun.capitalize()}s:", column(*self.images.values(), self.image_notes))
        documents = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))
        base = Path(str(QSettings().value("folder/export", documents if documents.is_dir() else Path.home())))
        self.folder = having(
            QLineEdit(str(base / f"{analysis.dataset.name}-eigenlens")), accessibleName="Folder"
        )
        self.add("Folder:", row((self.folder, 1), button("&Browse…", self._browse)))
        self.folder.setFocus()
        self.folder.selectAll()
        self.accepted.connect(lambda: chosen(self._bundle))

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
        chosen = [name for name in EXTRAS if extras.pop(name)]
        choices = extras | {"figures": figures, "extras": chosen, "write": write}
        self._bundle = Bundle(user_path(self.folder.text().strip()).absolute(), self.options(), choices)
        QSettings().setValue("folder/export", str(self._bundle.folder.parent))
