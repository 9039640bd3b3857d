"""Carry the user's edits from the samples of one reading of a source to those of the next."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from engine.core.dataset import Dataset, Identities
from engine.core.progress import Progress
from engine.core.setting_types import Edit
from engine.settings import Settings, list_edits, with_edits
from engine.sources.identity.checksums import (
    compute_comparable_identities,
    compute_sample_checksums,
    find_unchanged,
    may_be_read_differently,
)
from engine.sources.identity.exported_labels import load_labels, retouched_notes
from engine.sources.identity.pairing import pair_samples


@dataclass(frozen=True, eq=False)
class Remapping:
    """What became of a data set's samples. It serves any settings that name them, such as Undo's."""

    names: Mapping[str, str]  # each sample that is still there, and its name now
    lost: Mapping[str, int] = field(default_factory=dict)  # the others, and their checksums
    arrived: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # new ones, and theirs
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the source's, and their names now
    changed: frozenset[str] = (
        frozenset()
    )  # by their names now: those known by their looks, not their checksums

    def add_notes(self, dataset: Dataset, old: Settings) -> Dataset:
        """With a note on the edits whose samples have changed, which only the user can confirm."""
        files = dict.fromkeys(
            self.names.get(edit.file, "") for edit in list_edits(old) if edit.kind != "only"
        )
        notes = retouched_notes([file for file in files if file in self.changed])
        return replace(dataset, notes=(*dataset.notes, *notes)) if notes else dataset

    def remap_settings(self, old: Settings) -> Settings:
        """Each edit is on its own sample, or else among the `unplaced` until that comes back."""
        edits = list_edits(old)
        placed = [replace(edit, file=self.names[edit.file]) for edit in edits if edit.file in self.names]
        lost = [replace(e, checksum=self.lost.get(e.file)) for e in edits if e.file not in self.names]
        waiting = [*old.unplaced, *lost]
        # A known sample that has just been lost is none of the new ones: pairing has ruled that out.
        back = self._find_returned([*old.unplaced, *(edit for edit in lost if edit.checksum is None)])
        placed += [replace(edit, file=back[edit]) for edit in waiting if edit in back]
        new = with_edits(old, placed, [edit for edit in waiting if edit not in back])
        given = {name for _, name in new.class_edits}
        # A class that only edits gave is gone with them; one that the source gives is among `classes`.
        gone = {name: () for _, name in old.class_edits if name not in given} | dict(self.classes)
        heirs = (heir for name in old.classes for heir in (*gone.get(name, (name,)), *{name} & given))
        return replace(new, classes=tuple(dict.fromkeys(heirs)))

    def _find_returned(self, edits: list[Edit]) -> dict[Edit, str]:
        candidates = defaultdict(list)
        for name, sums in self.arrived.items() if edits else ():
            for checksum in set(sums):
                candidates[checksum].append(name)
        claims = Counter(checksum for _, checksum in {(edit.file, edit.checksum) for edit in edits})
        back = {}
        for edit in edits:
            names = [] if edit.checksum is None else candidates[edit.checksum]
            if edit.file in (self.arrived if edit.checksum is None else names):
                back[edit] = edit.file
            elif len(names) == claims[edit.checksum] == 1:
                back[edit] = names[0]
        return back


def remap_by_name(dataset: Dataset) -> Remapping:
    """Follow each sample by its name alone, for edits that were kept without checksums."""
    return Remapping({file: file for file in dataset.files})


def compute_remapping(
    known: Identities, dataset: Dataset, settings: Settings, progress: Progress
) -> Remapping:
    """From the `known` samples to those of `dataset`, which was read with these settings."""
    now = compute_comparable_identities(known.read_parameters, dataset, settings, progress)
    rows = pair_samples(known, now, progress)
    if may_be_read_differently(known, dataset) and known.files == now.files:
        # The files are all there under their names, so other pixels are most likely the reader's doing.
        unpaired = np.setdiff1d(np.flatnonzero(rows < 0), rows)
        rows[unpaired] = unpaired
    present = set(dataset.files)
    names = {
        old: now.files[row]
        for old, row in zip(known.files, rows.tolist(), strict=True)
        if row >= 0 and now.files[row] in present
    }
    sums, taken = dict(zip(now.files, now.checksums.tolist(), strict=True)), set(names.values())
    fresh = [row for row, file in enumerate(dataset.files) if file not in taken]
    # A sample that comes back can restore the size or colour at which it was last seen.
    own = compute_sample_checksums(dataset.pixels, progress)[fresh].tolist() if fresh else []
    return Remapping(
        names,
        {file: int(known.checksums[row]) for row, file in enumerate(known.files) if file not in names},
        {
            (file := dataset.files[row]): (one, sums.get(file, one))
            for row, one in zip(fresh, own, strict=True)
        },
        _remap_classes(known, names, dataset, settings, progress),
        frozenset(now.files[row] for row in rows[(rows >= 0) & ~find_unchanged(known, now, rows)]),
    )


def _remap_classes(
    known: Identities, names: Mapping[str, str], dataset: Dataset, settings: Settings, progress: Progress
) -> dict[str, tuple[str, ...]]:
    """A class that the source still gives is its own heir. Another's are the classes of its samples now."""
    classes = load_labels(dataset, settings, progress).classes
    now = dict(zip(dataset.files, classes.texts(), strict=True))
    heirs = defaultdict[str, dict[str, None]](dict)
    before = known.classes.texts() if known.classes else [file.rpartition("/")[0] for file in known.files]
    for file, old in zip(known.files, before, strict=True):
        heirs[old][now[names[file]] if file in names else ""] = None
    # The folder train/cat gave the class cat.
    for folder in list(heirs) if not known.classes else ():
        while folder.count("/") and (name := folder.partition("/")[2]):
            heirs[name] |= heirs[folder]
            folder = name
    gone = {name: tuple(filter(None, members)) for name, members in heirs.items()}
    return gone | {name: (name,) for name in classes.names}
