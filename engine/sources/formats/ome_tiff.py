"""Read the series (stacks of planes) of an OME-TIFF file.

The planes may be spread over several files. These files are called a set.
"""

import posixpath
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from engine.core.names import escape_undecodable
from engine.sources.formats import ome_xml
from engine.sources.formats.ome_xml import OmeDocument, OmeImage, OmeMember, PlaneBlock
from engine.sources.formats.page import DecodeError, ImagePage, read_all_bytes
from engine.sources.formats.siblings import MissingFilesError, SiblingFiles
from engine.sources.formats.tiff_file import OpenTiff, open_tiff
from engine.sources.formats.tiff_pages import describe_page
from engine.sources.formats.tiff_series import (
    AUXILIARY_SERIES_NAMES,
    IN_OTHER_FILE,
    IN_THIS_FILE,
    LOST,
    TiffSeries,
    count_planes,
    structure_error,
)

MAX_OPEN_FILES = 16  # Each decoding thread keeps at most this many other files of a set open.
OPEN_FOLDER_ADVICE = "Open the folder that holds the whole set"
_TIFF_SIGNATURES = (b"II", b"MM")


def is_ome(tiff: OpenTiff) -> bool:
    """Return whether the file is an OME-TIFF.

    tifffile checks only the end of the XML. A damaged file may lack that end, so we check the start too.
    """
    text = tiff.first_page.description
    return tiff.file.is_ome or (text.startswith(("<?xml", "<OME")) and "<OME" in text)


