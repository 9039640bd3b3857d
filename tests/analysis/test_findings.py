import io
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from engine.analysis.options import View
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.duplicates.search import copies_among
from engine.analysis.quality.label_errors import find_suspects
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.quality.outliers import scores as yardsticks
from engine.analysis.recognition.splits import split
from engine.core.catalog import METHODS
from engine.core.progress import silent
from engine.core.setting_types import Region
from engine.errors import Cancelled
from engine.export.bundle import export_all
from engine.pipeline import analyse
from engine.settings import Settings
from tests.made import without_originals


def jpeg(picture, quality):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality)
    with Image.open(file) as image:
        return np.asarray(image)


def resized(picture, factor):
    image = Image.fromarray(picture)
    other = image.resize([round(side * factor) for side in image.size], Image.BICUBIC)
    return np.asarray(other.resize(image.size, Image.LANCZOS))


def drawn(digits, seed):
    random = np.random.default_rng(seed)
    some = random.permutation(len(digits[0]))[:3000]
    return digits[0][some], digits[1][some], random


def find(analysis, progress=silent):
    lists = (find_outliers, find_duplicates, find_suspects)
    return SimpleNamespace(**{one.__name__.removeprefix("find_"): one(analysis, progress) for one in lists})


def groups(analysis):
    return [group.samples.tolist() for group in find_duplicates(analysis).groups]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["clothes", "one garment", "negative", "blank"])))
def test_planted_strangers(analysed, digits, clothes, seed, kind):
    pixels, _, random = drawn(digits, seed)
    planted = random.permutation(3000)[:30]
    pixels[planted] = {
        "clothes": random.permutation(clothes[0])[:30],
        "one garment": clothes[0][clothes[1] == clothes[1][-1]][:30],
        "negative": 255 - pixels[planted],
        "blank": 0,
    }[kind]
    analysis = analysed(pixels, method=list(METHODS)[seed % 3])
    assert np.isin(find_outliers(analysis).samples[:60], planted).sum() >= 20


@pytest.mark.parametrize(("seed", "method"), list(enumerate(METHODS)))
def test_planted_wrong_labels(analysed, digits, seed, method):
    pixels, truth, random = drawn(digits, seed)
    planted, classes = random.permutation(3000)[:60], truth.copy()
    classes[planted] = (truth[planted] + random.integers(1, 10, 60)) % 10
    suspects = find_suspects(analysed(pixels, classes, method=method))
    caught = np.isin(suspects.samples[:120], planted)
    assert caught.sum() >= 48
    assert np.mean(suspects.suggested[:120][caught] == truth[suspects.samples[:120][caught]]) > 0.9


@pytest.mark.parametrize("quality", [30, 50, 75, 90])
def test_planted_jpeg_copies(analysed, digits, quality):
    pixels = drawn(digits, quality)[0]
    found = groups(analysed(np.concatenate([pixels, [jpeg(one, quality) for one in pixels[:20]]]), k=(1,)))
    assert all([index, 3000 + index] in found for index in range(20))
    assert sum(map(len, found)) <= 40 + 10


@pytest.mark.parametrize(("quality", "noise"), [(90, 0), (95, 0), (75, 0.7), (90, 0.6)])
def test_rounding_and_compression_are_no_grain_of_a_smooth_pictures_own(analysed, quality, noise):
    fields, grain = np.random.default_rng(0).normal(size=(2, 60, 64, 64))
    fields = gaussian_filter(fields, (0, 7, 7))
    pixels = (128 + 12 * fields / fields.std() + noise * grain).round().astype(np.uint8)
    found = groups(analysed(np.concatenate([pixels, [jpeg(one, quality) for one in pixels]]), k=(1,)))
    assert sorted(found) == [[index, 60 + index] for index in range(60)]


@pytest.mark.parametrize("unit", [1e-45, 1e45])
def test_copies_do_not_depend_on_the_unit_of_the_values(analysed, clothes, unit):
    pixels = clothes[0][:200]
    pixels = np.concatenate([pixels, [jpeg(one, 75) for one in pixels[:20]]]) * unit
    assert sorted(groups(analysed(pixels, k=(1,)))) == [[index, 200 + index] for index in range(20)]


