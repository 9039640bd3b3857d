"""Any file content gives either a data set or a clear InputError, and uses little memory."""

import csv
import gzip
import io
import math
import os
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.core.dataset import Dataset
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.metadata.rules import find_labels
from engine.sources.reading import read_source

HANDS = read_source(Settings("example:hands"))
seeded = settings(
    max_examples=int(os.environ.get("EIGENLENS_EXAMPLES", 120)),
    derandomize=True,
    database=None,
    deadline=None,
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def check_reads_or_fails_clearly(source, rule="auto"):
    tracemalloc.start()
    try:
        dataset = source if isinstance(source, Dataset) else read_source(Settings(str(source)))
        labels = find_labels(dataset, rule)
    except InputError as error:
        assert 1 <= len(str(error).splitlines()) <= 2
    else:
        assert len(dataset.pixels) == len(set(dataset.files)) == len(labels.classes.codes) >= 2
        assert np.isfinite(dataset.pixels).all()
        assert len(set(dataset.feature_names)) == (dataset.shape[0] if dataset.is_table else 0)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20_000_000


@st.composite
def damaged(draw, valid_files):
    data = draw(valid_files)
    if draw(st.integers(0, 2)):
        return data
    offset = draw(st.integers(0, len(data)))
    return (
        data[:offset] + draw(st.binary(max_size=4)) + data[offset + draw(st.sampled_from([0, 1, 4, 9999])) :]
    )


@st.composite
def idx_files(draw, dimensions):
    code, size = draw(st.sampled_from([(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]))
    shape = [draw(st.sampled_from([3, 3, 3, 2, 1, 0, 60_000, 2**32 - 1])) for _ in range(draw(dimensions))]
    length = min(math.prod(shape) * size, 700)
    data = struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape)
    data += draw(st.binary(min_size=length, max_size=length))
    return gzip.compress(data, mtime=0) if draw(st.booleans()) else data


@seeded
@given(damaged(idx_files(st.integers(0, 5))), damaged(idx_files(st.integers(1, 2))))
def test_any_idx_file_is_read_or_refused(scratch, images, labels):
    (folder := scratch / "idx").mkdir(exist_ok=True)
    (folder / "images").write_bytes(images)
    (folder / "labels").write_bytes(labels)
    check_reads_or_fails_clearly(folder / "images")
    check_reads_or_fails_clearly(folder)


WORDS = [
    "",
    " ",
    "1",
    "0",
    "2",
    "-2.5",
    "1,5",
    "1,234",
    "1e999",
    "nan",
    "id",
    "label",
    "x",
    "pixel0",
    "#",
    '"',
    "Total",
    "file",
    "rock/01.png",
    "é",
    "column 1",
    "x (2)",
]
cells = st.sampled_from(WORDS) | st.sampled_from(WORDS[2:6]) | st.text(max_size=3)
tables = st.builds(
    lambda rows, delimiter, encoding: "\n".join(map(delimiter.join, rows)).encode(encoding, "replace"),
    st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(cells, min_size=n, max_size=n + 1), max_size=6)),
    st.sampled_from(",;\t "),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)


@seeded
@given(damaged(tables) | st.binary(max_size=100))
def test_any_table_or_labels_file_is_read_or_refused(scratch, data):
    (scratch / "t.csv").write_bytes(data)
    check_reads_or_fails_clearly(scratch / "t.csv")
    check_reads_or_fails_clearly(HANDS, str(scratch / "t.csv"))


def npy_file():
    np.save(file := io.BytesIO(), np.arange(24.0).reshape(2, 3, 4))
    return file.getvalue()


@seeded
@given(damaged(st.just(npy_file())))
@example(npy_file().replace(b"\1\0", b"\2\0", 1))  # This change makes the header claim a length of 660 MB.
def test_any_npy_file_is_read_or_refused(scratch, data):
    (scratch / "a.npy").write_bytes(data)
    check_reads_or_fails_clearly(scratch / "a.npy")


@seeded
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=2, max_size=6),
    st.sampled_from([",.", ";.", "\t.", ";,"]),
)
def test_numbers_in_a_csv_file_are_read_exactly(scratch, rows, dialect):
    with (scratch / "n.csv").open("w", newline="") as file:
        written = [[repr(value).replace(".", dialect[1]) for value in row] for row in rows]
        csv.writer(file, delimiter=dialect[0]).writerows([["x", "y"], *written])
    assert read_source(Settings(str(scratch / "n.csv"))).pixels.tolist() == list(map(list, rows))
