"""One frozen record of everything that decides a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from engine.errors import InputError
from engine.paths import user_path

Rank = tuple[int, ...]
"""How many components are kept: `(k,)`, or `(rows, columns)` for (2D)²PCA."""

METHODS = {"pca": "PCA", "2dpca": "2DPCA", "2d2pca": "(2D)²PCA"}
COLORS = ("auto", "gray", "rgb")
FITS = ("crop", "pad", "stretch")
LINKAGES = ("ward", "complete", "average", "single", "none")
DISTANCES = ("euclidean", "columns")
LABEL_RULES = ("auto", "folder", "filename", "none", "source")  # anything else is the path of a labels file
EDIT_KINDS = ("class_edits", "only", "exclude")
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
class Edit:
    """One choice that the user made for one sample."""

    file: str
    kind: str  # the field of Settings that holds it: "class_edits", "exclude" or "only"
    name: str = ""  # the class
    checksum: int | None = None  # of the sample, once that is gone; None if it was never seen

    @property
    def description(self) -> str:
        given = f'class "{self.name}"' if self.name else "no class"
        return {"exclude": "excluded", "only": "chosen"}.get(self.kind, given)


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
    unplaced: tuple[Edit, ...] = ()  # edits whose samples are not in the source now, kept for their return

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


def edits_of(settings: Settings) -> list[Edit]:
    """Those that are on a sample."""
    edits = [Edit(file, "class_edits", name) for file, name in settings.class_edits]
    return edits + [Edit(file, kind) for kind in ("only", "exclude") for file in getattr(settings, kind)]


def has_edits(settings: Settings) -> bool:
    return any((settings.class_edits, settings.classes, settings.only, settings.exclude, settings.unplaced))


def with_edits(settings: Settings, placed: Iterable[Edit], unplaced: Iterable[Edit]) -> Settings:
    """With these edits in place of its own. Of two classes for one sample, the later holds."""
    kinds: dict[str, dict[str, str]] = {kind: {} for kind in EDIT_KINDS}
    for edit in placed:
        kinds[edit.kind][edit.file] = edit.name
    return replace(
        settings,
        class_edits=tuple(kinds["class_edits"].items()),
        only=tuple(kinds["only"]),
        exclude=tuple(kinds["exclude"]),
        unplaced=tuple(dict.fromkeys(unplaced)),
    )


def linkages_for(distance: str) -> tuple[str, ...]:
    """The valid linkages, the default first. Ward's update holds only for Euclidean distances."""
    return LINKAGES if distance == "euclidean" else ("average", "complete", "single", "none")


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """The settings with these fields, and with the defaults for others that they leave without meaning."""
    result = replace(settings, **overrides)
    if "only" in overrides and "unplaced" not in overrides:
        result = replace(result, unplaced=tuple(edit for edit in result.unplaced if edit.kind != "only"))
    if "k" not in overrides and ("threshold" in overrides or result.method != settings.method):
        result = replace(result, k=None)
    if "distance" not in overrides and result.method == "pca":
        result = replace(result, distance="euclidean")
    if "linkage" not in overrides and result.linkage not in linkages_for(result.distance):
        result = replace(result, linkage=linkages_for(result.distance)[0])
    return result


def is_saved(source: str) -> bool:
    """Whether a source is a saved analysis, by its name or else by its first member."""
    path = user_path(source)
    try:
        if source.lower().endswith(SAVED_SUFFIX) or not path.is_file():
            return source.lower().endswith(SAVED_SUFFIX) and (path.is_file() or not path.exists())
        with path.open("rb") as file:
            return file.read(30 + len(SAVED_MANIFEST))[30:] == SAVED_MANIFEST.encode()
    except OSError:
        return False
