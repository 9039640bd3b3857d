"""The sections of a page. Each section is built when it is first opened."""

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
    """Holds one view and its header.

    Each pane builds its view in a separate turn of the event loop, because building a whole page at once
    would freeze the window for several frames.
    """

    built = Signal()
    maximise_wanted = Signal(object)  # Carries the Panel to maximise.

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
        parts = column(self.header, (panel, 1))
        parts.setSpacing(0)
        self.setLayout(parts)
        self.header.show()
        panel.show()
        self.built.emit()


class Panes(QWidget):
    """The views of one section. One of them can be maximised."""

    built = Signal()  # Emitted each time that one of the views has been built.

    def __init__(self, state: State, section: SectionLayout) -> None:
        super().__init__()
        self._state, self._module = state, section.module
        self._panes: list[_Pane] = []
        self._maximised: _Pane | None = None
        self.setLayout(column(self._build_layout(section.layout, horizontal=True)))
        state.changed.connect(self._update_visibility)
        self._update_visibility()

    def build_first(self) -> None:
        """Build the first visible view immediately, so that a keyboard command can use it."""
        if (first := next(pane for pane in self._panes if pane.isVisibleTo(self))).dirty:
            first.refresh()

    def toggle_maximised(self, panel: Panel) -> None:
        pane = next(pane for pane in self._panes if pane.isAncestorOf(panel))
        self._maximised = None if self._maximised else pane
        assert pane.header is not None
        pane.header.maximise.setIcon(icon("restore" if self._maximised else "maximise"))
        self._update_visibility()

    def _build_layout(self, layout: Layout, horizontal: bool) -> QWidget:
        if isinstance(layout, str):
            module, _, name = layout.rpartition(".")
            pane = _Pane(self._state, getattr(import_module(f"gui.views.{module or self._module}"), name))
            pane.built.connect(self.built)
            pane.maximise_wanted.connect(self.toggle_maximised)
            self._panes.append(pane)
            return pane
        direction = Qt.Orientation.Horizontal if horizontal else Qt.Orientation.Vertical
        splitter = QSplitter(direction, childrenCollapsible=False)
        for _, part in layout:
            splitter.addWidget(self._build_layout(part, not horizontal))
        splitter.setSizes([10_000 * share for share, _ in layout])
        return splitter

    def _update_visibility(self) -> None:
        analysis = self._state.analysis
        shown = [
            pane
            for pane in self._panes
            if not pane.view.optional or (analysis and pane.view.tool.applies_to(analysis))
        ]
        shown = [self._maximised] if self._maximised and self._maximised in shown else shown
        for part in (*self._panes, *self.findChildren(QSplitter)):
            part.setVisible(any(map(part.isAncestorOf, shown)))


class Sections(QWidget):
    """A page with several sections, and the buttons that switch between them."""

    changed = Signal()
    view_built = Signal()  # Emitted when a section has built one of its views.

    def __init__(self, state: State, sections: tuple[SectionLayout, ...]) -> None:
        super().__init__()
        self._state = state
        self._sections = {section.name: section for section in sections}
        self._stack = QStackedLayout()
        self._built: dict[str, Panes] = {}
        self.buttons: dict[str, QToolButton] = {}
        self.current, group = sections[0].name, QButtonGroup(self)
        for name, section in self._sections.items():
            button = with_properties(
                QToolButton(autoRaise=True), text=name, checkable=True, toolTip=format_tooltip(section.help)
            )
            button.clicked.connect(partial(self.show_section, name))
            button.setChecked(name == self.current)
            group.addButton(self.buttons.setdefault(name, button))
        bar = QWidget(self)
        bar.setLayout(row(*self.buttons.values(), None))
        bar.setContentsMargins(6, 2, 6, 0)
        bar.setVisible(len(sections) > 1)
        self.setLayout(column(bar, (self._stack, 1)))
        state.changed.connect(self._update_buttons)

    @property
    def offered(self) -> list[str]:
        """The names of the sections that apply to the current analysis."""
        return [name for name, button in self.buttons.items() if not button.isHidden()]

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
        self._update_buttons()
        self._stack.setCurrentWidget(self.panes)
        self.panes.show()

    def drop(self) -> None:
        """Delete the sections that have been built.

        Their views may not apply to the next source. The views would also keep the old images in memory.
        """
        while self._built:
            panes = self._built.popitem()[1]
            panes.setParent(None)
            panes.deleteLater()

    def _update_buttons(self) -> None:
        if analysis := self._state.analysis:
            for name, button in self.buttons.items():
                button.setVisible(self._sections[name].applies_to(analysis))
            if self.current not in self.offered:
                self.show_section(self.offered[0])
