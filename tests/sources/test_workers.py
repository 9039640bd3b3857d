"""Parallel decoding keeps the order, gives previews, and leaves no thread or process running."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal

from engine.errors import Cancelled
from engine.settings import Settings
from engine.sources.images import batches, decode
from engine.sources.images import parallel_decoding as workers
from engine.sources.reading import read_source

IMAGES = np.random.default_rng(0).integers(0, 256, (600, 5, 7), np.uint8)
PROJECT = Path(workers.__file__).parents[3]


@pytest.fixture(scope="module")
def many_files(tmp_path_factory):
    root = tmp_path_factory.mktemp("many")
    for index, image in enumerate(IMAGES):
        (root / f"{index}.png").write_bytes(imagecodecs.png_encode(image))
    (root / "300b.png").touch()
    return Settings(str(root))


@pytest.fixture
def processes(monkeypatch):
    """Make two worker processes do all the decoding. Afterwards check that no process or thread remains."""
    started = []
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1])
    monkeypatch.setattr(workers, "core_count", lambda: 3)
    monkeypatch.setattr(workers, "MIN_FILES_PER_PROCESS", 100)
    monkeypatch.setattr(workers._DecoderPool, "work_in_thread", lambda pool: None)
    yield started
    assert [process.returncode is not None for process in started] == [True, True]
    for thread in threading.enumerate():
        if thread.name == "eigenlens-decode":
            thread.join(10)
            assert not thread.is_alive()


def test_processes_give_the_samples_in_order(many_files, processes):
    dataset = read_source(many_files)
    assert_array_equal(dataset.pixels, IMAGES)
    assert dataset.skipped == (("300b.png", "the file is empty"),)


def test_a_killed_process_loses_nothing(many_files, processes):
    def kill(stage, done, total):
        for process in processes if done else ():
            process.kill()

    assert_array_equal(read_source(many_files, kill).pixels, IMAGES)


def test_cancel_ends_the_processes(many_files, processes):
    def cancel(stage, done, total):
        if stage == "Reading images" and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        read_source(many_files, cancel)
    assert all(process.returncode is not None for process in processes)


def test_no_process_outlives_a_crash(many_files, tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(f"""
import sys, time
sys.path.insert(0, {str(PROJECT)!r})
from engine.settings import Settings
from engine.sources.reading import read_source
from engine.sources.images import parallel_decoding as workers
workers.core_count = lambda: 2
workers.MIN_FILES_PER_PROCESS = 100
workers._DecoderPool.work_in_thread = lambda pool: None
def hang(stage, done, total):
    if stage == "Reading images" and done:
        print("reading", flush=True)
        time.sleep(60)
read_source({many_files!r}, hang)
""")
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline().strip() == b"reading"
            children = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert children

    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_small_folder_starts_no_process(many_files, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: pytest.fail("started a process"))
    assert len(read_source(many_files).files) == 600


def test_threads_keep_stacks_and_deeper_files_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "core_count", lambda: 4)
    monkeypatch.setattr("engine.sources.images.decode.BATCH_BYTES", 20_000)
    images = np.random.default_rng(0).integers(0, 256, (9, 20, 90, 90), np.uint8)
    for index, stack in enumerate(images):
        tifffile.imwrite(tmp_path / f"{index}.tif", stack * np.uint16(257) if index == 6 else stack)
    dataset = read_source(Settings(str(tmp_path)))
    assert_array_equal(dataset.pixels, images.reshape(-1, 90, 90) * np.uint16(257))


def test_previews_are_views_of_the_samples_so_far(many_files, monkeypatch):
    monkeypatch.setattr(batches, "PREVIEW_SECONDS", -1)
    previews = []
    dataset = read_source(many_files, preview=previews.append)
    assert 0 < len(previews[0].files) < len(previews[-1].files)
    for preview in previews:
        assert preview.files == dataset.files[: len(preview.pixels)]
        assert np.shares_memory(preview.pixels, dataset.pixels)


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("length", [1, 4, 25])
def test_threads_that_share_stacks_give_the_same_result_as_one_thread(tmp_path, monkeypatch, length, every):
    images = np.random.default_rng(0).integers(0, 256, (3, 25, 60, 60), np.uint8)
    for index, stack in enumerate(images):
        tifffile.imwrite(tmp_path / f"{index}.tif", stack, compression="zlib", metadata=None)
    (cut := tmp_path / "1.tif").write_bytes(cut.read_bytes()[:-30_000])
    (tmp_path / "1b.png").touch()
    monkeypatch.setattr(workers, "plan_shards", lambda *_: [])
    alone = read_source(Settings(str(tmp_path), every=every))
    monkeypatch.setattr(workers, "core_count", lambda: 3)
    monkeypatch.setattr(
        workers, "plan_shards", lambda *_: [decode.Shard(worker, 3, length) for worker in range(3)]
    )
    shared = read_source(Settings(str(tmp_path), every=every))
    assert_array_equal(shared.pixels, alone.pixels)
    assert_array_equal(shared.pixels[: len(images[0, ::every])], images[0, ::every])
    assert (shared.files, shared.skipped, shared.notes) == (alone.files, alone.skipped, alone.notes)
    assert {name.partition("#")[0] for name, _ in shared.skipped} == {"1.tif", "1b.png"}


def test_slow_pages_of_one_stack_are_decoded_on_every_core(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "stack.tif", IMAGES[:40])
    threads, add = set(), decode._BatchBuilder.add

    def add_slowly(*arguments):
        threads.add(threading.current_thread())
        time.sleep(0.02)
        add(*arguments)

    monkeypatch.setattr(workers, "core_count", lambda: 4)
    monkeypatch.setattr(decode._BatchBuilder, "add", add_slowly)
    assert_array_equal(read_source(Settings(str(tmp_path / "stack.tif"))).pixels, IMAGES[:40])
    assert len(threads - {threading.current_thread()}) == 4
