"""Find a saved analysis's source again, and see which of its samples are as they were."""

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

MAX_PROBED_NAMES = 200


@dataclass(frozen=True, eq=False)
class LocatedSource:
    source: str
    dataset: Dataset  # as it is now
    rows: Array  # (M,) where each saved row is in it; -1 if missing
    unchanged: Array  # (M,) bool
    replaced: Array  # (M,) bool: missing, with something else under its name


def locate(
    contents: Contents, images: Path | None, progress: Progress, preview: Preview | None
) -> LocatedSource | None:
    """The place that holds the most of the samples unchanged. `images` is one that the user chose."""
    places = contents.source_paths
    if images is not None:
        images = images.absolute()
        trust_share(images)
        places = [str(images), str(images / Path(places[0]).name)]
    best, seen = None, set()
    for place in places:
        if (real := os.path.realpath(place)) in seen or not _may_hold_source(contents, place):
            continue
        seen.add(real)
        found = _compare_source(contents, place, progress, preview)
        if found and (best is None or found.unchanged.sum() > best.unchanged.sum()):
            best = found
        if best and best.unchanged.all():
            break
    if images is not None and best is None:  # the folder and all that it holds may have been renamed
        best = _compare_source(contents, str(images), progress, preview)
    return best


def _may_hold_source(contents: Contents, place: str) -> bool:
    """A look for a few names spares reading some other folder, which could be a whole disk."""
    if place.startswith(EXAMPLE_PREFIX):
        return True
    saved = contents.dataset
    try:
        if not Path(place).is_dir():
            return Path(place).is_file() and (
                saved.files[0].startswith(f"{saved.name}#") or zipfile.is_zipfile(place)
            )
        there, names = (
            replace(saved, root=Path(place)),
            saved.files[:: 1 + len(saved.files) // MAX_PROBED_NAMES],
        )
        inside = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
        return Path(place).name == saved.name != "" or any(find_sample_file(there, name) for name in inside)
    except OSError, ValueError:  # a name that this system cannot have
        return False


def _compare_source(
    contents: Contents, place: str, progress: Progress, preview: Preview | None
) -> LocatedSource | None:
    saved, shape, settings = contents.dataset, contents.shape, replace(contents.settings, source=place)
    try:
        now = read_source(settings, progress, preview)
    except InputError:
        now = None
    if now is None or now.shape != shape or now.feature_names != saved.feature_names:
        # Files that came or went have changed what "auto" chooses, or only one is left.
        try:
            now = read_like(place, shape, saved.feature_names, settings, progress)
        except InputError:
            return None
    identities = compute_comparable_identities(contents.identities.read_parameters, now, settings, progress)
    rows = pair_samples(contents.identities, identities, progress, any_copy=True)
    same = find_unchanged(contents.identities, identities, rows) & (now.pixels.dtype == saved.pixels.dtype)
    # What has taken a missing sample's name is not that sample, but the user knows it as a change.
    others = {normalize_unicode(now.files[row]) for row in np.setdiff1d(np.arange(len(now.files)), rows)}
    replaced = (rows < 0) & [bool(others) and normalize_unicode(file) in others for file in saved.files]
    return LocatedSource(place, now, rows, same, replaced) if ((rows >= 0) | replaced).any() else None
