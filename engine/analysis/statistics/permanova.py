"""Anderson's PERMANOVA and PERMDISP, on coordinates whose distances are those between the features."""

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
    """A squared distance is the sum of the squared differences, each times its sign."""

    points: Array  # (n, c) centred
    signs: Array  # (c,) −1 for the axes that a distance which is not Euclidean makes imaginary

    @classmethod
    def from_scores(cls, features: Array, distance: str, progress: Progress) -> DistanceCoordinates:
        flat = features.reshape(len(features), -1)
        if distance == "euclidean" and flat.shape[1] <= len(flat):
            return cls(flat - flat.mean(axis=0), np.ones(flat.shape[1]))
        squares = np.square(pairwise_distances(features, distance, progress))
        means = squares.mean(axis=0)
        values, vectors = decompose((means[:, None] + means - means.mean() - squares) / 2)
        kept = np.abs(values) > 1e-12 * values[0]
        return cls(vectors[kept].T * np.sqrt(np.abs(values[kept])), np.sign(values[kept]))

    def take(self, places: Array) -> DistanceCoordinates:
        points = self.points[places]
        return DistanceCoordinates(points - points.mean(axis=0), self.signs)

    @cached_property
    def squared_norms(self) -> Array:
        return np.asarray(np.square(self.points) @ self.signs)

    def centroids(self, labels: Array) -> tuple[Array, Array]:
        """For labellings (b, n) with codes from 0: the groups' sizes (b, g) and means (b, g, c)."""
        draws, count, groups = *labels.shape, int(labels.max()) + 1
        slots = labels + groups * np.arange(draws)[:, None]
        sizes = np.bincount(slots.ravel(), minlength=draws * groups).reshape(draws, groups)
        if groups == 2:
            second = labels.astype(float) @ self.points
            sums = np.stack([-second, second], axis=1)
        else:
            from scipy.sparse import csc_array

            members = csc_array(
                (np.ones(slots.size), slots.T.ravel(), draws * np.arange(count + 1)), (draws * groups, count)
            )
            sums = (members @ self.points).reshape(draws, groups, -1)
        return sizes, sums / np.maximum(sizes, 1)[..., None]

    def statistics(self, labels: Array, spread: bool) -> Array:
        """(b, 2) R² and, if the `spread` is asked for, its F."""
        (sizes, means), count = self.centroids(labels), labels.shape[1]
        draws, groups = sizes.shape
        slots = labels + groups * np.arange(draws)[:, None]
        lengths = np.square(means) @ self.signs
        found = np.zeros((draws, 2))
        found[:, 0] = (sizes * lengths).sum(axis=1) / max(self.squared_norms.sum(), np.finfo(float).tiny)
        if spread:
            products = np.stack(
                [
                    np.einsum("nc,nc->n", self.points, (one * self.signs)[own])
                    for one, own in zip(means, labels, strict=True)
                ]
            )
            reach = np.sqrt(np.abs(self.squared_norms - 2 * products + lengths.ravel()[slots]))
            reach -= reach.mean(axis=1, keepdims=True)
            totals = np.bincount(slots.ravel(), reach.ravel(), draws * groups).reshape(draws, groups)
            between = (np.square(totals) / np.maximum(sizes, 1)).sum(axis=1)
            found[:, 1] = pseudo_f(
                between / np.maximum(np.square(reach).sum(axis=1), np.finfo(float).tiny), count, groups
            )
        return found


def pseudo_f(share: Array, count: int, groups: int) -> Array:
    """From the share of the sum of squares that lies between the groups."""
    return np.asarray(share / (groups - 1) * (count - groups) / np.maximum(1 - share, 1e-15))


def run_permutation_test(
    cloud: DistanceCoordinates,
    codes: Array,
    null: PermutationScheme,
    permutations: int,
    spread: bool,
    pause: Callable[[], None],
) -> tuple[Array, Array]:
    """The two statistics, and their p-values."""
    observed, shuffled = cloud.statistics(codes[None], spread)[0], []
    for orders in null.generate_permutations(
        permutations, max(1, BLOCK_VALUES // 4 // max(len(codes), (codes.max() + 1) * cloud.points.shape[1]))
    ):
        pause()
        shuffled.append(cloud.statistics(codes[orders], spread))
    return observed, p_value(observed, np.concatenate(shuffled))


def compare_pairs_in_recording(
    cloud: DistanceCoordinates,
    codes: Array,
    null: PermutationScheme,
    permutations: int,
    pause: Callable[[], None],
) -> Array:
    """The p-values of all pairs of groups of frames.

    The labels are shifted along the whole recording. Cutting out the other groups' frames would put steps
    into it just where the labels change.
    """
    one, other = np.triu_indices(codes.max() + 1, 1)

    def between(labels: Array) -> Array:
        pause()
        sizes, means = cloud.centroids(labels)
        weights = sizes[:, one] * sizes[:, other] / np.maximum(sizes[:, one] + sizes[:, other], 1)
        return np.asarray(weights * (np.square(means[:, one] - means[:, other]) @ cloud.signs))

    block = max(1, BLOCK_VALUES // 4 // max(len(codes), len(one) * cloud.points.shape[1]))
    shifted = [between(codes[orders]) for orders in null.generate_permutations(permutations, block)]
    return p_value(between(codes[None])[0], np.concatenate(shifted))


def holm_correction(p: Array) -> Array:
    order, corrected = np.argsort(p, kind="stable"), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected.clip(max=1)


def benjamini_hochberg_correction(p: Array) -> Array:
    order, corrected = np.argsort(-p, kind="stable"), np.empty(len(p))
    corrected[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return corrected.clip(max=1)
