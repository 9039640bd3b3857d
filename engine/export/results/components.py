"""What the components mean, what preparing does, and what lies near."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.components import DEVIATIONS, Editor, Probe, Separation, Sweep
from engine.analysis.distances import DISTANCE_NAMES
from engine.analysis.neighbours import ClusterSummary, Neighbours
from engine.dataset import Array
from engine.display import palette
from engine.display.samples import coloring
from engine.display.view import View
from engine.export.figures import parts, plots
from engine.export.figures.drawing import Axis, Bars, Drawing, Layer, Marks, Panels, Plot, Sheet, Tile
from engine.export.results.tiles import first_of, in_rows, picture_tile, sample_tile, sheet_drawing
from engine.export.spreadsheet import Table
from engine.result import Analysis, rank_text
from engine.samples import Samples

MOST_CLUSTERS = 60


def sweep_figure(
    analysis: Analysis, axis: int, sweep: Sweep, separation: Separation | None = None
) -> Drawing:
    coordinates, scores = analysis.coordinates, analysis.coordinates.column(axis)
    steps = [f"{step:+} SD".replace("-", "−") if step else "Mean" for step in DEVIATIONS]
    rows = [
        [picture_tile(analysis, picture, step) for picture, step in zip(sweep.pictures, steps, strict=True)]
    ]
    for extremes in (sweep.lowest, sweep.highest):
        rows.append([sample_tile(analysis, sample, f"{scores[sample]:+.3g}") for sample in extremes])
    between = ""
    if separation and axis < len(separation.shares):
        between = f"{separation.shares[axis]:.0%} of its variance lies between the classes"
    return sheet_drawing(
        analysis,
        f"component{axis + 1}",
        f"What {coordinates.name(axis)} means",
        in_rows(rows, ("Sweep", "Lowest", "Highest")),
        f"The mean moved along {coordinates.label(axis)}, and the {analysis.noun}s with its extreme scores",
        between,
        coordinates.note,
    )


def separation_table(analysis: Analysis, separation: Separation) -> Table:
    count = len(separation.shares)
    columns = (np.arange(1, count + 1), analysis.coordinates.shares[:count], separation.shares)
    return Table("separation", ("component", "ratio", "between_classes"), columns)


def preparation_figure(analysis: Analysis, samples: Sequence[int]) -> Drawing:
    """Up to ten samples as they were read, above what is analysed."""
    shown, settings = list(samples)[: parts.MOST_REBUILT], analysis.settings
    read = Samples(analysis.dataset.pixels, analysis.rows).pictures(shown)
    after = [sample_tile(analysis, sample) for sample in shown]
    before = [
        picture_tile(analysis, picture, *tile.caption) for picture, tile in zip(read, after, strict=True)
    ]
    shifts = analysis.samples.shifts
    captions = [() if shifts is None else ("moved {1:+}, {0:+}".format(*shifts[sample]),) for sample in shown]
    after = [Tile(tile.picture, caption) for tile, caption in zip(after, captions, strict=True)]
    return sheet_drawing(
        analysis,
        "preparation",
        "Before and after preparing",
        in_rows([before, after], ("Before", "After")),
        "Brightness and contrast are evened out" if settings.normalize else "",
        "Each image is moved into register, by pixels to the right and down" if settings.align else "",
        f"Only the region {settings.region} is analysed" if settings.region else "",
    )


def neighbours_figure(analysis: Analysis, sample: int, found: Neighbours) -> Drawing:
    own = sample_tile(analysis, sample, analysis.classes.name_of(sample))
    tiles = [Tile(own.picture, own.caption, own.color, selected=True)]
    for other, distance in zip(found.samples, found.distances, strict=True):
        tiles.append(sample_tile(analysis, other, analysis.classes.name_of(other), f"{distance:.3g}"))
    measure = f"{DISTANCE_NAMES[analysis.settings.distance]} at k = {rank_text(analysis.k)}"
    note = f"The framed {analysis.noun} and its nearest neighbours, each with its {measure}"
    sheet = Sheet(tuple(tiles), min(len(tiles), 5) if len(tiles) <= 10 else None)
    return sheet_drawing(analysis, "neighbours", "Nearest neighbours", sheet, note)


def neighbours_table(analysis: Analysis, found: Neighbours) -> Table:
    columns = (analysis.files(found.samples), analysis.classes.take(found.samples).texts(), found.distances)
    return Table("neighbours", ("file", "class", "distance"), columns)


def cluster_means_figure(analysis: Analysis, summaries: Sequence[ClusterSummary]) -> Drawing:
    tiles, colors = [], palette.colors(analysis.clustering.count if analysis.clustering else 0, True)
    for summary in summaries[:MOST_CLUSTERS]:
        size, classes = len(summary.members), summary.classes[:2] if analysis.has_classes else ()
        caption = (
            f"{summary.name}: {analysis.counted(size)}",
            *(f"{n / size:.0%} {name or '(none)'}" for name, n in classes),
        )
        tiles.append(
            Tile(picture_tile(analysis, summary.mean).picture, caption, colors[int(summary.name) - 1])
        )
    what = "Each cluster's mean" + (", with its commonest classes" if analysis.has_classes else "")
    notes = (first_of(len(tiles), len(summaries)), what, _tree_note(analysis))
    return sheet_drawing(analysis, "cluster_means", "Cluster means", Sheet(tuple(tiles)), *notes)


def make_up_figure(analysis: Analysis, summaries: Sequence[ClusterSummary]) -> Drawing:
    colors, shown = coloring(analysis, "class"), summaries[:MOST_CLUSTERS]
    sizes = len(colors.groups.names) + 1
    counts = np.array([np.bincount(colors.groups.codes[one.members] + 1, minlength=sizes) for one in shown])
    counts = counts.reshape(-1, sizes).T
    places, below = np.arange(1, len(shown) + 1), np.cumsum(counts, axis=0) - counts
    present = np.flatnonzero(counts.any(axis=1))
    layers: list[Layer] = [Bars(places, counts[row], colors.colors[row - 1], below[row]) for row in present]
    x = Axis("Cluster", (0.4, len(shown) + 0.6), "whole", tuple(enumerate((one.name for one in shown), 1)))
    y = Axis(f"{analysis.noun.capitalize()}s", (0, 1.05 * float(counts.sum(axis=0).max(initial=1))), "whole")
    note = parts.sentences(first_of(len(shown), len(summaries)), _tree_note(analysis))
    body = Panels((Plot(tuple(layers), x, y),))
    return Drawing("cluster_classes", "What each cluster holds", body, parts.legend_of(colors), note=note)


def make_up_table(summaries: Sequence[ClusterSummary]) -> Table:
    rows = [(summary.name, name, count) for summary in summaries for name, count in summary.classes]
    columns = ([row[0] for row in rows], [row[1] for row in rows], np.array([row[2] for row in rows], int))
    return Table("cluster_classes", ("cluster", "class", "count"), columns)


def _tree_note(analysis: Analysis) -> str:
    return analysis.clustering.tree.description if analysis.clustering else "There is no tree"


def edited_figure(editor: Editor, scores: Array) -> Drawing:
    """The sample, its reconstruction, the picture with these scores, and the other one nearest to that."""
    analysis, sample, count = editor.analysis, editor.sample, len(scores)
    points = analysis.coordinates.points[:, : max(count, analysis.k[-1])]
    squares = np.square(points - np.r_[scores, points[sample, count:]]).sum(axis=1)
    squares[sample] = np.inf
    tiles = [
        sample_tile(analysis, sample, "original"),
        picture_tile(analysis, editor.picture(editor.scores), f"k = {rank_text(analysis.k)}"),
        picture_tile(analysis, editor.picture(scores), "Edited"),
        sample_tile(analysis, int(squares.argmin()), "nearest other"),
    ]
    changes = ", ".join(
        f"{analysis.coordinates.name(axis)} from {old:.3g} to {new:.3g}"
        for axis, (old, new) in enumerate(zip(editor.scores, scores, strict=True))
        if not np.isclose(old, new, 0, 1e-3 * editor.deviations[axis])
    )
    return sheet_drawing(
        analysis, "edited", "Edited scores", in_rows([tiles]), changes or "No score is changed"
    )


def probe_figure(analysis: Analysis, view: View, point: tuple[float, float], probe: Probe) -> Drawing:
    tiles = [
        picture_tile(analysis, probe.picture, "The model's"),
        sample_tile(analysis, probe.nearest, "nearest"),
    ]
    where = " and ".join(
        f"{analysis.coordinates.name(axis)} = {value:.3g}"
        for axis, value in zip((view.x, view.y), point, strict=True)
    )
    note = f"What the model makes at {where}, with every other score at zero, and the nearest {analysis.noun}"
    return sheet_drawing(analysis, "probe", "Probe", in_rows([tiles]), note)


def probe_scatter(analysis: Analysis, view: View, point: tuple[float, float]) -> Drawing:
    drawing = plots.scatter(analysis, view)
    assert isinstance(drawing.body, Panels)
    (plot,), mark = (
        drawing.body.plots,
        Marks(np.array(point[:1]), np.array(point[1:]), "star", palette.MARKER),
    )
    body = replace(drawing.body, plots=(replace(plot, layers=(*plot.layers, mark)),))
    return replace(drawing, body=body, note=parts.sentences("The star is the probe", drawing.note))


def region_figure(analysis: Analysis, mean: Array) -> Drawing:
    """`mean` is the whole mean image, (H, W, 3) uint8."""
    mask, region = analysis.samples.mask, analysis.settings.region
    picture = mean if mask is None else np.where(mask[..., None], mean, mean // 3)
    note = f"The mean image, dimmed outside the region {region}" if region else "The mean image"
    return sheet_drawing(analysis, "region", "Region", in_rows([[Tile(picture)]]), note)
