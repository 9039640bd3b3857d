"""An OME data set gives the same samples however its planes are spread over files."""

import shutil

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from engine import analyze

PLANES = np.random.default_rng(0).integers(0, 60000, (5, 3, 2, 6, 7), np.uint16)  # The axes are TZCYX.
SAMPLES = PLANES.transpose(0, 3, 4, 1, 2).reshape(5, 6, 7, 6)
NAMESPACE = 'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
SPREADS = {
    "time": lambda t, z, c: f"t{t}.ome.tif",
    "depth": lambda t, z, c: f"z{z}.ome.tif",
    "channel": lambda t, z, c: f"c{c}.ome.tif",
    "plane": lambda t, z, c: f"t{t}z{z}c{c}.ome.tif",
}


def image_xml(content, attributes="", frames=5):
    sizes = f'SizeX="7" SizeY="6" SizeC="2" SizeZ="3" SizeT="{frames}"'
    return (
        f'<Image><Pixels DimensionOrder="XYCZT" Type="uint16" {sizes} {attributes}>{content}</Pixels></Image>'
    )


def write_pages(path, pages, content, uuid="only"):
    path.parent.mkdir(exist_ok=True)
    text = f'<?xml version="1.0"?><OME {NAMESPACE} UUID="urn:uuid:{uuid}">{content}</OME>'
    tifffile.imwrite(
        path, np.array(pages), description=text.encode(), metadata=None, photometric="minisblack"
    )
    return path


def write_set(folder, name_of, has_metadata_file=False):
    files, blocks = {}, ""
    for t, z, c in np.ndindex(PLANES.shape[:3]):
        pages = files.setdefault(name := name_of(t, z, c), [])
        blocks += f'<TiffData FirstT="{t}" FirstZ="{z}" FirstC="{c}" IFD="{len(pages)}">'
        blocks += f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        pages.append(PLANES[t, z, c])
    pointer = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:set"/>'
    for name, pages in files.items():
        write_pages(folder / name, pages, pointer if has_metadata_file else image_xml(blocks), name)
    if has_metadata_file:
        (folder / "set.companion.ome").write_text(f"<OME {NAMESPACE}>{image_xml(blocks)}</OME>")
    return folder


@pytest.mark.parametrize("packing", ["folder", "zip", "companion"])
@pytest.mark.parametrize("spread", SPREADS)
def test_a_set_gives_complete_samples(spread, packing, tmp_path, read):
    source = write_set(tmp_path / "set", SPREADS[spread], packing == "companion")
    if packing == "zip":
        source = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "set")
    dataset = read(source)
    assert_array_equal(dataset.pixels, SAMPLES, strict=True)
    assert dataset.file_columns["frame"].numbers.tolist() == [0, 1, 2, 3, 4]
    assert not dataset.skipped and not any("one file of" in note for note in dataset.notes)


@pytest.mark.parametrize("spread", SPREADS)
def test_the_axes_of_a_set_can_be_chosen(spread, tmp_path, read):
    source = write_set(tmp_path / "set", SPREADS[spread])
    assert_array_equal(read(source, slice=["Z=1", "C=1"]).pixels, PLANES[:, 1, 1])
    assert_array_equal(read(source, slice=["T=2", "C=1"]).pixels, PLANES[2, :, 1])
    assert_array_equal(read(source, every=2).pixels, SAMPLES[::2])


def test_a_file_per_time_point_gives_no_classes_and_plain_gives_pages(tmp_path, read):
    source = write_set(tmp_path / "set", SPREADS["time"])
    assert not any(analyze(source).classes)
    pages = read(source, plain=True)
    assert pages.files == tuple(f"t{t}.ome.tif#{page}" for t in range(5) for page in range(6))
    assert_array_equal(pages.pixels, PLANES.reshape(-1, 6, 7))


def test_original_images_are_read_again_from_the_set(tmp_path, read):
    dataset = read(write_set(tmp_path, SPREADS["channel"]), size="4x4", slice=["Z=1", "C=1"])
    originals = [load((7, 6)).pixels for load in dataset.originals.loaders(np.array([3, 1]))]
    assert_array_equal(originals, PLANES[[3, 1], 1, 1])


def test_files_with_one_position_each_are_read_together_or_alone(tmp_path, read):
    images = "".join(
        image_xml(f'<TiffData><UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>', frames=2)
        for name in "ab"
    )
    for name, planes in zip("ab", (PLANES[:2], PLANES[2:4]), strict=True):
        write_pages(tmp_path / f"{name}.ome.tif", planes.reshape(-1, 6, 7), images, name)
    assert_array_equal(read(tmp_path).pixels, SAMPLES[:4])
    assert not read(tmp_path).skipped
    single_file = read(tmp_path / "b.ome.tif")
    assert_array_equal(single_file.pixels, SAMPLES[2:4])
    assert any("open its folder" in note for note in single_file.notes)


@pytest.mark.parametrize("name", ["c0.ome.tif", "c1.ome.tif"])
def test_one_file_without_a_whole_sample_asks_for_the_folder(name, tmp_path, refusal):
    assert "Open the folder" in refusal(write_set(tmp_path, SPREADS["channel"]) / name)


def test_renamed_files_are_found_by_their_uuids(tmp_path, read):
    write_set(tmp_path, SPREADS["depth"])
    for old, new in (("z0", "first"), ("z1", "z0"), ("z2", "z1")):
        (tmp_path / f"{old}.ome.tif").rename(tmp_path / f"{new}.ome.tif")
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, SAMPLES)
    assert not dataset.skipped


