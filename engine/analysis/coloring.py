"""The colours of samples, and the layers and legends that show samples as points."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.view import View
from engine.core.dataset import Array, Grouping
from engine.core.memo import remembered
from engine.figures import drawing as d
from engine.figures import palette
from engine.pipeline.result import Analysis

SCATTER_SIZE = (5.6, 4.8)
_taken = remembered(Grouping.take)


@dataclass(frozen=True, eq=False)
class Coloring:
    title: str  # of the legend; empty when nothing is coloured
    groups: Grouping
    colors: tuple[str, ...]  # indexed by code, -1 included
    note: str = ""

    def legend(self, *more: d.Entry, symbols: bool = False, among: Array | None = None) -> d.Legend | None:
        """A legend of the groups that have a sample; with `among`, one of those samples."""
        sizes, names = (self.groups if among is None else self.groups.take(among)).sizes, self.groups.names
        codes = np.flatnonzero(sizes[:-1]).tolist()
        codes += [-1] * bool(codes and sizes[-1])
        named, marks = (*names, "(none)"), (palette.symbol_of(code) if symbols else "patch" for code in codes)
        entries = (
            d.Entry(named[at], self.colors[at], mark, at) for at, mark in zip(codes, marks, strict=True)
        )
        return d.Legend(self.title, (*entries, *more), self.groups.codes) if codes or more else None

    def points(self, x: Array, y: Array, view: View) -> tuple[d.Points, d.Selected]:
        """A layer with a point for each sample, and one that marks the selection."""
        chosen = view.selection
        return d.Points(x, y, self.groups.codes, self.colors), d.Selected(chosen.samples, chosen.current)

    def strip(self, samples: Array) -> Array:
        """(n, 3) uint8."""
        inks: Array = palette.rgb(self.colors)[self.groups.codes[samples]]
        return inks


def coloring(analysis: Analysis, color_by: str = "class") -> Coloring:
    """The colouring that was asked for or, if the set has no such groups, the one by cluster."""
    name = color_by.removeprefix("extra:")
    if name != color_by and name in analysis.labels.extras:
        groups = _taken(analysis.labels.extras[name], analysis.rows)
        return Coloring(name, groups, palette.colors(len(groups.names)))
    if color_by != "cluster" and analysis.has_classes:
        return Coloring("Class", analysis.classes, palette.colors(len(analysis.classes.names)))
    if (clustering := analysis.clustering) is None:
        return Coloring("", Grouping.empty(len(analysis)), (palette.ACCENT,))
    colors = palette.colors(clustering.count, clusters=True)
    return Coloring("Cluster", clustering.clusters, colors, f"Clusters: {clustering.tree.description}")


def selected_entry(view: View, mark: str = "ring") -> tuple[d.Entry, ...]:
    count = len(view.selection.samples)
    return (d.Entry(f"Selected ({count:,})", d.INK, mark),) if count else ()
