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
    """Add the settings that read a source as release 0.1.0 did. That release read masks as samples too."""
    return stored | {"reader_version": 1, "keep_all": True}


def keep_saved_classes(contents: Contents, found: LocatedSource, progress: Progress) -> Contents:
    """Set the class column or the label rule that reproduces the saved classes.

    Release 0.1.0 chose the class column by other rules, and found fewer metadata tables.
    """
    settings = replace(contents.settings, source=found.source)
    present = np.flatnonzero(found.rows >= 0)
    saved = contents.labels.classes.take(present).texts()
    try:
        current = load_labels(found.dataset, settings, progress)
    except InputError:
        return contents

    def matches_saved(classes: Column) -> bool:
        return classes.take(found.rows[present]).texts() == saved

    if matches_saved(current.classes):
        return contents
    titles = (title for title, column in current.columns.items() if matches_saved(convert_to_classes(column)))
    if title := next(titles, "") if any(saved) else "none":
        return replace(contents, settings=replace(contents.settings, class_column=title))
    if (rule := contents.labels.rule) in ("folder", "filename") and matches_saved(
        find_labels(found.dataset, rule).classes
    ):
        return replace(contents, settings=replace(contents.settings, labels=rule))
    return contents


def keep_saved_cut(contents: Contents) -> Contents:
    """Keep the number of clusters that format 1 chose.

    If the samples had no classes, format 1 always cut the tree at the widest gap between merge heights.
    """
    settings, count = contents.settings, len(contents.rows)
    classes = apply_class_edits(contents.labels, contents.dataset.files, settings.class_edits).classes.take(
        contents.rows
    )
    if contents.tree is None or settings.clusters or 1 < len(classes.counts()) < max(count, 4):
        return contents
    return replace(
        contents, settings=replace(settings, clusters=contents.tree.count_clusters_at_widest_gap())
    )
