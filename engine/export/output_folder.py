"""Replaces the files in an output folder. The folder ends up with either all new files or all old ones."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.core.files import check_replaceable, is_draft, make_draft_path, make_folder, make_write_error
from engine.core.names import escape_undecodable
from engine.core.phrases import format_count, format_list, quote_text
from engine.core.progress import Progress
from engine.errors import InputError
from engine.export.previous_run import (
    RECORD_FILE,
    EarlierFiles,
    checksum,
    compute_checksums,
    files_under,
    is_real_folder,
    write_record,
)

KEPT_FOLDER = "kept"
MAX_FILES_PER_NOTE = 10

_swapping = threading.Lock()


def has_files(folder: Path) -> bool:
    """Tell whether the folder has any contents. RECORD_FILE and leftover temporary files do not count."""
    return folder.is_dir() and not all(
        is_draft(path) or path.name == RECORD_FILE for path in folder.iterdir()
    )


@contextmanager
def stage_outputs(
    folder: Path, earlier: Callable[[], EarlierFiles], progress: Progress, noted: Callable[[str], None]
) -> Iterator[Path]:
    """Yield a hidden folder for the caller to write into.

    Afterwards, the new files are moved into `folder`. They replace the files that `earlier()` returns.
    """
    stage = make_draft_path(folder)
    new, old = stage / "new", stage / "old"
    created_folders: list[Path] = []
    try:
        created_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        make_folder(folder)
        _remove_abandoned(folder)
        new.mkdir(parents=True)
        old.mkdir()
        try:
            yield new
        except InputError as error:
            raise InputError(str(error).replace(str(new), str(folder))) from error
        checksums = compute_checksums(new, progress)
        with _swapping:
            notes = _Swap(folder, new, old, earlier(), checksums).run()
        shutil.rmtree(old, ignore_errors=True)
        for note in notes:
            noted(note)
    except OSError as error:
        raise make_write_error(folder, error) from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        for path in (old, stage, *created_folders):  # rmdir removes a folder only if it is empty.
            with suppress(OSError):
                path.rmdir()


def _remove_abandoned(folder: Path) -> None:
    """Remove the hidden folders that killed processes left behind.

    A folder is kept if it still holds an earlier run's files, which were moved there to be replaced.
    """
    for stage in folder.glob(".eigenlens-*-*.part"):
        import psutil

        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(stage.name.split("-")[1])):
                (stage / "old").rmdir()
                shutil.rmtree(stage)


class _Swap:
    """The swap of the earlier run for the new one. Files are only renamed, so each step can be undone."""

    def __init__(
        self, folder: Path, new: Path, old: Path, earlier: EarlierFiles, checksums: dict[str, str]
    ) -> None:
        self._folder, self._new, self._old = folder, new, old
        self._earlier, self._checksums = earlier, checksums
        self._moves: list[tuple[Path, Path]] = []
        self._set_aside: list[str] = []
        self._kept_folder, number = KEPT_FOLDER, 1
        while os.path.lexists(folder / self._kept_folder):
            number += 1
            self._kept_folder = f"{KEPT_FOLDER} ({number})"

    def run(self) -> list[str]:
        """Move the new files in, and return notes that name the user's files that were kept."""
        new_names = [*sorted(path.name for path in self._new.iterdir()), RECORD_FILE]
        outdated_names = sorted({name.partition("/")[0] for name in self._earlier.outdated})
        remaining = {
            name: value
            for name, value in self._earlier.checksums.items()
            if name not in self._earlier.outdated
        }
        write_record(self._new / RECORD_FILE, remaining | self._checksums)
        for name in (*new_names, *outdated_names):
            self._check(name)
        try:
            for name in outdated_names:
                self._remove_outdated(name)
            for name in new_names:
                self._move_in(name)
        except BaseException:
            self._undo()
            raise
        return self._notes()

    def _check(self, name: str) -> None:
        """Raise an error if the old file cannot be replaced. Copy its permissions to the new file."""
        existing, new = self._folder / name, self._new / name
        if not os.path.lexists(existing):
            return
        if new.is_dir() and not is_real_folder(existing):
            raise InputError(
                f"{existing} is a file or a link, not a folder. Move it, or choose another place."
            )
        if new.is_file() or not existing.is_dir():
            check_replaceable(existing)
        with suppress(OSError):  # Some file systems have no permissions.
            shutil.copymode(existing, new)

    def _remove_outdated(self, name: str) -> None:
        """Remove a whole folder in one move, unless it holds a file that must stay."""
        if all(file in self._earlier.outdated for file in files_under(self._folder, name)):
            self._discard(name)
        elif is_real_folder(self._folder / name):
            for child in list((self._folder / name).iterdir()):
                self._remove_outdated(f"{name}/{child.name}")

    def _move_in(self, name: str) -> None:
        source, target = self._new / name, self._folder / name
        if source.is_dir() and is_real_folder(target):
            for child in list(source.iterdir()):
                self._move_in(f"{name}/{child.name}")
            return
        if os.path.lexists(target):
            is_users = name != RECORD_FILE and name not in self._earlier.outdated
            if is_users and checksum(target) != self._checksums.get(name):
                kept = self._folder / self._kept_folder / name
                make_folder(kept.parent)
                self._move(target, kept, name)
                self._set_aside.append(name)
            else:
                self._discard(name)
        self._move(source, target, name)

    def _discard(self, name: str) -> None:
        self._move(self._folder / name, self._old / f"{len(self._moves)}-{Path(name).name[:40]}", name)

    def _move(self, source: Path, target: Path, name: str) -> None:
        self._moves.append((source, target))
        try:
            source.rename(target)
        except OSError as error:  # Windows refuses to move a file that another program has open.
            raise make_write_error(self._folder / name, error) from error

    def _undo(self) -> None:
        for source, target in reversed(self._moves):
            if not os.path.lexists(source) and os.path.lexists(target):
                # On failure, the file stays in the hidden folder, which is then not removed.
                with suppress(OSError):
                    target.rename(source)
        for path, _, _ in os.walk(self._folder / self._kept_folder, topdown=False):
            with suppress(OSError):  # rmdir removes a folder only if it is empty.
                Path(path).rmdir()

    def _notes(self) -> list[str]:
        notes = []
        if in_place := sorted(self._earlier.edited.difference(self._checksums, self._set_aside)):
            notes.append(
                f"Kept {format_count(len(in_place), 'file')} that you changed or added: "
                f"{format_list(in_place, MAX_FILES_PER_NOTE, escape_undecodable)}."
            )
        if moved := sorted(self._set_aside):
            notes.append(
                f"Moved {format_count(len(moved), 'file')} that may hold your own work into the folder "
                f"{quote_text(self._kept_folder)}, to make way for the new outputs: "
                f"{format_list(moved, MAX_FILES_PER_NOTE, escape_undecodable)}."
            )
        return notes
