"""How samples are shown: their pictures, colours and order."""

from dataclasses import dataclass

import numpy as np

from engine.dataset import Array, Grouping
from engine.display import palette
from engine.display.pictures import bars
from engine.display.view import View
from engine.result import Analysis


@dataclass(frozen=True, eq=False)
class Coloring:
    title: str  # of the legend; empty when nothing is coloured
    groups: Grouping
    colors: tuple[str, ...]  # indexed by code, -1 included

    def legend(self) -> list[tuple[int, str]]:
        """The code and name of each group that has a sample."""
        present = np.flatnonzero(np.bincount(self.groups.codes + 1)) - 1
        entries = [(int(code), self.groups.names[code]) for code in present if code >= 0]
        return [*entries, (-1, "(none)")] if entries and present[0] < 0 else entries


def coloring(analysis: Analysis, color_by: str) -> Coloring:
    """By what was asked for or else, as in an unlabelled set, by cluster."""
    name = color_by.removeprefix("extra:")
    if name != color_by and name in analysis.labels.extras:
        groups = analysis.labels.extras[name].take(analysis.rows)
        return Coloring(name, groups, palette.colors(len(groups.names)))
    if color_by != "cluster" and analysis.has_classes:
        return Coloring("Class", analysis.classes, palette.colors(len(analysis.classes.names)))
    if analysis.clustering is None:
        return Coloring("", Grouping.empty(len(analysis)), (palette.ACCENT,))
    return Coloring("Cluster", analysis.clustering.clusters, palette.colors(analysis.clustering.count, True))


def show(analysis: Analysis, picture: Array) -> Array:
    """Pixel values in the samples' shape as (H, W, 3) uint8. A table's row becomes bars about the mean."""
    if not analysis.is_table:
        return analysis.contrast.show(picture)
    return bars(picture - analysis.model.mean, 2.5 * float(np.sqrt(analysis.model.spectrum.total / 2)))


def thumbnail(analysis: Analysis, sample: int) -> Array:
    """The sample as it is analysed, aligned and evened out if those are on; (H, W, 3) uint8."""
    samples = analysis.samples
    if samples.gain is None and samples.mask is None:
        return show(analysis, samples.pictures([sample])[0])
    return show(analysis, samples.to_picture(samples.values([sample])[0]))


def grid_order(analysis: Analysis, view: View) -> Array:
    """The samples in the grid, first to last."""
    classes, shown = analysis.classes, np.arange(len(analysis))
    if view.grid_class in classes.names:
        shown = np.flatnonzero(classes.codes == classes.names.index(view.grid_class))
    if view.grid_sort == "class":
        key = classes.codes.astype(np.uint32)  # which sends the unlabelled to the end
    elif view.grid_sort == "score":
        key = analysis.coordinates.column(view.component)
    elif view.grid_sort == "error":
        key = -analysis.errors
    else:
        return shown
    order: Array = shown[np.argsort(key[shown], kind="stable" if view.grid_sort == "class" else None)]
    return order


def thinned(x: Array, y: Array, cell: tuple[float, float], most: int = 600) -> Array:
    """Indices of points whose pictures, `cell` wide and high in the points' units, do not overlap."""
    u, v = x / cell[0], y / cell[1]
    # One candidate for each half cell bounds the loop, however many points there are.
    columns, rows = (
        (2 * (u - u.min(initial=0))).astype(np.int64),
        (2 * (v - v.min(initial=0))).astype(np.int64),
    )
    columns, rows = columns - columns.min(initial=2**62), rows - rows.min(initial=2**62)
    first = np.full((columns.max(initial=0) + 1, rows.max(initial=0) + 1), -1)
    first[columns[::-1], rows[::-1]] = np.arange(len(u))[::-1]
    candidates = np.sort(first[first >= 0])
    placed: dict[tuple[int, int], tuple[float, float]] = {}
    kept = []
    for index, a, b in zip(candidates.tolist(), u[candidates].tolist(), v[candidates].tolist(), strict=True):
        column, row = int(a // 1), int(b // 1)
        near = (placed.get((column + i, row + j)) for i in (0, -1, 1) for j in (0, -1, 1))
        if not any(other and abs(other[0] - a) < 1 and abs(other[1] - b) < 1 for other in near):
            placed[column, row] = a, b
            kept.append(index)
    return np.array(kept[:most], int)
