"""Measure how far each sample is from the ordinary samples.

Similar outliers can capture a component, and then get small residuals (masking). The residual and T² are
therefore measured against models that were fitted without the most unusual samples.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from engine.core.cache import RowCache
from engine.core.dataset import Array
from engine.core.map_blocks import map_blocks
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, silent
from engine.features.filters import downsample_samples
from engine.features.samples import Samples
from engine.methods import are_all_identical
from engine.methods.model import FitParams
from engine.methods.pca import Pca
from engine.pipeline.result import Analysis
from engine.pipeline.subset import choose_rows

MAX_FITTED_SAMPLES = 3_000
"""The models are fitted to a random sample of at most this size."""
LARGE_SET_FACTOR = 3
"""A set counts as large if its size exceeds `MAX_FITTED_SAMPLES` multiplied by this factor."""
MAX_IGNORED_EXCLUSION_SHARE = 0.01
"""In a large set, the user may exclude up to this share of the samples without changing the models."""
TRIMMING_ROUNDS = 4
TRIMMED_SHARE = 0.1
VARIANCE_SHARES = (0.5, 0.8, 0.95)
"""Samples are measured with enough components to explain each of these shares of the variance.

Gross outliers show with few components, and subtle ones only with many.
"""
STAGE = "Finding outliers"


def _extract_points(analysis: Analysis, rows: Array) -> Array:
    """Return the vectors that represent these samples in the outlier models, with shape (n, d)."""
    if not analysis.has_exact_features:
        return analysis.scores[rows].reshape(len(rows), -1)
    samples = analysis.inputs
    if not analysis.components_are_images:
        return samples.values(rows)
    return downsample_samples(samples, rows, 32 if samples.channels == 1 else 20).reshape(len(rows), -1)


class _ReferenceModel:
    """A PCA of ordinary points, shape (n, d). Other points are measured against it.

    The argument `like` is another model or None. The component counts, the contrast and the unit are copied
    from `like` if it is given.
    """

    def __init__(
        self, analysis: Analysis, points: Array, model: Pca | None, like: _ReferenceModel | None
    ) -> None:
        self.has_images = analysis.components_are_images and analysis.has_exact_features
        self.mean, self.axes, self.variances = points.mean(axis=0), points[:0], np.empty(0)
        # In a table, columns with small values matter as much as those with large values. A table is
        # therefore also measured with all components.
        shares = VARIANCE_SHARES if analysis.components_are_images else (*VARIANCE_SHARES, 1)
        counts = [0] * len(shares)
        if model:
            # A small number of points is not enough to estimate the variances of many components.
            counts = [min(model.spectrum.count_for(share), -(-len(points) // 4)) for share in shares]
            model = model.compute_components(
                Samples(points), model.choose_k(0, (max(1, *(like.counts if like else counts)),)), silent
            )
            self.axes, self.variances = model.axes, model.spectrum.eigenvalues[: len(model.axes)]
        self.counts: list[int] = like.counts if like else counts
        spread = float(np.sqrt(np.square(points - self.mean).sum(axis=1).mean()))
        self.contrast: float = (
            like.contrast if like else np.median(points.std(axis=1)) * points.shape[1] ** 0.5
        )
        self.unit: float = like.unit if like else spread or float(np.sqrt(analysis.model.spectrum.total))

    def measure(self, points: Array) -> Array:
        """Return three measures for each component count, with shape (n, 3 × counts).

        The measures are the residual, the square root of T², and the residual divided by the contrast.
        """
        centred, columns = points - self.mean, []
        squares, energy = np.square(centred @ self.axes.T), np.einsum("ij,ij->i", centred, centred)
        # A faint or blank image has a small residual, but the residual is large relative to its contrast.
        np.subtract(points, points.mean(axis=1, keepdims=True), out=centred)
        contrast = np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), self.unit / 20)
        # In images of a signal on a flat background, a weak signal is normal and its residual is only noise.
        # The contrast gets a lower limit so that such images are not flagged.
        ordinary = np.maximum(contrast, 0.6 * self.contrast)
        for count in self.counts:
            residual = np.sqrt(np.maximum(energy - squares[:, :count].sum(axis=1), 0))
            t = np.sqrt(squares[:, :count] @ (1 / self.variances[:count]))
            relative = np.maximum(residual / ordinary, residual / contrast - 1.2)
            columns += [residual / self.unit, t, relative if self.has_images else residual / self.unit]
        return np.column_stack(columns)


def robust_z_scores(measures: Array, unit: float) -> Array:
    """Return the robust z-score of each value within its column. Values below the median get 0.

    `measures` has shape (n, m). A spread that is tiny compared with `unit` is treated as rounding error.
    """
    above = measures - np.median(measures, axis=0)
    # If most samples are equal, the median deviation is zero. The mean deviation then gives a lower limit.
    spread = np.maximum(1.4826 * np.median(np.abs(above), axis=0), np.abs(above).mean(axis=0) / 100)
    # If a fifth of the set has high values, those samples are a group of their own, not outliers. The spread
    # is increased so that they are not flagged.
    spread = np.maximum(spread, np.quantile(above, 0.8, axis=0) / 2)
    excess: Array = np.maximum(above, 0) / np.maximum(spread, 1e-5 * unit)
    return excess


@dataclass(frozen=True, eq=False)
class _CachedModel:
    reference: _ReferenceModel
    measures: RowCache  # The measures that were already computed, keyed by the row in the source.


def compute_measures(analysis: Analysis, progress: Progress) -> Array:
    """Return the outlier measures of all samples, with shape (N, m).

    The models are fitted to a random subset, which is chosen by row number in the source. Excluding a sample
    outside that subset therefore does not change the models.
    """
    rows, size = analysis.rows, analysis.inputs.block_rows // 4
    training_rows, points = _choose_training_sample(analysis, size, progress)
    digest = hashlib.sha256(points.data).digest()

    def fit_models() -> _CachedModel:
        reference, measures = _fit(analysis, points, progress)
        fitted, order = _CachedModel(reference, RowCache()), np.argsort(training_rows)
        fitted.measures.get_or_compute(training_rows[order], lambda _: measures[order])
        return fitted

    fitted = analysis.cache.get_or_compute("outlier models", analysis.dataset, fit_models, (digest,))

    def measure_samples(samples: Array) -> Array:
        def measure(part: slice) -> Array:
            return fitted.reference.measure(_extract_points(analysis, samples[part]))

        return map_blocks(measure, len(samples), size, STAGE, progress)

    return fitted.measures.get_or_compute(rows, measure_samples)


def _choose_training_sample(analysis: Analysis, size: int, progress: Progress) -> tuple[Array, Array]:
    """Return the rows that the models are fitted to, and their vectors from `_extract_points`.

    If the user excludes only a few samples from a large set of raw pixels, the fit can still use them.
    Otherwise excluding them would change every outlier score.
    """
    dataset, samples, rows = analysis.dataset, analysis.inputs, analysis.rows
    has_raw_pixels = (
        samples.pixels is dataset.pixels and samples.gain is None and dataset.pixels.dtype.kind == "u"
    )
    has_raw_pixels = has_raw_pixels and analysis.components_are_images and analysis.has_originals
    if has_raw_pixels and analysis.settings.exclude and len(rows) > LARGE_SET_FACTOR * MAX_FITTED_SAMPLES:
        before = choose_rows(dataset, analysis.labels, replace(analysis.settings, exclude=()))
        if len(before) - len(rows) <= MAX_IGNORED_EXCLUSION_SHARE * len(before):
            rows, analysis = before, replace(analysis, inputs=replace(samples, rows=before))
    random_ranks = np.argsort(np.random.default_rng(0).permutation(len(dataset.files)))
    chosen = np.argsort(random_ranks[rows])[:MAX_FITTED_SAMPLES]
    return rows[chosen], map_blocks(
        lambda part: _extract_points(analysis, chosen[part]), len(chosen), size, STAGE, progress
    )


def _fit(analysis: Analysis, points: Array, progress: Progress) -> tuple[_ReferenceModel, Array]:
    """Fit a model to each half of the points, leaving out the most unusual ones.

    Return the first model and the measures of all points. Each half is measured by the other half's model,
    because a model reconstructs its own samples too well.
    """
    odd, kept = np.arange(len(points)) % 2 == 1, np.ones(len(points), bool)
    for done in range(TRIMMING_ROUNDS):
        progress(STAGE, done, TRIMMING_ROUNDS)
        halves = points[kept & odd], points[kept & ~odd]
        with parallel_map(worthwhile=points.size > 200_000) as each:
            models = list(each(_fit_pca, halves))
        first = _ReferenceModel(analysis, halves[0], models[0], None)
        second = _ReferenceModel(analysis, halves[1], models[1], first)
        measures = np.empty((len(points), 3 * len(first.counts)))
        measures[~odd], measures[odd] = first.measure(points[~odd]), second.measure(points[odd])
        worst = np.argsort(-np.linalg.norm(robust_z_scores(measures, 1), axis=1), kind="stable")
        kept = np.ones(len(points), bool)
        kept[worst[: max(1, int(TRIMMED_SHARE * len(points)))]] = False
    return first, measures


def _fit_pca(points: Array) -> Pca | None:
    # The mask skips features that are always zero, such as black margins, to save time.
    samples = Samples(points, mask=np.asarray(points.any(axis=0)))
    return (
        None
        if are_all_identical(samples)
        else Pca.fit(samples, FitParams("pca", VARIANCE_SHARES[-1]), silent)
    )
