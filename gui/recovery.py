"""A copy on disk of the edits that are not saved yet, to offer back after a crash."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QDir, QLockFile, QStandardPaths

from engine.export.files import write_whole
from engine.progress import Progress
from engine.settings import Region, Settings
from gui.worker import Worker

FORMAT = 1


def _folder() -> Path:
    return (
        Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))
        / "recovery"
    )


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # a lock is stale when its process is gone, however long a window stays open
    return lock


@dataclass(frozen=True)
class Abandoned:
    """The edits of a window that never closed."""

    path: Path
    source: str  # the source or saved analysis that was open
    overrides: dict[str, Any]  # its settings

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def abandoned() -> Iterator[Abandoned]:
    """The newest first."""
    for path in sorted(_folder().glob("*.json"), key=lambda path: -path.stat().st_mtime):
        lock = _lock(path)
        if lock.tryLock(0):
            lock.unlock()
            try:
                record = json.loads(path.read_text("utf-8"))
                overrides = {name: _frozen(value) for name, value in record["settings"].items()}
            except (OSError, ValueError, KeyError):
                continue
            if record.get("format") == FORMAT:
                yield Abandoned(path, record["source"], overrides)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return Region(**value)
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


class Journal:
    """This window's copy. For the GUI thread; the writing is done on the worker."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._path = worker, _folder() / f"{uuid.uuid4().hex}.json"
        self._lock, self._writing = _lock(self._path), threading.Lock()

    def keep(
        self,
        source: str,
        settings: Settings,
        done: Callable[[None], None],
        failed: Callable[[str | None], None],
    ) -> None:
        if not self._lock.isLocked():
            QDir().mkpath(str(self._path.parent))  # if this fails, so does the writing, which says why
            self._lock.tryLock(0)
        self._worker.submit(
            "recovery", partial(_write, self._path, self._writing, source, settings), done, failed, True
        )

    def clear(self) -> None:
        self._worker.drop("recovery")
        with self._writing:
            self._path.unlink(missing_ok=True)
        self._lock.unlock()


def _write(path: Path, writing: threading.Lock, source: str, settings: Settings, progress: Progress) -> None:
    fields = vars(settings) | {"region": settings.region and asdict(settings.region)}
    del fields["source"]
    text = json.dumps({"format": FORMAT, "source": source, "settings": fields})
    with writing:
        progress("", 0, 0)  # stops here if a newer copy, or a save, has overtaken this one
        write_whole(path, text.encode())
