"""Tell from a table's first rows where its data start and what each column is."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from engine.core.names import normalize_unicode
from engine.core.phrases import format_count, format_list
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import default_column_names
from engine.sources.tables.delimited import RawTable, Row, normalize_title, unescape_cell
from engine.sources.tables.numerals import find_decimal_marks, is_missing, is_number, parse_with_each_mark
from engine.sources.tables.typed_columns import ID_TITLE

CLASS_TITLES = ("label", "class", "target", "species", "labels", "classes", "classname", "classlabel")
_NUMBERING_TITLE = re.compile(
    r"(?:subject|patient|participant|specimen|case|record|obs(?:ervation)?|serial|sample|individual|s|sl|sr)"
    r"[-_. ]*(?:no\.?|nr\.?|num|number|code|#)|subject|patient|participant|specimen|obs|sample|serial",
    re.IGNORECASE,
)
# Of whole numbers that nearly all differ.
_KEY_TITLE = re.compile(
    r"seqn|(?!.*(?:acid|lipid|solid|fluid|liquid|humid|oid)).*id|.*\b(?:code|code number)", re.IGNORECASE
)
MAX_SUBHEADER_ROWS = 3  # rows
_PLAIN_NUMBER = re.compile(r"[0-9]{1,8}(?:\.[0-9]{1,6})?")
_PIXEL_NAME = re.compile(r"(?:pixel|pix|px)[-_. ]?[0-9]+(?:[-_.x][0-9]+)?|x?[0-9]+x[0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class TableLayout:
    names: tuple[str, ...]  # unique
    header: list[str] | None  # as written
    start: int  # the first row of data, among the rows that were looked at
    features: list[int]
    texts: list[int]  # neither feature, class nor id
    label: int | None
    ids: list[int]
    decimal_marks: list[str]  # each feature's decimal mark, or "" if nothing tells
    notes: tuple[str, ...]
    subheaders: list[list[str]]  # rows of words under the header, such as units


def filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_pixel_columns(names: list[str]) -> list[int]:
    """The columns named as pixels, if their count is a square."""
    named = [at for at, name in enumerate(names) if _PIXEL_NAME.fullmatch(name)]
    return named if len(named) > 1 and math.isqrt(len(named)) ** 2 == len(named) else []


def find_columns(sheet: RawTable, head: list[Row], settings: Settings) -> TableLayout:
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
    if sheet.delimiter == " " and settings.reader_version > 1:
        rows = [_strip_hash(row, width, [other[0] for other in later]) for row in rows]
    header_at, start = _find_header(rows, numeric, width, settings.reader_version)
    header = None if header_at is None else rows[header_at]
    subtitles: list[list[str]] = []
    while (
        header
        and len(subtitles) < MAX_SUBHEADER_ROWS
        and start < len(rows) - 2
        and _is_subheader(rows[start], numeric)
    ):
        subtitles.append(rows[start])
        start += 1
    if header:
        header[0] = re.sub(r"^#\s+", "", header[0]) or header[0]  # as numpy.savetxt writes it
        if _lacks_row_names(header, rows[start:], numeric, sheet.delimiter):
            header = ["", *header]
        width = len(header)
    else:
        width = max(width, len(rows[start]))
    body = [row[:width] + [""] * (width - len(row)) for row in rows[start:]]
    cells = [[row[at] for row in body] for at in range(width)]
    given = [normalize_unicode(unescape_cell(name)) for name in header or [""] * width]

    plain = [normalize_title(name) for name in given]
    label = next((plain.index(name) for name in CLASS_TITLES if name in plain), None)
    ids = [
        at
        for at in range(width)
        if at != label
        and ID_TITLE.fullmatch(given[at])
        and (settings.reader_version == 1 or not _is_measurement(at, given, cells))
    ]
    used = [at for at in range(width) if given[at] or any(cells[at])]
    if used and not given[used[0]] and _holds_row_names(cells[used[0]], given, len(used)):
        ids.append(used[0])
    used = [at for at in used if at != label and at not in ids]
    features = [at for at in used if _holds_numbers(cells[at]) or all(map(is_missing, cells[at]))]
    texts = sorted(set(used) - set(features))
    # Whatever its name, a leading 1, 2, 3... only numbers the rows, unless it is one of just two features.
    if len(features) > 2 and features[0] == used[0] and len(body) > 4 and is_row_counter(cells[features[0]]):
        ids.append(features.pop(0))
    for at in () if settings.keep_all or settings.transpose or len(features) > 2_000 else list(features):
        if len(features) > 2 and _only_identifies(given[at], cells[at], leading=at == used[0]):
            features.remove(at)
            ids.append(at)
    names, kept = unique_titles(given), set(settings.keep)
    taken_back = [at for at in ids if names[at] in kept and _holds_numbers(cells[at])]
    features, ids = sorted([*features, *taken_back]), [at for at in ids if at not in taken_back]
    if not features:
        raise InputError(f"{sheet.name} has no columns of numbers besides its class and id. Add features.")

    above = start if header_at is None else header_at
    notes = [f"Left out as a title: {format_count(above, 'row')} above the table."] if above else []
    if header is None:
        notes.append(f"No header was found, so row {head[start].number} is the first sample.")
    elif all(is_number(given[at]) for at in features):
        notes.append(
            f"Row {head[start - 1 - len(subtitles)].number} was read as the header, "
            "although it holds numbers."
        )
    if subtitles and not settings.transpose:
        numbers = ", ".join(str(row.number) for row in head[start - len(subtitles) : start])
        notes.append(f"Left out as units or further titles: row {numbers}.")
    if ids:
        notes.append(f"Left out as row names or numbers: {format_list([names[at] for at in ids])}.")
    marks = _choose_decimal_marks([cells[at] for at in features], sheet.delimiter)
    return TableLayout(names, header, start, features, texts, label, ids, marks, tuple(notes), subtitles)


def _is_subheader(row: list[str], numeric: list[int]) -> bool:
    """Words where the numbers belong. The unit of a pure number is 1."""
    cells = [row[at] for at in numeric if at < len(row) and not is_missing(row[at])]
    words = [cell for cell in cells if not is_number(cell)]
    return (
        bool(words)
        and all(cell == "1" for cell in cells if cell not in words)
        and 2 * len(words) > len(cells)
    )


def _is_measurement(at: int, titles: list[str], cells: list[list[str]]) -> bool:
    """Whether `ID` is an inner diameter, or `NO` a gas."""
    if titles[at] == "NO":
        return not {"NO2", "NOX", "NO₂", "O3"}.isdisjoint(title.upper() for title in titles)
    fractions = all(is_number(cell) for cell in cells[at] if not is_missing(cell)) and any(
        re.search(r"[.,][0-9]*[1-9]", cell) for cell in cells[at]
    )
    return fractions and (titles[at].endswith((")", "]")) or "OD" in titles)


def _only_identifies(title: str, cells: list[str], leading: bool) -> bool:
    """A running number, or whole numbers under a title such as `Patient no`."""
    if not title or not all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in cells):
        return False
    if _KEY_TITLE.fullmatch(title) and len(set(cells)) > max(7, 0.9 * len(cells)):
        return True
    running = len(cells) > 7 and all(int(b) - int(a) == 1 for a, b in pairwise(cells))
    return bool(_NUMBERING_TITLE.fullmatch(title)) or (running and (leading or int(cells[0]) <= 1))


def _holds_numbers(cells: list[str]) -> bool:
    """A third is enough: better to name a bad cell than to drop a feature as text."""
    votes = Counter(is_number(cell) for cell in cells if not is_missing(cell))
    return 2 * votes[True] >= max(1, votes[False])


def _strip_hash(row: list[str], width: int, firsts: list[str]) -> list[str]:
    """Between spaces, the `#` of a comment or of numpy.savetxt's header is a cell of its own."""
    if row[0] != "#" or (len(row) == width and all(map(str.isdigit, firsts))):  # or the title of row numbers
        return row
    return row[1:] if len(row) == width + 1 else row[:1]


