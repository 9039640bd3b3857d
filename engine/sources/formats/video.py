"""The decoder for MP4, MOV, AVI, MKV and WebM videos. It uses FFmpeg and reads one frame at a time."""

from collections.abc import Iterator
from functools import partial

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer

from engine.core.dataset import Array
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.formats.page import (
    DecodeError,
    ImagePage,
    StackPosition,
    apply_orientation,
    orientation_notes,
    upright_size,
)
from engine.sources.formats.video_frames import (
    choose_track,
    estimate_frame_count,
    iter_timed_frames,
    open_video,
)
from engine.sources.stacks import Stack, plan_sample_layout

SQUARE_PIXELS_NOTE = "resized in width to make the pixels square"
# Each key has three flags, and its value is the EXIF orientation. The first flag says whether rows and
# columns are swapped. The other two say whether x and y are reversed after the swap.
_EXIF_ORIENTATIONS = {
    (False, False, False): 1,
    (False, True, False): 2,
    (False, True, True): 3,
    (False, False, True): 4,
    (True, False, False): 5,
    (True, True, False): 6,
    (True, True, True): 7,
    (True, False, True): 8,
}


def video(path: str, head: bytes, settings: Settings) -> Iterator[ImagePage]:
    with open_video(path, head) as container:
        track = choose_track(container, path, head)
        count = max(2, estimate_frame_count(container, track))
        stored_format = track.codec_context.format
        components = (
            [component for component in stored_format.components if not component.is_alpha]
            if stored_format
            else []
        )
        bits = max([8, *(component.bits for component in components)])
        grey = len(components) == 1 and not (stored_format and stored_format.has_palette)
        gray_format, rgb_format = ("gray16le", "rgb48le") if bits > 8 else ("gray", "rgb24")
        output_format = gray_format if grey else rgb_format
        pixel_aspect = track.sample_aspect_ratio or 1

        def display_width(stored_width: int) -> int:
            return max(1, round(stored_width * pixel_aspect))

        shape: tuple[int, ...] = (count, track.codec_context.height, display_width(track.codec_context.width))
        if not grey:
            shape += (3,)
        # We use `layout` only to choose the axes and to check the limits. We read no pixels through it,
        # because frames can only be decoded in order.
        layout = plan_sample_layout(
            "The video", Stack("TYXS"[: len(shape)], shape, np.dtype("u1"), tuple), settings
        )
        if layout.axes.sample_axis != 0 or layout.image_axes != (1, 2):
            raise InputError(
                "A video is read frame by frame. Only its colours can be sliced; --every thins it."
            )

        def load(frame: av.VideoFrame, width: int, orientation: int, _fraction: float) -> Array:
            pixels = frame.to_ndarray(format=output_format, width=width)
            return apply_orientation(
                pixels[..., layout.fixed[3]] if 3 in layout.fixed else pixels, orientation
            )

        index = -1
        for index, (frame, seconds) in enumerate(iter_timed_frames(container, track, path, head)):
            width, orientation = display_width(frame.width), _read_orientation(frame)
            changes = orientation_notes(orientation)
            if width != frame.width:
                changes += (SQUARE_PIXELS_NOTE,)
            yield ImagePage(
                upright_size(width, frame.height, orientation),
                f"{bits}-bit",
                partial(load, frame, width, orientation),
                max(count, index + 1),
                changes,
                white=(1 << bits) - 1,
                position=StackPosition(layout.axes, "frame", index, seconds),
            )
        if index < 0:
            raise DecodeError("it has no frames that can be decoded")


def _read_orientation(frame: av.VideoFrame) -> int:
    """Return the EXIF orientation that best matches the rotation and flip in the frame's display matrix."""
    # Using `frame.side_data` would create a reference cycle. Each frame would then stay in memory until the
    # garbage collector runs.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return 1
    # The matrix moves the stored point (x, y) to the displayed point (a * x + c * y, b * x + d * y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) + abs(c) > abs(a) + abs(d):
        return _EXIF_ORIENTATIONS[True, c < 0, b < 0]
    return _EXIF_ORIENTATIONS[False, a < 0, d < 0]
