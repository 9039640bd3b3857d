"""The members of a ZIP, read in place. The ZIP stands where a folder would."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from engine.core.names import printable
from engine.core.ordering import natural_order
from engine.errors import InputError
from engine.sources import limits
from engine.sources.clutter import SYSTEM_NAMES

ZIP = b"PK\3\4"


@lru_cache(1)
def is_zip(root: str) -> bool:
    return Path(root).is_file()


@lru_cache(1)
def _opened(root: str) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """Kept, as a directory of 70,000 names takes far longer to read than a member."""
    archive = zipfile.ZipFile(root)
    return archive, {_name(member): member for member in archive.infolist() if not member.is_dir()}


def _name(member: zipfile.ZipInfo) -> str:
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & 0x800:  # macOS and Linux write UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))


@contextmanager
def reading_members() -> Iterator[None]:
    """Members are read within this, so that none is from an earlier state of the file."""
    is_zip.cache_clear()
    _opened.cache_clear()
    try:
        yield
    finally:
        _opened.cache_clear()


def members(root: Path) -> list[str]:
    """As `scan` lists a folder."""
    archive, named = _opened(str(root))
    limits.check_samples(printable(root.name), len(named))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError(f"{printable(root.name)} is locked by a password. Unpack it first.")
    parts = ((name, name.lower().split("/")) for name in named if name)
    return natural_order(
        [name for name, path in parts if not any(p[0] == "." or p in SYSTEM_NAMES for p in path)]
    )


def member_bytes(root: str, name: str) -> bytes:
    archive, named = _opened(root)
    limits.check_unpacked(printable(name), named[name].file_size)
    with archive.open(named[name]) as member:
        return member.read(named[name].file_size)


def open_under(root: Path | None, path: Path) -> BinaryIO:
    """A file, which may be a member of `root`."""
    if root is None or root not in path.parents or not root.is_file():
        return path.open("rb")
    with reading_members():
        try:
            return io.BytesIO(member_bytes(str(root), path.relative_to(root).as_posix()))
        except (KeyError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(
                f"{printable(path.name)} cannot be unpacked from {printable(root.name)}."
            ) from error
