"""Turn a run of files into batches of conformed images. Runs on a decoding thread or in a worker process."""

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
large_image_lock = threading.Lock()  # each takes gigabytes, so not one on every core
MIN_PAGES_TO_SHARD, MIN_PAGE_SECONDS_TO_SHARD = (
    12,
    2e-4,
)  # pages of a stack, and seconds for each, that repay threads
_UINT8 = np.dtype(np.uint8)


class Shard(NamedTuple):
    """One of several workers that each open the same files, and take turns of so many samples."""

    worker: int = 0
    workers: int = 1
    turn_length: int = 1

    def owns(self, sample: int) -> bool:
        return sample // self.turn_length % self.workers == self.worker


def decode_files(
    root: str, names: Sequence[str], target: TargetFormat, stop: threading.Event, share: Shard | None = None
) -> Iterator[ImageBatch]:
    """Batches of bounded size, in order; with a `share`, one for each of its turns.

    A file that cannot be used is in a batch's `skipped`.
    """
    run, every, sample, mine = (
        _BatchBuilder(target),
        target.decoder_settings.every,
        0,
        (share or Shard()).owns,
    )
    for name in names:
        shown, before = escape_undecodable(name), sample
        try:
            pages, form = open_pages(root, name, target.decoder_settings, target.is_single_file)
            for index, page in enumerate(pages):
                if stop.is_set():
                    return
                if index % every or not mine((sample := sample + 1) - 1):
                    continue
                run.add(shown if page.page_count == 1 else f"{shown}#{index}", page, form)
                if not sample % share.turn_length if share else run.byte_count > BATCH_BYTES:
                    run.batch.pages_left = max(0, page.page_count - index - 1) // every
                    yield run.finish()
                    run = _BatchBuilder(target)
        except MissingFilesError as error:
            if mine(sample):
                run.batch.skipped += [
                    SkippedItem(escape_undecodable(missing), str(error)) for missing in error.names
                ]
        # Decoders raise every kind of error on a damaged file, and one file must not end the read.
        except Exception as error:
            kept = "; the images before that point are kept" * (sample > before)
            run.batch.skipped += [SkippedItem(shown, _describe_error(error) + kept)] * mine(sample)
        run.batch.finished_files += mine(sample)
    if mine(sample):
        yield run.finish()


