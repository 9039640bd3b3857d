"""Each cluster's mean picture and class make-up."""

from functools import partial

from engine.analysis.neighbours import ClusterSummary, cluster_summaries
from engine.display import palette
from engine.display.samples import show
from engine.result import Analysis
from gui.selection import Modifiers, Selection
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Caption
from gui.widgets.sample_tiles import SampleTiles, aspect_of
from gui.widgets.tiles import Tile, Tiles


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
        if analysis.clustering is None:
            self.say("The clusters' means will appear once there is a tree.")
            return
        key, selection = (analysis.clustering, analysis.classes), self.state.selection
        summaries = self.need(
            "cluster means", key, partial(cluster_summaries, analysis), "Averaging the clusters…"
        )
        if summaries:
            self._summaries, tile = summaries, partial(_tile, analysis, summaries, selection)
            self.tiles.show_tiles(
                len(summaries), tile, aspect_of(analysis.samples.shape), self.differs("means", *key)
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
        return None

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
        f"{name or '(none)'} {count / size:.0%}" for name, count in cluster.classes if analysis.has_classes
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
