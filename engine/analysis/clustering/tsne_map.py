"""The t-SNE map, which places the samples in two dimensions.

Samples that are neighbours in the first k components stay close on the map.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.components.scatter import draw_scatter
from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE
from engine.analysis.tool import TableColumns, Tool
from engine.core.outputs import ReportPart
from engine.core.progress import Progress
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences
from engine.methods.tsne import MAX_TSNE_SAMPLES, choose_perplexity, embed_with_tsne
from engine.pipeline.coordinates import Coordinates
from engine.pipeline.result import Analysis

MIN_MAP_SAMPLES = 8
CAVEAT = "Only nearness counts: the distances between groups, their sizes and the axes mean nothing"


@dataclass(frozen=True, eq=False)
class TsneMap(Coordinates):
    def label(self, axis: int) -> str:
        return self.name(axis)


def compute_tsne_map(analysis: Analysis, _view: View, progress: Progress) -> TsneMap:
    if len(analysis) < MIN_MAP_SAMPLES:
        return TsneMap(
            np.empty((0, 2)),
            np.empty(0),
            note=f"A map needs at least {analysis.format_count(MIN_MAP_SAMPLES)}.",
        )
    subsample_note = ""
    if len(analysis) > MAX_TSNE_SAMPLES:
        placed = analysis.format_count(MAX_TSNE_SAMPLES)
        subsample_note = f"It places {placed}, and the others stand beside their nearest among those"
    note = join_sentences(f"t-SNE at k = {analysis.k_text}", CAVEAT, subsample_note)
    return TsneMap(
        embed_with_tsne(analysis.scores, progress), analysis.coordinates.shares[:0], "t-SNE ", note
    )


TOOL = Tool(
    compute_tsne_map,
    lambda analysis, view: (analysis.model, analysis.k, analysis.skipped),
    "Making the map…",
    lambda found: "" if len(found.points) else found.note,
    name="tsne_map",
)


@TOOL.figure("map", "Map")
def map_figure(analysis: Analysis, view: View, found: TsneMap) -> d.Drawing:
    zoomed = view.scatter_range if view.map else None
    drawing = draw_scatter(
        analysis, replace(view, x=0, y=1, ellipses=False, scatter_range=zoomed), coordinates=found
    )
    [plot] = drawing.plots
    plot = replace(plot, x=replace(plot.x, kind="bare"), y=replace(plot.y, kind="bare"))
    return replace(drawing, body=d.Panels((plot,), size=SCATTER_SIZE))


@TOOL.table("map", "file,x,y")
def map_table(analysis: Analysis, view: View, found: TsneMap) -> TableColumns:
    return analysis.files()[: len(found.points)], found.points


@TOOL.report_section
def report(analysis: Analysis, view: View, found: TsneMap) -> list[ReportPart]:
    if not len(found.points):
        return [found.note]
    return [
        f"The map is scikit-learn's t-SNE of the Euclidean distances at k = {analysis.k_text}, "
        f"with a perplexity of {choose_perplexity(len(analysis)):.3g} and seed 0. {CAVEAT}."
    ]
