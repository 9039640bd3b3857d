"""Which leading axes mostly follow the images' brightness or position, and the setting that removes it."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.tool import Tool
from engine.core.dataset import Array, full_scale
from engine.features.prepare import best_shifts, standardised
from engine.pipeline.result import Analysis

LEADING = 3
MOSTLY = 0.55
"""The share of an axis's variance that a cause must explain."""
FEWEST, MOST = 12, 240
"""Images looked at. With fewer, chance explains as much as any cause."""
SIDE = 64
"""Images are thinned to at most this many pixels a side."""


@dataclass(frozen=True)
class Hint:
    axis: int
    cause: str  # "brightness" or "position"
    share: float  # of the axis's variance that the cause explains (adjusted R²)
    remedy: str  # the field of Settings to turn on: "normalize" or "align"
    text: str  # such as "PC1 mostly follows position."


def hints(analysis: Analysis) -> tuple[Hint, ...]:
    """At most one for each leading axis, and none whose remedy is on or cannot be applied."""
    settings, samples = analysis.settings, analysis.pictures
    curable = analysis.has_pictures and analysis.has_originals and not (settings.normalize and settings.align)
    if not curable or len(samples) < FEWEST:
        return ()
    some = np.sort(np.random.default_rng(0).permutation(len(samples))[:MOST])
    step = -(-max(samples.shape[:2]) // SIDE)
    rows = some if samples.rows is None else samples.rows[some]
    small = np.divide(samples.pixels[rows, ::step, ::step], full_scale(samples.pixels.dtype), dtype=float)
    inside = np.ones(small.shape[1:3], bool) if samples.mask is None else samples.mask[::step, ::step]
    scores = analysis.coordinates.points[some, :LEADING]
    scores = scores - scores.mean(axis=0)

    causes = []
    if not settings.normalize and inside.any():
        causes.append(
            ("brightness", "normalize", _brightness(small[:, inside].reshape(len(some), -1), scores))
        )
    if not settings.align:
        causes.append(("position", "align", _position(small, scores)))
    found: dict[int, Hint] = {}
    for cause, remedy, shares in causes:
        for axis, share in enumerate(shares.tolist()):
            if share >= (found[axis].share if axis in found else MOSTLY):
                text = f"{analysis.coordinates.name(axis)} mostly follows {cause}."
                found[axis] = Hint(axis, cause, share, remedy, text)
    return tuple(found[axis] for axis in sorted(found))


def _brightness(values: Array, scores: Array) -> Array:
    """(c,) how far each of the centred scores (n, c) follows the brightness of the pixel values (n, d)."""
    shares = _explained(values.mean(axis=1, keepdims=True), scores)
    # A larger shape on a dark ground also raises the mean, and normalising is no remedy for that. Light
    # changes the whole picture one way: it scales the mean image or adds to it.
    changes, light = values.T @ scores, np.column_stack([values.mean(axis=0), np.ones(values.shape[1])])
    lit = light @ np.linalg.lstsq(light, changes)[0]
    return np.where(np.square(lit).sum(axis=0) >= MOSTLY * np.square(changes).sum(axis=0), shares, 0)


def _position(pictures: Array, scores: Array) -> Array:
    """(c,) how far each of the centred scores (n, c) follows the position in the pictures (n, H, W[, 3])."""
    images = standardised(pictures)
    down, across = best_shifts(images, images.mean(axis=0)).T
    # A moving shape traces a curve through the components, so the later ones follow the squares.
    return _explained(np.column_stack([down, across, down**2, across**2, down * across]), scores)


def _explained(causes: Array, scores: Array) -> Array:
    """(c,) the adjusted R² of a regression of centred scores (n, c) on causes (n, p)."""
    causes = causes - causes.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(causes, scores)
    left, total = np.square(scores - causes @ weights).sum(axis=0), np.square(scores).sum(axis=0)
    unexplained = np.divide(left, total, out=np.ones_like(total), where=total > 0)
    shares: Array = 1 - unexplained * (len(scores) - 1) / (len(scores) - 1 - rank)
    return shares


TOOL = Tool(lambda analysis, view, progress: hints(analysis), lambda analysis, view: (analysis.coordinates,))
