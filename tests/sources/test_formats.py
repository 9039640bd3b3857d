"""Each format gives the same values as its reference library, on that library's test files if it has any."""

import gzip
import io
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import av
import h5py
import imagecodecs
import nibabel
import numpy as np
import openpyxl
import pydicom
import pytest
import scipy.io
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from engine import analyze
from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project
from engine.core.dataset import full_scale
from engine.errors import SeveralArraysError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.reading import read_like

STACK = np.random.default_rng(0).integers(0, 4000, (5, 16, 24), np.uint16)


def library_test_file(module, path):
    if not (file := Path(module.__file__).parent / path).exists():
        pytest.skip(f"this build of {module.__name__} has no test data")
    return file


def read_as_stored(path, shape, **settings):
    """Read one file's samples in the units in which they are stored."""
    dataset = read_like(str(path), shape, (), Settings(**settings))
    assert not dataset.skipped
    return dataset.pixels


def write_video(path, frames, codec, pixels="yuv420p"):
    with av.open(str(path), "w") as file:
        track = file.add_stream(codec, 10)
        track.codec_context.height, track.codec_context.width = frames.shape[1:3]
        track.codec_context.pix_fmt = pixels
        for frame in frames:
            file.mux(track.encode(av.VideoFrame.from_ndarray(frame, "rgb24" if frame.ndim == 3 else pixels)))
        file.mux(track.encode())
    return path


@pytest.mark.parametrize(
    ("extension", "codec"), [("mp4", "libx264"), ("mov", "mpeg4"), ("avi", "mpeg4"), ("mkv", "ffv1")]
)
def test_video_frames_match_pyav(extension, codec, tmp_path, read):
    frames = np.random.default_rng(0).integers(0, 256, (9, 32, 48, 3), np.uint8)
    path = write_video(tmp_path / f"a.{extension}", frames, codec)
    with av.open(str(path)) as file:
        expected = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
    assert_array_equal(read(path).pixels, expected, strict=True)
    thinned = read(path, every=4, slice="C=1")
    assert_array_equal(thinned.pixels, expected[::4, ..., 1])
    assert_allclose(thinned.file_columns["time"].numbers, [0, 0.4, 0.8])


def test_16_bit_grey_video_keeps_its_depth(tmp_path, read):
    assert_array_equal(
        read(write_video(tmp_path / "a.mkv", STACK, "ffv1", "gray16le")).pixels, STACK, strict=True
    )


def test_a_video_among_photographs_is_left_out_unless_it_is_kept(folder, read):
    root = folder("a.png", "b.png")
    write_video(root / "clip.mkv", STACK, "ffv1", "gray16le")
    assert read(root).skipped == (("clip.mkv", "left out: a video among pictures"),)
    assert len(read(root, keep="clip.mkv").files) == 7


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, compression="gzip")


