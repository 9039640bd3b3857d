"""Finding, posing and outlining the single object in each image."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from engine import analyze
from engine.analysis.data import outlines
from engine.analysis.data.mean_shapes import compute_mean_shapes
from engine.analysis.data.sample_table import list_left_out
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.new_samples.transform import project
from engine.analysis.options import View
from engine.core.progress import silent
from engine.errors import InputError
from engine.export.summary import collect_notes
from engine.pipeline import analyse
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings, apply_overrides
from tests.drawn import leaf, neighbour_accuracy, photograph, scene, write_leaves

BACKGROUNDS = {
    "light": {},
    "dark": {"ink": (190, 180, 170), "ground": (12, 12, 14)},
    "coloured": {"ink": (170, 120, 90), "ground": (40, 150, 70)},
}


def analyse_silhouettes(source, **settings):
    return analyse(Settings(str(source), features="silhouette", **settings))


def overlap(one, other):
    """Return the intersection over union of two silhouettes."""
    return np.minimum(one, other).sum() / np.maximum(one, other).sum()


@pytest.mark.parametrize("ground", BACKGROUNDS)
def test_objects_get_the_same_pose_and_their_sizes_and_angles_become_columns(tmp_path, ground):
    truth = write_leaves(tmp_path, **BACKGROUNDS[ground])
    analysis = analyse_silhouettes(tmp_path)
    sizes, angles = np.array([truth[file] for file in analysis.files()]).T
    np.testing.assert_allclose(analysis.columns["object size"].numbers, sizes, rtol=0.04)
    errors = analysis.columns["object angle"].numbers - angles
    assert np.abs((errors - errors[0] + 180) % 360 - 180).max() < 3 and abs((errors[0] + 90) % 180 - 90) < 3
    values = analysis.inputs.values(slice(8))
    assert min(overlap(one, values[0]) for one in values) > 0.9
    assert neighbour_accuracy(analysis.scores[:, :1], analysis.classes.codes) == 1
    assert "doubtful" not in outlines.summarise_outlines(analysis) and not collect_notes(analysis)


@pytest.mark.parametrize("ground", [(10, 10, 12), (205, 205, 200)])
def test_an_object_of_two_tones_is_found_whole(tmp_path, ground):
    ink = np.where(np.arange(160)[:, None] < 76, (250, 250, 245), (70, 40, 20))
    for index in range(3):
        photograph(leaf(size=40), ink, ground, index).save(tmp_path / f"{index}.png")
    sizes = analyse_silhouettes(tmp_path).columns["object size"].numbers
    np.testing.assert_allclose(sizes, leaf(size=40).sum() ** 0.5, rtol=0.05)


def test_the_angle_and_the_size_can_each_be_kept(tmp_path):
    for index, size in enumerate((20, 40)):
        photograph(leaf(size=size, degrees=90)).save(tmp_path / f"{index}.png")
    for keep_angle, keep_size in ((False, False), (True, False), (False, True)):
        small, large = (
            analyse_silhouettes(tmp_path, keep_angle=keep_angle, keep_size=keep_size).specimens.silhouettes
            > 127
        )
        assert large.sum() / small.sum() == pytest.approx(4 if keep_size else 1, rel=0.06)
        assert (large.any(axis=1).sum() > large.any(axis=0).sum()) == keep_angle


def test_the_uncropped_image_is_searched_and_a_small_object_is_traced_in_detail(tmp_path):
    for index in range(3):
        photograph(leaf()).save(tmp_path / f"{index}.png")
    photograph(leaf(centre=(1320, 150), size=40, shape=(1400, 500))).save(tmp_path / "far.png")
    values = analyse_silhouettes(tmp_path, fit="crop").inputs.values(slice(None))
    assert overlap(values[3], values[0]) > 0.95


def test_a_round_object_is_oriented_by_its_notch(tmp_path):
    y, x = np.mgrid[-60:60, -60:60]
    for degrees in range(0, 360, 40):
        turn = np.arctan2(y, x) - np.radians(degrees)
        notch = (np.cos(turn) > 0.96) & (np.hypot(x, y) > 30)
        photograph(((np.hypot(x, y) < 40) & ~notch) * 1.0, seed=degrees).save(tmp_path / f"{degrees}.png")
    values = analyse_silhouettes(tmp_path).inputs.values(slice(None))
    assert min(overlap(one, values[0]) for one in values) > 0.975


@pytest.mark.parametrize("how", ["white mask", "black mask", "labels", "alpha"])
def test_masks_and_transparency_are_used_as_outlines(tmp_path, how):
    covers = [leaf(degrees=40 * index, size=30 + index) > 0.5 for index in range(4)]
    for index, cover in enumerate(covers):
        image = scene(index, (160, 120))
        if how == "alpha":
            image.putalpha(Image.fromarray(cover))
        else:
            values = {
                "white mask": 255 * cover,
                "black mask": 255 * ~cover,
                "labels": cover * (1 + (np.arange(160) > 80)),
            }
            Image.fromarray(values[how].astype(np.uint8)).save(tmp_path / f"{index}_mask.png")
        image.save(tmp_path / f"{index}.png")
    sizes = analyse_silhouettes(tmp_path).columns["object size"].numbers
    np.testing.assert_allclose(sizes, np.sqrt(np.sum(covers, axis=(1, 2))), atol=0.01)


def test_an_image_without_an_object_is_left_out_and_listed(tmp_path):
    write_leaves(tmp_path, 4)
    photograph(np.zeros((120, 160))).save(tmp_path / "broad/dust.png")
    Image.new("RGB", (160, 120), "white").save(tmp_path / "narrow/blank.png")
    analysis = analyse(Settings(str(tmp_path), object=True))
    assert (
        len(analysis) == 8
        and "no object was found: 2 images (broad/dust.png, narrow/blank.png)" in collect_notes(analysis)[0]
    )
    assert {line.reason for line in list_left_out(analysis)} == {"no object was found"}
    new = project(analysis, str(tmp_path), get_calibration(analysis))
    assert len(new.dataset.skipped) == 2 and list(new.dataset.files) == analysis.files()
    np.testing.assert_allclose(new.scores, analysis.scores, atol=1e-9)
    assert len(analyse(replace(analysis.settings, object=False), analysis)) == 10


def test_a_set_without_objects_and_a_table_are_refused():
    noise = np.random.default_rng(0).integers(100, 140, (5, 40, 40), np.uint8)
    with pytest.raises(InputError, match="found in none of the images"):
        analyze(noise, object=True)
    with pytest.raises(InputError, match="this is a table"):
        analyze("example:points", object=True)


def test_doubtful_outlines_come_first_and_the_threshold_changes_them(tmp_path):
    write_leaves(tmp_path, 6)
    odd = {
        "another object": leaf(centre=(45, 30)) + leaf(centre=(110, 90), size=26),
        "at the edge": leaf(centre=(145, 60)),
        "faint edge": np.maximum(leaf(), ndimage.gaussian_filter(leaf(size=44), 9) * 0.7),
    }
    for cause, cover in odd.items():
        photograph(cover).save(tmp_path / "broad" / f"{cause}.png")
    analysis = analyse_silhouettes(tmp_path)
    tiles = outlines.outline_tiles(analysis, View()).first(4)
    assert {tile.caption[0].removeprefix("broad/").removesuffix(".png") for tile in tiles[:3]} == set(odd)
    assert ("broad/another object.png", "⚠ another object") in [tile.caption for tile in tiles] and len(
        tiles[3].caption
    ) == 1
    sample = analysis.files().index("broad/another object.png")
    line = (outlines.render_outline(analysis, sample) == (255, 128, 0)).all(axis=2)
    assert overlap(ndimage.binary_fill_holes(line), leaf(centre=(45, 30))) > 0.75
    faint = analysis.files().index("broad/faint edge.png")
    low, high = (
        analyse_silhouettes(tmp_path, object_threshold=one).columns["object size"].numbers[faint]
        for one in (0.2, 0.6)
    )
    assert low > 1.25 * high and high == pytest.approx(leaf().sum() ** 0.5, rel=0.05)


def test_each_class_has_its_mean_shape(tmp_path):
    write_leaves(tmp_path)
    broad, narrow = (
        np.ptp(one.outline, axis=0)
        for one in compute_mean_shapes(analyse_silhouettes(tmp_path), View(), silent)
    )
    assert (broad[1] / broad[0]) / (narrow[1] / narrow[0]) == pytest.approx(0.55 / 0.3, rel=0.08)


def test_a_saved_analysis_holds_only_the_analysed_silhouettes(tmp_path):
    write_leaves(tmp_path / "set", 4)
    analysis = analyse_silhouettes(tmp_path / "set", exclude="broad/0.png", where="object size=1..")
    save(analysis, View(), path := tmp_path / "a.eigenlens")
    assert len(np.load(path)["objects/silhouettes"]) == 7
    opened = open_source(str(path), {}).analysis
    np.testing.assert_array_equal(opened.specimens.pixels, analysis.specimens.pixels)
    (tmp_path / "set/broad/0.png").unlink()
    np.testing.assert_array_equal(
        open_source(str(path), {}).analysis.images.stored(slice(None)),
        analysis.images.stored(slice(None)),
    )
    shutil.rmtree(tmp_path / "set")
    opened = open_source(str(path), {}).analysis
    np.testing.assert_array_equal(opened.inputs.values(slice(None)), analysis.inputs.values(slice(None)))
    assert opened.columns["object angle"].texts() == analysis.columns["object angle"].texts()


def test_silhouettes_turn_on_the_object_setting():
    assert Settings(features="silhouette").object and apply_overrides(Settings(), {"keep_size": True}).object
    assert apply_overrides(Settings(features="silhouette"), {"object": False}) == Settings()


def test_hands_separate_as_silhouettes(data):
    analysis = analyse_silhouettes(data / "hands")
    plane, at_k = (
        neighbour_accuracy(one, analysis.classes.codes) for one in (analysis.scores[:, :2], analysis.scores)
    )
    print(f"PC1-PC2 {plane:.3f}, at k {at_k:.3f}")
    assert plane >= 0.80 and at_k >= 0.97 and len(analysis) == 360


def test_otoliths_give_the_same_components_after_moving_rotating_and_scaling(data, tmp_path):
    random = np.random.default_rng(2027)
    for path in sorted((data / "otoliths").glob("*/*.jpg")):
        image = Image.open(path).convert("RGB")
        scale = random.uniform(0.6, 1.2)
        image = image.resize([round(scale * side) for side in image.size], Image.BICUBIC)
        ground = tuple(np.median(np.asarray(image)[[0, -1]], axis=(0, 1)).astype(int).tolist())
        image = image.rotate(random.uniform(0, 360), Image.BICUBIC, expand=True, fillcolor=ground)
        canvas = Image.new("RGB", (860, 760), ground)
        canvas.paste(image, tuple(random.integers(0, np.subtract(canvas.size, image.size).clip(1)).tolist()))
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        canvas.save(tmp_path / path.parent.name / path.name, quality=92)
    tidy, scattered = (analyse(Settings(str(one), object=True, k=3)) for one in (data / "otoliths", tmp_path))
    for features in ("pixels", "silhouette"):
        ones, others = (
            analyse(replace(one.settings, features=features), one).scores for one in (tidy, scattered)
        )
        r = np.abs(np.corrcoef(ones.T, others.T).diagonal(3))
        print(features, r.round(3))
        assert r.min() >= 0.95
