"""The figures of the spectrum and the scores."""

import numpy as np

from engine.dataset import Array
from engine.display import histogram as binning
from engine.display import palette
from engine.display.samples import Coloring, coloring, thinned, thumbnail
from engine.display.view import Range, View
from engine.export.figures import parts
from engine.export.figures.drawing import (
    INK,
    Axis,
    Drawing,
    Entry,
    Label,
    Layer,
    Legend,
    Line,
    Marks,
    Panels,
    Plot,
    Points,
    Rule,
    Steps,
    Thumbnails,
)
from engine.export.figures.titles import TITLES
from engine.methods.spectrum import Spectrum
from engine.progress import Progress, silent
from engine.result import Analysis

SIDE_COLORS = (palette.CLASS_COLORS[2], palette.CLASS_COLORS[0])  # of row axes, and of any other spectrum
UNUSUAL = "#e00000"
SCATTER_SIZE = (5.6, 4.8)


def ccr(analysis: Analysis, view: View) -> Drawing:
    threshold, spectra = analysis.settings.threshold, analysis.model.spectra
    layers: list[Layer] = [Rule(threshold)]
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        count = spectrum.count_for(threshold)
        layers.append(Line(np.arange(len(spectrum) + 1), np.r_[0, spectrum.ccr], color, len(spectrum) <= 30))
        marked = [(count, spectrum.marker_label(threshold), palette.MARKER if len(spectra) == 1 else color)]
        if k != count:
            marked.append((k, f"{_kept(analysis, spectrum, k)}: {spectrum.ccr[k - 1]:.1%}", INK))
        for place, text, ink in marked:
            height = float(spectrum.ccr[place - 1])
            layers.append(Marks(np.array([place]), np.array([height]), "dot", ink))
            layers.append(Label(place, height, text, (7, -5), ink))
    most = max(map(len, spectra))
    x = Axis(
        f"Number of {'components' if analysis.model.method == 'pca' else 'axes'}", (0, most * 1.02), "whole"
    )
    plot = Plot(tuple(layers), x, Axis("Cumulative contribution ratio", (0, 1.03), "percent"))
    return Drawing("ccr", TITLES["ccr"], Panels((plot,)), _sides(analysis), note=_partial(analysis))


def scree(analysis: Analysis, view: View) -> Drawing:
    spectra = analysis.model.spectra
    most = max(map(len, spectra))
    low, high = min(0.5, 1 - 0.02 * most), max(most + 0.5, 1.02 * most)
    if view.scree_range and view.scree_range[0] <= most and view.scree_range[1] >= 1:
        low, high = view.scree_range
    layers: list[Layer] = []
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        numbers = np.arange(1, len(spectrum) + 1)
        seen = (numbers > low - 1) & (numbers < high + 1)
        layers.append(Line(numbers[seen], spectrum.eigenvalues[seen], color, high - low <= 120))
        if low <= k <= high:
            value, ink = spectrum.eigenvalues[k - 1 : k], palette.MARKER if len(spectra) == 1 else color
            layers.append(Marks(np.array([k]), value, "dot", ink))
            layers.append(Label(k, float(value[0]), _kept(analysis, spectrum, k), (6, 5), ink))
    x = Axis("Component" if analysis.model.method == "pca" else "Axis", (low, high), "whole")
    top = max((float(line.y.max(initial=0)) for line in layers if isinstance(line, Line)), default=0) or 1
    y = Axis("Eigenvalue", kind="log") if view.scree_log else Axis("Eigenvalue", (-0.02 * top, 1.08 * top))
    plot = Plot(tuple(layers), x, y)
    return Drawing("scree", TITLES["scree"], Panels((plot,)), _sides(analysis), note=_partial(analysis))


def _kept(analysis: Analysis, spectrum: Spectrum, k: int) -> str:
    return f"k = {k:,}" if len(analysis.k) == 1 else f"{spectrum.counted(k)} kept"


def _sides(analysis: Analysis) -> Legend | None:
    spectra = analysis.model.spectra
    entries = (Entry(s.noun.capitalize(), c, "line") for s, c in zip(spectra, SIDE_COLORS, strict=True))
    return Legend("", tuple(entries)) if len(spectra) > 1 else None


def _partial(analysis: Analysis) -> str:
    spectrum = analysis.model.spectrum
    if spectrum.complete:
        return ""
    return f"The first {len(spectrum):,} of up to {spectrum.counted(spectrum.most)} were computed."


