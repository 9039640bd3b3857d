"""Move the user's edits to the right samples after a source has been read again."""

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
    """How the samples changed when their source was read again.

    It can be applied to any settings, including the earlier ones that are kept for Undo.
    """

    names: Mapping[str, str]  # This maps old names to new names, for the samples that still exist.
    # This holds the checksum of each missing sample, keyed by its old name.
    lost: Mapping[str, int] = field(default_factory=dict)
    # This maps the name of each added sample to its checksums.
    arrived: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # For each old class of the source, the classes that replace it.
    classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The new names of the samples that were recognised by signature, because their checksum changed.
    changed: frozenset[str] = frozenset()

    def add_notes(self, dataset: Dataset, old: Settings) -> Dataset:
        """Add a note that lists edited samples whose content has changed, so that the user can check them."""
        files = dict.fromkeys(
            self.names.get(edit.file, "") for edit in list_edits(old) if edit.kind != "only"
        )
        notes = retouched_notes([file for file in files if file in self.changed])
        return replace(dataset, notes=(*dataset.notes, *notes)) if notes else dataset

    def remap_settings(self, old: Settings) -> Settings:
        """Move each edit to its sample's new name. If the sample is gone, the edit waits in `unplaced`."""
        edits = list_edits(old)
        placed = [replace(edit, file=self.names[edit.file]) for edit in edits if edit.file in self.names]
        lost = [replace(e, checksum=self.lost.get(e.file)) for e in edits if e.file not in self.names]
        waiting = [*old.unplaced, *lost]
        # Look for samples that were missing and are now back. A sample that has only just disappeared is
        # skipped if it has a checksum, because `pair_samples` has already searched for it.
        returned = self._find_returned([*old.unplaced, *(edit for edit in lost if edit.checksum is None)])
        placed += [replace(edit, file=returned[edit]) for edit in waiting if edit in returned]
        new = with_edits(old, placed, [edit for edit in waiting if edit not in returned])
        edited_classes = {name for _, name in new.class_edits}
        # A class that was created only by edits is removed when those edits are gone. The source's own
        # classes are handled by `self.classes`.
        replacements = {name: () for _, name in old.class_edits if name not in edited_classes} | dict(
            self.classes
        )
        new_classes = (
            new_class
            for name in old.classes
            for new_class in (*replacements.get(name, (name,)), *{name} & edited_classes)
        )
        return replace(new, classes=tuple(dict.fromkeys(new_classes)))

    def _find_returned(self, edits: list[Edit]) -> dict[Edit, str]:
        """Find the edits whose sample was missing but is now back. Map each edit to its sample's new name."""
        candidates = defaultdict(list)
        for name, checksums in self.arrived.items() if edits else ():
            for checksum in set(checksums):
                candidates[checksum].append(name)
        claims = Counter(checksum for _, checksum in {(edit.file, edit.checksum) for edit in edits})
        returned = {}
        for edit in edits:
            names = [] if edit.checksum is None else candidates[edit.checksum]
            if edit.file in (self.arrived if edit.checksum is None else names):
                returned[edit] = edit.file
            elif len(names) == claims[edit.checksum] == 1:
                returned[edit] = names[0]
        return returned


def remap_by_name(dataset: Dataset) -> Remapping:
    """Match the samples by name alone. This is for edits that were stored without checksums."""
    return Remapping({file: file for file in dataset.files})


def compute_remapping(
    known: Identities, dataset: Dataset, settings: Settings, progress: Progress
) -> Remapping:
    """Match the earlier samples in `known` to those of `dataset`, which was read with these settings."""
    now = compute_comparable_identities(known.read_parameters, dataset, settings, progress)
    rows = pair_samples(known, now, progress)
    if may_be_read_differently(known, dataset) and known.files == now.files:
        # All file names are the same, so any pixels that differ were most likely read differently by an older
        # release.
        unpaired = np.setdiff1d(np.flatnonzero(rows < 0), rows)
        rows[unpaired] = unpaired
    present = set(dataset.files)
    names = {
        old: now.files[row]
        for old, row in zip(known.files, rows.tolist(), strict=True)
        if row >= 0 and now.files[row] in present
    }
    checksums, taken = dict(zip(now.files, now.checksums.tolist(), strict=True)), set(names.values())
    new_rows = [row for row, file in enumerate(dataset.files) if file not in taken]
    # Also keep each new sample's checksum at the current size and colour mode. The return of a missing sample
    # can bring back an older size or colour mode. The checksum in that sample's edit was computed in this
    # older format, which is now current again.
    new_checksums = compute_sample_checksums(dataset.pixels, progress)[new_rows].tolist() if new_rows else []
    return Remapping(
        names,
        {file: int(known.checksums[row]) for row, file in enumerate(known.files) if file not in names},
        {
            (file := dataset.files[row]): (checksum, checksums.get(file, checksum))
            for row, checksum in zip(new_rows, new_checksums, strict=True)
        },
        _remap_classes(known, names, dataset, settings, progress),
        frozenset(now.files[row] for row in rows[(rows >= 0) & ~find_unchanged(known, now, rows)]),
    )


def _remap_classes(
    known: Identities, names: Mapping[str, str], dataset: Dataset, settings: Settings, progress: Progress
) -> dict[str, tuple[str, ...]]:
    """Return the classes that replace each old class.

    A class that the source still has is kept. Any other class is replaced by the classes that its samples
    have now.
    """
    classes = load_labels(dataset, settings, progress).classes
    now = dict(zip(dataset.files, classes.texts(), strict=True))
    successors = defaultdict[str, dict[str, None]](dict)
    before = known.classes.texts() if known.classes else [file.rpartition("/")[0] for file in known.files]
    for file, old in zip(known.files, before, strict=True):
        successors[old][now[names[file]] if file in names else ""] = None
    # If no classes were stored, the folder paths are used instead. Also try the last parts of each path,
    # because the folder train/cat may have given the class cat.
    for folder in list(successors) if not known.classes else ():
        while folder.count("/") and (name := folder.partition("/")[2]):
            successors[name] |= successors[folder]
            folder = name
    gone = {name: tuple(filter(None, members)) for name, members in successors.items()}
    return gone | {name: (name,) for name in classes.names}