CONTAINERS = {
    "a.npz": lambda path, **arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, **arrays: np.savez_compressed(path, **arrays),
    "a.h5": write_hdf5,
    "a.mat": lambda path, **arrays: scipy.io.savemat(path, arrays, do_compression=True),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_only_array_of_samples_is_taken_or_the_choice_is_listed(name, tmp_path, read, refusal):
    stack = np.moveaxis(STACK, 0, 2) if name == "a.mat" else STACK
    CONTAINERS[name](
        path := tmp_path / name, images=stack, labels=np.array([1, 2, 1, 2, 2]), dose=np.arange(5) / 2
    )
    result = analyze(path)
    assert_array_equal(result.analysis.dataset.pixels, STACK, strict=True)
    assert result.classes == list("12122") and result.columns["dose"][-1] == 2
    assert_array_equal(read(path, every=2).pixels, STACK[::2])
    CONTAINERS[name](path, raw=stack, smooth=stack // 2)
    with pytest.raises(SeveralArraysError, match=r"raw \(.*smooth \("):
        read(path)
    assert_array_equal(read(path, array="smooth").pixels, STACK // 2)
    assert "'raw', 'smooth'" in refusal(path, array="other")
    path.write_bytes(path.read_bytes()[:-300])
    assert "cut short" in refusal(path, array="smooth")


def test_hdf5_axis_names_and_fill_value_are_used(tmp_path):
    values = np.moveaxis(STACK, 0, 2).copy()
    values[0, :3, 2] = 65535
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/movie"] = values
        file["run/movie"].attrs.update({"axes": "yxt", "_FillValue": 65535})
        file["elsewhere"] = h5py.ExternalLink("other.h5", "/data")
    result, kept = analyze(tmp_path / "a.h5"), STACK.reshape(5, -1)[:, 3:]
    assert result.analysis.model.spectrum.total == pytest.approx(
        (kept / 65535).var(axis=0, ddof=1).sum(), 1e-6
    )
    assert result.analysis.unit == 65535


@pytest.mark.parametrize(
    "name", ["test3dmatrix_7.4_GLNX86.mat", "test3dmatrix_6.1_SOL2.mat", "testmatrix_4.2c_SOL2.mat"]
)
def test_files_written_by_matlab_match_scipy(name, read):
    path = library_test_file(scipy.io, f"matlab/tests/data/{name}")
    expected = scipy.io.loadmat(path)[name.partition("_")[0]]
    assert_array_equal(read(path).pixels, np.moveaxis(expected, 2, 0) if expected.ndim == 3 else expected)


def test_matlab_version_7_3_has_its_axes_reversed(tmp_path, read):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["movie"] = np.moveaxis(STACK, 0, 2).T
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_array_equal(read(tmp_path / "a.mat").pixels, STACK)


def test_a_real_hdf5_file_matches_h5py(read):
    path = library_test_file(nibabel, "tests/data/minc2_1_scale.mnc")
    with h5py.File(path) as file:
        assert_array_equal(read(path).pixels, file["minc-2.0/image/0/image"][...])


def test_a_real_npz_file_matches_numpy(read):
    path = library_test_file(scipy, "linalg/tests/data/carex_6_data.npz")
    with np.load(path) as file:
        assert_array_equal(read(path, array="A").pixels, file["A"])


@pytest.mark.parametrize(
    "name", ["arange.fits", "scale.fits", "test0.fits", "o4sp040b0_raw.fits", "comp.fits"]
)
def test_real_fits_files_match_astropy(name):
    path = library_test_file(fits, f"tests/data/{name}")
    with warnings.catch_warnings(action="ignore"), fits.open(path, memmap=False) as units:
        images = [
            unit.data
            for unit in units
            if unit.is_image and unit.data is not None and unit.name not in ("ERR", "DQ")
        ]
    expected = images[0] if images[0].ndim == 3 else np.array(images)
    assert_array_equal(read_as_stored(path, expected.shape[1:]), expected)


def test_blank_fits_pixels_count_as_missing(tmp_path):
    for number, image in enumerate(STACK.astype(np.int16)):
        image[0, 0] = -1 if number == 2 else 7
        fits.PrimaryHDU(image, fits.Header({"BLANK": -1})).writeto(tmp_path / f"{number}.fits")
    result = analyze(tmp_path).analysis
    assert result.inputs.active_size == 16 * 24 - 1
    assert result.model.spectrum.total == pytest.approx(STACK.reshape(5, -1)[:, 1:].var(axis=0, ddof=1).sum())


@pytest.mark.parametrize(
    "name", ["anatomical.nii", "functional.nii", "example4d.nii.gz", "example_nifti2.nii.gz"]
)
def test_real_nifti_files_match_nibabel(name, read):
    path = library_test_file(nibabel, f"tests/data/{name}")
    expected = nibabel.as_closest_canonical(nibabel.load(path)).get_fdata()
    expected = expected.transpose(2, 1, 0) if expected.ndim == 3 else expected.transpose(3, 1, 0, 2)
    assert_allclose(read(path).pixels, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    """CT_small MR_small MR_small_bigendian MR_small_implicit MR_small_RLE MR_small_jp2klossless image_dfl
    rtdose SC_rgb_rle_2frame examples_ybr_color examples_palette""".split(),  # noqa: SIM905
)
def test_real_dicom_files_match_pydicom(name):
    with warnings.catch_warnings(action="ignore"):
        tags = pydicom.dcmread(path := library_test_file(pydicom, f"data/test_files/{name}.dcm"))
        rule = pydicom.pixels.apply_color_lut if "palette" in name else pydicom.pixels.apply_modality_lut
        expected = rule(tags.pixel_array, tags) * float(tags.get("DoseGridScaling", 1))
        expected = expected if tags.get("NumberOfFrames", 1) > 1 else expected[None]
        assert_allclose(read_as_stored(path, expected.shape[1:], size="native"), expected)


def test_jpeg_ls_dicom_matches_the_uncompressed_file():
    plain, packed = (
        library_test_file(pydicom, f"data/test_files/MR_small{end}.dcm") for end in ("", "_jpeg_ls_lossless")
    )
    assert_array_equal(read_as_stored(packed, (64, 64)), read_as_stored(plain, (64, 64)), strict=True)


def test_a_dicom_series_is_in_order_and_rescaled_and_names_no_patient(tmp_path, read):
    tags = pydicom.dcmread(library_test_file(pydicom, "data/test_files/CT_small.dcm"))
    for index, name in enumerate(["IM9", "IM2", "IM7", "IM1", "IM5"]):
        tags.set_pixel_data(STACK[index], "MONOCHROME2", 16, generate_instance_uid=False)
        tags.ImagePositionPatient, tags.InstanceNumber = [0, 0, -5 + 2.5 * index], 9 - index
        tags.RescaleSlope, tags.RescaleIntercept = index + 1, -1024
        tags.save_as(tmp_path / name)
    dataset = read(tmp_path)
    assert_array_equal(dataset.pixels, STACK * np.arange(1, 6)[:, None, None] - 1024)
    assert set(dataset.file_columns) == {"width", "height", "format"}


@pytest.mark.parametrize(("extension", "bits"), [("jp2", 8), ("j2k", 16), ("jp2", 12)])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_jpeg_2000_keeps_its_bit_depth(extension, bits, channels, tmp_path, read):
    images = np.random.default_rng(0).integers(
        0, 2**bits, (3, 32, 40, *channels), np.uint8 if bits == 8 else np.uint16
    )
    for number, image in enumerate(images):
        data = imagecodecs.jpeg2k_encode(image, codecformat=extension, bitspersample=bits, reversible=True)
        (tmp_path / f"{number}.{extension}").write_bytes(data)
    pixels = read(tmp_path).pixels
    assert_allclose(pixels / full_scale(pixels.dtype), images / (2**bits - 1), atol=1e-5)


def test_a_real_jpeg_2000_codestream_agrees_with_pillow(tmp_path):
    tags = pydicom.dcmread(library_test_file(pydicom, "data/test_files/examples_jpeg2k.dcm"))
    (path := tmp_path / "a.j2k").write_bytes(pydicom.encaps.get_frame(tags.PixelData, 0, number_of_frames=1))
    with Image.open(path) as image:
        assert_array_equal(read_as_stored(path, (image.height, image.width, 3))[0], np.asarray(image))


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
@pytest.mark.parametrize("between", [b"", b"\n"])
def test_every_image_of_a_netpbm_file_is_read(mode, between, tmp_path, colours, read):
    images, parts = [Image.fromarray(image).convert(mode) for image in colours], []
    for image in images:
        image.save(file := io.BytesIO(), "PPM")
        parts.append(file.getvalue())
    (tmp_path / "a.pnm").write_bytes(between.join(parts))
    assert_array_equal(
        read(tmp_path / "a.pnm").pixels,
        [np.asarray(image.convert(mode.replace("1", "L"))) for image in images],
    )


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_table_in_an_xlsx_file_is_found(tmp_path, read):
    rows = [
        ["Birds, 2024"],
        [],
        ["species", "bill", "mass"],
        ["", "mm", "kg"],
        ["a", 1.234, 2],
        ["b", 3, "4,5"],
        ["a", 5, 6],
    ]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Measured by the class"]], birds=rows)
    dataset = read(path)
    assert dataset.pixels.tolist() == [
        [1.234, 2],
        [3, 4.5],
        [5, 6],
    ] and dataset.labels.classes.texts() == list("aba")
    write_workbook(path, first=rows, second=[["x", "y"], [1, 2], [3, 5]])
    with pytest.raises(SeveralArraysError):
        read(path)
    assert read(path, array="second").feature_names == ("x", "y")


def test_a_zip_gives_the_same_result_as_its_folder_without_unpacking(tmp_path, write_set):
    folder = write_set(tmp_path / "set", ("café", "b"))
    (folder / "about.csv").write_text("file,age\n" + "".join(f"b/{n}.png,{n}\n" for n in range(6)))
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*"), reverse=True):
            archive.write(file, file.relative_to(tmp_path))
        archive.writestr("__MACOSX/set/b/._0.png", b"junk")
        Image.fromarray(np.asarray(Image.open(folder / "b/0.png")) > 100).save(tmp_path / "mask.png")
        archive.write(tmp_path / "mask.png", "set/b/0_mask.png")
    before, packed, plain = set(tmp_path.rglob("*")), analyze(path), analyze(folder)
    assert set(tmp_path.rglob("*")) == before and packed.files == [f"set/{file}" for file in plain.files]
    assert packed.classes == plain.classes and np.array_equal(packed.scores, plain.scores)
    assert_array_equal(packed.columns["age"], plain.columns["age"])
    packed.save(tmp_path / "a.eigenlens")
    assert analyze(tmp_path / "a.eigenlens").analysis.has_originals


def huge_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (3, 40_000, 40_000), "u1", chunks=(1, 100, 100))


def huge_nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000, 30_000, 4))
    header["vox_offset"] = 352
    path.write_bytes(gzip.compress(header.binaryblock + bytes(100)))


