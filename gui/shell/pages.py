"""The tabs of the window, and navigation to any page or section by name."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QTabWidget, QWidget

from gui.dialogs.forms import choose_path
from gui.linked.choices import SearchBox
from gui.session.state import State
from gui.shell.docks import Docks
from gui.shell.layouts import PAGES
from gui.shell.sections import Sections
from gui.views.guidance import OverviewStrip
from gui.views.panel import Panel
from gui.widgets.controls import column, format_tooltip

EXPLORE = "Explore"


class Pages(QTabWidget):
    moved = Signal()  # Emitted when another page or section is shown.
    view_built = Signal()  # Emitted when a section has built one of its views.

    def __init__(self, state: State) -> None:
        super().__init__(documentMode=True)
        self._state = state
        self.docks = Docks(state)
        self.overview = OverviewStrip(state)
        explore = QWidget()
        parts = column(self.overview, (self.docks, 1))
        parts.setSpacing(0)
        explore.setLayout(parts)
        for page in PAGES:
            holder = Sections(state, page.sections) if page.sections else explore
            self.setTabToolTip(self.addTab(holder, page.name), format_tooltip(page.help))
        self.setCurrentWidget(explore)
        self.currentChanged.connect(self.moved)
        for sections in self.findChildren(Sections):
            sections.changed.connect(self.moved)
            sections.view_built.connect(self.view_built)
        state.closing.connect(self._drop_pages)
        state.page_wanted.connect(self.show_page)

    @property
    def current_section(self) -> str:
        """The name of the visible section. The Explore page counts as one section."""
        page = self.currentWidget()
        return page.current if isinstance(page, Sections) else EXPLORE

    @property
    def section_names(self) -> list[str]:
        """The names of the sections that apply to the current analysis, in order."""
        pages = map(self.widget, range(self.count()))
        return [
            name for page in pages for name in (page.offered if isinstance(page, Sections) else [EXPLORE])
        ]

    def show_page(self, name: str) -> None:
        """Show the page or the section with this name."""
        for index, page in enumerate(PAGES):
            holder = self.widget(index)
            if isinstance(holder, Sections) and name in holder.offered:
                holder.show_section(name)
            elif name != page.name:
                continue
            self.setCurrentIndex(index)

    @property
    def on_new_images(self) -> bool:
        return self.current_section == "New Images"

    def project_new(self) -> None:
        self.show_page("New Images")
        choose_path(self, "Project New Images", self._state.project, folder=True)

    def active_panel(self) -> Panel:
        """Return the view that has the keyboard focus, or else the first view on the page."""
        page, focus = self.currentWidget(), QApplication.focusWidget()
        if isinstance(page, Sections):
            page.panes.build_first()
        panels = [panel for panel in page.findChildren(Panel) if panel.isVisibleTo(page)]
        return next((p for p in panels if focus and (p is focus or p.isAncestorOf(focus))), panels[0])

    def go_to_panel(self, index: int) -> None:
        self.show_page(EXPLORE)
        self.docks.reveal(list(self.docks.docks)[index])

    def search(self) -> None:
        """Focus the search box of the Source section if it is shown, or else the image grid's search box."""
        if self.current_section != "Source":
            self.go_to_panel(0)
        for box in self.currentWidget().findChildren(SearchBox):
            box.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def maximise_panel(self) -> None:
        page = self.currentWidget()
        (page.panes if isinstance(page, Sections) else self.docks).toggle_maximised(self.active_panel())

    def reset_layout(self) -> None:
        self.show_page(EXPLORE)
        self.docks.reset()

    def step(self, by: int) -> None:
        """Go to another section, wrapping around at the ends. Pass 1 for the next and -1 for the previous."""
        names = self.section_names
        self.show_page(names[(names.index(self.current_section) + by) % len(names)])
        self.active_panel().take_focus()

    def _drop_pages(self) -> None:
        self.show_page(EXPLORE)
        for sections in self.findChildren(Sections):
            sections.drop()
