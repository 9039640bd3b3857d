"""Tests of the rebuilt, residual and prepared images, and of the cleaned copy."""

import csv
import json
import tracemalloc
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from engine.analysis.options import View
from engine.export.bundle import export_all
from engine.pipeline import analyse
from engine.settings import Settings
from main import main

ALL = ("--write", "rebuilt", "--write", "residual", "--write", "prepared")


@pytest.fixture
def write(tmp_path, capsys):
    def write(source, *options, status=0):
        command = ["analyze", source, "--out", tmp_path / "out", "--figures", "none", "--force", *options]
        assert main(list(map(str, command))) == status
        return capsys.readouterr().err

    return write


def reconstruct_by_svd(values, k):
    flat = values.reshape(len(values), -1).astype(float)
    left, strengths, right = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    return (left[:, :k] * strengths[:k] @ right[:k] + flat.mean(axis=0)).reshape(values.shape)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "i4"])
def test_a_stack_comes_back_in_its_own_units_and_type(write, tmp_path, dtype):
    stack = (np.random.default_rng(0).random((9, 6, 7)) ** 3 * (255 if dtype == "u1" else 3000)).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack")
    write(tmp_path / "a.tif", "-k", 3, *ALL)
    rebuilt, residual, prepared = (tifffile.imread(tmp_path / f"out/{kind}.tif") for kind in ALL[1::2])
    expected, limits = reconstruct_by_svd(stack, 3), (np.finfo if dtype == "f4" else np.iinfo)(dtype)
    assert (rebuilt.dtype, residual.dtype, prepared.dtype) == (dtype, "f4", dtype) and expected.min() < 0
    np.testing.assert_allclose(
        rebuilt, expected.clip(limits.min, limits.max), atol=1e-3 if dtype == "f4" else 0.5001
    )
    np.testing.assert_allclose(residual, stack - expected, atol=1e-3)
    np.testing.assert_array_equal(prepared, stack)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_hyperstack_keeps_its_axes_and_calibration(write, tmp_path, kind):
    stack = np.random.default_rng(0).integers(0, 4000, (8, 3, 2, 12, 16), np.uint16)
    own = {
        "imagej": {"finterval": 0.25, "unit": "um", "spacing": 2},
        "ome": {
            "TimeIncrement": 0.25,
            "PhysicalSizeX": 0.5,
            "PhysicalSizeZ": 2000,
            "PhysicalSizeZUnit": "nm",
        },
    }[kind]
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        stack,
        **{kind: True},
        resolution=(2, 2),
        metadata={"axes": "TZCYX", **own},
    )

    def written(*options):
        notes = write(path, "--write", "prepared", *options)
        with tifffile.TiffFile(tmp_path / "out/prepared.tif") as file:
            return (
                file.asarray(),
                file.series[0].axes,
                file.imagej_metadata,
                file.pages.first.resolution,
                notes,
            )

    values, axes, about, resolution, notes = written()
    assert (
        np.array_equal(values, stack) and (axes, resolution) == ("TZCYX", (2, 2)) and "written" not in notes
    )
    assert (about["finterval"], about["unit"], round(about["spacing"], 9)) == (0.25, "um", 2)
    values, axes, about, resolution, notes = written("--size", "8x6", "--every", 2, "--slice", "C=1")
    assert (values.shape, axes, resolution, about["finterval"]) == ((4, 3, 6, 8), "TZYX", (1, 1), 0.5)
    assert "written at the working size, 8x6" in notes
    _, _, about, _, notes = written("--exclude", "a.tif#3")
    assert "finterval" not in about and "Some frames are left out" in notes
    write(path, "--write", "prepared", "--sample-axis", "Z")
    with tifffile.TiffFile(tmp_path / "out/prepared.tif") as file:
        assert file.imagej_metadata["finterval"] == 0.25


def test_a_tables_rows_keep_their_names(write, tmp_path):
    (tmp_path / "t.csv").write_text("id,a,b\ns0,1.5,2\ns1,3.5,1\ns2,0.5,7\n")
    write(tmp_path / "t.csv", "--write", "rebuilt")
    lines = (tmp_path / "out/rebuilt.csv").read_text("utf-8-sig").split()
    assert [line.split(",")[-1] for line in lines] == ["id", "s0", "s1", "s2"]


def test_a_folder_comes_back_as_a_folder_and_no_two_names_collide(write, write_set, tmp_path):
    folder = write_set(tmp_path / "set", "ab", 3, (12, 10, 3))
    Image.open(folder / "a/1.png").rotate(9).save(folder / "a/0.bmp")
    write(folder, "-k", 2, "--normalize", "--region", "1,1,8,9", *ALL)
    names = ["a/0 (2).png", "a/0.png", "a/1.png", "a/2.png", "b/0.png", "b/1.png", "b/2.png"]
    assert files_in(tmp_path / "out/rebuilt") == names
    rebuilt, residual = (
        np.array(Image.open(tmp_path / "out/rebuilt/b/1.png")),
        np.moveaxis(tifffile.imread(tmp_path / "out/residual/b/1.tif"), 0, 2),
    )
    expected = (np.array(Image.open(folder / "b/1.png")) - residual).clip(0, 255)
    np.testing.assert_allclose(rebuilt[1:10, 1:9], expected[1:10, 1:9], atol=0.51)
    assert np.isnan(residual[0]).all() and not rebuilt[0].any()
    assert np.nanstd(tifffile.imread(tmp_path / "out/prepared/b/1.tif")) == pytest.approx(1)


