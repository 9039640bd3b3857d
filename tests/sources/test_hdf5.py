"""Reading HDF5: no-data values, compression filters, and files with very many arrays."""

import subprocess
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import analyze
from engine.settings import Settings
from engine.sources.containers import hdf5
from engine.sources.reading import read_source

VALUES = np.random.default_rng(0).integers(0, 4000, (6, 8, 10))


@pytest.mark.parametrize(
    ("dtype", "attributes", "marks"),
    [
        ("f4", {"_FillValue": -9999.0, "missing_value": -8888.0}, [-9999, -8888]),
        ("f4", {"_FillValue": np.nan, "missing_value": 1e20}, [np.nan, 1e20]),
        ("f4", {"_FillValue": -3.403e38 * 0.99995, "missing_value": -1}, [np.finfo("f4").min, -1]),
        ("f8", {"missing_value": [-1.0, -2.0, -3.0]}, [-1, -2, -3]),
        ("i2", {"_FillValue": -32768, "missing_value": [-1, -2]}, [-32768, -1, -2]),
        ("u2", {"_FillValue": -1, "missing_value": [np.nan, 65535, 65534]}, [65535, 65534]),
        ("i2", {"_FillValue": -9, "missing_value": -8, "scale_factor": 0.5, "add_offset": 3}, [-9, -8]),
    ],
)
def test_every_no_data_value_counts_as_missing(dtype, attributes, marks, tmp_path):
    values = VALUES.astype(dtype)
    for pixel, mark in enumerate(marks):
        values[pixel, 0, pixel] = mark
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["field"] = values
        file["field"].attrs.update(attributes)
    analysis = analyze(tmp_path / "a.nc").analysis
    valid = VALUES.reshape(6, -1)[:, len(marks) :] * attributes.get("scale_factor", 1)
    assert analysis.inputs.active_size == valid.shape[1]
    assert_allclose(analysis.model.spectrum.total * analysis.unit**2, valid.var(axis=0, ddof=1).sum(), 1e-5)


def test_no_data_values_apply_to_metadata_columns(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file["field"], file["depth"] = VALUES, [1.5, -9, 2.5, -8, 3.5, 4.5]
        file["depth"].attrs.update({"_FillValue": -9, "missing_value": -8})
    assert_array_equal(analyze(tmp_path / "a.nc").columns["depth"], [1.5, np.nan, 2.5, np.nan, 3.5, 4.5])


def test_compressions_from_plugins_are_decoded(tmp_path):
    names = ["Zstd", "Blosc", "Blosc2", "LZ4", "Bitshuffle", "BZip2"]
    values = np.tile(VALUES, (1, 4, 4)).astype("u2")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in names:
            file.create_dataset(name, data=values, chunks=values.shape, **getattr(hdf5plugin, name)())
            assert file[name].id.get_storage_size() < values.nbytes
    # This process has loaded the plugins to write the file, so another process must read it.
    script = """
import sys, numpy
from engine.settings import Settings
from engine.sources.reading import read_source
assert "hdf5plugin" not in sys.modules
numpy.save(sys.argv[2], [read_source(Settings(sys.argv[1], array=name)).pixels for name in sys.argv[3:]])
"""
    command = [sys.executable, "-c", script, tmp_path / "a.h5", tmp_path / "read.npy", *names]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    assert_array_equal(np.load(tmp_path / "read.npy"), [values] * len(names))


def test_an_unknown_compression_is_named(tmp_path, read, refusal):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["plain"] = VALUES
        packed = file.create_dataset(
            "packed", VALUES.shape, "u2", chunks=VALUES.shape, compression=32099, allow_unknown_filter=True
        )
        packed.id.write_direct_chunk((0, 0, 0), bytes(100))
    message = refusal(path, array="packed")
    assert "'packed' is compressed with HDF5 filter 32099" in message and "damaged" not in message
    assert_array_equal(read(path, array="plain").pixels, VALUES)


def test_a_damaged_chunk_is_not_blamed_on_its_compression(tmp_path, refusal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        packed = file.create_dataset("packed", VALUES.shape, "u2", chunks=VALUES.shape, compression="gzip")
        packed.id.write_direct_chunk((0, 0, 0), bytes(100))
    assert "damaged" in refusal(tmp_path / "a.h5")


@pytest.mark.parametrize("group", ["", "run/"])
def test_too_many_arrays_are_refused_before_any_is_opened(group, tmp_path, monkeypatch, refusal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number in range(22):
            file[f"{group}{number}"] = VALUES
    monkeypatch.setattr(hdf5, "MAX_OBJECTS", 20)
    monkeypatch.setattr(h5py.h5o, "open", lambda *_, **__: pytest.fail("An object was opened."))
    assert "more than the limit of 20 arrays" in refusal(tmp_path / "a.h5")


def test_the_arrays_of_a_file_are_not_all_kept_open(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for number in range(50):
            file[str(number)] = VALUES + number
    counts = []

    def count_open_arrays(*_):
        counts.append(h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET))

    dataset = read_source(Settings(str(tmp_path / "a.h5"), array="7"), count_open_arrays)
    assert_array_equal(dataset.pixels, VALUES + 7)
    assert max(counts) - min(counts) <= 2
