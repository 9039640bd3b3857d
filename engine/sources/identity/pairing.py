"""Pair the samples of two readings of a source. What could be either of two is paired with neither."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Identities
from engine.core.names import normalize_unicode, without_index
from engine.core.progress import Progress
from engine.sources.identity.checksums import CHECKING_STAGE

MAX_COMPARED_CELLS = 2_000_000_000
"""Compared in search of a table's changed rows: a few seconds. Any further rows stay unpaired."""


def pair_samples(old: Identities, new: Identities, progress: Progress, any_copy: bool = False) -> Array:
    """(M,) the row of `new` that each row of `old` is, or -1. With `any_copy`, one of equal content will do.

    Content comes first, as names can be swapped and rows renumbered. Among equal samples the name, the
    folder and the neighbours decide. A sample whose content has changed must still resemble itself.
    """
    if old.files == new.files and np.array_equal(old.checksums, new.checksums):
        return np.arange(len(old.files))
    pairs = _Pairs(old, new, progress)
    pairs.join(lambda side, row: side.leaves[row] and (side.sums[row], side.homes[row], side.leaves[row]))
    pairs.join(lambda side, row: side.sums[row])
    pairs.follow_renamed_parents()
    pairs.join(lambda side, row: side.leaves[row] and (side.sums[row], side.homes[row], side.leaves[row]))
    pairs.join(lambda side, row: side.leaves[row] and (side.sums[row], side.leaves[row]))
    for by_class, neighbour in ((True, -1), (True, 0), (True, -1), (True, 1), (False, -1), (False, 1)):
        pairs.join_copies(by_class, neighbour)
    if any_copy:
        pairs.join(lambda side, row: side.sums[row], lambda old, new: True)
    if old.read_parameters and len(old.read_parameters.shape) == 1:
        pairs.join_changed_rows()
    else:
        pairs.join_changed_files()
    return pairs.old.partners


class _Side:
    """A sample's home is its folder, or the stack or table that holds it. Only a file has a leaf name."""

    def __init__(self, known: Identities) -> None:
        self.known, self.sums = known, known.checksums.tolist()
        self.classes = known.classes.texts() if known.classes else [""] * len(known.files)
        self.partners = np.full(len(known.files), -1)
        self.homes, self.leaves = list[str](), list[str]()
        for file in map(normalize_unicode, known.files):
            if (whole := without_index(file)) != file:
                home, leaf = "#" if whole == normalize_unicode(known.name) else f"{whole}#", ""
            else:
                home, _, leaf = file.rpartition("/")
            self.homes.append(home)
            self.leaves.append(leaf)

    def unpaired_rows(self) -> list[int]:
        rows: list[int] = np.flatnonzero(self.partners < 0).tolist()
        return rows

    def nearest_paired_rows(self, direction: int) -> Array:
        """(M,) the nearest paired row before (-1) or after (1) each, or -1."""
        places = np.flatnonzero(self.partners >= 0)
        after = np.searchsorted(places, np.arange(len(self.partners)))
        rows: Array = np.r_[places, -1][after - (direction < 0)]
        return rows


class _Pairs:
    def __init__(self, old: Identities, new: Identities, progress: Progress) -> None:
        self.old, self.new, self.progress = _Side(old), _Side(new), progress

    def pair(self, old: int, new: int) -> None:
        self.old.partners[old], self.new.partners[new] = new, old

    def join(
        self,
        key: Callable[[_Side, int], Hashable],
        sure: Callable[[list[int], list[int]], bool] = lambda old, new: len(old) == len(new) == 1,
    ) -> None:
        """Pair, in order, the free rows that share a key, if `sure` of them. An empty key pairs nothing."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate((self.old, self.new)):
            self.progress(CHECKING_STAGE, 0, 0)
            for row in side.unpaired_rows():
                groups[key(side, row)][index].append(row)
        groups.pop("", None)
        for olds, news in groups.values():
            if olds and news and sure(olds, news):
                for old, new in zip(olds, news, strict=False):
                    self.pair(old, new)

    def follow_renamed_parents(self) -> None:
        """A folder or a stack has the name of the one in which most of its paired samples are now."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for home, partner in zip(self.old.homes, self.old.partners.tolist(), strict=True):
            if partner >= 0:
                votes[home][self.new.homes[partner]] += 1
        renamed = {home: counts.most_common(1)[0][0] for home, counts in votes.items()}
        self.old.homes = [renamed.get(home, home) for home in self.old.homes]

    def join_copies(self, by_class: bool, neighbour: int) -> None:
        """Equal samples of one home, as many as before; with a `neighbour`, beside the same paired sample."""
        anchors = {
            self.old: np.r_[self.old.partners, -1][self.old.nearest_paired_rows(neighbour)],
            self.new: self.new.nearest_paired_rows(neighbour),
        }

        def key(side: _Side, row: int) -> Hashable:
            beside = neighbour and int(anchors[side][row])
            return side.sums[row], side.homes[row], by_class and side.classes[row], beside

        self.join(key, lambda old, new: len(old) == len(new))

    def join_changed_files(self) -> None:
        """A file that was saved again or retouched, but not another picture under its name."""
        before, now = self.old.known.signatures, self.new.known.signatures

        def resembles(old: list[int], new: list[int]) -> bool:
            if len(old) != 1 or len(new) != 1:
                return False
            if before is None or now is None or not before[old[0]].any():
                return True
            sketch, others = now[new[0]].astype(float), before[:: 1 + len(before) // 200]
            usual = np.median(np.linalg.norm(others - sketch, axis=1))
            return bool(np.linalg.norm(before[old[0]] - sketch) <= max(0.3 * usual, 4))

        self.join(lambda side, row: side.leaves[row] and (side.homes[row], side.leaves[row]), resembles)
        # Or it was saved in another format.
        self.join(
            lambda side, row: side.leaves[row] and (side.homes[row], Path(side.leaves[row]).stem), resembles
        )

    def join_changed_rows(self) -> None:
        """A row with corrected or rounded cells: most are as they were, and no other row has as many."""
        old, new = self.old.known, self.new.known
        if (
            old.signatures is None
            or new.signatures is None
            or not (old.read_parameters and new.read_parameters)
        ):
            return
        places = {name: at for at, name in enumerate(new.read_parameters.columns)}
        shared = [(at, places[name]) for at, name in enumerate(old.read_parameters.columns) if name in places]
        free = self.old.unpaired_rows()[: MAX_COMPARED_CELLS // (old.signatures.size + new.signatures.size)]
        if not (shared and free and self.new.unpaired_rows()):
            return
        ours, theirs = zip(*shared, strict=True)
        before, now = old.signatures[:, ours], new.signatures[:, theirs]

        def best(table: Array, row: Array) -> int:
            # A spreadsheet keeps about ten digits of what it saves again.
            agreeing = (np.abs(table - row) <= 1e-8 * np.abs(row) + 1e-9).sum(axis=1)
            rows = np.flatnonzero(agreeing == agreeing.max())
            return int(rows[0]) if len(rows) == 1 and 2 * agreeing[rows[0]] > len(shared) else -1

        for done, row in enumerate(free):
            self.progress(CHECKING_STAGE, done, len(free))
            partner = best(now, before[row]) if before[row].any() else -1
            if partner >= 0 and self.new.partners[partner] < 0 and best(before, now[partner]) == row:
                self.pair(row, partner)
