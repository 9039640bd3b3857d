"""What the user has asked for at one moment, and the work that turns it into an analysis. No Qt here."""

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

SPARE_BYTES = 96 << 20
"""Spent on components beyond k, so that the slider and the gallery find them ready."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A save or an export takes one when it is asked for, so that nothing done later can reach its file."""

    settings: Settings  # as asked for; their samples are named as in `base`
    base: Analysis  # the last one that was finished
    view: View  # of `base`
    reading: int
    reread: bool  # whether Read Again is under way
    edited: bool  # whether any settings, Undo's included, name samples
    min_components: int

    @property
    def keeps_samples(self) -> bool:
        """Whether the analysis that is asked for is of the same reading as `base`."""
        return not self.reread and self.base.can_reuse_dataset(self.settings)

    def run_analysis(self, progress: Progress) -> Analysis:
        settings, base = self.settings, self.base
        if settings == base.settings and not (self.reread or self.min_components):
            return replace(base, remapping=None)
        dataset = following = None
        if self.reread or (self.edited and not self.keeps_samples):
            dataset, following = pipeline.read_again(settings, base, progress)
        return pipeline.analyse(
            settings, base, progress, None, SPARE_BYTES, self.min_components, dataset, following
        )

    def complete_analysis(self, progress: Progress) -> tuple[Analysis, View]:
        analysis = pipeline.with_tree_if_needed(self.run_analysis(progress), progress)
        return analysis, remap_view(self.view, self.base, analysis)


@dataclass(frozen=True, eq=False)
class RemappedSelection:
    """A selection before and after a refit. The worker finds it, because that can take many frames."""

    before: Selection
    after: Selection


@dataclass(frozen=True, eq=False)
class RefitOutcome:
    analysis: Analysis
    applied_changes: list[PendingChange] | None = (
        None  # if not all the moves did: those that did, as they were then made
    )
    problem: str = ""
    selection: RemappedSelection | None = None


def warm_caches(analysis: Analysis, view: View) -> None:
    """Work out what the views ask first, which is then kept. For a million samples that takes many frames."""
    is_recording(analysis)
    for axis in (*range(MAX_GRID_COMPONENTS), view.x, view.y, view.component):
        analysis.coordinates.column(axis)
    for groups in (analysis.classes, analysis.clustering and analysis.clustering.clusters):
        _ = groups and groups.sizes


def apply_changes(asked: Snapshot, moves: Sequence[PendingChange], progress: Progress) -> RefitOutcome:
    """If the moves fail together, each is tried in turn, so that one bad step does not cost the others."""
    try:
        return RefitOutcome(asked.run_analysis(progress))
    except InputError as error:
        if len(moves) + asked.reread < 2:
            raise
        problem = str(error)
    settings, analysis, worked = asked.base.settings, replace(asked.base, remapping=None), []
    for move in (*moves, *[None] * asked.reread):
        tried = move.apply_to(settings) if move else settings
        try:
            analysis = replace(asked, settings=tried, reread=move is None).run_analysis(progress)
        except InputError as error:
            problem = str(error)
        else:
            worked += [PendingChange(move.text, settings, tried)] if move else []
            settings = tried
    return RefitOutcome(analysis, worked, problem)


def remap_view(view: View, old: Analysis, new: Analysis, known: RemappedSelection | None = None) -> View:
    """Without the selection's samples that have left, and the ranges that have lost their meaning."""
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
        chosen[rows] = True  # the last is for those that are gone
    else:
        for part in iter_blocks(len(selection.samples), 1 << 15):
            chosen[old.rows[selection.samples[part]]] = True
    current = min(int(np.searchsorted(new.rows, row)), len(new) - 1)
    return Selection(np.flatnonzero(chosen[new.rows]), current)
