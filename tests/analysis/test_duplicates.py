from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from engine.analysis.quality.duplicates import find_duplicates, search
from engine.analysis.quality.duplicates.matches import Matches
from engine.analysis.quality.duplicates.search import certain_copies
from engine.analysis.recognition.splits import make_split
from engine.core.progress import silent
from engine.pipeline import analyse
from engine.settings import Settings
from tests.analysis.test_findings import duplicate_groups, sample_digits
from tests.drawn import jpeg, resized


def certainly_copied(analysis):
    """Return the samples that recognition and the statistical tests would count as a copy of another."""
    samples = np.arange(len(analysis))
    return samples[certain_copies(analysis, samples, silent) != samples].tolist()


@pytest.mark.parametrize("quality", [30, 50, 75, 90])
def test_planted_jpeg_copies_are_found(analysed, digits, quality):
    pixels = sample_digits(digits, quality)[0]
    found = duplicate_groups(
        analysed(np.concatenate([pixels, [jpeg(one, quality) for one in pixels[:20]]]), k=(1,))
    )
    assert all([index, 3000 + index] in found for index in range(20))
    assert sum(map(len, found)) <= 40 + 10


@pytest.mark.parametrize(("quality", "noise"), [(90, 0), (95, 0), (75, 0.7), (90, 0.6)])
def test_jpeg_copies_of_smooth_images_are_found(analysed, quality, noise):
    fields, grain = np.random.default_rng(0).normal(size=(2, 60, 64, 64))
    fields = gaussian_filter(fields, (0, 7, 7))
    pixels = (128 + 12 * fields / fields.std() + noise * grain).round().astype(np.uint8)
    found = duplicate_groups(
        analysed(np.concatenate([pixels, [jpeg(one, quality) for one in pixels]]), k=(1,))
    )
    assert sorted(found) == [[index, 60 + index] for index in range(60)]


@pytest.mark.parametrize("unit", [1e-45, 1e45])
def test_copies_do_not_depend_on_the_unit_of_the_values(analysed, clothes, unit):
    pixels = clothes[0][:200]
    pixels = np.concatenate([pixels, [jpeg(one, 75) for one in pixels[:20]]]) * unit
    assert sorted(duplicate_groups(analysed(pixels, k=(1,)))) == [[index, 200 + index] for index in range(20)]


def folder_of(pixels, home):
    """Analyse the images as files, because the pages of a stack may be taken for a recording."""
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(home / f"{number:04}.png")
    return analyse(Settings(str(home), k=(1,), linkage="none"))


def with_noise(images, noise, random):
    return random.normal(images, noise).round().clip(0, 255).astype(np.uint8)


def ellipses(count, side, jitter, random):
    images = []
    for corners in random.normal((50, 70, 206, 186), jitter, (count, 4)):
        ImageDraw.Draw(large := Image.new("L", (256, 256), 60)).ellipse(corners.tolist(), fill=200)
        images.append(np.asarray(large.resize((side, side), Image.LANCZOS)))
    return np.array(images)


@pytest.mark.parametrize("exposures", [3, 12, 40])
@pytest.mark.parametrize(("side", "noise"), [(20, 7), (48, 2)])
def test_repeated_exposures_are_rarely_certain_copies(analysed, side, noise, exposures):
    random = np.random.default_rng(side)
    pixels = with_noise(np.repeat(ellipses(9, side, 20, random), exposures, axis=0), noise, random)
    analysis = analysed(random.permutation(pixels), k=(1,))
    assert len(certainly_copied(analysis)) <= 0.01 * len(pixels)
    if exposures > 20:
        assert sum(map(len, duplicate_groups(analysis))) <= 0.03 * len(pixels)


@pytest.mark.parametrize(("side", "noise", "count"), [(32, 0, 900), (32, 3, 900), (64, 0, 500)])
def test_shapes_that_differ_by_a_fraction_of_a_pixel_are_rarely_certain_copies(analysed, side, noise, count):
    random = np.random.default_rng(side + noise)
    pixels = np.unique(with_noise(ellipses(count, side, 5, random), noise, random), axis=0)
    pixels = random.permutation(pixels)
    analysis = analysed(np.r_[pixels, [jpeg(pixels[0], 90)]], k=(1,))
    certain = certainly_copied(analysis)
    assert len(pixels) in certain and len(certain) <= 1 + 0.005 * count


@pytest.mark.parametrize("side", [10, 14])
def test_tiny_digits_are_rarely_certain_copies(analysed, digits, side):
    pixels = [Image.fromarray(one).resize((side, side), Image.BOX) for one in sample_digits(digits, side)[0]]
    pixels = np.array(pixels)
    analysis = analysed(np.r_[pixels, [jpeg(one, 90) for one in pixels[:20]]], k=(1,))
    certain = set(certainly_copied(analysis))
    assert len(certain - set(range(3000, 3020))) <= 3
    listed = duplicate_groups(analysis)
    assert all(any({index, 3000 + index} <= set(group) for group in listed) for index in range(20))


def test_only_a_certain_copy_is_left_out_of_a_test(analysed, clothes):
    pixels, classes = clothes
    copies = [jpeg(pixels[0], 90), resized(pixels[1], 0.35)]
    analysis = analysed(np.r_[pixels, copies], np.r_[classes, classes[:2]], ["train"] * 400 + ["test"] * 102)
    found = find_duplicates(analysis, threshold=0.5)
    assert [group.samples.tolist() for group in found.groups[:2]] == [[0, 500], [1, 501]]
    assert found.groups[1].score < 0.97 and make_split(analysis, None).leaked.tolist() == [500]


