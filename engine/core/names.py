"""Normalise and match the names of samples and columns, and find the file that a name refers to."""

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
    """Return the composed (NFC) form, so that `café` has one spelling. macOS stores it decomposed."""
    return unicodedata.normalize("NFC", text)


def escape_undecodable(name: str) -> str:
    r"""Replace each byte that is not valid UTF-8 with an escape such as `\xe9`, so the name is printable."""
    if name.isascii():
        return name
    return name.encode("utf-8", sys.getfilesystemencodeerrors()).decode("utf-8", "backslashreplace")


def without_index(name: str) -> str:
    """Remove the index from a sample's name, so that `stack.tif#3` becomes `stack.tif`."""
    return _MEMBER_INDEX.sub("", name) if "#" in name else name


def find_sample_file(dataset: Dataset, name: str) -> Path | None:
    """Return the file that holds the sample `name`, or None for a bundled example or a missing file."""
    if dataset.root is not None:
        for text in (name, without_index(name)):
            raw = _ESCAPED_BYTE.sub(lambda match: bytes([int(match[1], 16)]), text.encode())
            for path in (dataset.root / text, dataset.root / os.fsdecode(raw)):
                if path.is_file():
                    return path
    return None


def match_names(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Return the names that match one of the patterns, either exactly or as a glob.

    A pattern may match a whole path or any consecutive parts of it, such as one folder or the file name.
    """
    if not patterns:
        return []
    exact = {
        normalize_unicode(pattern.replace("\\", "/")).strip("/").removeprefix("./") for pattern in patterns
    }
    exact.update(patterns)
    globs = [fnmatch.translate(glob.replace("**/", "*")) for glob in exact if re.search(r"[*?[]", glob)]
    matches_glob = re.compile("|".join(globs) or "(?!)", re.IGNORECASE).match

    def iter_subpaths(name: str) -> Iterator[str]:
        parts = normalize_unicode(escape_undecodable(name)).split("/")
        return (
            "/".join(parts[start:stop])
            for start in range(len(parts))
            for stop in range(start + 1, len(parts) + 1)
        )

    return [
        name for name in names if any(text in exact or matches_glob(text) for text in iter_subpaths(name))
    ]


def find_title(name: str, titles: Collection[str]) -> str:
    """Return the title that matches `name`, or an empty text if there is none.

    An exact match is preferred. Otherwise upper and lower case are ignored, and exactly one title must match.
    """
    matches = [name] if name in titles else [title for title in titles if title.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else ""
