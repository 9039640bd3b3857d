"""Exported labels override the source's classes, are found again, and never replace a user's file."""

import csv
import shutil
import struct
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from engine.errors import InputError
from engine.export.label_export import export_labels
from engine.pipeline import run
from engine.saved.opening import refit
from engine.settings import Settings
from engine.sources.metadata.discovery import choose_export_path


@pytest.fixture
def folder(tmp_path, write_set):
    return write_set(tmp_path / "set", each=4)


def edit_and_export(source, sample=1, **settings):
    """Set one sample's class to "new", and export the labels to the path that the window offers."""
    analysis = run(Settings(str(source), **settings))
    analysis = run(replace(analysis.settings, class_edits=((analysis.file(sample), "new"),)), analysis)
    path = choose_export_path(analysis.dataset)
    assert export_labels(analysis, path)
    return analysis, path


def open_analysis(source, **settings):
    return run(Settings(str(source), **settings))


def columns(analysis):
    return {name: column.texts() for name, column in analysis.columns.items()}


@pytest.mark.parametrize("name", ["metadata.csv", "labels.csv", "Labels.CSV", "labels.tsv"])
def test_the_users_metadata_table_and_its_columns_are_kept(folder, name):
    rows = [
        f"{kind}/{n}.png,{kind * 2},{'train' if n else 'test'},site{n}" for kind in "abc" for n in range(4)
    ]
    (folder / name).write_text(text := "\n".join(["file,class,split,site", *rows, "gone.png,x,test,y"]))
    analysis, _ = edit_and_export(folder)
    again = open_analysis(folder)
    assert again.classes.texts() == analysis.classes.texts() and again.classes.counts()["new"] == 1
    assert columns(again) == columns(analysis) and {"split", "site"} <= set(columns(again))
    assert (folder / name).read_text() == text


def test_a_two_column_labels_file_does_not_hide_the_metadata(folder):
    (folder / "labels.csv").write_text("file,class\na/0.png,x\nb/0.png,y\n")
    (folder / "metadata.csv").write_text("file,class,split\na/0.png,p,train\nb/0.png,q,test\n")
    analysis = open_analysis(folder)
    assert analysis.classes.counts() == {"x": 1, "y": 1} and analysis.split.counts() == {
        "train": 1,
        "test": 1,
    }


@pytest.mark.parametrize("rule", ["auto", "folder"])
@pytest.mark.parametrize("text", ["\ufefffile,class\r\na/0.png,x\r\nold.png,y\r\n", "notes,of mine\n1,2\n"])
def test_a_file_of_the_users_is_never_replaced(folder, text, rule):
    for path in (folder / "labels.csv", folder.parent / "elsewhere.csv"):
        path.write_bytes(text.encode())
        with pytest.raises(InputError, match="never overwritten"):
            export_labels(open_analysis(folder, labels=rule), path)
        assert path.read_bytes() == text.encode()


def test_an_export_with_the_users_own_column_is_read_but_not_replaced(folder):
    _, path = edit_and_export(folder)
    lines = path.read_text("utf-8-sig").splitlines()
    path.write_text("\n".join(f"{line},{'sex' if n == 0 else 'mf'[n % 2]}" for n, line in enumerate(lines)))
    analysis = open_analysis(folder)
    assert analysis.columns["sex"].counts() == {"f": 6, "m": 6}
    with pytest.raises(InputError, match="never overwritten"):
        export_labels(analysis, path)
    assert edit_and_export(folder, 2)[1] != path and open_analysis(folder).classes.counts()["new"] == 2
    assert "sex" in open_analysis(folder).columns


def test_another_sources_export_is_not_replaced(folder, write_set):
    _, path = edit_and_export(folder)
    with pytest.raises(InputError, match="never overwritten"):
        export_labels(open_analysis(write_set(folder.parent / "other", "xy", seed=1)), path)


def test_labels_follow_renamed_files_and_rows_of_missing_files_are_kept(folder):
    edit_and_export(folder)
    (folder / "a").rename(folder / "z")
    analysis = open_analysis(folder, size="5x5")
    assert analysis.classes.text_at(analysis.files().index("z/1.png")) == "new"
    (folder / "z/1.png").rename(folder.parent / "away.png")
    edit_and_export(folder, 0)
    (folder.parent / "away.png").rename(folder / "b/back.png")
    analysis = open_analysis(folder)
    assert analysis.classes.text_at(analysis.files().index("b/back.png")) == "new"


def test_the_edited_class_of_a_missing_sample_is_exported_too(folder):
    analysis = open_analysis(folder, class_edits=(("a/1.png", "new"),))
    (folder / "a/1.png").rename(folder.parent / "away.png")
    export_labels(refit(analysis, {}), folder / "labels.csv")
    (folder.parent / "away.png").rename(folder / "a/7.png")
    assert open_analysis(folder).classes.texts()[:4] == ["a", "a", "a", "new"]


