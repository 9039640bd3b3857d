"""The one selection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import Qt

from engine.dataset import Array

Modifiers = Qt.KeyboardModifier
NO_KEYS = Modifiers.NoModifier


@dataclass(frozen=True, eq=False)
class Selection:
    mask: Array  # (N,) bool
    current: int = 0  # the sample that is reconstructed, selected or not

    @classmethod
    def of(cls, count: int, samples: Array | list[int], current: int = 0) -> "Selection":
        mask = np.zeros(count, bool)
        mask[samples] = True
        return cls(mask, current)

    @cached_property
    def samples(self) -> Array:
        return np.flatnonzero(self.mask)

    def with_samples(
        self, samples: Array | list[int], keys: Modifiers, current: int | None = None
    ) -> "Selection":
        """Replace; with Shift add; with Alt subtract; with Ctrl add or, if all are selected, subtract."""
        chosen = Selection.of(len(self.mask), samples).mask
        toggled_off = bool(keys & Modifiers.ControlModifier) and bool(self.mask[chosen].all())
        if keys & Modifiers.AltModifier or toggled_off:
            mask = self.mask & ~chosen
        else:
            mask = (
                self.mask | chosen if keys & (Modifiers.ShiftModifier | Modifiers.ControlModifier) else chosen
            )
        if current is None:
            current = self.current if mask[self.current] or not mask.any() else int(mask.argmax())
        return Selection(mask, current)
