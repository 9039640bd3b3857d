"""What a source yields: samples in their stored type, with their names and classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engine.core.ordering import natural_order

Array = NDArray[Any]
# Where a column comes from, if not from a sheet.
FROM_FOLDERS, FROM_FILE_NAMES, FROM_STACK_AXES, FROM_FILES, FROM_TABLE, FROM_ROW_NAMES = (
    "the folders", "the file names", "the stack's axes", "the files", "the table", "the table's row names"
)  # fmt: skip
FROM_OBJECTS = "the objects"

LEFT_OUT_PREFIX = "left out: "
"""How the reason begins for what was sound but not wanted, and so can be taken back."""


def format_number_or_date(number: float, dated: bool = False) -> str:
    if number != number:
        return ""
    if not dated:
        return f"{number:.15g}"
    moment = str(np.datetime64(round(number * 86_400_000), "ms"))
    return moment.removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")


def full_scale(dtype: np.dtype[Any]) -> float:
    """What a stored value is divided by: its integer type's maximum, or 1 for floats."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def get_error_unit(dtype: np.dtype[Any], white: float = 0) -> float:
    """See `Dataset.unit`. `white` is the source's own, if that is not the type's maximum."""
    return 1.0 if dtype.itemsize == 1 else float(white or full_scale(dtype))


@dataclass(frozen=True, eq=False)
class Column:
    """A column: for each sample a category, such as its class or its cluster, or else a number or a date."""

    names: tuple[str, ...]  # in natural order, then any that the user added; numbers may go without
    codes: Array  # (N,) int32 index into `names`; -1 for a sample without one
    numbers: Array | None = None  # (N,) if the column is one of numbers; NaN for a sample without one
    is_date: bool = False  # the numbers are days since 1970
    origin: str = ""  # for the user: a sheet's name, or one of the origins above

    @classmethod
    def from_numbers(cls, numbers: Array, origin: str = "") -> Column:
        return cls((), np.broadcast_to(np.int32(-1), len(numbers)), np.asarray(numbers, float), origin=origin)

    @classmethod
    def from_texts(cls, values: Iterable[str]) -> Column:
        """Group one text a sample. An empty text is no category."""
        texts = list(values)
        names = tuple(natural_order(list(set(texts) - {""}), any_digits=True))
        index = {"": -1} | {name: code for code, name in enumerate(names)}
        return cls(names, np.array([index[text] for text in texts], np.int32))

    @classmethod
    def empty(cls, count: int) -> Column:
        return cls((), np.full(count, -1, np.int32))

    def take(self, rows: Array) -> Column:
        """These samples only. Every name stays, so that a class keeps its colour in a subset."""
        return replace(
            self, codes=self.codes[rows], numbers=None if self.numbers is None else self.numbers[rows]
        )

    @property
    def kind(self) -> str:
        return "category" if self.numbers is None else "date" if self.is_date else "number"

    def text_at(self, sample: int) -> str:
        if self.numbers is not None and not self.names:
            return format_number_or_date(float(self.numbers[sample]), self.is_date)
        code = int(self.codes[sample])
        return self.names[code] if code >= 0 else ""

    def texts(self) -> list[str]:
        if self.numbers is not None and not self.names:
            distinct, codes = np.unique(self.numbers, return_inverse=True)
            spelt = [format_number_or_date(number, self.is_date) for number in distinct.tolist()]
            return [spelt[code] for code in codes.tolist()]
        names = (*self.names, "")
        return [names[code] for code in self.codes.tolist()]

    @cached_property
    def sizes(self) -> Array:
        """The number of samples in each category and, last, the number without one."""
        if not self.names:
            return np.array([len(self.codes)])
        return np.roll(np.bincount(self.codes + 1, minlength=len(self.names) + 1), -1)

    def counts(self) -> dict[str, int]:
        """The size of each category that has a sample."""
        return {name: size for name, size in zip(self.names, self.sizes.tolist(), strict=False) if size}


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes that one label rule gives."""

    rule: str  # never "auto": "folder", "filename", "none", "source" or the path of a labels file
    description: str  # for the user, such as "Classes from the folder names"
    classes: Column
    columns: Mapping[str, Column] = field(
        default_factory=dict
    )  # every column; "split" is train, val and test
    notes: tuple[str, ...] = ()  # such as the number of rows and files without a match
    class_column: str = ""  # the one of `columns` that gave the classes, if one did

    @classmethod
    def without_classes(
        cls, count: int, extras: Mapping[str, Column] | None = None, notes: tuple[str, ...] = ()
    ) -> Labels:
        return cls("none", "No classes", Column.empty(count), extras or {}, notes)

    def take(self, rows: Array) -> Labels:
        extras = {name: grouping.take(rows) for name, grouping in self.columns.items()}
        return replace(self, classes=self.classes.take(rows), columns=extras)


class SkippedItem(NamedTuple):
    file: str
    reason: str


@dataclass(frozen=True)
class SourceStats:
    """What the source held before it was brought to one size, depth and colour: counts of samples."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # "92x112" -> 400, commonest first
    depths: Mapping[str, int] = field(default_factory=dict)  # "8-bit" -> 400
    color_count: int = 0  # images whose channels differ
    resized_count: int = 0
    band_count: int = 0  # the channels of an image, if those are no colours
    has_measured_values: bool = field(default=False, compare=False)  # its values mean the same in any type
    from_64_bits: bool = field(default=False, compare=False)  # 64-bit integers, read in a smaller type

    @property
    def dimensions(self) -> list[tuple[int, int]]:
        """The width and height of each of the `sizes`."""
        return [(int(width), int(height)) for width, height in (size.split("x") for size in self.sizes)]


