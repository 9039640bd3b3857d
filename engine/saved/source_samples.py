"""Give a saved analysis its samples: those of the source if they are unchanged, or else the thumbnails."""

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
    """Every analysed sample is as it was. Others may be gone, as when excluded images have been deleted."""
    saved, now, present = contents.dataset, found.dataset, np.flatnonzero(found.rows >= 0)
    settings = replace(contents.settings, source=found.source)
    if now.files == saved.files and np.array_equal(found.rows, np.arange(len(now.files))):
        dataset, labels, rows = now, contents.labels, contents.rows
    else:
        pixels = allocate((len(present), *now.shape), now.pixels.dtype)
        _copy_rows(now.pixels, found.rows[present], pixels, np.arange(len(present)), progress)
        dataset = replace(
            now.take(found.rows[present], pixels),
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
    given = apply_class_edits(labels, dataset.files, settings.class_edits)
    if specimens := contents.features.specimens:
        given = with_object_columns(given, dataset, replace(specimens, poses=specimens.poses[present]))
    with suppress(InputError):
        if np.array_equal(choose_rows(dataset, given, settings), rows):
            return settings, dataset, labels, rows
    # The same choices would now give other rows: with --limit, for example, a sample would move up into
    # the place of one that is gone. So the analysed samples are listed by name.
    only = (*(dataset.files[row] for row in rows), *settings.exclude)
    return replace(settings, classes=(), where=(), limit=None, only=only), dataset, labels, rows


def use_thumbnails(contents: Contents, found: LocatedSource | None, progress: Progress) -> _RestoredSamples:
    saved, settings = contents.dataset, contents.settings
    pixels, same = saved.pixels, found.unchanged if found else np.zeros(len(saved.files), bool)
    if saved.shape != contents.shape:
        pixels = allocate((len(saved.files), *contents.shape), saved.pixels.dtype)
        resize_rows(saved.pixels, pixels, np.flatnonzero(~same), "Enlarging the thumbnails", progress)
        if found:
            _copy_rows(found.dataset.pixels, found.rows[same], pixels, np.flatnonzero(same), progress)
    dataset = replace(saved, pixels=pixels, root=found.dataset.root if found else None)
    return (
        replace(settings, source=found.source) if found else settings,
        dataset,
        contents.labels,
        contents.rows,
    )


def _copy_rows(source: Array, rows: Array, target: Array, places: Array, progress: Progress) -> None:
    for part in iter_blocks(len(rows), Samples(source).block_rows, "Checking the samples", progress):
        target[places[part]] = source[rows[part]]
