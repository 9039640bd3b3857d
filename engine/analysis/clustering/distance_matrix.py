"""The matrix of pairwise distances, in the order of the dendrogram's leaves."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.plotting.thumbnails import short_name
from engine.analysis.tool import TableColumns, Tool
from engine.core.cache import CacheKey
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock
from engine.core.progress import Progress, silent
from engine.figures import drawing as d
from engine.figures.color_maps import apply_color_map
from engine.figures.resolve import MAX_NAMED_TILES
from engine.methods.distances import DISTANCE_NAMES, pairwise_distances
from engine.pipeline.result import Analysis

MAX_MATRIX_SAMPLES = 1_000
COLOR_MAP = "viridis"


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    samples: Array  # The sample of each row and column, shape (n,).
    distances: Array  # The pairwise distances, shape (n, n).
    image: Array  # The distances as colours, shape (n, n, 3) uint8.
    label: str  # The label of the colour bar.
    note: str  # Sentences that say how the samples are ordered, and how many are shown.


def compute_distance_matrix(
    analysis: Analysis, _view: View, progress: Progress = silent, most: int = MAX_MATRIX_SAMPLES
) -> DistanceMatrix:
    """Compute the pairwise distances between samples. The argument `most` limits their number.

    A larger set is reduced to evenly spaced samples. Cells are never averaged, so each one shows the distance
    of a real pair.
    """
    if analysis.clustering is None:
        order = np.argsort(analysis.classes.codes.astype(np.uint32), kind="stable")
        note = f"In the order of {'the classes' if analysis.has_classes else 'their names'}."
    else:
        order = np.argsort(analysis.clustering.tree.sample_positions, kind="stable")
        note = f"In the order of the dendrogram ({analysis.clustering.tree.description})."
    if len(order) > most:
        order = order[np.linspace(0, len(order) - 1, most).round().astype(int)]
        note += f" {most:,} of {analysis.format_count(len(analysis))}, evenly spaced."
    distance = analysis.settings.distance
    name = DISTANCE_NAMES[distance]
    label = f"{name[0].upper()}{name[1:]} at k = {analysis.k_text}"
    distances = pairwise_distances(analysis.scores[order], distance, progress)
    return DistanceMatrix(
        order, distances, apply_color_map(distances, 0, float(distances.max()), COLOR_MAP), label, note
    )


def _inputs(analysis: Analysis, _view: View) -> CacheKey:
    order = analysis.clustering.tree if analysis.clustering else analysis.classes
    return analysis.model, analysis.k, analysis.skipped, analysis.settings.distance, order


def _to_grey_image(distances: Array) -> Array:
    return apply_color_map(distances, 0, float(distances.max()), "gray")


TOOL = Tool(compute_distance_matrix, _inputs, "Measuring the distances…", name="distance_matrix")


@TOOL.figure("distances", "Pairwise distances")
def distances_figure(analysis: Analysis, view: View, matrix: DistanceMatrix) -> d.Drawing:
    colors = choose_coloring(analysis, view.color_by)
    count = len(matrix.samples)
    edge = 0.0
    # If a numeric column already uses a colour scale, draw the distances in grey. Otherwise one colour would
    # have two meanings.
    color_map = "gray" if colors.scale else COLOR_MAP
    image = matrix.image
    if colors.scale:
        image = analysis.cached_call("grey distances", _to_grey_image, matrix.distances)
    layers = [d.Raster(image, (0, count), (count, 0))]
    if colors.title:
        strip = colors.strip(matrix.samples)
        edge = -0.04 * count
        gap = -0.008 * count
        layers += [
            d.Raster(strip[None], (0, count), (gap, edge), has_sample_colors=True),
            d.Raster(strip[:, None], (edge, gap), (count, 0), has_sample_colors=True),
        ]
    files = analysis.files(matrix.samples) if count <= MAX_NAMED_TILES else []
    names = tuple((index + 0.5, short_name(file)) for index, file in enumerate(files))
    label = f"{analysis.noun.capitalize()}s"
    x = d.Axis(label, (edge, count), "bare", names, all_names_or_none=True)
    y = d.Axis(label, (count, edge), "bare", names, all_names_or_none=True)
    bar = d.ColorBar(color_map, 0, float(matrix.distances.max()) or 1, matrix.label)
    plot = d.Plot(tuple(layers), x, y, equal=True)
    brief = f"{matrix.label}. {matrix.note}"
    return d.Drawing.of(plot, colors.legend(), (5.1, 5.1), color_bar=bar, note=matrix.note, brief=brief)


@TOOL.table("distances", "file", ",.+", applies_to=lambda analysis: len(analysis) <= MAX_MATRIX_SAMPLES)
def distances_table(analysis: Analysis, view: View, matrix: DistanceMatrix) -> TableColumns:
    """Return the distances with rows in sample order. The figure uses the order of the tree instead."""
    order = np.argsort(matrix.samples)
    files = analysis.files(matrix.samples[order])
    return files, ColumnBlock(files, matrix.distances[np.ix_(order, order)])
