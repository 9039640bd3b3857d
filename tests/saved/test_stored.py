"""Files that earlier releases stored open completely, and their sources are read as they were then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.saved.opening import open_source, refit
from engine.saved.writing import save

NAMES = """hyperstack masks table labels_file covariates shapes two_channels display_table gaps""".split()  # noqa: SIM905


@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_a_saved_analysis_opens_as_it_was(stored, name, with_source):
    expected = json.loads((stored / "expected.json").read_bytes())[name]
    if not with_source:
        (shutil.rmtree if (source := stored / expected["source"]).is_dir() else Path.unlink)(source)
    opened = open_source(str(stored / f"{name}.eigenlens"), {})
    analysis = opened.analysis
    assert analysis.has_originals == with_source and bool(opened.notes) != with_source
    assert (analysis.files(), analysis.classes.texts()) == (expected["files"], expected["classes"])
    assert {title: column.texts() for title, column in analysis.columns.items()} == expected["extras"]
    assert list(analysis.inputs.shape) == expected["shape"]
    assert analysis.clustering.clusters.texts() == expected["clusters"]
    np.testing.assert_allclose(analysis.inputs.values(slice(None)).sum(axis=1), expected["sums"])
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected["eigenvalues"])
    np.testing.assert_allclose(analysis.scores, expected["scores"])


@pytest.mark.parametrize("name", NAMES)
def test_a_refit_reads_the_source_as_the_earlier_release_did(stored, name, tmp_path):
    expected = json.loads((stored / "expected.json").read_bytes())[name]
    saved = open_source(str(stored / f"{name}.eigenlens"), {}).analysis
    save(saved, View(), tmp_path / "again.eigenlens")
    analysis = refit(open_source(str(tmp_path / "again.eigenlens"), {}).analysis, {})
    assert (analysis.files(), analysis.classes.texts()) == (expected["files"], expected["classes"])
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected["eigenvalues"])


def test_the_version_2_file_opens():
    """Open a file of format 2. Every release must open this file, so it is never regenerated."""
    opened = open_source(str(Path(__file__).parents[1] / "stored/version2.eigenlens"), {})
    analysis, values = opened.analysis, opened.analysis.inputs.values(slice(None))
    assert (
        analysis.description == "7 of 8 images, 2 classes, 6x5 in 2 channels"
        and analysis.contrast.channel == 1
    )
    assert analysis.inputs.active_size == 58 and analysis.columns["day"].text_at(0) == "2024-03-02"
    assert (analysis.dataset.axes.letters, opened.view.color_by) == ("TCYX", "extra:speed")
    np.testing.assert_allclose(
        analysis.model.spectrum.eigenvalues, np.linalg.eigvalsh(np.cov(values.T))[:-7:-1]
    )


def test_an_aligned_analysis_of_format_1_aligns_new_images_like_its_own(tmp_path):
    """Use a file of release 0.1.0, which aligned images by whole pixels."""
    analysis = open_source(str(Path(__file__).parents[1] / "stored/aligned1.eigenlens"), {}).analysis
    save(analysis, View(), tmp_path / "again.eigenlens")
    for reopened in (analysis, open_source(str(tmp_path / "again.eigenlens"), {}).analysis):
        new = project(reopened, "example:hands", get_calibration(reopened))
        assert reopened.images.shifts.any() and reopened.images.alignment.method == "whole_pixels"
        np.testing.assert_allclose(new.scores[reopened.rows], analysis.scores, atol=1e-9)
