"""The labels files that lie with a source, and are read without being asked for."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import without_index
from engine.core.paths import same_file
from engine.sources.layout import split_named

LABELS_FILES = ("labels.csv", "labels.tsv", "metadata.csv", "metadata.tsv")
SPARE_NAME = "eigenlens-labels.csv"  # for an export, where labels.csv is the user's own
EXPORT_MARK = "EigenLens checksum"


def is_one_file(dataset: Dataset) -> bool:
    return all(file.startswith(f"{dataset.name}#") for file in dataset.files)


def is_export(path: Path) -> bool:
    """Whether the window exported this labels file."""
    return EXPORT_MARK.encode() in _first_line(path)


def _first_line(path: Path) -> bytes:
    """A spreadsheet may have saved an export again, as UTF-16 too."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.readline(4096).replace(b"\0", b"")
    return b""


def sheets_of(dataset: Dataset) -> list[list[Path]]:
    """The user's own labels files, the one that counts most first. An entry may have a file a split."""
    wrappers, splits = _folders(dataset)
    whole = [[path] for folder in wrappers for path in _files_in(folder, dataset) if not is_export(path)]
    parts = [[path for path in _files_in(folder, dataset) if not is_export(path)] for folder in splits]
    ranks = range(max(map(len, parts), default=0))
    return whole + [[paths[rank] for paths in parts if rank < len(paths)] for rank in ranks]


def exports_of(dataset: Dataset) -> list[Path]:
    """The labels files that the window has exported for this source, the one that counts most first."""
    return [path for folder in _folders(dataset)[0] for path in _files_in(folder, dataset) if is_export(path)]


def belongs_to(path: Path, dataset: Dataset) -> bool:
    """Whether an export is this source's by its place alone, however much the samples have changed."""
    if is_one_file(dataset):
        return path.name == f"{dataset.name}.labels.csv"
    return any(same_file(path, export) for export in exports_of(dataset))


def export_place(dataset: Dataset) -> Path:
    """Where exported labels are found again and replace nothing of the user's."""
    root = dataset.root or Path()
    name = f"{dataset.name}.labels.csv" if is_one_file(dataset) else "labels.csv"
    for path in exports_of(dataset):
        unchanged = re.fullmatch(
            rb"\W*file\W+class\W+source class\W+EigenLens checksum \([^()]*\)\W*", _first_line(path)
        )
        if unchanged and path.name in (name, SPARE_NAME):
            return path
    taken = {path.name.lower() for path in _files_in(root, dataset)}
    return root / (SPARE_NAME if name.lower() in taken else name)


def _folders(dataset: Dataset) -> tuple[list[Path], list[Path]]:
    """The source's folder with those that wrap all its images; and those of its splits."""
    if dataset.root is None:
        return [], []
    folders = {file.rpartition("/")[0] for file in dataset.files}
    wrapper = Path(posixpath.commonpath(folders))
    children = {Path(folder).relative_to(wrapper).parts[:1] for folder in folders}
    return (
        [dataset.root / folder for folder in reversed([wrapper, *wrapper.parents])],
        [dataset.root / wrapper / child[0] for child in sorted(children) if child and split_named(child[0])],
    )


def _files_in(folder: Path, dataset: Dataset) -> Iterator[Path]:
    # Trying the usual spellings is quicker than listing 70,000 images again.
    holders = {without_index(file) for file in (dataset.files[0], dataset.files[-1]) if "#" in file}
    for name in (SPARE_NAME, *(f"{holder}.labels.csv" for holder in sorted(holders)), *LABELS_FILES):
        stem, _, extension = name.rpartition(".")
        for parts in product((stem, stem.capitalize(), stem.upper()), (extension, extension.upper())):
            with suppress(OSError):
                if (path := folder / ".".join(parts)).is_file():
                    yield path
                    break
