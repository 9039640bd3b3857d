"""Child processes, which run functions for work that would hold the GIL."""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
CANCEL_POLL_SECONDS = 0.02
"""Seconds between looks at the cancel flag, while waiting for a child."""


class ChildDiedError(Exception):
    """The child was killed, for example for lack of memory."""


class ChildProcess:
    """It ends when its standard input closes, and so with its parent, however that ends."""

    def __init__(self, module: str) -> None:
        """Start a child, which imports `module` at once."""
        self._process = _start(module)
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout

    def results(self, function: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
        """Run the function in the child, and yield what it yields. Take them all before the next call."""
        try:
            pickle.dump((function, arguments), self._orders, pickle.HIGHEST_PROTOCOL)
            self._orders.flush()
            while isinstance(answer := pickle.load(self._answers), tuple):
                yield answer[0]
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise ChildDiedError from error
        if answer:
            raise RuntimeError(answer)

    def wait_for(
        self, waiting: Callable[[], None], function: Callable[..., Iterable[T]], *more: object
    ) -> list[T]:
        """All the `results`. Meanwhile `waiting` is called, and may raise `Cancelled`."""
        with ThreadPoolExecutor(1, "eigenlens-child") as courier:
            job = courier.submit(lambda: list(self.results(function, *more)))
            try:
                waiting()
                while not wait([job], CANCEL_POLL_SECONDS).done:
                    waiting()
            except BaseException:
                self._process.kill()
                raise
            return job.result()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._answers, self._orders):
            with suppress(OSError):  # an order may be left in the buffer
                pipe.close()


def _start(module: str) -> subprocess.Popen[bytes]:
    """A plain `python -c`: a fork is unsafe under Qt, and multiprocessing would run a user's script again.

    The child imports what this process does, and nothing from the current folder.
    """
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve({module!r})"
    python, environment = sys.executable, os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if sys.platform == "win32":  # a venv's python.exe only starts the real one, which must be the child
        python, environment["__PYVENV_LAUNCHER__"] = getattr(sys, "_base_executable", python), python
    return subprocess.Popen(
        [python, "-P", "-c", code, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def serve(module: str) -> None:
    """In the child. Each result goes back in a tuple; then comes None, or a traceback."""
    import_module(module)
    orders: SimpleQueue[Any] = SimpleQueue()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr

    def listen() -> None:
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # even in the middle of an order

    threading.Thread(target=listen, daemon=True).start()
    while True:
        (function, arguments), end = orders.get(), None
        try:
            for result in function(*arguments):
                pickle.dump((result,), answers, pickle.HIGHEST_PROTOCOL)
        except MemoryError:
            os._exit(1)
        except Exception:
            end = traceback.format_exc()
        pickle.dump(end, answers)
        answers.flush()
