"""The records that hold a source once it is read: the samples' values, names and classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from engine.core.ordering import natural_order

Array = NDArray[Any]
# These are the values of `Column.origin` for columns that do not come from a metadata table.
FROM_FOLDERS = "the folders"
FROM_FILE_NAMES = "the file names"
FROM_STACK_AXES = "the stack's axes"
FROM_FILES = "the files"
FROM_TABLE = "the table"
FROM_ROW_NAMES = "the table's row names"
FROM_OBJECTS = "the objects"

# `SkippedItem.reason` starts with this text if the item is readable but was left out on purpose. The user
# can choose to include such an item after all.
LEFT_OUT_PREFIX = "left out: "


def format_number_or_date(number: float, dated: bool = False) -> str:
    """Format a number as text. NaN gives an empty text.

    If `dated` is True, the number counts days since 1970, and is formatted as a date.
    """
    if number != number:
        return ""
    if not dated:
        return f"{number:.15g}"
    moment = str(np.datetime64(round(number * 86_400_000), "ms"))
    return moment.removesuffix(".000").removesuffix("T00:00:00").replace("T", " ")


def full_scale(dtype: np.dtype[Any]) -> float:
    """Return the number that stored values are divided by: the integer type's maximum, or 1 for floats."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def get_error_unit(dtype: np.dtype[Any], white: float = 0) -> float:
    """Return `Dataset.unit`, the factor that converts a reconstruction error to the source's own units.

    The argument `white` is the source's value for a white pixel. It is only needed if that value is not the
    type's maximum.
    """
    return 1.0 if dtype.itemsize == 1 else float(white or full_scale(dtype))


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each sample: a category (such as a class or a cluster), a number or a date."""

    # The names of the categories in natural order, followed by any that the user added. A numeric column may
    # have no names.
    names: tuple[str, ...]
    codes: Array  # Each sample's index into `names`, or -1 if it has no category. The shape is (N,), int32.
    # The values of a numeric column, shape (N,), with NaN where one is missing. Other columns have None.
    numbers: Array | None = None
    is_date: bool = False  # Whether the numbers are dates, counted in days since 1970.
    origin: str = ""  # Where the column comes from: a metadata table's name, or one of the FROM_ constants.

    @classmethod
    def from_numbers(cls, numbers: Array, origin: str = "") -> Column:
        return cls((), np.broadcast_to(np.int32(-1), len(numbers)), np.asarray(numbers, float), origin=origin)

    @classmethod
    def from_texts(cls, values: Iterable[str]) -> Column:
        """Make a column of categories from one text for each sample. An empty text means no category."""
        texts = list(values)
        names = tuple(natural_order(list(set(texts) - {""}), any_digits=True))
        index = {"": -1} | {name: code for code, name in enumerate(names)}
        return cls(names, np.array([index[text] for text in texts], np.int32))

    @classmethod
    def empty(cls, count: int) -> Column:
        return cls((), np.full(count, -1, np.int32))

    def take(self, rows: Array) -> Column:
        """Select these rows. All category names are kept, so that a class keeps its colour in a subset."""
        return replace(
            self, codes=self.codes[rows], numbers=None if self.numbers is None else self.numbers[rows]
        )

    @property
    def kind(self) -> str:
        return "category" if self.numbers is None else "date" if self.is_date else "number"

    def text_at(self, sample: int) -> str:
        """Return one sample's value as text, which is empty if the value is missing."""
        if self.numbers is not None and not self.names:
            return format_number_or_date(float(self.numbers[sample]), self.is_date)
        code = int(self.codes[sample])
        return self.names[code] if code >= 0 else ""

    def texts(self) -> list[str]:
        """Return every sample's value as text, which is empty if the value is missing."""
        if self.numbers is not None and not self.names:
            distinct, codes = np.unique(self.numbers, return_inverse=True)
            formatted = [format_number_or_date(number, self.is_date) for number in distinct.tolist()]
            return [formatted[code] for code in codes.tolist()]
        names = (*self.names, "")
        return [names[code] for code in self.codes.tolist()]

    @cached_property
    def sizes(self) -> Array:
        """The number of samples in each category. An extra last entry counts those without a category."""
        if not self.names:
            return np.array([len(self.codes)])
        return np.roll(np.bincount(self.codes + 1, minlength=len(self.names) + 1), -1)

    def counts(self) -> dict[str, int]:
        """Return the number of samples in each category, leaving out the empty categories."""
        return {name: size for name, size in zip(self.names, self.sizes.tolist(), strict=False) if size}


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes and the metadata columns that were read with a label rule (see `rule`)."""

    # The rule that was applied: "folder", "filename", "none", "source" or a file's path, but never "auto".
    rule: str
    description: str  # A phrase for the user, such as "Classes from the folder names".
    classes: Column
    # All the metadata columns by title. A column titled "split" has the values train, val and test.
    columns: Mapping[str, Column] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # Notes for the user, such as how many rows and files found no match.
    class_column: str = ""  # The title of the column that gave the classes. It is empty if no column did.

    @classmethod
    def without_classes(
        cls, count: int, columns: Mapping[str, Column] | None = None, notes: tuple[str, ...] = ()
    ) -> Labels:
        return cls("none", "No classes", Column.empty(count), columns or {}, notes)

    def take(self, rows: Array) -> Labels:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, classes=self.classes.take(rows), columns=columns)


class SkippedItem(NamedTuple):
    """A file or a sample that was not read, and the reason."""

    file: str
    reason: str


@dataclass(frozen=True)
class SourceStats:
    """Facts about the source's images before they were converted to one size, bit depth and colour mode."""

    # The number of images of each size, with the commonest size first, such as {"92x112": 400}.
    sizes: Mapping[str, int] = field(default_factory=dict)
    # The number of images of each bit depth, such as {"8-bit": 400}.
    depths: Mapping[str, int] = field(default_factory=dict)
    color_count: int = 0  # The number of images whose colour channels differ from each other.
    resized_count: int = 0
    band_count: int = 0  # The number of channels in an image. It is 0 for grey and RGB images.
    # Whether the values are measurements. If so, a number means the same in every data type.
    has_measured_values: bool = field(default=False, compare=False)
    # Whether the source has 64-bit integers that were read into a smaller type.
    from_64_bits: bool = field(default=False, compare=False)

    @property
    def dimensions(self) -> list[tuple[int, int]]:
        """The width and height of each image size in `sizes`."""
        return [(int(width), int(height)) for width, height in (size.split("x") for size in self.sizes)]


