"""Properties that every method and every kind of feature in the catalog must have, including new ones."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.analysis.recognition.cross_validation import evaluate
from engine.analysis.reconstruction import reconstruct
from engine.analysis.tool import available_figures, make_figure
from engine.core.catalog import ANALYZE_COMMAND, FEATURES, METHODS, WINDOW_ONLY
from engine.errors import InputError
from engine.export.bundle import export_all
from engine.pipeline import run
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings
from tests import toys
from tests.drawn import leaf, photograph
from tests.made import lettering, selecting

ROWS = [("method", name) for name in (*METHODS, "means")]
ROWS += [("features", name) for name in (*FEATURES, "profile", "left half")][1:]


@pytest.fixture(params=ROWS, ids=lambda row: row[1])
def analysis(request, monkeypatch, tmp_path, write_set, network):
    toys.install(monkeypatch)
    if request.param[1] in FEATURES and not FEATURES[request.param[1]].uses_prepared_images:
        for name, ink in (("a", (200, 40, 40)), ("b", (40, 40, 200))):
            (tmp_path / "set" / name).mkdir(parents=True)
            for index in range(8):
                cover = leaf(
                    (0.55 if name == "b" else 0.3) + index / 200, degrees=20 * index, bend=index / 60
                )
                photograph(cover, ink, seed=index).save(tmp_path / "set" / name / f"{index}.png")
        return run(Settings(str(tmp_path / "set"), size="40x30", k=2, features=request.param[1]))
    return run(Settings(str(write_set(tmp_path / "set", "abcd")), k=2, **dict([request.param])))


def test_scores_reconstructions_and_errors_agree(analysis):
    model = analysis.model
    k = analysis.k
    values = analysis.inputs.values(slice(None))
    np.testing.assert_allclose(model.project(values, k), model.reference_scores(k), atol=1e-9)
    squared_errors = np.square(values - model.rebuild(analysis.scores))
    np.testing.assert_allclose(analysis.errors, np.sqrt(squared_errors.mean(axis=1)))
    assert analysis.variance_kept == pytest.approx(
        1 - squared_errors.sum() / values.var(axis=0).sum() / len(values)
    )
    np.testing.assert_allclose(reconstruct(analysis, 3, k).rebuilt.ravel(), model.rebuild(analysis.scores)[3])


def test_a_skipped_component_is_left_out_of_the_reconstruction_and_its_error(analysis):
    # The toy method has oblique axes, but does not override `residuals_without`.
    if analysis.settings.method != "means":
        skipping = run(replace(analysis.settings, skip=1), analysis)
        squared_errors = np.square(
            analysis.inputs.values(slice(None)) - analysis.model.rebuild(skipping.scores)
        )
        np.testing.assert_allclose(skipping.errors, np.sqrt(squared_errors.mean(axis=1)))
        assert not skipping.scores[:, 0].any() and skipping.model.spectra is analysis.model.spectra
        assert reconstruct(skipping, 3, skipping.k).rmse == pytest.approx(skipping.errors[3])


def test_the_model_is_refitted_only_when_the_catalog_requires_it(analysis):
    relabelled = run(replace(analysis.settings, class_edits={"a/0.png": "b"}), analysis)
    assert (relabelled.model is not analysis.model) == analysis.method.needs_classes
    fewer = run(replace(analysis.settings, k=1), analysis)
    assert (fewer.model.spectra is analysis.model.spectra) == analysis.method.is_nested
    for later in (relabelled, fewer):
        np.testing.assert_allclose(later.scores, run(later.settings).scores, atol=1e-9)


def test_a_saved_model_projects_new_images_without_the_training_images(analysis, tmp_path):
    limits = calibrate(analysis)
    save(analysis, View(), tmp_path / "a.eigenlens")
    for folder in (None, tmp_path / "new"):
        if folder:
            shutil.move(tmp_path / "set", folder)
        opened = open_source(str(tmp_path / "a.eigenlens"), {}).analysis
        np.testing.assert_allclose(opened.scores, analysis.scores, atol=1e-9)
        np.testing.assert_allclose(opened.errors, analysis.errors, atol=1e-9)
    placed = project(opened, str(tmp_path / "new"), limits)
    np.testing.assert_allclose(placed.scores, analysis.model.reference_scores(analysis.k), atol=1e-9)
    assert placed.predicted.texts() == analysis.classes.texts()


@pytest.mark.usefixtures("maps_in_process")
def test_every_tool_accepts_the_analysis(analysis, tmp_path):
    assert evaluate(analysis, 3).accuracy > 0.8
    for name in available_figures(analysis, ANALYZE_COMMAND, WINDOW_ONLY):
        assert lettering(make_figure(name, analysis, selecting(1, pair=(0, 1))))
    extras = ["findings", "tests"]
    if analysis.components_are_images:
        extras.append("compare")
    export_all(analysis, View(), tmp_path / "out", None, extras=extras)
    scores = np.load(tmp_path / "out/model.npz")["scores"]
    assert len(scores) == len(analysis) and (tmp_path / "out/outliers.csv").exists()


def test_a_method_that_needs_classes_says_so(monkeypatch):
    toys.install(monkeypatch)
    with pytest.raises(InputError, match="Class means needs at least two classes"):
        run(Settings("example:hands", method="means", labels="none"))


def test_no_code_outside_the_methods_compares_method_names():
    root = Path(__file__).parents[2]
    comparison = re.compile(r"""(==|!=| in) \(?["'](pca|2dpca|2d2pca|fisher|nmf|ica)["']""")
    files = [path for folder in ("engine", "gui") for path in (root / folder).rglob("*.py")]
    assert [
        path.name
        for path in files
        if path.parent.name != "methods" and comparison.search(path.read_text("utf-8"))
    ] == []
