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

from engine.core.dataset import Array, Skipped
from engine.core.names import printable
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import formats
from engine.sources.formats.page import HEAD_BYTES, Page, Size, Unusable, check_size
from engine.sources.formats.siblings import MissingFiles, Siblings, head_of
from engine.sources.ignore import is_document, named_as_picture
from engine.sources.images.batches import BLOCK_BYTES, Batch, Kind, stacked
from engine.sources.images.resize import COLORED, Target, conform

LARGE_PIXELS = 40_000_000
one_large_image = threading.Lock()  # each takes gigabytes, so not one on every core
FEWEST_SHARED, SHORTEST_SHARED = 12, 2e-4  # pages of a stack, and seconds for each, that repay threads
_BYTE = np.dtype(np.uint8)


class Share(NamedTuple):
    """One of several workers that each open the same files, and take turns of so many samples."""

    worker: int = 0
    workers: int = 1
    length: int = 1

    def has(self, sample: int) -> bool:
        return sample // self.length % self.workers == self.worker


def decode(
    root: str, names: Sequence[str], target: Target, stop: threading.Event, share: Share | None = None
) -> Iterator[Batch]:
    """Batches of bounded size, in order; with a `share`, one for each of its turns.

    A file that cannot be used is in a batch's `skipped`.
    """
    run, every, sample, mine = _Run(target), target.reading.every, 0, (share or Share()).has
    for name in names:
        shown, before = printable(name), sample
        try:
            pages, form = pages_of(root, name, target.reading, target.alone)
            for index, page in enumerate(pages):
                if stop.is_set():
                    return
                if index % every or not mine((sample := sample + 1) - 1):
                    continue
                run.add(shown if page.of == 1 else f"{shown}#{index}", page, form)
                if not sample % share.length if share else run.size > BLOCK_BYTES:
                    run.batch.pages_left = max(0, page.of - index - 1) // every
                    yield run.finish()
                    run = _Run(target)
        except MissingFiles as error:
            if mine(sample):
                run.batch.skipped += [Skipped(printable(missing), str(error)) for missing in error.names]
        # Decoders raise every kind of error on a damaged file, and one file must not end the read.
        except Exception as error:
            kept = "; the images before that point are kept" * (sample > before)
            run.batch.skipped += [Skipped(shown, _reason(error) + kept)] * mine(sample)
        run.batch.finished += mine(sample)
    if mine(sample):
        yield run.finish()


