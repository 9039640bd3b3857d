"""The ZIP archive of a saved analysis. Nothing in it is believed before it has been checked."""

import contextlib
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from engine.core.archives import BLOCK_BYTES
from engine.core.dataset import Array
from engine.core.memory import allocate
from engine.core.names import printable
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.saved import schema
from engine.settings import SAVED_MANIFEST

VERSION = 3
STAGE = "Opening the saved analysis"
DEFLATED_TEXT = 16 << 20  # bytes; a longer manifest is stored as it is
# Unpacked, a file is at most this many bytes plus this many times its size.
ALLOWANCE, EXPANSION = 256 << 20, 200


class Damaged(Exception):
    """A saved file fails a check. The message says which."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise Damaged(f"{what} is not valid")


def stamp_of(path: Path) -> int | None:
    """A number that changes with a saved file's content, whatever the clocks say. None without a file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return stamp_in(archive)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        return -1


def stamp_in(archive: zipfile.ZipFile) -> int:
    return zlib.crc32(repr([(member.filename, member.CRC) for member in archive.infolist()]).encode())


class Container:
    def __init__(self, archive: zipfile.ZipFile, size: int, progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        members = archive.infolist()
        self._done, self._total = 0, sum(member.file_size for member in members)
        plain = all(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members)
        require(plain, "its compression")
        text = self._member(SAVED_MANIFEST)
        if text.file_size > max(DEFLATED_TEXT, size):
            raise Damaged("it unpacks to far more than an analysis does")
        with archive.open(text) as file:
            self._fields = json.loads(file.read(text.file_size + 1))
        self.stamp, self.version = stamp_in(archive), msgspec.convert(self._fields, schema.Preamble).version
        if self.version <= VERSION and self._total > ALLOWANCE + EXPANSION * size:
            raise Damaged("it unpacks to far more than an analysis does")

    def manifest(self) -> schema.Manifest:
        return msgspec.convert(self._fields, schema.Manifest)

    def _member(self, name: str) -> zipfile.ZipInfo:
        try:
            return self._archive.getinfo(name)
        except KeyError:
            raise Damaged(f"it has no {name}") from None

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    def array(self, name: str, dtype: str | tuple[str, ...] | None, *shape: int | range) -> Array:
        """Of such a type (None for any kind of pixel), with each side as long as told or within a range."""
        member = self._member(f"{name}.npy")
        with self._archive.open(member) as file:
            require(np.lib.format.read_magic(file) == (1, 0), name)
            sides, by_columns, stored = np.lib.format.read_array_header_1_0(file)
            allowed = [range(side, side + 1) if isinstance(side, int) else side for side in shape]
            fits = len(sides) == len(shape) and all(map(range.__contains__, allowed, sides))
            require(fits and not by_columns, f"the shape of {name}")
            require(
                stored in (dtype if isinstance(dtype, tuple) else (dtype,))
                if dtype
                else stored.kind in "iuf" and stored.itemsize <= 8,
                f"the type of {name}",
            )
            require(
                math.prod(sides) * stored.itemsize == member.file_size - file.tell(), f"the size of {name}"
            )
            array = allocate(sides, stored.newbyteorder("="))
            flat = array.reshape(-1)
            for part in blocks(len(flat), BLOCK_BYTES // stored.itemsize):
                self._progress(STAGE, self._done, self._total)
                flat[part] = np.frombuffer(file.read(flat[part].nbytes), stored, len(flat[part]))
                self._done += flat[part].nbytes
                require(
                    stored.kind != "f" or float(np.abs(flat[part]).max()) < schema.LARGEST,
                    f"a number in {name}",
                )
        return array

    def indices(self, name: str, count: int | range, low: int, end: int) -> Array:
        indices = self.array(name, "<i4", count)
        require(low <= indices.min() and indices.max() < end, f"an index in {name}")
        return indices


@contextlib.contextmanager
def opened(path: Path, progress: Progress) -> Iterator[Container]:
    """Whatever is wrong with the file, in the block too, comes out as an `InputError`."""
    shown = printable(str(path))
    if not path.exists():
        raise InputError(f"{shown} does not exist. Check the path.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{shown} cannot be read ({error.strerror}). Check its permissions.") from error
    # What zipfile, json and NumPy's header parser raise for broken bytes.
    broken = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)
    try:
        with file, zipfile.ZipFile(file) as archive:
            container = Container(archive, path.stat().st_size, progress)
            if container.version > VERSION:
                raise InputError(
                    f"{shown} was saved by a newer version of EigenLens (format {container.version}; "
                    f"this one reads {VERSION}). Update EigenLens to open it."
                )
            yield container
    except (Damaged, msgspec.ValidationError, *broken, tokenize.TokenError, SyntaxError, TypeError) as error:
        cause = (
            printable(str(error))
            if isinstance(error, Damaged | msgspec.ValidationError)
            else "it cannot be unpacked"
        )
        raise InputError(
            f"{shown} is damaged, or is no saved analysis: {cause}.\n"
            "Open another copy, or analyse the images again."
        ) from error
