"""Whether another recipe is worth a try: the classes do not separate, or the pixels do not line up."""

from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array
from engine.core.phrases import percent
from engine.core.progress import Progress, silent
from engine.core.setting_types import Rank
from engine.features.filters import blurred, shrunk
from engine.methods.intervals import wilson
from engine.methods.model import without
from engine.methods.neighbours.exact import nearest
from engine.methods.sampling import drawn
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis

FEWEST, ASKED, KNOWN, LOOKED_AT = 20, 300, 20_000, 150
SEPARATED = 0.65
"""Classes do not separate if their accuracy is surely less than this far from chance to 100%."""
LINED_UP = 0.25
"""Pixels do not line up if an image's edges typically correlate less with those of its best match."""


class Agreement(NamedTuple):
    """How many of some samples are nearest to one of their own class."""

    right: int
    asked: int
    chance: float
    text: str

    @property
    def interval(self) -> tuple[float, float]:
        """Each end holds with 95%."""
        return wilson(self.right, self.asked, 1.645)


def advice(analysis: Analysis, progress: Progress = silent, known: Agreement | None = None) -> str:
    """A sentence, or none if there is nothing to say. `known` is at the analysis's own k."""
    if not (analysis.has_pictures and analysis.has_originals) or len(analysis) < FEWEST:
        return ""
    k = _rank(analysis)
    if found := (known if k == analysis.k else None) or agreement(analysis, k, progress):
        poor = found.interval[1] < found.chance + SEPARATED * (1 - found.chance)
        return f"The classes do not separate well: at {found.text}." * poor
    if analysis.kind.uses_prepared_images and not is_recording(analysis) and line_up(analysis) < LINED_UP:
        return "These images do not line up: even the best match of a typical one shares few of its edges."
    return ""


def _rank(analysis: Analysis) -> Rank:
    """A k that was lowered by hand is no fault of the recipe."""
    wanted = map(max, analysis.k, analysis.model.rank(analysis.settings.threshold))
    return tuple(map(min, wanted, analysis.model.made))


def agreement(analysis: Analysis, k: Rank, progress: Progress = silent) -> Agreement | None:
    """None with too few samples in classes."""
    classes = analysis.classes
    judged = np.flatnonzero((classes.codes >= 0) & (classes.sizes[classes.codes] > 1))
    if len(judged) < FEWEST or np.count_nonzero(classes.sizes[:-1] > 1) < 2:
        return None
    judged = drawn(judged, KNOWN)
    codes = analysis.classes.codes[judged]
    features, asked = (
        without(analysis.model.features(k)[judged], analysis.settings.skipped(k)),
        drawn(np.arange(len(judged)), ASKED),
    )
    near = nearest(features, features[asked], analysis.settings.distance, 2, progress)[0]
    right = int((codes[np.where(near[:, 0] == asked, near[:, 1], near[:, 0])] == codes[asked]).sum())
    chance = float(np.square(np.bincount(codes) / len(codes)).sum())
    some = "a draw of " * (len(asked) < len(judged))
    text = (
        f"k = {analysis.text_of(k)}, {percent(right / len(asked))} of {some}{analysis.counted(len(asked))} "
        f"are nearest to one of their own class ({percent(chance)} by chance)"
    )
    return Agreement(right, len(asked), chance, text)


def line_up(analysis: Analysis) -> float:
    """The median correlation of an image's coarse edges with those of its best match, or of the mean."""
    pictures = analysis.pictures
    some, step = drawn(np.arange(len(pictures)), LOOKED_AT), -(-max(pictures.shape[:2]) // 96)
    small = pictures.pixels[some if pictures.rows is None else pictures.rows[some], ::step, ::step]
    grey = shrunk(small.reshape(*small.shape[:3], -1).mean(axis=3), 32)
    fine, smooth = _unit(grey - blurred(grey, 1.5)), _unit(blurred(grey, 1) - blurred(grey, 2))
    # Noisy images of one scene are more like the mean of the others than like any one of them.
    with_mean = np.einsum("ij,ij->i", smooth, _unit(smooth.sum(axis=0) - smooth))
    best = np.sort(np.maximum((fine @ fine.T - 2 * np.eye(len(some))).max(axis=1), with_mean))
    return float(best[(len(best) - 1) // 2] + best[len(best) // 2]) / 2  # np.median imports all of np.ma


def _unit(images: Array) -> Array:
    rows = images.reshape(len(images), -1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))
