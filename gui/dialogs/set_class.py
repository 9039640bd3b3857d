"""Give the selected samples a class."""

import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QWidget

from engine.errors import InputError
from engine.pipeline.result import Analysis
from gui.dialogs.forms import FormDialog
from gui.session.state import State
from gui.widgets.controls import label, with_properties


class SetClassForm(FormDialog):
    def __init__(self, parent: QWidget, state: State, analysis: Analysis) -> None:
        super().__init__(parent, "Set Class", "Set Class")
        samples = state.shown.view.selection.samples
        self._state = state
        self.name = with_properties(QComboBox(editable=True), accessibleName="Class")
        # Automatic completion would turn a typed "s1" into "s10".
        self.name.setCompleter(None)  # type: ignore[arg-type]
        self.name.addItems(analysis.labels.classes.names)
        self.name.setEditText(analysis.classes.text_at(int(samples[0])))
        self.add(f"&Class for {analysis.format_count(len(samples))}:", self.name)
        self.rows.addRow(
            label("An empty name removes the class. The source files are not changed.", muted=True)
        )
        self.name.setFocus(Qt.FocusReason.TabFocusReason)  # With TabFocusReason, Qt also selects the text.

    def submit(self) -> None:
        name = unicodedata.normalize("NFC", self.name.currentText().strip())
        # The samples are looked up only now, because the source may have been reloaded while the form was
        # open.
        analysis, samples = self._state.analysis, self._state.shown.view.selection.samples
        assert analysis is not None
        if not len(samples):
            raise InputError("The selected samples are no longer analysed.")
        text = f"Set the Class of {analysis.format_count(len(samples))}"
        self._state.set_classes(text, samples, name)
