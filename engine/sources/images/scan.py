"""List a folder's files in natural order."""

import os
from collections.abc import Iterator
from pathlib import Path

from engine.core.dataset import SkippedItem
from engine.core.names import escape_undecodable
from engine.core.ordering import natural_order
from engine.core.paths import join_path
from engine.core.progress import Progress
from engine.errors import InputError
from engine.sources import limits
from engine.sources.ignore import SYSTEM_NAMES, is_document

STAGE = "Finding files"


def scan_folder(root: Path, progress: Progress) -> tuple[list[str], list[SkippedItem]]:
    """Return the paths of all files under `root`, and the entries that could not be listed.

    `root` must be a resolved path. The returned paths are relative to it, and use "/".
    """
    walk = _FolderWalk(root, progress)
    try:
        open_folders = [("", walk.list_folder(""))]
    except OSError as error:
        raise InputError(
            f"{escape_undecodable(str(root))} cannot be read ({error.strerror}). Check its permissions."
        ) from error
    files = []
    while open_folders:
        prefix, names = open_folders[-1]
        for name in names:
            path = prefix + name
            if name[-1] != "/":
                files.append(path)
                continue
            try:
                open_folders.append((path, walk.list_folder(path)))
                break
            except OSError as error:
                walk.skipped.append(
                    SkippedItem(escape_undecodable(path), f"the folder cannot be read ({error.strerror})")
                )
        else:
            open_folders.pop()
    return files, walk.skipped


class _FolderWalk:
    def __init__(self, root: Path, progress: Progress) -> None:
        self.root = root
        self.progress = progress
        self.skipped: list[SkippedItem] = []
        self.visited: set[object] = set()
        self.count = 0

    def list_folder(self, prefix: str) -> Iterator[str]:
        """Return a folder's entries in natural order. The name of a subfolder ends with "/".

        A folder that was already visited has no entries.
        """
        self.progress(STAGE, self.count, 0)
        folder = join_path(self.root, prefix)
        status = Path(folder).stat()
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)
        if identity in self.visited:
            return iter(())
        self.visited.add(identity)
        names = []
        with os.scandir(folder) as listing:
            for entry in listing:
                name = entry.name
                if name[0] == "." or name.lower() in SYSTEM_NAMES:
                    continue
                if entry.is_file(follow_symlinks=False):
                    names.append(name)
                elif entry.is_dir(follow_symlinks=False):
                    names.append(name + "/")
                elif entry.is_symlink():
                    names += self._follow_link(entry, prefix)
                self.count += 1
                if not self.count % 4096:
                    self.progress(STAGE, self.count, 0)
                    limits.check_samples(escape_undecodable(str(self.root)), self.count)
        return iter(natural_order(names))

    def _follow_link(self, link: os.DirEntry[str], prefix: str) -> list[str]:
        try:
            link.stat()
        except OSError:
            if not is_document(link.name, b""):
                self.skipped.append(
                    SkippedItem(escape_undecodable(prefix + link.name), "a link to a missing file")
                )
            return []
        if not link.is_dir():
            return [link.name] if link.is_file() else []
        target = Path(link.path).resolve()
        leads_up = self.root.is_relative_to(target) or Path(link.path).parent.resolve().is_relative_to(target)
        # Skip a link to a folder that the scan visits anyway, so that its files are listed by their real
        # paths.
        reached = target.is_relative_to(self.root) and not any(
            part[0] == "." for part in target.relative_to(self.root).parts
        )
        return [] if leads_up or reached else [link.name + "/"]
