"""New samples on an existing basis: their figures and their table. `placing` has the numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from engine.analysis import anomaly_maps
from engine.analysis.components.scatter import SCORE_TITLES, scatter_with, score_block
from engine.analysis.new_samples.calibration import limits_of
from engine.analysis.new_samples.transform import Projected, project
from engine.analysis.options import View
from engine.analysis.plotting.coloring import coloring
from engine.analysis.plotting.thumbnails import (
    in_rows,
    picture_tile,
    sample_tiles,
    sheet_drawing,
    short_name,
    thumbnail,
)
from engine.analysis.reconstruction import compared, detail, differences
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array
from engine.core.outputs import Block
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import aspect_of, sentences
from engine.methods.permutation import p_text
from engine.pipeline.result import Analysis

TOOL = Tool(
    lambda analysis, view, progress: project(
        analysis, view.new_source, limits_of(analysis, progress), progress, view.false_alarms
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


def new_places(view: View, new: Projected) -> Array:
    """(2, n) the new samples' x and y in the scatter."""
    count = new.points.shape[1]
    return np.stack(
        [new.points[:, axis] if axis < count else np.zeros(len(new)) for axis in (view.x, view.y)]
    )


def _colors(analysis: Analysis, view: View, new: Projected) -> tuple[str, ...]:
    """Of the predicted classes, but only while the known samples have those too."""
    count = len(new.predicted.names)
    by_class = coloring(analysis, view.color_by).title == "Class"
    return (*(palette.colors(count)[:-1] if by_class else (d.INK,) * count), d.INK)


@TOOL.figure("scatter", "New samples in the projection")
def projected_scatter(analysis: Analysis, view: View, new: Projected) -> d.Drawing:
    (x, y), codes, odd = new_places(view, new), new.predicted.codes, new.unusual
    colors = _colors(analysis, view, new)
    marks = [d.Marks(x[codes == code], y[codes == code], "star", colors[code]) for code in np.unique(codes)]
    entries = [d.Entry(f"New ({len(new):,})", d.INK, "star")]
    entries += [d.Entry(f"Unusual ({odd.sum():,})", d.INK, "cross")] * bool(odd.any())
    drawing = scatter_with(analysis, view, [*marks, d.Marks(x[odd], y[odd], "cross")], entries)
    return replace(
        drawing,
        note=sentences("Stars have their predicted class's colour" * (colors[0] != d.INK), drawing.note),
    )


def new_tiles(analysis: Analysis, view: View, new: Projected) -> d.Tiles:
    colors = _colors(analysis, view, new)

    def tile(index: int) -> d.Tile:
        file, predicted, p = new.dataset.files[index], new.predicted.name_of(index), new.verdicts.p[index]
        flag = ("⚠ " * bool(new.unusual[index])) + ("" if new.verdicts.caveat else p_text(p))
        return d.Tile(
            partial(thumbnail, analysis, index, new.pictures),
            tuple(filter(None, (short_name(file), predicted, flag.strip()))),
            colors[new.predicted.codes[index]].replace(d.INK, ""),
            selected=index == view.new_sample,
            help=f"{file}\n{new.verdicts.reason(index)}",
        )

    return d.Tiles(len(new), tile, aspect_of(new.pictures.shape), (new,), (view.new_sample, colors))


def nearest_tiles(analysis: Analysis, view: View, new: Projected, index: int) -> d.Tiles:
    near, distances = new.nearest[index], new.distances[index]
    return sample_tiles(
        analysis,
        view,
        near,
        lambda at: [analysis.classes.name_of(near[at]), f"{distances[at]:.3g}"],
        distances,
    )


def _maps(new: Projected, shown: Sequence[int]) -> list[d.Tile]:
    return anomaly_maps.map_tiles(new.analysis, shown, new=(new.pictures, new.samples, new.patches))


def new_detail(new: Projected, index: int) -> d.Drawing:
    """One new sample beside its reconstruction or, for the network, its map."""
    if new.analysis.pictures_only:
        return anomaly_maps.detail(
            new.analysis, thumbnail(new.analysis, index, new.pictures), _maps(new, [index])
        )
    return detail(new.analysis, new.reconstruct(index))


def flags_text(new: Projected) -> str:
    found = new.verdicts
    flagged = int(found.unusual.sum())
    return found.caveat or (
        f"{flagged:,} of {len(new):,} {'is' if flagged == 1 else 'are'} "
        f"flagged (⚠), against {found.known:,} held-out "
        f"known samples. About {100 * found.rate:g}% of ordinary ones would be."
    )


@TOOL.figure("reconstruction", "New samples")
def projected_reconstructions(analysis: Analysis, view: View, new: Projected) -> d.Drawing:
    """Shows the chosen new sample or, without one, a few with the unusual ones first."""
    shown = (
        np.lexsort((new.verdicts.p, ~new.unusual))[: view.tiles or 8].tolist()
        if view.new_sample is None
        else [view.new_sample]
    )
    results, tiles = (
        [new.reconstruct(index) for index in shown],
        new_tiles(analysis, own := View(color_by=view.color_by), new).at(shown),
    )
    some = f"{len(shown)} of {len(new):,} new {analysis.noun}s" if len(shown) < len(new) else ""
    if not analysis.has_pictures:
        return compared(
            analysis,
            results,
            [", ".join(tile.caption) for tile in tiles],
            view,
            note=sentences(some, flags_text(new)),
        )
    rows: dict[str, Sequence[d.Tile]] = {"New": tiles}
    bar: d.ColorBar | None = None
    if analysis.pictorial:
        rebuilt = [picture_tile(analysis, one.rebuilt, *one.captions(view)) for one in results]
        rows[f"k = {analysis.k_text}"] = rebuilt
        rows["Difference"], bar = differences(analysis, np.stack([one.difference for one in results]))
    elif maps := _maps(new, shown):
        rows["Not explained"], bar = maps, anomaly_maps.BAR
    rows["Nearest"] = [nearest_tiles(analysis, own, new, index).tile(0) for index in shown]
    sheet = in_rows(list(rows.values()), list(rows), wraps=True)
    key = "Below each new image is its predicted class" * analysis.has_classes
    return sheet_drawing(
        analysis, sheet, some, key, flags_text(new), "Below the nearest is its distance", color_bar=bar
    )


@TOOL.table("scores", "file,predicted,nearest,distance,residual,t2,unusual", SCORE_TITLES + "(,p,reason)?")
def projected_table(analysis: Analysis, view: View, new: Projected) -> Columns:
    return (
        new.dataset.files,
        new.predicted.texts(),
        analysis.files(new.nearest[:, 0]),
        np.column_stack([new.distances[:, 0], new.residuals, new.t2]),
        [("true" if flag else "false") * new.verdicts.judged for flag in new.unusual.tolist()],
        score_block(analysis, new.points),
        Block(["p"], new.verdicts.p),
        Block(["reason"], [new.verdicts.reason(index) for index in range(len(new))]),
    )
