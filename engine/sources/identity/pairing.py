"""Find out which samples are the same after a source has been read again.

Each old sample is paired with a new one, its partner. A sample with two possible partners stays unpaired.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Identities
from engine.core.names import normalize_unicode, without_index
from engine.core.progress import Progress
from engine.sources.identity.checksums import CHECKING_STAGE

# The search for a table's changed rows compares at most this many cells, which takes a few seconds. Any
# further rows stay unpaired.
MAX_COMPARED_CELLS = 2_000_000_000


def pair_samples(old: Identities, new: Identities, progress: Progress, any_copy: bool = False) -> Array:
    """Return the row in `new` of each sample in `old`, or -1 if it has none, shape (M,).

    Content is compared first, because names can be swapped and rows renumbered. Identical samples are told
    apart by their name, their folder and their neighbours. If that fails and `any_copy` is True, any
    identical sample is accepted. A sample whose content has changed is paired only if it still resembles its
    old version.
    """
    if old.files == new.files and np.array_equal(old.checksums, new.checksums):
        return np.arange(len(old.files))
    pairs = _Pairs(old, new, progress)
    pairs.join(
        lambda side, row: (
            side.file_names[row] and (side.checksums[row], side.parents[row], side.file_names[row])
        )
    )
    pairs.join(lambda side, row: side.checksums[row])
    pairs.follow_renamed_parents()
    pairs.join(
        lambda side, row: (
            side.file_names[row] and (side.checksums[row], side.parents[row], side.file_names[row])
        )
    )
    pairs.join(lambda side, row: side.file_names[row] and (side.checksums[row], side.file_names[row]))
    for by_class, neighbour in ((True, -1), (True, 0), (True, -1), (True, 1), (False, -1), (False, 1)):
        pairs.join_copies(by_class, neighbour)
    if any_copy:
        pairs.join(lambda side, row: side.checksums[row], lambda old, new: True)
    if old.read_parameters and len(old.read_parameters.shape) == 1:
        pairs.join_changed_rows()
    else:
        pairs.join_changed_files()
    return pairs.old.partners


class _Side:
    """Either the old or the new samples, with the partner that has been found for each so far.

    A sample's parent is its folder, or the stack or table that holds it. A sample in a stack or table has an
    empty file name.
    """

    def __init__(self, known: Identities) -> None:
        self.known, self.checksums = known, known.checksums.tolist()
        self.classes = known.classes.texts() if known.classes else [""] * len(known.files)
        self.partners = np.full(len(known.files), -1)
        self.parents, self.file_names = list[str](), list[str]()
        for file in map(normalize_unicode, known.files):
            if (container := without_index(file)) != file:
                parent, file_name = "#" if container == normalize_unicode(known.name) else f"{container}#", ""
            else:
                parent, _, file_name = file.rpartition("/")
            self.parents.append(parent)
            self.file_names.append(file_name)

    def unpaired_rows(self) -> list[int]:
        rows: list[int] = np.flatnonzero(self.partners < 0).tolist()
        return rows

    def nearest_paired_rows(self, direction: int) -> Array:
        """For each row, return the nearest row that already has a partner, or -1 if there is none.

        A `direction` of -1 searches backwards, and 1 searches forwards. The result has shape (M,).
        """
        paired = np.flatnonzero(self.partners >= 0)
        after = np.searchsorted(paired, np.arange(len(self.partners)))
        rows: Array = np.r_[paired, -1][after - (direction < 0)]
        return rows


class _Pairs:
    """The pairs that have been found so far, and the steps that find more."""

    def __init__(self, old: Identities, new: Identities, progress: Progress) -> None:
        self.old, self.new, self.progress = _Side(old), _Side(new), progress

    def pair(self, old: int, new: int) -> None:
        self.old.partners[old], self.new.partners[new] = new, old

    def join(
        self,
        key: Callable[[_Side, int], Hashable],
        accept: Callable[[list[int], list[int]], bool] = lambda old, new: len(old) == len(new) == 1,
    ) -> None:
        """Group the unpaired rows by `key`, and pair the old rows of each group with its new rows.

        The function `accept` is called with the old and the new rows of each group. If it returns True, they
        are paired in order. Rows with an empty key are not paired.
        """
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate((self.old, self.new)):
            self.progress(CHECKING_STAGE, 0, 0)
            for row in side.unpaired_rows():
                groups[key(side, row)][index].append(row)
        groups.pop("", None)
        for olds, news in groups.values():
            if olds and news and accept(olds, news):
                for old, new in zip(olds, news, strict=False):
                    self.pair(old, new)

    def follow_renamed_parents(self) -> None:
        """Update the names of the old folders and stacks, which may have been renamed.

        Each takes the name of the new folder or stack that holds most of its paired samples.
        """
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for parent, partner in zip(self.old.parents, self.old.partners.tolist(), strict=True):
            if partner >= 0:
                votes[parent][self.new.parents[partner]] += 1
        renamed = {parent: counts.most_common(1)[0][0] for parent, counts in votes.items()}
        self.old.parents = [renamed.get(parent, parent) for parent in self.old.parents]

    def join_copies(self, by_class: bool, neighbour: int) -> None:
        """Pair identical samples in the same folder, stack or table, if the number of copies is unchanged.

        `neighbour` adds a condition on their position. If it is -1, find the nearest earlier row that is
        already paired. That row must be the same sample for the old and the new copies. If it is 1, use the
        nearest later row instead.
        """
        anchors = {
            self.old: np.r_[self.old.partners, -1][self.old.nearest_paired_rows(neighbour)],
            self.new: self.new.nearest_paired_rows(neighbour),
        }

        def key(side: _Side, row: int) -> Hashable:
            beside = neighbour and int(anchors[side][row])
            return side.checksums[row], side.parents[row], by_class and side.classes[row], beside

        self.join(key, lambda old, new: len(old) == len(new))

    def join_changed_files(self) -> None:
        """Pair files that were saved again or retouched. A different image with the same name is rejected."""
        before, now = self.old.known.signatures, self.new.known.signatures

        def resembles(old: list[int], new: list[int]) -> bool:
            if len(old) != 1 or len(new) != 1:
                return False
            if before is None or now is None or not before[old[0]].any():
                return True
            signature, others = now[new[0]].astype(float), before[:: 1 + len(before) // 200]
            typical_distance = np.median(np.linalg.norm(others - signature, axis=1))
            return bool(np.linalg.norm(before[old[0]] - signature) <= max(0.3 * typical_distance, 4))

        self.join(
            lambda side, row: side.file_names[row] and (side.parents[row], side.file_names[row]), resembles
        )
        # Ignore the extension too, because the file may have been saved in another format.
        self.join(
            lambda side, row: side.file_names[row] and (side.parents[row], Path(side.file_names[row]).stem),
            resembles,
        )

    def join_changed_rows(self) -> None:
        """Pair table rows whose cells were corrected or rounded.

        Most cells must be unchanged, and no other row may have as many cells in common.
        """
        old, new = self.old.known, self.new.known
        if (
            old.signatures is None
            or new.signatures is None
            or not (old.read_parameters and new.read_parameters)
        ):
            return
        new_indices = {name: index for index, name in enumerate(new.read_parameters.columns)}
        shared = [
            (index, new_indices[name])
            for index, name in enumerate(old.read_parameters.columns)
            if name in new_indices
        ]
        unpaired = self.old.unpaired_rows()[
            : MAX_COMPARED_CELLS // (old.signatures.size + new.signatures.size)
        ]
        if not (shared and unpaired and self.new.unpaired_rows()):
            return
        old_columns, new_columns = zip(*shared, strict=True)
        before, now = old.signatures[:, old_columns], new.signatures[:, new_columns]

        def best(table: Array, row: Array) -> int:
            # A spreadsheet program keeps only about ten digits when it saves the table again.
            agreeing = (np.abs(table - row) <= 1e-8 * np.abs(row) + 1e-9).sum(axis=1)
            rows = np.flatnonzero(agreeing == agreeing.max())
            return int(rows[0]) if len(rows) == 1 and 2 * agreeing[rows[0]] > len(shared) else -1

        for done, row in enumerate(unpaired):
            self.progress(CHECKING_STAGE, done, len(unpaired))
            partner = best(now, before[row]) if before[row].any() else -1
            if partner >= 0 and self.new.partners[partner] < 0 and best(before, now[partner]) == row:
                self.pair(row, partner)
