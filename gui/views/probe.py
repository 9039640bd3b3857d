"""A probe to drag through the scatter, and the picture that the model makes there."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from engine.analysis.components import Plane, Probe
from engine.display.palette import MARKER
from engine.display.samples import show, thumbnail
from engine.export.results.components import probe_figure, probe_scatter
from engine.result import Analysis
from gui.state import State
from gui.theme import Role, color
from gui.views.base import Figure, Panel
from gui.views.scatter import ScatterView
from gui.widgets.controls import button, row
from gui.widgets.picture_row import PictureRow
from gui.widgets.plot import Frame, pen


class ProbeView(ScatterView):
    title = "Probe"
    help = (
        "Drag through the scatter, or use the arrow keys, to see the picture that the model makes at "
        "that point."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot.probing = True
        self.plot.probed.connect(lambda x, y: state.choose(probe=(x, y)))
        self.plot.stepped.connect(self._step)

    def redraw(self, analysis: Analysis) -> None:
        super().redraw(analysis)
        if self.differs("probe", self.state.tools.probe):
            self.plot.above.draw(partial(_draw_probe, *self.state.tools.probe))

    def figure(self, analysis: Analysis) -> Figure | None:
        return Figure(
            "probe_scatter", partial(probe_scatter, analysis, self.state.full_view(), self.state.tools.probe)
        )

    def _step(self, right: int, up: int) -> None:
        move = np.ptp(self.plot.box.viewRange(), axis=1) * (right, up) / 40
        self.state.choose(probe=tuple((self.state.tools.probe + move).tolist()))


def _draw_probe(x: float, y: float, painter: QPainter, frame: Frame) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    centre = QPointF(frame.x(x), frame.y(y))
    for ink, width in ((color(Role.Base), 5), (MARKER, 2.5)):
        painter.setPen(pen(ink, width * frame.ratio))
        painter.drawEllipse(centre, 10, 10)
        for arm in (QPointF(16, 0), QPointF(0, 16)):
            painter.drawLine(centre - arm, centre + arm)


class ProbedView(Panel):
    title = "At the probe"
    help = (
        "The mean plus the two scores of the probe, beside the real sample that is nearest to it in "
        "the plane."
    )

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.pictures = PictureRow()
        self.pick = button(
            "Select the Nearest", lambda: state.pick(self.probe.nearest) if self.probe else None
        )
        self.probe: Probe | None = None
        self.arrange((self.pictures, 1), row(None, self.pick))

    def redraw(self, analysis: Analysis) -> None:
        view, (x, y), names = self.state.view, self.state.tools.probe, analysis.coordinates
        plane = self.need("plane", (names, view.x, view.y), lambda _: Plane.of(analysis, view.x, view.y))
        self.probe = self.need("probe", (plane, x, y), lambda _: plane.probe(x, y)) if plane else None
        if self.probe:
            made = f"Made by the model\n{names.name(view.x)} {x:.3g}, {names.name(view.y)} {y:.3g}"
            real = (
                thumbnail(analysis, self.probe.nearest),
                f"Nearest real one\n{analysis.file(self.probe.nearest)}",
            )
            self.pictures.show_pictures([(show(analysis, self.probe.picture), made), real])

    def figure(self, analysis: Analysis) -> Figure | None:
        if self.probe is None:
            return None
        return Figure(
            "probe",
            partial(probe_figure, analysis, self.state.full_view(), self.state.tools.probe, self.probe),
        )
