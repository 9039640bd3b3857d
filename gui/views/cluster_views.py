"""Each cluster's mean picture and class make-up."""

from PySide6.QtCore import QPointF

from engine.analysis import clusters, shapes
from engine.analysis.tiling import sample_tiles
from engine.analysis.view import View
from engine.figures.drawing import sentences
from engine.pipeline.result import Analysis
from gui.canvas.tile_grid import TileGrid
from gui.linked.sample_list import SampleList
from gui.session.shown import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import Caption


class MakeUpView(Panel):
    title = "Class make-up"
    help = "How many samples of each class are in each cluster. Click a bar to select its cluster."
    tool, figure_name, table_name = clusters.TOOL, "cluster_classes", "cluster_classes"

    def build(self) -> None:
        super().build()
        self.plot = self.chart.canvas
        self.plot.box.clicked.connect(self._click)

    def follow(self, analysis: Analysis, view: View) -> None:
        if not analysis.has_classes:
            self.say("With classes, this shows how they fall into the clusters.")

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        bar = min(max(round(self.plot.frame().data(point)[0]), 1), len(self.result))
        self.select(self.result[bar - 1].members, keys)


class ClustersView(Panel):
    title = "Cluster means"
    help = "The mean of each cluster, its size and its commonest classes. Click one to select its samples."
    tool, figure_name = clusters.TOOL, "cluster_means"

    def build(self) -> None:
        self.tiles, self.note = TileGrid(self.title, 104, lines=4), Caption()
        self.members = SampleList(self.state, "The selected samples", 52)
        self.tiles.chosen.connect(self._choose)
        self.arrange((self.tiles, 2), self.note, (self.members, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        selected, listed = view.selection.samples, self.members.order
        self.tiles.show_tiles(clusters.cluster_tiles(analysis, view, self.result))
        chosen = (
            f"{analysis.counted(len(selected))} selected"
            if len(selected)
            else "Click a cluster to see its members"
        )
        self.note.say(sentences(clusters.largest_note(analysis, self.result), chosen))
        # Picking among the members that are listed must not shrink the list to that one.
        picking = (
            self.members.hasFocus() and view.selection.current in listed and listed.max() < len(analysis)
        )
        self.members.show_tiles(sample_tiles(analysis, view, listed if picking else selected))

    def _choose(self, index: int, keys: Modifiers) -> None:
        self.tiles.set_current(index)
        self.select(self.result[index].members, keys)


class ShapesView(Panel):
    title = "Mean shapes"
    help = "The outline of each class's mean silhouette. Export it for the outlines' coordinates."
    tool, figure_name, table_name, optional = shapes.TOOL, "mean_shapes", "mean_shapes", True
