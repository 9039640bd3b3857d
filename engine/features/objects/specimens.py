"""The objects of a whole data set, each at the centre of a picture of the working size."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from engine.core.dataset import OBJECTS, Array, Box, Dataset, Grouping, Load, full_scale
from engine.core.memory import allocate
from engine.core.parallel import on_every_core
from engine.core.progress import Progress
from engine.errors import InputError
from engine.features.warping import enough, in_grey, values_of, warped
from engine.settings import Settings
from engine.sources.images.resize import cast
from engine.sources.originals import own_sizes, wholes_of

if TYPE_CHECKING:
    from engine.features.objects.pose import Moments

SIZE, ANGLE = "object size", "object angle"
DOUBTS = ("another object", "faint edge", "at the edge", "odd size", "odd shape", "too long")
DOUBT_HELP = (
    "Something else in the picture is nearly as large.",
    "A slightly other threshold gives another outline.",
    "It touches the edge of the picture, and may be cut off.",
    "It is far larger or smaller than the others.",
    "Its shape is far from the mean of the others.",
    "It is so much longer than the others that its ends are cut off.",
)
UNKNOWN, BY_CONTRAST, GIVEN = range(3)
"""How an outline was found. One that is given comes from a mask or from the transparency."""
MARGIN = 1.04
DUST = 1 / 6
"""A speck under this share of the usual size, and under a tenth of its picture's, is no object."""


@dataclass(frozen=True, eq=False)
class Framing:
    """What the set has settled, and new images follow."""

    scale: float  # pixels of the working size to an object's size or, if sizes are kept, to a source pixel
    size: float  # the usual one
    rings: Array  # the mean object; see `posing`
    ground: Array  # (C,) the usual background, in the data set's channels


@dataclass(frozen=True, eq=False)
class Specimens:
    """Arrays have a row for each of the data set's. Where no object was found, the size is 0."""

    framing: Framing
    own: Array  # (M, 2) the pictures' widths and heights
    poses: Array  # (M, 4) the centre's x and y and the size, in the source's pixels; the angle in radians
    maps: Array  # (M, 3, 3) from the posed picture to the source
    doubts: Array  # (M, len(DOUBTS)); from 1 on, the outline is worth a look
    silhouettes: Array  # (M, H, W) uint8: how much of each posed pixel the object covers
    pixels: Array  # (M, H, W[, C]) posed, on the usual background
    outlined_by: Array | None = None  # (M,) UNKNOWN, BY_CONTRAST or GIVEN; a saved analysis may lack it

    @property
    def found(self) -> Array:
        return np.asarray(self.poses[:, 2] > 0)

    @property
    def columns(self) -> dict[str, Grouping]:
        degrees = (180 - np.degrees(self.poses[:, 3])) % 360 - 180  # anticlockwise on the screen
        return {
            title: Grouping.of_numbers(np.where(self.found, values.round(2) + 0.0, np.nan), OBJECTS)
            for title, values in ((SIZE, self.poses[:, 2]), (ANGLE, degrees))
        }


@dataclass(frozen=True, eq=False)
class _Traced:
    bits: Array  # the outline's inside, packed
    width: int
    box: Box
    ground: Array
    doubts: tuple[float, float, bool]
    given: bool
    moments: "Moments"


def find_specimens(
    dataset: Dataset, settings: Settings, progress: Progress, framing: Framing | None = None
) -> Specimens:
    if dataset.is_table:
        raise InputError("Objects are found in images, and this is a table. Turn that off.")
    specimens = outlined(dataset, settings, progress, framing, np.arange(len(dataset.files)))
    if not specimens.found.any():
        raise _too_few(dataset, "none")
    return cut_out(specimens, dataset, settings, progress)


def _too_few(dataset: Dataset, how_many: str) -> InputError:
    return InputError(
        f"An object was found in {how_many} of the images of {dataset.name}. "
        "It must stand out from a fairly plain background, or have a mask."
    )


