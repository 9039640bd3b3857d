"""The same images get the same scores, in whatever type the known and the new ones are stored."""

from itertools import product

import numpy as np
import pytest

from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.pipeline import run
from engine.settings import Settings

TYPES = ["uint16", "int16", "int32", "int64", "uint64", "float32", "float64"]


def project_first_four(tmp_path, known, new, as_files=False):
    np.save(tmp_path / "known.npy", known)
    np.save(source := tmp_path / "new.npy", new)
    if as_files:
        (source := tmp_path / "new").mkdir()
        for number, image in enumerate(new):
            np.save(source / f"{number}.npy", image)
    analysis = run(Settings(str(tmp_path / "known.npy"), k=3))
    projected = project(analysis, str(source), get_calibration(analysis))
    size = np.abs(analysis.scores).max()
    np.testing.assert_allclose(projected.scores / size, analysis.scores[:4] / size, atol=1e-5)
    return projected.dataset.notes


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize(("known_type", "new_type"), list(product(TYPES, TYPES)))
def test_dim_images_of_a_bright_set_keep_their_scores(tmp_path, known_type, new_type, as_files):
    counts = np.random.default_rng(0).integers(0, 4000, (12, 6, 5))
    counts[:4] //= 20  # The first four images fit into 8 bits.
    project_first_four(tmp_path, counts.astype(known_type), counts[:4].astype(new_type), as_files)


@pytest.mark.parametrize(
    ("known_type", "new_type"), [("uint8", one) for one in TYPES[1:]] + [("float32", "uint8")]
)
def test_8_bit_values_keep_their_scores_in_another_type(tmp_path, known_type, new_type):
    counts = np.random.default_rng(0).integers(0, 256, (12, 6, 5))
    project_first_four(tmp_path, counts.astype(known_type), counts[:4].astype(new_type))


def test_fractions_of_white_stay_fractions_and_a_note_says_so(tmp_path):
    known = np.random.default_rng(0).integers(0, 256, (12, 6, 5), np.uint8)
    for new in (known[:4] / 255, known[:4].astype(np.uint16) * 257):
        assert "divided by its own value of white" in project_first_four(tmp_path, known, new)[-1]
    assert not project_first_four(tmp_path, known, known[:4])
