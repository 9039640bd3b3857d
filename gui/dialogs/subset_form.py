"""A form for choosing the classes and column values to analyse, and the number of samples per class."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from engine.errors import InputError
from engine.pipeline.result import Analysis
from gui.dialogs.conditions import Conditions
from gui.dialogs.forms import FormDialog
from gui.session.state import State
from gui.widgets.controls import NumberBox, button, check_box, row, with_properties

CHECKED = Qt.CheckState.Checked
UNCHECKED = Qt.CheckState.Unchecked


class SubsetForm(FormDialog):
    def __init__(self, parent: QWidget, state: State, analysis: Analysis) -> None:
        super().__init__(parent, "Choose a Subset", "Analyse")
        self._state, settings = state, state.settings
        self._counts = analysis.labels.classes.counts()
        self.classes = with_properties(QListWidget(), accessibleName="Classes", uniformItemSizes=True)
        for name, count in self._counts.items():
            item = QListWidgetItem(f"{name} ({count:,})", self.classes)
            item.setCheckState(CHECKED if not settings.classes or name in settings.classes else UNCHECKED)
        self.limit = NumberBox("How many of each class", lambda _: None)
        self.limit.set_range_and_value(settings.limit or 10, len(analysis.dataset.files))
        self.limited = check_box("Only the &first", self.limit.setEnabled)
        self.limited.setChecked(settings.limit is not None)
        self.limit.setEnabled(settings.limit is not None)
        if self._counts:
            self.add("&Classes:", self.classes)
            self.add(
                "",
                row(
                    button("&All", lambda: self._check(CHECKED)),
                    button("&None", lambda: self._check(UNCHECKED)),
                    None,
                ),
            )
        self.conditions = Conditions(analysis, settings.where)
        if self.conditions.column.count():
            self.add("C&olumn:", self.conditions)
        else:
            self.conditions.hide()
        self.add("", row(self.limited, self.limit, "of each class" if self._counts else "", None))

    def _check(self, state: Qt.CheckState) -> None:
        for index in range(self.classes.count()):
            self.classes.item(index).setCheckState(state)

    def submit(self) -> None:
        names = [
            name
            for index, name in enumerate(self._counts)
            if self.classes.item(index).checkState() == CHECKED
        ]
        if self._counts and not names:
            raise InputError("Tick at least one class.")
        classes = () if len(names) == len(self._counts) else tuple(names)
        self._state.edit(
            "Subset",
            classes=classes,
            where=self.conditions.chosen(),
            limit=self.limit.value() if self.limited.isChecked() else None,
            only=(),
        )
