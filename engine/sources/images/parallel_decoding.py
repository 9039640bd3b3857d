"""Decode on every core, and hand the batches back in order.

Decoders release the GIL, so threads do for ordinary images. On tiny files the time goes to Python itself,
and all threads but one then pass their files to a process. A stack is opened by every thread, and they take
turns at its pages.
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

TINY_IMAGE_PIXELS = 50 * 50  # below this, a second thread only fights for the GIL
MIN_FILES_PER_PROCESS = 4_000  # tiny files that repay a process's start

_Decode = Callable[[Sequence[str]], Iterator[ImageBatch]]
_Outbox = queue.Queue[ImageBatch | BaseException | None]


def decode_all(root: str, names: Sequence[str], target: TargetFormat, pixels: int) -> Generator[ImageBatch]:
    """Batches for files of about `pixels` pixels each; an empty one now and then while none is ready.

    Closing the generator ends the threads and processes.
    """
    cores = core_count()
    tiny = pixels < TINY_IMAGE_PIXELS
    length = max(1, min(500, 1_000_000 // pixels, len(names) // (4 * cores)))
    runs = [names[start : start + length] for start in range(0, len(names), length)]
    decoders = _DecoderPool(root, target, runs, ahead=4 * cores)
    try:
        if shares := plan_shards(root, names[0], target, cores) if names and cores > 1 else []:
            yield from decoders.decode_in_shards(names, shares)
            return
        for _ in range(1 if tiny else min(cores, len(runs))):
            decoders.start_thread(decoders.work_in_thread)
        for _ in range(min(cores - 1, len(names) // MIN_FILES_PER_PROCESS) if tiny else 0):
            decoders.start_process()
        yield from decoders.results()
    finally:
        decoders.close()


class _DecoderPool:
    def __init__(self, root: str, target: TargetFormat, runs: list[Sequence[str]], ahead: int) -> None:
        self.root, self.target = root, target
        self.jobs = iter(runs)
        self.job_count = len(runs)
        self.job_lock = threading.Lock()
        # One outbox for each run that has been begun, in order. Both kinds of queue are bounded, so
        # memory stays small however far the workers could run ahead of a slow file.
        self.outboxes: queue.Queue[_Outbox] = queue.Queue(ahead)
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
            return  # the other workers take its share
        self.processes.append(process)
        self.start_thread(lambda: self._work_in_process(process))

    def work_in_thread(self) -> None:
        self._work(self._decode_in_thread)

    def _decode_in_thread(self, names: Sequence[str]) -> Iterator[ImageBatch]:
        return decode_files(self.root, names, self.target, self.stop)

    def _work_in_process(self, child: ChildProcess) -> None:
        def decode_there(names: Sequence[str]) -> Iterator[ImageBatch]:
            received = 0
            try:
                for batch in child.results(_decode_in_process, self.root, names, self.target):
                    received += 1
                    yield batch
            except ChildDiedError:  # the same files give the same batches, so go on from there
                yield from islice(self._decode_in_thread(names), received, None)

        with suppress(ChildDiedError):
            list(child.results(range, 0))  # until it has started, it would only hold the others up
            self._work(decode_there)

    def _work(self, decode_run: _Decode) -> None:
        while not self.stop.is_set():
            outbox: _Outbox = queue.Queue(4)
            with self.job_lock:
                names = next(self.jobs, None)
                if names is None:
                    return
                self._put(self.outboxes, outbox)
            self._fill(outbox, decode_run(names))

    def _fill(self, outbox: _Outbox, batches: Iterator[ImageBatch]) -> None:
        try:
            for batch in batches:
                self._put(outbox, batch)
            self._put(outbox, None)
        except BaseException as error:  # raised again by the reader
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

    def decode_in_shards(self, names: Sequence[str], shares: list[Shard]) -> Iterator[ImageBatch]:
        outboxes, left = [_Outbox(4) for _ in shares], len(names)
        for outbox, share in zip(outboxes, shares, strict=True):
            self.start_thread(
                partial(self._fill, outbox, decode_files(self.root, names, self.target, self.stop, share))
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
        # A thread inside one huge image cannot be interrupted. It ends by itself; Cancel does not wait.
        deadline = time.monotonic() + 5 * CANCEL_POLL_SECONDS
        for thread in self.threads:
            thread.join(max(0, deadline - time.monotonic()))


def _wait_for_batch(outbox: _Outbox) -> Generator[ImageBatch, None, ImageBatch | None]:
    """Yields empty batches until it has one to return."""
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
