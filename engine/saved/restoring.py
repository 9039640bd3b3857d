"""From a saved file and what is left of its source to an analysis, without fitting anything."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Labels, Preview
from engine.core.memory import allocate
from engine.core.names import composed, printable
from engine.core.phrases import counted, listed
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.features.alignment import shifted
from engine.features.origin import Origin
from engine.features.preparation import scaled
from engine.features.samples import Samples
from engine.methods.clustering.tree import cut
from engine.pipeline import contrast_for
from engine.pipeline.columns import offered, split_of, with_objects
from engine.pipeline.coordinates import coordinates_of
from engine.pipeline.result import Analysis
from engine.pipeline.subset import chosen_rows, edited
from engine.saved.contents import Contents, read_contents
from engine.saved.locating import Located, locate
from engine.saved.masks import files_with_changed_masks
from engine.saved.migrations.format_1 import (
    with_its_classes,
    with_its_cluster_count,
    with_its_cut,
    with_its_reading,
)
from engine.saved.opened import EARLIER_READING_KEPT, Opened
from engine.saved.privacy import with_values_from_source
from engine.saved.thumbnails import resize
from engine.settings import Settings
from engine.sources.identity.checksums import may_be_read_differently
from engine.sources.identity.exported_labels import labels_of
from engine.sources.identity.remap import by_name

READER_CORRECTED = (
    "An earlier release saved this analysis, and it read some files of this format wrongly. The change may "
    "be only that EigenLens now reads them correctly."
)


def restore(path: Path, images: Path | None, progress: Progress, preview: Preview | None) -> Opened:
    """Open a saved analysis as it was stored. Its tree is not yet cut where the settings say."""
    contents = read_contents(path, progress)
    stored_settings, files = contents.settings, contents.dataset.files
    contents, found = with_its_reading(
        contents, locate(contents, images, progress, preview), images, progress
    )
    reading_notes = (EARLIER_READING_KEPT,) if contents.settings != stored_settings else ()
    if images is not None and found is None:
        raise InputError(
            f"{printable(str(images.absolute()))} holds none of the samples of this analysis, such as "
            f'"{files[0]}". Choose the folder or file that was {contents.dataset.name}.'
        )
    missing, changed = tuple(files), tuple[str, ...]()
    if found:
        there = (found.rows >= 0) | found.replaced
        missing = tuple(files[row] for row in np.flatnonzero(~there))
        changed = tuple(files[row] for row in np.flatnonzero(there & ~found.same))
    if found and contents.version == 1:
        contents = with_its_classes(contents, found, progress)
    if contents.version == 1:
        contents = with_its_cut(contents)
    current_labels = _current_labels(contents, found, progress) if found else None
    if found and found.same[contents.rows].all():
        settings, dataset, labels, rows = _with_originals(contents, found, current_labels, progress)
    else:
        settings, dataset, labels, rows = _with_stand_ins(contents, found, progress)

    specimens = contents.features.objects(dataset, rows, contents.rows, settings, progress)
    origin = Origin(dataset, rows, settings, specimens)
    model, pictures = contents.model, _pictures(origin, contents.preparation, progress)
    pictures = scaled(pictures, None, progress) if settings.scale else pictures
    samples, k = (
        contents.features.features(pictures, origin, progress),
        model.rank(settings.threshold, settings.k),
    )
    edited_labels = with_objects(edited(labels, dataset.files, settings.class_edits), dataset, specimens)
    columns = offered(dataset, edited_labels, settings)
    if samples.shape != model.shape:
        raise InputError(f"{path} is damaged: its model does not fit its features. Analyse the images again.")
    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        found_labels=labels,
        labels=edited_labels,
        rows=rows,
        classes=edited_labels.classes.take(rows),
        pictures=pictures,
        all_columns=columns,
        all_split=split_of(dataset, columns, settings.split_column),
        contrast=contrast_for(dataset, settings, contents.contrast),
        samples=samples,
        model=model,
        k=k,
        coordinates=coordinates_of(model, k, settings, progress),
        errors=(dataset.unit if samples is pictures else 1) * model.errors(samples, k, settings.skipped(k)),
        clustering=cut(contents.tree, 1) if contents.tree else None,
        limits=contents.limits,
        specimens=specimens,
    )
    if contents.version == 2:
        analysis = with_its_cluster_count(analysis)
    notes = (*reading_notes, *_notes(contents, found, current_labels, analysis, missing, changed, progress))
    return Opened(analysis, contents.view, notes, path, missing, changed, contents.stamp)


_Parts = tuple[Settings, Dataset, Labels, Array]


def _current_labels(contents: Contents, found: Located, progress: Progress) -> Labels | None:
    """Read the classes and columns that the source gives now, or return None if they cannot be read."""
    try:
        return labels_of(found.dataset, replace(contents.settings, source=found.source), progress)
    except InputError:
        return None


def _with_originals(
    contents: Contents, found: Located, current_labels: Labels | None, progress: Progress
) -> _Parts:
    """Every analysed sample is as it was. Others may be gone, as when excluded images have been deleted."""
    saved, now, present = contents.dataset, found.dataset, np.flatnonzero(found.rows >= 0)
    settings = replace(contents.settings, source=found.source)
    if now.files == saved.files and np.array_equal(found.rows, np.arange(len(now.files))):
        dataset, labels, rows = now, contents.labels, contents.rows
    else:
        pixels = allocate((len(present), *now.shape), now.pixels.dtype)
        _copy(now.pixels, found.rows[present], pixels, np.arange(len(present)), progress)
        dataset = replace(
            now.take(found.rows[present], pixels),
            name=saved.name,
            files=tuple(saved.files[row] for row in present),
            columns=saved.columns,
            skipped=saved.skipped,
            notes=saved.notes,
            found=saved.found,
        )
        lost = {
            saved.files[row]: int(contents.known.checksums[row]) for row in np.flatnonzero(found.rows < 0)
        }
        settings = replace(by_name(dataset), lost=lost).settings(settings)
        labels, rows = contents.labels.take(present), np.searchsorted(present, contents.rows)
    if current_labels and contents.version >= 3:  # Earlier formats hold every value themselves.
        labels = with_values_from_source(labels, current_labels.take(found.rows[present]), rows, settings)
    given = edited(labels, dataset.files, settings.class_edits)
    if specimens := contents.features.specimens:
        given = with_objects(given, dataset, replace(specimens, poses=specimens.poses[present]))
    with suppress(InputError):
        if np.array_equal(chosen_rows(dataset, given, settings), rows):
            return settings, dataset, labels, rows
    # The same choices would now give other rows: with --limit, for example, a sample would move up into
    # the place of one that is gone. So the analysed samples are listed by name.
    only = (*(dataset.files[row] for row in rows), *settings.exclude)
    return replace(settings, classes=(), where=(), limit=None, only=only), dataset, labels, rows


def _with_stand_ins(contents: Contents, found: Located | None, progress: Progress) -> _Parts:
    saved, settings = contents.dataset, contents.settings
    pixels, same = saved.pixels, found.same if found else np.zeros(len(saved.files), bool)
    if saved.shape != contents.shape:
        pixels = allocate((len(saved.files), *contents.shape), saved.pixels.dtype)
        resize(saved.pixels, pixels, np.flatnonzero(~same), "Enlarging the thumbnails", progress)
        if found:
            _copy(found.dataset.pixels, found.rows[same], pixels, np.flatnonzero(same), progress)
    dataset = replace(saved, pixels=pixels, root=found.dataset.root if found else None)
    return (
        replace(settings, source=found.source) if found else settings,
        dataset,
        contents.labels,
        contents.rows,
    )


def _copy(source: Array, rows: Array, target: Array, places: Array, progress: Progress) -> None:
    for part in blocks(len(rows), Samples(source).block_rows, "Checking the samples", progress):
        target[places[part]] = source[rows[part]]


def _pictures(origin: Origin, preparation: dict[str, Array], progress: Progress) -> Samples:
    if "shifts" not in preparation:
        return Samples(origin.pixels, origin.some, **preparation)
    pixels, rows = origin.pixels, origin.rows
    moved = Samples(allocate((len(rows), *pixels.shape[1:]), pixels.dtype), **preparation)
    for part in blocks(len(rows), moved.block_rows, "Aligning", progress):
        moved.pixels[part] = shifted(pixels[rows[part]], preparation["shifts"][part])
    return moved


def _notes(
    contents: Contents,
    found: Located | None,
    current_labels: Labels | None,
    analysis: Analysis,
    missing: tuple[str, ...],
    changed: tuple[str, ...],
    progress: Progress,
) -> tuple[str, ...]:
    def told(files: tuple[str, ...], one: str, many: str) -> str:
        verb = one if len(files) == 1 else many
        return f"{analysis.counted(len(files))} {verb}: {listed(files, 10, str)}."

    if found is None:
        return (f"The {analysis.noun}s of {contents.dataset.name} were not found.",)
    notes = [told(missing, "is missing", "are missing")] if missing else []
    if changed:
        notes.append(told(changed, "has changed since the save", "have changed since the save"))
        if may_be_read_differently(contents.known, found.dataset):
            notes.append(READER_CORRECTED)
    skipped = (*contents.dataset.skipped, *found.dataset.skipped)
    if remasked := files_with_changed_masks(analysis, skipped, progress):
        notes.append(told(remasked, "has another mask now", "have other masks now"))
        notes.append("The saved outlines are used.")
    present, saved, now = found.rows >= 0, contents.dataset, found.dataset
    if moved := sum(
        composed(saved.files[row]).removeprefix(f"{saved.name}#")
        != composed(now.files[found.rows[row]]).removeprefix(f"{now.name}#")
        for row in np.flatnonzero(present).tolist()
    ):
        notes.append(f"The source has {analysis.counted(moved)} under another name or number than is shown.")
    if added := len(now.files) - int((present | found.replaced).sum()):
        notes.append(
            f"The source has {counted(added, f'new {analysis.noun}')}, which this analysis leaves out."
        )
    if current_labels is None:
        notes.append("The labels file cannot be read now. The saved classes are used.")
    else:
        edits = dict(contents.settings.class_edits)
        unedited = np.flatnonzero(present & [file not in edits for file in saved.files])
        unedited = np.intersect1d(unedited, contents.rows)
        if (
            current_labels.classes.take(found.rows[unedited]).texts()
            != contents.labels.classes.take(unedited).texts()
        ):
            notes.append("The source gives other classes now. The saved ones are used.")
    return tuple(notes)
