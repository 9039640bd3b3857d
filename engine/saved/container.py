"""Read the ZIP archive of a saved analysis. The file is untrusted, so everything in it is checked."""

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
from engine.core.names import escape_undecodable
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.saved import schema
from engine.settings import SAVED_MANIFEST

FORMAT_VERSION = 3
STAGE = "Opening the saved analysis"
MAX_DEFLATED_MANIFEST_BYTES = 16 << 20  # A manifest above this size is not compressed.
# These two limits guard against ZIP bombs. A file's unpacked size may be at most UNPACKED_ALLOWANCE_BYTES +
# MAX_EXPANSION_RATIO * its packed size.
UNPACKED_ALLOWANCE_BYTES = 256 << 20
MAX_EXPANSION_RATIO = 200


class DamagedFileError(Exception):
    """A saved file failed a check. The message says which check."""


def require(condition: object, what: str) -> None:
    """Raise DamagedFileError unless the condition holds.

    The argument `what` names the part of the file that is checked.
    """
    if not condition:
        raise DamagedFileError(f"{what} is not valid")


def read_stamp(path: Path) -> int | None:
    """Return a saved file's stamp, which is a checksum that changes whenever the content does.

    Unlike a modification time, it does not depend on any clock. A missing file gives None, and an unreadable
    file gives -1.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return compute_stamp(archive)
    except FileNotFoundError:
        return None
    except OSError, ValueError, RuntimeError, zipfile.BadZipFile:
        return -1


def compute_stamp(archive: zipfile.ZipFile) -> int:
    return zlib.crc32(repr([(member.filename, member.CRC) for member in archive.infolist()]).encode())


class Container:
    """The open ZIP file of a saved analysis. It reads the manifest, and reads and checks the arrays."""

    def __init__(self, archive: zipfile.ZipFile, size: int, progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        members = archive.infolist()
        self._done = 0
        self._total = sum(member.file_size for member in members)
        is_supported = all(
            member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members
        )
        require(is_supported, "its compression")
        manifest = self._member(SAVED_MANIFEST)
        if manifest.file_size > max(MAX_DEFLATED_MANIFEST_BYTES, size):
            raise DamagedFileError("it unpacks to far more than an analysis does")
        with archive.open(manifest) as file:
            self._fields = json.loads(file.read(manifest.file_size + 1))
        self.stamp = compute_stamp(archive)
        self.version = msgspec.convert(self._fields, schema.Preamble).version
        if (
            self.version <= FORMAT_VERSION
            and self._total > UNPACKED_ALLOWANCE_BYTES + MAX_EXPANSION_RATIO * size
        ):
            raise DamagedFileError("it unpacks to far more than an analysis does")

    def manifest(self) -> schema.Manifest:
        return msgspec.convert(self._fields, schema.Manifest)

    def _member(self, name: str) -> zipfile.ZipInfo:
        try:
            return self._archive.getinfo(name)
        except KeyError:
            raise DamagedFileError(f"it has no {name}") from None

    def has(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    def array(self, name: str, dtype: str | tuple[str, ...] | None, *shape: int | range) -> Array:
        """Read an array, and check its dtype and shape.

        `dtype` is one type, several allowed types, or None for any pixel type. Each dimension of `shape` is
        an exact length or a range of allowed lengths.
        """
        member = self._member(f"{name}.npy")
        with self._archive.open(member) as file:
            require(np.lib.format.read_magic(file) == (1, 0), name)
            stored_shape, fortran_order, stored_dtype = np.lib.format.read_array_header_1_0(file)
            allowed = [range(side, side + 1) if isinstance(side, int) else side for side in shape]
            fits = len(stored_shape) == len(shape) and all(
                map(range.__contains__, allowed, stored_shape, strict=False)
            )
            require(fits and not fortran_order, f"the shape of {name}")
            if dtype:
                is_allowed = stored_dtype in (dtype if isinstance(dtype, tuple) else (dtype,))
            else:
                is_allowed = stored_dtype.kind in "iuf" and stored_dtype.itemsize <= 8
            require(is_allowed, f"the type of {name}")
            require(
                math.prod(stored_shape) * stored_dtype.itemsize == member.file_size - file.tell(),
                f"the size of {name}",
            )
            array = allocate(stored_shape, stored_dtype.newbyteorder("="))
            flat = array.reshape(-1)
            for part in iter_blocks(len(flat), BLOCK_BYTES // stored_dtype.itemsize):
                self._progress(STAGE, self._done, self._total)
                flat[part] = np.frombuffer(file.read(flat[part].nbytes), stored_dtype, len(flat[part]))
                self._done += flat[part].nbytes
                require(
                    stored_dtype.kind != "f" or float(np.abs(flat[part]).max()) < schema.MAX_MAGNITUDE,
                    f"a number in {name}",
                )
        return array

    def indices(self, name: str, count: int | range, low: int, end: int) -> Array:
        """Read an array of `count` integers, and check that each is at least `low` and less than `end`."""
        indices = self.array(name, "<i4", count)
        require(low <= indices.min() and indices.max() < end, f"an index in {name}")
        return indices


@contextlib.contextmanager
def open_container(path: Path, progress: Progress) -> Iterator[Container]:
    """Open a saved analysis. Any fault of the file raises InputError, even inside the `with` block."""
    shown = escape_undecodable(str(path))
    if not path.exists():
        raise InputError(f"{shown} does not exist. Check the path.")
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{shown} cannot be read ({error.strerror}). Check its permissions.") from error
    # zipfile, json and NumPy's header parser raise these exceptions for corrupt data.
    broken = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)
    try:
        with file, zipfile.ZipFile(file) as archive:
            container = Container(archive, path.stat().st_size, progress)
            if container.version > FORMAT_VERSION:
                raise InputError(
                    f"{shown} was saved by a newer version of EigenLens (format {container.version}; "
                    f"this one reads {FORMAT_VERSION}). Update EigenLens to open it."
                )
            yield container
    except (
        DamagedFileError,
        msgspec.ValidationError,
        *broken,
        tokenize.TokenError,
        SyntaxError,
        TypeError,
    ) as error:
        cause = (
            escape_undecodable(str(error))
            if isinstance(error, DamagedFileError | msgspec.ValidationError)
            else "it cannot be unpacked"
        )
        raise InputError(
            f"{shown} is damaged, or is no saved analysis: {cause}.\n"
            "Open another copy, or analyse the images again."
        ) from error
