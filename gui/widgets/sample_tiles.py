"""Tiles of samples, linked to the one selection."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtGui import QContextMenuEvent

from engine.dataset import Array
from engine.display.samples import Coloring, coloring, thumbnail
from engine.result import Analysis
from engine.sources.names import without_index
from gui.results import Key, same_key
from gui.selection import Modifiers, Selection
from gui.state import State
from gui.widgets.tiles import Tile, Tiles


def aspect_of(shape: tuple[int, ...]) -> float:
    return shape[0] / shape[1] if len(shape) > 1 else 1.0


def tile_name(file: str) -> str:
    """What tells a sample from its neighbours, in the few letters that a tile has room for."""
    name = file.removeprefix(without_index(file)) or file.rpartition("/")[2]
    return name if len(name) <= 8 else name.rpartition(".")[0] or name


def describe(analysis: Analysis, sample: int) -> str:
    """A sample's name, class and cluster, one a line."""
    lines = [analysis.file(sample)]
    if name := analysis.classes.name_of(sample):
        lines.append(f"Class: {name}")
    if analysis.clustering:
        lines.append(f"Cluster: {analysis.clustering.clusters.name_of(sample)}")
    return "\n".join(lines)


class SampleTiles(Tiles):
    def __init__(self, state: State, name: str, side: int = 64, lines: int = 2) -> None:
        super().__init__(name, side, lines)
        self.order: Array = np.empty(0, int)
        self.ranked = True  # read from its top, so it never scrolls to a sample picked elsewhere
        self._state, self._anchor = state, 0
        self._pictures_of: Key | None = None
        self._shown: Key | None = None
        self._followed: Selection | None = None
        self.chosen.connect(self._choose)

    def show_samples(
        self, analysis: Analysis, order: Array, note: Callable[[int], str] | None = None
    ) -> None:
        """`note` gives a tile's second line from its place; without it that is the class."""
        selection, pictures_of = self._state.selection, (analysis.samples, analysis.model.mean)
        tile = partial(_tile, analysis, order, coloring(analysis, "class"), selection, note)
        new_pictures = not same_key(self._pictures_of, pictures_of)
        # Moving k changes nothing that a plain list shows, so it is not painted again.
        shown = (
            order,
            selection,
            note,
            analysis.classes,
            None if analysis.has_classes else analysis.clustering,
        )
        if new_pictures or not same_key(self._shown, shown):
            self.show_tiles(len(order), tile, aspect_of(analysis.samples.shape), new_pictures)
        self.tile, self._shown = tile, shown
        if order is not self.order or selection is not self._followed:
            places = np.flatnonzero(order == selection.current)
            place = self.current if self.current in places else int(places[0]) if len(places) else -1
            if self.ranked:
                self.verticalScrollBar().setValue(
                    self.verticalScrollBar().value() if order is self.order else 0
                )
            elif self._followed is None or selection.current != self._followed.current or new_pictures:
                self.set_current(place)
            self.current = place
        self.order, self._pictures_of, self._followed = order, pictures_of, selection

    def show_others(self, count: int, tile: Callable[[int], Tile], shape: tuple[int, ...], key: Key) -> None:
        """Pictures that are no samples yet, and cannot be selected."""
        self.show_tiles(count, tile, aspect_of(shape), not same_key(self._pictures_of, key))
        self.order, self._pictures_of, self._followed, self.current = np.empty(0, int), key, None, -1

    def _choose(self, place: int, keys: Modifiers) -> None:
        if place >= len(self.order):
            return
        self.set_current(place)
        if keys & Modifiers.ShiftModifier:
            low, high = sorted((min(self._anchor, len(self.order) - 1), place))
            self._state.select(self.order[low : high + 1], Modifiers.ShiftModifier, int(self.order[place]))
        else:
            self._anchor = place
            self._state.pick(int(self.order[place]), keys)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._state.menu_wanted.emit(event.globalPos())


def _tile(
    analysis: Analysis,
    order: Array,
    colors: Coloring,
    selection: Selection,
    note: Callable[[int], str] | None,
    place: int,
) -> Tile:
    sample = int(order[place])
    file = analysis.file(sample)
    second = note(place) if note else analysis.classes.name_of(sample)
    return Tile(
        key=sample,
        picture=partial(thumbnail, analysis, sample),
        lines=(file if note and len(file) <= 10 else tile_name(file), *second.split("\n")),
        color=colors.colors[colors.groups.codes[sample]],
        help=describe(analysis, sample) + (f"\n{second}" if note else ""),
        selected=bool(selection.mask[sample]),
    )
