"""The statistical tests agree with independent references, find planted effects, and find none in noise."""

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from engine import analyze
from engine.analysis.components import scatter
from engine.analysis.components.one_component import find_class_separation
from engine.analysis.guidance.confounds import find_hints
from engine.analysis.options import View
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.recognition.cross_validation import evaluate
from engine.analysis.statistics import associations, class_differences
from engine.analysis.statistics.parallel_analysis import find_noise_floor
from engine.analysis.statistics.permanova import benjamini_hochberg_correction, holm_correction
from engine.errors import Cancelled, InputError
from engine.figures import drawing as d
from engine.methods.clustering.dip_test import dip_statistic
from engine.methods.intervals import wilson_interval
from engine.pipeline.recording import is_recording
from tests.analysis.false_claims import rates, recording


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", ["Poisson images", "normal table", "recording"])
def test_false_claims_on_noise_stay_within_the_stated_rate(kind):
    bound = stats.binom.ppf(0.995, 200, 0.05) / 200
    assert {name: rate for name, rate in rates(kind, 200, seed=2).items() if rate > bound} == {}


@pytest.mark.parametrize("planted", [0, 5])
@pytest.mark.parametrize("shape", [(200, 32, 32), (4_000, 6, 6), (60, 240, 240)])
def test_the_noise_floor_counts_planted_components(analysed, random, planted, shape):
    signal = np.tensordot(
        random.normal(size=(shape[0], planted)), random.normal(size=(planted, *shape[1:])), 1
    )
    assert (
        find_noise_floor(analysed(random.poisson((100 + 3 * signal).clip(0)).astype(np.uint8))).count
        == planted
    )


def test_permanova_and_permdisp_agree_with_scikit_bio_on_the_irises(analysed):
    found = class_differences.compare_classes(analysed(*load_iris(return_X_y=True), threshold=1))
    # The expected values come from scikit-bio 0.7.
    assert (found.f, found.spread_f) == pytest.approx((487.33088, 11.346757))
    assert (found.p, [pair.p for pair in found.pairs]) == (0.001, [0.003] * 3) and found.spread_p < 0.005


