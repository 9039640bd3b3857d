"""The worksheets of an .xlsx file as rows of text, like those of a CSV file."""

import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

from engine.core.progress import Progress
from engine.errors import InputError
from engine.sources import limits
from engine.sources.tables.delimited import Row, Sheet

MOST_SHARED_BYTES = 200_000_000  # of the texts that the cells refer to, which are held in memory


def is_workbook(file: BinaryIO) -> bool:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
        return "xl/workbook.xml" in archive.namelist()
    return False


@contextmanager
def open_workbook(file: BinaryIO, name: str, progress: Progress) -> Iterator[dict[str, Callable[[], Sheet]]]:
    """For each visible worksheet, what starts reading it. A formula gives its saved value."""
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    limits.check_unpacked(name, sum(sizes.values()))
    if any(size > MOST_SHARED_BYTES for member, size in sizes.items() if "worksheets/" not in member):
        raise InputError(
            f"{name} has a part past the limit of {MOST_SHARED_BYTES // 10**6} MB. Save it as CSV."
        )
    with _damage_named(name):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)

    def start(worksheet: Any) -> Sheet:
        return Sheet(name, "", _rows(worksheet, name, progress))

    with closing(book):
        yield {one.title: partial(start, one) for one in book.worksheets if one.sheet_state == "visible"}


@contextmanager
def _damage_named(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            yield
    except Exception as error:  # the library raises every kind of error on a damaged file
        raise InputError(f"{name} is a damaged workbook. Save it again, or as CSV.") from error


def _rows(worksheet: Any, name: str, progress: Progress) -> Iterator[Row]:
    worksheet.reset_dimensions()  # some programs write a wrong one
    rows = enumerate(worksheet.iter_rows(values_only=True), 1)
    while True:
        progress("Reading the table", 0, 0)
        with _damage_named(name):
            block = list(islice(rows, 200))
        if not block:
            return
        limits.check_samples(name, block[-1][0] - 200)
        for number, values in block:
            if any(cells := [_text(value) for value in values]):
                yield Row(number, cells)


def _text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value).strip()
