"""Anderson's PERMANOVA and PERMDISP, computed on coordinates that reproduce the samples' distances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.dataset import Array
from engine.core.progress import BLOCK_VALUES, Progress
from engine.methods.distances import pairwise_distances
from engine.methods.permutation import PermutationScheme, p_value
from engine.methods.solvers.eigenpairs import decompose


@dataclass(frozen=True, eq=False)
class DistanceCoordinates:
    """Coordinates of n samples that reproduce their distances, even if those are not Euclidean.

    The squared distance between samples a and b is sum(signs * (a - b) ** 2).
    """

    points: Array  # The centred coordinates, shape (n, c).
    # +1 for each real axis and −1 for each imaginary axis, shape (c,). Only a distance that is not Euclidean
    # gives imaginary axes.
    signs: Array

    @classmethod
    def from_scores(cls, scores: Array, distance: str, progress: Progress) -> DistanceCoordinates:
        """Use the scores as coordinates if possible. Otherwise run a principal coordinates analysis."""
        flat = scores.reshape(len(scores), -1)
        if distance == "euclidean" and flat.shape[1] <= len(flat):
            return cls(flat - flat.mean(axis=0), np.ones(flat.shape[1]))
        squares = np.square(pairwise_distances(scores, distance, progress))
        means = squares.mean(axis=0)
        values, vectors = decompose((means[:, None] + means - means.mean() - squares) / 2)
        kept = np.abs(values) > 1e-12 * values[0]
        return cls(vectors[kept].T * np.sqrt(np.abs(values[kept])), np.sign(values[kept]))

    def take(self, indices: Array) -> DistanceCoordinates:
        points = self.points[indices]
        return DistanceCoordinates(points - points.mean(axis=0), self.signs)

    @cached_property
    def squared_norms(self) -> Array:
        return np.asarray(np.square(self.points) @ self.signs)

    def centroids(self, labels: Array) -> tuple[Array, Array]:
        """Return the size and the mean of each of g groups, for each of b labellings.

        The sizes have shape (b, g), and the means have shape (b, g, c). `labels` has shape (b, n), and its
        codes start at 0.
        """
        labellings, count, groups = *labels.shape, int(labels.max()) + 1
        slots = labels + groups * np.arange(labellings)[:, None]
        sizes = np.bincount(slots.ravel(), minlength=labellings * groups).reshape(labellings, groups)
        if groups == 2:
            second = labels.astype(float) @ self.points
            sums = np.stack([-second, second], axis=1)
        else:
            from scipy.sparse import csc_array

            members = csc_array(
                (np.ones(slots.size), slots.T.ravel(), labellings * np.arange(count + 1)),
                (labellings * groups, count),
            )
            sums = (members @ self.points).reshape(labellings, groups, -1)
        return sizes, sums / np.maximum(sizes, 1)[..., None]

    def statistics(self, labels: Array, spread: bool) -> Array:
        """Return R² and PERMDISP's F for each of b labellings, with shape (b, 2).

        F is computed only if `spread` is True. Otherwise it is 0.
        """
        sizes, means = self.centroids(labels)
        count = labels.shape[1]
        labellings, groups = sizes.shape
        slots = labels + groups * np.arange(labellings)[:, None]
        squared_lengths = np.square(means) @ self.signs
        results = np.zeros((labellings, 2))
        results[:, 0] = (sizes * squared_lengths).sum(axis=1) / max(
            self.squared_norms.sum(), np.finfo(float).tiny
        )
        if spread:
            products = np.stack(
                [
                    np.einsum("nc,nc->n", self.points, (group_means * self.signs)[codes])
                    for group_means, codes in zip(means, labels, strict=True)
                ]
            )
            centroid_distances = np.sqrt(
                np.abs(self.squared_norms - 2 * products + squared_lengths.ravel()[slots])
            )
            centroid_distances -= centroid_distances.mean(axis=1, keepdims=True)
            totals = np.bincount(slots.ravel(), centroid_distances.ravel(), labellings * groups).reshape(
                labellings, groups
            )
            between = (np.square(totals) / np.maximum(sizes, 1)).sum(axis=1)
            results[:, 1] = pseudo_f(
                between / np.maximum(np.square(centroid_distances).sum(axis=1), np.finfo(float).tiny),
                count,
                groups,
            )
        return results


def pseudo_f(share: Array, count: int, groups: int) -> Array:
    """Return the F statistic, given the share of the sum of squares that lies between the groups."""
    return np.asarray(share / (groups - 1) * (count - groups) / np.maximum(1 - share, 1e-15))


def run_permutation_test(
    coordinates: DistanceCoordinates,
    codes: Array,
    scheme: PermutationScheme,
    permutations: int,
    spread: bool,
    report_progress: Callable[[], None],
) -> tuple[Array, Array]:
    """Return the two statistics of `DistanceCoordinates.statistics`, and their two p-values."""
    observed = coordinates.statistics(codes[None], spread)[0]
    shuffled = []
    for orders in scheme.generate_permutations(
        permutations,
        max(1, BLOCK_VALUES // 4 // max(len(codes), (codes.max() + 1) * coordinates.points.shape[1])),
    ):
        report_progress()
        shuffled.append(coordinates.statistics(codes[orders], spread))
    return observed, p_value(observed, np.concatenate(shuffled))


def compare_pairs_in_recording(
    coordinates: DistanceCoordinates,
    codes: Array,
    scheme: PermutationScheme,
    permutations: int,
    report_progress: Callable[[], None],
) -> Array:
    """Return the p-value of every pair of classes, if the samples are the frames of a recording.

    The labels are shifted along the whole recording. Removing the frames of the other classes would create
    jumps in the recording exactly where the labels change, and these would look like an effect.
    """
    first, second = np.triu_indices(codes.max() + 1, 1)

    def between_squares(labels: Array) -> Array:
        report_progress()
        sizes, means = coordinates.centroids(labels)
        weights = sizes[:, first] * sizes[:, second] / np.maximum(sizes[:, first] + sizes[:, second], 1)
        return np.asarray(weights * (np.square(means[:, first] - means[:, second]) @ coordinates.signs))

    block = max(1, BLOCK_VALUES // 4 // max(len(codes), len(first) * coordinates.points.shape[1]))
    shifted = [between_squares(codes[orders]) for orders in scheme.generate_permutations(permutations, block)]
    return p_value(between_squares(codes[None])[0], np.concatenate(shifted))


def holm_correction(p: Array) -> Array:
    """Correct the p-values by Holm's method, which limits the chance of any false positive."""
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1)


def benjamini_hochberg_correction(p: Array) -> Array:
    """Correct the p-values by the Benjamini–Hochberg method, which limits the false discovery rate."""
    order = np.argsort(-p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return corrected.clip(max=1)
