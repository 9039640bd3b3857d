"""Read the worksheets of an .xlsx file as rows of text, like those of a CSV file."""

import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from typing import Any, BinaryIO

from engine.core.progress import Progress
from engine.errors import InputError
from engine.sources import limits
from engine.sources.tables.delimited import RawTable, Row
from engine.sources.tables.merged_cells import MergedRange, fill_merged, find_merged_ranges

# This limits the size of each workbook part that is held in memory, such as the table of shared strings.
MAX_SHARED_BYTES = 200_000_000
MAX_MERGED_RANGES = 2_000_000  # This limit applies to each worksheet.
XML_BLOCK_BYTES = 1 << 20


def is_workbook(file: BinaryIO) -> bool:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(file) as archive:
        return "xl/workbook.xml" in archive.namelist()
    return False


@contextmanager
def open_workbook(
    file: BinaryIO, name: str, progress: Progress
) -> Iterator[dict[str, Callable[[], RawTable]]]:
    """Yield a dictionary that maps the title of each visible worksheet to a function that reads its rows.

    A cell with a formula gives its saved value.
    """
    from openpyxl.reader.excel import ExcelReader

    with zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    limits.check_unpacked(name, sum(sizes.values()))
    if any(size > MAX_SHARED_BYTES for member, size in sizes.items() if "worksheets/" not in member):
        raise InputError(
            f"{name} has a part past the limit of {MAX_SHARED_BYTES // 10**6} MB. Save it as CSV."
        )
    with _reporting_damage(name):
        # `load_workbook` takes the same steps. ExcelReader is used directly, because it also tells which ZIP
        # member holds each worksheet.
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        book = reader.wb
        members = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}

    @cache
    def merged_in(title: str) -> list[MergedRange]:
        found = []
        for block in _read_xml_blocks(reader.archive, members[title], name):
            progress("Reading the table", 0, 0)
            found += find_merged_ranges(block)
            if len(found) > MAX_MERGED_RANGES:
                raise InputError(
                    f"{name} is past the limit of {MAX_MERGED_RANGES:,} merged cells. Unmerge them."
                )
        return found

    def start(worksheet: Any) -> RawTable:
        return RawTable(
            name, "", fill_merged(_read_rows(worksheet, name, progress), merged_in(worksheet.title))
        )

    with closing(book):
        yield {
            visible.title: partial(start, visible)
            for visible in book.worksheets
            if visible.sheet_state == "visible"
        }


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    """Turn any error inside the `with` block into an InputError about a damaged workbook."""
    try:
        # openpyxl warns about styles and extensions, which EigenLens does not read.
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:  # openpyxl raises many kinds of error on a damaged file.
        raise InputError(f"{name} is a damaged workbook. Save it again, or as CSV.") from error


def _read_xml_blocks(archive: zipfile.ZipFile, member: str, name: str) -> Iterator[bytes]:
    """Yield a member's XML in blocks that end between two tags."""
    with _reporting_damage(name):
        xml = archive.open(member)
    with xml:
        unfinished = b""
        while True:
            with _reporting_damage(name):
                block = xml.read(XML_BLOCK_BYTES)
            if not block:
                return
            whole, _, unfinished = (unfinished[-XML_BLOCK_BYTES:] + block).rpartition(b">")
            yield whole


def _read_rows(worksheet: Any, name: str, progress: Progress) -> Iterator[Row]:
    worksheet.reset_dimensions()  # Some programs store a wrong size for the worksheet.
    rows = enumerate(worksheet.iter_rows(values_only=True), 1)
    while True:
        progress("Reading the table", 0, 0)
        with _reporting_damage(name):
            block = list(islice(rows, 200))
        if not block:
            return
        limits.check_samples(name, block[-1][0] - 200)
        for number, values in block:
            if any(cells := [_format_cell(value) for value in values]):
                yield Row(number, cells)


def _format_cell(value: object) -> str:
    if isinstance(value, datetime.datetime):
        precision = "milliseconds" if value.microsecond else "seconds"
        return value.isoformat(" ", precision).removesuffix(" 00:00:00")
    if isinstance(value, datetime.time | datetime.timedelta) and "." in str(value):
        return str(value).removesuffix("000")  # A workbook stores milliseconds, not microseconds.
    if value is None:
        return ""
    return str(value).upper() if isinstance(value, bool) else str(value).strip()
