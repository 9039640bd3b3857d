"""The dendrogram, with its cut, class strip and thumbnails."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from engine.analysis.tree import Clustering, Tree, adjusted_rand_index
from engine.dataset import Array
from engine.display import palette
from engine.display.dendrogram import bracket_clusters, brackets, leaf_samples
from engine.display.samples import thumbnail
from engine.progress import Progress
from engine.result import Analysis
from engine.settings import linkages_for
from gui.glossary import explain
from gui.keys import worded
from gui.selection import Modifiers
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Panel
from gui.widgets.controls import Choice, Note, Number, icon_button, row
from gui.widgets.hover import HoverCard
from gui.widgets.images import draw_centred, to_image, to_pixmap
from gui.widgets.plot import Frame, Plot, draw_segments, pen

STRIP = 9
MARKS = 6
"""Pixels under the leaves for the class strip, and under that for the marks of the selection."""
THUMBNAILS = (13, 56)
"""The least room for a leaf at which thumbnails appear, and their largest side."""


class DendrogramView(Panel):
    title = "Dendrogram"
    help = (
        f"{explain('Dendrogram')}\n\nDrag the dashed line to cut it, and click a branch to select "
        "its samples. "
        "The strip under the leaves shows their classes. "
        "The wheel zooms, and thumbnails appear once there is room."
    )
    figure_name = "dendrogram"
    empty = "This tree will show which images are alike, and cut them into clusters."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.note = Plot(self.title, zoom=(True, False)), Note()
        self.card = HoverCard(self.plot)
        self.linkage = Choice("Linkage", lambda name: state.apply(linkage=name), explain("Linkage"))
        self.distance = Choice("Distance", lambda name: state.apply(distance=name), explain("Distance"))
        self.clusters = Number(
            "Clusters", lambda count: state.apply(clusters=count), "The number of clusters"
        )
        self.fit = icon_button(
            "fit", worded("Show the whole tree (Home)"), lambda: state.look(tree_range=None)
        )
        self._branches, self._leaves, self._marks = (self.plot.layer() for _ in range(3))
        self.cut_line = self.plot.draggable_line(0, palette.MARKER, self._drag_cut)
        self.cut_line.sigPositionChangeFinished.connect(self.mark_dirty)
        self.distance.hide()
        self.plot.hideAxis("bottom")
        self.plot.only_positive("left")
        self.plot.name_axes("", "Height")
        self.plot.refit.connect(self.fit.click)
        self.plot.stepped.connect(self._step)
        self.plot.hovered.connect(self._hover)
        self.plot.box.clicked.connect(self._click)
        self.plot.box.sigResized.connect(self._make_room)
        self.plot.box.sigRangeChangedManually.connect(self._zoomed)
        self._tree: Tree | None = None
        self._shown: Array = np.empty(0, int)  # the sample that stands for each place
        self.arrange(
            row(self.linkage, self.distance, self.clusters, None, self.fit), (self.plot, 1), self.note
        )

    def redraw(self, analysis: Analysis) -> None:
        settings, clustering = self.state.settings, analysis.clustering
        self.linkage.offer(
            [(name, name.capitalize()) for name in linkages_for(settings.distance)], settings.linkage
        )
        self.distance.offer([("euclidean", "Euclidean"), ("columns", "Columns")], settings.distance)
        self.distance.setVisible(settings.method != "pca")
        if clustering is None:
            self._tree = None
            self._explain_absence(analysis)
            return
        tree = self._tree = clustering.tree
        self.clusters.offer(min(settings.clusters or clustering.count, tree.leaves), tree.leaves)
        self.clusters.setSuffix(" clusters" if settings.method == "pca" else "")
        if self.differs("branches", clustering):
            self._brackets = brackets(tree)
            self._branches.draw(partial(_draw_branches, clustering, self._brackets))
        if not self.cut_line.moving:
            self.cut_line.setBounds((0, self._top))
            self.cut_line.setValue(clustering.height)

        summary = self.need(
            "leaves", (clustering, analysis.classes), partial(_summarise, analysis, clustering)
        )
        current = summary is not None and summary[0] is tree
        self._shown = summary[1] if summary and current else np.empty(0, int)
        if self.differs("leaves", self._shown, analysis.samples):
            self._leaves.draw(partial(_draw_leaves, analysis, self._shown) if current else None)
        agreement = f"ARI {summary[2]:z.2f}  ·  " if summary and current and summary[2] is not None else ""
        self.note.say(agreement + tree.description, explain("ARI") if agreement else "")
        if self.differs("marks", tree, self.state.selection):
            places = tree.places
            marked = np.flatnonzero(np.bincount(places[self.state.selection.samples]))
            self._marks.draw(partial(_draw_marks, marked, int(places[self.state.selection.current])))
        if self.differs("range", tree, self.state.view.tree_range, analysis.is_table):
            self.plot.box.setLimits(xMin=0, xMax=tree.leaves, minXRange=min(3, tree.leaves))
            self.plot.box.setXRange(*self.state.view.tree_range or (0, tree.leaves), padding=0)
            self._make_room()
        self.fit.setEnabled(self.state.view.tree_range is not None)

    def _explain_absence(self, analysis: Analysis) -> None:
        if analysis.settings.linkage == "none":
            default = linkages_for(analysis.settings.distance)[0]
            self.say("Clustering is off.", "Build the Tree", partial(self.state.apply, linkage=default))
        elif self.state.tree_problem:
            self.say(self.state.tree_problem, "Build the Tree", self.state.build_tree)
        else:
            self.say("Building the tree…")

    @property
    def _top(self) -> float:
        return float(self._tree.heights.max(initial=0) * 1.06 or 1) if self._tree else 1

    def _make_room(self) -> None:
        """Below height zero, for the strip and any thumbnails."""
        frame = self.plot.frame()
        below = min(STRIP + MARKS + 2 + _thumbnail_side(frame), frame.height * 0.6)
        self.plot.box.setYRange(-self._top * below / (frame.height - below), self._top, padding=0)

    def _zoomed(self) -> None:
        left, right = self.plot.box.viewRange()[0]
        whole = self._tree is None or right - left >= self._tree.leaves - 1e-6
        self.state.look(tree_range=None if whole else (float(left), float(right)))
        self._make_room()

    def _drag_cut(self, height: float) -> None:
        if self._tree:
            self.state.apply(clusters=self._tree.count_at(height))

    def node_at(self, point: QPointF) -> int | None:
        """The leaf above a point under the tree, else the branch whose line is near."""
        tree, frame = self._tree, self.plot.frame()
        if tree is None:
            return None
        x, height = frame.data(point)
        if height <= 0:
            return int(np.argmax(tree.spans[: tree.leaves, 0] == min(max(int(x), 0), tree.leaves - 1)))
        across, down = frame.x(self._brackets[..., 0]), frame.y(self._brackets[..., 1])
        ends = [
            (np.minimum(side[:, :-1], side[:, 1:]), np.maximum(side[:, :-1], side[:, 1:]))
            for side in (across, down)
        ]
        gaps = np.hypot(np.clip(point.x(), *ends[0]) - point.x(), np.clip(point.y(), *ends[1]) - point.y())
        merge, line = divmod(int(gaps.argmin()), 3)
        if gaps[merge, line] > 7:
            return None
        # An upright line leads down to a child; the level one is the merge itself.
        return tree.leaves + merge if line == 1 else int(tree.linkage[merge, line // 2])

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        node = self.node_at(point)
        self._select([] if node is None else [node], keys)

    def _select(self, nodes: list[int], keys: Modifiers) -> None:
        members = np.flatnonzero(self._tree.members(nodes[0])) if self._tree and nodes else np.empty(0, int)
        self.state.select(members, keys, int(members[0]) if len(members) == 1 else None)

    def _step(self, right: int, up: int, keys: Modifiers) -> None:
        """Left and right move along the leaves; up and down move the cut."""
        if (tree := self._tree) and up:
            self.clusters.stepBy(-up)
        elif tree:
            place = (int(tree.places[self.state.selection.current]) + right) % tree.leaves
            members = np.flatnonzero(tree.places == place)
            self.state.select(members, keys, int(members[0]))

    def _hover(self, point: QPointF | None) -> None:
        x, height = self.plot.frame().data(point) if point is not None else (0, 1)
        if height > 0 or not 0 <= x < len(self._shown) or not self.state.analysis or not self._tree:
            self.card.hide()
            return
        size = np.count_nonzero(self._tree.places == int(x))
        place = self.plot.mapFromScene(self.plot.box.mapToScene(point))
        note = f"One of a group of {size:,}" if size > 1 else ""
        self.card.point_at(self.state.analysis, int(self._shown[int(x)]), place, note)


def _summarise(
    analysis: Analysis, clustering: Clustering, _progress: Progress
) -> tuple[Tree, Array, float | None]:
    agreement = adjusted_rand_index(analysis.classes, clustering.clusters)
    return clustering.tree, leaf_samples(clustering.tree, analysis.classes), agreement


def _thumbnail_side(frame: Frame) -> int:
    room = frame.width / (frame.right - frame.left)
    return int(min(room - 1, THUMBNAILS[1], frame.height / 3)) if room >= THUMBNAILS[0] else 0


def _draw_branches(clustering: Clustering, corners: Array, painter: QPainter, frame: Frame) -> None:
    x, y = frame.x(corners[..., 0]), frame.y(corners[..., 1])
    inks = palette.rgb(palette.colors(clustering.count, clusters=True))[bracket_clusters(clustering)]
    width = 2 if frame.width / (frame.right - frame.left) > 6 else 1
    ends = np.stack([x[:, :-1], y[:, :-1], x[:, 1:], y[:, 1:]], axis=2).reshape(-1, 4)
    draw_segments(painter, frame, ends, np.repeat(inks, 3, axis=0), width)


def _draw_leaves(analysis: Analysis, shown: Array, painter: QPainter, frame: Frame) -> None:
    first, last, floor = max(0, int(frame.left)), min(len(shown), int(frame.right) + 1), frame.y(0) + 2
    inks = palette.rgb(palette.colors(len(analysis.classes.names)))[analysis.classes.codes[shown[first:last]]]
    if analysis.has_classes:
        painter.drawImage(
            QRectF(frame.x(first), floor, frame.x(last) - frame.x(first), STRIP), to_image(inks[None])
        )
    if side := _thumbnail_side(frame):
        for place in range(first, last):
            pixmap = to_pixmap(thumbnail(analysis, int(shown[place])), QSizeF(side, side), frame.ratio)
            draw_centred(painter, pixmap, QRectF(frame.x(place + 0.5), floor + STRIP + MARKS, 0, side))


def _draw_marks(marked: Array, current: int, painter: QPainter, frame: Frame) -> None:
    top, width = frame.y(0) + STRIP + 3, max(2.0, frame.x(1) - frame.x(0))
    lefts = np.unique(frame.x(marked).astype(int))
    for left in lefts[(lefts > -width) & (lefts < frame.width)].tolist():
        painter.fillRect(QRectF(left, top, width + 1, MARKS - 2), color(Role.Highlight))
    painter.setPen(pen(color(Role.Text), 1.5 * frame.ratio))
    painter.drawRect(
        QRectF(frame.x(current + 0.5) - width / 2 - 1, top - STRIP - 2, width + 2, STRIP + MARKS)
    )
