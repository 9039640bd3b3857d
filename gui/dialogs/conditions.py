"""A control that filters samples by a column's values or by a range. It edits `Settings.where`."""

from contextlib import suppress

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from engine.analysis.data.grid import MAX_FILTER_VALUES
from engine.analysis.plotting.coloring import informative_columns
from engine.core.dataset import format_number_or_date
from engine.core.phrases import format_list, quote_text
from engine.errors import InputError
from engine.pipeline import columns
from engine.pipeline.result import Analysis
from gui.widgets.controls import Caption, Choice, column, row, with_properties

CHECKED = Qt.CheckState.Checked
UNCHECKED = Qt.CheckState.Unchecked


class Conditions(QWidget):
    def __init__(self, analysis: Analysis, where: tuple[str, ...]) -> None:
        super().__init__()
        self._columns, self._shown = analysis.all_columns, ""
        # Maps each filtered column to the values that the user has chosen.
        self._values: dict[str, list[str]] = {}
        for condition in where:
            title, _, value = condition.partition("=")
            with suppress(InputError):
                title, value = columns.parse_condition(analysis.dataset, self._columns, condition)
            self._values.setdefault(title, []).append(value)
        titles = list(
            dict.fromkeys(
                [*(one for one in self._values if one in self._columns), *informative_columns(analysis)]
            )
        )
        self.column = Choice(
            "Column", self._show, "A sample must meet the condition of every column.", width=16
        )
        self.column.set_items(((title, title) for title in titles), None)
        self.values = with_properties(
            QListWidget(), accessibleName="Values", uniformItemSizes=True, maximumHeight=150
        )
        self.low, self.high = (with_properties(QLineEdit(), accessibleName=name) for name in ("From", "To"))
        self.range, self.summary = QWidget(), Caption()
        self.range.setLayout(row("From", self.low, "to", self.high))
        self.setLayout(column(self.column, self.values, self.range, self.summary))
        self.setFocusProxy(self.column)
        self._show(titles[0] if titles else "")
        self.values.itemChanged.connect(self._take)
        for box in (self.low, self.high):
            box.textEdited.connect(self._take)

    def chosen(self) -> tuple[str, ...]:
        """Return the conditions. Raise `InputError` if a column has no ticked value or an invalid range."""
        for title, values in self._values.items():
            if not values:
                raise InputError(f"Tick at least one value of {quote_text(title)}.")
            for value in values if title in self._columns else ():
                columns.match_value(self._columns[title].take(np.zeros(1, int)), value)
        return self._conditions()

    def _conditions(self) -> tuple[str, ...]:
        return tuple(f"{title}={value}" for title, values in self._values.items() for value in values)

    def _show(self, title: str) -> None:
        self._shown, known, values = "", self._columns.get(title), self._values.get(title)
        few = (
            known is not None
            and 0 < len(known.names) <= MAX_FILTER_VALUES
            and all(map(str.isdigit, known.names))
        )
        ranged = known is not None and known.numbers is not None and not few
        ranged = ranged or any(".." in value for value in values or () if known and known.numbers is not None)
        self.values.clear()
        if known is not None and known.numbers is not None and ranged:
            low, dots, high = (values or [".."])[0].partition("..")
            ends = np.fmin.reduce(known.numbers), np.fmax.reduce(known.numbers)
            for box, text, end in zip((self.low, self.high), (low, high if dots else low), ends, strict=True):
                box.setText(text)
                box.setPlaceholderText(format_number_or_date(float(end), known.is_date))
        for name in known.names if known and not ranged else ():
            QListWidgetItem(name, self.values).setCheckState(
                CHECKED if values is None or name in values else UNCHECKED
            )
        self.values.setVisible(not ranged)
        self.range.setVisible(ranged)
        self._shown = title
        self.summary.show_text(", ".join(self._conditions()))

    def _take(self) -> None:
        if not self._shown:
            return
        items = [self.values.item(at) for at in range(self.values.count())]
        ticked = [item.text() for item in items if item.checkState() == CHECKED]
        self._values[self._shown] = (
            ticked if items else [f"{self.low.text().strip()}..{self.high.text().strip()}"]
        )
        if len(ticked) == len(items) > 0 or self._values[self._shown] == [".."]:
            del self._values[self._shown]
        self.summary.show_text(format_list(self._conditions(), 8, str))
