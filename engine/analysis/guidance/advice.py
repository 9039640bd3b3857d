"""Advice to try another recipe, given when the classes do not separate or the images do not line up."""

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

MIN_ADVICE_SAMPLES = 20
MAX_QUERY_SAMPLES = 300
MAX_REFERENCE_SAMPLES = 20_000
MAX_EDGE_TEST_IMAGES = 150
# The classes separate poorly if the accuracy is clearly below this value. For this test, the accuracy is
# rescaled so that chance is 0 and a perfect result is 1.
MIN_SEPARATION = 0.65
# The edges of each image are correlated with those of the most similar image. If the median correlation is
# below this value, the images do not line up.
MIN_EDGE_CORRELATION = 0.25


class NeighbourAgreement(NamedTuple):
    """A count of the tested samples that have the same class as their nearest neighbour."""

    n_correct: int
    n_queries: int
    chance: float
    text: str

    @property
    def interval(self) -> tuple[float, float]:
        """Return the one-sided 95% lower and upper confidence bounds of the accuracy."""
        return wilson_interval(self.n_correct, self.n_queries, 1.645)


def give_advice(
    analysis: Analysis, progress: Progress = silent, known: NeighbourAgreement | None = None
) -> str:
    """Return one sentence of advice, or "" if there is nothing to say.

    If `measure_agreement` was already called at the analysis's k, pass its result in the argument `known`.
    """
    if not (analysis.has_images and analysis.has_originals) or len(analysis) < MIN_ADVICE_SAMPLES:
        return ""
    k = _k_for_advice(analysis)
    if found := (known if k == analysis.k else None) or measure_agreement(analysis, k, progress):
        poor = found.interval[1] < found.chance + MIN_SEPARATION * (1 - found.chance)
        return f"The classes do not separate well: at {found.text}." if poor else ""
    if (
        analysis.feature_kind.uses_prepared_images
        and not is_recording(analysis)
        and median_edge_correlation(analysis) < MIN_EDGE_CORRELATION
    ):
        return "These images do not line up: even the best match of a typical one shares few of its edges."
    return ""


def _k_for_advice(analysis: Analysis) -> Rank:
    """Return the k at which to judge the recipe.

    If the user lowered k by hand, use the k that the variance threshold gives. The recipe should not be
    blamed for poor results that come from a low k.
    """
    wanted = map(max, analysis.k, analysis.model.choose_k(analysis.settings.threshold), strict=False)
    return tuple(map(min, wanted, analysis.model.n_computed, strict=False))


def measure_agreement(analysis: Analysis, k: Rank, progress: Progress = silent) -> NeighbourAgreement | None:
    """Measure how often a sample's nearest neighbour has the same class.

    Return None if too few samples are labelled.
    """
    classes = analysis.classes
    references = np.flatnonzero((classes.codes >= 0) & (classes.sizes[classes.codes] > 1))
    if len(references) < MIN_ADVICE_SAMPLES or np.count_nonzero(classes.sizes[:-1] > 1) < 2:
        return None
    references = subsample(references, MAX_REFERENCE_SAMPLES)
    codes = analysis.classes.codes[references]
    scores = zero_components(
        analysis.model.training_scores(k)[references], analysis.settings.skipped_components(k)
    )
    queries = subsample(np.arange(len(references)), MAX_QUERY_SAMPLES)
    near = find_nearest(scores, scores[queries], analysis.settings.distance, 2, progress)[0]
    n_correct = int((codes[np.where(near[:, 0] == queries, near[:, 1], near[:, 0])] == codes[queries]).sum())
    chance = float(np.square(np.bincount(codes) / len(codes)).sum())
    subsample_text = "a draw of " if len(queries) < len(references) else ""
    text = (
        f"k = {analysis.format_k(k)}, {format_percent(n_correct / len(queries))} "
        f"of {subsample_text}{analysis.format_count(len(queries))} "
        f"are nearest to one of their own class ({format_percent(chance)} by chance)"
    )
    return NeighbourAgreement(n_correct, len(queries), chance, text)


def median_edge_correlation(analysis: Analysis) -> float:
    """Correlate each image's coarse edges with the edges of its best match, and return the median.

    An image's best match is the most similar other image, or the mean of all the other images.
    """
    images = analysis.images
    samples = subsample(np.arange(len(images)), MAX_EDGE_TEST_IMAGES)
    step = -(-max(images.shape[:2]) // 96)
    small = images.pixels[samples if images.rows is None else images.rows[samples], ::step, ::step]
    grey = downsample(small.reshape(*small.shape[:3], -1).mean(axis=3), 32)
    fine = _unit_rows(grey - gaussian_blur(grey, 1.5))
    smooth = _unit_rows(gaussian_blur(grey, 1) - gaussian_blur(grey, 2))
    # If the images are noisy views of one scene, each is more similar to the mean of the others than to any
    # other single image.
    with_mean = np.einsum("ij,ij->i", smooth, _unit_rows(smooth.sum(axis=0) - smooth))
    best = np.sort(np.maximum((fine @ fine.T - 2 * np.eye(len(samples))).max(axis=1), with_mean))
    # The median is computed by hand, because np.median imports np.ma, which is slow to load.
    return float(best[(len(best) - 1) // 2] + best[len(best) // 2]) / 2


def _unit_rows(images: Array) -> Array:
    rows = images.reshape(len(images), -1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
