"""A source is read by the rules of the stored reader version, and `--plain` affects only image pages."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from engine.analysis.options import View
from engine.errors import InputError
from engine.saved.migrations import migrate_recovery_record
from engine.saved.opening import open_source, refit
from engine.saved.writing import save
from engine.settings import READER_VERSION, Settings
from main import main

TABLES_SAVED_WITH_PLAIN = ["wavelengths", "hash", "diameters", "packed"]


@pytest.fixture
def releases_results(unpack_release, monkeypatch):
    """Go to the folder that tests/stored/make_readers.py wrote, and return what release 0.2.0 computed."""
    home = unpack_release("663a8e0-readers")
    monkeypatch.chdir(home)
    return json.loads((home / "expected.json").read_bytes())


def assert_same_result(analysis, expected):
    assert analysis.has_originals and analysis.files() == expected["files"]
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected["eigenvalues"])


@pytest.mark.parametrize("name", [*TABLES_SAVED_WITH_PLAIN, "gaps"])
def test_an_analysis_keeps_its_reading_when_it_is_saved_and_read_again(releases_results, tmp_path, name):
    opened = open_source(f"{name}.eigenlens", {}).analysis
    assert_same_result(opened, releases_results[name])
    save(opened, View(), tmp_path / "again.eigenlens")
    reopened = open_source(str(tmp_path / "again.eigenlens"), {}).analysis
    assert_same_result(refit(reopened, {}), releases_results[name])


@pytest.mark.parametrize("name", ["wavelengths", "gaps"])
def test_the_reports_command_reproduces_an_earlier_reading(releases_results, tmp_path, name):
    out = tmp_path / "out"
    assert main(["analyze", f"{name}.eigenlens", "--out", str(out), "--figures", "none", "--report"]) == 0
    command = re.search("eigenlens (analyze [^<]*)", (out / "report.html").read_text("utf-8"))[1]
    words = [word for word in shlex.split(html.unescape(command)) if word != "--report"]
    assert main([*words, "--figures", "none", "--save", "reproduced.eigenlens"]) == 0
    assert_same_result(open_source("reproduced.eigenlens", {}).analysis, releases_results[name])


def test_the_report_says_that_its_command_cannot_align_by_whole_pixels(tmp_path):
    saved = Path(__file__).parents[1] / "stored/aligned1.eigenlens"
    assert main(["analyze", str(saved), "--out", str(tmp_path), "--figures", "none", "--report"]) == 0
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "aligned by whole pixels" in report and "gives the same numbers" not in report


@pytest.mark.parametrize("name", TABLES_SAVED_WITH_PLAIN)
def test_reader_version_1_replaces_plain_for_tables(releases_results, name):
    source = releases_results[name]["source"]
    assert_same_result(open_source(source, {"reader_version": 1}).analysis, releases_results[name])
    usual, plain, first = (
        open_source(source, options).analysis.dataset
        for options in ({}, {"plain": True}, {"reader_version": 1})
    )
    np.testing.assert_array_equal(plain.pixels, usual.pixels)
    assert (first.pixels.shape, first.feature_names) != (usual.pixels.shape, usual.feature_names)


def test_turning_plain_pages_off_switches_to_the_current_readers(stored):
    path = str(stored / "hyperstack.eigenlens")
    settings = open_source(path, {}).analysis.settings
    assert (settings.reader_version, settings.plain) == (1, False)
    analysis = open_source(path, {"plain": False}).analysis
    assert analysis.settings.reader_version == READER_VERSION and analysis.dataset.axes.letters


def test_an_analysis_switches_to_the_current_readers_if_they_reproduce_it(unpack_release):
    analysis = open_source(str(unpack_release("663a8e0") / "bands.eigenlens"), {}).analysis
    assert analysis.settings.reader_version == READER_VERSION


@pytest.mark.parametrize(
    ("version", "settings", "reader_version"),
    [(1, {}, 1), (2, {"plain": True}, 1), (2, {"plain": False}, READER_VERSION), (3, {"plain": True}, 3)],
)
def test_a_recovery_file_gets_the_reader_version_of_its_format(version, settings, reader_version):
    record = migrate_recovery_record({"format": version, "source": "a.csv", "settings": settings})
    assert Settings.from_json(record["settings"]).reader_version == reader_version


def test_an_unknown_reader_version_is_refused():
    with pytest.raises(InputError, match="There is no reader version 9"):
        open_source("example:points", {"reader_version": 9})
