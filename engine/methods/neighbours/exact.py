"""Exact nearest neighbours for many samples at once, in memory linear in their number.

Most cells of a large set are ruled out whole. Within the others, products in float32 give a lower bound on
each distance. Only the pairs that this cannot rule out are measured, by differences in float64, so the
answer is that of the plain computation.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray, materialise, should_spill, spill_to_disk
from engine.core.memory import allocate
from engine.core.parallel import MapFunction, parallel_map
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent
from engine.methods.neighbours.index import CACHED_PRODUCTS, CellIndex
from engine.methods.neighbours.lower_bound import fit_reduction, is_bound_tight

REFERENCES_PER_TILE = 1024
"""Known samples met at once, so that a block's bounds stay in cache."""
MULTIPLICATIONS_PER_BLOCK = 3_000_000_000
"""Multiplications between two chances to cancel: about a tenth of a second."""
MIN_QUERIES_FOR_INDEX, MIN_REFERENCES_FOR_INDEX, MAX_INDEX_CELLS = 1_000, 8_000, 4_096
"""With fewer, cells cost more than they save."""
FIRST_PASS_RADIUS_SHARE = 0.15
"""Cells within this share of the reach are searched first, which shortens it for the rest."""
CALIBRATION_SAMPLES = 1_000
MAX_PROBED_REFERENCES = 30_000  # of very many known samples, to see whether folding serves


def find_nearest(
    known: Array | LazyArray,
    asked: Array | LazyArray | None,
    distance: str,
    count: int = 1,
    progress: Progress = silent,
    stage: str = "Finding neighbours",
    recall: float = 1,
) -> tuple[Array, Array]:
    """Indices into `known` (N, ...) and distances, both (n, count), nearest first, for `asked` (n, ...).

    With None, each known sample is asked for and is not its own neighbour. `count` is cut to what there is.
    With a `recall` below 1, the search goes only as far as finds that share of a random draw's neighbours.
    """
    own = asked is None
    asked = known if asked is None else asked
    count = min(count, len(known) - own)
    indices = allocate((len(asked), count), np.int32)
    distances = allocate(indices.shape, np.float32 if recall < 1 and should_spill(len(asked)) else float)
    with parallel_map(worthwhile=len(asked) * len(known) > 4_000_000) as each:
        search = _Search(known, asked, distance, count, own, each, lambda *_: progress(stage, 0, len(asked)))
        queue = np.argsort(search.homes, kind="stable").astype(np.int32)
        drawn = (
            np.sort(np.random.default_rng(0).permutation(len(queue))[:CALIBRATION_SAMPLES])
            if recall < 1
            else None
        )
        depth = 1.0 if drawn is None else _QueryBlock(search, queue[drawn]).depth_for(recall)

        def fill(part: slice) -> None:
            indices[queue[part]], distances[queue[part]] = _QueryBlock(search, queue[part]).found(depth)

        deque(each(fill, iter_blocks(len(asked), search.block_rows, stage, progress)), 0)
    return indices, distances


def difference_norms(gaps: Array, distance: str) -> Array:
    """(n,) the distances that differences between features (n, ...) amount to."""
    columns = gaps.reshape(len(gaps), gaps.shape[1] if distance == "columns" else 1, -1)
    total: Array = np.sqrt(np.einsum("ncv,ncv->nc", columns, columns)).sum(axis=1)
    return total


