"""Notices about the files that were skipped or changed during reading, with the reasons."""

from collections.abc import Sequence

from PySide6.QtWidgets import QHeaderView, QWidget

from engine.export.summary import reading_notes
from engine.pipeline.result import Analysis
from gui.dialogs.forms import Dialog
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import button, label, row


def notice_text(analysis: Analysis) -> str:
    """Return a summary for the status bar, or "" if there is nothing to report."""
    skipped = len(analysis.dataset.skipped)
    resized = analysis.dataset.stats.resized_count
    notes = len(reading_notes(analysis))
    parts = []
    if skipped:
        parts.append(f"{skipped:,} skipped")
    if resized:
        parts.append(f"{resized:,} resized")
    if notes > bool(resized):
        parts.append(f"{notes} note{'s' if notes > 1 else ''}")
    return ", ".join(parts)


class NoticesDialog(Dialog):
    def __init__(
        self, parent: QWidget, title: str, notes: Sequence[str], files: Sequence[tuple[str, str]]
    ) -> None:
        super().__init__(parent, title)
        self.notes = label("\n".join(notes) or ("" if files else "Every file was read as it is."), wrap=True)
        self.table = CellTable("Files", numbers=False)
        self.table.show_cells(
            range(1, len(files) + 1), ("File", "Reason"), lambda line, part: files[line][part], files
        )
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.table.setColumnWidth(0, 220)
        self.arrange(self.notes, (self.table, 1), row(None, button("Close", self.close)))
        self.table.setVisible(bool(files))
        self.resize(760, 380 if files else 100)
