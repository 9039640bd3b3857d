"""The settings that reproduce an analysis, even if files in its source have changed since it was run."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Labels
from engine.core.names import without_index
from engine.core.progress import Progress
from engine.errors import InputError
from engine.export.report.command import can_be_typed
from engine.features.objects.specimens import find_specimens
from engine.pipeline.result import Analysis
from engine.pipeline.subset import apply_class_edits, choose_rows
from engine.settings import Settings
from engine.sources.identity.checksums import (
    compute_comparable_identities,
    compute_identities,
    find_unchanged,
)
from engine.sources.identity.exported_labels import load_labels
from engine.sources.identity.pairing import pair_samples
from engine.sources.reading import read_source

SOURCE_CHANGED = (
    "The source has changed since the analysis, or is read differently, "
    "so the command now gives other numbers."
)
REORDERED = "Samples have been renamed or moved since, so the rows come in another order."
EARLIER_ALIGNMENT = (
    "The images were aligned by whole pixels, as release 0.1.0 did. "
    "The command aligns them by their edges, so it gives other numbers."
)
CAVEATS_WITH_OTHER_NUMBERS = (SOURCE_CHANGED, EARLIER_ALIGNMENT)


def find_reproducing_settings(
    analysis: Analysis, just_read: bool, progress: Progress
) -> tuple[Settings, str]:
    """Return settings that repeat the analysis on the source's current files.

    Also return a warning if the results may differ.
    """
    settings, caveat = analysis.settings, ""
    dataset, found, rows = analysis.dataset, analysis.source_labels, analysis.rows
    if not analysis.has_originals:
        caveat = SOURCE_CHANGED
    elif not just_read:
        try:
            settings, dataset, rows = _read_source_again(analysis, progress)
        except InputError:
            caveat = SOURCE_CHANGED
        else:
            caveat = REORDERED if (np.diff(rows) < 0).any() else ""
            try:
                found = load_labels(dataset, settings, progress)
            except InputError:
                settings, found = (
                    replace(settings, labels="none", class_column="", split_column=""),
                    _no_labels(dataset),
                )
    alignment = analysis.images.alignment
    if alignment and alignment.method == "whole_pixels" and caveat != SOURCE_CHANGED:
        caveat = EARLIER_ALIGNMENT
    return _settings_for_rows(settings, dataset, found, rows, analysis.classes), caveat


def _read_source_again(analysis: Analysis, progress: Progress) -> tuple[Settings, Dataset, Array]:
    """Read the source again, and return the settings, the dataset and the analysed samples' rows in it."""
    settings, shape = analysis.settings, analysis.dataset.shape
    dataset = read_source(settings, progress)
    # New images can change the automatically chosen size or colour mode. In that case, set the old values
    # explicitly.
    if dataset.shape != shape and len(shape) > 1:
        settings = replace(
            settings, size=f"{shape[1]}x{shape[0]}", color={(): "gray", (3,): "rgb"}.get(shape[2:], "auto")
        )
        dataset = read_source(settings, progress)
    if dataset.shape == shape:
        known = compute_identities(analysis.dataset, analysis.settings, progress)
        now = compute_comparable_identities(known.read_parameters, dataset, settings, progress)
        rows = pair_samples(known, now, progress, any_copy=True)
        if now.files == dataset.files and find_unchanged(known, now, rows)[analysis.rows].all():
            if analysis.specimens:
                return _check_same_objects(analysis, settings, dataset, rows, progress)
            return settings, dataset, rows[analysis.rows]
    raise InputError(SOURCE_CHANGED)


def _check_same_objects(
    analysis: Analysis, settings: Settings, dataset: Dataset, rows: Array, progress: Progress
) -> tuple[Settings, Dataset, Array]:
    """Check that the objects in the images have the same outlines and alignment as in the analysis.

    `rows` gives each old sample's row in the new `dataset`. Every image of the source affects the common
    scale and mean shape, even an excluded image. So new files must not be read at all. If an edited mask or a
    deleted image has changed the objects, raise `InputError`.
    """
    names = [dataset.files[row] for row in rows[analysis.rows].tolist()]
    if added := [dataset.files[row] for row in np.setdiff1d(np.arange(len(dataset.files)), rows).tolist()]:
        # Also ignore the masks and thumbnails of the new images. Without their images, they would be read as
        # samples.
        endings = tuple(f" of {file}" for file in added)
        sidecars = [one.file for one in dataset.skipped if one.reason.endswith(endings)]
        new_files = dict.fromkeys([*map(without_index, added), *sidecars])
        settings = replace(settings, ignore=(*settings.ignore, *new_files))
        dataset = read_source(settings, progress)
    row_of = {file: row for row, file in enumerate(dataset.files)}
    if not all(name in row_of for name in names):
        raise InputError(SOURCE_CHANGED)
    rows_now, before = np.array([row_of[name] for name in names]), analysis.specimens
    now = find_specimens(dataset, settings, progress)
    assert before is not None
    for old, new in zip(analysis.rows.tolist(), rows_now.tolist(), strict=True):
        same_outline = np.array_equal(before.silhouettes[old], now.silhouettes[new])
        if not (same_outline and np.array_equal(before.pixels[old], now.pixels[new])):
            raise InputError(SOURCE_CHANGED)
    return settings, dataset, rows_now


def _no_labels(dataset: Dataset) -> Labels:
    return Labels("none", "", Column.empty(len(dataset.files)))


def _settings_for_rows(
    settings: Settings, dataset: Dataset, found: Labels, rows: Array, classes: Column
) -> Settings:
    """Return settings that select these rows and give them these classes.

    The user's own settings are kept if they already give this result. Otherwise, the settings list either the
    files to keep or the files to exclude, whichever list is shorter.
    """
    files, present = dataset.files, set(dataset.files)
    if present.issuperset(dict(settings.class_edits)) and all(
        can_be_typed(name) and "," not in name and name == name.strip() for name in settings.classes
    ):
        given = apply_class_edits(found, files, settings.class_edits)
        with suppress(InputError):
            chosen = choose_rows(dataset, given, settings)
            if np.array_equal(chosen, np.sort(rows)) and given.classes.take(rows).texts() == classes.texts():
                return settings
    names = [files[row] for row in rows.tolist()]
    wanted = zip(names, classes.texts(), found.classes.take(rows).texts(), strict=True)
    others = [files[row] for row in np.setdiff1d(np.arange(len(files)), rows).tolist()]
    only, exclude = (names, []) if len(names) < len(others) else ([], others)
    return replace(
        settings,
        class_edits=tuple((file, name) for file, name, own in wanted if name != own),
        classes=(),
        where=(),
        limit=None,
        only=tuple(only),
        exclude=tuple(exclude),
        unplaced=(),
    )
