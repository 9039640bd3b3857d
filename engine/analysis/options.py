"""What the user has chosen to look at. It decides what a view or figure shows, and no result."""

from dataclasses import dataclass, field, replace
from functools import partial

from engine.analysis.selection import Selection
from engine.core.dataset import Array
from engine.figures.drawing import Range
from engine.figures.options import FigureOptions


@dataclass(frozen=True)
class View:
    x: int = 0  # the scatter's axes, from 0
    y: int = 1
    color_by: str = "class"  # "class", "cluster", or "extra:NAME" for a column
    thumbnails: bool = False  # in the scatter, in place of dots
    scatter_range: tuple[Range, Range] | None = None  # x and y when zoomed
    tree_range: Range | None = None  # places when zoomed

    grid_class: str = ""  # empty for all
    grid_sort: str = "mixed"  # or "name", "class", "score" (of `component`), "error" or "extra:NAME"
    color_map: str = "auto"  # of the eigenimages: "auto", "puor", "gray" or, for colour images, "color"
    component: int = 0  # the one in the histogram and the component panel

    scree_log: bool = False
    scree_range: Range | None = None  # components when zoomed
    columns: tuple[int, int] = (0, 1)  # of a table, in the axes plot

    selection: Selection = field(default_factory=partial(Selection.of, ()))
    grid_where: str = ""  # COLUMN=VALUE, as in the setting `where`
    ellipses: bool = False  # around the groups' means in the scatter
    within: str = ""  # the column within whose values the tests shuffle

    map: bool = False  # the scatter shows the t-SNE map in place of two components
    against: str = ""  # the column of numbers that orders time courses and paths; empty for the likeliest
    overlay: str = ""  # the column that is drawn behind the time courses
    paths: bool = False  # in the scatter
    equal: bool = True  # a unit is as long on both axes of the scatter
    # The rest is not saved.
    association: tuple[int, str] | None = None  # the component and the column that were clicked
    leave_one_out: bool = False
    hold_out: str = ""  # a column
    false_alarms: float = 0.05  # among new samples
    search: str = ""  # a part of the names to show
    probe: tuple[float, float] = (0, 0)
    scores: tuple[float, ...] = ()  # as the current sample's have been edited
    pair: tuple[int, int] | None = None  # the samples whose distance was clicked
    basis: str = ""  # what the comparison holds equal; empty for each in turn
    train_per_class: int | None = None
    confused: tuple[int, int] | None = None  # the cell of the confusion matrix that was clicked
    new_source: str = ""
    new_sample: int | None = None
    projections: bool | None = None  # a table's rows on the first axis; None if they are few and flat
    # These come from a figure's options.
    tiles: int | None = None
    ks: tuple[str, ...] = ()
    errors: bool = True
    unmarked: Selection | None = None  # the selection, if it is to choose samples but not be marked

    def styled(self, options: FigureOptions | None) -> "View":
        if options is None:
            return self
        view = replace(self, tiles=options.tiles, ks=options.ks, errors=options.errors)
        none = Selection.of((), self.selection.current)
        return view if options.marks else replace(view, selection=none, unmarked=self.selection)

    @property
    def chosen(self) -> Array:
        """The samples that a figure is to show."""
        return (self.unmarked or self.selection).samples
