"""Measures an object's centre, size and angle, and decides which of its two ends is the front."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from engine.core.dataset import Array
from engine.features.objects.segmentation import ObjectOutline
from engine.features.warping import map_onto_box

RINGS = 12  # An object is sampled on a polar grid, which has this many rings (circles).
SPOKES = 120  # The polar grid has this many spokes (directions from the centre).
OUTER_RING_RADIUS = 1.3  # The radius of the polar grid is this many times the object's size.
# An object counts as round if its length divided by its width is below this. It then has no clear axis.
MAX_ROUND_ELONGATION = 1.12
# When two objects are compared, their shapes have a weight of 1, and their brightness has this weight. It is
# large enough that the brightness shows which end is the front if the shape is symmetric.
SHADE_WEIGHT = 0.3
# The image's border may cut off part of an object. The direction from the object's centre to that cut has
# this weight when two objects are compared.
BORDER_CONTACT_WEIGHT = 1.0
MEAN_SHAPE_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Moments:
    """The measurements of one object, in the pixels of the original image."""

    centre: Array  # The x and y of the centroid, shape (2,).
    size: float  # The square root of the object's area.
    # The angle of the longest axis, in radians from x towards y. It may point to the object's front or back.
    angle: float
    is_round: bool
    # How far the object extends in each direction, as a multiple of its size, shape (SPOKES,). The first
    # direction is the x axis.
    extents: Array
    # The object's form and brightness, sampled on the polar grid. The array's shape is (RINGS + 1, SPOKES).
    # The first spoke points along `angle`.
    rings: Array


def measure_moments(outline: ObjectOutline) -> Moments:
    """Measure an object's centre, size and angle, and sample it on the polar grid."""
    to_source = map_onto_box(outline.box, outline.inside.shape[::-1])
    steps = np.diag(to_source)[:2]
    corner = to_source[:2, 2]
    points = (np.argwhere(outline.inside)[:, ::-1] + 0.5) * steps + corner
    centre = points.mean(axis=0)
    size = float(np.sqrt(len(points) * steps.prod()))
    variances, axes = np.linalg.eigh(np.cov(points.T, bias=True) + np.diag(steps**2) / 12)
    angle = float((np.arctan2(axes[1, 1], axes[0, 1]) + np.pi / 2) % np.pi - np.pi / 2)

    spoke_angles = np.arange(SPOKES) * 2 * np.pi / SPOKES
    edge = np.argwhere(outline.inside & ~ndimage.binary_erosion(outline.inside))[:, ::-1]
    extents = (((edge + 0.5) * steps + corner - centre) @ [np.cos(spoke_angles), np.sin(spoke_angles)]).max(
        axis=0
    )
    radii = (np.arange(RINGS)[:, None] + 0.5) * OUTER_RING_RADIUS / RINGS * size
    x = centre[0] + radii * np.cos(spoke_angles + angle)
    y = centre[1] + radii * np.sin(spoke_angles + angle)
    blur = size / steps.mean() / 30
    margin = int(3 * blur) + 1
    image = ndimage.gaussian_filter(np.pad(outline.inside + SHADE_WEIGHT * outline.shade, margin), blur)
    coordinates = np.array([(y - corner[1]) / steps[1], (x - corner[0]) / steps[0]]) - 0.5 + margin
    rings = ndimage.map_coordinates(image, coordinates, order=1) * np.sqrt(radii / size)
    # The image's border may cut the object, for example at a wrist or a stalk. An extra ring records the
    # direction of that cut.
    contact_direction = (
        np.zeros(2)
        if outline.border_contact is None
        else np.clip((outline.border_contact - centre) / size, -0.5, 0.5)
    )
    rings = np.vstack(
        [
            rings,
            BORDER_CONTACT_WEIGHT
            * contact_direction
            @ [np.cos(spoke_angles + angle), np.sin(spoke_angles + angle)],
        ]
    )
    elongation = np.sqrt(variances[1] / variances[0])
    return Moments(
        centre,
        size,
        angle,
        bool(elongation < MAX_ROUND_ELONGATION),
        (extents + steps.max()) / size,
        rings.astype(np.float32),
    )


def fit_mean_rings(objects: list[Moments]) -> Array:
    """Rotate the objects until they match each other, and return the mean object on the polar grid.

    The mean object faces the way that most of the objects face in their original images.
    """
    objects = objects[:: 1 + len(objects) // 1000]
    rings = np.array([moments.rings for moments in objects])
    # Rotate each object by 180°, and subtract the result from the original. These differences are similar for
    # all objects, except that their sign depends on which way the object faces. The leading eigenvector gives
    # those signs.
    asymmetry = (rings - np.roll(rings, SPOKES // 2, axis=2)).reshape(len(rings), -1)
    signs = np.linalg.eigh(asymmetry @ asymmetry.T)[1][:, -1]
    steps = np.where(signs < 0, SPOKES // 2, 0)
    if (
        np.mean([moments.is_round for moments in objects]) > 0.5
    ):  # The mean of round objects would be a disc, so the first object is the starting template.
        steps = (
            np.array([_find_best_rotation(moments, rings[0])[0] for moments in objects]).round().astype(int)
        )
    for _ in range(MEAN_SHAPE_ROUNDS):
        mean = np.mean(
            [np.roll(object_rings, -step, axis=1) for object_rings, step in zip(rings, steps, strict=True)],
            axis=0,
        )
        steps = np.array([_find_best_rotation(moments, mean)[0] for moments in objects]).round().astype(int)
    angles = np.array([moments.angle for moments in objects]) + steps * 2 * np.pi / SPOKES
    half_turn = SPOKES // 2 if np.cos(angles).sum() < 0 else 0
    return np.asarray(np.roll(mean, half_turn, axis=1), np.float32)


def find_best_angle(moments: Moments, mean: Array) -> tuple[float, float]:
    """Return the angle at which the object best matches the mean object, and the mismatch at that angle.

    `mean` comes from `fit_mean_rings`. The mismatch is the norm of the difference, divided by the norm of
    `mean`.
    """
    step, correlation = _find_best_rotation(moments, mean)
    mismatch = np.square(moments.rings).sum() + np.square(mean).sum() - 2 * correlation
    return moments.angle + step * 2 * np.pi / SPOKES, float(np.sqrt(max(mismatch, 0) / np.square(mean).sum()))


def _find_best_rotation(moments: Moments, mean: Array) -> tuple[float, float]:
    """Return the rotation that best aligns the object with the mean object, and the resulting correlation.

    The rotation is given in steps of 360° / SPOKES. An elongated object is rotated by either 0° or 180°. A
    round object can be rotated by any angle.
    """
    correlation = np.fft.irfft((np.fft.rfft(moments.rings) * np.fft.rfft(mean).conj()).sum(axis=0), SPOKES)
    if not moments.is_round:
        best = SPOKES // 2 if correlation[SPOKES // 2] > correlation[0] * (1 + 1e-6) else 0
        return best, float(correlation[best])
    best = int(correlation.argmax())
    before, peak, after = correlation[[best - 1, best, (best + 1) % SPOKES]]
    return best + float((before - after) / min(2 * (before - 2 * peak + after), -1e-9)), float(peak)