class OmeSet:
    """A set of OME-TIFF files, as described by one of its files. Most sets have only one file."""

    def __init__(self, tiff: OpenTiff, siblings: SiblingFiles) -> None:
        self.tiff, self.siblings = tiff, siblings
        self._open: dict[OmeMember, tuple[OpenTiff, ExitStack]] = {}
        try:
            own = ome_xml.parse(tiff.first_page.description)
            document = self._read_metadata_file(own.metadata_file) if own.metadata_file else own
        except ValueError as error:
            raise structure_error("has a damaged OME description") from error
        self.has_metadata_file = own.metadata_file is not None
        self.images = [image for image in document.images if image.blocks]
        # If the OME description lists no pages, we assume that the pages are stored in the order of the axes.
        if not self.images and len(document.images) == 1:
            self.images = [replace(document.images[0], blocks=(PlaneBlock(OmeMember(), 0, 0, 0),))]
        if not self.images:
            raise structure_error("has an OME description that lists none of its pages")
        self.members = list(dict.fromkeys(block.member for image in self.images for block in image.blocks))
        self.own_members = self._find_own_members(own.uuid)
        self.other_members = [member for member in self.members if member not in self.own_members]
        self._listed_pages: set[int] = set()

    def close(self) -> None:
        for _, closer in self._open.values():
            closer.close()

    def _read_metadata_file(self, member: OmeMember) -> OmeDocument:
        name = self.siblings.resolve(member.file_name)
        found = self.siblings.find_head(name) if name else None
        if found and not found[1].startswith(_TIFF_SIGNATURES):
            return ome_xml.parse(read_all_bytes(*found))
        try:
            return ome_xml.parse(self._get_open_member(member).first_page.description)
        except DecodeError as error:
            file_name = escape_undecodable(member.file_name)
            cause = f"keeps its OME description in {file_name}, which is not in the source"
            raise structure_error(cause, OPEN_FOLDER_ADVICE) from error

    def _find_own_members(self, uuid: str) -> set[OmeMember]:
        """Find this file in the description's list of files, and return the matching entries.

        The UUID is compared before the file name, because files get renamed.
        """
        named = [member for member in self.members if member != OmeMember()]
        own = {member for member in named if uuid and member.uuid == uuid}
        if len(own) != 1:
            name = posixpath.basename(self.siblings.name).lower()
            own = {member for member in own or named if posixpath.basename(member.file_name).lower() == name}
        if not own and len(named) == len(self.members):
            if len(named) > 1:
                raise structure_error("is not among the files that its OME set lists", "Restore its name")
            own = set(named)
        return own | {OmeMember()}

    def find_series(self) -> list[TiffSeries]:
        all_series = (self._make_series(image) for image in self.images)
        return [
            series
            for series in all_series
            if series.name.lower() not in AUXILIARY_SERIES_NAMES and not series.keyframe.is_reduced
        ]

    def _make_series(self, image: OmeImage) -> TiffSeries:
        count = count_planes(image.lengths)
        # Some planes may be in no file at all, and should be reported only once. So only the file with the
        # image's first block of pages marks them as lost.
        locations = np.full(
            count, LOST if image.blocks[0].member in self.own_members else IN_OTHER_FILE, np.uint8
        )
        block_numbers = np.full(count, -1, np.int32)
        own_pages: list[int] = []
        # A block without a length is assumed to cover all the remaining planes. That may be too many. So we
        # go through the blocks in plane order, and a later block overwrites what an earlier block claimed.
        for number, block in sorted(enumerate(image.blocks), key=lambda pair: pair[1].first_plane):
            start = block.first_plane
            stop = min(count, start + (block.length or count))
            block_numbers[start:stop] = number
            locations[start:stop] = IN_OTHER_FILE
            if block.member in self.own_members:
                pages = range(block.first_page, min(self.tiff.page_count, block.first_page + stop - start))
                locations[start:stop] = LOST
                locations[start : start + len(pages)] = IN_THIS_FILE
                own_pages += pages
        self._listed_pages.update(own_pages)

        def plane(number: int) -> ImagePage:
            if block_numbers[number] < 0:
                raise DecodeError("one of its planes is missing from the OME description")
            block = image.blocks[block_numbers[number]]
            holder = self.tiff if block.member in self.own_members else self._get_open_member(block.member)
            return describe_page(holder, holder.page(block.first_page + number - block.first_plane))

        keyframe = self.tiff.page(own_pages[0]) if own_pages else self.tiff.first_page
        return TiffSeries(
            # tifffile names a series "Baseline" if it is stored at several resolutions (a pyramid).
            image.name or ("Baseline" if keyframe.subifds else ""),
            image.letters,
            image.lengths,
            keyframe,
            locations,
            plane,
            image.channel_names,
            image.interval,
            image.times,
        )

    def _get_open_member(self, member: OmeMember) -> OpenTiff:
        if member not in self._open:
            if len(self._open) >= MAX_OPEN_FILES:
                # Close the file that was opened last. The files are read in a cycle, so all the other files
                # will be needed again before that one.
                self._open.popitem()[1][1].close()
            closer = ExitStack()
            self._open[member] = closer.enter_context(self._open_member(member)), closer
        return self._open[member][0]

    @contextmanager
    def _open_member(self, member: OmeMember) -> Iterator[OpenTiff]:
        shown = escape_undecodable(member.file_name or member.uuid)
        if self.siblings.is_single_file:
            raise DecodeError(f"a part of it is in {shown}; {OPEN_FOLDER_ADVICE.lower()}")
        for name in self._candidate_names(member):
            with _open_with_uuid(self.siblings, name) as (tiff, uuid):
                if tiff and (not uuid or not member.uuid or uuid == member.uuid):
                    yield tiff
                    return
        raise DecodeError(f"a part of it is in {shown}, which is missing or damaged")

    def _candidate_names(self, member: OmeMember) -> Iterator[str]:
        if name := self.siblings.resolve(member.file_name):
            yield name
        folder = replace(self.siblings, name=posixpath.join(self.siblings.folder, ""))
        if renamed := _names_by_uuid(folder, folder.folder_modified_time()).get(member.uuid):
            yield renamed

    def check_complete(self) -> None:
        """Raise an error if files of the set are missing, or if the description leaves out pages."""
        if (
            self.other_members
            and not self.siblings.is_single_file
            and (missing := self._find_missing_successors())
        ):
            shown = escape_undecodable(self.siblings.name)
            raise MissingFilesError(
                missing, f"it belongs to the OME set of {shown}, but it is missing or damaged"
            )
        if unlisted := len(set(self.tiff.full_pages) - self._listed_pages):
            raise DecodeError(
                f"its OME description leaves out {unlisted} of its {self.tiff.page_count} pages"
            )

    def _find_missing_successors(self) -> list[str]:
        """Return the missing files that come directly after this file in the set.

        The search stops at the next file that exists. Every file of the set makes this check, so each missing
        file is reported exactly once.
        """
        position = max(index for index, member in enumerate(self.members) if member in self.own_members)
        missing = []
        for member in self.members[position + 1 :] + self.members[:position]:
            if member in self.own_members:
                break
            try:
                self._get_open_member(member)
                break
            except DecodeError:
                name = posixpath.basename(member.file_name) or member.uuid
                missing.append(self.siblings.resolve(member.file_name) or name)
        return missing


@contextmanager
def _open_with_uuid(siblings: SiblingFiles, name: str) -> Iterator[tuple[OpenTiff | None, str]]:
    """Open another file of the source. Yield it with its UUID, or (None, "") if it cannot be read."""
    with ExitStack() as closer:
        result: tuple[OpenTiff | None, str] = None, ""
        # A damaged file can raise any kind of error. The error is reported later, when that file is decoded.
        with suppress(Exception):
            if (found := siblings.find_head(name)) and found[1].startswith(_TIFF_SIGNATURES):
                tiff = closer.enter_context(open_tiff(*found))
                if not tiff.has_lost_description:
                    result = tiff, ome_xml.parse_uuid(tiff.first_page.description) if is_ome(tiff) else ""
        yield result


@lru_cache(8)
def _names_by_uuid(folder: SiblingFiles, _modified: int) -> dict[str, str]:
    """Map the UUIDs of a folder's OME-TIFF files to their names.

    `_modified` is only part of the cache key, so that a folder is read again after it changes.
    """
    names: dict[str, str] = {}
    for name in folder.list_folder():
        with _open_with_uuid(folder, name) as (_, uuid):
            if uuid:
                names.setdefault(uuid, name)
    return names
