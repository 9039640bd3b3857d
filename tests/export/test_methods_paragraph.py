"""The report's methods paragraph describes only the steps that were really taken."""

import numpy as np
import pytest
from PIL import Image

from engine.export.report.methods_paragraph import methods_paragraph
from engine.pipeline import run
from engine.settings import Settings
from main import main
from tests.drawn import leaf, photograph
from tests.made import made

WORDS = {"mask": "mask", "transparent": "transparency", "plain": "background"}


def write_specimens(folder, kinds):
    for index, kind in enumerate(kinds):
        cover = leaf(0.3 + index / 30, degrees=20 * index)
        image, mask = photograph(cover, seed=index), Image.fromarray(np.uint8(255 * (cover > 0.5)))
        if kind == "transparent":
            image.putalpha(mask)
        if kind == "mask":
            mask.save(folder / f"leaf{index}_mask.png")
        image.save(folder / f"leaf{index}.png")
    return str(folder)


@pytest.mark.parametrize("kinds", [["plain"], ["mask"], ["transparent"], ["plain", "mask", "transparent"]])
def test_only_the_outlines_that_were_used_are_named(kinds, tmp_path):
    text = methods_paragraph(run(Settings(write_specimens(tmp_path, (kinds * 6)[:6]), object=True)))
    assert [kind for kind, word in WORDS.items() if word in text] == sorted(kinds, key=list(WORDS).index)
    assert text.count("(2 images)") == (3 if len(kinds) > 1 else 0)


def test_the_transparency_of_an_excluded_image_is_not_named(tmp_path):
    source = write_specimens(tmp_path, ["transparent", "plain", "plain", "plain"])
    assert "transparency" not in methods_paragraph(run(Settings(source, object=True, exclude=("leaf0.png",))))


def test_skipped_components_are_named_without_claiming_a_tree_or_recognition():
    text = methods_paragraph(made((12, 6, 5), [""], skip=(1, 2), linkage="none"))
    assert "we left PC1, PC2 out" in text
    assert "tree" not in text and "recognition" not in text


def test_a_limit_that_leaves_nothing_out_is_not_a_selection():
    assert "drawn from" not in methods_paragraph(made((12, 6, 5), limit=30))
    assert "drawn from 12 images" in methods_paragraph(made((12, 6, 5), limit=2))


def test_unlabelled_images_are_not_said_to_be_in_classes():
    assert "12 images, 8 of them in 2 classes." in methods_paragraph(made((12, 6, 5), ["a", "b", ""]))
    assert "12 images in 3 classes." in methods_paragraph(made((12, 6, 5)))


def test_fisher_is_said_to_scale_a_table_but_not_images():
    assert "each scaled to unit variance" in methods_paragraph(made((30, 4), method="fisher"))
    assert "unscaled pixel values" in methods_paragraph(made((30, 4, 4), method="fisher"))


def test_no_dip_test_is_claimed_for_three_images():
    assert "too few images to test" in methods_paragraph(made((3, 6, 5), [""]))


def test_twelve_bit_values_are_said_to_be_divided_by_their_own_white(tmp_path):
    values = np.random.default_rng(0).integers(0, 4096, (4, 6, 5)).astype(">u2")
    for index, image in enumerate(values):
        (tmp_path / f"{index}.pgm").write_bytes(b"P5 5 6 4095\n" + image.tobytes())
    analysis = run(Settings(str(tmp_path)))
    assert np.allclose(analysis.inputs.values([0]), values[0].ravel() / 4095, atol=1e-4)
    assert "divided by 4,095." in methods_paragraph(analysis)


def test_an_unusable_image_of_a_stack_is_not_called_a_file(tmp_path):
    stack = np.random.default_rng(0).random((6, 8, 9))
    stack[2] = np.nan
    np.save(tmp_path / "stack.npy", stack)
    text = methods_paragraph(run(Settings(str(tmp_path / "stack.npy"), plain=True)))
    assert "We analysed 5 images" in text and "file" not in text


@pytest.mark.parametrize(
    ("labels", "edits", "description"),
    [
        ("none", {"a/0.png": "x"}, "Classes assigned by the user"),
        ("folder", {"a/0.png": "b"}, "Classes from the folder names, edited"),
        ("folder", {"a/0.png": "a"}, "Classes from the folder names"),
        ("none", {"a/0.png": ""}, "No classes"),
    ],
)
def test_the_origin_of_edited_classes_is_described(labels, edits, description, write_set, tmp_path):
    analysis = run(Settings(str(write_set(tmp_path)), labels=labels, class_edits=edits))
    assert analysis.labels.description == description


def test_the_report_names_assigned_classes_and_does_not_call_ica_variances_eigenvalues(write_set, tmp_path):
    source, out = write_set(tmp_path / "set"), tmp_path / "out"
    options = ["--labels", "none", "--assign", "a/0.png", "x", "--method", "ica", "--report"]
    assert main(["analyze", str(source), "--out", str(out), *options]) == 0
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "Classes assigned by the user: x (1)." in page and "No classes:" not in page
    assert ">Variance added<" in page and ">Eigenvalue<" not in page