def test_a_scaled_table_comes_back_in_its_own_units(write, tmp_path):
    values = np.random.default_rng(0).normal((5, 300, 1), (1, 40, 0.1), (12, 3))
    np.savetxt(tmp_path / "t.csv", values, delimiter=",", header="a,b,c", comments="")
    write(tmp_path / "t.csv", "--scale", "-k", 2, *ALL)
    deviations = values.std(axis=0, ddof=1)
    expected = reconstruct_by_svd(values / deviations, 2) * deviations
    for kind, numbers in {
        "rebuilt": expected,
        "residual": values - expected,
        "prepared": (values - values.mean(axis=0)) / deviations,
    }.items():
        header, *rows = csv.reader((tmp_path / f"out/{kind}.csv").read_text("utf-8-sig").splitlines())
        assert header == ["file", "class", "a", "b", "c"]
        np.testing.assert_allclose(np.array([row[2:] for row in rows], float), numbers, atol=1e-6)


def test_writing_a_stack_takes_little_memory(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(0, 255, (30_000, 24, 24), np.uint8))
    analysis = analyse(Settings(str(tmp_path / "a.npy"), k=3, linkage="none"))
    tracemalloc.start()
    export_all(analysis, View(), tmp_path / "out", None, tables=False, write=["residual"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6 < 69e6 < (tmp_path / "out/residual.tif").stat().st_size


@pytest.mark.parametrize("zipped", [False, True])
def test_the_cleaned_copy_has_the_edits_and_the_source_is_untouched(write, write_set, tmp_path, zipped):
    source = folder = tmp_path / "set"
    for seed, split in enumerate(("train", "test")):
        write_set(folder / split, "ab", 3, seed=seed)
    before = {name: (folder / name).read_bytes() for name in files_in(folder)}
    if zipped:
        with zipfile.ZipFile(source := tmp_path / "set.zip", "w") as archive:
            for name, content in before.items():
                archive.writestr(name, content)
    edits = {"train/a/0.png": "b", "test/a/1.png": "../CON", "test/a/2.png": "", "test/b/0.png": "A"}
    (tmp_path / "e.json").write_text(json.dumps({"class_edits": edits, "exclude": ["train/a/1.png"]}))
    write(source, "--edits", tmp_path / "e.json", "--write", "cleaned")
    cleaned = tmp_path / "out/cleaned"
    images = [name for name in files_in(cleaned) if name != "metadata.csv"]
    assert images == [
        *(
            "test/2.png",
            "test/A (2)/0.png",
            "test/_._CON/1.png",
            "test/a/0.png",
            "test/b/1.png",
            "test/b/2.png",
        ),
        *("train/a/2.png", "train/b/0 (2).png", "train/b/0.png", "train/b/1.png", "train/b/2.png"),
    ]
    assert sorted((cleaned / name).read_bytes() for name in images) == sorted(
        content for name, content in before.items() if name != "train/a/1.png"
    )
    assert before == {name: (folder / name).read_bytes() for name in files_in(folder)}


def test_written_folders_are_replaced_but_the_users_files_in_them_stay(write, write_set, tmp_path):
    folder, out = write_set(tmp_path / "set"), tmp_path / "out"
    both = "--write", "rebuilt", "--write", "cleaned"
    write(folder, *both)
    write(folder, *both, "--limit", 2)
    assert len(list(out.glob("cleaned/*/*.png"))) == len(files_in(out / "rebuilt")) == 6
    assert "never overwritten" in write(out / "cleaned", "--write", "cleaned", status=1)
    write(out / "rebuilt")
    assert (out / "rebuilt").exists()
    write(folder)
    assert (out / "cleaned").exists() and not (out / "rebuilt").exists()
    (out / "cleaned/a/mine.txt").write_text("notes")
    assert "cleaned/a/mine.txt" in write(folder, "--write", "cleaned")
    assert (out / "cleaned/a/mine.txt").read_text() == "notes"


def test_an_impossible_export_is_refused_before_anything_is_written(write, write_set, tmp_path, network):
    assert "--write prepared" in write("example:cells", "--write", "cleaned", status=1)
    assert "cannot be turned back" in write(
        "example:hands", "--limit", 1, "--features", "network", *ALL, status=1
    )
    assert not (tmp_path / "out").exists()
    assert "inside the source" in write(write_set(tmp_path), "--write", "rebuilt", status=1)
