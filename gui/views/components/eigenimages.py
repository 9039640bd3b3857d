"""The eigenimage gallery."""

from engine.analysis.components import eigenimages
from engine.analysis.guidance import confounds
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import can_show_in_color
from engine.pipeline.result import Analysis
from gui.canvas.color_bar import ColorBarWidget
from gui.canvas.tile_grid import TileGrid
from gui.dialogs.enlarged import EnlargedImageDialog
from gui.glossary import explain
from gui.linked.choices import HintRow
from gui.views.panel import Panel
from gui.widgets.controls import Choice, Note, button, row


class GalleryView(Panel):
    title = "Eigenimages"
    title_for_tables, title_for_embeddings = "Loadings", "Components"
    help = (
        f"The mean, then each component with its share of the variance.\n\n{explain('Eigenimage')}\n\n"
        "Those beyond k are faint. Click one to enlarge it or to put it on an axis of the scatter. "
        "Untick one to leave it out of distances, recognition and reconstructions."
    )
    empty = "The mean image and the components will appear here."
    tool, figure_name = eigenimages.TOOL, "eigenimages"
    result: eigenimages.EigenimageGallery

    def build(self) -> None:
        self.tiles, self.scale, self.note = TileGrid(self.title, 72, lines=2), ColorBarWidget(), Note()
        self.color_map = Choice("Colour map", lambda name: self.look(color_map=name))
        self.more = button(
            "More", lambda: self.state.make_components(2 * self.tiles.count), "Make more eigenimages"
        )
        self.hint, self._large_tiles = HintRow(self.state), False
        self.enlarged: EnlargedImageDialog | None = None
        self.tiles.chosen.connect(lambda index: self.tiles.set_current(index))
        self.tiles.activated.connect(self._enlarge)
        self.tiles.ticked.connect(self._skip)
        self.state.opened.connect(lambda: self.tiles.verticalScrollBar().setValue(0))
        self.arrange(
            row(self.color_map, (self.scale, 4), None, self.more), self.hint, (self.tiles, 1), self.note
        )

    def redraw(self, analysis: Analysis, view: View) -> None:
        model = analysis.model
        hints = self.request_tool_result(confounds.TOOL, analysis, unhurried=True) or ()
        options = [("puor", "PuOr"), ("gray", "Grey")]
        if can_show_in_color(analysis):
            options.insert(0, ("color", "Colour"))
        self.color_map.set_items(options, self.result.color_map)
        self.color_map.setVisible(analysis.components_are_images)
        self.scale.show_bar(self.result.color_bar)
        self.note.show_text(self.result.explanation)
        self.more.setVisible(
            model.method.is_nested
            and not model.method.has_matrix_scores
            and analysis.has_originals
            and model.n_computed[0] < model.spectrum.max_components
        )
        self.hint.show_hint(hints[0] if hints else None)
        # For embeddings, each tile holds four images and must be larger.
        if self._large_tiles != analysis.is_embedding:
            self._large_tiles = analysis.is_embedding
            self.tiles.set_side(132 if self._large_tiles else 72)
        self.tiles.show_tiles(
            self.result.tiles(self.state.displayed_analysis.k, hints, self.state.displayed_analysis.skipped)
        )
        if self.enlarged and self.enlarged.isVisible():
            self.enlarged.show_tile(self.result, min(max(self.tiles.current, 0), self.tiles.count - 1))

    def _skip(self, index: int) -> None:
        self.state.apply(skip=set(self.state.settings.skip) ^ {self.result.entries[index - 1][1] + 1})

    def _enlarge(self, index: int) -> None:
        self.enlarged = self.enlarged or EnlargedImageDialog(self.state, self)
        self.enlarged.show_tile(self.result, index)
        self.enlarged.show()
        self.enlarged.raise_()
