"""What the user has chosen to look at. It decides what a view or figure shows, and no result."""

from dataclasses import dataclass

Range = tuple[float, float]


@dataclass(frozen=True)
class View:
    x: int = 0  # the scatter's axes, from 0
    y: int = 1
    color_by: str = "class"  # "class", "cluster", or "extra:NAME" for a further grouping
    thumbnails: bool = False  # in the scatter, in place of dots
    scatter_range: tuple[Range, Range] | None = None  # x and y when zoomed
    tree_range: Range | None = None  # places when zoomed

    grid_class: str = ""  # empty for all
    grid_sort: str = "name"  # "name", "class", "score" (of `component`) or "error"
    color_map: str = "auto"  # of the eigenimages: "auto", "puor", "gray" or, for colour images, "color"
    component: int = 0  # the one in the histogram and the component panel

    scree_log: bool = False
    scree_range: Range | None = None  # components when zoomed
    columns: tuple[int, int] = (0, 1)  # of a table, in the axes plot

    selected: tuple[int, ...] = ()  # samples; the window fills these two in for an export or a save
    current: int = 0  # the sample that is reconstructed
