"""The dendrogram, and the heat map of distances in its order."""

from dataclasses import replace
from math import ceil, floor

import numpy as np

from engine.analysis.tree import adjusted_rand_index
from engine.dataset import Array
from engine.display import palette
from engine.display.dendrogram import bracket_clusters, brackets, leaf_samples
from engine.display.heat_map import COLOR_MAP, heat_map
from engine.display.pictures import mapped
from engine.display.samples import Coloring, coloring
from engine.display.view import View
from engine.export.figures import parts
from engine.export.figures.drawing import (
    INK,
    Axis,
    Branches,
    ColorBar,
    Drawing,
    Entry,
    Layer,
    Panels,
    Plot,
    Raster,
    Rule,
    Thumbnails,
)
from engine.export.figures.titles import TITLES
from engine.progress import Progress
from engine.result import Analysis, rank_text

MOST_NAMED = 60
STRIP = 0.05  # of the tree's height


def dendrogram(analysis: Analysis, view: View, progress: Progress) -> Drawing:
    clustering = analysis.clustering
    assert clustering
    tree, colors = clustering.tree, coloring(analysis, "class")
    low, high = view.tree_range or (0, tree.leaves)
    first = min(max(floor(low), 0), tree.leaves - 1)
    last = max(min(ceil(high), tree.leaves), first + 1)
    leaves = leaf_samples(tree, analysis.classes)[first:last]
    top = max(float(tree.heights.max()), clustering.height) * 1.04 or 1

    corners = brackets(tree)
    seen = (corners[:, 3, 0] >= first) & (corners[:, 0, 0] <= last)
    branch_colors = (*palette.colors(clustering.count, True)[:-1], "#555555")
    count = f"{clustering.count:,} cluster{'s' if clustering.count > 1 else ''}"
    layers: list[Layer] = [
        Branches(corners[seen], bracket_clusters(clustering)[seen], branch_colors),
        Rule(clustering.height, color=INK),
        Raster(_strip(colors, leaves), (first, last), (-(STRIP + 0.01) * top, -0.01 * top)),
    ]
    bottom, more = -(STRIP + 0.02) * top, tuple[Entry, ...]()
    if len(selected := parts.selection(analysis, view)):
        marks = np.full((1, tree.leaves, 3), 255, np.uint8)
        marks[0, tree.places[selected]] = palette.rgb((INK,))
        layers.append(Raster(marks[:, first:last], (first, last), (bottom - 0.02 * top, bottom)))
        bottom, more = bottom - 0.03 * top, (Entry(f"Selected ({len(selected):,})", INK),)

    names: tuple[tuple[float, str], ...] = ()
    margin = 0.005 * len(leaves)
    if len(leaves) <= MOST_NAMED:
        places = np.arange(first, last) + 0.5
        if not tree.grouped:
            names = tuple(zip(places.tolist(), map(parts.short_name, analysis.files(leaves)), strict=True))
        if not analysis.is_table:
            pictures = parts.thumbnails(analysis, leaves, 128, progress)
            tall = pictures[0].shape[0] / pictures[0].shape[1]
            rows = 1 if len(leaves) <= 24 else 2  # taking turns, each picture has two leaves' width
            room = top * min(0.25, 2.6 * rows * tall / len(leaves))
            level = bottom - room * (np.arange(len(leaves)) % rows)
            layers.append(Thumbnails(places, level, pictures, ("",) * len(leaves), (rows, room), True))
            bottom, margin = bottom - rows * room, margin + (rows - 1) / 2

    what = "Groups" if tree.grouped else f"{analysis.noun.capitalize()}s"
    which = f" {first + 1:,} to {last:,} of {tree.leaves:,}" if len(leaves) < tree.leaves else ""
    x = Axis(what + which, (first - margin, last + margin), "bare", names)
    plot = Plot(tuple(layers), x, Axis("Merge height", (bottom, top), "height"))
    agreement = adjusted_rand_index(analysis.classes, clustering.clusters)
    strip = "each group's commonest class" if tree.grouped else "the classes"
    note = parts.sentences(
        f"{tree.description}; features at k = {rank_text(analysis.k)}",
        f"The dashed cut gives {count}",
        f"Branches are coloured by cluster; the strip shows {strip}" if analysis.has_classes else "",
        "" if agreement is None else f"Adjusted Rand index {agreement:z.2f}",
    )
    body = Panels((plot,), size=(7.0, 5.0 if names else 4.2))
    legend = parts.legend_of(replace(colors, groups=colors.groups.take(leaves)), more=more)
    return Drawing("dendrogram", TITLES["dendrogram"], body, legend, note=note)


def distances(analysis: Analysis, view: View, progress: Progress) -> Drawing:
    heat, colors = heat_map(analysis, progress), coloring(analysis, view.color_by)
    count, largest = len(heat.samples), float(heat.distances.max()) or 1
    layers = [Raster(mapped(heat.distances, 0, largest, COLOR_MAP), (0, count), (count, 0))]
    edge = 0.0
    if colors.title:
        strip, edge, gap = _strip(colors, heat.samples), -0.04 * count, -0.008 * count
        layers.append(Raster(strip, (0, count), (gap, edge)))
        layers.append(Raster(strip.transpose(1, 0, 2), (edge, gap), (count, 0)))
    files = analysis.files(heat.samples) if count <= MOST_NAMED else []
    names = tuple((place + 0.5, parts.short_name(file)) for place, file in enumerate(files))
    label = f"{analysis.noun.capitalize()}s"
    plot = Plot(
        tuple(layers),
        Axis(label, (edge, count), "bare", names),
        Axis(label, (count, edge), "bare", names),
        equal=True,
    )
    return Drawing(
        "distances",
        TITLES["distances"],
        Panels((plot,), size=(5.1, 5.1)),
        parts.legend_of(colors),
        ColorBar(COLOR_MAP, 0, largest, heat.label),
        heat.note,
    )


def _strip(colors: Coloring, samples: Array) -> Array:
    """(1, n, 3) uint8."""
    strip: Array = palette.rgb(colors.colors)[colors.groups.codes[samples]][None]
    return strip
