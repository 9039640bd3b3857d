"""Migrate from format 1, which release 0.1.0 wrote, to format 2."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.dataset import Grouping
from engine.core.progress import Progress
from engine.errors import InputError
from engine.pipeline.subset import edited
from engine.saved.contents import Contents
from engine.saved.locating import Located
from engine.sources.identity.exported_labels import labels_of
from engine.sources.metadata.rules import find_labels
from engine.sources.tables.typed_columns import classes_of


def migrate_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """State how release 0.1.0 read a source. It also took masks and other sidecar files for samples."""
    return stored | {"reader_version": 1, "keep_all": True}


def with_its_classes(contents: Contents, found: Located, progress: Progress) -> Contents:
    """Format 1 took other columns for the class, and found fewer sheets. Name the choice that it made."""
    settings, present = replace(contents.settings, source=found.source), np.flatnonzero(found.rows >= 0)
    saved = contents.labels.classes.take(present).texts()
    try:
        now = labels_of(found.dataset, settings, progress)
    except InputError:
        return contents

    def gives_them(classes: Grouping) -> bool:
        return classes.take(found.rows[present]).texts() == saved

    if gives_them(now.classes):
        return contents
    titles = (title for title, column in now.extras.items() if gives_them(classes_of(column)))
    if title := next(titles, "") if any(saved) else "none":
        return replace(contents, settings=replace(contents.settings, class_column=title))
    if (rule := contents.labels.rule) in ("folder", "filename") and gives_them(
        find_labels(found.dataset, rule).classes
    ):
        return replace(contents, settings=replace(contents.settings, labels=rule))
    return contents


def with_its_cut(contents: Contents) -> Contents:
    """Format 1 cut a tree without classes at its widest gap, whether or not there were clusters."""
    settings, count = contents.settings, len(contents.rows)
    classes = edited(contents.labels, contents.dataset.files, settings.class_edits).classes.take(
        contents.rows
    )
    if contents.tree is None or settings.clusters or 1 < len(classes.counts()) < max(count, 4):
        return contents
    return replace(contents, settings=replace(settings, clusters=contents.tree.widest_gap()))
