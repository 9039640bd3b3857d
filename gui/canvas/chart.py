"""Widgets that show a whole Drawing: its plot or its images, the legend, the colour bar and the note."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from engine.figures import drawing as d
from gui.canvas.color_bar import ColorBarWidget
from gui.canvas.image_rows import ImageRows
from gui.canvas.legend_list import LegendList
from gui.canvas.plot_canvas import Canvas
from gui.widgets.controls import Caption, Note, column, label, row

PLOTS_PER_ROW = 3


class Chart(QWidget):
    """A widget that shows one plot of a Drawing, or its images."""

    def __init__(self, name: str, legend: bool = True, **canvas: Any) -> None:
        """Create the chart. The `canvas` keywords are passed to `Canvas`.

        A small panel can hide the legend with `legend=False`. The names of the curves are still shown.
        """
        super().__init__()
        self.drawing = d.Drawing(d.ContactSheet(()))
        self.image_rows = ImageRows()
        self.legend = LegendList()
        self.scale = ColorBarWidget()
        self.note = Note()
        self._make_canvas, self._has_legend = partial(Canvas, name, **canvas), legend
        self._body = row((self.image_rows, 1), self.legend)
        # `key` is the colour bar that is shown when the samples are coloured by a numeric column.
        self.key_title = label(muted=True)
        self.key = ColorBarWidget(True)
        self.key_title.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(column((self._body, 1), row((self.note, 1), self.key_title, self.key, self.scale)))
        self.show_drawing(self.drawing)

    @cached_property
    def canvas(self) -> Canvas:
        """Create the canvas on first use. Creating it is slow, and a chart of images needs no canvas."""
        self._body.insertWidget(0, canvas := self._make_canvas(), 1)
        return canvas

    def show_drawing(self, drawing: d.Drawing, plot: int = 0, controls: Sequence[d.Layer] = ()) -> None:
        """Show one plot of the drawing. `controls` are extra layers that appear only on screen."""
        self.drawing, legend = drawing, drawing.legend
        if isinstance(drawing.body, d.ContactSheet):
            self.image_rows.show_sheet(drawing.body)
        else:
            key = legend.entries if legend and legend.codes is None else ()
            self.canvas.show_plot(
                replace(drawing.plots[plot], layers=(*drawing.plots[plot].layers, *controls)), key
            )
        self.image_rows.setVisible(not drawing.plots)
        if "canvas" in vars(self):
            self.canvas.setVisible(bool(drawing.plots))
        self.legend.show_legend(legend if self._has_legend else None)
        self.key.show_bar(key_bar := legend.scale if legend else None)
        self.key_title.setText(key_bar.label[:24] if key_bar else "")
        self.key_title.setVisible(key_bar is not None)
        self.scale.show_bar(drawing.color_bar)
        self.note.show_text(*(drawing.note, "") if drawing.brief is None else (drawing.brief, drawing.note))

    def release_data(self) -> None:
        self.drawing = d.Drawing(d.ContactSheet(()))
        self.image_rows.show_sheet(d.ContactSheet(()))


class ChartGrid(QWidget):
    """A grid of all the plots of a Drawing, with one legend and one note."""

    made = Signal(object)  # This signal carries each newly created Canvas.
    # This signal means that `show_drawing` must be called again. Each call creates at most one Canvas.
    unfinished = Signal()

    def __init__(self, name: str, **canvas: Any) -> None:
        super().__init__()
        self.canvases, self._titles = list[Canvas](), list[Caption]()
        self.legend = LegendList()
        self.key = ColorBarWidget(True)
        self.scale = ColorBarWidget()
        self.note = Note()
        self._make_canvas, self._grid = partial(Canvas, name, **canvas), QGridLayout()
        self._grid.setSpacing(0)
        self.setLayout(
            column((row((self._grid, 1), self.legend), 1), row((self.note, 1), self.key, self.scale))
        )

    def show_drawing(self, drawing: d.Drawing) -> None:
        """Show the drawing's plots. Empty plots are left out, so that the others use the screen's width."""
        plots = [plot for plot in drawing.plots if plot.layers]
        if len(self.canvases) < len(plots):
            grid_row, grid_column = divmod(len(self.canvases), PLOTS_PER_ROW)
            self._titles.append(Caption(muted=False, centred=True))
            self.canvases.append(self._make_canvas())
            self._grid.addLayout(column(self._titles[-1], (self.canvases[-1], 1)), grid_row, grid_column)
            self.canvases[-1].hide()
            self.canvases[-1].show_plot(plots[len(self.canvases) - 1])
            self.made.emit(self.canvases[-1])
            self.unfinished.emit()
            return
        for canvas, title, plot in zip_longest(self.canvases, self._titles, plots):
            canvas.setVisible(plot is not None)
            title.setVisible(bool(plot and plot.title))
            if plot:
                title.show_text("  ·  ".join(filter(None, (plot.title, plot.x.label))))
                canvas.show_plot(plot)
        self.legend.show_legend(drawing.legend)
        self.key.show_bar(drawing.legend.scale if drawing.legend else None)
        self.scale.show_bar(drawing.color_bar)
        self.note.show_text(drawing.note if drawing.brief is None else drawing.brief)
