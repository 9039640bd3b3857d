"""Block work spread over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_blas_limit = threading.Lock()


def set_openblas_timeout() -> None:
    """Make OpenBLAS's idle threads sleep sooner, so that they leave the cores to our own threads.

    OpenBLAS reads this variable when it is loaded, so call this before NumPy is imported.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # The threads spin for 2^18 cycles.


def core_count() -> int:
    return os.process_cpu_count() or 1


@cache
def _thread_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def parallel_map(worthwhile: bool = True) -> Iterator[MapFunction]:
    """A `map` that runs on a thread a core, in order, with few results waiting.

    BLAS gets one thread meanwhile, so that conversion and addition run in parallel as well as the
    products. That limit holds for the whole process, so a second caller gets the plain `map`.
    """
    if not worthwhile or not _blas_limit.acquire(blocking=False):
        yield map
        return
    try:
        with _thread_controller().limit(limits=1, user_api="blas"), ThreadPoolExecutor(core_count()) as pool:
            yield partial(pool.map, buffersize=2 * core_count())
    finally:
        _blas_limit.release()


def run_in_parallel(work: Callable[[Any], object], items: Iterable[Any], worthwhile: bool = True) -> None:
    """For work that fills an array of the caller's."""
    with parallel_map(worthwhile) as each:
        deque(each(work, items), 0)
