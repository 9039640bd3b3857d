"""Samples as they are stored, turned into prepared values one block at a time."""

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

    With "edges", the template is the images' mean edges (channels, h, w) as complex numbers, and a shift can
    be a fraction of a pixel. With "whole_pixels", the template is their standardised mean (H, W, channels).
    Only analyses that were fitted by release 0.1.0 have the second method.
    """

    method: AlignmentMethod
    template: Array


@dataclass(frozen=True, eq=False)
class Samples:
    """A prepared value is `(stored / full scale - offset) * gain`, and zero outside the mask."""

    pixels: Array  # (M, H, W), (M, H, W, C) or (M, D) in the stored type, already shifted if aligned
    rows: Array | None = None  # (N,) the rows of `pixels` in use; None for all
    offset: Array | None = None  # (N, channels), if normalised
    gain: Array | None = None  # (N,), if normalised
    mask: Array | None = None  # (H, W) bool, if there is a region or some pixels have no value
    shifts: Array | None = None  # (N, 2) pixels moved down and right, if aligned
    alignment: Alignment | None = None  # what gave the shifts
    column_scaling: Array | None = None  # (2, D) the means and deviations of a table's columns, if scaled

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
        """The number of values a sample has inside the region."""
        return self.size if self.mask is None else int(self.mask.sum()) * self.channels

    @property
    def block_rows(self) -> int:
        return max(1, BLOCK_VALUES // self.size)

    @cached_property
    def flat_mask(self) -> Array | None:
        """(D,) bool."""
        return None if self.mask is None else np.repeat(self.mask.ravel(), self.channels)

    def take(self, rows: Array) -> Self:
        """These samples only, prepared as they are. No pixels are copied."""
        each = {name: getattr(self, name) for name in ("offset", "gain", "shifts")}
        kept = {name: values[rows] for name, values in each.items() if values is not None}
        return replace(self, rows=rows if self.rows is None else self.rows[rows], **kept)

    def stored(self, rows: Rows, columns: slice = ALL) -> Array:
        """(n, d) in the stored type."""
        flat = self.pixels.reshape(len(self.pixels), -1)
        return flat[rows if self.rows is None else self.rows[rows], columns]

    def values(self, rows: Rows, columns: slice = ALL) -> Array:
        """(n, d) prepared values, a new float64 array."""
        block: Array = self.stored(rows, columns).astype(np.float64)
        block *= 1 / full_scale(self.pixels.dtype)
        if self.offset is not None and self.gain is not None:
            offset, first = self.offset[rows], columns.start or 0
            for channel in range(self.channels):
                block[:, (channel - first) % self.channels :: self.channels] -= offset[:, channel, None]
            block *= self.gain[rows, None]
        if self.flat_mask is not None:
            block *= self.flat_mask[columns]
        return block

    def images(self, rows: Rows) -> Array:
        """(n, *shape) pixel values, aligned but neither normalised nor masked."""
        return np.divide(self.stored(rows), full_scale(self.pixels.dtype), dtype=float).reshape(
            -1, *self.shape
        )

    def pixel_errors(self, squares: Array, rows: Rows = ALL) -> Array:
        """Squared distances in prepared values, one for each of these samples, as RMSE in pixel values."""
        errors: Array = np.sqrt(squares / self.active_size)
        return errors if self.gain is None else errors / self.gain[rows]

    def to_image(self, values: Array, sample: int | None = None) -> Array:
        """Prepared values (D,) as pixel values in `shape`, NaN outside the region.

        They get back the brightness and contrast of `sample`, or those typical of the set.
        """
        picture = values.reshape(self.shape).astype(float)
        if self.offset is not None and self.gain is not None:
            offset, gain = (
                self._typical_offset_and_gain if sample is None else (self.offset[sample], self.gain[sample])
            )
            picture = picture / gain + offset
        if self.mask is not None:
            picture[~self.mask] = np.nan
        return picture

    @cached_property
    def _typical_offset_and_gain(self) -> tuple[Array, float]:
        assert self.offset is not None and self.gain is not None
        return self.offset.mean(axis=0), float(np.median(self.gain))


def measure_offset_and_gain(pictures: Array) -> tuple[Array, Array]:
    """For values (n, pixels, channels): each channel's mean (n, channels) and 1 / RMS about them (n,)."""
    offset = np.einsum("npc->nc", pictures) / pictures.shape[1]
    centred = pictures - offset[:, None]
    rms = np.sqrt(np.einsum("npc,npc->n", centred, centred) / centred[0].size)
    # A blank image has no contrast to even out; what rounding leaves must not be blown up.
    return offset, 1 / np.where(rms > 1e-12 * np.abs(offset).max(axis=1), rms, 1)
