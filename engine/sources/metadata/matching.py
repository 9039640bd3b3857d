"""Find the sample that a row of a labels file means."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import composed, printable
from engine.sources.ignore import stem_of
from engine.sources.layout import split_in, split_named
from engine.sources.metadata.discovery import is_one_file
from engine.sources.tables.delimited import unescaped

_SEVERAL = -1


def _loose(path: str) -> str:
    """A path as Windows and macOS compare it."""
    parts = composed(path.strip()).casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _endings(path: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


class Finder:
    def __init__(self, dataset: Dataset) -> None:
        self.files = dataset.files
        self.root = dataset.root
        self.exact = {file: sample for sample, file in enumerate(self.files)}
        self.stack = dataset.name if is_one_file(dataset) else ""
        self.left_out = {file for file, _ in dataset.skipped}
        axes = dataset.axes
        self.frames = axes.shape[axes.along] if axes and axes.along is not None else 0
        self.folders: list[str] = []  # that the sheet in hand is about
        self.ambiguous = ""  # a name in it that fits several samples
        self.prefixes: dict[Path, str] = {}

    def find(self, cell: str, home: Path, row: Sequence[str] = ()) -> tuple[int, int] | None:
        """The sample and the match's rank, 0 being exact, for a cell of a labels file in `home`.

        If several folders have that name, another cell of its `row` may say which.
        """
        if (found := self._find(cell, home)) or not row or self._by_ending.get(_loose(cell)) != _SEVERAL:
            return found
        for folders in (row[:100], self.folders):
            tries = (
                self._find(f"{other.strip()}/{cell.strip()}", home) for other in folders if other.strip()
            )
            if len(samples := {one[0] for one in tries if one}) == 1:
                return samples.pop(), 1
        self.ambiguous = self.ambiguous or cell.strip()
        return None

    def begin(self, sheet: str) -> None:
        """The names in `train.csv` are those in the folder `train`."""
        split, self.ambiguous = split_in(sheet), ""
        folders = {file.rpartition("/")[0] for file in self.files} if split else ()
        self.folders = [folder for folder in folders if split in map(split_named, folder.split("/"))][:100]

    def was_passed_over(self, name: str) -> bool:
        """Whether the source has this sample, although the data set does not."""
        stack, _, index = name.rpartition("#")
        return name in self.left_out or (
            stack == self.stack and index.isdecimal() and int(index) < self.frames
        )

    def _find(self, cell: str, home: Path) -> tuple[int, int] | None:
        name = unescaped(cell)
        prefix = self._prefix(home)
        for spelling in (prefix + name, name):
            if spelling in self.exact:
                return self.exact[spelling], 0
        name = _loose(unescaped(cell.strip()))
        # The row gives the whole path or its end, perhaps without the extension...
        for spelling in (_loose(prefix + name), name) if name else ():
            sample = self._whole.get(spelling, self._by_ending.get(spelling))
            if sample is not None:
                return None if sample == _SEVERAL else (sample, 1)
        # ...or a longer path, from where the folder once was.
        for ending in _endings(name)[1:]:
            if self._whole.get(ending, _SEVERAL) != _SEVERAL:
                folder = _loose(printable(self.root.name)) if self.root else ""
                return self._whole[ending], 2 if f"/{name}".endswith(f"/{folder}/{ending}") else 3
        return None

    def _prefix(self, home: Path) -> str:
        """A labels file in a subfolder names files from there."""
        if home not in self.prefixes:
            folder, prefix = home.resolve(), ""
            if self.root and self.root in folder.parents:
                prefix = printable(folder.relative_to(self.root).as_posix()) + "/"
            self.prefixes[home] = prefix
        return self.prefixes[home]

    @cached_property
    def _whole(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for sample, file in enumerate(self.files):
            path = _loose(file)
            for key in {path, stem_of(path)}:
                index[key] = sample if index.get(key, sample) == sample else _SEVERAL
        # A spreadsheet turns the id 007 into 7.
        padded = Counter(key.lstrip("0") or "0" for key in index if key.isdigit())
        return {
            short: at
            for key, at in index.items()
            if padded[short := key.lstrip("0") or "0"] == 1 and key.isdigit()
        } | index

    @cached_property
    def _by_ending(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for path, sample in self._whole.items():
            for key in _endings(path)[1:]:
                index[key] = sample if index.get(key, sample) == sample else _SEVERAL
        return index
