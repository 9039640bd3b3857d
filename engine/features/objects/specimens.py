"""The objects of a whole data set, each at the centre of a picture of the working size."""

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

SIZE_COLUMN, ANGLE_COLUMN = "object size", "object angle"
DOUBTS = ("another object", "faint edge", "at the edge", "odd size", "odd shape", "too long")
DOUBT_HELP = (
    "Something else in the picture is nearly as large.",
    "A slightly other threshold gives another outline.",
    "It touches the edge of the picture, and may be cut off.",
    "It is far larger or smaller than the others.",
    "Its shape is far from the mean of the others.",
    "It is so much longer than the others that its ends are cut off.",
)
UNKNOWN_METHOD, BY_CONTRAST, FROM_MASK = range(3)
"""How an outline was found. One that is given comes from a mask or from the transparency."""
FRAME_MARGIN_FACTOR = 1.04
MAX_DUST_SIZE_RATIO = 1 / 6
"""A speck under this share of the usual size, and under a tenth of its picture's, is no object."""


@dataclass(frozen=True, eq=False)
class ReferencePose:
    """What the set has settled, and new images follow."""

    scale: float  # pixels of the working size to an object's size or, if sizes are kept, to a source pixel
    size: float  # the usual one
    rings: Array  # the mean object; see `posing`
    background: Array  # (C,) the usual background, in the data set's channels


@dataclass(frozen=True, eq=False)
class Specimens:
    """Arrays have a row for each of the data set's. Where no object was found, the size is 0."""

    reference_pose: ReferencePose
    own: Array  # (M, 2) the pictures' widths and heights
    poses: Array  # (M, 4) the centre's x and y and the size, in the source's pixels; the angle in radians
    maps: Array  # (M, 3, 3) from the posed picture to the source
    doubts: Array  # (M, len(DOUBTS)); from 1 on, the outline is worth a look
    silhouettes: Array  # (M, H, W) uint8: how much of each posed pixel the object covers
    pixels: Array  # (M, H, W[, C]) posed, on the usual background
    outlined_by: Array | None = None  # (M,) UNKNOWN, BY_CONTRAST or GIVEN; a saved analysis may lack it

    @property
    def has_object(self) -> Array:
        return np.asarray(self.poses[:, 2] > 0)

    @property
    def columns(self) -> dict[str, Column]:
        degrees = (180 - np.degrees(self.poses[:, 3])) % 360 - 180  # anticlockwise on the screen
        return {
            title: Column.from_numbers(np.where(self.has_object, values.round(2) + 0.0, np.nan), FROM_OBJECTS)
            for title, values in ((SIZE_COLUMN, self.poses[:, 2]), (ANGLE_COLUMN, degrees))
        }


@dataclass(frozen=True, eq=False)
class _TracedObject:
    bits: Array  # the outline's inside, packed
    width: int
    box: Box
    background: Array
    doubts: tuple[float, float, bool]
    is_from_mask: bool
    moments: Moments


def find_specimens(
    dataset: Dataset, settings: Settings, progress: Progress, framing: ReferencePose | None = None
) -> Specimens:
    if dataset.is_table:
        raise InputError("Objects are found in images, and this is a table. Turn that off.")
    specimens = outline_and_pose(dataset, settings, progress, framing, np.arange(len(dataset.files)))
    if not specimens.has_object.any():
        raise _too_few_objects_error(dataset, "none")
    return cut_out_objects(specimens, dataset, settings, progress)


def _too_few_objects_error(dataset: Dataset, how_many: str) -> InputError:
    return InputError(
        f"An object was found in {how_many} of the images of {dataset.name}. "
        "It must stand out from a fairly plain background, or have a mask."
    )


