"""Parse OME-XML. It says which file and which TIFF page hold each plane of an image."""

import io
import math
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

_SI_PREFIXES = ("y", "z", "a", "f", "p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E", "Z", "Y")
SECONDS_PER_UNIT = {f"{prefix}s": 10.0 ** (3 * step) for step, prefix in enumerate(_SI_PREFIXES, -8)}
SECONDS_PER_UNIT |= {"cs": 0.01, "ds": 0.1, "das": 10, "hs": 100, "min": 60, "h": 3600, "d": 86400}
# Some programs write the micro sign as "u", or as the Greek letter mu.
SECONDS_PER_UNIT |= {"us": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6}


class OmeMember(NamedTuple):
    """One of the files that together store an OME image.

    Both fields are empty for the file that holds the XML.
    """

    uuid: str = ""
    file_name: str = ""


class PlaneBlock(NamedTuple):
    """A run of consecutive pages in one file. These pages hold consecutive planes of an image."""

    member: OmeMember
    first_page: int
    first_plane: int
    length: int  # The number of pages in the block. 0 means all the pages of the file.


@dataclass(frozen=True)
class OmeImage:
    """One Image element of OME-XML: the axes of an image, and the pages that hold its planes."""

    name: str
    letters: str  # One letter for each axis of the stack of pages, such as "TZC".
    lengths: tuple[int, ...]
    blocks: tuple[PlaneBlock, ...]
    channel_names: tuple[str, ...]
    interval: float  # The seconds from one frame to the next, or 0 if that is unknown.
    times: tuple[float, ...]  # The time of each frame in seconds, or empty if the times are unknown.


@dataclass(frozen=True)
class OmeDocument:
    uuid: str
    images: tuple[OmeImage, ...]
    metadata_file: OmeMember | None  # The file that holds the full XML, or None if this document is complete.


def parse(text: str | bytes) -> OmeDocument:
    """Parse OME-XML. Raise ValueError if the text is not valid."""
    try:
        root = ElementTree.fromstring(text)
        pointer = root.find("{*}BinaryOnly")
        return OmeDocument(
            root.get("UUID", ""),
            tuple(_parse_image(root, pixels, image) for image, pixels in _images_with_pixels(root)),
            None if pointer is None else OmeMember(pointer.get("UUID", ""), pointer.attrib["MetadataFile"]),
        )
    except (ElementTree.ParseError, LookupError, ArithmeticError) as error:
        raise ValueError("invalid OME-XML") from error


def parse_uuid(text: str) -> str:
    """Return a document's UUID, without parsing the rest of it."""
    try:
        _, root = next(ElementTree.iterparse(io.StringIO(text), events=("start",)))
    except ElementTree.ParseError as error:
        raise ValueError("invalid OME-XML") from error
    return str(root.get("UUID", ""))


def _images_with_pixels(root: Element) -> list[tuple[Element, Element]]:
    return [(image, pixels) for image in root.iterfind("{*}Image") for pixels in image.iterfind("{*}Pixels")]


def _parse_image(root: Element, pixels: Element, image: Element) -> OmeImage:
    letters = pixels.attrib["DimensionOrder"][:1:-1]
    sizes = {letter: int(pixels.attrib[f"Size{letter}"]) for letter in letters}
    channels = pixels.findall("{*}Channel")
    if channels:  # SizeC counts red, green and blue as three channels, although they are stored in one page.
        sizes["C"] = max(1, sizes["C"] // int(channels[0].get("SamplesPerPixel", 1)))
    if min(sizes.values()) < 1:
        raise ValueError("an axis is empty")
    blocks = (_parse_block(data, sizes) for data in pixels.iterfind("{*}TiffData"))
    axes = _split_axes(root, image, sizes)
    return OmeImage(
        image.get("Name", ""),
        "".join(letter for letter, length in axes if length > 1),
        tuple(length for _, length in axes if length > 1),
        tuple(block for block in blocks if block),
        tuple(name for channel in channels if (name := channel.get("Name"))),
        _parse_seconds(pixels, "TimeIncrement") or 0,
        _parse_frame_times(pixels, sizes["T"]) if ("T", sizes["T"]) in axes else (),
    )


def _parse_block(data: Element, sizes: dict[str, int]) -> PlaneBlock | None:
    plane = 0
    for letter, size in sizes.items():
        index = int(data.get(f"First{letter}", 0))
        if not 0 <= index < size:
            return None
        plane = plane * size + index
    uuid = data.find("{*}UUID")
    member = OmeMember() if uuid is None else OmeMember((uuid.text or "").strip(), uuid.get("FileName", ""))
    page = int(data.get("IFD", 0))
    length = int(data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else 0)))
    return PlaneBlock(member, page, plane, length) if min(page, length) >= 0 else None


def _split_axes(root: Element, image: Element, sizes: dict[str, int]) -> list[tuple[str, int]]:
    """Return the letter and length of each axis.

    A Modulo annotation can store an extra axis, such as lifetime, inside Z, T or C. Such an axis is split off
    here.
    """
    references = {reference.get("ID") for reference in image.iterfind("{*}AnnotationRef")}
    annotations = [
        annotation
        for annotation in root.iterfind("{*}StructuredAnnotations/*")
        if annotation.get("ID") in references
    ]
    axes = []
    for letter, size in sizes.items():
        found = [
            along
            for annotation in annotations
            for along in annotation.iterfind(f".//{{*}}ModuloAlong{letter}")
        ]
        if not found:
            axes.append((letter, size))
            continue
        along = found[0]
        length = len(along.findall("{*}Label"))
        if "Start" in along.attrib:
            span = float(along.attrib["End"]) - float(along.attrib["Start"])
            length = round(span / float(along.get("Step", 1))) + 1
        if length < 1 or size % length:
            raise ValueError("a Modulo annotation does not fit its axis")
        axes += [(letter, size // length), (tifffile.TIFF.AXES_CODES[along.get("Type", "other")], length)]
    return axes


def _parse_seconds(element: Element, attribute: str) -> float | None:
    """Return a time attribute in seconds, or None if it is absent or invalid.

    An invalid time is not an error, because the pixels can be used without it.
    """
    try:
        seconds = float(element.attrib[attribute]) * SECONDS_PER_UNIT[element.get(f"{attribute}Unit", "s")]
    except KeyError, ValueError:
        return None
    return seconds if math.isfinite(seconds) else None


def _parse_frame_times(pixels: Element, frame_count: int) -> tuple[float, ...]:
    """Return each frame's time, which is the time of its earliest plane.

    The result is empty if all frames have the same time.
    """
    earliest: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane"):
        frame, seconds = int(plane.get("TheT", 0)), _parse_seconds(plane, "DeltaT")
        if seconds is not None and 0 <= frame < frame_count:
            earliest[frame] = min(seconds, earliest.get(frame, seconds))
    if len(set(earliest.values())) < 2:
        return ()
    return tuple(earliest.get(frame, np.nan) for frame in range(max(earliest) + 1))
