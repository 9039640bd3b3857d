"""The other files that an image file may refer to. Only files inside the source can be reached."""

import posixpath
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from engine.core.paths import inside
from engine.sources.formats import read_head
from engine.sources.formats.page import Unusable
from engine.sources.zip_files import is_zip, member_bytes, members


class MissingFiles(Unusable):
    """Files that belong with the file that was read, and that the source lacks."""

    def __init__(self, names: list[str], reason: str) -> None:
        super().__init__(reason)
        self.names = names


def head_of(root: str, name: str) -> tuple[str, bytes]:
    """A file's path and first bytes. A member of the ZIP `root` has no path, and all its bytes are given."""
    if is_zip(root):
        return "", member_bytes(root, name)
    return (path := inside(root, name)), read_head(path)


@dataclass(frozen=True)
class Siblings:
    root: str  # a folder or a ZIP
    name: str  # of the file that refers to the others, relative to the root
    alone: bool = False  # that file is the whole source, so no other file may be read

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    def resolve(self, reference: str) -> str | None:
        """Return a name relative to the root, or None if the reference leads out of the source."""
        if self.alone or PureWindowsPath(reference).anchor:
            return None
        name = posixpath.normpath(posixpath.join(self.folder, reference.replace("\\", "/")))
        # This refuses "..", and also hidden files, which are no part of a source.
        return None if any(part.startswith(".") for part in name.split("/")) else name

    def find_head(self, name: str) -> tuple[str, bytes] | None:
        """Return what `head_of` does, or None if there is no such file."""
        try:
            if is_zip(self.root) or Path(inside(self.root, name)).is_file():
                return head_of(self.root, name)
        except (OSError, KeyError):
            return None
        return None

    def modified(self) -> int:
        """Return a time that changes when a file of the folder is added, removed or renamed."""
        return Path(self.root if is_zip(self.root) else inside(self.root, self.folder)).stat().st_mtime_ns

    def list_folder(self) -> list[str]:
        if is_zip(self.root):
            return [name for name in members(Path(self.root)) if posixpath.dirname(name) == self.folder]
        entries = sorted(Path(inside(self.root, self.folder)).iterdir())
        return [name for entry in entries if (name := self.resolve(entry.name))]
