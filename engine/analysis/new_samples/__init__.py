"""Figures and a table for new samples that are projected onto an existing basis.

`transform.py` computes the numbers.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from engine.analysis import anomaly_maps
from engine.analysis.components.scatter import SCORE_HEADER_PATTERN, draw_scatter, score_block
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import ProjectedSamples, project
from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.plotting.thumbnails import (
    arrange_in_rows,
    sample_tiles,
    sheet_drawing,
    short_name,
    thumbnail,
    values_tile,
)
from engine.analysis.reconstruction import difference_tiles, draw_one_reconstruction, draw_reconstructions
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import aspect_ratio, join_sentences
from engine.methods.permutation import format_p_value
from engine.pipeline.result import Analysis

TOOL = Tool(
    lambda analysis, view, progress: project(
        analysis, view.new_source, get_calibration(analysis, progress), progress, view.false_alarms
    ),
    lambda analysis, view: (
        view.new_source,
        analysis.coordinates,
        analysis.k,
        analysis.skipped,
        analysis.classes,
        view.false_alarms,
    ),
    "Projecting…",
    name="new_samples",
)


def new_positions(view: View, new: ProjectedSamples) -> Array:
    """Return the new samples' x and y in the scatter plot, shape (2, n)."""
    count = new.points.shape[1]
    return np.stack(
        [new.points[:, axis] if axis < count else np.zeros(len(new)) for axis in (view.x, view.y)]
    )


def _colors(analysis: Analysis, view: View, new: ProjectedSamples) -> tuple[str, ...]:
    """Return a colour for each predicted class.

    If the plot is not coloured by class, every colour is `INK`.
    """
    count = len(new.predicted.names)
    by_class = choose_coloring(analysis, view.color_by).title == "Class"
    return (*(palette.colors(count)[:-1] if by_class else (d.INK,) * count), d.INK)


@TOOL.figure("scatter", "New samples in the projection")
def projected_scatter(analysis: Analysis, view: View, new: ProjectedSamples) -> d.Drawing:
    x, y = new_positions(view, new)
    codes, unusual = new.predicted.codes, new.unusual
    colors = _colors(analysis, view, new)
    marks = [d.Marks(x[codes == code], y[codes == code], "star", colors[code]) for code in np.unique(codes)]
    entries = [d.LegendEntry(f"New ({len(new):,})", d.INK, "star")]
    if unusual.any():
        entries.append(d.LegendEntry(f"Unusual ({unusual.sum():,})", d.INK, "cross"))
    drawing = draw_scatter(analysis, view, [*marks, d.Marks(x[unusual], y[unusual], "cross")], entries)
    color_note = "Stars have their predicted class's colour" if colors[0] != d.INK else ""
    return replace(drawing, note=join_sentences(color_note, drawing.note))


def new_tiles(analysis: Analysis, view: View, new: ProjectedSamples) -> d.Tiles:
    colors = _colors(analysis, view, new)

    def tile(index: int) -> d.Tile:
        file, predicted, p = new.dataset.files[index], new.predicted.text_at(index), new.novelty.p[index]
        flag = ("⚠ " if new.unusual[index] else "") + ("" if new.novelty.caveat else format_p_value(p))
        return d.Tile(
            partial(thumbnail, analysis, index, new.images),
            tuple(filter(None, (short_name(file), predicted, flag.strip()))),
            colors[new.predicted.codes[index]].replace(d.INK, ""),
            selected=index == view.new_sample,
            help=f"{file}\n{new.novelty.reason(index)}",
        )

    return d.Tiles(len(new), tile, aspect_ratio(new.images.shape), (new,), (view.new_sample, colors))


def nearest_tiles(analysis: Analysis, view: View, new: ProjectedSamples, index: int) -> d.Tiles:
    """Return tiles of the known samples that are nearest to one new sample."""
    near, distances = new.nearest[index], new.distances[index]
    return sample_tiles(
        analysis,
        view,
        near,
        lambda rank: [analysis.classes.text_at(near[rank]), f"{distances[rank]:.3g}"],
        distances,
    )


