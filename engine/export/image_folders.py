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
MAX_NAME_BYTES = 200


def safe_name(name: str) -> str:
    """Return a file name that every system accepts, and that cannot point outside its folder."""
    name = _FORBIDDEN.sub("_", name.encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore"))
    return f"_{name}" if not name or _RESERVED.match(name) else name


class UniquePaths:
    """The paths that are already in use. Each new path is made distinct from them, ignoring letter case."""

    def __init__(self) -> None:
        self._folders: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()
        self._last_numbers: dict[tuple[str, ...], int] = {}

    def reserve_file(self, parts: Sequence[str], suffix: str | None = None) -> str:
        """Reserve a path for a file, given its folders and its name. `suffix` replaces its extension."""
        stem, own_suffix = os.path.splitext(parts[-1])  # noqa: PTH122, because the name may hold any character
        suffix = safe_ending(own_suffix) if suffix is None else suffix
        return self.reserve_stem(self.reserve_folder(parts[:-1]) + safe_name(stem), [suffix]) + suffix

    def reserve_folder(self, parts: Sequence[str]) -> str:
        """Return the path of a folder, with "/" after it. The same parts always give the same path."""
        path = ""
        for depth, part in enumerate(parts, 1):
            if (key := tuple(parts[:depth])) not in self._folders:
                self._folders[key] = self.reserve_stem(path + safe_name(part), [""]) + "/"
            path = self._folders[key]
        return path

    def reserve_stem(self, stem: str, endings: Sequence[str], key: Callable[[str], str] | None = None) -> str:
        """Reserve the path `stem + ending` for every ending, and return the stem that was used.

        If any of these paths is taken, a number is added to the stem. The optional function `key` adds a
        further rule: no two reserved stems may have the same `key(stem)`.
        """
        # Continue from the last number given to this name, so that n equal names take only O(n) time.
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
    """Make the end of a name, such as its extension, valid on every system."""
    return _FORBIDDEN.sub("_", f"_{ending}")[1:]


def fold_name(name: str) -> str:
    """Normalise a name's case and Unicode form, as Windows and macOS do to compare names."""
    return unicodedata.normalize("NFC", name).casefold()


@contextmanager
def create_tree(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Create the folder, and yield a function that prepares for writing a file in it.

    That function takes a relative file name, creates its parent folders, and returns the full path.
    """

    def prepare_path(name: str) -> Path:
        make_folder((folder / name).parent)
        return folder / name

    make_folder(folder)
    yield prepare_path
