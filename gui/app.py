"""Starts the window."""

import builtins
import ctypes
import gc
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from engine.core.starting import spare_the_cores
from gui import system_check

if TYPE_CHECKING:
    from gui.shell.window import Window

M_ARENA_MAX = -8  # glibc's malloc.h


def launch(
    source: str | None, overrides: dict[str, Any], shown: Callable[["Window"], None] | None = None
) -> int:
    """Run the window until it closes. `overrides` are fields of Settings; `shown` lets a script drive it."""
    if problem := system_check.problem():
        print(f"eigenlens: {problem}", file=sys.stderr)
        return 1
    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        # With a heap for each worker thread, what one set frees is of no use to the next, and memory grows.
        tune(M_ARENA_MAX, 1)
    spare_the_cores()
    gc.disable()
    plain_import = builtins.__import__
    from PySide6.QtGui import QAccessible
    from PySide6.QtWidgets import QApplication

    # PySide's hook would read the source of every later module, for a `__feature__` that we never ask for.
    builtins.__import__ = plain_import
    sys.setswitchinterval(0.0003)  # while two threads run Python, and nobody waits for a frame
    # Qt's loop would never hand Ctrl+C to Python. Unsaved edits are offered back at the next start.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = QApplication(["eigenlens"])
    application.setOrganizationName("EigenLens")
    application.setApplicationName("EigenLens")
    application.setStyle("Fusion")
    # This connects to D-Bus, which may fork. OpenBLAS hangs or aborts at a fork while it is at work.
    QAccessible.isActive()
    from gui.session.head_start import HeadStart

    with HeadStart(source, overrides) as first:
        from gui.shell.window import Window

        # isort: split
        from pyqtgraph.util.garbage_collector import GarbageCollector

        # A collection on a worker could finalise a Qt object there, so it runs on a timer on this thread.
        collector = GarbageCollector()
        window = Window()
    # The GUI thread waits this long for the GIL after each call into Qt while a worker runs Python.
    sys.setswitchinterval(0.00005)
    window.closed.connect(application.quit)
    later = partial(window.state.worker.submit, "tidy", _tidy, lambda _: None, lambda _: None)
    window.state.opened.connect(lambda: later(quiet=True, unhurried=True))
    window.documents.start(first)
    window.show()
    gc.freeze()  # so that no collection spends frames on the libraries' own objects
    if shown:
        shown(window)
    status = application.exec()
    collector.timer.stop()
    return status


def _tidy(_: object) -> None:
    """Give back what the last set left, and import what the other pages would on the GUI thread."""
    from engine.analysis.tool import tools
    from engine.core.memory import give_back

    give_back()
    tools()
