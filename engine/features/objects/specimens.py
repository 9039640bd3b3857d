"""The objects of a whole data set.

Each is posed: centred, rotated and scaled in an image of the working size.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from engine.core.dataset import FROM_OBJECTS, Array, Box, Column, Dataset, LoadOriginal, full_scale
from engine.core.memory import allocate
from engine.core.parallel import parallel_map
from engine.core.progress import Progress
from engine.errors import InputError
from engine.features.warping import channels_to_grey, required_size, to_float_pixels, warp_image
from engine.settings import Settings
from engine.sources.images.resize import round_to_dtype
from engine.sources.originals import get_original_sizes, get_originals

if TYPE_CHECKING:
    from engine.features.objects.pose import Moments

SIZE_COLUMN = "object size"
ANGLE_COLUMN = "object angle"
# These are the reasons why an outline may be wrong. `DOUBT_HELP` explains each of them to the user.
DOUBTS = ("another object", "faint edge", "at the edge", "odd size", "odd shape", "too long")
DOUBT_HELP = (
    "Something else in the picture is nearly as large.",
    "A slightly other threshold gives another outline.",
    "It touches the edge of the picture, and may be cut off.",
    "It is far larger or smaller than the others.",
    "Its shape is far from the mean of the others.",
    "It is so much longer than the others that its ends are cut off.",
)
# These codes say how an outline was found. Saved analyses store them. Transparency counts as a mask.
UNKNOWN_METHOD = 0
BY_CONTRAST = 1
FROM_MASK = 2
# To leave a margin, the posed image is at least this many times as wide and as high as the objects.
FRAME_MARGIN_FACTOR = 1.04
# An object is ignored as dust if its size is below this share of the median object size, and also below a
# tenth of its image's size.
MAX_DUST_SIZE_RATIO = 1 / 6


@dataclass(frozen=True, eq=False)
class ReferencePose:
    """The scale, orientation and background that were chosen for a set.

    New images are posed to match them.
    """

    # Every object is scaled to this size in the posed image, in pixels. An object's size is the square root
    # of its area. With the setting `keep_size`, this is instead the zoom factor for all original images.
    scale: float
    size: float  # The median size of the objects.
    rings: Array  # The mean object on a polar grid. See `pose.fit_mean_rings`.
    background: Array  # The median background colour, in the data set's channels, shape (C,).


@dataclass(frozen=True, eq=False)
class Specimens:
    """The posed objects of a data set with M rows. An image without an object has an object size of 0."""

    reference_pose: ReferencePose
    own: Array  # The width and height of each original image, shape (M, 2).
    poses: Array  # Each object's x, y and size in original pixels, and its angle in radians, shape (M, 4).
    maps: Array  # The affine matrix from each posed image to its original image, shape (M, 3, 3).
    # A score for each reason in `DOUBTS`, shape (M, len(DOUBTS)). The user should check an outline that
    # scores 1 or more.
    doubts: Array
    silhouettes: Array  # How much of each posed pixel the object covers, from 0 to 255, shape (M, H, W).
    pixels: Array  # The posed objects on the background colour of the `ReferencePose`, shape (M, H, W[, C]).
    # The code for how each outline was found, such as `FROM_MASK`, shape (M,). A saved analysis may lack it.
    outlined_by: Array | None = None

    @property
    def has_object(self) -> Array:
        return np.asarray(self.poses[:, 2] > 0)

    @property
    def columns(self) -> dict[str, Column]:
        # The angle is anticlockwise on the screen.
        degrees = (180 - np.degrees(self.poses[:, 3])) % 360 - 180
        return {
            title: Column.from_numbers(np.where(self.has_object, values.round(2) + 0.0, np.nan), FROM_OBJECTS)
            for title, values in ((SIZE_COLUMN, self.poses[:, 2]), (ANGLE_COLUMN, degrees))
        }


@dataclass(frozen=True, eq=False)
class _TracedObject:
    """A compact form of one outline, with its measurements."""

    bits: Array  # The object's mask, packed into bits along each row.
    width: int
    box: Box
    background: Array
    doubts: tuple[float, float, bool]
    is_from_mask: bool
    moments: Moments


def find_specimens(
    dataset: Dataset, settings: Settings, progress: Progress, reference_pose: ReferencePose | None = None
) -> Specimens:
    """Find, pose and cut out the object of every image. Pass a `reference_pose` to match an earlier set."""
    if dataset.is_table:
        raise InputError("Objects are found in images, and this is a table. Turn that off.")
    specimens = outline_and_pose(dataset, settings, progress, reference_pose, np.arange(len(dataset.files)))
    if not specimens.has_object.any():
        raise _too_few_objects_error(dataset, "none")
    return cut_out_objects(specimens, dataset, settings, progress)


def _too_few_objects_error(dataset: Dataset, how_many: str) -> InputError:
    return InputError(
        f"An object was found in {how_many} of the images of {dataset.name}. "
        "It must stand out from a fairly plain background, or have a mask."
    )


def outline_and_pose(
    dataset: Dataset,
    settings: Settings,
    progress: Progress,
    reference_pose: ReferencePose | None,
    rows: Array,
) -> Specimens:
    """Find the position, size and angle of each listed image's object.

    The result has no pixels until `cut_out_objects` adds them.

    If a `reference_pose` is given, each image is posed independently of the others.
    """
    from engine.features.objects import pose

    original_sizes = get_original_sizes(dataset)
    count = len(dataset.files)
    canvas = np.array(dataset.shape[1::-1])
    traced = _trace_objects(dataset, rows, original_sizes, settings, progress)
    median_size = (
        reference_pose.size
        if reference_pose
        else np.median([item.moments.size for item in traced.values()] or [1])
    )
    traced = {
        row: item
        for row, item in traced.items()
        if item.is_from_mask
        or item.moments.size
        >= min(MAX_DUST_SIZE_RATIO * median_size, 0.1 * np.sqrt(original_sizes[row].prod()))
    }
    if reference_pose is None and len(traced) < 2:
        raise _too_few_objects_error(dataset, "only one" if traced else "none")
    poses = np.zeros((count, 4))
    maps = np.tile(np.eye(3), (count, 1, 1))
    doubts = np.zeros((count, len(DOUBTS)))
    silhouettes = allocate((count, *dataset.shape[:2]), np.uint8)
    silhouettes[...] = 0
    outlined_by = np.full(count, UNKNOWN_METHOD, np.uint8)
    outlined_by[list(traced)] = [FROM_MASK if item.is_from_mask else BY_CONTRAST for item in traced.values()]
    if reference_pose and not traced:
        return Specimens(
            reference_pose, original_sizes, poses, maps, doubts, silhouettes, np.empty(0), outlined_by
        )
    rows = np.array(list(traced))
    objects = [item.moments for item in traced.values()]
    rings = reference_pose.rings if reference_pose else pose.fit_mean_rings(objects)
    mismatches = np.zeros(len(rows))
    for index, (row, item) in enumerate(zip(rows, objects, strict=True)):
        progress("Turning the objects", index, len(rows))
        angle, mismatches[index] = pose.find_best_angle(item, rings)
        poses[row] = *item.centre, item.size, angle

    # Rotate each object so that its longest axis lies along the longer side of the posed image.
    target_angle = np.pi / 2 if canvas[1] > canvas[0] else 0.0
    rotations = np.zeros(len(rows)) if settings.keep_angle else poses[rows, 3] - target_angle
    spokes = (
        np.rint(rotations[:, None] / (2 * np.pi) * pose.SPOKES).astype(int) + np.arange(4) * pose.SPOKES // 4
    )
    extents = np.take_along_axis(np.array([item.extents for item in objects]), spokes % pose.SPOKES, 1)
    units = np.ones(len(rows)) if settings.keep_size else poses[rows, 2]
    frame_shares = (2 * extents * (poses[rows, 2] / units)[:, None] / np.tile(canvas, 2)).max(axis=1)
    if reference_pose is None:
        # A single wrong, very long outline must not shrink all the other objects.
        frame_share = min(
            frame_shares.max(), (3 if settings.keep_size else 1.5) * np.quantile(frame_shares, 0.9)
        )
        backgrounds = [
            _match_channels(item.background[None, None], dataset)[0, 0] for item in traced.values()
        ]
        # The scale and the background are rounded to coarse steps. Adding a few images then usually leaves
        # the other posed images unchanged, so their cached embeddings stay valid.
        scale = 2 ** (np.floor(-8 * np.log2(FRAME_MARGIN_FACTOR * frame_share)) / 8)
        background = np.median(backgrounds, axis=0).astype(float)
        background = np.rint(background * 51) / 51 if dataset.pixels.itemsize == 1 else background
        reference_pose = ReferencePose(float(scale), float(median_size), rings, background)

    cos, sin = np.array([np.cos(rotations), np.sin(rotations)]) * units / reference_pose.scale
    maps[rows, :2, :2] = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    maps[rows, :2, 2] = poses[rows, :2] - maps[rows, :2, :2] @ (canvas / 2)
    doubts[rows] = _score_doubts(list(traced.values()), mismatches, frame_shares * reference_pose.scale)

    def draw_silhouette(row: int) -> None:
        item = traced[row]
        inside = np.pad(np.unpackbits(item.bits, axis=1, count=item.width), 2).astype(np.float32)
        steps = 2 * np.subtract(item.box[2:], item.box[:2]) / (item.width, len(item.bits))
        box = item.box[0] - steps[0], item.box[1] - steps[1], item.box[2] + steps[0], item.box[3] + steps[1]
        cover = warp_image(inside[..., None], box, maps[row], (canvas[0], canvas[1]))
        silhouettes[row] = round_to_dtype(255 * cover[..., 0], silhouettes.dtype)

    with parallel_map() as each:
        for done, _ in enumerate(each(draw_silhouette, traced)):
            progress("Drawing the silhouettes", done, len(traced))
    return Specimens(
        reference_pose, original_sizes, poses, maps, doubts, silhouettes, np.empty(0), outlined_by
    )


def _trace_objects(
    dataset: Dataset, rows: Array, original_sizes: Array, settings: Settings, progress: Progress
) -> dict[int, _TracedObject]:
    from engine.features.objects.pose import measure_moments
    from engine.features.objects.segmentation import find_outline

    def trace(job: tuple[LoadOriginal, Array]) -> _TracedObject | None:
        if (item := find_outline(*job, settings.object_threshold)) is None:
            return None
        bits = np.packbits(item.inside, axis=1)
        doubts = (item.second_area_ratio, item.threshold_sensitivity, item.border_contact is not None)
        return _TracedObject(
            bits,
            item.inside.shape[1],
            item.box,
            item.background,
            doubts,
            item.is_from_mask,
            measure_moments(item),
        )

    traced = {}
    loaders = get_originals(dataset, settings.fit).loaders(rows)
    with parallel_map() as each:
        for done, item in enumerate(each(trace, zip(loaders, original_sizes[rows], strict=True))):
            progress("Finding the objects", done, len(rows))
            if item:
                traced[int(rows[done])] = item
    return traced


def _score_doubts(traced: list[_TracedObject], mismatches: Array, fullness: Array) -> Array:
    """Return the scores (n, len(DOUBTS)). Each is scaled so that 1 or more means a doubtful outline."""

    def robust_excess(values: Array, min_limit: float) -> Array:
        deviations = values - np.median(values)
        return np.asarray(deviations / max(4 * 1.4826 * float(np.median(np.abs(deviations))), min_limit))

    second_area_ratio, sensitivity, touches_border = np.array([item.doubts for item in traced], float).T
    sizes = np.log([item.moments.size for item in traced])
    # Touching the border is normal if most objects do so. For example, a hand's wrist always crosses it.
    edge = 1.2 * touches_border if touches_border.mean() < 0.5 else np.zeros_like(touches_border)
    scores = (
        second_area_ratio / 0.25,
        sensitivity / 0.2,
        edge,
        np.abs(robust_excess(sizes, 0.5)),
        robust_excess(mismatches, 0.1),
    )
    return np.column_stack([*scores, np.where(fullness > 1, 1 + fullness, 0)]).clip(0)


def _match_channels(values: Array, dataset: Dataset) -> Array:
    """Convert an image (h, w, C) to the number of channels that the data set has."""
    if len(dataset.shape) == 2:
        return channels_to_grey(values, not dataset.stats.band_count) if values.shape[2] > 1 else values
    return np.broadcast_to(values, (*values.shape[:2], dataset.shape[2]))


def render_posed_object(
    specimens: Specimens, row: int, load: LoadOriginal, dataset: Dataset, matrix: Array, size: tuple[int, int]
) -> Array:
    """Return the pixel values (h, w, C) of one posed object, drawn on the set's common background colour.

    `matrix` maps the result's coordinates to the posed image's. `size` is the result's width and height.
    """
    to_source = specimens.maps[row] @ matrix
    background = specimens.reference_pose.background.astype(np.float32)
    original = load(required_size(to_source, specimens.own[row]))
    height, width = dataset.shape[:2]
    values = warp_image(
        _match_channels(to_float_pixels(original), dataset), original.box, to_source, size, background
    )
    silhouette = specimens.silhouettes[row, ..., None] / np.float32(255)
    return np.asarray(
        background + (values - background) * warp_image(silhouette, (0, 0, width, height), matrix, size)
    )


def cut_out_objects(
    specimens: Specimens, dataset: Dataset, settings: Settings, progress: Progress
) -> Specimens:
    """Return the specimens with the pixels of the posed objects filled in."""
    pixels = allocate(dataset.pixels.shape, dataset.pixels.dtype)
    rows = np.flatnonzero(specimens.has_object)
    pixels[...] = 0

    def fill(job: tuple[int, LoadOriginal]) -> None:
        values = render_posed_object(
            specimens, *job, dataset, np.eye(3), (dataset.shape[1], dataset.shape[0])
        )
        pixels[job[0]] = round_to_dtype(values * full_scale(pixels.dtype), pixels.dtype).reshape(
            dataset.shape
        )

    loaders = get_originals(dataset, settings.fit, specimens.own).loaders(rows)
    with parallel_map() as each:
        for done, _ in enumerate(each(fill, zip(rows.tolist(), loaders, strict=True))):
            progress("Cutting the objects out", done, len(rows))
    return replace(specimens, pixels=pixels)
