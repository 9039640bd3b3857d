"""Questions, file choosers and forms."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLayout,
    QMessageBox,
    QWidget,
)

from engine.errors import InputError
from gui.widgets.controls import Part, column, label, row

DELETE_ON_CLOSE = Qt.WidgetAttribute.WA_DeleteOnClose


def ask(
    parent: QWidget,
    question: str,
    detail: str,
    answers: Mapping[str, Callable[[], object]],
    cancel: str = "Cancel",
    cancelled: Callable[[], object] = lambda: None,
) -> QMessageBox:
    """Ask a question. The first answer is the default, and Esc presses the `cancel` button."""
    box = QMessageBox(QMessageBox.Icon.Question, "EigenLens", f"{question}\n\n{detail}", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [box.addButton(text, QMessageBox.ButtonRole.AcceptRole) for text in answers]
    buttons.append(box.addButton(cancel, QMessageBox.ButtonRole.RejectRole))
    box.setEscapeButton(buttons[-1])
    box.setDefaultButton(buttons[0])
    for button, answer in zip(buttons, (*answers.values(), cancelled), strict=True):
        button.clicked.connect(lambda _checked=False, answer=answer: answer())
    box.setAttribute(DELETE_ON_CLOSE)
    box.open()
    return box


def choose_path(
    parent: QWidget,
    title: str,
    chosen: Callable[[Path], object],
    folder: bool = False,
    filters: Sequence[str] = (),
    save_as: str = "",
) -> None:
    """Ask for a folder or an existing file.

    If `save_as` holds a file name, ask instead where to save a new file with the same extension.
    """
    remembered = "folder/saving" if save_as else "folder/opening"
    dialog = QFileDialog(parent, title, str(QSettings().value(remembered, "")))
    if folder:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
    elif save_as:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(save_as).suffix)
        dialog.selectFile(save_as)
    else:
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    if filters:
        dialog.setNameFilters(filters)

    def accepted() -> None:
        path = Path(dialog.selectedFiles()[0])
        QSettings().setValue(remembered, str(path.parent))
        chosen(path)

    dialog.accepted.connect(accepted)
    dialog.setAttribute(DELETE_ON_CLOSE)
    dialog.open()


class Dialog(QDialog):
    """A dialog that is deleted when it is closed."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(DELETE_ON_CLOSE)

    def arrange(self, *parts: Part) -> None:
        layout = column(*parts)
        layout.setContentsMargins(14, 14, 14, 12)
        layout.setSpacing(10)
        self.setLayout(layout)


class FormDialog(Dialog):
    """A dialog with rows of controls above OK and Cancel. It stays open if `submit` raises InputError."""

    def __init__(self, parent: QWidget, title: str, verb: str, beside: QLayout | None = None) -> None:
        super().__init__(parent, title)
        self.setMinimumWidth(420)
        self.rows, self.problem = QFormLayout(), label(wrap=True)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.problem.setStyleSheet("color: #d55e00")
        self.problem.hide()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.ok = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self._submit)
        buttons.rejected.connect(self.reject)
        if beside:
            (parts := row(column(self.rows, None), (beside, 1))).setSpacing(14)
            self.arrange((parts, 1), self.problem, buttons)
        else:
            self.arrange(self.rows, self.problem, None, buttons)
        self.ok.setDefault(True)  # `setDefault` works only after the button has been added to the dialog.

    def add(self, name: str, control: QWidget | QLayout) -> None:
        self.rows.addRow(name, control)

    def show_problem(self, text: str) -> None:
        self.problem.setText(text)
        self.problem.setVisible(bool(text))

    def submit(self) -> None:
        raise NotImplementedError

    def _submit(self) -> None:
        for box in self.findChildren(QAbstractSpinBox):
            box.interpretText()  # Apply the typed number, even if its box still has the keyboard focus.
        try:
            self.submit()
        except InputError as error:
            self.show_problem(str(error))
        else:
            self.accept()
