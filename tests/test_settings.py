"""What must hold for every setting. A new one fails here until CHANGES has a value for it."""

import json
from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.analysis.view import View
from engine.core.values import Edit
from engine.errors import InputError
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import SETTINGS, STAGES, Settings
from tests import toys

CHANGES = {
    "size": "8x8",
    "color": "rgb",
    "fit": "pad",
    "background": "black",
    "labels": "none",
    "class_edits": {"a/0.png": "b"},
    "classes": "a,b",
    "limit": 4,
    "only": ["a/0.png", "b/1.png", "c/2.png", "c/3.png"],
    "exclude": "a/1.png",
    "normalize": True,
    "align": True,
    "region": "ellipse:1,1,8,9",
    "features": "profile",
    "method": "2d2pca",
    "threshold": 0.5,
    "k": 1,
    "linkage": "single",
    "distance": "columns",
    "clusters": 5,
    "unplaced": [Edit("gone.png", "exclude", "", 7)],
}
EVERY = pytest.mark.parametrize("name", [name for name in SETTINGS if name != "source"])
# The pipeline's function for each stage that is worth sparing.
WORK = {
    "read": "read_source",
    "label": "labels_of",
    "subset": "chosen_rows",
    "prepare": "prepare",
    "extract": "extract",
    "fit": "fit",
    "tree": "build_tree",
}


@pytest.fixture
def before(tmp_path, write_set, monkeypatch):
    toys.install(monkeypatch)
    return lambda name: pipeline.run(
        Settings(
            str(write_set(tmp_path / "set")),
            linkage="average",
            method="2dpca" if name == "distance" else "pca",
        )
    )


def assert_same(one, other):
    assert (one.k, one.files(), one.classes.texts()) == (other.k, other.files(), other.classes.texts())
    assert one.clustering.clusters.texts() == other.clustering.clusters.texts()
    for part in (
        lambda analysis: analysis.pictures.values(slice(None)),
        lambda analysis: analysis.features,
        lambda analysis: analysis.errors,
        lambda analysis: analysis.coordinates.points[:, :2],
        lambda analysis: analysis.clustering.tree.heights,
    ):
        np.testing.assert_allclose(part(one), part(other), atol=1e-8)


@EVERY
def test_a_change_repeats_its_stage_and_no_earlier_one_and_leaves_nothing_stale(name, before, monkeypatch):
    old, ran, own = before(name), set(), SETTINGS[name].stage
    settings = replace(old.settings, **{name: CHANGES[name]})
    assert settings != old.settings
    fresh = pipeline.run(settings)
    for stage, function in WORK.items():

        def spy(*arguments, stage=stage, work=getattr(pipeline, function), **options):  # noqa: B008
            ran.add(stage)
            return work(*arguments, **options)

        monkeypatch.setattr(pipeline, function, spy)
    assert_same(pipeline.run(settings, old), fresh)
    assert own in ran or own not in WORK
    assert not ran & set(STAGES[: STAGES.index(own)])
    assert "fit" not in ran or name not in ("labels", "class_edits", "unplaced")


@EVERY
def test_it_survives_saving(name, before, tmp_path):
    old = before(name)
    analysis = pipeline.run(replace(old.settings, **{name: CHANGES[name]}), old)
    save(analysis, View(), tmp_path / "a.eigenlens")
    opened = open_source(str(tmp_path / "a.eigenlens"), {}).analysis
    assert opened.settings == analysis.settings
    assert_same(opened, analysis)
    assert Settings.from_json(json.loads(json.dumps(analysis.settings.as_json(True)))) == analysis.settings


@EVERY
def test_its_text_for_a_command_reads_back_and_nonsense_is_refused(name, before):
    kind, value = SETTINGS[name].kind, getattr(Settings(**{name: CHANGES[name]}), name)
    if SETTINGS[name].help and name not in ("only", "exclude", "normalize", "align"):
        assert kind.read(kind.text(value)) == value
    if name != "classes":  # a class can be any value's text
        with pytest.raises(InputError, match=f"The setting {name} cannot be used"):
            Settings(**{name: -1.5})
