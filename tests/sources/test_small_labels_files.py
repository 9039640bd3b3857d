"""A labels file is used even if it has very few rows."""

from engine import analyze


def test_a_labels_file_with_one_row_is_read(folder):
    root = folder(*(f"scan{n}.png" for n in range(4)))
    (root / "monday.csv").write_text("file,class\nscan0.png,a\nscan1.png,b\nscan2.png,a\n")
    (root / "tuesday.csv").write_text("file,class\nscan3.png,b\n")
    assert list(analyze(root).classes) == ["a", "b", "a", "b"]
