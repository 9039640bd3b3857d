"""The region of interest, drawn on the mean image."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath

from engine.dataset import Array
from engine.display.palette import MARKER
from engine.export.results.components import region_figure
from engine.methods.products import mean_of
from engine.progress import Progress
from engine.result import Analysis
from engine.samples import Samples
from engine.settings import Region
from gui.glossary import explain
from gui.selection import Modifiers
from gui.state import State
from gui.views.base import Figure, Panel
from gui.widgets.controls import Choice, Number, button, label, row
from gui.widgets.images import to_image
from gui.widgets.plot import Frame, Plot, pen

SIDES = ("x", "y", "width", "height")


class RegionView(Panel):
    title = "Region"
    help = f"Drag on the mean image to draw a region. {explain('Region')}"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot = Plot("The mean image", strokes=True)
        self.outline = Choice("The region's shape", lambda shape: self._change("shape", shape))
        self.sides = {
            side: Number(f"The region's {side}", partial(self._change, side), prefix=f"{side[0]} ")
            for side in SIDES
        }
        self.clear = button("Whole Image", lambda: state.apply(region=None), "Remove the region")
        self._picture, self._region = self.plot.layer(), self.plot.layer()
        self._whole = Region("rect", 0, 0, 1, 1)
        self._mean: Array | None = None
        for side in ("left", "bottom"):
            self.plot.hideAxis(side)
        self.plot.box.setAspectLocked(True)
        self.plot.setCursor(Qt.CursorShape.CrossCursor)
        self.plot.box.stroked.connect(self._stroke)
        self.outline.offer((("rect", "Rectangle"), ("ellipse", "Ellipse")), "rect")
        advice = label("Drag on the mean image to analyse only a part.", muted=True, wrap=True)
        self.arrange(row(self.outline, (advice, 1), self.clear), (self.plot, 1), row(*self.sides.values()))

    def redraw(self, analysis: Analysis) -> None:
        samples, region = analysis.samples, self.state.settings.region
        height, width = samples.shape[:2]
        self._whole = Region(self.outline.value, 0, 0, width, height)
        mean = self._mean = self.need("whole mean", (samples,), partial(_whole_mean, analysis))
        if mean is not None and self.differs("mean", mean):
            self._picture.draw(partial(_draw_picture, to_image(mean)))
            self.plot.show_range((0, width), (-height, 0))
        shown = region or self._whole
        self.outline.setCurrentIndex(int(shown.shape == "ellipse"))
        self.sides["x"].offer(shown.x, width - 1, 0)
        self.sides["y"].offer(shown.y, height - 1, 0)
        self.sides["width"].offer(shown.width, width - shown.x)
        self.sides["height"].offer(shown.height, height - shown.y)
        self.clear.setEnabled(region is not None)
        self._region.draw(partial(_draw_region, region, self._whole) if region else None)

    def figure(self, analysis: Analysis) -> Figure | None:
        return None if self._mean is None else Figure("region", partial(region_figure, analysis, self._mean))

    def _change(self, name: str, value: str | int) -> None:
        if name != "shape" or self.state.settings.region:
            region = replace(self.state.settings.region or self._whole, **{name: value})  # type: ignore[arg-type]
            width, height = self._whole.width - region.x, self._whole.height - region.y
            self.state.apply(
                region=replace(region, width=min(region.width, width), height=min(region.height, height))
            )

    def _stroke(self, start: QPointF, point: QPointF, _keys: Modifiers, ended: bool) -> None:
        corners = [self.plot.frame().data(corner) for corner in (start, point)]
        left, right = sorted(min(max(round(x), 0), self._whole.width) for x, _ in corners)
        top, bottom = sorted(min(max(round(-y), 0), self._whole.height) for _, y in corners)
        region = Region(self.outline.value, left, top, right - left, bottom - top)
        self._region.draw(partial(_draw_region, region, self._whole))
        if ended:
            if region.width and region.height:
                self.state.apply(region=region)
            self.mark_dirty()


def _whole_mean(analysis: Analysis, progress: Progress) -> Array:
    """Outside the region too, and aligned if the samples are."""
    plain = Samples(analysis.samples.pixels, analysis.samples.rows)
    return analysis.contrast.show(mean_of(plain, progress).reshape(plain.shape))


def _on_screen(region: Region, frame: Frame) -> QRectF:
    corner = QPointF(frame.x(region.x + region.width), frame.y(-region.y - region.height))
    return QRectF(QPointF(frame.x(region.x), frame.y(-region.y)), corner)


def _draw_picture(image: QImage, painter: QPainter, frame: Frame) -> None:
    painter.drawImage(_on_screen(Region("rect", 0, 0, image.width(), image.height()), frame), image)


def _draw_region(region: Region, whole: Region, painter: QPainter, frame: Frame) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    outline = QPainterPath()
    (outline.addEllipse if region.shape == "ellipse" else outline.addRect)(_on_screen(region, frame))
    outside = QPainterPath(outline)
    outside.addRect(_on_screen(whole, frame))
    painter.fillPath(outside, QColor(0, 0, 0, 150))
    painter.strokePath(outline, pen(MARKER, 2 * frame.ratio))
