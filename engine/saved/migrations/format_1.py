"""Migrate from format 1, which release 0.1.0 wrote, to format 2."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.dataset import Column
from engine.core.progress import Progress
from engine.errors import InputError
from engine.pipeline.subset import apply_class_edits
from engine.saved.contents import Contents
from engine.saved.locating import LocatedSource
from engine.sources.identity.exported_labels import load_labels
from engine.sources.metadata.rules import find_labels
from engine.sources.tables.typed_columns import convert_to_classes


def migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """State how release 0.1.0 read a source. It also took masks and other sidecar files for samples."""
    return stored | {"reader_version": 1, "keep_all": True}


def keep_saved_classes(contents: Contents, found: LocatedSource, progress: Progress) -> Contents:
    """Format 1 took other columns for the class, and found fewer sheets. Name the choice that it made."""
    settings, present = replace(contents.settings, source=found.source), np.flatnonzero(found.rows >= 0)
    saved = contents.labels.classes.take(present).texts()
    try:
        now = load_labels(found.dataset, settings, progress)
    except InputError:
        return contents

    def gives_them(classes: Column) -> bool:
        return classes.take(found.rows[present]).texts() == saved

    if gives_them(now.classes):
        return contents
    titles = (title for title, column in now.columns.items() if gives_them(convert_to_classes(column)))
    if title := next(titles, "") if any(saved) else "none":
        return replace(contents, settings=replace(contents.settings, class_column=title))
    if (rule := contents.labels.rule) in ("folder", "filename") and gives_them(
        find_labels(found.dataset, rule).classes
    ):
        return replace(contents, settings=replace(contents.settings, labels=rule))
    return contents


def keep_saved_cut(contents: Contents) -> Contents:
    """Format 1 cut a tree without classes at its widest gap, whether or not there were clusters."""
    settings, count = contents.settings, len(contents.rows)
    classes = apply_class_edits(contents.labels, contents.dataset.files, settings.class_edits).classes.take(
        contents.rows
    )
    if contents.tree is None or settings.clusters or 1 < len(classes.counts()) < max(count, 4):
        return contents
    return replace(
        contents, settings=replace(settings, clusters=contents.tree.count_clusters_at_widest_gap())
    )
