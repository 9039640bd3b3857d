"""Test the reading of IDX files, alone and as a folder."""

import gzip
import struct
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine.sources.metadata.rules import find_labels

DIGITS = np.array([10, 2, 2, 0], np.uint8)


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])]
)
@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
        ("train-images.idx3-ubyte", "train-labels.idx1-ubyte"),
        ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"),
        ("x.bin", "y.bin"),
    ],
)
def test_an_images_file_finds_its_labels(images, labels, pack, tmp_path, greys, read):
    (tmp_path / images).write_bytes(pack(idx(greys)))
    (tmp_path / labels).write_bytes(pack(idx(DIGITS)))
    for dataset in (read(tmp_path / images), read(tmp_path)):
        assert_array_equal(dataset.pixels, greys, strict=True)
        assert dataset.files[3] == f"{images}#3"
        classes = find_labels(dataset, "auto").classes
        assert (classes.names, classes.texts()) == (("0", "2", "10"), ["10", "2", "2", "0"])


def test_a_folder_of_four_files_is_one_set_with_a_split(tmp_path, greys, read):
    (tmp_path / "raw").mkdir()
    for name, rows in (("train", slice(3)), ("t10k", slice(3, 4))):
        for kind, array in (("images-idx3", greys), ("labels-idx1", DIGITS)):
            (tmp_path / f"raw/{name}-{kind}-ubyte").write_bytes(idx(array[rows]))
            (tmp_path / f"raw/{name}-{kind}-ubyte.gz").write_bytes(gzip.compress(idx(array[rows])))
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, greys)
    assert find_labels(dataset, "auto").classes.texts() == ["10", "2", "2", "0"]
    for rule in ("auto", "none", "folder"):
        assert find_labels(dataset, rule).columns["split"].texts() == ["train"] * 3 + ["test"]


def test_the_labels_of_another_split_are_not_used(tmp_path, greys, read):
    (tmp_path / "train-images").write_bytes(idx(greys))
    (tmp_path / "test-labels").write_bytes(idx(DIGITS))
    dataset = read(tmp_path / "train-images")
    assert (dataset.labels, dataset.notes) == (None, ("No labels file was found for train-images.",))


def test_emnist_is_shown_upright(tmp_path, greys, read, refusal):
    (tmp_path / "emnist-letters-train-images-idx3-ubyte").write_bytes(idx(greys.swapaxes(1, 2)))
    assert_array_equal(read(tmp_path).pixels, greys)
    (tmp_path / "emnist-digits-train-images-idx3-ubyte").write_bytes(idx(greys))
    assert "several IDX sets" in refusal(tmp_path)


@pytest.mark.parametrize(("code", "dtype"), [(9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")])
def test_every_idx_dtype_is_read(code, dtype, tmp_path, greys, read):
    values = (greys.astype(int) - 128).astype(dtype)
    (tmp_path / "a").write_bytes(idx(values, code))
    assert_array_equal(
        read(tmp_path / "a").pixels, values.astype(values.dtype.newbyteorder("=")), strict=True
    )


def test_the_label_of_a_skipped_image_is_dropped(tmp_path, greys, read):
    values = greys.astype(">f4")
    values[0] = np.nan
    (tmp_path / "images").write_bytes(idx(values, 13))
    (tmp_path / "labels").write_bytes(idx(DIGITS))
    dataset = read(tmp_path, size="4x3")
    assert (dataset.pixels.shape, dataset.skipped[0].file) == ((3, 3, 4), "images#0")
    assert dataset.labels.classes.texts() == ["2", "2", "0"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("count", [100, 1_000_000, 2**32 - 1])
def test_a_header_that_promises_too_much_is_refused_before_allocating(
    count, pack, tmp_path, refusal, monkeypatch
):
    monkeypatch.setattr("engine.sources.images.batches.allocate", lambda *_: pytest.fail("allocated"))
    (tmp_path / "a").write_bytes(
        pack(struct.pack(">4I", 0x803, count, 28, 28) + np.random.default_rng(0).bytes(5000))
    )
    assert "a is cut short" in refusal(tmp_path / "a")


def test_mismatched_and_damaged_files_are_refused(tmp_path, greys, refusal):
    (tmp_path / "images").write_bytes(idx(greys))
    (tmp_path / "labels").write_bytes(idx(DIGITS[:3]))
    assert "labels has 3 labels, but images has 4 images" in refusal(tmp_path / "images")
    assert "holds only labels" in refusal(tmp_path / "labels")
    damaged = bytearray(gzip.compress(idx(np.tile(greys, (50, 1, 1))), 0))
    damaged[-20] ^= 1
    (tmp_path / "other.gz").write_bytes(damaged)
    assert "damaged" in refusal(tmp_path / "other.gz")


def test_reading_needs_little_more_memory_than_the_pixels(tmp_path, read):
    (tmp_path / "a").write_bytes(idx(np.zeros((50_000, 28, 28), np.uint8)))
    tracemalloc.start()
    try:
        dataset = read(tmp_path / "a")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * dataset.pixels.nbytes
