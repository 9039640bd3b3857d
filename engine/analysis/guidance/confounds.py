"""What the leading axes mostly follow that is seldom of interest, and the setting that removes it."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.tool import Tool
from engine.core.dataset import FROM_FILES, Array, full_scale
from engine.core.phrases import quote_text
from engine.features.alignment import find_whole_pixel_shifts, standardise_images
from engine.features.preparation import prepare
from engine.features.samples import ALL
from engine.methods.sampling import subsample
from engine.pipeline.result import Analysis
from engine.settings import Settings

CHECKED_AXIS_COUNT = 3
MIN_EXPLAINED_SHARE = 0.55
"""The share of an axis's variance that a cause must explain."""
MAX_REMAINING_SHARE = 0.3
"""The most of an axis that its remedy may leave."""
MIN_CHECKED_IMAGES, MAX_CHECKED_IMAGES = 12, 240
"""Images looked at. With fewer, chance explains as much as any cause."""
MAX_SIDE_PIXELS = 64
"""Images are thinned to at most this many pixels a side."""


MAX_FALSE_HINT_RATE = 1e-3
"""How likely it may be that unrelated columns follow any leading axis as closely."""
MIN_DOMINANT_SHARE = 0.9


@dataclass(frozen=True)
class ConfoundHint:
    axis: int
    cause: str  # "brightness", "position" or a column's title; empty if it is about the whole table
    share: float  # of the variance that the cause explains (adjusted R²)
    remedy: str  # the switch of Settings to turn on; empty if there is none, and the cause is a column
    text: str  # such as "PC1 mostly follows position."


def find_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    about_data = find_data_hints(analysis)
    return *about_data, *(
        one for one in _image_hints(analysis) if one.axis not in {hint.axis for hint in about_data}
    )


def find_data_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """Those that need no pixels, and so are among every command's notes."""
    return _file_hints(analysis) if analysis.has_images else _table_hints(analysis)


def _file_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """Axes that follow how the files were saved: their width, height or format."""
    scores, count = analysis.coordinates.points[:, :CHECKED_AXIS_COUNT], len(analysis)
    causes = {}
    for title, column in analysis.labels.columns.items():
        if column.origin == FROM_FILES and count >= MIN_CHECKED_IMAGES:
            column = column.take(analysis.rows)
            values = (
                np.eye(len(column.names))[column.codes] if column.numbers is None else column.numbers[:, None]
            )
            if np.ptp(values, axis=0).any():
                causes[title] = values
    found: dict[int, ConfoundHint] = {}
    for title, values in causes.items():
        rank = max(1, int(np.ptp(values, axis=0).astype(bool).sum()) - (values.shape[1] > 1))
        for axis, share in enumerate(_adjusted_r_squared(values, scores - scores.mean(axis=0)).tolist()):
            if share < (found[axis].share if axis in found else MIN_EXPLAINED_SHARE):
                continue
            from scipy.special import betainc  # slow to import, and seldom needed

            left = min(max((1 - share) * (count - 1 - rank) / (count - 1), 0), 1)
            likely = (
                betainc((count - 1 - rank) / 2, rank / 2, left) * len(causes) * scores.shape[1]
                > MAX_FALSE_HINT_RATE
            )
            if not likely:
                measure = f"|r| = {np.sqrt(1 - left):.2f}" if values.shape[1] == 1 else f"R² = {1 - left:.2f}"
                cause = title.removesuffix(" (file)")
                text = f"{analysis.coordinates.name(axis)} follows the files' {cause} ({measure})."
                found[axis] = ConfoundHint(axis, title, share, "", text)
    return tuple(found[axis] for axis in sorted(found))


def _table_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    settings, names = analysis.settings, analysis.dataset.feature_names
    if not analysis.has_originals or len(names) < 2:
        return ()
    # Only a column that leads the first axis can hold nearly all the variance.
    leader = int(np.abs(analysis.model.axes[0]).argmax())
    share = float(
        analysis.inputs.values(slice(None), slice(leader, leader + 1)).var(ddof=1)
        / analysis.model.spectrum.total
    )
    if settings.scale or share < (MIN_DOMINANT_SHARE if len(names) > 2 else 0.99):
        return ()
    shown = f"{share:.0%}" if share < 0.995 else "over 99%"
    return (
        ConfoundHint(
            0, "", share, "scale", f"The column {quote_text(names[leader])} holds {shown} of the variance."
        ),
    )


