"""A saved analysis of objects notices changed masks and new images, and its report stays correct."""

import shutil

import numpy as np
import pytest
from PIL import Image

from engine.core.progress import silent
from engine.export.report.reproduce import SOURCE_CHANGED, find_reproducing_settings
from engine.pipeline import run
from engine.saved.opening import open_source


@pytest.fixture
def home(unpack_release):
    return unpack_release("663a8e0")


def reopen(home, name):
    opened = open_source(str(home / f"{name}.eigenlens"), {})
    return opened, *find_reproducing_settings(opened.analysis, False, silent)


@pytest.mark.parametrize("name", ["objects", "silhouettes"])
def test_an_unchanged_source_gets_no_note_and_no_caveat(home, name):
    opened, settings, caveat = reopen(home, name)
    assert (opened.notes, caveat, settings.ignore) == ((), "", ())


@pytest.mark.parametrize("change", ["edited", "moved"])
def test_a_changed_mask_is_named_and_the_report_has_a_caveat(home, change):
    path = home / "masked/oval/2_mask.png"
    mask = np.array(Image.open(path))
    if change == "moved":
        Image.fromarray(np.roll(mask, 2, axis=0)).save(path)
    else:
        mask[:26] = 0
        Image.fromarray(mask).save(path)
    opened, _, caveat = reopen(home, "objects")
    assert "1 image has another mask now: oval/2.png." in opened.notes and caveat == SOURCE_CHANGED


def test_the_reports_command_gives_the_same_numbers_after_images_were_added(home):
    for number in range(6):
        image = np.zeros((64, 64), np.uint8)
        image[30 - number : 33, 2:62] = 200
        Image.fromarray(image).save(home / f"leaves/oval/new{number}.png")
    opened, settings, caveat = reopen(home, "silhouettes")
    assert "6 new images" in opened.notes[0] and not caveat
    np.testing.assert_allclose(run(settings).scores, opened.analysis.scores, atol=1e-9)


def test_a_new_mask_is_noticed(home):
    shutil.copy(home / "masked/oval/2_mask.png", home / "leaves/oval/0_mask.png")
    for number in (2, 4, 6):
        image = np.array(Image.open(home / f"leaves/oval/{number}.png"))
        Image.fromarray(image > 100).save(home / f"leaves/oval/{number}_mask.png")
    opened, _, caveat = reopen(home, "silhouettes")
    assert any("mask" in note and "oval/0.png" in note for note in opened.notes) and caveat == SOURCE_CHANGED


def test_the_reports_command_leaves_out_the_masks_of_added_images(home):
    for ending in (".png", "_mask.png"):
        Image.open(home / f"masked/oval/2{ending}").rotate(70).save(home / f"masked/oval/20{ending}")
    opened, settings, caveat = reopen(home, "objects")
    assert not caveat and set(settings.ignore) == {"oval/20.png", "oval/20_mask.png"}
    np.testing.assert_allclose(run(settings).scores, opened.analysis.scores, atol=1e-9)
