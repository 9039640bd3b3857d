"""A truncated TIFF file gives its complete samples and reports the loss, or it is refused."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from engine.errors import InputError

FRAMES = np.random.default_rng(0).integers(0, 256, (160, 8, 9), np.uint8)
OME_XML = (
    '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image><Pixels '
    'DimensionOrder="XYCZT" SizeX="9" SizeY="8" SizeC="{}" SizeZ="1" SizeT="{}">'
    "<TiffData/></Pixels></Image></OME>"
)
STACKS = {
    "plain": {"metadata": None},
    "bigtiff": {"metadata": None, "bigtiff": True},
    "shaped": {},
    "shaped bigtiff": {"bigtiff": True, "byteorder": ">"},
    "imagej": {"imagej": True, "metadata": {"axes": "TYX"}},
    "imagej with planes called channels": {"imagej": True},
    "ome": {"metadata": None, "description": OME_XML.format(1, 160)},
}
HYPERSTACKS = {
    "shaped": {"metadata": {"axes": "TCYX"}},
    "imagej": {"imagej": True, "metadata": {"axes": "TCYX"}},
    "imagej with one directory": {"imagej": True, "truncate": True, "metadata": {"axes": "TCYX"}},
    "ome with its XML last": {"ome": True, "metadata": {"axes": "TCYX"}},
    "ome with its XML first": {"metadata": None, "description": OME_XML.format(2, 5)},
}


def write_truncated(path, page, extra_bytes, **options):
    """Write the frames, and cut the file some bytes after the start of a page's directory."""
    tifffile.imwrite(path, FRAMES, compression="zlib", **options)
    with tifffile.TiffFile(path) as file:
        length = file.pages[page].offset + extra_bytes
    path.write_bytes(path.read_bytes()[:length])
    return path


@pytest.mark.parametrize("extra_bytes", [0, 1, 50])
@pytest.mark.parametrize("options", STACKS.values(), ids=STACKS)
def test_a_compressed_stack_keeps_its_whole_pages(options, extra_bytes, tmp_path, read):
    dataset = read(write_truncated(tmp_path / "a.tif", 92, extra_bytes, **options))
    assert_array_equal(dataset.pixels, FRAMES[:92])
    assert dataset.files[-1] == "a.tif#91"
    assert len(dataset.skipped) == 1 and "cut short" in dataset.skipped[0].reason


def test_a_partial_directory_is_not_taken_for_a_link_to_the_first_page(tmp_path, read):
    # The file ends after the third tag. That tag's value is 8, which is also the offset of the first page.
    dataset = read(write_truncated(tmp_path / "a.tif", 120, 2 + 3 * 12, metadata=None))
    assert_array_equal(dataset.pixels, FRAMES[:120])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("options", HYPERSTACKS.values(), ids=HYPERSTACKS)
def test_truncation_never_turns_channels_into_samples(options, compression, tmp_path, read):
    compression = None if options.get("truncate") else compression
    planes, path = FRAMES[:10].reshape(5, 2, 8, 9), tmp_path / "a.tif"
    tifffile.imwrite(path, planes, compression=compression, photometric="minisblack", **options)
    content, samples = path.read_bytes(), planes.transpose(0, 2, 3, 1)
    assert not read(path).skipped
    outcomes = []
    for length in [*range(8, len(content) - 40, 23), len(content) - 100]:
        path.write_bytes(content[:length])
        try:
            dataset = read(path)
        except InputError as error:
            outcomes.append(str(error))
            continue
        assert_array_equal(dataset.pixels, samples[: len(dataset.files)])
        outcomes.append(dataset.skipped[0].reason)
    assert [outcome for outcome in outcomes if "cut short" not in outcome] == []


def test_an_ome_file_that_lost_its_description_names_the_remedy(tmp_path, read, refusal):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, FRAMES[:10].reshape(5, 2, 8, 9), metadata={"axes": "TCYX"})
    path.write_bytes(path.read_bytes()[:-100])
    assert "--plain" in refusal(path)
    assert_array_equal(read(path, plain=True).pixels, FRAMES[:10])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    "description", ["ImageJ=1.53t\nimages=10\nchannels=2\nframes=5\n", '{"shape": [5, 2, 8, 9]}']
)
def test_a_recording_that_lacks_its_last_plane_keeps_the_other_samples(
    description, compression, tmp_path, read
):
    tifffile.imwrite(
        tmp_path / "a.tif", FRAMES[:9], description=description, metadata=None, compression=compression
    )
    dataset = read(tmp_path / "a.tif")
    assert_array_equal(dataset.pixels, FRAMES[:8].reshape(4, 2, 8, 9).transpose(0, 2, 3, 1))
    assert [file for file, _ in dataset.skipped] == ["a.tif#4"]


def test_an_outdated_shape_is_refused_only_if_it_has_several_axes(tmp_path, read, refusal):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[:10], description='{"shape": [10, 11, 13]}', metadata=None)
    assert_array_equal(read(tmp_path / "a.tif").pixels, FRAMES[:10])
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[:10], description='{"shape": [5, 2, 11, 13]}', metadata=None)
    assert "does not match" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize("description", ['{"shape": "round"}', '{"shape": oval'])
def test_the_word_shape_in_another_description_is_ignored(description, tmp_path, read):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES[:10], description=description, metadata=None)
    dataset = read(tmp_path / "a.tif")
    assert_array_equal(dataset.pixels, FRAMES[:10])
    assert not dataset.skipped
