"""The tabs: the six main panels first, then the further tools, each built when it is first opened."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from engine.result import Analysis
from gui.docks import Docks
from gui.state import State
from gui.widgets.controls import column, tip
from gui.widgets.header import headed

Layout = str | tuple[tuple[int, "Layout"], ...]
"""A view as "module.Class" in gui.views, or parts with their shares. Nesting turns from across to down."""


@dataclass(frozen=True)
class Page:
    name: str
    help: str
    layout: Layout
    suits: Callable[[Analysis], bool] = lambda analysis: True


def _images(analysis: Analysis) -> bool:
    return not analysis.is_table


PAGES = (
    Page(
        "Axes",
        "The table in two of its own columns with the principal axes, beside the rotated projection",
        ((1, ((7, ((1, "axes.AxesView"), (1, "axes.RotatedView"))), (3, "axes.CovarianceView"))),),
        lambda analysis: analysis.is_table,
    ),
    Page("Scree", "The eigenvalues, as a plot and a table", "scree.ScreeView"),
    Page(
        "Components",
        "What each component means, and how well it separates the classes",
        ((3, "component.ComponentView"), (2, "histogram.HistogramView")),
    ),
    Page(
        "Morph",
        "Make pictures from scores: drag a probe through the scatter, or edit an image with sliders",
        ((3, "probe.ProbeView"), (2, ((2, "probe.ProbedView"), (3, "editor.EditorView")))),
    ),
    Page(
        "Distances",
        "The pairwise distances, and the selected sample's nearest neighbours",
        ((3, "distances.DistancesView"), (2, ((1, "distances.PairView"), (1, "neighbours.NeighboursView")))),
    ),
    Page(
        "Clusters",
        "Each cluster's mean and its class make-up",
        ((1, ((3, "dendrogram.DendrogramView"), (2, "clusters.MakeUpView"))), (1, "clusters.ClustersView")),
    ),
    Page(
        "Prepare",
        "Even out lighting, align the images and choose a region",
        ((2, "region.RegionView"), (3, "prepare.PrepareView")),
        _images,
    ),
    Page(
        "Findings",
        "Outliers, duplicates and suspect labels",
        (
            (5, ((3, "findings.InfluenceView"), (2, "reconstruction.DifferenceView"))),
            (3, "findings.OutliersView"),
            (3, "findings.SuspectsView"),
            (3, "findings.DuplicatesView"),
        ),
    ),
    Page(
        "Compare",
        "PCA, 2DPCA and (2D)²PCA side by side",
        (
            (
                1,
                (
                    (3, ((1, "compare.SideBySideView"), (1, "compare.StorageView"))),
                    (2, "compare.ComparisonTable"),
                ),
            ),
        ),
        _images,
    ),
    Page(
        "Recognition",
        "How well the nearest neighbour in component space tells the classes",
        (
            (1, ((1, "recognition.AccuracyView"), (1, "recognition.MistakesView"))),
            (1, "recognition.ConfusionView"),
        ),
    ),
    Page(
        "New Images",
        "Put new images on this basis without refitting",
        ((1, "new_images.NewListView"), (2, "new_images.NewScatterView"), (2, "new_images.NewImageView")),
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
        self.setTabVisible(1, False)
        self.currentChanged.connect(self._build)
        state.opened.connect(self._start_afresh)
        state.page_wanted.connect(self.show_page)

    def show_page(self, name: str) -> None:
        self.setCurrentIndex(next(index for index in range(self.count()) if self.tabText(index) == name))

    def step(self, by: int) -> None:
        shown = [index for index in range(self.count()) if self.isTabVisible(index)]
        self.setCurrentIndex(shown[(shown.index(self.currentIndex()) + by) % len(shown)])

    def _build(self, index: int) -> None:
        holder = self.widget(index)
        if index > 0 and holder and (layout := holder.layout()) and layout.isEmpty():
            layout.addWidget(self._part(PAGES[index - 1].layout, across=True))

    def _part(self, layout: Layout, across: bool) -> QWidget:
        if isinstance(layout, str):
            module, name = layout.split(".")
            return headed(getattr(import_module(f"gui.views.{module}"), name)(self._state))
        splitter = QSplitter(
            Qt.Orientation.Horizontal if across else Qt.Orientation.Vertical, childrenCollapsible=False
        )
        for _, part in layout:
            splitter.addWidget(self._part(part, not across))
        splitter.setSizes([10_000 * share for share, _ in layout])
        return splitter

    def _start_afresh(self) -> None:
        """A hidden view would keep the last set's pixels alive, so a new source drops the built pages."""
        analysis = self._state.analysis
        assert analysis is not None
        self.setCurrentIndex(0)
        for index, page in enumerate(PAGES, 1):
            self.setTabVisible(index, page.suits(analysis))
            holder = self.widget(index)
            if (
                holder
                and (layout := holder.layout())
                and (item := layout.takeAt(0))
                and (built := item.widget())
            ):
                built.hide()
                built.deleteLater()
