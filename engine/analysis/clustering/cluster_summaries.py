"""The mean of each cluster, and the classes of its members."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.plotting.thumbnails import (
    first_tiles_sheet,
    nearest_image_note,
    render_values,
    sheet_drawing,
    truncation_note,
)
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.phrases import format_percent
from engine.core.progress import Progress, iter_blocks, silent
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import aspect_ratio, join_sentences
from engine.pipeline.result import Analysis

MAX_DRAWN_CLUSTER_MEANS = 60


@dataclass(frozen=True, eq=False)
class ClusterSummary:
    name: str
    members: Array  # The samples in the cluster, in ascending order, shape (n,).
    mean: Array  # The mean pixel values in the shape of a sample. They are NaN outside the region.
    # The name and count of each class in the cluster, commonest first. Unlabelled samples have the name "".
    classes: tuple[tuple[str, int], ...]


def summarise_clusters(
    analysis: Analysis, progress: Progress = silent, max_clusters: int = 200
) -> tuple[ClusterSummary, ...]:
    """Summarise the largest clusters in the order of the tree, in one pass over the pixels.

    The result is empty if there is no cluster tree.
    """
    if analysis.clustering is None:
        return ()
    clusters = analysis.clustering.clusters
    samples = analysis.inputs
    names = ("", *analysis.classes.names)
    largest = np.sort(np.argsort(-np.bincount(clusters.codes), kind="stable")[:max_clusters])
    summaries = []
    done = 0
    for code in largest.tolist():
        members = np.flatnonzero(clusters.codes == code)
        total = np.zeros(samples.size)
        for part in iter_blocks(len(members), samples.block_rows):
            progress("Averaging the clusters", done + part.start, len(samples))
            total += samples.values(members[part]).sum(axis=0)
        done += len(members)
        counts = np.bincount(analysis.classes.codes[members] + 1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        classes = tuple((names[index], int(counts[index])) for index in order)
        mean = samples.to_image(total / len(members))
        summaries.append(ClusterSummary(clusters.names[code], members, mean, classes))
    return tuple(summaries)


Summaries = tuple[ClusterSummary, ...]
TOOL = Tool(
    lambda analysis, view, progress: summarise_clusters(analysis, progress),
    lambda analysis, view: (analysis.clustering, analysis.classes),
    "Averaging the clusters…",
    lambda found: "" if found else "The clusters will appear here once there is a tree.",
    name="cluster_summaries",
)


def cluster_tiles(analysis: Analysis, view: View, found: Summaries) -> d.Tiles:
    striped = choose_coloring(analysis, view.color_by).title == "Cluster"

    def tile(position: int) -> d.Tile:
        cluster = found[position]
        size = len(found[position].members)
        classes = [(name or "(none)", count) for name, count in cluster.classes[:15] if analysis.has_classes]
        title = f"Cluster {cluster.name} ({size:,})"
        return d.Tile(
            partial(render_values, analysis, cluster.mean),
            (title, *(f"{name}: {format_percent(count / size)}" for name, count in classes[:3])),
            palette.colors(int(found[-1].name), clusters=True)[int(cluster.name) - 1] if striped else "",
            selected=bool(np.isin(cluster.members, view.selection.samples, kind="table").all()),
            help="\n".join([title, *(f"{name}: {count:,}" for name, count in classes)]),
        )

    return d.Tiles(len(found), tile, aspect_ratio(analysis.images.shape), (found,), (view.selection, striped))


def largest_clusters_note(analysis: Analysis, found: Summaries) -> str:
    count = analysis.clustering.count if analysis.clustering else 0
    return f"The {len(found)} largest of {count:,} clusters" if len(found) < count else ""


def _tree_note(analysis: Analysis) -> str:
    return analysis.clustering.tree.description if analysis.clustering else ""


@TOOL.figure("cluster_means", "Cluster means")
def cluster_means_figure(analysis: Analysis, view: View, found: Summaries) -> d.Drawing:
    sheet = first_tiles_sheet(view, cluster_tiles(analysis, view, found), MAX_DRAWN_CLUSTER_MEANS)
    what = "Each cluster's mean" + (", with its commonest classes" if analysis.has_classes else "")
    return sheet_drawing(
        analysis,
        sheet,
        truncation_note(len(sheet.tiles), len(found)),
        what,
        nearest_image_note(analysis),
        _tree_note(analysis),
        brief=nearest_image_note(analysis),
    )


@TOOL.figure("cluster_classes", "What each cluster holds")
def cluster_classes_figure(analysis: Analysis, view: View, found: Summaries) -> d.Drawing:
    """Draw a stacked bar for each cluster.

    The parts of a bar are the classes, or the values of the column that colours the samples.
    """
    colors = choose_coloring(analysis, view.color_by if view.color_by != "cluster" else "class")
    group_colors, codes = colors.colors, colors.groups.codes
    counts = np.array(
        [
            np.bincount(codes[summary.members] % len(group_colors), minlength=len(group_colors))
            for summary in found
        ]
    ).T
    positions = np.arange(1, len(found) + 1)
    below = np.cumsum(counts, axis=0) - counts
    layers = (
        d.Bars(positions, counts[code], group_colors[code], below[code])
        for code in np.flatnonzero(counts.any(axis=1))
    )
    x = d.Axis(
        "Cluster", (0.4, len(found) + 0.6), "whole", tuple(enumerate((summary.name for summary in found), 1))
    )
    y = d.Axis(
        f"{analysis.noun.capitalize()}s", (0, 1.05 * float(counts.sum(axis=0).max(initial=1))), "whole"
    )
    largest_note = largest_clusters_note(analysis, found)
    legend = colors.legend()
    return d.Drawing.of(
        d.Plot(tuple(layers), x, y),
        legend,
        note=join_sentences(largest_note, _tree_note(analysis)),
        brief=largest_note,
    )


@TOOL.table("cluster_classes", "cluster,class,count")
def cluster_classes_table(analysis: Analysis, view: View, found: Summaries) -> TableColumns:
    rows = [(cluster.name, name, count) for cluster in found for name, count in cluster.classes]
    return [row[0] for row in rows], [row[1] for row in rows], np.array([row[2] for row in rows], int)
