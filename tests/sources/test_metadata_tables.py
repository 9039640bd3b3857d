"""Metadata tables are found by their content and joined, and their columns get the right types."""

import datetime

import numpy as np
import openpyxl
import pytest
import tifffile

from engine import analyze
from engine.errors import InputError

NAMES = [f"IMG{n:02}.png" for n in range(12)]


def sheet(path, header, row, numbers=range(12)):
    path.write_text("\n".join([header, *(row(n) for n in numbers)]) + "\n", "utf-8")


def test_several_tables_with_any_name_are_joined(folder):
    root = folder(*NAMES)
    sheet(root / "survey 2024.tsv", "photo\tdepth\tday", lambda n: f"IMG{n:02}\t{n},5\t{n + 13}.02.2024")
    book = openpyxl.Workbook()
    book.active.append(["Nothing here"])
    for row in [
        ["Species", "file", "seen"],
        *([["coral", "sponge"][n % 2], NAMES[n], datetime.date(2024, 1, n + 1)] for n in range(12)),
    ]:
        (book["kinds"] if "kinds" in book else book.create_sheet("kinds")).append(row)
    book.save(root / "kinds.xlsx")
    sheet(root / "prices.csv", "item,class", lambda n: f"thing{n},{n % 2}")
    found = analyze(root)
    assert found.classes == ["coral", "sponge"] * 6 and found.columns["depth"][3] == 3.5 and not found.notes
    assert [found.analysis.columns[name].kind for name in ("day", "seen", "Species")] == [
        "date",
        "date",
        "category",
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,speed", lambda n: n // 3 * 0.37),
        ("file,age", lambda n: n % 3),
        ("file,patient_id", lambda n: f"P{n // 3}"),
        ("file,note", lambda n: f"about {min(n, 9)}"),
        ("file,target", lambda n: n * 1.5),
        ("file,label", lambda n: f"cell {n}"),
        ("file,taken", lambda n: f"2024-01-0{n % 2 + 1}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_identifier_or_a_measurement_is_the_class_only_by_choice(header, row, folder):
    sheet((root := folder(*NAMES)) / "metadata.csv", header, lambda n: f"{NAMES[n]},{row(n)}")
    assert not any(analyze(root).classes)
    chosen = analyze(root, class_column=header.partition(",")[2].upper())
    assert len(set(chosen.classes)) == len({row(n) for n in range(12)}) and not chosen.notes


def test_folders_give_the_classes_unless_a_table_has_a_class_column(folder):
    root = folder(*(f"{'ab'[n % 2]}/{n // 2}.png" for n in range(12)))
    sheet(root / "x.csv", "dir,name,site", lambda n: f"{'ab'[n % 2]},{n // 2},{'pqr'[n % 3]}")
    found = analyze(root)
    assert set(found.classes) == {"a", "b"} and found.columns["site"][:2] == ["p", "r"]
    assert not any(analyze(root, class_column="none").classes)
    with pytest.raises(InputError, match=r"no column 'sight'\. Its columns are: dir, site"):
        analyze(root, class_column="sight")
    sheet(root / "x.csv", "dir,name,label", lambda n: f"{'ab'[n % 2]},{n // 2},{'pqr'[n % 3]}")
    assert set(analyze(root).classes) == set("pqr")


def test_row_numbers_are_not_matched_to_samples(folder):
    sheet(
        (root := folder(*(f"{n}.png" for n in range(12)))) / "training log.csv",
        "epoch,class",
        lambda n: f"{n},{n % 2}",
    )
    assert not any(analyze(root).classes)


def test_each_split_can_have_its_own_table(folder):
    root = folder(*NAMES)
    sheet(root / "train.csv", "id,label", lambda n: f"IMG{n:02},{n % 2}", range(8))
    sheet(root / "test.csv", "id", lambda n: f"IMG{n:02}", range(8, 12))
    sheet(root / "sample_submission.csv", "id,label", lambda n: f"IMG{n:02},0", range(8, 12))
    found = analyze(root)
    assert found.classes == [*"01" * 4, *[""] * 4] and found.columns["split"] == ["train"] * 8 + ["test"] * 4


def test_a_long_table_is_matched_to_a_few_images(folder):
    sheet(
        (root := folder(*NAMES)) / "all.csv",
        "lesion,image,label",
        lambda n: f"L{n},IMG{n:02},{n % 2}",
        range(3000, -1, -1),
    )
    assert analyze(root).classes == list("01" * 6)


@pytest.mark.parametrize(
    ("name", "header", "first"), [("x.csv", "which", "a.tif#{0}"), ("a.csv", "frame", "{1}")]
)
def test_a_table_beside_a_stack_is_found(name, header, first, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).random((12, 5, 6)))
    sheet(tmp_path / name, f"{header},speed", lambda n: f"{first.format(n, n + 1)},{n / 4}")
    sheet(tmp_path / "other.csv", "frame,class", lambda n: f"{n},{n % 2}")
    found = analyze(tmp_path / "a.tif", every=5)
    assert found.columns["speed"].tolist() == [0, 1.25, 2.5] and not any(found.classes)


def test_file_name_fields_and_file_properties_become_columns(folder):
    names = [f"obj{n % 3}__{n * 5}_2024-03-0{n % 4 + 1}.png" for n in range(12)]
    found = analyze(folder(*names))
    at, columns = found.files.index(names[7]), found.columns
    assert [columns[title][at] for title in columns] == ["obj1", 35, "2024-03-04", 4, 4, "PNG"]
    lit = analyze(folder(*(f"y/subject0{n % 3}.{['sad', 'leftlight'][n % 2]}" for n in range(6))) / "y")
    assert set(lit.columns["name 2"]) == {"sad", "leftlight"}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (("01/02/2024", "03/04/2024"), "category"),
        (("01/02/2024", "13/04/2024"), "date"),
        (("4 Jan 2024", "17-February-2024"), "date"),
        (('"May 4, 2024"', "Dec 17 2024"), "date"),
        (("007", "12"), "category"),
        (("-1", "NA"), "number"),
    ],
)
def test_the_type_of_a_column_is_detected(cells, kind, folder):
    sheet((root := folder(*NAMES)) / "x.csv", "file,a,b", lambda n: f"{NAMES[n]},{cells[n % 2]},x")
    assert analyze(root).analysis.columns["a"].kind == kind


