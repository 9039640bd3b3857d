"""Work off the GUI thread: progress, cancelling, and the dropping of stale results."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from engine.errors import Cancelled, InputError
from engine.progress import Progress

Work = Callable[[Progress], Any]
"""Runs on another thread, so it must touch, and hold, no Qt object."""


@dataclass(eq=False)
class Job:
    """The only thing that the two threads share."""

    lane: str
    work: Work | None
    quiet: bool  # too quick for the progress bar, and not for Cancel to stop
    status: tuple[str, int, int] = ("", 0, 0)
    outcome: Any = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.status = stage or self.status[0], done, total


class Worker(QObject):
    """Each lane has one wanted job. A newer job cancels it, and what it still returns is dropped.

    Every method is for the GUI thread, and `done` and `failed` are called on it.
    """

    busy_changed = Signal()
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._wanted: dict[str, tuple[Job, Callable[[Any], None], Callable[[str | None], None]]] = {}
        self._threads: dict[Job, threading.Thread] = {}
        self._closed = False
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def submit(
        self,
        lane: str,
        work: Work,
        done: Callable[[Any], None],
        failed: Callable[[str | None], None],
        quiet: bool = False,
    ) -> None:
        """`failed` gets the message, or None when the user cancelled."""
        if not self._closed:
            self.drop(lane)
            self._wanted[lane] = Job(lane, work, quiet), done, failed
            self._start(lane)
            self.busy_changed.emit()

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
        for thread in self._threads.values():
            thread.join()
        self._threads.clear()

    def _start(self, lane: str) -> None:
        # A cancelled job may be stuck in a native call. One may run beside it; more would only pile up.
        job = self._wanted[lane][0] if lane in self._wanted else None
        if job and job not in self._threads and sum(other.lane == lane for other in self._threads) < 2:
            self._threads[job] = threading.Thread(target=self._run, args=(job,), name=f"worker: {lane}")
            self._threads[job].start()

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
        if thread := self._threads.pop(job, None):
            thread.join()
        (succeeded, value), job.outcome = job.outcome, None
        if job.cancelled.is_set():
            self._start(job.lane)
            return
        _, done, failed = self._wanted.pop(job.lane)
        (done if succeeded else failed)(value)
        self.busy_changed.emit()
