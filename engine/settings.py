"""The settings: one frozen record of everything that determines a result.

Each setting is declared here and nowhere else. The declaration gives the setting its command-line option, its
entry in a saved file and in a report's command, and its Undo step. It also says which stages run again when
the setting changes.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from engine.core import setting_types
from engine.core.catalog import FEATURES, METHODS
from engine.core.paths import expand_user_path
from engine.core.setting_types import EDIT_KINDS, Edit, Rank, Region, ValueType, one_of
from engine.errors import InputError

COLOR_MODES = ("auto", "gray", "rgb")
FIT_MODES = ("extend", "crop", "pad", "stretch")
MISSING_VALUE_RULES = ("drop", "mean")
LINKAGES = ("ward", "complete", "average", "single", "none")
DISTANCES = ("euclidean", "columns")
# Any other value of the `labels` setting is the path of a labels file.
LABEL_RULES = ("auto", "folder", "filename", "none", "source")
SAVED_SUFFIX = ".eigenlens"
SAVED_MANIFEST = "eigenlens.json"
# The version of the current file readers. Increase it when a release reads some files differently.
READER_VERSION = 3
STAGES = (
    "read", "find", "label", "edit", "role", "subset", "prepare", "extract",
    "fit", "rank", "measure", "tree", "cut", "show",
)  # fmt: skip


@dataclass(frozen=True)
class Setting:
    """The declaration of one field of Settings."""

    default: Any
    stage: str  # The first stage in STAGES that uses the setting.
    kind: ValueType
    help: str  # The help text on the command line. It is empty if the setting has no option of its own.
    title: str  # The setting's title in the Edit menu. It is empty if the setting's name is clear enough.


def setting(default: Any, stage: str, kind: ValueType, help: str = "", title: str = "") -> Any:
    """Declare a field of Settings."""
    return field(default=default, metadata={"setting": Setting(default, stage, kind, help, title)})


@dataclass(frozen=True)
class Settings:
    """All the settings. Each value may be given as command-line text or as an ordinary Python value."""

    source: str = setting("", "read", setting_types.PATH)
    size: str = setting("auto", "read", setting_types.SIZE, "working size; auto shrinks large images")
    color: str = setting("auto", "read", one_of(COLOR_MODES), "auto is colour only if some image has colour")
    fit: str = setting("extend", "read", one_of(FIT_MODES), "for images of another shape")
    background: str = setting("white", "read", setting_types.COLOR, "behind transparency and padding")
    labels: str = setting("auto", "label", setting_types.LABEL_RULE, "where the classes come from")
    # The classes that the user assigned, as (file, class) pairs. An empty class removes the sample's class.
    class_edits: tuple[tuple[str, str], ...] = setting((), "edit", setting_types.CLASS_EDITS)

    classes: tuple[str, ...] = setting((), "subset", setting_types.NAMES, "only these classes")
    limit: int | None = setting(None, "subset", setting_types.COUNT, "only the first N of each class")
    only: tuple[str, ...] = setting((), "subset", setting_types.FILES, "only this sample (repeatable)")
    exclude: tuple[str, ...] = setting(
        (), "subset", setting_types.FILES, "leave this sample out (repeatable)"
    )

    normalize: bool = setting(
        False, "prepare", setting_types.SWITCH, "even out brightness and contrast", "Normalise"
    )
    align: bool = setting(False, "prepare", setting_types.SWITCH, "shift the images into register")
    region: Region | None = setting(None, "prepare", setting_types.REGION, "only these pixels")

    method: str = setting("pca", "fit", one_of(METHODS), "how the components are found")
    threshold: float = setting(0.8, "rank", setting_types.SHARE, "of the variance to keep")
    k: Rank | None = setting(
        None, "rank", setting_types.RANK, "components to keep, whatever the threshold", "k"
    )

    linkage: str = setting("ward", "tree", one_of(LINKAGES), "average with --distance columns")
    distance: str = setting("euclidean", "measure", one_of(DISTANCES), "columns is for the 2D methods")
    clusters: int | None = setting(
        None,
        "cut",
        setting_types.COUNT,
        "otherwise the classes, or the tree's widest gap if the scores have several modes",
    )

    # The user's edits of samples that are now missing from the source. They are kept in case the samples come
    # back.
    unplaced: tuple[Edit, ...] = setting((), "subset", setting_types.EDITS)
    features: str = setting(
        "pixels",
        "extract",
        one_of(FEATURES),
        "what the model sees; network downloads its weights (88 MB) once",
    )

    ignore: tuple[str, ...] = setting(
        (), "read", setting_types.GLOBS, "leave these files out (repeatable)", "Ignore Files"
    )
    keep: tuple[str, ...] = setting(
        (),
        "read",
        setting_types.GLOBS,
        "take back a file or a table's column that was left out (repeatable)",
        "Take Back",
    )
    keep_all: bool = setting(
        False, "read", setting_types.SWITCH, "read companions such as masks too", "Keep All"
    )
    array: str = setting(
        "", "read", setting_types.NAME, "which array, series or worksheet of the file", "Array"
    )
    axis_order: str = setting(
        "", "read", setting_types.AXIS_ORDER, "what an array's axes are, such as YXN", "Axes"
    )
    sample_axis: str = setting(
        "", "read", setting_types.AXIS, "the axis that the samples run along", "Sample Axis"
    )
    slice: tuple[str, ...] = setting(
        (), "read", setting_types.SLICES, "only this index, from 0 (repeatable)", "Slice"
    )
    every: int = setting(1, "read", setting_types.COUNT, "only every Nth frame, file or row", "Every")
    plain: bool = setting(
        False,
        "read",
        setting_types.SWITCH,
        "take each page as a viewer shows it, without the file's axes",
        "Plain Pages",
    )
    transpose: bool = setting(
        False, "read", setting_types.SWITCH, "a table's samples are its columns", "Transpose"
    )
    drop_column: tuple[str, ...] = setting(
        (), "read", setting_types.COLUMNS, "do not analyse this column of a table (repeatable)", "Drop Column"
    )
    missing: str = setting(
        "drop",
        "read",
        one_of(MISSING_VALUE_RULES),
        "leave out rows or pixels with gaps, or fill them in",
        "Missing Values",
    )
    class_column: str = setting(
        "", "label", setting_types.COLUMN_OR_NONE, "which column is the class", "Class Column"
    )
    split_column: str = setting(
        "", "role", setting_types.COLUMN_OR_NONE, "which column is the split", "Split Column"
    )
    ignore_column: tuple[str, ...] = setting(
        (), "role", setting_types.COLUMNS, "offer and write this column nowhere (repeatable)", "Ignore Column"
    )
    where: tuple[str, ...] = setting(
        (),
        "subset",
        setting_types.CONDITIONS,
        "only these samples; VALUE may be LOW..HIGH (repeatable)",
        "Subset",
    )
    scale: bool = setting(False, "prepare", setting_types.SWITCH, "give each column of a table unit variance")
    channel: int | None = setting(None, "show", setting_types.COUNT, "the channel that pictures show, from 1")
    object: bool = setting(
        False,
        "find",
        setting_types.SWITCH,
        "find the one object, and bring it to one place, angle and size",
        "Object",
    )
    keep_angle: bool = setting(
        False, "find", setting_types.SWITCH, "do not turn the objects", "Keep the Angle"
    )
    keep_size: bool = setting(
        False, "find", setting_types.SWITCH, "keep the objects' relative sizes", "Keep the Size"
    )
    object_threshold: float = setting(
        0.35,
        "find",
        setting_types.SHARE,
        "where the outline runs, from the background's colour at 0 to the object's at 1",
        "Outline Threshold",
    )
    skip: tuple[int, ...] = setting(
        (),
        "measure",
        setting_types.COMPONENTS,
        "leave these of the k components out of distances, recognition and reconstructions",
        "Skip Components",
    )
    reader_version: int = setting(
        READER_VERSION,
        "read",
        setting_types.COUNT,
        "follow an earlier release's rules for reading: 1 for release 0.1.0, 2 for release 0.2.0",
        "Reader Version",
    )

    def __post_init__(self) -> None:
        for name, declared in SETTINGS.items():
            if (value := getattr(self, name)) is not declared.default:
                try:
                    object.__setattr__(self, name, declared.kind.read(value))
                except (InputError, TypeError, ValueError, KeyError) as error:
                    raise InputError(f"The setting {name} cannot be used: {error}.") from error
        if FEATURES[self.features].needs_objects:
            object.__setattr__(self, "object", True)

    @property
    def reads_plain_pages(self) -> bool:
        """Whether each page is read as an image viewer shows it. Reader version 1 always did that."""
        return self.plain or self.reader_version == 1

    @property
    def keeps_stored_layout(self) -> bool:
        """Whether DICOM, NIfTI and FITS data keep their stored layout, as in reader versions 1 and 2."""
        return self.plain or self.reader_version < 3

    def check(self) -> None:
        """Raise an InputError if the settings cannot be used together."""
        method, kind = METHODS[self.method], FEATURES[self.features]
        if self.reader_version > READER_VERSION:
            raise InputError(
                f"There is no reader version {self.reader_version}. Choose one from 1 to {READER_VERSION}."
            )
        if not kind.uses_prepared_images and (self.normalize or self.align):
            raise InputError(
                f"Normalising and aligning act on pixels, not on {self.features} features. Turn them off."
            )
        if method.has_matrix_scores and not kind.gives_images:
            raise InputError(
                f"{method.title} needs images, and {self.features} features are vectors. Use PCA."
            )
        if self.k and len(self.k) > len(method.nouns):
            raise InputError(f"{method.title} does not take k as ROWSxCOLUMNS. Give one number.")
        if self.distance not in distances_for(self.method):
            raise InputError("The columns distance needs feature matrices. Use it with 2dpca or 2d2pca.")
        if self.linkage not in linkages_for(self.distance):
            raise InputError("Ward linkage needs the Euclidean distance. Use complete, average or single.")

    def agrees_with(self, other: Settings, *stages: str) -> bool:
        """Tell whether `other` has the same value for every setting of these stages."""
        names = [name for name, declared in SETTINGS.items() if declared.stage in stages]
        return [getattr(self, name) for name in names] == [getattr(other, name) for name in names]

    def skipped_components(self, k: Rank) -> tuple[int, ...]:
        """Return the indices, counted from 0, of the skipped components among the first k."""
        return tuple(number - 1 for number in self.skip if number <= k[-1])

    def non_defaults(self) -> dict[str, Any]:
        """Return the settings that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != SETTINGS[name].default}

    def as_json(self, stored: bool = False) -> dict[str, Any]:
        """Return the settings in the form that summary.json shows.

        If `stored` is True, return them in the form that `from_json` reads.
        """
        result = {}
        for name, declared in SETTINGS.items():
            convert = declared.kind.to_summary
            if stored and declared.kind.to_stored:
                convert = declared.kind.to_stored
            value = getattr(self, name)
            result[name] = None if value is None else convert(value)
        return result

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Settings:
        """Read stored settings. Unknown fields are ignored, and missing fields get their defaults."""
        return cls(**{name: value for name, value in stored.items() if name in SETTINGS})


