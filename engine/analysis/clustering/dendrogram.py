"""The dendrogram of the cluster tree, with the cut that divides it into clusters."""

from dataclasses import dataclass, replace
from functools import partial
from math import ceil, floor

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring, selected_entry
from engine.analysis.plotting.thumbnails import sample_tiles, thumbnail
from engine.analysis.selection import indices_to_mask
from engine.analysis.tool import Tool
from engine.core.dataset import Array, Column
from engine.core.phrases import format_count
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import join_sentences
from engine.figures.resolve import MAX_NAMED_TILES
from engine.methods.clustering.tree import Clustering, adjusted_rand_index
from engine.pipeline.result import Analysis


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The layout of a tree with L leaves."""

    clustering: Clustering
    # The four corners of each merge's line, shape (L - 1, 4, 2). The line goes up from the left child,
    # across, and down to the right child.
    corners: Array
    clusters: Array  # The cluster of each merge, or -1 for a merge above the cut, shape (L - 1,).
    # The sample that represents each leaf, shape (L,). A leaf can be a group of samples. Such a leaf uses the
    # first sample from the most common class in its group.
    leaf_samples: Array
    ari: float | None  # The adjusted Rand index between the clusters and the classes.


def lay_out_dendrogram(clustering: Clustering | None, classes: Column) -> Dendrogram:
    assert clustering
    tree = clustering.tree
    children = tree.linkage[:, :2].astype(int)
    below = np.r_[np.zeros(tree.n_leaves), tree.heights][children]
    heights = np.c_[below[:, 0], tree.heights, tree.heights, below[:, 1]]
    clusters = clustering.cluster_at_position[tree.spans[tree.n_leaves :, 0]]
    clusters[tree.n_leaves - clustering.count :] = -1

    pairs = tree.sample_positions.astype(np.int64) * (len(classes.names) + 1) + classes.codes + 1
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    ordered = firsts[np.lexsort((-counts, tree.sample_positions[firsts]))]
    return Dendrogram(
        clustering,
        np.stack([tree.x[children][:, [0, 0, 1, 1]], heights], axis=2),
        clusters,
        ordered[np.unique(tree.sample_positions[ordered], return_index=True)[1]],
        adjusted_rand_index(classes, clustering.clusters),
    )


TOOL = Tool(
    lambda analysis, view, progress: lay_out_dendrogram(analysis.clustering, analysis.classes),
    lambda analysis, view: (analysis.clustering, analysis.classes),
    name="dendrogram",
    applies_to=lambda analysis: analysis.settings.linkage != "none",
)


@TOOL.figure("dendrogram", "Dendrogram")
def dendrogram_figure(analysis: Analysis, view: View, found: Dendrogram) -> d.Drawing:
    return draw_dendrogram(replace(analysis, clustering=found.clustering), view, found)


def _leaf_positions(positions: Array, samples: Array) -> Array:
    return np.flatnonzero(indices_to_mask(positions.take(samples))) + 0.5


def draw_dendrogram(analysis: Analysis, view: View, found: Dendrogram) -> d.Drawing:
    clustering = found.clustering
    tree = found.clustering.tree
    selection = view.selection
    colors = choose_coloring(analysis, view.color_by)
    zoom = view.tree_range
    low, high = (
        (max(zoom[0], 0), min(zoom[1], tree.n_leaves))
        if zoom and zoom[0] < tree.n_leaves and zoom[1] > 0
        else (0, tree.n_leaves)
    )
    first = floor(low)
    last = ceil(high)
    selected_leaves = analysis.cached_call(
        "selected leaves", _leaf_positions, tree.sample_positions, selection.samples
    )
    tiles = sample_tiles(analysis, View(color_by=view.color_by), found.leaf_samples)
    # A leaf that is a group of samples has no name, so its tile has no caption.
    if tree.is_grouped:
        tiles = replace(
            tiles, tile=lambda position: d.Tile(partial(thumbnail, analysis, found.leaf_samples[position]))
        )
    # Colour the branches by cluster only if the samples are also coloured by cluster. Otherwise one colour
    # would have two meanings.
    branch_colors = colors.colors[:-1] if colors.title == "Cluster" else (d.INK,) * clustering.count
    layers = (
        d.Branches(found.corners, found.clusters, (*branch_colors, d.FAINT)),
        d.Rule(clustering.height, color=palette.MARKER, handle="clusters"),
        d.Leaves(colors.strip(found.leaf_samples), tiles, analysis.has_images),
        d.Rug(selected_leaves, tree.sample_positions[selection.current] + 0.5),
    )
    leaf_noun = "Groups" if tree.is_grouped else f"{analysis.noun.capitalize()}s"
    range_text = f" {first + 1:,} to {last:,} of {tree.n_leaves:,}" if last - first < tree.n_leaves else ""
    y = d.Axis("Merge height", (0, float(tree.heights.max()) * 1.06 or 1), "height")
    strip = "each group's commonest class" if tree.is_grouped else "the classes"
    if colors.title not in ("Class", "Cluster"):
        strip = colors.title + (" for one member of each group" if tree.is_grouped else "")
    uncut = clustering.count == 1 and not analysis.settings.clusters
    agreement = "" if found.ari is None else f"{found.ari:z.2f}"
    note = join_sentences(
        f"{tree.description}; features at k = {analysis.k_text}",
        "No clusters stand out, so the tree is not cut"
        if uncut
        else f"The dashed cut gives {format_count(clustering.count, 'cluster')}",
        f"The strip shows {strip}" if colors.title not in ("", "Cluster") else "",
        agreement and f"Adjusted Rand index {agreement}",
    )
    brief = "No clusters stand out  ·  " if uncut else ""
    if agreement:
        brief += f"ARI {agreement}  ·  "
    brief += tree.description
    return d.Drawing.of(
        d.Plot(layers, d.Axis(leaf_noun + range_text, (low, high), "bare"), y),
        colors.legend(*selected_entry(view, "patch"), among=found.leaf_samples[first:last]),
        (7.0, 5.0 if last - first <= MAX_NAMED_TILES and not tree.is_grouped else 4.2),
        note=note,
        brief=brief,
    )
