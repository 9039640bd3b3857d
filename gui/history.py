"""Undo and redo, for every change of the settings."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

from engine.pipeline import READING
from engine.settings import EDIT_KINDS, Settings, edits_of, overridden, with_edits

_TEXTS = {"k": "k", "normalize": "Normalise"} | dict.fromkeys((*READING, "labels"), "Import Settings")


@dataclass(frozen=True)
class Step:
    text: str
    settings: Settings  # what undoing it, or redoing it, leads to
    reading: int  # which reading of the source its samples are named by; see `State.carried`


@dataclass(frozen=True)
class History:
    done: tuple[Step, ...] = ()
    undone: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Move:
    """A change, an undo or a redo that the analysis has yet to catch up with."""

    text: str
    before: Settings
    after: Settings

    def made_on(self, settings: Settings) -> Settings:
        """The same change to other settings, as when the move before it has failed."""
        old, new = dict.fromkeys(edits_of(self.before)), dict.fromkeys(edits_of(self.after))
        edits = [edit for edit in edits_of(settings) if edit in new or edit not in old]
        changes = {
            field.name: getattr(self.after, field.name)
            for field in fields(Settings)
            if getattr(self.after, field.name) != getattr(self.before, field.name)
        }
        moved = overridden(settings, {name: changes[name] for name in changes.keys() - EDIT_KINDS})
        moved = with_edits(moved, [*edits, *(edit for edit in new if edit not in old)], moved.unplaced)
        return replace(moved, only=self.after.only) if "only" in changes else moved


def text_for(names: Iterable[str]) -> str:
    """What the Edit menu calls a change of these settings."""
    name = next(iter(names))
    return _TEXTS.get(name, name.capitalize())
