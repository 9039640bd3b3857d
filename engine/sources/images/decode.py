"""Decode files into batches of resized images. This runs on a decoding thread or in a worker process."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array, SkippedItem
from engine.core.names import escape_undecodable
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import formats
from engine.sources.formats.page import HEAD_BYTES, DecodeError, ImagePage, Size, check_size
from engine.sources.formats.siblings import MissingFilesError, SiblingFiles, read_path_and_head
from engine.sources.ignore import has_image_extension, is_document
from engine.sources.images.batches import BATCH_BYTES, ImageBatch, ImageStorage, stack_images
from engine.sources.images.resize import COLORED, TargetFormat, convert_to_target

LARGE_IMAGE_PIXELS = 40_000_000
# Decoding a large image takes gigabytes, so only one is decoded at a time.
large_image_lock = threading.Lock()
# A stack with fewer pages than this is not worth dividing among threads.
MIN_PAGES_TO_SHARD = 12
# A stack whose pages each decode faster than this is not worth dividing among threads.
MIN_PAGE_SECONDS_TO_SHARD = 2e-4
_UINT8 = np.dtype(np.uint8)


class Shard(NamedTuple):
    """A description of which samples one worker decodes.

    All workers open the same files. They take turns, and each decodes `turn_length` samples in its turn.
    """

    worker: int = 0
    workers: int = 1
    turn_length: int = 1

    def owns(self, sample: int) -> bool:
        return sample // self.turn_length % self.workers == self.worker


def decode_files(
    root: str, names: Sequence[str], target: TargetFormat, stop: threading.Event, shard: Shard | None = None
) -> Iterator[ImageBatch]:
    """Yield the files' images in order, in batches of limited size.

    If `shard` is given, decode only that worker's samples, and yield one batch for each of its turns. A file
    that cannot be used is listed in `ImageBatch.skipped`.
    """
    builder = _BatchBuilder(target)
    every = target.decoder_settings.every
    is_mine = (shard or Shard()).owns
    sample = 0
    for name in names:
        display_name, first_sample = escape_undecodable(name), sample
        try:
            pages, format_name = open_pages(root, name, target.decoder_settings, target.is_single_file)
            for index, page in enumerate(pages):
                if stop.is_set():
                    return
                if index % every:
                    continue
                sample += 1
                if not is_mine(sample - 1):
                    continue
                builder.add(
                    display_name if page.page_count == 1 else f"{display_name}#{index}", page, format_name
                )
                is_full = sample % shard.turn_length == 0 if shard else builder.byte_count > BATCH_BYTES
                if is_full:
                    builder.batch.pages_left = max(0, page.page_count - index - 1) // every
                    yield builder.finish()
                    builder = _BatchBuilder(target)
        except MissingFilesError as error:
            if is_mine(sample):
                builder.batch.skipped += [
                    SkippedItem(escape_undecodable(missing), str(error)) for missing in error.names
                ]
        # Decoders can raise any kind of error on a damaged file, and one such file must not stop the others.
        except Exception as error:
            reason = _describe_error(error)
            if sample > first_sample:
                reason += "; the images before that point are kept"
            if is_mine(sample):
                builder.batch.skipped.append(SkippedItem(display_name, reason))
        if is_mine(sample):
            builder.batch.finished_files += 1
    if is_mine(sample):
        yield builder.finish()


def plan_shards(root: str, name: str, target: TargetFormat, cores: int) -> list[Shard]:
    """Divide a stack among workers, and return one `Shard` for each worker.

    The number of workers comes from timing the first pages. The list is empty if the file is not a stack, or
    if finding a page takes most of the time.
    """
    finding_seconds = decoding_seconds = np.inf
    builder = _BatchBuilder(target)
    pixels = 1
    count = 0
    with suppress(Exception):  # Any error is reported later, when the file is decoded.
        pages = open_pages(root, name, target.decoder_settings, target.is_single_file)[0]
        start = time.perf_counter()
        for page in islice(pages, 3):
            pixels, count = page.size[0] * page.size[1], page.page_count // target.decoder_settings.every
            if count < MIN_PAGES_TO_SHARD or pixels >= LARGE_IMAGE_PIXELS:
                return []
            found_time = time.perf_counter()
            builder.add(name, page, "")
            finding_seconds, start = min(finding_seconds, found_time - start), time.perf_counter()
            decoding_seconds = min(decoding_seconds, start - found_time)
    if len(builder.images) < 3 or decoding_seconds < MIN_PAGE_SECONDS_TO_SHARD:
        return []
    # Every worker must step through all the pages, and only one thread at a time can do that. So more workers
    # help only if decoding a page takes much longer than finding it.
    workers = min(
        cores, 1 + int(decoding_seconds / (2 * finding_seconds * target.decoder_settings.every + 1e-9))
    )
    turn_length = max(
        1, min(BATCH_BYTES // builder.images[0].nbytes, 4_000_000 // pixels, count // (4 * workers))
    )
    if workers <= 1:
        return []
    return [Shard(worker, workers, turn_length) for worker in range(workers)]


def count_page_shapes(
    root: str, name: str, settings: Settings, is_single_file: bool = False
) -> Counter[tuple[Size, int]]:
    """Count how many pages have each size and number of bands, without decoding the pixels.

    The size is the size after any rotation. Raise `InputError` if the file exceeds a limit, or if the
    settings do not suit its axes.
    """
    shapes: Counter[tuple[Size, int]] = Counter()
    try:
        for page in open_pages(root, name, settings, is_single_file)[0]:
            check_size(page.size)
            shape = page.size, len(page.bands)
            shapes[shape] += min(page.page_count, 100) if page.position else 1
            # We have seen enough pages to guess the most common size.
            if shapes[shape] >= min(page.page_count, 100):
                break
    except InputError:
        raise
    except Exception:  # Any other error is reported later, when the file is decoded.
        return shapes
    return shapes


def open_pages(
    root: str, name: str, settings: Settings, is_single_file: bool = False
) -> tuple[Iterator[ImagePage], str]:
    """Return a file's pages and the name of its format.

    `is_single_file` means that the source is this one file, so no other file may be read.
    """
    try:
        path, head = read_path_and_head(root, name)
    except OSError as error:
        if is_document(name, b""):
            return iter(()), ""
        raise DecodeError(f"the file cannot be read ({error.strerror})") from error
    if found := formats.find_decoder(head):
        decoder, format_name = found
        if format_name == "TIFF":  # An OME-TIFF file can refer to other files.
            from engine.sources.formats.tiff import tiff

            return tiff(path, head, settings, SiblingFiles(root, name, is_single_file)), format_name
        return decoder(path, head, settings), format_name
    if is_document(name, head[:HEAD_BYTES]):
        return iter(()), ""
    if not head:
        raise DecodeError("the file is empty")
    raise DecodeError(
        f"{'damaged, or ' if has_image_extension(name) else ''}not a {formats.SUPPORTED_FORMATS_TEXT} image"
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, DecodeError | InputError):
        return " ".join(str(error).splitlines()).removesuffix(".")
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    # An OSError's own text would put an absolute path into reports.
    detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return f"the file is damaged or cut short ({escape_undecodable(detail.strip().splitlines()[0][:100])})"


def _load_unscaled(load: Callable[[float], Array], fraction: float) -> Array:
    """Load a page as floats, so that its integer values are not later divided by their maximum."""
    pixels = load(fraction)
    return pixels.astype(np.result_type(pixels.dtype, np.float32))


class _BatchBuilder:
    """A builder that decodes and resizes pages, and collects them into one batch."""

    def __init__(self, target: TargetFormat) -> None:
        self.target = target
        self.gray_shape = target.size[::-1]
        self.batch = ImageBatch()
        self.images: list[Array] = []
        self.storages: list[tuple[Size, str, str]] = []
        self.byte_count = 0

    def add(self, name: str, page: ImagePage, format_name: str) -> None:
        try:
            if len(page.bands) != self.target.bands:
                actual, expected = (
                    f"{count} channels" if count else "grey or colour"
                    for count in (len(page.bands), self.target.bands)
                )
                raise DecodeError(f"it has {actual}, but most of the images have {expected}")
            if self.target.keeps_raw_values:
                page = page._replace(load=partial(_load_unscaled, page.load), white=0)
            if page.size == self.target.size:
                pixels = page.load(1)
                # The common case skips `convert_to_target`. Its overhead would matter, because a 28x28 file
                # takes only ten microseconds to decode.
                if pixels.shape != self.gray_shape or pixels.dtype != _UINT8:
                    pixels = self._convert(pixels, page)
            elif page.size[0] * page.size[1] < LARGE_IMAGE_PIXELS:
                pixels = self._resize(page)
            else:
                with large_image_lock:
                    pixels = self._resize(page)
        # Decoders can raise any kind of error, and the file's other pages may still be good.
        except Exception as error:
            self.batch.skipped.append(SkippedItem(name, _describe_error(error)))
            return
        if page.changes:
            self.batch.change_counts.update(page.changes)
        if page.white > self.batch.white:
            self.batch.white = page.white
        if page.position:
            self.batch.positions[name] = page.position
        self.batch.bands = page.bands
        self.batch.files.append(name)
        self.images.append(pixels)
        self.storages.append((page.size, page.depth, format_name))
        self.byte_count += pixels.nbytes

    def _resize(self, page: ImagePage) -> Array:
        check_size(page.size)
        fraction = self.target.fraction_needed(page.size)
        if page.load_luma and self.target.color == "gray" and fraction <= 0.5:
            pixels = self._convert(page.load_luma(fraction), page)
            # The colours were not decoded, so we trust the header, which says that the image is in colour.
            self.batch.change_counts[COLORED] += 1
            return pixels
        return self._convert(page.load(fraction), page)

    def _convert(self, pixels: Array, page: ImagePage) -> Array:
        pixels, changes = convert_to_target(
            to_working_dtype(pixels), page.size, self.target, page.premultiplied
        )
        self.batch.change_counts.update(changes)
        return pixels

    def finish(self) -> ImageBatch:
        self.batch.storage_runs = [
            (ImageStorage(*storage), len(list(run))) for storage, run in groupby(self.storages)
        ]
        self.batch.pixels = stack_images(self.images) if self.images else None
        return self.batch


def to_working_dtype(pixels: Array) -> Array:
    """Convert pixels to native byte order, and to a dtype that the later stages can compute with."""
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32 if pixels.itemsize <= 4 else np.float64, copy=False)
    if pixels.itemsize == 8:
        return pixels / float(np.iinfo(pixels.dtype).max)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
