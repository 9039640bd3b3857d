"""Work off the GUI thread: progress, cancelling, and the dropping of stale results."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.core.memory import trim_heap
from engine.core.progress import Progress
from engine.errors import Cancelled, InputError
from gui.session.scheduler import Scheduler

MAX_THREADS = 32  # more than there are lanes; only as many start as are ever needed at once
MAX_PAUSE_SECONDS = 0.05  # A job waits at most this long for the window to finish drawing.
CANCEL_POLL_SECONDS = 0.02  # A job that waits for another one checks this often whether it was cancelled.
Work = Callable[[Progress], Any]
"""Runs on another thread, so it must touch, and hold, no Qt object."""


@dataclass(eq=False)
class Job:
    """One piece of work: the only object that the GUI thread and a worker share."""

    lane: str
    work: Work | None
    quiet: bool  # too quick for the progress bar, and not for Cancel to stop
    not_drawing: threading.Event
    status: tuple[str, int, int] = ("", 0, 0)
    outcome: Any = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def progress(self, stage: str, done: int, total: int) -> None:
        self.not_drawing.wait(MAX_PAUSE_SECONDS)
        if self.cancelled.is_set():
            raise Cancelled
        self.status = stage or self.status[0], done, total


def _run_with_lock(lock: threading.Lock, work: Work, progress: Progress) -> Any:
    while not lock.acquire(timeout=CANCEL_POLL_SECONDS):
        progress("Waiting for other work", 0, 0)
    try:
        return work(progress)
    finally:
        trim_heap()
        lock.release()


def _lower_priority() -> None:
    """When every core is busy, the GUI thread comes first. Only Linux has a niceness for each thread."""
    if sys.platform == "linux":
        os.nice(5)
        with suppress(OSError):  # so that a worker which wakes does not take the GUI thread's core
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Worker(QObject):
    """Each lane has one wanted job. A newer job cancels it, and what it still returns is dropped.

    Every method is for the GUI thread, and `done` and `failed` are called on it.
    """

    busy_changed = Signal()
    _ended = Signal(object)

    def __init__(self, parent: QObject, scheduler: Scheduler) -> None:
        super().__init__(parent)
        self._scheduler = scheduler
        self._wanted: dict[str, tuple[Job, Callable[[Any], None], Callable[[str | None], None]]] = {}
        self._threads = ThreadPoolExecutor(MAX_THREADS, "worker", _lower_priority)
        self.started: set[Job] = set()  # cancelled ones too, until they end
        self._closed = False
        self._memory_lock = threading.Lock()
        scheduler.idle.connect(self._start_all)
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def submit(
        self,
        lane: str,
        work: Work,
        done: Callable[[Any], None],
        failed: Callable[[str | None], None],
        quiet: bool = False,
        unhurried: bool = False,
    ) -> None:
        """`failed` gets the message, or None when the user cancelled.

        An `unhurried` job waits until the views are painted, which it would slow.
        """
        if not self._closed:
            self.drop(lane)
            self._wanted[lane] = Job(lane, work, quiet, self._scheduler.not_drawing), done, failed
            if unhurried:
                self._scheduler.wake()
            else:
                self._start(lane)
            self.busy_changed.emit()

    def one_at_a_time(self, work: Work) -> Work:
        """Wrap work that needs much memory, so that it waits while other such work is running."""
        return partial(_run_with_lock, self._memory_lock, work)

    def drop(self, lane: str) -> None:
        """Cancel a lane's job without a word to its owner."""
        if entry := self._wanted.pop(lane, None):
            entry[0].cancelled.set()
            self.busy_changed.emit()

    def cancel(self) -> None:
        """The user's Cancel. It is felt at once, even while a native call still runs to its end."""
        stopped = [(job, failed) for job, _, failed in self._wanted.values() if not job.quiet]
        for job, _ in stopped:
            self.drop(job.lane)
        for _, failed in stopped:
            failed(None)

    def running(self, lane: str) -> bool:
        return lane in self._wanted

    @property
    def idle(self) -> bool:
        return not self._wanted

    @property
    def status(self) -> tuple[str, int, int] | None:
        """The stage, the units done and their total, of the oldest job that the user waits for."""
        return next((job.status for job, _, _ in self._wanted.values() if not job.quiet), None)

    def close(self) -> None:
        """Refuse new jobs, cancel the running ones, and wait for their threads."""
        self._closed = True
        for lane in list(self._wanted):
            self.drop(lane)
        self._threads.shutdown()

    def _start_all(self) -> None:
        for lane in self._wanted:
            self._start(lane)

    def _start(self, lane: str) -> None:
        # A cancelled job may be stuck in a native call. One may run beside it; more would only pile up.
        job = self._wanted[lane][0] if lane in self._wanted else None
        if job and job not in self.started and sum(other.lane == lane for other in self.started) < 2:
            self.started.add(job)
            self._threads.submit(self._run, job)

    def _run(self, job: Job) -> None:
        work, job.work = job.work, None
        assert work is not None
        try:
            job.outcome = True, work(job.progress)
        except Cancelled:
            job.outcome = False, None
        except InputError as error:
            job.outcome = False, str(error)
        except MemoryError:
            job.outcome = False, "There is not enough memory. Choose a smaller working size or a subset."
        except Exception as error:
            traceback.print_exc()
            job.outcome = False, f"EigenLens failed through a fault of its own: {error!r}"
        self._ended.emit(job)

    def _deliver(self, job: Job) -> None:
        self.started.discard(job)
        (succeeded, value), job.outcome = job.outcome, None
        if job.cancelled.is_set():
            self._start(job.lane)
            return
        _, done, failed = self._wanted.pop(job.lane)
        (done if succeeded else failed)(value)
        self.busy_changed.emit()