def test_another_threshold_or_an_exclusion_scores_no_pair_again(analysed, clothes, monkeypatch):
    pixels = clothes[0]
    analysis = analysed(np.r_[pixels, [pixels[0], jpeg(pixels[1], 30), jpeg(pixels[2], 90)]], k=(1,))
    found = find_duplicates(analysis).groups
    assert [group.samples.tolist() for group in found] == [[0, 500], [2, 502], [1, 501]]
    monkeypatch.setattr(search, "mismatch", None)
    for count, group in enumerate(found, 1):
        assert len(find_duplicates(analysis, threshold=float(group.score_text)).groups) == count
    fewer = analyse(replace(analysis.settings, exclude=("set#0",)), analysis)
    assert [group.score for group in find_duplicates(fewer).groups] == [group.score for group in found[1:]]


def test_a_group_scores_the_highest_threshold_at_which_it_stays_whole():
    pairs, scores = np.array([[0, 1], [2, 1], [0, 2], [4, 5], [1, 0]]), np.array([0.99, 0.9, 0.86, 1, 0.2])
    matches = Matches.of(6, pairs, scores)
    for threshold, first in [(0.1, ([0, 1, 2], 0.9)), (0.9, ([0, 1, 2], 0.9)), (0.95, ([0, 1], 0.99))]:
        assert [(one.tolist(), score) for one, score in matches.groups(threshold)] == [first, ([4, 5], 1)]


@pytest.mark.parametrize("noise", [0, 2])
def test_the_frames_of_a_recording_are_not_listed(tmp_path, clothes, noise):
    random, (start, end) = np.random.default_rng(0), np.kron(clothes[0][[0, 300]], np.ones((2, 2)))
    # The scene pauses after every ten frames.
    shares = np.cumsum(np.where(np.arange(200) % 20 < 10, 1, 0.2))[:, None, None] / 120
    frames = with_noise(30 + 0.7 * (start + shares * (end - start)), noise, random)
    assert all(group.exact for group in find_duplicates(folder_of(frames, tmp_path)).groups)


def test_the_frames_in_a_folder_of_stacks_are_not_listed(tmp_path, data):
    frames = tifffile.imread(data / "calcium/zebrafish.ome.tif").reshape(20, 2, 76, 87)
    for index, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "stack.tif", frames[:, index], metadata=None)
    assert not duplicate_groups(analyse(Settings(str(tmp_path))))


def test_many_copies_of_one_image_are_one_group(tmp_path, clothes):
    pixels = clothes[0][:200]
    analysis = folder_of([*pixels, *(jpeg(pixels[0], quality) for quality in range(50, 96, 3))], tmp_path)
    assert duplicate_groups(analysis) == [[0, *range(200, 216)]]


def test_among_exposures_of_one_scene_light_copies_are_found(tmp_path, clothes):
    scene = 30 + 0.75 * np.kron(clothes[0][0], np.ones((3, 3)))
    pixels = np.random.default_rng(0).normal(scene, 6, (100, 84, 84)).round().clip(0, 255).astype(np.uint8)
    analysis = folder_of([*pixels, jpeg(pixels[0], 90), resized(pixels[1], 0.75)], tmp_path)
    assert sorted(duplicate_groups(analysis)) == [[0, 100], [1, 101]]
    alone = analyse(replace(analysis.settings, exclude=("0100.png", "0101.png")), analysis)
    assert not duplicate_groups(alone)


@pytest.mark.parametrize("side", [28, 90])
def test_a_set_in_which_each_image_has_a_copy_keeps_them_all(analysed, clothes, side):
    both = *clothes[0][::5], *(jpeg(one, 75) for one in clothes[0][::5])
    pixels = np.array([Image.fromarray(one).resize((side, side)) for one in both])
    found = duplicate_groups(analysed(pixels, k=(1,)))
    assert sum([index, 100 + index] in found for index in range(100)) >= 95


def test_look_alikes_are_not_copies(analysed, digits, orl, hands):
    assert sum(map(len, duplicate_groups(analysed(digits[0][digits[1] == 1], k=(1,))))) <= 4
    for pixels in (orl[0], hands[0]):
        copies = [jpeg(pixels[0], 60), resized(pixels[1], 0.5)]
        found = duplicate_groups(analysed(np.concatenate([pixels, copies]), k=(1,)))
        assert found == [[0, len(pixels)], [1, len(pixels) + 1]]


@pytest.mark.parametrize(
    "form", [lambda x: x, lambda x: 255 - x, lambda x: x * np.uint16(16), lambda x: x * 1e-3]
)
def test_copies_among_clothes_are_found(analysed, clothes, form):
    pixels = clothes[0]
    copies = [pixels[5], jpeg(pixels[200], 70), resized(pixels[200], 2), resized(pixels[400], 0.75)]
    analysis = analysed(
        form(np.concatenate([pixels, copies])), align=True, normalize=True, exclude=("set#0",)
    )
    found = [(analysis.rows[one.samples].tolist(), one.exact) for one in find_duplicates(analysis).groups]
    assert sorted(found) == [([5, 500], True), ([200, 501, 502], False), ([400, 503], False)]


def test_a_small_mark_or_another_colour_is_another_image(analysed, clothes):
    big = np.kron(clothes[0][::25], np.ones((4, 4), np.uint8))
    pixels = np.stack([big, big // 2, big // 2], axis=-1)
    marked, tinted = pixels[0].copy(), pixels[1] * np.array([0.5, 1.5, 1])
    marked[54:58, 54:58] ^= 128
    analysis = analysed(np.concatenate([pixels, [marked, tinted.astype(np.uint8), jpeg(pixels[2], 75)]]))
    assert duplicate_groups(analysis) == [[2, 22]]
