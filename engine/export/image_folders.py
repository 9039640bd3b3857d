"""Folders of written images, and safe names for the files in them."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from engine.core.files import make_folder

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
MAX_NAME_BYTES = 200  # bytes of a name


def safe_name(name: str) -> str:
    """A name that any system takes, and that leads nowhere else."""
    name = _FORBIDDEN.sub("_", name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if not name or _RESERVED.match(name) else name


class UniquePaths:
    """Paths that stay apart, also where a file system ignores case."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()
        self._last_numbers: dict[tuple[str, ...], int] = {}

    def reserve_file(self, parts: Sequence[str], suffix: str | None = None) -> str:
        """Reserve a path for a file, given its folders and its name. It may get another `suffix`."""
        stem, own_suffix = os.path.splitext(parts[-1])  # noqa: PTH122, as the name may hold anything
        suffix = safe_ending(own_suffix) if suffix is None else suffix
        return self.reserve_stem(self.reserve_folder(parts[:-1]) + safe_name(stem), [suffix]) + suffix

    def reserve_folder(self, parts: Sequence[str]) -> str:
        """Give the path of a folder, with "/" after it. The same parts always give the same path."""
        path = ""
        for depth, part in enumerate(parts, 1):
            if (key := tuple(parts[:depth])) not in self._folders:
                self._folders[key] = self.reserve_stem(path + safe_name(part), [""]) + "/"
            path = self._folders[key]
        return path

    def reserve_stem(self, stem: str, endings: Sequence[str], key: Callable[[str], str] | None = None) -> str:
        """Number the stem until it is free with each of the endings, and reserve all those paths.

        Stems with an equal `key` are kept apart too.
        """
        # The search goes on from the last number that these names got, so equal names take linear time.
        search = (key(stem),) if key else tuple(fold_name(stem + ending) for ending in endings)
        number = self._last_numbers.get(search, 0)
        while True:
            number += 1
            numbered = stem if number == 1 else f"{stem} ({number})"
            wanted = [fold_name(numbered + ending) for ending in endings]
            if key:
                wanted.append(key(numbered))
            if self._taken.isdisjoint(wanted):
                self._taken.update(wanted)
                self._last_numbers[search] = number
                return numbered


def safe_ending(ending: str) -> str:
    """Make the end of a name, such as its extension, fit for any system."""
    return _FORBIDDEN.sub("_", f"_{ending}")[1:]


def fold_name(name: str) -> str:
    """Spell a name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def create_tree(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Give a function that returns the path for a name, and makes the folders that lead to it."""

    def place(name: str) -> Path:
        make_folder((folder / name).parent)
        return folder / name

    make_folder(folder)
    yield place
