"""Labels may be spread over many files."""

import shutil

import pytest

from engine import analyze
from engine.sources.metadata import rules


def write_labels(root, count):
    for n in range(count):
        (root / f"batch{n:03}.csv").write_text(f"file,class\nscan{n}.png,{'ab'[n % 2]}\n")


@pytest.mark.parametrize("zipped", [False, True])
def test_230_labels_files_are_all_read(zipped, folder):
    root = folder(*(f"scan{n}.png" for n in range(230)))
    write_labels(root, 230)
    found = analyze(shutil.make_archive(str(root), "zip", root) if zipped else root)
    assert list(found.classes) == ["a", "b"] * 115
    assert not any("No row" in note or "Not searched" in note for note in found.notes)


def test_a_missing_row_is_not_blamed_on_the_first_file(folder):
    write_labels(root := folder(*(f"scan{n}.png" for n in range(6))), 5)
    assert "No row in any of 5 labels files for 1 sample, such as 'scan5.png'." in analyze(root).notes


def test_a_note_says_why_files_were_not_searched(folder, monkeypatch):
    monkeypatch.setattr(rules, "MAX_UNUSABLE_FILES", 3)
    root = folder(*(f"scan{n}.png" for n in range(4)))
    for n in range(5):
        (root / f"log{n}.txt").write_text("nothing happened\n")
    expected = "Not searched for labels: 2 files, such as 'log3.txt', because 3 other files gave no labels."
    assert any(note.startswith(expected) for note in analyze(root).notes)
