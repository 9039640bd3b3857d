"""Reading videos: truncation, colours, orientation, times, tracks and codecs."""

import gc
import io
import struct
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from engine.errors import InputError

FRAME_RATE = 10
FRAMES = np.random.default_rng(0).integers(0, 256, (40, 32, 48, 3), np.uint8)
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
SOUND_CODECS = {"webm": "libopus", "avi": "pcm_s16le"}
# Each kind is a muxer, a codec, the codec's options, and the muxer's options.
KINDS = {
    "mp4": ("mp4", "libx264", B_FRAMES, {"movflags": "faststart"}),
    "fragmented mp4": ("mp4", "libx264", {"g": "7"}, {"movflags": "frag_keyframe+empty_moov"}),
    "mov": ("mov", "mjpeg", {"strict": "unofficial"}, {"movflags": "faststart"}),
    "avi": ("avi", "mpeg4", {"bf": "2"}, {}),
    "avi with h264": ("avi", "libx264", B_FRAMES, {}),
    "streamed avi": ("avi", "mpeg4", {}, {}),
    "mkv": ("matroska", "libx264", B_FRAMES, {}),
    "webm": ("webm", "libvpx", {}, {}),
    "streamed webm": ("webm", "libvpx", {}, {}),
}


class Pipe:
    """An output in which the muxer cannot seek back to fill in lengths."""

    def __init__(self, file):
        self.write = file.write


def write(path, kind, frames=FRAMES, ticks=None, sound_seconds=0, prepare=None, cover=None):
    """Write a video. `ticks` are the frames' times in tenths of a second."""
    muxer, codec, codec_options, muxer_options = KINDS[kind]
    with path.open("wb") as raw:
        # The muxer opens the file again by its name to move the index to the front.
        output = Pipe(raw) if "streamed" in kind else str(path)
        with av.open(output, "w", muxer, container_options=dict(muxer_options)) as file:
            if cover:
                art = file.add_stream("mjpeg", FRAME_RATE, width=16, height=16, pix_fmt="yuvj420p")
                if cover == "attached":
                    art.disposition = Disposition.attached_pic.value
            track = file.add_stream(codec, FRAME_RATE, dict(codec_options))
            track.codec_context.height, track.codec_context.width = frames.shape[1:3]
            if prepare:
                prepare(track)
            if sound_seconds:
                sound = file.add_stream(SOUND_CODECS.get(muxer, "aac"), 8000, layout="mono")
            packets = []
            if cover:
                packets += art.encode(av.VideoFrame.from_ndarray(FRAMES[0, :16, :16], "rgb24")) + art.encode()
            for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = tick, Fraction(1, FRAME_RATE)
                packets += track.encode(frame)
            packets += track.encode()
            if sound_seconds:
                for start in range(0, 8000 * sound_seconds, 800):
                    frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.float32), "fltp", "mono")
                    frame.sample_rate, frame.pts = 8000, start
                    packets += sound.encode(frame)
                packets += sound.encode()
            file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def decode(path):
    with av.open(str(path)) as file:
        track = max(file.streams.video, key=lambda track: track.codec_context.width)
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(track)])


def replace_bytes(path, old, new):
    content = path.read_bytes()
    assert old in content and len(old) == len(new)
    path.write_bytes(content.replace(old, new))


