"""Writing of samples as a TIFF that ImageJ opens with the right axes, values and calibration."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.core.files import open_atomically
from engine.version import __version__

MAX_PAGED_BYTES = 3_900_000_000  # A TIFF stores the offset of each page's header in 32 bits.
PAGE_HEADER_BYTES = 256  # No page header is larger than this.
AXIS_KEYS = {"T": "frames", "Z": "slices", "C": "channels"}  # ImageJ stores the planes in this order.
TIFF_UNIT_CODES = {"inch": 2, "cm": 3}
NO_TIFF_UNIT = 1


@dataclass(frozen=True)
class StackLayout:
    """The axes and planes of a TIFF stack. The axes are in the order of the samples' data, not ImageJ's."""

    # One letter for each axis, with the sample axis first. T is time, Z is depth and C is channel. Any other
    # letter stands for an unnamed axis.
    letters: str
    lengths: tuple[int, ...]
    plane_shape: tuple[int, ...]  # The shape of a plane: (H, W), or (H, W, 3) for RGB.
    dtype: np.dtype[Any]
    channel_names: Sequence[str] = ()
    composite: bool = False  # Whether the channels are red, green and blue.

    @property
    def imagej_letters(self) -> str:
        """Map each axis to ImageJ's T, Z or C. An unnamed axis is merged into C if it cannot be T or Z."""
        letters = list(self.letters)
        for axis, letter in enumerate(letters):
            if letter not in AXIS_KEYS:
                # The samples become frames if possible, because EigenLens reads a stack's frames as samples.
                choices = "TZ" if axis == 0 else "Z"
                letters[axis] = next((choice for choice in choices if choice not in letters), "C")
        return "".join(letters)

    def plane_indices(self) -> Array:
        """Return each plane's index in the file."""
        letters = self.imagej_letters
        order = sorted(range(len(letters)), key=lambda axis: list(AXIS_KEYS).index(letters[axis]))
        indices = np.arange(math.prod(self.lengths)).reshape([self.lengths[axis] for axis in order])
        return indices.transpose([order.index(axis) for axis in range(len(order))]).ravel()

    def length_of(self, letter: str) -> int:
        """Return the length of one of ImageJ's axes."""
        axes = zip(self.imagej_letters, self.lengths, strict=True)
        return math.prod(length for own, length in axes if own == letter)


def write_stack(
    path: Path,
    layout: StackLayout,
    planes: Iterable[Array],
    calibration: Mapping[str, Any],
    resolution: tuple[float, float] | None,
) -> None:
    """Write the headers first, and then each plane at its offset in the file.

    This way, only one plane has to be in memory at a time.
    """
    import tifffile

    indices = layout.plane_indices()
    plane_bytes = math.prod(layout.plane_shape) * layout.dtype.itemsize
    # ImageJ cannot open BigTIFF. For a large stack, it expects one header followed by all the planes.
    paged = len(indices) * (plane_bytes + PAGE_HEADER_BYTES) < MAX_PAGED_BYTES
    with open_atomically(path) as file:
        with tifffile.TiffWriter(file, byteorder="<") as writer:
            pixel_span = writer.write(
                shape=(len(indices) if paged else 1, *layout.plane_shape),
                dtype=layout.dtype,
                photometric="rgb" if len(layout.plane_shape) == 3 else "minisblack",
                description=_description(layout, calibration),
                metadata=None,
                extratags=_label_tags(layout),
                resolution=resolution,
                resolutionunit=TIFF_UNIT_CODES.get(calibration.get("unit", ""), NO_TIFF_UNIT),
                software=f"EigenLens {__version__}",
                returnoffset=True,
            )
        assert pixel_span is not None
        for index, plane in zip(indices, planes, strict=True):
            file.seek(pixel_span[0] + int(index) * plane_bytes)
            file.write(np.ascontiguousarray(plane, layout.dtype.newbyteorder("<")).data)


def _description(layout: StackLayout, calibration: Mapping[str, Any]) -> str:
    """Make the TIFF description that tells ImageJ about the axes and the calibration.

    The description that tifffile writes is not used, because it allows neither 32-bit integers nor an unnamed
    axis.
    """
    entries: dict[str, Any] = {"ImageJ": "1.11a", "images": math.prod(layout.lengths)}
    if len(layout.letters) > 1 or layout.letters in AXIS_KEYS:
        lengths = {key: layout.length_of(letter) for letter, key in AXIS_KEYS.items()}
        entries |= {key: length for key, length in lengths.items() if length > 1}
        entries["hyperstack"] = "true"
        if len(layout.plane_shape) == 2:
            entries["mode"] = "composite" if layout.composite else "grayscale"
    return "".join(f"{key}={_escape(str(value))}\n" for key, value in {**entries, **calibration}.items())


def _escape(text: str) -> str:
    """Escape text as in a Java properties file, because a TIFF description holds only ASCII."""
    return "".join(char if " " <= char <= "~" and char != "\\" else f"\\u{ord(char):04X}" for char in text)


def _label_tags(layout: StackLayout) -> Any:
    """Make the tags that label each plane with its channel's name."""
    import tifffile

    channels = layout.length_of("C")
    if len(layout.channel_names) != channels:
        return ()
    labels = list(layout.channel_names) * (math.prod(layout.lengths) // channels)
    return tifffile.imagej_metadata_tag({"Labels": labels}, "<")
