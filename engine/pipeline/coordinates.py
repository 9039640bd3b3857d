"""The position of each sample in the scatter plot."""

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

# For a non-Euclidean distance, classical scaling is exact for up to this many samples. In a larger set, this
# many random samples serve as landmarks, and each sample is placed by its distances to them.
MAX_LANDMARKS = 2_000
MIN_PRINCIPAL_AXES = 10
# This many cached columns are enough for the scatter plot, the pair plots and the histogram together.
MAX_CACHED_COLUMNS = 7


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The points of the scatter plot.

    They are the model's scores. For the 2D methods, they are the principal coordinates of the distances
    between the score matrices.
    """

    points: Array  # The position of each sample on c axes, shape (N, c).
    # Each axis's share of the total variance, shape (c,). For PCA, the total is the variance of the pixels.
    # For principal coordinates, it is the variance of the scores.
    shares: Array
    prefix: str = "PC"
    note: str = ""  # A note that explains the axes to the reader of a figure.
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
        """Return the samples' positions (N,) on one axis.

        An axis that does not exist gives zeros. For example, two samples have only one axis.
        """
        if (column := self._columns.get(axis)) is None:
            # Columns are cached because the views ask for them again at every click.
            column = self.points[:, axis].copy() if axis < self.count else np.zeros(len(self.points))
            self._columns[axis] = column
            for earliest in list(self._columns)[:-MAX_CACHED_COLUMNS]:
                self._columns.pop(earliest, None)
        return column

    def release_unused_columns(self) -> None:
        """Drop the cached columns that no other object refers to."""
        weak = {axis: ref(column) for axis, column in self._columns.copy().items()}
        self._columns.clear()
        self._columns.update(
            {axis: column for axis, reference in weak.items() if (column := reference()) is not None}
        )

    def transform(self, scores: Array) -> Array:
        """Return the positions of n new samples in the scatter plot, given their scores.

        The result has shape (n, c'), where c' is at most the number of axes.
        """
        return scores

    def inverse_transform(self, point: Array, scores: Array) -> Array:
        """Return the scores that a sample at this point of the scatter plot would have.

        `point` has shape (c,), and the result has shape (1, ...). The argument `scores` holds the scores of
        all the samples.
        """
        return point[None]


@dataclass(frozen=True, eq=False, kw_only=True)
class PrincipalCoordinates(Coordinates):
    """Coordinates from classical scaling of the distances between score matrices."""

    def inverse_transform(self, point: Array, scores: Array) -> Array:
        # Regress the scores on the coordinates, which are uncorrelated. The result is exact for the Euclidean
        # distance.
        sample_weights = self.points @ (point / np.einsum("ij,ij->j", self.points, self.points))
        estimate: Array = np.einsum("i,i...->...", sample_weights, scores)[None]
        return estimate


@dataclass(frozen=True, eq=False, kw_only=True)
class EuclideanCoordinates(PrincipalCoordinates):
    """Principal coordinates for the Euclidean distance, which equal a PCA of the scores."""

    basis: Pca

    def transform(self, scores: Array) -> Array:
        return self.basis.project(scores.reshape(len(scores), -1), (self.count,))


@dataclass(frozen=True, eq=False, kw_only=True)
class LandmarkCoordinates(PrincipalCoordinates):
    """Principal coordinates that place any sample by its distances to L landmarks (Gower's formula)."""

    distances: DistancesTo
    mean_squares: Array  # Each landmark's mean squared distance to all the landmarks, shape (L,).
    weights: Array  # The matrix that maps centred squared distances to coordinates, shape (L, c).

    def transform(self, scores: Array) -> Array:
        points: Array = (self.mean_squares - np.square(self.distances(scores))) @ self.weights
        return points


def compute_coordinates(
    model: Model, k: Rank, settings: Settings, progress: Progress = silent
) -> Coordinates:
    method = model.method
    if not method.has_matrix_scores:
        note = ""
        if method.needs_classes:
            note = "Held-out positions: each sample is placed by axes that were fitted without it"
        return Coordinates(
            model.scores, model.spectrum.ratios[: model.n_computed[0]], method.prefixes[0], note
        )
    return principal_coordinates(
        zero_components(model.training_scores(k), settings.skipped_components(k)), settings.distance, progress
    )


def principal_coordinates(scores: Array, distance: str, progress: Progress) -> Coordinates:
    """Apply classical scaling to the distances between score matrices (N, k, ...)."""
    count = max(MIN_PRINCIPAL_AXES, scores.shape[1])
    note = f"Principal coordinates of the distances between feature matrices ({DISTANCE_NAMES[distance]})"

    def report_progress(_: str, done: int, total: int) -> None:
        progress("Finding principal coordinates", done, total)

    if distance == "columns":
        return _scale_by_landmarks(scores, distance, count, note, report_progress)
    basis = fit_pca_to_points(scores, count, report_progress)
    return EuclideanCoordinates(
        basis.scores, basis.spectrum.ratios[: basis.n_computed[0]], "PCo", note, basis=basis
    )


def _scale_by_landmarks(
    scores: Array, distance: str, count: int, note: str, progress: Progress
) -> Coordinates:
    landmarks = scores[np.sort(np.random.default_rng(0).permutation(len(scores))[:MAX_LANDMARKS])]
    if len(landmarks) < len(scores):
        note += f", placed by {MAX_LANDMARKS:,} landmarks"
    squares = np.square(pairwise_distances(landmarks, distance, progress))
    means = squares.mean(axis=0)
    values, vectors = decompose((means[:, None] + means - means.mean() - squares) / 2)
    positive = values[values > values[0] * 1e-10]
    vectors = vectors[: min(count, len(positive))]
    weights = vectors.T * choose_signs(vectors) / (2 * np.sqrt(positive[: len(vectors)]))
    result = LandmarkCoordinates(
        np.empty((len(scores), len(vectors))),
        positive[: len(vectors)] / positive.sum(),
        "PCo",
        note,
        distances=DistancesTo(landmarks, distance),
        mean_squares=means,
        weights=weights,
    )
    for part in iter_blocks(len(scores), 256, "", progress):
        result.points[part] = result.transform(scores[part])
    return result
