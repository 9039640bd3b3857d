"""New samples on the existing basis."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from engine.analysis.projection import Limits, Projected, calibrate, project
from engine.dataset import Array
from engine.display import palette
from engine.display.rebuilt import Rebuilt
from engine.display.samples import show
from engine.display.view import Range
from engine.export.results.projection import projected_reconstructions, projected_scatter, projected_table
from engine.result import Analysis
from gui.dialogs.base import choose_path
from gui.dialogs.notices import Notices
from gui.saving import limits_key
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Figure, Panel
from gui.views.scatter import ScatterView
from gui.widgets.controls import Caption, Note, button, label, row
from gui.widgets.markers import draw_points
from gui.widgets.plot import Frame, padded, pen
from gui.widgets.rebuilt import RebuiltPictures
from gui.widgets.sample_tiles import SampleTiles, aspect_of, tile_name
from gui.widgets.tiles import Tile, Tiles


def _projected(panel: Panel, analysis: Analysis, waiting: str) -> Projected | None:
    source = panel.state.tools.new_source
    if not source:
        panel.say(waiting)
        return None
    limits: Limits | None = panel.need(
        "limits", limits_key(analysis), partial(calibrate, analysis), "Calibrating…"
    )
    key = source, limits, analysis.coordinates, analysis.k, analysis.classes
    if limits is None:
        return None
    return panel.need("projected", key, partial(project, analysis, source, limits), "Projecting…")


class NewListView(Panel):
    title = "New images"
    table_title = "New rows"
    help = "Each is prepared just as the training images were, and placed on their basis without refitting."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.tiles, self.note = Tiles(self.title, 76, lines=3), Note()
        self.notice = button("Notes…", self._show_notes, "What was skipped or resized")
        self.folder = button("Choose Folder…", partial(self._choose, folder=True))
        self.file = button("File…", partial(self._choose, folder=False), "One image, a stack or a table")
        self._projected: Projected | None = None
        self.tiles.chosen.connect(lambda index: state.choose(new_sample=index))
        self.keep_above(row(self.folder, self.file, None))
        self.arrange(row((self.note, 1), self.notice), (self.tiles, 1))

    def redraw(self, analysis: Analysis) -> None:
        new = self._projected = _projected(
            self, analysis, f"Choose or drop new {analysis.noun}s to put them on this basis."
        )
        if new is None:
            return
        dataset, chosen = new.dataset, min(self.state.tools.new_sample, len(new) - 1)
        told = [f"{len(dataset.skipped):,} skipped"] * bool(dataset.skipped)
        told += [f"{dataset.found.resized:,} resized"] * bool(dataset.found.resized)
        self.note.say(", ".join([f"{len(new):,} new", f"{new.unusual.sum():,} unusual", *told]))
        self.notice.setVisible(bool(dataset.skipped or dataset.notes))
        self.tiles.show_tiles(
            len(new), partial(_tile, new, chosen), aspect_of(new.samples.shape), self.differs("new", new)
        )
        self.tiles.set_current(chosen)

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._projected is not None
        return Figure(
            "new_images",
            partial(projected_reconstructions, self._projected),
            partial(projected_table, self._projected),
        )

    def _choose(self, folder: bool) -> None:
        choose_path(self, "Project New Images", self._chosen, folder=folder)

    def _chosen(self, path: Path) -> None:
        self.state.project(str(path))

    def _show_notes(self) -> None:
        if new := self._projected:
            Notices(self, "Skipped Files and Notes", new.dataset.notes, new.dataset.skipped).show()


def _tile(new: Projected, chosen: int, index: int) -> Tile:
    analysis, samples, file = new.analysis, new.samples, new.dataset.files[index]
    predicted, why = new.predicted.name_of(index), new.why_unusual(index)
    return Tile(
        key=index,
        picture=lambda: show(analysis, samples.to_picture(samples.values([index])[0])),
        lines=(tile_name(file), predicted, "⚠ unusual" if why else ""),
        color=palette.colors(len(new.predicted.names))[new.predicted.codes[index]],
        help=f"{file}\n{why}".strip(),
        selected=index == chosen,
    )


class NewScatterView(ScatterView):
    title = "In the projection"
    help = (
        "The new samples are the large outlined stars, in the colour of their predicted class. "
        "Unusual ones are crossed."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._projected: Projected | None = None
        self._new: Array = np.empty((2, 0))
        self.plot.box.clicked.connect(self._click)

    def redraw(self, analysis: Analysis) -> None:
        view = self.state.view
        new = self._projected = _projected(
            self, analysis, "New samples will be marked here among the known ones."
        )
        if new is None:
            return
        if self.differs("new", new, view.x, view.y):
            self._new = np.stack(
                [
                    new.points[:, a] if a < new.points.shape[1] else np.zeros(len(new))
                    for a in (view.x, view.y)
                ]
            )
            self.differs("range")  # so that it is fitted again
        super().redraw(analysis)
        if self.differs("marks", self._new, self.state.tools.new_sample):
            self.plot.above.draw(
                partial(_draw_new, new, self._new, min(self.state.tools.new_sample, len(new) - 1))
            )

    def whole_range(self) -> tuple[Range, Range]:
        x, y = (
            padded(np.r_[known, new], 0.02)
            for known, new in zip(self.plot.whole_range(), self._new, strict=True)
        )
        return x, y

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._projected is not None
        return Figure(
            "new_scatter",
            partial(projected_scatter, self._projected, self.state.full_view()),
            partial(projected_table, self._projected),
        )

    def _click(self, point: QPointF) -> None:
        frame = self.plot.frame()
        gaps = np.hypot(frame.x(self._new[0]) - point.x(), frame.y(self._new[1]) - point.y())
        if len(gaps) and gaps.min() < 10:
            self.state.choose(new_sample=int(gaps.argmin()))


def _draw_new(new: Projected, points: Array, chosen: int, painter: QPainter, frame: Frame) -> None:
    ink, colors = color(Role.Text), palette.colors(len(new.predicted.names))
    draw_points(painter, frame, points[0], points[1], new.predicted.codes, colors, ink.name(), star=True)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(pen(ink, 1.5 * frame.ratio))
    for x, y in points.T[new.unusual][:2000].tolist():
        centre = QPointF(frame.x(x), frame.y(y))
        for arm in (QPointF(9, 9), QPointF(9, -9)):
            painter.drawLine(centre - arm, centre + arm)
    painter.setPen(pen(palette.MARKER, 2.5 * frame.ratio))
    painter.drawEllipse(QPointF(frame.x(points[0, chosen]), frame.y(points[1, chosen])), 14, 14)


class NewImageView(Panel):
    title = "Its reconstruction and nearest matches"
    help = "A new sample gets the class of its nearest known one. It is flagged when it is unlike the set."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.name, self.warning = Caption(muted=False, bold=True), label(wrap=True)
        self.rebuilt, self.nearest = RebuiltPictures(), SampleTiles(state, "Nearest known samples", 84)
        self._projected: Projected | None = None
        self.arrange(
            self.name,
            self.warning,
            (self.rebuilt, 1),
            "Nearest known, with their distances",
            (self.nearest, 1),
        )

    def redraw(self, analysis: Analysis) -> None:
        new = self._projected = _projected(
            self, analysis, "Each new sample will be rebuilt here, beside its nearest matches."
        )
        if new is None:
            return
        index = min(self.state.tools.new_sample, len(new) - 1)
        if self.differs("sample", new, index):
            predicted, why = new.predicted.name_of(index), new.why_unusual(index)
            self.name.say(new.dataset.files[index] + (f"  ·  predicted: {predicted}" if predicted else ""))
            self.warning.setText(f"⚠ {why}" if why else "It is like the set.")
            self._order = new.nearest[index]
        if rebuilt := self.need(
            "new rebuilt", (new, index), lambda _: Rebuilt.of(analysis, new.reconstruct(index), new=True)
        ):
            self.rebuilt.show_rebuilt(analysis, rebuilt)
        order, classes = self._order, analysis.classes
        self.nearest.show_samples(
            analysis,
            order,
            lambda place: f"{classes.name_of(order[place])}  {new.distances[index, place]:.3g}".strip(),
        )

    def figure(self, analysis: Analysis) -> Figure | None:
        assert self._projected is not None
        chosen = [min(self.state.tools.new_sample, len(self._projected) - 1)]
        return Figure("new_image", partial(projected_reconstructions, self._projected, chosen))