def plan_shards(root: str, name: str, target: TargetFormat, cores: int) -> list[Shard]:
    """How a stack is best shared out. None if it is no stack, or if finding a page is most of its work."""
    finding, decoding, run, pixels, count = np.inf, np.inf, _BatchBuilder(target), 1, 0
    with suppress(Exception):  # reported when the file is decoded
        pages, start = (
            open_pages(root, name, target.decoder_settings, target.is_single_file)[0],
            time.perf_counter(),
        )
        for page in islice(pages, 3):
            pixels, count = page.size[0] * page.size[1], page.page_count // target.decoder_settings.every
            if count < MIN_PAGES_TO_SHARD or pixels >= LARGE_IMAGE_PIXELS:
                return []
            found = time.perf_counter()
            run.add(name, page, "")
            finding, start = min(finding, found - start), time.perf_counter()
            decoding = min(decoding, start - found)
    if len(run.images) < 3 or decoding < MIN_PAGE_SECONDS_TO_SHARD:
        return []
    # Every worker must find every page, and only one at a time can.
    workers = min(cores, 1 + int(decoding / (2 * finding * target.decoder_settings.every + 1e-9)))
    length = max(1, min(BATCH_BYTES // run.images[0].nbytes, 4_000_000 // pixels, count // (4 * workers)))
    return [Shard(worker, workers, length) for worker in range(workers)] * (workers > 1)


def count_page_shapes(
    root: str, name: str, settings: Settings, alone: bool = False
) -> Counter[tuple[Size, int]]:
    """The upright sizes of a file's pages, each with its number of bands, from the headers alone.

    Raises `InputError` if the file is past a limit, or the settings do not suit its axes.
    """
    forms: Counter[tuple[Size, int]] = Counter()
    try:
        for page in open_pages(root, name, settings, alone)[0]:
            check_size(page.size)
            form = page.size, len(page.bands)
            forms[form] += min(page.page_count, 100) if page.position else 1
            if forms[form] >= min(page.page_count, 100):  # enough for a guess
                break
    except InputError:
        raise
    except Exception:  # reported when the file is decoded
        return forms
    return forms


def open_pages(
    root: str, name: str, settings: Settings, alone: bool = False
) -> tuple[Iterator[ImagePage], str]:
    """Also the name of the file's format. A file that is the whole source is read `is_single_file`."""
    try:
        path, head = read_path_and_head(root, name)
    except OSError as error:
        if is_document(name, b""):
            return iter(()), ""
        raise DecodeError(f"the file cannot be read ({error.strerror})") from error
    if found := formats.find_decoder(head):
        if found[1] == "TIFF":  # an OME-TIFF file can refer to other files
            from engine.sources.formats.tiff import tiff

            return tiff(path, head, settings, SiblingFiles(root, name, alone)), found[1]
        return found[0](path, head, settings), found[1]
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
    pixels = load(fraction)
    return pixels.astype(np.result_type(pixels.dtype, np.float32))


class _BatchBuilder:
    def __init__(self, target: TargetFormat) -> None:
        self.target = target
        self.gray_shape = target.size[::-1]
        self.batch = ImageBatch()
        self.images: list[Array] = []
        self.storages: list[tuple[Size, str, str]] = []
        self.byte_count = 0  # bytes

    def add(self, name: str, page: ImagePage, form: str) -> None:
        try:
            if len(page.bands) != self.target.bands:
                ours, theirs = (
                    f"{count} channels" if count else "grey or colour"
                    for count in (len(page.bands), self.target.bands)
                )
                raise DecodeError(f"it has {ours}, but most of the images have {theirs}")
            if self.target.keeps_raw_values:
                page = page._replace(load=partial(_load_unscaled, page.load), white=0)
            if page.size == self.target.size:
                pixels = page.load(1)
                # The common case skips `convert_to_target`: a 28x28 file takes only ten microseconds to decode.
                if pixels.shape != self.gray_shape or pixels.dtype != _UINT8:
                    pixels = self._conform(pixels, page)
            elif page.size[0] * page.size[1] < LARGE_IMAGE_PIXELS:
                pixels = self._resize(page)
            else:
                with large_image_lock:
                    pixels = self._resize(page)
        except Exception as error:  # as in `decode_files`; the file's other pages may be sound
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
        self.storages.append((page.size, page.depth, form))
        self.byte_count += pixels.nbytes

    def _resize(self, page: ImagePage) -> Array:
        check_size(page.size)
        fraction = self.target.fraction_needed(page.size)
        if page.load_luma and self.target.color == "gray" and fraction <= 0.5:
            pixels = self._conform(page.load_luma(fraction), page)
            self.batch.change_counts[COLORED] += 1  # its chroma is never decoded, so the header is believed
            return pixels
        return self._conform(page.load(fraction), page)

    def _conform(self, pixels: Array, page: ImagePage) -> Array:
        pixels, facts = convert_to_target(
            to_working_dtype(pixels), page.size, self.target, page.premultiplied
        )
        self.batch.change_counts.update(facts)
        return pixels

    def finish(self) -> ImageBatch:
        self.batch.storage_runs = [
            (ImageStorage(*kind), len(list(run))) for kind, run in groupby(self.storages)
        ]
        self.batch.pixels = stack_images(self.images) if self.images else None
        return self.batch


def to_working_dtype(pixels: Array) -> Array:
    """The same values in native byte order, in a type that the later stages compute with."""
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32 if pixels.itemsize <= 4 else np.float64, copy=False)
    if pixels.itemsize == 8:
        return pixels / float(np.iinfo(pixels.dtype).max)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
