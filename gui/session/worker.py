"""Work off the GUI thread: progress, cancelling, and the dropping of stale results."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from engine.core.precedence import give_way
from engine.core.progress import Progress
from engine.errors import Cancelled, InputError
from gui.pace import drawing

MOST_THREADS = 32  # more than there are lanes; only as many start as are ever needed at once
CALM = 30  # milliseconds without a redraw, after which unhurried jobs start
Work = Callable[[Progress], Any]
"""Runs on another thread, so it must touch, and hold, no Qt object."""


@dataclass(eq=False)
class Job:
    """One piece of work: the only object that the GUI thread and a worker share."""

    lane: str
    work: Work | None
    quiet: bool  # too quick for the progress bar, and not for Cancel to stop
    status: tuple[str, int, int] = ("", 0, 0)
    outcome: Any = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def progress(self, stage: str, done: int, total: int) -> None:
        give_way()
        if self.cancelled.is_set():
            raise Cancelled
        self.status = stage or self.status[0], done, total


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

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._wanted: dict[str, tuple[Job, Callable[[Any], None], Callable[[str | None], None]]] = {}
        self._threads = ThreadPoolExecutor(MOST_THREADS, "worker", _lower_priority)
        self.started: set[Job] = set()  # cancelled ones too, until they end
        self._closed = False
        self._calm = QTimer(self, singleShot=True, interval=CALM)
        self._calm.timeout.connect(self._start_all)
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
            self._wanted[lane] = Job(lane, work, quiet), done, failed
            self.hold_back() if unhurried else self._start(lane)
            self.busy_changed.emit()

    def hold_back(self) -> None:
        """Views are being redrawn, which unhurried jobs wait for."""
        self._calm.start()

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
        with drawing():
            (done if succeeded else failed)(value)
            self.busy_changed.emit()
