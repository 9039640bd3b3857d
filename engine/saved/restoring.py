"""Rebuild an analysis from a saved file and whatever remains of its source, without fitting again."""

from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Preview
from engine.core.memory import allocate
from engine.core.names import escape_undecodable
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.features.alignment import shift_images
from engine.features.origin import SampleOrigin
from engine.features.preparation import scale_columns
from engine.features.samples import Samples
from engine.methods.clustering.tree import cut_tree
from engine.pipeline import contrast_for
from engine.pipeline.columns import list_offered_columns, read_split, with_object_columns
from engine.pipeline.coordinates import compute_coordinates
from engine.pipeline.result import Analysis
from engine.pipeline.subset import apply_class_edits
from engine.saved.migrations import migrate_analysis, read_and_locate
from engine.saved.opened import OpenedAnalysis
from engine.saved.opening_notes import describe_source_changes
from engine.saved.source_samples import read_current_labels, use_originals, use_thumbnails


def restore(path: Path, images: Path | None, progress: Progress, preview: Preview | None) -> OpenedAnalysis:
    """Open a saved analysis as it was stored.

    The cluster tree is not cut yet. The caller must cut it, using the number of clusters in the settings.
    """
    contents, found, reading_notes = read_and_locate(path, images, progress, preview)
    files = contents.dataset.files
    if images is not None and found is None:
        raise InputError(
            f"{escape_undecodable(str(images.absolute()))} holds none of the samples of this analysis, "
            f'such as "{files[0]}". Choose the folder or file that was {contents.dataset.name}.'
        )
    missing = tuple(files)
    changed: tuple[str, ...] = ()
    if found:
        present = (found.rows >= 0) | found.replaced
        missing = tuple(files[row] for row in np.flatnonzero(~present))
        changed = tuple(files[row] for row in np.flatnonzero(present & ~found.unchanged))
    current_labels = read_current_labels(contents, found, progress) if found else None
    if found and found.unchanged[contents.rows].all():
        settings, dataset, labels, rows = use_originals(contents, found, current_labels, progress)
    else:
        settings, dataset, labels, rows = use_thumbnails(contents, found, progress)

    specimens = contents.features.restore_objects(dataset, rows, contents.rows, settings, progress)
    origin = SampleOrigin(dataset, rows, settings, specimens)
    model = contents.model
    prepared = _restore_images(origin, contents.preparation, progress)
    prepared = scale_columns(prepared, None, progress) if settings.scale else prepared
    inputs = contents.features.restore_features(prepared, origin, progress)
    k = model.choose_k(settings.threshold, settings.k)
    edited_labels = with_object_columns(
        apply_class_edits(labels, dataset.files, settings.class_edits), dataset, specimens
    )
    columns = list_offered_columns(dataset, edited_labels, settings)
    if inputs.shape != model.shape:
        raise InputError(f"{path} is damaged: its model does not fit its features. Analyse the images again.")
    analysis = Analysis(
        settings=settings,
        dataset=dataset,
        source_labels=labels,
        labels=edited_labels,
        rows=rows,
        classes=edited_labels.classes.take(rows),
        images=prepared,
        all_columns=columns,
        all_split=read_split(dataset, columns, settings.split_column),
        contrast=contrast_for(dataset, settings, contents.contrast),
        inputs=inputs,
        model=model,
        k=k,
        coordinates=compute_coordinates(model, k, settings, progress),
        errors=(dataset.unit if inputs is prepared else 1)
        * model.errors(inputs, k, settings.skipped_components(k)),
        clustering=cut_tree(contents.tree, 1) if contents.tree else None,
        calibration=contents.calibration,
        specimens=specimens,
    )
    analysis = migrate_analysis(analysis, contents)
    changes = describe_source_changes(contents, found, current_labels, analysis, missing, changed, progress)
    notes = (*reading_notes, *changes)
    return OpenedAnalysis(analysis, contents.view, notes, path, missing, changed, contents.stamp)


def _restore_images(origin: SampleOrigin, preparation: dict[str, Any], progress: Progress) -> Samples:
    """Prepare the images again with the saved offsets, gains, shifts and mask."""
    if "shifts" not in preparation:
        return Samples(origin.pixels, origin.subset_rows, **preparation)
    pixels, rows = origin.pixels, origin.rows
    moved = Samples(allocate((len(rows), *pixels.shape[1:]), pixels.dtype), **preparation)
    for part in iter_blocks(len(rows), moved.block_rows, "Aligning", progress):
        moved.pixels[part] = shift_images(pixels[rows[part]], preparation["shifts"][part])
    return moved
