"""Samples that keep their stored type, and are converted to prepared values one block at a time."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, Self

import numpy as np

from engine.core.dataset import Array, full_scale
from engine.core.progress import BLOCK_VALUES

Rows = slice | Array | list[int]
ALL = slice(None)
AlignmentMethod = Literal["edges", "whole_pixels"]


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a set of images was aligned. New images must be aligned in the same way.

    With the method "edges", the template is the mean of the images' edges. It holds complex numbers, and has
    the shape (channels, h, w). A shift can be a fraction of a pixel.

    With the method "whole_pixels", the template is the standardised mean image, shape (H, W, channels). Only
    analyses that were fitted by release 0.1.0 use this method.
    """

    method: AlignmentMethod
    template: Array


@dataclass(frozen=True, eq=False)
class Samples:
    """N samples, chosen from M stored rows, and the parameters that convert them to prepared values.

    A prepared value is `(stored / full scale - offset) * gain`. The full scale is the maximum of the integer
    type, or 1 for floats. Outside the mask, a prepared value is zero.
    """

    # The values in their stored type, shape (M, H, W), (M, H, W, C) or (M, D). Aligned images are already
    # shifted.
    pixels: Array
    rows: Array | None = None  # The rows of `pixels` that are used, shape (N,). None means all rows.
    offset: Array | None = None  # The channel means that normalising subtracts, shape (N, channels).
    gain: Array | None = None  # The factor by which normalising multiplies each image, shape (N,).
    # A boolean mask of the analysed pixels, shape (H, W). It is set if there is a region, or if some pixels
    # are missing.
    mask: Array | None = None
    # The shift of each aligned image in pixels, down and to the right, shape (N, 2).
    shifts: Array | None = None
    alignment: Alignment | None = None  # The method and the template that gave the shifts.
    # The means and standard deviations that a table's columns were scaled by, shape (2, D).
    column_scaling: Array | None = None

    def __len__(self) -> int:
        return len(self.pixels if self.rows is None else self.rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @property
    def active_size(self) -> int:
        """The number of values of one sample that lie inside the mask."""
        return self.size if self.mask is None else int(self.mask.sum()) * self.channels

    @property
    def block_rows(self) -> int:
        """The number of samples to convert at once."""
        return max(1, BLOCK_VALUES // self.size)

    @cached_property
    def flat_mask(self) -> Array | None:
        """The mask with one entry for each value of a sample, shape (D,), or None if there is no mask."""
        return None if self.mask is None else np.repeat(self.mask.ravel(), self.channels)

    def take(self, rows: Array) -> Self:
        """Return a subset of the samples with the same preparation. No pixels are copied."""
        per_sample = {name: getattr(self, name) for name in ("offset", "gain", "shifts")}
        kept = {name: values[rows] for name, values in per_sample.items() if values is not None}
        return replace(self, rows=rows if self.rows is None else self.rows[rows], **kept)

    def stored(self, rows: Rows, columns: slice = ALL) -> Array:
        """Return these rows and columns (n, d) in their stored type, without preparation."""
        flat = self.pixels.reshape(len(self.pixels), -1)
        return flat[rows if self.rows is None else self.rows[rows], columns]

    def values(self, rows: Rows, columns: slice = ALL) -> Array:
        """Return the prepared values (n, d) of these rows and columns, as a new float64 array."""
        block: Array = self.stored(rows, columns).astype(np.float64)
        block *= 1 / full_scale(self.pixels.dtype)
        if self.offset is not None and self.gain is not None:
            offset = self.offset[rows]
            first = columns.start or 0
            for channel in range(self.channels):
                block[:, (channel - first) % self.channels :: self.channels] -= offset[:, channel, None]
            block *= self.gain[rows, None]
        if self.flat_mask is not None:
            block *= self.flat_mask[columns]
        return block

    def images(self, rows: Rows) -> Array:
        """Return the pixel values (n, *shape) of these rows, aligned but neither normalised nor masked."""
        return np.divide(self.stored(rows), full_scale(self.pixels.dtype), dtype=float).reshape(
            -1, *self.shape
        )

    def pixel_errors(self, squares: Array, rows: Rows = ALL) -> Array:
        """Convert each sample's squared distance, in prepared values, to an RMSE in pixel values."""
        errors: Array = np.sqrt(squares / self.active_size)
        return errors if self.gain is None else errors / self.gain[rows]

    def to_image(self, values: Array, sample: int | None = None) -> Array:
        """Convert prepared values (D,) back to an image of pixel values, with NaN outside the mask.

        The image gets the brightness and contrast of the sample with the index `sample`. If `sample` is None,
        the typical brightness and contrast of the set are used.
        """
        image = values.reshape(self.shape).astype(float)
        if self.offset is not None and self.gain is not None:
            offset, gain = (
                self._typical_offset_and_gain if sample is None else (self.offset[sample], self.gain[sample])
            )
            image = image / gain + offset
        if self.mask is not None:
            image[~self.mask] = np.nan
        return image

    @cached_property
    def _typical_offset_and_gain(self) -> tuple[Array, float]:
        assert self.offset is not None and self.gain is not None
        return self.offset.mean(axis=0), float(np.median(self.gain))


def measure_offset_and_gain(images: Array) -> tuple[Array, Array]:
    """Return the offset and the gain that normalise each of the images (n, pixels, channels).

    The offset (n, channels) is each channel's mean. The gain (n,) is 1 / RMS of the centred values.
    """
    offset = np.einsum("npc->nc", images) / images.shape[1]
    centred = images - offset[:, None]
    rms = np.sqrt(np.einsum("npc,npc->n", centred, centred) / centred[0].size)
    # A blank image keeps a gain of 1, so that its rounding errors are not amplified.
    return offset, 1 / np.where(rms > 1e-12 * np.abs(offset).max(axis=1), rms, 1)
