"""One sheet about the samples, such as a `labels.csv`: its columns, laid out by sample."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

from engine.core.names import escape_undecodable, normalize_unicode
from engine.core.phrases import format_count, quote_text
from engine.core.progress import silent
from engine.errors import InputError
from engine.sources.ignore import has_image_extension
from engine.sources.layout import find_split_in_path
from engine.sources.metadata.matching import SampleFinder
from engine.sources.tables.columns import CLASS_TITLES, filled_width, is_row_counter
from engine.sources.tables.delimited import RawTable, Row, normalize_title, open_delimited, unescape_cell
from engine.sources.tables.typed_columns import MAX_TYPED_COLUMNS
from engine.sources.tables.workbook import is_workbook, open_workbook
from engine.sources.zip_files import ZIP_SIGNATURE, open_file_or_member

HEAD_ROWS = 200
_FILE_COLUMN_TITLES = (
    *("file", "filename", "filepath", "filepaths", "files", "path", "image", "imagename", "imagepath"),
    *("imagefile", "imageid", "img", "imgname", "imgpath", "fname", "photo", "picture", "name", "id"),
)
METADATA_CLASS_TITLES = (*CLASS_TITLES, "category", "breed")
_FRAME_COLUMN_TITLES = (
    "frame",
    "frames",
    "frameno",
    "framenumber",
    "frameindex",
    "index",
    "slice",
    "page",
    "sample",
)
_BOX_COLUMN_TITLE = re.compile(
    r"(?:b?box)?(?:[xy](?:min|max|[012]|cent(?:er|re))?|[wh]|left|top|right|bottom)"
)
MAX_SEARCHED_CELLS = 300_000  # for a name of a sample, in a sheet whose first rows are about others


class UnrelatedTableError(InputError):
    """A file that is not about these samples."""


@dataclass(frozen=True, eq=False)
class MetadataTable:
    path: Path
    columns: dict[str, list[str]]  # a cell for each sample; empty without a row
    matched: set[int]  # samples
    notes: list[str]
    is_labels_file: bool  # whether it was chosen or named as a labels file, and not only found by its content

    @property
    def name(self) -> str:
        return escape_undecodable(self.path.name)


def read_metadata_tables(path: Path, finder: SampleFinder, meant: bool) -> list[MetadataTable]:
    """One for a text file, and one for each worksheet that names samples."""
    try:
        with open_file_or_member(finder.root, path) as file:
            if file.read(4) == ZIP_SIGNATURE:
                if not is_workbook(file):
                    raise UnrelatedTableError(
                        f"{escape_undecodable(path.name)} is no workbook, or a damaged one. Save it again."
                    )
                return _read_workbook(file, path, finder, meant)
        with open_delimited(path, root=finder.root) as sheet:
            return [_read_table(sheet, path, finder, meant)]
    except OSError as error:
        raise InputError(
            f"The labels file {quote_text(path.name)} cannot be read ({error.strerror}). "
            "Choose a CSV or xlsx file, or the rule auto, folder, filename or none."
        ) from error


def _read_workbook(file: BinaryIO, path: Path, finder: SampleFinder, meant: bool) -> list[MetadataTable]:
    found, refusal = (
        [],
        UnrelatedTableError(f"{escape_undecodable(path.name)} is empty. It needs a column of file names."),
    )
    with open_workbook(file, escape_undecodable(path.name), silent) as worksheets:
        for at, start in enumerate(worksheets.values()):
            try:
                found.append(_read_table(start(), path, finder, meant))
            except UnrelatedTableError as error:
                refusal = refusal if at else error
    if not found:
        raise refusal
    return found


def _read_table(sheet: RawTable, path: Path, finder: SampleFinder, meant: bool) -> MetadataTable:
    head, home = list(islice(sheet.rows, HEAD_ROWS)), path.parent
    finder.begin_table(path.name)
    if head and not _names_any_sample(head, finder, home):
        head += islice(sheet.rows, MAX_SEARCHED_CELLS // max(len(row.cells) for row in head))
    if by_frame := _find_frame_column(head, finder, path, meant):
        header, file_at, rows = *by_frame, _name_frames(chain(head[1:], sheet.rows), by_frame[1], finder)
    else:
        header, file_at, start = _find_columns(sheet.name, head, finder, home)
        rows = chain(head[start:], sheet.rows)
        # Numbers match 0.png, 1.png... by chance.
        cells = [row.cells[file_at].strip() for row in head[start:] if file_at < len(row.cells)]
        by_chance = (
            all(map(str.isdigit, cells))
            and normalize_title([*header, *[""] * 100][file_at]) not in _FILE_COLUMN_TITLES
        )
        if not meant and (by_chance or not _names_any_sample(head, finder, home)):
            rows = iter(())
    boxes = [at for at, title in enumerate(header) if _BOX_COLUMN_TITLE.fullmatch(normalize_title(title))]
    chosen, strays = _match_rows(sheet.name, rows, file_at, finder, home, merge=len(boxes) > 1)
    if not chosen and finder.ambiguous and (meant or not finder.ambiguous.isdigit()):
        raise InputError(
            f"The names in {sheet.name}, such as {quote_text(finder.ambiguous)}, each fit several files. "
            "Give their folders too."
        )
    # A few rows may name samples by chance, but not if all do and a column is named as the class.
    is_plain = not strays and any(normalize_title(title) in METADATA_CLASS_TITLES for title in header)
    is_sparse = 2 * len(chosen) < min(len(finder.files), len(strays) + 3)
    if not chosen or (is_sparse and not meant and not is_plain):
        raise UnrelatedTableError(
            f"No row of {sheet.name} names a sample of this set. "
            f"It needs a column of file names, such as {quote_text(finder.files[0])}, and a column of classes."
        )
    columns: dict[str, list[str]] = {}
    for at, title in enumerate(header[: MAX_TYPED_COLUMNS + 1]):
        if at != file_at and not (len(boxes) > 1 and at in boxes):
            cells = [""] * len(finder.files)
            for sample, row in chosen.items():
                cells[sample] = (
                    normalize_unicode(unescape_cell(row.cells[at].strip())) if at < len(row.cells) else ""
                )
            if title or any(cells):
                columns[title if title and title not in columns else f"column {at + 1}"] = cells
    if not columns and not find_split_in_path(path.name):
        raise UnrelatedTableError(
            f"{sheet.name} has file names but no column of classes. Add one named class."
        )
    for row in chosen.values():
        if len(row.cells) > len(header) and filled_width(row.cells) > len(header):
            raise InputError(
                f"{sheet.name}: row {row.number} has more cells than there are columns. "
                "Put quotation marks round a cell that holds the delimiter."
            )
    notes = list(sheet.notes)
    if len(header) > MAX_TYPED_COLUMNS + 1:
        notes.append(f"Only the first {MAX_TYPED_COLUMNS} columns of {sheet.name} were read.")
    if strays := [name for name in strays if not finder.was_left_out(name)]:
        notes.append(
            f"No sample for {format_count(len(strays), 'row')} of {sheet.name}, such as {quote_text(strays[0])}."
        )
    return MetadataTable(path, columns, set(chosen), notes, meant)


def _names_any_sample(rows: list[Row], finder: SampleFinder, home: Path) -> bool:
    return any(finder.find(cell, home, row.cells) for row in rows for cell in row.cells[:100])


def _find_frame_column(
    head: list[Row], finder: SampleFinder, path: Path, meant: bool
) -> tuple[list[str], int] | None:
    """The titles, and the column that counts the frames, in a sheet named as the stack or chosen for it."""
    if (
        not finder.stack
        or len(head) < 3
        or not (meant or path.stem.startswith(finder.stack.partition(".")[0]))
    ):
        return None
    titles = [normalize_unicode(cell.strip()) for cell in head[0].cells]
    if any("#" in cell for cell in head[1].cells):
        return None
    for at, title in enumerate(titles):
        if normalize_title(title) in _FRAME_COLUMN_TITLES and is_row_counter(
            [[*row.cells, *titles][at].strip() for row in head[1:]]
        ):
            return titles, at
    return None


def _name_frames(rows: Iterator[Row], at: int, finder: SampleFinder) -> Iterator[Row]:
    """With the sample's name in place of a number that counts from 0 or 1."""
    first = None
    for row in rows:
        if at < len(row.cells) and (cell := row.cells[at].strip()).isdecimal():
            first = int(cell) if first is None else first
            yield Row(
                row.number, [*row.cells[:at], f"{finder.stack}#{int(cell) - first}", *row.cells[at + 1 :]]
            )