@dataclass(frozen=True)
class SourceAxes:
    """The axes of a stack or an array, and how they were split into samples."""

    letters: str = ""  # One letter for each axis, such as "TZYX".
    shape: tuple[int, ...] = ()
    sample_axis: int | None = None  # The index of the axis that counts the samples.
    guessed: bool = False  # Whether the letters were guessed, because the file does not name its axes.
    arrays: tuple[str, ...] = ()  # The names of the file's arrays that could hold the samples.
    array: str = ""  # The name of the array that was read.


@dataclass(frozen=True)
class ReadParameters:
    """The parameters that were used to read the samples. The samples' checksums depend on them."""

    shape: tuple[int, ...]
    dtype: str
    columns: tuple[str, ...]
    fit: str
    background: str
    # The version of the file readers (see READER_VERSION). The default is 2, because release 0.2.0 used
    # version 2 and did not store this field.
    reader: int = 2


@dataclass(frozen=True, eq=False)
class Identities:
    """The data that is used to recognise a source's M samples later. Each array has one row per sample."""

    name: str  # The source's name. In a stack or a table, every sample's name starts with it.
    files: tuple[str, ...]
    checksums: Array  # The checksum of each sample, shape (M,). See `engine.sources.identity.checksums`.
    # The classes that are stored in the source itself. They help to tell identical samples apart.
    classes: Column | None = None
    # A signature is a very small version of a sample. It is used to recognise the sample if its checksum has
    # changed. The shape is (M, d), and an unknown signature is a row of zeros.
    signatures: Array | None = None
    read_parameters: ReadParameters | None = None


@dataclass(frozen=True, eq=False)
class SavedThumbnails:
    """What a saved analysis knows about its samples when the originals are missing or changed.

    All of this is written again when the analysis is saved again.
    """

    identities: Identities
    thumbnails: Array  # The thumbnails, shape (M, h, w[, 3]). For a table, this holds the values.
    # For each left-out sample, the reason why it was left out. The reasons cannot be computed again, because
    # the values of left-out samples are not saved. Files of formats 1 and 2 have no reasons.
    reasons: Column | None = None


Box = tuple[float, float, float, float]  # A rectangle as (left, top, right, bottom).


