"""Hints about confounds. A confound is an unwanted effect that explains one of the first axes.

Brightness and position are examples. If a setting removes the confound, the hint names that setting. This
module calls that setting the "remedy".
"""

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

CHECKED_AXIS_COUNT = 3  # Only this many leading axes are checked.
# A confound gets a hint only if it explains at least this share of an axis's variance.
MIN_EXPLAINED_SHARE = 0.55
# A remedy must remove most of the variation along the axis. It is suggested only if the share that remains is
# at most this value.
MAX_REMAINING_SHARE = 0.3
MIN_CHECKED_IMAGES = 12  # With fewer images than this, a chance correlation can look like a real confound.
MAX_CHECKED_IMAGES = 240
MAX_SIDE_PIXELS = 64  # The images are reduced to this size before they are checked.


# A column that is unrelated to the leading axes can get a hint by chance. The probability of such a false
# hint may be at most this value, counted over all the checked axes.
MAX_FALSE_HINT_RATE = 1e-3
MIN_DOMINANT_SHARE = 0.9  # A table's column dominates if it holds this share of the total variance.


@dataclass(frozen=True)
class ConfoundHint:
    axis: int
    # The cause is "brightness", "position" or a column's title. It is empty for a hint about the whole table.
    cause: str
    share: float  # The share of the variance that the cause explains (adjusted R²).
    # The switch in Settings that removes the confound. It is empty if the cause is a column, which no setting
    # removes.
    remedy: str
    text: str  # The sentence for the user, such as "PC1 mostly follows position."


def find_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """Return all hints, at most one for each axis."""
    data_hints = find_data_hints(analysis)
    return *data_hints, *(
        image_hint
        for image_hint in _image_hints(analysis)
        if image_hint.axis not in {hint.axis for hint in data_hints}
    )


def find_data_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """Return the hints that need no pass over the images. Every command includes them in its notes."""
    return _file_hints(analysis) if analysis.has_images else _table_hints(analysis)


def _file_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    """Return hints for axes that follow the width, height or format of the files."""
    scores = analysis.coordinates.points[:, :CHECKED_AXIS_COUNT]
    count = len(analysis)
    causes = {}
    for title, column in analysis.labels.columns.items():
        if column.origin == FROM_FILES and count >= MIN_CHECKED_IMAGES:
            column = column.take(analysis.rows)
            values = (
                np.eye(len(column.names))[column.codes] if column.numbers is None else column.numbers[:, None]
            )
            if np.ptp(values, axis=0).any():
                causes[title] = values
    hints: dict[int, ConfoundHint] = {}
    for title, values in causes.items():
        rank = max(1, int(np.ptp(values, axis=0).astype(bool).sum()) - (values.shape[1] > 1))
        for axis, share in enumerate(_adjusted_r_squared(values, scores - scores.mean(axis=0)).tolist()):
            if share < (hints[axis].share if axis in hints else MIN_EXPLAINED_SHARE):
                continue
            # SciPy is imported here because it is slow to import and seldom needed.
            from scipy.special import betainc

            unexplained = min(max((1 - share) * (count - 1 - rank) / (count - 1), 0), 1)
            could_be_chance = (
                betainc((count - 1 - rank) / 2, rank / 2, unexplained) * len(causes) * scores.shape[1]
                > MAX_FALSE_HINT_RATE
            )
            if not could_be_chance:
                measure = (
                    f"|r| = {np.sqrt(1 - unexplained):.2f}"
                    if values.shape[1] == 1
                    else f"R² = {1 - unexplained:.2f}"
                )
                cause = title.removesuffix(" (file)")
                text = f"{analysis.coordinates.name(axis)} follows the files' {cause} ({measure})."
                hints[axis] = ConfoundHint(axis, title, share, "", text)
    return tuple(hints[axis] for axis in sorted(hints))


