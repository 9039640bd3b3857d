"""One frozen record of everything that decides a result."""

from dataclasses import dataclass

Rank = tuple[int, ...]
"""How many components are kept: `(k,)`, or `(rows, columns)` for (2D)²PCA."""

METHODS = {"pca": "PCA", "2dpca": "2DPCA", "2d2pca": "(2D)²PCA"}
COLORS = ("auto", "gray", "rgb")
FITS = ("crop", "pad", "stretch")
LINKAGES = ("ward", "complete", "average", "single", "none")
DISTANCES = ("euclidean", "columns")


@dataclass(frozen=True)
class Region:
    """A rectangle, or the ellipse inside it, in pixels of the working size."""

    shape: str  # "rect" or "ellipse"
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.shape}:{self.x},{self.y},{self.width},{self.height}"


@dataclass(frozen=True)
class Settings:
    """Fields are in the order of the stages that read them, and named as on the command line."""

    source: str
    size: str = "auto"  # "auto", "native" or "WxH"
    color: str = "auto"
    fit: str = "crop"
    background: str = "white"  # a colour name or #rrggbb, behind transparency and padding

    labels: str = "auto"  # "auto", "folder", "filename", "none" or the path of a labels file
    class_edits: tuple[tuple[str, str], ...] = ()  # (file, class); an empty class removes it

    classes: tuple[str, ...] = ()
    limit: int | None = None
    only: tuple[str, ...] = ()  # files; empty for all
    exclude: tuple[str, ...] = ()

    normalize: bool = False
    align: bool = False
    region: Region | None = None

    method: str = "pca"
    threshold: float = 0.8
    k: Rank | None = None

    linkage: str = "ward"
    distance: str = "euclidean"
    clusters: int | None = None
