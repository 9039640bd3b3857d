"""Find the source of a saved analysis, and check which of its samples are unchanged."""

import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import find_sample_file, normalize_unicode
from engine.core.progress import Progress
from engine.errors import InputError
from engine.saved.contents import Contents
from engine.saved.source_paths import trust_share
from engine.sources.examples import EXAMPLE_PREFIX
from engine.sources.identity.checksums import compute_comparable_identities, find_unchanged
from engine.sources.identity.pairing import pair_samples
from engine.sources.reading import read_like, read_source

# Before a folder is read, a quick check looks in it for at most this many of the saved file names.
MAX_PROBED_NAMES = 200


@dataclass(frozen=True, eq=False)
class LocatedSource:
    """A source that was found, and how it compares with the M saved samples."""

    source: str
    dataset: Dataset  # The source as it is now.
    rows: Array  # The current row of each saved sample, or -1 if the sample is missing, shape (M,).
    unchanged: Array  # Whether each saved sample is present and unchanged, shape (M,).
    # True where a saved sample is missing and a different sample now has its name. The shape is (M,).
    replaced: Array


def locate(
    contents: Contents, images: Path | None, progress: Progress, preview: Preview | None
) -> LocatedSource | None:
    """Find the source that has the most unchanged samples. `images` is a path that the user chose."""
    paths = contents.source_paths
    if images is not None:
        images = images.absolute()
        trust_share(images)
        paths = [str(images), str(images / Path(paths[0]).name)]
    best, seen = None, set()
    for path in paths:
        if (real_path := os.path.realpath(path)) in seen or not _may_hold_source(contents, path):
            continue
        seen.add(real_path)
        found = _compare_source(contents, path, progress, preview)
        if found and (best is None or found.unchanged.sum() > best.unchanged.sum()):
            best = found
        if best and best.unchanged.all():
            break
    if images is not None and best is None:
        # Read the chosen folder even if no name matched. The folder and all its files may have been renamed.
        best = _compare_source(contents, str(images), progress, preview)
    return best


def _may_hold_source(contents: Contents, path: str) -> bool:
    """Check quickly whether the path could be the source, by looking for a few of the saved file names.

    This avoids reading an unrelated folder, which could be a whole disk.
    """
    if path.startswith(EXAMPLE_PREFIX):
        return True
    saved = contents.dataset
    try:
        if not Path(path).is_dir():
            return Path(path).is_file() and (
                saved.files[0].startswith(f"{saved.name}#") or zipfile.is_zipfile(path)
            )
        candidate = replace(saved, root=Path(path))
        names = saved.files[:: 1 + len(saved.files) // MAX_PROBED_NAMES]
        safe_names = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
        return Path(path).name == saved.name != "" or any(
            find_sample_file(candidate, name) for name in safe_names
        )
    except OSError, ValueError:  # The name is not valid on this operating system.
        return False


def _compare_source(
    contents: Contents, path: str, progress: Progress, preview: Preview | None
) -> LocatedSource | None:
    """Read the source at `path` and compare it with the saved samples. Return None if nothing matches."""
    saved = contents.dataset
    shape = contents.shape
    settings = replace(contents.settings, source=path)
    try:
        current = read_source(settings, progress, preview)
    except InputError:
        current = None
    if current is None or current.shape != shape or current.feature_names != saved.feature_names:
        # The automatic image size and colour mode can change when files are added or removed. The source may
        # also have only one sample left. Read the source again with the saved shape.
        try:
            current = read_like(path, shape, saved.feature_names, settings, progress)
        except InputError:
            return None
    identities = compute_comparable_identities(
        contents.identities.read_parameters, current, settings, progress
    )
    rows = pair_samples(contents.identities, identities, progress, any_copy=True)
    is_unchanged = find_unchanged(contents.identities, identities, rows) & (
        current.pixels.dtype == saved.pixels.dtype
    )
    # If a sample is missing and a different one has its name, tell the user that the sample has changed.
    unmatched_names = {
        normalize_unicode(current.files[row]) for row in np.setdiff1d(np.arange(len(current.files)), rows)
    }
    replaced = (rows < 0) & [
        bool(unmatched_names) and normalize_unicode(file) in unmatched_names for file in saved.files
    ]
    return (
        LocatedSource(path, current, rows, is_unchanged, replaced) if ((rows >= 0) | replaced).any() else None
    )
