"""Turn a run of files into batches of conformed images. Runs on a decoding thread or in a worker process."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from engine.core.dataset import Array, Skipped
from engine.core.names import printable
from engine.core.paths import inside
from engine.sources import limits
from engine.sources.clutter import is_document, named_as_picture
from engine.sources.images import formats
from engine.sources.images.batches import BLOCK_BYTES, Batch, stacked
from engine.sources.images.conform import COLORED, Target, conform
from engine.sources.images.formats.page import Page, Size, Unusable

LARGE_PIXELS = 40_000_000
_one_large_image = threading.Lock()  # each takes gigabytes, so not one on every core
_BYTE = np.dtype(np.uint8)


def decode(root: str, names: Sequence[str], target: Target, stop: threading.Event) -> Iterator[Batch]:
    """Batches of bounded size, in order. A file that cannot be used is in a batch's `skipped`."""
    run = _Run(target)
    for name in names:
        shown = printable(name)
        try:
            for index, page in enumerate(_pages(root, name)):
                if stop.is_set():
                    return
                run.add(shown if page.of == 1 else f"{shown}#{index}", page)
                if run.size > BLOCK_BYTES:
                    run.batch.pages_left = page.of - index - 1
                    yield run.finish()
                    run = _Run(target)
        # Decoders raise every kind of error on a damaged file, and one file must not end the read.
        except Exception as error:
            run.batch.skipped.append(Skipped(shown, _reason(error)))
        run.batch.finished += 1
    yield run.finish()


def stored_sizes(root: str, name: str) -> Counter[Size]:
    """The upright sizes of a file's pages, from its headers alone."""
    sizes: Counter[Size] = Counter()
    try:
        for page in _pages(root, name):
            _check_size(page.size)
            sizes[page.size] += 1
            if sizes[page.size] == 100:  # enough for a guess
                break
    except Exception:  # reported when the file is decoded
        return sizes
    return sizes


def _pages(root: str, name: str) -> Iterator[Page]:
    path = inside(root, name)
    try:
        head = formats.read_head(path)
    except OSError as error:
        if is_document(name, b""):
            return iter(())
        raise Unusable(f"the file cannot be read ({error.strerror})") from error
    if decoder := formats.decoder_for(head):
        return decoder(path, head)
    if is_document(name, head):
        return iter(())
    if not head:
        raise Unusable("the file is empty")
    raise Unusable(f"{'damaged, or ' if named_as_picture(name) else ''}not a {formats.NAMES} image")


def _check_size(size: Size) -> None:
    if min(size) < 1:
        raise Unusable("the image has no pixels")
    if size[0] * size[1] > limits.MAX_IMAGE_PIXELS:
        limit = limits.MAX_IMAGE_PIXELS // 10**6
        raise Unusable(f"{size[0]}x{size[1]} is past the limit of {limit} megapixels; scale it down")


def _reason(error: Exception) -> str:
    if isinstance(error, Unusable):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    # An OSError's own text would put an absolute path into reports.
    detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return f"the file is damaged or cut short ({printable(detail.strip().splitlines()[0][:100])})"


class _Run:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.plain = target.size[::-1]
        self.batch = Batch()
        self.images: list[Array] = []
        self.kinds: list[tuple[Size, str]] = []
        self.size = 0  # bytes

    def add(self, name: str, page: Page) -> None:
        try:
            if page.size == self.target.size:
                pixels = page.load(1)
                # The common case skips `conform`: a 28x28 file takes only ten microseconds to decode.
                if pixels.shape != self.plain or pixels.dtype != _BYTE:
                    pixels = self._conform(pixels, page)
            elif page.size[0] * page.size[1] < LARGE_PIXELS:
                pixels = self._resize(page)
            else:
                with _one_large_image:
                    pixels = self._resize(page)
        except Exception as error:  # as in `decode`; the file's other pages may be sound
            self.batch.skipped.append(Skipped(name, _reason(error)))
            return
        if page.changes:
            self.batch.facts.update(page.changes)
        if page.white > self.batch.white:
            self.batch.white = page.white
        self.batch.files.append(name)
        self.images.append(pixels)
        self.kinds.append((page.size, page.depth))
        self.size += pixels.nbytes

    def _resize(self, page: Page) -> Array:
        _check_size(page.size)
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
        self.batch.kinds.update(self.kinds)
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
