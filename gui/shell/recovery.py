"""A copy on disk of the edits that are not saved yet, to offer back after a crash."""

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
MAX_IN_MEMORY_BYTES = 4 << 20  # bytes; a longer record of the samples waits on disk for the next edit
MAX_SIGNATURE_BYTES = 16 << 20  # a larger table's rows are known again only if they are unchanged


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
class SavedFile:
    """The saved analysis that the edits were made to."""

    path: Path
    stamp: int | None
    holds_samples: bool  # as they were read for the window; not after Read Again


@dataclass(frozen=True)
class AbandonedEdits:
    """The edits of a window that never closed."""

    path: Path
    settings: Settings
    saved: SavedFile | None
    known: Identities | None  # the samples that the settings name

    @property
    def name(self) -> str:
        return (self.saved.path if self.saved else Path(self.settings.source)).name

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def restore(self, images: Path | None, progress: Progress, **options: Any) -> OpenedAnalysis:
        """On the saved analysis if that can serve, or else on the source as it is now."""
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
    """The edits that crashed windows have left, the newest first."""
    for path in sorted(_folder().glob("*.json"), key=lambda path: -path.stat().st_mtime):
        lock = _lock(path)
        if lock.tryLock(0):
            lock.unlock()
            try:
                lost = _read(path)
            except OSError, ValueError, KeyError, TypeError, InputError:
                continue
            yield lost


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
    """This window's copy. For the GUI thread; the writing is done on the worker."""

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
        """`settings` may be ahead of the analysis, whose samples they name."""
        if not self._lock.isLocked():
            QDir().mkpath(str(self._path.parent))  # if this fails, so does the writing, which says why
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
    if analysis.dataset not in samples:  # not to be cancelled: a run of quick edits would never be kept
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
    pieces = [json.dumps(record).encode()[:-2]]
    for name in EDIT_KINDS:
        pieces += _encode_member(name, getattr(settings, name), dict if name == "class_edits" else list)
    with writing:
        progress("", 0, 0)  # stops here if a newer copy, or a save, has overtaken this one
        with open_atomically(path) as file:
            file.writelines([*pieces, b'}, "samples": '])
            samples[analysis.dataset].seek(0)
            shutil.copyfileobj(samples[analysis.dataset], file)
            file.write(b"}")


def _encode_member(name: str, items: Sequence[Any], kind: type) -> Iterator[bytes]:
    """A further member of a JSON object, in pieces: one call for a million would hold the GIL for frames."""
    opening, closing = list(json.dumps(kind()))
    yield f', "{name}": {opening}'.encode()
    for part in iter_blocks(len(items), 4_000):
        yield f"{',' * bool(part.start)}{json.dumps(kind(items[part]))[1:-1]}".encode()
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
