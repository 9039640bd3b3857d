"""What a figure shows, as small plain data that another process can draw."""

from dataclasses import dataclass

from engine.dataset import Array
from engine.display.view import Range

INK = "#222222"
FAINT = "#777777"


@dataclass(frozen=True)
class Entry:
    name: str
    color: str
    mark: int | str = "patch"  # an index into palette.SYMBOLS, "patch", "line" or a Marks.shape


@dataclass(frozen=True)
class Legend:
    title: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class ColorBar:
    color_map: str  # one of pictures.COLOR_MAPS
    low: float
    high: float
    label: str


@dataclass(frozen=True, eq=False)
class Points:
    """Samples, each in the colour and symbol of its group."""

    x: Array
    y: Array
    codes: Array  # (n,) into `colors`
    colors: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Marks:
    """A few points that stand out."""

    x: Array
    y: Array
    shape: str  # "ring", "dot" or "star"
    color: str = INK


@dataclass(frozen=True, eq=False)
class Line:
    x: Array
    y: Array
    color: str
    dots: bool = False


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
    picture: Array  # (H, W, 3) uint8
    x: Range  # left and right
    y: Range  # bottom and top


@dataclass(frozen=True, eq=False)
class Counts:
    """The numbers of a matrix, written in its unit cells if there is room. Zeros are left out."""

    values: Array  # (rows, columns)
    dark: Array  # (rows, columns) bool: the cells that need white text


@dataclass(frozen=True, eq=False)
class Thumbnails:
    x: Array
    y: Array
    pictures: tuple[Array, ...]
    colors: tuple[str, ...]  # of each one's frame
    cell: tuple[float, float]  # the room for one, in the axes' units
    hanging: bool = False  # below its point, not centred on it


Layer = Points | Marks | Line | Branches | Steps | Bars | Rule | Label | Arrow | Raster | Counts | Thumbnails


@dataclass(frozen=True)
class Axis:
    label: str = ""
    range: Range | None = None
    kind: str = "linear"  # "linear", "whole", "percent", "log", "bare", or "height": with no ticks below 0
    names: tuple[tuple[float, str], ...] = ()  # in place of numbers; thinned when there is no room


@dataclass(frozen=True, eq=False)
class Plot:
    layers: tuple[Layer, ...]
    x: Axis
    y: Axis
    title: str = ""
    equal: bool = False  # one unit is as long on both axes


@dataclass(frozen=True, eq=False)
class Panels:
    plots: tuple[Plot, ...]
    columns: int = 1
    size: tuple[float, float] = (5.4, 4.0)  # inches, without legend and note


@dataclass(frozen=True, eq=False)
class Tile:
    picture: Array  # (H, W, 3) uint8
    caption: tuple[str, ...] = ()  # lines
    color: str = ""  # of a stripe below the picture
    selected: bool = False


@dataclass(frozen=True, eq=False)
class Sheet:
    """Pictures in rows. None leaves a gap."""

    tiles: tuple[Tile | None, ...]
    columns: int | None = None  # None for as many as make the pictures largest
    row_names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Drawing:
    name: str  # of its file, without the extension
    title: str  # for menus, the report and the file's metadata; a paper gives a figure its own caption
    body: Panels | Sheet
    legend: Legend | None = None
    color_bar: ColorBar | None = None
    note: str = ""  # printed below
