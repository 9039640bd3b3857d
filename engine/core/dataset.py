"""What a source yields: samples in their stored type, with their names and classes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def full_scale(dtype: np.dtype[Any]) -> float:
    """What a stored value is divided by: its integer type's maximum, or 1 for floats."""
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


def unit_of(dtype: np.dtype[Any], white: float = 0) -> float:
    """See `Dataset.unit`. `white` is the source's own, if that is not the type's maximum."""
    return 1.0 if dtype.itemsize == 1 else float(white or full_scale(dtype))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A category for each sample: its class, its split, its cluster, or the range that its number is in."""

    names: tuple[str, ...]  # in natural order, then any that the user added
    codes: Array  # (N,) int32 index into `names`; -1 for a sample without one
    numbers: Array | None = None  # (N,) if the column is one of numbers; NaN for a sample without one

    @classmethod
    def of(cls, values: Iterable[str]) -> "Grouping":
        """Group one text a sample. An empty text is no category."""
        from natsort import natsorted  # late: an unlabelled set need not wait for it

        texts = list(values)
        names = tuple(natsorted(sorted(set(texts) - {""})))
        index = {"": -1} | {name: code for code, name in enumerate(names)}
        return cls(names, np.array([index[text] for text in texts], np.int32))

    @classmethod
    def empty(cls, count: int) -> "Grouping":
        return cls((), np.full(count, -1, np.int32))

    def take(self, rows: Array) -> "Grouping":
        """These samples only. Every name stays, so that a class keeps its colour in a subset."""
        return Grouping(self.names, self.codes[rows], None if self.numbers is None else self.numbers[rows])

    def name_of(self, sample: int) -> str:
        code = int(self.codes[sample])
        return self.names[code] if code >= 0 else ""

    def texts(self) -> list[str]:
        names = (*self.names, "")
        return [names[code] for code in self.codes.tolist()]

    @cached_property
    def sizes(self) -> Array:
        """The number of samples in each category and, last, the number without one."""
        return np.roll(np.bincount(self.codes + 1, minlength=len(self.names) + 1), -1)

    def counts(self) -> dict[str, int]:
        """The size of each category that has a sample."""
        return {name: size for name, size in zip(self.names, self.sizes.tolist(), strict=False) if size}


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes that one label rule gives."""

    rule: str  # never "auto": "folder", "filename", "none", "source" or the path of a labels file
    description: str  # for the user, such as "Classes from the folder names"
    classes: Grouping
    extras: Mapping[str, Grouping] = field(default_factory=dict)  # "split", a labels file's other columns
    notes: tuple[str, ...] = ()  # such as the number of rows and files without a match

    def take(self, rows: Array) -> "Labels":
        extras = {name: grouping.take(rows) for name, grouping in self.extras.items()}
        return replace(self, classes=self.classes.take(rows), extras=extras)


class Skipped(NamedTuple):
    file: str
    reason: str


@dataclass(frozen=True)
class Census:
    """What the source held before it was brought to one size, depth and colour: counts of samples."""

    sizes: Mapping[str, int] = field(default_factory=dict)  # "92x112" -> 400, commonest first
    depths: Mapping[str, int] = field(default_factory=dict)  # "8-bit" -> 400
    colored: int = 0  # images whose channels differ
    resized: int = 0


@dataclass(frozen=True)
class Form:
    """How the samples were read, which their checksums depend on."""

    shape: tuple[int, ...]
    dtype: str
    columns: tuple[str, ...]
    fit: str
    background: str


@dataclass(frozen=True, eq=False)
class Identities:
    """What a source's samples are recognised by later. Arrays have a row for each of the M samples."""

    name: str  # of the source, with which the names of a stack's or a table's members start
    files: tuple[str, ...]
    checksums: Array  # (M,) see `engine.sources.identity.record`
    classes: Grouping | None = None  # those that the source itself carries, which tell equal rows apart
    likenesses: Array | None = None  # (M, d) likewise; zeros where a sample's is not known
    form: Form | None = None


@dataclass(frozen=True, eq=False)
class StandIns:
    """What a saved analysis holds of samples that are missing or changed. Saving again loses none of it."""

    identities: Identities
    thumbnails: Array  # (M, h, w[, 3]), or a table's values


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str  # the folder's or file's own name, never a whole path
    pixels: Array  # (N, H, W), (N, H, W, 3) or a table's (N, D), in the stored type; see `full_scale`
    files: tuple[str, ...]  # unique; relative to `root` with "/", or NAME#INDEX for a member of one file
    root: Path | None = None  # the folder that `files` are relative to; None for a bundled example
    columns: tuple[str, ...] = ()  # a table's feature names
    labels: Labels | None = None  # classes that the source itself carries: IDX labels, a table's column
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()  # sentences that tell the user what was resized or left out
    found: Census = field(default_factory=Census)
    unit: float = 1.0  # errors are pixel values times this: the source's own counts, but 0 to 1 for 8 bits
    stand_ins: StandIns | None = None  # if the pixels are only enlarged thumbnails

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:]

    @property
    def is_table(self) -> bool:
        return self.pixels.ndim == 2


Preview = Callable[[Dataset], None]
"""Called now and then during a long read with the samples read so far."""
