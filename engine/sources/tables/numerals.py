"""Parse numbers as people and spreadsheets write them, with either decimal mark."""

import math
import re

MISSING_WORDS = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing"}
    | {"inf", "-inf", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
    | {"<na>", "\\n", "n.d.", "nat", "#null!"}
)
_SPACES = " \u00a0\u202f\u2009'’"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_GROUPED = r"[1-9][0-9]{{0,2}}(?:(?:[{0}][0-9]{{2,3}})*[{0}][0-9]{{3}})"
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"(?:(?:[0-9]+|{_GROUPED.format(other + _SPACES)})(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"
    )
    for mark, other in (".,", ",.")
}
_WITHOUT_GROUPING = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}
# This simple pattern matches most cells, and saves the slower full check.
_ORDINARY_NUMBER = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]*)?(?:[eE][-+]?[0-9]{1,2})?")
_TO_ASCII = str.maketrans("−–０１２３４５６７８９．－", "--0123456789.-", "$€£¥")


class AmbiguousNumberError(ValueError):
    """A number such as `1,234`, in which the comma could mark either decimals or thousands."""


def parse_with_each_mark(cell: str) -> dict[str, float]:
    """Parse a cell with each decimal mark. Return the value for each mark that gives a finite number."""
    text = cell.translate(_TO_ASCII).strip().removeprefix("'")
    if len(text) > 400:
        return {}
    sign = 1
    if text[:1] == "(" and text[-1:] == ")":  # Accountants write negative numbers in brackets.
        text, sign = text[1:-1].strip(), -1
    elif text[:1] in ("+", "-"):
        text, sign = text[1:].lstrip(), -1 if text[0] == "-" else 1
    elif text[-1:] == "-":
        text, sign = text[:-1], -1
    divisor = 100 if text[-1:] == "%" else 1
    text = text.removesuffix("%").rstrip()
    values = {
        mark: sign * float(text.translate(_WITHOUT_GROUPING[mark])) / divisor
        for mark, pattern in _NUMBER_PATTERNS.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def is_number(cell: str) -> bool:
    return bool(_ORDINARY_NUMBER.fullmatch(cell) or parse_with_each_mark(cell))


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_WORDS


def find_decimal_marks(cells: list[str]) -> set[str]:
    """Return the decimal marks that these cells certainly use. `1,5` proves a comma, but `1,500` does not."""
    return {
        mark
        for mark in ".,"
        if any(list(parse_with_each_mark(cell)) == [mark] for cell in cells if mark in cell)
    }


def parse_number(cell: str, mark: str) -> float:
    """Return the value of a cell, or raise ValueError.

    The decimal `mark` is used only if the cell can be read in two ways. Pass "" if the mark is unknown.
    """
    values = parse_with_each_mark(cell)
    if not values:
        raise ValueError(cell)
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    if not mark and "," in cell:
        raise AmbiguousNumberError(cell)
    return values[mark or "."]