@pytest.mark.parametrize(("side", "noise"), [(20, 7), (48, 6)])
def test_noisy_exposures_of_like_things_are_not_copies(analysed, side, noise):
    random, (down, across) = np.random.default_rng(side), np.mgrid[:side, :side] / side
    places = random.choice([0.3, 0.5, 0.7], (2, 300, 1, 1))  # nine spots, each taken many times
    spots = 30 + 190 * np.exp(-(np.square(down - places[0]) + np.square(across - places[1])) / 0.05)
    pixels = (spots + random.normal(0, noise, spots.shape)).round().clip(0, 255).astype(np.uint8)
    copies = [jpeg(pixels[0], 90), jpeg(pixels[1], 50), resized(pixels[2], 0.75)]
    found = groups(analysed(np.concatenate([pixels, copies]), k=(1,)))
    assert all(any({index, 300 + index} <= set(group) for group in found) for index in range(3))
    assert sum(map(len, found)) <= 6 + 12
    plain, *scaled = (groups(analysed(np.r_[pixels, copies] * unit, k=(1,))) for unit in (1.0, 1e-50, 1e50))
    assert scaled == [plain, plain]


@pytest.mark.parametrize(("side", "noise"), [(14, 6), (20, 9)])
def test_nor_are_those_whose_fine_detail_passes_for_shared_grain(analysed, side, noise):
    random, (down, across) = np.random.default_rng(side), np.mgrid[:side, :side]
    slant, place = random.choice([0, 1], (3000, 1, 1)), random.choice([0.4, 0.5, 0.6], (3000, 1, 1))
    lines = 30 + 180 * np.exp(-np.square(across - place * side - slant * (down - side / 2)) / 3)
    pixels = (lines + random.normal(0, noise, lines.shape)).round().clip(0, 255).astype(np.uint8)
    found = groups(analysed(np.concatenate([pixels, [jpeg(one, 92) for one in pixels[:5]]]), k=(1,)))
    assert all([index, 3000 + index] in found for index in range(5)) and len(found) <= 5 + 3


@pytest.mark.parametrize(("noise", "side"), [(0, 32), (2, 32), (5, 32), (3, 64)])
def test_nor_are_shapes_that_differ_by_a_fraction_of_a_pixel(analysed, noise, side):
    random, (down, across) = np.random.default_rng(noise), np.mgrid[:32, :32]
    y, x, radius, height = random.uniform((15, 15, 8, 130), (17, 17, 10, 160), (600, 4)).T[..., None, None]
    discs = 40 + height / (1 + np.exp(np.hypot(down - y, across - x) - radius))
    pixels = (discs + random.normal(size=discs.shape) * noise * np.sqrt(discs / 100)).round().astype(np.uint8)
    copies = [jpeg(pixels[0], 90), jpeg(pixels[1], 75), resized(pixels[2], 0.75)]
    pixels = np.array([Image.fromarray(one).resize((side, side)) for one in (*pixels, *copies)])
    found = groups(analysis := analysed(pixels, k=(1,)))
    assert "can be missed" in find_duplicates(analysis).caveat
    assert all(any({index, 600 + index} <= set(group) for group in found) for index in range(3))
    assert sum(map(len, found)) <= 6 + 12


def folder_of(pixels, home):
    """As files, since a stack whose pages are mostly alike is taken for a recording."""
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(home / f"{number:04}.png")
    return analyse(Settings(str(home), k=(1,), linkage="none"))


@pytest.mark.parametrize(("side", "noise", "count"), [(32, 0, 900), (32, 3, 900), (64, 0, 500)])
def test_nor_are_sharp_shapes_chained_into_groups(tmp_path, side, noise, count):
    random, pixels = np.random.default_rng(side + noise), []
    for corners in random.normal((50, 70, 206, 186), 5, (count, 4)):
        ImageDraw.Draw(large := Image.new("L", (256, 256), 60)).ellipse(corners.tolist(), fill=200)
        pixels.append(random.normal(large.resize((side, side), Image.LANCZOS), noise).round().astype("u1"))
    analysis = folder_of(
        [*pixels, jpeg(pixels[0], 90), jpeg(pixels[1], 50), resized(pixels[2], 0.75)], tmp_path
    )
    found = groups(analysis)
    assert "can be missed" in find_duplicates(analysis).caveat
    assert all([index, count + index] in found for index in range(3)) and len(found) <= 3 + 4
    assert max(map(len, found)) == 2


