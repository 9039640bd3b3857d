"""The window, by a heartbeat timer: the longest wait of the event loop."""

import json
import os
import sys
import time
from functools import partial
from statistics import median

from tests.benchmarks.timing import head, line, run, side_by_side, verdict

FRAME = 1000 / 60


def measure(inputs):
    offscreen = sys.platform == "linux" and not os.environ.get("DISPLAY")
    home = {name: str(inputs.scratch / "home") for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    environment = os.environ | home | ({"QT_QPA_PLATFORM": "offscreen"} if offscreen else {})
    print(f"Drawn {'offscreen' if offscreen else 'on the display'} at 1440x900.\n")

    def scene(name, *arguments):
        return json.loads(
            run(sys.executable, "-m", "tests.benchmarks.scenes", name, *arguments, env=environment)
        )

    head("action", "ORL, 400", "MNIST, 70,000", "one frame, or twice ORL")
    small, large = (scene("interact", inputs.data / name) for name in ("orl", "mnist"))
    for name in small:
        line(
            name,
            f"{small[name]:.1f} ms",
            f"{large[name]:.1f} ms",
            verdict(large[name] <= max(FRAME, 2 * small[name])),
        )

    print()
    head("case", "result", "target")
    for name, wait in scene(
        "work", inputs.data / "mnist", inputs.digit_files(), inputs.scratch / "export"
    ).items():
        line(name, f"{wait:.0f} ms", f"at most 50 ms, {verdict(wait <= 3 * FRAME)}")

    def launch():
        start = time.time()
        return scene("launch", inputs.data / "orl") - start

    imports, launches = [], []
    for _ in range(7):
        imports += side_by_side(
            partial(run, sys.executable, "-c", "import PySide6.QtWidgets, pyqtgraph", env=environment),
            rounds=1,
        )[0]
        launches.append(launch())
    ratio = median(launches) / median(imports)
    line(
        "launch to six filled views of ORL, against importing Qt and pyqtgraph",
        f"{median(launches):.2f} s and {median(imports):.2f} s: {ratio:.1f}x",
        f"at most 3x, {verdict(ratio <= 3)}",
    )
    early, late = scene("reopen", inputs.data / "orl", inputs.hand_files(), inputs.data / "hands")
    line(
        "memory over thirty folders: the 4th to 9th, and the last six",
        f"{early:.0f} MiB and {late:.0f} MiB",
        f"no growth, {verdict(late <= 1.05 * early)}",
    )
