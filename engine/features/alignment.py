"""Alignment of images with their mean, by translation.

The images are matched by their edges, because lighting changes the edges less than the brightness.
"""

from collections.abc import Iterator
from functools import partial, reduce
from operator import iadd

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.parallel import MapFunction, parallel_map
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.features.filters import downsample, gaussian_blur
from engine.features.samples import ALL, Alignment, Rows, Samples, measure_offset_and_gain
from engine.sources.images.resize import round_to_dtype

TEMPLATE_ROUNDS = 5  # The template is the mean of the images' edges. It is refined in this many rounds.
MAX_TEMPLATE_IMAGES = 400
MAX_EDGE_SIDE_PIXELS = 80  # Larger images are reduced to this size before their edges are found.
NOISE_BLUR_SHARE = 0.02  # Detail smaller than this share of the image's side is smoothed away as noise.
# Brightness changes that are wider than this share of the image's side count as lighting, and are removed.
LIGHTING_BLUR_SHARE = 0.15
SHIFT_STEP_PIXELS = 0.05  # Shifts are rounded to multiples of this step.


def align_images(samples: Samples, alignment: Alignment | None, progress: Progress) -> Samples:
    """Align the images with the mean of their edges.

    For new images, pass the training images' `alignment`. Its method and its template are then used.
    """
    count = len(samples)
    block_size = max(1, min(samples.block_rows // 2, 128))
    pixels = allocate((count, *samples.shape), samples.pixels.dtype)
    shifts = np.empty((count, 2))
    all_spectra = None
    with parallel_map(worthwhile=count > block_size) as each:
        if alignment is None:
            template_rows = np.sort(np.random.default_rng(0).permutation(count)[:MAX_TEMPLATE_IMAGES])
            parts = (
                template_rows[part]
                for part in iter_blocks(len(template_rows), block_size, "Finding the mean's edges", progress)
            )
            spectra = np.concatenate(list(each(lambda rows: _edge_spectra(samples, rows), parts)))
            edges = _fit_edge_template(
                spectra, iter_blocks(TEMPLATE_ROUNDS, 1, "Sharpening the mean", progress), each
            )
            alignment = Alignment("edges", edges)
            all_spectra = spectra if len(template_rows) == count else None
        template_spectrum = np.fft.fft2(alignment.template) if alignment.method == "edges" else None

        def fill(part: slice) -> None:
            if template_spectrum is None:
                shifts[part] = find_whole_pixel_shifts(
                    standardise_images(samples.images(part)), alignment.template
                )
            else:
                block_spectra = _edge_spectra(samples, part) if all_spectra is None else all_spectra[part]
                exact_shifts = _find_best_shifts(block_spectra, template_spectrum) * np.divide(
                    samples.shape[:2], template_spectrum.shape[1:]
                )
                shifts[part] = np.rint(exact_shifts / SHIFT_STEP_PIXELS) * SHIFT_STEP_PIXELS + 0.0
            pixels[part] = shift_images(samples.stored(part).reshape(-1, *samples.shape), shifts[part])

        for _ in each(fill, iter_blocks(count, block_size, "Aligning", progress)):
            pass
    return Samples(pixels, shifts=shifts, alignment=alignment)


def edge_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Return the shape of the mean edges for images of this shape."""
    channels = 3 if shape[2:] == (3,) else 1
    return channels, min(shape[0], MAX_EDGE_SIDE_PIXELS), min(shape[1], MAX_EDGE_SIDE_PIXELS)


def _edge_spectra(samples: Samples, rows: Rows) -> Array:
    """Return the Fourier transforms (n, channels, h, w) of the edges of these images."""
    planes = samples.stored(rows).reshape(-1, *samples.shape[:2], samples.channels).transpose(0, 3, 1, 2)
    planes = planes.astype(np.float32, order="C")
    planes -= planes.min(axis=(1, 2, 3), keepdims=True)
    planes = downsample(
        planes if samples.channels == 3 else planes.mean(axis=1, keepdims=True), MAX_EDGE_SIDE_PIXELS
    )
    planes /= np.maximum(planes.mean(axis=(1, 2, 3), keepdims=True), np.finfo(np.float32).tiny)
    side = float(np.sqrt(planes.shape[2] * planes.shape[3]))
    # After the logarithm, an edge is as strong in shadow as in bright light.
    logs = np.log(gaussian_blur(planes, max(NOISE_BLUR_SHARE * side, 0.6)) + 0.15)
    slopes = np.stack([np.gradient(logs, axis=axis) if logs.shape[axis] > 1 else 0 * logs for axis in (2, 3)])
    # The border of a shadow is often the strongest edge. Limit the strengths, so that it does not dominate.
    strength = np.sqrt(np.square(slopes).sum(axis=0))
    slopes /= strength + 0.8 * strength.mean(axis=(1, 2, 3), keepdims=True) + 1e-6
    slopes -= gaussian_blur(slopes, LIGHTING_BLUR_SHARE * side)
    return np.fft.fft2((slopes[0] + 1j * slopes[1]).astype(np.complex64))


def _fit_edge_template(spectra: Array, rounds: Iterator[slice], each: MapFunction) -> Array:
    """Return the mean of the images' edges, after aligning them.

    Each round aligns the images with the mean of the previous round. The median shift is kept at zero, so
    that the template does not drift.
    """
    mean = spectra.mean(axis=0)
    down, across = (np.fft.fftfreq(side) for side in spectra.shape[2:])
    parts = [spectra[part] for part in iter_blocks(len(spectra), BLOCK_VALUES // 8 // mean.size)]

    def sum_shifted(block: Array, phases: Array) -> Array:
        rows, columns = (
            np.exp(phases[:, [axis]] * frequencies).astype(np.complex64)
            for axis, frequencies in enumerate((down, across))
        )
        return np.asarray((block * (rows[:, None, :, None] * columns[:, None, None])).sum(axis=0))

    for _ in rounds:
        shifts = list(each(partial(_find_best_shifts, mean=mean), parts))
        typical = np.median(np.concatenate(shifts), axis=0)
        phases = (-2j * np.pi * (block - typical) for block in shifts)
        mean = sum(each(lambda pair: sum_shifted(*pair), zip(parts, phases, strict=True))) / len(spectra)
    return np.asarray(np.fft.ifft2(mean), np.complex64)


def _find_best_shifts(spectra: Array, mean: Array) -> Array:
    """Return the shift that gives each image its highest correlation with the mean.

    The result has the shape (n, 2). Positive shifts go down and to the right. A parabola is fitted to the
    peak of the correlation, so that a shift can be a fraction of a pixel.
    """
    correlation = np.fft.ifft2((spectra.conj() * mean).sum(axis=1)).real
    size = np.array(correlation.shape[1:])
    indices = np.arange(len(spectra))
    peaks = np.stack(
        np.unravel_index(correlation.reshape(len(indices), -1).argmax(axis=1), tuple(size)), axis=1
    )
    shifts = ((peaks + size // 2) % size - size // 2).astype(float)
    for axis, step in enumerate(np.eye(2, dtype=int)):
        before, peak, after = (
            correlation[indices, *((peaks + direction * step) % size).T] for direction in (-1, 0, 1)
        )
        curvature = before - 2 * peak + after
        shifts[:, axis] += np.divide(
            before - after, 2 * curvature, out=np.zeros(len(indices)), where=curvature < 0
        )
    return np.asarray(shifts)


def shift_images(images: Array, shifts: Array) -> Array:
    """Shift images (n, H, W, ...) by cubic interpolation. Their border pixels fill the uncovered area."""
    whole_shifts = np.floor(-shifts).astype(int)
    fractions = -shifts - whole_shifts
    moved = np.empty_like(images)
    for part in iter_blocks(len(images), BLOCK_VALUES // 8 // images[0].size):
        if not fractions[part].any():
            moved[part] = _cut_windows(images[part], whole_shifts[part], 0)
            continue
        block = _cut_windows(images[part], whole_shifts[part] - 1, 3).astype(
            np.result_type(images.dtype, np.float32)
        )
        for axis, t in enumerate(fractions[part].T.reshape(2, -1, *[1] * (images.ndim - 1)), 1):
            weights = (
                t * (t * (2 - t) - 1),
                t * t * (3 * t - 5) + 2,
                t * (t * (4 - 3 * t) + 1),
                t * t * (t - 1),
            )
            taps = [block[(*[ALL] * axis, slice(tap, tap + images.shape[axis]))] for tap in range(4)]
            halves = [(weight / 2).astype(block.dtype) for weight in weights]
            block = reduce(iadd, map(np.multiply, taps, halves, strict=False))
        moved[part] = round_to_dtype(block, images.dtype)
    return moved


def _cut_windows(images: Array, corners: Array, extra: int) -> Array:
    """Cut a window from each image. `corners` (n, 2) holds the top left corner of each window.

    A window has the shape (H + extra, W + extra, ...). Outside the image, the border pixels are repeated.
    """
    corners = corners.clip(-np.add(images.shape[1:3], extra), images.shape[1:3])
    before = np.maximum(-corners.min(axis=0), 0)
    after = np.maximum(corners.max(axis=0) + extra, 0)
    padded = np.pad(images, [(0, 0), *zip(before, after, strict=True), *[(0, 0)] * (images.ndim - 3)], "edge")
    views = sliding_window_view(padded, (1, *(side + extra for side in images.shape[1:3]), *images.shape[3:]))
    indices = np.arange(len(images)), *(corners + before).T, *[0] * (images.ndim - 2)
    return np.asarray(views[indices])


def standardise_images(images: Array) -> Array:
    """Convert images (n, H, W[, 3]) to float32 (n, H, W, channels), with zero means and unit RMS."""
    flat = images.reshape(len(images), images.shape[1] * images.shape[2], -1)
    offset, gain = measure_offset_and_gain(flat)
    result: Array = ((flat - offset[:, None]) * gain[:, None, None]).astype(np.float32)
    return result.reshape(*images.shape[:3], -1)


def find_whole_pixel_shifts(images: Array, reference: Array) -> Array:
    """Return the shift that best aligns each standardised image with `reference`.

    The result has the shape (n, 2). Positive shifts go down and to the right.
    """
    size = images.shape[1:3]
    cross = np.fft.rfft2(images, axes=(1, 2)).conj() * np.fft.rfft2(reference, axes=(0, 1))
    correlation = np.fft.irfft2(np.einsum("nhwc->nhw", cross), s=size).reshape(len(images), -1)
    peaks = np.stack(np.unravel_index(correlation.argmax(axis=1), size), axis=1)
    half = np.array(size) // 2
    shifts: Array = (peaks + half) % size - half
    return shifts
