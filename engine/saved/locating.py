"""Find a saved analysis's source again, and see which of its samples are as they were."""

import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Preview
from engine.core.names import composed, path_of
from engine.core.progress import Progress
from engine.errors import InputError
from engine.saved.contents import Contents
from engine.saved.places import trust_share
from engine.sources.examples import PREFIX
from engine.sources.identity.checksums import comparable, unchanged
from engine.sources.identity.pairing import paired
from engine.sources.reading import read_like, read_source

PROBES = 200


@dataclass(frozen=True, eq=False)
class Located:
    source: str
    dataset: Dataset  # as it is now
    rows: Array  # (M,) where each saved row is in it; -1 if missing
    same: Array  # (M,) bool
    replaced: Array  # (M,) bool: missing, with something else under its name


def locate(
    contents: Contents, images: Path | None, progress: Progress, preview: Preview | None
) -> Located | None:
    """The place that holds the most of the samples unchanged. `images` is one that the user chose."""
    places = contents.places
    if images is not None:
        images = images.absolute()
        trust_share(images)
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
    if images is not None and best is None:  # the folder and all that it holds may have been renamed
        best = _compared(contents, str(images), progress, preview)
    return best


def _promising(contents: Contents, place: str) -> bool:
    """A look for a few names spares reading some other folder, which could be a whole disk."""
    if place.startswith(PREFIX):
        return True
    saved = contents.dataset
    try:
        if not Path(place).is_dir():
            return Path(place).is_file() and (
                saved.files[0].startswith(f"{saved.name}#") or zipfile.is_zipfile(place)
            )
        there, names = replace(saved, root=Path(place)), saved.files[:: 1 + len(saved.files) // PROBES]
        inside = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
        return Path(place).name == saved.name != "" or any(path_of(there, name) for name in inside)
    except (OSError, ValueError):  # a name that this system cannot have
        return False


def _compared(contents: Contents, place: str, progress: Progress, preview: Preview | None) -> Located | None:
    saved, shape, settings = contents.dataset, contents.shape, replace(contents.settings, source=place)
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
    identities = comparable(contents.known.form, now, settings, progress)
    rows = paired(contents.known, identities, progress, any_copy=True)
    same = unchanged(contents.known, identities, rows) & (now.pixels.dtype == saved.pixels.dtype)
    # What has taken a missing sample's name is not that sample, but the user knows it as a change.
    others = {composed(now.files[row]) for row in np.setdiff1d(np.arange(len(now.files)), rows)}
    replaced = (rows < 0) & [bool(others) and composed(file) in others for file in saved.files]
    return Located(place, now, rows, same, replaced) if ((rows >= 0) | replaced).any() else None
