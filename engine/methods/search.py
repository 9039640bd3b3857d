"""Exact nearest neighbours for many samples at once, in memory linear in their number.

Products in float32 give a lower bound on each distance. Only the pairs that this bound cannot rule out
are measured, by differences in float64, so the answer is that of the plain computation.
"""

from collections.abc import Callable

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import on_every_core
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent

TILE = 1024
"""Known samples met at once, so that a block's bounds stay in cache."""
BLOCK_PRODUCTS = 3_000_000_000
"""Multiplications between two chances to cancel: about a tenth of a second."""


def nearest(
    known: Array,
    asked: Array | None,
    distance: str,
    count: int = 1,
    progress: Progress = silent,
    stage: str = "Finding neighbours",
) -> tuple[Array, Array]:
    """Indices into `known` (N, ...) and distances, both (n, count), nearest first, for `asked` (n, ...).

    With None, each known sample is asked for and is not its own neighbour. `count` is cut to what there is.
    """
    own = asked is None
    asked = known if asked is None else asked
    count = min(count, len(known) - own)
    search = _Search(known, asked, distance, count, own, lambda: progress(stage, 0, len(asked)))
    indices, distances = np.empty((len(asked), count), np.intp), np.empty((len(asked), count))

    def fill(part: slice) -> None:
        indices[part], distances[part] = search.block(part)

    step = max(32, min(256, BLOCK_PRODUCTS // known.size))
    with on_every_core(worthwhile=len(asked) * len(known) > 4_000_000) as each:
        for _ in each(fill, blocks(len(asked), step, stage, progress)):
            pass
    return indices, distances


def lengths(gaps: Array, distance: str) -> Array:
    """(n,) the distances that differences between features (n, ...) amount to."""
    columns = gaps.reshape(len(gaps), gaps.shape[1] if distance == "columns" else 1, -1)
    total: Array = np.sqrt(np.einsum("ncv,ncv->nc", columns, columns)).sum(axis=1)
    return total


class _Search:
    def __init__(
        self, known: Array, asked: Array, distance: str, count: int, own: bool, pause: Callable[[], None]
    ) -> None:
        self.known, self.asked, self.distance, self.count, self.own = known, asked, distance, count, own
        self.columns = known.shape[1] if distance == "columns" else 1
        self.step = max(1, BLOCK_VALUES // 8 // known[0].size)
        self.tile = max(TILE, count + 1)
        self.scale = 1 / (max(known.max(), -known.min(), asked.max(), -asked.min()) or 1)  # float32's range
        # Shuffled, so that the first tiles already hold near samples when the set is sorted by class.
        self.order = np.random.default_rng(0).permutation(len(known))
        self.places = np.argsort(self.order)
        self.right = np.empty((self.columns, len(known), known[0].size // self.columns + 2), np.float32)
        for part in blocks(len(known), 8 * self.step):
            pause()
            self.right[:, part] = self._extended(known[self.order[part]], left=False)

    def _extended(self, features: Array, left: bool) -> Array:
        """(columns, n, values + 2), such that left times right is just under the squared distance."""
        values = features.reshape(len(features), self.columns, -1).transpose(1, 0, 2) * self.scale
        rounding = (values.shape[2] + 8) * float(np.finfo(np.float32).eps)  # the most that the sum can lose
        squares = np.einsum("cnv,cnv->cn", values, values)[..., None] * (1 - rounding)
        ones = np.ones_like(squares)
        parts = (-2 * values, squares, ones) if left else (values, ones, squares)
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def _bounds(self, left: Array, part: slice, start: int) -> Array:
        """(n, tile) lower bounds on the scaled distances; on their squares if there is one column."""
        right = self.right[:, start : start + self.tile]
        bounds: Array = left[0] @ right[0].T
        if self.columns > 1:
            zeros, further = np.zeros(bounds.shape[1], np.float32), np.empty_like(bounds)
            np.sqrt(np.maximum(bounds, zeros, out=bounds), out=bounds)
            for column in range(1, self.columns):
                np.matmul(left[column], right[column].T, out=further)
                bounds += np.sqrt(np.maximum(further, zeros, out=further), out=further)
        if self.own:
            places = self.places[part] - start
            inside = np.flatnonzero((places >= 0) & (places < self.tile))
            bounds[inside, places[inside]] = np.inf
        return bounds

    def _measured(self, asked: Array, rows: Array, others: Array) -> Array:
        distances = np.empty(len(rows))
        for pairs in blocks(len(rows), self.step):
            distances[pairs] = lengths(asked[rows[pairs]] - self.known[others[pairs]], self.distance)
        return distances

    def block(self, part: slice) -> tuple[Array, Array]:
        asked, count = self.asked[part], self.count
        left, each = self._extended(asked, left=True), np.repeat(np.arange(len(asked)), count)
        first = self._bounds(left, part, 0)
        guesses = first.argmin(axis=1) if count == 1 else np.argpartition(first, count - 1)[:, :count]
        reach = self._measured(asked, each, self.order[guesses.ravel()]).reshape(-1, count).max(axis=1)
        rows, others, distances = each[:0], each[:0], np.empty(0)
        start, stop = 0, self.tile
        # The stretches grow, as the reach that each leaves rules out more of the next.
        while start < len(self.known):
            limit = (reach * self.scale) ** (2 if self.columns == 1 else 1) * (1 + 1e-4) + 1e-30
            if start:
                limit[reach == 0] = -np.inf  # nothing is nearer than a copy, however many more there are
            limit = limit.astype(np.float32)[:, None]
            hits = []
            for tile in range(start, min(stop, len(self.known)), self.tile):
                bounds = self._bounds(left, part, tile) if tile else first
                row, place = np.divmod(np.flatnonzero(bounds <= limit), bounds.shape[1])
                hits.append((row, self.order[tile + place]))
            new_rows, new_others = np.concatenate(hits, axis=1)
            distances = np.concatenate([distances, self._measured(asked, new_rows, new_others)])
            rows, others = np.concatenate([rows, new_rows]), np.concatenate([others, new_others])
            order = np.lexsort((others, distances, rows))
            best = order[np.searchsorted(rows[order], each) + np.tile(np.arange(count), len(asked))]
            rows, others, distances = each, others[best], distances[best]
            reach, start, stop = distances[count - 1 :: count], stop, 4 * stop
        return others.reshape(-1, count), distances.reshape(-1, count)
