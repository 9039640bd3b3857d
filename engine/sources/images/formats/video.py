"""MP4, MOV, AVI, MKV and WebM through FFmpeg, a frame at a time."""

from collections.abc import Iterator
from functools import partial

import av
import numpy as np

from engine.core.dataset import Array
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.images.formats.page import TURNED, Page, Place, Unusable, stream
from engine.sources.stacks import Stack, cut

_DEMUXERS = {b"RIFF": "avi", b"\x1aE\xdf\xa3": "matroska"}


def video(path: str, head: bytes, settings: Settings) -> Iterator[Page]:
    # With the demuxer named, no file can pose as a playlist that leads to other files or to the network.
    with stream(path, head) as file, av.open(file, "r", _DEMUXERS.get(head[:4], "mov")) as container:
        if not container.streams.video:
            raise Unusable("it has sound but no pictures")
        track = container.streams.video[0]
        track.thread_type = "AUTO"
        length = (container.duration or 0) / av.time_base
        count = max(2, track.frames or round(length * float(track.average_rate or 1)))
        form = track.codec_context.format
        parts = [part for part in form.components if not part.is_alpha] if form else []
        bits, grey = (
            max((part.bits for part in parts), default=8),
            len(parts) == 1 and not (form and form.has_palette),
        )
        wanted = ("gray", "gray16le")[bits > 8] if grey else ("rgb24", "rgb48le")[bits > 8]
        shape = (count, track.codec_context.height, track.codec_context.width, *[3] * (not grey))
        # The cut only settles the axes and checks the limits: frames cannot be read out of turn.
        layout = cut("The video", Stack("TYXS"[: len(shape)], shape, np.dtype("u1"), tuple), settings)
        if layout.axes.along != 0 or layout.picture != (1, 2):
            raise InputError(
                "A video is read frame by frame. Only its colours can be sliced; --every thins it."
            )

        def load(frame: av.VideoFrame, turns: int, _fraction: float) -> Array:
            pixels = frame.to_ndarray(format=wanted)
            return np.rot90(pixels[..., layout.fixed[3]] if 3 in layout.fixed else pixels, turns)

        start, seconds, index = None, None, -1
        for index, frame in enumerate(container.decode(track)):
            turns, start = round(frame.rotation / 90) % 4, frame.time if start is None else start
            seconds = None if frame.time is None or start is None else round(frame.time - start, 6)
            yield Page(
                (frame.height, frame.width) if turns % 2 else (frame.width, frame.height),
                f"{max(bits, 8)}-bit",
                partial(load, frame, turns),
                max(count, index + 1),
                (TURNED,) * bool(turns),
                white=(1 << max(bits, 8)) - 1,
                place=Place(layout.axes, "frame", index, seconds),
            )
        # Frame counts mislead: an edit cuts frames from MP4, and AVI counts the gaps between them.
        if head.startswith(b"RIFF") and track.frames and track.time_base:
            length = float(track.frames * track.time_base)
        elif track.duration and track.time_base:
            length = float(track.duration * track.time_base)
        elif container.streams.audio:  # which may outlast the pictures
            return
        if start is not None and seconds is not None:
            reached, step = start + seconds, max(1 / float(track.average_rate or 1), seconds / max(index, 1))
            if reached + 3 * step < 0.9 * length:
                raise Unusable(f"it is cut short: the frames end at {reached:.3g} of {length:.3g} seconds")
