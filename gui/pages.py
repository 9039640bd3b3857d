"""The tabs: the six main panels first, then the further tools, each built when it is first opened."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QSplitter, QTabWidget, QWidget

from engine.analysis.series import is_series
from engine.analysis.tool import always
from engine.pipeline.result import Analysis
from gui.dialogs.forms import choose_path
from gui.docks import Docks
from gui.linked.choices import SearchBox
from gui.session.state import State
from gui.views.header import headed
from gui.views.panel import Panel
from gui.widgets.controls import column, tip

Layout = str | tuple[tuple[int, "Layout"], ...]
"""A view's class, or parts with their shares. Nesting turns from across to down."""


@dataclass(frozen=True)
class Page:
    name: str
    help: str
    module: str  # of its views, where they do not name another
    layout: Layout
    suits: Callable[[Analysis], bool] = always


PAGES = (
    Page(
        "Data",
        "What was read and left out, and each column's role",
        "data_views",
        (
            (2, ((3, "reading_view.ReadingView"), (2, "LeftOutView"))),
            (3, ((1, "ColumnsView"), (1, "SamplesView"))),
        ),
    ),
    Page(
        "Axes",
        "The table in two of its own columns with the principal axes, the rotated projection and the biplot",
        "axes_views",
        ((1, ((1, ((1, "AxesView"), (1, "RotatedView"))), (1, ((1, "BiplotView"), (1, "CovarianceView"))))),),
        lambda analysis: not analysis.has_pictures,
    ),
    Page("Scree", "The eigenvalues, as a plot and a table", "variance_views", "ScreeView"),
    Page(
        "Components",
        "What each component means, and how well it separates the classes",
        "component_views",
        ((3, "ComponentView"), (2, "HistogramView")),
    ),
    Page(
        "Time Courses",
        "The scores against time or any column of numbers",
        "time_course_view",
        ((3, "TimeCourseView"), (1, "reconstruction_view.DifferenceView")),
        is_series,
    ),
    Page(
        "Morph",
        "Make pictures from scores: drag a probe through the scatter, or edit an image with sliders",
        "morph_views",
        ((3, "ProbeView"), (2, ((2, "ProbedView"), (3, "EditorView")))),
    ),
    Page(
        "Distances",
        "The pairwise distances, and the selected sample's nearest neighbours",
        "distance_views",
        ((3, "DistancesView"), (2, ((1, "PairView"), (1, "NeighboursView")))),
    ),
    Page(
        "Clusters",
        "Each cluster's mean and its class make-up",
        "cluster_views",
        (
            (1, ((3, "dendrogram_view.DendrogramView"), (2, "MakeUpView"))),
            (1, ((1, "ShapesView"), (1, "ClustersView"))),
        ),
    ),
    Page(
        "Tests",
        "Whether the classes differ, and what each component follows, against chance",
        "chance_views",
        ((2, "GroupsView"), (3, ((3, "AssociationsView"), (2, "AssociationView")))),
    ),
    Page(
        "Prepare",
        "Choose the features, find objects, even out lighting, align the images and choose a region",
        "prepare_views",
        ((2, "RegionView"), (3, ((1, "PrepareView"), (1, "OutlinesView")))),
        lambda analysis: analysis.has_pictures,
    ),
    Page(
        "Findings",
        "Outliers, duplicates and suspect labels",
        "findings_views",
        (
            (5, ((3, "InfluenceView"), (2, "reconstruction_view.DifferenceView"))),
            *((3, view) for view in ("OutliersView", "SuspectsView", "DuplicatesView")),
        ),
    ),
    Page(
        "Compare",
        "PCA, 2DPCA and (2D)²PCA side by side",
        "compare_views",
        ((1, ((3, ((1, "SideBySideView"), (1, "StorageView"))), (2, "ComparisonTable"))),),
        lambda analysis: analysis.pictorial,
    ),
    Page(
        "Recognition",
        "How well the nearest neighbour in component space tells the classes",
        "recognition_views",
        ((1, ((3, "AccuracyView"), (2, "MistakesView"))), (1, "ConfusionView")),
    ),
    Page(
        "New Images",
        "Put new images on this basis without refitting",
        "new_image_views",
        ((1, "NewListView"), (2, "NewScatterView"), (2, "NewImageView")),
    ),
)