def _map_tiles(new: ProjectedSamples, shown: Sequence[int]) -> list[d.Tile]:
    return anomaly_maps.anomaly_map_tiles(new.analysis, shown, new=(new.images, new.inputs, new.patches))


def new_detail(new: ProjectedSamples, index: int) -> d.Drawing:
    """Draw one new sample beside its reconstruction. With network features, show its anomaly map instead."""
    if new.analysis.is_embedding:
        return anomaly_maps.draw_image_with_map(
            new.analysis, thumbnail(new.analysis, index, new.images), _map_tiles(new, [index])
        )
    return draw_one_reconstruction(new.analysis, new.reconstruct(index))


def flags_text(new: ProjectedSamples) -> str:
    """Say how many new samples are flagged as unusual, or why that cannot be judged."""
    found = new.novelty
    flagged = int(found.unusual.sum())
    return found.caveat or (
        f"{flagged:,} of {len(new):,} {'is' if flagged == 1 else 'are'} "
        f"flagged (⚠), against {found.held_out_count:,} held-out "
        f"known samples. About {100 * found.rate:g}% of ordinary ones would be."
    )


@TOOL.figure("reconstruction", "New samples")
def projected_reconstructions(analysis: Analysis, view: View, new: ProjectedSamples) -> d.Drawing:
    """Draw the chosen new sample. If none is chosen, draw a few new samples, the unusual ones first."""
    shown = (
        np.lexsort((new.novelty.p, ~new.unusual))[: view.tiles or 8].tolist()
        if view.new_sample is None
        else [view.new_sample]
    )
    results = [new.reconstruct(index) for index in shown]
    plain_view = View(color_by=view.color_by)
    tiles = new_tiles(analysis, plain_view, new).at(shown)
    count_note = f"{len(shown)} of {len(new):,} new {analysis.noun}s" if len(shown) < len(new) else ""
    if not analysis.has_images:
        return draw_reconstructions(
            analysis,
            results,
            [", ".join(tile.caption) for tile in tiles],
            view,
            note=join_sentences(count_note, flags_text(new)),
        )
    rows: dict[str, Sequence[d.Tile]] = {"New": tiles}
    bar: d.ColorBar | None = None
    if analysis.components_are_images:
        rebuilt = [values_tile(analysis, result.rebuilt, *result.captions(view)) for result in results]
        rows[f"k = {analysis.k_text}"] = rebuilt
        rows["Difference"], bar = difference_tiles(
            analysis, np.stack([result.difference for result in results])
        )
    elif maps := _map_tiles(new, shown):
        rows["Not explained"], bar = maps, anomaly_maps.ANOMALY_COLOR_BAR
    rows["Nearest"] = [nearest_tiles(analysis, plain_view, new, index).tile(0) for index in shown]
    sheet = arrange_in_rows(list(rows.values()), list(rows), wraps=True)
    key = "Below each new image is its predicted class" if analysis.has_classes else ""
    return sheet_drawing(
        analysis, sheet, count_note, key, flags_text(new), "Below the nearest is its distance", color_bar=bar
    )


@TOOL.table(
    "scores", "file,predicted,nearest,distance,residual,t2,unusual", SCORE_HEADER_PATTERN + "(,p,reason)?"
)
def projected_table(analysis: Analysis, view: View, new: ProjectedSamples) -> TableColumns:
    return (
        new.dataset.files,
        new.predicted.texts(),
        analysis.files(new.nearest[:, 0]),
        np.column_stack([new.distances[:, 0], new.residuals, new.t2]),
        [str(flag).lower() if new.novelty.can_judge else "" for flag in new.unusual.tolist()],
        score_block(analysis, new.points),
        ColumnBlock(["p"], new.novelty.p),
        ColumnBlock(["reason"], [new.novelty.reason(index) for index in range(len(new))]),
    )
