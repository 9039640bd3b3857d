"""Find the one object in a picture with a fairly plain background."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from engine.core.dataset import Array, Box, LoadOriginal, OriginalImage, full_scale
from engine.features.warping import map_onto_box, to_float_pixels

SEARCH_SIDE_PIXELS, MIN_TRACED_SIDE_PIXELS = 384, 200
"""Pixels along the longer side: of the picture that is searched, and at least of an object that is traced."""
MIN_CONTRAST_TO_NOISE = 5
"""An object differs from the background this many times more than the background does from itself."""
MIN_OBJECT_AREA_SHARE, MIN_OBJECT_PIXELS = 0.0004, 9  # anything smaller is dust
_EIGHT_CONNECTED = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class ObjectOutline:
    inside: Array  # (h, w) bool
    shade: Array  # (h, w) the object's brightness about its mean, relative to its contrast; 0 outside
    box: Box  # what they cover, in the source's pixels
    background: Array  # (C,) the background's colour
    second_area_ratio: float  # the next largest part's area, relative to the object's
    threshold_sensitivity: float  # the share of the area that a slightly other threshold adds or takes
    border_contact: (
        Array | None
    )  # (2,) x and y of the middle of where it touches the edge of the picture, if it does
    is_from_mask: bool  # by the user's mask or the transparency


def find_outline(load: LoadOriginal, own: Array, threshold: float) -> ObjectOutline | None:
    """`own` is the picture's width and height. See the setting for the `threshold`."""
    scale = min(1, SEARCH_SIDE_PIXELS / own.max())
    found = _trace_outline(load(_round_size(own * scale)), threshold)
    if found is None or scale == 1:
        return found
    left, top, right, bottom = found.box
    if (finer := min(1, MIN_TRACED_SIDE_PIXELS / max(right - left, bottom - top))) < 1.3 * scale:
        return found
    # A small object in a large picture is traced again, from closer.
    whole, margin = load(_round_size(own * finer)), 0.25 * max(right - left, bottom - top)
    closer = _trace_outline(
        _crop(whole, (left - margin, top - margin, right + margin, bottom + margin)), threshold
    )
    if closer is None or (closer.border_contact is None) != (found.border_contact is None):
        return found
    return replace(closer, second_area_ratio=found.second_area_ratio)


def _round_size(sides: Array) -> tuple[int, int]:
    return max(1, round(sides[0])), max(1, round(sides[1]))


def _crop(whole: OriginalImage, box: Box) -> OriginalImage:
    to_source = map_onto_box(whole.box, whole.pixels.shape[1::-1])
    corners = np.linalg.solve(to_source, np.c_[np.reshape(box, (2, 2)), [1, 1]].T)[:2].T
    (left, top), (right, bottom) = corners.round().clip(0, whole.pixels.shape[1::-1]).astype(int).tolist()
    part = np.s_[top:bottom, left:right]
    return OriginalImage(
        whole.pixels[part], _slices_to_box(to_source, part), None if whole.mask is None else whole.mask[part]
    )


def _slices_to_box(to_source: Array, part: tuple[slice, ...]) -> Box:
    rows, columns = part
    left, top, _ = to_source @ (columns.start, rows.start, 1)
    right, bottom, _ = to_source @ (columns.stop, rows.stop, 1)
    return float(left), float(top), float(right), float(bottom)