def outline_and_pose(
    dataset: Dataset, settings: Settings, progress: Progress, framing: ReferencePose | None, rows: Array
) -> Specimens:
    """All but the pixels, for these rows. With a `reference_pose`, each picture is posed on its own."""
    from engine.features.objects import pose

    own, count, canvas = get_original_sizes(dataset), len(dataset.files), np.array(dataset.shape[1::-1])
    traced = _trace_objects(dataset, rows, own, settings, progress)
    usual = framing.size if framing else np.median([one.moments.size for one in traced.values()] or [1])
    traced = {
        row: one
        for row, one in traced.items()
        if one.is_from_mask
        or one.moments.size >= min(MAX_DUST_SIZE_RATIO * usual, 0.1 * np.sqrt(own[row].prod()))
    }
    if framing is None and len(traced) < 2:
        raise _too_few_objects_error(dataset, "only one" if traced else "none")
    poses, maps, doubts = (
        np.zeros((count, 4)),
        np.tile(np.eye(3), (count, 1, 1)),
        np.zeros((count, len(DOUBTS))),
    )
    silhouettes = allocate((count, *dataset.shape[:2]), np.uint8)
    silhouettes[...] = 0
    outlined_by = np.full(count, UNKNOWN_METHOD, np.uint8)
    outlined_by[list(traced)] = [FROM_MASK if one.is_from_mask else BY_CONTRAST for one in traced.values()]
    if framing and not traced:
        return Specimens(framing, own, poses, maps, doubts, silhouettes, np.empty(0), outlined_by)
    rows, objects = np.array(list(traced)), [one.moments for one in traced.values()]
    rings = framing.rings if framing else pose.fit_mean_rings(objects)
    unlike = np.zeros(len(rows))
    for at, (row, one) in enumerate(zip(rows, objects, strict=True)):
        progress("Turning the objects", at, len(rows))
        angle, unlike[at] = pose.find_best_angle(one, rings)
        poses[row] = *one.centre, one.size, angle

    # The longest axis lies along the longer side of the picture.
    turns = (poses[rows, 3] - np.pi / 2 * (canvas[1] > canvas[0])) * (not settings.keep_angle)
    spokes = np.rint(turns[:, None] / (2 * np.pi) * pose.SPOKES).astype(int) + np.arange(4) * pose.SPOKES // 4
    reach = np.take_along_axis(np.array([one.extents for one in objects]), spokes % pose.SPOKES, 1)
    units = np.ones(len(rows)) if settings.keep_size else poses[rows, 2]
    needs = (2 * reach * (poses[rows, 2] / units)[:, None] / np.tile(canvas, 2)).max(axis=1)
    if framing is None:
        # One stray outline must not shrink all the others.
        need = min(needs.max(), (3 if settings.keep_size else 1.5) * np.quantile(needs, 0.9))
        grounds = [_match_channels(one.background[None, None], dataset)[0, 0] for one in traced.values()]
        # In steps, so that a few more images mostly leave the others as they were, and their vectors cached.
        scale, ground = (
            2 ** (np.floor(-8 * np.log2(FRAME_MARGIN_FACTOR * need)) / 8),
            np.median(grounds, axis=0).astype(float),
        )
        ground = np.rint(ground * 51) / 51 if dataset.pixels.itemsize == 1 else ground
        framing = ReferencePose(float(scale), float(usual), rings, ground)

    cos, sin = np.array([np.cos(turns), np.sin(turns)]) * units / framing.scale
    maps[rows, :2, :2] = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    maps[rows, :2, 2] = poses[rows, :2] - maps[rows, :2, :2] @ (canvas / 2)
    doubts[rows] = _score_doubts(list(traced.values()), unlike, needs * framing.scale)

    def draw(row: int) -> None:
        one = traced[row]
        inside = np.pad(np.unpackbits(one.bits, axis=1, count=one.width), 2).astype(np.float32)
        steps = 2 * np.subtract(one.box[2:], one.box[:2]) / (one.width, len(one.bits))
        box = one.box[0] - steps[0], one.box[1] - steps[1], one.box[2] + steps[0], one.box[3] + steps[1]
        cover = warp_image(inside[..., None], box, maps[row], (canvas[0], canvas[1]))
        silhouettes[row] = round_to_dtype(255 * cover[..., 0], silhouettes.dtype)

    with parallel_map() as each:
        for done, _ in enumerate(each(draw, traced)):
            progress("Drawing the silhouettes", done, len(traced))
    return Specimens(framing, own, poses, maps, doubts, silhouettes, np.empty(0), outlined_by)


def _trace_objects(
    dataset: Dataset, rows: Array, own: Array, settings: Settings, progress: Progress
) -> dict[int, _TracedObject]:
    from engine.features.objects.pose import measure_moments
    from engine.features.objects.segmentation import find_outline

    def trace(job: tuple[LoadOriginal, Array]) -> _TracedObject | None:
        if (one := find_outline(*job, settings.object_threshold)) is None:
            return None
        bits, doubts = (
            np.packbits(one.inside, axis=1),
            (one.second_area_ratio, one.threshold_sensitivity, one.border_contact is not None),
        )
        return _TracedObject(
            bits, one.inside.shape[1], one.box, one.background, doubts, one.is_from_mask, measure_moments(one)
        )

    found, loaders = {}, get_originals(dataset, settings.fit).loaders(rows)
    with parallel_map() as each:
        for done, one in enumerate(each(trace, zip(loaders, own[rows], strict=True))):
            progress("Finding the objects", done, len(rows))
            if one:
                found[int(rows[done])] = one
    return found


def _score_doubts(traced: list[_TracedObject], unlike: Array, fullness: Array) -> Array:
    """(n, len(DOUBTS)), each relative to where it becomes worth a look."""

    def excess(values: Array, least: float) -> Array:
        gaps = values - np.median(values)
        return np.asarray(gaps / max(4 * 1.4826 * float(np.median(np.abs(gaps))), least))

    rival, looseness, cut = np.array([one.doubts for one in traced], float).T
    sizes = np.log([one.moments.size for one in traced])
    # A hand always reaches in from the edge.
    edge = 1.2 * cut * (cut.mean() < 0.5)
    kinds = rival / 0.25, looseness / 0.2, edge, np.abs(excess(sizes, 0.5)), excess(unlike, 0.1)
    return np.column_stack([*kinds, np.where(fullness > 1, 1 + fullness, 0)]).clip(0)


def _match_channels(values: Array, dataset: Dataset) -> Array:
    """(h, w, C) with the channels that the data set has."""
    if len(dataset.shape) == 2:
        return channels_to_grey(values, not dataset.stats.band_count) if values.shape[2] > 1 else values
    return np.broadcast_to(values, (*values.shape[:2], dataset.shape[2]))


def render_posed_object(
    specimens: Specimens, row: int, load: LoadOriginal, dataset: Dataset, matrix: Array, size: tuple[int, int]
) -> Array:
    """(h, w, C) pixel values of an object on the usual background. `matrix` leads to the posed picture."""
    to_source, ground = specimens.maps[row] @ matrix, specimens.reference_pose.background.astype(np.float32)
    whole, (height, width) = load(required_size(to_source, specimens.own[row])), dataset.shape[:2]
    values = warp_image(_match_channels(to_float_pixels(whole), dataset), whole.box, to_source, size, ground)
    silhouette = specimens.silhouettes[row, ..., None] / np.float32(255)
    return np.asarray(
        ground + (values - ground) * warp_image(silhouette, (0, 0, width, height), matrix, size)
    )


def cut_out_objects(
    specimens: Specimens, dataset: Dataset, settings: Settings, progress: Progress
) -> Specimens:
    """With the pixels."""
    pixels, rows = allocate(dataset.pixels.shape, dataset.pixels.dtype), np.flatnonzero(specimens.has_object)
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
