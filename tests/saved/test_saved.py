"""Save analyses and open them again, also when the source has changed or the file is damaged."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import pipeline
from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.analysis.selection import Selection
from engine.analysis.tool import available_figures, make_figure
from engine.core.catalog import ANALYZE_COMMAND
from engine.core.setting_types import Region
from engine.errors import InputError
from engine.export.bundle import export_all
from engine.pipeline import analyse, run
from engine.saved.opening import open_source, refit
from engine.saved.writing import save
from engine.settings import Settings

VIEW = View(
    x=1,
    y=0,
    color_by="cluster",
    thumbnails=True,
    scatter_range=((-1, 1), (-2, 2)),
    tree_range=(1, 5),
    grid_class="b",
    grid_sort="error",
    color_map="gray",
    component=1,
    scree_log=True,
    scree_range=(1, 4),
    columns=(1, 0),
    selection=Selection.of((4, 2), 2),
)
EDITS = {"class_edits": (("a/0.png", "グー"), ("a/1.png", "")), "exclude": ("c/5.png",)}
KINDS = {
    "gram": ((70, 80), EDITS),
    "covariance": ((4, 4), {"k": (3,), "linkage": "complete", "clusters": 2}),
    "prepared": (
        (12, 10, 3),
        {"normalize": True, "align": True, "region": Region("ellipse", 1, 1, 8, 9), "limit": 5},
    ),
    "2dpca": ((12, 10, 3), {"method": "2dpca", "distance": "columns", "linkage": "average"}),
    "2d2pca": ((70, 10), {"method": "2d2pca", "k": (3, 2), "linkage": "none"}),
}


@pytest.fixture
def saved(tmp_path, write_set):
    analysis = run(Settings(str(write_set(tmp_path / "home" / "set", shape=(70, 20))), **EDITS))
    save(analysis, VIEW, tmp_path / "home" / "a.eigenlens")
    return analysis, tmp_path / "home" / "a.eigenlens"


def reopened(path, overrides=None, **options):
    return open_source(str(path), overrides or {}, **options)


def assert_same(actual, expected):
    assert (actual.k, actual.files(), actual.classes.texts()) == (
        expected.k,
        expected.files(),
        expected.classes.texts(),
    )
    assert np.array_equal(actual.model.spectrum.eigenvalues, expected.model.spectrum.eigenvalues)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-10)
    np.testing.assert_allclose(
        actual.coordinates.points[:, :2], expected.coordinates.points[:, :2], atol=1e-8
    )
    np.testing.assert_allclose(actual.errors, expected.errors, atol=1e-10)
    assert (actual.clustering is None) == (expected.clustering is None)
    assert not actual.clustering or actual.clustering.clusters.texts() == expected.clustering.clusters.texts()


@pytest.mark.parametrize("kind", KINDS)
def test_an_analysis_reopens_without_refitting_with_or_without_images(tmp_path, write_set, monkeypatch, kind):
    shape, settings = KINDS[kind]
    analysis = run(Settings(str(write_set(tmp_path / "set", shape=shape)), **settings))
    new = str(write_set(tmp_path / "new", each=2, shape=shape, seed=1))
    limits = calibrate(analysis)
    expected = project(analysis, new, limits)
    save(analysis, VIEW, tmp_path / "a.eigenlens")
    monkeypatch.setattr(pipeline, "fit", None)
    monkeypatch.setattr(pipeline, "prepare", None)

    opened = reopened(tmp_path / "a.eigenlens")
    assert_same(opened.analysis, analysis)
    assert (opened.analysis.settings, opened.view) == (analysis.settings, VIEW)
    np.testing.assert_equal(vars(opened.analysis.calibration), vars(limits))
    assert opened.analysis.has_originals and not opened.notes
    assert np.array_equal(opened.analysis.inputs.values(slice(None)), analysis.inputs.values(slice(None)))

    (tmp_path / "set").rename(tmp_path / "hidden")
    save(reopened(tmp_path / "a.eigenlens").analysis, VIEW, tmp_path / "b.eigenlens")
    alone = reopened(tmp_path / "b.eigenlens")
    assert not alone.analysis.has_originals and alone.missing == analysis.dataset.files
    assert_same(alone.analysis, analysis)
    thumbnails, rows = alone.analysis.dataset.pixels, analysis.rows
    assert np.abs(thumbnails[rows].astype(float) - analysis.dataset.pixels[rows]).mean() < 16
    assert not np.delete(thumbnails, rows, axis=0).any()
    assert all(
        make_figure(name, alone.analysis, VIEW) for name in available_figures(alone.analysis, ANALYZE_COMMAND)
    )
    assert export_all(alone.analysis, VIEW, tmp_path / "out", None, extras=["findings"])
    projected = project(alone.analysis, new, alone.analysis.calibration)
    np.testing.assert_allclose(projected.scores, expected.scores, atol=1e-10)
    assert np.array_equal(projected.novelty.p, expected.novelty.p)

    assert reopened(tmp_path / "b.eigenlens", images=tmp_path / "hidden").analysis.has_originals


def test_without_the_images_k_can_change_but_the_preparation_cannot(saved):
    analysis, path = saved
    expected = run(replace(analysis.settings, k=(15,)))
    shutil.rmtree(path.parent / "set")
    np.testing.assert_allclose(reopened(path, {"k": (15,)}).analysis.scores, expected.scores, atol=1e-9)
    with pytest.raises(InputError, match="original images"):
        reopened(path, {"normalize": True})


def test_more_components_are_computed_after_reopening(tmp_path, write_set):
    settings = Settings(str(write_set(tmp_path / "set", each=40, shape=(12, 12))), k=(2,), linkage="none")
    save(run(settings), View(), tmp_path / "a.eigenlens")
    more = analyse(replace(settings, k=(110,)), reopened(tmp_path / "a.eigenlens").analysis)
    np.testing.assert_allclose(more.scores, run(replace(settings, k=(110,))).scores, atol=1e-9)


def test_the_source_and_labels_file_are_found_after_moving_with_the_analysis(tmp_path, write_set):
    source = write_set(tmp_path / "old" / "data" / "set")
    (tmp_path / "old" / "mine.csv").write_text("file,class,site\na/0.png,x,here\nb/0.png,y,there\n")
    analysis = run(Settings(str(source), labels=str(tmp_path / "old" / "mine.csv")))
    save(analysis, View(), tmp_path / "old" / "a.eigenlens")
    (tmp_path / "old").rename(tmp_path / "new")
    opened = reopened(tmp_path / "new" / "a.eigenlens")
    assert opened.analysis.has_originals and not opened.notes
    assert Path(opened.analysis.settings.labels) == tmp_path / "new" / "mine.csv"
    assert opened.analysis.columns["site"].texts() == analysis.columns["site"].texts()

    (tmp_path / "new" / "mine.csv").write_text("file,class\na/0.png,z\n")
    opened = reopened(tmp_path / "new" / "a.eigenlens")
    assert opened.analysis.classes.names == ("x", "y") and "other classes" in opened.notes[0]
    again = reopened(tmp_path / "new" / "a.eigenlens", {"labels": str(tmp_path / "new" / "mine.csv")})
    assert again.analysis.classes.names == ("z",)


def test_another_folder_of_the_same_name_is_not_taken_for_the_source(saved, tmp_path, write_set):
    write_set(tmp_path / "other" / "set", shape=(70, 20), seed=5)
    opened = reopened(saved[1].rename(tmp_path / "other" / "renamed.bak"))
    assert opened.analysis.has_originals and opened.analysis.settings == saved[0].settings


def test_missing_and_changed_images_are_reported_and_can_be_refitted(saved):
    analysis, path = saved
    Image.new("L", (20, 70), 9).save(path.parent / "set/b/2.png")
    (path.parent / "set/a/0.png").unlink()
    opened = reopened(path)
    assert (opened.missing, opened.changed) == (
        ("a/0.png",),
        ("b/2.png",),
    ) and not opened.analysis.has_originals
    assert "a/0.png" in opened.notes[0] and "b/2.png" in opened.notes[1]
    assert_same(opened.analysis, analysis)
    fresh = run(replace(analysis.settings, class_edits=EDITS["class_edits"][1:], linkage="none"))
    assert_same(refit(opened.analysis, {"linkage": "none"}), fresh)


def test_adding_images_or_deleting_excluded_ones_changes_no_result(saved):
    analysis, path = saved
    (path.parent / "set/c/5.png").unlink()
    for index in range(20):  # These colour images are enough to change the commonest size.
        Image.new("RGB", (9, 9), (index, 0, 99)).save(path.parent / f"set/a/new{index}.png")
    opened = reopened(path)
    assert opened.analysis.has_originals and "20 new images" in " ".join(opened.notes)
    assert_same(opened.analysis, analysis)
    assert reopened(path, {"normalize": True}).analysis.files() == analysis.files()


def test_a_wrong_folder_is_refused_when_locating(saved, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds none"):
        reopened(saved[1], images=tmp_path / "empty")
    assert reopened(saved[1], images=saved[1].parent).analysis.has_originals


def test_a_table_an_example_and_a_renamed_stack_reopen_with_their_sources(tmp_path):
    random = np.random.default_rng(0)
    np.save(tmp_path / "stack.npy", random.integers(0, 4096, (8, 70, 6), np.uint16))
    (tmp_path / "t.csv").write_text("x,y,class\n1,2,a\n2,5,a\n4,1,b\n7,3,b\n")
    for source in ("example:points", str(tmp_path / "t.csv"), str(tmp_path / "stack.npy")):
        analysis = run(Settings(source))
        save(analysis, View(), tmp_path / "a.eigenlens")
        opened = reopened(tmp_path / "a.eigenlens")
        assert_same(opened.analysis, analysis)
        assert opened.analysis.has_originals and not opened.notes
    opened = reopened(
        tmp_path / "a.eigenlens", images=(tmp_path / "stack.npy").rename(tmp_path / "other.npy")
    )
    assert opened.analysis.has_originals and opened.analysis.files() == analysis.files()


def test_the_saved_file_does_not_name_the_home_folder(tmp_path, write_set, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "alice"))
    save(
        run(Settings(str(write_set(tmp_path / "alice" / "set")))), View(), tmp_path / "alice" / "a.eigenlens"
    )
    with zipfile.ZipFile(tmp_path / "alice" / "a.eigenlens") as archive:
        assert b"alice" not in archive.read("eigenlens.json")
    assert reopened(
        (tmp_path / "alice" / "a.eigenlens").rename(tmp_path / "a.eigenlens")
    ).analysis.has_originals


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("failure", ["kill", "full disk"])
def test_a_failure_during_saving_leaves_the_earlier_file_intact(saved, failure):
    script = """
