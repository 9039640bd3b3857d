"""What a figure shows, as plain data. The window's canvas and matplotlib both render it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from engine.core.cache import CacheKey, are_equal
from engine.core.dataset import Array

Range = tuple[float, float]
INK, FAINT = "#222222", "#777777"  # the window gives these two the colours of its theme


@dataclass(frozen=True)
class LegendEntry:
    name: str
    color: str
    mark: int | str = "patch"  # an index into palette.SYMBOLS, "patch", "line" or a Marks.shape
    code: int | None = None  # of the group of samples that it stands for


@dataclass(frozen=True)
class ColorBar:
    color_map: str  # one of color_maps.COLOR_MAPS
    low: float
    high: float
    label: str
    ticks: tuple[str, ...] = ()  # evenly spaced from low to high, in place of numbers
    on_paper: bool = False  # as for a Raster


@dataclass(frozen=True, eq=False)
class Legend:
    title: str
    entries: tuple[LegendEntry, ...]
    codes: Array | None = None  # (N,) each sample's group
    scale: ColorBar | None = None  # for a column of numbers, in place of entries for groups


@dataclass(frozen=True, eq=False)
class Points:
    """Samples, each in the colour and symbol of its group."""

    x: Array
    y: Array
    codes: Array  # (n,) into `colors`
    colors: tuple[str, ...]
    symbols: bool = True  # not where the colours are a scale

    def take(self, samples: Array) -> Points:
        return replace(self, x=self.x[samples], y=self.y[samples], codes=self.codes[samples])


@dataclass(frozen=True, eq=False)
class Marks:
    """A few points that stand out."""

    x: Array
    y: Array
    shape: str  # "ring", "dot", "star" or "cross"
    color: str = INK


@dataclass(frozen=True, eq=False)
class Line:
    x: Array
    y: Array
    color: str
    dots: bool = False
    thin: bool = False
    pairs: bool = False  # each two points are a line of their own


@dataclass(frozen=True, eq=False)
class Branches:
    corners: Array  # (n, 4, 2)
    codes: Array  # (n,) into `colors`
    colors: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Steps:
    """Bars without gaps. Those with no `bottom` are translucent, to be drawn over one another."""

    edges: Array  # (n + 1,)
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
    handle: str = ""  # the setting that dragging it changes, in the window


@dataclass(frozen=True)
class Label:
    """Text beside a point, moved as far as it takes to stay inside the plot."""

    x: float
    y: float
    text: str
    offset: tuple[float, float] = (6, -6)  # in points; its signs say on which side the text goes
    color: str = INK


@dataclass(frozen=True)
class Arrow:
    start: tuple[float, float]
    end: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Raster:
    image: Array  # (H, W, 3) uint8
    x: Range  # left and right
    y: Range  # bottom and top
    on_paper: bool = False  # its white is the page, and so is dark in a dark theme
    has_sample_colors: bool = False  # it has the samples' colours, which a dark theme makes legible


@dataclass(frozen=True, eq=False)
class Counts:
    """The numbers of a matrix, written in its unit cells if there is room."""

    texts: Array  # (rows, columns) str; empty for none
    dark: Array  # (rows, columns) bool: the cells that need white text


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """Pictures with their places settled; see `printing`."""

    x: Array
    y: Array
    images: tuple[Array, ...]
    colors: tuple[str, ...]  # of each one's frame
    cell: tuple[float, float]  # the room for one, in the axes' units
    hanging: bool = False  # below its point, not centred on it


@dataclass(frozen=True, eq=False)
class Tile:
    image: Array | Callable[[], Array]  # (H, W, 3) uint8, or what makes it when it is needed
    caption: tuple[str, ...] = ()  # lines
    color: str = ""  # of a stripe below the picture
    selected: bool = False
    faint: bool = False
    help: str = ""  # under the pointer
    ticked: bool | None = None  # its box, in the window; None for a tile without one

    def pixels(self) -> Array:
        return self.image() if callable(self.image) else self.image


@dataclass(frozen=True, eq=False)
class Tiles:
    """Any number, each made when it is looked at. The window scrolls them, and a figure takes some."""

    size: int
    tile: Callable[[int], Tile]
    aspect: float  # a picture's height over its width
    image_key: CacheKey  # what the pictures are made from
    details_key: CacheKey = ()  # and what else the tiles are
    samples: Array | None = None  # (size,) if each shows a sample

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tiles) and are_equal(
            (self.image_key, self.details_key, self.samples),
            (other.image_key, other.details_key, other.samples),
        )

    def at(self, places: Iterable[int]) -> tuple[Tile, ...]:
        return tuple(self.tile(int(place)) for place in places)

    def first(self, most: int) -> tuple[Tile, ...]:
        return self.at(range(min(most, self.size)))


# Each renderer lays the next four out by the room that it has.
@dataclass(frozen=True, eq=False)
class Pictures:
    """In place of the plot's Points, as many as do not overlap."""

    tiles: Tiles


