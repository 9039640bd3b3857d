"""DICOM files give the measured values, however their pixels and frames are stored."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from engine import analyze

IMAGES = np.random.default_rng(0).integers(100, 4000, (6, 12, 16), np.uint16)
COLOURS = np.random.default_rng(1).integers(0, 256, (3, 12, 16, 3), np.uint8)
# The axes are time, depth, rows and columns.
VOLUMES = np.random.default_rng(2).integers(0, 4000, (4, 3, 12, 16), np.uint16)


def item(**attributes):
    dataset = pydicom.Dataset()
    dataset.update(attributes)
    return dataset


def write(path, frames, syntax=uid.ExplicitVRLittleEndian, encode=None, padding=(), **attributes):
    """Write frames of shape (N, H, W) or (N, H, W, 3) as a DICOM file.

    `padding` holds the value representation (VR), the padding value and optionally its range limit.
    """
    bits = 8 * frames.itemsize
    tags = item(
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SOPInstanceUID="1.2.3",
        NumberOfFrames=len(frames),
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
    )
    if frames.ndim == 4:
        tags.SamplesPerPixel, tags.PhotometricInterpretation, tags.PlanarConfiguration = 3, "RGB", 0
    if frames.dtype.kind == "f":
        setattr(tags, "FloatPixelData" if bits == 32 else "DoubleFloatPixelData", frames.tobytes())
    else:
        tags.BitsStored, tags.PixelRepresentation = bits, int(frames.dtype.kind == "i")
        data = encapsulate([bytes(encode(frame)) for frame in frames]) if encode else frames.tobytes()
        tags.add(
            pydicom.DataElement("PixelData", "OB" if encode else "OW", data, is_undefined_length=bool(encode))
        )
    for keyword, value in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), padding[1:], strict=False):
        tags.add_new(keyword, padding[0], value)
    tags.update(attributes)
    tags.file_meta = pydicom.dataset.FileMetaDataset()
    tags.file_meta.TransferSyntaxUID = syntax
    implicit = syntax == uid.ImplicitVRLittleEndian
    tags.save_as(path, enforce_file_format=True, implicit_vr=implicit, little_endian=True)
    return path


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("rescale", [{}, {"RescaleSlope": 2, "RescaleIntercept": -1024}])
def test_monochrome1_gives_the_same_values_as_monochrome2(signed, rescale, tmp_path, read):
    images = IMAGES.astype(np.int16) - 2048 if signed else IMAGES
    inverted = -1 - images if signed else 4095 - images
    write(tmp_path / "a", images[:3], BitsStored=12, **rescale)
    write(tmp_path / "b", inverted[3:], BitsStored=12, PhotometricInterpretation="MONOCHROME1", **rescale)
    assert_array_equal(read(tmp_path).pixels, images * 2.0 - 1024 if rescale else images)


def test_monochrome1_example_files_give_the_known_variance(data):
    if not (path := data.parent / "cases/dicom_white_is_zero").exists():
        pytest.skip("there is no folder of cases beside the public test data")
    result = analyze(path)
    assert len(result.files) == 12
    assert result.eigenvalues[0] / result.analysis.model.spectrum.total == pytest.approx(0.85051, abs=5e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_float_pixel_data_keeps_its_values_and_its_unit(dtype, syntax, tmp_path, read):
    images = (IMAGES / 7 - 100).astype(dtype)
    dataset = read(write(tmp_path / "a", images, syntax))
    assert_array_equal(dataset.pixels, images, strict=True)
    assert dataset.unit == 1


def test_a_dose_is_scaled_by_its_own_factor(tmp_path, read):
    write(tmp_path / "a", IMAGES[:3].astype("u4"), DoseGridScaling=0.01)
    write(tmp_path / "b", IMAGES[3:].astype("u4") * 1000, DoseGridScaling=1e-5)
    dataset = read(tmp_path)
    assert_allclose(dataset.pixels * dataset.unit, IMAGES / 100, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "stored", "attributes"),
    [
        ("i2", [-2000, -2000], {"padding": ("SS", -2000), "RescaleSlope": 1, "RescaleIntercept": 0}),
        ("i2", [-2000, -2000], {"padding": ("US", 63536)}),
        ("u2", [0, 50], {"padding": ("US", 0, 50)}),
        ("u2", [4050, 4095], {"padding": ("US", 4095, 4050), "PhotometricInterpretation": "MONOCHROME1"}),
        ("f4", [-1, -1], {"FloatPixelPaddingValue": -1.0}),
        ("f8", [-9, -2], {"DoubleFloatPixelPaddingValue": -9.0, "DoubleFloatPixelPaddingRangeLimit": -1.0}),
    ],
)
def test_padding_pixels_count_as_missing(dtype, stored, attributes, tmp_path, read):
    images = IMAGES.astype(dtype)
    images[2, 0, :2] = stored
    path = write(tmp_path / "a", images, **attributes)
    analysis = analyze(path).analysis
    assert analysis.inputs.active_size == 12 * 16 - 2
    assert analysis.model.spectrum.total == pytest.approx(IMAGES.reshape(6, -1)[:, 2:].var(0, ddof=1).sum())
    plain = read(path, plain=True)
    assert len(plain.files) == 6 and plain.missing_pixels is None


def test_files_with_and_without_padding_are_on_one_scale(tmp_path, read):
    images = IMAGES.copy()
    images[0, 0, 0] = 0
    write(tmp_path / "a", images[:3], padding=("US", 0))
    write(tmp_path / "b", images[3:])
    assert_array_equal(read(tmp_path).pixels[:, 1:], IMAGES[:, 1:])


def lossless_jpeg(frame):
    return imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=8 * frame.itemsize)


def lossless_jpeg_with_jfif_marker(frame):
    """Encode RGB with a JFIF marker, which makes some decoders assume YCbCr."""
    data = lossless_jpeg(frame)
    adobe_marker_end = 4 + int.from_bytes(data[4:6])
    return b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0" + data[adobe_marker_end:]


def htj2k(frame):
    return imagecodecs.htj2k_encode(frame, reversible=True, rgb=False, planar=False)


CODECS = [
    (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    (uid.JPEGLosslessSV1, lossless_jpeg),
    (uid.JPEGLosslessSV1, lossless_jpeg_with_jfif_marker),
    (uid.HTJ2KLossless, htj2k),
]


@pytest.mark.parametrize(("syntax", "encode"), CODECS)
@pytest.mark.parametrize("planar", [0, 1])
def test_compressed_colours_become_rgb(syntax, encode, planar, tmp_path, read):
    ybr = np.array([Image.fromarray(image).convert("YCbCr") for image in COLOURS])
    write(
        tmp_path / "a", ybr, syntax, encode, PhotometricInterpretation="YBR_FULL", PlanarConfiguration=planar
    )
    write(tmp_path / "b", COLOURS, syntax, encode, PlanarConfiguration=planar)
    pixels = read(tmp_path).pixels
    assert_allclose(pixels[:3].astype(int), COLOURS, atol=3)
    assert_array_equal(pixels[3:], COLOURS)


def test_16_bit_ybr_becomes_rgb(tmp_path, read):
    red, green, blue = np.moveaxis(COLOURS * 257.0, 3, 0)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    ybr = np.stack([luma, (blue - luma) / 1.772 + 32768, (red - luma) / 1.402 + 32768], 3).astype("u2")
    path = write(tmp_path / "a", ybr, *CODECS[0], PhotometricInterpretation="YBR_FULL")
    assert_allclose(read(path).pixels, COLOURS * 257.0, atol=3)


def test_16_bit_colours_in_jpeg_2000_are_exact(tmp_path, read):
    def encode(frame):
        return imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True, mct=True)

    images = COLOURS * np.uint16(250)
    path = write(tmp_path / "a", images, uid.JPEG2000Lossless, encode, PhotometricInterpretation="YBR_RCT")
    assert_array_equal(read(path).pixels, images)


@pytest.mark.parametrize("syntax", [uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "u4"])
def test_htj2k_is_decoded(syntax, dtype, tmp_path, read):
    images = (IMAGES.astype(int) - (2000 if dtype == "i2" else 0)).astype(dtype)
    assert_array_equal(read(write(tmp_path / "a", images, syntax, htj2k)).pixels, images, strict=True)


@pytest.mark.parametrize(
    ("syntax", "name"),
    [
        (uid.MPEG4HP41, "H.264"),
        (uid.JPEG2000MC, "Multi-component"),
        ("1.2.840.10008.1.2.4.110", "JPEG XL"),
        ("1.2.3.4.5.678", "1.2.3.4.5.678"),
    ],
)
def test_a_transfer_syntax_that_cannot_be_decoded_is_named(syntax, name, tmp_path, refusal):
    known = b"1.2.840.10008.1.2.4.201\0"
    path = write(tmp_path / "a", IMAGES, uid.HTJ2KLossless, htj2k)
    path.write_bytes(path.read_bytes().replace(known, syntax.encode().ljust(len(known), b"\0")))
    message = refusal(path)
    assert name in message and "damaged" not in message


def write_enhanced(path, describe, cells=None, **attributes):
    """Write `VOLUMES` in shuffled order. `describe(time, depth)` returns a frame's functional groups."""
    cells = cells or [divmod(number, 3) for number in np.random.default_rng(3).permutation(12).tolist()]
    frames = np.array([VOLUMES[cell] for cell in cells])
    shared = item(PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])])
    return write(
        path,
        frames,
        PerFrameFunctionalGroupsSequence=[item(**describe(*cell)) for cell in cells],
        SharedFunctionalGroupsSequence=[shared],
        **attributes,
    )


