"""The shared cases give their expected values, and the public data sets open correctly."""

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
def test_a_case_gives_the_expected_first_eigenvalue(data, source, settings, count, classes, first):
    if not (path := data.parent / "cases" / source).exists():
        pytest.skip("there is no folder of cases beside the public test data")
    found = analyze(path, **settings)
    assert (len(found.files), len(set(found.classes) - {""})) == (count, classes)
    assert found.eigenvalues[0] == pytest.approx(first, rel=5e-6)


SHARES = [
    ("ome_file_per_time", 6, 0, 88.418),
    ("imagej_inverted", 12, 0, 86.418),
    ("japanese_zip/pets.zip", 12, 2, 84.551),
    ("merged_cells/trees.xlsx", 18, 3, 46.135),
    ("dicom_white_is_zero", 12, 0, 85.051),
]


@pytest.mark.parametrize(("source", "count", "classes", "percent"), SHARES, ids=[case[0] for case in SHARES])
def test_a_case_gives_the_share_of_its_first_component(data, source, count, classes, percent):
    if not (path := data.parent / "cases" / source).exists():
        pytest.skip("there is no folder of cases beside the public test data")
    found = analyze(path)
    assert (len(found.files), len(set(found.classes) - {""})) == (count, classes)
    assert 100 * found.eigenvalues[0] / found.eigenvalues.sum() == pytest.approx(percent, abs=5e-4)


def test_otoliths_are_not_cropped_by_default_and_have_a_length_column(data):
    whole, cropped = (analyze(data / "otoliths", size="64x51", **fit) for fit in ({}, {"fit": "crop"}))
    assert np.isfinite(whole.columns["length_cm"]).all() and set(whole.classes) == {"IC", "NO", "SC"}
    following = [abs(np.corrcoef(one.scores[:, 0], one.columns["height"])[0, 1]) for one in (whole, cropped)]
    assert following[0] < 0.74 < 0.9 < following[1]
    assert [any("PC1 follows the files'" in note for note in one.notes) for one in (whole, cropped)] == [
        False,
        True,
    ]


def test_calcium_recordings_open_with_their_channels_and_columns(data):
    assert analyze(data / "calcium/zebrafish.ome.tif").analysis.dataset.pixels.shape == (20, 76, 87, 2)
    mouse = analyze(data / "calcium/mouse.tif")
    assert not any(mouse.classes) and np.isfinite(mouse.columns["corridorPosition"]).all()


def test_a_decimal_in_a_file_name_does_not_end_its_class(folder):
    doses = ["0.25mM", "0.5mM", "1.5mM", "2mM"]
    found = analyze(folder(*(f"{dose}_{n}.png" for dose in doses for n in range(3))))
    assert sorted(set(found.classes)) == doses


@pytest.mark.parametrize(
    ("header", "decimals"),
    [("NO,NO2,O3,CO", 0), ("ID (mm),a,b,c", 3), ("ID,OD,b,c", 3), ("400.1,402.3,404.4,406.6", 3)],
)
def test_measurements_with_titles_like_identifiers_are_features(header, decimals, tmp_path, read):
    values = np.random.default_rng(0).uniform(1, 30, (12, 4)).round(decimals)
    np.savetxt(tmp_path / "a.csv", values, "%g", ",", header=header, comments="")
    assert np.allclose(read(tmp_path / "a.csv").pixels, values)
