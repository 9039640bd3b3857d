"""Folders of written images: safe names in them, and how to know that one holds nothing of the user's."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.core.files import make_folder, write_whole

MARK = ".eigenlens-written"
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
LONGEST = 200  # bytes of a name


def safe(name: str) -> str:
    """A name that any system takes, and that leads nowhere else."""
    name = _FORBIDDEN.sub("_", name.encode(errors="replace")[:LONGEST].decode(errors="ignore"))
    return f"_{name}" if not name or _RESERVED.match(name) else name


class Names:
    """Paths that stay apart, also where a file system ignores case."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()

    def free(self, parts: Sequence[str], suffix: str | None = None) -> str:
        """For a file, by its folders and its name, which may get another `suffix`."""
        folder = ""
        for depth, part in enumerate(parts[:-1], 1):
            if (key := tuple(parts[:depth])) not in self._given:
                self._given[key] = self._numbered(folder + safe(part), "") + "/"
            folder = self._given[key]
        stem, own = os.path.splitext(parts[-1])  # noqa: PTH122, as the name may hold anything
        return self._numbered(
            folder + safe(stem), _FORBIDDEN.sub("_", f"_{own}")[1:] if suffix is None else suffix
        )

    def _numbered(self, stem: str, suffix: str) -> str:
        name, number = stem + suffix, 1
        while (key := unicodedata.normalize("NFC", name).casefold()) in self._taken:
            name = f"{stem} ({(number := number + 1)}){suffix}"
        self._taken.add(key)
        return name


@contextmanager
def written_tree(folder: Path) -> Iterator[Callable[[str], Path]]:
    """What gives the path for a name, with its folders made. At the end, all that is there is listed."""

    def place(name: str) -> Path:
        make_folder((folder / name).parent)
        return folder / name

    make_folder(folder)
    yield place
    write_whole(folder / MARK, json.dumps(_listing(folder)).encode())


def is_written(folder: Path) -> bool:
    """Whether EigenLens wrote the folder, and nothing in it has been added or changed since."""
    with suppress(OSError, ValueError, AttributeError):
        listed = json.loads((folder / MARK).read_bytes())
        return not folder.is_symlink() and all(
            listed.get(name) == one for name, one in _listing(folder).items()
        )
    return False


def _listing(folder: Path) -> dict[str, list[int]]:
    files = (path for path in folder.rglob("*") if not path.is_dir() and path.name not in (MARK, ".DS_Store"))
    return {
        path.relative_to(folder).as_posix(): [(own := path.lstat()).st_size, int(own.st_mtime)]
        for path in files
    }
