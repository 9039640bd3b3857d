"""Read a column of dates.

dateutil parses them, but it would also accept "3" or "May" and invent the missing parts. So the cells must
first match a pattern for complete dates.
"""

import re
from contextlib import suppress
from datetime import datetime, time

import numpy as np

from engine.core.dataset import Array

SECONDS_PER_DAY = 86_400
EPOCH = datetime(1970, 1, 1)

_YEAR = r"[12]\d{3}"
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_UNAMBIGUOUS_DATE = re.compile(
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?"  # For example, 2024/12/31.
    rf"|\d\d?[-. ]+{_MONTH_NAME}[-. ]+{_YEAR}"  # For example, 31 Dec 2024.
    rf"|{_MONTH_NAME}[-. ]+\d\d?,? {_YEAR}",  # For example, December 31, 2024.
    re.ASCII | re.IGNORECASE,
)
# This matches 2024-12-31 and 20241231.
_ISO_DATE = re.compile(rf"{_YEAR}-\d\d-\d\d|(?:19|20)\d{{6}}", re.ASCII)
_DOTTED_DATE = re.compile(rf"\d\d?\.\d\d?\.{_YEAR}", re.ASCII)  # This matches 31.12.2024.
_SLASHED_DATE = re.compile(rf"\d\d?[-/]\d\d?[-/]{_YEAR}", re.ASCII)  # This matches 31/12/2024 and 12-31-2024.
_DATE_SHAPES = (_UNAMBIGUOUS_DATE, _ISO_DATE, _DOTTED_DATE, _SLASHED_DATE)
_DATE_AND_TIME = re.compile(r"(.+)[ T](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)Z?", re.ASCII)


def parse_dates(cells: list[str]) -> Array | None:
    """Return each date as days since 1970.

    Return None if any cell is not a date, or if the order of day and month is unclear.
    """
    if not cells or not any(shape.match(cells[0]) for shape in _DATE_SHAPES):
        return None
    try:
        pairs = [_split_date_and_time(cell) for cell in cells]
        # dateutil is slow, so it reads each distinct day only once.
        days = _parse_days({day for day, _ in pairs})
    except ValueError:
        return None
    seconds = [(datetime.combine(days[day], clock) - EPOCH).total_seconds() for day, clock in pairs]
    return np.array(seconds) / SECONDS_PER_DAY


def _split_date_and_time(cell: str) -> tuple[str, time]:
    if not (match := _DATE_AND_TIME.fullmatch(cell)):
        return cell, time()
    day, hour, after_hour = match.groups()
    return day, time.fromisoformat(hour.zfill(2) + after_hour)


def _parse_days(texts: set[str]) -> dict[str, datetime]:
    """Parse the dates. Raise ValueError unless they all have the same format and are unambiguous."""
    from dateutil.parser import isoparse, parse

    if all(map(_ISO_DATE.fullmatch, texts)):
        return {text: isoparse(text) for text in texts}  # This is many times faster than `parse`.
    if all(map(_UNAMBIGUOUS_DATE.fullmatch, texts)):
        return {text: parse(text) for text in texts}
    if all(map(_DOTTED_DATE.fullmatch, texts)):
        return _parse_in_order(texts, day_first=True)
    readings = []
    if all(map(_SLASHED_DATE.fullmatch, texts)):
        for day_first in (True, False):
            with suppress(ValueError):
                readings.append(_parse_in_order(texts, day_first))
    if not readings or readings[0] != readings[-1]:
        raise ValueError("The texts are not dates, or the order of day and month is ambiguous.")
    return readings[0]


def _parse_in_order(texts: set[str], day_first: bool) -> dict[str, datetime]:
    """Parse the dates with the day first or the month first, and raise ValueError if one does not fit.

    Without this check, dateutil would silently swap the day and month of a date that does not fit.
    """
    from dateutil.parser import parse

    days = {}
    for text in texts:
        days[text] = date = parse(text, dayfirst=day_first)
        first_number = int(text[:2].rstrip("-/."))
        if first_number != (date.day if day_first else date.month):
            raise ValueError(f"{text} has its day and month in the other order.")
    return days
