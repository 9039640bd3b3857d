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
from engine.core.processes import PATIENCE, Child, ChildDied
from engine.sources.images.batches import Batch
from engine.sources.images.decode import Share, decode, shares_of
from engine.sources.images.resize import Target

TINY_PIXELS = 50 * 50  # below this, a second thread only fights for the GIL
FILES_PER_PROCESS = 4_000  # tiny files that repay a process's start

_Decode = Callable[[Sequence[str]], Iterator[Batch]]
_Outbox = queue.Queue[Batch | BaseException | None]


def decode_all(root: str, names: Sequence[str], target: Target, pixels: int) -> Generator[Batch, None, None]:
    """Batches for files of about `pixels` pixels each; an empty one now and then while none is ready.

    Closing the generator ends the threads and processes.
    """
    cores = core_count()
    tiny = pixels < TINY_PIXELS
    length = max(1, min(500, 1_000_000 // pixels, len(names) // (4 * cores)))
    runs = [names[start : start + length] for start in range(0, len(names), length)]
    decoders = _Decoders(root, target, runs, ahead=4 * cores)
    try:
        if shares := shares_of(root, names[0], target, cores) if names and cores > 1 else []:
            yield from decoders.in_turns(names, shares)
            return
        for _ in range(1 if tiny else min(cores, len(runs))):
            decoders.start(decoders.work_here)
        for _ in range(min(cores - 1, len(names) // FILES_PER_PROCESS) if tiny else 0):
            decoders.start_process()
        yield from decoders.results()
    finally:
        decoders.close()


class _Decoders:
    def __init__(self, root: str, target: Target, runs: list[Sequence[str]], ahead: int) -> None:
        self.root, self.target = root, target
        self.jobs = iter(runs)
        self.count = len(runs)
        self.claiming = threading.Lock()
        # One outbox for each run that has been begun, in order. Both kinds of queue are bounded, so
        # memory stays small however far the workers could run ahead of a slow file.
        self.outboxes: queue.Queue[_Outbox] = queue.Queue(ahead)
        self.stop = threading.Event()
        self.threads: list[threading.Thread] = []
        self.processes: list[Child] = []

    def start(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, name="eigenlens-decode")
        thread.start()
        self.threads.append(thread)

    def start_process(self) -> None:
        try:
            process = Child(__name__)
        except OSError:
            return  # the other workers take its share
        self.processes.append(process)
        self.start(lambda: self._work_through(process))

    def work_here(self) -> None:
        self._work(self._decode_here)

    def _decode_here(self, names: Sequence[str]) -> Iterator[Batch]:
        return decode(self.root, names, self.target, self.stop)

    def _work_through(self, child: Child) -> None:
        def decode_there(names: Sequence[str]) -> Iterator[Batch]:
            received = 0
            try:
                for batch in child.results(_decode_alone, self.root, names, self.target):
                    received += 1
                    yield batch
            except ChildDied:  # the same files give the same batches, so go on from there
                yield from islice(self._decode_here(names), received, None)

        with suppress(ChildDied):
            list(child.results(range, 0))  # until it has started, it would only hold the others up
            self._work(decode_there)

    def _work(self, decode_run: _Decode) -> None:
        while not self.stop.is_set():
            outbox: _Outbox = queue.Queue(4)
            with self.claiming:
                names = next(self.jobs, None)
                if names is None:
                    return
                self._put(self.outboxes, outbox)
            self._fill(outbox, decode_run(names))

    def _fill(self, outbox: _Outbox, batches: Iterator[Batch]) -> None:
        try:
            for batch in batches:
                self._put(outbox, batch)
            self._put(outbox, None)
        except BaseException as error:  # raised again by the reader
            self._put(outbox, error)

    def _put(self, box: queue.Queue[Any], item: object) -> None:
        while not self.stop.is_set():
            with suppress(queue.Full):
                return box.put(item, timeout=PATIENCE)
        return None

    def results(self) -> Iterator[Batch]:
        for _ in range(self.count):
            outbox = self.outboxes.get()
            while (batch := (yield from _next_of(outbox))) is not None:
                yield batch

    def in_turns(self, names: Sequence[str], shares: list[Share]) -> Iterator[Batch]:
        outboxes, left = [_Outbox(4) for _ in shares], len(names)
        for outbox, share in zip(outboxes, shares, strict=True):
            self.start(partial(self._fill, outbox, decode(self.root, names, self.target, self.stop, share)))
        for outbox in cycle(outboxes):
            if not left or (batch := (yield from _next_of(outbox))) is None:
                return
            left -= batch.finished
            yield batch

    def close(self) -> None:
        self.stop.set()
        for process in self.processes:
            process.close()
        # A thread inside one huge image cannot be interrupted. It ends by itself; Cancel does not wait.
        deadline = time.monotonic() + 5 * PATIENCE
        for thread in self.threads:
            thread.join(max(0, deadline - time.monotonic()))


def _next_of(outbox: _Outbox) -> Generator[Batch, None, Batch | None]:
    """Yields empty batches until it has one to return."""
    while True:
        try:
            item = outbox.get(timeout=PATIENCE)
        except queue.Empty:
            yield Batch()
            continue
        if isinstance(item, BaseException):
            raise item
        return item


def _decode_alone(root: str, names: Sequence[str], target: Target) -> Iterator[Batch]:
    return decode(root, names, target, threading.Event())
