"""The nearest neighbours of one sample, and the distance between any two samples."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import (
    arrange_in_rows,
    first_tiles_sheet,
    sample_tile,
    sample_tiles,
    sheet_drawing,
)
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.methods.distances import DISTANCE_NAMES
from engine.methods.neighbours.exact import difference_norms, distances_from_point
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class SampleNeighbours:
    query: int  # The sample whose neighbours were searched for.
    samples: Array  # The neighbours, nearest first, shape (n,).
    # The distance from the query to each neighbour, shape (n,). It is measured on the scores of the first k
    # components. The settings choose the distance metric.
    distances: Array


def find_sample_neighbours(analysis: Analysis, sample: int, count: int = 17) -> SampleNeighbours:
    """Find the other samples that are nearest to `sample`, in one pass over the scores."""
    scores = analysis.scores
    distances = distances_from_point(scores, scores[sample], analysis.settings.distance)
    distances[sample] = np.inf
    count = min(count, len(scores) - 1)
    nearest = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
    nearest = nearest[np.argsort(distances[nearest], kind="stable")[:count]]
    return SampleNeighbours(sample, nearest, distances[nearest])


TOOL = Tool(
    lambda analysis, view, progress: find_sample_neighbours(analysis, view.selection.current),
    lambda analysis, view: (
        analysis.model,
        analysis.k,
        analysis.skipped,
        analysis.settings.distance,
        view.selection.current,
    ),
    name="nearest_neighbours",
)


def neighbour_tiles(analysis: Analysis, view: View, found: SampleNeighbours) -> d.Tiles:
    """Return a tile for the query sample, followed by a tile for each neighbour."""
    order = np.r_[found.query, found.samples]
    texts = ["itself", *(f"{value:.3g}" for value in found.distances)]
    return sample_tiles(
        analysis, view, order, lambda index: [analysis.classes.text_at(order[index]), texts[index]], found
    )


def _distance_label(analysis: Analysis) -> str:
    return f"{DISTANCE_NAMES[analysis.settings.distance]} at k = {analysis.k_text}"


@TOOL.figure("neighbours", "Nearest neighbours")
def neighbours_figure(analysis: Analysis, view: View, found: SampleNeighbours) -> d.Drawing:
    tiles = neighbour_tiles(analysis, view, found)
    note = f"The first {analysis.noun} and its nearest neighbours, each with its {_distance_label(analysis)}"
    return sheet_drawing(analysis, first_tiles_sheet(view, tiles, tiles.size), note)


@TOOL.figure("pair", "Two samples and their distance")
def pair_figure(analysis: Analysis, view: View, found: SampleNeighbours) -> d.Drawing:
    """Draw the pair that was clicked, or else the current sample and its nearest neighbour."""
    first, second = view.pair or (found.query, int(found.samples[0]))
    difference = analysis.scores[[first]] - analysis.scores[second]
    distance = difference_norms(difference, analysis.settings.distance)[0]
    tiles = [
        sample_tile(analysis, view, sample, analysis.classes.text_at(sample)) for sample in (first, second)
    ]
    text = f"The {_distance_label(analysis)}: {distance:.5g}"
    return sheet_drawing(analysis, arrange_in_rows([tiles]), text, brief=text)


@TOOL.table("neighbours", "file,class,distance")
def neighbours_table(analysis: Analysis, view: View, found: SampleNeighbours) -> TableColumns:
    return analysis.files(found.samples), analysis.classes.take(found.samples).texts(), found.distances
