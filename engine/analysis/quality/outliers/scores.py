"""How far each sample is from the ordinary ones.

A few strangers of one kind pull a component of their own, which then rebuilds them well. So residual and T²
are measured against models that were fitted without the worst samples.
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

FITTED = 3_000
"""The most samples that the models are fitted to."""
LARGE, IGNORED = 3, 0.01
"""Above so many times that, the draw is made before the exclusions, while they are at most this share."""
ROUNDS = 4
TRIMMED = 0.1
DEPTHS = (0.5, 0.8, 0.95)
"""Shares of the variance. Gross strangers show with few components, subtle ones only with many."""
STAGE = "Finding outliers"


def _points(analysis: Analysis, rows: Array) -> Array:
    """(n, d) what the samples are judged on."""
    if not analysis.has_exact_features:
        return analysis.scores[rows].reshape(len(rows), -1)
    samples = analysis.inputs
    if not analysis.components_are_images:
        return samples.values(rows)
    return downsample_samples(samples, rows, 32 if samples.channels == 1 else 20).reshape(len(rows), -1)


class _Yardstick:
    """A PCA of ordinary points (n, d). One made `like` another takes its depths and its unit."""

    def __init__(self, analysis: Analysis, points: Array, model: Pca | None, like: _Yardstick | None) -> None:
        self.pictures = analysis.components_are_images and analysis.has_exact_features
        self.mean, self.axes, self.variances = points.mean(axis=0), points[:0], np.empty(0)
        # A table's small columns matter as much as its large ones, so it is judged on all components too.
        depths = DEPTHS if analysis.components_are_images else (*DEPTHS, 1)
        counts = [0] * len(depths)
        if model:
            # Few points cannot fix the variances of many components.
            counts = [min(model.spectrum.count_for(depth), -(-len(points) // 4)) for depth in depths]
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
        """(n, 3 × depths) at each depth the residual, the root of T², and the residual over the contrast."""
        centred, columns = points - self.mean, []
        squares, energy = np.square(centred @ self.axes.T), np.einsum("ij,ij->i", centred, centred)
        # A faint or blank picture has a small residual, but one that is large beside what it shows.
        np.subtract(points, points.mean(axis=1, keepdims=True), out=centred)
        contrast = np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), self.unit / 20)
        # Where pictures are a signal on a flat ground, a weak signal is ordinary, and noise is all it shows.
        ordinary = np.maximum(contrast, 0.6 * self.contrast)
        for count in self.counts:
            residual = np.sqrt(np.maximum(energy - squares[:, :count].sum(axis=1), 0))
            t = np.sqrt(squares[:, :count] @ (1 / self.variances[:count]))
            relative = np.maximum(residual / ordinary, residual / contrast - 1.2)
            columns += [residual / self.unit, t, relative if self.pictures else residual / self.unit]
        return np.column_stack(columns)


def excess_of(measures: Array, unit: float) -> Array:
    """(n, m) robust standard deviations above each column's median, or 0. `unit` tells what is rounding."""
    above = measures - np.median(measures, axis=0)
    # When most samples are equal their median deviation is nil, and the mean one stands in.
    spread = np.maximum(1.4826 * np.median(np.abs(above), axis=0), np.abs(above).mean(axis=0) / 100)
    # A fifth of the set is a kind of its own, and no outliers.
    spread = np.maximum(spread, np.quantile(above, 0.8, axis=0) / 2)
    excess: Array = np.maximum(above, 0) / np.maximum(spread, 1e-5 * unit)
    return excess


@dataclass(frozen=True, eq=False)
class _Fitted:
    yardstick: _Yardstick
    measures: RowCache  # by the source's rows


def measures_of(analysis: Analysis, progress: Progress) -> Array:
    """(N, m). The draw is by the source's rows, so that excluding others leaves its models as they are."""
    rows, size = analysis.rows, analysis.inputs.block_rows // 4
    drawn, points = _draw(analysis, size, progress)
    digest = hashlib.sha256(points.data).digest()

    def fit_models() -> _Fitted:
        yardstick, measures = _fit(analysis, points, progress)
        fitted, order = _Fitted(yardstick, RowCache()), np.argsort(drawn)
        fitted.measures.get_or_compute(drawn[order], lambda _: measures[order])
        return fitted

    fitted = analysis.cache.get_or_compute("outlier models", analysis.dataset, fit_models, (digest,))

    def measured(samples: Array) -> Array:
        def measure(part: slice) -> Array:
            return fitted.yardstick.measure(_points(analysis, samples[part]))

        return map_blocks(measure, len(samples), size, STAGE, progress)

    return fitted.measures.get_or_compute(rows, measured)


def _draw(analysis: Analysis, size: int, progress: Progress) -> tuple[Array, Array]:
    """The rows that the models are fitted to, and their points.

    In a large set of plain pixels it ignores a few exclusions, which would otherwise change every score.
    """
    dataset, samples, rows = analysis.dataset, analysis.inputs, analysis.rows
    plain = samples.pixels is dataset.pixels and samples.gain is None and dataset.pixels.dtype.kind == "u"
    plain = plain and analysis.components_are_images and analysis.has_originals
    if plain and analysis.settings.exclude and len(rows) > LARGE * FITTED:
        before = choose_rows(dataset, analysis.labels, replace(analysis.settings, exclude=()))
        if len(before) - len(rows) <= IGNORED * len(before):
            rows, analysis = before, replace(analysis, inputs=replace(samples, rows=before))
    turns = np.argsort(np.random.default_rng(0).permutation(len(dataset.files)))
    some = np.argsort(turns[rows])[:FITTED]
    return rows[some], map_blocks(
        lambda part: _points(analysis, some[part]), len(some), size, STAGE, progress
    )


def _fit(analysis: Analysis, points: Array, progress: Progress) -> tuple[_Yardstick, Array]:
    """Each half is judged by a model of the other, as a model rebuilds its own samples too well."""
    odd, kept = np.arange(len(points)) % 2 == 1, np.ones(len(points), bool)
    for done in range(ROUNDS):
        progress(STAGE, done, ROUNDS)
        halves = points[kept & odd], points[kept & ~odd]
        with parallel_map(worthwhile=points.size > 200_000) as each:
            models = list(each(_model_of, halves))
        first = _Yardstick(analysis, halves[0], models[0], None)
        second = _Yardstick(analysis, halves[1], models[1], first)
        measures = np.empty((len(points), 3 * len(first.counts)))
        measures[~odd], measures[odd] = first.measure(points[~odd]), second.measure(points[odd])
        worst = np.argsort(-np.linalg.norm(excess_of(measures, 1), axis=1), kind="stable")
        kept = np.ones(len(points), bool)
        kept[worst[: max(1, int(TRIMMED * len(points)))]] = False
    return first, measures


def _model_of(points: Array) -> Pca | None:
    samples = Samples(points, mask=np.asarray(points.any(axis=0)))  # black margins cost nothing
    return None if are_all_identical(samples) else Pca.fit(samples, FitParams("pca", DEPTHS[-1]), silent)
