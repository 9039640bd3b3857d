"""One frozen record of everything that decides a result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engine.errors import InputError

Rank = tuple[int, ...]
"""How many components are kept: `(k,)`, or `(rows, columns)` for (2D)²PCA."""

METHODS = {"pca": "PCA", "2dpca": "2DPCA", "2d2pca": "(2D)²PCA"}
COLORS = ("auto", "gray", "rgb")
FITS = ("crop", "pad", "stretch")
LINKAGES = ("ward", "complete", "average", "single", "none")
DISTANCES = ("euclidean", "columns")
LABEL_RULES = ("auto", "folder", "filename", "none", "source")  # anything else is the path of a labels file
SAVED_SUFFIX, SAVED_MANIFEST = ".eigenlens", "eigenlens.json"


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

    def check(self) -> None:
        """Refuse values and combinations that have no meaning."""
        choices = {
            "color": COLORS,
            "fit": FITS,
            "method": METHODS,
            "linkage": LINKAGES,
            "distance": DISTANCES,
        }
        for name, known in choices.items():
            if getattr(self, name) not in known:
                raise InputError(
                    f'There is no {name} "{getattr(self, name)}". Choose one of: {", ".join(known)}.'
                )
        if not 0 < self.threshold <= 1:
            raise InputError("The threshold is a share of the variance: above 0 and at most 1, such as 0.8.")
        if any(count is not None and count < 1 for count in (*(self.k or ()), self.limit, self.clusters)):
            raise InputError("k, the limit and the number of clusters are each at least 1.")
        if self.k and len(self.k) > 1 and self.method != "2d2pca":
            raise InputError("Only (2D)²PCA takes k as ROWSxCOLUMNS. Give one number.")
        if self.distance == "columns" and self.method == "pca":
            raise InputError("The columns distance needs feature matrices. Use it with 2dpca or 2d2pca.")
        if self.linkage not in linkages_for(self.distance):
            raise InputError("Ward linkage needs the Euclidean distance. Use complete, average or single.")


def linkages_for(distance: str) -> tuple[str, ...]:
    """The valid linkages, the default first. Ward's update holds only for Euclidean distances."""
    return LINKAGES if distance == "euclidean" else ("average", "complete", "single", "none")


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """The settings with these fields, and with the defaults for others that they leave without meaning."""
    result = replace(settings, **overrides)
    if "k" not in overrides and ("threshold" in overrides or result.method != settings.method):
        result = replace(result, k=None)
    if "distance" not in overrides and result.method == "pca":
        result = replace(result, distance="euclidean")
    if "linkage" not in overrides and result.linkage not in linkages_for(result.distance):
        result = replace(result, linkage=linkages_for(result.distance)[0])
    return result


def is_saved(source: str) -> bool:
    """Whether a source is a saved analysis, by its name or else by its first member."""
    path = Path(source)
    try:
        if source.lower().endswith(SAVED_SUFFIX) or not path.is_file():
            return source.lower().endswith(SAVED_SUFFIX) and (path.is_file() or not path.exists())
        with path.open("rb") as file:
            return file.read(30 + len(SAVED_MANIFEST))[30:] == SAVED_MANIFEST.encode()
    except OSError:
        return False
