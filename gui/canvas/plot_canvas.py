"""A widget that shows one Plot. Layers are cached, and a layer is repainted only if it changes."""

from dataclasses import replace
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QPainter

from engine.core.cache import CacheKey, are_equal
from engine.figures import drawing as d
from engine.figures.drawing import Range
from engine.figures.scales import axis_range
from gui.canvas.frame import PlotTransform, make_pen
from gui.canvas.layer_painters import LayerPainter, pixels_below_zero
from gui.canvas.plot_area import CachedLayer, PlotArea

SELECTION_LAYERS = (d.Selected, d.Rug, d.Cursor)
TOP_LAYERS = (d.Marks, d.Label, d.Arrow, d.Outline)


class Canvas(PlotArea):
    # This signal carries the name (`Rule.handle`) and the new value of a line that the user drags.
    dragged = Signal(str, float)
    zoomed = Signal(object, object)  # This signal carries the x and y ranges after the user zooms or pans.

    def __init__(self, name: str, zoom: tuple[bool, bool] = (False, False), strokes: bool = False) -> None:
        super().__init__(name, zoom, strokes)
        self.shown = d.Plot((), d.Axis(), d.Axis())
        self._data, self._selection, self._above = (self.add_cached_layer() for _ in range(3))
        self._above.setZValue(50)
        self._above.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self._painted: dict[CachedLayer, CacheKey] = {}
        self._handles: dict[str, Any] = {}
        self._ranges: tuple[Range, Range] | None = None
        self._moved = False  # Whether the user has zoomed or panned since the last `fit`.
        self.refit.connect(self.fit)
        self.box.sigResized.connect(self._resize_view)
        self.box.sigRangeChangedManually.connect(self._zoomed)

    def show_plot(self, plot: d.Plot, key: tuple[d.LegendEntry, ...] = ()) -> None:
        old, self.shown = self.shown, plot
        layers = [layer for layer in plot.layers if not (isinstance(layer, d.Rule) and layer.handle)]
        self._paint(
            self._data, [layer for layer in layers if not isinstance(layer, SELECTION_LAYERS + TOP_LAYERS)]
        )
        self._paint(self._above, [layer for layer in layers if isinstance(layer, TOP_LAYERS)], key)
        on, selected = (plot.first(d.Points), plot.first(d.Pictures)), plot.first(d.Selected)
        self._paint(
            self._selection, [layer for layer in layers if isinstance(layer, SELECTION_LAYERS)], on=on
        )
        self._data.setOpacity(0.25 if selected and len(selected.samples) > 1 else 1)

        self.axes["bottom"].show_axis(plot.x)
        self.axes["left"].show_axis(plot.y)
        if plot.equal != old.equal:
            self.box.setAspectLocked(plot.equal)
        if (
            ranges := (axis_range(plot, "x"), axis_range(plot, "y"))
        ) != self._ranges or plot.equal != old.equal:
            self._ranges = ranges
            self.fit()
        self._place_handles()

    def release_data(self) -> None:
        self.shown = replace(self.shown, layers=())
        self._painted.clear()
        for cached_layer in self.strata:
            cached_layer.draw(None)

    def fit(self) -> None:
        self._moved = False
        if self._ranges:
            self.box.invertY(self._ranges[1][0] > self._ranges[1][1])
            self.box.setRange(xRange=self._ranges[0], yRange=sorted(self._ranges[1]), padding=0)
            self._make_room()

    def _paint(
        self,
        cached_layer: CachedLayer,
        layers: list[d.Layer],
        key: tuple[d.LegendEntry, ...] = (),
        on: tuple[d.Layer | None, ...] = (),
    ) -> None:
        """Repaint a cached layer if its content changed.

        The argument `on` lists other layers. A change in one of those also causes a repaint.
        """
        plot = self.shown
        content = key, *((type(layer), *vars(layer).values()) for layer in (*layers, *on) if layer)

        def draw(painter: QPainter, frame: PlotTransform) -> None:
            layer_painter = LayerPainter(plot, painter, frame)
            for layer in layers:
                layer_painter.paint(layer)
            if key:
                layer_painter.paint_key(key)

        if not are_equal(self._painted.get(cached_layer), content):
            self._painted[cached_layer] = content
            cached_layer.draw(draw if layers or key else None)

    def _place_handles(self) -> None:
        for rule in self.shown.layers:
            if isinstance(rule, d.Rule) and rule.handle:
                line = self._handles.get(rule.handle) or self._create_handle(rule)
                if not line.moving:
                    line.setBounds((self.shown.x if rule.vertical else self.shown.y).range)
                    line.setValue(rule.value)

    def _create_handle(self, rule: d.Rule) -> Any:
        ratio, ink = self.devicePixelRatioF(), QColor(rule.color)
        pens = {"pen": make_pen(ink, 1.5 * ratio, Qt.PenStyle.DashLine), "hoverPen": make_pen(ink, 4 * ratio)}
        line = self._handles[rule.handle] = pg.InfiniteLine(angle=90 * rule.vertical, movable=True, **pens)
        line.setCursor(Qt.CursorShape.SizeHorCursor if rule.vertical else Qt.CursorShape.SizeVerCursor)
        line.sigDragged.connect(lambda: self.dragged.emit(rule.handle, line.value()))
        line.sigPositionChangeFinished.connect(self._place_handles)
        self.box.addItem(line, ignoreBounds=True)
        return line

    def _resize_view(self) -> None:
        """Adjust the view after a resize.

        A plot with equally scaled axes is fitted again, because pyqtgraph would keep the range of one axis
        and crop the other.
        """
        if self.shown.equal and not self._moved:
            self.fit()
        else:
            self._make_room()

    def _make_room(self) -> None:
        for axis in self.axes.values():
            axis.fit_label()
        if self._ranges and (below := pixels_below_zero(self.shown, frame := self.frame())):
            top = self._ranges[1][1]
            self.box.setYRange(-top * below / (frame.height - below), top, padding=0)

    def _zoomed(self) -> None:
        self._moved = True
        self._make_room()
        self.zoomed.emit(*(tuple(map(float, ends)) for ends in self.box.viewRange()))
