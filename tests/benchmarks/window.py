"""The window, by a heartbeat timer: the longest wait of the event loop."""

import json
import os
import sys
import tempfile
import time
from functools import partial

import numpy as np

from tests.benchmarks.scenes import SLOW_SECTIONS
from tests.benchmarks.timing import head, line, run, side_by_side

SECTION_TIMEOUT_SECONDS = 180
LAUNCH_ROUNDS = 11
DIGIT_COPIES_IN_A_MILLION = 17


def _environment(inputs):
    offscreen = sys.platform == "linux" and not os.environ.get("DISPLAY")
    # A new one each time, or a scene would be offered the edits of the one before.
    home = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), tempfile.mkdtemp(dir=inputs.scratch))
    return os.environ | home | ({"QT_QPA_PLATFORM": "offscreen"} if offscreen else {})


def scene(inputs, name, *arguments, **options):
    program = sys.executable, "-m", "tests.benchmarks.scenes"
    return json.loads(run(*program, name, *arguments, env=_environment(inputs), **options))


def measure(inputs):
    """The window with 400 and with 70,000 images. The budget for an action is two frames (33 ms)."""
    orl = inputs.data / "orl"
    _measure_actions(inputs, {"ORL, 400": orl, "MNIST, 70,000": inputs.mnist()})

    print()
    head("case", "result")
    waits = scene(inputs, "work", inputs.mnist(), inputs.digit_files(), inputs.scratch / "export")
    for name, wait in waits.items():
        line(name, f"{wait:.0f} ms")
    _measure_launch(inputs, orl)
    early, late = scene(inputs, "reopen", orl, inputs.hand_files(), inputs.data / "hands")
    line(
        "memory over thirty folders: the 4th to 9th, and the last six", f"{early:.0f} MiB and {late:.0f} MiB"
    )


def measure_million(inputs):
    """The window with a million images. The budgets are 100 ms and 2.5 GiB (2,560 MiB)."""
    _measure_actions(inputs, {"1,020,000 digits": inputs.digit_idx(DIGIT_COPIES_IN_A_MILLION)})
    print()
    _measure_sections(inputs)


def measure_slow_sections(inputs):
    """The sections that take minutes with a million images. The budgets are 100 ms and 2.5 GiB."""
    _measure_sections(inputs, *SLOW_SECTIONS)


def _measure_actions(inputs, sources):
    waits, peaks = zip(*(scene(inputs, "interact", source) for source in sources.values()), strict=True)
    head("action", *sources)
    for action in waits[0]:
        line(action, *(f"{wait[action]:.1f} ms" for wait in waits))
    line("peak memory through the actions", *(f"{peak:,.0f} MiB" for peak in peaks))


def _measure_sections(inputs, *sections):
    source = inputs.digit_idx(DIGIT_COPIES_IN_A_MILLION)
    results = scene(inputs, "visit", source, SECTION_TIMEOUT_SECONDS, *sections)
    head("section", "until all is made", "longest wait", "peak memory")
    for name, (seconds, wait, peak) in results.items():
        duration = f"{seconds:.1f} s"
        if seconds >= SECTION_TIMEOUT_SECONDS:
            duration = f"over {SECTION_TIMEOUT_SECONDS} s"
        line(name, duration, f"{wait:.0f} ms", f"{peak:,.0f} MiB")


def _measure_launch(inputs, source):
    import_qt = partial(run, sys.executable, "-c", "import PySide6.QtWidgets, pyqtgraph")
    imports, launches = [], []
    for _ in range(inputs.rounds(LAUNCH_ROUNDS)):
        imports += side_by_side(partial(import_qt, env=_environment(inputs)), rounds=1)[0]
        start = time.time()
        launches.append(np.array(scene(inputs, "launch", source)) - start)
    (filled, idle), bare = np.median(launches, axis=0), np.median(imports)
    line(
        "launch to six filled views of ORL, against importing Qt and pyqtgraph",
        f"{filled:.2f} s and {bare:.2f} s: {filled / bare:.1f}x",
    )
    line("until the noise floor and the overview are there too", f"{idle:.2f} s")