def _find_header(
    rows: list[list[str]], numeric: list[int], width: int, reader_version: int
) -> tuple[int | None, int]:
    """The header's index, if there is one, and that of the first row of data."""
    filled = [sum(map(bool, row)) for row in rows]
    doubtful = []  # `Year,2024` above a header, or data with a gap
    for start, row in enumerate(rows):
        numbers = sum(at < len(row) and is_number(row[at]) for at in numeric)
        if 2 * numbers >= len(numeric) and 2 * filled[start] > max(filled):
            # Under a whole row of titles, `,2,4` is data with a gap.
            titled = any(filled[at] >= width and not any(map(is_number, rows[at])) for at in range(start))
            below = rows[start + 1 :]
            if not titled and (
                _is_numbered_header(row, below, numeric)
                or (reader_version > 1 and _is_wavelength_header(row, below, numeric))
            ):
                return start, start + 1
            if numbers == len(numeric) or filled[start] >= max(filled):
                break
            doubtful.append(start)
    above = [at for at in range(start) if at not in doubtful]

    def fitness(at: int) -> tuple[int, bool, bool]:
        """A logger's first line has its serial number and the like."""
        if reader_version == 1:
            return filled[at], rows[at][0][:1] != "#", True
        return (
            min(filled[at], width),
            rows[at][0][:1] != "#",
            not any(map(is_number, rows[at])) or at > 0,
        )

    fullest = max(above, key=fitness, default=None)
    # A title is one cell or a few; a header leaves at most the row names without a name.
    if fullest is None or filled[fullest] < max(min(2, width - 1), len(numeric) - 1):
        return None, min([*doubtful, start])
    return fullest, fullest + 1


