"""Find the metadata tables and exported labels files that are stored with a source."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import without_index
from engine.core.paths import is_same_file
from engine.errors import InputError
from engine.sources.ignore import METADATA_SUFFIXES, OUTPUT_HEADER
from engine.sources.layout import parse_split_name
from engine.sources.zip_files import ZIP_SIGNATURE, open_file_or_member, reading_members

LABELS_FILES = tuple(
    f"{stem}.{ending}" for stem in ("labels", "metadata") for ending in ("csv", "tsv", "xlsx")
)
# For a source that is a single file, at most this many other files in its folder are opened. Files that are
# named after the source do not count.
MAX_FILES_BESIDE = 2_000
# If the source is a single file, the workbooks in its folder are searched for sample names. A workbook of
# this size or more is read only if it is named after the source or mentions the source.
MAX_SEARCHED_WORKBOOK_BYTES = 2_000_000
# An export gets this name if the user already has a labels.csv.
FALLBACK_EXPORT_NAME = "eigenlens-labels.csv"
EXPORT_MARK = "EigenLens checksum"


def is_one_file(dataset: Dataset) -> bool:
    """Return whether all samples come from one file, such as a stack or a table."""
    return all(file.startswith(f"{dataset.name}#") for file in dataset.files)


def is_export(path: Path) -> bool:
    """Return whether this labels file was exported from EigenLens."""
    return EXPORT_MARK.encode() in _first_line(path)


def _first_line(path: Path) -> bytes:
    """Read a file's first line. Remove zero bytes, because a spreadsheet may have saved it as UTF-16."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.readline(4096).replace(b"\0", b"")
    return b""


def find_metadata_files(dataset: Dataset) -> dict[Path, bool]:
    """Return the user's files that may be metadata tables, in order of priority.

    Each path maps to True if its name is typical of a labels file, such as labels.csv.
    """
    if dataset.root is None:
        return {}
    wrappers, splits = _list_search_folders(dataset)
    named = [
        path
        for folder in (*wrappers, *splits)
        for path in _find_labels_files(folder, dataset)
        if not is_export(path)
    ]
    found = (
        _find_files_beside(dataset, dataset.root)
        if is_one_file(dataset)
        else [dataset.root / name for name in dataset.metadata_files]
    )
    with reading_members():
        others = {
            path: path.name.lower() in LABELS_FILES
            for path in found
            if not any(is_same_file(path, other) for other in named)
            and not _is_own_output(path, dataset.root)
        }
    return dict.fromkeys(named, True) | dict(sorted(others.items(), key=lambda item: not item[1]))


def _read_start(path: Path, root: Path) -> bytes:
    with suppress(OSError, ValueError, InputError), open_file_or_member(root, path) as file:
        return file.read(1 << 16).replace(b"\0", b"")
    return b""


def _is_own_output(path: Path, root: Path) -> bool:
    """Return whether a file was written by EigenLens, or is empty or unreadable."""
    start = _read_start(path, root)
    first, _, rest = start.partition(b"\n")
    # In distances.csv, the first row and the first column list the same files.
    is_distance_matrix = first.startswith(b"\xef\xbb\xbffile," + rest.partition(b",")[0])
    return (
        not start or is_distance_matrix or EXPORT_MARK.encode() in first or bool(OUTPUT_HEADER.match(start))
    )


def _find_files_beside(dataset: Dataset, folder: Path) -> list[Path]:
    """Find the possible metadata tables in the folder of a source that is a single file.

    The folder may hold unrelated files, so a file normally must mention the source's samples. If the source
    holds images, a file named after the source and a small workbook are accepted too.
    """
    paths, stem = [], dataset.name.partition(".")[0]
    with suppress(OSError):
        names = sorted(name for name in os.listdir(folder) if name.lower().endswith(METADATA_SUFFIXES))  # noqa: PTH208
        others = [name for name in names if not name.startswith(stem)]
        for name in [*(name for name in names if name.startswith(stem)), *others[:MAX_FILES_BESIDE]]:
            if name == dataset.name or name.startswith((".", "~$")) or not (path := folder / name).is_file():
                continue
            start = _read_start(path, folder)
            small_workbook = (
                start.startswith(ZIP_SIGNATURE)
                and path.stat().st_size < MAX_SEARCHED_WORKBOOK_BYTES
                and not dataset.is_table
            )
            if (
                f"{dataset.name}#".encode() in start
                or small_workbook
                or (name.startswith(stem) and not dataset.is_table)
            ):
                paths.append(path)
    return paths


def find_exports(dataset: Dataset) -> list[Path]:
    """Return the labels files that the user has exported for this source, in order of priority."""
    return [
        path
        for folder in _list_search_folders(dataset)[0]
        for path in _find_labels_files(folder, dataset)
        if is_export(path)
    ]


def belongs_to(path: Path, dataset: Dataset) -> bool:
    """Return whether the path of an exported file shows that it belongs to this source.

    This works even if all samples have changed.
    """
    if is_one_file(dataset) or _is_zipped(dataset):
        return path.name == f"{dataset.name}.labels.csv"
    return any(is_same_file(path, export) for export in find_exports(dataset))


def choose_export_path(dataset: Dataset) -> Path:
    """Choose the path for exported labels.

    EigenLens must be able to find the file later, and must not overwrite one of the user's own files.
    """
    root = (_list_search_folders(dataset)[0] or [Path()])[0]
    name = f"{dataset.name}.labels.csv" if is_one_file(dataset) or _is_zipped(dataset) else "labels.csv"
    for path in find_exports(dataset):
        unchanged = re.fullmatch(
            rb"\W*file\W+class\W+source class\W+EigenLens checksum \([^()]*\)\W*", _first_line(path)
        )
        if unchanged and path.name in (name, FALLBACK_EXPORT_NAME):
            return path
    taken = {path.name.lower() for path in _find_labels_files(root, dataset)}
    return root / (FALLBACK_EXPORT_NAME if name.lower() in taken else name)


def _is_zipped(dataset: Dataset) -> bool:
    return dataset.root is not None and dataset.root.is_file()


def _list_search_folders(dataset: Dataset) -> tuple[list[Path], list[Path]]:
    """Return two lists of folders that may hold labels files.

    The first has the source's folder and the subfolders that contain all its images. The second has the
    folders of the splits.
    """
    if dataset.root is None:
        return [], []
    if _is_zipped(dataset):
        return [dataset.root.parent], []
    folders = {file.rpartition("/")[0] for file in dataset.files}
    wrapper = Path(posixpath.commonpath(folders))
    children = {Path(folder).relative_to(wrapper).parts[:1] for folder in folders}
    return (
        [dataset.root / folder for folder in reversed([wrapper, *wrapper.parents])],
        [
            dataset.root / wrapper / child[0]
            for child in sorted(children)
            if child and parse_split_name(child[0])
        ],
    )


def _find_labels_files(folder: Path, dataset: Dataset) -> Iterator[Path]:
    # Trying the usual file names is faster than listing a folder of 70,000 images again.
    holders = {without_index(file) for file in (dataset.files[0], dataset.files[-1]) if "#" in file}
    names = [FALLBACK_EXPORT_NAME, *(f"{holder}.labels.csv" for holder in sorted(holders)), *LABELS_FILES]
    for name in [f"{dataset.name}.labels.csv"] if _is_zipped(dataset) else names:
        stem, _, extension = name.rpartition(".")
        for parts in product((stem, stem.capitalize(), stem.upper()), (extension, extension.upper())):
            with suppress(OSError):
                if (path := folder / ".".join(parts)).is_file():
                    yield path
                    break
