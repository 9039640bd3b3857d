"""Pixels without a value. They are noted and filled in, so that no NaN reaches the later stages."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from engine.core.dataset import LEFT_OUT, Array, Dataset, Skipped, compacted
from engine.core.names import matching
from engine.core.phrases import counted, percent
from engine.core.progress import BLOCK_VALUES, Progress, blocks
from engine.settings import Settings

SPOILING = 0.25
"""An image is left out if it lacks more than this share of the pixels that most images have."""
STAGE = "Looking for gaps"


def without_gaps(
    dataset: Dataset, settings: Settings, progress: Progress, means: Array | None = None
) -> Dataset:
    """Changes the pixels in place. An analysis's `means` may fill gaps in place of the set's own."""
    pixels = dataset.pixels
    if pixels.dtype.kind != "f" or not len(pixels):
        return dataset
    count, (height, width), gaps = len(pixels), pixels.shape[1:3], None
    lacking = np.zeros((height, width), int)
    for part in _parts(pixels, progress):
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
    dataset = _without_spoilers(replace(dataset, gaps=gaps), shares, settings)
    if settings.missing == "mean":
        dataset = _with_means(dataset, progress) if means is None else _filled(dataset, means)
    for image in dataset.pixels:
        if (holes := np.isnan(image)).any():
            # A typical value keeps the gaps from affecting the contrast and the alignment.
            image[holes] = 0 if holes.all() else np.median(image[~holes])
    valid = dataset.valid(np.arange(len(dataset.files)))
    if valid is None:
        return replace(dataset, gaps=None)
    return dataset.noting(
        f"Of the {valid.size:,} pixels, {valid.size - int(valid.sum()):,} have no value in some image. "
        "Only those that have one in every analysed image are used."
    )


def _parts(pixels: Array, progress: Progress) -> Iterator[slice]:
    return blocks(len(pixels), BLOCK_VALUES // math.prod(pixels.shape[1:]), STAGE, progress)


def _without_spoilers(dataset: Dataset, shares: Array, settings: Settings) -> Dataset:
    spoiling = shares > (SPOILING if 2 * (shares > SPOILING).sum() <= len(shares) else 0.999)
    kept = set(matching([dataset.files[row] for row in np.flatnonzero(spoiling)], settings.keep))
    out = [row for row in np.flatnonzero(spoiling).tolist() if dataset.files[row] not in kept]
    if not out or settings.keep_all:
        return dataset
    skipped = [
        Skipped(dataset.files[row], f"{LEFT_OUT}{percent(shares[row])} of its pixels have no value")
        for row in out
    ]
    dataset = replace(
        compacted(dataset, np.delete(np.arange(len(shares)), out)), skipped=(*dataset.skipped, *skipped)
    )
    return dataset.noting(f"Left out for lacking too many pixels: {counted(len(out), 'image')}.")


def _filled(dataset: Dataset, means: Array) -> Dataset:
    np.copyto(dataset.pixels, means, "unsafe", np.isnan(dataset.pixels))
    never = np.packbits(np.atleast_3d(np.isnan(means)).any(axis=2), axis=1)
    assert dataset.gaps is not None
    return replace(dataset, gaps=dataset.gaps & never).noting(
        "Gaps were filled in with the analysed images' mean."
    )


def _with_means(dataset: Dataset, progress: Progress) -> Dataset:
    """Each gap gets the mean of the other images at that pixel."""
    pixels = dataset.pixels
    total, known = np.zeros(dataset.shape), np.zeros(dataset.shape, int)
    for part in _parts(pixels, progress):
        total += np.nansum(pixels[part], axis=0, dtype=float)
        known += (~np.isnan(pixels[part])).sum(axis=0)
    means = np.divide(total, known, out=np.full(dataset.shape, np.nan), where=known > 0)
    for part in _parts(pixels, progress):
        np.copyto(pixels[part], means, "unsafe", np.isnan(pixels[part]))
    never = np.packbits(np.atleast_3d(known == 0).any(axis=2), axis=1)
    filled = int((len(pixels) - known)[known > 0].sum())
    dataset = replace(dataset, gaps=np.broadcast_to(never, (len(pixels), *never.shape)))
    return dataset.noting(
        *[f"Filled in with the mean of the other images: {counted(filled, 'value')}."] * bool(filled)
    )
