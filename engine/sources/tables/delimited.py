"""The rows of a CSV or TSV file, however it was saved."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import NamedTuple, TextIO

from engine.core.names import escape_undecodable
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.sources import limits
from engine.sources.zip_files import open_file_or_member

# Left to choose among all encodings, the library takes a short Western file for Polish or Chinese.
# Latin-1 holds any bytes, so that an encoding which is not listed garbles only names.
NARROW_ENCODINGS = ["utf_8", "cp1252", "cp932", "cp949", "latin_1"]
# These write each digit, delimiter and line end with a zero byte. Text in a narrow encoding has none.
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"]
HEAD_LINES = 200
HEAD_CHARACTERS = 300_000
MAX_LINE_CHARACTERS = 32_000_000  # characters
_DELIMITERS = ("\t", ";", ",", "|", " ")  # in order of preference
_OTHER_DELIMITER = re.compile(r"[\t;|]|(?<![0-9]),|,(?![0-9])|,.*,.*,.*,")
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it, from 1
    cells: list[str]


@dataclass(frozen=True)
class RawTable:
    name: str
    delimiter: str  # empty for a worksheet
    rows: Iterator[Row]  # without the blank ones; read once
    notes: tuple[str, ...] = ()
    has_more_rows: Callable[[int], bool] = lambda most: False  # tells without reading the cells


@contextmanager
def open_delimited(path: Path, progress: Progress = silent, root: Path | None = None) -> Iterator[RawTable]:
    """`root` is the ZIP, if the file is a member of one."""
    name = escape_undecodable(path.name)
    with open_file_or_member(root, path) as raw:
        if (size := raw.seek(0, os.SEEK_END)) > limits.MAX_TEXT_BYTES:
            limit = limits.MAX_TEXT_BYTES // 10**9
            raise InputError(f"{name} is past the limit of {limit} GB for a table. Save it as .npy.")
        raw.seek(0)
        encoding = _detect_encoding(raw.read())
        legacy = not encoding.startswith("utf")
        notes = (f"{name} was read as {encoding}. If names look wrong, save it as UTF-8.",) * legacy
        raw.seek(0)
        with io.TextIOWrapper(raw, encoding, "replace", newline="") as file:
            lines = _read_lines(file, name, size, progress)
            head: list[str] = []
            room = HEAD_CHARACTERS
            for line in lines:
                head.append(line)
                room -= max(len(line), HEAD_CHARACTERS // HEAD_LINES) if line.strip() else 1
                if room <= 0 and len(head) > 3:
                    break
            if head and (declared := _DECLARED_DELIMITER.fullmatch(head[0])) and declared[1] in _DELIMITERS:
                delimiter, head[0] = declared[1], "\n"
            else:
                delimiter = max(_DELIMITERS, key=lambda delimiter: _score_delimiter(head, delimiter))
            counter = partial(_has_more_rows, path, encoding, progress)
            yield RawTable(name, delimiter, _read_rows(chain(head, lines), delimiter, name), notes, counter)


def _detect_encoding(data: bytes) -> str:
    """The library lists every encoding that can hold the bytes, best first. Text is never UTF-8 by chance."""
    import charset_normalizer

    candidates = WIDE_ENCODINGS if b"\0" in data else NARROW_ENCODINGS
    steps = min(len(data) // 512 + 1, 400)  # of 512 bytes, that are judged: a table is mostly digits
    matches = charset_normalizer.from_bytes(
        data, steps, cp_isolation=candidates, threshold=inf, preemptive_behaviour=False
    )
    return "utf_8" if any("utf_8" in one.could_be_from_charset for one in matches) else matches[0].encoding


def _has_more_rows(path: Path, encoding: str, progress: Progress, most: int) -> bool:
    """Comments and repeats of the first row do not count."""
    if path.stat().st_size < 2 * most:
        return False
    count, quoted, first = 0, False, None
    with path.open(encoding=encoding, errors="replace") as file:
        while count <= most and (lines := file.readlines(1 << 18)):
            progress("Counting the rows", 0, 0)
            for line in lines:
                if '"' in line and line.count('"') % 2:
                    quoted = not quoted
                if not quoted and line != first and line[0] != "#" and line.strip(' \t\n,;|"\x1a'):
                    count, first = count + 1, first or line
    return count > most


def _make_not_text_error(name: str) -> InputError:
    return InputError(f"{name} is not text in an encoding that can be read. Save it as CSV in UTF-8.")


def _read_lines(file: TextIO, name: str, size: int, progress: Progress) -> Iterator[str]:
    done = reported = 0
    try:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if "\0" in line:
                raise _make_not_text_error(name)
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(f"{name} has a line past the limit of {MAX_LINE_CHARACTERS:,} characters.")
            done += len(line)
            if done - reported > 100_000:
                progress("Reading the table", done // 1000, size // 1000)
                reported = done
            # DOS ends a file with Ctrl+Z, and files that were joined keep their byte-order marks.
            yield line.strip("\x1a\ufeff")
    except UnicodeError as error:
        raise _make_not_text_error(name) from error


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _score_delimiter(head: list[str], delimiter: str) -> float:
    """High when the rows are equally long and their cells hold no other delimiter but a decimal comma."""
    try:
        rows = [row for row in _split((line[:20_000] for line in head[:60]), delimiter) if any(row)]
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    cells = [cell for row in rows for cell in row[:20]]
    clean = sum(not _OTHER_DELIMITER.search(cell[:200]) for cell in cells) / len(cells)
    # Lines that were cut above differ in length, but plainly have this delimiter.
    even = sum(count for width, count in widths.items() if width > 500) or max(widths.values())
    return even / len(rows) * (0.5 + clean) * (0.3 if delimiter == " " else 1)


def _read_rows(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Row]:
    number = count = 0
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    try:
        for number, cells in enumerate(_split(watched(), delimiter), 1):
            if ended:  # the reader gave up waiting for a closing quote, and the later rows are in one cell
                raise InputError(f"{name}: row {number} opens a quotation mark that is never closed.")
            if any(map(str.strip, cells)):
                count += 1
                if count > limits.MAX_SAMPLES + HEAD_LINES:
                    limits.check_samples(name, count)
                limits.check_columns(name, len(cells))
                yield Row(number, cells)
    except csv.Error as error:
        raise InputError(
            f"{name}: row {number + 1} cannot be read ({error}). Check its quotation marks."
        ) from error


def normalize_title(cell: str) -> str:
    """A column's name for comparing: `Class Name` and `class_name` are `classname`."""
    return re.sub(r"[\s_.\-]+", "", cell.casefold()).lstrip("#") or cell.strip()


def unescape_cell(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'")[:1] in tuple("=+-@\t\r") else cell
