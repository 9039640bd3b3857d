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
    edges: Array  # (B + 1,)
    codes: Array  # (G,) the groups that have a sample, ascending; -1 for the unlabelled
    counts: Array  # (G, B)
    bins: Array  # (N,) each sample's bin

    @property
    def stacked(self) -> bool:
        """A few groups are drawn over one another, which shows their overlap; many would be a tangle."""
        return len(self.codes) > MAX_OVERLAID_GROUPS

    @property
    def tops(self) -> Array:
        """(G, B) the top of each group's bars."""
        return np.cumsum(self.counts, axis=0) if self.stacked else self.counts


def bin_scores(scores: Array, groups: Column) -> Histogram:
    """Count each group's `scores` (N,), in bins that all groups share."""
    count = int(np.clip(1.5 * np.sqrt(len(scores)), 5, 60))
    low, high = float(scores.min()), float(scores.max())
    low, high = (low, high) if high > low else (low - 0.5, low + 0.5)
    bins, counts = np.empty(len(scores), np.uint8), np.zeros((len(groups.names) + 1, count), int)
    for part in iter_blocks(len(scores), max(1 << 15, counts.size)):  # which stay in cache
        bins[part] = np.minimum(((scores[part] - low) * (count / (high - low))).astype(np.uint8), count - 1)
        cells = (groups.codes[part] + 1) * count + bins[part]
        counts += np.bincount(cells, minlength=counts.size).reshape(-1, count)
    present = np.flatnonzero(counts.any(axis=1))
    return Histogram(np.linspace(low, high, count + 1), present - 1, counts[present], bins)


def _coarsen_scale(colors: Coloring) -> Coloring:
    """A scale in few steps, each a layer of the stack."""
    step, codes = SCALE_LEVELS // (MAX_OVERLAID_GROUPS + 6), colors.groups.codes
    return replace(
        colors,
        groups=Column(colors.groups.names, np.where(codes < 0, -1, codes // step * step + step // 2)),
    )


def _histogram_coloring(analysis: Analysis, view: View) -> Coloring:
    colors = choose_coloring(analysis, view.color_by)
    return analysis.cached_call("histogram colours", _coarsen_scale, colors) if colors.scale else colors


def compute_histogram(analysis: Analysis, view: View) -> Histogram:
    scores, groups = analysis.coordinates.column(view.component), _histogram_coloring(analysis, view).groups
    return analysis.cached_call("histogram bins", bin_scores, scores, groups)


@TOOL.figure("histogram", "Histogram of scores")
def histogram_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    colors, scores = _histogram_coloring(analysis, view), analysis.coordinates.column(view.component)
    bins, selection = compute_histogram(analysis, view), view.selection
    steps = [
        d.Steps(bins.edges, top, colors.colors[code], top - counts if bins.stacked else None)
        for code, counts, top in zip(bins.codes, bins.counts, bins.tops, strict=True)
    ]
    x = d.Axis(f"Score on {analysis.coordinates.label(view.component)}")
    y = d.Axis(f"{analysis.noun.capitalize()}s", (0, 1.05 * float(bins.tops.max())), "whole")
    plot = d.Plot((*steps, d.Rug(scores[selection.samples], scores[selection.current])), x, y)
    note = join_sentences("The bars are stacked" * bins.stacked, analysis.coordinates.note, colors.note)
    return d.Drawing.of(plot, colors.legend(*selected_entry(view)), note=note)