SETTINGS: dict[str, Setting] = {entry.name: entry.metadata["setting"] for entry in fields(Settings)}


def option_for(name: str) -> str:
    """Return the command-line option of a setting, such as "-k" or "--keep-all"."""
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def distances_for(method: str) -> tuple[str, ...]:
    return DISTANCES if METHODS[method].has_matrix_scores else DISTANCES[:1]


def list_edits(settings: Settings) -> list[Edit]:
    """List the user's edits. Edits of samples that are missing from the source are not included."""
    edits = [Edit(file, "class_edits", name) for file, name in settings.class_edits]
    return edits + [Edit(file, kind) for kind in ("only", "exclude") for file in getattr(settings, kind)]


def has_edits(settings: Settings) -> bool:
    return any((settings.class_edits, settings.classes, settings.only, settings.exclude, settings.unplaced))


def with_edits(settings: Settings, placed: Iterable[Edit], unplaced: Iterable[Edit]) -> Settings:
    """Return the settings with all their edits replaced. If a sample gets two classes, the later one wins."""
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
    """Return the valid linkages, with the default first. Ward linkage needs the Euclidean distance."""
    return LINKAGES if distance == "euclidean" else ("average", "complete", "single", "none")


def apply_overrides(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """Return the settings with the given fields changed.

    Other settings are adjusted if the change makes them meaningless. For example, a new method resets k.
    """
    if unknown := overrides.keys() - SETTINGS.keys():
        raise InputError(f'There is no setting "{min(unknown)}". There are: {", ".join(SETTINGS)}.')
    implied: dict[str, Any] = {}
    if overrides.get("object") is False and FEATURES[settings.features].needs_objects:
        implied["features"] = "pixels"
    if any(overrides.get(name) for name in ("keep_angle", "keep_size", "object_threshold")):
        implied["object"] = True
    if overrides.get("plain") is False and settings.reader_version == 1:
        implied["reader_version"] = READER_VERSION  # Reader version 1 cannot turn `plain` off.
    result = replace(settings, **(implied | dict(overrides)))
    if "features" in overrides:
        kind = FEATURES[result.features]
        implied = {}
        if not kind.uses_prepared_images:
            implied |= {"normalize": False, "align": False}
        if METHODS[result.method].has_matrix_scores and not kind.gives_images:
            implied["method"] = "pca"
        result = replace(result, **{name: value for name, value in implied.items() if name not in overrides})
    if "only" in overrides and "unplaced" not in overrides:
        result = replace(result, unplaced=tuple(edit for edit in result.unplaced if edit.kind != "only"))
    if "k" not in overrides and (
        "threshold" in overrides or not result.agrees_with(settings, "extract", "fit")
    ):
        result = replace(result, k=None)
    if "skip" not in overrides and not result.agrees_with(settings, "extract", "fit"):
        result = replace(result, skip=())
    if "distance" not in overrides and result.distance not in distances_for(result.method):
        result = replace(result, distance="euclidean")
    if "linkage" not in overrides and result.linkage not in linkages_for(result.distance):
        result = replace(result, linkage=linkages_for(result.distance)[0])
    return result


def is_saved_analysis(source: str) -> bool:
    """Tell whether a source is a saved analysis.

    The suffix is checked first. A file with another suffix is recognised by the name of its first ZIP member.
    """
    path = expand_user_path(source)
    try:
        if source.lower().endswith(SAVED_SUFFIX) or not path.is_file():
            return source.lower().endswith(SAVED_SUFFIX) and (path.is_file() or not path.exists())
        with path.open("rb") as file:
            # In a ZIP file, the first member's name follows a header of 30 bytes.
            return file.read(30 + len(SAVED_MANIFEST))[30:] == SAVED_MANIFEST.encode()
    except OSError:
        return False