def test_the_name_of_a_table_selects_the_split_folder(folder):
    root = folder(*(f"{part}/{n}.png" for part in ("test", "train") for n in range(12)))
    sheet(root / "trainLabels.csv", "id,label", lambda n: f"{n},{'ab'[n % 2]}")
    assert analyze(root).classes == [""] * 12 + list("ab" * 6)
    (root / "trainLabels.csv").rename(root / "labels.csv")
    assert "each fit several files" in analyze(root).notes[0]


def test_bounding_box_rows_keep_the_cells_that_they_agree_on(folder):
    header = "filename,class,xmin,ymin,xmax,ymax"
    sheet(
        (root := folder(*NAMES)) / "boxes.csv",
        header,
        lambda n: f"{NAMES[n // 2]},{'ab'[n // 2 % 2 or n == 0]},{n},1,9,9",
        range(24),
    )
    found = analyze(root)
    assert found.classes == ["", *"ba" * 5, "b"] and "xmin" not in found.columns


def test_file_name_fields_keep_signs_and_decimals(folder):
    found = analyze(folder(*(f"a_{dose}_{turn}.png" for dose in (0.25, 1) for turn in (-4, 4))))
    assert found.columns["name 2"].tolist() == [0.25, 0.25, 1, 1] and set(found.columns["name 3"]) == {-4, 4}


def test_a_folder_for_each_image_gives_no_classes_unless_asked_for(folder):
    root = folder(*(f"patient{n}/view.png" for n in range(12)))
    assert not any(analyze(root).classes) and all(analyze(root, labels="folder").classes)