def _is_numbered_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row of numbers names the columns: years, wavelengths, or the 0, 1, 2 that pandas writes."""
    if not below:
        return False
    for at, cell in enumerate(row):
        named = normalize_title(cell) in (*CLASS_TITLES, "name", "sample", "id", "sampleid", "index")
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


def _is_wavelength_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row is wavelengths: in order, many or evenly spaced, and far above the values below."""
    values, others = (
        [
            abs(min(parse_with_each_mark(one[at]).values(), default=0))
            for one in some
            for at in numeric
            if at < len(one)
        ]
        for some in ([row], below[:5])
    )
    if len(values) < 3 or values not in (sorted(set(values)), sorted(set(values), reverse=True)):
        return False
    steps = [abs(b - a) for a, b in pairwise(values)]
    spaced = len(values) > 7 or max(steps) < 1.2 * min(steps)
    return spaced and bool(others) and min(values) > 10 * max(others)


def _lacks_row_names(header: list[str], body: list[list[str]], numeric: list[int], delimiter: str) -> bool:
    """R's write.table gives the row names no cell in the header."""
    firsts = [row[0] for row in body]
    # Between commas, one number too many may as well be the two halves of a decimal comma.
    could_name = 0 not in numeric or (delimiter != "," and all(map(str.isdigit, firsts)))
    return all(len(row) == len(header) + 1 for row in body) and (
        is_row_counter(firsts) or (could_name and len(set(firsts)) == len(body))
    )


def is_row_counter(cells: list[str]) -> bool:
    return any(cells == [str(first + at) for at in range(len(cells))] for first in (0, 1))


def _holds_row_names(cells: list[str], names: list[str], columns: int) -> bool:
    """Whether a first column without a name only identifies the rows."""
    if any(names):
        return len(set(cells)) == len(cells) or all(cell.isdigit() for cell in cells)
    return columns > 2 and len(cells) > 3 and is_row_counter(cells)


def unique_titles(given: list[str]) -> tuple[str, ...]:
    names, seen = [], Counter[str]()
    for name, default in zip(given, default_column_names(len(given)), strict=True):
        name = name or default
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(names)


def _choose_decimal_marks(columns: list[list[str]], delimiter: str) -> list[str]:
    """Each column's own evidence, else the table's, else the comma that makes semicolons necessary."""
    if not delimiter:  # a workbook's numbers are no text
        return ["."] * len(columns)
    proven = [find_decimal_marks(cells) for cells in columns]
    anywhere = set[str]().union(*proven)
    commas = any("," in cell for cells in columns for cell in cells)
    usual = anywhere if len(anywhere) == 1 else {","} if delimiter == ";" and commas else {""}
    return [min(marks if len(marks) == 1 else usual) for marks in proven]