def _image_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """At most one for each leading axis, and none whose remedy is on or cannot be applied."""
    settings, samples = analysis.settings, analysis.images
    curable = analysis.has_images and analysis.has_originals and not (settings.normalize and settings.align)
    if not curable or not analysis.feature_kind.uses_prepared_images or len(samples) < MIN_CHECKED_IMAGES:
        return ()
    some = subsample(np.arange(len(samples)), MAX_CHECKED_IMAGES)
    step = -(-max(samples.shape[:2]) // MAX_SIDE_PIXELS)
    rows = some if samples.rows is None else samples.rows[some]
    small = np.divide(samples.pixels[rows, ::step, ::step], full_scale(samples.pixels.dtype), dtype=float)
    inside = np.ones(small.shape[1:3], bool) if samples.mask is None else samples.mask[::step, ::step]
    scores = analysis.coordinates.points[some, :CHECKED_AXIS_COUNT]
    scores = scores - scores.mean(axis=0)

    causes = []
    if not settings.normalize and inside.any():
        causes.append(
            ("brightness", "normalize", _brightness_shares(small[:, inside].reshape(len(some), -1), scores))
        )
    if not (settings.align or settings.object):
        causes.append(("position", "align", _position_shares(small, scores)))
    found: dict[int, ConfoundHint] = {}
    for cause, remedy, shares in causes:
        left = (
            _share_left_after_remedy(remedy, small, inside, scores, settings)
            if shares.max() >= MIN_EXPLAINED_SHARE
            else shares
        )
        for axis, share in enumerate(shares.tolist()):
            if (
                share >= (found[axis].share if axis in found else MIN_EXPLAINED_SHARE)
                and left[axis] <= MAX_REMAINING_SHARE
            ):
                text = f"{analysis.coordinates.name(axis)} mostly follows {cause}."
                found[axis] = ConfoundHint(axis, cause, share, remedy, text)
    return tuple(found[axis] for axis in sorted(found))


def _share_left_after_remedy(
    remedy: str, pictures: Array, inside: Array, scores: Array, settings: Settings
) -> Array:
    """(c,) the share of the pictures' change along each axis that the remedy leaves."""
    tried = prepare(
        pictures,
        None,
        Settings(normalize=settings.normalize or remedy == "normalize", align=remedy == "align"),
        valid=inside,
    )
    now = prepare(pictures, None, Settings(normalize=settings.normalize), valid=inside)
    after, before = (np.square(one.values(ALL).T @ scores).sum(axis=0) for one in (tried, now))
    if tried.gain is not None and now.gain is None:
        after *= np.mean(tried.gain**-2)  # back to the pictures' own contrast
    return np.asarray(after / np.maximum(before, np.finfo(float).tiny))


def _brightness_shares(values: Array, scores: Array) -> Array:
    """(c,) how far each of the centred scores (n, c) follows the brightness of the pixel values (n, d)."""
    shares = _adjusted_r_squared(values.mean(axis=1, keepdims=True), scores)
    # A larger shape on a dark ground also raises the mean, and normalising is no remedy for that. Light
    # changes the whole picture one way: it scales the mean image or adds to it.
    changes, light = values.T @ scores, np.column_stack([values.mean(axis=0), np.ones(values.shape[1])])
    lit = light @ np.linalg.lstsq(light, changes)[0]
    return np.where(
        np.square(lit).sum(axis=0) >= MIN_EXPLAINED_SHARE * np.square(changes).sum(axis=0), shares, 0
    )


def _position_shares(pictures: Array, scores: Array) -> Array:
    """(c,) how far each of the centred scores (n, c) follows the position in the pictures (n, H, W[, 3])."""
    images = standardise_images(pictures)
    down, across = find_whole_pixel_shifts(images, images.mean(axis=0)).T
    # A moving shape traces a curve through the components, so the later ones follow the squares.
    return _adjusted_r_squared(np.column_stack([down, across, down**2, across**2, down * across]), scores)


def _adjusted_r_squared(causes: Array, scores: Array) -> Array:
    """(c,) the adjusted R² of a regression of centred scores (n, c) on causes (n, p)."""
    causes = causes - causes.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(causes, scores)
    left, total = np.square(scores - causes @ weights).sum(axis=0), np.square(scores).sum(axis=0)
    unexplained = np.divide(left, total, out=np.ones_like(total), where=total > 0)
    shares: Array = 1 - unexplained * (len(scores) - 1) / (len(scores) - 1 - rank)
    return shares


TOOL = Tool(
    lambda analysis, view, progress: find_hints(analysis),
    lambda analysis, view: (analysis.coordinates, analysis.labels),
    name="confounds",
)
