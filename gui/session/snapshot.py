"""A frozen copy of the requested settings, and the work that turns it into an analysis.

This module runs on worker threads, so it must not use Qt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine import pipeline
from engine.analysis.components.scatter import MAX_GRID_COMPONENTS
from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis
from engine.settings import Settings
from gui.session.history import PendingChange

# Up to this much memory is used to compute extra components beyond k. The slider and the gallery can then
# show them without waiting.
SPARE_BYTES = 96 << 20


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The state of the window at one moment.

    A save or an export takes a snapshot when the user requests it, so later changes cannot affect the file.
    """

    settings: Settings  # The requested settings. They use the sample names of `base`.
    base: Analysis  # The most recent finished analysis.
    view: View  # The view options and the selection, which refer to `base`.
    reading: int  # The value of `History.reading` when the snapshot was taken.
    reread: bool  # Whether the Read Again command is in progress.
    edited: bool  # True if any settings name individual samples. The settings in the undo history count too.
    min_components: int  # The number of components to compute even if k is smaller.

    @property
    def keeps_samples(self) -> bool:
        """Whether the requested analysis can reuse the dataset of `base` without reading the source again."""
        return not self.reread and self.base.can_reuse_dataset(self.settings)

    def run_analysis(self, progress: Progress) -> Analysis:
        """Compute the analysis for the requested settings, reusing as much of `base` as possible."""
        settings, base = self.settings, self.base
        if settings == base.settings and not (self.reread or self.min_components):
            return replace(base, remapping=None)
        dataset = remapping = None
        if self.reread or (self.edited and not self.keeps_samples):
            dataset, remapping = pipeline.read_again(settings, base, progress)
        return pipeline.analyse(
            settings, base, progress, None, SPARE_BYTES, self.min_components, dataset, remapping
        )

    def complete_analysis(self, progress: Progress) -> tuple[Analysis, View]:
        """Compute the analysis and its clustering. Return the analysis and the matching view options."""
        analysis = pipeline.with_tree_if_needed(self.run_analysis(progress), progress)
        return analysis, remap_view(self.view, self.base, analysis)


@dataclass(frozen=True, eq=False)
class RemappedSelection:
    """The selection before and after a refit. A worker converts the selection, because that can be slow."""

    before: Selection
    after: Selection


@dataclass(frozen=True, eq=False)
class RefitOutcome:
    """The result of applying the pending changes."""

    analysis: Analysis
    # If some changes failed, this lists the ones that were applied. It is None if all changes succeeded.
    applied_changes: list[PendingChange] | None = None
    problem: str = ""
    selection: RemappedSelection | None = None


def warm_caches(analysis: Analysis, view: View) -> None:
    """Compute and cache the values that the views need first.

    For a million samples, this is too slow for the GUI thread.
    """
    is_recording(analysis)
    for axis in (*range(MAX_GRID_COMPONENTS), view.x, view.y, view.component):
        analysis.coordinates.column(axis)
    for groups in (analysis.classes, analysis.clustering and analysis.clustering.clusters):
        _ = groups and groups.sizes


def apply_changes(snapshot: Snapshot, changes: Sequence[PendingChange], progress: Progress) -> RefitOutcome:
    """Compute the analysis with all pending changes.

    If that fails, apply the changes one at a time, so that one bad change does not discard the others.
    """
    try:
        return RefitOutcome(snapshot.run_analysis(progress))
    except InputError as error:
        if len(changes) + snapshot.reread < 2:
            raise
        problem = str(error)
    settings, analysis, applied = snapshot.base.settings, replace(snapshot.base, remapping=None), []
    attempts: list[PendingChange | None] = list(changes)
    if snapshot.reread:
        attempts.append(None)  # None stands for reading the source again.
    for change in attempts:
        tried = change.apply_to(settings) if change else settings
        try:
            analysis = replace(snapshot, settings=tried, reread=change is None).run_analysis(progress)
        except InputError as error:
            problem = str(error)
        else:
            if change:
                applied.append(PendingChange(change.text, settings, tried))
            settings = tried
    return RefitOutcome(analysis, applied, problem)


def remap_view(view: View, old: Analysis, new: Analysis, known: RemappedSelection | None = None) -> View:
    """Adapt the view options and the selection to a new analysis.

    Samples that no longer exist are removed from the selection. Zoom ranges that no longer apply are reset.
    If a worker has already remapped the selection, pass its result as `known`.
    """
    if known and known.before is view.selection:
        view = replace(view, selection=known.after)
    elif new.rows is not old.rows:
        view = replace(view, selection=_remap_selection(view.selection, old, new))
    if new.inputs is not old.inputs or new.method is not old.method:
        view = replace(view, scatter_range=None, scree_range=None, probe=(0, 0), pair=None, confused=None)
    if new.model is not old.model or new.k != old.k:
        view = replace(view, scores=(), scatter_range=None if view.map else view.scatter_range)
    if not (new.clustering and old.clustering and new.clustering.tree is old.clustering.tree):
        view = replace(view, tree_range=None)
    last = new.coordinates.count - 1
    return replace(
        view, x=min(view.x, last), y=min(view.y, max(last, 1)), component=min(view.component, last)
    )


def _remap_selection(selection: Selection, old: Analysis, new: Analysis) -> Selection:
    """Find the selected samples of the old analysis in the new one."""
    row, chosen = old.rows[selection.current], np.zeros(len(new.dataset.files) + 1, bool)
    if new.dataset is not old.dataset and (new.remapping or new.dataset.files != old.dataset.files):
        names = new.remapping.names if new.remapping else {}
        row_of = {file: row for row, file in enumerate(new.dataset.files)}
        files = old.files(np.r_[selection.current, selection.samples])
        row, *rows = (row_of.get(names.get(file, ""), -1) for file in files)
        # A missing sample has row -1. This sets the spare last element of `chosen`, which is never read.
        chosen[rows] = True
    else:
        for part in iter_blocks(len(selection.samples), 1 << 15):
            chosen[old.rows[selection.samples[part]]] = True
    current = min(int(np.searchsorted(new.rows, row)), len(new) - 1)
    return Selection(np.flatnonzero(chosen[new.rows]), current)