def many_frames(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (limits.MAX_SAMPLES + 1, 9, 9), "u1", chunks=(1, 9, 9))


@pytest.mark.parametrize("write", [huge_hdf5, huge_nifti, many_frames])
def test_a_limit_is_checked_from_the_header(write, tmp_path, refusal):
    write(tmp_path / "a")
    assert "limit" in refusal(tmp_path / "a")


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch, refusal):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    scipy.io.savemat(tmp_path / "a.mat", {"a": STACK})
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.png", bytes(2000))
    for path in (
        tmp_path / "a.mat",
        tmp_path / "a.zip",
        write_workbook(tmp_path / "a.xlsx", a=[[1, 2], [3, 4]]),
    ):
        assert "limit" in refusal(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
@pytest.mark.parametrize("name", ["packed.npz", "a.h5", "a.nii.gz", "a.fits"])
def test_reading_needs_little_more_memory_than_the_pixels(name, tmp_path):
    stack = np.zeros((1200, 250, 250), np.int16)
    if name in CONTAINERS:
        CONTAINERS[name](tmp_path / name, a=stack)
    elif name == "a.fits":
        fits.writeto(tmp_path / name, stack)
    else:
        nibabel.save(nibabel.Nifti1Image(stack.T, np.eye(4)), tmp_path / name)
    script = """
import re, sys, h5py, nibabel, astropy.io.fits
from engine.settings import Settings
from engine.sources.reading import read_source
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
print(read_source(Settings(sys.argv[1])).pixels.nbytes, peak() - before)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / name], capture_output=True, text=True, check=True
    )
    size, grown = map(int, done.stdout.split())
    assert size == stack.nbytes and grown < 1.6 * size


@pytest.mark.parametrize("extension", ["nii.gz", "fits", "fits.gz"])
def test_measurements_in_several_types_keep_their_own_values(extension, tmp_path, read):
    for number, (image, kind) in enumerate(zip(STACK, ["i2", "f4", "u2", "i2", "i4"], strict=True)):
        if extension == "nii.gz":
            nibabel.save(
                nibabel.Nifti1Image(image.T.astype(kind), np.eye(4)), tmp_path / f"{number}.{extension}"
            )
        else:
            fits.writeto(tmp_path / f"{number}.{extension}", image.astype(kind))
    dataset = read(tmp_path)
    assert np.array_equal(dataset.pixels, STACK) and dataset.unit == 1


def test_a_damaged_gzipped_volume_is_not_analysed(tmp_path, refusal):
    packed = bytearray(gzip.compress(nibabel.Nifti1Image(STACK.T, np.eye(4)).to_bytes(), 0))
    packed[2000] ^= 255
    (tmp_path / "a.nii.gz").write_bytes(packed)
    assert "damaged or cut short" in refusal(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(("extension", "codec"), [("avi", "mpeg4"), ("mkv", "ffv1")])
def test_a_video_that_is_cut_short_says_so(extension, codec, tmp_path, read):
    path = write_video(
        tmp_path / f"a.{extension}",
        np.random.default_rng(0).integers(0, 256, (30, 64, 64, 3), np.uint8),
        codec,
    )
    assert not read(path).skipped
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert len(read(path).skipped) == 1


def test_packed_netcdf_values_and_one_hot_labels_are_decoded(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["sst"], file["Y"] = STACK, np.eye(3)[[2, 0, 0, 1, 2]]
        file["sst"].attrs.update({"scale_factor": 0.01, "add_offset": 270})
    result = analyze(tmp_path / "a.nc")
    assert_allclose(result.analysis.dataset.pixels, STACK * 0.01 + 270, 1e-6)
    assert result.classes == list("20012")


def test_labels_follow_a_transposed_array(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": STACK.reshape(5, -1).T * 1.0, "labels": [1, 1, 2, 2, 1]})
    assert analyze(tmp_path / "a.mat", transpose=True).classes == list("11221")


def test_each_npy_file_in_a_folder_is_one_image(tmp_path, colours, read):
    for number, image in enumerate(colours):
        np.save(tmp_path / f"{number}.npy", image.transpose(2, 0, 1) if number else image)
    assert_array_equal(read(tmp_path).pixels, colours)


@pytest.mark.parametrize("known", [("i2", "f4", "u2"), ("u2",), ("f4",)])
@pytest.mark.parametrize("new", ["i2", "f4", "u2"])
def test_a_new_measurement_is_projected_alike_in_any_type(known, new, tmp_path):
    values = np.random.default_rng(0).integers(0, 30_000, (6, 8, 8))
    for name in ("known", "new"):
        (tmp_path / name).mkdir()
    for index, image in enumerate(values):
        fits.writeto(tmp_path / f"known/{index}.fits", image.astype(known[index % len(known)]))
    fits.writeto(tmp_path / "new/0.fits", values[0].astype(new))
    result = analyze(tmp_path / "known", k=2)
    projected = project(result.analysis, str(tmp_path / "new"), calibrate(result.analysis))
    assert_allclose(projected.scores[0], result.scores[0, :2], rtol=1e-5)
