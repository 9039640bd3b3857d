"""Runs the real application and plays one scene in it: python -m tests.benchmarks.scenes NAME SOURCE...

A scene is a generator. It yields a condition to wait for, and returns what is printed as JSON.
"""

import json
import math
import os
import re
import sys
import time
import traceback
from functools import partial
from pathlib import Path
from statistics import median

from gui.app import launch as launch_window

SLOW_SECTIONS = ("Compare", "Findings", "Recognition")


class Stage:
    def __init__(self, window, scene):
        from PySide6.QtCore import Qt, QTimer

        self.window, self.state, self.panels = window, window.state, list(window.pages.docks.docks)
        self.longest, self._last = 0.0, time.perf_counter()
        self._scene, self._condition = scene(self, *sys.argv[2:]), lambda: True
        self._timer = QTimer(window, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start()
        window.resize(1440, 900)

    def _beat(self):
        now = time.perf_counter()
        self.longest, self._last = max(self.longest, 1000 * (now - self._last)), now
        try:
            if self._condition():
                self._condition = next(self._scene)
        except StopIteration as end:
            print(json.dumps(end.value), flush=True)
            os._exit(0)  # Closing would ask about the edits.
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def settled(self):
        assert not self.window.banner.isVisible(), self.window.banner.message.text()
        return self.state.worker.idle and all(panel.filled and not panel.dirty for panel in self.panels)

    def idle(self):
        return self.state.worker.idle

    def calm(self):
        """Idle for a tenth of a second, as a view asks for its result only when it is drawn."""
        since = time.perf_counter()

        def is_calm():
            nonlocal since
            since = since if self.idle() else time.perf_counter()
            return time.perf_counter() > since + 0.1

        return is_calm

    def pause(self, seconds):
        end = time.perf_counter() + seconds
        return lambda: time.perf_counter() > end

    def wait_of(self, action, *conditions):
        """The longest wait of the event loop from the action until it has all been drawn."""
        self.longest = 0
        action()
        yield from conditions
        yield self.pause(0.06)
        return self.longest


def peak_memory():
    """Return this process's memory in MiB. `getrusage` would include the parent's peak."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def mouse(widget, kind, point, held=False):
    from PySide6.QtCore import QEvent, QPointF, Qt
    from PySide6.QtGui import QMouseEvent
    from PySide6.QtWidgets import QApplication

    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    buttons = none if kind == "Move" else left, left if held or kind == "ButtonPress" else none
    point = QPointF(point)
    event = QMouseEvent(
        getattr(QEvent.Type, f"Mouse{kind}"),
        point,
        widget.mapToGlobal(point),
        *buttons,
        Qt.KeyboardModifier.NoModifier,
    )
    QApplication.sendEvent(widget, event)


def press(widget, key):
    from PySide6.QtTest import QTest

    QTest.keyClick(widget, key)


def launch(stage, _source):
    yield lambda: all(panel.filled and not panel.dirty for panel in stage.panels)
    stage.window.repaint()
    filled = time.time()
    yield stage.settled
    return filled, time.time()


def interact(stage, _source):
    import numpy as np
    from PySide6.QtCore import Qt

    yield stage.settled
    yield stage.pause(0.5)
    grid, scatter = stage.panels[:2]
    tiles, plot, slider = grid.tiles, scatter.plot, stage.window.toolbar.slider
    points, bar = stage.state.analysis.coordinates.points[:, :2].copy(), tiles.verticalScrollBar()
    radius = 1.2 * points[:, :2].std()

    def click(step):
        for kind in ("ButtonPress", "ButtonRelease"):
            mouse(tiles.viewport(), kind, tiles.box(step).center())

    def lasso(step):
        corners = [
            plot.widget_point(radius * math.cos(turn / 2), radius * math.sin(turn / 2) * (1 + step / 50))
            for turn in range(12)
        ]
        moves = [
            ("Move", corners[0]),
            ("ButtonPress", corners[0]),
            *(("Move", corner, True) for corner in corners),
            ("ButtonRelease", corners[-1]),
        ]
        longest = 0
        for move in moves:
            longest = max(
                longest, (yield from stage.wait_of(lambda move=move: mouse(plot.viewport(), *move)))
            )
        assert len(stage.state.shown.view.selection.samples) > len(points) / 5
        return longest

    actions = {
        "clicking an image": lambda step: stage.wait_of(lambda: click(step), stage.settled),
        "moving k": lambda step: stage.wait_of(lambda: slider.setValue(20 + 2 * step), stage.settled),
        "hovering": lambda step: stage.wait_of(
            lambda: mouse(plot.viewport(), "Move", plot.widget_point(*points[17 * step, :2]))
        ),
        "a lasso": lasso,
        "scrolling the grid": lambda step: stage.wait_of(
            lambda: bar.setValue(bar.value() + bar.pageStep() // 2)
        ),
    }
    state, pages = stage.state, stage.window.pages
    repeated = {
        "selecting all, or none": lambda step: stage.window.commands[
            ("select_all", "select_none")[step % 2]
        ].trigger(),
        "changing an axis": lambda step: scatter.look(y=2 + step),
        "colouring by cluster or class": lambda step: scatter.look(color_by=("cluster", "class")[step % 2]),
        "sorting the grid": lambda step: grid.look(grid_sort=("error", "name")[step % 2]),
        "cutting the tree": lambda step: state.apply(clusters=4 + step),
        "changing a class": lambda step: state.set_classes("Set", [step], "x"),
        "excluding an image": lambda step: state.exclude([step]),
        "an arrow key in the scatter": lambda step: plot.stepped.emit(1, 0, Qt.KeyboardModifier.NoModifier),
        "searching by name": lambda step: grid.look(search=("#12", "")[step % 2 if step < 4 else 1]),
        "undoing": lambda step: state.undo(),
        "zooming in": lambda step: press(plot, Qt.Key.Key_Plus),
        "zooming out": lambda step: press(plot, Qt.Key.Key_Minus),
        "inverting the selection": lambda step: stage.window.commands["invert"].trigger(),
        "pictures in place of dots, or back": lambda step: scatter.thumbnails.click(),
        "the classes' means, or none": lambda step: scatter.look(thumbnails=False, ellipses=step % 2 == 0),
        "showing one class": lambda step: grid.look(grid_class=("3", "")[step % 2 if step < 4 else 1]),
        "giving a tenth a class": lambda step: state.set_classes(
            "Set", np.arange(step, len(state.analysis), 10), "y"
        ),
        "excluding a tenth": lambda step: state.exclude(np.arange(0, len(state.analysis), 10)),
        "going to another page and back": lambda step: pages.show_page(("Components", "Explore")[step % 2]),
    }
    for name, action in repeated.items():
        actions[name] = lambda step, action=action: stage.wait_of(lambda: action(step), stage.calm())
    results = {}
    for name, action in actions.items():
        waits = []
        for step in range(5 if action is lasso or name in repeated or name == "moving k" else 15):
            waits.append((yield from action(step)))
        results[name] = median(waits)
    return results, peak_memory()


def recognise(stage, _source):
    yield stage.settled
    start = time.perf_counter()
    stage.window.pages.show_page("Recognition")
    view = stage.window.pages.active_panel()
    yield lambda: "right at k" in view.headline.text()
    return time.perf_counter() - start


def visit(stage, _source, patience, *places):
    """Open each section for the first time, and wait for its results. By default, skip the slow sections."""
    yield stage.settled
    yield stage.calm()
    pages, steps, results = stage.window.pages, {}, {}
    for place in places or [place for place in pages.section_names if place not in SLOW_SECTIONS]:
        steps[place] = partial(pages.show_page, place)
        if place in ("Pairs", "Findings"):
            steps[f"{place}, after an exclusion"] = partial(stage.state.exclude, [5])
    steps.pop(pages.current_section, None)
    for name, step in steps.items():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        start, calm, late = time.perf_counter(), stage.calm(), stage.pause(float(patience))
        wait = yield from stage.wait_of(step, lambda calm=calm, late=late: calm() or late())
        results[name] = time.perf_counter() - start, wait, peak_memory()
    return results


def work(stage, mnist, files, out):
    from engine.figures.options import FigureOptions
    from gui.dialogs.export_forms import ExportRequest

    window, state = stage.window, stage.state
    yield stage.settled
    yield stage.pause(0.5)
    bundle = ExportRequest(Path(out), FigureOptions(), {})
    actions = {
        "opening 60,000 PNG files, through to the tree": lambda: window.documents.open(files),
        "opening MNIST's 70,000, through to the tree": lambda: window.documents.open(mnist),
        "exporting all of its figures and tables": lambda: window.exports.export(state.snapshot(), bundle),
        "refitting 10,000 of them, with the exact tree": lambda: state.apply(limit=1000),
    }
    results = {}
    for name, action in actions.items():
        results[name] = yield from stage.wait_of(action, stage.settled)
    window.documents.open(files)
    yield lambda: state.loading.preview is not None
    start = time.perf_counter()
    window.commands["cancel"].trigger()
    yield (
        lambda: not state.loading.name and not window.status.cancel.isVisible() and not stage.panels[0].dirty
    )
    results["from Cancel until the last analysis is back"] = 1000 * (time.perf_counter() - start)
    return results


def reopen(stage, *sources):
    import psutil

    used = []
    for turn in range(30):
        stage.window.documents.open(sources[turn % len(sources)])
        yield stage.settled
        yield stage.pause(0.1)
        used.append(psutil.Process().memory_info().rss / 2**20)
    return sum(used[3:9]) / 6, sum(used[-6:]) / 6


if __name__ == "__main__":
    stages = []
    sys.exit(
        launch_window(sys.argv[2], {}, lambda window: stages.append(Stage(window, globals()[sys.argv[1]])))
    )
