"""Finds the files that earlier runs wrote into an output folder.

Each run lists its files and their checksums in a record file. The search goes through the files in the
folder, and looks each one up in the record. It never opens a path taken from the record, and does not follow
links. So it stays inside the folder, even if the record is damaged or names a file elsewhere.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.core.files import write_atomically
from engine.core.progress import Progress, silent

RECORD_FILE = ".eigenlens-outputs.json"
# Release 0.2.0 left this file in each folder of images. It has each image's size and modification time.
FOLDER_LISTING = ".eigenlens-written"
FINDER_SETTINGS = ".DS_Store"  # macOS puts this file into any folder that the user looks at.
CLEANED = "cleaned"


@dataclass
class EarlierFiles:
    """The files of earlier runs. Each is named by its path within the output folder, with "/"."""

    # The recorded checksum of each file that still exists.
    checksums: dict[str, str] = field(default_factory=dict)
    outdated: set[str] = field(default_factory=set)  # The files that are unchanged, and so may be removed.
    edited: set[str] = field(default_factory=set)  # The files that the user has changed or added.


def find_earlier_files(folder: Path, new_names: Collection[str], progress: Progress = silent) -> EarlierFiles:
    """Classify the files of earlier runs. `new_names` holds the files and folders that the new run writes."""
    recorded, earlier = _read_object(folder / RECORD_FILE), EarlierFiles()
    recorded_names = {name.partition("/")[0] for name in recorded}
    for entry in sorted(folder.iterdir()):
        listing = _read_object(entry / FOLDER_LISTING)
        if entry.name == CLEANED and CLEANED not in new_names:
            # Keep a cleaned copy unless this run writes a new one. The user may have deleted the originals.
            earlier.checksums |= {
                name: str(recorded[name]) for name in files_under(folder, CLEANED) if name in recorded
            }
        elif entry.name in recorded_names or (entry.name in new_names and is_real_folder(entry)):
            _sort_files(folder, entry.name, recorded, listing, earlier, progress)
        elif listing and entry.name in ("rebuilt", "residual", "prepared"):
            _sort_files(folder, entry.name, {}, listing, earlier, progress)
    return earlier


def _sort_files(
    folder: Path,
    entry: str,
    recorded: Mapping[str, Any],
    listing: Mapping[str, Any],
    earlier: EarlierFiles,
    progress: Progress,
) -> None:
    names = list(files_under(folder, entry))
    for done, name in enumerate(names):
        progress("Checking the earlier files", done, len(names))
        path, inner_name = folder / name, name.partition("/")[2]
        unchanged = False
        if name in recorded:
            earlier.checksums[name] = str(recorded[name])
            unchanged = checksum(path) == earlier.checksums[name] != ""
        elif inner_name in listing:
            status = path.lstat()
            unchanged = listing[inner_name] == [status.st_size, int(status.st_mtime)]
        if unchanged or inner_name == FOLDER_LISTING or path.name == FINDER_SETTINGS:
            earlier.outdated.add(name)
        else:
            earlier.edited.add(name)


def earlier_outputs(folder: Path) -> list[str]:
    """List the earlier outputs that a new run always removes.

    A folder is listed if at least one file in it would be removed.
    """
    return sorted({name.partition("/")[0] for name in find_earlier_files(folder, ()).outdated})


def compute_checksums(folder: Path, progress: Progress = silent) -> dict[str, str]:
    """Compute the checksum of every file under the folder."""
    names = [name for entry in folder.iterdir() for name in files_under(folder, entry.name)]
    checksums = {}
    for done, name in enumerate(names):
        progress("Recording the files", done, len(names))
        checksums[name] = checksum(folder / name)
    return checksums


def write_record(path: Path, checksums: Mapping[str, str]) -> None:
    write_atomically(path, json.dumps(checksums, indent=0, sort_keys=True).encode())


def checksum(path: Path) -> str:
    """Compute a file's SHA-256. It is empty for a link, a device, or a file that cannot be read."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def is_real_folder(path: Path) -> bool:
    """Tell whether the path is a folder, and not a link to one. A Windows junction counts as a link."""
    return path.is_dir(follow_symlinks=False) and not path.is_junction()


def files_under(folder: Path, name: str) -> Iterator[str]:
    """Yield the files at or under `name`. A link is yielded like a file, and is not followed."""
    if not is_real_folder(folder / name):
        yield name
        return
    with os.scandir(folder / name) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir():
            yield from files_under(folder, f"{name}/{entry.name}")
        else:
            yield f"{name}/{entry.name}"


def _read_object(path: Path) -> dict[str, Any]:
    """Read a JSON object. A missing or damaged file counts as empty, so that no outputs are removed."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
