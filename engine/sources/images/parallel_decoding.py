"""Decode files on every core, and return the batches in order.

Decoders release the GIL, so threads are enough for ordinary images. Tiny files are different, because most of
the time is spent in Python code. For such files, one thread decodes by itself, and each other thread passes
its files to a worker process. A stack is opened by every thread, and the threads take turns to decode its
pages.
"""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any

from engine.core.parallel import core_count
from engine.core.processes import CANCEL_POLL_SECONDS, ChildDiedError, ChildProcess
from engine.sources.images.batches import ImageBatch
from engine.sources.images.decode import Shard, decode_files, plan_shards
from engine.sources.images.resize import TargetFormat

TINY_IMAGE_PIXELS = 50 * 50  # For images smaller than this, a second thread only competes for the GIL.
# A worker process is slow to start, so we start one only if it gets at least this many tiny files.
MIN_FILES_PER_PROCESS = 4_000

_Decode = Callable[[Sequence[str]], Iterator[ImageBatch]]
_Outbox = queue.Queue[ImageBatch | BaseException | None]


def decode_all(root: str, names: Sequence[str], target: TargetFormat, pixels: int) -> Generator[ImageBatch]:
    """Yield the batches of all the files in order. `pixels` is the typical number of pixels in an image.

    While no batch is ready, empty batches are yielded, so that the caller can report progress or cancel.
    Closing the generator ends the threads and processes.
    """
    cores = core_count()
    tiny = pixels < TINY_IMAGE_PIXELS
    job_length = max(1, min(500, 1_000_000 // pixels, len(names) // (4 * cores)))
    jobs = [names[start : start + job_length] for start in range(0, len(names), job_length)]
    pool = _DecoderPool(root, target, jobs, max_started_jobs=4 * cores)
    try:
        shards = plan_shards(root, names[0], target, cores) if names and cores > 1 else []
        if shards:
            yield from pool.decode_in_shards(names, shards)
            return
        for _ in range(1 if tiny else min(cores, len(jobs))):
            pool.start_thread(pool.work_in_thread)
        for _ in range(min(cores - 1, len(names) // MIN_FILES_PER_PROCESS) if tiny else 0):
            pool.start_process()
        yield from pool.results()
    finally:
        pool.close()


class _DecoderPool:
    """The threads and processes that decode files. Each job is a list of consecutive files."""

    def __init__(
        self, root: str, target: TargetFormat, jobs: list[Sequence[str]], max_started_jobs: int
    ) -> None:
        self.root, self.target = root, target
        self.jobs = iter(jobs)
        self.job_count = len(jobs)
        self.job_lock = threading.Lock()
        # Each started job has an outbox, which is a queue for its batches. The outboxes are queued in the
        # order of the jobs. All queues are bounded, so memory stays small even if one slow file delays all
        # later results.
        self.outboxes: queue.Queue[_Outbox] = queue.Queue(max_started_jobs)
        self.stop = threading.Event()
        self.threads: list[threading.Thread] = []
        self.processes: list[ChildProcess] = []

    def start_thread(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name="eigenlens-decode")
        thread.start()
        self.threads.append(thread)

    def start_process(self) -> None:
        try:
            process = ChildProcess(__name__)
        except OSError:
            return  # The other workers will decode the files instead.
        self.processes.append(process)
        self.start_thread(lambda: self._work_in_process(process))

    def work_in_thread(self) -> None:
        self._work(self._decode_in_thread)

    def _decode_in_thread(self, names: Sequence[str]) -> Iterator[ImageBatch]:
        return decode_files(self.root, names, self.target, self.stop)

    def _work_in_process(self, child: ChildProcess) -> None:
        def decode_in_child(names: Sequence[str]) -> Iterator[ImageBatch]:
            received = 0
            try:
                for batch in child.results(_decode_in_process, self.root, names, self.target):
                    received += 1
                    yield batch
            # If the process dies, this thread decodes the files again. The batches come out the same, so we
            # skip those that the process already sent.
            except ChildDiedError:
                yield from islice(self._decode_in_thread(names), received, None)

        with suppress(ChildDiedError):
            # Wait until the process has started before giving it a job. Otherwise that job would be delayed,
            # and so would the results of all later jobs.
            list(child.results(range, 0))
            self._work(decode_in_child)

    def _work(self, decode_job: _Decode) -> None:
        while not self.stop.is_set():
            outbox: _Outbox = queue.Queue(4)
            with self.job_lock:
                names = next(self.jobs, None)
                if names is None:
                    return
                self._put(self.outboxes, outbox)
            self._fill(outbox, decode_job(names))

    def _fill(self, outbox: _Outbox, batches: Iterator[ImageBatch]) -> None:
        try:
            for batch in batches:
                self._put(outbox, batch)
            self._put(outbox, None)
        except BaseException as error:  # The thread that reads the outbox raises this error again.
            self._put(outbox, error)

    def _put(self, box: queue.Queue[Any], item: object) -> None:
        while not self.stop.is_set():
            with suppress(queue.Full):
                return box.put(item, timeout=CANCEL_POLL_SECONDS)
        return None

    def results(self) -> Iterator[ImageBatch]:
        for _ in range(self.job_count):
            outbox = self.outboxes.get()
            while (batch := (yield from _wait_for_batch(outbox))) is not None:
                yield batch

    def decode_in_shards(self, names: Sequence[str], shards: list[Shard]) -> Iterator[ImageBatch]:
        outboxes, left = [_Outbox(4) for _ in shards], len(names)
        for outbox, shard in zip(outboxes, shards, strict=True):
            self.start_thread(
                partial(self._fill, outbox, decode_files(self.root, names, self.target, self.stop, shard))
            )
        for outbox in cycle(outboxes):
            if not left or (batch := (yield from _wait_for_batch(outbox))) is None:
                return
            left -= batch.finished_files
            yield batch

    def close(self) -> None:
        self.stop.set()
        for process in self.processes:
            process.close()
        # A thread that is decoding one huge image cannot be interrupted. So when we cancel, we wait only
        # briefly. The thread ends by itself later.
        deadline = time.monotonic() + 5 * CANCEL_POLL_SECONDS
        for thread in self.threads:
            thread.join(max(0, deadline - time.monotonic()))


def _wait_for_batch(outbox: _Outbox) -> Generator[ImageBatch, None, ImageBatch | None]:
    """Wait for the next batch and return it, or None at the end. Yield empty batches while waiting."""
    while True:
        try:
            item = outbox.get(timeout=CANCEL_POLL_SECONDS)
        except queue.Empty:
            yield ImageBatch()
            continue
        if isinstance(item, BaseException):
            raise item
        return item


def _decode_in_process(root: str, names: Sequence[str], target: TargetFormat) -> Iterator[ImageBatch]:
    return decode_files(root, names, target, threading.Event())
