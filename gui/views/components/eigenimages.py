"""The eigenimage gallery."""

from engine.analysis.components import eigenimages
from engine.analysis.guidance import confounds
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import in_color
from engine.pipeline.result import Analysis
from gui.canvas.color_bar import ScaleBar
from gui.canvas.tile_grid import TileGrid
from gui.dialogs.enlarged import Enlarged
from gui.glossary import explain
from gui.linked.choices import HintRow
from gui.views.panel import Panel
from gui.widgets.controls import Choice, Note, button, row


class GalleryView(Panel):
    title = "Eigenimages"
    vector_title, learned_title = "Loadings", "Components"
    help = (
        f"The mean, then each component with its share of the variance.\n\n{explain('Eigenimage')}\n\n"
        "Those beyond k are faint. Click one to enlarge it or to put it on an axis of the scatter. "
        "Untick one to leave it out of distances, recognition and reconstructions."
    )
    empty = "The mean image and the components will appear here."
    tool, figure_name = eigenimages.TOOL, "eigenimages"
    result: eigenimages.Gallery

    def build(self) -> None:
        self.tiles, self.scale, self.note = TileGrid(self.title, 72, lines=2), ScaleBar(), Note()
        self.color_map = Choice("Colour map", lambda name: self.look(color_map=name))
        self.more = button(
            "More", lambda: self.state.make_components(2 * self.tiles.count), "Make more eigenimages"
        )
        self.hint, self._four = HintRow(self.state), False
        self.enlarged: Enlarged | None = None
        self.tiles.chosen.connect(lambda index: self.tiles.set_current(index))
        self.tiles.activated.connect(self._enlarge)
        self.tiles.ticked.connect(self._skip)
        self.state.opened.connect(lambda: self.tiles.verticalScrollBar().setValue(0))
        self.arrange(
            row(self.color_map, (self.scale, 4), None, self.more), self.hint, (self.tiles, 1), self.note
        )

    def redraw(self, analysis: Analysis, view: View) -> None:
        model, found = analysis.model, self.result_of(confounds.TOOL, analysis, unhurried=True) or ()
        options = [("color", "Colour")] * in_color(analysis) + [
            ("puor", "PuOr"),
            ("gray", "Grey"),
        ]
        self.color_map.offer(options, self.result.color_map)
        self.color_map.setVisible(analysis.pictorial)
        self.scale.show_bar(self.result.color_bar)
        self.note.say(self.result.explanation)
        self.more.setVisible(
            model.method.nested
            and not model.method.matrices
            and analysis.has_originals
            and model.made[0] < model.spectrum.most
        )
        self.hint.show_hint(found[0] if found else None)
        if self._four != analysis.pictures_only:  # a tile then holds four pictures
            self._four = analysis.pictures_only
            self.tiles.set_side(132 if self._four else 72)
        self.tiles.show_tiles(self.result.tiles(self.state.ahead.k, found, self.state.ahead.skipped))
        if self.enlarged and self.enlarged.isVisible():
            self.enlarged.show_tile(self.result, min(max(self.tiles.current, 0), self.tiles.count - 1))

    def _skip(self, place: int) -> None:
        self.state.apply(skip=set(self.state.settings.skip) ^ {self.result.entries[place - 1][1] + 1})

    def _enlarge(self, place: int) -> None:
        self.enlarged = self.enlarged or Enlarged(self.state, self)
        self.enlarged.show_tile(self.result, place)
        self.enlarged.show()
        self.enlarged.raise_()
