"""Images of any number of channels, from the analysis to its figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.plotting.thumbnails import thumbnail
from engine.errors import InputError


@pytest.mark.parametrize("method", ["pca", "2dpca", "2d2pca"])
@pytest.mark.parametrize("channels", [2, 4, 6])
def test_all_channels_are_analysed_and_each_can_be_shown(method, channels, tmp_path):
    images = np.random.default_rng(3).integers(0, 256, (14, 10, 12, channels), np.uint8)
    found = analyze(images, method=method, axis_order="NYXC", align=method == "2dpca")
    if method == "pca":
        assert_allclose(found.eigenvalues, PCA().fit(images.reshape(14, -1) / 255).explained_variance_[:13])
    for shown in (found, analyze(images, method=method, axis_order="NYXC", channel=2)):
        for name in ("eigenimages", "reconstruction", "outliers"):
            assert any(getattr(one, "placed", None) for one in shown.figure(name).artists)
    assert_allclose(thumbnail(shown.analysis, 3)[..., 0], images[3, ..., 1], atol=3)
    found.save(tmp_path / "a.eigenlens")
    assert_allclose(analyze(tmp_path / "a.eigenlens").scores, found.scores, atol=1e-9)
    with pytest.raises(InputError, match=f"the last is {channels}"):
        analyze(images, axis_order="NYXC", channel=7)
