"""Images and tables that come as blocks of an array: from IDX files, containers and pixel tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Dataset, Grouping, Labels, Preview, Skipped, full_scale
from engine.core.memory import allocate
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.formats.page import Unusable, depth_name
from engine.sources.images.batches import STAGE, Batch, Gatherer, Kind, stacked
from engine.sources.images.decode import usable_type
from engine.sources.images.resize import Target, conform
from engine.sources.stacks import Cut, description, place_columns


@dataclass(frozen=True)
class Part:
    """The samples of one file."""

    file: str  # relative to the root
    shape: tuple[int, ...]  # (N, H, W), (N, H, W, C) or a table's (N, D)
    blocks: Iterable[Array]  # consecutive rows; read once
    bands: tuple[str, ...] = ()  # if the channels are no colours
    step: int = 1  # if the blocks hold only every Nth row of the file
    white: int = 0  # if the blocks are integers, but for those with gaps


def rows_per_block(shape: tuple[int, ...]) -> int:
    return max(1, min(4096, BLOCK_VALUES // int(np.prod(shape[1:]))))


def check_shape(file: str, shape: tuple[int, ...]) -> None:
    """Refuse an IDX array that is neither images nor a table, or is past a limit."""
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


def read_cut(
    name: str,
    root: Path | None,
    layout: Cut,
    labels: Labels | None,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """The samples of one array. `labels` has an entry for each index of the sample axis."""
    pictured, dtype, notes = len(layout.shape) > 1, layout.stack.dtype, []
    every = settings.every if pictured else 1  # a table's rows may yet be transposed
    places = np.arange(0, layout.count, every)
    shape = (len(places), *layout.shape)

    def rows(stage: str = "") -> Iterator[Array]:
        for part in blocks(len(places), rows_per_block(shape), stage, progress if stage else silent):
            yield layout.samples(slice(part.start * every, (part.stop - 1) * every + 1, every))

    values, white = rows(), int(full_scale(dtype)) if dtype.kind in "iu" else 0
    from_64_bits = pictured and dtype.kind in "iu" and dtype.itemsize == 8 and layout.stack.no_data is None
    if from_64_bits:
        dtype, white = _meant_type(rows("Measuring images")), 0
        values = (block.astype(dtype) for block in values)
        notes.append(f"The 64-bit integers were read as {dtype.name}, which holds their range.")
    alpha = settings.reads_plain_pages and layout.shape[2:] in ((2,), (4,))
    part = Part(name, shape, values, () if alpha else layout.bands, every, white)
    facts = place_columns(layout.title, places, layout.stack.seconds) if pictured else {}
    dataset = read_parts(
        name, root, [part], labels and labels.take(places), settings, progress, preview, facts
    )
    if layout.axes.array or layout.axes.letters not in ("NX", "NYX", "NYXS") or settings.slice:
        notes.insert(0, description(layout.axes, len(dataset.bands)))
    found = replace(dataset.found, from_64_bits=from_64_bits)
    return replace(dataset, axes=layout.axes, found=found, notes=(*notes, *dataset.notes))


def _meant_type(values: Iterable[Array]) -> np.dtype[Any]:
    """int64 is NumPy's default and no image's depth: divided by its maximum, every pixel would be black."""
    low = high = 0
    for block in values:
        low, high = min(low, int(block.min())), max(high, int(block.max()))
    for kind in (np.uint8, np.uint16, np.int16):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return np.dtype(kind)
    return np.dtype(np.float64)


def read_parts(
    name: str,
    root: Path | None,
    parts: list[Part],
    labels: Labels | None,
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
    facts: Mapping[str, Grouping] | None = None,
) -> Dataset:
    """`labels` and `facts` have one entry for each row of each part. A table's gaps are left as NaN."""
    total = sum(part.shape[0] for part in parts)
    limits.check_samples(name, total)
    if len(parts[0].shape) == 2:
        return replace(_read_table(name, root, parts, total, progress), labels=labels)

    sizes: Counter[tuple[int, int]] = Counter()
    for part in parts:
        sizes[part.shape[2], part.shape[1]] += part.shape[0]
    target = Target.of(settings, sizes.most_common(1)[0][0], len(parts[0].bands))
    samples, kept, done = Gatherer(name, root, target, progress, preview), np.ones(total, bool), 0
    for part in parts:
        first = done
        for block in part.blocks:
            # Resizing is slow for each image, and enlarging makes a block far bigger than it came.
            resized = block.shape[2:0:-1] != target.size
            step = min(256, rows_per_block((0, *target.size, target.bands or 1))) if resized else len(block)
            for rows in blocks(len(block), step):
                progress(STAGE, done, total)
                stop = done + rows.stop - rows.start
                indices = range((done - first) * part.step, (stop - first) * part.step, part.step)
                batch = _batch(
                    [f"{part.file}#{index}" for index in indices], block[rows], target, kept[done:stop]
                )
                batch.bands, batch.white = part.bands, part.white
                samples.add(batch, total - stop)
                done = stop
    dataset = samples.dataset(settings)
    facts = {title: column.take(kept) for title, column in (facts or {}).items()}
    return replace(dataset, labels=labels if not labels or kept.all() else labels.take(kept), facts=facts)


def _batch(names: list[str], block: Array, target: Target, kept: Array) -> Batch:
    """Conform a block, and clear `kept` for each image that is skipped."""
    kind = Kind((block.shape[2], block.shape[1]), depth_name(block.dtype))
    block = usable_type(block)
    if block.ndim == 4 and block.shape[3] == 1:
        block = block[..., 0]
    as_it_is = block.ndim == 3 or (target.bands and target.color != "gray")
    if as_it_is and kind.size == target.size and (block.dtype.kind != "f" or np.isfinite(block).all()):
        return Batch(names, block, [(kind, len(block))])
    batch, images = Batch(), []
    for row, (name, stored) in enumerate(zip(names, block, strict=True)):
        try:
            image, facts = conform(stored, kind.size, target)
        except Unusable as error:
            batch.skipped.append(Skipped(name, str(error)))
            kept[row] = False
            continue
        images.append(image)
        batch.files.append(name)
        batch.facts.update(facts)
    batch.kinds.append((kind, len(images)))
    batch.pixels = stacked(images) if images else None
    return batch


def _read_table(name: str, root: Path | None, parts: list[Part], total: int, progress: Progress) -> Dataset:
    width, done = parts[0].shape[1], 0
    values = allocate((total, width), np.float64)
    for block in chain.from_iterable(part.blocks for part in parts):
        progress("Reading the table", done, total)
        with np.errstate(all="ignore"):
            values[done : done + len(block)] = block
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
