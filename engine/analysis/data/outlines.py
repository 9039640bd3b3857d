"""The outline of each object, drawn on its image. The outlines most likely to be wrong come first."""

from dataclasses import replace
from functools import partial

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import sample_tiles, sheet_drawing, truncation_note
from engine.analysis.tool import TableColumns, tool_without_computation
from engine.core.dataset import Array
from engine.features.objects.specimens import DOUBT_HELP, DOUBTS
from engine.features.samples import Samples
from engine.features.warping import map_onto_box, warp_image
from engine.figures import drawing as d
from engine.figures.overlays import draw_outline
from engine.pipeline.result import Analysis
from engine.sources.originals import compute_covered_box

MAX_DRAWN_OUTLINES = 32

TOOL = tool_without_computation(lambda analysis: analysis.specimens is not None, name="outlines")


def rank_by_doubt(analysis: Analysis) -> tuple[Array, Array, Array]:
    """Sort the samples so that the outlines most likely to be wrong come first.

    DOUBTS lists the possible problems, and each outline has a score for each problem. Return three arrays:
    the sorted samples, the highest score of each sample, and the index in DOUBTS of the problem with that
    score.
    """
    assert analysis.specimens is not None
    doubts = analysis.specimens.doubts[analysis.rows]
    order = np.argsort(-doubts.max(axis=1), kind="stable")
    return order, doubts.max(axis=1)[order], doubts.argmax(axis=1)[order]


def render_outline(analysis: Analysis, sample: int) -> Array:
    """Draw the object's outline on the original image. The result is (H, W, 3) uint8."""
    specimens = analysis.specimens
    row = analysis.rows[sample]
    (height, width) = analysis.dataset.shape[:2]
    assert specimens is not None
    to_source = map_onto_box(
        compute_covered_box(specimens.own[row], (height, width), analysis.settings.fit), (width, height)
    )
    to_posed = np.linalg.solve(specimens.maps[row], to_source)
    silhouette = specimens.silhouettes[row, ..., None] / np.float32(255)
    cover = warp_image(silhouette, (0, 0, width, height), to_posed, (width, height))[..., 0]
    return draw_outline(analysis.contrast.to_rgb(Samples(analysis.dataset.pixels).images([row])[0]), cover)


def outline_tiles(analysis: Analysis, view: View) -> d.Tiles:
    order, doubts, causes = rank_by_doubt(analysis)
    tiles = sample_tiles(
        analysis, view, order, lambda index: [f"⚠ {DOUBTS[causes[index]]}"] if doubts[index] >= 1 else []
    )

    def tile(position: int) -> d.Tile:
        base_tile = tiles.tile(position)
        explanation = f"\n{DOUBT_HELP[causes[position]]}" if doubts[position] >= 1 else ""
        return replace(
            base_tile,
            image=partial(render_outline, analysis, int(order[position])),
            help=base_tile.help + explanation,
        )

    return replace(tiles, tile=tile, image_key=(analysis.specimens, analysis.contrast, analysis.rows))


def summarise_outlines(analysis: Analysis) -> str:
    assert analysis.specimens is not None
    doubtful = int((rank_by_doubt(analysis)[1] >= 1).sum())
    empty = int((~analysis.specimens.has_object).sum())
    text = f"{doubtful:,} of {len(analysis):,} outlines {'is' if doubtful == 1 else 'are'} doubtful"
    text = (
        f"{text} (⚠); the least certain come first." if doubtful else "The least certain outlines come first."
    )
    if empty:
        text += f" Left out, as no object was found: {analysis.format_count(empty)}."
    return text


@TOOL.figure("outlines", "Outlines")
def outlines_figure(analysis: Analysis, view: View, _: None) -> d.Drawing:
    tiles = outline_tiles(analysis, view).first(view.tiles or MAX_DRAWN_OUTLINES)
    return sheet_drawing(
        analysis,
        d.ContactSheet(tiles),
        summarise_outlines(analysis),
        truncation_note(len(tiles), len(analysis)),
    )


@TOOL.table("outlines", "file,doubt,cause")
def outlines_table(analysis: Analysis, view: View, _: None) -> TableColumns:
    order, doubts, causes = rank_by_doubt(analysis)
    cause_names = [
        DOUBTS[cause] if doubt >= 1 else ""
        for doubt, cause in zip(doubts.tolist(), causes.tolist(), strict=True)
    ]
    return analysis.files(order), doubts, cause_names