class OriginalImage(NamedTuple):
    """A sample's image before it was cropped, padded or resized to the working size."""

    pixels: Array  # The pixels in a stored type, shape (h, w) or (h, w, C).
    box: Box  # The area that `pixels` covers, measured in the source's own pixels.
    # The user's mask or the image's transparency, from 0 to 1, shape (h, w). It is None if the image has
    # neither.
    mask: Array | None = None


# A function that loads one original image. Its argument is the width and height that the caller needs. Any
# thread may call it.
LoadOriginal = Callable[[tuple[int, int]], OriginalImage]


class OriginalLoader(Protocol):
    """Access to a data set's original images. Every `rows` argument holds row numbers in ascending order."""

    def take(self, rows: Array) -> OriginalLoader: ...

    def loaders(self, rows: Array) -> Iterator[LoadOriginal]: ...

    def fingerprints(self, rows: Array) -> Iterator[bytes]:
        """Yield a fingerprint for each row.

        Two samples have the same fingerprint only if their original images are equal, even if they belong to
        different data sets.
        """


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the samples that were read from one source."""

    name: str  # The name of the source's folder or file, without the rest of its path.
    # The samples in their stored type (see `full_scale`). The shape is (N, H, W) or (N, H, W, C) for images,
    # and (N, D) for a table.
    pixels: Array
    # The unique name of each sample. It is a path relative to `root`, written with "/", or NAME#INDEX if one
    # file holds several samples.
    files: tuple[str, ...]
    # The folder or ZIP file that `files` are relative to. A bundled example has None.
    root: Path | None = None
    feature_names: tuple[str, ...] = ()  # The titles of a table's analysed columns.
    # The classes that are stored in the source itself, such as IDX labels or a table's class column.
    labels: Labels | None = None
    skipped: tuple[SkippedItem, ...] = ()
    notes: tuple[str, ...] = ()  # Sentences that tell the user what was resized or left out.
    stats: SourceStats = field(default_factory=SourceStats)
    # Multiply a reconstruction error by this factor to get it in the source's own units. The factor is 1 for
    # 8-bit images, whose errors stay on the scale from 0 to 1.
    unit: float = 1.0
    # This is set only if the originals are missing or changed. `pixels` then holds enlarged thumbnails.
    saved_thumbnails: SavedThumbnails | None = None
    # The columns that were read from the files themselves and from their axes.
    file_columns: Mapping[str, Column] = field(default_factory=dict)
    bands: tuple[str, ...] = ()  # The names of the channels. Grey and RGB images have no names.
    axes: SourceAxes | None = None
    # A mask of the pixels that have no value. Each row of an image is packed with 8 pixels to a byte. The
    # shape is (N, H, bytes).
    missing_pixels: Array | None = None
    metadata_files: tuple[str, ...] = ()  # The files under `root` that may be metadata tables.
    # The extra header rows of a table, such as a row of units. Each row is a mapping from a feature's name to
    # the text in that feature's cell.
    subheaders: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The loader of the original images. It is None if they have no more detail than `pixels`.
    originals: OriginalLoader | None = None

    def take(self, rows: Array, pixels: Array) -> Dataset:
        """Select these rows. The argument `pixels` must already hold only the selected rows."""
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
        """Return a mask of the pixels that have a value in every one of these samples.

        The shape is (H, W). Return None if no pixel is missing.
        """
        if (
            self.missing_pixels is None
            or not (missing := np.bitwise_or.reduce(self.missing_pixels[rows], axis=0)).any()
        ):
            return None
        return np.asarray(np.unpackbits(missing, axis=1, count=self.shape[1]) == 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:]

    @property
    def is_table(self) -> bool:
        return self.pixels.ndim == 2


# A callback that gets the samples that have been read so far, several times during a long read.
Preview = Callable[[Dataset], None]


def compact_in_place(dataset: Dataset, rows: Array) -> Dataset:
    """Keep only these rows (in ascending order). They are moved to the front of the existing pixel array.

    This overwrites the array, so use it only on a data set that is still being read.
    """
    pixels = dataset.pixels
    step = max(1, (1 << 20) // int(np.prod(dataset.shape)))
    for start in range(0, len(rows), step):
        block_rows = rows[start : start + step]
        pixels[start : start + len(block_rows)] = pixels[block_rows]
    return dataset.take(rows, pixels[: len(rows)])
