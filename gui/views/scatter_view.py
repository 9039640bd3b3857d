"""The projection scatter."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox

from engine.analysis import advice, scatter, tsne
from engine.analysis.coloring import coloring
from engine.analysis.series import is_series
from engine.analysis.tool import Tool
from engine.analysis.view import View
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.keys import worded
from gui.linked.choices import ColorChoice
from gui.linked.picking import Picking
from gui.views.panel import Panel
from gui.widgets.controls import Note, Number, button, check_box, icon_button, label, row


class ScatterView(Panel):
    title = "Projection"
    help = (
        f"Each sample at its scores on two components.\n\n{explain('Score')}\n\n"
        "Click a point, or drag a lasso; Shift adds and Alt takes away. "
        "The wheel zooms and the right button pans."
    )
    empty = "Each image will be a point here, placed by its scores on two components."
    tool: Tool[Any] = scatter.TOOL
    figure_name = "scatter"
    is_main = True  # and so offers the map and the recipes

    def build(self) -> None:
        self.across = Number("Horizontal axis", partial(self._choose_axis, "x"))
        self.up = Number("Vertical axis", partial(self._choose_axis, "y"))
        self.color_by = ColorChoice(self.state)
        help = "Draw thumbnails in place of dots; zoom in for more."
        self.thumbnails = check_box("Pictures", lambda on: self.look(thumbnails=on), help)
        help = "Mark each class's mean, with its 95% confidence ellipse."
        self.ellipses = check_box("Means", lambda on: self.look(ellipses=on), help)
        self.fit = icon_button("fit", worded("Show all points (Home)"), lambda: self.look(scatter_range=None))
        self.plot = self.new_chart(zoom=(True, True), strokes=True).canvas
        self.plot.refit.connect(self.fit.click)
        self.plot.zoomed.connect(lambda x, y: self.look(scatter_range=(x, y), map=self.map.isChecked()))
        self.map: QCheckBox = check_box(
            "Map", lambda on: self.look(map=on, scatter_range=None), explain("Map")
        )
        help = "Join the samples in order, within each class. The time courses choose the column."
        self.paths = check_box("Paths", lambda on: self.look(paths=on), help)
        self.advice = Note()
        self.advice.stand_out()
        self.recipes = button(
            "Try Recipes…", partial(self.state.action_wanted.emit, "recipes"), explain("Features")
        )
        self._axes = [label("x", muted=True), self.across, label("y", muted=True), self.up]
        for part in (self.advice, self.recipes):
            part.hide()
        self.link()
        self.keep_above(
            row(
                *self._axes,
                self.color_by,
                self.thumbnails,
                self.ellipses,
                self.paths,
                self.map,
                None,
                self.fit,
            )
        )
        self.map.setVisible(self.is_main)
        self.arrange((self.chart, 1), row((self.advice, 1), self.recipes))

    def link(self) -> None:
        self.picking = Picking(self.plot, self.state)

    def follow(self, analysis: Analysis, view: View) -> None:
        coordinates, mapped = analysis.coordinates, view.map and self.is_main
        if self.is_main:
            self.tool, self.figure_name = (tsne.TOOL, "map") if mapped else (scatter.TOOL, "scatter")
            self.table_name = "map" * mapped
            advised = self.result_of(advice.TOOL, analysis) or ""
            self.advice.say(advised)
            self.recipes.setVisible(bool(advised))
        self.map.setChecked(mapped)
        self.paths.setChecked(view.paths)
        self.paths.setVisible(view.paths or is_series(analysis))
        for part in (*self._axes, self.ellipses):
            part.setHidden(mapped)
        most = coordinates.count if analysis.method.matrices else analysis.highest_k[0]
        for box, axis in ((self.across, view.x), (self.up, view.y)):
            if box.prefix() != coordinates.prefix:
                box.setPrefix(coordinates.prefix)
            box.offer(axis + 1, max(2, most))
        self.color_by.follow(analysis, view)
        self.thumbnails.setChecked(view.thumbnails)
        self.ellipses.setChecked(view.ellipses)
        colors = coloring(analysis, view.color_by)
        self.ellipses.setEnabled(scatter.has_means(analysis, colors))
        self.fit.setEnabled(view.scatter_range is not None)
        if most > coordinates.count <= max(view.x, view.y) and not mapped:
            self.say("Computing the scores…")

    def _choose_axis(self, name: str, number: int) -> None:
        self.look(**{name: number - 1}, scatter_range=None)
        if self.state.analysis and number > self.state.analysis.coordinates.count:
            self.state.make_components(number)
