"""The image grid."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from engine.dataset import Dataset, full_scale
from engine.display.pictures import Contrast
from engine.display.samples import grid_order
from engine.result import Analysis
from gui.keys import worded
from gui.state import State
from gui.views.base import Panel
from gui.widgets.controls import Choice, having, row, tip
from gui.widgets.sample_tiles import SampleTiles, tile_name
from gui.widgets.tiles import Tile

SIDES = (20, 28, 40, 52, 68, 92, 128, 200)
SORTABLE_AXES = 50


class GridView(Panel):
    title = "Images"
    table_title = "Rows"
    help = (
        "Every sample, with its class colour and name. Click one to reconstruct it; "
        "Ctrl and Shift select more."
    )
    figure_name = "images"
    empty = "Open a folder of images, or drop one here. Its subfolders become the classes."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.tiles = SampleTiles(state, "Images", SIDES[3])
        self.tiles.ranked = False
        self.filter = Choice("Show one class", lambda name: state.look(grid_class=name), width=7)
        self.sort = Choice("Sort the images", self._sort, width=7)
        self.zoom = having(QSlider(Qt.Orientation.Horizontal), maximum=len(SIDES) - 1, value=3, pageStep=1)
        self.zoom.setAccessibleName("Thumbnail size")
        self.zoom.setToolTip(tip(worded("Thumbnail size (Ctrl+wheel)")))
        self.zoom.valueChanged.connect(lambda step: self.tiles.set_side(SIDES[step]))
        self.tiles.zoomed.connect(lambda steps: self.zoom.setValue(self.zoom.value() + steps))
        self._order = np.empty(0, int)
        self.arrange(row((self.filter, 1), (self.sort, 1)), (self.tiles, 1), row("Size", self.zoom))

    def redraw_without_analysis(self) -> None:
        if self.state.preview is None or self.state.preview.is_table:
            super().redraw_without_analysis()
            return
        preview = self.state.preview
        if self.differs("preview", self.state.opening, preview.shape, preview.pixels.dtype):
            self._preview_contrast = Contrast.fitted(preview.pixels[:50])
        contrast = self._preview_contrast
        self.tiles.show_others(
            len(preview.files),
            partial(_unanalysed, preview, contrast),
            preview.shape,
            (contrast, preview.shape, self.state.opening),
        )

    def redraw(self, analysis: Analysis) -> None:
        if self.state.preview is not None and not self.state.preview.is_table:
            self.redraw_without_analysis()
            return
        view, coordinates = self.state.view, analysis.coordinates
        if self.differs("classes", analysis.classes):
            counts = analysis.classes.counts()
            self._classes = [
                ("", "All classes"),
                *((name, f"{name} ({count:,})") for name, count in counts.items()),
            ]
            self.filter.setEnabled(bool(counts))
        if view.grid_class and all(name != view.grid_class for name, _ in self._classes):
            self.state.look(grid_class="")
            view = self.state.view
        self.filter.offer(self._classes, view.grid_class)
        axes = sorted({*range(min(coordinates.count, SORTABLE_AXES)), view.component})
        sorts = [(("name", 0), "By name"), (("class", 0), "By class"), (("error", 0), "By error")]
        sorts += [(("score", axis), f"By {coordinates.name(axis)}") for axis in axes]
        component = view.component if view.grid_sort == "score" else 0
        self.sort.offer(sorts, (view.grid_sort, component))

        measure = {"error": analysis.errors, "score": coordinates}.get(view.grid_sort)
        if self.differs("order", analysis.classes, view.grid_class, view.grid_sort, component, measure):
            self._order = grid_order(analysis, view)
        if self.differs("asked for", view.grid_class, view.grid_sort, component):
            self.tiles.verticalScrollBar().setValue(0)
        values = {"error": analysis.errors, "score": coordinates.column(component)}.get(view.grid_sort)
        order = self._order
        note = None if values is None else lambda place: f"{values[order[place]]:.3g}"
        self.tiles.show_samples(analysis, order, note)

    def _sort(self, choice: tuple[str, int]) -> None:
        self.state.look(grid_sort=choice[0], **({"component": choice[1]} if choice[0] == "score" else {}))


def _unanalysed(preview: Dataset, contrast: Contrast, index: int) -> Tile:
    scale, name = full_scale(preview.pixels.dtype), tile_name(preview.files[index])
    return Tile(index, lambda: contrast.show(preview.pixels[index] / scale), (name,))
