"""How the working size and colour are chosen, and how new samples are converted to them."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from engine.errors import InputError
from engine.export.report.methods_paragraph import methods_paragraph
from engine.pipeline import analyse
from engine.settings import Settings
from engine.sources.reading import read_like


def save(root, images, extension="png"):
    root.mkdir(exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(root / f"{index}.{extension}")
    return root


@pytest.mark.parametrize(
    ("fit", "reference", "words"),
    [
        ("crop", lambda image: ImageOps.fit(image, (8, 6)), "centre-cropped"),
        ("pad", lambda image: ImageOps.pad(image, (8, 6), color=255), "padded"),
        ("stretch", lambda image: image.resize((8, 6)), "stretched"),
    ],
)
def test_the_commonest_size_becomes_the_working_size(fit, reference, words, tmp_path, greys, read):
    odd = greys[0].T.copy()
    dataset = read(save(tmp_path, [odd, *greys[1:]]), fit=fit)
    assert_array_equal(dataset.pixels, [reference(Image.fromarray(odd)), *greys[1:]])
    assert (list(dataset.stats.sizes.items()), dataset.stats.resized_count) == ([("8x6", 3), ("6x8", 1)], 1)
    (note,) = dataset.notes
    assert note.startswith("1 image was") and words in note


def test_the_commonest_size_is_found_when_the_probed_files_mislead(tmp_path, greys, read):
    images = [greys[0][:3, :3] if index % 4 == 0 else greys[1] for index in range(48)]
    dataset = read(save(tmp_path, images))
    assert (dataset.shape, dataset.stats.resized_count) == ((6, 8), 12)


def test_auto_shrinks_only_past_100000_pixels(tmp_path, read):
    assert read(save(tmp_path / "a", np.zeros((2, 250, 400), np.uint8))).shape == (250, 400)
    large = save(tmp_path / "b", np.zeros((2, 300, 400), np.uint8))
    assert read(large).notes == ("2 images were shrunk from 400x300 to 256x192 (size auto).",)
    assert (read(large).shape, read(large, size="native").shape) == ((192, 256), (300, 400))


@pytest.mark.parametrize(("odd", "padded"), [((600, 800), False), ((600, 600), True)])
def test_only_an_image_of_another_shape_is_said_to_be_padded(odd, padded, tmp_path):
    save(tmp_path, [np.full(shape, 50 * n, np.uint8) for n, shape in enumerate([(300, 400)] * 2 + [odd])])
    analysis = analyse(Settings(str(tmp_path)))
    for text in (analysis.dataset.notes[1], methods_paragraph(analysis)):
        assert "of another size" in text and ("padded" in text) == padded


def test_padded_and_merely_scaled_images_are_told_apart(tmp_path):
    # A 13x10 image scales to exactly 8x6, without padding.
    shapes = [(6, 8)] * 3 + [(12, 16), (10, 13), (8, 8)]
    save(tmp_path, [np.full(shape, 9 * n, np.uint8) for n, shape in enumerate(shapes)])
    analysis = analyse(Settings(str(tmp_path), fit="pad"))
    assert "(3) were scaled to it or, if of another shape, scaled and padded." in methods_paragraph(analysis)
    assert analysis.dataset.notes == (
        "2 images were of another size and scaled to 8x6.",
        "1 image was of another size and scaled and padded to 8x6.",
    )


@pytest.mark.parametrize("color", ["gray", "rgb"])
def test_a_jpeg_decoded_at_reduced_size_matches_the_full_decoding(color, tmp_path, colours, read):
    save(tmp_path, [np.asarray(Image.fromarray(image).resize((1001, 757))) for image in colours], "jpg")
    dataset = read(tmp_path, size="40x40", color=color, fit="crop")
    with Image.open(tmp_path / "1.jpg") as image:
        expected = np.asarray(ImageOps.fit(image.convert("L" if color == "gray" else "RGB"), (40, 40)), int)
    assert np.abs(dataset.pixels[1] - expected).mean() < 1.5
    assert dataset.stats.color_count == 4


def test_depths_agree_after_resizing(tmp_path, colours, read):
    smooth = np.asarray(Image.fromarray(colours[0] // 2 + 64).resize((40, 30)))
    for name, image in enumerate([smooth, smooth.astype(np.uint16) * 257, smooth / 255]):
        tifffile.imwrite(tmp_path / f"{name}.tif", image, photometric="rgb")
    for color in ("gray", "rgb"):
        pixels = read(tmp_path, size="13x11", color=color).pixels
        assert_allclose(pixels[0], pixels[2], atol=1.5 / 255)
        assert_allclose(pixels[1], pixels[2], atol=2 / 65535)


def test_colour_is_chosen_or_forced(tmp_path, greys, colours, read):
    mixed = save(tmp_path / "mixed", [*greys, colours[0]])
    assert_array_equal(read(mixed).pixels, [*np.stack([greys] * 3, axis=3), colours[0]])
    grey = read(mixed, color="gray")
    assert_array_equal(grey.pixels, [*greys, Image.fromarray(colours[0]).convert("L")])
    assert grey.notes == ("1 image was converted from colour to grey.",)
    assert read(save(tmp_path / "grey", greys), color="rgb").shape == (6, 8, 3)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"size": "big"}, "WxH"),
        ({"size": "0x4"}, "WxH"),
        ({"size": "9000x9000"}, "50 megapixels"),
        ({"background": "nothing"}, "#rrggbb"),
        ({"fit": "squash"}, "crop, pad, stretch"),
    ],
)
def test_a_bad_setting_is_named(settings, words, folder, refusal):
    assert words in refusal(folder("a.png", "b.png"), **settings)


def test_a_new_image_is_prepared_as_the_training_images_were(tmp_path, colours, read):
    settings = {"size": "5x7", "color": "gray", "fit": "pad", "background": "navy"}
    trained = read(save(tmp_path, colours), **settings)
    new = read_like(str(tmp_path / "2.png"), trained.shape, (), Settings("", fit="pad", background="navy"))
    assert new.files == ("2.png",)
    assert_array_equal(new.pixels, trained.pixels[2:3], strict=True)


def test_new_rows_are_matched_by_column_name(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("Y,extra,x\n1,2,3\n")
    new = read_like(str(path), (2,), ("x", "y"), Settings(""))
    assert (new.pixels.tolist(), new.feature_names) == ([[3, 1]], ("x", "y"))
    with pytest.raises(InputError, match="'z'"):
        read_like(str(path), (2,), ("x", "z"), Settings(""))
    with pytest.raises(InputError, match="is a table, but the analysis is of images"):
        read_like(str(path), (6, 8), (), Settings(""))
    path.write_text("1.5,2\n")
    assert read_like(str(path), (2,), ("x", "y"), Settings("")).pixels.tolist() == [[1.5, 2]]