def _find_columns(name: str, head: list[Row], finder: SampleFinder, home: Path) -> tuple[list[str], int, int]:
    """The columns' titles, the one that holds file names, and the first row of data."""
    if not head:
        raise UnrelatedTableError(
            f"{name} is empty. It needs a column of file names and a column of classes."
        )
    width = max(filled_width(row.cells) for row in head)
    cells = [[row.cells[at].strip() for row in head if at < len(row.cells)] for at in range(min(width, 100))]
    found = [
        {
            f"{row.number}/{row.cells[at].strip()}": match
            for row in head
            if at < len(row.cells) and (match := finder.find(row.cells[at], home, row.cells))
        }
        for at in range(len(cells))
    ]
    # Row numbers match 0.png, 1.png... by chance. A column that spells the files out is the one meant.
    spelt = [
        any(rank == 0 or has_image_extension(cell) for cell, (_, rank) in matches.items())
        for matches in found
    ]
    hits = [
        {sample for sample, _ in matches.values()} if whole or not any(spelt) else set()
        for matches, whole in zip(found, spelt, strict=True)
    ]
    best = max(range(len(hits)), key=lambda at: (len(hits[at]), not is_row_counter(cells[at][1:])))

    def is_data(row: Row) -> bool:
        cell = row.cells[best] if best < len(row.cells) else ""
        if cell.isdigit() and filled_width(row.cells) == 1 < width:  # the count of the rows, as in CelebA
            return False
        return has_image_extension(cell.strip()) or finder.find(cell, home, row.cells) is not None

    first = next((at for at, row in enumerate(head) if is_data(row)), len(head))
    above = [
        [normalize_unicode(cell.strip()) for cell in row.cells[: filled_width(row.cells)]]
        for row in head[: first + 1]
    ]
    # R's write.table gives its row names no title, nor does CelebA its file names.
    short = 0 < first < len(head) and len(head[first - 1].cells) == width - 1
    short = short and bool(
        best or (width > 2 and normalize_title(head[first - 1].cells[0]) not in _FILE_COLUMN_TITLES)
    )
    if short and all(len(row.cells) == width for row in head[first:]) and len(set(cells[0])) == len(head):
        above[first - 1].insert(0, "")
    for at, titles in enumerate(above):
        plain = [normalize_title(title) for title in titles]
        named = [plain.index(known) for known in _FILE_COLUMN_TITLES if known in plain[:100]]
        classed = any(known in plain for known in METADATA_CLASS_TITLES)
        if len(titles) > 1 and ((named and classed) or (at < first and (named or classed))):
            file_at = next(
                (column for column in named if hits[column]), best if hits[best] or not named else named[0]
            )
            # In a header of two rows, the lower one repeats the merged title of the file names.
            lower = above[at + 1] if at + 1 < min(first, len(above)) else []
            if named and lower[file_at : file_at + 1] == [titles[file_at]]:
                return _join_titles(titles, lower), file_at, at + 2
            return titles, file_at, at + 1
    full = [at for at in range(min(first, len(above))) if sum(map(bool, above[at])) >= max(2, width - 1)]
    if full:
        return above[full[0]], best, full[0] + 1
    return [""] * width, best, min(first, len(head) - 1)


