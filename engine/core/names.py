"""File names as text: their order, their spelling, and the way back to the file."""

import fnmatch
import os
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from engine.core.dataset import Dataset

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
_MEMBER_INDEX = re.compile(r"#[0-9]+$")


def normalize_unicode(text: str) -> str:
    """One spelling for `café`, which macOS stores decomposed."""
    return unicodedata.normalize("NFC", text)


def escape_undecodable(name: str) -> str:
    r"""A name that can be written anywhere: a byte that is not UTF-8 becomes `\xe9`."""
    if name.isascii():
        return name
    return name.encode("utf-8", sys.getfilesystemencodeerrors()).decode("utf-8", "backslashreplace")


def without_index(name: str) -> str:
    """`stack.tif` for `stack.tif#3`."""
    return _MEMBER_INDEX.sub("", name) if "#" in name else name


def find_sample_file(dataset: Dataset, name: str) -> Path | None:
    """The file that holds the sample `name`; None for a bundled example or a file that is gone."""
    if dataset.root is not None:
        for text in (name, without_index(name)):
            raw = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), text.encode())
            for path in (dataset.root / text, dataset.root / os.fsdecode(raw)):
                if path.is_file():
                    return path
    return None


def match_names(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Those that a pattern spells out, or fits as a glob: the whole path, its end or one of its folders."""
    if not patterns:
        return []
    exact = {
        normalize_unicode(pattern.replace("\\", "/")).strip("/").removeprefix("./") for pattern in patterns
    } | {*patterns}
    globs = [fnmatch.translate(glob.replace("**/", "*")) for glob in exact if re.search(r"[*?[]", glob)]
    fits = re.compile("|".join(globs) or "(?!)", re.IGNORECASE).match

    def stretches(name: str) -> Iterator[str]:
        parts = normalize_unicode(escape_undecodable(name)).split("/")
        return (
            "/".join(parts[start:stop])
            for start in range(len(parts))
            for stop in range(start + 1, len(parts) + 1)
        )

    return [name for name in names if any(text in exact or fits(text) for text in stretches(name))]


def find_title(name: str, titles: Collection[str]) -> str:
    """The column that a user means: the one spelt so, or else the only one that differs just in case."""
    alike = [name] if name in titles else [title for title in titles if title.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else ""
