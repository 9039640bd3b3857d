"""The projection scatter."""

import numpy as np

from engine.display.samples import coloring
from engine.display.view import Range
from engine.result import Analysis
from gui.glossary import explain
from gui.keys import worded
from gui.state import State
from gui.views.base import Panel
from gui.widgets.coloring import ColorChoice, coloring_key
from gui.widgets.controls import Note, Number, check_box, icon_button, row
from gui.widgets.legend import Legend
from gui.widgets.point_plot import PointPlot


class ScatterView(Panel):
    title = "Projection"
    help = (
        f"Each sample at its scores on two components.\n\n{explain('Score')}\n\n"
        "Click a point, or drag a lasso; Shift adds and Alt takes away. "
        "The wheel zooms and the right button pans."
    )
    figure_name = "scatter"
    empty = "Each image will be a point here, placed by its scores on two components."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.plot, self.legend, self.note = PointPlot(state, self.title), Legend(state), Note()
        self.across = Number("Horizontal axis", lambda axis: self._choose_axis("x", axis))
        self.up = Number("Vertical axis", lambda axis: self._choose_axis("y", axis))
        self.color_by = ColorChoice(state)
        self.thumbnails = check_box(
            "Pictures",
            lambda on: state.look(thumbnails=on),
            "Draw thumbnails in place of dots; zoom in for more.",
        )
        self.fit = icon_button("fit", worded("Show all points (Home)"), self._fit)
        self.plot.refit.connect(self._fit)
        self.plot.box.sigRangeChangedManually.connect(self._zoomed)
        controls = row("x", self.across, "y", self.up, self.color_by, self.thumbnails, None, self.fit)
        self.arrange(controls, (row((self.plot, 1), self.legend), 1), self.note)

    def redraw(self, analysis: Analysis) -> None:
        view, coordinates = self.state.view, analysis.coordinates
        most = (
            analysis.model.computed[0]
            if analysis.model.method == "pca" and not analysis.stand_in
            else coordinates.count
        )
        for box, axis in ((self.across, view.x), (self.up, view.y)):
            if box.prefix() != coordinates.prefix:
                box.setPrefix(coordinates.prefix)
            box.offer(axis + 1, max(2, most))
        self.color_by.follow(analysis)
        self.thumbnails.setChecked(view.thumbnails)
        self.note.say(coordinates.note)
        if max(view.x, view.y) >= coordinates.count and coordinates.count < most:
            self.say("Computing the scores…")
            return

        moved = self.differs("points", coordinates, view.x, view.y)
        if moved:
            self._points = [np.ascontiguousarray(coordinates.column(axis)) for axis in (view.x, view.y)]
            self.plot.name_axes(coordinates.label(view.x), coordinates.label(view.y))
        if self.differs("colors", *coloring_key(analysis, view.color_by)):
            self._coloring = coloring(analysis, view.color_by)
            self.legend.show_coloring(self._coloring)
        self.plot.show_points(analysis, self._points[0], self._points[1], self._coloring, view.thumbnails)
        if self.differs("range", view.scatter_range) or moved:
            self.plot.show_range(*view.scatter_range or self.whole_range())
        self.fit.setEnabled(view.scatter_range is not None)

    def whole_range(self) -> tuple[Range, Range]:
        return self.plot.whole_range()

    def _choose_axis(self, name: str, number: int) -> None:
        self.state.look(**{name: number - 1}, scatter_range=None)
        if self.state.analysis and number > self.state.analysis.coordinates.count:
            self.state.make_components(number)

    def _zoomed(self) -> None:
        across, up = self.plot.box.viewRange()
        self.state.look(scatter_range=(tuple(map(float, across)), tuple(map(float, up))))

    def _fit(self) -> None:
        self.state.look(scatter_range=None)