def content(**attributes):
    return {"FrameContentSequence": [item(**attributes)]}


def position(depth):
    return {"PlanePositionSequence": [item(ImagePositionPatient=[0, 0, 2.5 * depth - 3])]}


def dimensions(*keywords):
    return [item(DimensionIndexPointer=pydicom.tag.Tag(keyword)) for keyword in keywords]


def by_indices(time, depth):
    return content(TemporalPositionIndex=time + 1, InStackPositionNumber=depth + 1, StackID="1")


def by_moving_positions(time, depth):
    return content(TemporalPositionIndex=time + 1, InStackPositionNumber=3 - depth) | position(
        depth + time / 8
    )


def by_dimension_indices(time, depth):
    return content(DimensionIndexValues=[depth + 1, time + 1])


def by_trigger_delay(time, depth):
    delay = item(NominalCardiacTriggerDelayTime=500.0 * time)
    return {"CardiacSynchronizationSequence": [delay]} | position(depth)


def by_clock(time, depth):
    return content(FrameAcquisitionDateTime=f"2020010112000{2 * time}.{depth}") | position(depth)


@pytest.mark.parametrize(
    ("describe", "interval"),
    [
        (by_indices, 0),
        (by_moving_positions, 0),
        (by_dimension_indices, 0),
        (by_trigger_delay, 0.5),
        (by_clock, 2),
    ],
)
def test_an_enhanced_file_has_axes_of_time_and_depth(describe, interval, tmp_path, read):
    declared = dimensions("InStackPositionNumber", "TemporalPositionIndex")
    path = write_enhanced(tmp_path / "a", describe, DimensionIndexSequence=declared)
    dataset = read(path)
    assert dataset.axes.letters == "TZYX"
    assert_array_equal(dataset.pixels, VOLUMES.transpose(0, 2, 3, 1))
    assert_array_equal(read(path, slice=("Z=1",)).pixels, VOLUMES[:, 1])
    assert_array_equal(read(path, slice=("T=2",)).pixels, VOLUMES[2])
    assert ("time" in dataset.file_columns) == bool(interval)
    if interval:
        assert_allclose(dataset.file_columns["time"].numbers, interval * np.arange(4))