def outlined(
    dataset: Dataset, settings: Settings, progress: Progress, framing: Framing | None, rows: Array
) -> Specimens:
    """All but the pixels, for these rows. With a `framing`, each picture is posed on its own."""
    from engine.features.objects import pose

    own, count, canvas = own_sizes(dataset), len(dataset.files), np.array(dataset.shape[1::-1])
    traced = _traced(dataset, rows, own, settings, progress)
    usual = framing.size if framing else np.median([one.moments.size for one in traced.values()] or [1])
    traced = {
        row: one
        for row, one in traced.items()
        if one.given or one.moments.size >= min(DUST * usual, 0.1 * np.sqrt(own[row].prod()))
    }
    if framing is None and len(traced) < 2:
        raise _too_few(dataset, "only one" if traced else "none")
    poses, maps, doubts = (
        np.zeros((count, 4)),
        np.tile(np.eye(3), (count, 1, 1)),
        np.zeros((count, len(DOUBTS))),
    )
    silhouettes = allocate((count, *dataset.shape[:2]), np.uint8)
    silhouettes[...] = 0
    outlined_by = np.full(count, UNKNOWN, np.uint8)
    outlined_by[list(traced)] = [GIVEN if one.given else BY_CONTRAST for one in traced.values()]
    if framing and not traced:
        return Specimens(framing, own, poses, maps, doubts, silhouettes, np.empty(0), outlined_by)
    rows, objects = np.array(list(traced)), [one.moments for one in traced.values()]
    rings = framing.rings if framing else pose.mean_rings(objects)
    unlike = np.zeros(len(rows))
    for at, (row, one) in enumerate(zip(rows, objects, strict=True)):
        progress("Turning the objects", at, len(rows))
        angle, unlike[at] = pose.settled(one, rings)
        poses[row] = *one.centre, one.size, angle

    # The longest axis lies along the longer side of the picture.
    turns = (poses[rows, 3] - np.pi / 2 * (canvas[1] > canvas[0])) * (not settings.keep_angle)
    spokes = np.rint(turns[:, None] / (2 * np.pi) * pose.SPOKES).astype(int) + np.arange(4) * pose.SPOKES // 4
    reach = np.take_along_axis(np.array([one.reach for one in objects]), spokes % pose.SPOKES, 1)
    units = np.ones(len(rows)) if settings.keep_size else poses[rows, 2]
    needs = (2 * reach * (poses[rows, 2] / units)[:, None] / np.tile(canvas, 2)).max(axis=1)
    if framing is None:
        # One stray outline must not shrink all the others.
        need = min(needs.max(), (3 if settings.keep_size else 1.5) * np.quantile(needs, 0.9))
        grounds = [_in_channels(one.ground[None, None], dataset)[0, 0] for one in traced.values()]
        # In steps, so that a few more images mostly leave the others as they were, and their vectors cached.
        scale, ground = (
            2 ** (np.floor(-8 * np.log2(MARGIN * need)) / 8),
            np.median(grounds, axis=0).astype(float),
        )
        ground = np.rint(ground * 51) / 51 if dataset.pixels.itemsize == 1 else ground
        framing = Framing(float(scale), float(usual), rings, ground)

    cos, sin = np.array([np.cos(turns), np.sin(turns)]) * units / framing.scale
    maps[rows, :2, :2] = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    maps[rows, :2, 2] = poses[rows, :2] - maps[rows, :2, :2] @ (canvas / 2)
    doubts[rows] = _doubts(list(traced.values()), unlike, needs * framing.scale)

    def draw(row: int) -> None:
        one = traced[row]
        inside = np.pad(np.unpackbits(one.bits, axis=1, count=one.width), 2).astype(np.float32)
        steps = 2 * np.subtract(one.box[2:], one.box[:2]) / (one.width, len(one.bits))
        box = one.box[0] - steps[0], one.box[1] - steps[1], one.box[2] + steps[0], one.box[3] + steps[1]
        cover = warped(inside[..., None], box, maps[row], (canvas[0], canvas[1]))
        silhouettes[row] = cast(255 * cover[..., 0], silhouettes.dtype)

    with on_every_core() as each:
        for done, _ in enumerate(each(draw, traced)):
            progress("Drawing the silhouettes", done, len(traced))
    return Specimens(framing, own, poses, maps, doubts, silhouettes, np.empty(0), outlined_by)


def _traced(
    dataset: Dataset, rows: Array, own: Array, settings: Settings, progress: Progress
) -> dict[int, _Traced]:
    from engine.features.objects.pose import moments_of
    from engine.features.objects.segmentation import find_outline

    def trace(job: tuple[Load, Array]) -> _Traced | None:
        if (one := find_outline(*job, settings.object_threshold)) is None:
            return None
        bits, doubts = np.packbits(one.inside, axis=1), (one.rival, one.looseness, one.cut is not None)
        return _Traced(bits, one.inside.shape[1], one.box, one.ground, doubts, one.given, moments_of(one))

    found, loaders = {}, wholes_of(dataset, settings.fit).loaders(rows)
    with on_every_core() as each:
        for done, one in enumerate(each(trace, zip(loaders, own[rows], strict=True))):
            progress("Finding the objects", done, len(rows))
            if one:
                found[int(rows[done])] = one
    return found


def _doubts(traced: list[_Traced], unlike: Array, fullness: Array) -> Array:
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


def _in_channels(values: Array, dataset: Dataset) -> Array:
    """(h, w, C) with the channels that the data set has."""
    if len(dataset.shape) == 2:
        return in_grey(values, not dataset.found.bands) if values.shape[2] > 1 else values
    return np.broadcast_to(values, (*values.shape[:2], dataset.shape[2]))


def posed(
    specimens: Specimens, row: int, load: Load, dataset: Dataset, matrix: Array, size: tuple[int, int]
) -> Array:
    """(h, w, C) pixel values of an object on the usual background. `matrix` leads to the posed picture."""
    to_source, ground = specimens.maps[row] @ matrix, specimens.framing.ground.astype(np.float32)
    whole, (height, width) = load(enough(to_source, specimens.own[row])), dataset.shape[:2]
    values = warped(_in_channels(values_of(whole), dataset), whole.box, to_source, size, ground)
    silhouette = specimens.silhouettes[row, ..., None] / np.float32(255)
    return np.asarray(ground + (values - ground) * warped(silhouette, (0, 0, width, height), matrix, size))


def cut_out(specimens: Specimens, dataset: Dataset, settings: Settings, progress: Progress) -> Specimens:
    """With the pixels."""
    pixels, rows = allocate(dataset.pixels.shape, dataset.pixels.dtype), np.flatnonzero(specimens.found)
    pixels[...] = 0

    def fill(job: tuple[int, Load]) -> None:
        values = posed(specimens, *job, dataset, np.eye(3), (dataset.shape[1], dataset.shape[0]))
        pixels[job[0]] = cast(values * full_scale(pixels.dtype), pixels.dtype).reshape(dataset.shape)

    loaders = wholes_of(dataset, settings.fit, specimens.own).loaders(rows)
    with on_every_core() as each:
        for done, _ in enumerate(each(fill, zip(rows.tolist(), loaders, strict=True))):
            progress("Cutting the objects out", done, len(rows))
    return replace(specimens, pixels=pixels)
