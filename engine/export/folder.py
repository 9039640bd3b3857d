"""An output folder holds one whole run: the new one or, if anything goes wrong, the one before."""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.core.files import check_replaceable, draft_in, is_draft, make_folder, unwritable
from engine.errors import InputError
from engine.export.trees import is_written

_swapping = threading.Lock()


def has_files(folder: Path, besides: Collection[Path] = ()) -> bool:
    """Whether the folder holds anything but those, and the drafts that a killed run has left."""
    return folder.is_dir() and not all(is_draft(path) or path in besides for path in folder.iterdir())


@contextmanager
def whole_run(folder: Path, outdated: Callable[[], list[Path]]) -> Iterator[Path]:
    """A hidden folder to write into. Its files then move into `folder`, and the `outdated` ones go."""
    stage = draft_in(folder)
    new, old, made = stage / "new", stage / "old", list[Path]()
    try:
        made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        make_folder(folder)
        _remove_abandoned(folder)
        new.mkdir(parents=True)
        old.mkdir()
        try:
            yield new
        except InputError as error:
            raise InputError(str(error).replace(str(new), str(folder))) from error
        with _swapping:
            _swap(folder, new, old, outdated())
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise unwritable(folder, error) from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        for path in (old, stage, *made):  # each only if it is empty
            with suppress(OSError):
                path.rmdir()


def _remove_abandoned(folder: Path) -> None:
    """What killed runs were writing, but not earlier files that one of them had moved aside."""
    for stage in folder.glob(".eigenlens-*-*.part"):
        import psutil

        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(stage.name.split("-")[1])):
                (stage / "old").rmdir()
                shutil.rmtree(stage)


def _swap(folder: Path, new: Path, old: Path, outdated: list[Path]) -> None:
    """The earlier files step aside first, which is when Windows refuses one that another program holds."""
    names = sorted(path.name for path in new.iterdir())
    leaving = {*(name for name in names if os.path.lexists(folder / name)), *(path.name for path in outdated)}
    for name in leaving:
        if not (folder / name).is_dir() or (new / name).is_file():
            check_replaceable(folder / name)
        elif not is_written(folder / name):
            raise InputError(
                f"{folder / name} holds files that EigenLens did not write, or that have been changed. "
                "Move it, or choose another place."
            )
        with suppress(OSError):  # some file systems have no permissions
            shutil.copymode(folder / name, new / name)
    moves = [(folder / name, old / name) for name in sorted(leaving)]
    moves += [(new / name, folder / name) for name in names]
    started = 0
    try:
        for source, target in moves:
            started += 1
            source.rename(target)
    except BaseException as error:
        for source, target in reversed(moves[:started]):
            if not os.path.lexists(source) and os.path.lexists(target):
                with suppress(OSError):  # it then stays in the hidden folder, which is not removed
                    target.rename(source)
        if isinstance(error, OSError):
            raise unwritable(folder / moves[started - 1][0].name, error) from error
        raise
