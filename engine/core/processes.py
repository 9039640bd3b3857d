"""Run functions in child processes. This is for work that would otherwise hold the GIL."""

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
# While a caller waits for a child, it checks at this interval whether the user has cancelled.
CANCEL_POLL_SECONDS = 0.02


class ChildDiedError(Exception):
    """The child process was killed, for example because memory ran out."""


class ChildProcess:
    """A child process that runs Python functions for its parent.

    The child exits when its standard input closes. It therefore always ends with its parent, even if the
    parent crashes.
    """

    def __init__(self, module: str) -> None:
        """Start a child, which imports `module` at once."""
        self._process = _start(module)
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    def results(self, function: Callable[..., Iterable[T]], *arguments: object) -> Iterator[T]:
        """Run the function in the child, and yield what it yields.

        Consume all the results before the next call.
        """
        try:
            pickle.dump((function, arguments), self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()
            while isinstance(answer := pickle.load(self._answers), tuple):
                yield answer[0]
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise ChildDiedError from error
        if answer:
            raise RuntimeError(answer)

    def wait_for(
        self, waiting: Callable[[], None], function: Callable[..., Iterable[T]], *arguments: object
    ) -> list[T]:
        """Run the function in the child, and return all its results as a list.

        The callback `waiting` is called regularly until the child has finished. If the callback raises an
        exception, such as `Cancelled`, the child is killed.
        """
        with ThreadPoolExecutor(1, "eigenlens-child") as reader:
            job = reader.submit(lambda: list(self.results(function, *arguments)))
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
        for pipe in (self._answers, self._requests):
            with suppress(OSError):  # Closing fails if an unsent request is still in the buffer.
                pipe.close()


def _start(module: str) -> subprocess.Popen[bytes]:
    """Start the child with `python -c`.

    A fork is unsafe under Qt, and multiprocessing would run the user's script again. The child gets this
    process's import path, and does not add the current folder to it.
    """
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve({module!r})"
    python = sys.executable
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if sys.platform == "win32":
        # In a virtual environment, python.exe only launches the real interpreter. Start the real interpreter
        # directly, so that it is our child.
        environment["__PYVENV_LAUNCHER__"] = python
        python = getattr(sys, "_base_executable", python)
    return subprocess.Popen(
        [python, "-P", "-c", code, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def serve(module: str) -> None:
    """Answer the parent's requests. This is the child's main loop.

    Each result is sent back in a tuple of length one. After the last result comes None, or the text of a
    traceback if the function failed.
    """
    import_module(module)
    requests: SimpleQueue[Any] = SimpleQueue()
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # Printed text must not get mixed into the answers.

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # The child exits at once, even if it is still working on a request.

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = requests.get()
        failure = None
        try:
            for result in function(*arguments):
                pickle.dump((result,), answers, pickle.HIGHEST_PROTOCOL)
        except MemoryError:
            os._exit(1)
        except Exception:
            failure = traceback.format_exc()
        pickle.dump(failure, answers)
        answers.flush()
