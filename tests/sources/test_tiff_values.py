"""What the stored values of a TIFF file mean: display tables, offsets, masks and no-data values."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

SIGNED_CALIBRATION = {"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "Gray Value"}


def test_white_is_zero_inverts_the_values_except_in_imagej_files(tmp_path, greys, read):
    tifffile.imwrite(
        tmp_path / "a.tif",
        greys,
        photometric="miniswhite",
        metadata=None,
        description="ImageJ=1.53t\nimages=4\n",
    )
    assert_array_equal(read(tmp_path / "a.tif").pixels, greys)
    assert_array_equal(read(tmp_path / "a.tif", plain=True).pixels, 255 - greys)
    tifffile.imwrite(tmp_path / "b.tif", greys, photometric="miniswhite", metadata=None)
    assert_array_equal(read(tmp_path / "b.tif").pixels, 255 - greys)


@pytest.mark.parametrize("axes", ["TYX", "TCYX"])
def test_imagej_stores_signed_values_with_an_offset(axes, tmp_path, read):
    shape = (4, 2, 6, 7) if "C" in axes else (4, 6, 7)
    values = np.random.default_rng(0).integers(-32768, 32768, shape)
    stored = (values + 32768).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stored, imagej=True, metadata={"axes": axes, **SIGNED_CALIBRATION})
    tifffile.imwrite(
        tmp_path / "b.tif", values.astype(np.int16), photometric="minisblack", metadata={"axes": axes}
    )
    from_imagej, signed = read(tmp_path / "a.tif"), read(tmp_path / "b.tif")
    assert_array_equal(from_imagej.pixels, signed.pixels, strict=True)
    assert (from_imagej.unit, from_imagej.stats.depths) == (signed.unit, signed.stats.depths)
    assert_array_equal(read(tmp_path / "a.tif", plain=True).pixels, stored.reshape(-1, 6, 7))


@pytest.mark.parametrize("overviews", [False, True])
@pytest.mark.parametrize("bands", [1, 3, 5])
def test_pixels_under_an_internal_mask_are_missing(bands, overviews, tmp_path, read):
    images = np.random.default_rng(0).integers(0, 256, (3, 32, 32, bands), np.uint8).squeeze()
    valid = np.ones((3, 32, 32), bool)
    valid[0, :3], valid[2, :, 5] = False, False
    options = {"metadata": None, "tile": (16, 16)}
    colours = {
        "photometric": "rgb" if bands == 3 else "minisblack",
        "planarconfig": "contig" if bands > 1 else None,
    }
    for number, (image, mask) in enumerate(zip(images, valid, strict=True)):
        with tifffile.TiffWriter(tmp_path / f"{number}.tif") as file:
            file.write(image, **colours, **options)
            file.write(mask, photometric="mask", subfiletype=4, **options)
            if overviews:
                file.write(image[::2, ::2], subfiletype=1, **colours, **options)
                file.write(mask[::2, ::2], photometric="mask", subfiletype=5, **options)
    dataset, everywhere = read(tmp_path), valid.all(axis=0)
    assert_array_equal(dataset.find_valid_pixels(np.arange(3)), everywhere)
    assert_allclose(dataset.pixels[:, everywhere], images[:, everywhere] / 255, rtol=1e-6)
    assert not dataset.skipped


@pytest.mark.parametrize("kind", ["12-bit", "white is zero", "palette"])
def test_the_no_data_value_is_compared_with_the_stored_values(kind, tmp_path, read):
    images = np.random.default_rng(0).integers(0, 200, (5, 6, 8), np.uint16 if kind == "12-bit" else np.uint8)
    images[1, 2, 3] = 250
    options = {
        "12-bit": {"bitspersample": 12},
        "white is zero": {"photometric": "miniswhite"},
        "palette": {"colormap": np.random.default_rng(1).integers(0, 256, (3, 256), np.uint16) * 257},
    }[kind]
    tifffile.imwrite(tmp_path / "a.tif", images, extratags=[(42113, "s", 0, "250", True)], **options)
    assert np.argwhere(~read(tmp_path / "a.tif").find_valid_pixels(np.arange(5))).tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("code", "name"), [(34661, "JBIG"), (32909, "PIXARLOG"), (48124, "JETRAW"), (60123, "60123")]
)
def test_a_compression_that_cannot_be_decoded_is_named(code, name, tmp_path, greys, refusal):
    tifffile.imwrite(tmp_path / "a.tif", greys[0], compression="zlib")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["Compression"].overwrite(code)
    message = refusal(tmp_path / "a.tif")
    assert name in message and "damaged" not in message
