"""A copy of the analysed files, sorted into folders by their split and class.

The classes include the user's edits. The source is never changed.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from engine.core.dataset import LEFT_OUT_PREFIX
from engine.core.files import open_atomically, write_atomically
from engine.core.names import escape_undecodable
from engine.core.paths import join_path
from engine.core.phrases import format_count, format_list
from engine.core.progress import Progress
from engine.errors import InputError
from engine.export.cleaned.metadata import metadata_table
from engine.export.cleaned.paths import SidecarCopy, choose_paths
from engine.export.cleaned.sidecars import find_sidecars
from engine.export.image_folders import create_tree
from engine.export.spreadsheet import write_csv
from engine.pipeline.result import Analysis
from engine.settings import Settings
from engine.sources.images.originals import OriginalFileLoader
from engine.sources.images.scan import scan_folder
from engine.sources.originals import make_changed_error, reading_again
from engine.sources.reading import read_source
from engine.sources.zip_files import is_zip, list_members, read_member_bytes, reading_members

METADATA_FILE = "metadata.csv"
SIDECARS_FILE = "sidecars.json"
COPY_BLOCK_BYTES = 1 << 20
MAX_FILES_PER_NOTE = 10


def cleaned_copy_obstacle(analysis: Analysis) -> str:
    """Say why no cleaned copy can be made, or return an empty text if one can."""
    if not analysis.has_originals:
        return "A cleaned copy needs the original files. Locate them first."
    if (
        not isinstance(analysis.dataset.originals, OriginalFileLoader)
        or analysis.dataset.originals.has_stacks
    ):
        return (
            "A cleaned copy is made of a folder or ZIP with a file for each image, "
            f"and {analysis.dataset.name} is none. Write the prepared samples instead (--write prepared)."
        )
    return ""


def write_cleaned(analysis: Analysis, progress: Progress, noted: Callable[[str], None], folder: Path) -> None:
    """Copy the images with their sidecar files. Samples without a class go beside the class folders."""
    loader, started = analysis.dataset.originals, time.time()
    assert isinstance(loader, OriginalFileLoader)
    originals, system_names = analysis.files(), {escape_undecodable(file): file for file in loader.files}
    with reading_members(), create_tree(folder) as prepare_path:
        files = _list_source(loader, progress)
        masks = {mask for image in originals for mask in loader.masks.get(image, ())}
        if missing := masks.difference(files):
            raise make_changed_error(min(missing))
        sidecars, unpaired = find_sidecars(analysis.dataset, files)
        images, sidecar_copies = choose_paths(analysis, sidecars, (METADATA_FILE, SIDECARS_FILE), progress)
        # An image must be unchanged since it was analysed. A sidecar file is copied as it is now.
        copies = [
            (system_names[file], path, loader.read_time) for file, path in zip(originals, images, strict=True)
        ]
        copies += [(copy.original.file, copy.path, started) for copy in sidecar_copies]
        for done, (file, path, unchanged_since) in enumerate(copies):
            progress("Copying the files", done, len(copies))
            with open_atomically(prepare_path(path)) as target:
                target.writelines(_read_blocks(loader.root, file, unchanged_since))
    table, notes = metadata_table(analysis, images)
    write_csv(folder / METADATA_FILE, table, progress)
    if sidecar_copies or unpaired:
        _write_sidecar_list(folder / SIDECARS_FILE, sidecar_copies, unpaired)
    notes += _renaming_notes(originals, images)
    notes += _not_copied_notes(analysis, unpaired)
    notes += _check_pairing(folder, sidecar_copies, progress)
    for note in notes:
        noted(note)


def _list_source(loader: OriginalFileLoader, progress: Progress) -> list[str]:
    root = Path(loader.root)
    if root.is_dir():
        return scan_folder(root, progress)[0]
    with reading_again(root, root.name, loader.read_time):
        return list_members(root)


def _read_blocks(root: str, name: str, unchanged_since: float) -> Iterator[bytes]:
    """Yield a source file's bytes.

    Raise an error if the file was changed after the time `unchanged_since`, or changes while it is read.
    """
    path = Path(root if is_zip(root) else join_path(root, name))
    with reading_again(path, name, unchanged_since):
        if is_zip(root):
            yield read_member_bytes(root, name)
            return
        with path.open("rb") as file:
            while block := file.read(COPY_BLOCK_BYTES):
                yield block


def _renaming_notes(originals: Sequence[str], copies: Sequence[str]) -> list[str]:
    pairs = zip(originals, copies, strict=True)
    renamed = sum(original.rpartition("/")[2] != copy.rpartition("/")[2] for original, copy in pairs)
    if not renamed:
        return []
    return [
        f"Renamed in the cleaned copy: {format_count(renamed, 'image')}. "
        f"The original paths are in cleaned/{METADATA_FILE}."
    ]


def _not_copied_notes(analysis: Analysis, unpaired: Sequence[str]) -> list[str]:
    """Return notes about the files that were not copied.

    The first note is only about metadata tables. They are a special case, because the cleaned copy has its
    own table that replaces them.
    """
    origins = {column.origin for column in analysis.source_labels.columns.values()}
    tables = [file for file in unpaired if escape_undecodable(file).rpartition("/")[2] in origins]
    others = [file for file in unpaired if escape_undecodable(file).rpartition("/")[2] not in origins]
    notes = []
    if tables:
        names = format_list(tables, MAX_FILES_PER_NOTE, escape_undecodable)
        notes.append(
            f"The columns that were read from {names} are in "
            f"cleaned/{METADATA_FILE}. The original tables were not copied."
        )
    if others:
        names = format_list(others, MAX_FILES_PER_NOTE, escape_undecodable)
        notes.append(
            f"The cleaned copy lacks {format_count(len(others), 'file')} that could not be matched "
            f"to one image: {names}. The full list is in cleaned/{SIDECARS_FILE}."
        )
    return notes


def _write_sidecar_list(path: Path, copies: Sequence[SidecarCopy], not_copied: Sequence[str]) -> None:
    copied = [
        {"file": copy.path, "image": copy.image, "original_path": escape_undecodable(copy.original.file)}
        for copy in copies
    ]
    content = json.dumps(
        {"copied": copied, "not_copied": list(map(escape_undecodable, not_copied))},
        indent=2,
        ensure_ascii=False,
    )
    write_atomically(path, content.encode())


def _check_pairing(folder: Path, copies: Sequence[SidecarCopy], progress: Progress) -> list[str]:
    """Open the cleaned copy, and return a note about any masks that are not paired with their images.

    The folder reader uses both names and pixels to pair them. So the only way to check is to read the copy.
    """
    expected = {
        copy.path: f"{LEFT_OUT_PREFIX}{copy.original.kind} of {copy.image}"
        for copy in copies
        if copy.original.kind
    }
    if not expected:
        return []
    reasons: dict[str, str] = {}
    # If the copy cannot be opened with the default settings, no mask counts as paired.
    with suppress(InputError):
        reasons = dict(read_source(Settings(str(folder), size="8x8"), progress).skipped)
    unpaired = [path for path, reason in expected.items() if reasons.get(path) != reason]
    if not unpaired:
        return []
    return [
        f"When the cleaned copy is opened, {format_count(len(unpaired), 'sidecar file')} will not be paired "
        f"with the right image: {format_list(unpaired, MAX_FILES_PER_NOTE, str)}. "
        f"The pairs are in cleaned/{SIDECARS_FILE}."
    ]
