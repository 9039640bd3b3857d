"""A cleaned copy keeps each image's sidecar files, and opens with the same classes, split and columns."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.analysis.options import View
from engine.errors import InputError
from engine.export import image_folders
from engine.export.bundle import export_all
from engine.features.objects.specimens import SIZE_COLUMN
from engine.pipeline import analyse
from engine.settings import Settings

CLEAN = "--out out --figures none --write cleaned"
COPY = Path("out/cleaned")
SCANS = [f"patient{patient}/scan{scan}" for patient in range(1, 5) for scan in range(3)]


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_source_file(name, content):
    path = Path("set", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, "utf-8")
    else:
        Image.fromarray(content).save(path)


def photograph(seed):
    return np.random.default_rng(seed).integers(0, 255, (32, 32), np.uint8)


def mask(seed):
    pixels = np.zeros((32, 32), np.uint8)
    pixels[4 : 10 + seed, 6:20] = 255
    return pixels


def write_scans(folder="", stems=SCANS):
    """Write images whose names repeat across patients, and a metadata table that gives their classes."""
    lines = ["file,label,age,visit,part,comment"]
    for index, stem in enumerate(stems):
        write_source_file(f"{folder}{stem}.png", photograph(index))
        label, part = ("ill", "well")[index % 2], ("train", "test")[index >= 9]
        lines.append(f'{folder}{stem}.png,{label},{20.5 + index},{index + 5}/01/2024,{part},"=a, é{index}"')
    write_source_file("patients.csv", "\n".join(lines))


def open_analysis(source, **settings):
    return analyse(Settings(str(source), linkage="none", **settings))


def by_original(analysis, values):
    originals = analysis.columns.get("original_path")
    return dict(zip(originals.texts() if originals else analysis.files(), values, strict=True))


@pytest.mark.parametrize("zipped", [False, True])
def test_the_copy_opens_with_the_same_classes_split_and_columns(eigenlens, rows, zipped):
    write_scans()
    source = shutil.make_archive("set", "zip", "set") if zipped else "set"
    messages = eigenlens(
        f"analyze {CLEAN} --assign patient1/scan0.png unsure --exclude patient4/scan1.png", source
    )
    assert "Renamed in the cleaned copy" in messages and "lacks" not in messages
    for row in (listed := rows(COPY / "metadata.csv")):
        assert (COPY / row["file"]).read_bytes() == Path("set", row["original_path"]).read_bytes()
    assert len(listed) == 11

    before = open_analysis(
        source, class_edits=(("patient1/scan0.png", "unsure"),), exclude=("patient4/scan1.png",)
    )
    after = open_analysis(COPY)
    assert by_original(after, after.classes.texts()) == by_original(before, before.classes.texts())
    assert by_original(after, after.split.texts()) == by_original(before, before.split.texts())
    assert {"age", "visit", "comment", "folder"} <= set(before.columns) and not after.source_labels.notes
    for title, column in before.columns.items():
        assert after.columns[title].kind == column.kind
        assert by_original(after, after.columns[title].texts()) == by_original(before, column.texts())


def test_a_set_without_classes_gets_none_from_its_new_names(eigenlens):
    write_scans()
    eigenlens(f"analyze set {CLEAN} --class-column none --split-column none --ignore-column label")
    assert not open_analysis(COPY).has_classes


def test_columns_that_are_left_out_or_renamed_are_named(eigenlens, rows):
    write_scans()
    write_source_file("patients.csv", Path("set/patients.csv").read_text("utf-8").replace("label", "class"))
    messages = eigenlens(f"analyze set {CLEAN} --class-column folder --ignore-column age")
    assert "ignored columns: 'age'" in messages and "'class' is named 'class (source)'" in messages
    first = rows(COPY / "metadata.csv")[0]
    assert (first["class"], first["class (source)"]) == ("patient1", "ill") and "age" not in first


@pytest.mark.parametrize(
    ("folder", "patterns", "word"),
    [
        ("", ["{}_mask.png"], "scan"),
        ("", ["{}_mask_1.png", "{}_mask_2.png"], "scan"),
        ("images/", ["masks/{}.png"], "scan"),
        ("images/", ["masks/{}.png", "ground_truth/{}.png"], "IMG "),
        ("images/", ["masks/{}.png", "ground_truth/{}.png"], "no_tumour_"),
    ],
)
def test_each_image_keeps_its_masks(eigenlens, folder, patterns, word):
    stems = [stem.replace("scan", word) for stem in SCANS]
    write_scans(folder, stems)
    for index, stem in enumerate(stems):
        for number, pattern in enumerate(patterns):
            write_source_file(pattern.format(stem), np.roll(mask(index), number, axis=1))
    messages = eigenlens(f"analyze set {CLEAN}")
    assert "will not be paired" not in messages and "lacks" not in messages

    def masks_of(source):
        analysis = open_analysis(source, object=True)
        masks = [analysis.dataset.originals.masks[file] for file in analysis.files()]
        contents = [sorted(Path(source, name).read_bytes() for name in names) for names in masks]
        return by_original(analysis, contents), by_original(analysis, analysis.columns[SIZE_COLUMN].texts())

    assert masks_of(COPY) == masks_of("set") and len(masks_of("set")[0]) == 12


def test_annotations_follow_their_image_to_its_new_name(eigenlens, rows):
    write_scans("images/")
    endings = {
        ".pgw": "images/{}.pgw",
        ".png.aux.xml": "images/{}.png.aux.xml",
        "_points.json": "images/{}_points.json",
        ".xmp": "images/{}.xmp",
        ".xml": "voc/{}.xml",
        ".txt": "captions/{}.txt",
        "_b.txt": "labels/{}.txt",
    }
    for stem in SCANS:
        for pattern in endings.values():
            write_source_file(pattern.format(stem), pattern.format(stem))
    strays = ["README.md", "images/patient1/scan7.txt", "notes/scan0.txt"]
    for name in strays:
        write_source_file(name, "about no single image")
    messages = eigenlens(f"analyze set {CLEAN} --exclude images/patient1/scan1.png")
    for row in rows(COPY / "metadata.csv"):
        stem = row["original_path"].removeprefix("images/").removesuffix(".png")
        for ending, pattern in endings.items():
            assert (COPY / row["file"].replace(".png", ending)).read_text() == pattern.format(stem)
    listed = json.loads((COPY / "sidecars.json").read_text())
    assert len(listed["copied"]) == 11 * len(endings) and sorted(listed["not_copied"]) == sorted(
        [*strays, "patients.csv"]
    )
    assert all((COPY / one["file"]).read_text() == one["original_path"] for one in listed["copied"])
    assert "lacks 3 files" in messages and all(name in messages for name in strays)
    assert len(after := open_analysis(COPY)) == 11 and not after.dataset.skipped


def test_an_image_does_not_take_over_the_annotation_of_another(eigenlens):
    for seed, name in enumerate(["a/1.png", "b/1.bmp", "b/2.png"]):
        write_source_file(name, photograph(seed))
    write_source_file("a/1.txt", "about a/1.png")
    eigenlens(f"analyze set {CLEAN} --labels none")
    assert sorted(path.name for path in COPY.glob("1*")) == ["1 (2).bmp", "1.png", "1.txt"]


def test_equal_names_take_linear_time(monkeypatch):
    tried = []
    monkeypatch.setattr(image_folders, "fold_name", lambda name: tried.append(name) or name)
    names = image_folders.UniquePaths()
    paths = [names.reserve_file(["scan.png"]) for _ in range(1000)]
    assert paths == ["scan.png", *(f"scan ({number}).png" for number in range(2, 1001))]
    assert len(tried) < 5000


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("damage", ["truncate", "overwrite", "remove"])
def test_a_source_that_changes_during_the_copy_is_refused_and_nothing_is_lost(zipped, damage):
    write_scans()
    source = shutil.make_archive("set", "zip", "set") if zipped else "set"
    victim = Path(source if zipped else "set/patient4/scan2.png")
    analysis = open_analysis(source)

    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}

    def progress(stage, done, _total):
        if (stage, done) != ("Copying the files", 5):
            return
        if damage == "truncate":
            os.truncate(victim, 100)
        elif damage == "overwrite":
            victim.write_bytes(victim.read_bytes()[::-1])
        elif zipped and os.name == "nt":
            pytest.skip("Windows does not remove an open file")
        else:
            victim.unlink()

    export_all(analysis, View(), Path("out"), None, write=["cleaned"])
    before = snapshot()
    with pytest.raises(InputError, match="has changed or gone"):
        export_all(analysis, View(), Path("out"), None, progress, write=["cleaned"])
    assert snapshot() == before


def test_a_file_that_is_cut_short_while_it_is_being_read_is_refused(monkeypatch):
    write_scans()
    analysis, victim = open_analysis("set"), Path("set/patient4/scan2.png").resolve()

    def open_and_truncate(path, *arguments, real=Path.open, **options):
        file = real(path, *arguments, **options)
        if path == victim:
            os.truncate(victim, 100)
        return file

    monkeypatch.setattr(Path, "open", open_and_truncate)
    with pytest.raises(InputError, match=r"patient4/scan2\.png has changed or gone"):
        export_all(analysis, View(), Path("out"), None, write=["cleaned"])
    assert not Path("out").exists()


@pytest.mark.parametrize("size", [0, 100])
def test_a_zip_that_is_cut_short_while_it_is_being_read_is_refused(monkeypatch, size):
    write_scans()
    analysis = open_analysis(shutil.make_archive("set", "zip", "set"))

    def truncate_and_open(archive, *arguments, real=zipfile.ZipFile.open, **options):
        if Path(archive.filename).name == "set.zip":
            os.truncate("set.zip", size)
            archive.fp.seek(0, os.SEEK_END)  # Seeking discards the bytes that were read ahead.
        return real(archive, *arguments, **options)

    monkeypatch.setattr(zipfile.ZipFile, "open", truncate_and_open)
    with pytest.raises(InputError, match="has changed or gone"):
        export_all(analysis, View(), Path("out"), None, tables=False, write=["cleaned"])
    assert not Path("out").exists()
