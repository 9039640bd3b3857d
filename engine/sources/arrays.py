"""Build a Dataset from the blocks of an array. IDX files, containers and pixel tables all use this."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Labels, Preview, SkippedItem, full_scale
from engine.core.memory import allocate
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks, silent
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import DecodeError, describe_depth
from engine.sources.images.batches import (
    READING_STAGE,
    DatasetBuilder,
    ImageBatch,
    ImageStorage,
    stack_images,
)
from engine.sources.images.decode import to_working_dtype
from engine.sources.images.resize import TargetFormat, convert_to_target
from engine.sources.stacks import SampleLayout, describe_axes, make_index_columns


@dataclass(frozen=True)
class SampleBlocks:
    """The samples of one file."""

    file: str  # The file's path, relative to the source's root.
    shape: tuple[int, ...]  # (N, H, W) or (N, H, W, C) for images, and (N, D) for a table.
    blocks: Iterable[Array]  # Blocks of consecutive samples. They can be read only once.
    bands: tuple[str, ...] = ()  # The names of the channels. It is empty for grey and RGB images.
    step: int = 1  # A step of N means that the blocks hold only every Nth sample of the file.
    # The pixel value that means white in a file of integers, or 0 for any other file. If a block has missing
    # pixels, it has already been converted to floats and scaled.
    white: int = 0


def rows_per_block(shape: tuple[int, ...]) -> int:
    return max(1, min(4096, BLOCK_VALUES // int(np.prod(shape[1:]))))


def check_idx_shape(file: str, shape: tuple[int, ...]) -> None:
    """Refuse an IDX array that is neither images nor a table, or that exceeds a size limit."""
    if not (len(shape) in (2, 3) or (len(shape) == 4 and shape[3] <= 4)) or 0 in shape[1:]:
        raise InputError(
            f"{file} holds an array of shape ({', '.join(map(str, shape[:8]))}). "
            "Images are N x H x W or N x H x W x 3, and a table is N x D."
        )
    limits.check_samples(file, shape[0])
    if len(shape) == 2:
        limits.check_columns(file, shape[1])
    else:
        limits.check_array(file, shape[2], shape[1], 1)


def read_sample_layout(
    name: str,
    root: Path | None,
    layout: SampleLayout,
    labels: Labels | None,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """Read the samples of one array. `labels` has an entry for each index of the sample axis."""
    has_images = len(layout.shape) > 1
    dtype = layout.stack.dtype
    notes = []
    # For a table, the setting `every` is applied later, because the table may be transposed first.
    every = settings.every if has_images else 1
    indices = np.arange(0, layout.count, every)
    shape = (len(indices), *layout.shape)

    def rows(stage: str = "") -> Iterator[Array]:
        for part in iter_blocks(len(indices), rows_per_block(shape), stage, progress if stage else silent):
            yield layout.read_samples(slice(part.start * every, (part.stop - 1) * every + 1, every))

    values = rows()
    white = int(full_scale(dtype)) if dtype.kind in "iu" else 0
    from_64_bits = has_images and dtype.kind in "iu" and dtype.itemsize == 8 and layout.stack.no_data is None
    if from_64_bits:
        dtype, white = _smallest_image_dtype(rows("Measuring images")), 0
        values = (block.astype(dtype) for block in values)
        notes.append(f"The 64-bit integers were read as {dtype.name}, which holds their range.")
    has_alpha = settings.reads_plain_pages and layout.shape[2:] in ((2,), (4,))
    part = SampleBlocks(name, shape, values, () if has_alpha else layout.bands, every, white)
    file_columns = make_index_columns(layout.index_title, indices, layout.stack.seconds) if has_images else {}
    dataset = read_sample_blocks(
        name, root, [part], labels and labels.take(indices), settings, progress, preview, file_columns
    )
    if layout.axes.array or layout.axes.letters not in ("NX", "NYX", "NYXS") or settings.slice:
        notes.insert(0, describe_axes(layout.axes, len(dataset.bands)))
    stats = replace(dataset.stats, from_64_bits=from_64_bits)
    return replace(dataset, axes=layout.axes, stats=stats, notes=(*notes, *dataset.notes))


def _smallest_image_dtype(values: Iterable[Array]) -> np.dtype[Any]:
    """Return the smallest usual image dtype that holds these 64-bit integers.

    Such arrays exist because int64 is NumPy's default, but no image really needs 64 bits. If the pixels were
    divided by the maximum of int64, they would all be black.
    """
    low = high = 0
    for block in values:
        low, high = min(low, int(block.min())), max(high, int(block.max()))
    for kind in (np.uint8, np.uint16, np.int16):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return np.dtype(kind)
    return np.dtype(np.float64)


def read_sample_blocks(
    name: str,
    root: Path | None,
    parts: list[SampleBlocks],
    labels: Labels | None,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
    file_columns: Mapping[str, Column] | None = None,
) -> Dataset:
    """Join the samples of one or more files into a Dataset. A table's missing values stay NaN.

    `labels` and `file_columns` have one entry for each row of each part.
    """
    total = sum(part.shape[0] for part in parts)
    limits.check_samples(name, total)
    if len(parts[0].shape) == 2:
        return replace(_read_table(name, root, parts, total, progress), labels=labels)

    sizes: Counter[tuple[int, int]] = Counter()
    for part in parts:
        sizes[part.shape[2], part.shape[1]] += part.shape[0]
    target = TargetFormat.from_settings(settings, sizes.most_common(1)[0][0], len(parts[0].bands))
    builder = DatasetBuilder(name, root, target, progress, preview)
    kept = np.ones(total, bool)
    done = 0
    for part in parts:
        first = done
        for block in part.blocks:
            # Resize in small batches, because resizing is slow and enlarged images take far more memory.
            resized = block.shape[2:0:-1] != target.size
            step = min(256, rows_per_block((0, *target.size, target.bands or 1))) if resized else len(block)
            for rows in iter_blocks(len(block), step):
                progress(READING_STAGE, done, total)
                stop = done + rows.stop - rows.start
                indices = range((done - first) * part.step, (stop - first) * part.step, part.step)
                batch = _make_batch(
                    [f"{part.file}#{index}" for index in indices], block[rows], target, kept[done:stop]
                )
                batch.bands, batch.white = part.bands, part.white
                builder.add(batch, total - stop)
                done = stop
    dataset = builder.build(settings)
    file_columns = {title: column.take(kept) for title, column in (file_columns or {}).items()}
    return replace(
        dataset, labels=labels if not labels or kept.all() else labels.take(kept), file_columns=file_columns
    )


def _make_batch(names: list[str], block: Array, target: TargetFormat, kept: Array) -> ImageBatch:
    """Convert a block to the target format, and set `kept` to False for each image that is skipped."""
    storage = ImageStorage((block.shape[2], block.shape[1]), describe_depth(block.dtype))
    block = to_working_dtype(block)
    if block.ndim == 4 and block.shape[3] == 1:
        block = block[..., 0]
    has_target_channels = block.ndim == 3 or (target.bands and target.color != "gray")
    if (
        has_target_channels
        and storage.size == target.size
        and (block.dtype.kind != "f" or np.isfinite(block).all())
    ):
        return ImageBatch(names, block, [(storage, len(block))])
    batch, images = ImageBatch(), []
    for row, (name, stored) in enumerate(zip(names, block, strict=True)):
        try:
            image, changes = convert_to_target(stored, storage.size, target)
        except DecodeError as error:
            batch.skipped.append(SkippedItem(name, str(error)))
            kept[row] = False
            continue
        images.append(image)
        batch.files.append(name)
        batch.change_counts.update(changes)
    batch.storage_runs.append((storage, len(images)))
    batch.pixels = stack_images(images) if images else None
    return batch


def _read_table(
    name: str, root: Path | None, parts: list[SampleBlocks], total: int, progress: Progress
) -> Dataset:
    width, done = parts[0].shape[1], 0
    values = allocate((total, width), np.float64)
    for block in chain.from_iterable(part.blocks for part in parts):
        progress("Reading the table", done, total)
        with np.errstate(all="ignore"):
            values[done : done + len(block)] = block
        done += len(block)
    files = tuple(f"{part.file}#{index}" for part in parts for index in range(part.shape[0]))
    return Dataset(name, values, files, root, default_column_names(width))


def default_column_names(count: int) -> tuple[str, ...]:
    return tuple(f"column {number}" for number in range(1, count + 1))


def make_class_column(values: Array, present: Array | None = None) -> Column:
    """Make a class column from the numbers in `values`, which has shape (N,).

    The boolean array `present` marks the samples that have a class. Only the distinct numbers are turned into
    text, which keeps this fast.
    """
    present = np.ones(len(values), bool) if present is None else present
    distinct = np.unique(values[present])
    codes = np.where(present, np.searchsorted(distinct, values), -1).astype(np.int32)
    return Column(tuple(str(value).removesuffix(".0") for value in distinct.tolist()), codes)
