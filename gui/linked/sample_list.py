"""A grid of sample tiles that is linked to the shared selection."""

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
    first: int  # The lowest index among the chosen tiles.
    row: int  # The sample that was chosen last, as an index into all samples of the source.
    scrolled: int  # The position of the scroll bar when that sample was chosen.


class SampleList(TileGrid):
    def __init__(self, state: State, name: str, side: int = 64, lines: int = 2) -> None:
        super().__init__(name, side, lines)
        # A ranked list is read from the top, so it never scrolls to a sample that was picked in another view.
        self.ranked = True
        self._state, self._anchor, self._followed = state, 0, -1
        self._picked: _Pick | None = None
        self.chosen.connect(self._choose)
        state.opened.connect(self._forget_pick)

    @property
    def order(self) -> Array:
        """Return the samples in the order in which they are shown."""
        return np.empty(0, int) if self.tiles.samples is None else self.tiles.samples

    def show_tiles(self, tiles: d.Tiles) -> None:
        old, current = self.tiles, self._state.shown.view.selection.current
        super().show_tiles(tiles)
        indices = np.flatnonzero(self.order == current)
        index = self.current if self.current in indices else int(indices[0]) if len(indices) else -1
        if self.ranked and not len(self._state.shown.view.selection.samples):
            # After the user excludes a sample, nothing is selected. The next sample by name becomes the
            # current sample. Do not highlight it, because it may be far down this ranked list.
            index = self.current if are_equal(old.samples, tiles.samples) else -1
        if self.ranked and not are_equal(old.samples, tiles.samples):
            self.verticalScrollBar().setValue(0)
        elif not self.ranked and (current != self._followed or not are_equal(old.image_key, tiles.image_key)):
            self.set_current(index)
        self.current, self._followed = index, current
        if self.ranked and self.count and not are_equal(old.samples, tiles.samples):
            self._restore_pick()

    def _restore_pick(self) -> None:
        """Scroll back to the picked sample. If it was excluded, pick the sample that has taken its place."""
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

    def _choose(self, index: int, keys: Modifiers) -> None:
        if index >= len(self.order):
            return
        self.set_current(index)
        if analysis := self._state.analysis:
            adds = keys & (Modifiers.ShiftModifier | Modifiers.ControlModifier)
            first = min(index, self._picked.first) if self._picked and adds else index
            self._picked = _Pick(
                first, int(analysis.rows[self.order[index]]), self.verticalScrollBar().value()
            )
        if keys & Modifiers.ShiftModifier:
            low, high = sorted((min(self._anchor, len(self.order) - 1), index))
            self._state.shown.select(
                self.order[low : high + 1], Modifiers.ShiftModifier, int(self.order[index])
            )
        else:
            self._anchor = index
            self._state.shown.pick(int(self.order[index]), keys)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._state.menu_wanted.emit(event.globalPos())
