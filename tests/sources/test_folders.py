"""Test which files of a folder become samples, their order and their classes."""

import json
import os
import random
import sys
import unicodedata

import pytest
from natsort import natsorted
from PIL import Image, PngImagePlugin

from engine.core import ordering
from engine.core.dataset import Column
from engine.core.names import find_sample_file
from engine.sources import limits
from engine.sources.metadata.rules import find_labels


@pytest.fixture
def classes(folder, read):
    """Provide a function that writes files, and returns the label rule and each file's class and split."""

    def classes(files, rule="auto"):
        dataset = read(folder(*files))
        labels = find_labels(dataset, rule)
        rows = [dataset.files.index(file) for file in files]
        split = labels.columns.get("split")
        return labels.rule, labels.classes.take(rows).texts(), split and split.take(rows).texts()

    return classes


@pytest.mark.parametrize(
    ("files", "expected", "split"),
    [
        ("cat/1 dog/1", "cat dog", None),
        ("animals/cat/1 animals/dog/1 plants/1", "animals/cat animals/dog plants", None),
        ("x/data/cat/1 x/data/dog/1", "cat dog", None),
        ("cover data/cat/1 data/dog/1", " cat dog", None),
        ("cat/1 cat/kitten/1", "cat cat/kitten", None),
        ("train/cat/1 test/cat/2 val/dog/1", "cat cat dog", "train test val"),
        ("x/Training/cat/1 x/Validation/dog/1 x/test_set/cat/1", "cat dog cat", "train val test"),
        ("seg_train/seg_train/cat/1 seg_test/seg_test/dog/1", "cat dog", "train test"),
        ("cat/train/1 cat/test/1 dog/train/1", "cat cat dog", "train test train"),
        ("train/cat/1 train/dog/1 test/1", "cat dog ", "train train test"),
        ("train/train/1 train/car/1 test/train/1 test/car/1", "train car train car", "train train test test"),
        ("train/1 car/1 test/1", "train car test", None),
    ],
)
def test_classes_from_folders(files, expected, split, classes):
    files = [f"{file}.png" for file in files.split()]
    assert classes(files) == ("folder", expected.split(" "), split and split.split())


@pytest.mark.parametrize(
    ("pattern", "kinds"),
    [
        ("{}.{}.jpg", ("cat", "dog")),
        ("{}_0{}.bmp", ("rock", "paper")),
        ("{}__1{}.png", ("obj7", "obj12")),
        ("{}.sad{}x", ("subject04", "subject05")),
        ("{}_{}.png", ("red_fox", "red_deer")),
        ("{} ({}).JPG", ("sea lion", "seal")),
        ("{}{}.png", ("グー", "パー")),
        ("{}-{}.png", ("3", "10")),
        ("wrapper/{}_{}_2.png", ("cat", "dog")),
    ],
)
def test_classes_from_file_names(pattern, kinds, classes):
    files = [pattern.format(kind, number) for kind in kinds for number in range(3)]
    assert classes(files) == ("filename", [kind for kind in kinds for _ in range(3)], None)


def test_file_names_give_the_classes_inside_a_split(classes):
    files = ["train/cat.0.jpg", "train/cat.1.jpg", "train/dog.0.jpg", "train/dog.1.jpg", "test/1.jpg"]
    assert classes(files) == ("filename", ["cat", "cat", "dog", "dog", ""], ["train"] * 4 + ["test"])


@pytest.mark.parametrize(
    "files",
    [
        [f"{number}.bmp" for number in range(42)],
        [f"IMG_{number:04}.JPG" for number in range(9)],
        [*(f"photos/IMG_{number:04}.JPG" for number in range(9)), "photos/cover_1.png"],
        ["a_1.png", "a_2.png", "b_1.png", "b_2.png", "c_1.png"],
    ],
)
def test_other_flat_folders_are_unlabelled(files, classes):
    assert classes(files) == ("none", [""] * len(files), None)


def test_the_user_can_pick_another_rule(classes):
    files = ["a/x_1.png", "a/y_1.png", "b/x_2.png", "b/y_2.png"]
    assert classes(files, "folder")[1] == ["a", "a", "b", "b"]
    assert classes(files, "filename")[1] == ["x", "y", "x", "y"]
    assert classes(files, "none")[1] == [""] * 4


def test_samples_are_in_natural_order(folder, read):
    files = ["s10/1.png", "s2/10.bmp", "s2/2.bmp", "s2.png", "s/1.png", "s1/1.png", "S3/1.png", "10/1", "9/1"]
    dataset = read(folder(*files))
    assert list(dataset.files) == natsorted(files)
    assert [files[value] for value in dataset.pixels[:, 0, 0]] == natsorted(files)


