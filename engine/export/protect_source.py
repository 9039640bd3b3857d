"""The user's own files, which no export may replace."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import escape_undecodable, without_index
from engine.core.paths import join_path
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.settings import LABEL_RULES
from engine.sources.metadata.discovery import find_metadata_files

NON_IMAGE_SUFFIXES, MAX_CHECKED_FILES = (".csv", ".json", ".html", ".npz", ".pdf", ".svg"), 1_000


def refuse_to_overwrite_source(analysis: Analysis, targets: Iterable[Path], more: Iterable[str] = ()) -> None:
    for path in find_source_files(analysis, targets, more):
        raise InputError(
            f"{escape_undecodable(str(path))} is one of the source's files, and is never overwritten. "
            "Choose another place."
        )


def find_source_files(analysis: Analysis, paths: Iterable[Path], more: Iterable[str] = ()) -> list[Path]:
    """Those that are a file of the source, a labels file of it, or one of `more`.

    Files are told apart by identity, so that a link or another spelling of the name changes nothing.
    """
    existing = {path: identity for path in paths if (identity := _identity(path))}
    in_folder = existing if Path(analysis.settings.source).is_dir() else ()
    pictures = [str(path) for path in in_folder if _is_users_image(path, analysis.dataset)]
    # To look at each of many pictures takes as long as fitting them, and no table or text is one.
    texts = all(path.suffix in NON_IMAGE_SUFFIXES for path in existing)
    own = _source_paths(analysis, samples=not (texts and _is_many_files(analysis.dataset)))
    originals = set(map(_identity, (*pictures, *own, *more))) if existing else set()
    # A folder of an earlier run may hold what is being read now.
    read = [Path(one).resolve() for one in (analysis.settings.source, *islice(more, 1))]
    if analysis.source_labels.rule not in LABEL_RULES:
        read.append(Path(analysis.source_labels.rule).resolve())
    holding = [
        path for path in existing if path.is_dir() and any(one.is_relative_to(path.resolve()) for one in read)
    ]
    return [path for path, identity in existing.items() if identity in originals or path in holding]


def _is_many_files(dataset: Dataset) -> bool:
    return len(dataset.files) > MAX_CHECKED_FILES and not any("#" in name for name in dataset.files)


def _is_users_image(path: Path, dataset: Dataset) -> bool:
    """A picture in the source's folder that EigenLens did not draw, even if it was not read this time."""
    if path.suffix != ".png" or dataset.root is None or not path.resolve().is_relative_to(dataset.root):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b"Software\0EigenLens" not in file.read(1024)
    return False


def _source_paths(analysis: Analysis, samples: bool) -> Iterator[str]:
    yield analysis.settings.source
    if analysis.source_labels.rule not in LABEL_RULES:
        yield analysis.source_labels.rule
    used = {column.origin for column in analysis.source_labels.columns.values()}
    yield from (
        str(path)
        for path, named in find_metadata_files(analysis.dataset).items()
        if named or path.name in used
    )
    yield from dataset_paths(analysis.dataset, samples)


def dataset_paths(dataset: Dataset, samples: bool = True) -> Iterator[str]:
    """The paths of the files that were read, the skipped ones included."""
    if dataset.root is not None:
        # No export is named like a member of a stack, so the stack's own file stands for its members.
        names = {
            without_index(name)
            for name in chain(dataset.files if samples else (), (file for file, _ in dataset.skipped))
        }
        yield from (join_path(dataset.root, name) for name in names)


def _identity(path: Path | str) -> tuple[int, int | str] | None:
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino or os.path.realpath(path)
    return None
