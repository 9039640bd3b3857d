"""Undo and redo, for every change of the settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace

from engine.core.setting_types import EDIT_KINDS
from engine.settings import SETTINGS, Settings, apply_overrides, list_edits, with_edits


@dataclass(frozen=True)
class UndoStep:
    text: str
    settings: Settings  # what undoing it, or redoing it, leads to
    reading: int  # which reading of the source its samples are named by; see `History.carried`


@dataclass(frozen=True)
class PendingChange:
    """A change, an undo or a redo that the analysis has yet to catch up with."""

    text: str
    before: Settings
    after: Settings

    def apply_to(self, settings: Settings) -> Settings:
        """The same change to other settings, as when the move before it has failed."""
        old, new = dict.fromkeys(list_edits(self.before)), dict.fromkeys(list_edits(self.after))
        edits = [edit for edit in list_edits(settings) if edit in new or edit not in old]
        changes = {
            field.name: getattr(self.after, field.name)
            for field in fields(Settings)
            if getattr(self.after, field.name) != getattr(self.before, field.name)
        }
        moved = apply_overrides(settings, {name: changes[name] for name in changes.keys() - EDIT_KINDS})
        moved = with_edits(moved, [*edits, *(edit for edit in new if edit not in old)], moved.unplaced)
        return replace(moved, only=self.after.only) if "only" in changes else moved


class History:
    def __init__(self) -> None:
        self.done: tuple[UndoStep, ...] = ()
        self.undone: tuple[UndoStep, ...] = ()
        self.pending: list[PendingChange] = []
        # Both, as they were when the analysis last caught up.
        self._accepted: tuple[tuple[UndoStep, ...], tuple[UndoStep, ...]] = (), ()
        self._remappers: list[Callable[[Settings], Settings]] = []  # from each one's names to the next's

    @property
    def reading(self) -> int:
        """How often the source has been read again since it was opened."""
        return len(self._remappers)

    def add_reading(self, follow: Callable[[Settings], Settings]) -> None:
        self._remappers.append(follow)

    def remap_settings(self, settings: Settings, reading: int) -> Settings:
        """Settings from an earlier reading, with their samples named as they are now."""
        for follow in self._remappers[reading:]:
            settings = follow(settings)
        return settings

    def record(self, move: PendingChange, goes_on: bool) -> None:
        """Add an undo step or, if a drag `goes_on`, extend the one that began it."""
        if not (goes_on and self.done and self.done[-1].text == move.text):
            self.done, self.undone = (*self.done, UndoStep(move.text, move.before, self.reading)), ()
        elif self.pending:
            move = replace(move, before=self.pending.pop().before)
        self.pending.append(move)

    def undo(self, settings: Settings) -> Settings:
        step, self.done = self.done[-1], self.done[:-1]
        self.undone += (UndoStep(step.text, settings, self.reading),)
        return self._restore_step(f"Undo {step.text}", settings, step)

    def redo(self, settings: Settings) -> Settings:
        step, self.undone = self.undone[-1], self.undone[:-1]
        self.done += (UndoStep(step.text, settings, self.reading),)
        return self._restore_step(f"Redo {step.text}", settings, step)

    def accept(self, worked: list[PendingChange] | None = None, reading: int = 0) -> None:
        """The analysis has caught up: with every move, or only with those that `worked` at that reading."""
        if worked is not None:
            self.done = (*self._accepted[0], *(UndoStep(m.text, m.before, reading) for m in worked))
            self.undone = ()
        self._accepted, self.pending = (self.done, self.undone), []

    def roll_back(self, failed: bool) -> tuple[list[PendingChange], bool]:
        """Give up the moves. Returns them, and whether they had added steps."""
        moves, (done, self.undone) = self.pending, self._accepted
        added = len(self.done) > len(done)
        # A step that cannot be undone must not bar the way to those before it.
        self.done = self.done if failed and len(self.done) < len(done) else done
        self.accept()
        return moves, added

    def _restore_step(self, text: str, settings: Settings, step: UndoStep) -> Settings:
        self.pending.append(PendingChange(text, settings, self.remap_settings(step.settings, step.reading)))
        return self.pending[-1].after


def undo_text_for(names: Iterable[str]) -> str:
    """What the Edit menu calls a change of these settings."""
    name = next(iter(names))
    if SETTINGS[name].stage in ("read", "label") and not SETTINGS[name].title:
        return "Import Settings"
    return SETTINGS[name].title or name.capitalize()
