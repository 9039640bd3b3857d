"""Read the members of a ZIP without extracting it. The ZIP is treated like a folder."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from engine.core.names import escape_undecodable
from engine.core.ordering import natural_order
from engine.errors import InputError
from engine.sources import limits
from engine.sources.ignore import SYSTEM_NAMES

ZIP_SIGNATURE = b"PK\3\4"
UTF8_FLAG = 0x800
UNICODE_PATH_FIELD = 0x7075  # The id of Info-ZIP's extra field for UTF-8 names. WinRAR writes it too.
# The possible encodings of file names. macOS and Linux use UTF-8 but do not set UTF8_FLAG. Windows uses its
# local code page. This list also handles three other encodings: cp850 covers the accented letters of cp437,
# cp932 covers Shift-JIS, and gb18030 covers GBK.
NAME_ENCODINGS = ("utf-8", "cp850", "cp932", "gb18030")
# This matches a word in a file name. It never splits a two-byte character, because both bytes of such a
# character are 0x40 or above.
_WORD = re.compile(rb"[\x40-\xff]+")
_is_reading = ContextVar("is_reading", default=False)


@lru_cache(1)
def is_zip(root: str) -> bool:
    """Return whether a source's root is a ZIP. A root is either a folder or a ZIP."""
    return Path(root).is_file()


@lru_cache(1)
def _open_archive(root: str) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """Open a ZIP and index its members by path.

    The result is cached, because reading a directory of 70,000 names takes far longer than reading a member.
    """
    archive = zipfile.ZipFile(root)
    files = archive.infolist()
    encoding = _detect_name_encoding([_stored_name(member) for member in files if not _declared_name(member)])
    names = (
        _declared_name(member) or _stored_name(member).decode(encoding, "surrogateescape") for member in files
    )
    # The second byte of a Japanese or Chinese character can be a backslash, so the names are decoded before
    # backslashes are replaced.
    paths = (name.partition("\0")[0].replace("\\", "/") for name in names)
    return archive, {
        "/".join(part for part in path.split("/") if part not in ("", ".", "..")): member
        for path, member in zip(paths, files, strict=True)
        if not path.endswith("/")
    }


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    """Return the bytes of a name that is not flagged as UTF-8. `zipfile` has decoded them as cp437."""
    return member.orig_filename.encode("cp437")


def _declared_name(member: zipfile.ZipInfo) -> str:
    """Return the member's name if its encoding is certain. Otherwise return an empty string."""
    if member.flag_bits & UTF8_FLAG or member.orig_filename.isascii():
        return member.orig_filename
    fields = member.extra
    while len(fields) >= 4:
        field_id, size = struct.unpack_from("<HH", fields)
        data, fields = fields[4 : 4 + size], fields[4 + size :]
        # The field holds its version, a checksum of the stored name, and the same name in UTF-8.
        if field_id == UNICODE_PATH_FIELD and data[:5] == struct.pack(
            "<BL", 1, zlib.crc32(_stored_name(member))
        ):
            return data[5:].decode("utf-8", "surrogateescape")
    return ""


def _detect_name_encoding(names: list[bytes]) -> str:
    """Detect the encoding of a ZIP's file names. One program wrote them all, so they share one encoding."""
    if not names:
        return "utf-8"
    import chardet

    # chardet expects ordinary text. So pass it each word only once, and leave out numbers and extensions.
    words = dict.fromkeys(word for name in names for word in _WORD.findall(name) if not word.isascii())
    detected = chardet.detect(
        b" ".join(words), include_encodings=NAME_ENCODINGS, no_match_encoding="cp850", compat_names=False
    )
    return detected["encoding"] or "cp850"


@contextmanager
def reading_members() -> Iterator[None]:
    """Keep the ZIP open during a `with` block. Such blocks may be nested.

    Always read members inside this block. Otherwise a member could come from an earlier version of the ZIP.
    """
    if _is_reading.get():
        yield
        return
    is_zip.cache_clear()
    _open_archive.cache_clear()
    token = _is_reading.set(True)
    try:
        yield
    finally:
        _is_reading.reset(token)
        _open_archive.cache_clear()


def list_members(root: Path) -> list[str]:
    """List the files of a ZIP in natural order, without hidden and system files, as `scan_folder` does."""
    archive, named = _open_archive(str(root))
    limits.check_samples(escape_undecodable(root.name), len(named))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError(f"{escape_undecodable(root.name)} is locked by a password. Unpack it first.")
    parts = ((name, name.lower().split("/")) for name in named if name)
    return natural_order(
        [name for name, path in parts if not any(p[0] == "." or p in SYSTEM_NAMES for p in path)]
    )


def read_member_bytes(root: str, name: str) -> bytes:
    archive, named = _open_archive(root)
    limits.check_unpacked(escape_undecodable(name), named[name].file_size)
    with archive.open(named[name]) as member:
        return member.read(named[name].file_size)


def open_file_or_member(root: Path | None, path: Path) -> BinaryIO:
    """Open a file for reading. If `root` is a ZIP, the file may be one of its members."""
    if root is None or root not in path.parents or not root.is_file():
        return path.open("rb")
    with reading_members():
        try:
            return io.BytesIO(read_member_bytes(str(root), path.relative_to(root).as_posix()))
        except (KeyError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(
                f"{escape_undecodable(path.name)} cannot be unpacked from {escape_undecodable(root.name)}."
            ) from error
