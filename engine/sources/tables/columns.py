"""Tell from a table's first rows where its data start and what each column is."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from engine.core.names import composed, counted, listed
from engine.errors import InputError
from engine.sources.arrays import default_columns
from engine.sources.tables.delimited import Row, Sheet, plain_name, unescaped
from engine.sources.tables.numerals import decimal_marks, is_missing, is_number

CLASS_NAMES = ("label", "class", "target", "species", "labels", "classes", "classname", "classlabel")
_ID_NAME = re.compile(
    r"(?i:id|idx|index|no\.?|nr\.?|#|n°|№|(?:row|sample)[-_. ]?(?:no\.?|nr|num|number|names?|id|index)"
    r"|row|番号|\.\.\.1|unnamed: ?0(?:\.[0-9])?|.*[-_. ]id|id[-_. ].*)|.*[a-z]I[dD]"
)
_PLAIN_NUMBER = re.compile(r"[0-9]{1,8}(?:\.[0-9]{1,6})?")
_PIXEL_NAME = re.compile(r"(?:pixel|pix|px)[-_. ]?[0-9]+(?:[-_.x][0-9]+)?|x?[0-9]+x[0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]  # unique
    header: list[str] | None  # as written
    start: int  # the first row of data, among the rows that were looked at
    features: list[int]
    texts: list[int]  # neither feature, class nor id
    label: int | None
    ids: list[int]
    marks: list[str]  # each feature's decimal mark, or "" if nothing tells
    notes: tuple[str, ...]


def filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def pixel_columns(names: list[str]) -> list[int]:
    """The columns named as pixels, if their count is a square."""
    named = [at for at, name in enumerate(names) if _PIXEL_NAME.fullmatch(name)]
    return named if len(named) > 1 and math.isqrt(len(named)) ** 2 == len(named) else []


def find_columns(sheet: Sheet, head: list[Row]) -> Columns:
    if not head:
        raise InputError(f"{sheet.name} is empty. A table needs at least two rows of numbers.")
    rows = [[cell.strip() for cell in row.cells[: filled_width(row.cells)]] for row in head]
    # The later rows say what the columns hold, as the first may be a title and a header.
    later = rows[len(rows) // 2 :]
    width = max(Counter(map(len, later)).items(), key=lambda item: item[::-1])[0]
    numeric = [at for at in range(width) if _holds_numbers([row[at] for row in later if at < len(row)])]
    if not numeric:
        raise InputError(
            f"{sheet.name} has no columns of numbers. A table has a sample a row and a feature a column."
        )
    header_at, start = _find_header(rows, numeric, width)
    header = None if header_at is None else rows[header_at]
    if header:
        header[0] = re.sub(r"^#\s+", "", header[0]) or header[0]  # as numpy.savetxt writes it
        if _lacks_row_names(header, rows[start:], numeric, sheet.delimiter):
            header = ["", *header]
        width = len(header)
    else:
        width = max(width, len(rows[start]))
    body = [row[:width] + [""] * (width - len(row)) for row in rows[start:]]
    cells = [[row[at] for row in body] for at in range(width)]
    given = [composed(unescaped(name)) for name in header or [""] * width]

    plain = [plain_name(name) for name in given]
    label = next((plain.index(name) for name in CLASS_NAMES if name in plain), None)
    ids = [at for at in range(width) if at != label and _ID_NAME.fullmatch(given[at])]
    used = [at for at in range(width) if given[at] or any(cells[at])]
    if used and not given[used[0]] and _names_rows(cells[used[0]], given, len(used)):
        ids.append(used[0])
    used = [at for at in used if at != label and at not in ids]
    features = [at for at in used if _holds_numbers(cells[at]) or all(map(is_missing, cells[at]))]
    texts = sorted(set(used) - set(features))
    # Whatever its name, a leading 1, 2, 3... only numbers the rows, unless it is one of just two features.
    if len(features) > 2 and features[0] == used[0] and len(body) > 4 and counts_rows(cells[features[0]]):
        ids.append(features.pop(0))
    if not features:
        raise InputError(f"{sheet.name} has no columns of numbers besides its class and id. Add features.")

    names = _unique(given)
    above = start if header_at is None else header_at
    notes = [f"Left out as a title: {counted(above, 'row')} above the table."] if above else []
    if header is None:
        notes.append(f"No header was found, so row {head[start].number} is the first sample.")
    elif all(is_number(given[at]) for at in features):
        notes.append(f"Row {head[start - 1].number} was read as the header, although it holds numbers.")
    if ids:
        notes.append(f"Left out as row names or numbers: {listed([names[at] for at in ids])}.")
    marks = _marks([cells[at] for at in features], sheet.delimiter)
    return Columns(names, header, start, features, texts, label, ids, marks, tuple(notes))


def _holds_numbers(cells: list[str]) -> bool:
    """A third is enough: better to name a bad cell than to drop a feature as text."""
    votes = Counter(is_number(cell) for cell in cells if not is_missing(cell))
    return 2 * votes[True] >= max(1, votes[False])


def _find_header(rows: list[list[str]], numeric: list[int], width: int) -> tuple[int | None, int]:
    """The header's index, if there is one, and that of the first row of data."""
    filled = [sum(map(bool, row)) for row in rows]
    doubtful = []  # `Year,2024` above a header, or data with a gap
    for start, row in enumerate(rows):
        numbers = sum(at < len(row) and is_number(row[at]) for at in numeric)
        if 2 * numbers >= len(numeric) and 2 * filled[start] > max(filled):
            if _is_numbered_header(row, rows[start + 1 :], numeric):
                return start, start + 1
            if numbers == len(numeric) or filled[start] >= max(filled):
                break
            doubtful.append(start)
    above = [at for at in range(start) if at not in doubtful]
    fullest = max(above, key=lambda at: (filled[at], rows[at][0][:1] != "#"), default=None)
    # A title is one cell or a few; a header leaves at most the row names without a name.
    if fullest is None or filled[fullest] < max(min(2, width - 1), len(numeric) - 1):
        return None, min([*doubtful, start])
    return fullest, fullest + 1


