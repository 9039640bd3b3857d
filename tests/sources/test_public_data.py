"""Compare the pixels of public test files with those from a second decoder."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

from engine.core.dataset import full_scale
from engine.sources.metadata.rules import find_labels


def fractions(pixels):
    """Return RGB values from 0 to 1, with transparent pixels on white, shape (H, W, 3)."""
    pixels = np.atleast_3d(pixels / full_scale(pixels.dtype))
    if pixels.shape[2] in (2, 4):
        pixels = pixels[..., :-1] * pixels[..., -1:] + 1 - pixels[..., -1:]
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


def by_pillow(path):
    with path.open("rb") as file, Image.open(file) as image:
        if image.mode.startswith("I"):
            return fractions(
                np.asarray(image) / {"12bit.cropped.tif": 4095, "16bit.s.tif": 32767}.get(path.name, 65535)
            )
        return fractions(np.asarray(ImageOps.exif_transpose(image).convert("RGBA")))


def test_every_file_loads(data, read):
    dataset = read(data / "formats", size="8x8")
    documents = ("SOURCE.md", "LICENSE", "PngSuite.README")
    paths = [path for path in (data / "formats").rglob("*") if path.is_file() and path.name not in documents]
    assert dataset.skipped == ()
    assert {dataset.root / file.partition("#")[0] for file in dataset.files} == set(paths)


def test_png_against_pillow(data, read_one):
    paths = sorted(data.glob("formats/pngsuite/*.png"))
    assert len(paths) == 161
    for path in paths:
        if path.name.startswith(("tb", "tm", "tp1")) and path.stem.endswith(("g04", "g16", "c16")):
            # Pillow misreads the transparent colour at these depths. All three files show the same cut-out
            # image.
            clear = by_pillow(path.with_name("tbrn2c08.png")).min(axis=2) == 1
            assert (read_one(path, (32, 32))[0][clear] == 1).all()
        else:
            expected = by_pillow(path)
            assert_allclose(read_one(path, expected.shape)[0], expected, atol=2 / 255, err_msg=path.name)


def test_bmp_against_the_same_image_in_plain_rgb(data, read_one):
    folder = data / "formats/bmpsuite"
    twins = {"rgb32bf": "rgb24", "rgb32": "rgb24", "pal8rle": "pal8", "pal4rle": "pal4", "pal8os2": "pal8"}
    for path in folder.glob("*.bmp"):
        expected = by_pillow(path.with_stem(twins.get(path.stem, path.stem)))
        assert_allclose(read_one(path, expected.shape)[0], expected, atol=1.01 / 255, err_msg=path.name)


def test_tiff_against_libtiff(data, read_one):
    paths = sorted(data.glob("formats/tiff-*/**/*.tif*"))
    assert len(paths) == 25
    for path in paths:
        # In this file zero means white, which Pillow ignores for floats.
        if path.name == "10ct_32bit_128.tiff":
            with Image.open(path) as image:
                expected = fractions(1 - np.asarray(image))
        elif path.name == "shapes_lzw_predictor3.tif":
            expected = by_pillow(path.with_name("shapes_uncompressed.tif"))
        elif path.name == "16bit.MM.deflate.tif":  # Pillow reads this file with the wrong byte order.
            expected = by_pillow(path.with_name("16bit.deflate.tif"))
        else:
            expected = by_pillow(path)
        deep = "16bit_RGB" in path.name or path.name == "poppies.tif"
        tolerance = 2.5 / 255 if deep else 1e-5  # Pillow keeps only the high byte of 16-bit colour.
        assert_allclose(read_one(path, expected.shape)[0], expected, atol=tolerance, err_msg=path.name)


@pytest.mark.parametrize(("name", "shape"), [("Landscape", (40, 60)), ("Portrait", (60, 40))])
def test_the_exif_examples_come_out_upright(name, shape, data, read_one):
    folder = data / "formats/exif-orientation"
    upright = read_one(folder / f"{name}_1.jpg", shape, fit="pad")
    for turn in range(9):  # Each image shows its own number, so the images differ a little.
        assert np.abs(read_one(folder / f"{name}_{turn}.jpg", shape, fit="pad") - upright).mean() < 0.01


def test_cmyk_against_pillow(data, read_one):
    path = data / "formats/cmyk-jpeg/pil_sample_cmyk.jpg"
    assert_allclose(read_one(path, (100, 100))[0], by_pillow(path), atol=1.01 / 255)


def test_mnist_is_read_correctly(data, read):
    dataset = read(data / "mnist")
    labels = find_labels(dataset, "auto")
    assert (dataset.pixels.shape, dataset.skipped) == ((70_000, 28, 28), ())
    assert labels.classes.names == tuple("0123456789")
    assert labels.classes.texts()[:5] == list("50419")
    assert labels.columns["split"].counts() == {"train": 60_000, "test": 10_000}


def test_the_orl_faces_are_read_correctly(data, read):
    dataset = read(data / "orl")
    assert (dataset.pixels.shape, dataset.skipped, dataset.notes) == ((400, 112, 92), (), ())
    assert_allclose(dataset.pixels[19] / 255, by_pillow(data / "orl/s2/10.pgm")[..., 0])
    assert set(find_labels(dataset, "auto").classes.counts().values()) == {10}
