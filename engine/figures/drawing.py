"""The contents of a figure as plain data. Both the window's canvas and matplotlib can draw this data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from engine.core.cache import CacheKey, are_equal
from engine.core.dataset import Array

Range = tuple[float, float]
# The window replaces these two colours with the text colours of its theme.
INK = "#222222"
FAINT = "#777777"


@dataclass(frozen=True)
class LegendEntry:
    name: str
    color: str
    # The symbol beside the name: an index into palette.SYMBOLS, "patch", "line" or a Marks.shape.
    mark: int | str = "patch"
    code: int | None = None  # The code of the group of samples that this entry stands for.


@dataclass(frozen=True)
class ColorBar:
    color_map: str  # A key of color_maps.COLOR_MAPS.
    low: float
    high: float
    label: str
    ticks: tuple[str, ...] = ()  # Texts that replace the numbers, evenly spaced from low to high.
    on_paper: bool = False  # If this is true, a dark theme replaces white with its background colour.


@dataclass(frozen=True, eq=False)
class Legend:
    title: str
    entries: tuple[LegendEntry, ...]
    codes: Array | None = None  # The group code of each sample, shape (N,).
    # The colour bar that replaces the entries when the colours show a numeric column.
    scale: ColorBar | None = None


@dataclass(frozen=True, eq=False)
class Points:
    """Samples in a scatter plot, each with the colour and symbol of its group."""

    x: Array
    y: Array
    codes: Array  # Each point's index into `colors`, shape (n,).
    colors: tuple[str, ...]
    symbols: bool = True  # Whether groups get different symbols. It is False for a continuous colour scale.

    def take(self, samples: Array) -> Points:
        return replace(self, x=self.x[samples], y=self.y[samples], codes=self.codes[samples])


@dataclass(frozen=True, eq=False)
class Marks:
    """A few highlighted points."""

    x: Array
    y: Array
    shape: str  # The marker: "ring", "dot", "star" or "cross".
    color: str = INK


@dataclass(frozen=True, eq=False)
class Line:
    x: Array
    y: Array
    color: str
    dots: bool = False
    thin: bool = False
    pairs: bool = False  # Whether each pair of points is a separate line segment.


@dataclass(frozen=True, eq=False)
class Branches:
    """The U-shaped links of a dendrogram."""

    corners: Array  # The x and y of the four corners of each link, shape (n, 4, 2).
    codes: Array  # Each branch's index into `colors`, shape (n,).
    colors: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Steps:
    """Histogram bars without gaps. If `bottom` is None, they are translucent, so that layers can overlap."""

    edges: Array  # The bin edges, shape (n + 1,).
    top: Array
    color: str
    bottom: Array | None = None


@dataclass(frozen=True, eq=False)
class Bars:
    x: Array
    heights: Array
    color: str
    bottom: Array | None = None


@dataclass(frozen=True)
class Rule:
    """A dashed line across the plot."""

    value: float
    vertical: bool = False
    color: str = FAINT
    handle: str = ""  # The name of the setting that changes when the user drags the line in the window.


@dataclass(frozen=True)
class Label:
    """Text beside a point. The renderer moves it as needed to keep it inside the plot."""

    x: float
    y: float
    text: str
    # The distance from the point, in typographic points. The signs choose the side.
    offset: tuple[float, float] = (6, -6)
    color: str = INK


@dataclass(frozen=True)
class Arrow:
    start: tuple[float, float]
    end: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Raster:
    """An image that is stretched over a rectangle of the plot."""

    image: Array  # The RGB pixels, shape (H, W, 3), uint8.
    x: Range  # The left and right edges.
    y: Range  # The bottom and top edges.
    on_paper: bool = False  # If this is true, a dark theme replaces white with its background colour.
    # Whether the image uses the colours that mark samples in plots. A dark theme lightens them.
    has_sample_colors: bool = False


@dataclass(frozen=True, eq=False)
class Counts:
    """The numbers of a matrix. Each is written in its 1 × 1 cell if there is room."""

    texts: Array  # The text of each cell, shape (rows, columns). An empty text leaves the cell blank.
    dark: Array  # Whether each cell is dark and needs white text, shape (rows, columns).


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """Small images at fixed positions in a plot. `resolve.py` makes them from Pictures and Leaves."""

    x: Array
    y: Array
    images: tuple[Array, ...]
    colors: tuple[str, ...]  # The colour of each image's frame.
    cell: tuple[float, float]  # The width and height available to one image, in the axes' units.
    # If True, each image is drawn below its point. If False, it is centred on the point.
    hanging: bool = False


@dataclass(frozen=True, eq=False)
class Tile:
    """One image of a grid or contact sheet, with its caption."""

    # The RGB pixels, shape (H, W, 3), or a function that makes them when they are needed.
    image: Array | Callable[[], Array]
    caption: tuple[str, ...] = ()  # The lines of the caption.
    color: str = ""  # The colour of a stripe below the image, or empty for no stripe.
    selected: bool = False
    faint: bool = False
    help: str = ""  # The tooltip.
    ticked: bool | None = None  # The state of the tile's check box in the window, or None for no check box.

    def pixels(self) -> Array:
        return self.image() if callable(self.image) else self.image


@dataclass(frozen=True, eq=False)
class Tiles:
    """A sequence of tiles, each made on demand.

    The window can scroll through all the tiles. An exported figure shows only some of them.
    """

    size: int
    tile: Callable[[int], Tile]
    aspect: float  # The height of an image divided by its width.
    # The objects that the images depend on. If two keys are equal, the images are equal too.
    image_key: CacheKey
    details_key: CacheKey = ()  # The objects that the captions, colours and selection depend on.
    # The sample that each tile shows, shape (size,), or None if the tiles are not samples.
    samples: Array | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tiles) and are_equal(
            (self.image_key, self.details_key, self.samples),
            (other.image_key, other.details_key, other.samples),
        )

    def at(self, indices: Iterable[int]) -> tuple[Tile, ...]:
        """Make the tiles with these indices."""
        return tuple(self.tile(int(index)) for index in indices)

    def first(self, count: int) -> tuple[Tile, ...]:
        """Make the first `count` tiles, or all if there are fewer."""
        return self.at(range(min(count, self.size)))


# The layers Pictures, Selected, Leaves and Rug have no fixed layout. Each renderer lays them out to fit the
# available space.
@dataclass(frozen=True, eq=False)
class Pictures:
    """The samples' images at the positions of the plot's Points. Images that would overlap are left out."""

    tiles: Tiles


@dataclass(frozen=True, eq=False)
class Selected:
    """A highlight on the points that the user has selected. It refers to the plot's Points layer."""

    samples: Array
    current: int


