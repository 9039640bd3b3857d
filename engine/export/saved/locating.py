"""Find a saved analysis's source again, and see which of its samples are as they were."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.dataset import Array, Dataset, Preview
from engine.errors import InputError
from engine.export.saved.fingerprints import checksums_of
from engine.export.saved.reading import Contents
from engine.progress import Progress
from engine.sources import path_of, read_like, read_source
from engine.sources.examples import PREFIX
from engine.sources.names import composed, printable

PROBES = 200


@dataclass(frozen=True, eq=False)
class Located:
    source: str
    dataset: Dataset  # as it is now
    rows: Array  # (M,) where each saved row is in it; -1 if missing
    same: Array  # (M,) bool


def locate(
    contents: Contents, images: Path | None, progress: Progress, preview: Preview | None
) -> Located | None:
    """The place that holds the most of the samples unchanged. `images` is one that the user chose."""
    places = contents.places
    if images is not None:
        images = images.absolute()
        places = [str(images), str(images / Path(places[0]).name)]
    best, seen = None, set()
    for place in places:
        if (real := os.path.realpath(place)) in seen or not _promising(contents, place):
            continue
        seen.add(real)
        found = _compared(contents, place, progress, preview)
        if found and (best is None or found.same.sum() > best.same.sum()):
            best = found
        if best and best.same.all():
            break
    if images is not None and best is None:
        raise InputError(
            f"{printable(str(images))} holds none of the samples of this analysis, such as "
            f'"{contents.dataset.files[0]}". Choose the folder or file that was {contents.dataset.name}.'
        )
    return best


def _promising(contents: Contents, place: str) -> bool:
    """A look for a few names spares reading some other folder, which could be a whole disk."""
    if place.startswith(PREFIX):
        return True
    saved = contents.dataset
    try:
        if not Path(place).is_dir():
            return Path(place).is_file() and saved.files[0].startswith(f"{saved.name}#")
        there, names = replace(saved, root=Path(place)), saved.files[:: 1 + len(saved.files) // PROBES]
        inside = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
        return any(path_of(there, name) for name in inside)
    except (OSError, ValueError):  # a name that this system cannot have
        return False


def _compared(contents: Contents, place: str, progress: Progress, preview: Preview | None) -> Located | None:
    saved, shape, settings = contents.dataset, contents.model.shape, replace(contents.settings, source=place)
    try:
        now = read_source(settings, progress, preview)
    except InputError:
        now = None
    if now is None or now.shape != shape or now.columns != saved.columns:
        # Files that came or went have changed what "auto" chooses, or only one is left.
        try:
            now = read_like(place, shape, saved.columns, settings, progress)
        except InputError:
            return None
    if now.files == saved.files:
        rows: Array = np.arange(len(saved.files))
    else:
        index = {_key(file, now.name): row for row, file in enumerate(now.files)}
        rows = np.array([index.get(_key(file, saved.name), -1) for file in saved.files])
    same = (rows >= 0) & (checksums_of(now.pixels, progress)[rows] == saved.checksums)
    comparable = now.pixels.dtype == saved.pixels.dtype
    return Located(place, now, rows, same & comparable) if (rows >= 0).any() else None


def _key(file: str, source_name: str) -> str:
    """The same after a stack has been renamed, or a folder has been through macOS."""
    return composed(file[len(source_name) :] if file.startswith(f"{source_name}#") else file)
