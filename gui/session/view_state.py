"""The view options and the selection that all views share. They do not affect the fitted analysis."""

from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal

from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.core.dataset import Array
from gui.session.scheduler import Scheduler

Modifiers = Qt.KeyboardModifier
NO_MODIFIERS = Modifiers.NoModifier


class ViewState(QObject):
    """Holds the current `View`, and emits `changed` when it changes."""

    changed = Signal()

    def __init__(self, parent: QObject, scheduler: Scheduler) -> None:
        super().__init__(parent)
        self.view, self._scheduler = View(), scheduler

    def look(self, **changes: Any) -> None:
        """Change fields of the view."""
        if (view := replace(self.view, **changes)) != self.view:
            self.view = view
            self.changed.emit()

    def select(
        self, samples: Array | list[int], keys: Modifiers = NO_MODIFIERS, current: int | None = None
    ) -> None:
        """Select samples. The modifier keys decide what happens to the existing selection.

        Without a modifier, the samples replace the selection. Shift adds them and Alt removes them. Ctrl adds
        them, or removes them if they are all selected already.
        """
        # The click refers to old sample indices, so it is ignored.
        if self._scheduler.outdated:
            return
        old, chosen = self.view.selection, np.asarray(samples, np.intp)
        mask = np.zeros(1 + max(old.samples.max(initial=old.current), chosen.max(initial=0)), bool)
        if keys & (Modifiers.ShiftModifier | Modifiers.ControlModifier | Modifiers.AltModifier):
            mask[old.samples] = True
        mask[chosen] = not (
            keys & Modifiers.AltModifier or (keys & Modifiers.ControlModifier and mask[chosen].all())
        )
        if current is None:
            current = old.current if mask[old.current] or not mask.any() else int(mask.argmax())
        edited = self.view.scores if current == old.current else ()
        self.look(selection=Selection(np.flatnonzero(mask), current), scores=edited)

    def pick(self, sample: int, keys: Modifiers = NO_MODIFIERS) -> None:
        """Select one sample and make it the current sample."""
        self.select([sample], keys, sample)
