"""What is kept of a data set in order to know its samples again."""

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

SIGNATURE_SIDE_CELLS = 4
"""Along each side of a sketch: enough to tell a retouched picture from another, and too few to show it."""
CHECKING_STAGE = "Checking the samples"
FORMATS_READ_DIFFERENTLY = {"TIFF", "DICOM", "NIfTI", "FITS", "video"}  # before the present version


def get_read_parameters(dataset: Dataset, settings: Settings) -> ReadParameters:
    dtype = dataset.pixels.dtype.name
    return ReadParameters(
        dataset.shape, dtype, dataset.feature_names, settings.fit, settings.background, READER_VERSION
    )


def may_be_read_differently(known: Identities, dataset: Dataset) -> bool:
    """Whether an earlier release may have read other values from these same files."""
    if (
        known.read_parameters is None
        or known.read_parameters.reader >= READER_VERSION
        or "format" not in dataset.file_columns
    ):
        return False
    return not FORMATS_READ_DIFFERENTLY.isdisjoint(dataset.file_columns["format"].names)


def compute_identities(dataset: Dataset, settings: Settings, progress: Progress) -> Identities:
    """What the data set's samples are recognised by. `settings` are those that it was read with."""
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
    form: ReadParameters | None, dataset: Dataset, settings: Settings, progress: Progress
) -> Identities:
    """The identities of `dataset` in the `read_parameters` of earlier ones, for which it may be read once more."""
    current = get_read_parameters(dataset, settings)
    if (
        form
        and form != replace(current, dtype=form.dtype, reader=form.reader)
        and not dataset.saved_thumbnails
    ):
        earlier = replace(settings, fit=form.fit, background=form.background)
        with suppress(InputError):  # a table that has lost a column is compared on the others
            dataset = read_like(settings.source, form.shape, form.columns, earlier, progress)
    if dataset.saved_thumbnails:
        return dataset.saved_thumbnails.identities
    # A page of a stack is not the sample that holds it as one of its channels.
    alike = form is not None and len(form.shape) > 1 and not dataset.is_table
    alike = alike and form is not None and (not dataset.bands or form.shape[2:] == dataset.shape[2:])
    return Identities(
        dataset.name,
        dataset.files,
        compute_sample_checksums(dataset.pixels, progress, form.dtype if form and alike else ""),
        dataset.labels.classes if dataset.labels else None,
        compute_signatures(dataset.pixels, progress) if alike or dataset.is_table else None,
        get_read_parameters(dataset, settings),
    )


def find_unchanged(known: Identities, now: Identities, rows: Array) -> Array:
    """(M,) bool: whether each known sample is at its row of `now` with the very same content."""
    same: Array = (rows >= 0) & np.equal(now.checksums[rows], known.checksums)
    return same


def compute_sample_checksums(pixels: Array, progress: Progress, dtype: str = "") -> Array:
    """(M,) the CRC-32 of each sample's little-endian bytes; if a `dtype` is given, as that would hold it."""
    sums, wanted = np.empty(len(pixels), np.uint32), np.dtype(dtype or pixels.dtype)
    for part in iter_blocks(
        len(pixels), min(4096, BLOCK_VALUES // prod(pixels.shape[1:])), CHECKING_STAGE, progress
    ):
        block = pixels[part]
        if block.dtype != wanted:  # one deeper image widens the whole set
            block = block / full_scale(block.dtype)
            block = block if wanted.kind == "f" else np.rint(block.clip(-1, 1) * full_scale(wanted))
        block = np.ascontiguousarray(block, wanted.newbyteorder("<"))
        sums[part] = [zlib.crc32(sample.data) for sample in block]
    return sums


def compute_signatures(pixels: Array, progress: Progress) -> Array:
    """What survives a small change: a table's own values, or for images (M, 16) int8 sketches.

    A sketch is the mean grey of 4 x 4 cells, less its mean and at length 127.
    """
    if pixels.ndim == 2:
        return pixels
    step = max(1, min(pixels.shape[1:3]) // 64)
    thinned, sketches = pixels[:, ::step, ::step], np.empty((len(pixels), SIGNATURE_SIDE_CELLS**2), np.int8)
    down, across = (_cell_mean_weights(side) for side in thinned.shape[1:3])
    for part in iter_blocks(len(pixels), BLOCK_VALUES // thinned[0].size, CHECKING_STAGE, progress):
        block = thinned[part].astype(np.float64)
        cells = (down @ (block.sum(axis=3) if block.ndim == 4 else block) @ across.T).reshape(len(block), -1)
        cells -= cells.mean(axis=1, keepdims=True)
        sketches[part] = np.rint(127 * cells / np.maximum(np.linalg.norm(cells, axis=1)[:, None], 1e-300))
    return sketches


def _cell_mean_weights(side: int) -> Array:
    """(4, side) weights."""
    members = np.arange(side) * SIGNATURE_SIDE_CELLS // side == np.arange(SIGNATURE_SIDE_CELLS)[:, None]
    weights: Array = members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return weights
