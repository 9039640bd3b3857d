"""Tiles of samples, linked to the one selection."""

from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QContextMenuEvent

from engine.core.cache import are_equal
from engine.core.dataset import Array
from engine.figures import drawing as d
from gui.canvas.tile_grid import TileGrid
from gui.session.state import State
from gui.session.view_state import Modifiers


class _Pick(NamedTuple):
    first: int  # the earliest of the chosen places
    row: int  # of the sample that was chosen last
    scrolled: int


class SampleList(TileGrid):
    def __init__(self, state: State, name: str, side: int = 64, lines: int = 2) -> None:
        super().__init__(name, side, lines)
        self.ranked = True  # read from its top, so it never scrolls to a sample picked elsewhere
        self._state, self._anchor, self._followed = state, 0, -1
        self._picked: _Pick | None = None
        self.chosen.connect(self._choose)
        state.opened.connect(self._forget_pick)

    @property
    def order(self) -> Array:
        """The samples that it shows."""
        return np.empty(0, int) if self.tiles.samples is None else self.tiles.samples

    def show_tiles(self, tiles: d.Tiles) -> None:
        old, current = self.tiles, self._state.shown.view.selection.current
        super().show_tiles(tiles)
        places = np.flatnonzero(self.order == current)
        place = self.current if self.current in places else int(places[0]) if len(places) else -1
        if self.ranked and not len(self._state.shown.view.selection.samples):
            # As after an exclusion, when the current sample is just the next by name, far down this list.
            place = self.current if are_equal(old.samples, tiles.samples) else -1
        if self.ranked and not are_equal(old.samples, tiles.samples):
            self.verticalScrollBar().setValue(0)
        elif not self.ranked and (current != self._followed or not are_equal(old.image_key, tiles.image_key)):
            self.set_current(place)
        self.current, self._followed = place, current
        if self.ranked and self.count and not are_equal(old.samples, tiles.samples):
            self._go_on()

    def _go_on(self) -> None:
        """Stay with what was picked here. If it has been excluded, pick what now stands in its place."""
        analysis, picked = self._state.analysis, self._picked
        if analysis and picked and not len(self._state.shown.view.selection.samples):
            self._picked = None
            if picked.row not in analysis.rows:
                self.verticalScrollBar().setValue(picked.scrolled)
                self._choose(min(picked.first, self.count - 1), Modifiers.NoModifier)
        elif analysis and picked and picked.row == analysis.rows[self._followed]:
            self.verticalScrollBar().setValue(picked.scrolled)
            self.set_current(self.current)

    def _forget_pick(self) -> None:
        self._picked = None

    def _choose(self, place: int, keys: Modifiers) -> None:
        if place >= len(self.order):
            return
        self.set_current(place)
        if analysis := self._state.analysis:
            adds = keys & (Modifiers.ShiftModifier | Modifiers.ControlModifier)
            first = min(place, self._picked.first) if self._picked and adds else place
            self._picked = _Pick(
                first, int(analysis.rows[self.order[place]]), self.verticalScrollBar().value()
            )
        if keys & Modifiers.ShiftModifier:
            low, high = sorted((min(self._anchor, len(self.order) - 1), place))
            self._state.shown.select(
                self.order[low : high + 1], Modifiers.ShiftModifier, int(self.order[place])
            )
        else:
            self._anchor = place
            self._state.shown.pick(int(self.order[place]), keys)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._state.menu_wanted.emit(event.globalPos())
