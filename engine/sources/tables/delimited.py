"""Read the rows of a CSV or TSV file, and detect its encoding and delimiter."""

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

# Only these encodings are tried. With more of them, charset_normalizer mistakes a short Western European file
# for Polish or Chinese. Latin-1 can decode any bytes. So a file in an unlisted encoding still opens, and only
# its names are garbled.
NARROW_ENCODINGS = ["utf_8", "cp1252", "cp932", "cp949", "latin_1"]
# UTF-16 and UTF-32 put a zero byte in every digit, delimiter and line end. The encodings above never do.
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"]
HEAD_LINES = 200
HEAD_CHARACTERS = 300_000
MAX_LINE_CHARACTERS = 32_000_000
_DELIMITERS = ("\t", ";", ",", "|", " ")  # The delimiters, in order of preference.
_OTHER_DELIMITER = re.compile(r"[\t;|]|(?<![0-9]),|,(?![0-9])|,.*,.*,.*,")
_DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


class Row(NamedTuple):
    number: int  # The row number as a spreadsheet shows it, counted from 1.
    cells: list[str]


@dataclass(frozen=True)
class RawTable:
    """The rows of a delimited file or a worksheet, as cells of text."""

    name: str
    delimiter: str  # The delimiter is empty for a worksheet.
    rows: Iterator[Row]  # The rows that are not blank. They can be read only once.
    notes: tuple[str, ...] = ()
    # A function that tells whether the table has more rows than a limit, without parsing the cells.
    has_more_rows: Callable[[int], bool] = lambda most: False


@contextmanager
def open_delimited(path: Path, progress: Progress = silent, root: Path | None = None) -> Iterator[RawTable]:
    """Open a CSV or TSV file. If the file is a member of a ZIP, pass that ZIP as `root`."""
    name = escape_undecodable(path.name)
    with open_file_or_member(root, path) as raw:
        if (size := raw.seek(0, os.SEEK_END)) > limits.MAX_TEXT_BYTES:
            limit = limits.MAX_TEXT_BYTES // 10**9
            raise InputError(f"{name} is past the limit of {limit} GB for a table. Save it as .npy.")
        raw.seek(0)
        encoding = _detect_encoding(raw.read())
        notes: tuple[str, ...] = ()
        if not encoding.startswith("utf"):
            notes = (f"{name} was read as {encoding}. If names look wrong, save it as UTF-8.",)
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
    """Return UTF-8 if the bytes are valid UTF-8, or else the best match that charset_normalizer finds.

    Text in another encoding is practically never valid UTF-8 by chance.
    """
    import charset_normalizer

    candidates = WIDE_ENCODINGS if b"\0" in data else NARROW_ENCODINGS
    # Examine many chunks of 512 bytes, because most of a table is digits, which reveal no encoding.
    steps = min(len(data) // 512 + 1, 400)
    matches = charset_normalizer.from_bytes(
        data, steps, cp_isolation=candidates, threshold=inf, preemptive_behaviour=False
    )
    return (
        "utf_8" if any("utf_8" in match.could_be_from_charset for match in matches) else matches[0].encoding
    )


def _has_more_rows(path: Path, encoding: str, progress: Progress, limit: int) -> bool:
    """Return whether a file has over `limit` rows. Comments and repeats of the first row do not count."""
    if path.stat().st_size < 2 * limit:
        return False
    count, quoted, first = 0, False, None
    with path.open(encoding=encoding, errors="replace") as file:
        while count <= limit and (lines := file.readlines(1 << 18)):
            progress("Counting the rows", 0, 0)
            for line in lines:
                if '"' in line and line.count('"') % 2:
                    quoted = not quoted
                if not quoted and line != first and line[0] != "#" and line.strip(' \t\n,;|"\x1a'):
                    count, first = count + 1, first or line
    return count > limit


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
            # DOS ends a file with Ctrl+Z, and joining files leaves byte-order marks in the middle.
            yield line.strip("\x1a\ufeff")
    except UnicodeError as error:
        raise _make_not_text_error(name) from error


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _score_delimiter(head: list[str], delimiter: str) -> float:
    """Score a delimiter. It scores high if the rows have equal length and no cell holds another delimiter.

    A decimal comma does not count as a delimiter.
    """
    try:
        rows = [row for row in _split((line[:20_000] for line in head[:60]), delimiter) if any(row)]
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    cells = [cell for row in rows for cell in row[:20]]
    clean = sum(not _OTHER_DELIMITER.search(cell[:200]) for cell in cells) / len(cells)
    # Count all very wide rows as equally wide. They clearly use this delimiter, and their widths differ
    # because the code above truncated them.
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
            # The csv reader reached the end of the file while it was still waiting for a closing quote.
            if ended:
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
    """Normalise a column title for comparison: `Class Name` and `class_name` both become `classname`."""
    return re.sub(r"[\s_.\-]+", "", cell.casefold()).lstrip("#") or cell.strip()


def unescape_cell(cell: str) -> str:
    """Remove the leading apostrophe that stops a spreadsheet from treating a cell as a formula."""
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'")[:1] in tuple("=+-@\t\r") else cell
