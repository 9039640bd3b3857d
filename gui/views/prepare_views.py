"""Evening out the lighting, aligning, and the region of interest, which is drawn on the mean image."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt

from engine.analysis import hints, preparation
from engine.analysis.view import View
from engine.core.catalog import FEATURES
from engine.core.values import Region
from engine.figures import drawing as d
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.linked.choices import HintRow
from gui.session.shown import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import Choice, Number, button, check_box, column, label, row

SIDES = ("x", "y", "width", "height")


class PrepareView(Panel):
    title = "Lighting and position"
    help = explain("Normalise", "Align")
    tool, figure_name = preparation.TOOL, "preparation"

    def build(self) -> None:
        text, apply = "&Normalise: even out brightness and contrast", self.state.apply
        self.normalize = check_box(text, lambda on: apply(normalize=on), explain("Normalise"))
        self.align = check_box(
            "A&lign: shift the images into register", lambda on: apply(align=on), explain("Align")
        )
        self.features = Choice("What the model sees", lambda name: apply(features=name))
        self.hints = [HintRow(self.state) for _ in range(3)]
        self.keep_above(column(self.normalize, self.align, row(self.features, None)))
        self.features.setHidden(len(FEATURES) < 2)
        self.arrange(
            *self.hints, "The selected images, and others from across the set", (self.new_chart(), 1)
        )

    def follow(self, analysis: Analysis, view: View) -> None:
        self.normalize.setChecked(self.state.settings.normalize)
        self.align.setChecked(self.state.settings.align)
        kinds = ((name, kind.values.capitalize()) for name, kind in FEATURES.items())
        self.features.offer(kinds, self.state.settings.features)

    def redraw(self, analysis: Analysis, view: View) -> None:
        found = self.result_of(hints.TOOL, analysis) or ()
        for index, line in enumerate(self.hints):
            line.show_hint(found[index] if index < len(found) else None)
        self.show_later(analysis, view.selection)


class RegionView(Panel):
    title = "Region"
    help = f"Drag on the mean image to draw a region. {explain('Region')}"
    tool, figure_name = preparation.TOOL, "region"

    def build(self) -> None:
        self.plot = self.new_chart(strokes=True).canvas
        self.outline = Choice("The region's shape", partial(self._change, "shape"))
        self.outline.offer((("rect", "Rectangle"), ("ellipse", "Ellipse")), "rect")
        self.sides = {
            side: Number(f"The region's {side}", partial(self._change, side), prefix=f"{side[0]} ")
            for side in SIDES
        }
        self.clear = button("Whole Image", lambda: self.state.apply(region=None), "Remove the region")
        self._stroked: Region | None = None
        self.plot.setCursor(Qt.CursorShape.CrossCursor)
        self.plot.box.stroked.connect(self._stroke)
        advice = label("Drag on the mean image to analyse only a part.", muted=True, wrap=True)
        self.keep_above(column(row(self.outline, (advice, 1), self.clear), row(*self.sides.values())))
        self.arrange(self.chart)

    def follow(self, analysis: Analysis, view: View) -> None:
        self._whole = whole = Region(self.outline.value, 0, 0, *analysis.dataset.shape[1::-1])
        shown = self.state.ahead.settings.region or whole
        self.outline.setCurrentIndex(int(shown.shape == "ellipse"))
        self.sides["x"].offer(shown.x, whole.width - 1, 0)
        self.sides["y"].offer(shown.y, whole.height - 1, 0)
        self.sides["width"].offer(shown.width, whole.width - shown.x)
        self.sides["height"].offer(shown.height, whole.height - shown.y)
        self.clear.setEnabled(shown is not whole)

    def redraw(self, analysis: Analysis, view: View) -> None:
        one = self._stroked or self.state.ahead.settings.region
        outline = (
            [d.Outline((one.x, one.x + one.width), (one.y, one.y + one.height), one.shape == "ellipse")]
            if one
            else []
        )
        self.chart.show_drawing(self.drawing(self.state.ahead), controls=outline)

    def _change(self, name: str, value: str | int) -> None:
        if name != "shape" or self.state.settings.region:
            region = replace(self.state.settings.region or self._whole, **{name: value})  # type: ignore[arg-type]
            width, height = self._whole.width - region.x, self._whole.height - region.y
            self.state.apply(
                region=replace(region, width=min(region.width, width), height=min(region.height, height))
            )

    def _stroke(self, start: QPointF, point: QPointF, _keys: Modifiers, ended: bool) -> None:
        corners = np.clip(
            [self.plot.frame().data(one) for one in (start, point)], 0, astuple(self._whole)[3:]
        )
        (left, top), (right, bottom) = np.sort(corners.round().astype(int), axis=0).tolist()
        region = Region(self.outline.value, left, top, right - left, bottom - top)
        self._stroked = None if ended else region
        self.mark_dirty()
        if ended and region.width and region.height:
            self.state.apply(region=region)
