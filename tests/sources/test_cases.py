"""The shared cases give their stated values, and the real data sets open as they were meant."""

import numpy as np
import pytest

from engine import analyze

CASES = [
    ("masks_beside", {}, 12, 2, 3.03315),
    ("mvtec", {}, 18, 3, 2.15998),
    ("roboflow", {}, 24, 3, 1.93506),
    ("ham10000", {"class_column": "dx"}, 24, 3, 1.87955),
    ("celeba_attributes", {"class_column": "Bald"}, 12, 2, 2.22349),
    ("excel_labels", {}, 12, 2, 3.103),
    ("covariates_only", {}, 30, 0, 2.58499),
    ("hyperstack/cells.tif", {}, 10, 0, 2.14271),
    ("imagej_lut", {}, 12, 2, 2.82445),
    ("nan_border", {}, 12, 0, 2.87623),
    ("two_channels/cells.npy", {}, 12, 0, 0.0249436),
    ("fer2013/fer.csv", {}, 12, 3, 19.9413),
    ("mixed_units/birds.csv", {"scale": True}, 30, 3, 2.62642),
    ("missing_values/scores.csv", {}, 19, 0, 1084.45),
    ("samples_in_columns/counts.csv", {"transpose": True}, 6, 2, 2.40667e6),
    ("korean_table/pets.csv", {}, 6, 3, 899.891),
]


@pytest.mark.parametrize(
    ("source", "settings", "count", "classes", "first"), CASES, ids=[case[0] for case in CASES]
)
def test_a_case_gives_its_value(data, source, settings, count, classes, first):
    if not (path := data.parent / "cases" / source).exists():
        pytest.skip("there is no folder of cases beside the public test data")
    found = analyze(path, **settings)
    assert (len(found.files), len(set(found.classes) - {""})) == (count, classes)
    assert found.eigenvalues[0] == pytest.approx(first, rel=5e-6)


def test_the_otoliths_keep_their_whole_pictures_and_have_their_lengths(data):
    whole, cropped = (analyze(data / "otoliths", size="64x51", **fit) for fit in ({}, {"fit": "crop"}))
    assert np.isfinite(whole.columns["length_cm"]).all() and set(whole.classes) == {"IC", "NO", "SC"}
    following = [abs(np.corrcoef(one.scores[:, 0], one.columns["height"])[0, 1]) for one in (whole, cropped)]
    assert following[0] < 0.74 < 0.9 < following[1]
    assert [any("PC1 follows the files'" in note for note in one.notes) for one in (whole, cropped)] == [
        False,
        True,
    ]


def test_the_recordings(data):
    assert analyze(data / "calcium/zebrafish.ome.tif").analysis.dataset.pixels.shape == (20, 76, 87, 2)
    mouse = analyze(data / "calcium/mouse.tif")
    assert not any(mouse.classes) and np.isfinite(mouse.columns["corridorPosition"]).all()
