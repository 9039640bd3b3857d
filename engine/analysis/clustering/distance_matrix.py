"""The pairwise distances, in the order of the dendrogram's leaves."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import coloring
from engine.analysis.plotting.thumbnails import short_name
from engine.analysis.tool import Columns, Tool
from engine.core.cache import Key
from engine.core.dataset import Array
from engine.core.outputs import Block
from engine.core.progress import Progress, silent
from engine.figures import drawing as d
from engine.figures.color_maps import mapped
from engine.figures.resolve import MOST_NAMED
from engine.methods.distances import DISTANCE_NAMES, pairwise
from engine.pipeline.result import Analysis

MOST = 1_000
COLOR_MAP = "viridis"


@dataclass(frozen=True, eq=False)
class HeatMap:
    samples: Array  # (n,) the sample of each row and column
    distances: Array  # (n, n)
    picture: Array  # (n, n, 3) uint8
    label: str  # of the colour bar
    note: str  # the order, and how many are left out


def heat_map(analysis: Analysis, _view: View, progress: Progress = silent, most: int = MOST) -> HeatMap:
    """A large set is thinned, not averaged, so that every cell is still the distance of one real pair."""
    if analysis.clustering is None:
        order = np.argsort(analysis.classes.codes.astype(np.uint32), kind="stable")
        note = f"In the order of {'the classes' if analysis.has_classes else 'their names'}."
    else:
        order = np.argsort(analysis.clustering.tree.places, kind="stable")
        note = f"In the order of the dendrogram ({analysis.clustering.tree.description})."
    if len(order) > most:
        order = order[np.linspace(0, len(order) - 1, most).round().astype(int)]
        note += f" {most:,} of {analysis.counted(len(analysis))}, evenly spaced."
    distance = analysis.settings.distance
    name = DISTANCE_NAMES[distance]
    label = f"{name[0].upper()}{name[1:]} at k = {analysis.k_text}"
    distances = pairwise(analysis.features[order], distance, progress)
    return HeatMap(order, distances, mapped(distances, 0, float(distances.max()), COLOR_MAP), label, note)


def _inputs(analysis: Analysis, _view: View) -> Key:
    order = analysis.clustering.tree if analysis.clustering else analysis.classes
    return analysis.model, analysis.k, analysis.skipped, analysis.settings.distance, order


def _greyed(distances: Array) -> Array:
    return mapped(distances, 0, float(distances.max()), "gray")


TOOL = Tool(heat_map, _inputs, "Measuring the distances…", name="distance_matrix")


@TOOL.figure("distances", "Pairwise distances")
def distances(analysis: Analysis, view: View, heat: HeatMap) -> d.Drawing:
    colors, count, edge = coloring(analysis, view.color_by), len(heat.samples), 0.0
    color_map = "gray" if colors.scale else COLOR_MAP  # one scale of colours must not mean two things
    picture = heat.picture
    if colors.scale:
        picture = analysis.cached_call("grey distances", _greyed, heat.distances)
    layers = [d.Raster(picture, (0, count), (count, 0))]
    if colors.title:
        strip, edge, gap = colors.strip(heat.samples), -0.04 * count, -0.008 * count
        layers += [
            d.Raster(strip[None], (0, count), (gap, edge), marks=True),
            d.Raster(strip[:, None], (edge, gap), (count, 0), marks=True),
        ]
    files = analysis.files(heat.samples) if count <= MOST_NAMED else []
    names = tuple((at + 0.5, short_name(file)) for at, file in enumerate(files))
    label = f"{analysis.noun.capitalize()}s"
    x, y = (
        d.Axis(label, (edge, count), "bare", names, every=True),
        d.Axis(label, (count, edge), "bare", names, every=True),
    )
    bar = d.ColorBar(color_map, 0, float(heat.distances.max()) or 1, heat.label)
    plot, brief = d.Plot(tuple(layers), x, y, equal=True), f"{heat.label}. {heat.note}"
    return d.Drawing.of(plot, colors.legend(), (5.1, 5.1), color_bar=bar, note=heat.note, brief=brief)


@TOOL.table("distances", "file", ",.+", suits=lambda analysis: len(analysis) <= MOST)
def distances_table(analysis: Analysis, view: View, heat: HeatMap) -> Columns:
    """Its rows are in sample order, whereas the heat map's are in the tree's."""
    order = np.argsort(heat.samples)
    files = analysis.files(heat.samples[order])
    return files, Block(files, heat.distances[np.ix_(order, order)])
