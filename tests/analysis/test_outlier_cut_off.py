"""The outlier cut-off agrees with a direct simulation, and separates planted faults from clean data."""

import numpy as np
import pytest
from scipy import stats

from engine.analysis.quality.outliers import find_outliers
from engine.analysis.quality.outliers.cut_off import calibrate_cut_off, simulate_quantiles


@pytest.mark.parametrize("set_size", [8, 25, 400])
def test_simulated_quantiles_match_those_of_whole_sets(set_size):
    quantiles = (0.25, 0.5, 0.9, 1)
    whole_sets = np.abs(np.random.default_rng(1).normal(size=(3000, set_size)))
    expected = np.quantile(whole_sets, quantiles, axis=1, method="inverted_cdf")
    for simulated, direct in zip(simulate_quantiles(set_size, quantiles), expected, strict=True):
        assert stats.ks_2samp(simulated, direct).pvalue > 0.001


@pytest.mark.parametrize("set_size", [8, 25, 400])
def test_five_percent_of_directly_simulated_sets_pass_the_cut_off(set_size):
    whole_sets = np.abs(np.random.default_rng(1).normal(size=(5000, set_size)))
    lower, median, upper = np.quantile(whole_sets, (0.25, 0.5, 0.75), axis=1, method="inverted_cdf")
    worst_scores = (whole_sets.max(axis=1) - median) / (upper - lower) * 2 * stats.norm.ppf(0.75)
    cut_off = calibrate_cut_off(np.zeros(set_size))
    assert np.mean(worst_scores > cut_off) == pytest.approx(0.05, abs=0.012)


def test_the_cut_off_of_a_huge_set_matches_the_formula():
    set_size = 1_000_000
    worst = stats.halfnorm.ppf(0.95 ** (1 / set_size))
    lower, median, upper = stats.halfnorm.ppf([0.25, 0.5, 0.75])
    expected = (worst - median) / (upper - lower) * 2 * stats.norm.ppf(0.75)
    assert calibrate_cut_off(np.zeros(set_size)) == pytest.approx(expected, rel=0.01)


def test_a_long_tail_raises_the_cut_off_and_a_few_outliers_do_not():
    scores = np.maximum(stats.norm.ppf((np.arange(200) + 0.5) / 200), 0)
    cut_off = calibrate_cut_off(scores)
    assert calibrate_cut_off(3 * scores) > 2 * cut_off
    scores[-30:] = 100
    assert calibrate_cut_off(scores) == cut_off


@pytest.mark.parametrize("set_size", [8, 12, 30])
def test_small_clean_tables_seldom_have_an_outlier(analysed, set_size):
    tables = np.random.default_rng(set_size).normal(size=(60, set_size, 3))
    false_alarms = sum(find_outliers(analysed(table)).count > 0 for table in tables)
    assert false_alarms <= stats.binom.ppf(0.99, 60, 0.05)


@pytest.mark.parametrize(("set_size", "fault_count"), [(20, 1), (500, 5)])
def test_only_the_planted_negatives_pass_the_cut_off(analysed, clothes, set_size, fault_count):
    pixels = np.random.default_rng(0).permutation(clothes[0])[:set_size]
    pixels[:fault_count] = 255 - pixels[:fault_count]
    found = find_outliers(analysed(pixels))
    assert sorted(found.samples[: found.count]) == list(range(fault_count))