def shares_of(root: str, name: str, target: Target, cores: int) -> list[Share]:
    """How a stack is best shared out. None if it is no stack, or if finding a page is most of its work."""
    finding, decoding, run, pixels, count = np.inf, np.inf, _Run(target), 1, 0
    with suppress(Exception):  # reported when the file is decoded
        pages, start = pages_of(root, name, target.reading, target.alone)[0], time.perf_counter()
        for page in islice(pages, 3):
            pixels, count = page.size[0] * page.size[1], page.of // target.reading.every
            if count < FEWEST_SHARED or pixels >= LARGE_PIXELS:
                return []
            found = time.perf_counter()
            run.add(name, page, "")
            finding, start = min(finding, found - start), time.perf_counter()
            decoding = min(decoding, start - found)
    if len(run.images) < 3 or decoding < SHORTEST_SHARED:
        return []
    # Every worker must find every page, and only one at a time can.
    workers = min(cores, 1 + int(decoding / (2 * finding * target.reading.every + 1e-9)))
    length = max(1, min(BLOCK_BYTES // run.images[0].nbytes, 4_000_000 // pixels, count // (4 * workers)))
    return [Share(worker, workers, length) for worker in range(workers)] * (workers > 1)


def stored_forms(root: str, name: str, settings: Settings, alone: bool = False) -> Counter[tuple[Size, int]]:
    """The upright sizes of a file's pages, each with its number of bands, from the headers alone.

    Raises `InputError` if the file is past a limit, or the settings do not suit its axes.
    """
    forms: Counter[tuple[Size, int]] = Counter()
    try:
        for page in pages_of(root, name, settings, alone)[0]:
            check_size(page.size)
            form = page.size, len(page.bands)
            forms[form] += min(page.of, 100) if page.place else 1
            if forms[form] >= min(page.of, 100):  # enough for a guess
                break
    except InputError:
        raise
    except Exception:  # reported when the file is decoded
        return forms
    return forms


def pages_of(root: str, name: str, settings: Settings, alone: bool = False) -> tuple[Iterator[Page], str]:
    """Also the name of the file's format. A file that is the whole source is read `alone`."""
    try:
        path, head = head_of(root, name)
    except OSError as error:
        if is_document(name, b""):
            return iter(()), ""
        raise Unusable(f"the file cannot be read ({error.strerror})") from error
    if found := formats.decoder_for(head):
        if found[1] == "TIFF":  # an OME-TIFF file can refer to other files
            from engine.sources.formats.tiff import tiff

            return tiff(path, head, settings, Siblings(root, name, alone)), found[1]
        return found[0](path, head, settings), found[1]
    if is_document(name, head[:HEAD_BYTES]):
        return iter(()), ""
    if not head:
        raise Unusable("the file is empty")
    raise Unusable(f"{'damaged, or ' if named_as_picture(name) else ''}not a {formats.NAMES} image")


def _reason(error: Exception) -> str:
    if isinstance(error, Unusable | InputError):
        return " ".join(str(error).splitlines()).removesuffix(".")
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    # An OSError's own text would put an absolute path into reports.
    detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return f"the file is damaged or cut short ({printable(detail.strip().splitlines()[0][:100])})"


def _as_counts(load: Callable[[float], Array], fraction: float) -> Array:
    pixels = load(fraction)
    return pixels.astype(np.result_type(pixels.dtype, np.float32))


class _Run:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.plain = target.size[::-1]
        self.batch = Batch()
        self.images: list[Array] = []
        self.kinds: list[tuple[Size, str, str]] = []
        self.size = 0  # bytes

    def add(self, name: str, page: Page, form: str) -> None:
        try:
            if len(page.bands) != self.target.bands:
                ours, theirs = (
                    f"{count} channels" if count else "grey or colour"
                    for count in (len(page.bands), self.target.bands)
                )
                raise Unusable(f"it has {ours}, but most of the images have {theirs}")
            if self.target.counts:
                page = page._replace(load=partial(_as_counts, page.load), white=0)
            if page.size == self.target.size:
                pixels = page.load(1)
                # The common case skips `conform`: a 28x28 file takes only ten microseconds to decode.
                if pixels.shape != self.plain or pixels.dtype != _BYTE:
                    pixels = self._conform(pixels, page)
            elif page.size[0] * page.size[1] < LARGE_PIXELS:
                pixels = self._resize(page)
            else:
                with one_large_image:
                    pixels = self._resize(page)
        except Exception as error:  # as in `decode`; the file's other pages may be sound
            self.batch.skipped.append(Skipped(name, _reason(error)))
            return
        if page.changes:
            self.batch.facts.update(page.changes)
        if page.white > self.batch.white:
            self.batch.white = page.white
        if page.place:
            self.batch.places[name] = page.place
        self.batch.bands = page.bands
        self.batch.files.append(name)
        self.images.append(pixels)
        self.kinds.append((page.size, page.depth, form))
        self.size += pixels.nbytes

    def _resize(self, page: Page) -> Array:
        check_size(page.size)
        fraction = self.target.fraction_needed(page.size)
        if page.load_luma and self.target.color == "gray" and fraction <= 0.5:
            pixels = self._conform(page.load_luma(fraction), page)
            self.batch.facts[COLORED] += 1  # its chroma is never decoded, so the header is believed
            return pixels
        return self._conform(page.load(fraction), page)

    def _conform(self, pixels: Array, page: Page) -> Array:
        pixels, facts = conform(usable_type(pixels), page.size, self.target, page.premultiplied)
        self.batch.facts.update(facts)
        return pixels

    def finish(self) -> Batch:
        self.batch.kinds = [(Kind(*kind), len(list(run))) for kind, run in groupby(self.kinds)]
        self.batch.pixels = stacked(self.images) if self.images else None
        return self.batch


def usable_type(pixels: Array) -> Array:
    """The same values in native byte order, in a type that the later stages compute with."""
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32 if pixels.itemsize <= 4 else np.float64, copy=False)
    if pixels.itemsize == 8:
        return pixels / float(np.iinfo(pixels.dtype).max)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
