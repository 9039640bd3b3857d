"""The pixel size of a written stack follows the axes in the order in which they were read."""

import nibabel
import numpy as np

from engine.export.calibration import read_calibration


def test_the_voxel_size_follows_a_reoriented_nifti_file(tmp_path):
    # The stored axes run up, right and forward, in steps of 5, 2 and 3 mm.
    affine = np.array([[0, 2, 0, 0], [0, 0, 3, 0], [5, 0, 0, 0], [0, 0, 0, 1.0]])
    image = nibabel.Nifti1Image(np.zeros((4, 5, 6), np.int16), affine)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, tmp_path / "head.nii")
    turned, stored = (read_calibration(tmp_path / "head.nii", plain) for plain in (False, True))
    assert (turned.pixel, turned.depth, stored.pixel, stored.depth) == ((2, 3), 5, (5, 2), 3)
