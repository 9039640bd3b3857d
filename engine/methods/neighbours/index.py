"""Points sorted into cells, with a lower bound on the distance from any place to all of a cell's points.

Between two cells, take the direction from one's centre to the other's. No point of the second lies less
far along it than its first one does, so a place that lags behind that point is at least so far from all.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.lazy import Lazy
from engine.core.parallel import Map
from engine.core.progress import Progress, blocks
from engine.methods.kmeans import find_nearest_centres, fit_centres

ROUNDS, TRAINING_PER_CELL = 3, 16
CACHED = 1 << 17
"""Products that are made at once: half a megabyte."""


@dataclass(frozen=True, eq=False)
class Cells:
    order: Array  # (N,) the points, cell by cell
    starts: Array  # (C + 1,) places in `order`
    centres: Array | None = None  # (C, d) float32; None if the cells are arbitrary
    fronts: Array | None = None  # (C, C) [i, j] the least that a point of j has of centre j less centre i
    nearness: Array | None = None  # (C, C) one over the distance between two centres

    @classmethod
    def dealt(cls, count: int, size: int) -> "Cells":
        """At random, so that the first cell holds near points even if the set is sorted by class."""
        return cls(np.random.default_rng(0).permutation(count), np.r_[0:count:size, count])

    @classmethod
    def around(cls, points: Array | Lazy, count: int, longest: float, each: Map, pause: Progress) -> "Cells":
        """By k-means of (N, d) float32. No point, nor any place that is asked about, is beyond `longest`."""
        training = points[np.random.default_rng(0).permutation(len(points))[: TRAINING_PER_CELL * count]]
        centres = fit_centres(training, training[:count], ROUNDS, each, pause).astype(np.float32)
        order, starts, used = _sorted(find_nearest_centres(points, centres, each, pause))
        centres = centres[used]
        wide = centres.astype(float)
        squares = np.einsum("ij,ij->i", wide, wide)
        apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * wide @ wide.T, 0)) + 1e-6 * longest
        fronts = np.full(apart.shape, np.inf, np.float32)

        def fill(some: slice) -> None:
            for cell in range(some.start, some.stop):
                members = order[starts[cell] : starts[cell + 1]]
                for part in blocks(len(members), 4 * CACHED // len(centres)):
                    products = centres @ points[members[part]].T
                    np.minimum(fronts[:, cell], (products[cell] - products).min(axis=1), out=fronts[:, cell])

        for _ in each(fill, blocks(len(centres), 16, "", pause)):
            pass
        rounding = 4 * (points.shape[1] + 8) * float(np.finfo(np.float32).eps) * longest**2
        return cls(order, starts, centres, fronts - np.float32(rounding), (1 / apart).astype(np.float32))

    def homes(self, places: Array | Lazy, least: int, each: Map, pause: Progress) -> Array:
        """(n,) each place's nearest cell, of those with at least so many points."""
        if self.centres is None:
            return np.zeros(len(places), np.intp)
        large = np.flatnonzero(np.diff(self.starts) >= least).astype(np.int32)
        homes: Array = large[find_nearest_centres(places, self.centres[large], each, pause)]
        return homes

    def gaps(self, places: Array, home: int) -> Array:
        """(C, n) no point of a cell is nearer to a place than this. It is close for places near `home`."""
        if self.centres is None or self.fronts is None or self.nearness is None:
            return np.zeros((len(self.starts) - 1, len(places)), np.float32)
        gaps: Array = self.centres @ places.T
        np.subtract(gaps[home].copy(), gaps, out=gaps)
        gaps += self.fronts[home, :, None]
        gaps *= self.nearness[home, :, None]
        return gaps


def _sorted(cells: Array) -> tuple[Array, Array, Array]:
    """The points cell by cell, where each cell starts, and the cells that have any."""
    sizes = np.bincount(cells)
    used = np.flatnonzero(sizes)
    order = np.argsort(cells.astype(np.uint16), kind="stable").astype(np.int32)
    return order, np.r_[0, np.cumsum(sizes[used])], used
