"""Scatter plots of the samples' scores."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox

from engine.analysis.clustering import tsne_map
from engine.analysis.components import scatter
from engine.analysis.data.ordering import is_series
from engine.analysis.options import View
from engine.analysis.plotting.coloring import choose_coloring
from engine.analysis.tool import Tool
from engine.pipeline.result import Analysis
from gui.glossary import explain
from gui.keys import with_platform_keys
from gui.linked.choices import ColorChoice
from gui.linked.picking import PointPicker
from gui.views.panel import Panel
from gui.widgets.controls import NumberBox, check_box, icon_button, label, row
from gui.widgets.flow import FlowLayout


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
    is_main = True  # Only the main scatter plot offers the t-SNE map.

    def build(self) -> None:
        self.across = NumberBox("Horizontal axis", partial(self._choose_axis, "x"))
        self.up = NumberBox("Vertical axis", partial(self._choose_axis, "y"))
        self.color_by = ColorChoice(self.state)
        help = "Draw thumbnails in place of dots; zoom in for more."
        self.thumbnails = check_box("Pictures", lambda on: self.look(thumbnails=on), help)
        help = "Mark each class's mean, with its 95% confidence ellipse."
        self.ellipses = check_box("Means", lambda on: self.look(ellipses=on), help)
        self.fit = icon_button(
            "fit", with_platform_keys("Show all points (Home)"), lambda: self.look(scatter_range=None)
        )
        self.plot = self.new_chart(zoom=(True, True), strokes=True).canvas
        self.plot.refit.connect(self.fit.click)
        self.plot.zoomed.connect(lambda x, y: self.look(scatter_range=(x, y), map=self.map.isChecked()))
        self.map: QCheckBox = check_box(
            "Map", lambda on: self.look(map=on, scatter_range=None), explain("Map")
        )
        help = "Join the samples in order, within each class. The time courses choose the column."
        self.paths = check_box("Paths", lambda on: self.look(paths=on), help)
        help = "A unit is as long on both axes, so that the spread is seen as it is."
        self.equal = check_box("Equal", lambda on: self.look(equal=on, scatter_range=None), help)
        self._axes = [label("x", muted=True), self.across, label("y", muted=True), self.up]
        self.link()
        switches = self.thumbnails, self.ellipses, self.paths, self.equal, self.map
        self._controls = *self._axes, self.color_by, *switches, self.fit
        self.add_permanent_controls(FlowLayout(*self._controls))
        self.map.setVisible(self.is_main)
        self.arrange(self.chart)

    def redraw_without_analysis(self) -> None:
        for control in self._controls:
            control.setEnabled(False)
        super().redraw_without_analysis()

    def link(self) -> None:
        """Connect the plot's mouse input. Subclasses override this to handle clicks differently."""
        self.picking = PointPicker(self.plot, self.state)

    def follow(self, analysis: Analysis, view: View) -> None:
        coordinates, mapped = analysis.coordinates, view.map and self.is_main
        if self.is_main:
            self.tool, self.figure_name = (tsne_map.TOOL, "map") if mapped else (scatter.TOOL, "scatter")
            self.table_name = "map" if mapped else ""
        for control in self._controls[:-1]:
            control.setEnabled(control is not self.ellipses or control.isEnabled())
        self.equal.setChecked(view.equal)
        self.map.setChecked(mapped)
        self.paths.setChecked(view.paths)
        self.paths.setVisible(view.paths or is_series(analysis))
        for part in (*self._axes, self.ellipses):
            part.setHidden(mapped)
        max_axis = coordinates.count if analysis.method.has_matrix_scores else analysis.highest_k[0]
        for box, axis in ((self.across, view.x), (self.up, view.y)):
            if box.prefix() != coordinates.prefix:
                box.setPrefix(coordinates.prefix)
            box.set_range_and_value(axis + 1, max(2, max_axis))
        self.color_by.follow(analysis, view)
        self.thumbnails.setChecked(view.thumbnails)
        self.ellipses.setChecked(view.ellipses)
        colors = choose_coloring(analysis, view.color_by)
        self.ellipses.setEnabled(scatter.can_show_ellipses(analysis, colors))
        self.fit.setEnabled(view.scatter_range is not None)
        if max_axis > coordinates.count <= max(view.x, view.y) and not mapped:
            self.say("Computing the scores…")

    def _choose_axis(self, name: str, number: int) -> None:
        self.look(**{name: number - 1}, scatter_range=None)
        if self.state.analysis and number > self.state.analysis.coordinates.count:
            self.state.make_components(number)


class ScatterGridView(Panel):
    title = "Components against each other"
    help = "The first components, two at a time. Click a point, or drag a lasso."
    tool, figure_name = scatter.TOOL, "scatter_grid"

    def build(self) -> None:
        self.grid, self.color_by = self.new_grid(strokes=True), ColorChoice(self.state)
        self.grid.made.connect(lambda canvas: PointPicker(canvas, self.state))
        self.equal = check_box("Equal scales", lambda on: self.look(equal=on, scatter_range=None))
        self.arrange(row(self.color_by, self.equal, None), (self.grid, 1))

    def follow(self, analysis: Analysis, view: View) -> None:
        self.color_by.follow(analysis, view)
        self.equal.setChecked(view.equal)
        if analysis.coordinates.count < 3:
            self.say("There are fewer than three components, and the scatter shows them all.")

    def redraw(self, analysis: Analysis, view: View) -> None:
        self.grid.show_drawing(self.drawing(analysis))
