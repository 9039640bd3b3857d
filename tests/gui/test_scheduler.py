"""The scheduler and the worker decide when views are redrawn and when jobs run."""

import threading
import time

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from gui.session.scheduler import ScheduledWidget, Scheduler
from gui.session.worker import Worker


class LoggedView(ScheduledWidget):
    def __init__(self, parent, log):
        super().__init__(parent)
        self.log = log
        self.show()

    def refresh(self):
        self.dirty = False
        self.log.append("redraw")
        QTimer.singleShot(0, self, lambda: self.log.append("other event"))


@pytest.fixture
def window(qtbot):
    widget = QWidget()
    widget.scheduler = Scheduler(widget)
    widget.worker = Worker(widget, widget.scheduler)
    widget.show()
    yield widget
    widget.worker.close()
    widget.close()


def submit(window, lane, work, **options):
    window.worker.submit(lane, work, lambda _: None, lambda _: None, **options)


def test_views_are_redrawn_in_separate_turns_before_an_unhurried_job_starts(window, qtbot):
    log = []
    submit(window, "job", lambda _: log.append("job"), unhurried=True)
    for _ in range(2):
        window.scheduler.add(LoggedView(window, log))
    qtbot.waitUntil(lambda: window.worker.idle)
    assert log == ["redraw", "other event", "redraw", "other event", "job"]


def test_a_job_pauses_at_its_progress_report_while_the_window_draws(window, monkeypatch):
    monkeypatch.setattr("gui.session.worker.MAX_PAUSE_SECONDS", 60)
    finished = threading.Event()

    def work(progress):
        progress("stage", 0, 1)
        finished.set()

    with window.scheduler.drawing():
        submit(window, "job", work)
        assert not finished.wait(0.1)
    assert finished.wait(60)


def test_jobs_that_need_much_memory_run_one_at_a_time_and_can_be_cancelled_while_waiting(window, qtbot):
    log = []
    started = threading.Event()
    may_finish = threading.Event()

    def first(_):
        started.set()
        may_finish.wait(60)
        log.append("first")

    submit(window, "first", window.worker.one_at_a_time(first))
    assert started.wait(60)
    submit(window, "second", window.worker.one_at_a_time(lambda _: log.append("second")))
    submit(window, "cancelled", window.worker.one_at_a_time(lambda _: log.append("cancelled")))
    time.sleep(0.05)
    window.worker.drop("cancelled")
    qtbot.waitUntil(lambda: len(window.worker.started) == 2)
    may_finish.set()
    qtbot.waitUntil(lambda: window.worker.idle)
    assert log == ["first", "second"]
