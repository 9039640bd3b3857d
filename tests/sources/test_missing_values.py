"""Missing values in images and tables, and how the rows and columns of a table are chosen."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.new_samples.transform import project
from engine.errors import InputError
from engine.pipeline.result import NoveltyCalibration

IMAGES = np.random.default_rng(0).random((10, 8, 9)).astype(np.float32)
TABLE = np.random.default_rng(1).normal(size=(30, 4)).round(3) * (1, 2, 3, 1000)


def variances(values):
    return PCA().fit(np.reshape(values, (len(values), -1)).astype(float)).explained_variance_[:3]


def write_table(path, rows, header="a,b,c,d"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
    return path


@pytest.mark.parametrize("no_data", [np.nan, np.inf, -9999])
def test_only_pixels_present_in_all_images_are_used_and_an_incomplete_image_is_left_out(no_data, tmp_path):
    images, valid = IMAGES.copy(), np.ones((8, 9), bool)
    images[:, 0], images[3, 4, 4], images[7, :5] = no_data, no_data, no_data
    valid[0] = valid[4, 4] = False
    (folder := tmp_path / "set").mkdir()
    for number, image in enumerate(images):
        tifffile.imwrite(folder / f"{number}.tif", image, extratags=[(42113, "s", 0, "-9999")])
    result = analyze(folder)
    assert_allclose(result.eigenvalues[:3], variances(np.delete(IMAGES, 7, 0)[:, valid]))
    assert "1 image" in result.notes[0] and "Of the 72 pixels, 10 have no value" in result.notes[1]
    valid[4, 4] = True
    assert_allclose(
        analyze(folder, exclude="3.tif").eigenvalues[:3], variances(np.delete(IMAGES, [3, 7], 0)[:, valid])
    )
    assert analyze(folder, keep="7.tif").analysis.inputs.active_size == 27

    result.save(tmp_path / "a.eigenlens")
    folder.rename(tmp_path / "moved away")
    alone = analyze(tmp_path / "a.eigenlens")
    assert_allclose(alone.reconstruct(2), result.reconstruct(2))
    new = project(
        alone.analysis, str(tmp_path / "moved away/3.tif"), NoveltyCalibration((1,), np.empty((0, 5)))
    )
    assert_allclose(new.scores[0], result.scores[3], atol=1e-9)


def test_scattered_missing_pixels_can_be_filled_in():
    images = IMAGES.copy()
    images.reshape(10, -1)[np.arange(72) % 10, np.arange(72)] = np.nan
    with pytest.raises(InputError, match="--missing mean"):
        analyze(images)
    filled = np.where(np.isnan(images), np.nanmean(images, axis=0), images)
    assert_allclose(analyze(images, missing="mean").eigenvalues[:3], variances(filled), 1e-6)


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "?", "#DIV/0!"])
def test_a_row_with_a_missing_value_is_left_out_or_filled(gap, tmp_path):
    rows = TABLE.tolist()
    rows[4][1] = gap
    result = analyze(path := write_table(tmp_path / "t.csv", rows))
    assert_allclose(result.eigenvalues[:3], variances(np.delete(TABLE, 4, 0)))
    assert result.analysis.dataset.skipped == (("t.csv#4", "left out: row 6 has no value under 'b'"),)
    assert result.files[4] == "t.csv#5"
    rows[4][1] = np.delete(TABLE[:, 1], 4).mean()
    assert_allclose(analyze(path, missing="mean").eigenvalues[:3], variances(rows))
    assert len(analyze(path, drop_column="b").files) == 30


def test_a_mostly_empty_column_does_not_remove_rows(tmp_path):
    rows = [[*row, n if n < 3 else ""] for n, row in enumerate(TABLE)]
    assert_allclose(
        analyze(write_table(tmp_path / "t.csv", rows, "a,b,c,d,e")).eigenvalues[:3], variances(TABLE)
    )


def test_scaling_gives_the_correlation_matrix_and_new_rows_the_same_scale(tmp_path):
    path = write_table(tmp_path / "t.csv", [[*row, 0.1] for row in TABLE], "a,b,c,d,same")
    result = analyze(path, scale=True, k=4)
    assert_allclose(result.eigenvalues, np.linalg.eigvalsh(np.corrcoef(TABLE.T))[::-1])
    assert_allclose(result.reconstruct(5)[:4], TABLE[5])
    result.save(tmp_path / "a.eigenlens")
    write_table(path, [[*row, 0.1] for row in TABLE[:2] + 1e-9], "a,b,c,d,same").rename(tmp_path / "new.csv")
    new = project(
        analyze(tmp_path / "a.eigenlens").analysis,
        str(tmp_path / "new.csv"),
        NoveltyCalibration((1,), np.empty((0, 5))),
    )
    assert_allclose(new.scores, result.scores[:2], atol=1e-7)


@pytest.mark.parametrize(
    ("title", "first"),
    [("run", 1), ("Patient no", None), ("SEQN", None), ("objid", None), ("sample_id", 500)],
)
def test_an_id_column_is_not_a_feature_unless_it_is_kept(title, first, tmp_path):
    numbers = [n * n + 40 if first is None else first + n for n in range(30)]
    path = write_table(
        tmp_path / "t.csv", [[*row, n] for row, n in zip(TABLE, numbers, strict=True)], f"a,b,c,d,{title}"
    )
    assert_allclose(analyze(path).eigenvalues[:3], variances(TABLE))
    assert analyze(path).columns[title].tolist() == numbers
    assert_allclose(analyze(path, keep=title).eigenvalues[:3], variances(np.c_[TABLE, numbers]))


@pytest.mark.parametrize("units", ["mm,mm,g,kg", "(m),[s],%,1", ",,°C,m/s"])
def test_a_row_of_units_is_not_a_sample(units, tmp_path):
    result = analyze(write_table(tmp_path / "t.csv", TABLE, f"a,b,c,d\n{units}"))
    assert_allclose(result.eigenvalues[:3], variances(TABLE))
    assert result.analysis.dataset.feature_names == tuple("abcd")


def test_a_numeric_class_column_is_not_a_feature(tmp_path):
    path = write_table(
        tmp_path / "t.csv", [[n % 3 * 10, *row] for n, row in enumerate(TABLE)], "dose,a,b,c,d"
    )
    result = analyze(path, class_column="dose")
    assert result.classes[:3] == ["0", "10", "20"]
    assert_allclose(result.eigenvalues[:3], variances(TABLE))


def test_transposing_names_the_samples_and_the_features(tmp_path):
    rows = [[f"G{n}", *row] for n, row in enumerate(TABLE)]
    path = write_table(tmp_path / "t.csv", rows, "gene,w,x,y,z\ncondition,cold,cold,hot,hot")
    result = analyze(path, transpose=True, drop_column="G0")
    assert_allclose(result.eigenvalues, variances(TABLE[1:].T))
    assert result.classes == ["cold", "cold", "hot", "hot"] and result.columns["name"] == list("wxyz")
    assert result.analysis.dataset.feature_names[0] == "G1"


@pytest.mark.parametrize(
    ("header", "values", "settings", "hint"),
    [
        ("name,a,b,c,d", TABLE, {}, "'d' holds over 99% of the variance"),
        ("name,a,b,c,d", TABLE, {"scale": True}, ""),
        ("name,a,b,c,d", TABLE / TABLE.std(axis=0) * (1, 1, 2, 3), {}, ""),
        ("gene_id,Sample1,Sample2,Sample3,Sample4", TABLE / TABLE.std(axis=0), {}, ""),
    ],
)
def test_hints_appear_only_when_they_apply(header, values, settings, hint, tmp_path):
    path = write_table(tmp_path / "t.csv", [[f"r{n}", *row] for n, row in enumerate(values)], header)
    hints = [note for note in analyze(path, **settings).notes if "Try --" in note]
    assert len(hints) == bool(hint) and hint in "".join(hints)


@pytest.mark.parametrize("cell", ["{}", '"{}"', '"[{}]"'])
def test_a_cell_can_hold_all_the_pixels_of_an_image(cell, tmp_path, read):
    images = np.random.default_rng(0).integers(0, 256, (6, 5, 5), np.uint8)
    between, usage = ", " if "[" in cell else " ", ["Training", "PublicTest", "PrivateTest"]
    rows = [
        [n % 2, cell.format(between.join(map(str, image.ravel()))), usage[n % 3]]
        for n, image in enumerate(images)
    ]
    dataset = read(write_table(tmp_path / "t.csv", rows, "mood,pixels,Usage"))
    assert np.array_equal(dataset.pixels, images) and dataset.labels.classes.texts() == list("010101")
    assert dataset.labels.columns["split"].texts() == ["train", "val", "test"] * 2


def test_a_first_row_with_a_missing_value_is_not_a_header(tmp_path, read):
    dataset = read(write_table(tmp_path / "t.csv", [["", 2, 4, 6], *TABLE]))
    assert dataset.feature_names == tuple("abcd") and [file for file, _ in dataset.skipped] == ["t.csv#0"]


def test_dead_pixels_do_not_spread_when_images_are_shrunk():
    random = np.random.default_rng(0)
    levels = random.random((6, 1, 1))
    images = np.where(random.random((6, 64, 64)) < 0.01, np.nan, levels)
    images[:, :, :16] = np.nan
    result = analyze(images, size="8x8").analysis
    assert result.inputs.active_size == 48
    assert_allclose(result.dataset.pixels[:, :, 2:], np.broadcast_to(levels, (6, 8, 6)), 1e-5)


def test_a_rounded_no_data_value_is_recognised(tmp_path):
    images = IMAGES.copy()
    images[:, 0] = np.finfo(np.float32).min
    tifffile.imwrite(tmp_path / "a.tif", images, extratags=[(42113, "s", 0, "-3.40282e+38", True)])
    assert_allclose(analyze(tmp_path / "a.tif").eigenvalues[:3], variances(IMAGES[:, 1:]))


@pytest.mark.parametrize("values", [IMAGES, TABLE], ids=["images", "table"])
def test_missing_values_of_a_new_sample_get_the_training_means(values, tmp_path):
    values = values.copy()
    values[2, 1] = np.nan
    np.save(tmp_path / "all.npy", values)
    np.save(tmp_path / "new.npy", values[2:4])
    result = analyze(tmp_path / "all.npy", missing="mean")
    assert_allclose(
        project(
            result.analysis, str(tmp_path / "new.npy"), NoveltyCalibration((1,), np.empty((0, 5)))
        ).scores,
        result.scores[2:4],
        atol=1e-6,
    )


@pytest.mark.parametrize(("header", "first"), [("a b c d", "a"), ("measured on Monday", "column 1")])
def test_files_from_numpy_savetxt_are_read(header, first, tmp_path, read):
    np.savetxt(tmp_path / "t.txt", TABLE, header=header)
    dataset = read(tmp_path / "t.txt")
    assert np.array_equal(dataset.pixels, TABLE) and dataset.feature_names[0] == first


@pytest.mark.parametrize(
    ("header", "footer"),
    [("a,b,c,d", "Source: our own survey"), ("TOA5,CR1000,123,Std,CPU:x,1\na,b,c,d\nV,V,mm,°C", "")],
)
def test_text_above_and_below_a_table_is_ignored(header, footer, tmp_path, read):
    dataset = read(write_table(tmp_path / "t.csv", [*TABLE, [footer]], header))
    assert np.array_equal(dataset.pixels, TABLE) and dataset.feature_names == tuple("abcd")


def test_unevenly_spaced_wavelengths_are_recognised_as_a_header(tmp_path, read):
    header = ",".join(f"{900 + n * 6 + n * n / 7:.1f}" for n in range(72))
    assert read(write_table(tmp_path / "t.csv", IMAGES.reshape(10, -1), header)).pixels.shape == (10, 72)


def test_a_transposed_table_drops_annotations_and_incomplete_features(tmp_path):
    rows = [[f"G{n}", n * n + 50, *row] for n, row in enumerate(TABLE)]
    rows[3][2] = "<NA>"
    result = analyze(write_table(tmp_path / "t.csv", rows, "Geneid,Length,w,x,y,z"), transpose=True)
    assert_allclose(result.eigenvalues, variances(np.delete(TABLE, 3, 0).T))