def test_each_frame_of_an_enhanced_file_keeps_its_own_rescale(tmp_path, read):
    def describe(time, depth):
        rescale = item(RescaleSlope=depth + 1, RescaleIntercept=0)
        return {"PixelValueTransformationSequence": [rescale]} | position(depth)

    dataset = read(write_enhanced(tmp_path / "a", describe, [(0, 2), (0, 0), (0, 1)]))
    assert_array_equal(dataset.pixels, VOLUMES[0] * np.arange(1, 4)[:, None, None])


def test_echoes_are_channels(tmp_path, read):
    declared = dimensions("InStackPositionNumber", "EffectiveEchoTime")
    path = write_enhanced(tmp_path / "a", by_dimension_indices, DimensionIndexSequence=declared)
    assert_array_equal(read(path).pixels, VOLUMES.transpose(1, 2, 3, 0))


def test_an_enhanced_file_that_lacks_a_frame_says_so(tmp_path, read, refusal):
    path = write_enhanced(tmp_path / "a", by_indices, [divmod(number, 3) for number in range(11)])
    assert "do not fill a grid" in refusal(path)
    assert_array_equal(read(path, plain=True).pixels, VOLUMES.reshape(12, 12, 16)[:11])


def test_uneven_frame_times_become_the_time_column(tmp_path, read):
    dataset = read(write(tmp_path / "a", IMAGES[:3], FrameTimeVector=[0, 40, 60]))
    assert_allclose(dataset.file_columns["time"].numbers, [0, 0.04, 0.1])


def write_series(root, names, series, numbers):
    for name, image, series_id, number in zip(names, IMAGES, series, numbers, strict=True):
        (root / name).parent.mkdir(exist_ok=True)
        write(root / name, image[None], SeriesInstanceUID=f"1.2.987.{series_id}", SeriesNumber=number)
    return root


@pytest.mark.parametrize(
    ("numbers", "names"), [([7, 3] * 3, "333777"), ([1] * 6, "111222"), ([None] * 6, "111222")]
)
def test_several_series_in_a_folder_get_a_column_and_a_note(numbers, names, tmp_path):
    result = analyze(write_series(tmp_path, "abcdef", [1, 2] * 3, numbers))
    assert "".join(result.columns["series"]) == names
    (note,) = (note for note in result.notes if "2 DICOM series" in note)
    assert "987" not in note
    assert len(analyze(tmp_path, where=(note.removesuffix(".").split()[-1],)).files) == 3


@pytest.mark.parametrize(
    ("names", "series", "has_column"),
    [
        ("abcdef", [1] * 6, False),
        ("abcdef", range(6), False),
        (["a/1", "a/2", "a/3", "b/1", "b/2", "b/3"], [1, 1, 1, 2, 2, 2], True),
    ],
)
def test_there_is_no_note_unless_a_folder_mixes_series(names, series, has_column, tmp_path, read):
    dataset = read(write_series(tmp_path, names, series, [1] * 6))
    assert ("series" in dataset.file_columns) == has_column
    assert not any("series" in note for note in dataset.notes)