def _is_numbered_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row of numbers names the columns: years, wavelengths, or the 0, 1, 2 that pandas writes."""
    if not below:
        return False
    for at, cell in enumerate(row):
        named = plain_name(cell) in (*CLASS_NAMES, "name", "sample", "id", "sampleid", "index")
        if named and not any(other[at : at + 1] == [cell] for other in below):
            return True
    cells = row[1:] if not row[0] or 0 not in numeric else row
    if len(cells) < 2 or not all(_PLAIN_NUMBER.fullmatch(cell) for cell in cells):
        return False
    first, steps = float(cells[0]), {round(float(b) - float(a), 6) for a, b in pairwise(cells)}
    if len(steps) > 1 or min(steps) <= 0:
        return False
    if not row[0] or len(cells) > 7 or (steps == {1} and 1800 < first < 2200 and 0 not in numeric):
        return True
    # A few evenly spaced whole numbers can be data, but hardly above rows of fractions.
    whole = all(
        cell.isdigit() for other in below for cell in other[len(row) - len(cells) :] if is_number(cell)
    )
    return (
        all(map(str.isdigit, cells))
        and not whole
        and ((first, steps) == (0, {1}) or (len(cells) > 2 and first >= 100))
    )


def _lacks_row_names(header: list[str], body: list[list[str]], numeric: list[int], delimiter: str) -> bool:
    """R's write.table gives the row names no cell in the header."""
    firsts = [row[0] for row in body]
    # Between commas, one number too many may as well be the two halves of a decimal comma.
    could_name = 0 not in numeric or (delimiter != "," and all(map(str.isdigit, firsts)))
    return all(len(row) == len(header) + 1 for row in body) and (
        counts_rows(firsts) or (could_name and len(set(firsts)) == len(body))
    )


def counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(first + at) for at in range(len(cells))] for first in (0, 1))


def _names_rows(cells: list[str], names: list[str], columns: int) -> bool:
    """Whether a first column without a name only identifies the rows."""
    if any(names):
        return len(set(cells)) == len(cells) or all(cell.isdigit() for cell in cells)
    return columns > 2 and len(cells) > 3 and counts_rows(cells)


def _unique(given: list[str]) -> tuple[str, ...]:
    names, seen = [], Counter[str]()
    for name, default in zip(given, default_columns(len(given)), strict=True):
        name = name or default
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(names)


def _marks(columns: list[list[str]], delimiter: str) -> list[str]:
    """Each column's own evidence, else the table's, else the comma that makes semicolons necessary."""
    proven = [decimal_marks(cells) for cells in columns]
    anywhere = set[str]().union(*proven)
    commas = any("," in cell for cells in columns for cell in cells)
    usual = anywhere if len(anywhere) == 1 else {","} if delimiter == ";" and commas else {""}
    return [min(marks if len(marks) == 1 else usual) for marks in proven]