def test_natural_order_agrees_with_natsort(monkeypatch):
    monkeypatch.setattr(ordering, "_SORT_BLOCK_NAMES", 100)
    seeded = random.Random(0)
    texts = sorted({"".join(seeded.choices("aB_. é0019", k=seeded.randint(1, 7))) for _ in range(2000)})
    assert ordering.natural_order(texts) == natsorted(texts)
    # These have full-width and Arabic digits.
    classes = ["組\uff11\uff10", "組\uff12", "\u0661\u0660", "\u0662", "3"]
    assert Column.from_texts(classes).names == tuple(natsorted(classes))
    assert ordering.natural_order(["a\0 10", "a\0 9"]) == ["a\0 9", "a\0 10"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links or names that Windows lacks")
def test_system_files_and_documents_are_ignored(folder, read):
    hidden = ["__MACOSX/cat/1.png", ".ipynb_checkpoints/1.png", "cat/._1.png", "cat/@eaDir/1.png/thumb.jpg"]
    root = folder("cat/1.png", "dog/1.png", "$RECYCLE.BIN/1.png", *hidden)
    for name in (".DS_Store", "cat/Thumbs.db", "desktop.ini", "paper.pdf", "old.eigenlens", "Icon\r"):
        (root / name).write_bytes(b"\0\1\2")
    (root / "docs").mkdir()
    for name in ("README", "LICENSE", "docs/SOURCE.md", "notes", "bmi.csv"):
        (root / name).write_text("BMI,height,weight and other words")
    if hasattr(os, "mkfifo"):
        os.mkfifo(root / "pipe.png")
    dataset = read(root)
    assert (dataset.files, dataset.skipped) == (("cat/1.png", "dog/1.png"), ())
    assert find_labels(dataset, "auto").classes.names == ("cat", "dog")


@pytest.mark.parametrize("place", ["", "results/"])
def test_an_earlier_export_is_ignored(place, folder, read):
    root = folder("cat/1.png", "dog/images.png", f"{place}scatter.png", f"{place}images.png")
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", "EigenLens 0.2.0")
    for name in ("scatter.png", "images.png"):
        Image.new("RGB", (40, 30)).save(root / place / name, pnginfo=mark)
    (root / place / "summary.json").write_text(json.dumps({"n_samples": 2}))
    (root / "dog/summary.json").write_text("{}")
    for name in ("ccr.svg", "scores.csv", "report.html", "model.npz"):
        (root / place / name).write_text("EigenLens")
    dataset = read(root)
    assert (dataset.files, dataset.skipped) == (("cat/1.png", "dog/images.png"), ())


@pytest.mark.skipif(sys.platform == "win32", reason="needs links or names that Windows lacks")
def test_names_are_kept_letter_for_letter(classes):
    kinds = ["グー", "set[1]", "two words", "<b>a", "a&b", "$x$", "_first", "=1+1", "a#1"]
    assert classes([f"{kind}/{kind}.png" for kind in kinds])[1] == kinds


def test_classes_that_are_spelt_alike_are_pointed_out(folder, read):
    labels = find_labels(read(folder("Cat_1.png", "Cat_2.png", "cat_3.png", "cat_4.png")), "auto")
    assert labels.notes == ("'Cat' and 'cat' are spelt alike, but are two classes.",)


def test_both_spellings_of_cafe_are_one_class(folder, read):
    dataset = read(folder("café/1.png", unicodedata.normalize("NFD", "café/2.png"), "tea/1.png"))
    assert find_labels(dataset, "auto").classes.counts() == {"café": 2, "tea": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links or names that Windows lacks")
def test_bytes_that_are_not_utf8_become_printable(folder, read):
    raw = os.fsdecode(b"caf\xe9/\xff.png")
    try:
        root = folder(raw, "tea/1.png")
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    dataset = read(root)
    assert dataset.files[0] == r"caf\xe9/\xff.png"
    assert find_labels(dataset, "auto").classes.names == (r"caf\xe9", "tea")
    assert find_sample_file(dataset, dataset.files[0]) == dataset.root / raw


@pytest.mark.skipif(sys.platform == "win32", reason="needs links or names that Windows lacks")
def test_symbolic_links_cause_no_loops_or_repeated_samples(folder, read):
    outer = folder("in/cat/1.png", "in/dog/1.png", "elsewhere/1.png", "sibling/1.png")
    root = outer / "in"
    links = {
        "cat/up": root,
        "above": outer,
        "a": root / "dog",
        "fox": outer / "elsewhere",
        "loop.txt": "loop.txt",
    }
    for name, target in (links | {"fox_again": outer / "elsewhere", "fox/back": root}).items():
        (root / name).symlink_to(target)
    assert read(root).files == ("cat/1.png", "dog/1.png", "fox/1.png")


def test_too_few_images_are_refused(tmp_path, folder, refusal):
    assert "does not exist" in refusal(tmp_path / "gone")
    assert "does not exist" in refusal("~no such user.csv")
    assert "has no images. At least two are needed" in refusal(tmp_path)
    root = folder("a.png")
    assert "has only one image. At least two are needed" in refusal(root)
    assert "has only one image" in refusal(root / "a.png")
    (root / "b.png").touch()
    assert "'b.png': the file is empty" in refusal(root)


def test_too_many_files_are_refused(folder, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 3)
    assert "limit of 3 samples" in refusal(folder(*"abcd"))
