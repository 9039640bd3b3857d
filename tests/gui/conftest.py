"""Fixtures that open a real window. A test fails if it leaves a thread running or a slot raises."""

import gc
import threading

import pytest
from PySide6.QtCore import QEvent, QSettings, Qt
from PySide6.QtWidgets import QApplication

from engine import pipeline
from gui.shell import recovery
from tests.gui.user import User


@pytest.fixture
def start(qtbot, tmp_path, monkeypatch, capfd):
    """Give a function that opens a window as the command line does, and returns a `User` for it."""
    QApplication.setOrganizationName("EigenLens tests")
    QApplication.setStyle("Fusion")
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path / "config"))
    monkeypatch.setattr(recovery, "_folder", lambda: tmp_path / "recovery")
    gc.disable()  # The application does this too, so that no worker finalises a Qt object.
    users = []

    def start(source=None, size=(1440, 900), wait=True, **settings):
        users.append(User(qtbot, source and str(source), settings, size))
        if wait:
            users[-1].settle()
        return users[-1]

    yield start
    for user in users:
        user.window.state.worker.close()
        user.window.deleteLater()
    users.clear()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    gc.collect()
    gc.freeze()  # Most surviving objects belong to libraries, so later collections can skip them.
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("worker")]
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture
def user(start):
    return start("example:hands")


@pytest.fixture
def gate(monkeypatch):
    """Block one stage on the worker, as a native call would, until the test releases it."""
    reached, release = threading.Event(), threading.Event()

    def hold(stage, module=pipeline):
        original = getattr(module, stage)

        def held(*arguments, **options):
            if not reached.is_set():
                reached.set()
                assert release.wait(60)
            return original(*arguments, **options)

        monkeypatch.setattr(module, stage, held)
        return reached, release

    yield hold
    release.set()
