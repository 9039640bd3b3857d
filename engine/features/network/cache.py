"""A disk cache of the network's results. When it is full, the least recently used entries are removed."""

import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any

from engine.core.files import cache_folder
from engine.core.progress import Progress, silent
from engine.errors import InputError

# An image's patch tokens take 32 times more space than its embedding vector. The tokens have a separate
# cache, so that they never push vectors out of a full cache.
MAX_CACHE_BYTES = {"vectors": 250_000_000, "patches": 750_000_000}
DATABASE_NAME = "cache.db"  # diskcache gives its database this name.
LOCK_WAIT_SECONDS = 3.0  # If the cache stays locked for this long, the work continues without it.
LOCK_POLL_SECONDS = 0.1
WAITING_STAGE = "Waiting for the network's cache, which another program has locked"
_LOCKED_CODES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
_DAMAGED_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# The folders of the caches that were still locked after `LOCK_WAIT_SECONDS`. We do not wait for such a cache
# again until it has been opened successfully.
_still_locked: set[Path] = set()


def _folder(kind: str) -> Path:
    return cache_folder() / f"network-{kind}"


class EmbeddingCache:
    """One open cache.

    If it is full, locked, damaged or read-only, the analysis is slower but still correct.
    """

    def __init__(self, kind: str, progress: Progress) -> None:
        self._kind = kind
        self._progress = progress
        self._store: Any = None
        self._is_usable = True
        self._was_rebuilt = False

    def get(self, key: bytes) -> bytes | None:
        value, checksum = self._use(lambda store: store.get(key, tag=True)) or (None, None)
        # SQLite does not notice damage inside a value, so a checksum is used. For a damaged value, the result
        # is None. The caller then computes the value again and replaces it.
        if isinstance(value, bytes) and checksum in (None, zlib.crc32(value)):
            return value
        return None

    def put(self, key: bytes, value: bytes) -> None:
        self._use(lambda store: store.set(key, value, tag=zlib.crc32(value)))

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
            self._store = None

    def _use(self, action: Callable[[Any], Any]) -> Any:
        """Return the result of an action on the store, or None if the cache cannot be used."""
        from diskcache import Timeout

        folder = _folder(self._kind)
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while self._is_usable:
            try:
                if self._store is None:
                    self._store = _open_store(self._kind)
                    _still_locked.discard(folder)
                return action(self._store)
            except Timeout:
                self._wait_for_lock(deadline)
            except sqlite3.Error as error:
                # The lowest byte holds SQLite's primary error code.
                code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
                if code in _LOCKED_CODES:
                    self._wait_for_lock(deadline)
                elif code in _DAMAGED_CODES:
                    self._rebuild()
                else:
                    self._is_usable = False
            except OSError:
                self._is_usable = False
            except Exception:  # diskcache can raise any error if its stored settings are damaged.
                self._rebuild()
        return None

    def _wait_for_lock(self, deadline: float) -> None:
        folder = _folder(self._kind)
        if folder in _still_locked or time.monotonic() > deadline:
            _still_locked.add(folder)
            self._is_usable = False
        else:
            self._progress(WAITING_STAGE, 0, 0)

    def _rebuild(self) -> None:
        """Delete a damaged cache, so that the next attempt creates an empty one. This is tried once."""
        self.close()
        if self._was_rebuilt:
            self._is_usable = False
        else:
            shutil.rmtree(_folder(self._kind), ignore_errors=True)
            self._was_rebuilt = True


def _open_store(kind: str) -> Any:
    from diskcache import Cache

    class Store(Cache):  # type: ignore[misc]
        """A cache that closes its SQLite connection if its setup fails. diskcache itself does not do this."""

        def __init__(self, *arguments: Any, **settings: Any) -> None:
            try:
                super().__init__(*arguments, **settings)
            except BaseException:
                self.close()
                raise

    # diskcache ignores its timeout when it opens a locked database, and waits a minute. So we first check for
    # a lock ourselves.
    if (database := _folder(kind) / DATABASE_NAME).exists():
        with closing(sqlite3.connect(database, timeout=LOCK_POLL_SECONDS)) as connection:
            connection.execute("BEGIN IMMEDIATE")
    return Store(
        _folder(kind),
        LOCK_POLL_SECONDS,
        size_limit=MAX_CACHE_BYTES[kind],
        eviction_policy="least-recently-used",
    )


def open_cache(kind: str, progress: Progress = silent) -> AbstractContextManager[EmbeddingCache]:
    """Open a cache for use by the calling thread only. `progress` is called while waiting for a lock."""
    return closing(EmbeddingCache(kind, progress))


def size_in_bytes() -> int:
    """Return the total size of the caches' files."""
    total = 0
    for path in (path for kind in MAX_CACHE_BYTES for path in _folder(kind).rglob("*")):
        with suppress(OSError):  # Another window may delete a file at the same time.
            if path.is_file():
                total += path.stat().st_size
    return total


def describe_size() -> str:
    return f"{size_in_bytes() / 1e6:,.0f} MB of at most {sum(MAX_CACHE_BYTES.values()) / 1e6:,.0f} MB"


def clear() -> None:
    """Delete the cached vectors and patches. The network's weights are kept."""
    for folder in filter(Path.exists, map(_folder, MAX_CACHE_BYTES)):
        try:
            shutil.rmtree(folder)
        except OSError as error:
            raise InputError(
                f"{folder} cannot be cleared ({error.strerror}). Close other windows of EigenLens, "
                "and try again."
            ) from error