def test_the_p_value_agrees_with_scipys_exact_test(analysed, random):
    values = random.normal(size=(14, 2)) + 0.8 * (np.arange(14) >= 7)[:, None]

    def gap(ones, others):
        return np.square(values[ones].mean(axis=0) - values[others].mean(axis=0)).sum()

    exact = stats.permutation_test(
        (np.arange(7), np.arange(7, 14)), gap, n_resamples=np.inf, alternative="greater"
    )
    found = class_differences.compare_classes(analysed(values, np.arange(14) // 7, threshold=1))
    assert found.p == pytest.approx(exact.pvalue, abs=3 * (exact.pvalue / 999) ** 0.5)


def test_permanova_by_the_distance_of_columns_follows_andersons_formula(analysed, clothes):
    analysis = analysed(clothes[0][::10], clothes[1][::10], method="2dpca", distance="columns", k=(3,))
    columns = (analysis.scores[:, at].reshape(50, -1) for at in range(3))
    squares = sum(cdist(one, one) for one in columns) ** 2
    codes = analysis.classes.codes
    within = sum(squares[codes == code][:, codes == code].sum() / 10 for code in range(5))
    assert class_differences.compare_classes(analysis).r2 == pytest.approx(1 - within / (squares.sum() / 50))


def test_intervals_corrections_and_the_dip_agree_with_their_references(random):
    assert wilson_interval(81, 263) == pytest.approx(
        tuple(stats.binomtest(81, 263).proportion_ci(method="wilson"))
    )
    p = random.uniform(size=30) ** 3
    assert benjamini_hochberg_correction(p) == pytest.approx(stats.false_discovery_control(p))
    assert holm_correction(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    dips = [
        dip_statistic(np.random.default_rng(s).normal(size=80) + np.arange(80) % 2 * 2 * s) for s in range(3)
    ]
    # The expected values come from the diptest package.
    assert dips == pytest.approx([0.033682, 0.033832, 0.048154], rel=0.02)


def analyse_table(tmp_path, values, **columns):
    cells = [*([f"c{value}" for value in column] for column in columns.values()), *values.T]
    lines = [[*columns, *(f"x{at}" for at in range(values.shape[1]))], *zip(*cells, strict=True)]
    (tmp_path / "a.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return analyze(tmp_path / "a.csv").analysis


def test_shuffling_within_sites_removes_a_site_effect(tmp_path):
    random = np.random.default_rng(1)
    site = random.permutation(np.arange(120) % 4)
    kind = (site > 1) ^ (random.uniform(size=120) < 0.15)
    analysis = analyse_table(
        tmp_path, random.normal(size=(120, 3)) + 4 * site[:, None], label=kind, site=site
    )
    assert (
        class_differences.compare_classes(analysis).p == 0.001
        and class_differences.compare_classes(analysis, "site").p > 0.05
    )
    held = evaluate(analysis, hold_out="site")
    assert [set(site[test]) for _, test in held.split.folds] == [{0}, {1}, {2}, {3}]
    assert all(not set(site[train]) & set(site[test]) for train, test in held.split.folds)
    with pytest.raises(InputError, match="no column"):
        evaluate(analysis, hold_out="place")


def test_unequal_spread_is_not_reported_as_different_means(analysed, random):
    wide = np.arange(100) % 2
    analysis = analysed(random.normal(size=(100, 4)) * (1 + 2 * wide[:, None]), wide)
    verdict, spread = class_differences.describe_class_differences(
        analysis, class_differences.compare_classes(analysis)
    )
    assert verdict.startswith("No difference between") and spread.startswith("They differed in spread")


def test_effects_agree_with_scipy_when_values_are_missing(tmp_path, random):
    values = random.normal(size=(60, 4, 4))
    batch = np.arange(60) % 3
    values += (dose := random.normal(size=60))[:, None, None]
    np.save(tmp_path / "a.npy", values)
    rows = (f"a.npy#{at},{dose[at] if at > 4 else ''},b{batch[at]}\n" for at in range(60))
    (tmp_path / "a.csv").write_text("file,dose,batch\n" + "".join(rows))
    analysis = analyze(tmp_path / "a.npy", class_column="none").analysis
    found = associations.find_associations(analysis)
    first = analysis.coordinates.column(0)
    effects, p = (dict(zip(found.titles, one[:, 0], strict=True)) for one in (found.effects, found.p))
    f = stats.f_oneway(*(first[batch == one] for one in range(3))).statistic
    assert effects["dose"] == pytest.approx(abs(stats.pearsonr(first[5:], dose[5:]).statistic))
    assert effects["batch"] ** 2 == pytest.approx(2 * f / (2 * f + 57))
    assert p["dose"] == 0.001 and p["batch"] > 0.05


def test_a_real_response_in_a_recording_is_found(analysed, random):
    stimulus = np.repeat(random.integers(0, 2, 40), 10)
    analysis = analysed(recording(random, 400) + 12 * stimulus[:, None, None], stimulus)
    assert is_recording(analysis) and class_differences.compare_classes(analysis).p < 0.02
    assert associations.find_associations(analysis).p[0, 0] < 0.05 and evaluate(analysis).beats_chance


def test_calcium_recordings_give_the_expected_findings(data):
    mouse = analyze(data / "calcium/mouse.tif").analysis
    found = associations.find_associations(mouse)
    at = found.titles.index("corridorPosition")
    assert round(found.effects[at, 0], 2) == 0.58 and 0.002 < found.uncorrected[at, 0] < 0.05
    assert associations.choose_cell(View(), found) == (at, 0) and find_noise_floor(mouse).count == 9
    assert not find_duplicates(analyze(data / "calcium/zebrafish.ome.tif", plain=True).analysis).groups
    assert not find_duplicates(analyze(data / "calcium/zebrafish.ome.tif").analysis).groups


def test_an_ellipse_is_hotellings_region_for_the_mean(analysed, random):
    analysis = analysed(random.normal(size=(24, 2)) @ [[2, 1], [0, 1]], np.arange(24) % 2)
    plot = scatter.TOOL.figures["scatter"].make(analysis, View(ellipses=True), None).body.plots[0]
    rim = plot.first(d.Line)
    points = analysis.coordinates.points[::2]
    away = np.c_[rim.x, rim.y] - points.mean(axis=0)
    t2 = 12 * np.einsum("ni,ij,nj->n", away, np.linalg.inv(np.cov(points.T)), away)
    assert t2 == pytest.approx(2 * 11 / 10 * stats.f.ppf(0.95, 2, 10))


@pytest.mark.parametrize("shape", [(30, 20, 20), (30, 3)])
def test_leaving_one_out_agrees_with_scikit_learn(analysed, random, shape):
    from sklearn.decomposition import PCA
    from sklearn.model_selection import LeaveOneOut, cross_val_predict
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    values = random.normal(size=shape)
    classes = np.arange(30) % 3
    steps = make_pipeline(PCA(2, svd_solver="full"), KNeighborsClassifier(1))
    expected = cross_val_predict(steps, values.reshape(30, -1), classes, cv=LeaveOneOut())
    assert evaluate(analysed(values, classes, k=(2,)), leave_one_out=True).predicted.tolist() == list(
        expected
    )


def test_duplicated_noise_is_not_recognised_and_leaks_are_listed(analysed, random):
    once = random.integers(0, 256, (60, 16, 16), np.uint8)
    classes = np.arange(60) % 2
    twice = analysed(np.r_[once, once], np.r_[classes, classes])
    assert evaluate(twice).accuracy < 0.7 and not evaluate(twice, leave_one_out=True).beats_chance
    assert class_differences.compare_classes(twice).p > 0.05 and not len(find_label_errors(twice).samples)
    assert find_class_separation(twice).best_pair is None
    found = evaluate(
        analysed(np.r_[once, once[:7]], np.r_[classes, classes[:7]], ["train"] * 40 + ["test"] * 27)
    )
    assert found.split.leaked.tolist() == [*range(60, 67)] and found.n_test == 20


def test_stretched_copies_are_found_and_a_group_with_two_classes_is_not_removed(tmp_path, orl):
    for at, face in enumerate(orl[0][::10]):
        (tmp_path / "ab"[at % 2]).mkdir(exist_ok=True)
        Image.fromarray(face).save(tmp_path / f"{'ab'[at % 2]}/{at}.png")
    Image.fromarray(orl[0][0]).resize((100, 100)).save(tmp_path / "b/square.png")
    Image.fromarray(orl[0][10]).resize((160, 90)).save(tmp_path / "b/wide.jpg")
    analysis = analyze(tmp_path).analysis
    found = find_duplicates(analysis)
    assert [(analysis.files(one.samples), one.spans) for one in found.groups] == [
        (["a/0.png", "b/square.png"], "2 classes"),
        (["b/1.png", "b/wide.jpg"], ""),
    ]
    assert analysis.files(found.spare()) == ["b/wide.jpg"]


def test_no_label_errors_are_reported_if_recognition_is_poor(data):
    found = find_label_errors(analyze(data / "flowers", size="32x32").analysis)
    assert not len(found.samples) and "too little to tell" in found.reason and "Try" in found.reason


def test_the_normalised_clothes_example_gives_no_hints():
    assert not find_hints(analyze("example:clothes", normalize=True).analysis)


def test_clusters_are_reported_only_if_the_data_have_clusters(analysed, random):
    assert set(analyze("example:points").clusters) == {"1"}
    blobs = random.normal(size=(90, 2)) + np.array([[0, 0], [9, 0], [4, 9]]).repeat(30, axis=0)
    assert analysed(blobs, linkage="ward").clustering.count == 3


@pytest.mark.parametrize(
    "test",
    [find_noise_floor, class_differences.compare_classes, associations.find_associations],
    ids=lambda test: test.__name__,
)
def test_a_large_set_is_subsampled_with_a_note_and_can_be_cancelled(analysed, random, test):
    analysis = analysed(random.normal(size=(6_000, 5)), random.integers(0, 2, 6_000))

    def cancel(stage, done, total):
        raise Cancelled

    with pytest.raises(Cancelled):
        test(analysis, progress=cancel)
    found = test(analysis)
    assert (
        "3,000 rows" in found.subsample_text
        if test is find_noise_floor
        else "5,000 of the 6,000" in found.design.notes[0]
    )


def test_a_weak_signal_is_not_an_outlier_but_a_bright_blot_is(analysed, random):
    pattern = np.outer(np.hanning(24), np.hanning(24))
    sets = [
        100 + 30 * random.normal(size=(80, 1, 1)) * pattern + random.normal(0, 5, (80, 24, 24))
        for _ in range(60)
    ]
    assert sum(find_outliers(analysed(images)).count > 0 for images in sets) <= stats.binom.ppf(
        0.99, 60, 0.05
    )
    sites = 100 + np.repeat([2, 40, 80], 20)[:, None, None] * pattern + random.normal(0, 5, (60, 24, 24))
    sites[30, 2:8, 2:8] = 255
    found = find_outliers(analysed(sites))
    assert found.samples[: found.count].tolist() == [30]


def test_samples_sorted_by_site_are_not_a_recording(tmp_path, random):
    site = np.arange(60) // 20
    analysis = analyse_table(
        tmp_path, random.normal(size=(60, 3)) + 5 * site[:, None], label=np.arange(60) % 2, site=site
    )
    found = associations.find_associations(analysis)
    assert not is_recording(analysis) and found.p[found.titles.index("site"), 0] == 0.001


def test_three_samples_per_class_are_too_few_to_test(analysed, random):
    analysis = analysed(random.normal(size=(6, 3)) + 10 * (np.arange(6) // 3)[:, None], np.arange(6) // 3)
    assert (
        "too few for any difference"
        in class_differences.describe_class_differences(
            analysis, class_differences.compare_classes(analysis)
        )[0]
    )
    assert "too few" in find_label_errors(analysis).reason
    assert "too few" in associations.find_associations(analysis).reason


def test_a_folder_of_frames_with_a_block_for_each_class_is_a_recording(tmp_path, random):
    for at, frame in enumerate(recording(random, 90)):
        Image.fromarray((128 + 8 * frame).clip(0, 255).astype(np.uint8)).save(tmp_path / f"{at}.png")
    (tmp_path / "labels.csv").write_text("file,class\n" + "".join(f"{n}.png,{n // 30}\n" for n in range(90)))
    assert "shifts" in class_differences.compare_classes(analyze(tmp_path).analysis).design.shuffles_text
