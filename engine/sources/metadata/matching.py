"""Find the sample that a row of a labels file means."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import escape_undecodable, normalize_unicode
from engine.sources.ignore import strip_image_extension
from engine.sources.layout import find_split_in_path, parse_split_name
from engine.sources.metadata.discovery import is_one_file
from engine.sources.tables.delimited import unescape_cell

_AMBIGUOUS = -1


def _normalize_path(path: str) -> str:
    """A path as Windows and macOS compare it."""
    parts = normalize_unicode(path.strip()).casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _path_endings(path: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = path.split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


class SampleFinder:
    def __init__(self, dataset: Dataset) -> None:
        self.files = dataset.files
        self.root = dataset.root
        self.exact = {file: sample for sample, file in enumerate(self.files)}
        self.stack = dataset.name if is_one_file(dataset) else ""
        self.left_out = {file for file, _ in dataset.skipped}
        axes = dataset.axes
        self.frames = axes.shape[axes.sample_axis] if axes and axes.sample_axis is not None else 0
        self.folders: list[str] = []  # that the sheet in hand is about
        self.ambiguous = ""  # a name in it that fits several samples
        self.prefixes: dict[Path, str] = {}

    def find(self, cell: str, home: Path, row: Sequence[str] = ()) -> tuple[int, int] | None:
        """The sample and the match's rank, 0 being exact, for a cell of a labels file in `home`.

        If several folders have that name, another cell of its `row` may say which.
        """
        if (
            (found := self._find(cell, home))
            or not row
            or self._by_ending.get(_normalize_path(cell)) != _AMBIGUOUS
        ):
            return found
        for folders in (row[:100], self.folders):
            tries = (
                self._find(f"{other.strip()}/{cell.strip()}", home) for other in folders if other.strip()
            )
            if len(samples := {one[0] for one in tries if one}) == 1:
                return samples.pop(), 1
        self.ambiguous = self.ambiguous or cell.strip()
        return None

    def begin_table(self, sheet: str) -> None:
        """The names in `train.csv` are those in the folder `train`."""
        split, self.ambiguous = find_split_in_path(sheet), ""
        folders = {file.rpartition("/")[0] for file in self.files} if split else ()
        self.folders = [folder for folder in folders if split in map(parse_split_name, folder.split("/"))][
            :100
        ]

    def was_left_out(self, name: str) -> bool:
        """Whether the source has this sample, although the data set does not."""
        stack, _, index = name.rpartition("#")
        return name in self.left_out or (
            stack == self.stack and index.isdecimal() and int(index) < self.frames
        )

    def _find(self, cell: str, home: Path) -> tuple[int, int] | None:
        name = unescape_cell(cell)
        prefix = self._prefix(home)
        for spelling in (prefix + name, name):
            if spelling in self.exact:
                return self.exact[spelling], 0
        name = _normalize_path(unescape_cell(cell.strip()))
        # The row gives the whole path or its end, perhaps without the extension...
        for spelling in (_normalize_path(prefix + name), name) if name else ():
            sample = self._by_path.get(spelling, self._by_ending.get(spelling))
            if sample is not None:
                return None if sample == _AMBIGUOUS else (sample, 1)
        # ...or a longer path, from where the folder once was.
        for ending in _path_endings(name)[1:]:
            if self._by_path.get(ending, _AMBIGUOUS) != _AMBIGUOUS:
                folder = _normalize_path(escape_undecodable(self.root.name)) if self.root else ""
                return self._by_path[ending], 2 if f"/{name}".endswith(f"/{folder}/{ending}") else 3
        return None

    def _prefix(self, home: Path) -> str:
        """A labels file in a subfolder names files from there."""
        if home not in self.prefixes:
            folder, prefix = home.resolve(), ""
            if self.root and self.root in folder.parents:
                prefix = escape_undecodable(folder.relative_to(self.root).as_posix()) + "/"
            self.prefixes[home] = prefix
        return self.prefixes[home]

    @cached_property
    def _by_path(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for sample, file in enumerate(self.files):
            path = _normalize_path(file)
            for key in {path, strip_image_extension(path)}:
                index[key] = sample if index.get(key, sample) == sample else _AMBIGUOUS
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
        for path, sample in self._by_path.items():
            for key in _path_endings(path)[1:]:
                index[key] = sample if index.get(key, sample) == sample else _AMBIGUOUS
        return index
