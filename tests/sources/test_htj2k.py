"""High-Throughput JPEG 2000 is read both as a bare codestream and as a JPH file."""

import struct

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def box(kind, content):
    return struct.pack(">I4s", 8 + len(content), kind) + content


def as_jph(codestream, image):
    channels = 3 if image.ndim == 3 else 1
    size = box(b"ihdr", struct.pack(">IIHBBBB", *image.shape[:2], channels, 8 * image.itemsize - 1, 7, 0, 0))
    colour = box(b"colr", struct.pack(">BBBI", 1, 0, 0, 16 if channels == 3 else 17))
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jph \0\0\0\0jph ")
    return start + box(b"jp2h", size + colour) + box(b"jp2c", codestream)


@pytest.mark.parametrize("extension", ["j2c", "jph"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_htj2k_is_decoded_unless_it_is_cut_short(extension, dtype, channels, tmp_path, read):
    images = np.random.default_rng(0).integers(
        0, min(np.iinfo(dtype).max, 10**6), (3, 32, 40, *channels), dtype
    )
    for number, image in enumerate(images):
        data = bytes(imagecodecs.htj2k_encode(image, reversible=True))
        data = as_jph(data, image) if extension == "jph" else data
        (tmp_path / f"{number}.{extension}").write_bytes(data)
    (tmp_path / f"cut.{extension}").write_bytes(data[: len(data) // 2])
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, images, strict=True)
    assert ["cut short" in skipped.reason for skipped in dataset.skipped] == [True]
