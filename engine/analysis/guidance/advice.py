"""Whether another recipe is worth a try: the classes do not separate, or the pixels do not line up."""

from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array
from engine.core.phrases import format_percent
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank
from engine.features.filters import downsample, gaussian_blur
from engine.methods.intervals import wilson_interval
from engine.methods.model import zero_components
from engine.methods.neighbours.exact import find_nearest
from engine.methods.sampling import subsample
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

MIN_ADVICE_SAMPLES, MAX_QUERY_SAMPLES, MAX_REFERENCE_SAMPLES, MAX_EDGE_TEST_IMAGES = 20, 300, 20_000, 150
MIN_SEPARATION = 0.65
"""Classes do not separate if their accuracy is surely less than this far from chance to 100%."""
MIN_EDGE_CORRELATION = 0.25
"""Pixels do not line up if an image's edges typically correlate less with those of its best match."""


class NeighbourAgreement(NamedTuple):
    """How many of some samples are nearest to one of their own class."""

    n_correct: int
    n_queries: int
    chance: float
    text: str

    @property
    def interval(self) -> tuple[float, float]:
        """Each end holds with 95%."""
        return wilson_interval(self.n_correct, self.n_queries, 1.645)


def give_advice(
    analysis: Analysis, progress: Progress = silent, known: NeighbourAgreement | None = None
) -> str:
    """A sentence, or none if there is nothing to say. `known` is at the analysis's own k."""
    if not (analysis.has_images and analysis.has_originals) or len(analysis) < MIN_ADVICE_SAMPLES:
        return ""
    k = _k_for_advice(analysis)
    if found := (known if k == analysis.k else None) or measure_agreement(analysis, k, progress):
        poor = found.interval[1] < found.chance + MIN_SEPARATION * (1 - found.chance)
        return f"The classes do not separate well: at {found.text}." * poor
    if (
        analysis.feature_kind.uses_prepared_images
        and not is_recording(analysis)
        and median_edge_correlation(analysis) < MIN_EDGE_CORRELATION
    ):
        return "These images do not line up: even the best match of a typical one shares few of its edges."
    return ""


def _k_for_advice(analysis: Analysis) -> Rank:
    """A k that was lowered by hand is no fault of the recipe."""
    wanted = map(max, analysis.k, analysis.model.choose_k(analysis.settings.threshold), strict=False)
    return tuple(map(min, wanted, analysis.model.n_computed, strict=False))


def measure_agreement(analysis: Analysis, k: Rank, progress: Progress = silent) -> NeighbourAgreement | None:
    """None with too few samples in classes."""
    classes = analysis.classes
    judged = np.flatnonzero((classes.codes >= 0) & (classes.sizes[classes.codes] > 1))
    if len(judged) < MIN_ADVICE_SAMPLES or np.count_nonzero(classes.sizes[:-1] > 1) < 2:
        return None
    judged = subsample(judged, MAX_REFERENCE_SAMPLES)
    codes = analysis.classes.codes[judged]
    features, asked = (
        zero_components(analysis.model.training_scores(k)[judged], analysis.settings.skipped_components(k)),
        subsample(np.arange(len(judged)), MAX_QUERY_SAMPLES),
    )
    near = find_nearest(features, features[asked], analysis.settings.distance, 2, progress)[0]
    right = int((codes[np.where(near[:, 0] == asked, near[:, 1], near[:, 0])] == codes[asked]).sum())
    chance = float(np.square(np.bincount(codes) / len(codes)).sum())
    some = "a draw of " * (len(asked) < len(judged))
    text = (
        f"k = {analysis.format_k(k)}, {format_percent(right / len(asked))} of {some}{analysis.format_count(len(asked))} "
        f"are nearest to one of their own class ({format_percent(chance)} by chance)"
    )
    return NeighbourAgreement(right, len(asked), chance, text)


def median_edge_correlation(analysis: Analysis) -> float:
    """The median correlation of an image's coarse edges with those of its best match, or of the mean."""
    pictures = analysis.images
    some, step = subsample(np.arange(len(pictures)), MAX_EDGE_TEST_IMAGES), -(-max(pictures.shape[:2]) // 96)
    small = pictures.pixels[some if pictures.rows is None else pictures.rows[some], ::step, ::step]
    grey = downsample(small.reshape(*small.shape[:3], -1).mean(axis=3), 32)
    fine, smooth = (
        _unit_rows(grey - gaussian_blur(grey, 1.5)),
        _unit_rows(gaussian_blur(grey, 1) - gaussian_blur(grey, 2)),
    )
    # Noisy images of one scene are more like the mean of the others than like any one of them.
    with_mean = np.einsum("ij,ij->i", smooth, _unit_rows(smooth.sum(axis=0) - smooth))
    best = np.sort(np.maximum((fine @ fine.T - 2 * np.eye(len(some))).max(axis=1), with_mean))
    return float(best[(len(best) - 1) // 2] + best[len(best) // 2]) / 2  # np.median imports all of np.ma


def _unit_rows(images: Array) -> Array:
    rows = images.reshape(len(images), -1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
