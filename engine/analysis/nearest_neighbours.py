"""One sample's nearest neighbours, and the distance of any two."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import (
    counted_sheet,
    in_rows,
    sample_tile,
    sample_tiles,
    sheet_drawing,
)
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.methods.distances import DISTANCE_NAMES
from engine.methods.neighbours.exact import from_one, lengths
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class Neighbours:
    of: int
    samples: Array  # (n,) nearest first
    distances: Array  # (n,) between features at k, by the analysis's distance


def neighbours(analysis: Analysis, sample: int, count: int = 17) -> Neighbours:
    """The nearest other samples, in one pass over the features."""
    features = analysis.features
    distances = from_one(features, features[sample], analysis.settings.distance)
    distances[sample] = np.inf
    count = min(count, len(features) - 1)
    near = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
    near = near[np.argsort(distances[near], kind="stable")[:count]]
    return Neighbours(sample, near, distances[near])


TOOL = Tool(
    lambda analysis, view, progress: neighbours(analysis, view.selection.current),
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.settings.distance,
        view.selection.current,
    ),
    name="nearest_neighbours",
)


def neighbour_tiles(analysis: Analysis, view: View, found: Neighbours) -> d.Tiles:
    """The sample itself comes first."""
    order, texts = np.r_[found.of, found.samples], ["itself", *(f"{value:.3g}" for value in found.distances)]
    return sample_tiles(
        analysis, view, order, lambda at: [analysis.classes.name_of(order[at]), texts[at]], found
    )


def _measure(analysis: Analysis) -> str:
    return f"{DISTANCE_NAMES[analysis.settings.distance]} at k = {analysis.k_text}"


@TOOL.figure("neighbours", "Nearest neighbours")
def neighbours_figure(analysis: Analysis, view: View, found: Neighbours) -> d.Drawing:
    tiles = neighbour_tiles(analysis, view, found)
    note = f"The first {analysis.noun} and its nearest neighbours, each with its {_measure(analysis)}"
    return sheet_drawing(analysis, counted_sheet(view, tiles, tiles.size), note)


@TOOL.figure("pair", "Two samples and their distance")
def pair_figure(analysis: Analysis, view: View, found: Neighbours) -> d.Drawing:
    """Shows the pair that was clicked, or else the current sample and its nearest neighbour."""
    one, other = view.pair or (found.of, int(found.samples[0]))
    distance = lengths(analysis.features[[one]] - analysis.features[other], analysis.settings.distance)[0]
    tiles = [sample_tile(analysis, view, sample, analysis.classes.name_of(sample)) for sample in (one, other)]
    text = f"The {_measure(analysis)}: {distance:.5g}"
    return sheet_drawing(analysis, in_rows([tiles]), text, brief=text)


@TOOL.table("neighbours", "file,class,distance")
def neighbours_table(analysis: Analysis, view: View, found: Neighbours) -> Columns:
    return analysis.files(found.samples), analysis.classes.take(found.samples).texts(), found.distances
