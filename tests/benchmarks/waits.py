"""The waits around the fit: figures, alignment, saving, recognition and the findings."""

import json
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np

from engine.analysis.new_samples.transform import project
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.methods.neighbours import lists
from engine.pipeline import analyse
from engine.saved.opening import open_source
from engine.settings import Settings
from tests.benchmarks.timing import EIGENLENS, ROOT, head, line, run, side_by_side
from tests.benchmarks.window import scene

BARE = "--figures", "none"


def _command(inputs, *words):
    return partial(run, *EIGENLENS, *words, "--out", inputs.scratch / "waits", "--force")


def _time_command(inputs, name, *words):
    [seconds], _ = side_by_side(_command(inputs, *words), rounds=inputs.rounds(3))
    line(name, f"{seconds:.1f} s")
    return seconds


def measure(inputs):
    """Around the fit: figures, alignment, saving and recognition."""
    head("case", "result")
    _time_command(inputs, "`analyze` of ORL with its figures", "analyze", inputs.data / "orl")
    _time_command(inputs, "`--align` of 360 photographs", "analyze", inputs.data / "hands", "--align", *BARE)
    _time_command(
        inputs, "`analyze` of a compressed stack", "analyze", inputs.stack(), "--size", "128x128", *BARE
    )
    _measure_saving(inputs)
    _measure_recognition(inputs)


def _measure_saving(inputs):
    photos, file = inputs.photographs(), inputs.scratch / "photographs.eigenlens"
    (without_saving, with_saving), _ = side_by_side(
        _command(inputs, "analyze", photos, *BARE),
        _command(inputs, "analyze", photos, *BARE, "--save", file),
        rounds=inputs.rounds(3),
    )
    line(
        "saving 500 photographs, less the analysis",
        f"{with_saving - without_saving:.1f} s, {file.stat().st_size / 1e6:.0f} MB",
    )
    saved, new_images = open_source(str(file), {}).analysis, str(inputs.data / "hands" / "rock")
    exact, kept = (
        project(one, new_images, saved.calibration) for one in (analyse(Settings(str(photos))), saved)
    )
    error = np.abs(exact.scores - kept.scores).max()
    assert error < 1e-5, error
    line("scores of new images by that file, against a fresh fit", f"{error:.0e}")


def _measure_recognition(inputs):
    mnist = inputs.data / "mnist"  # The script needs the test digits, which the small input lacks.
    _time_command(inputs, "`evaluate` of MNIST", "evaluate", mnist)
    accuracy = json.loads((inputs.scratch / "waits/evaluation.json").read_text())["accuracy"]
    script = partial(run, sys.executable, ROOT / "tests/benchmarks/recognition_script.py", mnist)
    [theirs], [printed] = side_by_side(script, rounds=inputs.rounds(3))
    assert abs(float(printed) - accuracy) < 3e-4
    ours = np.median([scene(inputs, "recognise", mnist) for _ in range(inputs.rounds(3))])
    line(
        "from opening Recognition to MNIST's accuracy, against the script", f"{ours:.1f} s and {theirs:.1f} s"
    )


def measure_findings(inputs):
    """The findings: their time, and the recall of the approximate search."""
    head("case", "result")
    _time_command(inputs, "`--findings` of 70,000 digits", "analyze", inputs.mnist(), "--findings", *BARE)
    _exclusions(inputs.mnist())
    commands = (_command(inputs, "analyze", inputs.digit_idx(n), "--findings", *BARE) for n in (1, 10))
    small, large = side_by_side(*commands, rounds=1)[0]
    line(
        "`--findings` of 60,000 and of 600,000 digits",
        f"{small:.1f} s to {large:.0f} s: {large / small:.1f}x",
    )
    _recall(inputs.digits_with_copies())


def _lists(analysis):
    start = time.perf_counter()
    found = [find(analysis) for find in (find_outliers, find_duplicates, find_label_errors)]
    return time.perf_counter() - start, found


def _exclusions(source):
    """Exclude the worst outliers one at a time, and then fifty at once."""
    analysis = analyse(Settings(str(source)))
    _, (outliers, *_) = _lists(analysis)
    times = []
    for count in (1, 1, 1, 1, 1, 50):
        gone = (*analysis.settings.exclude, *analysis.files(outliers.samples[:count]))
        analysis = analyse(replace(analysis.settings, exclude=gone), analysis)
        seconds, (outliers, *_) = _lists(analysis)
        times.append(seconds)
    for name, seconds in (("one digit", np.median(times[:-1])), ("fifty", times[-1])):
        line(f"the three lists after excluding {name}", f"{seconds:.2f} s")


def _recall(source):
    def listed():
        _, duplicates, suspects = _lists(analyse(Settings(str(source))))[1]
        return set(duplicates.members[0].tolist()), set(suspects.samples.tolist())

    rough, most = listed(), lists.MAX_EXACT_SEARCH_SAMPLES
    lists.MAX_EXACT_SEARCH_SAMPLES = np.inf
    exact = listed()
    lists.MAX_EXACT_SEARCH_SAMPLES = most
    for name, ours, theirs in zip(("duplicates", "suspect labels"), rough, exact, strict=True):
        recall = len(ours & theirs) / len(theirs)
        line(
            f"recall of the exact {name} among 180,000 digits",
            f"{recall:.1%} of {len(theirs):,}",
        )