import os, resource, signal, sys
from pathlib import Path
from engine.saved.writing import save
from engine.saved.opening import open_source
opened, calls = open_source(sys.argv[1], {"k": (2,)}), []
def progress(stage, *_):
    calls.append(stage)
    if sys.argv[2] == "kill" and calls.count("Saving") == 6:
        os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[2] != "kill":
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
save(opened.analysis, opened.view, Path(sys.argv[1]), progress)
"""
    path, before = saved[1], saved[1].read_bytes()
    done = subprocess.run([sys.executable, "-B", "-c", script, path, failure], capture_output=True, text=True)
    assert path.read_bytes() == before
    if failure == "kill":
        assert done.returncode == -9
    else:
        assert "InputError" in done.stderr and "cannot be written" in done.stderr
        assert sorted(entry.name for entry in path.parent.iterdir()) == ["a.eigenlens", "set"]


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_a_newer_file_is_reported_as_newer_and_not_as_damaged(saved):
    rewrite(saved[1], {"eigenlens.json": json.dumps({"format": "EigenLens analysis", "version": 99})})
    with pytest.raises(InputError, match="newer version"):
        reopened(saved[1])


def test_wrong_arrays_are_refused(saved):
    path, members = saved[1], members_of(saved[1])
    for name in [name for name in members if name.endswith(".npy")]:
        array = np.load(io.BytesIO(members[name]))
        wrong = [array[None], array[:0], np.array([print], object), array.astype(complex)]
        if name not in ("model/eigenvalues.npy", "limits/held.npy"):
            wrong.append(array[1:] if name != "samples/rows.npy" else array[::-1])
        if array.dtype.kind in "if" and name != "source/sketches.npy":
            wrong.append(np.full_like(array, np.nan if array.dtype.kind == "f" else 10**6))
        if name.startswith("tree/"):
            wrong.append(np.zeros_like(array))
        for data in [*map(npy, wrong), members[name][:-1], b""]:
            rewrite(path, members | {name: data})
            with pytest.raises(InputError, match="damaged"):
                reopened(path)


def test_any_wrong_field_gives_a_message_or_a_usable_analysis(saved):
    path, members = saved[1], members_of(saved[1])
    shutil.rmtree(path.parent / "set")
    manifest, refused, tried = json.loads(members["eigenlens.json"]), 0, 0

    def fields(node):
        for key in list(node) if isinstance(node, dict) else range(min(2, len(node))):
            yield node, key
            yield from fields(node[key]) if isinstance(node[key], dict | list) else ()

    for node, key in list(fields(manifest)):
        right = node[key]
        for node[key] in (None, "x", 0, 10**12, []):
            rewrite(path, members | {"eigenlens.json": json.dumps(manifest)})
            tried += 1
            try:
                opened = reopened(path)
            except InputError:
                refused += 1
            else:
                assert all(make_figure(name, opened.analysis, opened.view) for name in ("scatter", "scree"))
        node[key] = right
    assert refused > tried / 2


def test_damaged_bytes_give_a_message_or_the_same_analysis(saved):
    analysis, path = saved
    intact, random = path.read_bytes(), np.random.default_rng(0)
    for end in (0, 10, len(intact) // 2, len(intact) - 1):
        path.write_bytes(intact[:end])
        with pytest.raises(InputError, match="damaged"):
            reopened(path)
    for offset in np.r_[random.integers(0, len(intact), 30), len(intact) - random.integers(1, 900, 90)]:
        damaged = bytearray(intact)
        damaged[offset] ^= int(random.integers(1, 256))
        path.write_bytes(damaged)
        try:
            opened = reopened(path)
        except InputError as error:
            assert "damaged" in str(error)
        else:
            assert_same(opened.analysis, analysis)


@pytest.mark.parametrize(("name", "size"), [("eigenlens.json", 20 << 20), ("source/thumbnails.npy", 2 << 30)])
def test_a_zip_bomb_is_refused_before_it_is_unpacked(saved, name, size):
    members = members_of(saved[1])
    with zipfile.ZipFile(saved[1], "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
        archive.getinfo(name).file_size = size
    with pytest.raises(InputError, match="unpacks to far more"):
        reopened(saved[1])


def test_the_version_1_file_opens():
    """Open a file of format 1. Every release must open this file, so it is never regenerated."""
    opened = reopened(Path(__file__).parents[1] / "stored/version1.eigenlens")
    analysis = opened.analysis
    assert not analysis.has_originals and analysis.description == "17 of 18 images, 4 classes, 10x12 grey"
    assert opened.view == replace(VIEW, equal=False) and analysis.classes.texts()[:3] == ["グー", "", "a"]
    assert analysis.settings.align and analysis.settings.region == Region("ellipse", 1, 1, 8, 9)
    # Images this small are saved at their full size, so the model can be recomputed from them.
    values = analysis.inputs.values(slice(None))
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(analysis.model.spectrum.eigenvalues, singular[:16] ** 2 / 16)
    np.testing.assert_allclose(abs(analysis.scores), abs(left * singular)[:, : analysis.k[0]], atol=1e-9)
    assert analysis.clustering.count == 4 and opened.analysis.calibration.k == analysis.k


@pytest.mark.parametrize("method", ["pca", "ica"])
def test_large_eigenimages_are_stored_as_float32_and_give_the_same_scores(
    tmp_path, write_set, monkeypatch, method
):
    analysis = run(Settings(str(write_set(tmp_path / "set", shape=(120, 100, 3))), method=method, k=(8,)))
    new = str(write_set(tmp_path / "new", each=2, shape=(120, 100, 3), seed=1))
    save(analysis, View(), tmp_path / "whole.eigenlens")
    monkeypatch.setattr("engine.saved.writing.MAX_FLOAT64_BASIS_VALUES", 100_000)
    save(analysis, View(), tmp_path / "half.eigenlens")
    assert (tmp_path / "half.eigenlens").stat().st_size < 0.62 * (tmp_path / "whole.eigenlens").stat().st_size
    half = reopened(tmp_path / "half.eigenlens").analysis
    ours, exact = project(half, new, half.calibration), project(analysis, new, half.calibration)
    np.testing.assert_allclose(ours.scores, exact.scores, rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.residuals, exact.residuals, rtol=1e-6)
