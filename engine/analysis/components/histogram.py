"""The histogram of one component's scores, by class."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCALE_LEVELS, Coloring, choose_coloring, selected_entry
from engine.analysis.tool import tool_without_computation
from engine.core.dataset import Array, Column
from engine.core.progress import iter_blocks
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis

MAX_OVERLAID_GROUPS = 10
TOOL = tool_without_computation(name="histogram")


@dataclass(frozen=True, eq=False)
class Histogram:
    """The counts of N samples in G groups and B bins."""

    edges: Array  # The edges of the bins, shape (B + 1,).
    # The codes of the non-empty groups in ascending order, shape (G,). Code -1 means unlabelled.
    codes: Array
    counts: Array  # The number of samples of each group in each bin, shape (G, B).
    bins: Array  # The bin of each sample, shape (N,).

    @property
    def stacked(self) -> bool:
        """Return whether the groups' bars are stacked.

        If there are few groups, their bars are drawn over each other to show the overlap. With many groups
        that would be unreadable, so the bars are stacked.
        """
        return len(self.codes) > MAX_OVERLAID_GROUPS

    @property
    def tops(self) -> Array:
        """Return the height of the top of each group's bars, shape (G, B)."""
        return np.cumsum(self.counts, axis=0) if self.stacked else self.counts


def bin_scores(scores: Array, groups: Column) -> Histogram:
    """Compute a histogram of the scores for each group.

    All groups use the same bins. `scores` has shape (N,).
    """
    count = int(np.clip(1.5 * np.sqrt(len(scores)), 5, 60))
    low, high = float(scores.min()), float(scores.max())
    low, high = (low, high) if high > low else (low - 0.5, low + 0.5)
    bins = np.empty(len(scores), np.uint8)
    counts = np.zeros((len(groups.names) + 1, count), int)
    # The blocks are small enough to stay in the CPU cache.
    for part in iter_blocks(len(scores), max(1 << 15, counts.size)):
        bins[part] = np.minimum(((scores[part] - low) * (count / (high - low))).astype(np.uint8), count - 1)
        cells = (groups.codes[part] + 1) * count + bins[part]
        counts += np.bincount(cells, minlength=counts.size).reshape(-1, count)
    present = np.flatnonzero(counts.any(axis=1))
    return Histogram(np.linspace(low, high, count + 1), present - 1, counts[present], bins)


def _coarsen_scale(colors: Coloring) -> Coloring:
    """Merge the levels of a colour scale into a few groups. Each group is one layer of the stacked bars."""
    step = SCALE_LEVELS // (MAX_OVERLAID_GROUPS + 6)
    codes = colors.groups.codes
    return replace(
        colors,
        groups=Column(colors.groups.names, np.where(codes < 0, -1, codes // step * step + step // 2)),
    )


def _histogram_coloring(analysis: Analysis, view: View) -> Coloring:
    colors = choose_coloring(analysis, view.color_by)
    return analysis.cached_call("histogram colours", _coarsen_scale, colors) if colors.scale else colors


def compute_histogram(analysis: Analysis, view: View) -> Histogram:
    scores = analysis.coordinates.column(view.component)
    groups = _histogram_coloring(analysis, view).groups
    return analysis.cached_call("histogram bins", bin_scores, scores, groups)


@TOOL.figure("histogram", "Histogram of scores")
def histogram_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    colors = _histogram_coloring(analysis, view)
    scores = analysis.coordinates.column(view.component)
    bins = compute_histogram(analysis, view)
    selection = view.selection
    steps = [
        d.Steps(bins.edges, top, colors.colors[code], top - counts if bins.stacked else None)
        for code, counts, top in zip(bins.codes, bins.counts, bins.tops, strict=True)
    ]
    x = d.Axis(f"Score on {analysis.coordinates.label(view.component)}")
    y = d.Axis(f"{analysis.noun.capitalize()}s", (0, 1.05 * float(bins.tops.max())), "whole")
    plot = d.Plot((*steps, d.Rug(scores[selection.samples], scores[selection.current])), x, y)
    note = join_sentences(
        "The bars are stacked" if bins.stacked else "", analysis.coordinates.note, colors.note
    )
    return d.Drawing.of(plot, colors.legend(*selected_entry(view)), note=note)
