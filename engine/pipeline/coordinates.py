"""Where each sample stands in the scatter."""

from dataclasses import dataclass, field
from weakref import ref

import numpy as np

from engine.core.dataset import Array
from engine.core.phrases import percent
from engine.core.progress import Progress, blocks, silent
from engine.core.setting_types import Rank
from engine.methods.distances import DISTANCE_NAMES, DistancesTo, pairwise
from engine.methods.model import Model, without
from engine.methods.pca import Pca, principal
from engine.methods.solvers.eigenpairs import decompose, signs
from engine.settings import Settings

LANDMARKS = 2_000
"""Classical scaling of a distance that is not Euclidean is exact up to this many samples."""
FEWEST = 10
KEPT = 7  # columns: those of the scatter, the pairs and the histogram


@dataclass(frozen=True, eq=False)
class Coordinates:
    """PCA's scores, or for the 2D methods the principal coordinates of the distances between features."""

    points: Array  # (N, c)
    shares: Array  # (c,) of the variance: of the pixels for PCA, else of the features
    prefix: str = "PC"
    note: str = ""  # what the reader must be told about the axes
    _columns: dict[int, Array] = field(default_factory=dict, init=False)

    @property
    def count(self) -> int:
        return int(self.points.shape[1])

    def name(self, axis: int) -> str:
        return f"{self.prefix}{axis + 1}"

    def label(self, axis: int) -> str:
        if axis >= self.count:
            return f"{self.name(axis)} (no variance)"
        return f"{self.name(axis)} ({percent(self.shares[axis], 1)})"

    def column(self, axis: int) -> Array:
        """(N,); zeros beyond the last axis, as two samples have only one."""
        if (column := self._columns.get(axis)) is None:  # views ask again at every click
            column = self.points[:, axis].copy() if axis < self.count else np.zeros(len(self.points))
            self._columns[axis] = column
            for earliest in list(self._columns)[:-KEPT]:
                self._columns.pop(earliest, None)
        return column

    def let_go(self) -> None:
        """Of the kept columns that nothing else holds."""
        weak = {axis: ref(column) for axis, column in self._columns.copy().items()}
        self._columns.clear()
        self._columns.update({axis: column for axis, one in weak.items() if (column := one()) is not None})

    def place(self, features: Array) -> Array:
        """(n, c') for new samples' features, where c' is at most c."""
        return features

    def features_at(self, point: Array, features: Array) -> Array:
        """The features (1, ...) that the model gives to a point (c,), given those of the samples."""
        return point[None]


@dataclass(frozen=True, eq=False, kw_only=True)
class PrincipalCoordinates(Coordinates):
    def features_at(self, point: Array, features: Array) -> Array:
        # Regression of the features on the coordinates, which are uncorrelated. Exact when Euclidean.
        mix = self.points @ (point / np.einsum("ij,ij->j", self.points, self.points))
        mixed: Array = np.einsum("i,i...->...", mix, features)[None]
        return mixed


@dataclass(frozen=True, eq=False, kw_only=True)
class EuclideanCoordinates(PrincipalCoordinates):
    """For Euclidean distances, classical scaling is a PCA of the features."""

    basis: Pca

    def place(self, features: Array) -> Array:
        return self.basis.project(features.reshape(len(features), -1), (self.count,))


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledCoordinates(PrincipalCoordinates):
    """Gower's formula, which places any sample from its distances to the landmarks."""

    distances: DistancesTo
    mean_squares: Array  # (L,)
    weights: Array  # (L, c)

    def place(self, features: Array) -> Array:
        points: Array = (self.mean_squares - np.square(self.distances(features))) @ self.weights
        return points


def coordinates_of(model: Model, k: Rank, settings: Settings, progress: Progress = silent) -> Coordinates:
    method = model.method
    if not method.matrices:
        note = (
            "Held-out positions: each sample is placed by axes that were fitted without it"
            * method.needs_classes
        )
        return Coordinates(model.scores, model.spectrum.ratios[: model.made[0]], method.prefixes[0], note)
    return principal_coordinates(without(model.features(k), settings.skipped(k)), settings.distance, progress)


def principal_coordinates(features: Array, distance: str, progress: Progress) -> Coordinates:
    """Apply classical scaling to the distances between feature matrices (N, k, ...)."""
    count = max(FEWEST, features.shape[1])
    note = f"Principal coordinates of the distances between feature matrices ({DISTANCE_NAMES[distance]})"

    def renamed(_: str, done: int, total: int) -> None:
        progress("Finding principal coordinates", done, total)

    if distance == "columns":
        return _scaled(features, distance, count, note, renamed)
    basis = principal(features, count, renamed)
    return EuclideanCoordinates(
        basis.scores, basis.spectrum.ratios[: basis.made[0]], "PCo", note, basis=basis
    )


def _scaled(features: Array, distance: str, count: int, note: str, progress: Progress) -> Coordinates:
    landmarks = features[np.sort(np.random.default_rng(0).permutation(len(features))[:LANDMARKS])]
    if len(landmarks) < len(features):
        note += f", placed by {LANDMARKS:,} landmarks"
    squares = np.square(pairwise(landmarks, distance, progress))
    means = squares.mean(axis=0)
    values, vectors = decompose((means[:, None] + means - means.mean() - squares) / 2)
    positive = values[values > values[0] * 1e-10]
    vectors = vectors[: min(count, len(positive))]
    weights = vectors.T * signs(vectors) / (2 * np.sqrt(positive[: len(vectors)]))
    result = ScaledCoordinates(
        np.empty((len(features), len(vectors))),
        positive[: len(vectors)] / positive.sum(),
        "PCo",
        note,
        distances=DistancesTo(landmarks, distance),
        mean_squares=means,
        weights=weights,
    )
    for part in blocks(len(features), 256, "", progress):
        result.points[part] = result.place(features[part])
    return result