@pytest.mark.parametrize("side", [10, 14])
def test_nor_are_digits_that_are_alike_because_they_are_small(analysed, digits, side):
    pixels = np.array(
        [Image.fromarray(one).resize((side, side), Image.BOX) for one in drawn(digits, side)[0]]
    )
    found = groups(analysed(np.concatenate([pixels, [jpeg(one, 90) for one in pixels[:20]]]), k=(1,)))
    assert all([index, 3000 + index] in found for index in range(20)) and sum(map(len, found)) <= 40 + 20


def test_nor_is_one_drawing_at_places_that_nearly_coincide(tmp_path, clothes):
    large, places = (
        Image.fromarray(clothes[0][0]).resize((224, 224)),
        np.random.default_rng(0).random((200, 2)),
    )
    pixels = [np.asarray(large.resize((20, 20), box=(x, y, x + 200, y + 200))) for x, y in 24 * places]
    distinct = np.unique(pixels, axis=0)
    analysis = folder_of([*distinct, jpeg(distinct[0], 95)], tmp_path)
    found = groups(analysis)
    assert any({0, len(distinct)} <= set(group) for group in found) and sum(map(len, found)) <= 2 + 4


def test_asking_for_some_samples_finds_their_copies_and_not_their_look_alikes(tmp_path, clothes):
    large, random = Image.fromarray(clothes[0][0]).resize((224, 224)), np.random.default_rng(0)
    boxes = random.uniform((0, 0, 210, 210), (14, 14, 224, 224), (400, 4))
    pixels = [np.asarray(large.resize((12, 12), box=tuple(box))) for box in boxes]
    others = [np.asarray(Image.fromarray(one).resize((12, 12))) for one in clothes[0][100::2]]
    analysis = folder_of(
        [*pixels, *others, *(jpeg(others[0], quality) for quality in range(88, 96))], tmp_path
    )
    first = copies_among(analysis, np.arange(608), silent, np.r_[:100, 400]).first
    assert set(first[600:]) == {400} and (np.bincount(first)[first[:100]] > 1).sum() <= 3


@pytest.mark.parametrize(("side", "doubted"), [(10, True), (28, False)])
def test_leaks_among_look_alikes_are_named_with_a_caution(analysed, digits, side, doubted):
    pixels, classes, _ = drawn(digits, 0)
    pixels = np.array([Image.fromarray(one).resize((side, side), Image.BOX) for one in pixels])
    analysis = analysed(np.r_[pixels, [jpeg(pixels[0], 95)]], np.r_[classes, classes[0]], k=(1,))
    found = split(analysis, 150)
    assert 3000 in found.leaked and any("look alike" in note for note in found.notes) == doubted


def test_many_copies_of_one_picture_are_one_group(tmp_path, clothes):
    pixels = clothes[0][:200]
    analysis = folder_of([*pixels, *(jpeg(pixels[0], quality) for quality in range(50, 96, 3))], tmp_path)
    assert groups(analysis) == [[0, *range(200, 216)]] and not find_duplicates(analysis).caveat


def test_among_exposures_of_one_scene_light_copies_are_found_and_the_rest_warned_of(tmp_path, clothes):
    scene = 30 + 0.75 * np.kron(clothes[0][0], np.ones((3, 3)))
    pixels = np.random.default_rng(0).normal(scene, 6, (100, 84, 84)).round().clip(0, 255).astype(np.uint8)
    analysis = folder_of([*pixels, jpeg(pixels[0], 90), resized(pixels[1], 0.75)], tmp_path)
    assert sorted(groups(analysis)) == [[0, 100], [1, 101]]
    alone = analyse(replace(analysis.settings, exclude=("0100.png", "0101.png")), analysis)
    assert not groups(alone) and "can be missed" in find_duplicates(alone).caveat


@pytest.mark.parametrize("side", [28, 90])
def test_a_set_in_which_each_picture_has_a_copy_keeps_them_all(analysed, clothes, side):
    both = *clothes[0][::5], *(jpeg(one, 75) for one in clothes[0][::5])
    pixels = np.array([Image.fromarray(one).resize((side, side)) for one in both])
    found = groups(analysis := analysed(pixels, k=(1,)))
    assert not find_duplicates(analysis).caveat
    assert sum([index, 100 + index] in found for index in range(100)) >= 95


def test_look_alikes_are_not_copies(analysed, digits, orl, hands):
    assert sum(map(len, groups(analysed(digits[0][digits[1] == 1], k=(1,))))) <= 4
    for pixels in (orl[0], hands[0]):
        copies = [jpeg(pixels[0], 60), resized(pixels[1], 0.5)]
        found = groups(analysed(np.concatenate([pixels, copies]), k=(1,)))
        assert found == [[0, len(pixels)], [1, len(pixels) + 1]]


