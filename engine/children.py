"""Child processes that take pickled orders on standard input, and end when it closes."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

PATIENCE = 0.02
"""Seconds between looks at the cancel flag, while waiting for a child."""


def start_child(module: str) -> subprocess.Popen[bytes]:
    """Runs that module's `serve`.

    A plain `python -c`: a fork is unsafe under Qt, and multiprocessing would run a user's script again.
    The child imports what this process does, and nothing from the current folder.
    """
    code = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import serve; serve()"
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


def parents_orders() -> Iterator[Any]:
    """In the child. The pipe closes however the parent ends, which ends the child even in mid-order."""
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        yield orders.get()
