"""Where each sample stands in the scatter."""

from dataclasses import dataclass, field
from weakref import ref

import numpy as np

from engine.core.dataset import Array
from engine.core.phrases import format_percent
from engine.core.progress import Progress, iter_blocks, silent
from engine.core.setting_types import Rank
from engine.methods.distances import DISTANCE_NAMES, DistancesTo, pairwise_distances
from engine.methods.model import Model, zero_components
from engine.methods.pca import Pca, fit_pca_to_points
from engine.methods.solvers.eigenpairs import choose_signs, decompose
from engine.settings import Settings

MAX_LANDMARKS = 2_000
"""Classical scaling of a distance that is not Euclidean is exact up to this many samples."""
MIN_PRINCIPAL_AXES = 10
MAX_CACHED_COLUMNS = 7  # columns: those of the scatter, the pairs and the histogram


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
        return f"{self.name(axis)} ({format_percent(self.shares[axis], 1)})"

    def column(self, axis: int) -> Array:
        """(N,); zeros beyond the last axis, as two samples have only one."""
        if (column := self._columns.get(axis)) is None:  # views ask again at every click
            column = self.points[:, axis].copy() if axis < self.count else np.zeros(len(self.points))
            self._columns[axis] = column
            for earliest in list(self._columns)[:-MAX_CACHED_COLUMNS]:
                self._columns.pop(earliest, None)
        return column

    def release_unused_columns(self) -> None:
        """Of the kept columns that nothing else holds."""
        weak = {axis: ref(column) for axis, column in self._columns.copy().items()}
        self._columns.clear()
        self._columns.update({axis: column for axis, one in weak.items() if (column := one()) is not None})

    def transform(self, features: Array) -> Array:
        """(n, c') for new samples' features, where c' is at most c."""
        return features

    def inverse_transform(self, point: Array, features: Array) -> Array:
        """The features (1, ...) that the model gives to a point (c,), given those of the samples."""
        return point[None]


@dataclass(frozen=True, eq=False, kw_only=True)
class PrincipalCoordinates(Coordinates):
    def inverse_transform(self, point: Array, features: Array) -> Array:
        # Regression of the features on the coordinates, which are uncorrelated. Exact when Euclidean.
        mix = self.points @ (point / np.einsum("ij,ij->j", self.points, self.points))
        mixed: Array = np.einsum("i,i...->...", mix, features)[None]
        return mixed


@dataclass(frozen=True, eq=False, kw_only=True)
class EuclideanCoordinates(PrincipalCoordinates):
    """For Euclidean distances, classical scaling is a PCA of the features."""

    basis: Pca

    def transform(self, features: Array) -> Array:
        return self.basis.project(features.reshape(len(features), -1), (self.count,))


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkCoordinates(PrincipalCoordinates):
    """Gower's formula, which places any sample from its distances to the landmarks."""

    distances: DistancesTo
    mean_squares: Array  # (L,)
    weights: Array  # (L, c)

    def transform(self, features: Array) -> Array:
        points: Array = (self.mean_squares - np.square(self.distances(features))) @ self.weights
        return points


def compute_coordinates(
    model: Model, k: Rank, settings: Settings, progress: Progress = silent
) -> Coordinates:
    method = model.method
    if not method.has_matrix_scores:
        note = (
            "Held-out positions: each sample is placed by axes that were fitted without it"
            * method.needs_classes
        )
        return Coordinates(
            model.scores, model.spectrum.ratios[: model.n_computed[0]], method.prefixes[0], note
        )
    return principal_coordinates(
        zero_components(model.training_scores(k), settings.skipped_components(k)), settings.distance, progress
    )


def principal_coordinates(features: Array, distance: str, progress: Progress) -> Coordinates:
    """Apply classical scaling to the distances between feature matrices (N, k, ...)."""
    count = max(MIN_PRINCIPAL_AXES, features.shape[1])
    note = f"Principal coordinates of the distances between feature matrices ({DISTANCE_NAMES[distance]})"

    def renamed(_: str, done: int, total: int) -> None:
        progress("Finding principal coordinates", done, total)

    if distance == "columns":
        return _scale_by_landmarks(features, distance, count, note, renamed)
    basis = fit_pca_to_points(features, count, renamed)
    return EuclideanCoordinates(
        basis.scores, basis.spectrum.ratios[: basis.n_computed[0]], "PCo", note, basis=basis
    )


def _scale_by_landmarks(
    features: Array, distance: str, count: int, note: str, progress: Progress
) -> Coordinates:
    landmarks = features[np.sort(np.random.default_rng(0).permutation(len(features))[:MAX_LANDMARKS])]
    if len(landmarks) < len(features):
        note += f", placed by {MAX_LANDMARKS:,} landmarks"
    squares = np.square(pairwise_distances(landmarks, distance, progress))
    means = squares.mean(axis=0)
    values, vectors = decompose((means[:, None] + means - means.mean() - squares) / 2)
    positive = values[values > values[0] * 1e-10]
    vectors = vectors[: min(count, len(positive))]
    weights = vectors.T * choose_signs(vectors) / (2 * np.sqrt(positive[: len(vectors)]))
    result = LandmarkCoordinates(
        np.empty((len(features), len(vectors))),
        positive[: len(vectors)] / positive.sum(),
        "PCo",
        note,
        distances=DistancesTo(landmarks, distance),
        mean_squares=means,
        weights=weights,
    )
    for part in iter_blocks(len(features), 256, "", progress):
        result.points[part] = result.transform(features[part])
    return result
