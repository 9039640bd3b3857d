"""Segmentation of the single object in an image with a fairly plain background.

A pixel's contrast is the distance of its colour from the background.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from engine.core.dataset import Array, Box, LoadOriginal, OriginalImage, full_scale
from engine.features.warping import map_onto_box, to_float_pixels

# To find the object, an image is first reduced until its longer side has this length.
SEARCH_SIDE_PIXELS = 384
# If the object is shorter than this in the reduced image, it is segmented again at a higher resolution. The
# object then has this length, if the original image has enough pixels.
MIN_TRACED_SIDE_PIXELS = 200
MIN_CONTRAST_TO_NOISE = 5  # An object's contrast is at least this many times the background's noise.
# A connected part is ignored as dust if it covers less than this share of the image.
MIN_OBJECT_AREA_SHARE = 0.0004
MIN_OBJECT_PIXELS = 9  # A connected part with fewer pixels than this is ignored as dust.
_EIGHT_CONNECTED = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class ObjectOutline:
    """The segmented object of one image."""

    inside: Array  # A boolean mask of the object, cropped to `box`, shape (h, w).
    # Each pixel's relative brightness, shape (h, w). Inside the object, it is (brightness - the object's mean
    # brightness) / the object's contrast. Outside the object, it is 0.
    shade: Array
    box: Box  # The object's bounding box, in the pixels of the original image.
    background: Array  # The background's colour, shape (C,).
    second_area_ratio: float  # The area of the second largest part, divided by the object's area.
    # The relative change in the object's area when the threshold is changed slightly.
    threshold_sensitivity: float
    # The mean x and y of the pixels where the object touches the image's border. None if there are none.
    border_contact: Array | None
    is_from_mask: bool  # True if the outline comes from the user's mask or from the image's transparency.


def find_outline(load: LoadOriginal, original_size: Array, threshold: float) -> ObjectOutline | None:
    """Return the outline of the image's object, or None if it has no object.

    `original_size` is the image's width and height. `threshold` is the setting `object_threshold`.
    """
    scale = min(1, SEARCH_SIDE_PIXELS / original_size.max())
    outline = _trace_outline(load(_round_size(original_size * scale)), threshold)
    if outline is None or scale == 1:
        return outline
    left, top, right, bottom = outline.box
    if (finer := min(1, MIN_TRACED_SIDE_PIXELS / max(right - left, bottom - top))) < 1.3 * scale:
        return outline
    # A small object in a large image is segmented again, at a higher resolution.
    image = load(_round_size(original_size * finer))
    margin = 0.25 * max(right - left, bottom - top)
    closer = _trace_outline(
        _crop(image, (left - margin, top - margin, right + margin, bottom + margin)), threshold
    )
    if closer is None or (closer.border_contact is None) != (outline.border_contact is None):
        return outline
    return replace(closer, second_area_ratio=outline.second_area_ratio)


def _round_size(sides: Array) -> tuple[int, int]:
    return max(1, round(sides[0])), max(1, round(sides[1]))


def _crop(image: OriginalImage, box: Box) -> OriginalImage:
    to_source = map_onto_box(image.box, image.pixels.shape[1::-1])
    corners = np.linalg.solve(to_source, np.c_[np.reshape(box, (2, 2)), [1, 1]].T)[:2].T
    (left, top), (right, bottom) = corners.round().clip(0, image.pixels.shape[1::-1]).astype(int).tolist()
    part = np.s_[top:bottom, left:right]
    return OriginalImage(
        image.pixels[part], _slices_to_box(to_source, part), None if image.mask is None else image.mask[part]
    )


def _slices_to_box(to_source: Array, part: tuple[slice, ...]) -> Box:
    rows, columns = part
    left, top, _ = to_source @ (columns.start, rows.start, 1)
    right, bottom, _ = to_source @ (columns.stop, rows.stop, 1)
    return float(left), float(top), float(right), float(bottom)


def _trace_outline(image: OriginalImage, threshold: float) -> ObjectOutline | None:
    """Segment the image without resizing it. If the image has a usable mask, that mask gives the outline."""
    values = to_float_pixels(image)
    sensitivity = 0.0
    if min(values.shape[:2]) < 4:
        return None
    border = np.ones(values.shape[:2], bool)
    width = max(1, min(border.shape) // 40)
    border[width:-width, width:-width] = False
    background = np.median(values[border], axis=0)
    # Ignore a mask that only removes the corners, as in a rounded or rotated image. It outlines no object.
    is_from_mask = image.mask is not None and not (
        image.mask[border].mean() > 0.5 and image.mask.mean() > 0.85
    )
    if image.mask is not None and is_from_mask:
        inside, second_area_ratio = _largest_component(image.mask > 0.5)
        object_contrast = float(np.ptp(values)) or 1
    else:
        step = 0 if image.pixels.dtype.kind == "f" else 1 / full_scale(image.pixels.dtype)
        contrast, object_contrast, floor = _measure_contrast(
            values, border, background, max(step, 1e-6 * float(np.abs(values).max()))
        )
        if not object_contrast:
            return None
        inside, second_area_ratio = _largest_component(contrast > max(threshold * object_contrast, floor))
        inside = _fill_holes(inside)
        wider, narrower = (
            _fill_holes(
                _largest_component(contrast > max(share * threshold * object_contrast, floor))[0]
            ).sum()
            for share in (0.75, 1.25)
        )
        sensitivity = float((wider - narrower) / max(inside.sum(), 1))
    min_area = (
        MIN_OBJECT_PIXELS if is_from_mask else max(MIN_OBJECT_PIXELS, MIN_OBJECT_AREA_SHARE * inside.size)
    )
    if inside.sum() < min_area:
        return None
    touching = inside.copy()
    to_source = map_onto_box(image.box, values.shape[1::-1])
    touching[1:-1, 1:-1] = False
    border_contact = (
        to_source[:2] @ (*np.argwhere(touching).mean(axis=0)[::-1] + 0.5, 1) if touching.any() else None
    )
    [part] = ndimage.find_objects(inside.astype(np.uint8))
    assert part is not None
    inside = inside[part]
    grey = values[part].mean(axis=2)
    shade = (grey - grey[inside].mean()) * inside / object_contrast
    return ObjectOutline(
        inside,
        shade,
        _slices_to_box(to_source, part),
        background,
        second_area_ratio,
        sensitivity,
        border_contact,
        is_from_mask,
    )


def _measure_contrast(
    values: Array, border: Array, background: Array, smallest_step: float
) -> tuple[Array, float, float]:
    """Return each pixel's contrast (h, w), the object's typical contrast, and the noise level.

    The object's contrast is 0 if no object stands out from the noise.
    """
    from skimage.filters import threshold_otsu

    blur = min(1.0, max(values.shape[:2]) / 250)
    values = ndimage.gaussian_filter(values, (blur, blur, 0))
    is_background = border
    object_contrast = 0.0
    # The lighting is fitted first to the border, and then to all pixels outside the object.
    for _ in range(2):
        differences = values - _fit_lighting(values, is_background)
        contrast = _background_distance(differences, background)
        noise = max(float(np.median(contrast[is_background])), smallest_step / 2)
        # If the object is very small, Otsu's threshold falls within the noise. So the threshold has a
        # minimum.
        split = max(float(threshold_otsu(contrast)) if np.ptp(contrast) else 0, MIN_CONTRAST_TO_NOISE * noise)
        if not (core := _largest_component(contrast > split)[0]).any():
            return contrast, 0, 0
        object_contrast = float(np.median(contrast[core]))
        object_contrast = (
            _find_weaker_tone(contrast, differences, background, object_contrast, noise) or object_contrast
        )
        is_background = ~ndimage.maximum_filter(
            contrast > object_contrast / 4, 2 * (max(contrast.shape) // 50) + 1
        )
        is_background = is_background if is_background.mean() > 0.05 else border
    is_clear = object_contrast > 1.5 * MIN_CONTRAST_TO_NOISE * noise
    return _close_seams(contrast, differences), object_contrast if is_clear else 0.0, 3 * noise


def _close_seams(contrast: Array, differences: Array) -> Array:
    """Raise the contrast along the line where a light part of the object meets a dark part.

    The pixels on that line have the background's brightness, and would otherwise split the object in two.
    """
    closed = contrast.copy()
    for values, difference, output in (
        (contrast, differences, closed),
        (contrast.T, differences.swapaxes(0, 1), closed.T),
    ):
        opposed = np.einsum("hwc,hwc->hw", difference[:-4], difference[4:]) < 0
        np.maximum(output[2:-2], np.minimum(values[:-4], values[4:]) * opposed, out=output[2:-2])
    return closed


def _find_weaker_tone(
    contrast: Array, differences: Array, background: Array, object_contrast: float, noise: float
) -> float:
    """Return the contrast of a large, sharp-edged part that is much fainter than the rest of the object.

    The result is 0 if the object has no such part.
    """
    min_contrast = max(MIN_CONTRAST_TO_NOISE * noise, object_contrast / 20)
    candidate = _largest_component(contrast > min_contrast)[0]
    faint = ndimage.binary_erosion(
        candidate & (contrast < object_contrast / 2), iterations=1 + int(candidate.sum() ** 0.5 / 40)
    )
    if faint.sum() < 0.08 * candidate.sum() or (tone := float(np.median(contrast[faint]))) < 2 * min_contrast:
        return 0
    difference = np.median(differences[faint], axis=0)
    if difference @ background < -0.97 * np.linalg.norm(difference) * np.linalg.norm(background):
        return 0  # The part is only a darker shade of the background, so it is a shadow.
    wider, narrower = (
        _fill_holes(_largest_component(contrast > share * tone)[0]).sum() for share in (0.35, 0.7)
    )
    # The part must have a sharp edge. A glow fades out gradually, and does not count.
    return tone if wider - narrower < 0.25 * faint.sum() else 0


def _fit_lighting(values: Array, is_background: Array) -> Array:
    """Fit a quadratic surface (h, w, C) to the background pixels, ignoring outliers among them."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in values.shape[:2])
    rows, columns = np.nonzero(is_background)
    rows, columns = (indices[:: 1 + len(indices) // 1500] for indices in (rows, columns))
    y = down[rows]
    x = across[columns]
    observed = values[rows, columns]
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    fitted = np.median(observed, axis=0)
    for _ in range(3):
        errors = np.linalg.norm(observed - fitted, axis=1)
        inliers = errors <= 3 * np.median(errors)
        # A small ridge penalty keeps the surface flat on any side of the image that the object covers.
        normal = terms[inliers].T @ terms[inliers] + np.diag([0, *[1e-3 * len(x)] * 5])
        weights = np.linalg.solve(normal, terms[inliers].T @ observed[inliers]).astype(np.float32)
        fitted = terms @ weights
    y = down[:, None, None]
    x = across[None, :, None]
    surface: Array = (weights[0] + y * weights[2] + y * y * weights[5]) + x * (
        weights[1] + y * weights[4] + x * weights[3]
    )
    return surface


def _background_distance(differences: Array, background: Array) -> Array:
    """Convert each pixel's difference from the background (h, w, C) to its contrast (h, w).

    On a coloured background, shadows and glare change only the brightness, so brightness gets a low weight.
    """
    squares = np.einsum("hwc,hwc->hw", differences, differences)
    if len(background) == 3 and (brightness := float(np.linalg.norm(background))) > 0.15:
        saturation = np.linalg.norm(background - background.mean()) / brightness
        weight = float(np.interp(saturation, (0.12, 0.35), (1, 0.2)))
        squares -= (1 - weight**2) * np.square(differences @ (background / brightness))
    return np.asarray(np.sqrt(squares.clip(0)))


def _largest_component(chosen: Array) -> tuple[Array, float]:
    """Return the mask of the largest connected part, and an area ratio.

    The ratio is the area of the second largest part, divided by the area of the largest part.
    """
    parts, count = ndimage.label(chosen, _EIGHT_CONNECTED)
    if not count:
        return chosen, 0
    areas = np.bincount(parts.ravel())[1:]
    return parts == areas.argmax() + 1, float(np.sort(np.r_[0, areas])[-2] / areas.max())


def _fill_holes(inside: Array) -> Array:
    around = ndimage.label(np.pad(~inside, 1, constant_values=True))[0]
    return np.asarray(around[1:-1, 1:-1] != around[0, 0])
