"""The user's own files, which no export may replace."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from engine.dataset import Dataset
from engine.errors import InputError
from engine.result import Analysis
from engine.settings import LABEL_RULES
from engine.sources.names import printable, without_index


def spare_originals(analysis: Analysis, targets: Iterable[Path], more: Iterable[str] = ()) -> None:
    """Refuse if a target is a file of the source, its labels file, or one of `more`.

    Files are told apart by identity, so that a link or another spelling of the name changes nothing.
    """
    existing = {identity: path for path in targets if (identity := _identity(path))}
    in_folder = existing.values() if Path(analysis.settings.source).is_dir() else ()
    pictures = [str(path) for path in in_folder if _is_users_picture(path, analysis.dataset)]
    for original in (*pictures, *_originals(analysis), *more) if existing else ():
        if (identity := _identity(original)) in existing:
            raise InputError(
                f"{printable(str(existing[identity]))} is one of the source's files, "
                "and is never overwritten. Choose another place."
            )


def _is_users_picture(path: Path, dataset: Dataset) -> bool:
    """A picture in the source's folder that EigenLens did not draw, even if it was not read this time."""
    if path.suffix != ".png" or dataset.root is None or not path.resolve().is_relative_to(dataset.root):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b"Software\0EigenLens" not in file.read(1024)
    return False


def _originals(analysis: Analysis) -> Iterator[str]:
    yield analysis.settings.source
    if analysis.found_labels.rule not in LABEL_RULES:
        yield analysis.found_labels.rule
    yield from files_of(analysis.dataset)


def files_of(dataset: Dataset) -> Iterator[str]:
    """The paths of the files that were read, the skipped ones included."""
    if dataset.root is not None:
        # No export is named like a member of a stack, so the stack's own file stands for its members.
        names = {without_index(name) for name in (*dataset.files, *(file for file, _ in dataset.skipped))}
        yield from (f"{dataset.root}/{name}" for name in names)


def _identity(path: Path | str) -> tuple[int, int | str] | None:
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)  # noqa: PTH116
        return status.st_dev, status.st_ino or os.path.realpath(path)
    return None
