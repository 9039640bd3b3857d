"""An object's centre, size and angle, and which of its ends is which."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from engine.core.dataset import Array
from engine.features.objects.segmentation import ObjectOutline
from engine.features.warping import map_onto_box

RINGS, SPOKES = 12, 120
OUTER_RING_RADIUS = 1.3  # of the rings, in units of the object's size
MAX_ROUND_ELONGATION = 1.12
"""An object whose length is less than this times its width has no axis to speak of."""
SHADE_WEIGHT = 0.3  # how much the brightness counts beside the shape: enough to decide for a symmetric one
BORDER_CONTACT_WEIGHT = 1.0
MEAN_SHAPE_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Moments:
    """In the source's pixels."""

    centre: Array  # (2,) x and y
    size: float  # the square root of the area
    angle: float  # of the longest axis, in radians from x towards y; it may be the opposite
    is_round: bool
    extents: Array  # (SPOKES,) how far it extends in each direction from that of x, relative to its size
    rings: Array  # (RINGS + 1, SPOKES) the shape and shade around the centre, starting at `angle`


def measure_moments(outline: ObjectOutline) -> Moments:
    to_source = map_onto_box(outline.box, outline.inside.shape[::-1])
    steps, corner = np.diag(to_source)[:2], to_source[:2, 2]
    points = (np.argwhere(outline.inside)[:, ::-1] + 0.5) * steps + corner
    centre, size = points.mean(axis=0), float(np.sqrt(len(points) * steps.prod()))
    variances, axes = np.linalg.eigh(np.cov(points.T, bias=True) + np.diag(steps**2) / 12)
    angle = float((np.arctan2(axes[1, 1], axes[0, 1]) + np.pi / 2) % np.pi - np.pi / 2)

    turns = np.arange(SPOKES) * 2 * np.pi / SPOKES
    edge = np.argwhere(outline.inside & ~ndimage.binary_erosion(outline.inside))[:, ::-1]
    reach = (((edge + 0.5) * steps + corner - centre) @ [np.cos(turns), np.sin(turns)]).max(axis=0)
    radii = (np.arange(RINGS)[:, None] + 0.5) * OUTER_RING_RADIUS / RINGS * size
    x, y = centre[0] + radii * np.cos(turns + angle), centre[1] + radii * np.sin(turns + angle)
    blur = size / steps.mean() / 30
    margin = int(3 * blur) + 1
    picture = ndimage.gaussian_filter(np.pad(outline.inside + SHADE_WEIGHT * outline.shade, margin), blur)
    places = np.array([(y - corner[1]) / steps[1], (x - corner[0]) / steps[0]]) - 0.5 + margin
    rings = ndimage.map_coordinates(picture, places, order=1) * np.sqrt(radii / size)
    # The last ring points to where the picture's edge cuts the object: the end of a wrist or a stalk.
    towards = (
        np.zeros(2)
        if outline.border_contact is None
        else np.clip((outline.border_contact - centre) / size, -0.5, 0.5)
    )
    rings = np.vstack(
        [rings, BORDER_CONTACT_WEIGHT * towards @ [np.cos(turns + angle), np.sin(turns + angle)]]
    )
    elongation = np.sqrt(variances[1] / variances[0])
    return Moments(
        centre,
        size,
        angle,
        bool(elongation < MAX_ROUND_ELONGATION),
        (reach + steps.max()) / size,
        rings.astype(np.float32),
    )


def fit_mean_rings(objects: list[Moments]) -> Array:
    """The mean of the objects' rings once their ends agree, the way round that most of them lie."""
    objects = objects[:: 1 + len(objects) // 1000]
    rings = np.array([one.rings for one in objects])
    # What changes when an object is turned about is, for all of them, much the same but for its sign.
    odd = (rings - np.roll(rings, SPOKES // 2, axis=2)).reshape(len(rings), -1)
    signs = np.linalg.eigh(odd @ odd.T)[1][:, -1]
    steps = np.where(signs < 0, SPOKES // 2, 0)
    if (
        np.mean([one.is_round for one in objects]) > 0.5
    ):  # their mean would be a disc, so begin with one of them
        steps = np.array([_find_best_rotation(one, rings[0])[0] for one in objects]).round().astype(int)
    for _ in range(MEAN_SHAPE_ROUNDS):
        mean = np.mean([np.roll(own, -step, axis=1) for own, step in zip(rings, steps, strict=True)], axis=0)
        steps = np.array([_find_best_rotation(one, mean)[0] for one in objects]).round().astype(int)
    angles = np.array([one.angle for one in objects]) + steps * 2 * np.pi / SPOKES
    return np.asarray(np.roll(mean, SPOKES // 2 * (np.cos(angles).sum() < 0), axis=1), np.float32)


def find_best_angle(one: Moments, mean: Array) -> tuple[float, float]:
    """The angle at which the object is most like the mean, and how unlike it is there."""
    step, likeness = _find_best_rotation(one, mean)
    unlike = np.square(one.rings).sum() + np.square(mean).sum() - 2 * likeness
    return one.angle + step * 2 * np.pi / SPOKES, float(np.sqrt(max(unlike, 0) / np.square(mean).sum()))


def _find_best_rotation(one: Moments, mean: Array) -> tuple[float, float]:
    """In spokes: none or half a turn, or any for a round object. Also the likeness there."""
    likeness = np.fft.irfft((np.fft.rfft(one.rings) * np.fft.rfft(mean).conj()).sum(axis=0), SPOKES)
    if not one.is_round:
        best = SPOKES // 2 * int(likeness[SPOKES // 2] > likeness[0] * (1 + 1e-6))
        return best, float(likeness[best])
    best = int(likeness.argmax())
    before, at, after = likeness[[best - 1, best, (best + 1) % SPOKES]]
    return best + float((before - after) / min(2 * (before - 2 * at + after), -1e-9)), float(at)
