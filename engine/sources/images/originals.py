"""Decode image files again, uncropped and at any size, with their masks or transparency."""

import hashlib
import io
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Load, Whole, full_scale
from engine.core.names import printable, without_index
from engine.core.paths import inside
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.formats.page import Page, Size
from engine.sources.images.decode import LARGE_PIXELS, one_large_image, pages_of, usable_type
from engine.sources.images.resize import Target, conform, resample
from engine.sources.originals import changed, fingerprint_of, reading_again, require_unchanged
from engine.sources.zip_files import is_zip, member_bytes, reading_members

# A file's bytes do not identify the images of these formats. An OME-TIFF sample can span several files, and
# a corrected reader can give other values for the same bytes.
_FINGERPRINTED_BY_PIXELS = ("TIFF", "DICOM", "NIfTI", "FITS", "video")
_FULL_SIZE = (sys.maxsize, sys.maxsize)
_naming = threading.Lock()


@dataclass(frozen=True, eq=False)
class WholeFiles:
    """See `engine.core.dataset.Wholes`."""

    root: str
    samples: Sequence[str]  # as the reading named them
    files: Sequence[str]  # as the system does
    masks: Mapping[str, Sequence[str]]  # by the names of the samples' files
    target: Target
    moment: float  # at which the reading began
    _names: dict[str, str] = field(default_factory=dict)

    def take(self, rows: Array) -> "WholeFiles":
        return replace(self, samples=[self.samples[row] for row in rows.tolist()])

    def loaders(self, rows: Array) -> Iterator[Load]:
        with reading_members():
            for name, indices in self._by_file(rows):
                if indices == [None]:
                    yield partial(self._only_page, name)
                else:
                    yield from self._pages(name, [index or 0 for index in indices])

    def fingerprints(self, rows: Array) -> Iterator[bytes]:
        how = self.target.background, self.target.counts, self.target.reading.differences()
        with reading_members():
            for name, indices in self._by_file(rows):
                with self._reading(name):
                    format_name = self._pages_of(name)[1]
                if format_name in _FINGERPRINTED_BY_PIXELS:
                    for load in self._pages(name, [index or 0 for index in indices]):
                        yield fingerprint_of(load(_FULL_SIZE))
                    continue
                with self._reading(name), self._open(name) as file:
                    content = hashlib.file_digest(file, "sha256").digest()
                yield from (content + repr((index, how)).encode() for index in indices)

    @property
    def has_stacks(self) -> bool:
        return any(without_index(sample) != sample for sample in set(self.samples).difference(self.files))

    def _pages_of(self, name: str) -> tuple[Iterator[Page], str]:
        return pages_of(self.root, name, self.target.reading, self.target.alone)

    def _open(self, name: str) -> io.BufferedIOBase:
        if is_zip(self.root):
            with self._reading(name):
                return io.BytesIO(member_bytes(self.root, name))
        try:
            return self._path(name).open("rb")
        except OSError as error:
            raise changed(name) from error

    def _path(self, name: str) -> Path:
        """Return the file on disk that holds an image: its own, or the ZIP."""
        return Path(self.root if is_zip(self.root) else inside(self.root, name))

    def _reading(self, name: str) -> AbstractContextManager[None]:
        return reading_again(self._path(name), name, self.moment)

    def _by_file(self, rows: Array) -> Iterator[tuple[str, list[int | None]]]:
        """Each file with the pages that are asked for; None stands for its only one."""
        with _naming:
            if not self._names:
                self._names.update((printable(file), file) for file in self.files)

        def place(row: int) -> tuple[str, int | None]:
            if (sample := self.samples[row]) in self._names:
                return self._names[sample], None
            return self._names[without_index(sample)], int(sample.rpartition("#")[2])

        for name, places in groupby(map(place, rows.tolist()), lambda one: one[0]):
            require_unchanged(self._path(name), name, self.moment)
            yield name, [index for _, index in places]

    def _only_page(self, name: str, size: Size) -> Whole:
        with self._reading(name):
            page = next(pages := self._pages_of(name)[0])
            with one_large_image if page.size[0] * page.size[1] >= LARGE_PIXELS else nullcontext():
                fraction = 2 * max(size[0] / page.size[0], size[1] / page.size[1])
                whole = self._whole(page, page.load(min(1, fraction)), size)
            del pages  # which kept the file open
        masks = [self._mask(mask, whole.pixels.shape[1::-1]) for mask in self.masks.get(printable(name), ())]
        return whole._replace(cover=np.max(masks, axis=0)) if masks else whole

    def _pages(self, name: str, indices: list[int]) -> Iterator[Load]:
        """A page can be loaded only in its turn, so it is held at its own size."""
        position = 0
        while position < len(indices):  # more than once only if a saved analysis has them in another order
            first = position
            with self._reading(name):
                for index, page in enumerate(self._pages_of(name)[0]):
                    if index == indices[position]:
                        stored = np.array(page.load(1))
                        require_unchanged(self._path(name), name, self.moment)
                        yield partial(self._whole, page, stored)
                        if (position := position + 1) == len(indices):
                            return
            if position == first:
                raise changed(name)

    def _whole(self, page: Page, stored: Array, size: Size) -> Whole:
        pixels, cover = usable_type(stored), None
        pixels = pixels.astype(np.result_type(pixels.dtype, np.float32)) if self.target.counts else pixels
        size = min(size[0], page.size[0]), min(size[1], page.size[1])
        clear = not self.target.bands and pixels.shape[2:] in ((2,), (4,))
        if clear and pixels[..., -1].min() < full_scale(pixels.dtype) / 2:
            cover = resample(pixels[..., -1], size) / np.float32(full_scale(pixels.dtype))
        target = replace(self.target, size=size, fit="stretch", color="auto")
        return Whole(conform(pixels, page.size, target, page.premultiplied)[0], (0, 0, *page.size), cover)

    def _mask(self, name: str, size: Size) -> Array:
        """What differs from the mask's commonest value along its border, whether that is black or white."""
        with self._reading(name):
            try:
                page = next(pages := pages_of(self.root, name, Settings())[0])
                values = np.atleast_3d(page.load(1))
                del pages
            except Exception as error:
                raise InputError(
                    f"The mask {printable(name)} cannot be read. Mend it, or move it out of the folder."
                ) from error
        ground = np.median(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]), axis=0)
        gaps = np.abs(values.astype(np.float32) - ground.astype(np.float32)).max(axis=2)
        # A few values are labels, any of which is the object. Many are a soft or compressed edge.
        least = 0 if len(np.unique(gaps[:: 1 + len(gaps) // 200])) <= 8 else gaps.max() / 2
        return resample((gaps > least).astype(np.float32), size)
