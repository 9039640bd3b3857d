"""The real network, against its reference implementation and on public photographs."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from engine.analysis.guidance.advice import give_advice
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.core.progress import silent
from engine.methods.tsne import embed_with_tsne
from engine.pipeline import analyse
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings
from tests.drawn import edited, neighbour_accuracy, part, scene
from tests.features.reference_network import SIZES, VECTORS

pytestmark = pytest.mark.usefixtures("real_network")


def test_vectors_match_the_reference_implementation(tmp_path):
    for seed, size in enumerate(SIZES):
        scene(seed, size).save(tmp_path / f"{seed}.png")
    vectors = analyse(Settings(str(tmp_path), features="network", size="32x32")).inputs.pixels
    np.testing.assert_allclose(vectors, np.load(VECTORS), atol=1e-5)


def test_flowers_separate_and_wrong_labels_and_edited_copies_are_found(data, tmp_path):
    analysis = analyse(Settings(str(data / "flowers"), features="network"))
    codes = analysis.classes.codes
    names = analysis.classes.names
    random = np.random.default_rng(2027)
    at_k, on_map = (
        neighbour_accuracy(one, codes) for one in (analysis.scores, embed_with_tsne(analysis.scores, silent))
    )
    assert at_k >= 0.90 and on_map >= 0.88 and not give_advice(analysis)

    wrong = random.permutation(300)[:15]
    edits = {analysis.file(one): names[(codes[one] + random.integers(1, 5)) % 5] for one in wrong}
    listed = find_label_errors(analyse(replace(analysis.settings, class_edits=edits), analysis)).samples[:30]
    suspects = np.isin(wrong, listed).sum()
    assert suspects >= 13

    folder = shutil.copytree(data / "flowers", tmp_path / "flowers")
    copied = analysis.files(random.permutation(300)[:12])
    for index, file in enumerate(copied):
        edited(Image.open(folder / file).convert("RGB"), index % 4, random).save(folder / f"{file}.copy.jpg")
    more = analyse(Settings(str(folder), features="network"))
    groups = [set(more.files(group.samples)) for group in find_duplicates(more).groups]
    found = sum(any({file, f"{file}.copy.jpg"} <= group for group in groups) for file in copied)
    others = {file.removesuffix(".copy.jpg") for group in groups for file in group} - set(copied)
    print(
        f"at k {at_k:.3f}, on the map {on_map:.3f}, suspects {suspects}, copies {found}, others {len(others)}"
    )
    assert found >= 11 and len(others) <= 4


def test_a_small_defect_is_flagged_and_located(tmp_path):
    kinds = {"good": range(40), "new": range(100, 120), "bad": range(200, 210)}
    for name, seeds in kinds.items():
        (tmp_path / name).mkdir()
        for seed in seeds:
            part(seed, name == "bad")[0].save(tmp_path / name / f"{seed}.png")
    good = analyse(Settings(str(tmp_path / "good"), features="network"))
    assert find_outliers(good).count == 0 and not find_duplicates(good).groups
    mixed = analyse(
        Settings(str(tmp_path), features="network", exclude=[f"bad/{n}.png" for n in range(205, 210)])
    )
    outliers = find_outliers(mixed)
    assert {file[:3] for file in mixed.files(outliers.samples[:5])} == {"bad"} and 4 <= outliers.count <= 5

    save(good, View(), tmp_path / "good.eigenlens")
    shutil.rmtree(tmp_path / "good")
    good = open_source(str(tmp_path / "good.eigenlens"), {}).analysis
    new, bad = (project(good, str(tmp_path / name), get_calibration(good)) for name in ("new", "bad"))
    print(f"flagged: {bad.unusual.sum()} of 10 defective, {new.unusual.sum()} of 20 good")
    assert bad.unusual.all() and new.unusual.sum() <= 3 and "rebuilt badly" in bad.novelty.reason(0)
    for seed, heat in zip(
        kinds["bad"], bad.patches.residual_maps(bad.inputs, np.arange(10), silent), strict=True
    ):
        worst = (np.array(np.unravel_index(heat.argmax(), heat.shape))[::-1] + 0.5) / 16
        assert np.abs(worst - part(seed, True)[1]).max() < 0.12
