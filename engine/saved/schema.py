"""eigenlens.json, as docs/saved-analyses.md describes it. The same records are written and read."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from engine.features.samples import AlignmentMethod
from engine.settings import READER_VERSION

MAX_MAGNITUDE = 1e200  # of a number: sums of them must stay finite
EIGENVALUE_ARRAYS = ("row_eigenvalues", "eigenvalues")  # the arrays of the spectra; one alone is the last
BASIS_ARRAYS = "components", "patterns", "unmixing"  # the arrays of a model that may be float32
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Positive = Annotated[int, Meta(gt=0, lt=2**53)]
Real = Annotated[float, Meta(gt=-MAX_MAGNITUDE, lt=MAX_MAGNITUDE)]
Span = tuple[Real, Real]


class SavedPath(Struct):
    absolute: str
    relative: str | None = None


class SavedColumn(Struct):
    name: str
    values: tuple[str, ...]
    origin: str = ""
    dated: bool = False


class SavedLabels(Struct):
    rule: str | SavedPath
    description: str
    classes: tuple[str, ...]
    groupings: list[SavedColumn]
    notes: tuple[str, ...]
    class_column: str = ""


class SavedAxes(Struct):
    letters: str
    shape: tuple[Count, ...]
    along: Count | None
    guessed: bool
    arrays: tuple[str, ...]
    array: str


class SkippedFile(Struct):
    file: str
    reason: str


class SavedSource(Struct):
    name: str
    place: str | SavedPath
    shape: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=3)]
    files: tuple[str, ...]
    columns: tuple[str, ...]
    skipped: list[SkippedFile]
    notes: tuple[str, ...]
    sizes: dict[str, Count]
    depths: dict[str, Count]
    colored: Count
    resized: Count
    contrast: Span
    labels: SavedLabels | None = None
    unit: Annotated[float, Meta(gt=0, lt=1e20)] | None = None
    bands: tuple[str, ...] = ()
    axes: SavedAxes | None = None
    reader: Positive = READER_VERSION  # the version of the readers that gave the checksums
    reasons: tuple[str, ...] | None = None  # why samples are not analysed; see the array source/reasons


class SavedSpectrum(Struct):
    total_variance: Real
    possible: Count
    matrix_side: Count


class SavedModel(Struct):
    spectra: list[SavedSpectrum]
    shape: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=3)] | None = None  # of the features


class SavedLimits(Struct, omit_defaults=True):
    k: tuple[Positive, ...]
    # Fixed limits, from format 1. Without them, the held-out measures are among the arrays.
    residual: Real | None = None
    t2: Real = 0
    edges: Real = 0
    contrast: Real = 0


class Preamble(Struct):
    """What every version starts with."""

    format: Literal["EigenLens analysis"]
    version: Positive


class Manifest(Preamble):
    written_by: str
    settings: dict[str, Any]  # see Settings.as_json; its labels are a rule or a Place
    source: SavedSource
    labels: SavedLabels
    model: SavedModel
    limits: SavedLimits
    view: dict[str, Any]  # see engine.saved.view
    alignment: AlignmentMethod | None = None  # None if the images are not aligned
