"""Fixtures for all the tests, and the set-up of Qt for the tests that need it."""

import gc
import os
import shutil
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

try:
    import PySide6.QtWidgets  # noqa: F401
except ImportError as error:
    if os.environ.get("CI"):
        raise
    QT_PROBLEM = f"the window's tests are left out, as Qt cannot be loaded: {error}"
    collect_ignore = ["gui"]
else:
    QT_PROBLEM = None
    pytest_plugins = ["pytestqt.plugin"]


def pytest_configure(config):
    if config.getoption("numprocesses"):
        # Each worker has one core, so more BLAS threads would only compete for it.
        os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def pytest_collection_finish():
    """Freeze the objects that exist now, so that later garbage collections do not have to scan them."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    if QT_PROBLEM:
        terminalreporter.write_line(QT_PROBLEM, yellow=True)


@pytest.fixture(scope="session")
def data():
    """Return the folder of public data sets, such as orl, mnist, hands and formats."""
    folder = os.environ.get("EIGENLENS_TEST_DATA")
    if not folder:
        pytest.skip("EIGENLENS_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture
def unpack_release(tmp_path, monkeypatch):
    """Return a function that unpacks a release's stored files as the home folder. See stored/make.py."""

    def unpack(commit):
        home = tmp_path / "home"
        shutil.unpack_archive(Path(__file__).with_name("stored") / f"{commit}.zip", home)
        for variable in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(variable, str(home))
        return home

    return unpack


@pytest.fixture
def stored(unpack_release):
    """Return a home folder with the files that release 0.1.0 stored."""
    return unpack_release("4415266")


@pytest.fixture(scope="session")
def write_set():
    """Return a function that writes seeded images of blobs, in one subfolder for each class."""

    def write(folder, classes=("a", "b", "c"), each=6, shape=(12, 10), seed=0):
        random = np.random.default_rng(seed)
        down, across = np.indices(shape[:2])
        for number, name in enumerate(classes):
            (folder / name).mkdir(parents=True, exist_ok=True)
            for index in range(each):
                y, x = np.array(shape[:2]) * ((number + 1) / (len(classes) + 1) + random.normal(0, 0.04, 2))
                blob = 180 * np.exp(-((down - y) ** 2 + (across - x) ** 2) / (shape[0] * shape[1] / 12))
                pixels = blob.reshape(*shape[:2], *[1] * (len(shape) - 2)) + random.uniform(0, 60, shape)
                Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{index}.png")
        return folder

    return write


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Give each test its own cache folder, so that no test reads or fills the user's cache."""
    monkeypatch.setenv("EIGENLENS_CACHE", str(tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4().hex}"))


@pytest.fixture(autouse=True)
def no_early_painters(monkeypatch):
    """Make commands draw their figures in the test process, which has already imported matplotlib."""
    monkeypatch.setattr("engine.commands.dispatch.FIGURE_WORKER_COUNTS", {})


class _InProcess:
    """A replacement for ChildProcess that runs the function in this process."""

    def __init__(self, _module):
        pass

    def wait_for(self, waiting, function, *arguments):
        waiting()
        return list(function(*arguments))

    def close(self):
        pass


@pytest.fixture
def maps_in_process(monkeypatch):
    """Run t-SNE in this process. Otherwise each map starts a child that must import scikit-learn."""
    monkeypatch.setattr("engine.methods.tsne.ChildProcess", _InProcess)


@pytest.fixture
def network(own_cache, monkeypatch):
    """Replace the real network with a small one. Return a list that collects the images it is given."""
    from engine.features.network import inference
    from tests import small_network

    small_network.install(monkeypatch)
    seen, run = [], inference.compute_tokens
    monkeypatch.setattr(inference, "compute_tokens", lambda image: seen.append(image) or run(image))
    return seen


@pytest.fixture
def real_network(own_cache, tmp_path_factory, monkeypatch):
    """Install the real weights, in one cache that all the tests with this fixture share."""
    from engine.core.progress import silent
    from engine.features.network import weights

    if not (folder := os.environ.get("EIGENLENS_TEST_WEIGHTS")):
        pytest.skip("EIGENLENS_TEST_WEIGHTS does not name a folder with the network's weights")
    monkeypatch.setenv("EIGENLENS_CACHE", str(tmp_path_factory.getbasetemp() / "real-cache"))
    if not weights.is_installed():
        weights.install_from_folder(Path(folder), silent)


@pytest.fixture
def hub(own_cache, monkeypatch):
    """Run a model hub on this computer that serves the small network.

    A test can set the server's `answer`, and read the `requests` that it received. The server closes the
    connection after `max_bytes` of each answer, and answers only while the event `awake` is set.
    """
    from huggingface_hub import constants

    from tests import small_network

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, dict(self.headers)))
            status, content, promised = server.answer
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
            server.awake.wait()
            with suppress(OSError):
                self.send_response(206 if start else status)
                self.send_header("Content-Length", str(promised - start))
                if start:
                    self.send_header("Content-Range", f"bytes {start}-{promised - 1}/{promised}")
                self.end_headers()
                self.wfile.write(content[start:][: server.max_bytes])

        def log_message(self, *_):
            pass

    small_network.expect(monkeypatch)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], (200, small_network.FILE, len(small_network.FILE))
        server.max_bytes, server.awake = None, threading.Event()
        server.awake.set()
        address = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        (thread := threading.Thread(target=server.serve_forever, args=(0.01,))).start()
        yield server
        server.awake.set()
        server.shutdown()
        thread.join()
