"""The t-SNE map, the advice and the comparison of recipes."""

import csv

import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from engine import analyze
from engine.analysis.guidance.advice import give_advice
from engine.analysis.guidance.recipe_comparison import RECIPES, try_recipe
from engine.analysis.recognition.cross_validation import evaluate
from engine.core.progress import silent
from engine.methods import tsne
from engine.pipeline import analyse
from engine.settings import Settings
from main import main
from tests.drawn import neighbour_accuracy, scene, write_leaves


def test_the_map_is_seeded_keeps_neighbours_and_is_written_in_sample_order(tmp_path):
    assert main(["analyze", "example:hands", "--map", "--out", str(tmp_path), "--figures", "none"]) == 0
    header, *rows = csv.reader((tmp_path / "map.csv").read_text("utf-8-sig").splitlines())
    analysis = analyse(Settings("example:hands"))
    points = np.array([row[1:] for row in rows], float)
    assert header == ["file", "x", "y"] and [row[0] for row in rows] == analysis.files()
    np.testing.assert_allclose(points, tsne.embed_with_tsne(analysis.scores, silent), rtol=1e-8)
    assert trustworthiness(analysis.scores, points) > 0.95


def test_samples_outside_the_tsne_subsample_are_placed_near_their_class(monkeypatch):
    monkeypatch.setattr(tsne, "MAX_TSNE_SAMPLES", 100)
    classes = np.arange(600) % 4
    points = 8 * np.eye(4, 10)[classes] + np.random.default_rng(0).normal(size=(600, 10))
    assert neighbour_accuracy(tsne.embed_with_tsne(points, silent), classes) > 0.99


@pytest.mark.parametrize("labels", ["auto", "none"])
@pytest.mark.parametrize("source", ["example:hands", "example:clothes", "example:points", "example:cells"])
def test_a_well_prepared_set_gets_no_advice_even_at_a_low_k(source, labels):
    assert not give_advice(analyse(Settings(source, labels=labels, k=1), spare_bytes=1 << 26))


def test_noisy_frames_in_any_order_line_up():
    frames = np.random.default_rng(0).permutation(analyse(Settings("example:cells")).dataset.pixels)
    assert not give_advice(analyze(frames).analysis)


def test_scenes_that_do_not_line_up_get_advice_with_classes_or_without():
    scenes = np.array([scene(seed) for seed in range(40)])
    assert "do not line up" in give_advice(analyze(scenes).analysis)
    analysis = analyze(scenes, labels=np.arange(40) % 4).analysis
    share = neighbour_accuracy(analysis.scores, analysis.classes.codes)
    assert f"{share:.0%} of 40 images are nearest to one of their own class (25% by chance)" in give_advice(
        analysis
    )


def test_public_sets_get_advice_only_if_they_need_it(data):
    for name, needs_advice in (("flowers", True), ("orl", False), ("hands", False)):
        for labels in ("auto", "none"):
            assert (
                bool(give_advice(analyse(Settings(str(data / name), labels=labels, size="96x72"))))
                == needs_advice
            )


def test_a_recipes_trial_accuracy_equals_its_accuracy_once_applied(tmp_path, network):
    write_leaves(tmp_path, 10, widths=(0.46, 0.34))
    analysis = analyse(Settings(str(tmp_path), size="80x60", region="1,1,70,50"))
    tried = {recipe.title: try_recipe(analysis, recipe, silent) for recipe in RECIPES}
    assert tried["Silhouette"].accuracy == 1 > 0.8 > tried["Pixels"].accuracy
    for recipe in RECIPES:
        applied = analyse(
            Settings(**vars(analysis.settings) | recipe.changes_for(analysis.settings)), analysis
        )
        assert (
            recipe.is_applied_in(applied.settings)
            and tried[recipe.title].accuracy == evaluate(applied, curves=False).accuracy
        )


def test_a_recipe_that_cannot_work_says_why():
    noise = np.random.default_rng(0).integers(100, 140, (20, 30, 30), np.uint8)
    analysis = analyze(noise, labels=np.arange(20) % 2).analysis
    found, learned = (try_recipe(analysis, RECIPES[at], silent) for at in (2, 4))
    assert (
        "found in none" in found.remark
        and "download of 88 MB" in learned.remark
        and not found.text + learned.text
    )