def _join_titles(upper: list[str], lower: list[str]) -> list[str]:
    """Return the titles of the row that names more columns, with its gaps filled from the other row."""
    if sum(map(bool, lower)) > sum(map(bool, upper)):
        upper, lower = lower, upper
    return [title or other for title, other in zip_longest(upper, lower, fillvalue="")]


def _match_rows(
    name: str, rows: Iterator[Row], file_at: int, finder: SampleFinder, home: Path, merge: bool
) -> tuple[dict[int, Row], list[str]]:
    """Each sample's row, and the names that fit none. To `merge` rows is to keep what they share."""
    chosen: dict[int, Row] = {}
    ranks: dict[int, int] = {}
    clashes: dict[int, Row] = {}
    strays = []
    for row in rows:
        cell = row.cells[file_at] if file_at < len(row.cells) else ""
        found = finder.find(cell, home, row.cells)
        if found is None:
            strays.append(cell)
            continue
        sample, rank = found
        if sample not in chosen or rank < ranks[sample]:
            if sample in chosen:
                strays.append(chosen[sample].cells[file_at])
            chosen[sample], ranks[sample] = row, rank
            clashes.pop(sample, None)
        elif rank > ranks[sample]:
            strays.append(cell)
        elif merge:
            pairs = zip(chosen[sample].cells, row.cells, strict=False)
            chosen[sample] = Row(chosen[sample].number, [old if old == new else "" for old, new in pairs])
        elif _other_cells(row, file_at) != _other_cells(chosen[sample], file_at):
            clashes[sample] = row
    for sample, row in clashes.items():
        raise InputError(
            f"{name}: rows {chosen[sample].number} and {row.number} both name {quote_text(finder.files[sample])} "
            "but differ. Keep one row for each file."
        )
    return chosen, strays


def _other_cells(row: Row, file_at: int) -> list[str]:
    return [cell.strip() for at, cell in enumerate(row.cells) if at != file_at and cell.strip()]
