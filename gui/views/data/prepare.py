"""Views for preparing the images: features, object outlines, lighting, alignment and the region."""

from dataclasses import astuple, replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QCheckBox

from engine.analysis.data import outlines, preparation
from engine.analysis.guidance import confounds
from engine.analysis.options import View
from engine.core.catalog import FEATURES
from engine.core.setting_types import Region
from engine.features.kinds import describe_features
from engine.figures import drawing as d
from engine.pipeline.result import Analysis
from gui.dialogs.network import with_network
from gui.glossary import explain
from gui.linked.choices import HintRow
from gui.linked.sample_list import SampleList
from gui.session.view_state import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import (
    Choice,
    Note,
    NumberBox,
    button,
    check_box,
    column,
    label,
    row,
    with_properties,
)

REGION_FIELDS = ("x", "y", "width", "height")


class PrepareView(Panel):
    title = "Preparation and features"
    help = explain("Features", "Object", "Normalise", "Align")
    tool, figure_name = preparation.TOOL, "preparation"

    def build(self) -> None:
        def switch(name: str, text: str, help: str) -> QCheckBox:
            return check_box(text, lambda on: self.state.apply(**{name: on}), help)

        self.object = switch("object", "&Object: find it, and pose it", explain("Object"))
        self.keep_angle = switch("keep_angle", "Keep its angle", "Do not turn the objects.")
        self.keep_size = switch("keep_size", "Keep its size", "Keep the objects' relative sizes.")
        self.normalize = switch(
            "normalize", "&Normalise: even out brightness and contrast", explain("Normalise")
        )
        self.align = switch("align", "A&lign: shift the images into register", explain("Align"))
        self.features = Choice("What the model sees", self._choose_features, explain("Features"))
        help = "Try each way on a sample, and compare how well it tells the classes."
        self.recipes = button("Try Recipes…", partial(self.state.action_wanted.emit, "recipes"), help)
        self.hints = [HintRow(self.state) for _ in range(3)]
        self.add_permanent_controls(
            column(
                row("The model sees", self.features, None, self.recipes),
                row(self.object, self.keep_angle, self.keep_size, None),
                self.normalize,
                self.align,
            )
        )
        self.arrange(
            *self.hints, "The selected images, and others from across the set", (self.new_chart(), 1)
        )

    def follow(self, analysis: Analysis, view: View) -> None:
        settings = self.state.settings
        for name in ("object", "keep_angle", "keep_size", "normalize", "align"):
            getattr(self, name).setChecked(getattr(settings, name))
        for box in (self.keep_angle, self.keep_size):
            box.setEnabled(settings.object)
        for box in (self.normalize, self.align):
            box.setEnabled(FEATURES[settings.features].uses_prepared_images)
        kinds = ((name, describe_features(name).title) for name in FEATURES)
        self.features.set_items(kinds, settings.features)
        self.recipes.setEnabled(analysis.has_originals)

    def _choose_features(self, name: str) -> None:
        apply = partial(self.state.apply, features=name)
        with_network(self.window(), self.state, apply) if FEATURES[name].needs_weights else apply()
        # The drop-down list must show the current features until the new choice is applied.
        self.mark_dirty()

    def redraw(self, analysis: Analysis, view: View) -> None:
        hints = self.request_tool_result(confounds.TOOL, analysis) or ()
        for index, line in enumerate(self.hints):
            line.show_hint(hints[index] if index < len(hints) else None)
        self.show_later(analysis, view.selection)


class RegionView(Panel):
    title = "Region"
    help = f"Drag on the mean image to draw a region. {explain('Region')}"
    tool, figure_name = preparation.TOOL, "region"

    def build(self) -> None:
        self.plot = self.new_chart(strokes=True).canvas
        self.outline = Choice("The region's shape", partial(self._change, "shape"))
        self.outline.set_items((("rect", "Rectangle"), ("ellipse", "Ellipse")), "rect")
        self.sides = {
            side: NumberBox(f"The region's {side}", partial(self._change, side), prefix=f"{side[0]} ")
            for side in REGION_FIELDS
        }
        self.clear = button("Whole Image", lambda: self.state.apply(region=None), "Remove the region")
        self._stroked: Region | None = None
        self.plot.setCursor(Qt.CursorShape.CrossCursor)
        self.plot.box.stroked.connect(self._stroke)
        advice = label("Drag on the mean image to analyse only a part.", muted=True, wrap=True)
        self.add_permanent_controls(
            column(row(self.outline, (advice, 1), self.clear), row(*self.sides.values()))
        )
        self.arrange(self.chart)

    def follow(self, analysis: Analysis, view: View) -> None:
        self._full_image = full_image = Region(self.outline.value, 0, 0, *analysis.dataset.shape[1::-1])
        shown = self.state.displayed_analysis.settings.region or full_image
        self.outline.setCurrentIndex(int(shown.shape == "ellipse"))
        self.sides["x"].set_range_and_value(shown.x, full_image.width - 1, 0)
        self.sides["y"].set_range_and_value(shown.y, full_image.height - 1, 0)
        self.sides["width"].set_range_and_value(shown.width, full_image.width - shown.x)
        self.sides["height"].set_range_and_value(shown.height, full_image.height - shown.y)
        self.clear.setEnabled(shown is not full_image)

    def redraw(self, analysis: Analysis, view: View) -> None:
        outline = []
        if region := self._stroked or self.state.displayed_analysis.settings.region:
            x_range = region.x, region.x + region.width
            y_range = region.y, region.y + region.height
            outline.append(d.Outline(x_range, y_range, region.shape == "ellipse"))
        self.chart.show_drawing(self.drawing(self.state.displayed_analysis), controls=outline)

    def _change(self, name: str, value: str | int) -> None:
        if name != "shape" or self.state.settings.region:
            region = replace(self.state.settings.region or self._full_image, **{name: value})  # type: ignore[arg-type]
            width, height = self._full_image.width - region.x, self._full_image.height - region.y
            self.state.apply(
                region=replace(region, width=min(region.width, width), height=min(region.height, height))
            )

    def _stroke(self, start: QPointF, point: QPointF, _keys: Modifiers, ended: bool) -> None:
        corners = np.clip(
            [self.plot.frame().to_data(corner) for corner in (start, point)], 0, astuple(self._full_image)[3:]
        )
        (left, top), (right, bottom) = np.sort(corners.round().astype(int), axis=0).tolist()
        region = Region(self.outline.value, left, top, right - left, bottom - top)
        self._stroked = None if ended else region
        self.mark_dirty()
        if ended and region.width and region.height:
            self.state.apply(region=region)


class OutlinesView(Panel):
    title = "Outlines"
    help = f"Check what was taken for the object, and exclude what cannot be mended.\n\n{explain('Object')}"
    tool, figure_name, table_name, optional = outlines.TOOL, "outlines", "outlines", True

    def build(self) -> None:
        help = "Where the outline runs, from the background's colour at 0% to the object's at 100%."
        self.threshold = NumberBox(
            "Outline threshold", lambda value: self.state.apply(object_threshold=value / 100), help
        )
        with_properties(self.threshold, suffix="%", singleStep=5)
        self.tiles, self.note = SampleList(self.state, self.title, 120), Note()
        self.arrange(row("Threshold", self.threshold, (self.note, 1)), (self.tiles, 1))

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.threshold.set_range_and_value(round(100 * self.state.settings.object_threshold), 95, 5)
        self.note.show_text(outlines.summarise_outlines(analysis))
        self.tiles.show_tiles(outlines.outline_tiles(analysis, view))
