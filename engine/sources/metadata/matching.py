"""Find the sample that a row of a labels file refers to."""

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
    """Normalise a path, so that case, Unicode form and the kind of slash make no difference."""
    parts = normalize_unicode(path.strip()).casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _path_endings(path: str) -> list[str]:
    """Return every ending of a path. For `a/b/c` these are `a/b/c`, `b/c` and `c`."""
    parts = path.split("/")[-32:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


class SampleFinder:
    """An index of a data set's samples, for looking up the file names in metadata tables."""

    def __init__(self, dataset: Dataset) -> None:
        self.files = dataset.files
        self.root = dataset.root
        self.exact = {file: sample for sample, file in enumerate(self.files)}
        self.stack = dataset.name if is_one_file(dataset) else ""
        self.left_out = {file for file, _ in dataset.skipped}
        axes = dataset.axes
        self.frames = axes.shape[axes.sample_axis] if axes and axes.sample_axis is not None else 0
        self.folders: list[str] = []  # The folders that the current table describes.
        self.ambiguous = ""  # A name in the current table that matches several samples.
        self.prefixes: dict[Path, str] = {}

    def find(self, cell: str, table_folder: Path, row: Sequence[str] = ()) -> tuple[int, int] | None:
        """Find the sample that `cell` refers to. Return its index and the rank of the match, or None.

        Rank 0 is an exact match. `table_folder` is the folder of the labels file. If several folders hold a
        file of that name, another cell of the `row` may say which folder is meant.
        """
        if (
            (found := self._find(cell, table_folder))
            or not row
            or self._by_ending.get(_normalize_path(cell)) != _AMBIGUOUS
        ):
            return found
        for folders in (row[:100], self.folders):
            tries = (
                self._find(f"{other.strip()}/{cell.strip()}", table_folder)
                for other in folders
                if other.strip()
            )
            if len(samples := {match[0] for match in tries if match}) == 1:
                return samples.pop(), 1
        self.ambiguous = self.ambiguous or cell.strip()
        return None

    def begin_table(self, table_name: str) -> None:
        """Prepare for a new table. The names in `train.csv`, for example, refer to the folder `train`."""
        split, self.ambiguous = find_split_in_path(table_name), ""
        folders = {file.rpartition("/")[0] for file in self.files} if split else ()
        self.folders = [folder for folder in folders if split in map(parse_split_name, folder.split("/"))][
            :100
        ]

    def was_left_out(self, name: str) -> bool:
        """Return whether this sample exists in the source but was left out of the data set."""
        stack, _, index = name.rpartition("#")
        return name in self.left_out or (
            stack == self.stack and index.isdecimal() and int(index) < self.frames
        )

    def _find(self, cell: str, table_folder: Path) -> tuple[int, int] | None:
        name = unescape_cell(cell)
        prefix = self._prefix(table_folder)
        for spelling in (prefix + name, name):
            if spelling in self.exact:
                return self.exact[spelling], 0
        name = _normalize_path(unescape_cell(cell.strip()))
        # The cell may give the whole path or its end, with or without the extension.
        for spelling in (_normalize_path(prefix + name), name) if name else ():
            sample = self._by_path.get(spelling, self._by_ending.get(spelling))
            if sample is not None:
                return None if sample == _AMBIGUOUS else (sample, 1)
        # The cell may also give a longer path, such as an absolute path from before the folder was moved.
        for ending in _path_endings(name)[1:]:
            if self._by_path.get(ending, _AMBIGUOUS) != _AMBIGUOUS:
                folder = _normalize_path(escape_undecodable(self.root.name)) if self.root else ""
                return self._by_path[ending], 2 if f"/{name}".endswith(f"/{folder}/{ending}") else 3
        return None

    def _prefix(self, table_folder: Path) -> str:
        """Return the path from the source's root to the folder of a labels file.

        The names in a labels file are relative to its folder, so they need this prefix.
        """
        if table_folder not in self.prefixes:
            folder, prefix = table_folder.resolve(), ""
            if self.root and self.root in folder.parents:
                prefix = escape_undecodable(folder.relative_to(self.root).as_posix()) + "/"
            self.prefixes[table_folder] = prefix
        return self.prefixes[table_folder]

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
            short: sample_index
            for key, sample_index in index.items()
            if padded[short := key.lstrip("0") or "0"] == 1 and key.isdigit()
        } | index

    @cached_property
    def _by_ending(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for path, sample in self._by_path.items():
            for key in _path_endings(path)[1:]:
                index[key] = sample if index.get(key, sample) == sample else _AMBIGUOUS
        return index
