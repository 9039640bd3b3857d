"""Read two facts that PyAV does not report: whether a video is complete, and the names of its codecs.

MP4, AVI and Matroska files are all trees of elements, and each element states its own length. These lengths
show exactly whether a file is cut short. Durations and frame counts are not reliable for this. An MP4 edit
list can hide frames, AVI counts gaps as frames, and the sound may last longer than the images.
"""

import io
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

MOV = "mov"
AVI = "avi"
MATROSKA = "matroska"

_MAX_HEADER_BYTES = 16
_MAX_CODEC_NAME_BYTES = 40
_MOV_BOXES = (b"moov", b"mdat", b"moof", b"mfra", b"sidx")
# A program that writes AVI normally seeks back to fill in the length of each list. If it cannot seek, it
# leaves one of these placeholders.
_AVI_UNKNOWN_LENGTHS = (0, 0xFFFFFFFF)
_AVI_INDEX_HEADER = struct.Struct("<3xBI16x")  # This header holds the index's type and its number of entries.
_AVI_INDEX_ENTRY_BYTES = 16
_AVI_INDEX_OF_INDEXES = 0
_SEGMENT = bytes.fromhex("18538067")
_TRACKS = bytes.fromhex("1654ae6b")
_TRACK_ENTRY = bytes.fromhex("ae")
_CODEC_ID = bytes.fromhex("86")
_CODEC_PRIVATE = bytes.fromhex("63a2")
_BITMAP_CODEC_OFFSET_BYTES = 16  # This is the offset of `biCompression` in a BITMAPINFOHEADER.
_SAMPLE_ENTRY_CODEC_OFFSET_BYTES = 12  # This is the offset of the first entry's type in an `stsd` box.


class ContainerElement(NamedTuple):
    """One node in the tree of a video file. MP4 calls it a box, AVI a chunk, and Matroska an element."""

    name: bytes
    start: int  # The offset of the element's content in the file.
    length: int | None  # The length of the content in bytes, or None if the file does not state it.


def container_format(head: bytes) -> str:
    """Return the name of FFmpeg's demuxer (container reader) for a video that begins with these bytes."""
    return {b"RIFF": AVI, b"\x1aE\xdf\xa3": MATROSKA}.get(head[:4], MOV)


def is_cut_short(file: BinaryIO, demuxer: str) -> bool:
    """Return whether the file is shorter than its stated lengths require.

    Extra bytes at the end are allowed.
    """
    check = {MOV: _mov_is_cut_short, AVI: _avi_is_cut_short, MATROSKA: _matroska_is_cut_short}[demuxer]
    return check(file, file.seek(0, io.SEEK_END))


def codec_names(file: BinaryIO, demuxer: str) -> list[str]:
    """Return the codec name of each track, as the file states it.

    The names are valid only for video tracks.
    """
    whole_file = ContainerElement(b"", 0, file.seek(0, io.SEEK_END))
    find = partial(_find, file, demuxer)

    def text(elements: Iterator[ContainerElement], offset: int = 0, length: int = 4) -> str:
        for element in elements:
            file.seek(element.start + offset)
            return file.read(min(length, element.length or 0)).decode("latin-1").strip("\0 ")
        return ""

    if demuxer == MOV:
        return [
            text(find(track, b"mdia", b"minf", b"stbl", b"stsd"), _SAMPLE_ENTRY_CODEC_OFFSET_BYTES)
            for track in find(whole_file, b"moov", b"trak")
        ]
    if demuxer == AVI:
        return [
            text(find(track, b"strf"), _BITMAP_CODEC_OFFSET_BYTES)
            for track in find(whole_file, b"AVI ", b"hdrl", b"strl")
        ]
    names = []
    for track in find(whole_file, _SEGMENT, _TRACKS, _TRACK_ENTRY):
        name = text(find(track, _CODEC_ID), length=_MAX_CODEC_NAME_BYTES)
        if name == "V_MS/VFW/FOURCC":  # A track with this codec ID holds the header of an AVI track.
            name = text(find(track, _CODEC_PRIVATE), _BITMAP_CODEC_OFFSET_BYTES)
        names.append(name)
    return names


def _mov_is_cut_short(file: BinaryIO, size: int) -> bool:
    end, in_fragments, last = 0, False, b""
    for box in _elements(file, MOV, 0, size):
        if box.length is None:
            return False
        end, last = box.start + box.length, box.name
        if end > size:
            # Some cameras append data of their own, which is not a box.
            return box.name in _MOV_BOXES
        in_fragments = in_fragments or box.name == b"moof"
    # The box `moof` announces a fragment, and `mfra` follows the last fragment.
    return last == b"moof" or (in_fragments and last != b"mfra" and end < size)


