"""Files that release 0.2.0 stored open completely, even if their sources are read differently now."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.pipeline import run
from engine.saved.migrations.format_2 import keep_saved_cluster_count
from engine.saved.opening import open_source, refit
from engine.saved.writing import save
from engine.settings import Settings
from main import main

EDITED = ["ica", "silhouettes", "ome_set", "nifti", "bands", "dicom", "inverted", "rgb_fits", "table"]
OTHERS = ["network", "aligned", "objects", "multiband", "truth", "channel_files", "flattened", "spectra"]
WRONG_VALUES = ["dicom"]  # No setting gives these values any more, so the saved thumbnails are used.


@pytest.fixture
def home(unpack_release):
    return unpack_release("663a8e0")


def expected_of(home, name):
    return json.loads((home / "expected.json").read_bytes())[name]


def assert_as_stored(analysis, expected):
    assert (analysis.files(), analysis.classes.texts()) == (expected["files"], expected["classes"])
    assert {title: column.texts() for title, column in analysis.columns.items()} == expected["extras"]
    assert list(analysis.inputs.shape) == expected["shape"]
    assert analysis.clustering.clusters.texts() == expected["clusters"]
    np.testing.assert_allclose(analysis.inputs.values(slice(None)).sum(axis=1), expected["sums"], atol=1e-6)
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected["eigenvalues"])
    np.testing.assert_allclose(analysis.scores, expected["scores"])


@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize("name", EDITED + OTHERS)
def test_a_saved_analysis_opens_as_it_was_and_can_be_saved_again(home, name, with_source):
    expected = expected_of(home, name)
    if not with_source:
        (shutil.rmtree if (source := home / expected["source"]).is_dir() else Path.unlink)(source)
    analysis = open_source(str(home / f"{name}.eigenlens"), {}).analysis
    save(analysis, View(), home / "again.eigenlens")
    for reopened in (analysis, open_source(str(home / "again.eigenlens"), {}).analysis):
        assert reopened.has_originals == (with_source and name not in WRONG_VALUES)
        assert_as_stored(reopened, expected)


@pytest.mark.parametrize("name", EDITED)
def test_edits_stay_on_their_samples_when_the_source_is_read_again(home, name):
    expected = expected_of(home, name)
    analysis = refit(open_source(str(home / f"{name}.eigenlens"), {}).analysis, {})
    assert (analysis.files(), analysis.classes.texts()) == (expected["files"], expected["classes"])
    assert not analysis.settings.unplaced


@pytest.mark.parametrize(
    "name", ["ica", "aligned", "silhouettes", "objects", "ome_set", "nifti", "bands", "table"]
)
def test_new_samples_get_the_scores_that_the_release_gave(home, name):
    analysis = open_source(str(home / f"{name}.eigenlens"), {}).analysis
    new = project(analysis, analysis.settings.source, get_calibration(analysis))
    np.testing.assert_allclose(new.scores, expected_of(home, name)["projected"], atol=1e-6)


def test_the_network_gives_new_images_the_scores_that_the_release_gave(home, real_network):
    analysis = open_source(str(home / "network.eigenlens"), {}).analysis
    new = project(analysis, analysis.settings.source, get_calibration(analysis))
    np.testing.assert_allclose(new.scores, expected_of(home, "network")["projected"], atol=1e-3)


@pytest.mark.parametrize("name", EDITED + OTHERS)
def test_a_note_says_when_the_files_are_read_differently_now(home, name):
    notes = open_source(str(home / f"{name}.eigenlens"), {}).notes
    differently = name in ("ome_set", "nifti", "inverted", "rgb_fits", "dicom")
    assert any(note.startswith("An earlier release") for note in notes) == differently


def test_migration_keeps_the_cluster_count_of_a_tree_without_classes(tmp_path):
    """Use two groups that differ only along PC1. Format 2 separated them even when PC1 was skipped."""
    table = np.random.default_rng(0).normal(size=(80, 4))
    table[:40, 0] += 30
    np.save(tmp_path / "table.npy", table)
    analysis = run(Settings(str(tmp_path / "table.npy"), k=4, skip=(1,)))
    assert analysis.clustering.count == 1
    assert (
        keep_saved_cluster_count(analysis).settings.clusters
        == analysis.clustering.tree.count_clusters_at_widest_gap()
        > 1
    )


def test_a_refit_says_that_it_keeps_the_earlier_reading(home, capsys):
    words = ["--refit", "--figures", "none", "--out", str(home / "out")]
    assert main(["analyze", str(home / "ome_set.eigenlens"), *words]) == 0
    assert "keeps that reading" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["dicom", "bands"])
def test_new_images_get_a_warning_only_if_the_model_may_hold_wrong_values(home, name):
    analysis = open_source(str(home / f"{name}.eigenlens"), {}).analysis
    notes = project(analysis, analysis.settings.source, get_calibration(analysis)).dataset.notes
    assert any("may therefore be wrong" in note for note in notes) == (name == "dicom")