def _trace_outline(whole: OriginalImage, threshold: float) -> ObjectOutline | None:
    values, looseness = to_float_pixels(whole), 0.0
    if min(values.shape[:2]) < 4:
        return None
    rim = np.ones(values.shape[:2], bool)
    width = max(1, min(rim.shape) // 40)
    rim[width:-width, width:-width] = False
    ground = np.median(values[rim], axis=0)
    # Rounded corners, or those that turning a picture leaves empty, outline no object.
    given = whole.mask is not None and not (whole.mask[rim].mean() > 0.5 and whole.mask.mean() > 0.85)
    if whole.mask is not None and given:
        inside, rival = _largest_component(whole.mask > 0.5)
        level = float(np.ptp(values)) or 1
    else:
        step = 0 if whole.pixels.dtype.kind == "f" else 1 / full_scale(whole.pixels.dtype)
        gaps, level, floor = _measure_contrast(
            values, rim, ground, max(step, 1e-6 * float(np.abs(values).max()))
        )
        if not level:
            return None
        inside, rival = _largest_component(gaps > max(threshold * level, floor))
        inside = _fill_holes(inside)
        wider, narrower = (
            _fill_holes(_largest_component(gaps > max(share * threshold * level, floor))[0]).sum()
            for share in (0.75, 1.25)
        )
        looseness = float((wider - narrower) / max(inside.sum(), 1))
    if inside.sum() < max(MIN_OBJECT_PIXELS, MIN_OBJECT_AREA_SHARE * inside.size * (not given)):
        return None
    touching, to_source = inside.copy(), map_onto_box(whole.box, values.shape[1::-1])
    touching[1:-1, 1:-1] = False
    cut = to_source[:2] @ (*np.argwhere(touching).mean(axis=0)[::-1] + 0.5, 1) if touching.any() else None
    [part] = ndimage.find_objects(inside.astype(np.uint8))
    assert part is not None
    inside, grey = inside[part], values[part].mean(axis=2)
    shade = (grey - grey[inside].mean()) * inside / level
    return ObjectOutline(inside, shade, _slices_to_box(to_source, part), ground, rival, looseness, cut, given)


def _measure_contrast(values: Array, rim: Array, ground: Array, finest: float) -> tuple[Array, float, float]:
    """Each pixel's distance (h, w) from the background, the object's typical one or 0, and that of noise."""
    from skimage.filters import threshold_otsu

    blur = min(1.0, max(values.shape[:2]) / 250)
    values = ndimage.gaussian_filter(values, (blur, blur, 0))
    plain, level = rim, 0.0
    for _ in range(2):  # the light is fitted to the border, and then to all that is not the object
        changes = values - _fit_lighting(values, plain)
        gaps = _background_distance(changes, ground)
        noise = max(float(np.median(gaps[plain])), finest / 2)
        # Otsu's split falls within the noise when the object is very small.
        split = max(float(threshold_otsu(gaps)) if np.ptp(gaps) else 0, MIN_CONTRAST_TO_NOISE * noise)
        if not (core := _largest_component(gaps > split)[0]).any():
            return gaps, 0, 0
        level = float(np.median(gaps[core]))
        level = _find_weaker_tone(gaps, changes, ground, level, noise) or level
        plain = ~ndimage.maximum_filter(gaps > level / 4, 2 * (max(gaps.shape) // 50) + 1)
        plain = plain if plain.mean() > 0.05 else rim
    return _close_seams(gaps, changes), level * (level > 1.5 * MIN_CONTRAST_TO_NOISE * noise), 3 * noise


def _close_seams(gaps: Array, changes: Array) -> Array:
    """Between a light and a dark part of the object runs a line of the background's own shade."""
    mended = gaps.copy()
    for own, change, into in ((gaps, changes, mended), (gaps.T, changes.swapaxes(0, 1), mended.T)):
        opposed = np.einsum("hwc,hwc->hw", change[:-4], change[4:]) < 0
        np.maximum(into[2:-2], np.minimum(own[:-4], own[4:]) * opposed, out=into[2:-2])
    return mended


def _find_weaker_tone(gaps: Array, changes: Array, ground: Array, level: float, noise: float) -> float:
    """The distance of a large, sharp-edged part of the object that differs far less than the rest; or 0."""
    least = max(MIN_CONTRAST_TO_NOISE * noise, level / 20)
    whole = _largest_component(gaps > least)[0]
    faint = ndimage.binary_erosion(whole & (gaps < level / 2), iterations=1 + int(whole.sum() ** 0.5 / 40))
    if faint.sum() < 0.08 * whole.sum() or (tone := float(np.median(gaps[faint]))) < 2 * least:
        return 0
    change = np.median(changes[faint], axis=0)
    if change @ ground < -0.97 * np.linalg.norm(change) * np.linalg.norm(ground):
        return 0  # only darker than the background, as a shadow is
    wider, narrower = (_fill_holes(_largest_component(gaps > share * tone)[0]).sum() for share in (0.35, 0.7))
    return tone if wider - narrower < 0.25 * faint.sum() else 0  # a glow fades out instead


def _fit_lighting(values: Array, plain: Array) -> Array:
    """(h, w, C) a quadratic surface through the `plain` pixels, but for those that stand out among them."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in values.shape[:2])
    rows, columns = np.nonzero(plain)
    rows, columns = (places[:: 1 + len(places) // 1500] for places in (rows, columns))
    y, x, seen = down[rows], across[columns], values[rows, columns]
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    fitted = np.median(seen, axis=0)
    for _ in range(3):
        errors = np.linalg.norm(seen - fitted, axis=1)
        usual = errors <= 3 * np.median(errors)
        # Slightly held back, as a side that the object covers leaves the surface free there.
        normal = terms[usual].T @ terms[usual] + np.diag([0, *[1e-3 * len(x)] * 5])
        weights = np.linalg.solve(normal, terms[usual].T @ seen[usual]).astype(np.float32)
        fitted = terms @ weights
    y, x = down[:, None, None], across[None, :, None]
    surface: Array = (weights[0] + y * weights[2] + y * y * weights[5]) + x * (
        weights[1] + y * weights[4] + x * weights[3]
    )
    return surface


def _background_distance(changes: Array, ground: Array) -> Array:
    """On a coloured background, shadows and glare change only the brightness, which so counts for little."""
    squares = np.einsum("hwc,hwc->hw", changes, changes)
    if len(ground) == 3 and (brightness := float(np.linalg.norm(ground))) > 0.15:
        saturation = np.linalg.norm(ground - ground.mean()) / brightness
        weight = float(np.interp(saturation, (0.12, 0.35), (1, 0.2)))
        squares -= (1 - weight**2) * np.square(changes @ (ground / brightness))
    return np.asarray(np.sqrt(squares.clip(0)))


def _largest_component(chosen: Array) -> tuple[Array, float]:
    """The largest connected part, and the next one's area relative to it."""
    parts, count = ndimage.label(chosen, _EIGHT_CONNECTED)
    if not count:
        return chosen, 0
    areas = np.bincount(parts.ravel())[1:]
    return parts == areas.argmax() + 1, float(np.sort(np.r_[0, areas])[-2] / areas.max())


def _fill_holes(inside: Array) -> Array:
    around = ndimage.label(np.pad(~inside, 1, constant_values=True))[0]
    return np.asarray(around[1:-1, 1:-1] != around[0, 0])
