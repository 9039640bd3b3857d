"""The eigenimage gallery."""

from functools import partial

from engine.analysis.hints import Hint
from engine.display.gallery import Gallery
from engine.result import Analysis
from gui.dialogs.enlarged import Enlarged
from gui.glossary import explain
from gui.state import State
from gui.views.base import Panel
from gui.widgets.color_bar import ColorBar
from gui.widgets.controls import Choice, Note, button, row
from gui.widgets.hint import HintRow, hints_for
from gui.widgets.tiles import Tile, Tiles


class GalleryView(Panel):
    title = "Eigenimages"
    table_title = "Loadings"
    help = (
        f"The mean, then each component with its share of the variance.\n\n{explain('Eigenimage')}\n\n"
        "Those beyond k are faint. Click one to enlarge it or to put it on an axis of the scatter."
    )
    figure_name = "eigenimages"
    empty = "The mean image and the components will appear here."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.tiles, self.scale, self.note = Tiles(self.title, 72, lines=2), ColorBar(), Note()
        self.color_map = Choice("Colour map", lambda name: state.look(color_map=name))
        self.more = button("More", self._make_more, "Make more eigenimages")
        self.hint = HintRow(state)
        self.more.hide()
        self.enlarged: Enlarged | None = None
        self.tiles.chosen.connect(lambda index: self.tiles.set_current(index))
        self.tiles.activated.connect(self._enlarge)
        self.arrange(
            row(self.color_map, (self.scale, 4), None, self.more), self.hint, (self.tiles, 1), self.note
        )

    def redraw(self, analysis: Analysis) -> None:
        view, model = self.state.view, analysis.model
        sample = 0 if model.method == "pca" else self.state.selection.current
        new_pictures = self.differs("pictures", model, view.color_map, sample)
        if new_pictures:
            gallery = self._gallery = Gallery(analysis, view.color_map, sample)
            self._aspect = gallery.aspect
            options = [("puor", "PuOr"), ("gray", "Grey")]
            self.color_map.offer(
                [("color", "Colour")] * (analysis.samples.channels == 3) + options, gallery.color_map
            )
            self.scale.show_scale(gallery.color_map, -gallery.limit, gallery.limit, gallery.scale_label)
            self.note.say("Loadings: a bar for each column." if analysis.is_table else gallery.explanation)
            for control in (self.color_map, self.scale):
                control.setVisible(not analysis.is_table)
            unmade = model.method == "pca" and model.made[0] < model.spectrum.most
            self.more.setVisible(unmade and not analysis.stand_in)
            if self.enlarged and self.enlarged.isVisible():
                self._enlarge(min(self.tiles.current, len(gallery.entries)), raised=False)
        if self.differs("set", analysis.samples, model.method):
            self.tiles.current = -1
            self.tiles.verticalScrollBar().setValue(0)

        found = hints_for(self, analysis)
        self.hint.show_hint(found[0] if found else None)
        causes = {hint.axis: hint for hint in found if model.method == "pca"}
        if self.differs("tiles", self._gallery, self.state.k, found):
            tile = partial(_tile, self._gallery, self.state.k, causes)
            self.tiles.show_tiles(len(self._gallery.entries) + 1, tile, self._aspect, new_pictures)

    def _enlarge(self, index: int, raised: bool = True) -> None:
        self.enlarged = self.enlarged or Enlarged(self.state, self)
        self.enlarged.show_tile(self._gallery, max(index, 0) - 1)
        if raised:
            self.enlarged.show()
            self.enlarged.raise_()

    def _make_more(self) -> None:
        self.state.make_components(2 * len(self._gallery.entries))


def _tile(gallery: Gallery, k: tuple[int, ...], causes: dict[int, Hint], index: int) -> Tile:
    if index == 0:
        return Tile("mean", gallery.mean, ("Mean",), help="The average of all the samples.")
    side, component = gallery.entries[index - 1]
    name, share, hint = gallery.name(index - 1), gallery.share(index - 1), causes.get(component)
    eigenvalue = gallery.analysis.model.spectra[side].eigenvalues[component]
    help = f"{name}: eigenvalue {eigenvalue:.6g}, {share} of the variance."
    return Tile(
        key=index,
        picture=partial(gallery.picture, index - 1),
        lines=(f"{name} {share}", hint.cause) if hint else (name, share),
        help=f"{help}\n{hint.text}" if hint else help,
        faint=component >= k[side],
    )
