"""Keeps a recovery file with the unsaved edits, so that they can be restored after a crash."""

import base64
import io
import json
import shutil
import threading
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from weakref import WeakKeyDictionary, finalize

import numpy as np
from PySide6.QtCore import QDir, QLockFile, QStandardPaths

from engine.core.archives import write_array
from engine.core.dataset import Column, Dataset, Identities, ReadParameters
from engine.core.files import make_write_error, open_atomically
from engine.core.progress import Progress, iter_blocks, silent
from engine.core.setting_types import EDIT_KINDS
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.saved.opened import OpenedAnalysis
from engine.saved.opening import open_source, reopen, resume
from engine.settings import Settings, is_saved_analysis
from engine.sources.identity.checksums import compute_identities
from gui.session.worker import Worker

FORMAT = 3
# The data that identifies the samples (names and checksums) is encoded once and cached between edits. A cache
# larger than this is kept on disk.
MAX_IN_MEMORY_BYTES = 4 << 20
# A signature is a tiny version of a sample, used to recognise the sample after it has changed. If a large
# table's signatures need more bytes than this, they are not stored. Only unchanged rows are then recognised.
MAX_SIGNATURE_BYTES = 16 << 20


def _folder() -> Path:
    return (
        Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation))
        / "recovery"
    )


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    # A window may stay open for days, so the lock never expires. It is stale only when its process has ended.
    lock.setStaleLockTime(0)
    return lock


@dataclass(frozen=True)
class SavedFile:
    """The saved analysis file that the user was editing."""

    path: Path
    stamp: int | None  # The file's version when the window last read or wrote it.
    # Whether the file has the same samples as the window. This is false after Read Again.
    holds_samples: bool


@dataclass(frozen=True)
class AbandonedEdits:
    """The unsaved edits of a window that did not close normally."""

    path: Path
    settings: Settings
    saved: SavedFile | None
    known: Identities | None  # The data that identifies each sample named in `settings`.

    @property
    def name(self) -> str:
        return (self.saved.path if self.saved else Path(self.settings.source)).name

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def restore(self, images: Path | None, progress: Progress, **options: Any) -> OpenedAnalysis:
        """Apply the edits to the saved analysis if possible, or else to the source as it is now."""
        from engine.saved.migrations import migrate_recovered_reading

        located = replace(self.settings, source=str(images)) if images else self.settings
        settings, notes = migrate_recovered_reading(located, self.known, progress)
        opened = self._open(replace(settings, source=self.settings.source), images, progress, **options)
        return replace(opened, notes=tuple(dict.fromkeys((*notes, *opened.notes))))

    def _open(
        self, settings: Settings, images: Path | None, progress: Progress, **options: Any
    ) -> OpenedAnalysis:
        known, saved = self.known, self.saved
        if saved and saved.holds_samples:
            with suppress(InputError):
                opened = reopen(saved.path, settings, known, progress, images=images, **options)
                return replace(opened, stamp=opened.stamp if saved.stamp is None else saved.stamp)
        if is_saved_analysis(settings.source):
            analysis = open_source(settings.source, {}, progress, images=images).analysis
            settings = replace(settings, source=analysis.settings.source)
            known = compute_identities(analysis.dataset, analysis.settings, progress)
        elif images:
            settings = replace(settings, source=str(images))
        opened = resume(settings, known, progress, **options)
        return replace(opened, path=saved.path, stamp=saved.stamp) if saved else opened


def find_abandoned_edits() -> Iterator[AbandonedEdits]:
    """Yield the edits that crashed windows have left, the newest first."""
    for path in sorted(_folder().glob("*.json"), key=lambda path: -path.stat().st_mtime):
        lock = _lock(path)
        if lock.tryLock(0):
            lock.unlock()
            try:
                edits = _read(path)
            except OSError, ValueError, KeyError, TypeError, InputError:
                continue
            yield edits


def _read(path: Path) -> AbandonedEdits:
    from engine.saved.migrations import migrate_recovery_record

    record = json.loads(path.read_bytes())
    if record["format"] not in range(1, FORMAT + 1):
        raise ValueError("a later release's")
    record = migrate_recovery_record(record)
    source = record["source"]
    saved, known = record.get("saved"), record.get("samples")
    return AbandonedEdits(
        path,
        Settings.from_json(record["settings"] | {"source": source}),
        saved and SavedFile(Path(saved[0]), *saved[1:]),
        known and _decode_identities(known),
    )


def _decode_identities(record: dict[str, Any]) -> Identities:
    import msgspec

    try:
        form = msgspec.convert(record["form"], ReadParameters)
    except msgspec.ValidationError as error:
        raise ValueError(error) from error
    with np.load(io.BytesIO(base64.b64decode(record["arrays"]))) as arrays:
        classes = Column(tuple(record["classes"]), arrays["codes"]) if "codes" in arrays else None
        return Identities(
            record["name"],
            tuple(record["files"]),
            arrays["checksums"],
            classes,
            arrays.get("likenesses"),
            form,
        )


