"""Test the reading of CSV and TSV tables and of `.npy` arrays."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine.sources import limits
from engine.sources.metadata.rules import find_labels

CLEAN = "length,mass,species\n5.1,1200.5,café\n-4.9,0.125,café\n6,980,Große Art\n7.25,15000,Große Art\n"
VALUES = [[5.1, 1200.5], [-4.9, 0.125], [6, 980], [7.25, 15000]]
CLASSES = ["café", "café", "Große Art", "Große Art"]
HEADER = CLEAN.splitlines()[0]
ROWS = CLEAN.splitlines()[1:]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def with_ids(name, ids):
    return "\n".join([f"{name}{HEADER}", *(f"{key},{row}" for key, row in zip(ids, ROWS, strict=True))])


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("1200", "1.200").replace("15000", "15.000"),
    "spaced thousands": EUROPEAN.replace("1200", "1\u202f200"),
    "quoted decimal commas": "\n".join('"' + row.replace(";", '","') + '"' for row in EUROPEAN.splitlines()),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("15000", '"15,000"'),
    "typography": CLEAN.replace("-", "−").replace("0.125", "12.5%").replace("980", "9.8E+02"),
    "excel's hint": "sep=;\n" + EUROPEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": EUROPEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "spare columns": "".join(f",{row},,\n" for row in CLEAN.splitlines()),
    "title": "Flowers of 2024\n\n" + CLEAN,
    "padded title": "Flowers, measured;;\nYear;2024;\n" + EUROPEAN,
    "comments": "# by me\n# " + CLEAN + "# the end\n",
    "no header": "\n".join(ROWS),
    "title and no header": "Flowers\n" + "\n".join(ROWS),
    "no header, decimal commas": EUROPEAN.partition("\n")[2],
    "repeated header": "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "total": with_ids("id,", "1234") + "\nTotal,13.45,17180.625,",
    "autosum": CLEAN + "13.45,17180.625,",
    "mean and deviation": CLEAN + "\n3.36,4295.2,Average\n5.6,7156,SD\n",
    "r row names of a subset": with_ids("", "1479").replace(",", "\t"),
    "id": with_ids("Id,", [17, 4, 99, 5]),
    "text id": with_ids("sample_id,", "abcd"),
    "pandas index": with_ids(",", [0, 1, 5, 7]),
    "r row names": with_ids("", "1234"),
    "row numbers and no header": with_ids("id,", "1234").partition("\n")[2],
    "any name for the only text column": CLEAN.replace("species", "kind"),
    "names beside the class": with_ids("plant,", "abcd").replace("species", "kind"),
}


@pytest.fixture
def table(tmp_path):
    def table(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return table


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_csv_dialect_gives_the_same_result(spelling, table, read):
    dataset = read(table(SPELLINGS[spelling]))
    assert dataset.pixels.tolist() == VALUES
    assert dataset.files == ("t.csv#0", "t.csv#1", "t.csv#2", "t.csv#3")
    assert "no header" in spelling or dataset.feature_names == ("length", "mass")
    assert find_labels(dataset, "auto").classes.texts() == CLASSES


@pytest.mark.parametrize("name", ["label", "Class", "TARGET", "species"])
def test_a_numeric_class_column_is_not_a_feature(name, table, read):
    dataset = read(table(f"x,{name},y,site\n1,0.0,2,a\n3,1.0,4,b\n5,,6,b\n"))
    assert (dataset.pixels.dtype, dataset.pixels.tolist()) == (np.float64, [[1, 2], [3, 4], [5, 6]])
    assert dataset.labels.classes.texts() == ["0", "1", ""]
    assert dataset.labels.columns["site"].texts() == ["a", "b", "b"]
    assert dataset.notes == ("Not analysed: 'site', as text.",)


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("0,1\n0.5,2.5\n1.5,3\n", ("0", "1"), [0.5, 2.5]),
        (",0,1\n0,7,8\n1,9,4\n", ("0", "1"), [7, 8]),
        ("sample,400,450\na,7,8\nb,9,4\n", ("400", "450"), [7, 8]),
        ("country,2019,2020\na,7,8\nb,9,4\n", ("2019", "2020"), [7, 8]),
        ("400,410,420\n0.5,2,3\n1.5,3,9\n", ("400", "410", "420"), [0.5, 2, 3]),
        ("X,a,b\n" + "".join(f"{n},7,{n % 2}\n" for n in range(1, 7)), ("a", "b"), [7, 1]),
        ("1,2,3\n4.5,5,7\n", ("column 1", "column 2", "column 3"), [1, 2, 3]),
        ("1,2,3\n4,5,7\n", ("column 1", "column 2", "column 3"), [1, 2, 3]),
        ("0.5,2,no\n1.5,3,yes\n", ("column 1", "column 2"), [0.5, 2]),
        ("  1.5   2\n 10.5  30\n", ("column 1", "column 2"), [1.5, 2]),
        ("BMI,BMI\n1,2\n3,4\n", ("BMI", "BMI (2)"), [1, 2]),
        ("x,y\n1,5\n2,3\n3,9\n4,1\n", ("x", "y"), [1, 5]),
        ("x;y\n1,234;5,678\n2,345;1\n", ("x", "y"), [1.234, 5.678]),
        ("x,y,ACID\n1,2,3\n4,5,6\n", ("x", "y", "ACID"), [1, 2, 3]),
    ],
)
def test_the_header_is_detected(text, columns, first, table, read):
    dataset = read(table(text))
    assert (dataset.feature_names, dataset.pixels[0].tolist()) == (columns, first)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("utf-8", "€ü"), ("utf-8", "éä"), ("cp1252", "café au lait"), ("cp932", "りんご"), ("utf-16", "猫")],
)
def test_a_class_far_down_a_long_file_keeps_its_letters(encoding, word, table, read):
    text = "x,y,class\n" + "1.5,2,a\n" * 9000 + f"1,2,{word}\n" * 20
    assert read(table(text.encode(encoding))).labels.classes.names == ("a", word)


def test_a_western_table_is_not_taken_for_utf_16(table, read):
    text = "x,y,class\n" + "1.5,2,a\n" * 3 + "1,2,é\n" * 40
    assert read(table(text.encode("cp1252"))).labels.classes.names == ("a", "é")


@pytest.mark.parametrize("header", ["pixel{0}", "pixel_{1}_{2}", "{1}x{2}", "X{1}x{2}", "{0}", None])
@pytest.mark.parametrize("label_first", [True, False])
def test_pixel_columns_are_images(header, label_first, table, read):
    images = np.random.default_rng(0).integers(0, 256, (6, 8, 8), np.uint8)
    rows = [[*image.ravel(), index % 2] for index, image in enumerate(images)]
    if header:
        rows.insert(0, [*(header.format(n, n // 8 + 1, n % 8 + 1) for n in range(64)), "label"])
    dataset = read(
        table("\n".join(",".join(map(str, [row[-1], *row[:-1]] if label_first else row)) for row in rows))
    )
    assert_array_equal(dataset.pixels, images, strict=True)
    assert dataset.labels.classes.texts() == list("010101")


def test_pixel_columns_need_not_be_8_bit(table, read):
    header = "pixel0,pixel1,pixel2,pixel3\n"
    assert_allclose(read(table(header + "0,127.5,255,0\n0,0,0,51")).pixels[0], [[0, 0.5], [1, 0]])
    assert_allclose(read(table(header + "0,0.5,1,0\n0,0,0,1")).pixels[0], [[0, 0.5], [1, 0]])
    assert read(table("pixel0,pixel1,pixel2\n1,2,3\n4,5,6")).is_table


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,y\n1,2\n3,\n", "row 3 has no value under 'y'"),
        ("x,y\n1,abc\n3,4\n5,6\n", "row 2, column 2 ('y') is 'abc', not a number"),
        ("x,y\n1,2\n3,abc\n", "row 3, column 2 ('y') is 'abc'"),
        ("x,y\n1,2\nabc,def\n", "row 3, column 1 ('x') is 'abc'"),
        ("x,y\n1,2\n3,abc\n4,5\n6,def\n7,ghi\n", "row 3, column 2 ('y') is 'abc'"),
        ("1,abc,3\n4,5,6\n7,8,9\n", "row 1, column 2 is 'abc'"),
        ("x,y\n1,2\n1e999,1_0\n3,4\n", "row 3, column 1"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "row 3 has a cell where the table has no column"),
        ('x,y\n"1,234",2\n"5,678",3\n', "decimals or thousands"),
        ("", "is empty"),
        ("x,y\n1,2\n", "only one row"),
        ("Just some\nwords\n", "no columns of numbers"),
        (b"PK\3\4", "damaged ZIP"),
        (pickle.dumps([1]), "pickle"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_an_error_names_its_row_and_column(content, words, table, refusal):
    assert words in refusal(table(content))


@pytest.mark.parametrize("limit", ["MAX_SAMPLES", "MAX_COLUMNS", "MAX_TEXT_BYTES"])
def test_a_table_past_a_limit_is_refused(limit, table, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    assert "limit" in refusal(table(CLEAN))


@pytest.mark.parametrize(
    "change",
    [
        np.array,
        np.asfortranarray,
        lambda a: a.astype(np.int64),
        lambda a: (a / 255).astype(">f4"),
        lambda a: a.astype(">u2") * 257,
    ],
)
@pytest.mark.parametrize("kind", ["greys", "colours"])
def test_an_npy_stack_is_read(kind, change, request, tmp_path, read):
    images = request.getfixturevalue(kind)
    np.save(tmp_path / "a.npy", change(images))
    dataset = read(tmp_path / "a.npy")
    white = 1 if dataset.pixels.dtype.kind == "f" else np.iinfo(dataset.pixels.dtype).max
    assert_allclose(dataset.pixels / white, images / 255, atol=1e-7)
    assert dataset.files[1] == "a.npy#1"


def test_other_npy_layouts_are_read(tmp_path, greys, colours, read):
    layouts = [
        (greys[..., None], greys),
        (np.stack([greys] * 3, 3), greys),
        (np.moveaxis(colours, 3, 1), colours),
    ]
    for stored, expected in [
        *layouts,
        (greys > 99, (greys > 99) * np.uint8(255)),
        (greys[0], greys[0] * 1.0),
    ]:
        np.save(tmp_path / "a.npy", stored)
        assert_array_equal(read(tmp_path / "a.npy").pixels, expected, strict=True)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}, {}]), "pickled"),
        (np.zeros(5), "shape (5)"),
        (np.zeros((2,) * 9), "shape (2, 2, 2"),
        (np.zeros((2, 2), complex), "real numbers"),
        (np.zeros((0, 2)), "no samples"),
        (np.array([[1, 2], [3, np.nan]]), "no value under 'column 2'"),
    ],
)
def test_an_unusable_npy_is_refused(array, words, tmp_path, refusal):
    np.save(tmp_path / "a.npy", array)
    assert words in refusal(tmp_path / "a.npy")


def test_a_truncated_npy_is_refused(tmp_path, greys, refusal):
    np.save(path := tmp_path / "a.npy", greys)
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in refusal(path)


def test_a_class_named_like_a_summary_stays(table, read):
    dataset = read(table("x,y,class\n1,2,good\n3,5,average\n4,1,good\n2,9,poor\n7,7,average\n"))
    assert dataset.labels.classes.counts() == {"average": 2, "good": 2, "poor": 1}
    assert len(read(table("name,x,y\nAnn,1,2\nBo,3,5\nCy,4,1\nMax,2,9\n")).files) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_one_row_too_many_is_refused_before_any_is_converted(
    tmp_path, monkeypatch, read, refusal, encoding, end
):
    monkeypatch.setattr(limits, "MAX_SAMPLES", 300)
    rows = [f'{n % 7}.5,{n * n},"two{end}lines"' for n in range(301)]
    lines = ["x,y,note", *rows[:250], "", ",,", "# a comment", "x,y,note", *rows[250:]]
    (tmp_path / "t.csv").write_text(end.join(lines[:-1]) + end, encoding, newline="")
    assert len(read(tmp_path / "t.csv").files) == 300
    (tmp_path / "t.csv").write_text(end.join(lines), encoding, newline="")
    monkeypatch.setattr("engine.sources.tables.text_table._parse_block", None)
    assert "limit of 300 samples" in refusal(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "cp1250", "cp1251", "cp949", "gb18030", "cp950", "mac_roman", "cp850"]
)
def test_utf_8_is_always_right_and_no_legacy_encoding_breaks_the_rows(encoding, table, read):
    words = ["€ü", "😀", "−½", "Łódź", "кошка", "고양이", "北京", "許功蓋", "Ångström", "µm", "°C"]
    for word in (word for word in words if b"?" not in word.encode(encoding, "replace")):
        for count in (3, 4, 40):
            rows = [f"{n * n % 7},{n / 4},{word if n % 2 else 'a'}" for n in range(count)]
            dataset = read(table("\r\n".join(["x,y,class", *rows]).encode(encoding)))
            assert dataset.pixels.tolist() == [[n * n % 7, n / 4] for n in range(count)]
            assert len(names := dataset.labels.classes.names) == 2 and (encoding != "utf-8" or word in names)
