"""The other files that an image file may refer to. Only files inside the source can be reached."""

import posixpath
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from engine.core.paths import join_path
from engine.sources.formats import read_head
from engine.sources.formats.page import DecodeError
from engine.sources.zip_files import is_zip, list_members, read_member_bytes


class MissingFilesError(DecodeError):
    """The file that was read refers to other files, which are missing from the source."""

    def __init__(self, names: list[str], reason: str) -> None:
        super().__init__(reason)
        self.names = names


def read_path_and_head(root: str, name: str) -> tuple[str, bytes]:
    """Return a file's path and its first bytes.

    If `root` is a ZIP file, return an empty path and all the bytes of the member.
    """
    if is_zip(root):
        return "", read_member_bytes(root, name)
    return (path := join_path(root, name)), read_head(path)


@dataclass(frozen=True)
class SiblingFiles:
    """Access to the other files of a source, for an image file that refers to them."""

    root: str  # The path of the source's folder or ZIP file.
    name: str  # The name of the file that refers to the others, relative to the root.
    is_single_file: bool = False  # Whether the source is this one file. If it is, no other file may be read.

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    def resolve(self, reference: str) -> str | None:
        """Return a name relative to the root, or None if the reference leads out of the source."""
        if self.is_single_file or PureWindowsPath(reference).anchor:
            return None
        name = posixpath.normpath(posixpath.join(self.folder, reference.replace("\\", "/")))
        # This check refuses "..", and also hidden files, which are never part of a source.
        return None if any(part.startswith(".") for part in name.split("/")) else name

    def find_head(self, name: str) -> tuple[str, bytes] | None:
        """Return a file's path and first bytes, or None if there is no such file."""
        try:
            if is_zip(self.root) or Path(join_path(self.root, name)).is_file():
                return read_path_and_head(self.root, name)
        except OSError, KeyError:
            return None
        return None

    def folder_modified_time(self) -> int:
        """Return a time that changes when a file of the folder is added, removed or renamed."""
        return Path(self.root if is_zip(self.root) else join_path(self.root, self.folder)).stat().st_mtime_ns

    def list_folder(self) -> list[str]:
        if is_zip(self.root):
            return [name for name in list_members(Path(self.root)) if posixpath.dirname(name) == self.folder]
        entries = sorted(Path(join_path(self.root, self.folder)).iterdir())
        return [name for entry in entries if (name := self.resolve(entry.name))]
