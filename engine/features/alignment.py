"""Shift images into register with their mean, by their edges, which light moves less than their shades."""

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

TEMPLATE_ROUNDS, MAX_TEMPLATE_IMAGES = 5, 400  # of sharpening the mean, and the most images in it
MAX_EDGE_SIDE_PIXELS = 80  # pixels that the edges are taken at, at most
NOISE_BLUR_SHARE, LIGHTING_BLUR_SHARE = (
    0.02,
    0.15,
)  # of the picture's side: what is smoothed away, and what is taken for lighting
SHIFT_STEP_PIXELS = 0.05  # of a pixel, to which shifts are rounded


def align_images(samples: Samples, alignment: Alignment | None, progress: Progress) -> Samples:
    """Align images with their own mean edges, or as the training images were if `alignment` is given."""
    count, step = len(samples), max(1, min(samples.block_rows // 2, 128))
    pixels, shifts = allocate((count, *samples.shape), samples.pixels.dtype), np.empty((count, 2))
    known = None
    with parallel_map(worthwhile=count > step) as each:
        if alignment is None:
            some = np.sort(np.random.default_rng(0).permutation(count)[:MAX_TEMPLATE_IMAGES])
            parts = (
                some[part] for part in iter_blocks(len(some), step, "Finding the mean's edges", progress)
            )
            spectra = np.concatenate(list(each(lambda rows: _edge_spectra(samples, rows), parts)))
            edges = _fit_edge_template(
                spectra, iter_blocks(TEMPLATE_ROUNDS, 1, "Sharpening the mean", progress), each
            )
            alignment = Alignment("edges", edges)
            known = spectra if len(some) == count else None
        mean = np.fft.fft2(alignment.template) if alignment.method == "edges" else None

        def fill(part: slice) -> None:
            if mean is None:
                shifts[part] = find_whole_pixel_shifts(
                    standardise_images(samples.images(part)), alignment.template
                )
            else:
                own = _edge_spectra(samples, part) if known is None else known[part]
                found = _find_best_shifts(own, mean) * np.divide(samples.shape[:2], mean.shape[1:])
                shifts[part] = np.rint(found / SHIFT_STEP_PIXELS) * SHIFT_STEP_PIXELS + 0.0
            pixels[part] = shift_images(samples.stored(part).reshape(-1, *samples.shape), shifts[part])

        for _ in each(fill, iter_blocks(count, step, "Aligning", progress)):
            pass
    return Samples(pixels, shifts=shifts, alignment=alignment)


def edge_shape(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Return the shape of the mean edges for images of this shape."""
    return (
        3 if shape[2:] == (3,) else 1,
        min(shape[0], MAX_EDGE_SIDE_PIXELS),
        min(shape[1], MAX_EDGE_SIDE_PIXELS),
    )


def _edge_spectra(samples: Samples, rows: Rows) -> Array:
    """(n, channels, h, w) the Fourier transforms of the edges."""
    planes = samples.stored(rows).reshape(-1, *samples.shape[:2], samples.channels).transpose(0, 3, 1, 2)
    planes = planes.astype(np.float32, order="C")
    planes -= planes.min(axis=(1, 2, 3), keepdims=True)
    planes = downsample(
        planes if samples.channels == 3 else planes.mean(axis=1, keepdims=True), MAX_EDGE_SIDE_PIXELS
    )
    planes /= np.maximum(planes.mean(axis=(1, 2, 3), keepdims=True), np.finfo(np.float32).tiny)
    side = float(np.sqrt(planes.shape[2] * planes.shape[3]))
    # In the logarithm, a feature is as strong in the shadow as in the light.
    logs = np.log(gaussian_blur(planes, max(NOISE_BLUR_SHARE * side, 0.6)) + 0.15)
    slopes = np.stack([np.gradient(logs, axis=axis) if logs.shape[axis] > 1 else 0 * logs for axis in (2, 3)])
    # The rim of a shadow is the strongest edge of all, and must count for no more than the others.
    strength = np.sqrt(np.square(slopes).sum(axis=0))
    slopes /= strength + 0.8 * strength.mean(axis=(1, 2, 3), keepdims=True) + 1e-6
    slopes -= gaussian_blur(slopes, LIGHTING_BLUR_SHARE * side)
    return np.fft.fft2((slopes[0] + 1j * slopes[1]).astype(np.complex64))


def _fit_edge_template(spectra: Array, rounds: Iterator[slice], each: MapFunction) -> Array:
    """Each round aligns with the mean of the round before. The typical image stays where it is."""
    mean, (down, across) = spectra.mean(axis=0), (np.fft.fftfreq(side) for side in spectra.shape[2:])
    parts = [spectra[part] for part in iter_blocks(len(spectra), BLOCK_VALUES // 8 // mean.size)]

    def moved(some: Array, turns: Array) -> Array:
        rows, columns = (
            np.exp(turns[:, [at]] * one).astype(np.complex64) for at, one in enumerate((down, across))
        )
        return np.asarray((some * (rows[:, None, :, None] * columns[:, None, None])).sum(axis=0))

    for _ in rounds:
        shifts = list(each(partial(_find_best_shifts, mean=mean), parts))
        typical = np.median(np.concatenate(shifts), axis=0)
        turns = (-2j * np.pi * (some - typical) for some in shifts)
        mean = sum(each(lambda pair: moved(*pair), zip(parts, turns, strict=True))) / len(spectra)
    return np.asarray(np.fft.ifft2(mean), np.complex64)


def _find_best_shifts(spectra: Array, mean: Array) -> Array:
    """(n, 2) the moves down and right that correlate best, between pixels by a parabola through the peak."""
    correlation = np.fft.ifft2((spectra.conj() * mean).sum(axis=1)).real
    size, each = np.array(correlation.shape[1:]), np.arange(len(spectra))
    peaks = np.stack(np.unravel_index(correlation.reshape(len(each), -1).argmax(axis=1), tuple(size)), axis=1)
    shifts = ((peaks + size // 2) % size - size // 2).astype(float)
    for axis, step in enumerate(np.eye(2, dtype=int)):
        before, at, after = (correlation[each, *((peaks + way * step) % size).T] for way in (-1, 0, 1))
        bend = before - 2 * at + after
        shifts[:, axis] += np.divide(before - after, 2 * bend, out=np.zeros(len(each)), where=bend < 0)
    return np.asarray(shifts)


def shift_images(images: Array, shifts: Array) -> Array:
    """Images (n, H, W, ...) moved, by cubic interpolation. The edge is repeated into the room left."""
    whole = np.floor(-shifts).astype(int)
    fractions, moved = -shifts - whole, np.empty_like(images)
    for part in iter_blocks(len(images), BLOCK_VALUES // 8 // images[0].size):
        if not fractions[part].any():
            moved[part] = _cut_windows(images[part], whole[part], 0)
            continue
        some = _cut_windows(images[part], whole[part] - 1, 3).astype(np.result_type(images.dtype, np.float32))
        for axis, t in enumerate(fractions[part].T.reshape(2, -1, *[1] * (images.ndim - 1)), 1):
            weights = (
                t * (t * (2 - t) - 1),
                t * t * (3 * t - 5) + 2,
                t * (t * (4 - 3 * t) + 1),
                t * t * (t - 1),
            )
            taps = [some[(*[ALL] * axis, slice(tap, tap + images.shape[axis]))] for tap in range(4)]
            halves = [(weight / 2).astype(some.dtype) for weight in weights]
            some = reduce(iadd, map(np.multiply, taps, halves, strict=False))
        moved[part] = round_to_dtype(some, images.dtype)
    return moved


def _cut_windows(images: Array, corners: Array, more: int) -> Array:
    """(n, H + more, W + more, ...) of each image from its corner (n, 2) on, with the edge repeated."""
    corners = corners.clip(-np.add(images.shape[1:3], more), images.shape[1:3])
    before, after = np.maximum(-corners.min(axis=0), 0), np.maximum(corners.max(axis=0) + more, 0)
    padded = np.pad(images, [(0, 0), *zip(before, after, strict=True), *[(0, 0)] * (images.ndim - 3)], "edge")
    views = sliding_window_view(padded, (1, *(side + more for side in images.shape[1:3]), *images.shape[3:]))
    places = np.arange(len(images)), *(corners + before).T, *[0] * (images.ndim - 2)
    return np.asarray(views[places])


def standardise_images(pictures: Array) -> Array:
    """Pictures (n, H, W[, 3]) as (n, H, W, channels) float32, with zero means and unit RMS."""
    flat = pictures.reshape(len(pictures), pictures.shape[1] * pictures.shape[2], -1)
    offset, gain = measure_offset_and_gain(flat)
    result: Array = ((flat - offset[:, None]) * gain[:, None, None]).astype(np.float32)
    return result.reshape(*pictures.shape[:3], -1)


def find_whole_pixel_shifts(images: Array, reference: Array) -> Array:
    """(n, 2) the moves down and right that correlate standardised images best with `reference`."""
    size = images.shape[1:3]
    cross = np.fft.rfft2(images, axes=(1, 2)).conj() * np.fft.rfft2(reference, axes=(0, 1))
    correlation = np.fft.irfft2(np.einsum("nhwc->nhw", cross), s=size).reshape(len(images), -1)
    peaks = np.stack(np.unravel_index(correlation.argmax(axis=1), size), axis=1)
    half = np.array(size) // 2
    shifts: Array = (peaks + half) % size - half
    return shifts
