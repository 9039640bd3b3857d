"""Views of each cluster's mean image, classes and members."""

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis.clustering import cluster_summaries
from engine.analysis.data import mean_shapes
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import sample_tiles
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.canvas.tile_grid import TileGrid
from gui.linked.sample_list import SampleList
from gui.session.view_state import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import Caption, Note


class MakeUpView(Panel):
    title = "Make-up"
    help = "How many samples of each colour are in each cluster. Click a bar to select its cluster."
    tool, figure_name, table_name = cluster_summaries.TOOL, "cluster_classes", "cluster_classes"

    def build(self) -> None:
        super().build()
        self.plot = self.chart.canvas
        self.plot.box.clicked.connect(self._click)

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        bar = min(max(round(self.plot.frame().to_data(point)[0]), 1), len(self.result))
        self.select(self.result[bar - 1].members, keys)


class ClustersView(Panel):
    title = "Cluster means"
    help = "The mean of each cluster, its size and its commonest classes. Click one to select its samples."
    tool, figure_name = cluster_summaries.TOOL, "cluster_means"

    def build(self) -> None:
        self.tiles, self.note = TileGrid(self.title, 92, lines=3), Note()
        self.tiles.fills = True
        self.tiles.chosen.connect(self._choose)
        self.arrange((self.tiles, 1), self.note)

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.tiles.show_tiles(cluster_summaries.cluster_tiles(analysis, view, self.result))
        self.note.show_text(join_sentences(cluster_summaries.largest_clusters_note(analysis, self.result)))

    def _choose(self, index: int, keys: Modifiers) -> None:
        self.tiles.set_current(index)
        self.select(self.result[index].members, keys)


class MembersView(Panel):
    title = "Members"
    help = "The selected samples or, with fewer than two, the cluster of the current one."
    tool, figure_name, table_name = cluster_summaries.TOOL, "cluster_means", "cluster_classes"

    def build(self) -> None:
        self.note, self.tiles = Caption(muted=False), SampleList(self.state, self.title, 56)
        self.arrange(self.note, (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        listed, selection = self.tiles.order, view.selection
        # Selecting a sample inside this list must not change the list.
        if not (self.tiles.hasFocus() and selection.current in listed and listed.max() < len(analysis)):
            listed, text = selection.samples, f"{analysis.format_count(len(selection.samples))} selected"
            if len(listed) < 2 and (clustering := analysis.clustering):
                listed = np.flatnonzero(
                    clustering.clusters.codes == clustering.clusters.codes[selection.current]
                )
                name = clustering.clusters.text_at(selection.current)
                text = f"Cluster {name}: {analysis.format_count(len(listed))}"
            self.note.show_text(text)
        self.tiles.show_tiles(sample_tiles(analysis, view, listed))


class ShapesView(Panel):
    title = "Mean shapes"
    help = "The outline of each class's mean silhouette. Export it for the outlines' coordinates."
    tool, figure_name, table_name, optional = mean_shapes.TOOL, "mean_shapes", "mean_shapes", True
