"""Drawing shares out the turns of the event loop."""

import pytest
from PySide6.QtCore import QEvent, QObject, QTimer

from gui import pace


@pytest.fixture
def clock(qtbot, monkeypatch):
    qtbot.waitUntil(lambda: not pace.begun())
    now = [0.0]
    monkeypatch.setattr(pace, "perf_counter", lambda: now[0])
    yield now
    qtbot.waitUntil(lambda: not pace.begun())


def test_passes_on_end_share_one_budget_and_serve_one_that_has_waited(qtbot, clock):
    plots = [QObject() for _ in range(3)]

    def pass_of_slow_plots():
        with pace.drawing():
            for plot in plots:
                yield (waits := pace.must_wait(plot))
                clock[0] += 0 if waits else 1.1 * pace.BUDGET

    assert list(pass_of_slow_plots()) == [False, True, True]
    assert not pace.must_wait(plots[1])  # as for a screenshot
    assert list(pass_of_slow_plots()) == [True, False, True]
    assert list(pass_of_slow_plots()) == [True, True, True]
    qtbot.waitUntil(lambda: not pace.begun())
    assert list(pass_of_slow_plots()) == [False, True, True]


def test_a_pass_in_a_spent_turn_comes_after_the_timers(start, qtbot, request):
    user = start()
    user.until(lambda: not pace.begun())
    clock, plot, seen = request.getfixturevalue("clock"), user.view("Projection").plot, []

    class Watch(QObject):
        def eventFilter(self, _, event):
            seen.extend(["paint"] * (event.type() == QEvent.Type.Paint))
            return False

    plot.viewport().installEventFilter(watch := Watch())
    (timer := QTimer(watch, singleShot=True)).timeout.connect(lambda: seen.append("timer"))
    timer.start(0)
    with pace.drawing():
        clock[0] += 1.1 * pace.BUDGET
    plot.viewport().repaint()
    assert not seen
    qtbot.waitUntil(lambda: "paint" in seen)
    assert seen[0] == "timer"
