"""Load a saved analysis's samples from the source. If they are missing or changed, use the thumbnails."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Dataset, Labels
from engine.core.memory import allocate
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.features.samples import Samples
from engine.pipeline.columns import with_object_columns
from engine.pipeline.subset import apply_class_edits, choose_rows
from engine.saved.contents import Contents
from engine.saved.locating import LocatedSource
from engine.saved.privacy import with_values_from_source
from engine.saved.thumbnails import resize_rows
from engine.settings import Settings
from engine.sources.identity.exported_labels import load_labels
from engine.sources.identity.remap import remap_by_name

_RestoredSamples = tuple[Settings, Dataset, Labels, Array]


def read_current_labels(contents: Contents, found: LocatedSource, progress: Progress) -> Labels | None:
    """Read the classes and columns that the source gives now, or return None if they cannot be read."""
    try:
        return load_labels(found.dataset, replace(contents.settings, source=found.source), progress)
    except InputError:
        return None


def use_originals(
    contents: Contents, found: LocatedSource, current_labels: Labels | None, progress: Progress
) -> _RestoredSamples:
    """Take the samples from the source. Every analysed sample must be present and unchanged.

    Other samples may be missing, for example because the user deleted the excluded images.
    """
    saved = contents.dataset
    current = found.dataset
    present = np.flatnonzero(found.rows >= 0)
    settings = replace(contents.settings, source=found.source)
    if current.files == saved.files and np.array_equal(found.rows, np.arange(len(current.files))):
        dataset, labels, rows = current, contents.labels, contents.rows
    else:
        pixels = allocate((len(present), *current.shape), current.pixels.dtype)
        _copy_rows(current.pixels, found.rows[present], pixels, np.arange(len(present)), progress)
        dataset = replace(
            current.take(found.rows[present], pixels),
            name=saved.name,
            files=tuple(saved.files[row] for row in present),
            feature_names=saved.feature_names,
            skipped=saved.skipped,
            notes=saved.notes,
            stats=saved.stats,
        )
        lost = {
            saved.files[row]: int(contents.identities.checksums[row])
            for row in np.flatnonzero(found.rows < 0)
        }
        settings = replace(remap_by_name(dataset), lost=lost).remap_settings(settings)
        labels, rows = contents.labels.take(present), np.searchsorted(present, contents.rows)
    if current_labels and contents.omits_private_values:
        labels = with_values_from_source(labels, current_labels.take(found.rows[present]), rows, settings)
    edited_labels = apply_class_edits(labels, dataset.files, settings.class_edits)
    if specimens := contents.features.specimens:
        edited_labels = with_object_columns(
            edited_labels, dataset, replace(specimens, poses=specimens.poses[present])
        )
    with suppress(InputError):
        if np.array_equal(choose_rows(dataset, edited_labels, settings), rows):
            return settings, dataset, labels, rows
    # The saved filters would now choose different rows. With --limit, for example, another sample would
    # replace a missing one. The analysed samples are therefore listed by name.
    only = (*(dataset.files[row] for row in rows), *settings.exclude)
    return replace(settings, classes=(), where=(), limit=None, only=only), dataset, labels, rows


def use_thumbnails(contents: Contents, found: LocatedSource | None, progress: Progress) -> _RestoredSamples:
    """Enlarge the saved thumbnails to the working size. Unchanged samples are copied from the source."""
    saved, settings = contents.dataset, contents.settings
    pixels = saved.pixels
    is_unchanged = found.unchanged if found else np.zeros(len(saved.files), bool)
    if saved.shape != contents.shape:
        pixels = allocate((len(saved.files), *contents.shape), saved.pixels.dtype)
        resize_rows(saved.pixels, pixels, np.flatnonzero(~is_unchanged), "Enlarging the thumbnails", progress)
        if found:
            _copy_rows(
                found.dataset.pixels, found.rows[is_unchanged], pixels, np.flatnonzero(is_unchanged), progress
            )
    dataset = replace(saved, pixels=pixels, root=found.dataset.root if found else None)
    return (
        replace(settings, source=found.source) if found else settings,
        dataset,
        contents.labels,
        contents.rows,
    )


def _copy_rows(
    source: Array, source_rows: Array, target: Array, target_rows: Array, progress: Progress
) -> None:
    for part in iter_blocks(len(source_rows), Samples(source).block_rows, "Checking the samples", progress):
        target[target_rows[part]] = source[source_rows[part]]
