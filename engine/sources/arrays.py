"""Images and tables that come as blocks of an array: from IDX files, `.npy` files and pixel tables."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Grouping, Labels, Preview, Skipped
from engine.core.memory import allocate
from engine.core.progress import BLOCK_VALUES, Progress, blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.images.batches import STAGE, Batch, Gatherer, stacked
from engine.sources.images.conform import Target, conform
from engine.sources.images.decode import usable_type
from engine.sources.images.formats.page import Unusable, depth_name


@dataclass(frozen=True)
class Part:
    """The samples of one file."""

    file: str  # relative to the root
    shape: tuple[int, ...]  # (N, H, W), (N, H, W, 1 to 4) or a table's (N, D)
    blocks: Iterable[Array]  # consecutive rows; read once


def rows_per_block(shape: tuple[int, ...]) -> int:
    return max(1, min(4096, BLOCK_VALUES // int(np.prod(shape[1:]))))


def check_shape(file: str, shape: tuple[int, ...]) -> None:
    """Refuse an array that is neither images nor a table, or is past a limit."""
    if not (len(shape) in (2, 3) or (len(shape) == 4 and shape[3] <= 4)) or 0 in shape[1:]:
        raise InputError(
            f"{file} holds an array of shape ({', '.join(map(str, shape[:8]))}). "
            "Images are N x H x W or N x H x W x 3, and a table is N x D."
        )
    limits.check_samples(file, shape[0])
    if len(shape) == 2:
        limits.check_columns(file, shape[1])
    elif shape[1] * shape[2] > limits.MAX_IMAGE_PIXELS:
        limit = limits.MAX_IMAGE_PIXELS // 10**6
        raise InputError(f"{file} has images past the limit of {limit} megapixels. Scale them down.")


def read_parts(
    name: str,
    root: Path | None,
    parts: list[Part],
    labels: Labels | None,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """`labels` has one entry for each row of each part."""
    total = sum(part.shape[0] for part in parts)
    limits.check_samples(name, total)
    if len(parts[0].shape) == 2:
        return replace(_read_table(name, root, parts, total, progress), labels=labels)

    sizes: Counter[tuple[int, int]] = Counter()
    for part in parts:
        sizes[part.shape[2], part.shape[1]] += part.shape[0]
    samples = Gatherer(name, root, Target.of(settings, sizes.most_common(1)[0][0]), progress, preview)
    kept = np.ones(total, bool)
    done = 0
    for part in parts:
        first = done
        for block in part.blocks:
            # Resizing is slow for each image, and enlarging makes a block far bigger than it came.
            resized = block.shape[2:0:-1] != samples.target.size
            step = min(256, rows_per_block((0, *samples.target.size))) if resized else len(block)
            for rows in blocks(len(block), step):
                progress(STAGE, done, total)
                stop = done + rows.stop - rows.start
                names = [f"{part.file}#{index}" for index in range(done - first, stop - first)]
                samples.add(_batch(names, block[rows], samples.target, kept[done:stop]), total - stop)
                done = stop
    if labels and not kept.all():
        extras = {key: grouping.take(kept) for key, grouping in labels.extras.items()}
        labels = replace(labels, classes=labels.classes.take(kept), extras=extras)
    return replace(samples.dataset(settings), labels=labels)


def _batch(names: list[str], block: Array, target: Target, kept: Array) -> Batch:
    """Conform a block, and clear `kept` for each image that is skipped."""
    size, depth = (block.shape[2], block.shape[1]), depth_name(block.dtype)
    block = usable_type(block)
    if block.ndim == 4 and block.shape[3] == 1:
        block = block[..., 0]
    if block.ndim == 3 and size == target.size and (block.dtype.kind != "f" or np.isfinite(block).all()):
        return Batch(names, block, Counter({(size, depth): len(block)}))
    batch, images = Batch(), []
    for row, (name, stored) in enumerate(zip(names, block, strict=True)):
        try:
            image, facts = conform(stored, size, target)
        except Unusable as error:
            batch.skipped.append(Skipped(name, str(error)))
            kept[row] = False
            continue
        images.append(image)
        batch.files.append(name)
        batch.facts.update(facts)
    batch.kinds[size, depth] = len(images)
    batch.pixels = stacked(images) if images else None
    return batch


def _read_table(name: str, root: Path | None, parts: list[Part], total: int, progress: Progress) -> Dataset:
    width = parts[0].shape[1]
    values = allocate((total, width), np.float64)
    done = 0
    for part in parts:
        first = done
        for block in part.blocks:
            progress("Reading the table", done, total)
            rows = values[done : done + len(block)]
            with np.errstate(all="ignore"):
                rows[:] = block
            if not np.isfinite(rows).all():
                row, column = np.argwhere(~np.isfinite(rows))[0]
                raise InputError(
                    f"{part.file}: row {done - first + row + 1}, column {column + 1} is "
                    f"{rows[row, column]}, not a number. Fill it in or remove the row."
                )
            done += len(block)
    files = tuple(f"{part.file}#{index}" for part in parts for index in range(part.shape[0]))
    return Dataset(name, values, files, root, default_columns(width))


def default_columns(count: int) -> tuple[str, ...]:
    return tuple(f"column {number}" for number in range(1, count + 1))


def grouping_of(values: Array, present: Array | None = None) -> Grouping:
    """Classes from (N,) numbers, without a text for each sample. Only those `present` have one."""
    present = np.ones(len(values), bool) if present is None else present
    distinct = np.unique(values[present])
    codes = np.where(present, np.searchsorted(distinct, values), -1).astype(np.int32)
    return Grouping(tuple(str(value).removesuffix(".0") for value in distinct.tolist()), codes)
