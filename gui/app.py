"""Starts the window."""

import ctypes
import gc
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.core.parallel import set_openblas_timeout
from gui import system_check

if TYPE_CHECKING:
    from gui.shell.window import Window

M_ARENA_MAX = -8  # The `mallopt` parameter that limits the number of heaps, from glibc's malloc.h.
# Each call into Qt releases the GIL. The GUI thread then waits this long for a busy worker to return it.
GIL_SWITCH_SECONDS = 0.00005


def launch(
    source: str | None, overrides: dict[str, Any], shown: Callable[[Window], None] | None = None
) -> int:
    """Run the window until it closes, and return the exit status.

    `overrides` holds values for fields of Settings. The callback `shown` receives the window as soon as it is
    visible, so that a script can control it.
    """
    if problem := system_check.find_problem():
        print(f"eigenlens: {problem}", file=sys.stderr)
        return 1
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Use one heap for all threads. With a heap for each thread, the memory that one dataset frees cannot
        # be reused for the next dataset, and memory use grows.
        mallopt(M_ARENA_MAX, 1)
    set_openblas_timeout()
    gc.disable()
    # PySide reads the source of every module that is imported after it, which is slow. The engine is
    # therefore imported first.
    import_module("engine.saved.opening")
    # pyqtgraph uses whichever Qt binding is already imported, so PySide6 must be imported first.
    from PySide6.QtWidgets import QApplication

    # isort: split
    from pyqtgraph.util.garbage_collector import GarbageCollector

    from gui.shell.window import Window

    # Qt's event loop never passes Ctrl+C to Python, so let the signal end the process. Unsaved edits can be
    # restored at the next start.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = QApplication(["eigenlens"])
    application.setOrganizationName("EigenLens")
    application.setApplicationName("EigenLens")
    application.setStyle("Fusion")
    # Garbage collection on a worker thread could destroy a Qt object on the wrong thread. This collector runs
    # only on the GUI thread, from a timer.
    collector = GarbageCollector()
    window = Window()
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    window.closed.connect(application.quit)
    submit_cleanup = partial(
        window.state.worker.submit, "tidy", _trim_heap_and_import_tools, lambda _: None, lambda _: None
    )
    window.state.opened.connect(lambda: submit_cleanup(quiet=True, unhurried=True))
    window.show()
    # Show the window before starting any work. Qt can fork the process while it sets up the window, and a
    # fork during an OpenBLAS computation makes OpenBLAS hang.
    window.documents.start(source, overrides)
    gc.freeze()  # Later garbage collections will be quick, because they skip the libraries' objects.
    if shown:
        shown(window)
    status = application.exec()
    collector.timer.stop()
    return status


def _trim_heap_and_import_tools(_: object) -> None:
    """Free the memory of the previous dataset, and import the analysis tools on a worker thread."""
    from engine.analysis.tool import load_tools
    from engine.core.memory import trim_heap

    trim_heap()
    load_tools()
