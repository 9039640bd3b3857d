"""Around the fit: each wait beside release 0.1.0."""

import csv
import json
import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np

from engine.analysis.new_samples.transform import project
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.label_errors import find_suspects
from engine.analysis.quality.outliers import find_outliers
from engine.methods.neighbours import lists
from engine.pipeline import analyse
from engine.saved.opening import open_source
from engine.settings import Settings
from tests.benchmarks.timing import EIGENLENS, ROOT, head, line, run, side_by_side, verdict
from tests.benchmarks.window import scene

BARE = "--figures", "none"


def measure(inputs):
    programs = {"old": [sys.executable, inputs.released() / "main.py"], "new": EIGENLENS}

    def command(which, *words):
        return partial(run, *programs[which], *words, "--out", inputs.scratch / which, "--force")

    def row(name, old, new, target):
        ratio = old / new
        line(name, f"{old:.1f} s", f"{new:.1f} s", f"{ratio:.1f}x", f"{target}x, {verdict(ratio >= target)}")

    def both(name, target, *words, rounds=3):
        old, new = side_by_side(*(command(which, *words) for which in programs), rounds=rounds)[0]
        row(name, old, new, target)
        return new

    def written(file, column):
        for which in programs:
            with (inputs.scratch / which / file).open(encoding="utf-8-sig") as table:
                yield [one[column] for one in csv.DictReader(table)]

    orl, mnist, hands = (inputs.data / name for name in ("orl", "mnist", "hands"))
    head("work", "0.1.0", "now", "ratio", "target")
    both("`analyze` of ORL with its figures", 2, "analyze", orl, rounds=7)
    both("`evaluate` of MNIST", 2.5, "evaluate", mnist)
    old, new = written("accuracy.csv", "accuracy")
    np.testing.assert_allclose(np.array(new, float), np.array(old, float), atol=3e-4)
    accuracy = json.loads((inputs.scratch / "new/evaluation.json").read_text())["accuracy"]
    whole = both("`--findings` of 70,000 digits", 3, "analyze", mnist, "--findings", *BARE, rounds=5)
    both("`--align` of 360 photographs", 4, "analyze", hands, "--align", *BARE)
    both(
        "`analyze` of a compressed stack", 1, "analyze", inputs.stack(), "--size", "128x128", *BARE, rounds=5
    )

    photos, files = inputs.photographs(), {which: inputs.scratch / f"{which}.eigenlens" for which in programs}
    ways = [
        command(which, "analyze", photos, *BARE, *more)
        for which in programs
        for more in ((), ("--save", files[which]))
    ]
    old_bare, old, new_bare, new = side_by_side(*ways)[0]
    row("saving 500 photographs, less the analysis", old - old_bare, new - new_bare, 3)
    old, new = (file.stat().st_size / 1e6 for file in files.values())
    line(
        "that file",
        f"{old:.0f} MB",
        f"{new:.0f} MB",
        f"{new / old:.0%}",
        f"55%, {verdict(new <= 0.55 * old)}",
    )

    print()
    head("case", "result", "target")
    saved, new_images = open_source(str(files["new"]), {}).analysis, str(hands / "rock")
    exact, kept = (project(one, new_images, saved.limits) for one in (analyse(Settings(str(photos))), saved))
    error = np.abs(exact.features - kept.features).max()
    line(
        "scores of new images by that file, against a fresh fit",
        f"{error:.0e}",
        f"1e-5, {verdict(error <= 1e-5)}",
    )

    script = partial(run, sys.executable, ROOT / "tests/benchmarks/recognition_script.py", mnist)
    [theirs], [printed] = side_by_side(script)
    assert abs(float(printed) - accuracy) < 3e-4
    ours = np.median([scene(inputs, "recognise", mnist) for _ in range(3)])
    line(
        "from opening Recognition to MNIST's accuracy, against the script",
        f"{ours:.1f} s and {theirs:.1f} s: {ours / theirs:.2f}",
        f"at most 0.5, {verdict(ours <= theirs / 2)}",
    )
    _exclusions(mnist, whole)

    findings = (command("new", "analyze", inputs.digit_idx(n), "--findings", *BARE) for n in (1, 10))
    small, large = side_by_side(*findings, rounds=1)[0]
    line(
        "`--findings` of 60,000 and of 600,000 digits",
        f"{small:.1f} s to {large:.0f} s: {large / small:.1f}x",
        f"at most 15x, {verdict(large <= 15 * small)}",
    )
    _recall(inputs.digits_with_copies())


def _lists(analysis):
    start = time.perf_counter()
    found = [find(analysis) for find in (find_outliers, find_duplicates, find_suspects)]
    return time.perf_counter() - start, found


def _exclusions(source, whole):
    """The worst outliers go one at a time, and then fifty at once."""
    analysis = analyse(Settings(str(source)))
    first, (outliers, *_) = _lists(analysis)
    times = []
    for count in (1, 1, 1, 1, 1, 50):
        gone = (*analysis.settings.exclude, *analysis.files(outliers.samples[:count]))
        analysis = analyse(replace(analysis.settings, exclude=gone), analysis)
        seconds, (outliers, *_) = _lists(analysis)
        times.append(seconds)
    for name, seconds in (("one digit", np.median(times[:-1])), ("fifty", times[-1])):
        line(
            f"the three lists after excluding {name}, against `--findings` (and the lists alone)",
            f"{seconds:.2f} s: {seconds / whole:.2f} ({seconds / first:.2f})",
            f"at most 0.1, {verdict(seconds <= whole / 10)}",
        )


def _recall(source):
    def listed():
        _, duplicates, suspects = _lists(analyse(Settings(str(source))))[1]
        return set(duplicates.members[0].tolist()), set(suspects.samples.tolist())

    rough, most = listed(), lists.MOST_EXACT
    lists.MOST_EXACT = np.inf
    exact = listed()
    lists.MOST_EXACT = most
    for name, ours, theirs in zip(("duplicates", "suspect labels"), rough, exact, strict=True):
        recall = len(ours & theirs) / len(theirs)
        line(
            f"recall of the exact {name} among 180,000 digits",
            f"{recall:.1%} of {len(theirs):,}",
            f"98%, {verdict(recall >= 0.98)}",
        )
