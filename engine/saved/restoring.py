"""From a saved file and what is left of its source to an analysis, without fitting anything."""

from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Preview
from engine.core.memory import allocate
from engine.core.names import printable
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
from engine.pipeline.subset import edited
from engine.saved.migrations import migrate_analysis, read_and_locate
from engine.saved.opened import Opened
from engine.saved.opening_notes import describe_source_changes
from engine.saved.source_samples import read_current_labels, use_originals, use_thumbnails


def restore(path: Path, images: Path | None, progress: Progress, preview: Preview | None) -> Opened:
    """Open a saved analysis as it was stored. Its tree is not yet cut where the settings say."""
    contents, found, reading_notes = read_and_locate(path, images, progress, preview)
    files = contents.dataset.files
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
    current_labels = read_current_labels(contents, found, progress) if found else None
    if found and found.same[contents.rows].all():
        settings, dataset, labels, rows = use_originals(contents, found, current_labels, progress)
    else:
        settings, dataset, labels, rows = use_thumbnails(contents, found, progress)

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
    analysis = migrate_analysis(analysis, contents)
    changes = describe_source_changes(contents, found, current_labels, analysis, missing, changed, progress)
    notes = (*reading_notes, *changes)
    return Opened(analysis, contents.view, notes, path, missing, changed, contents.stamp)


def _pictures(origin: Origin, preparation: dict[str, Any], progress: Progress) -> Samples:
    if "shifts" not in preparation:
        return Samples(origin.pixels, origin.some, **preparation)
    pixels, rows = origin.pixels, origin.rows
    moved = Samples(allocate((len(rows), *pixels.shape[1:]), pixels.dtype), **preparation)
    for part in blocks(len(rows), moved.block_rows, "Aligning", progress):
        moved.pixels[part] = shifted(pixels[rows[part]], preparation["shifts"][part])
    return moved
