"""How a process of ours starts: a command, the window or a child. A notebook's process is left alone."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType


def spare_the_cores() -> None:
    """Before NumPy is imported. OpenBLAS's idle threads would spin for 2^26 cycles, on cores that we need."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def load(module: str) -> ModuleType:
    """Import the module that the process is for."""
    if "numpy" in sys.modules:  # a program of the user's has called `main`
        return import_module(module)
    # Once glibc has freed a block this large, it reuses smaller ones, which spares their page faults.
    bytes(31 << 20)
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()  # what the imports made is never garbage
        gc.enable()
