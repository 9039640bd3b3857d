"""Compute checksums and signatures, which are used to recognise the samples later."""

import zlib
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from engine.core.dataset import Array, Dataset, Identities, ReadParameters, full_scale
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.errors import InputError
from engine.settings import READER_VERSION, Settings
from engine.sources.reading import read_like

# An image's signature is a tiny grey copy with this many cells on each side. That is enough to distinguish a
# retouched image from a different one, and too coarse to reveal the image.
SIGNATURE_SIDE_CELLS = 4
CHECKING_STAGE = "Checking the samples"
# For these formats, older releases of EigenLens may have read different pixel values.
FORMATS_READ_DIFFERENTLY = {"TIFF", "DICOM", "NIfTI", "FITS", "video"}


def get_read_parameters(dataset: Dataset, settings: Settings) -> ReadParameters:
    dtype = dataset.pixels.dtype.name
    return ReadParameters(
        dataset.shape, dtype, dataset.feature_names, settings.fit, settings.background, READER_VERSION
    )


def may_be_read_differently(known: Identities, dataset: Dataset) -> bool:
    """Return whether an earlier release of EigenLens may have read other pixel values from these files."""
    if (
        known.read_parameters is None
        or known.read_parameters.reader >= READER_VERSION
        or "format" not in dataset.file_columns
    ):
        return False
    return not FORMATS_READ_DIFFERENTLY.isdisjoint(dataset.file_columns["format"].names)


def compute_identities(dataset: Dataset, settings: Settings, progress: Progress) -> Identities:
    """Compute what is needed to recognise the samples later. Pass the `settings` that they were read with."""
    if dataset.saved_thumbnails:
        return dataset.saved_thumbnails.identities
    return Identities(
        dataset.name,
        dataset.files,
        compute_sample_checksums(dataset.pixels, progress),
        dataset.labels.classes if dataset.labels else None,
        compute_signatures(dataset.pixels, progress),
        get_read_parameters(dataset, settings),
    )


def compute_comparable_identities(
    parameters: ReadParameters | None, dataset: Dataset, settings: Settings, progress: Progress
) -> Identities:
    """Compute the samples' checksums and signatures, so that they can be compared with older ones.

    `parameters` says how the source was read for the older ones. If the data set was read differently, its
    source is read again with `parameters`.
    """
    current = get_read_parameters(dataset, settings)
    if (
        parameters
        and parameters != replace(current, dtype=parameters.dtype, reader=parameters.reader)
        and not dataset.saved_thumbnails
    ):
        earlier = replace(settings, fit=parameters.fit, background=parameters.background)
        # This fails if a table has lost a column. In that case, compare the columns that remain.
        with suppress(InputError):
            dataset = read_like(settings.source, parameters.shape, parameters.columns, earlier, progress)
    if dataset.saved_thumbnails:
        return dataset.saved_thumbnails.identities
    # Images with different channels are not compared. Otherwise one page of a stack could be paired with a
    # multichannel sample that contains this page as one channel.
    comparable = parameters is not None and len(parameters.shape) > 1 and not dataset.is_table
    comparable = (
        comparable
        and parameters is not None
        and (not dataset.bands or parameters.shape[2:] == dataset.shape[2:])
    )
    return Identities(
        dataset.name,
        dataset.files,
        compute_sample_checksums(
            dataset.pixels, progress, parameters.dtype if parameters and comparable else ""
        ),
        dataset.labels.classes if dataset.labels else None,
        compute_signatures(dataset.pixels, progress) if comparable or dataset.is_table else None,
        get_read_parameters(dataset, settings),
    )


def find_unchanged(known: Identities, now: Identities, rows: Array) -> Array:
    """Return a mask of the old samples whose content has not changed at all, shape (M,).

    The arguments `known` and `now` hold the old and the new samples. `rows` gives each old sample's index
    among the new ones, or -1.
    """
    same: Array = (rows >= 0) & np.equal(now.checksums[rows], known.checksums)
    return same


def compute_sample_checksums(pixels: Array, progress: Progress, dtype: str = "") -> Array:
    """Return the CRC-32 of each sample's little-endian bytes, shape (M,).

    If a `dtype` is given, the pixels are converted to it first.
    """
    sums, wanted = np.empty(len(pixels), np.uint32), np.dtype(dtype or pixels.dtype)
    for part in iter_blocks(
        len(pixels), min(4096, BLOCK_VALUES // prod(pixels.shape[1:])), CHECKING_STAGE, progress
    ):
        block = pixels[part]
        # The dtype may have changed, because one new image with a higher bit depth affects the whole data
        # set.
        if block.dtype != wanted:
            block = block / full_scale(block.dtype)
            block = block if wanted.kind == "f" else np.rint(block.clip(-1, 1) * full_scale(wanted))
        block = np.ascontiguousarray(block, wanted.newbyteorder("<"))
        sums[part] = [zlib.crc32(sample.data) for sample in block]
    return sums


def compute_signatures(pixels: Array, progress: Progress) -> Array:
    """Return a signature of each sample that stays similar after a small change.

    A table row's signature is its own values. An image is divided into 4 x 4 cells, and its signature is the
    mean grey value of each cell. These 16 values are centred on zero and scaled to a norm of 127. The result
    for images is int8, shape (M, 16).
    """
    if pixels.ndim == 2:
        return pixels
    step = max(1, min(pixels.shape[1:3]) // 64)
    thinned = pixels[:, ::step, ::step]
    signatures = np.empty((len(pixels), SIGNATURE_SIDE_CELLS**2), np.int8)
    down, across = (_cell_mean_weights(side) for side in thinned.shape[1:3])
    for part in iter_blocks(len(pixels), BLOCK_VALUES // thinned[0].size, CHECKING_STAGE, progress):
        block = thinned[part].astype(np.float64)
        cells = (down @ (block.sum(axis=3) if block.ndim == 4 else block) @ across.T).reshape(len(block), -1)
        cells -= cells.mean(axis=1, keepdims=True)
        signatures[part] = np.rint(127 * cells / np.maximum(np.linalg.norm(cells, axis=1)[:, None], 1e-300))
    return signatures


def _cell_mean_weights(side: int) -> Array:
    """Return the weights that average a line of pixels into 4 cells, shape (4, side).

    The argument `side` is the number of pixels in the line.
    """
    members = np.arange(side) * SIGNATURE_SIDE_CELLS // side == np.arange(SIGNATURE_SIDE_CELLS)[:, None]
    weights: Array = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return weights
