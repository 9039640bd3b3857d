"""The status bar. It describes the dataset, the skipped files, the selection and the running job."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QProgressBar, QStatusBar, QToolButton, QWidget

from gui.dialogs.notices import notice_text
from gui.session.state import State
from gui.theme import icon
from gui.widgets.controls import Caption, escape_mnemonics, format_tooltip, label, row, with_properties

RULE_WIDTH_PIXELS = 270


class StatusBar(QStatusBar):
    def __init__(self, state: State, actions: Mapping[str, QAction]) -> None:
        super().__init__(sizeGripEnabled=False)
        self._state = state
        self.description = label()
        self.selected = label(muted=True)
        self.stage = label(muted=True)
        self.news = Caption()
        self.notice = _flat_button(actions["notices"], "", "Show what was skipped or changed, and why")
        self.notice.setIcon(icon("notice"))
        self.rule = _flat_button(actions["import"], "", "Change where the classes come from")
        self.whole = _flat_button(actions["whole_set"], "Back to All", "Analyse the whole set again")
        self.cancel = _flat_button(actions["cancel"], "Cancel", "Stop the work in hand (Esc)")
        self.cancel.setAutoRaise(False)
        self.bar = with_properties(QProgressBar(textVisible=False), maximumWidth=140, maximumHeight=12)
        self._work, line = QWidget(), QWidget()
        self._work.setLayout(row(self.stage, self.bar, self.cancel))
        layout = row(
            self.description, self.rule, self.notice, self.whole, self.selected, (self.news, 1), self._work
        )
        layout.setContentsMargins(6, 0, 0, 0)
        layout.setSpacing(10)
        line.setLayout(layout)
        self._line = line
        self.changeEvent(QEvent(QEvent.Type.FontChange))
        self.addPermanentWidget(line, 1)
        self._work.hide()
        self._news_timer = QTimer(self, singleShot=True, interval=10_000)
        self._news_timer.timeout.connect(self.news.clear)
        # The progress bar appears only when this timer fires, so a quick job shows none.
        self._poll = QTimer(self, interval=80)
        self._poll.timeout.connect(self._show_progress)
        state.worker.busy_changed.connect(self._busy_changed)
        state.changed.connect(self._follow)
        state.shown.changed.connect(self._follow)
        state.news.connect(self.tell)
        self._described: object = self
        self._follow()

    def changeEvent(self, event: QEvent) -> None:
        """Set the height from the font, so that it stays the same when the progress bar appears."""
        if event.type() == QEvent.Type.FontChange and "_line" in vars(self):
            self._line.setFixedHeight(self.fontMetrics().height() + 8)
            self._line.setMinimumWidth(1)
        super().changeEvent(event)

    def tell(self, text: str) -> None:
        """Show a message for ten seconds."""
        self.news.show_text(text)
        self._news_timer.start()

    def _follow(self) -> None:
        analysis, count = self._state.analysis, len(self._state.shown.view.selection.samples)
        self.selected.setText(f"{count:,} selected" if count else "")
        described = analysis and (analysis.classes, analysis.labels, analysis.settings.unplaced)
        if described == self._described:
            return
        self._described = described
        self.description.setText(analysis.description if analysis else "")
        self.whole.setVisible(analysis is not None and len(analysis) < len(analysis.dataset.files))
        rule = analysis.labels.description if analysis else ""
        rule = self.fontMetrics().elidedText(rule, Qt.TextElideMode.ElideMiddle, RULE_WIDTH_PIXELS)
        for button, text in ((self.rule, rule), (self.notice, notice_text(analysis) if analysis else "")):
            button.setText(escape_mnemonics(text))
            button.setVisible(bool(text))

    def _busy_changed(self) -> None:
        if self._state.worker.status is None:
            self._poll.stop()
            self._work.hide()
        elif not self._poll.isActive():
            self._poll.start()

    def _show_progress(self) -> None:
        stage, done, total = self._state.worker.status or ("", 0, 0)
        self.stage.setText(stage)
        self.bar.setRange(0, 1000 if total else 0)
        self.bar.setValue(1000 * done // total if total else 0)
        self._work.show()


def _flat_button(action: QAction, text: str, help: str) -> QToolButton:
    button = with_properties(QToolButton(autoRaise=True), text=text, toolTip=format_tooltip(help))
    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.clicked.connect(action.trigger)
    return button
