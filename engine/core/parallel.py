"""Run work in parallel, with one thread for each core."""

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
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # Idle threads sleep after 2^18 CPU cycles.


def core_count() -> int:
    return os.process_cpu_count() or 1


@cache
def _thread_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def parallel_map(worthwhile: bool = True) -> Iterator[MapFunction]:
    """Provide a `map` function that uses one thread for each core, and yields the results in order.

    It computes only a few results ahead of the caller, which limits the memory that it needs.

    Inside the `with` block, BLAS is limited to one thread. BLAS would run only the matrix products in
    parallel. Our threads also run the type conversions and sums in parallel. The BLAS limit applies to the
    whole process. While it is active, other callers get the built-in `map`.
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
    """Call `work` for each item in parallel and discard the results, as when `work` fills an array."""
    with parallel_map(worthwhile) as map_function:
        deque(map_function(work, items), 0)