def _table_hints(analysis: Analysis) -> tuple[ConfoundHint, ...]:
    settings, names = analysis.settings, analysis.dataset.feature_names
    if not analysis.has_originals or len(names) < 2:
        return ()
    # A column that holds nearly all the variance must have the largest loading on the first axis.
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
    """Return hints about brightness and position, at most one for each leading axis.

    A hint is left out if its remedy is already on or cannot be applied.
    """
    settings, samples = analysis.settings, analysis.images
    has_remedy = (
        analysis.has_images and analysis.has_originals and not (settings.normalize and settings.align)
    )
    if not has_remedy or not analysis.feature_kind.uses_prepared_images or len(samples) < MIN_CHECKED_IMAGES:
        return ()
    checked = subsample(np.arange(len(samples)), MAX_CHECKED_IMAGES)
    step = -(-max(samples.shape[:2]) // MAX_SIDE_PIXELS)
    rows = checked if samples.rows is None else samples.rows[checked]
    small = np.divide(samples.pixels[rows, ::step, ::step], full_scale(samples.pixels.dtype), dtype=float)
    inside = np.ones(small.shape[1:3], bool) if samples.mask is None else samples.mask[::step, ::step]
    scores = analysis.coordinates.points[checked, :CHECKED_AXIS_COUNT]
    scores = scores - scores.mean(axis=0)

    causes = []
    if not settings.normalize and inside.any():
        causes.append(
            (
                "brightness",
                "normalize",
                _brightness_shares(small[:, inside].reshape(len(checked), -1), scores),
            )
        )
    if not (settings.align or settings.object):
        causes.append(("position", "align", _position_shares(small, scores)))
    hints: dict[int, ConfoundHint] = {}
    for cause, remedy, shares in causes:
        remaining = (
            _share_left_after_remedy(remedy, small, inside, scores, settings)
            if shares.max() >= MIN_EXPLAINED_SHARE
            else shares
        )
        for axis, share in enumerate(shares.tolist()):
            if (
                share >= (hints[axis].share if axis in hints else MIN_EXPLAINED_SHARE)
                and remaining[axis] <= MAX_REMAINING_SHARE
            ):
                text = f"{analysis.coordinates.name(axis)} mostly follows {cause}."
                hints[axis] = ConfoundHint(axis, cause, share, remedy, text)
    return tuple(hints[axis] for axis in sorted(hints))


def _share_left_after_remedy(
    remedy: str, images: Array, inside: Array, scores: Array, settings: Settings
) -> Array:
    """Apply the remedy, and return the share of the images' variation that remains along each axis.

    The result has shape (c,).
    """
    with_remedy = prepare(
        images,
        None,
        Settings(normalize=settings.normalize or remedy == "normalize", align=remedy == "align"),
        valid=inside,
    )
    without_remedy = prepare(images, None, Settings(normalize=settings.normalize), valid=inside)
    after, before = (
        np.square(prepared.values(ALL).T @ scores).sum(axis=0) for prepared in (with_remedy, without_remedy)
    )
    if with_remedy.gain is not None and without_remedy.gain is None:
        # Normalising multiplies each image by a gain. Undo the gain, so that the variation with and without
        # the remedy is measured at the images' original contrast.
        after *= np.mean(with_remedy.gain**-2)
    return np.asarray(after / np.maximum(before, np.finfo(float).tiny))


def _brightness_shares(values: Array, scores: Array) -> Array:
    """Return the share of each axis's variance that brightness explains, shape (c,).

    `values` holds the pixel values (n, d), and `scores` holds the centred scores (n, c).
    """
    shares = _adjusted_r_squared(values.mean(axis=1, keepdims=True), scores)
    # A larger object on a dark background also raises the mean brightness, but normalising does not remove
    # that effect. An axis therefore counts only if it acts like a change of lighting. Such a change scales
    # the mean image or adds a constant to it.
    changes = values.T @ scores
    light = np.column_stack([values.mean(axis=0), np.ones(values.shape[1])])
    lit = light @ np.linalg.lstsq(light, changes)[0]
    return np.where(
        np.square(lit).sum(axis=0) >= MIN_EXPLAINED_SHARE * np.square(changes).sum(axis=0), shares, 0
    )


def _position_shares(images: Array, scores: Array) -> Array:
    """Return the share of each axis's variance that position explains, shape (c,).

    `images` has shape (n, H, W) or (n, H, W, 3), and `scores` holds the centred scores (n, c).
    """
    standardised = standardise_images(images)
    down, right = find_whole_pixel_shifts(standardised, standardised.mean(axis=0)).T
    # As an object shifts, its scores follow a curve and not a straight line. Later components therefore
    # depend on the squares of the shifts.
    return _adjusted_r_squared(np.column_stack([down, right, down**2, right**2, down * right]), scores)


def _adjusted_r_squared(causes: Array, scores: Array) -> Array:
    """Regress each axis's centred scores on the causes, and return the adjusted R² of each axis.

    The scores have shape (n, c), the causes have shape (n, p), and the result has shape (c,).
    """
    causes = causes - causes.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(causes, scores)
    residual = np.square(scores - causes @ weights).sum(axis=0)
    total = np.square(scores).sum(axis=0)
    unexplained = np.divide(residual, total, out=np.ones_like(total), where=total > 0)
    shares: Array = 1 - unexplained * (len(scores) - 1) / (len(scores) - 1 - rank)
    return shares


TOOL = Tool(
    lambda analysis, view, progress: find_hints(analysis),
    lambda analysis, view: (analysis.coordinates, analysis.labels),
    name="confounds",
)
