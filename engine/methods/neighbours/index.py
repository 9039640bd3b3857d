"""Points sorted into cells, with a lower bound on the distance from any place to all of a cell's points.

Between two cells, take the direction from one's centre to the other's. No point of the second lies less
far along it than its first one does, so a place that lags behind that point is at least so far from all.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import LazyArray
from engine.core.parallel import MapFunction
from engine.core.progress import Progress, iter_blocks
from engine.methods.kmeans import find_nearest_centres, fit_centres

INDEX_KMEANS_ROUNDS, TRAINING_POINTS_PER_CELL = 3, 16
CACHED_PRODUCTS = 1 << 17
"""Products that are made at once: half a megabyte."""


@dataclass(frozen=True, eq=False)
class CellIndex:
    order: Array  # (N,) the points, cell by cell
    starts: Array  # (C + 1,) places in `order`
    centres: Array | None = None  # (C, d) float32; None if the cells are arbitrary
    min_projections: Array | None = (
        None  # (C, C) [i, j] the least that a point of j has of centre j less centre i
    )
    inverse_centre_distances: Array | None = None  # (C, C) one over the distance between two centres

    @classmethod
    def from_random_split(cls, count: int, size: int) -> CellIndex:
        """At random, so that the first cell holds near points even if the set is sorted by class."""
        return cls(np.random.default_rng(0).permutation(count), np.r_[0:count:size, count])

    @classmethod
    def from_kmeans(
        cls, points: Array | LazyArray, count: int, longest: float, each: MapFunction, pause: Progress
    ) -> CellIndex:
        """By k-means of (N, d) float32. No point, nor any place that is asked about, is beyond `longest`."""
        training = points[
            np.random.default_rng(0).permutation(len(points))[: TRAINING_POINTS_PER_CELL * count]
        ]
        centres = fit_centres(training, training[:count], INDEX_KMEANS_ROUNDS, each, pause).astype(np.float32)
        order, starts, used = _sort_by_cell(find_nearest_centres(points, centres, each, pause))
        centres = centres[used]
        wide = centres.astype(float)
        squares = np.einsum("ij,ij->i", wide, wide)
        apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * wide @ wide.T, 0)) + 1e-6 * longest
        fronts = np.full(apart.shape, np.inf, np.float32)

        def fill(some: slice) -> None:
            for cell in range(some.start, some.stop):
                members = order[starts[cell] : starts[cell + 1]]
                for part in iter_blocks(len(members), 4 * CACHED_PRODUCTS // len(centres)):
                    products = centres @ points[members[part]].T
                    np.minimum(fronts[:, cell], (products[cell] - products).min(axis=1), out=fronts[:, cell])

        for _ in each(fill, iter_blocks(len(centres), 16, "", pause)):
            pass
        rounding = 4 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps) * longest**2
        return cls(order, starts, centres, fronts - np.float32(rounding), (1 / apart).astype(np.float32))

    def find_home_cells(
        self, places: Array | LazyArray, least: int, each: MapFunction, pause: Progress
    ) -> Array:
        """(n,) each place's nearest cell, of those with at least so many points."""
        if self.centres is None:
            return np.zeros(len(places), np.intp)
        large = np.flatnonzero(np.diff(self.starts) >= least).astype(np.int32)
        homes: Array = large[find_nearest_centres(places, self.centres[large], each, pause)]
        return homes

    def lower_bounds(self, places: Array, home: int) -> Array:
        """(C, n) no point of a cell is nearer to a place than this. It is close for places near `home`."""
        if self.centres is None or self.min_projections is None or self.inverse_centre_distances is None:
            return np.zeros((len(self.starts) - 1, len(places)), np.float32)
        gaps: Array = self.centres @ places.T
        np.subtract(gaps[home].copy(), gaps, out=gaps)
        gaps += self.min_projections[home, :, None]
        gaps *= self.inverse_centre_distances[home, :, None]
        return gaps


def _sort_by_cell(cells: Array) -> tuple[Array, Array, Array]:
    """The points cell by cell, where each cell starts, and the cells that have any."""
    sizes = np.bincount(cells)
    used = np.flatnonzero(sizes)
    order = np.argsort(cells.astype(np.uint16), kind="stable").astype(np.int32)
    return order, np.r_[0, np.cumsum(sizes[used])], used
