"""Test merged cells and fractions of a second in workbooks."""

from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pytest

from engine import analyze
from engine.sources.metadata.rules import find_labels
from engine.sources.tables import workbook

VALUES = np.random.default_rng(0).normal(10, 2, (6, 3)).round(2)
SPECIES = ["oak"] * 3 + ["ash"] * 3


def write(path, rows, merged=""):
    """Write a workbook. Merging empties all cells of a range except the first, as a spreadsheet does."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged.split():
        book.active.merge_cells(cells)
    book.save(path)
    return path


def trees():
    return [[species, *values] for species, values in zip(SPECIES, VALUES.tolist(), strict=True)]


@pytest.mark.parametrize(
    ("above", "merged", "titles"),
    [
        ([["species", "a", "b", "c"]], "A2:A4 A5:A7", "abc"),
        ([["Trees in 2024"], ["species", "a", "b", "c"]], "A1:D1 A3:A5 A6:A8", "abc"),
        ([["Trees"], [], ["species", "a", "b", "c"]], "A1:D2 A4:A6 A7:A9", "abc"),
        ([["species", "Size"], [None, "a", "b", "c"]], "A1:A2 B1:D1 A3:A5 A6:A8", "abc"),
        ([["species", "a", "b", "c"], []], "A1:A2 B1:B2 C1:C2 D1:D2 A3:A5 A6:A8", "abc"),
        ([["tree", "Dose"], [None, 10, 20, 30]], "A1:A2 B1:D1 A3:A5 A6:A8", ["10", "20", "30"]),
    ],
)
def test_a_merged_class_holds_for_all_its_rows(above, merged, titles, tmp_path, read):
    dataset = read(write(tmp_path / "trees.xlsx", above + trees(), merged))
    assert list(dataset.labels.classes.texts()) == SPECIES and dataset.feature_names == tuple(titles)
    np.testing.assert_allclose(dataset.pixels, VALUES)


def test_merged_numbers_are_repeated_and_other_empty_cells_stay_empty(tmp_path, read, monkeypatch):
    monkeypatch.setattr(workbook, "XML_BLOCK_BYTES", 31)  # Small blocks split some XML tags in two.
    rows, expected = [["species", "a", "b", "c"], *trees(), ["Measured in May"]], VALUES.copy()
    rows[6][0] = None
    expected[1, 2], expected[3, 1] = expected[0, 2], expected[3, 0]
    dataset = read(write(tmp_path / "trees.xlsx", rows, "A2:A4 A5:A6 D2:D3 B5:C5 A8:D8"))
    assert list(dataset.labels.classes.texts()) == [*SPECIES[:5], ""]
    np.testing.assert_allclose(dataset.pixels, expected)


def test_a_class_merged_across_the_columns_of_a_transposed_table(tmp_path):
    rows = [["gene", *"uvwxyz"], ["class", *SPECIES]]
    rows += [[f"g{index}", *values] for index, values in enumerate(VALUES.T.tolist())]
    found = analyze(write(tmp_path / "genes.xlsx", rows, "B2:D2 E2:G2"), transpose=True)
    assert list(found.classes) == SPECIES


def test_merged_cells_in_a_metadata_table(folder):
    names = [f"{letter}.png" for letter in "abcdef"]
    root = folder(*names)
    rows = [["Survey"], ["class", "file", "site"]]
    rows += [[species, name, "Bern"] for species, name in zip(SPECIES, names, strict=True)]
    write(root / "labels.xlsx", rows, "A1:C1 A3:A5 A6:A8 C3:C6")
    found = analyze(root)
    assert list(found.classes) == SPECIES and list(found.columns["site"]) == ["Bern"] * 6


def test_a_metadata_table_with_a_header_of_two_rows(folder):
    names = [f"{letter}.png" for letter in "abcdef"]
    root = folder(*names)
    rows = [["file", "class", "Size"], [None, None, "a", "b", "c"]]
    rows += [[name, *tree] for name, tree in zip(names, trees(), strict=True)]
    write(root / "labels.xlsx", rows, "A1:A2 B1:B2 C1:E1")
    found = analyze(root)
    np.testing.assert_allclose([found.columns[title] for title in "abc"], VALUES.T)
    assert not any("No sample" in note for note in found.notes)


@pytest.mark.parametrize("as_metadata", [False, True])
def test_milliseconds_are_kept(as_metadata, folder, read):
    names = [f"{letter}.png" for letter in "abcdef"]
    root, steps = folder(*names), [timedelta(milliseconds=250 * index) for index in range(6)]
    rows = [
        [name, datetime(2024, 5, 1) + step, time(9, 0, step.seconds, step.microseconds), *values]
        for name, step, values in zip(names, steps, VALUES.tolist(), strict=True)
    ]
    path = write(root / "metadata.xlsx", [["file", "taken", "clock", "a", "b", "c"], *rows])
    columns = find_labels(read(root if as_metadata else path), "auto").columns
    seconds = (columns["taken"].numbers - columns["taken"].numbers[0]) * 86400
    np.testing.assert_allclose(seconds, 0.25 * np.arange(6), atol=1e-5)
    assert columns["taken"].texts()[1] == "2024-05-01 00:00:00.250"
    assert columns["clock"].texts()[1] == "09:00:00.250"


def test_a_long_column_of_times_is_shown_with_its_milliseconds(tmp_path, read):
    start = datetime(2024, 5, 1)
    rows = [[start + timedelta(milliseconds=40 * n), n % 7, n % 5] for n in range(1100)]
    texts = read(write(tmp_path / "log.xlsx", [["taken", "a", "b"], *rows])).labels.columns["taken"].texts()
    assert texts[0] == "2024-05-01" and texts[1] == "2024-05-01 00:00:00.040" and len(set(texts)) == 1100
