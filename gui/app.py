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

M_ARENA_MAX = -8  # glibc's malloc.h
GIL_SWITCH_SECONDS = 0.00005  # After each call into Qt, the GUI thread may wait this long for a busy worker.


def launch(
    source: str | None, overrides: dict[str, Any], shown: Callable[[Window], None] | None = None
) -> int:
    """Run the window until it closes. `overrides` are fields of Settings; `shown` lets a script drive it."""
    if problem := system_check.find_problem():
        print(f"eigenlens: {problem}", file=sys.stderr)
        return 1
    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        # With a heap for each worker thread, what one set frees is of no use to the next, and memory grows.
        tune(M_ARENA_MAX, 1)
    set_openblas_timeout()
    gc.disable()
    # PySide reads the source of every module that is imported after it, so the engine comes first.
    import_module("engine.saved.opening")
    # pyqtgraph uses whichever Qt binding is already imported, so PySide6 comes before it.
    from PySide6.QtWidgets import QApplication

    # isort: split
    from pyqtgraph.util.garbage_collector import GarbageCollector

    from gui.shell.window import Window

    # Qt's loop would never hand Ctrl+C to Python. Unsaved edits are offered back at the next start.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = QApplication(["eigenlens"])
    application.setOrganizationName("EigenLens")
    application.setApplicationName("EigenLens")
    application.setStyle("Fusion")
    # A collection on a worker could finalise a Qt object there, so it runs on a timer on this thread.
    collector = GarbageCollector()
    window = Window()
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    window.closed.connect(application.quit)
    later = partial(
        window.state.worker.submit, "tidy", _trim_heap_and_import_tools, lambda _: None, lambda _: None
    )
    window.state.opened.connect(lambda: later(quiet=True, unhurried=True))
    window.show()
    # No work may start earlier: Qt can fork while it sets up the window, and a fork hangs a busy OpenBLAS.
    window.documents.start(source, overrides)
    gc.freeze()  # so that no collection spends frames on the libraries' own objects
    if shown:
        shown(window)
    status = application.exec()
    collector.timer.stop()
    return status


def _trim_heap_and_import_tools(_: object) -> None:
    """Give back what the last set left, and import what the other pages would on the GUI thread."""
    from engine.analysis.tool import load_tools
    from engine.core.memory import trim_heap

    trim_heap()
    load_tools()
