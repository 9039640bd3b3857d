"""A dialog that lists the edits whose samples are no longer in the source."""

from PySide6.QtWidgets import QWidget

from engine.pipeline.result import Analysis
from engine.settings import list_edits, with_edits
from gui.dialogs.forms import Dialog
from gui.session.state import State
from gui.widgets.cell_table import CellTable
from gui.widgets.controls import button, label, row

EXPLANATION = (
    "The samples of these edits are gone, or have changed too much to be known again. Each edit is kept, "
    "also in a saved analysis, and applies again when its sample is back."
)


class UnplacedEditsDialog(Dialog):
    def __init__(self, parent: QWidget, state: State, analysis: Analysis) -> None:
        super().__init__(parent, "Unplaced Edits")
        self._state, self._files = state, set(analysis.dataset.files)
        lines = [
            (
                edit.file,
                edit.description,
                f"Another {analysis.noun}" if edit.file in self._files else "Nothing",
            )
            for edit in state.settings.unplaced
        ]
        self.table = CellTable("Edits", numbers=False)
        self.table.show_cells(
            range(1, len(lines) + 1),
            ("Name", "Edit", "Under that name now"),
            lambda line, at: lines[line][at],
            lines,
        )
        by_name = button("Apply by &Name", self._apply, "Give each edit to the sample that has its name now")
        by_name.setEnabled(any(file in self._files for file, _, _ in lines))
        close = button("Close", self.close)
        buttons = row(by_name, button("&Forget Them", self._forget), None, close)
        self.arrange(label(EXPLANATION, wrap=True), (self.table, 1), buttons)
        close.setDefault(True)
        self.resize(640, 340)

    def _apply(self) -> None:
        settings = self._state.settings
        placed = [*list_edits(settings), *(edit for edit in settings.unplaced if edit.file in self._files)]
        left = [edit for edit in settings.unplaced if edit.file not in self._files]
        self._state.edit("Apply Edits by Name", **vars(with_edits(settings, placed, left)))
        self.close()

    def _forget(self) -> None:
        self._state.edit("Forget Unplaced Edits", unplaced=())
        self.close()
