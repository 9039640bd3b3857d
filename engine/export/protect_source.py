"""Protection of the user's own files, which no export may replace."""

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

NON_IMAGE_SUFFIXES = (".csv", ".json", ".html", ".npz", ".pdf", ".svg")
# For a source with more files than this, outputs are compared with its images only if one of the outputs
# could be an image.
MAX_CHECKED_FILES = 1_000


def refuse_to_overwrite_source(analysis: Analysis, targets: Iterable[Path], more: Iterable[str] = ()) -> None:
    """Raise `InputError` if a target is one of the source's files, or is in the list `more`."""
    for path in find_source_files(analysis, targets, more):
        raise InputError(
            f"{escape_undecodable(str(path))} is one of the source's files, and is never overwritten. "
            "Choose another place."
        )


def find_source_files(analysis: Analysis, paths: Iterable[Path], more: Iterable[str] = ()) -> list[Path]:
    """Return the paths that must not be overwritten.

    These are the source's files, its labels file, and the extra files in the argument `more`. Files are
    compared by device and inode, so a link or another spelling of the name is recognised too.
    """
    existing = {path: identity for path in paths if (identity := _identity(path))}
    in_folder = existing if Path(analysis.settings.source).is_dir() else ()
    images = [str(path) for path in in_folder if _is_users_image(path, analysis.dataset)]
    # Checking every image of a large source takes as long as fitting the PCA. The check is skipped if all the
    # paths end in NON_IMAGE_SUFFIXES, because then none of them can be an image of the source.
    has_no_images = all(path.suffix in NON_IMAGE_SUFFIXES for path in existing)
    own = _source_paths(analysis, samples=not (has_no_images and _is_many_files(analysis.dataset)))
    originals = set(map(_identity, (*images, *own, *more))) if existing else set()
    # An earlier run's output folder may contain the source that is being read now.
    being_read = [Path(input_path).resolve() for input_path in (analysis.settings.source, *islice(more, 1))]
    if analysis.source_labels.rule not in LABEL_RULES:
        being_read.append(Path(analysis.source_labels.rule).resolve())
    holding = [
        path
        for path in existing
        if path.is_dir() and any(input_path.is_relative_to(path.resolve()) for input_path in being_read)
    ]
    return [path for path, identity in existing.items() if identity in originals or path in holding]


def _is_many_files(dataset: Dataset) -> bool:
    return len(dataset.files) > MAX_CHECKED_FILES and not any("#" in name for name in dataset.files)


def _is_users_image(path: Path, dataset: Dataset) -> bool:
    """Tell whether the path is a PNG that belongs to the user.

    That is a PNG that lies in the source's folder and was not drawn by EigenLens. It does not matter whether
    the analysis read the file.
    """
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
    """Yield the paths of the skipped files. If `samples` is True, also yield the samples' files."""
    if dataset.root is not None:
        # An image inside a stack has no path of its own, so the stack's file is listed instead.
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
