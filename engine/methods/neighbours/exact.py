"""Exact nearest-neighbour search for many queries at once. Memory use is linear in the number of queries.

The queries are the samples that need neighbours. The references are the samples that can be neighbours. A
query's search radius is its distance to the furthest of the neighbours that it has found so far.

A large set of references is split into groups of nearby points, called cells (see `index.py`). Most cells lie
outside the radius and are skipped. In the other cells, a float32 matrix product gives a lower bound on each
distance. If the bound is within the radius, the reference is a candidate, and its distance is computed from
differences in float64. The result therefore equals that of a brute-force search.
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

# A tile is a batch of references that are compared with the queries at once. Tiles are small, so that the
# computed lower bounds fit into the CPU cache.
REFERENCES_PER_TILE = 1024
# A block of queries takes about 0.1 seconds, and the search can be cancelled between blocks.
MULTIPLICATIONS_PER_BLOCK = 3_000_000_000
# With fewer queries or references, building the index costs more time than it saves.
MIN_QUERIES_FOR_INDEX = 1_000
MIN_REFERENCES_FOR_INDEX = 8_000
MAX_INDEX_CELLS = 4_096
# The cells within this share of the search radius are searched first. That shrinks the radius before the
# other cells are searched.
FIRST_PASS_RADIUS_SHARE = 0.15
# Two estimates use this many samples: the recall of an approximate search, and the largest score in a
# `LazyArray`.
CALIBRATION_SAMPLES = 1_000
# In a very large set, this many references are used to test whether reducing the dimensions helps.
MAX_PROBED_REFERENCES = 30_000


def find_nearest(
    references: Array | LazyArray,
    queries: Array | LazyArray | None,
    distance: str,
    count: int = 1,
    progress: Progress = silent,
    stage: str = "Finding neighbours",
    recall: float = 1,
) -> tuple[Array, Array]:
    """Find the `count` nearest `references` (N, ...) of each of the `queries` (n, ...).

    Return their indices and their distances. Both have the shape (n, count), with the nearest first. `count`
    is reduced if there are too few references.

    If `queries` is None, every reference is a query, and is not counted as its own neighbour.

    `recall` is the share of the true neighbours that must be found. If it is below 1, the search is
    approximate. It then uses a smaller search radius. A test on a random sample of the queries finds the
    smallest radius that reaches the recall.
    """
    is_self_search = queries is None
    queries = references if queries is None else queries
    count = min(count, len(references) - is_self_search)
    indices = allocate((len(queries), count), np.int32)
    distances = allocate(indices.shape, np.float32 if recall < 1 and should_spill(len(queries)) else float)
    with parallel_map(worthwhile=len(queries) * len(references) > 4_000_000) as each:
        search = _Search(
            references,
            queries,
            distance,
            count,
            is_self_search,
            each,
            lambda *_: progress(stage, 0, len(queries)),
        )
        queue = np.argsort(search.homes, kind="stable").astype(np.int32)
        radius_share = 1.0
        if recall < 1:
            calibration = np.sort(np.random.default_rng(0).permutation(len(queue))[:CALIBRATION_SAMPLES])
            radius_share = _QueryBlock(search, queue[calibration]).find_radius_share(recall)

        def fill(part: slice) -> None:
            rows = queue[part]
            indices[rows], distances[rows] = _QueryBlock(search, rows).find_neighbours(radius_share)

        deque(each(fill, iter_blocks(len(queries), search.block_rows, stage, progress)), 0)
    return indices, distances


def difference_norms(differences: Array, distance: str) -> Array:
    """Convert differences between scores (n, ...) to distances (n,)."""
    columns = differences.reshape(len(differences), differences.shape[1] if distance == "columns" else 1, -1)
    total: Array = np.sqrt(np.einsum("ncv,ncv->nc", columns, columns)).sum(axis=1)
    return total


def distances_from_point(scores: Array, point: Array, distance: str) -> Array:
    """Return the distance (N,) from each row of `scores` to one point."""
    parts = iter_blocks(len(scores), BLOCK_VALUES // 8 // point.size)
    return np.concatenate([difference_norms(scores[part] - point, distance) for part in parts])


def paired_distances(
    queries: Array, rows: Array, references: Array | LazyArray, indices: Array, distance: str
) -> Array:
    """Return the distance from `queries[rows[i]]` to `references[indices[i]]`, for each i."""
    distances = np.empty(len(rows))
    for pairs in iter_blocks(len(rows), BLOCK_VALUES // 32 // queries[0].size):
        differences = take_rows(references, indices[pairs]).astype(float, copy=False)
        differences -= take_rows(queries, rows[pairs])
        distances[pairs] = difference_norms(differences, distance)
    return distances


def _largest_magnitude(scores: Array | LazyArray) -> float:
    """Return the largest absolute value. For lazy scores, estimate it from evenly spaced samples.

    The value is used only to scale the scores so that they fit into float32. That type has a wide range, so
    an estimate is enough.
    """
    values = scores[:: -(-len(scores) // CALIBRATION_SAMPLES)] if isinstance(scores, LazyArray) else scores
    return max(float(values.max()), -float(values.min()))


def take_rows(scores: Array | LazyArray, rows: Array) -> Array:
    """Return `scores[rows]`. `np.take` is faster, but it would first copy a non-contiguous array in full."""
    is_contiguous = isinstance(scores, np.ndarray) and scores.flags.c_contiguous
    return np.take(scores[:], rows, axis=0) if is_contiguous else scores[rows]


class _Search:
    """The index and the prepared points that all blocks of queries share."""

    def __init__(
        self,
        references: Array | LazyArray,
        queries: Array | LazyArray,
        distance: str,
        count: int,
        is_self_search: bool,
        each: MapFunction,
        progress: Callable[..., None],
    ) -> None:
        self.references = references
        self.queries = queries
        self.distance = distance
        self.count = count
        self.is_self_search = is_self_search
        self.columns = references.shape[1] if distance == "columns" else 1
        self.tile = max(REFERENCES_PER_TILE, count + 1)
        largest = max(map(_largest_magnitude, (references,) if is_self_search else (references, queries)))
        self.scale = 1 / (largest or 1)  # The scale brings all scores into the range of float32.
        self._flatten = partial(
            _centre_and_flatten, references[:: -(-len(references) // 256)].mean(axis=0), self.scale
        )
        max_cells = min(len(references) // max(100, 2 * count), MAX_INDEX_CELLS)
        use_index = (
            len(queries) >= MIN_QUERIES_FOR_INDEX
            and len(references) >= MIN_REFERENCES_FOR_INDEX
            and max_cells > 1
        )
        reduction = fit_reduction(references, self._flatten) if use_index and self.columns == 1 else None
        points = self._to_search_points(references, reduction, each, progress)
        probed = slice(
            None, None, -(-len(references) // MAX_PROBED_REFERENCES) if isinstance(points, LazyArray) else 1
        )
        if reduction and not is_bound_tight(references[probed], points[probed], count, self.scale):
            reduction = None
            points = self._to_search_points(references, None, each, progress)
        self.query_points = (
            points if is_self_search else self._to_search_points(queries, reduction, each, progress)
        )
        self.block_rows = max(32, min(256, MULTIPLICATIONS_PER_BLOCK // math.prod(points.shape)))
        if use_index:
            longest = max(
                _largest_norm(point_set, each, progress)
                for point_set in ((points,) if is_self_search else (points, self.query_points))
            )
            # With more cells, building the index takes longer, but scanning the cells is faster.
            cells = min(int((len(queries) * min(points.shape[1], 144) / 48) ** 0.5), max_cells)
            self.cells = CellIndex.from_kmeans(points, cells, longest or 1, each, progress)
            self.block_rows = min(max(2048, 32 * self.block_rows, 4 * cells), -(-len(queries) // 4))
        else:
            self.cells = CellIndex.from_random_split(len(references), self.tile)
        self.homes = self.cells.find_home_cells(self.query_points, count + is_self_search, each, progress)
        # The index lists the references cell by cell. This array holds each reference's position in that
        # list.
        self.index_positions = np.empty(len(references), np.int32)
        order = self.cells.order
        columns = self.columns
        self.index_positions[order] = np.arange(len(references))

        def in_order(part: slice | Array) -> Array:
            return _augment_points(points[order[part]], columns, left=False).transpose(1, 0, 2)

        # The result of `_augment_points` for the references, listed cell by cell. This array has the shape
        # (N, columns, values + 2).
        self.right_factors = spill_to_disk(LazyArray(len(references), in_order), each, progress)

    def _to_search_points(
        self,
        scores: Array | LazyArray,
        reduction: Callable[[Array], Array] | None,
        each: MapFunction,
        progress: Progress,
    ) -> Array | LazyArray:
        """Convert scores to the float32 points (n, m) from which the lower bounds are computed."""
        convert = reduction or self._flatten
        points = LazyArray(len(scores), lambda rows: convert(scores[rows]).astype(np.float32))
        return points if should_spill(len(scores)) else materialise(points, each, progress)


def _centre_and_flatten(centre: Array, scale: float, scores: Array) -> Array:
    flat: Array = np.subtract(scores, centre, dtype=float).reshape(len(scores), -1)
    flat *= scale
    return flat


def _largest_norm(points: Array | LazyArray, each: MapFunction, progress: Progress) -> float:
    def square(part: slice) -> float:
        return float(np.einsum("ij,ij->i", block := points[part], block).max())

    return math.sqrt(
        max(each(square, iter_blocks(len(points), 2 * CACHED_PRODUCTS // points.shape[1], "", progress)))
    )


def _augment_points(points: Array, columns: int, left: bool) -> Array:
    """Append two values to each point, so that one matrix product gives lower bounds on squared distances.

    A query a becomes (-2a, |a|², 1), with `left=True`. A reference b becomes (b, 1, |b|²). Their dot product
    is |a - b|². The squares are made slightly smaller, so that rounding cannot make the product too large.

    The result has the shape (columns, n, values + 2).
    """
    values = points.reshape(len(points), columns, -1).transpose(1, 0, 2)
    # This is the largest relative rounding error of the float32 sums.
    rounding = 2 * (values.shape[2] + 8) * float(np.finfo(np.float32).eps)
    squares = np.einsum("cnv,cnv->cn", values, values)[..., None] * (1 - rounding)
    ones = np.ones_like(squares)
    return np.concatenate((-2 * values, squares, ones) if left else (values, ones, squares), axis=2)


def _approximate_argpartition(bounds: Array, count: int) -> Array:
    """Return the indices (n, count) of the smallest bounds in each row. Nearly equal bounds may be swapped.

    `partition` is faster than `argpartition`, but it returns no indices. So each bound's index is first
    written into the lowest bits of its float32 value.
    """
    index_bits = (1 << (bounds.shape[1] - 1).bit_length()) - 1
    keys = bounds.view(np.int32) & ~index_bits
    keys |= np.arange(bounds.shape[1], dtype=np.int32)
    keys.partition(count - 1)
    return np.asarray(keys[:, :count] & index_bits)


class _QueryBlock:
    """The search for one block of queries.

    A query's home cell is the cell that is nearest to it. The queries are sorted by their home cells.
    """

    def __init__(self, search: _Search, query_indices: Array) -> None:
        self.search = search
        self.query_indices = query_indices
        self.queries = search.queries[query_indices]
        self.query_points = search.query_points[query_indices]
        self.left_factors = _augment_points(self.query_points, search.columns, left=True)
        homes, firsts = np.unique(search.homes[query_indices], return_index=True)
        self.homes = list(
            zip(homes, map(slice, firsts, [*firsts[1:], len(query_indices)], strict=False), strict=True)
        )
        self.squares = self.left_factors[0, :, -2].copy()
        self.neighbours = np.empty((len(query_indices), search.count), np.intp)
        self.distances = np.empty((0, 0))
        # The pairs whose exact distances are not computed yet. Each entry holds two arrays: the queries' rows
        # in this block, and the references' positions in the index.
        self.candidates = list[tuple[Array, Array]]()
        self.candidate_count = 0

    def find_radius_share(self, recall: float) -> float:
        """Return how far to search to reach this recall, as a fraction of the full radius."""
        cell_bounds = self._bound_cells()
        neighbours, distances = self.find_neighbours(1)
        cells = (
            np.searchsorted(self.search.cells.starts, self.search.index_positions[neighbours], "right") - 1
        )
        shares = np.take_along_axis(cell_bounds.T, cells, 1) / np.maximum(
            distances[:, -1:] * self.search.scale, 1e-30
        )
        return float(np.clip(np.quantile(shares, recall), FIRST_PASS_RADIUS_SHARE, 1))

    def _bound_cells(self) -> Array:
        """Return a lower bound (cells, n) on the distance from each query to the points of each cell."""
        cells = self.search.cells
        cell_bounds = np.empty((len(cells.starts) - 1, len(self.query_points)), np.float32)
        for home, part in self.homes:
            cell_bounds[:, part] = cells.lower_bounds(self.query_points[part], home)
        return cell_bounds

    def find_neighbours(self, radius_share: float) -> tuple[Array, Array]:
        """Return the neighbours and their distances.

        Only the cells within the given share of the search radius are searched.
        """
        search = self.search
        starts = self.search.cells.starts.tolist()
        cell_bounds = self._bound_cells()
        cell_bounds[search.homes[self.query_indices], np.arange(len(self.query_indices))] = np.inf
        self._search_home_cells([(starts[home], starts[home + 1], part) for home, part in self.homes])
        for share in (FIRST_PASS_RADIUS_SHARE, radius_share):
            wanted = cell_bounds <= (share * (1 + 1e-4) * search.scale * self.distances[:, -1]).astype(
                np.float32
            )
            np.putmask(cell_bounds, wanted, np.inf)
            for cell in np.flatnonzero(wanted.any(axis=1)).tolist():
                self._scan(np.flatnonzero(wanted[cell]), starts[cell], starts[cell + 1])
            self._update_neighbours()
        return self.neighbours, self.distances

    def _search_home_cells(self, homes: list[tuple[int, int, slice]]) -> None:
        """Search each query's home cell.

        The first tile (batch of references) of that cell gives the query its initial neighbours and radius.
        """
        search = self.search
        count = self.search.count
        rows = np.arange(len(self.query_indices))
        kept = []
        for start, stop, part in homes:
            bounds = self._bounds(rows[part], search.right_factors[start : min(stop, start + search.tile)])
            if search.is_self_search:
                positions = search.index_positions[self.query_indices[part]] - start
                inside = np.flatnonzero((positions >= 0) & (positions < bounds.shape[1]))
                bounds[inside, positions[inside]] = np.inf
            best = bounds.argmin(axis=1)[:, None] if count == 1 else _approximate_argpartition(bounds, count)
            np.put_along_axis(bounds, best, np.inf, axis=1)
            self.neighbours[part] = search.cells.order[start + best]
            kept.append(bounds)
        self.distances = self._measure(np.repeat(rows, count), self.neighbours.ravel()).reshape(-1, count)
        self._set_limits(copies=True)
        for (start, _, part), bounds in zip(homes, kept, strict=True):
            self._add_candidates(rows[part], start, bounds <= self.limits[part, None])
        self._update_neighbours(rows)
        for start, stop, part in homes:
            self._scan(rows[part], start + search.tile, stop)

    def _scan(self, rows: Array, start: int, stop: int) -> None:
        """Collect candidates for these queries among the references from position `start` to `stop`."""
        has_many_columns = len(self.left_factors) > 1
        for first in range(start, stop, self.search.tile):
            tile = self.search.right_factors[first : min(stop, first + self.search.tile)]
            for part in iter_blocks(len(rows), 2 * CACHED_PRODUCTS // len(tile)):
                bounds = self._bounds(rows[part], tile)
                self._add_candidates(
                    rows[part], first, bounds <= (self.limits[rows[part], None] if has_many_columns else 0)
                )
            # Compute the candidates' exact distances now. That shrinks the search radii, so the later tiles
            # give fewer candidates.
            if self.candidate_count > 2 * self.neighbours.size:
                self._update_neighbours()

    def _bounds(self, rows: Array, tile: Array) -> Array:
        """Return lower bounds (n, m) on the scaled distances from these queries to a tile of references.

        For the plain Euclidean distance, all scores form one column, and the result is `bound² - limit`
        instead. A value of zero or less then marks a candidate. See `_set_limits`.
        """
        left = self.left_factors.take(rows, axis=1)
        right = tile.transpose(1, 0, 2)
        bounds: Array = left[0] @ right[0].T
        if len(left) > 1:
            zeros = np.zeros(bounds.shape[1], np.float32)
            column_bounds = np.empty_like(bounds)
            np.sqrt(np.maximum(bounds, zeros, out=bounds), out=bounds)
            for column in range(1, len(left)):
                np.matmul(left[column], right[column].T, out=column_bounds)
                bounds += np.sqrt(np.maximum(column_bounds, zeros, out=column_bounds), out=column_bounds)
        return bounds

    def _add_candidates(self, rows: Array, start: int, near: Array) -> None:
        if len(hits := near.ravel().nonzero()[0]):
            row, offset = np.divmod(hits, near.shape[1])
            self.candidates.append((rows[row], offset + start))
            self.candidate_count += len(hits)

    def _measure(self, rows: Array, neighbours: Array) -> Array:
        return paired_distances(self.queries, rows, self.search.references, neighbours, self.search.distance)

    def _update_neighbours(self, unsorted: Array | None = None) -> None:
        """Compute the candidates' exact distances, and keep each query's nearest references.

        If two distances are equal, the reference with the lower index comes first.
        """
        count = self.search.count
        nothing = np.empty(0, np.intp)
        rows, positions = np.concatenate([*self.candidates, (nothing, nothing)], axis=1)
        neighbours = self.search.cells.order[positions]
        self.candidates = []
        self.candidate_count = 0
        distances = self._measure(rows, neighbours)
        near = distances <= self.radii[rows]
        if self.search.is_self_search:
            near &= neighbours != self.query_indices[rows]
        changed = np.flatnonzero(np.bincount(rows[near])) if unsorted is None else unsorted
        rows = np.concatenate([np.repeat(changed, count), rows[near]]).astype(np.uint16)
        neighbours = np.concatenate([self.neighbours[changed].ravel(), neighbours[near]])
        distances = np.concatenate([self.distances[changed].ravel(), distances[near]])
        order = np.argsort(distances)
        order = order[np.argsort(rows[order], kind="stable")]
        if ((np.diff(distances[order]) == 0) & (np.diff(rows[order]) == 0)).any():
            # This sort orders equal distances by index, but it is several times slower than a plain sort.
            order = np.lexsort((neighbours, distances, rows))
        best = order[np.searchsorted(rows[order], changed)[:, None] + np.arange(count)]
        self.neighbours[changed] = neighbours[best]
        self.distances[changed] = distances[best]
        self._set_limits(copies=False)

    def _set_limits(self, copies: bool) -> None:
        """Update each query's search radius and its limit, which is the radius in the units of the bounds.

        A reference is a candidate if its lower bound does not exceed the limit.
        """
        self.radii: Array = self.distances.max(axis=1)
        power = 2 if len(self.left_factors) == 1 else 1
        limits = (self.radii * self.search.scale) ** power * (1 + 1e-4) + 1e-30
        if not copies:
            # If all neighbours are exact copies of the query, no other reference can be nearer.
            limits[self.radii == 0] = -1
        self.limits: Array = limits.astype(np.float32)
        # If the scores form one column, put each query's limit into `left_factors`. The matrix product then
        # subtracts the limit from the bounds. That avoids a slow comparison of each row with its own limit.
        if len(self.left_factors) == 1:
            self.left_factors[0, :, -2] = self.squares - self.limits
