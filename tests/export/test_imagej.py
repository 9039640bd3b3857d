"""Written stacks have the form that ImageJ opens, and they read back with the same samples."""

import numpy as np
import pytest
import tifffile

from engine.analysis.options import View
from engine.export import imagej
from engine.export.bundle import export_all
from engine.export.images import image_notes
from engine.pipeline import analyse
from engine.settings import Settings

SIDES = (12, 16)


def noise(*shape, dtype="u2"):
    return (np.random.default_rng(0).random(shape) * 120).astype(dtype)


def analyse_and_write(source, kind="prepared", **settings):
    """Analyse the source, write its samples, and return the analysis and the path of the written stack."""
    analysis = analyse(Settings(str(source), k=2, linkage="none", **settings))
    export_all(analysis, View(), source.parent / "out", None, tables=False, write=[kind])
    return analysis, source.parent / f"out/{kind}.tif"


def read_like_imagej(path):
    """Return the (T, Z, C, Y, X[, S]) values and the description, from the raw bytes as ImageJ does."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        assert not file.is_bigtiff and page.description.startswith("ImageJ=")
        about = dict(line.split("=") for line in page.description.splitlines())
        lengths = [int(about.get(key, 1)) for key in ("frames", "slices", "channels")]
        if not about.get("hyperstack"):
            lengths = [1, int(about["images"]), 1]
        assert np.prod(lengths) == int(about["images"])
        assert page.dtype.char in ("B" if page.ndim == 3 else "BHhiIf")
        values = np.fromfile(path, page.dtype, np.prod(lengths) * page.size, offset=page.dataoffsets[0])
        return values.reshape(*lengths, *page.shape), about


def read_samples(path, **settings):
    return analyse(Settings(str(path), k=2, linkage="none", **settings)).dataset.pixels


@pytest.mark.parametrize(
    ("axes", "lengths", "along", "expected"),
    [
        ("TCZYX", (5, 2, 4), "", lambda stack: stack.transpose(0, 2, 1, 3, 4)),
        ("CTZYX", (2, 5, 4), "", lambda stack: stack.transpose(1, 2, 0, 3, 4)),
        ("TZCYX", (5, 4, 2), "Z", lambda stack: stack),
        ("TCYX", (5, 4), "C", lambda stack: stack[:, None]),
        ("ZCYX", (5, 2), "", lambda stack: stack[None]),
        ("NCYX", (5, 2), "", lambda stack: stack[:, None]),
        ("NCYX", (5, 40), "", lambda stack: stack[:, None]),
        ("NQCYX", (5, 4, 2), "", lambda stack: stack),
        ("NYX", (5,), "", lambda stack: stack[None, :, None]),
    ],
)
def test_any_order_of_axes_gives_a_hyperstack(tmp_path, axes, lengths, along, expected):
    np.save(tmp_path / "a.npy", stack := noise(*lengths, *SIDES))
    analysis, path = analyse_and_write(tmp_path / "a.npy", axis_order=axes, sample_axis=along)
    np.testing.assert_array_equal(read_like_imagej(path)[0], expected(stack), strict=True)
    again, original = read_samples(path, sample_axis=along), analysis.dataset.pixels
    # In the written stack, the channel changes faster than the slice.
    if "C" in axes and axes.find("Z") > axes.find("C"):
        original = original.reshape(5, *SIDES, 2, 4).swapaxes(3, 4).reshape(original.shape)
    np.testing.assert_array_equal(again, original)


@pytest.mark.parametrize(("dtype", "stored"), [("f8", "f4"), ("i1", "i2"), ("i4", "i4"), ("i2", "i2")])
def test_every_type_is_written_as_one_that_imagej_opens(tmp_path, dtype, stored):
    stack = noise(5, 2, *SIDES, dtype=dtype) - 60
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TCYX"})
    analysis, path = analyse_and_write(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_like_imagej(path)[0][:, 0], stack.astype(stored), strict=True)
    np.testing.assert_array_equal(read_samples(path), analysis.dataset.pixels.astype(stored))
    assert any("32-bit floats" in note for note in image_notes(analysis)) == (dtype == "f8")


def test_large_unsigned_values_are_written_as_floats_which_imagej_does_not_make_negative(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack := noise(5, *SIDES, dtype="u4") << 25)
    values = read_like_imagej(analyse_and_write(tmp_path / "a.tif")[1])[0]
    np.testing.assert_array_equal(values[0, :, 0], stack.astype("f4"), strict=True)


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-50), (0, 1e50)])
def test_float64_is_kept_where_float32_would_lose_the_variation(tmp_path, offset, scale):
    tifffile.imwrite(tmp_path / "a.tif", stack := offset + scale * noise(5, *SIDES, dtype="f8"))
    analysis, path = analyse_and_write(tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(path), stack, strict=True)
    assert "Bio-Formats" in " ".join(image_notes(analysis))


@pytest.mark.parametrize(("dtype", "kind"), [("u1", "residual"), ("u2", "prepared"), ("f4", "prepared")])
def test_colour_of_more_than_8_bits_is_written_as_three_channels(tmp_path, dtype, kind):
    stack = noise(5, *SIDES, 3, dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", metadata={"axes": "TYXS"})
    _, path = analyse_and_write(tmp_path / "a.tif", kind)
    expected = stack.reshape(5, -1).astype(float)
    if kind == "residual":
        left, strengths, right = np.linalg.svd(expected - expected.mean(axis=0), full_matrices=False)
        expected = left[:, 2:] * strengths[2:] @ right[2:]
    values, about = read_like_imagej(path)
    assert about["mode"] == "composite"
    np.testing.assert_allclose(np.moveaxis(values[:, 0], 1, 3), expected.reshape(stack.shape), atol=1e-3)
    np.testing.assert_allclose(read_samples(path), expected.reshape(stack.shape), atol=1e-3)


def test_8_bit_colour_stays_rgb(tmp_path):
    stack = noise(5, *SIDES, 3, dtype="u1")
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="rgb", metadata={"axes": "TYXS"})
    _, path = analyse_and_write(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_like_imagej(path)[0][:, 0, 0], stack)
    np.testing.assert_array_equal(read_samples(path), stack)


def test_a_16_bit_photograph_stays_rgb(tmp_path):
    (tmp_path / "set").mkdir()
    for index, photograph in enumerate(stack := noise(4, *SIDES, 3)):
        tifffile.imwrite(tmp_path / f"set/{index}.tif", photograph, photometric="rgb")
    analyse_and_write(tmp_path / "set")
    with tifffile.TiffFile(tmp_path / "out/prepared/3.tif") as file:
        assert file.pages.first.photometric == tifffile.PHOTOMETRIC.RGB
        np.testing.assert_array_equal(file.asarray(), stack[3])


@pytest.mark.parametrize(
    ("unit", "size", "stated", "resolution"),
    [("Å", 0.5, r"\u00C5", 2), ("µm", 0.5, "um", 2), ("μm", 0.5, "um", 2), ("m", 5e-11, "nm", 20)],
)
def test_units_and_channel_names_need_not_be_ascii(tmp_path, unit, size, stated, resolution):
    names = ["α-tubulin", "核"]
    about = {"axes": "TCYX", "PhysicalSizeX": size, "PhysicalSizeXUnit": unit, "Channel": {"Name": names}}
    tifffile.imwrite(tmp_path / "a.tif", noise(5, 2, *SIDES), ome=True, metadata=about)
    _, path = analyse_and_write(tmp_path / "a.tif")
    with tifffile.TiffFile(path) as file:
        assert file.imagej_metadata["Labels"] == names * 5
    for stack in (path, analyse_and_write(path)[1]):  # The second stack is written from the first.
        assert read_like_imagej(stack)[1]["unit"] == stated
        with tifffile.TiffFile(stack) as file:
            assert file.pages.first.resolution == pytest.approx((resolution, resolution))


def test_each_axis_of_an_imagej_source_may_have_its_own_unit(tmp_path):
    about = {"axes": "TZYX", "unit": r"\u00B5m", "yunit": "nm", "zunit": "nm", "spacing": 250}
    stack = noise(5, 2, *SIDES)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(2, 0.002), metadata=about)
    with tifffile.TiffFile(analyse_and_write(tmp_path / "a.tif")[1]) as file:
        assert file.imagej_metadata["spacing"] == pytest.approx(0.25)
        assert file.pages.first.resolution == pytest.approx((2, 2))


def test_a_stack_past_4_gb_has_one_header_as_imagej_writes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(imagej, "MAX_PAGED_BYTES", 1000)
    np.save(tmp_path / "a.npy", stack := noise(5, 2, *SIDES))
    analysis, path = analyse_and_write(tmp_path / "a.npy", axis_order="TCYX")
    with tifffile.TiffFile(path) as file:
        assert len(file.pages) == 1
    np.testing.assert_array_equal(read_like_imagej(path)[0][:, 0], stack)
    np.testing.assert_array_equal(read_samples(path), analysis.dataset.pixels)