@dataclass(frozen=True, eq=False)
class Selected:
    """Some of the plot's Points."""

    samples: Array
    current: int


@dataclass(frozen=True, eq=False)
class Leaves:
    """Below height zero: a strip of colours and, when they are few, the leaves' pictures and names."""

    colors: Array  # (L, 3) uint8; the leaf at place p stands at p + 0.5
    tiles: Tiles
    shows_images: bool
    shows_names: bool = True


@dataclass(frozen=True, eq=False)
class Rug:
    """The selected samples, along the foot of a plot."""

    x: Array
    current: float


@dataclass(frozen=True)
class Outline:
    """A rectangle, or the ellipse inside it, that the window marks."""

    x: Range
    y: Range
    ellipse: bool = False


@dataclass(frozen=True)
class Cursor:
    """An upright line at the current sample, in the window."""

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
    kind: str = "linear"  # "linear", "whole", "percent", "log", "bare", or "height": with no ticks below 0
    names: tuple[tuple[float, str], ...] = ()  # in place of numbers; thinned when there is no room
    span: Range | None = None  # where there are numbers, if the rest of the range is room for pictures
    all_names_or_none: bool = False  # it has all its names or none, as a missing one could not be guessed
    numbered: bool = True  # and labelled; on paper, not inside a grid of plots that share it
    brief: str = ""  # the label, where a panel has no room for the whole


@dataclass(frozen=True, eq=False)
class Plot:
    layers: tuple[Layer, ...]
    x: Axis
    y: Axis
    title: str = ""
    equal: bool = False  # one unit is as long on both axes
    tight: bool = False  # if `equal`, it gives up room; otherwise it shows more than its ranges

    def first(self, kind: type[L]) -> L | None:
        return next((layer for layer in self.layers if isinstance(layer, kind)), None)


@dataclass(frozen=True, eq=False)
class Panels:
    plots: tuple[Plot, ...]
    columns: int = 1
    size: tuple[float, float] = (5.4, 4.0)  # inches, without legend and note
    min_plots: int = 0  # of the plots, that a small figure must have; 0 for all


@dataclass(frozen=True, eq=False)
class ContactSheet:
    """Pictures in rows. None leaves a gap."""

    tiles: tuple[Tile | None, ...]
    columns: int | None = None  # None for as many as make the pictures largest
    row_names: tuple[str, ...] = ()
    # What a figure does when there is too little room for them.
    wraps: bool = False  # the columns go on in further bands; so do the tiles, without `columns`
    order: tuple[int, ...] = ()  # of the columns or tiles, those to keep first; otherwise from the left
    counted: bool = False  # the user has asked for this many, so captions go before tiles do


@dataclass(frozen=True, eq=False)
class Drawing:
    body: Panels | ContactSheet
    legend: Legend | None = None
    color_bar: ColorBar | None = None
    note: str = ""  # printed below
    brief: str | None = None  # in the window, in place of a note that its title and controls make needless
    title: str = ""  # for the report and the file's metadata; a paper gives a figure its own caption
    recipe: str = ""  # the preparation, the method and k; printed below the note
    name: str = ""  # of its file, without the extension

    @classmethod
    def of(cls, plot: Plot, legend: Legend | None = None, size: Range = Panels.size, **more: Any) -> Drawing:
        return cls(Panels((plot,), size=size), legend, **more)

    @property
    def plots(self) -> tuple[Plot, ...]:
        return self.body.plots if isinstance(self.body, Panels) else ()

    @property
    def tiles(self) -> tuple[Tile | None, ...]:
        return self.body.tiles if isinstance(self.body, ContactSheet) else ()


def padded_range(values: Array, share: float = 0.06) -> Range:
    low, high = float(values.min()), float(values.max())
    margin = share * (high - low) or share * abs(high) or 1
    return low - margin, high + margin


def aspect_ratio(shape: tuple[int, ...]) -> float:
    return shape[0] / shape[1] if len(shape) > 1 else 1.0


def join_sentences(*parts: str) -> str:
    return " ".join(part if part.endswith(".") else f"{part}." for part in parts if part)