class Pages(QTabWidget):
    def __init__(self, state: State) -> None:
        super().__init__(documentMode=True)
        self._state = state
        self.docks = Docks(state)
        self.addTab(self.docks, "Explore")
        self.setTabToolTip(0, tip("The six main panels"))
        for page in PAGES:
            holder = QWidget()
            holder.setLayout(column())
            self.setTabToolTip(self.addTab(holder, page.name), tip(page.help))
        self.setTabVisible(2, False)
        self._built: list[QWidget] = []
        self.currentChanged.connect(self._build)
        state.closing.connect(self._drop_pages)
        state.changed.connect(self._offer_pages)
        state.page_wanted.connect(self.show_page)

    def show_page(self, name: str) -> None:
        self.setCurrentIndex(next(index for index in range(self.count()) if self.tabText(index) == name))

    @property
    def on_new_images(self) -> bool:
        return self.tabText(self.currentIndex()) == "New Images"

    def project_new(self) -> None:
        self.show_page("New Images")
        choose_path(self, "Project New Images", self._state.project, folder=True)

    def active_panel(self) -> Panel:
        """The view that has the keyboard, else the first on the page."""
        page, focus = self.currentWidget(), QApplication.focusWidget()
        panels = [panel for panel in page.findChildren(Panel) if panel.isVisibleTo(page)]
        return next((p for p in panels if focus and (p is focus or p.isAncestorOf(focus))), panels[0])

    def go_to_panel(self, index: int) -> None:
        self.setCurrentIndex(0)
        self.docks.reveal(list(self.docks.docks)[index])

    def search(self) -> None:
        """Give the keyboard to the search box of this page, or else of the grid."""
        if not self.currentWidget().findChildren(SearchBox) or self.currentIndex() == 0:
            self.go_to_panel(0)
        for box in self.currentWidget().findChildren(SearchBox):
            box.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def maximise_panel(self) -> None:
        if self.currentIndex() == 0:
            self.docks.toggle_maximised(self.active_panel())

    def reset_layout(self) -> None:
        self.setCurrentIndex(0)
        self.docks.reset()

    def step(self, by: int) -> None:
        shown = [index for index in range(self.count()) if self.isTabVisible(index)]
        self.setCurrentIndex(shown[(shown.index(self.currentIndex()) + by) % len(shown)])

    def _build(self, index: int) -> None:
        holder = self.widget(index)
        if index > 0 and holder and (layout := holder.layout()) and layout.isEmpty():
            self._built.append(self._part(PAGES[index - 1].module, PAGES[index - 1].layout, across=True))
            layout.addWidget(self._built[-1])
            self._offer_pages()

    def _part(self, home: str, layout: Layout, across: bool) -> QWidget:
        if isinstance(layout, str):
            module, _, name = layout.rpartition(".")
            return headed(getattr(import_module(f"gui.views.{module or home}"), name)(self._state))
        splitter = QSplitter(
            Qt.Orientation.Horizontal if across else Qt.Orientation.Vertical, childrenCollapsible=False
        )
        for _, part in layout:
            splitter.addWidget(self._part(home, part, not across))
        splitter.setSizes([10_000 * share for share, _ in layout])
        return splitter

    def _drop_pages(self) -> None:
        """Their views may not suit the next source, and would keep this one's pixels alive."""
        self.setCurrentIndex(0)
        while self._built:
            self._built[-1].setParent(None)
            self._built.pop().deleteLater()

    def _offer_pages(self) -> None:
        for index, page in enumerate(PAGES, 1):
            if (analysis := self._state.analysis) and page.suits(analysis) != self.isTabVisible(index):
                if index == self.currentIndex():
                    self.setCurrentIndex(0)
                self.setTabVisible(index, page.suits(analysis))
        for panel in (panel for page in self._built for panel in page.findChildren(Panel) if panel.optional):
            if (analysis := self._state.analysis) and (frame := panel.parentWidget()):
                frame.setVisible(panel.tool.suits(analysis))
