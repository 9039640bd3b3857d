"""Use a table's first rows to find where its data start and what role each column has."""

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
# Titles that may mark an identifier. The column must also hold whole numbers that are nearly all different.
_KEY_TITLE = re.compile(
    r"seqn|(?!.*(?:acid|lipid|solid|fluid|liquid|humid|oid)).*id|.*\b(?:code|code number)", re.IGNORECASE
)
MAX_SUBHEADER_ROWS = 3
_PLAIN_NUMBER = re.compile(r"[0-9]{1,8}(?:\.[0-9]{1,6})?")
_PIXEL_NAME = re.compile(r"(?:pixel|pix|px)[-_. ]?[0-9]+(?:[-_.x][0-9]+)?|x?[0-9]+x[0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class TableLayout:
    """The header of a table and the role of each column. Columns are given by their indices."""

    names: tuple[str, ...]  # A unique name for each column.
    header: list[str] | None  # The titles as they are written in the file, or None without a header.
    start: int  # The index of the first data row among the rows that were examined.
    features: list[int]
    texts: list[int]  # The other columns: everything except the features, the class and the identifiers.
    label: int | None
    ids: list[int]
    decimal_marks: list[str]  # Each feature's decimal mark, or "" if it is unknown.
    notes: tuple[str, ...]
    subheaders: list[list[str]]  # The rows of text under the header, such as units.


def filled_width(cells: list[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def find_pixel_columns(names: list[str]) -> list[int]:
    """Return the indices of the columns that are named as pixels, if their count is a square number."""
    named = [index for index, name in enumerate(names) if _PIXEL_NAME.fullmatch(name)]
    return named if len(named) > 1 and math.isqrt(len(named)) ** 2 == len(named) else []


def find_columns(table: RawTable, head: list[Row], settings: Settings) -> TableLayout:
    """Find the header and the role of each column from `head`, the first rows of a table."""
    if not head:
        raise InputError(f"{table.name} is empty. A table needs at least two rows of numbers.")
    rows = [[cell.strip() for cell in row.cells[: filled_width(row.cells)]] for row in head]
    # Judge the columns by the later rows, because the first rows may be a title and a header.
    later = rows[len(rows) // 2 :]
    width = max(Counter(map(len, later)).items(), key=lambda item: item[::-1])[0]
    numeric = [
        index for index in range(width) if _holds_numbers([row[index] for row in later if index < len(row)])
    ]
    if not numeric:
        raise InputError(
            f"{table.name} has no columns of numbers. A table has a sample a row and a feature a column."
        )
    if table.delimiter == " " and settings.reader_version > 1:
        rows = [_strip_hash(row, width, [other[0] for other in later]) for row in rows]
    header_at, start = _find_header(rows, numeric, width, settings.reader_version)
    header = None if header_at is None else rows[header_at]
    subheaders: list[list[str]] = []
    while (
        header
        and len(subheaders) < MAX_SUBHEADER_ROWS
        and start < len(rows) - 2
        and _is_subheader(rows[start], numeric)
    ):
        subheaders.append(rows[start])
        start += 1
    if header:
        # numpy.savetxt starts its header with "# ".
        header[0] = re.sub(r"^#\s+", "", header[0]) or header[0]
        if _lacks_row_names(header, rows[start:], numeric, table.delimiter):
            header = ["", *header]
        width = len(header)
    else:
        width = max(width, len(rows[start]))
    body = [row[:width] + [""] * (width - len(row)) for row in rows[start:]]
    cells = [[row[index] for row in body] for index in range(width)]
    titles = [normalize_unicode(unescape_cell(name)) for name in header or [""] * width]

    normalized = [normalize_title(name) for name in titles]
    label = next((normalized.index(name) for name in CLASS_TITLES if name in normalized), None)
    ids = [
        index
        for index in range(width)
        if index != label
        and ID_TITLE.fullmatch(titles[index])
        and (settings.reader_version == 1 or not _is_measurement(index, titles, cells))
    ]
    used = [index for index in range(width) if titles[index] or any(cells[index])]
    if used and not titles[used[0]] and _holds_row_names(cells[used[0]], titles, len(used)):
        ids.append(used[0])
    used = [index for index in used if index != label and index not in ids]
    features = [index for index in used if _holds_numbers(cells[index]) or all(map(is_missing, cells[index]))]
    texts = sorted(set(used) - set(features))
    # A first column of 1, 2, 3... is a row number whatever its title, unless there are only two features.
    if len(features) > 2 and features[0] == used[0] and len(body) > 4 and is_row_counter(cells[features[0]]):
        ids.append(features.pop(0))
    for index in () if settings.keep_all or settings.transpose or len(features) > 2_000 else list(features):
        if len(features) > 2 and _only_identifies(titles[index], cells[index], leading=index == used[0]):
            features.remove(index)
            ids.append(index)
    names, kept = unique_titles(titles), set(settings.keep)
    taken_back = [index for index in ids if names[index] in kept and _holds_numbers(cells[index])]
    features, ids = sorted([*features, *taken_back]), [index for index in ids if index not in taken_back]
    if not features:
        raise InputError(f"{table.name} has no columns of numbers besides its class and id. Add features.")

    above = start if header_at is None else header_at
    notes = [f"Left out as a title: {format_count(above, 'row')} above the table."] if above else []
    if header is None:
        notes.append(f"No header was found, so row {head[start].number} is the first sample.")
    elif all(is_number(titles[index]) for index in features):
        notes.append(
            f"Row {head[start - 1 - len(subheaders)].number} was read as the header, "
            "although it holds numbers."
        )
    if subheaders and not settings.transpose:
        numbers = ", ".join(str(row.number) for row in head[start - len(subheaders) : start])
        notes.append(f"Left out as units or further titles: row {numbers}.")
    if ids:
        notes.append(f"Left out as row names or numbers: {format_list([names[index] for index in ids])}.")
    marks = _choose_decimal_marks([cells[index] for index in features], table.delimiter)
    return TableLayout(names, header, start, features, texts, label, ids, marks, tuple(notes), subheaders)


def _is_subheader(row: list[str], numeric: list[int]) -> bool:
    """Return whether a row has mostly words in the numeric columns, as a row of units does.

    The only number allowed is "1", because it is the unit of a dimensionless quantity.
    """
    cells = [row[index] for index in numeric if index < len(row) and not is_missing(row[index])]
    words = [cell for cell in cells if not is_number(cell)]
    return (
        bool(words)
        and all(cell == "1" for cell in cells if cell not in words)
        and 2 * len(words) > len(cells)
    )


def _is_measurement(index: int, titles: list[str], cells: list[list[str]]) -> bool:
    """Return whether a title that looks like an identifier is a measurement.

    For example, `ID` can be an inner diameter, and `NO` can be nitric oxide.
    """
    if titles[index] == "NO":
        return not {"NO2", "NOX", "NO₂", "O3"}.isdisjoint(title.upper() for title in titles)
    fractions = all(is_number(cell) for cell in cells[index] if not is_missing(cell)) and any(
        re.search(r"[.,][0-9]*[1-9]", cell) for cell in cells[index]
    )
    return fractions and (titles[index].endswith((")", "]")) or "OD" in titles)


def _only_identifies(title: str, cells: list[str], leading: bool) -> bool:
    """Return whether a column only identifies the rows.

    Such a column counts up in steps of 1, or holds whole numbers under a title such as `Patient no`.
    """
    if not title or not all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in cells):
        return False
    if _KEY_TITLE.fullmatch(title) and len(set(cells)) > max(7, 0.9 * len(cells)):
        return True
    running = len(cells) > 7 and all(int(b) - int(a) == 1 for a, b in pairwise(cells))
    return bool(_NUMBERING_TITLE.fullmatch(title)) or (running and (leading or int(cells[0]) <= 1))


def _holds_numbers(cells: list[str]) -> bool:
    """Return whether at least a third of the filled cells are numbers.

    The threshold is low, because it is better to report a bad cell than to drop a feature as text.
    """
    votes = Counter(is_number(cell) for cell in cells if not is_missing(cell))
    return 2 * votes[True] >= max(1, votes[False])


def _strip_hash(row: list[str], width: int, firsts: list[str]) -> list[str]:
    """Remove the `#` that starts a header in a space-delimited file. Reduce a comment line to its `#`.

    In such a file, the `#` is a separate cell. numpy.savetxt writes its header in this way.
    """
    # A `#` above a column of row numbers is that column's title, and is kept.
    if row[0] != "#" or (len(row) == width and all(map(str.isdigit, firsts))):
        return row
    return row[1:] if len(row) == width + 1 else row[:1]


def _find_header(
    rows: list[list[str]], numeric: list[int], width: int, reader_version: int
) -> tuple[int | None, int]:
    """Return the indices of the header row and the first data row. The header's index may be None."""
    filled = [sum(map(bool, row)) for row in rows]
    # These rows are ambiguous. Each could be a caption such as `Year,2024`, or data with a missing value.
    doubtful = []
    for start, row in enumerate(rows):
        numbers = sum(index < len(row) and is_number(row[index]) for index in numeric)
        if 2 * numbers >= len(numeric) and 2 * filled[start] > max(filled):
            # Below a complete row of titles, a row such as `,2,4` is data with a missing value.
            titled = any(
                filled[index] >= width and not any(map(is_number, rows[index])) for index in range(start)
            )
            below = rows[start + 1 :]
            if not titled and (
                _is_numbered_header(row, below, numeric)
                or (reader_version > 1 and _is_wavelength_header(row, below, numeric))
            ):
                return start, start + 1
            if numbers == len(numeric) or filled[start] >= max(filled):
                break
            doubtful.append(start)
    above = [index for index in range(start) if index not in doubtful]

    def fitness(index: int) -> tuple[int, bool, bool]:
        """Score how likely a row is to be the header.

        The first row scores lower if it holds numbers, because it may describe the measuring device.
        """
        if reader_version == 1:
            return filled[index], rows[index][0][:1] != "#", True
        return (
            min(filled[index], width),
            rows[index][0][:1] != "#",
            not any(map(is_number, rows[index])) or index > 0,
        )

    fullest = max(above, key=fitness, default=None)
    # A caption above the table fills only a few cells. A header has a title for every column, except perhaps
    # the column of row names.
    if fullest is None or filled[fullest] < max(min(2, width - 1), len(numeric) - 1):
        return None, min([*doubtful, start])
    return fullest, fullest + 1


def _is_numbered_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Return whether a row of numbers is a header: years, wavelengths, or the 0, 1, 2 that pandas writes."""
    if not below:
        return False
    for index, cell in enumerate(row):
        named = normalize_title(cell) in (*CLASS_TITLES, "name", "sample", "id", "sampleid", "index")
        if named and not any(other[index : index + 1] == [cell] for other in below):
            return True
    cells = row[1:] if not row[0] or 0 not in numeric else row
    if len(cells) < 2 or not all(_PLAIN_NUMBER.fullmatch(cell) for cell in cells):
        return False
    first, steps = float(cells[0]), {round(float(b) - float(a), 6) for a, b in pairwise(cells)}
    if len(steps) > 1 or min(steps) <= 0:
        return False
    if not row[0] or len(cells) > 7 or (steps == {1} and 1800 < first < 2200 and 0 not in numeric):
        return True
    # A short row of evenly spaced whole numbers could be data. It is more likely a header if the rows below
    # it hold decimals.
    whole = all(
        cell.isdigit() for other in below for cell in other[len(row) - len(cells) :] if is_number(cell)
    )
    return (
        all(map(str.isdigit, cells))
        and not whole
        and ((first, steps) == (0, {1}) or (len(cells) > 2 and first >= 100))
    )


def _is_wavelength_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Return whether a row holds wavelengths.

    The values must be sorted and far larger than the data. There must also be many of them, unless they are
    evenly spaced.
    """
    values, others = (
        [
            abs(min(parse_with_each_mark(cells[index]).values(), default=0))
            for cells in rows
            for index in numeric
            if index < len(cells)
        ]
        for rows in ([row], below[:5])
    )
    if len(values) < 3 or values not in (sorted(set(values)), sorted(set(values), reverse=True)):
        return False
    steps = [abs(b - a) for a, b in pairwise(values)]
    spaced = len(values) > 7 or max(steps) < 1.2 * min(steps)
    return spaced and bool(others) and min(values) > 10 * max(others)


def _lacks_row_names(header: list[str], body: list[list[str]], numeric: list[int], delimiter: str) -> bool:
    """Return whether the header has no cell for the column of row names, as in R's write.table."""
    firsts = [row[0] for row in body]
    # In a comma-delimited file, an extra number could also be the second half of a decimal such as 1,5.
    could_name = 0 not in numeric or (delimiter != "," and all(map(str.isdigit, firsts)))
    return all(len(row) == len(header) + 1 for row in body) and (
        is_row_counter(firsts) or (could_name and len(set(firsts)) == len(body))
    )


def is_row_counter(cells: list[str]) -> bool:
    """Return whether the cells count up in steps of 1, from 0 or 1."""
    return any(cells == [str(first + at) for at in range(len(cells))] for first in (0, 1))


def _holds_row_names(cells: list[str], names: list[str], columns: int) -> bool:
    """Return whether a first column without a title only identifies the rows."""
    if any(names):
        return len(set(cells)) == len(cells) or all(cell.isdigit() for cell in cells)
    return columns > 2 and len(cells) > 3 and is_row_counter(cells)


def unique_titles(given: list[str]) -> tuple[str, ...]:
    """Give empty titles a default name, and add a number to repeated titles."""
    names, seen = [], Counter[str]()
    for name, default in zip(given, default_column_names(len(given)), strict=True):
        name = name or default
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(names)


def _choose_decimal_marks(columns: list[list[str]], delimiter: str) -> list[str]:
    """Choose the decimal mark of each column, or "" if it is unknown.

    The column's own cells are checked first, and then the cells of the whole table. If neither shows the
    mark, a semicolon delimiter implies a decimal comma.
    """
    if not delimiter:
        # A workbook stores numbers as numbers, not as text, so they always arrive with a decimal point.
        return ["."] * len(columns)
    proven = [find_decimal_marks(cells) for cells in columns]
    anywhere = set[str]().union(*proven)
    commas = any("," in cell for cells in columns for cell in cells)
    implied = {","} if delimiter == ";" and commas else {""}
    usual = anywhere if len(anywhere) == 1 else implied
    return [min(marks if len(marks) == 1 else usual) for marks in proven]
