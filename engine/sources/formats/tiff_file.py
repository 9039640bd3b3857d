"""An open TIFF file, with facts about its pages that tifffile does not report.

The pages form a chain: each page has a directory of tags, which ends with a link to the next page.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tifffile
from tifffile import FILETYPE

from engine.sources.formats.page import DecodeError, open_stream

TRUNCATED_REASON = "the file is cut short"
_SUBFILE_TYPE_TAG = 254
_DESCRIPTION_TAG = 270
_MAX_TAGS_PER_PAGE = 4096  # tifffile limits the number of tags in the same way.


class OpenTiff:
    """An open TIFF file. It counts only the pages whose tag directories are complete.

    tifffile mistakes the last bytes of an incomplete directory for a link to the next page. That link can
    lead back to the first page, so do not use `len(file.pages)` or `file.series` if `is_truncated` is true.
    """

    def __init__(self, file: tifffile.TiffFile) -> None:
        self.file = file
        self.first_page = file.pages.first
        self.page_count = 0
        self.is_truncated = False
        self.has_lost_description = False
        self.full_pages: list[int] = []  # The indices of the pages that are neither previews nor masks.
        self.masks: dict[int, int] = {}  # This maps the index of a page to the index of its mask.
        # Each page's link to the next page, as a file offset.
        self.next_offsets: list[int] = []
        self._tag_format = file.byteorder + ("HHQ8s" if file.is_bigtiff else "HHI4s")
        self._follow_links()

    def _follow_links(self) -> None:
        handle, tiff_format = self.file.filehandle, self.file.tiff
        offset, visited = self.first_page.offset, set()
        while offset and offset not in visited:
            visited.add(offset)
            directory = self._read_directory(offset)
            if directory is None:
                self.is_truncated = True
                return
            tags, offset = directory
            if not self.page_count:
                for code, _, length, value in struct.iter_unpack(self._tag_format, tags):
                    if code == _DESCRIPTION_TAG and length > tiff_format.tagoffsetthreshold:
                        start = int.from_bytes(value, "little" if tiff_format.byteorder == "<" else "big")
                        self.has_lost_description |= start + length > handle.size
            self._add_page(tags)
            self.next_offsets.append(offset)

    def _read_directory(self, offset: int) -> tuple[bytes, int] | None:
        """Return a page's tags and the offset of the next page, or None if its directory is incomplete."""
        handle, tiff_format = self.file.filehandle, self.file.tiff
        if offset + tiff_format.tagnosize > handle.size:
            return None
        handle.seek(offset)
        count = struct.unpack(tiff_format.tagnoformat, handle.read(tiff_format.tagnosize))[0]
        length = count * tiff_format.tagsize
        if (
            not 0 < count <= _MAX_TAGS_PER_PAGE
            or handle.tell() + length + tiff_format.offsetsize > handle.size
        ):
            return None
        return handle.read(length), struct.unpack(
            tiff_format.offsetformat, handle.read(tiff_format.offsetsize)
        )[0]

    def _add_page(self, tags: bytes) -> None:
        # The subfile type marks previews and masks. If a page has this tag, it comes first, because tags are
        # sorted by their codes.
        tiff_format = self.file.tiff
        code, stored_as, _, value = struct.unpack_from(self._tag_format, tags)
        number_format = "H" if stored_as == tifffile.DATATYPE.SHORT else "I"
        subfile_type = (
            struct.unpack_from(tiff_format.byteorder + number_format, value)[0]
            if code == _SUBFILE_TYPE_TAG
            else 0
        )
        subfile_type &= FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
        if not subfile_type:
            self.full_pages.append(self.page_count)
        elif subfile_type == FILETYPE.MASK and self.full_pages:
            self.masks.setdefault(self.full_pages[-1], self.page_count)
        self.page_count += 1

    def page(self, index: int) -> Any:
        if index >= self.page_count:
            raise DecodeError(
                TRUNCATED_REASON if self.is_truncated else "one of its planes is missing from the file"
            )
        try:
            return self.file.pages.get(index).aspage()
        except tifffile.TiffFileError as error:
            raise DecodeError("the file is damaged or cut short") from error

    def count_contiguous_planes(self, page: Any) -> int:
        """Count the planes that fit between the start of a page's pixels and the end of the file."""
        return max(0, int((self.file.filehandle.size - page.dataoffsets[0]) // page.nbytes))

    def check_not_truncated(self) -> None:
        if self.is_truncated:
            raise DecodeError(f"{TRUNCATED_REASON} after page {self.page_count}")


@contextmanager
def open_tiff(path: str, head: bytes) -> Iterator[OpenTiff]:
    # tifffile must not open the other files that an OME file names, because they could be anywhere.
    with open_stream(path, head) as handle, tifffile.TiffFile(handle, _multifile=False) as file:
        if not file.pages:
            raise DecodeError(TRUNCATED_REASON)
        yield OpenTiff(file)
