"""Runs jobs on background threads, reports their progress, cancels them and drops outdated results."""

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

# This limit is higher than the number of jobs that can run at once. Threads start only when needed.
MAX_THREADS = 32
MAX_PAUSE_SECONDS = 0.05  # A job waits at most this long for the window to finish drawing.
CANCEL_POLL_SECONDS = 0.02  # While a job waits for another job, it checks for cancellation at this interval.
# The function that a job runs. It runs on a worker thread, so it must not use or refer to any Qt object.
Work = Callable[[Progress], Any]


@dataclass(eq=False)
class Job:
    """One piece of work. It is the only object that the GUI thread and a worker thread share."""

    lane: str
    work: Work | None
    quiet: bool  # A quiet job shows no progress bar, and Cancel does not stop it.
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
    """Lower this thread's priority, so that the GUI thread runs first when every core is busy.

    Only Linux can set the niceness of a single thread.
    """
    if sys.platform == "linux":
        os.nice(5)
        # With batch scheduling, a worker that wakes up does not interrupt the GUI thread.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Worker(QObject):
    """Runs jobs on background threads.

    Each job is submitted under a name, such as "analysis". This name is called the job's lane. A lane has at
    most one current job. A new job cancels the previous job in its lane, and the result of the cancelled job
    is dropped.

    Call the public methods only on the GUI thread. The `done` and `failed` callbacks also run on that thread.
    """

    busy_changed = Signal()
    _ended = Signal(object)

    def __init__(self, parent: QObject, scheduler: Scheduler) -> None:
        super().__init__(parent)
        self._scheduler = scheduler
        self._current_jobs: dict[str, tuple[Job, Callable[[Any], None], Callable[[str | None], None]]] = {}
        self._threads = ThreadPoolExecutor(MAX_THREADS, "worker", _lower_priority)
        self.started: set[Job] = set()  # The running jobs, including cancelled jobs that have not ended yet.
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
        """Run `work` in a lane, and pass its result to the callback `done`.

        The callback `failed` receives the error message, or None if the user cancelled. With
        `unhurried=True`, the job starts only after the views are redrawn, so that it does not slow down the
        drawing.
        """
        if not self._closed:
            self.drop(lane)
            self._current_jobs[lane] = Job(lane, work, quiet, self._scheduler.not_drawing), done, failed
            if unhurried:
                self._scheduler.wake()
            else:
                self._start(lane)
            self.busy_changed.emit()

    def one_at_a_time(self, work: Work) -> Work:
        """Wrap a function that needs a lot of memory. Only one such function runs at a time."""
        return partial(_run_with_lock, self._memory_lock, work)

    def drop(self, lane: str) -> None:
        """Cancel a lane's job without calling its `done` or `failed` callback."""
        if entry := self._current_jobs.pop(lane, None):
            entry[0].cancelled.set()
            self.busy_changed.emit()

    def cancel(self) -> None:
        """Handle the user's Cancel command. Cancel every job that shows a progress bar (is not `quiet`).

        The jobs' `failed` callbacks run immediately, even if a thread is still inside a call to native code.
        """
        stopped = [(job, failed) for job, _, failed in self._current_jobs.values() if not job.quiet]
        for job, _ in stopped:
            self.drop(job.lane)
        for _, failed in stopped:
            failed(None)

    def running(self, lane: str) -> bool:
        return lane in self._current_jobs

    @property
    def idle(self) -> bool:
        return not self._current_jobs

    @property
    def status(self) -> tuple[str, int, int] | None:
        """Return (stage, done, total) for the oldest job with a progress bar, or None if there is none."""
        return next((job.status for job, _, _ in self._current_jobs.values() if not job.quiet), None)

    def close(self) -> None:
        """Refuse new jobs, cancel the running ones, and wait for their threads."""
        self._closed = True
        for lane in list(self._current_jobs):
            self.drop(lane)
        self._threads.shutdown()

    def _start_all(self) -> None:
        for lane in self._current_jobs:
            self._start(lane)

    def _start(self, lane: str) -> None:
        # A cancelled job may be stuck in native code, so a second job may start in the same lane. A third job
        # has to wait, so that stuck jobs do not pile up.
        job = self._current_jobs[lane][0] if lane in self._current_jobs else None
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
        _, done, failed = self._current_jobs.pop(job.lane)
        (done if succeeded else failed)(value)
        self.busy_changed.emit()