class Journal:
    """The recovery file of one window. Call its methods on the GUI thread; a worker writes the file."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._path = worker, _folder() / f"{uuid.uuid4().hex}.json"
        self._lock, self._writing = _lock(self._path), threading.Lock()
        self._samples: WeakKeyDictionary[Dataset, IO[bytes]] = WeakKeyDictionary()

    def keep(
        self,
        analysis: Analysis,
        settings: Settings,
        saved: SavedFile | None,
        done: Callable[[None], None],
        failed: Callable[[str | None], None],
    ) -> None:
        """Write `settings` to the recovery file.

        The settings may be newer than `analysis`, but both must use the same sample names.
        """
        if not self._lock.isLocked():
            # If the folder cannot be created, writing the file will fail and report the reason.
            QDir().mkpath(str(self._path.parent))
            self._lock.tryLock(0)
        work = partial(_write, self._path, self._writing, self._samples, analysis, settings, saved)
        self._worker.submit("recovery", work, done, failed, True)

    def clear(self) -> None:
        self._worker.drop("recovery")
        with self._writing:
            self._path.unlink(missing_ok=True)
        self._lock.unlock()


def _write(
    path: Path,
    writing: threading.Lock,
    samples: WeakKeyDictionary[Dataset, IO[bytes]],
    analysis: Analysis,
    settings: Settings,
    saved: SavedFile | None,
    progress: Progress,
) -> None:
    # This step cannot be cancelled. Otherwise each edit in a quick series would restart it, and the file
    # would never be written.
    if analysis.dataset not in samples:
        folder = str(path.parent)
        finalize(analysis.dataset, (spool := SpooledTemporaryFile(MAX_IN_MEMORY_BYTES, dir=folder)).close)  # noqa: SIM115
        try:
            for piece in _encode_identities(
                compute_identities(analysis.dataset, analysis.settings, silent), folder
            ):
                spool.write(piece)
        except OSError as error:
            raise make_write_error(path, error) from error
        samples[analysis.dataset] = spool
    fields = replace(settings, class_edits=(), only=(), exclude=()).as_json(stored=True)
    record: dict[str, Any] = {"format": FORMAT, "source": fields.pop("source")}
    record["saved"] = saved and (str(saved.path), saved.stamp, saved.holds_samples)
    record["settings"] = {name: value for name, value in fields.items() if name not in EDIT_KINDS}
    # The two closing braces are cut off, so that more keys can be appended to "settings".
    pieces = [json.dumps(record).encode()[:-2]]
    for name in EDIT_KINDS:
        pieces += _encode_member(name, getattr(settings, name), dict if name == "class_edits" else list)
    with writing:
        # This call raises Cancelled if a newer edit or a save has made this job unnecessary.
        progress("", 0, 0)
        with open_atomically(path) as file:
            file.writelines([*pieces, b'}, "samples": '])
            samples[analysis.dataset].seek(0)
            shutil.copyfileobj(samples[analysis.dataset], file)
            file.write(b"}")


def _encode_member(name: str, items: Sequence[Any], kind: type) -> Iterator[bytes]:
    """Yield the JSON text that adds one key and its value to an object, in small pieces.

    Encoding a million items in one call would hold the GIL and freeze the window.
    """
    opening, closing = list(json.dumps(kind()))
    yield f', "{name}": {opening}'.encode()
    for part in iter_blocks(len(items), 4_000):
        separator = "," if part.start else ""
        yield f"{separator}{json.dumps(kind(items[part]))[1:-1]}".encode()
    yield closing.encode()


def _encode_identities(known: Identities, folder: str) -> Iterator[bytes]:
    assert known.read_parameters is not None
    arrays: dict[str, Any] = {"checksums": known.checksums}
    if known.classes:
        arrays["codes"] = known.classes.codes
    if known.signatures is not None and known.signatures.nbytes <= MAX_SIGNATURE_BYTES:
        arrays["likenesses"] = known.signatures
    record = {
        "name": known.name,
        "classes": known.classes.names if known.classes else (),
        "form": asdict(known.read_parameters),
    }
    yield json.dumps(record).encode()[:-1]
    yield from _encode_member("files", known.files, list)
    yield b', "arrays": "'
    with SpooledTemporaryFile(MAX_IN_MEMORY_BYTES, dir=folder) as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for name, array in arrays.items():
                write_array(archive, name, array, "", silent)
        packed.seek(0)
        yield from map(base64.b64encode, iter(partial(packed.read, 3 << 16), b""))
    yield b'"}'