@pytest.mark.parametrize("sound_seconds", [0, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_truncation_is_reported_and_the_earlier_frames_are_right(kind, sound_seconds, tmp_path, read):
    path = write(tmp_path / "a.video", kind, sound_seconds=sound_seconds)
    content, complete = path.read_bytes(), read(path)
    assert not complete.skipped
    assert_array_equal(complete.pixels, decode(path))
    for lost in (len(content) // 2, len(content) // 5, len(content) // 20, 101, 3):
        path.write_bytes(content[:-lost])
        dataset = read(path)
        assert len(dataset.skipped) == 1 and "cut short" in dataset.skipped[0].reason, lost
        count = len(dataset.pixels)
        assert count >= (30 if lost <= len(content) // 20 else 2)
        assert_array_equal(dataset.pixels, complete.pixels[:count])
        assert_allclose(dataset.file_columns["time"].numbers, np.arange(count) / FRAME_RATE)


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv", "webm"])
def test_a_download_that_ends_in_zeros_is_reported(kind, tmp_path, read):
    path = write(tmp_path / "a.video", kind, sound_seconds=4)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 4 // 5].ljust(len(content), b"\0"))
    assert "cut short" in read(path).skipped[0].reason


def test_truncation_is_found_by_the_index_if_the_data_has_no_length(tmp_path, read):
    path = write(tmp_path / "a.mp4", "mp4")
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, content.index(b"mdat") - 4, 0)
    path.write_bytes(content)
    assert not read(path).skipped
    with av.open(str(path)) as file:
        last_frame = file.streams.video[0].index_entries[-1].pos
    path.write_bytes(content[:last_frame])
    assert "cut short" in read(path).skipped[0].reason


def test_a_truncated_video_in_a_zip_is_reported(tmp_path, read):
    content = write(tmp_path / "a.mkv", "mkv", sound_seconds=4).read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("cut.mkv", content[:-2000])
        archive.writestr("whole.mkv", content)
    assert [name for name, _ in read(tmp_path / "a.zip").skipped] == ["cut.mkv"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_video_with_pauses_and_longer_sound_is_not_reported(kind, tmp_path, read):
    ticks = [*range(10), *range(30, 50, 2), *range(90, 110)]
    dataset = read(write(tmp_path / "a.video", kind, ticks=ticks, sound_seconds=30))
    assert not dataset.skipped and len(dataset.pixels) == len(FRAMES)
    assert_allclose(dataset.file_columns["time"].numbers, np.array(ticks) / FRAME_RATE)


@pytest.mark.parametrize("trailer", [bytes(1000), b"data that a camera appended", b"\n"])
@pytest.mark.parametrize("kind", ["mp4", "fragmented mp4", "mov", "avi", "mkv", "webm"])
def test_bytes_after_a_whole_video_are_not_reported(kind, trailer, tmp_path, read):
    path = write(tmp_path / "a.video", kind, FRAMES[:8])
    path.write_bytes(path.read_bytes() + trailer)
    dataset = read(path)
    assert not dataset.skipped and len(dataset.pixels) == 8


@pytest.mark.parametrize(("first", "milliseconds", "count"), [(0, 1000, 10), (15, 1000, 10), (0, 9000, 40)])
def test_an_edit_list_is_followed_and_is_not_reported_as_truncation(
    first, milliseconds, count, tmp_path, read
):
    path = write(tmp_path / "a.mp4", "mp4")
    complete, content = decode(path), bytearray(path.read_bytes())
    with av.open(str(path)) as file:
        ticks_per_frame = int(1 / file.streams.video[0].time_base / FRAME_RATE)
    entry = content.index(b"elst") + 12
    _, start = struct.unpack_from(">II", content, entry)
    struct.pack_into(">II", content, entry, milliseconds, start + first * ticks_per_frame)
    path.write_bytes(content)
    dataset = read(path)
    assert not dataset.skipped
    assert_array_equal(dataset.pixels, complete[first : first + count])


def test_an_avi_that_lost_a_whole_part_is_reported(tmp_path, read):
    path = write(tmp_path / "a.avi", "avi")
    content = bytearray(path.read_bytes())
    # FFmpeg reserves this chunk for the list of parts, which it fills in for a file above 1 GB.
    chunk = content.index(b"JUNK")
    content[chunk : chunk + 4] = b"indx"
    struct.pack_into("<I", content, chunk + 12, 1)
    struct.pack_into("<Q", content, chunk + 32, len(content) + 1000)
    path.write_bytes(content)
    assert "cut short" in read(path).skipped[0].reason


def test_an_avi_that_overstates_its_length_is_not_reported(tmp_path, read):
    path = write(tmp_path / "a.avi", "avi")
    content = path.read_bytes()
    path.write_bytes(b"RIFF" + struct.pack("<I", len(content)) + content[8:])
    assert not read(path).skipped


@pytest.mark.parametrize("count", [2, 3, 40])
@pytest.mark.parametrize("kind", ["avi", "avi with h264"])
def test_the_times_of_an_avi_with_b_frames_are_in_order(kind, count, tmp_path, read):
    dataset = read(write(tmp_path / "a.avi", kind, FRAMES[:count]))
    assert_allclose(dataset.file_columns["time"].numbers, np.arange(count) / FRAME_RATE)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("standard", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_colours_follow_the_range_and_the_matrix(standard, red, blue, full_range, tmp_path, read):
    """The frames are made with the formulas of ITU-R BT.709 and BT.601."""
    colours = np.array([[30, 30, 30], [255, 0, 0], [0, 255, 0], [40, 90, 220], [240, 240, 240]])
    luma = colours @ [red, 1 - red - blue, blue]
    chroma = np.array([(colours[:, 2] - luma) / (2 - 2 * blue), (colours[:, 0] - luma) / (2 - 2 * red)])
    if not full_range:
        luma, chroma = 16 + luma * 219 / 255, chroma * 224 / 255
    planes = np.rint([luma, *(128 + chroma)]).clip(0, 255).astype(np.uint8).T
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        track = file.add_stream("ffv1", FRAME_RATE, width=16, height=16, pix_fmt="yuv444p")
        track.codec_context.colorspace, track.codec_context.color_range = standard, 1 + full_range
        for values in planes:
            frame = av.VideoFrame.from_ndarray(np.tile(values[:, None, None], (1, 16, 16)), "yuv444p")
            file.mux(track.encode(frame))
        file.mux(track.encode())
    assert_allclose(read(tmp_path / "a.mkv").pixels[:, 8, 8], colours, atol=2)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("x_sign", "y_sign"), [(1, 1), (-1, 1), (1, -1), (-1, -1)])
def test_every_display_matrix_is_applied(swapped, x_sign, y_sign, tmp_path, read):
    path = write(tmp_path / "a.mp4", "mp4", FRAMES[:3])
    stored, content = decode(path), bytearray(path.read_bytes())
    a, b, c, d = (0, y_sign, x_sign, 0) if swapped else (x_sign, 0, 0, y_sign)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    # ISO 14496-12 shows the stored point (x, y) at (a x + c y, b x + d y).
    y, x = np.indices(stored.shape[1:3])
    shown_x, shown_y = a * x + c * y, b * x + d * y
    expected = np.zeros((3, np.ptp(shown_y) + 1, np.ptp(shown_x) + 1, 3), np.uint8)
    expected[:, shown_y - shown_y.min(), shown_x - shown_x.min()] = stored
    dataset = read(path)
    assert_array_equal(dataset.pixels, expected)
    assert any("turned upright" in note for note in dataset.notes) == ((a, d) != (1, 1))


def test_jpeg_frames_with_exif_are_turned_upright(tmp_path, read):
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    Image.fromarray(FRAMES[0, ..., 0]).save(jpeg, "JPEG", exif=exif)
    with av.open(str(tmp_path / "a.avi"), "w") as file:
        track = file.add_stream("mjpeg", FRAME_RATE, width=48, height=32, pix_fmt="yuvj420p")
        for tick in range(3):
            packet = av.Packet(jpeg.getvalue())
            packet.stream, packet.pts, packet.dts, packet.time_base = track, tick, tick, Fraction(1, 10)
            file.mux(packet)
    assert_allclose(read(tmp_path / "a.avi").pixels[2], ImageOps.exif_transpose(Image.open(jpeg)), atol=2)


def test_frames_are_freed_without_garbage_collection(tmp_path, read):
    path = write(tmp_path / "a.mp4", "mp4")
    gc.collect()
    gc.disable()
    try:
        read(path)
        assert sum(type(item) is av.VideoFrame for item in gc.get_objects()) < 10
    finally:
        gc.enable()


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv"])
@pytest.mark.parametrize("aspect", [Fraction(2), Fraction(2, 3), Fraction(1)])
def test_a_circle_stays_round_if_the_pixels_are_not_square(kind, aspect, tmp_path, read):
    y, x = np.indices((64, 96))
    disc = np.hypot((x - 47.5) * float(aspect), y - 31.5) < 24
    frames = np.tile(disc[None, ..., None] * np.uint8(255), (3, 1, 1, 3))

    def prepare(track):
        track.codec_context.sample_aspect_ratio = aspect

    dataset = read(write(tmp_path / "a.video", kind, frames, prepare=prepare), size="native", color="gray")
    assert dataset.pixels.shape[1:] == (64, 96 * aspect)
    shown = dataset.pixels[0] > dataset.pixels.max() / 2
    assert_allclose([shown.any(axis=0).sum(), shown.any(axis=1).sum()], 48, atol=1)
    assert any("pixels square" in note for note in dataset.notes) == (aspect != 1)


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv"])
def test_tags_need_not_be_utf8(kind, tmp_path, read):
    def prepare(track):
        track.container.metadata["title"] = track.metadata["title"] = "cafe au lait"

    path = write(tmp_path / "a.video", kind, FRAMES[:5], prepare=prepare)
    expected = decode(path)
    replace_bytes(path, b"cafe au lait", "café au lait".encode("latin-1"))
    assert_array_equal(read(path).pixels, expected)


@pytest.mark.parametrize("kind", ["mp4", "avi", "mkv"])
def test_a_first_track_of_one_frame_is_cover_art(kind, tmp_path, read):
    path = write(tmp_path / "a.video", kind, FRAMES[:5], cover="track")
    dataset = read(path)
    assert not dataset.skipped and dataset.pixels.shape == FRAMES[:5].shape
    assert_array_equal(dataset.pixels, decode(path))


def test_cover_art_in_the_tags_before_the_track_is_skipped(tmp_path, read):
    path = write(tmp_path / "a.mp4", "mp4", FRAMES[:5], cover="attached")
    content = path.read_bytes()
    track, tags = content.index(b"trak") - 4, content.index(b"udta") - 4
    end = tags + int.from_bytes(content[tags : tags + 4])
    path.write_bytes(content[:track] + content[tags:end] + content[track:tags] + content[end:])
    with av.open(str(path)) as file:
        assert Disposition.attached_pic in file.streams.video[0].disposition
    assert_array_equal(read(path).pixels, decode(path))


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("mov", b"jpeg", b"brxq"),
        ("avi", b"FMP4", b"QQ42"),
        ("webm", b"V_VP8", b"V_AV9"),
    ],
)
def test_an_unsupported_codec_is_named(kind, old, new, tmp_path, read):
    path = write(tmp_path / "a.video", kind, FRAMES[:5], sound_seconds=1)
    replace_bytes(path, old, new)
    with pytest.raises(InputError, match=f"its codec '{new.decode()}' is not supported") as caught:
        read(path)
    assert "damaged" not in str(caught.value)


def test_an_avi_codec_in_matroska_is_named(tmp_path, refusal):
    path = write(tmp_path / "a.mkv", "mkv", FRAMES[:5])
    replace_bytes(path, b"V_MPEG4/ISO/AVC", b"V_MS/VFW/FOURCC")
    content = bytearray(path.read_bytes())
    # The codec's private data becomes a BITMAPINFOHEADER, which has the codec's name at byte 16.
    private = content.index(b"\x63\xa2") + 3
    content[private + 16 : private + 20] = b"QQ42"
    path.write_bytes(content)
    assert "its codec 'QQ42' is not supported" in refusal(path)
