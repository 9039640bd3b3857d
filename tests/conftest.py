"""Fixtures for every test, and Qt's set-up for those that need it."""

import os
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

try:
    import PySide6.QtWidgets  # noqa: F401
except ImportError as error:
    if os.environ.get("CI"):
        raise
    QT_PROBLEM = f"the window's tests are left out, as Qt lacks a system library: {error}"
    collect_ignore = ["gui"]
else:
    QT_PROBLEM = None
    pytest_plugins = ["pytestqt.plugin"]


def pytest_terminal_summary(terminalreporter):
    if QT_PROBLEM:
        terminalreporter.write_line(QT_PROBLEM, yellow=True)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets: orl, mnist, hands and formats."""
    folder = os.environ.get("EIGENLENS_TEST_DATA")
    if not folder:
        pytest.skip("EIGENLENS_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A home folder with what release 0.1.0 stored, and the sources. tests/stored/make.py wrote them."""
    home = tmp_path / "home"
    shutil.unpack_archive(Path(__file__).with_name("stored") / "4415266.zip", home)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    return home
