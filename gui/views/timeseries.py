"""A view of the component scores against time or another column."""

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis.data.ordering import SAMPLE_ORDER, choose_series, number_columns
from engine.analysis.options import View
from engine.analysis.timeseries import time_courses
from engine.core.dataset import Array
from engine.figures import drawing as d
from engine.pipeline.result import Analysis
from gui.session.view_state import Modifiers
from gui.views.panel import Panel
from gui.widgets.controls import Choice, NumberBox, row


class TimeCourseView(Panel):
    title = "Time courses"
    help = (
        "Each component's scores against time or any column of numbers, beside its eigenimage. "
        "Click to pick a sample, drag to select a stretch, and step with the arrow keys."
    )
    tool, figure_name = time_courses.TOOL, "time_course"

    def build(self) -> None:
        self.against = Choice("Against", lambda title: self.look(against=title), width=10)
        self.overlay = Choice(
            "Overlay", lambda title: self.look(overlay=title), "A column to draw behind each", 10
        )
        self.component = NumberBox(
            "Component", lambda number: self.look(component=number - 1), "Six are shown at once"
        )
        self.plot = self.new_chart(zoom=(True, False), strokes=True).canvas
        self.plot.box.clicked.connect(self._click)
        self.plot.box.stroked.connect(self._stroke)
        self.plot.stepped.connect(self._step)
        self.arrange(
            row("Against", self.against, "Overlay", self.overlay, None, "Around", self.component),
            (self.chart, 1),
        )

    def redraw(self, analysis: Analysis, view: View) -> None:
        titles, series = [(title, title) for title in number_columns(analysis)], choose_series(analysis, view)
        self.against.set_items([*titles, (SAMPLE_ORDER, "Sample order")], series.title)
        self.overlay.set_items([("", "None"), *titles], view.overlay)
        self.component.setPrefix(analysis.coordinates.prefix)
        self.component.set_range_and_value(view.component + 1, analysis.coordinates.count)
        chosen = view.against, view.overlay, view.component, view.color_by, view.selection.samples
        key = self.result, analysis.coordinates, analysis.k, analysis.labels, analysis.clustering, *chosen
        figure = self.figure(analysis).describe
        if figure and (drawing := self.request_own_result(key, lambda _: figure(None))):
            value = series.values[view.selection.current]
            self.chart.show_drawing(drawing, controls=[d.Cursor(float(value))] if np.isfinite(value) else [])

    @property
    def _values(self) -> Array:
        return choose_series(self.state.displayed_analysis, self.view).values

    def _click(self, point: QPointF, keys: Modifiers) -> None:
        frame = self.plot.frame()
        distances = np.abs(frame.x(self._values) - point.x())
        # Several samples may have the same x value, so the vertical distance counts too.
        if dots := self.plot.shown.first(d.Points):
            line = min(max(round(-frame.to_data(point)[1]), 0), len(self.plot.shown.y.names) - 1)
            known = np.argsort(self._values, kind="stable")[: np.count_nonzero(~np.isnan(distances))]
            heights = dots.y.reshape(-1, len(known))[line]
            distances[known] = np.hypot(distances[known], frame.y(heights) - point.y())
        self.state.shown.pick(int(np.nanargmin(distances)), keys)

    def _stroke(self, start: QPointF, point: QPointF, keys: Modifiers, _ended: bool) -> None:
        low, high = sorted(self.plot.frame().to_data(end)[0] for end in (start, point))
        self.select(np.flatnonzero((self._values >= low) & (self._values <= high)), keys)

    def _step(self, right: int, _up: int, keys: Modifiers) -> None:
        order = np.argsort(self._values, kind="stable")
        index = int(np.flatnonzero(order == self.view.selection.current)[0]) + right
        self.state.shown.pick(int(order[min(max(index, 0), len(order) - 1)]), keys)
