"""An index that groups nearby points into cells, and bounds the distance from a query to each cell.

The lower bound works as follows. Draw a line from the centre of the query's cell to the centre of another
cell. Project the other cell's points on that line. The index stores the smallest of these projections. Now
project the query on the same line. If its projection is d below the stored value, then every point of the
other cell is at least d away from the query.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.parallel import MapFunction
from engine.core.progress import Progress, iter_blocks
from engine.methods.kmeans import find_nearest_centres, fit_centres

INDEX_KMEANS_ROUNDS = 3
TRAINING_POINTS_PER_CELL = 16
# This many float32 products (half a megabyte) are computed at once, to fit the CPU cache.
CACHED_PRODUCTS = 1 << 17


@dataclass(frozen=True, eq=False)
class CellIndex:
    """N points with d dimensions, sorted into C cells."""

    order: Array  # The indices of the points, listed cell by cell, shape (N,).
    starts: Array  # Where each cell starts in `order`, shape (C + 1,). The last entry is N.
    centres: Array | None = None  # The float32 centres, shape (C, d). It is None if the cells are random.
    # Entry [i, j] is the smallest dot product of any point in cell j with (centre j - centre i), shape
    # (C, C).
    min_projections: Array | None = None
    # One divided by the distance between each two centres, shape (C, C).
    inverse_centre_distances: Array | None = None

    @classmethod
    def from_random_split(cls, count: int, size: int) -> CellIndex:
        """Split `count` points into random cells of this size.

        The first cell then holds some near points for every query, even if the set is sorted by class.
        """
        return cls(np.random.default_rng(0).permutation(count), np.r_[0:count:size, count])

    @classmethod
    def from_kmeans(
        cls, points: Array | LazyArray, count: int, max_norm: float, each: MapFunction, progress: Progress
    ) -> CellIndex:
        """Group the float32 points (N, d) into at most `count` cells by k-means.

        `max_norm` must be at least the length of every point and of every later query.
        """
        training = points[
            np.random.default_rng(0).permutation(len(points))[: TRAINING_POINTS_PER_CELL * count]
        ]
        centres = fit_centres(training, training[:count], INDEX_KMEANS_ROUNDS, each, progress).astype(
            np.float32
        )
        order, starts, used = _sort_by_cell(find_nearest_centres(points, centres, each, progress))
        centres = centres[used]
        precise_centres = centres.astype(float)
        squares = np.einsum("ij,ij->i", precise_centres, precise_centres)
        centre_distances = (
            np.sqrt(np.maximum(squares[:, None] + squares - 2 * precise_centres @ precise_centres.T, 0))
            + 1e-6 * max_norm
        )
        min_projections = np.full(centre_distances.shape, np.inf, np.float32)

        def fill(cell_range: slice) -> None:
            for cell in range(cell_range.start, cell_range.stop):
                members = order[starts[cell] : starts[cell + 1]]
                for part in iter_blocks(len(members), 4 * CACHED_PRODUCTS // len(centres)):
                    products = centres @ points[members[part]].T
                    np.minimum(
                        min_projections[:, cell],
                        (products[cell] - products).min(axis=1),
                        out=min_projections[:, cell],
                    )

        for _ in each(fill, iter_blocks(len(centres), 16, "", progress)):
            pass
        rounding = 4 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps) * max_norm**2
        return cls(
            order,
            starts,
            centres,
            min_projections - np.float32(rounding),
            (1 / centre_distances).astype(np.float32),
        )

    def find_home_cells(
        self, queries: Array | LazyArray, min_points: int, each: MapFunction, progress: Progress
    ) -> Array:
        """Return each query's nearest cell (n,), among the cells with at least `min_points` points."""
        if self.centres is None:
            return np.zeros(len(queries), np.intp)
        large = np.flatnonzero(np.diff(self.starts) >= min_points).astype(np.int32)
        homes: Array = large[find_nearest_centres(queries, self.centres[large], each, progress)]
        return homes

    def lower_bounds(self, queries: Array, home: int) -> Array:
        """Return a lower bound (C, n) on the distance from each query to the points of each cell.

        The bound works best for queries that are near the cell with the index `home`.
        """
        if self.centres is None or self.min_projections is None or self.inverse_centre_distances is None:
            return np.zeros((len(self.starts) - 1, len(queries)), np.float32)
        bounds: Array = self.centres @ queries.T
        np.subtract(bounds[home].copy(), bounds, out=bounds)
        bounds += self.min_projections[home, :, None]
        bounds *= self.inverse_centre_distances[home, :, None]
        return bounds


def _sort_by_cell(cells: Array) -> tuple[Array, Array, Array]:
    """Return the points' indices sorted by cell, the start of each cell, and the cells that are not empty."""
    sizes = np.bincount(cells)
    used = np.flatnonzero(sizes)
    order = np.argsort(cells.astype(np.uint16), kind="stable").astype(np.int32)
    return order, np.r_[0, np.cumsum(sizes[used])], used
