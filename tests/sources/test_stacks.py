"""A file's own description of its axes decides what a sample is."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

TZC = np.random.default_rng(0).integers(0, 60_000, (5, 3, 2, 6, 7), np.uint16)
BY_TIME = TZC.transpose(0, 3, 4, 1, 2).reshape(5, 6, 7, 6)
WRITERS = {
    "imagej": {"imagej": True},
    "imagej, one directory": {"imagej": True, "truncate": True},
    "ome": {"ome": True, "compression": "zlib"},
    "shaped": {},
}


def write(path, values, axes, **options):
    tifffile.imwrite(path, values, **{"photometric": "minisblack", "metadata": {"axes": axes}, **options})
    return path


@pytest.mark.parametrize("options", WRITERS.values(), ids=WRITERS)
def test_samples_run_along_time_and_other_axes_become_channels(options, tmp_path, read):
    path = write(tmp_path / "a.tif", TZC, "TZCYX", **options)
    dataset = read(path)
    assert_array_equal(dataset.pixels, BY_TIME, strict=True)
    assert dataset.bands[1] == "slice 1, channel 2"
    assert dataset.file_columns["frame"].numbers.tolist() == [0, 1, 2, 3, 4]
    assert_array_equal(read(path, slice=["z=2", "C=0"]).pixels, TZC[:, 2, 0])
    assert_array_equal(read(path, slice="T=4").pixels, TZC[4].transpose(0, 2, 3, 1))
    assert_array_equal(
        read(path, sample_axis="depth", slice="C=1").pixels, TZC[:, :, 1].transpose(1, 2, 3, 0)
    )
    assert read(path, every=2).files == ("a.tif#0", "a.tif#2", "a.tif#4")
    assert_array_equal(read(path, every=2).pixels, BY_TIME[::2])
    assert_array_equal(read(path, color="gray").pixels, np.rint(BY_TIME.mean(axis=3)))


def test_plain_takes_every_page(tmp_path, read):
    path = write(tmp_path / "a.tif", TZC, "TZCYX", imagej=True)
    assert_array_equal(read(path, plain=True).pixels, TZC.reshape(30, 6, 7))


def test_ome_axis_order_channel_names_and_times_are_used(tmp_path, read):
    metadata = {
        "axes": "CTYX",
        "Channel": {"Name": ["DAPI", "GFP & co"]},
        "TimeIncrement": 250,
        "TimeIncrementUnit": "ms",
    }
    dataset = read(write(tmp_path / "a.ome.tif", TZC[:, 0].swapaxes(0, 1), "", metadata=metadata))
    assert_array_equal(dataset.pixels, TZC[:, 0].transpose(0, 2, 3, 1))
    assert dataset.bands == ("DAPI", "GFP & co") and dataset.file_columns["time"].numbers[-1] == 1


def test_a_file_with_channels_alone_is_one_sample(tmp_path, read, refusal):
    for number, planes in enumerate(TZC[:, :, 0]):
        write(tmp_path / f"{number}.tif", planes, "CYX", imagej=True)
    Image.new("L", (7, 6)).save(tmp_path / "stray.png")
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, TZC[:, :, 0].transpose(0, 2, 3, 1))
    assert dataset.skipped == (
        ("stray.png", "it has grey or colour, but most of the images have 3 channels"),
    )
    assert "--sample-axis C" in refusal(tmp_path / "0.tif")
    assert_array_equal(read(tmp_path / "0.tif", sample_axis="C").pixels, TZC[0, :, 0])


def test_a_single_stack_of_many_channels_gives_a_sample_for_each(tmp_path, read):
    tifffile.imwrite(tmp_path / "a.tif", TZC[:, 0, 0], imagej=True)
    assert_array_equal(read(tmp_path / "a.tif").pixels, TZC[:, 0, 0])


@pytest.mark.parametrize("bands", [2, 4, 7])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_extra_bands_are_not_treated_as_alpha(bands, planar, tmp_path, read):
    images = np.random.default_rng(1).integers(0, 256, (3, 6, 9, bands), np.uint8)
    for number, image in enumerate(images):
        stored = image if planar == "contig" else image.transpose(2, 0, 1)
        options = {"planarconfig": planar, "extrasamples": [0] * (bands - 1), "metadata": None}
        tifffile.imwrite(tmp_path / f"{number}.tif", stored, photometric="minisblack", **options)
    assert_array_equal(read(tmp_path).pixels, images)
    expected = np.asarray(Image.fromarray(images[1, ..., -1].astype(np.float32)).resize((4, 4)))
    assert_allclose(read(tmp_path, size="4x4", fit="stretch").pixels[1, ..., -1], expected, atol=1)


def test_pyramid_levels_label_and_thumbnail_of_a_slide_are_not_samples(tmp_path, read):
    scans = np.random.default_rng(2).integers(0, 256, (2, 64, 64, 3), np.uint8)
    for number, scan in enumerate(scans):
        with tifffile.TiffWriter(tmp_path / f"{number}.ome.tif") as file:
            file.write(scan, subifds=1, tile=(16, 16), photometric="rgb")
            file.write(scan[::2, ::2], subfiletype=1, tile=(16, 16), photometric="rgb")
            file.write(scan[::4, ::4], metadata={"Name": "thumbnail"}, photometric="rgb")
            file.write(scan[:20, :30], metadata={"Name": "label"}, photometric="rgb")
    assert_array_equal(read(tmp_path).pixels, scans)


def test_an_imagej_lookup_table_is_not_applied(tmp_path, greys, read):
    green = np.array([[0] * 256, range(0, 65536, 256), [0] * 256], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", greys, imagej=True, colormap=green, metadata={"axes": "TYX"})
    assert_array_equal(read(tmp_path / "a.tif").pixels, greys)
    assert_array_equal(read(tmp_path / "a.tif", plain=True).pixels[..., 1], greys)


@pytest.mark.parametrize(
    ("order", "settings"),
    [
        ((0, 1, 2, 3), {}),
        ((0, 3, 1, 2), {}),
        ((1, 2, 3, 0), {"sample_axis": 3}),
        ((3, 2, 0, 1), {"axis_order": "cxny"}),
    ],
)
@pytest.mark.parametrize("fortran", [False, True])
def test_an_arrays_axes_are_guessed_and_can_be_changed(order, settings, fortran, tmp_path, read):
    images = BY_TIME[..., :2]
    np.save(tmp_path / "a.npy", np.array(images.transpose(order), order="F" if fortran else "C"))
    dataset = read(tmp_path / "a.npy", **settings)
    assert_array_equal(dataset.pixels, images)
    assert dataset.axes.guessed == ("axis_order" not in settings) and "run along N" in dataset.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"slice": "Z=3"}, "from 0 to 2"),
        ({"slice": "W=0"}, "T 5 x Z 3 x C 2 x Y 6 x X 7"),
        ({"slice": "T=0", "sample_axis": "T"}, "as it is sliced"),
        ({"axis_order": "TYX"}, "a letter for each"),
        ({"transpose": True}, "only a table"),
    ],
)
def test_unsuitable_axis_settings_give_a_clear_error(settings, words, tmp_path, refusal):
    assert words in refusal(write(tmp_path / "a.tif", TZC, "TZCYX", imagej=True), **settings)


def test_a_folder_of_images_has_no_axes_but_supports_every(folder, read, refusal):
    root = folder(*(f"{number}.png" for number in range(7)))
    assert "has no axes" in refusal(root, slice="Z=0")
    assert read(root, every=3).pixels[:, 0, 0].tolist() == [0, 3, 6]


def test_slices_have_no_time_column_and_a_truncated_hyperstack_is_refused(tmp_path, read, refusal):
    path = write(tmp_path / "a.tif", TZC, "", imagej=True, metadata={"axes": "TZCYX", "finterval": 2})
    assert "time" in read(path).file_columns and "time" not in read(path, sample_axis="Z").file_columns
    path.write_bytes(path.read_bytes()[:700])
    assert "cut short" in refusal(path)
