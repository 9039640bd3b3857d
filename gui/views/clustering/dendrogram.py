"""The dendrogram view. The user drags a line to cut the tree into clusters."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis.clustering import dendrogram
from engine.analysis.options import View
from engine.methods.clustering.tree import Tree
from engine.pipeline.result import Analysis
from engine.settings import linkages_for
from gui.glossary import explain
from gui.keys import with_platform_keys
from gui.linked.choices import DistanceChoice
from gui.linked.hover import HoverCard
from gui.session.view_state import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import Choice, NumberBox, icon_button, row


class DendrogramView(Panel):
    title = "Dendrogram"
    help = (
        f"{explain('Dendrogram')}\n\nDrag the dashed line to cut it, and click a branch to select "
        "its samples. "
        "The strip under the leaves shows their classes. "
        "The wheel zooms, and thumbnails appear once there is room."
    )
    empty = "This tree will show which images are alike, and cut them into clusters."
    tool, figure_name = dendrogram.TOOL, "dendrogram"
    result: dendrogram.Dendrogram

    def build(self) -> None:
        state, self.plot = self.state, self.new_chart(legend=False, zoom=(True, False)).canvas
        self.card, self.distance = HoverCard(self.plot), DistanceChoice(state)
        self.linkage = Choice("Linkage", lambda name: state.apply(linkage=name), explain("Linkage"))
        self.clusters = NumberBox(
            "Clusters", lambda count: state.apply(clusters=count), "The number of clusters"
        )
        self.fit = icon_button(
            "fit", with_platform_keys("Show the whole tree (Home)"), lambda: self.look(tree_range=None)
        )
        self.plot.dragged.connect(
            lambda _, height: state.apply(clusters=self._tree.count_clusters_at(height))
        )
        self.plot.refit.connect(self.fit.click)
        self.plot.stepped.connect(self._step)
        self.plot.hovered.connect(self._hover)
        self.plot.box.clicked.connect(self._click)
        self.plot.zoomed.connect(
            lambda x, _: self.look(tree_range=x if x[1] - x[0] < self._tree.n_leaves - 1e-6 else None)
        )
        self.arrange(row(self.linkage, self.distance, self.clusters, None, self.fit), (self.chart, 1))

    @property
    def _tree(self) -> Tree:
        return self.result.clustering.tree

    def follow(self, analysis: Analysis, view: View) -> None:
        settings = self.state.settings
        self.linkage.set_items(
            [(name, name.capitalize()) for name in linkages_for(settings.distance)], settings.linkage
        )
        self.distance.follow(settings)
        if analysis.settings.linkage == "none":
            default = linkages_for(analysis.settings.distance)[0]
            self.say("Clustering is off.", "Build the Tree", partial(self.state.apply, linkage=default))
        elif analysis.clustering is None and self.state.tree_problem:
            self.say(self.state.tree_problem, "Build the Tree", self.state.build_tree)
        elif analysis.clustering is None:
            self.say("Building the tree…")

    def redraw(self, analysis: Analysis, view: View) -> None:
        assert analysis.clustering is not None
        leaves = self._tree.n_leaves
        self.clusters.set_range_and_value(
            min(self.state.settings.clusters or analysis.clustering.count, leaves), leaves
        )
        noun = " cluster" if self.clusters.value() == 1 else " clusters"
        self.clusters.setSuffix(noun if self.distance.isHidden() else "")
        self.fit.setEnabled(view.tree_range is not None)
        self.plot.box.setLimits(xMin=0, xMax=leaves, minXRange=min(3, leaves))
        super().redraw(analysis, view)

    def node_at(self, point: QPointF) -> int | None:
        """Return the tree node at a point, or None if no branch is near.

        A point below the tree gives the leaf above that point.
        """
        tree, frame = self._tree, self.plot.frame()
        x, height = frame.to_data(point)
        if height <= 0:
            return int(np.argmax(tree.spans[: tree.n_leaves, 0] == min(max(int(x), 0), tree.n_leaves - 1)))
        xs, ys = frame.x(self.result.corners[..., 0]), frame.y(self.result.corners[..., 1])
        ends = [
            (np.minimum(side[:, :-1], side[:, 1:]), np.maximum(side[:, :-1], side[:, 1:]))
            for side in (xs, ys)
        ]
        distances = np.hypot(
            np.clip(point.x(), *ends[0]) - point.x(), np.clip(point.y(), *ends[1]) - point.y()
        )
        merge, line = divmod(int(distances.argmin()), 3)
        if distances[merge, line] > 7:
            return None
        # Each merge has three lines. The horizontal line is the merge itself, and each vertical line leads
        # down to one child.
        return tree.n_leaves + merge if line == 1 else int(tree.linkage[merge, line // 2])

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        node = self.node_at(point)
        members = np.empty(0, int) if node is None else np.flatnonzero(self._tree.members(node))
        self.select(members, keys, int(members[0]) if len(members) == 1 else None)

    def _step(self, right: int, up: int, keys: Modifiers) -> None:
        """Handle the arrow keys. Left and right move along the leaves, and up and down move the cut."""
        if up:
            self.clusters.stepBy(-up)
        else:
            positions = self._tree.sample_positions
            members = np.flatnonzero(
                positions == (positions[self.view.selection.current] + right) % self._tree.n_leaves
            )
            self.select(members, keys, int(members[0]))

    def _hover(self, point: QPointF | None) -> None:
        x, height = self.plot.frame().to_data(point) if point is not None and self.filled else (0, 1)
        if height > 0 or not 0 <= x < self._tree.n_leaves or not self.state.analysis:
            self.card.hide()
            return
        size = np.count_nonzero(self._tree.sample_positions == int(x))
        position = self.plot.mapFromScene(self.plot.box.mapToScene(point))
        note = f"One of a group of {size:,}" if size > 1 else ""
        self.card.point_at(self.state.analysis, int(self.result.leaf_samples[int(x)]), position, note)
