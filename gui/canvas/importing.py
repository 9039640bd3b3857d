"""pyqtgraph, imported in half the time."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets


def import_pyqtgraph() -> None:
    """It copies every name in Qt's modules to mirrors of its own, which makes PySide build every class.

    So it is shown no names, and is given mirrors that fetch each one when it is first used.
    """
    if "pyqtgraph" in sys.modules:
        return
    listings = {module: module.__dir__ for module in (QtCore, QtGui, QtWidgets)}
    for module in listings:
        mirror = ModuleType(module.__name__.replace("PySide6", "pyqtgraph.Qt"))
        vars(mirror)["__getattr__"] = partial(_fetch, module, mirror)
        sys.modules[mirror.__name__] = mirror
        vars(module)["__dir__"] = list
    try:
        import_module("pyqtgraph")
    finally:
        for module, listing in listings.items():
            vars(module)["__dir__"] = listing


def _fetch(module: ModuleType, mirror: ModuleType, name: str) -> object:
    return vars(mirror).setdefault(name, getattr(module, name))
