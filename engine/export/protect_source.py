"""The user's own files, which no export may replace."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from engine.core.dataset import Dataset
from engine.core.names import printable, without_index
from engine.core.paths import inside
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.settings import LABEL_RULES
from engine.sources.metadata.discovery import sheets_of

NO_PICTURES, MANY = (".csv", ".json", ".html", ".npz", ".pdf", ".svg"), 1_000


def spare_originals(analysis: Analysis, targets: Iterable[Path], more: Iterable[str] = ()) -> None:
    for path in originals_among(analysis, targets, more):
        raise InputError(
            f"{printable(str(path))} is one of the source's files, and is never overwritten. "
            "Choose another place."
        )


def originals_among(analysis: Analysis, paths: Iterable[Path], more: Iterable[str] = ()) -> list[Path]:
    """Those that are a file of the source, a labels file of it, or one of `more`.

    Files are told apart by identity, so that a link or another spelling of the name changes nothing.
    """
    existing = {path: identity for path in paths if (identity := _identity(path))}
    in_folder = existing if Path(analysis.settings.source).is_dir() else ()
    pictures = [str(path) for path in in_folder if _is_users_picture(path, analysis.dataset)]
    # To look at each of many pictures takes as long as fitting them, and no table or text is one.
    texts = all(path.suffix in NO_PICTURES for path in existing)
    own = _originals(analysis, samples=not (texts and _is_many_files(analysis.dataset)))
    originals = set(map(_identity, (*pictures, *own, *more))) if existing else set()
    # A folder of an earlier run may hold what is being read now.
    read = [Path(one).resolve() for one in (analysis.settings.source, *islice(more, 1))]
    if analysis.found_labels.rule not in LABEL_RULES:
        read.append(Path(analysis.found_labels.rule).resolve())
    holding = [
        path for path in existing if path.is_dir() and any(one.is_relative_to(path.resolve()) for one in read)
    ]
    return [path for path, identity in existing.items() if identity in originals or path in holding]


def _is_many_files(dataset: Dataset) -> bool:
    return len(dataset.files) > MANY and not any("#" in name for name in dataset.files)


def _is_users_picture(path: Path, dataset: Dataset) -> bool:
    """A picture in the source's folder that EigenLens did not draw, even if it was not read this time."""
    if path.suffix != ".png" or dataset.root is None or not path.resolve().is_relative_to(dataset.root):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b"Software\0EigenLens" not in file.read(1024)
    return False


def _originals(analysis: Analysis, samples: bool) -> Iterator[str]:
    yield analysis.settings.source
    if analysis.found_labels.rule not in LABEL_RULES:
        yield analysis.found_labels.rule
    used = {column.origin for column in analysis.found_labels.extras.values()}
    yield from (
        str(path) for path, named in sheets_of(analysis.dataset).items() if named or path.name in used
    )
    yield from files_of(analysis.dataset, samples)


def files_of(dataset: Dataset, samples: bool = True) -> Iterator[str]:
    """The paths of the files that were read, the skipped ones included."""
    if dataset.root is not None:
        # No export is named like a member of a stack, so the stack's own file stands for its members.
        names = {
            without_index(name)
            for name in chain(dataset.files if samples else (), (file for file, _ in dataset.skipped))
        }
        yield from (inside(dataset.root, name) for name in names)


def _identity(path: Path | str) -> tuple[int, int | str] | None:
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino or os.path.realpath(path)
    return None