@pytest.mark.parametrize(
    "form", [lambda x: x, lambda x: 255 - x, lambda x: x * np.uint16(16), lambda x: x * 1e-3]
)
def test_copies_among_clothes(analysed, clothes, form):
    pixels = clothes[0]
    copies = [pixels[5], jpeg(pixels[200], 70), resized(pixels[200], 2), resized(pixels[400], 0.75)]
    analysis = analysed(
        form(np.concatenate([pixels, copies])), align=True, normalize=True, exclude=("set#0",)
    )
    found = [(analysis.rows[one.samples].tolist(), one.exact) for one in find_duplicates(analysis).groups]
    assert found == [([5, 500], True), ([200, 501, 502], False), ([400, 503], False)]


def test_a_small_mark_or_another_colour_is_another_picture(analysed, clothes):
    big = np.kron(clothes[0][::25], np.ones((4, 4), np.uint8))
    pixels = np.stack([big, big // 2, big // 2], axis=-1)
    marked, tinted = pixels[0].copy(), pixels[1] * np.array([0.5, 1.5, 1])
    marked[54:58, 54:58] ^= 128
    analysis = analysed(np.concatenate([pixels, [marked, tinted.astype(np.uint8), jpeg(pixels[2], 75)]]))
    assert groups(analysis) == [[2, 22]]


def test_residual_and_t2_agree_with_scikit_learn(analysed, clothes):
    values, reference = clothes[0][::4].reshape(125, -1) / 255, PCA(6, svd_solver="full")
    scores, found = reference.fit_transform(values), find_outliers(analysed(clothes[0][::4], k=(6,)))
    residuals = np.sqrt(np.mean((values - reference.inverse_transform(scores)) ** 2, axis=1))
    assert found.residuals == pytest.approx(residuals[found.samples])
    assert found.t2 == pytest.approx(
        cdist(scores, np.zeros((1, 6)), "mahalanobis", VI=np.linalg.inv(np.cov(scores.T)))[found.samples, 0]
        ** 2
    )
    assert np.all(np.diff(found.scores) <= 0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"k": (1,)},
        {"threshold": 1},
        {"method": "2dpca", "distance": "columns"},
        {"method": "2d2pca", "normalize": True, "region": Region("ellipse", 2, 2, 24, 24)},
    ],
)
def test_strangers_with_a_component_of_their_own(analysed, clothes, settings):
    pixels = clothes[0][::3].copy()
    pixels[:4] = 255 * (np.arange(28) // 4 % 2) ^ np.random.default_rng(0).integers(0, 8, (4, 28, 28))
    assert set(find(analysed(pixels, clothes[1][::3], **settings)).outliers.samples[:4]) == {0, 1, 2, 3}


def test_a_table(analysed):
    random, classes = np.random.default_rng(0), np.repeat(["a", "b"], 50)
    x = random.normal(size=100) + 12 * (classes == "b")
    table = np.column_stack([x, 2 * x + random.normal(0, 0.1, 100), np.zeros(100)])
    table[7, 1] += 2  # ordinary in each column, but off the line
    table[20], table[21] = table[10] * [1, 1, -1], table[11] + 1e-9
    classes[60], classes[61] = "a", ""
    found = find(analysed(table, classes))
    assert found.outliers.samples[0] == 7
    assert [group.samples.tolist() for group in found.duplicates.groups] == [[10, 20]]
    assert (found.suspects.samples.tolist(), found.suspects.suggested.tolist()) == ([60], [1])


def test_a_small_class_is_not_outvoted(analysed):
    table = np.r_[np.arange(30.0), 100, 101, 102, 200][:, None]
    suspects = find_suspects(analysed(table, ["a"] * 30 + ["b"] * 3 + ["c"]))
    assert len(suspects.samples) == 0 and not suspects.reason


def test_lists_that_cannot_be_made_say_why(analysed, clothes):
    pixels = clothes[0][::10]
    assert "at least 8 images" in find(analysed(pixels[:2])).outliers.reason
    assert "no classes" in find(analysed(pixels)).suspects.reason
    assert "one class" in find(analysed(pixels, ["a"] * 50)).suspects.reason
    assert "at least 3" in find(analysed(pixels, range(50))).suspects.reason
    saved = find(without_originals(analysed(pixels, clothes[1][::10])))
    assert "original images" in saved.duplicates.reason
    assert len(saved.outliers.samples) == 50 and not saved.suspects.reason


@pytest.mark.parametrize("shape", [(3,), (1, 1), (1, 9), (5, 4, 3), (40, 40)])
@pytest.mark.parametrize("odd", [0, 4, 8])
def test_all_equal_but_one(analysed, shape, odd):
    pixels = np.zeros((9, *shape), np.float32)
    pixels[odd] = 1
    found = find(analysed(pixels))
    assert found.outliers.samples[0] == odd and np.isfinite(found.outliers.scores).all()
    assert [len(group.samples) for group in found.duplicates.groups] == [8]


def test_memory_is_far_below_a_matrix_of_pairs_and_cancel_works(analysed):
    random = np.random.default_rng(0)
    analysis = analysed(random.integers(0, 256, (12_000, 4, 4), np.uint8), random.integers(0, 3, 12_000))
    tracemalloc.start()
    find(analysis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000**2 * 2

    def cancel(stage, done, total):
        if "duplicates" in stage and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        find(replace(analysis, dataset=replace(analysis.dataset)), cancel)  # copies are remembered


@pytest.mark.parametrize("gone", [[7], [1, 20], list(range(100, 200))])
def test_lists_after_an_exclusion_are_those_of_a_fresh_start(analysed, clothes, monkeypatch, gone):
    monkeypatch.setattr("engine.analysis.quality.outliers.scores.FITTED", 100)
    pixels, exclude = clothes[0].copy(), tuple(f"set#{row}" for row in gone)
    pixels[[1, 2, 150]], pixels[20] = [jpeg(pixels[0], quality) for quality in (60, 75, 90)], pixels[21]
    classes = np.where(np.arange(500) % 50 == 9, clothes[1][0], clothes[1])
    order = np.r_[0:200, 200 + np.random.default_rng(0).permutation(300)]
    pixels, classes = pixels[order], classes[order]
    whole = analysed(pixels, classes)
    assert groups(whole) == [[0, 1, 2, 150], [20, 21]] and len(find(whole).suspects.samples)
    carried = find(analyse(replace(whole.settings, exclude=exclude), whole))
    fresh = find(analysed(pixels, classes, exclude=exclude))
    assert np.array_equal(*(one.duplicates.members for one in (carried, fresh)))
    for name in ("outliers", "suspects"):
        ours, theirs = getattr(carried, name), getattr(fresh, name)
        assert np.array_equal(ours.samples, theirs.samples)
        np.testing.assert_allclose(ours.scores, theirs.scores, rtol=1e-9)


def test_approximate_neighbours_are_named_and_find_nearly_all(analysed, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    classes = random.integers(0, 12, 9000)
    pixels = random.normal(size=(12, 4, 4))[classes] + random.normal(size=(9000, 4, 4))

    def listed():
        notes, analysis = [], analysed(pixels, classes)
        export_all(analysis, View(), tmp_path, None, tables=False, extras=["findings"], noted=notes.append)
        return set(find_suspects(analysis).samples.tolist()), notes

    exact, silence = listed()
    monkeypatch.setattr("engine.methods.neighbours.lists.MOST_EXACT", 5_000)
    rough, [note] = listed()
    assert not silence and "neighbours are approximate" in note
    assert len(exact) > 100 and len(rough & exact) >= 0.98 * len(exact)


@pytest.mark.parametrize(("count", "refits"), [(5, 0), (6, 1)])
def test_a_few_exclusions_leave_the_outliers_models_alone(analysed, clothes, monkeypatch, count, refits):
    monkeypatch.setattr(yardsticks, "FITTED", 100)
    whole, fits, fit = analysed(*clothes), [], yardsticks._fit
    before = yardsticks.measures_of(whole, silent)
    gone = yardsticks._draw(whole, 64, silent)[0][:count]
    monkeypatch.setattr(yardsticks, "_fit", lambda *given: fits.append(1) or fit(*given))
    exclude = tuple(whole.files(gone))
    after = yardsticks.measures_of(analyse(replace(whole.settings, exclude=exclude), whole), silent)
    assert len(fits) == refits
    assert np.array_equal(after, np.delete(before, gone, axis=0)) == (not refits)
    np.testing.assert_allclose(yardsticks.measures_of(analysed(*clothes, exclude=exclude), silent), after)
