"""Pixels without a value. They are noted and filled in, so that no NaN reaches the later stages."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.core.dataset import LEFT_OUT_PREFIX, Array, Dataset, SkippedItem, compact_in_place
from engine.core.names import match_names
from engine.core.phrases import format_count, format_percent
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.settings import Settings

MAX_MISSING_SHARE = 0.25
"""An image is left out if it lacks more than this share of the pixels that most images have."""
STAGE = "Looking for gaps"


def handle_missing_pixels(
    dataset: Dataset, settings: Settings, progress: Progress, means: Array | None = None
) -> Dataset:
    """Changes the pixels in place. An analysis's `means` may fill gaps in place of the set's own."""
    pixels = dataset.pixels
    if pixels.dtype.kind != "f" or not len(pixels):
        return dataset
    count, (height, width), gaps = len(pixels), pixels.shape[1:3], None
    lacking = np.zeros((height, width), int)
    for part in _image_blocks(pixels, progress):
        if np.isnan(pixels[part]).any():
            holes = np.asarray(
                np.isnan(pixels[part]).reshape(-1, height, width, math.prod(pixels.shape[3:])).any(axis=3)
            )
            gaps = np.zeros((count, height, (width + 7) // 8), np.uint8) if gaps is None else gaps
            gaps[part] = np.packbits(holes, axis=2)
            lacking += holes.sum(axis=0)
    if gaps is None:
        return dataset
    usual = np.packbits(2 * lacking <= count, axis=1)
    shares = np.bitwise_count(gaps & usual).sum(axis=(1, 2)) / max(1, int(np.bitwise_count(usual).sum()))
    dataset = _drop_incomplete_images(replace(dataset, missing_pixels=gaps), shares, settings)
    if settings.missing == "mean":
        dataset = (
            _fill_with_own_means(dataset, progress)
            if means is None
            else _fill_with_given_means(dataset, means)
        )
    for image in dataset.pixels:
        if (holes := np.isnan(image)).any():
            # A typical value keeps the gaps from affecting the contrast and the alignment.
            image[holes] = 0 if holes.all() else np.median(image[~holes])
    valid = dataset.find_valid_pixels(np.arange(len(dataset.files)))
    if valid is None:
        return replace(dataset, missing_pixels=None)
    return dataset.with_notes(
        f"Of the {valid.size:,} pixels, {valid.size - int(valid.sum()):,} have no value in some image. "
        "Only those that have one in every analysed image are used."
    )


def _image_blocks(pixels: Array, progress: Progress) -> Iterator[slice]:
    return iter_blocks(len(pixels), BLOCK_VALUES // math.prod(pixels.shape[1:]), STAGE, progress)


def _drop_incomplete_images(dataset: Dataset, shares: Array, settings: Settings) -> Dataset:
    spoiling = shares > (
        MAX_MISSING_SHARE if 2 * (shares > MAX_MISSING_SHARE).sum() <= len(shares) else 0.999
    )
    kept = set(match_names([dataset.files[row] for row in np.flatnonzero(spoiling)], settings.keep))
    out = [row for row in np.flatnonzero(spoiling).tolist() if dataset.files[row] not in kept]
    if not out or settings.keep_all:
        return dataset
    skipped = [
        SkippedItem(
            dataset.files[row], f"{LEFT_OUT_PREFIX}{format_percent(shares[row])} of its pixels have no value"
        )
        for row in out
    ]
    dataset = replace(
        compact_in_place(dataset, np.delete(np.arange(len(shares)), out)),
        skipped=(*dataset.skipped, *skipped),
    )
    return dataset.with_notes(f"Left out for lacking too many pixels: {format_count(len(out), 'image')}.")


def _fill_with_given_means(dataset: Dataset, means: Array) -> Dataset:
    np.copyto(dataset.pixels, means, "unsafe", np.isnan(dataset.pixels))
    never = np.packbits(np.atleast_3d(np.isnan(means)).any(axis=2), axis=1)
    assert dataset.missing_pixels is not None
    return replace(dataset, missing_pixels=dataset.missing_pixels & never).with_notes(
        "Gaps were filled in with the analysed images' mean."
    )


def _fill_with_own_means(dataset: Dataset, progress: Progress) -> Dataset:
    """Each gap gets the mean of the other images at that pixel."""
    pixels = dataset.pixels
    total, known = np.zeros(dataset.shape), np.zeros(dataset.shape, int)
    for part in _image_blocks(pixels, progress):
        total += np.nansum(pixels[part], axis=0, dtype=float)
        known += (~np.isnan(pixels[part])).sum(axis=0)
    means = np.divide(total, known, out=np.full(dataset.shape, np.nan), where=known > 0)
    for part in _image_blocks(pixels, progress):
        np.copyto(pixels[part], means, "unsafe", np.isnan(pixels[part]))
    never = np.packbits(np.atleast_3d(known == 0).any(axis=2), axis=1)
    filled = int((len(pixels) - known)[known > 0].sum())
    dataset = replace(dataset, missing_pixels=np.broadcast_to(never, (len(pixels), *never.shape)))
    return dataset.with_notes(
        *[f"Filled in with the mean of the other images: {format_count(filled, 'value')}."] * bool(filled)
    )
