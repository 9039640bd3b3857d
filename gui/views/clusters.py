"""Each cluster's mean picture and class make-up."""

from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from engine.analysis.neighbours import ClusterSummary, cluster_summaries
from engine.display import palette
from engine.display.samples import coloring, show
from engine.export.results.components import cluster_means_figure, make_up_figure, make_up_table
from engine.result import Analysis
from gui.selection import Modifiers, Selection
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption, row
from gui.widgets.legend import Legend
from gui.widgets.plot import Frame, Plot
from gui.widgets.sample_tiles import SampleTiles, aspect_of
from gui.widgets.tiles import Tile, Tiles


def _summaries(panel: Panel, analysis: Analysis) -> tuple[ClusterSummary, ...] | None:
    if analysis.clustering is None:
        panel.say("The clusters will appear here once there is a tree.")
        return None
    key = analysis.clustering, analysis.classes
    return panel.need("cluster means", key, partial(cluster_summaries, analysis), "Averaging the clusters…")


class MakeUpView(Panel):
    title = "Class make-up"
    help = "How many samples of each class are in each cluster. Click a bar to select its cluster."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.legend = Plot(self.title), Legend(state)
        self._bars = self.plot.layer()
        self._summaries: tuple[ClusterSummary, ...] = ()
        self.plot.whole_numbers("left")
        self.plot.box.clicked.connect(self._click)
        self.arrange(row((self.plot, 1), self.legend))

    def redraw(self, analysis: Analysis) -> None:
        if not analysis.has_classes:
            self.say("With classes, this shows how they fall into the clusters.")
        elif (summaries := _summaries(self, analysis)) and self.differs(
            "bars", analysis.clustering, analysis.classes
        ):
            self._summaries, colors = summaries, coloring(analysis, "class")
            self.legend.show_coloring(colors)
            self.plot.name_axes("Cluster", f"{analysis.noun.capitalize()}s")
            self.plot.name_places("bottom", enumerate(cluster.name for cluster in summaries))
            self.plot.show_range(
                (-0.6, len(summaries) - 0.4), (0, 1.05 * max(len(c.members) for c in summaries))
            )
            self._bars.draw(
                partial(
                    _draw_bars, summaries, dict(zip((*colors.groups.names, ""), colors.colors, strict=True))
                )
            )

    def figure(self, analysis: Analysis) -> Figure | None:
        return Figure(
            "make_up",
            partial(make_up_figure, analysis, self._summaries),
            partial(make_up_table, self._summaries),
        )

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        bar = min(max(round(self.plot.frame().data(point)[0]), 0), len(self._summaries) - 1)
        self.state.select(self._summaries[bar].members, keys)


def _draw_bars(
    summaries: tuple[ClusterSummary, ...], inks: dict[str, str], painter: QPainter, frame: Frame
) -> None:
    for place, cluster in enumerate(summaries):
        bottom = 0
        for name, count in cluster.classes:
            corners = (
                QPointF(frame.x(place - 0.4), frame.y(bottom + count)),
                QPointF(frame.x(place + 0.4), frame.y(bottom)),
            )
            painter.fillRect(QRectF(*corners), QColor(inks[name]))
            bottom += count


class ClustersView(Panel):
    title = "Cluster means"
    help = "The mean of each cluster, its size and its commonest classes. Click one to select its samples."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.tiles, self.members = (
            Tiles(self.title, 104, lines=4),
            SampleTiles(state, "The selected samples", 52),
        )
        self.note = Caption()
        self._summaries: tuple[ClusterSummary, ...] = ()
        self.tiles.chosen.connect(self._choose)
        self.arrange((self.tiles, 2), self.note, (self.members, 1))

    def redraw(self, analysis: Analysis) -> None:
        summaries, selection = _summaries(self, analysis), self.state.selection
        if summaries and analysis.clustering:
            self._summaries, tile = summaries, partial(_tile, analysis, summaries, selection)
            self.tiles.show_tiles(
                len(summaries),
                tile,
                aspect_of(analysis.samples.shape),
                self.differs("means", analysis.clustering),
            )
            some = (
                f"The {len(summaries)} largest clusters. "
                if len(summaries) < analysis.clustering.count
                else ""
            )
            chosen = (
                f"{analysis.counted(len(selection.samples))} selected"
                if len(selection.samples)
                else "Click a cluster to see its members."
            )
            self.note.say(some + chosen)
            # Picking among the members that are listed must not shrink the list to that one.
            if self.differs("members", selection) and not (
                self.members.hasFocus() and selection.current in self.members.order
            ):
                self._members = selection.samples
            self.members.show_samples(analysis, self._members)

    def figure(self, analysis: Analysis) -> Figure | None:
        return Figure("cluster_means", partial(cluster_means_figure, analysis, self._summaries))

    def _choose(self, index: int, keys: Modifiers) -> None:
        self.tiles.set_current(index)
        self.state.select(self._summaries[index].members, keys)


def _tile(
    analysis: Analysis, summaries: tuple[ClusterSummary, ...], selection: Selection, index: int
) -> Tile:
    assert analysis.clustering is not None
    cluster = summaries[index]
    size = len(cluster.members)
    shares = [
        f"{name or '(none)'}: {count / size:.0%}" for name, count in cluster.classes if analysis.has_classes
    ]
    counts = "".join(
        f"\n{name or '(none)'}: {count:,}" for name, count in cluster.classes[:15] if analysis.has_classes
    )
    return Tile(
        key=index,
        picture=partial(show, analysis, cluster.mean),
        lines=(f"Cluster {cluster.name} ({size:,})", *shares[:3]),
        color=palette.colors(analysis.clustering.count, clusters=True)[int(cluster.name) - 1],
        help=f"Cluster {cluster.name}: {analysis.counted(size)}{counts}",
        selected=bool(selection.mask[cluster.members].all()),
    )
