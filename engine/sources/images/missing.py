"""Record the pixels that have no value, and fill them in, so that no NaN reaches the later stages."""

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
"""An image is left out if more than this share of its pixels are missing.

A pixel position is ignored in this count unless most images have a value there.
"""
STAGE = "Looking for gaps"


def handle_missing_pixels(
    dataset: Dataset, settings: Settings, progress: Progress, means: Array | None = None
) -> Dataset:
    """Record the missing pixels and fill them in place. Drop the images with too many missing pixels.

    With the setting `missing="mean"`, the pixels are filled from the mean image of this data set. To use the
    means of an existing analysis instead, pass `means`.
    """
    pixels = dataset.pixels
    if pixels.dtype.kind != "f" or not len(pixels):
        return dataset
    count, height, width = pixels.shape[:3]
    packed_missing = None
    missing_counts = np.zeros((height, width), int)
    for part in _image_blocks(pixels, progress):
        if np.isnan(pixels[part]).any():
            is_missing = np.asarray(
                np.isnan(pixels[part]).reshape(-1, height, width, math.prod(pixels.shape[3:])).any(axis=3)
            )
            packed_missing = (
                np.zeros((count, height, (width + 7) // 8), np.uint8)
                if packed_missing is None
                else packed_missing
            )
            packed_missing[part] = np.packbits(is_missing, axis=2)
            missing_counts += is_missing.sum(axis=0)
    if packed_missing is None:
        return dataset
    usually_present = np.packbits(2 * missing_counts <= count, axis=1)
    usual_count = max(1, int(np.bitwise_count(usually_present).sum()))
    missing_shares = np.bitwise_count(packed_missing & usually_present).sum(axis=(1, 2)) / usual_count
    dataset = _drop_incomplete_images(
        replace(dataset, missing_pixels=packed_missing), missing_shares, settings
    )
    if settings.missing == "mean":
        dataset = (
            _fill_with_own_means(dataset, progress)
            if means is None
            else _fill_with_given_means(dataset, means)
        )
    for image in dataset.pixels:
        if (is_missing := np.isnan(image)).any():
            # Filling with the median keeps the missing pixels from affecting the contrast and the alignment.
            image[is_missing] = 0 if is_missing.all() else np.median(image[~is_missing])
    valid = dataset.find_valid_pixels(np.arange(len(dataset.files)))
    if valid is None:
        return replace(dataset, missing_pixels=None)
    return dataset.with_notes(
        f"Of the {valid.size:,} pixels, {valid.size - int(valid.sum()):,} have no value in some image. "
        "Only those that have one in every analysed image are used."
    )


def _image_blocks(pixels: Array, progress: Progress) -> Iterator[slice]:
    return iter_blocks(len(pixels), BLOCK_VALUES // math.prod(pixels.shape[1:]), STAGE, progress)


def _drop_incomplete_images(dataset: Dataset, missing_shares: Array, settings: Settings) -> Dataset:
    """Drop the images that lack too many pixels.

    If that would drop most of the images, drop only those that are empty.
    """
    is_incomplete = missing_shares > MAX_MISSING_SHARE
    if 2 * is_incomplete.sum() > len(missing_shares):
        is_incomplete = missing_shares > 0.999
    kept = set(match_names([dataset.files[row] for row in np.flatnonzero(is_incomplete)], settings.keep))
    dropped = [row for row in np.flatnonzero(is_incomplete).tolist() if dataset.files[row] not in kept]
    if not dropped or settings.keep_all:
        return dataset
    skipped = [
        SkippedItem(
            dataset.files[row],
            f"{LEFT_OUT_PREFIX}{format_percent(missing_shares[row])} of its pixels have no value",
        )
        for row in dropped
    ]
    dataset = replace(
        compact_in_place(dataset, np.delete(np.arange(len(missing_shares)), dropped)),
        skipped=(*dataset.skipped, *skipped),
    )
    return dataset.with_notes(f"Left out for lacking too many pixels: {format_count(len(dropped), 'image')}.")


def _fill_with_given_means(dataset: Dataset, means: Array) -> Dataset:
    np.copyto(dataset.pixels, means, "unsafe", np.isnan(dataset.pixels))
    never_present = np.packbits(np.atleast_3d(np.isnan(means)).any(axis=2), axis=1)
    assert dataset.missing_pixels is not None
    return replace(dataset, missing_pixels=dataset.missing_pixels & never_present).with_notes(
        "Gaps were filled in with the analysed images' mean."
    )


def _fill_with_own_means(dataset: Dataset, progress: Progress) -> Dataset:
    """Fill each missing pixel with the mean of the other images at that pixel."""
    pixels = dataset.pixels
    total, known = np.zeros(dataset.shape), np.zeros(dataset.shape, int)
    for part in _image_blocks(pixels, progress):
        total += np.nansum(pixels[part], axis=0, dtype=float)
        known += (~np.isnan(pixels[part])).sum(axis=0)
    means = np.divide(total, known, out=np.full(dataset.shape, np.nan), where=known > 0)
    for part in _image_blocks(pixels, progress):
        np.copyto(pixels[part], means, "unsafe", np.isnan(pixels[part]))
    never_present = np.packbits(np.atleast_3d(known == 0).any(axis=2), axis=1)
    filled = int((len(pixels) - known)[known > 0].sum())
    dataset = replace(
        dataset, missing_pixels=np.broadcast_to(never_present, (len(pixels), *never_present.shape))
    )
    if not filled:
        return dataset
    return dataset.with_notes(
        f"Filled in with the mean of the other images: {format_count(filled, 'value')}."
    )
