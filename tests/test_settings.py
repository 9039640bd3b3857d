"""Checks for every setting. A new setting fails them until CHANGES has a value for it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from engine import pipeline
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import thumbnail
from engine.core.setting_types import Edit
from engine.errors import InputError
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import SETTINGS, STAGES, Settings
from tests import toys
from tests.drawn import write_leaves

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
    "ignore": "a/0*",
    "keep": "a/0_mask.png",
    "keep_all": True,
    "every": 2,
    "class_column": "site",
    "split_column": "part",
    "ignore_column": "site",
    "where": "site=x",
    "skip": "1",
    "object": True,
    "keep_angle": True,
    "keep_size": True,
    "object_threshold": 0.6,
}
FOR_A_STACK = {
    "array": "other",
    "axis_order": "NCYX",
    "sample_axis": 1,
    "slice": {"C": 1},
    "plain": True,
    "channel": 2,
}
FOR_A_TABLE = {"transpose": True, "drop_column": "b", "missing": "mean", "scale": True, "reader_version": 1}
CHANGES |= FOR_A_STACK | FOR_A_TABLE
EVERY_SETTING = pytest.mark.parametrize("name", [name for name in SETTINGS if name != "source"])
# This maps each slow stage to the function that the pipeline calls for it.
STAGE_FUNCTIONS = {
    "read": "read_source",
    "find": "find_specimens",
    "label": "load_labels",
    "subset": "choose_rows",
    "prepare": "prepare",
    "extract": "extract",
    "fit": "fit",
    "tree": "build_tree",
}


@pytest.fixture
def before(tmp_path, write_set, monkeypatch):
    """Return a function that analyses a source that suits the named setting, before that setting changes."""
    toys.install(monkeypatch)
    random, folder = np.random.default_rng(0), write_set(tmp_path / "set")
    shutil.copy(folder / "b/0.png", folder / "a/0_mask.png")
    rows = [f"{kind}/{n}.png,{'xy'[n % 2]},{n % 3}\n" for kind in "abc" for n in range(6)]
    (folder / "sheet.csv").write_text("file,site,part\n" + "".join(rows))
    np.savez(tmp_path / "a.npz", one=random.random((8, 6, 5, 2)), other=random.random((9, 4, 4)))
    rows = [",".join(map(str, row)) for row in random.random((12, 5)).round(2)]
    (tmp_path / "a.csv").write_text("\n".join(["a,b,c,d,e", *rows, "1,,3,4,2"]))

    def before(name):
        source = "a.npz" if name in FOR_A_STACK else "a.csv" if name in FOR_A_TABLE else "set"
        if SETTINGS[name].stage == "find":
            write_leaves(tmp_path / "leaves", 3)
            return pipeline.run(Settings(str(tmp_path / "leaves"), size="40x30", object=name != "object"))
        method = "2dpca" if name == "distance" else "pca"
        array = "one" if name in FOR_A_STACK else ""
        return pipeline.run(Settings(str(tmp_path / source), linkage="average", method=method, array=array))

    return before


def assert_same(actual, expected):
    assert (actual.k, actual.files(), actual.classes.texts()) == (
        expected.k,
        expected.files(),
        expected.classes.texts(),
    )
    assert actual.clustering.clusters.texts() == expected.clustering.clusters.texts()
    for part in (
        lambda analysis: analysis.images.values(slice(None)),
        lambda analysis: analysis.scores,
        lambda analysis: thumbnail(analysis, 0),
        lambda analysis: analysis.split.codes if analysis.split else 0,
        lambda analysis: len(analysis.all_columns),
        lambda analysis: analysis.errors,
        lambda analysis: analysis.coordinates.points[:, :2],
        lambda analysis: analysis.clustering.tree.heights,
    ):
        np.testing.assert_allclose(part(actual), part(expected), atol=1e-8)


@EVERY_SETTING
def test_a_change_repeats_no_earlier_stage_and_equals_a_fresh_run(name, before, monkeypatch):
    old, ran, own_stage = before(name), set(), SETTINGS[name].stage
    settings = replace(old.settings, **{name: CHANGES[name]})
    assert settings != old.settings
    fresh = pipeline.run(settings)
    for stage, function in STAGE_FUNCTIONS.items():

        def spy(*arguments, stage=stage, work=getattr(pipeline, function), **options):  # noqa: B008
            ran.add(stage)
            return work(*arguments, **options)

        monkeypatch.setattr(pipeline, function, spy)
    assert_same(pipeline.run(settings, old), fresh)
    assert own_stage in ran or own_stage not in STAGE_FUNCTIONS
    assert not ran & set(STAGES[: STAGES.index(own_stage)])
    assert "fit" not in ran or name not in ("labels", "class_edits", "unplaced")


@EVERY_SETTING
def test_a_setting_survives_saving(name, before, tmp_path):
    old = before(name)
    analysis = pipeline.run(replace(old.settings, **{name: CHANGES[name]}), old)
    save(analysis, View(), tmp_path / "a.eigenlens")
    opened = open_source(str(tmp_path / "a.eigenlens"), {}).analysis
    assert opened.settings == analysis.settings
    assert_same(opened, analysis)
    assert Settings.from_json(json.loads(json.dumps(analysis.settings.as_json(True)))) == analysis.settings


@EVERY_SETTING
def test_a_setting_is_parsed_from_its_own_text_and_refuses_nonsense(name, before):
    kind, value = SETTINGS[name].kind, getattr(Settings(**{name: CHANGES[name]}), name)
    if SETTINGS[name].help and not isinstance(value, bool):
        assert kind.read(value[0] if kind.repeated else kind.to_text(value)) == (
            value[:1] if kind.repeated else value
        )
    if name != "classes":  # Any value can be the name of a class.
        with pytest.raises(InputError, match=f"The setting {name} cannot be used"):
            Settings(**{name: -1.5})
