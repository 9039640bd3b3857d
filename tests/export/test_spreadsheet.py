import csv
import io
import os

import numpy as np
import pytest

from engine.core.files import write_atomically
from engine.core.outputs import Table
from engine.errors import Cancelled, InputError
from engine.export.label_export import export_labels
from engine.export.spreadsheet import MAX_PLAINLY_FORMATTED_NUMBERS, encode_csv, write_csv
from engine.pipeline import run
from engine.settings import Settings

AWKWARD = ["=1+1", "+a", "-1", "@x", "'=q", "''-r", "'plain", "a,b", 'say "so"', "x;=2", "グー", "two\nlines"]


def encode_and_parse(table):
    data = b"".join(encode_csv(table))
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_text_stays_text_and_numbers_stay_numbers():
    texts = [*AWKWARD, "\tt", "\rr", ""]
    header, *rows = encode_and_parse(Table("t", ("=name", "x"), (texts, np.full(len(texts), -1.5))))
    assert header == ["'=name", "x"]
    escaped = ["'=1+1", "'+a", "'-1", "'@x", "''=q", "'''-r"]
    assert [row[0] for row in rows] == [*escaped, *AWKWARD[6:], "'\tt", "'\rr", ""]
    assert {row[1] for row in rows} == {"-1.5"}


def test_a_name_that_is_not_utf8_keeps_its_bytes():
    assert b"caf\xe9.png,1" in b"".join(encode_csv(Table("t", "ab", (["caf\udce9.png"], np.array([1])))))


@pytest.mark.parametrize("extreme", [1.0, 1e-200, 1e200])
def test_many_numbers_keep_ten_digits(extreme):
    random = np.random.default_rng(0)
    values = random.normal(size=(MAX_PLAINLY_FORMATTED_NUMBERS // 10 + 1, 10)) * 10.0 ** random.integers(
        -30, 30, (1, 10)
    )
    values[0] = [0, -0.0, 1, -1, 9.9999999999, -9.9999999994, 1e-5, 1000, np.nextafter(1000, 0), extreme]
    back = np.array(encode_and_parse(Table("t", "abcdefghij", (values,)))[1:], float)
    np.testing.assert_allclose(back, values, rtol=5.1e-10, atol=0)


def test_nan_is_an_empty_cell():
    assert encode_and_parse(Table("t", "ab", (["x"], np.array([np.nan]))))[1] == ["x", ""]


def test_a_cancelled_write_leaves_the_earlier_file(tmp_path):
    def cancel(stage, done, total):
        if done:
            raise Cancelled

    write_atomically(tmp_path / "t.csv", b"earlier")
    with pytest.raises(Cancelled):
        write_csv(tmp_path / "t.csv", Table("t", "a", (np.zeros(50_000),)), cancel)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("name", ["missing/x.csv", "file/x.csv", "folder"])
def test_the_error_names_an_unwritable_path(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=name.split("/")[0]):
        write_atomically(tmp_path / name, b"x")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "x").touch(0o600)
    write_atomically(tmp_path / "x", b"new")
    assert (tmp_path / "x").stat().st_mode & 0o777 == 0o600


def test_exported_labels_open_again_and_can_be_replaced(tmp_path, write_set):
    source = str(write_set(tmp_path / "set", each=5))
    files = run(Settings(source)).dataset.files
    edited = run(
        Settings(source, class_edits=tuple(zip(files, [*AWKWARD, ""], strict=False)), exclude=files[:1])
    )
    export_labels(edited, tmp_path / "set" / "labels.csv")
    again = run(Settings(source))
    assert again.classes.texts() == [*AWKWARD, "", "c", "c"]
    export_labels(again, tmp_path / "set" / "labels.csv")
    with pytest.raises(InputError, match="never overwritten"):
        export_labels(again, tmp_path / "set" / files[0])
