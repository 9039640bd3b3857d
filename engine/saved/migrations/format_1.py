"""What a saved analysis of an earlier release needs, beyond `Settings.from_json`, to open as it was."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Grouping
from engine.core.progress import Progress
from engine.errors import InputError
from engine.pipeline.cutting import count_clusters, leading_points
from engine.pipeline.result import Analysis
from engine.pipeline.subset import edited
from engine.saved.contents import Contents
from engine.saved.locating import Located, locate
from engine.sources.identity.checksums import READER_VERSION, may_be_read_differently
from engine.sources.identity.exported_labels import labels_of
from engine.sources.metadata.rules import find_labels
from engine.sources.tables.typed_columns import classes_of

EARLIER_READINGS: tuple[dict[str, Any], ...] = ({"plain": True}, {"sample_axis": "Z"})
"""Settings that give what release 0.2.0 made of some files: single pages, or a sample for each plane."""


def with_its_reading(
    contents: Contents, found: Located | None, images: Path | None, progress: Progress
) -> tuple[Contents, Located | None]:
    """If today's reader gives other samples than were saved, look for settings that give the saved ones."""
    form = contents.known.form
    if form is None or form.reader >= READER_VERSION or contents.dataset.is_table:
        return contents, found
    if found and (found.same.all() or not may_be_read_differently(contents.known, found.dataset)):
        return contents, found
    for changes in EARLIER_READINGS:
        earlier = replace(contents, settings=replace(contents.settings, **changes))
        again = locate(earlier, images, progress, None) if earlier.settings != contents.settings else None
        if again and again.same[contents.rows].all() and not (found and found.same.sum() >= again.same.sum()):
            return earlier, again
    return contents, found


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


def with_its_cluster_count(analysis: Analysis) -> Analysis:
    """Keep the cut of format 2, whose rule also looked at skipped components and at PC2 when k was 1."""
    settings = analysis.settings
    if analysis.clustering is None or settings.clusters:
        return analysis
    tree, points = analysis.clustering.tree, analysis.coordinates.points[:, : max(2, analysis.k[-1])]
    then = count_clusters(tree, None, analysis.classes, lambda: points)
    now = count_clusters(tree, None, analysis.classes, lambda: leading_points(analysis))
    return analysis if then == now else replace(analysis, settings=replace(settings, clusters=then))
