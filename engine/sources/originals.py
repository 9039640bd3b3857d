"""Provide the images at full resolution. Object detection and the neural network need them."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Box, Dataset, LoadOriginal, OriginalImage, OriginalLoader
from engine.core.names import escape_undecodable
from engine.errors import InputError


def get_original_sizes(dataset: Dataset) -> Array:
    """Return the original width and height of each sample, shape (M, 2)."""
    width, height = (dataset.file_columns.get(side) for side in ("width", "height"))
    if width and height and width.numbers is not None and height.numbers is not None:
        return np.column_stack([width.numbers, height.numbers])
    commonest = next(iter(dataset.stats.dimensions), dataset.shape[1::-1])
    return np.tile(np.array(commonest, float), (len(dataset.files), 1))


def compute_covered_box(size: Array, shape: tuple[int, ...], fit: str) -> Box:
    """Return the box in the original image that matches the working image (the resized copy).

    `size` is the original's width and height, and `shape` is the working image's shape. If the working image
    is padded, the box extends beyond the original image.
    """
    working = np.array(shape[1::-1])
    scale = size / working if fit == "stretch" else (min if fit == "crop" else max)(size / working)
    left, top = (size - working * scale) / 2
    return float(left), float(top), float(size[0] - left), float(size[1] - top)


def get_originals(dataset: Dataset, fit: str, sizes: Array | None = None) -> OriginalLoader:
    """Return the loader of the original images. If there is none, the working images are used instead."""
    if dataset.originals:
        return dataset.originals
    known = get_original_sizes(dataset) if sizes is None else sizes
    return _InMemoryOriginals(
        lambda row: OriginalImage(dataset.pixels[row], compute_covered_box(known[row], dataset.shape, fit)),
        np.arange(len(dataset.files)),
    )


def with_lazy_originals(dataset: Dataset, read: Callable[[], Dataset], path: Path | None = None) -> Dataset:
    """Add a loader of the original images to a data set whose images were resized.

    The argument `read` is a function that reads the source again without resizing. It is called when an
    original image is first needed.
    """
    if dataset.originals or not dataset.stats.resized_count:
        return dataset
    files, moment = dataset.files, time.time()

    @cache
    def native() -> Array:
        with reading_again(path, path.name, moment) if path else nullcontext():
            again = read()
        if again.files != files:
            raise make_changed_error(again.name)
        return again.pixels

    def get_original(row: int) -> OriginalImage:
        height, width = native().shape[1:3]
        return OriginalImage(native()[row], (0, 0, width, height))

    return replace(dataset, originals=_InMemoryOriginals(get_original, np.arange(len(files))))


@contextmanager
def reading_again(path: Path, name: str, moment: float) -> Iterator[None]:
    """Raise an InputError if the file changes between `moment` and the end of the block."""
    require_unchanged(path, name, moment)
    try:
        yield
    except MemoryError:
        raise
    except InputError:  # The cause may be a size limit, and not a change of the file.
        require_unchanged(path, name, moment)
        raise
    except Exception as error:
        # Decoders can raise any kind of error. This file was decoded before, so an error means that it
        # changed.
        raise make_changed_error(name) from error
    require_unchanged(path, name, moment)


def require_unchanged(path: Path, name: str, moment: float) -> None:
    """Raise an InputError if the file was changed, renamed or removed after `moment`.

    Renaming changes `st_ctime`. A timestamp in the future is ignored, because it only shows a wrong clock.
    """
    try:
        status = path.stat()
    except OSError as error:
        raise make_changed_error(name) from error
    if any(moment < stamp <= time.time() for stamp in (status.st_mtime, status.st_ctime)):
        raise make_changed_error(name)


def make_changed_error(name: str) -> InputError:
    return InputError(
        f"{escape_undecodable(name)} has changed or gone since it was read. "
        "Run the command again, or choose File > Read Again in the window."
    )


@dataclass(frozen=True, eq=False)
class _InMemoryOriginals:
    """An OriginalLoader for images that are already in memory."""

    get_original: Callable[[int], OriginalImage]
    rows: Array

    def take(self, rows: Array) -> _InMemoryOriginals:
        return replace(self, rows=self.rows[rows])

    def loaders(self, rows: Array) -> Iterator[LoadOriginal]:
        return (partial(_return_unchanged, self.get_original(row)) for row in self.rows[rows].tolist())

    def fingerprints(self, rows: Array) -> Iterator[bytes]:
        return (hash_original(self.get_original(row)) for row in self.rows[rows].tolist())


def hash_original(original: OriginalImage) -> bytes:
    """Hash an original image's pixels."""
    digest = hashlib.sha256(repr((original.pixels.shape, original.pixels.dtype, original.box)).encode())
    digest.update(np.ascontiguousarray(original.pixels).data)
    return digest.digest()


def _return_unchanged(original: OriginalImage, _size: tuple[int, int]) -> OriginalImage:
    return original