def _avi_is_cut_short(file: BinaryIO, size: int) -> bool:
    # An AVI file above 1 GB has several parts.
    for part in _elements(file, AVI, 0, size):
        if part.name not in (b"AVI ", b"AVIX"):
            break
        end = size if part.length is None else part.start + part.length
        reached = part.start
        for chunk in _elements(file, AVI, part.start, min(end, size)):
            reached = chunk.start + (chunk.length or 0)
            if reached > size or chunk.name == bytes(4):
                return True
            if chunk.name == b"idx1":
                # The index is always the last chunk. So this part is complete, even if its stated length is
                # wrong.
                break
        else:
            # One byte of padding may follow the last chunk.
            if end > size or (part.length is None and reached + 1 < size):
                return True
    return any(offset >= size for offset in _avi_part_indexes(file, size))


def _avi_part_indexes(file: BinaryIO, size: int) -> Iterator[int]:
    """A large AVI file has several parts, each with a frame index. Yield the file offsets of the indexes.

    The offsets come from the header of OpenDML, the AVI extension for large files. An offset past the end of
    the file shows that a part is lost.
    """
    for chunk in _find(file, AVI, ContainerElement(b"", 0, size), b"AVI ", b"hdrl", b"strl", b"indx"):
        file.seek(chunk.start)
        content = file.read(min(chunk.length or 0, size))
        if len(content) < _AVI_INDEX_HEADER.size:
            continue
        index_type, count = _AVI_INDEX_HEADER.unpack_from(content)
        if index_type == _AVI_INDEX_OF_INDEXES:
            for entry in range(_AVI_INDEX_HEADER.size, len(content), _AVI_INDEX_ENTRY_BYTES)[:count]:
                yield int.from_bytes(content[entry : entry + 8], "little")


def _matroska_is_cut_short(file: BinaryIO, size: int) -> bool:
    for segment in _elements(file, MATROSKA, 0, size):
        if segment.name == _SEGMENT:
            end = size if segment.length is None else segment.start + segment.length
            reached = segment.start
            for element in _elements(file, MATROSKA, segment.start, min(end, size)):
                reached = element.start + (element.length or 0)
            # An interrupted download can have its full length, but zeros in place of the last elements.
            return end > size or reached > size or reached < end
    return False


def _find(file: BinaryIO, demuxer: str, parent: ContainerElement, *path: bytes) -> Iterator[ContainerElement]:
    """Yield the elements at a path below `parent`. The path has one name for each level of the tree."""
    if not path:
        yield parent
        return
    end = file.seek(0, io.SEEK_END) if parent.length is None else parent.start + parent.length
    for child in _elements(file, demuxer, parent.start, end):
        if child.name == path[0]:
            yield from _find(file, demuxer, child, *path[1:])


def _elements(file: BinaryIO, demuxer: str, start: int, end: int) -> Iterator[ContainerElement]:
    """Yield the elements between two offsets, and stop at a header that is incomplete or invalid.

    If an element's length is unknown, we cannot skip its content, so its children are yielded too.
    """
    while start < end:
        file.seek(start)
        element = _HEADER_PARSERS[demuxer](file.read(_MAX_HEADER_BYTES), start)
        if element is None or element.start > end:
            return
        yield element
        start = element.start + (element.length or 0)
        if demuxer == AVI:
            start += start % 2


def _parse_mov_header(header: bytes, offset: int) -> ContainerElement | None:
    length, header_length = int.from_bytes(header[:4]), 8
    if length == 0:  # The box runs to the end of the file.
        return ContainerElement(header[4:8], offset + header_length, None)
    if length == 1:  # A length of 64 bits follows the name.
        length, header_length = int.from_bytes(header[8:16]), 16
    if length < header_length:
        return None
    return ContainerElement(header[4:8], offset + header_length, length - header_length)


def _parse_avi_header(header: bytes, offset: int) -> ContainerElement | None:
    name, length = header[:4], int.from_bytes(header[4:8], "little")
    if name not in (b"RIFF", b"LIST"):
        return ContainerElement(name, offset + 8, length)
    # A list has its own name in the first four bytes of its content.
    return ContainerElement(
        header[8:12], offset + 12, None if length in _AVI_UNKNOWN_LENGTHS else max(length - 4, 0)
    )


def _parse_matroska_header(header: bytes, offset: int) -> ContainerElement | None:
    # The name and the length are integers of variable size. The position of an integer's first 1 bit tells
    # how many bytes the integer has.
    header = header.ljust(_MAX_HEADER_BYTES, b"\0")
    name_bytes = 9 - header[0].bit_length()
    length_bytes = 9 - header[name_bytes].bit_length()
    if name_bytes > 4 or length_bytes > 8:
        return None
    header_length, unknown = name_bytes + length_bytes, (1 << 7 * length_bytes) - 1
    length = int.from_bytes(header[name_bytes:header_length]) & unknown
    return ContainerElement(
        header[:name_bytes], offset + header_length, None if length == unknown else length
    )


_HEADER_PARSERS: dict[str, Callable[[bytes, int], ContainerElement | None]] = {
    MOV: _parse_mov_header,
    AVI: _parse_avi_header,
    MATROSKA: _parse_matroska_header,
}
