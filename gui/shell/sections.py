"""A page's sections, each built when it is first opened."""

from functools import partial
from importlib import import_module

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QButtonGroup, QSplitter, QStackedLayout, QToolButton, QWidget

from gui.session.scheduler import ScheduledWidget
from gui.session.state import State
from gui.shell.layouts import Layout, SectionLayout
from gui.theme import Role, icon
from gui.views.header import Header
from gui.views.panel import Panel
from gui.widgets.controls import column, format_tooltip, row, with_properties


class _Pane(ScheduledWidget):
    """A view below its header, built in a turn of its own: a whole page would take several frames."""

    built = Signal()
    maximise_wanted = Signal(object)  # the view

    def __init__(self, state: State, view: type[Panel]) -> None:
        super().__init__(autoFillBackground=True)
        self.setBackgroundRole(Role.Base)
        self._state, self.view = state, view
        self.header: Header | None = None

    def showEvent(self, event: QShowEvent) -> None:
        if self.dirty:
            self._state.scheduler.add(self)

    def refresh(self) -> None:
        self.dirty, panel = False, self.view(self._state)
        self.header = Header(panel, partial(self.maximise_wanted.emit, panel))
        (parts := column(self.header, (panel, 1))).setSpacing(0)
        self.setLayout(parts)
        self.header.show()
        panel.show()
        self.built.emit()


class Panes(QWidget):
    """One section's views, of which one can be maximised."""

    built = Signal()  # one more of them

    def __init__(self, state: State, section: SectionLayout) -> None:
        super().__init__()
        self._state, self._module = state, section.module
        self._panes: list[_Pane] = []
        self._alone: _Pane | None = None
        self.setLayout(column(self._part(section.layout, across=True)))
        state.changed.connect(self._show_some)
        self._show_some()

    def build_first(self) -> None:
        """For the keyboard, which cannot wait."""
        if (first := next(pane for pane in self._panes if pane.isVisibleTo(self))).dirty:
            first.refresh()

    def toggle_maximised(self, panel: Panel) -> None:
        pane = next(pane for pane in self._panes if pane.isAncestorOf(panel))
        self._alone = None if self._alone else pane
        assert pane.header is not None
        pane.header.maximise.setIcon(icon("restore" if self._alone else "maximise"))
        self._show_some()

    def _part(self, layout: Layout, across: bool) -> QWidget:
        if isinstance(layout, str):
            module, _, name = layout.rpartition(".")
            pane = _Pane(self._state, getattr(import_module(f"gui.views.{module or self._module}"), name))
            pane.built.connect(self.built)
            pane.maximise_wanted.connect(self.toggle_maximised)
            self._panes.append(pane)
            return pane
        direction = Qt.Orientation.Horizontal if across else Qt.Orientation.Vertical
        splitter = QSplitter(direction, childrenCollapsible=False)
        for _, part in layout:
            splitter.addWidget(self._part(part, not across))
        splitter.setSizes([10_000 * share for share, _ in layout])
        return splitter

    def _show_some(self) -> None:
        analysis = self._state.analysis
        shown = [
            one
            for one in self._panes
            if not one.view.optional or (analysis and one.view.tool.applies_to(analysis))
        ]
        shown = [self._alone] if self._alone and self._alone in shown else shown
        for part in (*self._panes, *self.findChildren(QSplitter)):
            part.setVisible(any(map(part.isAncestorOf, shown)))


class Sections(QWidget):
    changed = Signal()
    view_built = Signal()  # by a view

    def __init__(self, state: State, sections: tuple[SectionLayout, ...]) -> None:
        super().__init__()
        self._state, self._sections, self._stack = (
            state,
            {one.name: one for one in sections},
            QStackedLayout(),
        )
        self._built: dict[str, Panes] = {}
        self.buttons: dict[str, QToolButton] = {}
        self.current, group = sections[0].name, QButtonGroup(self)
        for name, section in self._sections.items():
            one = with_properties(
                QToolButton(autoRaise=True), text=name, checkable=True, toolTip=format_tooltip(section.help)
            )
            one.clicked.connect(partial(self.show_section, name))
            one.setChecked(name == self.current)
            group.addButton(self.buttons.setdefault(name, one))
        bar = QWidget(self)
        bar.setLayout(row(*self.buttons.values(), None))
        bar.setContentsMargins(6, 2, 6, 0)
        bar.setVisible(len(sections) > 1)
        self.setLayout(column(bar, (self._stack, 1)))
        state.changed.connect(self._offer)

    @property
    def offered(self) -> list[str]:
        return [name for name, one in self.buttons.items() if not one.isHidden()]

    @property
    def panes(self) -> Panes:
        if self.current not in self._built:
            self._built[self.current] = Panes(self._state, self._sections[self.current])
            self._built[self.current].built.connect(self.view_built)
            self._stack.addWidget(self._built[self.current])
        return self._built[self.current]

    def show_section(self, name: str, *_: object) -> None:
        self.current = name
        self.buttons[name].setChecked(True)
        if self.isVisible():
            self._stack.setCurrentWidget(self.panes)
        self.changed.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self._offer()
        self._stack.setCurrentWidget(self.panes)
        self.panes.show()

    def drop(self) -> None:
        """Their views may not suit the next source, and would keep this one's pixels alive."""
        while self._built:
            panes = self._built.popitem()[1]
            panes.setParent(None)
            panes.deleteLater()

    def _offer(self) -> None:
        if analysis := self._state.analysis:
            for name, one in self.buttons.items():
                one.setVisible(self._sections[name].applies_to(analysis))
            if self.current not in self.offered:
                self.show_section(self.offered[0])
