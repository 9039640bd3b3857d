"""The schema of eigenlens.json, which docs/saved-analyses.md describes. Writing and reading both use it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from engine.features.samples import AlignmentMethod
from engine.settings import READER_VERSION

MAX_MAGNITUDE = 1e200  # Every stored number must be smaller than this, so that sums stay finite.
# The names of the eigenvalue arrays. A model with only one set of eigenvalues uses the last name.
EIGENVALUE_ARRAYS = ("row_eigenvalues", "eigenvalues")
BASIS_ARRAYS = "components", "patterns", "unmixing"  # These arrays of a model may be stored as float32.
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
    reader: Positive = READER_VERSION  # The file reader version used to compute the checksums.
    # The distinct reasons why samples are not analysed. The array source/reasons holds indices into them.
    reasons: tuple[str, ...] | None = None


class SavedSpectrum(Struct):
    total_variance: Real
    possible: Count
    matrix_side: Count


class SavedModel(Struct):
    spectra: list[SavedSpectrum]
    # The shape of one sample's features.
    shape: Annotated[tuple[Positive, ...], Meta(min_length=1, max_length=3)] | None = None


class SavedLimits(Struct, omit_defaults=True):
    k: tuple[Positive, ...]
    # In format 1, the next four fields are the limits that decide whether a new sample is unusual. Later
    # formats store the array `limits/held` instead.
    residual: Real | None = None
    t2: Real = 0
    edges: Real = 0
    contrast: Real = 0


class Preamble(Struct):
    """The fields that the manifest has in every format version."""

    format: Literal["EigenLens analysis"]
    version: Positive


class Manifest(Preamble):
    written_by: str
    settings: dict[str, Any]  # The result of Settings.as_json, except that "labels" is a rule or a SavedPath.
    source: SavedSource
    labels: SavedLabels
    model: SavedModel
    limits: SavedLimits
    view: dict[str, Any]  # The view options, as engine.saved.view writes them.
    alignment: AlignmentMethod | None = None  # How the images were aligned, or None if they were not.
