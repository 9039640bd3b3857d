"""The cache that an analysis passes on to the next one."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import numpy as np
import pytest

from engine.analysis.components.one_component import find_class_separation
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.options import View
from engine.analysis.statistics.parallel_analysis import find_noise_floor
from engine.analysis.tool import load_tools, make_figure
from engine.core.progress import silent
from engine.pipeline import run, with_tree_if_needed
from engine.pipeline.result_cache import ResultCache
from engine.settings import Settings


class Part:
    """A placeholder for a part of an analysis, such as its model."""


@pytest.fixture
def settings(tmp_path, write_set):
    return Settings(str(write_set(tmp_path / "set")), k=3)


def test_a_result_is_computed_again_only_for_another_name_part_or_inputs():
    cache, part = ResultCache(), Part()
    first = cache.get_or_compute("a", part, object, (np.arange(3),))
    assert cache.get_or_compute("b", part, object, (np.arange(3),)) is not first
    assert cache.get_or_compute("a", Part(), object, (np.arange(3),)) is not first
    assert cache.get_or_compute("a", part, object, (np.arange(3),)) is first
    assert cache.get_or_compute("a", part, object, (np.arange(4),)) is not first


def test_a_failed_computation_leaves_the_earlier_result():
    cache, part = ResultCache(), Part()
    first = cache.get_or_compute("a", part, object, (1,))
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute("a", part, lambda: 1 / 0, (2,))
    assert cache.get_or_compute("a", part, object, (1,)) is first


def test_threads_compute_without_waiting_for_each_other_and_get_one_result():
    cache, part, all_computing = ResultCache(), Part(), Barrier(4)

    def compute():
        all_computing.wait(timeout=30)
        return object()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: cache.get_or_compute("a", part, compute), range(4)))
    assert all(result is results[0] for result in results)


def test_results_are_reused_after_a_change_of_k(settings):
    analysis = run(settings)
    floor, separated = find_noise_floor(analysis), find_class_separation(analysis)
    fewer = run(replace(settings, k=2), analysis)
    assert np.shares_memory(find_noise_floor(fewer).eigenvalues, floor.eigenvalues)
    assert find_class_separation(fewer) is separated
    assert get_calibration(analysis).k == (3,)
    assert get_calibration(fewer).k == (2,)
    assert get_calibration(fewer) is get_calibration(fewer)


def test_an_exclusion_keeps_the_results_of_the_data_set_and_frees_those_of_the_fit(settings):
    analysis = run(settings)
    of_data_set = analysis.cache.get_or_compute("a", analysis.dataset, object)
    of_fit = [weakref.ref(find_class_separation(analysis)), weakref.ref(get_calibration(analysis))]
    assert all(reference() is not None for reference in of_fit)
    analysis = run(replace(settings, exclude="a/0.png"), analysis)
    assert analysis.cache.get("a", analysis.dataset) is of_data_set
    assert all(reference() is None for reference in of_fit)


def test_no_cached_result_keeps_the_data_set_alive(settings):
    analysis = run(settings)
    for tool in load_tools("findings", "tests"):
        tool.compute(analysis, View(), silent)
    cache, dataset = analysis.cache, weakref.ref(analysis.dataset)
    del analysis
    gc.collect()
    assert cache is not None and dataset() is None


def test_a_cached_call_is_repeated_only_for_other_arguments_or_another_data_set(settings):
    analysis, other = run(settings), run(settings)
    first = analysis.cached_call("a", np.negative, np.arange(3))
    assert first.tolist() == [0, -1, -2]
    assert other.cached_call("a", np.negative, np.arange(3)) is not first
    assert run(replace(settings, k=2), analysis).cached_call("a", np.negative, np.arange(3)) is first
    assert analysis.cached_call("a", np.negative, np.arange(2)).tolist() == [0, -1]


def test_results_cached_by_figures_are_freed_with_the_analysis(settings):
    analysis = with_tree_if_needed(run(settings))
    for name in ("images", "scatter", "histogram", "dendrogram", "confusion"):
        make_figure(name, analysis, View(ellipses=True, search="1"))
    parts = [weakref.ref(part) for part in (analysis.dataset, analysis.classes, analysis.rows)]
    del analysis
    gc.collect()
    assert [part() for part in parts] == [None] * 3
