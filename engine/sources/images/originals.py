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

from engine.core.dataset import Array, LoadOriginal, OriginalImage, full_scale
from engine.core.names import escape_undecodable, without_index
from engine.core.paths import join_path
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.formats.page import ImagePage, Size
from engine.sources.images.decode import LARGE_IMAGE_PIXELS, large_image_lock, open_pages, to_working_dtype
from engine.sources.images.resize import TargetFormat, convert_to_target, resample
from engine.sources.originals import hash_original, make_changed_error, reading_again, require_unchanged
from engine.sources.zip_files import is_zip, read_member_bytes, reading_members

# For these formats, an image's fingerprint is computed from its pixels, not from the file's bytes. One reason
# is that an OME-TIFF sample can span several files. Another is that a bug fix in a decoder can change the
# pixels that the same bytes give.
_FINGERPRINTED_BY_PIXELS = ("TIFF", "DICOM", "NIfTI", "FITS", "video")
_FULL_SIZE = (sys.maxsize, sys.maxsize)
_names_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class OriginalFileLoader:
    """A loader that reads the original images of a data set from their files again."""

    root: str
    samples: Sequence[str]  # The names of the samples, as they appear in the data set.
    files: Sequence[str]  # The names of the files, as the operating system spells them.
    masks: Mapping[str, Sequence[str]]  # This maps the name of an image file to its mask files.
    target: TargetFormat
    read_time: float  # The time at which the data set began to be read.
    _names: dict[str, str] = field(default_factory=dict)

    def take(self, rows: Array) -> OriginalFileLoader:
        return replace(self, samples=[self.samples[row] for row in rows.tolist()])

    def loaders(self, rows: Array) -> Iterator[LoadOriginal]:
        with reading_members():
            for name, indices in self._group_by_file(rows):
                if indices == [None]:
                    yield partial(self._load_single_page, name)
                else:
                    yield from self._page_loaders(name, [index or 0 for index in indices])

    def fingerprints(self, rows: Array) -> Iterator[bytes]:
        decoding_options = (
            self.target.background,
            self.target.keeps_raw_values,
            self.target.decoder_settings.non_defaults(),
        )
        with reading_members():
            for name, indices in self._group_by_file(rows):
                with self._reading(name):
                    format_name = self._open_pages(name)[1]
                if format_name in _FINGERPRINTED_BY_PIXELS:
                    for load in self._page_loaders(name, [index or 0 for index in indices]):
                        yield hash_original(load(_FULL_SIZE))
                    continue
                with self._reading(name), self._open(name) as file:
                    content = hashlib.file_digest(file, "sha256").digest()
                yield from (content + repr((index, decoding_options)).encode() for index in indices)

    @property
    def has_stacks(self) -> bool:
        return any(without_index(sample) != sample for sample in set(self.samples).difference(self.files))

    def _open_pages(self, name: str) -> tuple[Iterator[ImagePage], str]:
        return open_pages(self.root, name, self.target.decoder_settings, self.target.is_single_file)

    def _open(self, name: str) -> io.BufferedIOBase:
        if is_zip(self.root):
            with self._reading(name):
                return io.BytesIO(read_member_bytes(self.root, name))
        try:
            return self._path(name).open("rb")
        except OSError as error:
            raise make_changed_error(name) from error

    def _path(self, name: str) -> Path:
        """Return the file on disk that holds an image: the image file itself, or the ZIP file."""
        return Path(self.root if is_zip(self.root) else join_path(self.root, name))

    def _reading(self, name: str) -> AbstractContextManager[None]:
        return reading_again(self._path(name), name, self.read_time)

    def _group_by_file(self, rows: Array) -> Iterator[tuple[str, list[int | None]]]:
        """Yield each file's name with the indices of the requested pages.

        An index of None means the only page.
        """
        with _names_lock:
            if not self._names:
                self._names.update((escape_undecodable(file), file) for file in self.files)

        def locate(row: int) -> tuple[str, int | None]:
            if (sample := self.samples[row]) in self._names:
                return self._names[sample], None
            return self._names[without_index(sample)], int(sample.rpartition("#")[2])

        for name, locations in groupby(map(locate, rows.tolist()), lambda location: location[0]):
            require_unchanged(self._path(name), name, self.read_time)
            yield name, [index for _, index in locations]

    def _load_single_page(self, name: str, size: Size) -> OriginalImage:
        with self._reading(name):
            page = next(pages := self._open_pages(name)[0])
            with large_image_lock if page.size[0] * page.size[1] >= LARGE_IMAGE_PIXELS else nullcontext():
                fraction = 2 * max(size[0] / page.size[0], size[1] / page.size[1])
                original = self._make_original(page, page.load(min(1, fraction)), size)
            del pages  # Releasing the generator closes the file.
        masks = [
            self._load_mask(mask, original.pixels.shape[1::-1])
            for mask in self.masks.get(escape_undecodable(name), ())
        ]
        return original._replace(mask=np.max(masks, axis=0)) if masks else original

    def _page_loaders(self, name: str, indices: list[int]) -> Iterator[LoadOriginal]:
        """Yield a loader for each requested page of a file.

        A page cannot be decoded after the decoder has moved on to the next page. So we decode each page at
        once, at full size, and keep the pixels in its loader.
        """
        position = 0
        # This loop repeats only if a saved analysis lists the pages in another order than the file.
        while position < len(indices):
            first = position
            with self._reading(name):
                for index, page in enumerate(self._open_pages(name)[0]):
                    if index == indices[position]:
                        stored = np.array(page.load(1))
                        require_unchanged(self._path(name), name, self.read_time)
                        yield partial(self._make_original, page, stored)
                        if (position := position + 1) == len(indices):
                            return
            if position == first:
                raise make_changed_error(name)

    def _make_original(self, page: ImagePage, stored: Array, size: Size) -> OriginalImage:
        pixels = to_working_dtype(stored)
        if self.target.keeps_raw_values:
            pixels = pixels.astype(np.result_type(pixels.dtype, np.float32))
        mask = None
        size = min(size[0], page.size[0]), min(size[1], page.size[1])
        has_alpha = not self.target.bands and pixels.shape[2:] in ((2,), (4,))
        if has_alpha and pixels[..., -1].min() < full_scale(pixels.dtype) / 2:
            mask = resample(pixels[..., -1], size) / np.float32(full_scale(pixels.dtype))
        target = replace(self.target, size=size, fit="stretch", color="auto")
        return OriginalImage(
            convert_to_target(pixels, page.size, target, page.premultiplied)[0], (0, 0, *page.size), mask
        )

    def _load_mask(self, name: str, size: Size) -> Array:
        """Load a mask. The object is every pixel that differs from the median value of the mask's border.

        The background of a mask may therefore be black or white.
        """
        with self._reading(name):
            try:
                page = next(pages := open_pages(self.root, name, Settings())[0])
                values = np.atleast_3d(page.load(1))
                del pages
            except Exception as error:
                raise InputError(
                    f"The mask {escape_undecodable(name)} cannot be read. "
                    "Mend it, or move it out of the folder."
                ) from error
        background = np.median(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]), axis=0)
        differences = np.abs(values.astype(np.float32) - background.astype(np.float32)).max(axis=2)
        # A mask with few distinct values is a label image, and all labels but the background count as the
        # object. A mask with many values has soft edges or compression noise, so we threshold it at half its
        # range.
        threshold = (
            0 if len(np.unique(differences[:: 1 + len(differences) // 200])) <= 8 else differences.max() / 2
        )
        return resample((differences > threshold).astype(np.float32), size)
