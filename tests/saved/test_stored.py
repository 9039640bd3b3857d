"""What released versions stored opens whole, as it was read then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.saved.opening import open_source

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
    assert {title: column.texts() for title, column in analysis.extras.items()} == expected["extras"]
    assert list(analysis.samples.shape) == expected["shape"]
    assert analysis.clustering.clusters.texts() == expected["clusters"]
    np.testing.assert_allclose(analysis.samples.values(slice(None)).sum(axis=1), expected["sums"])
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, expected["eigenvalues"])
    np.testing.assert_allclose(analysis.features, expected["scores"])
