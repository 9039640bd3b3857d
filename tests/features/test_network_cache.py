"""A damaged cache is rebuilt, and a locked one is waited for only briefly."""

import gc
import sqlite3
import time
from contextlib import closing

import pytest

from engine.core.files import cache_folder
from engine.errors import Cancelled
from engine.features.network import cache

VALUE = b"vector" * 500


@pytest.fixture
def database():
    with cache.open_cache("vectors") as store:
        store.put(b"key", VALUE)
    return cache_folder() / "network-vectors/cache.db"


@pytest.fixture
def lock(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield connection


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b"vectorvector", b"vectorVECTOR"),
    ],
    ids=["overwritten", "truncated", "pages", "value"],
)
def test_a_damaged_cache_returns_nothing_and_is_rebuilt(damage, database):
    database.write_bytes(damage(database.read_bytes()))
    with cache.open_cache("vectors") as store:
        assert store.get(b"key") is None
        store.put(b"key", VALUE)
    with cache.open_cache("vectors") as store:
        assert store.get(b"key") == VALUE
    # A connection that was left open gives a warning when it is collected. That must fail this test, and
    # not whichever later test happens to run the garbage collector.
    gc.collect()


def test_a_locked_cache_is_reported_waited_for_once_and_not_deleted(lock, monkeypatch):
    monkeypatch.setattr(cache, "LOCK_WAIT_SECONDS", 1.0)
    start = time.monotonic()
    stages = []
    for expected in ({cache.WAITING_STAGE}, set()):
        stages.clear()
        with cache.open_cache("vectors", lambda stage, done, total: stages.append(stage)) as store:
            assert store.get(b"key") is None
            store.put(b"other", VALUE)
        assert set(stages) == expected
    assert time.monotonic() - start < 20
    lock.rollback()
    with cache.open_cache("vectors") as store:
        assert store.get(b"key") == VALUE


def test_a_lock_that_is_taken_later_and_released_loses_nothing(database):
    with closing(sqlite3.connect(database)) as other:
        with cache.open_cache("vectors", lambda *_: other.rollback()) as store:
            assert store.get(b"key") == VALUE
            other.execute("BEGIN EXCLUSIVE")
            assert store.get(b"key") == VALUE
        assert not other.in_transaction


def test_the_wait_can_be_cancelled(lock):
    def cancel(stage, done, total):
        raise Cancelled

    with pytest.raises(Cancelled), cache.open_cache("vectors", cancel) as store:
        store.get(b"key")
