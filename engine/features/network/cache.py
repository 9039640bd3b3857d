"""What the network has made of pictures before, on disk. The least recently used gives way first."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from engine.core.files import cache_folder
from engine.errors import InputError

# Bytes. Apart, so that the patches, which are 32 times larger, never push out a vector.
LIMITS = {"vectors": 250_000_000, "patches": 750_000_000}
# A cache that is full, locked, damaged or read-only costs time, and must cost nothing else.
_FAULTS = (OSError, sqlite3.Error)


def _folder(kind: str) -> Path:
    return cache_folder() / f"network-{kind}"


class Shelf:
    def __init__(self, store: Any) -> None:
        self._store = store

    def get(self, key: bytes) -> bytes | None:
        with suppress(*_FAULTS):
            found = None if self._store is None else self._store.get(key, retry=True)
            return found if isinstance(found, bytes) else None
        return None

    def put(self, key: bytes, value: bytes) -> None:
        with suppress(*_FAULTS):
            if self._store is not None:
                self._store.set(key, value, retry=True)


@contextmanager
def opened(kind: str) -> Iterator[Shelf]:
    """For the calling thread alone."""
    from diskcache import Cache

    store = None
    with suppress(*_FAULTS):
        store = Cache(_folder(kind), size_limit=LIMITS[kind], eviction_policy="least-recently-used")
    try:
        yield Shelf(store)
    finally:
        if store is not None:
            store.close()


def size() -> int:
    """In bytes."""
    total = 0
    for path in (path for kind in LIMITS for path in _folder(kind).rglob("*")):
        with suppress(OSError):  # another window may be at work
            total += path.stat().st_size * path.is_file()
    return total


def size_text() -> str:
    return f"{size() / 1e6:,.0f} MB of at most {sum(LIMITS.values()) / 1e6:,.0f} MB"


def clear() -> None:
    """The weights stay."""
    for folder in filter(Path.exists, map(_folder, LIMITS)):
        try:
            shutil.rmtree(folder)
        except OSError as error:
            raise InputError(
                f"{folder} cannot be cleared ({error.strerror}). Close other windows of EigenLens, "
                "and try again."
            ) from error
