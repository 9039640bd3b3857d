"""The window, by a heartbeat timer: the longest wait of the event loop."""

import json
import os
import sys
import tempfile
import time
from functools import partial

import numpy as np

from tests.benchmarks.timing import head, line, run, side_by_side, verdict

FRAME = 1000 / 60
PATIENCE = 400  # seconds for one section


def _environment(inputs):
    offscreen = sys.platform == "linux" and not os.environ.get("DISPLAY")
    # A new one each time, or a scene would be offered the edits of the one before.
    home = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), tempfile.mkdtemp(dir=inputs.scratch))
    return os.environ | home | ({"QT_QPA_PLATFORM": "offscreen"} if offscreen else {})


def scene(inputs, name, *arguments, **options):
    program = sys.executable, "-m", "tests.benchmarks.scenes"
    return json.loads(run(*program, name, *arguments, env=_environment(inputs), **options))


def measure(inputs):
    environment = _environment(inputs)
    print(f"Drawn {environment.get('QT_QPA_PLATFORM', 'on the display')} at 1440x900.\n")

    head("action", "ORL, 400", "MNIST, 70,000", "one frame, or twice ORL", "1,020,000 digits", "two frames")
    sources = inputs.data / "orl", inputs.data / "mnist", inputs.digit_idx(17)
    (small, _), (large, _), (million, peak) = (scene(inputs, "interact", source) for source in sources)
    for name in small:
        line(
            name,
            f"{small[name]:.1f} ms",
            f"{large[name]:.1f} ms",
            verdict(large[name] <= max(FRAME, 2 * small[name])),
            f"{million[name]:.1f} ms",
            verdict(million[name] <= 2 * FRAME),
        )

    most = 2 * 1_020_000 * 784 / 2**20 + 500
    print()
    head("a section's first opening, on the million", "until all is made", "longest wait", "peak memory")
    for name, (seconds, wait, used) in scene(inputs, "visit", sources[-1], PATIENCE).items():
        line(
            name,
            f"{seconds:.1f} s" if seconds < PATIENCE else f"over {PATIENCE} s",
            f"{wait:.0f} ms, {verdict(wait <= 2 * FRAME)}",
            f"{used:,.0f} MiB, {verdict(used <= most)}",
        )

    print()
    head("case", "result", "target")
    line(
        "peak memory with the million, through the actions",
        f"{peak:,.0f} MiB",
        f"at most {most:,.0f} MiB, {verdict(peak <= most)}",
    )
    for name, wait in scene(
        inputs, "work", inputs.data / "mnist", inputs.digit_files(), inputs.scratch / "export"
    ).items():
        line(name, f"{wait:.0f} ms", f"at most 50 ms, {verdict(wait <= 3 * FRAME)}")

    _launches(inputs)
    early, late = scene(inputs, "reopen", inputs.data / "orl", inputs.hand_files(), inputs.data / "hands")
    line(
        "memory over thirty folders: the 4th to 9th, and the last six",
        f"{early:.0f} MiB and {late:.0f} MiB",
        f"no growth, {verdict(late <= 1.05 * early)}",
    )


def _launches(inputs):
    def launch(**options):
        start = time.time()
        return np.atleast_1d(scene(inputs, "launch", inputs.data / "orl", **options)) - start

    imports, launches, released = [], [], []
    for _ in range(21):
        imports += side_by_side(
            partial(
                run, sys.executable, "-c", "import PySide6.QtWidgets, pyqtgraph", env=_environment(inputs)
            ),
            rounds=1,
        )[0]
        launches.append(launch())
        released.append(launch(cwd=inputs.released()))
    (filled, idle), before, bare = np.median(launches, axis=0), np.median(released), np.median(imports)
    line(
        "launch to six filled views of ORL, against importing Qt and pyqtgraph",
        f"{filled:.2f} s and {bare:.2f} s: {filled / bare:.1f}x",
        f"at most 3x, {verdict(filled <= 3 * bare)}",
    )
    line(
        "the same against 0.1.0",
        f"{filled:.2f} s and {before:.2f} s",
        f"no longer, {verdict(filled <= before)}",
    )
    line("until the noise floor and the overview are there too", f"{idle:.2f} s", "")