def test_labels_of_a_table_are_found_again_and_follow_its_rows(tmp_path):
    rows = [f"{n},{n * n % 7},{'ab'[n % 2]},{'NS'[n // 4]}" for n in range(1, 8)]
    for name in ("t.csv", "u.csv"):
        (tmp_path / name).write_text("\n".join(["x,y,class,site", *(f"0.{row}" for row in rows)]))
    edit_and_export(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text("\n".join(["x,y,class,site", "9,9,c,N", *(f"0.{row}" for row in rows)]))
    analysis = open_analysis(tmp_path / "t.csv")
    assert analysis.classes.texts()[:4] == ["c", "b", "new", "b"] and "site" in analysis.columns
    assert "new" not in open_analysis(tmp_path / "u.csv").classes.names


@pytest.mark.parametrize("whole", [True, False])
def test_labels_of_an_idx_set_are_found_again(tmp_path, whole):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 4, 4), np.uint8)
    for part, images in zip(("train", "t10k"), pixels, strict=True):
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(
            struct.pack(">4i", 2051, 6, 4, 4) + images.tobytes()
        )
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 6) + bytes([0, 1] * 3))
    source = tmp_path if whole else tmp_path / "train-images-idx3-ubyte"
    analysis, _ = edit_and_export(source)
    again = open_analysis(source)
    assert again.classes.texts() == analysis.classes.texts() and columns(again) == columns(analysis)
    assert "new" in again.classes.names and not again.dataset.skipped
    assert (
        open_analysis(tmp_path / "train-images-idx3-ubyte" if whole else tmp_path).classes.counts()["new"]
        == 1
    )


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")])
def test_labels_survive_being_saved_by_a_spreadsheet(folder, delimiter, encoding):
    analysis, path = edit_and_export(folder)
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows[::-1]])
    assert open_analysis(folder).classes.texts() == analysis.classes.texts()


def test_labels_exported_elsewhere_are_used_when_their_path_is_given(folder):
    analysis = open_analysis(folder, class_edits=(("a/1.png", "new"),))
    path = folder.parent / "mine.csv"
    assert not export_labels(analysis, path)
    assert open_analysis(folder, labels=str(path)).classes.texts() == analysis.classes.texts()


@pytest.mark.parametrize(
    ("name", "source", "edited"), [("table", "birds.csv", "c"), ("hyperstack", "cells.tif", "x")]
)
def test_the_releases_two_column_exports_are_found(stored, name, source, edited):
    shutil.copy(stored / f"{name}-labels.csv", stored / "labels.csv")
    assert open_analysis(stored / source).classes.counts()[edited] == 1


def test_a_class_that_was_never_edited_follows_the_source(folder):
    edit_and_export(folder)
    (folder / "b").rename(folder / "z")
    analysis = open_analysis(folder)
    assert analysis.classes.counts() == {"a": 3, "c": 4, "new": 1, "z": 4} and not analysis.labels.notes


def test_a_different_image_with_the_same_name_does_not_get_the_edited_class(folder):
    edit_and_export(folder)
    with Image.open(folder / "a/1.png") as image:
        image.point(lambda value: value + 2).save(folder / "a/1.png")
    assert open_analysis(folder).classes.text_at(1) == "new"
    Image.fromarray(np.random.default_rng(3).integers(0, 256, (12, 10), np.uint8)).save(folder / "a/1.png")
    analysis = open_analysis(folder)
    assert analysis.classes.text_at(1) == "a" and "a/1.png ('new')" in analysis.labels.notes[0]


def test_labels_of_a_table_survive_a_new_column_and_a_changed_row_is_listed(tmp_path):
    rows, path = [f"0.{n},{n * n % 7},{'ab'[n % 2]}" for n in range(1, 8)], tmp_path / "t.csv"
    path.write_text("\n".join(["x,y,class", *rows]))
    edit_and_export(path)
    path.write_text("\n".join(["w,x,y,class", *(f"{n * n}.5,{row}" for n, row in enumerate(rows[::-1]))]))
    assert open_analysis(path).classes.text_at(5) == "new"
    path.write_text("\n".join(["x,y,class", *rows]).replace("0.2,", "0.25,"))
    assert (
        "t.csv#1 ('new')" in open_analysis(path).labels.notes[0]
        and "new" not in open_analysis(path).classes.names
    )


def test_an_export_keeps_what_another_window_has_exported_since(folder):
    first = open_analysis(folder, class_edits={"b/0.png": "mine"})
    _, path = edit_and_export(folder)
    export_labels(first, path)
    assert open_analysis(folder).classes.counts() == {"a": 3, "b": 3, "c": 4, "mine": 1, "new": 1}


def test_an_export_without_matching_rows_is_noted_and_can_be_replaced(tmp_path):
    rows, path = [f"0.{n},{n * n % 7},{'ab'[n % 2]}" for n in range(1, 8)], tmp_path / "t.csv"
    path.write_text("\n".join(["x,y,class", *rows]))
    edit_and_export(path)
    path.write_text("\n".join(["x,y,class", *(f"9{row}" for row in rows)]))
    assert "t.csv#1 ('new')" in open_analysis(path).labels.notes[0]
    assert edit_and_export(path, 3)[0].classes.texts() == open_analysis(path).classes.texts()


def test_the_sources_classes_keep_their_order_and_so_their_colours(folder):
    export_labels(open_analysis(folder, class_edits={"c/0.png": "0 first"}), folder / "labels.csv")
    assert open_analysis(folder).classes.names == ("a", "b", "c", "0 first")
