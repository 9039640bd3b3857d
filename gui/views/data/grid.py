"""The image grid."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from engine.analysis.data import grid
from engine.analysis.options import View
from engine.analysis.plotting.coloring import informative_columns
from engine.core.dataset import Array
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.keys import with_platform_keys
from gui.linked.choices import ChannelChoice, SearchBox
from gui.linked.sample_list import SampleList
from gui.views.panel import Panel
from gui.widgets.controls import Choice, Note, format_tooltip, row, with_properties

THUMBNAIL_SIDES_PIXELS = (20, 28, 40, 52, 68, 92, 128, 200)
MAX_SORTABLE_COMPONENTS = 50
SORTED_AT_ONCE = 100_000  # With more samples than this, the sorting runs on a worker thread.


class GridView(Panel):
    title = "Images"
    title_for_tables = "Rows"
    help = "Every sample, with its colour and name. Click one to reconstruct it; Ctrl and Shift select more."
    empty = "Open a folder of images, or drop one here. Its subfolders become the classes."
    tool, figure_name = grid.TOOL, "images"

    def build(self) -> None:
        self.tiles = SampleList(self.state, "Images", THUMBNAIL_SIDES_PIXELS[3])
        self.tiles.ranked = False
        self.filter = Choice(
            "Show only some",
            lambda choice: self._reorder(grid_class=choice[0], grid_where=choice[1]),
            width=7,
        )
        self.sort = Choice("Sort the images", self._sort, width=7)
        self.zoom = with_properties(
            QSlider(Qt.Orientation.Horizontal), maximum=len(THUMBNAIL_SIDES_PIXELS) - 1, value=3, pageStep=1
        )
        with_properties(
            self.zoom,
            accessibleName="Thumbnail size",
            toolTip=format_tooltip(with_platform_keys("Thumbnail size (Ctrl+wheel)")),
        )
        self.zoom.valueChanged.connect(lambda step: self.tiles.set_side(THUMBNAIL_SIDES_PIXELS[step]))
        self.tiles.zoomed.connect(lambda steps: self.zoom.setValue(self.zoom.value() + steps))
        self.state.loading.changed.connect(self.mark_dirty)
        self.search, self.channel, self.note = SearchBox(self.state), ChannelChoice(self.state), Note()
        # Ctrl+F focuses the search box, so the Tab key can skip it.
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search.textEdited.connect(lambda: self.tiles.verticalScrollBar().setValue(0))
        self.arrange(
            row((self.filter, 1), (self.sort, 1), (self.channel, 1)),
            (self.tiles, 1),
            self.note,
            row((self.search, 1), "Size", (self.zoom, 1)),
        )

    def redraw_without_analysis(self) -> None:
        if not self._show_preview():
            super().redraw_without_analysis()

    def redraw(self, analysis: Analysis, view: View) -> None:
        if self._show_preview():
            return
        counts, coordinates = analysis.classes.counts(), analysis.coordinates
        if view.grid_class and view.grid_class not in counts:
            self.look(grid_class="")
        titles = informative_columns(analysis)
        columns = tuple(analysis.all_columns[title] for title in titles)
        conditions = analysis.cached_call("grid conditions", grid.list_filters, titles, columns)
        if view.grid_where and view.grid_where not in dict(conditions):
            self.look(grid_where="")
        filters = [(("", ""), "All classes" if counts else "All")]
        filters += [((name, ""), f"{name} ({count:,})") for name, count in counts.items()]
        filters += [(("", condition), text) for condition, text in conditions]
        self.filter.set_items(filters, (self.view.grid_class, self.view.grid_where))
        self.filter.setEnabled(len(filters) > 1)
        self.search.follow(view)
        self.channel.follow(analysis, self.state.settings)
        axes = sorted({*range(min(coordinates.count, MAX_SORTABLE_COMPONENTS)), view.component})
        sorts = [(("mixed", 0), "Classes in turn")] if analysis.source_labels.classes.names else []
        sorts += [(("name", 0), "By name"), (("class", 0), "By class"), (("error", 0), "By error")]
        sorts += [((f"extra:{title}", 0), f"By {title}") for title in titles]
        sorts += [(("score", axis), f"By {coordinates.name(axis)}") for axis in axes]
        self.sort.set_items(sorts, (view.grid_sort, view.component if view.grid_sort == "score" else 0))
        if (order := self._order(analysis, self.view)) is None:
            self.say("Putting the samples in order…")
            return
        self.tiles.show_tiles(grid.grid_tiles(analysis, self.view, order))
        no_match = "" if self.tiles.count else "No sample passes the filter and the search"
        self.note.show_text(join_sentences(no_match, analysis.contrast.channel_note))

    def _order(self, analysis: Analysis, view: View) -> Array | None:
        """Return the samples in display order.

        A very large dataset is sorted on a worker thread. In the meantime, return the previous order or None.
        """
        if len(analysis) <= SORTED_AT_ONCE:
            return grid.grid_order(analysis, view)
        return self.request_result(
            "grid", grid.order_inputs(analysis, view), lambda _: grid.grid_order(analysis, view)
        )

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
