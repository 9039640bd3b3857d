"""The image grid."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from engine.analysis import grid
from engine.analysis.view import View
from engine.pipeline.result import Analysis
from gui.keys import worded
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import Choice, having, row, tip

SIDES = (20, 28, 40, 52, 68, 92, 128, 200)
SORTABLE_AXES = 50


class GridView(Panel):
    title = "Images"
    vector_title = "Rows"
    help = (
        "Every sample, with its class colour and name. Click one to reconstruct it; "
        "Ctrl and Shift select more."
    )
    empty = "Open a folder of images, or drop one here. Its subfolders become the classes."
    tool, figure_name = grid.TOOL, "images"

    def build(self) -> None:
        self.tiles = SampleList(self.state, "Images", SIDES[3])
        self.tiles.ranked = False
        self.filter = Choice("Show one class", lambda name: self._reorder(grid_class=name), width=7)
        self.sort = Choice("Sort the images", self._sort, width=7)
        self.zoom = having(QSlider(Qt.Orientation.Horizontal), maximum=len(SIDES) - 1, value=3, pageStep=1)
        having(self.zoom, accessibleName="Thumbnail size", toolTip=tip(worded("Thumbnail size (Ctrl+wheel)")))
        self.zoom.valueChanged.connect(lambda step: self.tiles.set_side(SIDES[step]))
        self.tiles.zoomed.connect(lambda steps: self.zoom.setValue(self.zoom.value() + steps))
        self.state.loading.changed.connect(self.mark_dirty)
        self.arrange(row((self.filter, 1), (self.sort, 1)), (self.tiles, 1), row("Size", self.zoom))

    def redraw_without_analysis(self) -> None:
        if not self._show_preview():
            super().redraw_without_analysis()

    def redraw(self, analysis: Analysis, view: View) -> None:
        if self._show_preview():
            return
        counts, coordinates = analysis.classes.counts(), analysis.coordinates
        if view.grid_class and view.grid_class not in counts:
            self.look(grid_class="")
        classes = ((name, f"{name} ({count:,})") for name, count in counts.items())
        self.filter.offer([("", "All classes"), *classes], self.view.grid_class)
        self.filter.setEnabled(bool(counts))
        axes = sorted({*range(min(coordinates.count, SORTABLE_AXES)), view.component})
        sorts = [(("name", 0), "By name"), (("class", 0), "By class"), (("error", 0), "By error")]
        sorts += [(("score", axis), f"By {coordinates.name(axis)}") for axis in axes]
        self.sort.offer(sorts, (view.grid_sort, view.component if view.grid_sort == "score" else 0))
        self.tiles.show_tiles(grid.grid_tiles(analysis, self.view))

    def _show_preview(self) -> bool:
        preview = self.state.loading.preview
        if preview is not None and not preview.is_table:
            self.tiles.show_tiles(grid.preview_tiles(preview))
        return preview is not None and not preview.is_table

    def _sort(self, choice: tuple[str, int]) -> None:
        self._reorder(grid_sort=choice[0], **({"component": choice[1]} if choice[0] == "score" else {}))

    def _reorder(self, **changes: Any) -> None:
        self.look(**changes)
        self.tiles.verticalScrollBar().setValue(0)