@dataclass(frozen=True, eq=False)
class Leaves:
    """The area below a dendrogram. It shows a strip of colours. A small tree also gets images and names."""

    colors: Array  # The RGB colour of each leaf, shape (L, 3), uint8. Leaf i stands at x = i + 0.5.
    tiles: Tiles
    shows_images: bool
    shows_names: bool = True


@dataclass(frozen=True, eq=False)
class Rug:
    """Marks for the selected samples along the bottom of a plot."""

    x: Array
    current: float


@dataclass(frozen=True)
class Outline:
    """An outline that is drawn in the window. It is a rectangle, or the ellipse inside that rectangle."""

    x: Range
    y: Range
    ellipse: bool = False


@dataclass(frozen=True)
class Cursor:
    """A vertical line that marks the current sample in the window."""

    x: float


Layer = (
    Points | Marks | Line | Branches | Steps | Bars | Rule | Label | Arrow | Raster | Counts
    | Thumbnails | Pictures | Selected | Leaves | Rug | Outline | Cursor
)  # fmt: skip
L = TypeVar("L")


@dataclass(frozen=True)
class Axis:
    label: str = ""
    range: Range | None = None
    # The kind of ticks: "linear", "whole" (integers), "percent", "log", "bare" (no numbers), or "height" (no
    # ticks below 0).
    kind: str = "linear"
    # Pairs of (position, name) that replace the axis's numbers. Some are left out if space is short.
    names: tuple[tuple[float, str], ...] = ()
    # Only this part of the range gets numbered ticks. The rest is reserved for images.
    span: Range | None = None
    # If True, the names are shown only if all of them fit. Use this if a missing name cannot be guessed.
    all_names_or_none: bool = False
    # Whether an exported figure shows the numbers and the label. Inner plots of a grid do not show them.
    numbered: bool = True
    brief: str = ""  # A shorter label, for a panel that has no room for the full one.


