"""Test the classes from a labels file that is found automatically or chosen by the user."""

import numpy as np
import pytest

from engine.errors import InputError
from engine.sources.metadata.rules import find_labels

FILES = ("a.png", "b.png", "c.png")


@pytest.mark.parametrize(
    "text",
    [
        "file,class\na.png,cat\nb.png,dog\nc.png,cat\n",
        "\ufeffLabel;File Name\r\ncat;c.png\r\n\r\n dog ; b.png \r\ncat;a.png",
        "a.png,cat\nb.png,dog\nc.png,cat\n",
        "My pets\n\nphoto\tanimal\na.png\tcat\nb.png\tdog\nc.png\tcat\n",
        "id,breed\na,cat\nb,dog\nc,cat\n",
        ",path,label\n0,./A.PNG,cat\n1,C:\\data\\set\\b.png,dog\n2,/home/me/set/c.png,cat\n",
        "file_name,caption,animal\na.png,one,cat\nb.png,two,dog\nc.png,three,cat\na.png,one,cat\n",
        "file,class\nold/a.png,fox\nset/a.png,cat\nb.png,dog\nc.png,cat\n",
        "a.png cat\nb.png dog\nc.png cat\n",
    ],
)
@pytest.mark.parametrize("name", ["labels.csv", "Metadata.csv"])
def test_a_labels_file_in_the_folder_is_found(name, text, folder, read):
    root = folder(*FILES)
    (root / name).write_bytes(text.encode())
    dataset = read(root)
    labels = find_labels(dataset, "auto")
    assert (labels.classes.texts(), dataset.skipped) == (["cat", "dog", "cat"], ())
    assert find_labels(dataset, labels.rule).classes.texts() == ["cat", "dog", "cat"]


def test_unmatched_rows_and_files_are_counted(tmp_path, folder, read):
    (tmp_path / "mine.csv").write_text("file,class\n1.png,a\ncat/2.png,b\nfox/3.png,c\n")
    labels = find_labels(
        read(folder("cat/1.png", "cat/2.png", "dog/1.png", "dog/3.png")), str(tmp_path / "mine.csv")
    )
    assert labels.classes.texts() == ["", "b", "", ""]
    assert labels.notes == (
        "No sample for 2 rows of mine.csv, such as '1.png'.",
        "No row in mine.csv for 3 samples, such as 'cat/1.png'.",
    )


def test_further_columns_can_colour_the_scatter(folder, read):
    root = folder(*(f"{number}.png" for number in range(30)))
    rows = [f"{n}.png,{n % 2},{'xyz'[n % 3]},{n / 2},{'training' if n < 20 else 'Test'}\n" for n in range(30)]
    (root / "labels.csv").write_text("file,class,site,age,Split\n" + "".join(rows))
    extras = find_labels(read(root), "auto").columns
    assert extras["site"].texts() == list("xyz") * 10
    assert extras["split"].counts() == {"train": 20, "test": 10}
    assert extras["age"].kind == "number" and extras["age"].numbers.tolist() == [n / 2 for n in range(30)]


def test_each_split_may_have_its_own_file(folder, read):
    root = folder("test/1.png", "train/1.png")
    (root / "test/metadata.csv").write_text("file_name,label\n1.png,cat\n")
    (root / "train/metadata.csv").write_text("file_name,label\n1.png,dog\n")
    dataset = read(root)
    labels = find_labels(dataset, "auto")
    assert (labels.classes.texts(), labels.columns["split"].texts()) == (["cat", "dog"], ["test", "train"])
    assert find_labels(dataset, labels.rule).classes.texts() == ["cat", "dog"]


def test_folders_stay_the_classes_unless_the_file_names_a_class_column(folder, read):
    root = folder("cat/1.png", "dog/1.png")
    (root / "metadata.csv").write_text("file,camera\ncat/1.png,old\ndog/1.png,new\n")
    labels = find_labels(read(root), "auto")
    assert (labels.classes.texts(), labels.columns["camera"].texts()) == (["cat", "dog"], ["old", "new"])
    (root / "metadata.csv").write_text("nothing,useful\n1,2\n")
    labels = find_labels(read(root), "auto")
    assert labels.rule == "folder"
    assert "was not used" in labels.notes[0]


def test_a_file_that_the_window_exported_opens_again(tmp_path, read):
    np.save(tmp_path / "=x.npy", np.zeros((6, 2)))
    cells = ["'=1+1", "", "''-a", "'plain", '"a,""b"""', "'@x"]
    text = "file,class\r\n" + "".join(f"'=x.npy#{index},{cell}\r\n" for index, cell in enumerate(cells))
    (tmp_path / "mine.csv").write_bytes(text.encode("utf-8-sig"))
    labels = find_labels(read(tmp_path / "=x.npy"), str(tmp_path / "mine.csv"))
    assert (labels.classes.texts(), labels.notes) == (["=1+1", "", "'-a", "'plain", 'a,"b"', "@x"], ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp932"])
def test_japanese_names_in_any_encoding(encoding, tmp_path, folder, read):
    (tmp_path / "mine.csv").write_bytes("file,class\n写真1.png,グー\n写真2.png,チョキ\n".encode(encoding))
    labels = find_labels(read(folder("写真1.png", "写真2.png")), str(tmp_path / "mine.csv"))
    assert labels.classes.texts() == ["グー", "チョキ"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot be read"),
        ("", "is empty"),
        ("file,class\nx.png,cat\n", "No row of mine.csv names a sample"),
        ("a.png\nb.png\n", "no column of classes"),
        ("file,class\na.png,cat\nb.png,cat\na.png,dog\n", "rows 2 and 4 both name 'a.png'"),
        ("file,class\na.png,cat\nb.png,cat, big\n", "row 3 has more cells"),
        ('file,class\na.png,"cat\nb.png,dog\n', "row 2 opens a quotation mark"),
    ],
)
def test_a_chosen_file_that_cannot_be_used_is_refused(text, words, tmp_path, folder, read):
    if text is not None:
        (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        find_labels(read(folder(*FILES)), str(tmp_path / "mine.csv"))


@pytest.mark.parametrize(
    "text",
    [
        ",shot,class\n0,2.png,cat\n1,0.png,dog\n2,1.png,cat\n",
        "ID,ファイル名,class\n0,2.png,cat\n1,0.png,dog\n2,1.png,cat\n",
        "id,shot,class\n1,0.png,dog\n2,1.png,cat\n3,2.png,cat\n",
        ",shot,class\n0,2,cat\n1,0,dog\n2,1,cat\n",
        '"file"\t"class"\n"1"\t"0.png"\t"dog"\n"2"\t"1.png"\t"cat"\n"3"\t"2.png"\t"cat"\n',
        "filename, cat, dog\n0.png, 0, 1\n1.png, 1, 0\n2.png, 1, 0\n",
    ],
)
def test_numbered_files_are_not_matched_by_the_row_numbers(text, folder, read):
    root = folder("0.png", "1.png", "2.png")
    (root / "Labels.CSV").write_bytes(text.encode())
    assert find_labels(read(root), "auto").classes.texts() == ["dog", "cat", "cat"]


def test_ids_that_lost_their_zeros_still_match(folder, read):
    root = folder("000.png", "001.png", "010.png")
    (root / "labels.csv").write_text("id,label\n10,a\n0,b\n1,c\n")
    assert find_labels(read(root), "auto").classes.texts() == ["b", "c", "a"]