@dataclass(frozen=True)
class SourceAxes:
    """How a stack or an array was taken apart into samples."""

    letters: str = ""  # one for each axis, such as "TZYX"
    shape: tuple[int, ...] = ()
    sample_axis: int | None = None  # the axis that the samples run along
    guessed: bool = False  # the file does not say what its axes are
    arrays: tuple[str, ...] = ()  # those of the file that can be samples, if it names them
    array: str = ""  # the one that was read


@dataclass(frozen=True)
class ReadParameters:
    """How the samples were read, which their checksums depend on."""

    shape: tuple[int, ...]
    dtype: str
    columns: tuple[str, ...]
    fit: str
    background: str
    reader: int = 2  # see `READER_VERSION`; release 0.2.0 had version 2, and did not store it


@dataclass(frozen=True, eq=False)
class Identities:
    """What a source's samples are recognised by later. Arrays have a row for each of the M samples."""

    name: str  # of the source, with which the names of a stack's or a table's members start
    files: tuple[str, ...]
    checksums: Array  # (M,) see `engine.sources.identity.checksums`
    classes: Column | None = None  # those that the source itself carries, which tell equal rows apart
    signatures: Array | None = None  # (M, d) likewise; zeros where a sample's is not known
    read_parameters: ReadParameters | None = None


@dataclass(frozen=True, eq=False)
class SavedThumbnails:
    """What a saved analysis holds of samples that are missing or changed. Saving again loses none of it."""

    identities: Identities
    thumbnails: Array  # (M, h, w[, 3]), or a table's values
    # Why each sample is not analysed. The values that decided this are not saved. Formats 1 and 2 have none.
    reasons: Column | None = None


Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class OriginalImage(NamedTuple):
    """A sample's picture before it was cropped, padded or brought to the working size."""

    pixels: Array  # (h, w) or (h, w, C), in a stored type
    box: Box  # what they cover, in the source's own pixels
    mask: Array | None = None  # (h, w) from 0 to 1: the user's mask or the transparency, if there is one


LoadOriginal = Callable[[tuple[int, int]], OriginalImage]
"""Takes the width and height that are enough. Any thread may call."""


class OriginalLoader(Protocol):
    """The way back to the source. Rows are those of the data set, in ascending order."""

    def take(self, rows: Array) -> OriginalLoader: ...

    def loaders(self, rows: Array) -> Iterator[LoadOriginal]: ...

    def fingerprints(self, rows: Array) -> Iterator[bytes]:
        """Equal for two samples, of any data sets, only if their whole pictures are."""


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # the folder's or file's own name, never a whole path
    pixels: Array  # (N, H, W), (N, H, W, C) or a table's (N, D), in the stored type; see `full_scale`
    files: tuple[str, ...]  # unique; relative to `root` with "/", or NAME#INDEX for a member of one file
    root: Path | None = None  # the folder or ZIP that `files` are relative to; None for a bundled example
    feature_names: tuple[str, ...] = ()  # a table's feature names
    labels: Labels | None = None  # classes that the source itself carries: IDX labels, a table's column
    skipped: tuple[SkippedItem, ...] = ()
    notes: tuple[str, ...] = ()  # sentences that tell the user what was resized or left out
    stats: SourceStats = field(default_factory=SourceStats)
    unit: float = 1.0  # errors are pixel values times this: the source's own counts, but 0 to 1 for 8 bits
    saved_thumbnails: SavedThumbnails | None = None  # if the pixels are only enlarged thumbnails
    file_columns: Mapping[str, Column] = field(default_factory=dict)  # columns from the files and their axes
    bands: tuple[str, ...] = ()  # the channels' names, unless they are red, green and blue
    axes: SourceAxes | None = None
    missing_pixels: Array | None = None  # (N, H, bytes) the pixels without a value, as packed bits
    metadata_files: tuple[str, ...] = ()  # files under `root` that may hold columns
    # Rows of words under a table's header, such as units: for each, the cell under each of `feature_names`.
    subheaders: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    originals: OriginalLoader | None = None  # None if the source has no more to give than `pixels`

    def take(self, rows: Array, pixels: Array) -> Dataset:
        """These samples only, whose `pixels` the caller has gathered."""
        return replace(
            self,
            pixels=pixels,
            files=tuple(self.files[row] for row in rows.tolist()),
            labels=self.labels and self.labels.take(rows),
            file_columns={name: column.take(rows) for name, column in self.file_columns.items()},
            missing_pixels=None if self.missing_pixels is None else self.missing_pixels[rows],
            originals=self.originals and self.originals.take(rows),
        )

    def with_notes(self, *notes: str) -> Dataset:
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def find_valid_pixels(self, rows: Array) -> Array | None:
        """(H, W) bool: the pixels that have a value in all these samples. None if all have."""
        if (
            self.missing_pixels is None
            or not (lacking := np.bitwise_or.reduce(self.missing_pixels[rows], axis=0)).any()
        ):
            return None
        return np.asarray(np.unpackbits(lacking, axis=1, count=self.shape[1]) == 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:]

    @property
    def is_table(self) -> bool:
        return self.pixels.ndim == 2


Preview = Callable[[Dataset], None]
"""Called now and then during a long read with the samples read so far."""


def compact_in_place(dataset: Dataset, rows: Array) -> Dataset:
    """These ascending rows of a data set that is still being read. They are moved up in its own array."""
    pixels, step = dataset.pixels, max(1, (1 << 20) // int(np.prod(dataset.shape)))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        pixels[start : start + len(some)] = pixels[some]
    return dataset.take(rows, pixels[: len(rows)])
