"""The red, green and blue planes of a FITS file are one image, and other cubes stay stacks."""

import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal


@pytest.mark.parametrize("header", [{"CTYPE3": "RGB"}, {"COLORSPC": "RGB"}, {}])
def test_three_planes_are_a_colour_image(header, colours, tmp_path, read):
    for number, image in enumerate(colours):
        fits.writeto(tmp_path / f"{number}.fits", image.transpose(2, 0, 1), fits.Header(header))
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, colours)
    assert not dataset.bands
    assert any("read as RGB" in note for note in dataset.notes) == (not header)
    assert len(read(tmp_path, plain=True).files) == 3 * len(colours)


def test_a_last_axis_of_three_is_read_as_rgb(colours, tmp_path, read):
    for number, image in enumerate(colours):
        fits.writeto(tmp_path / f"{number}.fits", image)
    assert_array_equal(read(tmp_path).pixels, colours)


def test_a_four_dimensional_rgb_file_is_a_stack_of_colour_images(colours, tmp_path, read):
    fits.writeto(tmp_path / "a.fits", colours.transpose(0, 3, 1, 2), fits.Header({"CTYPE3": "RGB"}))
    dataset = read(tmp_path / "a.fits")
    assert_array_equal(dataset.pixels, colours)
    assert not dataset.bands


def test_red_green_and_blue_extensions_are_joined(colours, tmp_path, read):
    for number, image in enumerate(colours):
        planes = [
            fits.ImageHDU(image[..., "RGB".index(name[0])], name=name) for name in ("BLUE", "RED", "GREEN")
        ]
        fits.HDUList([fits.PrimaryHDU(), *planes]).writeto(tmp_path / f"{number}.fits")
    assert_array_equal(read(tmp_path).pixels, colours)
    assert_array_equal(read(tmp_path, array="green").pixels, colours[..., 1])


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        ({"CTYPE3": "FREQ"}, {}),
        ({"CTYPE3": "TIME"}, {}),
        ({}, {"sample_axis": "Z"}),
        ({}, {"axis_order": "ZYX"}),
    ],
)
def test_three_planes_that_are_not_colours_stay_samples(header, settings, greys, tmp_path, read):
    fits.writeto(tmp_path / "a.fits", greys[:3], fits.Header(header))
    dataset = read(tmp_path / "a.fits", **settings)
    assert_array_equal(dataset.pixels, greys[:3])
    assert not any("RGB" in note for note in dataset.notes)