@dataclass(frozen=True, eq=False)
class Plot:
    layers: tuple[Layer, ...]
    x: Axis
    y: Axis
    title: str = ""
    equal: bool = False  # Whether one unit has the same length on both axes.
    # How to make the units equal if `equal` is True. True shrinks the plot and keeps both ranges. False keeps
    # the plot's size and widens one range.
    tight: bool = False

    def first(self, kind: type[L]) -> L | None:
        """Return the first layer of this class, or None."""
        return next((layer for layer in self.layers if isinstance(layer, kind)), None)


@dataclass(frozen=True, eq=False)
class Panels:
    """A grid of plots."""

    plots: tuple[Plot, ...]
    columns: int = 1
    size: tuple[float, float] = (5.4, 4.0)  # The width and height in inches, without the legend and the note.
    # Even a small figure keeps at least this many plots. The value 0 means that it keeps all plots.
    min_plots: int = 0


@dataclass(frozen=True, eq=False)
class ContactSheet:
    """Images in rows. A tile that is None leaves a gap."""

    tiles: tuple[Tile | None, ...]
    columns: int | None = None  # The number of columns, or None for the number that makes the images largest.
    row_names: tuple[str, ...] = ()
    # If True, columns that do not fit in the width wrap to a new line, like words in a text. They always wrap
    # if `columns` is None.
    wraps: bool = False
    # The indices of the columns (or tiles), most important first. If space is short, the least important ones
    # are dropped. By default, those are the columns on the right.
    order: tuple[int, ...] = ()
    # Whether the user chose the number of tiles. If so, a small figure drops captions to keep the tiles.
    counted: bool = False


@dataclass(frozen=True, eq=False)
class Drawing:
    """A whole figure: its plots or images, its legend and its texts."""

    body: Panels | ContactSheet
    legend: Legend | None = None
    color_bar: ColorBar | None = None
    note: str = ""  # The text that is printed below the figure.
    # A shorter version of `note` for the window, where the title and controls already give some of the
    # information. If this is None, the window shows `note`.
    brief: str | None = None
    # The title in the report and the file's metadata. It is not printed by default, because a paper gives
    # each figure its own caption.
    title: str = ""
    recipe: str = ""  # A line that names the preparation, the method and k. It is printed below the note.
    name: str = ""  # The name of the figure's file, without the extension.

    @classmethod
    def of(cls, plot: Plot, legend: Legend | None = None, size: Range = Panels.size, **more: Any) -> Drawing:
        """Make a drawing of a single plot."""
        return cls(Panels((plot,), size=size), legend, **more)

    @property
    def plots(self) -> tuple[Plot, ...]:
        return self.body.plots if isinstance(self.body, Panels) else ()

    @property
    def tiles(self) -> tuple[Tile | None, ...]:
        return self.body.tiles if isinstance(self.body, ContactSheet) else ()


def padded_range(values: Array, share: float = 0.06) -> Range:
    """Return the range of the values, with a margin on each side that is a fraction of the range's length."""
    low, high = float(values.min()), float(values.max())
    margin = share * (high - low) or share * abs(high) or 1
    return low - margin, high + margin


def aspect_ratio(shape: tuple[int, ...]) -> float:
    """Return an image's height divided by its width, or 1 for a table's row."""
    return shape[0] / shape[1] if len(shape) > 1 else 1.0


def join_sentences(*parts: str) -> str:
    """Join the parts that are not empty, and end each with a full stop."""
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts if part)
