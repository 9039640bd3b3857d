"""Open a video with FFmpeg, choose its track, and decode the frames with their times."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice

import av
from av.container import InputContainer
from av.stream import Disposition

from engine.core.phrases import quote_text
from engine.sources.formats.page import DecodeError, open_stream
from engine.sources.formats.video_structure import AVI, codec_names, container_format, is_cut_short

MAX_PACKETS_TO_CHOOSE_A_TRACK = 100
# FFmpeg writes this placeholder as the frame count when its output is a pipe.
UNKNOWN_AVI_FRAME_COUNT = 1 << 30
CONVERT_ADVICE = "convert the video to H.264 or FFV1"


@contextmanager
def open_video(path: str, head: bytes) -> Iterator[InputContainer]:
    # We tell FFmpeg which demuxer (container reader) to use, so that it cannot treat the file as a playlist.
    # A playlist could make it read other files, or use the network.
    with (
        open_stream(path, head) as file,
        av.open(file, "r", container_format(head)) as container,
    ):
        yield container


def choose_track(container: InputContainer, path: str, head: bytes) -> av.VideoStream:
    """Return the first video track that is not cover art. Raise `DecodeError` if it cannot be decoded."""
    tracks = [track for track in container.streams.video if not _is_attachment(track)]
    if not tracks:
        _check_complete(container, path, head)
        raise DecodeError("it has sound but no pictures")
    chosen = tracks[0]
    if len(tracks) > 1:
        # Cover art can also be stored as an ordinary track that has one frame.
        with open_video(path, head) as probe:
            packets = probe.demux(*(probe.streams[track.index] for track in tracks))
            counts = Counter(
                packet.stream.index
                for packet in islice(packets, MAX_PACKETS_TO_CHOOSE_A_TRACK)
                if packet.stream is not None and packet.size
            )
        moving = (track for track in tracks if len(track.index_entries) > 1 or counts[track.index] > 1)
        chosen = next(moving, chosen)
    if not chosen.codec_context:
        _check_complete(container, path, head)
        with open_stream(path, head) as file:
            names = codec_names(file, container_format(head))
        position = sum(not _is_attachment(track) for track in list(container.streams)[: chosen.index])
        name = f" {quote_text(names[position])}" if position < len(names) and names[position] else ""
        raise DecodeError(f"its codec{name} is not supported; {CONVERT_ADVICE}")
    return chosen


def estimate_frame_count(container: InputContainer, track: av.VideoStream) -> int:
    """Estimate the number of frames from the header. Return 0 if the header gives no estimate."""
    if track.frames >= UNKNOWN_AVI_FRAME_COUNT:
        return 0
    seconds = (container.duration or 0) / av.time_base
    return track.frames or round(seconds * float(track.average_rate or 1))


def iter_timed_frames(
    container: InputContainer, track: av.VideoStream, path: str, head: bytes
) -> Iterator[tuple[av.VideoFrame, float | None]]:
    """Yield each frame with its time in seconds since the first frame.

    If some frames are lost, raise `DecodeError` after the last good frame.
    """
    frames = _decode(container, track, path, head)
    if container_format(head) == AVI:
        timed = _with_decoding_times(frames, track)
    else:
        timed = ((frame, frame.time) for frame in frames)
    start = None
    for frame, time in timed:
        if start is None:
            start = time
        yield frame, None if time is None or start is None else round(time - start, 6)


def _is_attachment(track: av.stream.Stream) -> bool:
    """Return whether this track is cover art, or holds the thumbnails of chapters."""
    return Disposition.attached_pic in track.disposition


def _check_complete(container: InputContainer, path: str, head: bytes) -> None:
    # The file's index lists where each frame is stored. An entry past the end of the file shows that the file
    # is truncated, even if the file does not state the length of its data.
    indexed_end = max(
        (entry.pos + entry.size for track in container.streams.video for entry in track.index_entries),
        default=0,
    )
    with open_stream(path, head) as file:
        if indexed_end > file.seek(0, io.SEEK_END) or is_cut_short(file, container_format(head)):
            raise DecodeError("it is cut short")


def _decode(
    container: InputContainer, track: av.VideoStream, path: str, head: bytes
) -> Iterator[av.VideoFrame]:
    track.codec_context.thread_type = "AUTO"
    packets, failure = container.demux(track), None
    try:
        for packet in packets:
            # The decoder would invent the pixels that an incomplete packet lacks.
            if packet.is_corrupt:
                raise DecodeError("it is damaged or cut short")
            if packet.size:
                yield from packet.decode()
    except av.error.PatchWelcomeError as error:
        name = quote_text(track.codec_context.name)
        raise DecodeError(f"this variant of the codec {name} is not supported; {CONVERT_ADVICE}") from error
    except (av.FFmpegError, DecodeError) as error:
        failure = error
    try:
        _check_complete(container, path, head)
    except DecodeError as error:
        failure = error
    if failure is None:
        yield from _flush(track)
        return
    # The decoder still holds frames that must be shown after some lost frames. We drop the held frames too,
    # because they would get wrong frame numbers.
    with suppress(av.FFmpegError):
        remaining = _flush(track)
        yield from remaining[: max(0, len(remaining) - track.codec_context.reorder_depth)]
    raise failure


def _flush(track: av.VideoStream) -> list[av.VideoFrame]:
    """Return the frames that are still in the decoder."""
    frames = track.decode(None)
    for frame in frames:
        frame.time_base = track.time_base
    return frames


def _with_decoding_times(
    frames: Iterator[av.VideoFrame], track: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float | None]]:
    """Yield each frame with its decoding time, which is the time of the last packet that was decoded.

    AVI does not store the times at which frames are shown. FFmpeg guesses them, but its guesses are out of
    order if the video has B-frames. The decoder returns the last frames after the last packet, so we
    extrapolate their times from the frame rate.
    """
    tick = track.time_base or Fraction(1)
    time, shortest_step = None, None
    for frame in frames:
        previous = time
        if frame.dts is not None:
            time = frame.dts * tick
            if previous is not None and time > previous:
                shortest_step = min(time - previous, shortest_step or time - previous)
        elif previous is None:
            time = Fraction(0)
        else:
            time = previous + (shortest_step or (1 / track.guessed_rate if track.guessed_rate else tick))
        yield frame, float(time)
