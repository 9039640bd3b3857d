"""Defines the six pages, their sections and the views in each section. The order is a typical workflow."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.analysis.data.ordering import is_series
from engine.analysis.tool import always
from engine.pipeline.result import Analysis

# A layout is either the name of a view's class or a tuple of (relative size, layout) pairs. The outermost
# pairs are placed side by side, and each level of nesting switches between horizontal and vertical.
Layout = str | tuple[tuple[int, "Layout"], ...]


@dataclass(frozen=True)
class SectionLayout:
    name: str
    help: str
    # A module in `gui.views`. Class names in `layout` are looked up there, unless they name their own module.
    module: str
    layout: Layout
    applies_to: Callable[[Analysis], bool] = always


@dataclass(frozen=True)
class PageLayout:
    name: str
    help: str
    sections: tuple[SectionLayout, ...]  # The Explore page has no sections, because it shows the docks.


def _stack_vertically(*parts: tuple[int, Layout]) -> Layout:
    return ((1, parts),)


_DIFFERENCE = "reconstruction.DifferenceView"
_DATA = (
    SectionLayout(
        "Source",
        "What was read and left out, and each column's role",
        "data.columns",
        (
            (2, ((3, "data.source.ReadingView"), (2, "LeftOutView"))),
            (3, ((1, "ColumnsView"), (1, "SamplesView"))),
        ),
    ),
    SectionLayout(
        "Prepare",
        "Choose the features, find objects, even out lighting, align the images and choose a region",
        "data.prepare",
        ((2, ((1, "RegionView"), (1, "OutlinesView"))), (3, "PrepareView")),
        lambda analysis: analysis.has_images,
    ),
)
_COMPONENTS = (
    SectionLayout(
        "One Component",
        "What each component means, and how well it separates the classes",
        "components.one_component",
        _stack_vertically(
            (5, "ComponentView"), (5, ((3, "SharesView"), (5, "ExtremesView"), (4, "HistogramView")))
        ),
    ),
    SectionLayout(
        "Scree",
        "The eigenvalues and the noise floor, as a plot and a table",
        "components.variance",
        "ScreeView",
    ),
    SectionLayout(
        "Pairs", "The first components against each other", "components.scatter", "ScatterGridView"
    ),
    SectionLayout(
        "Time Courses",
        "The scores against time or any column of numbers",
        "timeseries",
        ((4, "TimeCourseView"), (1, _DIFFERENCE)),
        is_series,
    ),
    SectionLayout(
        "Build-up",
        "An image as the mean plus its weighted eigenimages",
        "components.build_up",
        _stack_vertically((1, "StageView"), (1, "BuildUpView")),
        lambda analysis: analysis.components_are_images,
    ),
    SectionLayout(
        "Morph",
        "Make pictures from scores: drag a probe through the scatter, or edit an image with sliders",
        "components.morph",
        ((3, "ProbeView"), (2, ((2, "ProbedView"), (3, "EditorView")))),
    ),
    SectionLayout(
        "Axes",
        "The table in two of its own columns with the principal axes, the biplot and the numbers",
        "components.principal_axes",
        (
            (3, "AxesView"),
            (3, ((1, "RotatedView"), (1, "BiplotView"))),
            (2, ((1, "EigenvectorsView"), (1, "CovarianceView"))),
        ),
        lambda analysis: not analysis.has_images,
    ),
)
_GROUPS = (
    SectionLayout(
        "Clusters",
        "The tree, and each cluster's mean, members and make-up",
        "clustering.cluster_summaries",
        (
            (3, ((1, "clustering.dendrogram.DendrogramView"), (1, "ClustersView"))),
            (2, ((1, "MakeUpView"), (1, "ShapesView"), (1, "MembersView"))),
        ),
    ),
    SectionLayout(
        "Distances",
        "The pairwise distances, and the selected sample's nearest neighbours",
        "clustering.distance_matrix",
        ((3, "DistancesView"), (2, ((1, "PairView"), (1, "NeighboursView")))),
    ),
    SectionLayout(
        "Tests",
        "Whether the classes differ, and what each component follows, against chance",
        "statistics",
        ((2, "GroupsView"), (3, ((3, "AssociationsView"), (2, "AssociationView")))),
    ),
    SectionLayout(
        "Compare",
        "The methods side by side",
        "compare",
        _stack_vertically((3, ((1, "SideBySideView"), (1, "StorageView"))), (2, "ComparisonTable")),
        lambda analysis: analysis.components_are_images,
    ),
    SectionLayout(
        "Trees",
        "Each method's tree, side by side",
        "compare",
        "TreesView",
        lambda analysis: analysis.components_are_images,
    ),
)
_REVIEW = SectionLayout(
    "Findings",
    "Outliers, suspect labels, duplicates and leaks",
    "quality",
    (
        (5, ((3, "InfluenceView"), (2, _DIFFERENCE))),
        (3, "OutliersView"),
        (3, "SuspectsView"),
        (3, "DuplicatesView"),
    ),
)
_PREDICT = (
    SectionLayout(
        "Recognition",
        "How well the nearest neighbour in component space tells the classes",
        "recognition",
        ((1, ((3, "AccuracyView"), (2, "MistakesView"))), (1, "ConfusionView")),
    ),
    SectionLayout(
        "New Images",
        "Put new images on this basis without refitting",
        "new_samples",
        ((1, "NewListView"), (2, "NewScatterView"), (2, "NewImageView")),
    ),
)
PAGES = (
    PageLayout("Data", "What was read, and how it is prepared", _DATA),
    PageLayout("Explore", "The six main panels", ()),
    PageLayout("Components", "How many there are, and what each means", _COMPONENTS),
    PageLayout("Groups", "Clusters, distances, tests and the methods compared", _GROUPS),
    PageLayout("Review", _REVIEW.help, (_REVIEW,)),
    PageLayout("Predict", "Recognition, and new images", _PREDICT),
)
