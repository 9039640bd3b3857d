"""Undo and redo, for every change of the settings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace

from engine.core.setting_types import EDIT_KINDS
from engine.settings import SETTINGS, Settings, apply_overrides, list_edits, with_edits


@dataclass(frozen=True)
class UndoStep:
    """One entry of the undo stack or the redo stack."""

    text: str
    settings: Settings  # The settings that undoing or redoing this step restores.
    # The value of `History.reading` when `settings` was made. It tells which sample names `settings` uses,
    # because the names can change each time the source is read again.
    reading: int


@dataclass(frozen=True)
class PendingChange:
    """A change of the settings (an edit, undo or redo) that has not been analysed yet."""

    text: str
    before: Settings
    after: Settings

    def apply_to(self, settings: Settings) -> Settings:
        """Make the same change to the given settings, which may differ from `self.before`.

        They differ when an earlier pending change has failed.
        """
        old, new = dict.fromkeys(list_edits(self.before)), dict.fromkeys(list_edits(self.after))
        edits = [edit for edit in list_edits(settings) if edit in new or edit not in old]
        changes = {
            field.name: getattr(self.after, field.name)
            for field in fields(Settings)
            if getattr(self.after, field.name) != getattr(self.before, field.name)
        }
        updated = apply_overrides(settings, {name: changes[name] for name in changes.keys() - EDIT_KINDS})
        updated = with_edits(updated, [*edits, *(edit for edit in new if edit not in old)], updated.unplaced)
        return replace(updated, only=self.after.only) if "only" in changes else updated


class History:
    """The undo and redo stacks, and the changes that are still being analysed."""

    def __init__(self) -> None:
        self.done: tuple[UndoStep, ...] = ()
        self.undone: tuple[UndoStep, ...] = ()
        self.pending: list[PendingChange] = []
        # The values of `done` and `undone` when the analysis last matched the settings.
        self._accepted: tuple[tuple[UndoStep, ...], tuple[UndoStep, ...]] = (), ()
        # Each new reading of the source appends one function to this list. The function converts the old
        # sample names to the new ones.
        self._remappers: list[Callable[[Settings], Settings]] = []

    @property
    def reading(self) -> int:
        """The number of times that the source has been read again since it was opened."""
        return len(self._remappers)

    def add_reading(self, remap: Callable[[Settings], Settings]) -> None:
        """Record that the source was read again. `remap` converts old sample names to new ones."""
        self._remappers.append(remap)

    def remap_settings(self, settings: Settings, reading: int) -> Settings:
        """Update the sample names in old settings to the current names.

        The argument `reading` is the value that `self.reading` had when the settings were made.
        """
        for remap in self._remappers[reading:]:
            settings = remap(settings)
        return settings

    def record(self, change: PendingChange, continues_drag: bool) -> None:
        """Add an undo step. A whole mouse drag shares one step, so `continues_drag` extends the last step."""
        if not (continues_drag and self.done and self.done[-1].text == change.text):
            self.done, self.undone = (*self.done, UndoStep(change.text, change.before, self.reading)), ()
        elif self.pending:
            change = replace(change, before=self.pending.pop().before)
        self.pending.append(change)

    def undo(self, settings: Settings) -> Settings:
        step, self.done = self.done[-1], self.done[:-1]
        self.undone += (UndoStep(step.text, settings, self.reading),)
        return self._restore_step(f"Undo {step.text}", settings, step)

    def redo(self, settings: Settings) -> Settings:
        step, self.undone = self.undone[-1], self.undone[:-1]
        self.done += (UndoStep(step.text, settings, self.reading),)
        return self._restore_step(f"Redo {step.text}", settings, step)

    def accept(self, applied: list[PendingChange] | None = None, reading: int = 0) -> None:
        """Record that the analysis now includes the pending changes.

        If some changes failed, `applied` lists the successful ones. The argument `reading` is the value that
        `self.reading` had when those changes were made.
        """
        if applied is not None:
            self.done = (
                *self._accepted[0],
                *(UndoStep(change.text, change.before, reading) for change in applied),
            )
            self.undone = ()
        self._accepted, self.pending = (self.done, self.undone), []

    def roll_back(self, failed: bool) -> tuple[list[PendingChange], bool]:
        """Discard the pending changes.

        Return the discarded changes, and a flag that is true if they had added undo steps.
        """
        discarded, (done, self.undone) = self.pending, self._accepted
        added = len(self.done) > len(done)
        # If an undo has failed, drop its step. Otherwise the user could never undo the earlier steps.
        self.done = self.done if failed and len(self.done) < len(done) else done
        self.accept()
        return discarded, added

    def _restore_step(self, text: str, settings: Settings, step: UndoStep) -> Settings:
        self.pending.append(PendingChange(text, settings, self.remap_settings(step.settings, step.reading)))
        return self.pending[-1].after


def undo_text_for(names: Iterable[str]) -> str:
    """Return the text that the Edit menu shows for a change of these settings."""
    name = next(iter(names))
    if SETTINGS[name].stage in ("read", "label") and not SETTINGS[name].title:
        return "Import Settings"
    return SETTINGS[name].title or name.capitalize()
