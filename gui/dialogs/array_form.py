"""Choose which array or worksheet of a file holds the samples."""

from collections.abc import Callable, Mapping

from PySide6.QtWidgets import QListWidget, QWidget

from gui.dialogs.forms import FormDialog
from gui.widgets.controls import label, with_properties


class ArrayForm(FormDialog):
    def __init__(
        self, parent: QWidget, file: str, choices: Mapping[str, str], chosen: Callable[[str], None]
    ) -> None:
        super().__init__(parent, "Choose the Samples", "Open")
        self.arrays = with_properties(QListWidget(), accessibleName="Arrays")
        self.arrays.addItems([f"{name} ({about})" for name, about in choices.items()])
        self.arrays.setCurrentRow(0)
        self.arrays.itemDoubleClicked.connect(self.ok.click)
        self.rows.addRow(label(f"{file} holds several sets of samples. Which is to be opened?", wrap=True))
        self.rows.addRow(self.arrays)
        self.arrays.setFocus()
        self.accepted.connect(lambda: chosen(list(choices)[self.arrays.currentRow()]))

    def submit(self) -> None:
        """Accept the form without checks, because one array is always chosen."""