def scatter(
    analysis: Analysis,
    view: View,
    progress: Progress = silent,
    new: Array | None = None,
    unusual: Array | None = None,
) -> Drawing:
    """`new` (n, 2) are the places of new samples, of which some are `unusual` (n,)."""
    coordinates, colors = analysis.coordinates, coloring(analysis, view.color_by)
    x, y = coordinates.column(view.x), coordinates.column(view.y)
    extra = np.empty((0, 2)) if new is None else new
    ranges = view.scatter_range or (padded(np.r_[x, extra[:, 0]]), padded(np.r_[y, extra[:, 1]]))
    inside = np.flatnonzero(
        (x >= ranges[0][0]) & (x <= ranges[0][1]) & (y >= ranges[1][0]) & (y <= ranges[1][1])
    )
    layers: list[Layer] = [Points(x[inside], y[inside], colors.groups.codes[inside], colors.colors)]
    if view.thumbnails and len(inside):
        layers.append(_thumbnails(analysis, view, inside, ranges, progress))
    rings, more = selection_rings(analysis, view, x, y)
    odd = np.zeros(len(extra), bool) if unusual is None else unusual
    for name, color, places in (("New", INK, extra[~odd]), ("New, unusual", UNUSUAL, extra[odd])):
        if len(places):
            rings.append(Marks(places[:, 0], places[:, 1], "star", color))
            more += (Entry(f"{name} ({len(places):,})", color, "star"),)
    plot = Plot(
        (*layers, *rings),
        Axis(coordinates.label(view.x), ranges[0]),
        Axis(coordinates.label(view.y), ranges[1]),
    )
    note = parts.sentences(
        coordinates.note,
        cluster_note(analysis, colors),
        f"Zoomed to {len(inside):,} of {analysis.counted(len(x))}" if len(inside) < len(x) else "",
    )
    legend = parts.legend_of(colors, True, more)
    return Drawing("scatter", TITLES["scatter"], Panels((plot,), size=SCATTER_SIZE), legend, note=note)


def selection_rings(
    analysis: Analysis, view: View, x: Array, y: Array
) -> tuple[list[Layer], tuple[Entry, ...]]:
    selected = parts.selection(analysis, view)
    if not len(selected):
        return [], ()
    return [Marks(x[selected], y[selected], "ring")], (Entry(f"Selected ({len(selected):,})", INK, "ring"),)


def cluster_note(analysis: Analysis, colors: Coloring) -> str:
    clustering = analysis.clustering
    by_cluster = clustering and colors.groups is clustering.clusters
    return f"Clusters: {clustering.tree.description}" if clustering and by_cluster else ""


def padded(values: Array) -> Range:
    low, high = float(values.min()), float(values.max())
    margin = 0.06 * (high - low) or 1
    return low - margin, high + margin


def _thumbnails(
    analysis: Analysis, view: View, inside: Array, ranges: tuple[Range, Range], progress: Progress
) -> Thumbnails:
    x, y = analysis.coordinates.column(view.x), analysis.coordinates.column(view.y)
    colors, selected = coloring(analysis, view.color_by), np.isin(np.arange(len(x)), view.selected)
    height, width = thumbnail(analysis, 0).shape[:2]
    longest = (12 if len(inside) < 150 else 16) * max(height, width)
    cell = (
        (ranges[0][1] - ranges[0][0]) * width / longest,
        (ranges[1][1] - ranges[1][0]) * height / longest * SCATTER_SIZE[0] / SCATTER_SIZE[1],
    )
    # In a seeded order, or the first class would claim every place; and none that the frame would cut.
    order = np.random.default_rng(0).permutation(inside)
    order = order[np.argsort(~selected[order], kind="stable")]
    for values, (low, high), side in zip((x, y), ranges, cell, strict=True):
        order = order[(values[order] >= low + side / 2) & (values[order] <= high - side / 2)]
    shown = order[thinned(x[order], y[order], cell)] if len(order) else order
    pictures = parts.thumbnails(analysis, shown, 128, progress)
    frames = tuple(INK if selected[one] else colors.colors[colors.groups.codes[one]] for one in shown)
    return Thumbnails(x[shown], y[shown], pictures, frames, cell)


def histogram(analysis: Analysis, view: View) -> Drawing:
    colors, scores = coloring(analysis, view.color_by), analysis.coordinates.column(view.component)
    bins = binning.histogram(scores, colors.groups)
    layers: list[Layer] = [
        Steps(bins.edges, top, colors.colors[code], top - counts if bins.stacked else None)
        for code, counts, top in zip(bins.codes, bins.counts, bins.tops, strict=True)
    ]
    rings, more = selection_rings(analysis, view, scores, np.full(len(scores), 0.02 * bins.tops.max()))
    x = Axis(f"Score on {analysis.coordinates.label(view.component)}")
    y = Axis(f"{analysis.noun.capitalize()}s", (0, 1.05 * float(bins.tops.max())), "whole")
    note = parts.sentences(
        "The bars are stacked" if bins.stacked else "",
        analysis.coordinates.note,
        cluster_note(analysis, colors),
    )
    body = Panels((Plot((*layers, *rings), x, y),))
    return Drawing("histogram", TITLES["histogram"], body, parts.legend_of(colors, more=more), note=note)
