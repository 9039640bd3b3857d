"""A NIfTI file gives the same images in whatever orientation it is stored."""

from itertools import permutations, product

import nibabel
import numpy as np
import pytest
from numpy.testing import assert_array_equal

# The axes are right, anterior, superior and time.
VOLUMES = np.random.default_rng(0).integers(0, 4000, (7, 6, 5, 3), np.int16)
VOLUME = VOLUMES[..., 0]
ORIENTATIONS = [
    np.column_stack([order, signs])
    for order in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]


def write(path, values, orientation):
    nibabel.save(nibabel.Nifti1Image(values, np.diag([1, 2, 3, 1])).as_reoriented(orientation), path)
    return path


def test_every_orientation_of_a_volume_gives_the_same_slices(tmp_path, read):
    for number, orientation in enumerate(ORIENTATIONS):
        path = write(tmp_path / f"{number}.nii.gz", VOLUME, orientation)
        dataset = read(path)
        assert_array_equal(dataset.pixels, VOLUME.T, strict=True)
        assert any("RAS" in note for note in dataset.notes) == (number > 0)
        assert_array_equal(read(path, plain=True).pixels, np.asarray(nibabel.load(path).dataobj).T)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"slice": ("Z=1",)},
        {"slice": ("X=2",)},
        {"sample_axis": "Y"},
        {"sample_axis": "0", "slice": ("T=2",)},
    ],
)
def test_axis_options_refer_to_the_reoriented_axes(settings, tmp_path, read):
    expected = read(write(tmp_path / "a.nii", VOLUMES, ORIENTATIONS[0]), **settings).pixels
    for number, orientation in enumerate(ORIENTATIONS[1::3]):
        assert_array_equal(
            read(write(tmp_path / f"{number}.nii", VOLUMES, orientation), **settings).pixels, expected
        )


@pytest.mark.parametrize("axis", range(3))
def test_a_single_slice_is_one_image_in_any_plane(axis, tmp_path, read):
    plane = VOLUME.take([0], axis)
    for number, orientation in enumerate(ORIENTATIONS):
        write(tmp_path / f"{number}.nii", plane, orientation)
    assert_array_equal(read(tmp_path).pixels, [plane.squeeze().T] * len(ORIENTATIONS))


def test_two_dimensional_files_are_reoriented(tmp_path, read):
    plane = VOLUME[..., 0]
    nibabel.save(nibabel.Nifti1Image(plane, np.eye(4)), tmp_path / "a.nii")
    nibabel.save(nibabel.Nifti1Image(plane[::-1], np.diag([-1, 1, 1, 1])), tmp_path / "b.nii")
    nibabel.save(nibabel.Nifti1Image(plane.T, np.eye(4)[[1, 0, 2, 3]]), tmp_path / "c.nii")
    assert_array_equal(read(tmp_path).pixels, [plane.T] * 3)


def test_a_file_that_states_no_orientation_stays_as_stored(tmp_path, read):
    nibabel.save(nibabel.Nifti1Image(VOLUME, None), tmp_path / "a.nii")
    assert_array_equal(read(tmp_path / "a.nii").pixels, VOLUME.T)


def test_a_colour_volume_is_reoriented(tmp_path, read):
    colours = VOLUMES.astype(np.uint8)
    packed = colours.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0]
    path = write(tmp_path / "a.nii", packed, ORIENTATIONS[-1])
    assert_array_equal(read(path).pixels, colours.transpose(2, 1, 0, 3))
