"""Whether another recipe is worth a try: the classes do not separate, or the pixels do not line up."""

import numpy as np

from engine.analysis.chance import drawn, is_recording, wilson
from engine.analysis.tool import Tool
from engine.core.dataset import Array
from engine.core.progress import Progress, silent
from engine.core.values import Rank
from engine.features.sketch import blurred, shrunk
from engine.methods.model import without
from engine.methods.search import nearest
from engine.pipeline.result import Analysis

FEWEST, ASKED, KNOWN, LOOKED_AT = 20, 300, 20_000, 150
SEPARATED = 0.65
"""Classes do not separate if their accuracy is surely less than this far from chance to 100%."""
LINED_UP = 0.25
"""Pixels do not line up if an image's edges typically correlate less with those of its best match."""


def advice(analysis: Analysis, progress: Progress = silent) -> str:
    """A sentence, or none if there is nothing to say."""
    if not (analysis.has_pictures and analysis.has_originals) or len(analysis) < FEWEST:
        return ""
    classes = analysis.classes
    judged = np.flatnonzero((classes.codes >= 0) & (classes.sizes[classes.codes] > 1))
    if len(judged) >= FEWEST and len(np.unique(classes.codes[judged])) > 1:
        return _about_classes(analysis, drawn(judged, KNOWN), progress)
    if not (analysis.kind.from_source or is_recording(analysis)) and line_up(analysis) < LINED_UP:
        return "These images do not line up: even the best match of a typical one shares few of its edges."
    return ""


def _rank(analysis: Analysis) -> Rank:
    """A k that was lowered by hand is no fault of the recipe."""
    wanted = map(max, analysis.k, analysis.model.rank(analysis.settings.threshold))
    return tuple(map(min, wanted, analysis.model.made))


def _about_classes(analysis: Analysis, judged: Array, progress: Progress) -> str:
    k, codes = _rank(analysis), analysis.classes.codes[judged]
    features, asked = (
        without(analysis.model.features(k)[judged], analysis.settings.skipped(k)),
        drawn(np.arange(len(judged)), ASKED),
    )
    near = nearest(features, features[asked], analysis.settings.distance, 2, progress)[0]
    right = int((codes[np.where(near[:, 0] == asked, near[:, 1], near[:, 0])] == codes[asked]).sum())
    chance = float(np.square(np.bincount(codes) / len(codes)).sum())
    if wilson(right, len(asked), 1.645)[1] >= chance + SEPARATED * (1 - chance):
        return ""
    return (
        f"The classes do not separate well: at k = {analysis.text_of(k)}, {right / len(asked):.0%} of "
        f"{analysis.counted(len(asked))} are nearest to one of their own class ({chance:.0%} by chance)."
    )


def line_up(analysis: Analysis) -> float:
    """The median correlation of an image's coarse edges with those of its best match, or of the mean."""
    pictures = analysis.pictures
    some, step = drawn(np.arange(len(pictures)), LOOKED_AT), -(-max(pictures.shape[:2]) // 96)
    small = pictures.pixels[some if pictures.rows is None else pictures.rows[some], ::step, ::step]
    grey = shrunk(small.reshape(*small.shape[:3], -1).mean(axis=3), 32)
    fine, smooth = _unit(grey - blurred(grey, 1.5)), _unit(blurred(grey, 1) - blurred(grey, 2))
    # Noisy images of one scene are more like the mean of the others than like any one of them.
    with_mean = np.einsum("ij,ij->i", smooth, _unit(smooth.sum(axis=0) - smooth))
    return float(np.median(np.maximum((fine @ fine.T - 2 * np.eye(len(some))).max(axis=1), with_mean)))


def _unit(images: Array) -> Array:
    rows = images.reshape(len(images), -1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


TOOL = Tool(
    lambda analysis, view, progress: advice(analysis, progress),
    lambda analysis, view: (
        analysis.model,
        _rank(analysis),
        analysis.settings.skip,
        analysis.classes,
        analysis.settings.distance,
    ),
)