def distances_from_point(features: Array, one: Array, distance: str) -> Array:
    """(N,) how far each of the features is from this one."""
    parts = iter_blocks(len(features), BLOCK_VALUES // 8 // one.size)
    return np.concatenate([difference_norms(features[part] - one, distance) for part in parts])


def paired_distances(
    ones: Array, rows: Array, others: Array | LazyArray, places: Array, distance: str
) -> Array:
    """(p,) the distance from each of these `rows` of `ones` to one of these `places` in `others`."""
    distances = np.empty(len(rows))
    for pairs in iter_blocks(len(rows), BLOCK_VALUES // 32 // ones[0].size):
        gaps = take_rows(others, places[pairs]).astype(float, copy=False)
        gaps -= take_rows(ones, rows[pairs])
        distances[pairs] = difference_norms(gaps, distance)
    return distances


def _largest_magnitude(features: Array | LazyArray) -> float:
    """Of a draw, if they would have to be made. Such features are of a like size, as float32 goes."""
    values = (
        features[:: -(-len(features) // CALIBRATION_SAMPLES)] if isinstance(features, LazyArray) else features
    )
    return max(float(values.max()), -float(values.min()))


def take_rows(features: Array | LazyArray, rows: Array) -> Array:
    """`take` is the quicker, but would copy all of a view first."""
    whole = isinstance(features, np.ndarray) and features.flags.c_contiguous
    return np.take(features[:], rows, axis=0) if whole else features[rows]


class _Search:
    """What all blocks share."""

    def __init__(
        self,
        known: Array | LazyArray,
        asked: Array | LazyArray,
        distance: str,
        count: int,
        own: bool,
        each: MapFunction,
        pause: Callable[..., None],
    ) -> None:
        self.known, self.asked, self.distance, self.count, self.own = known, asked, distance, count, own
        self.columns = known.shape[1] if distance == "columns" else 1
        self.tile = max(REFERENCES_PER_TILE, count + 1)
        self.scale = 1 / (
            max(map(_largest_magnitude, (known,) if own else (known, asked))) or 1
        )  # float32's range
        self._flat = partial(_centre_and_flatten, known[:: -(-len(known) // 256)].mean(axis=0), self.scale)
        most = min(len(known) // max(100, 2 * count), MAX_INDEX_CELLS)
        large = len(asked) >= MIN_QUERIES_FOR_INDEX and len(known) >= MIN_REFERENCES_FOR_INDEX and most > 1
        fold = fit_reduction(known, self._flat) if large and self.columns == 1 else None
        points = self._single(known, fold, each, pause)
        some = slice(
            None, None, -(-len(known) // MAX_PROBED_REFERENCES) if isinstance(points, LazyArray) else 1
        )
        if fold and not is_bound_tight(known[some], points[some], count, self.scale):
            fold, points = None, self._single(known, None, each, pause)
        self.places = points if own else self._single(asked, fold, each, pause)
        self.block_rows = max(32, min(256, MULTIPLICATIONS_PER_BLOCK // math.prod(points.shape)))
        if large:
            longest = max(
                _largest_norm(one, each, pause) for one in ((points,) if own else (points, self.places))
            )
            # Sorting costs more with more cells, and scanning less.
            cells = min(int((len(asked) * min(points.shape[1], 144) / 48) ** 0.5), most)
            self.cells = CellIndex.from_kmeans(points, cells, longest or 1, each, pause)
            self.block_rows = min(max(2048, 32 * self.block_rows, 4 * cells), -(-len(asked) // 4))
        else:
            self.cells = CellIndex.from_random_split(len(known), self.tile)
        self.homes = self.cells.find_home_cells(self.places, count + own, each, pause)
        self.ranks, order, columns = np.empty(len(known), np.int32), self.cells.order, self.columns
        self.ranks[order] = np.arange(len(known))

        def in_order(part: slice | Array) -> Array:
            return _augment_points(points[order[part]], columns, left=False).transpose(1, 0, 2)

        self.right = spill_to_disk(LazyArray(len(known), in_order), each, pause)  # (N, columns, values + 2)

    def _single(
        self,
        features: Array | LazyArray,
        fold: Callable[[Array], Array] | None,
        each: MapFunction,
        pause: Progress,
    ) -> Array | LazyArray:
        """(n, m) float32: the points that bounds are taken between."""
        convert = fold or self._flat
        points = LazyArray(len(features), lambda rows: convert(features[rows]).astype(np.float32))
        return points if should_spill(len(features)) else materialise(points, each, pause)


def _centre_and_flatten(middle: Array, scale: float, features: Array) -> Array:
    flat: Array = np.subtract(features, middle, dtype=float).reshape(len(features), -1)
    flat *= scale
    return flat


def _largest_norm(points: Array | LazyArray, each: MapFunction, pause: Progress) -> float:
    def square(part: slice) -> float:
        return float(np.einsum("ij,ij->i", block := points[part], block).max())

    return math.sqrt(
        max(each(square, iter_blocks(len(points), 2 * CACHED_PRODUCTS // points.shape[1], "", pause)))
    )


def _augment_points(points: Array, columns: int, left: bool) -> Array:
    """(columns, n, values + 2), such that left times right is just under the squared distance."""
    values = points.reshape(len(points), columns, -1).transpose(1, 0, 2)
    rounding = 2 * (values.shape[2] + 8) * float(np.finfo(np.float32).eps)  # the most that sums can lose
    squares = np.einsum("cnv,cnv->cn", values, values)[..., None] * (1 - rounding)
    ones = np.ones_like(squares)
    return np.concatenate((-2 * values, squares, ones) if left else (values, ones, squares), axis=2)


def _approximate_argpartition(bounds: Array, count: int) -> Array:
    """(n, count) places. They ride in the float32s' last bits, which is quicker than `argpartition`."""
    last = (1 << (bounds.shape[1] - 1).bit_length()) - 1
    keys = bounds.view(np.int32) & ~last
    keys |= np.arange(bounds.shape[1], dtype=np.int32)
    keys.partition(count - 1)
    return np.asarray(keys[:, :count] & last)


class _QueryBlock:
    """The search for some of the asked samples, which are in the order of their home cells."""

    def __init__(self, search: _Search, samples: Array) -> None:
        self.search, self.samples = search, samples
        self.asked, self.places = search.asked[samples], search.places[samples]
        self.left = _augment_points(self.places, search.columns, left=True)
        homes, firsts = np.unique(search.homes[samples], return_index=True)
        self.homes = list(
            zip(homes, map(slice, firsts, [*firsts[1:], len(samples)], strict=False), strict=True)
        )
        self.squares = self.left[0, :, -2].copy()
        self.others, self.distances = np.empty((len(samples), search.count), np.intp), np.empty((0, 0))
        self.hits, self.waiting = list[tuple[Array, Array]](), 0

    def depth_for(self, recall: float) -> float:
        """The share of the reach within which lie the cells of so many of the neighbours."""
        gaps, (others, distances) = self._gaps(), self.found(1)
        cells = np.searchsorted(self.search.cells.starts, self.search.ranks[others], "right") - 1
        depths = np.take_along_axis(gaps.T, cells, 1) / np.maximum(
            distances[:, -1:] * self.search.scale, 1e-30
        )
        return float(np.clip(np.quantile(depths, recall), FIRST_PASS_RADIUS_SHARE, 1))

    def _gaps(self) -> Array:
        """(cells, n)."""
        cells = self.search.cells
        gaps = np.empty((len(cells.starts) - 1, len(self.places)), np.float32)
        for home, part in self.homes:
            gaps[:, part] = cells.lower_bounds(self.places[part], home)
        return gaps

    def found(self, depth: float) -> tuple[Array, Array]:
        search, starts, gaps = self.search, self.search.cells.starts.tolist(), self._gaps()
        gaps[search.homes[self.samples], np.arange(len(self.samples))] = np.inf
        self._begin([(starts[home], starts[home + 1], part) for home, part in self.homes])
        for share in (FIRST_PASS_RADIUS_SHARE, depth):
            wanted = gaps <= (share * (1 + 1e-4) * search.scale * self.distances[:, -1]).astype(np.float32)
            np.putmask(gaps, wanted, np.inf)
            for cell in np.flatnonzero(wanted.any(axis=1)).tolist():
                self._visit(np.flatnonzero(wanted[cell]), starts[cell], starts[cell + 1])
            self._settle()
        return self.others, self.distances

    def _begin(self, homes: list[tuple[int, int, slice]]) -> None:
        """The first guesses come from the first tile of each home, and give the first reach."""
        search, count, rows = self.search, self.search.count, np.arange(len(self.samples))
        kept = []
        for start, stop, part in homes:
            bounds = self._bounds(rows[part], search.right[start : min(stop, start + search.tile)])
            if search.own:
                places = search.ranks[self.samples[part]] - start
                inside = np.flatnonzero((places >= 0) & (places < bounds.shape[1]))
                bounds[inside, places[inside]] = np.inf
            best = bounds.argmin(axis=1)[:, None] if count == 1 else _approximate_argpartition(bounds, count)
            np.put_along_axis(bounds, best, np.inf, axis=1)
            self.others[part] = search.cells.order[start + best]
            kept.append(bounds)
        self.distances = self._measured(np.repeat(rows, count), self.others.ravel()).reshape(-1, count)
        self._set_limits(copies=True)
        for (start, _, part), bounds in zip(homes, kept, strict=True):
            self._note(rows[part], start, bounds <= self.limits[part, None])
        self._settle(rows)
        for start, stop, part in homes:
            self._visit(rows[part], start + search.tile, stop)

    def _visit(self, rows: Array, start: int, stop: int) -> None:
        several = len(self.left) > 1
        for first in range(start, stop, self.search.tile):
            tile = self.search.right[first : min(stop, first + self.search.tile)]
            for part in iter_blocks(len(rows), 2 * CACHED_PRODUCTS // len(tile)):
                bounds = self._bounds(rows[part], tile)
                self._note(rows[part], first, bounds <= (self.limits[rows[part], None] if several else 0))
            if self.waiting > 2 * self.others.size:  # a shorter reach rules out more of what follows
                self._settle()

    def _bounds(self, rows: Array, tile: Array) -> Array:
        """(n, m) lower bounds on the scaled distances; with one column, on their squares less the limits."""
        left, right = self.left.take(rows, axis=1), tile.transpose(1, 0, 2)
        bounds: Array = left[0] @ right[0].T
        if len(left) > 1:
            zeros, further = np.zeros(bounds.shape[1], np.float32), np.empty_like(bounds)
            np.sqrt(np.maximum(bounds, zeros, out=bounds), out=bounds)
            for column in range(1, len(left)):
                np.matmul(left[column], right[column].T, out=further)
                bounds += np.sqrt(np.maximum(further, zeros, out=further), out=further)
        return bounds

    def _note(self, rows: Array, start: int, near: Array) -> None:
        if len(hits := near.ravel().nonzero()[0]):
            row, place = np.divmod(hits, near.shape[1])
            self.hits.append((rows[row], place + start))
            self.waiting += len(hits)

    def _measured(self, rows: Array, others: Array) -> Array:
        return paired_distances(self.asked, rows, self.search.known, others, self.search.distance)

    def _settle(self, unsorted: Array | None = None) -> None:
        """Measure the hits, and keep the best of each sample that had any. Of equals, the first."""
        count, nothing = self.search.count, np.empty(0, np.intp)
        rows, places = np.concatenate([*self.hits, (nothing, nothing)], axis=1)
        others, self.hits, self.waiting = self.search.cells.order[places], [], 0
        distances = self._measured(rows, others)
        near = distances <= self.reach[rows]
        if self.search.own:
            near &= others != self.samples[rows]
        changed = np.flatnonzero(np.bincount(rows[near])) if unsorted is None else unsorted
        rows = np.concatenate([np.repeat(changed, count), rows[near]]).astype(np.uint16)
        others = np.concatenate([self.others[changed].ravel(), others[near]])
        distances = np.concatenate([self.distances[changed].ravel(), distances[near]])
        order = np.argsort(distances)
        order = order[np.argsort(rows[order], kind="stable")]
        if ((np.diff(distances[order]) == 0) & (np.diff(rows[order]) == 0)).any():
            order = np.lexsort((others, distances, rows))  # several times slower
        best = order[np.searchsorted(rows[order], changed)[:, None] + np.arange(count)]
        self.others[changed], self.distances[changed] = others[best], distances[best]
        self._set_limits(copies=False)

    def _set_limits(self, copies: bool) -> None:
        self.reach: Array = self.distances.max(axis=1)
        limits = (self.reach * self.search.scale) ** (2 if len(self.left) == 1 else 1) * (1 + 1e-4) + 1e-30
        if not copies:
            limits[self.reach == 0] = -1  # nothing is nearer than a copy, however many more there are
        self.limits: Array = limits.astype(np.float32)
        if len(self.left) == 1:  # the product then subtracts the limit, which spares a slow comparison
            self.left[0, :, -2] = self.squares - self.limits
