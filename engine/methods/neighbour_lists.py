"""Each sample's nearest neighbours, kept so that they need no second search after some are excluded.

A refit moves the features a little. No sample that was beyond a list can have come nearer than the two
moved together, so a list with a few spare neighbours is nearly always shown to be exact still.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import do_all
from engine.core.progress import BLOCK_VALUES, Progress, blocks
from engine.methods.search import DRAWN, between, lengths, nearest

SPARE = 3
MOST_UNSURE = 0.25  # beyond this share, all are searched again
MOST_EXACT, RECALL = 50_000, 0.998


def approximation(count: int) -> str:
    """A sentence on the neighbours of so many samples; empty if they are exact."""
    return (
        f"Among more than {MOST_EXACT:,} samples, neighbours are approximate: the search goes as far as "
        f"finds {RECALL:.1%} of those of a random {DRAWN:,}."
    ) * (count > MOST_EXACT)


@dataclass(frozen=True, eq=False)
class _Searched:
    names: Array  # (N,) ascending
    features: Array
    others: Array  # (N, count + the spare)
    reach: Array  # (N,) the distance of the last
    recall: float


class NeighbourLists:
    def __init__(self, count: int) -> None:
        self.count = count
        self._last: _Searched | None = None

    def of(
        self, names: Array, features: Array, distance: str, progress: Progress, stage: str
    ) -> tuple[Array, Array]:
        """As `nearest` gives. `names` ascend, and tell which samples are those of an earlier call."""
        recall = RECALL if approximation(len(features)) else 1
        if distance != "euclidean" or len(features) <= self.count + SPARE:
            return nearest(features, None, distance, self.count, progress, stage, recall)
        last = self._last if self._last and self._last.recall == recall else None
        if last and last.features.shape[1:] == features.shape[1:] and np.isin(names, last.names).all():
            others, distances, unsure = self._carried(last, names, features, progress, stage)
            if len(unsure) <= MOST_UNSURE * len(features):
                if len(unsure):
                    near, far = nearest(features, features[unsure], distance, self.count + 1, progress, stage)
                    kept = np.argsort(near == unsure[:, None], kind="stable")[:, :-1]
                    others[unsure], distances[unsure] = (
                        np.take_along_axis(one, kept, 1) for one in (near, far)
                    )
                return others, distances
        self._last = last = None
        others, distances = nearest(
            features, None, distance, self.count + SPARE - (recall < 1), progress, stage, recall
        )
        self._last = _Searched(names, features, others.astype(np.int32), distances[:, -1].copy(), recall)
        return others[:, : self.count], distances[:, : self.count]

    def _carried(
        self, last: _Searched, names: Array, features: Array, progress: Progress, stage: str
    ) -> tuple[Array, Array, Array]:
        """The old lists, measured again, and the samples for which they may be wrong."""
        places, now = np.searchsorted(last.names, names), np.full(len(last.names), -1)
        now[places] = np.arange(len(names))
        old, new = (one.reshape(len(one), -1) for one in (last.features, features))
        # Any rigid motion would do. This one undoes changes of sign and order among the components.
        some = slice(None, None, -(-len(new) // 4_000))
        before, after = old[places[some]].mean(axis=0), new[some].mean(axis=0)
        if new.shape[1] > len(new[some]):
            return now, now, np.arange(len(new))
        left, _, right = np.linalg.svd((old[places[some]] - before).T @ (new[some] - after))
        turn, moved = left @ right, np.empty(len(new))
        others, distances = np.empty((len(new), self.count), np.intp), np.empty((len(new), self.count))

        def fill(part: slice) -> None:
            moved[part] = lengths((old[places[part]] - before) @ turn + after - new[part], "euclidean")
            near = np.sort(now[last.others[places[part]]])
            rows = np.repeat(np.arange(part.start, part.stop), near.shape[1])
            far = between(features, rows, features, near.ravel(), "euclidean").reshape(near.shape)
            far[near < 0] = np.inf
            kept = np.argsort(far, kind="stable")[:, : self.count]
            others[part], distances[part] = (np.take_along_axis(one, kept, 1) for one in (near, far))

        do_all(
            fill,
            blocks(len(new), BLOCK_VALUES // 8 // new.shape[1], stage, progress),
            worthwhile=new.size > BLOCK_VALUES,
        )
        # A list that is approximate anyway need not allow for the one sample that moved most.
        beyond = last.reach[places] * (1 - 1e-9) - moved - moved.max() * (last.recall == 1)
        return others, distances, np.flatnonzero(distances[:, -1] >= beyond)