def test_each_missing_file_is_reported_once(tmp_path, read):
    write_set(tmp_path, SPREADS["time"])
    for t in (0, 3):
        (tmp_path / f"t{t}.ome.tif").unlink()
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, SAMPLES[[1, 2, 4]])
    assert dataset.file_columns["frame"].numbers.tolist() == [1, 2, 4]
    assert sorted(file for file, _ in dataset.skipped) == ["t0.ome.tif", "t3.ome.tif"]


@pytest.mark.parametrize("name", ["c0.ome.tif", "c1.ome.tif"])
def test_a_missing_channel_is_named(name, tmp_path, refusal):
    (write_set(tmp_path, SPREADS["channel"]) / name).unlink()
    assert name in refusal(tmp_path)


@pytest.mark.parametrize("absolute", [False, True])
def test_no_file_outside_the_source_is_read(absolute, tmp_path, refusal):
    outside = str(tmp_path / "c1.ome.tif") if absolute else "../c1.ome.tif"
    source = write_set(tmp_path / "set", lambda t, z, c: outside if c else "c0.ome.tif")
    assert (tmp_path / "c1.ome.tif").exists()
    assert "missing" in refusal(source)


@pytest.mark.parametrize("described", [29, 30])
def test_a_missing_last_plane_loses_only_the_last_sample(described, tmp_path, read):
    content = image_xml(f'<TiffData PlaneCount="{described}"/>')
    dataset = read(write_pages(tmp_path / "a.ome.tif", PLANES.reshape(-1, 6, 7)[:-1], content))
    assert_array_equal(dataset.pixels, SAMPLES[:4])
    assert [file for file, reason in dataset.skipped if "missing" in reason] == ["a.ome.tif#4"]


def test_pages_that_the_description_leaves_out_are_reported(tmp_path, read):
    path = write_pages(tmp_path / "a.ome.tif", PLANES.reshape(-1, 6, 7), image_xml("<TiffData/>", frames=3))
    assert "leaves out 12 of its 30 pages" in read(path).skipped[0].reason


def test_a_damaged_description_is_refused(tmp_path, read, refusal):
    path = write_pages(tmp_path / "a.ome.tif", PLANES.reshape(-1, 6, 7), "<Image>")
    assert "damaged OME description" in refusal(path)
    assert len(read(path, plain=True).files) == 30


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZTCYX", "TACYX", "TZHYX"])
def test_the_axes_agree_with_those_of_tifffile(axes, tmp_path, read):
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANES, metadata={"axes": axes}, photometric="minisblack")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        letters, values = file.series[0].axes, file.asarray()
    dataset = read(tmp_path / "a.ome.tif")
    assert (dataset.axes.letters, dataset.axes.shape) == (letters, values.shape)
    expected = np.moveaxis(values, [letters.index("T"), 3, 4], [0, 1, 2])
    assert_array_equal(dataset.pixels, expected.reshape(dataset.pixels.shape))


@pytest.mark.parametrize(
    ("attributes", "seconds"),
    [
        ('TimeIncrement="5.0E-4"', 5e-4),
        ('TimeIncrement="500" TimeIncrementUnit="µs"', 5e-4),
        ("TimeIncrementUnit='&#181;s' TimeIncrement='500'", 5e-4),
        ('TimeIncrement="2" TimeIncrementUnit="d"', 172800),
        ('TimeIncrement="3" TimeIncrementUnit="ds"', 0.3),
    ],
)
def test_the_time_increment_is_read_in_any_notation(attributes, seconds, tmp_path, read):
    path = write_pages(tmp_path / "a.ome.tif", PLANES.reshape(-1, 6, 7), image_xml("<TiffData/>", attributes))
    assert_allclose(read(path).file_columns["time"].numbers, np.arange(5) * seconds)


def test_a_frame_has_the_time_of_its_earliest_plane(tmp_path, read):
    starts = [0, 110, 190, 450, 500]
    planes = "".join(
        f'<Plane TheT="{t}" TheZ="{z}" TheC="{c}" DeltaT="{starts[t] + 2 * z + c}" DeltaTUnit="ms"/>'
        for t, z, c in np.ndindex(PLANES.shape[:3])
    )
    path = write_pages(tmp_path / "a.ome.tif", PLANES.reshape(-1, 6, 7), image_xml("<TiffData/>" + planes))
    assert_allclose(read(path).file_columns["time"].numbers, np.array(starts) / 1000)
    assert "time" not in read(path, sample_axis="Z").file_columns


def test_an_edit_of_any_channels_file_changes_the_fingerprint(tmp_path, read):
    """Otherwise the network's cache would return the embedding of the image before the edit."""
    folder = write_set(tmp_path / "set", lambda t, z, c: f"c{c}.ome.tif")
    before = list(read(folder).originals.fingerprints(np.arange(2)))
    with tifffile.TiffFile(folder / "c1.ome.tif") as file:
        offset = file.pages.first.dataoffsets[0]
    content = bytearray((folder / "c1.ome.tif").read_bytes())
    content[offset] ^= 1
    (folder / "c1.ome.tif").write_bytes(content)
    after = list(read(folder).originals.fingerprints(np.arange(2)))
    assert before[0] != after[0] and before[1] == after[1]
