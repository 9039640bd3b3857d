"""Read one metadata table, such as `labels.csv`, and arrange its columns in the order of the samples."""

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
# If the first rows of a table contain no sample name, the search continues for this many cells.
MAX_SEARCHED_CELLS = 300_000


class UnrelatedTableError(InputError):
    """A file that is not about these samples."""


@dataclass(frozen=True, eq=False)
class MetadataTable:
    """A table whose rows have been matched to the samples."""

    path: Path
    columns: dict[str, list[str]]  # Each column has one cell per sample, empty if the sample has no row.
    matched: set[int]  # The indices of the samples that have a row.
    notes: list[str]
    # Whether the user chose this file or gave it a name such as labels.csv. Other tables are found by their
    # content.
    is_labels_file: bool

    @property
    def name(self) -> str:
        return escape_undecodable(self.path.name)


def read_metadata_tables(path: Path, finder: SampleFinder, is_labels_file: bool) -> list[MetadataTable]:
    """Return the metadata tables in a file.

    A text file holds one table. A workbook gives one for each worksheet that contains sample names.
    """
    try:
        with open_file_or_member(finder.root, path) as file:
            if file.read(4) == ZIP_SIGNATURE:
                if not is_workbook(file):
                    raise UnrelatedTableError(
                        f"{escape_undecodable(path.name)} is no workbook, or a damaged one. Save it again."
                    )
                return _read_workbook(file, path, finder, is_labels_file)
        with open_delimited(path, root=finder.root) as table:
            return [_read_table(table, path, finder, is_labels_file)]
    except OSError as error:
        raise InputError(
            f"The labels file {quote_text(path.name)} cannot be read ({error.strerror}). "
            "Choose a CSV or xlsx file, or the rule auto, folder, filename or none."
        ) from error


def _read_workbook(
    file: BinaryIO, path: Path, finder: SampleFinder, is_labels_file: bool
) -> list[MetadataTable]:
    found = []
    name = escape_undecodable(path.name)
    refusal = UnrelatedTableError(f"{name} is empty. It needs a column of file names.")
    with open_workbook(file, name, silent) as worksheets:
        for index, start in enumerate(worksheets.values()):
            try:
                found.append(_read_table(start(), path, finder, is_labels_file))
            except UnrelatedTableError as error:
                if index == 0:
                    refusal = error
    if not found:
        raise refusal
    return found


def _read_table(table: RawTable, path: Path, finder: SampleFinder, is_labels_file: bool) -> MetadataTable:
    head, folder = list(islice(table.rows, HEAD_ROWS)), path.parent
    finder.begin_table(path.name)
    if head and not _names_any_sample(head, finder, folder):
        head += islice(table.rows, MAX_SEARCHED_CELLS // max(len(row.cells) for row in head))
    if by_frame := _find_frame_column(head, finder, path, is_labels_file):
        header, file_column = by_frame
        rows = _name_frames(chain(head[1:], table.rows), file_column, finder)
    else:
        header, file_column, start = _find_columns(table.name, head, finder, folder)
        rows = chain(head[start:], table.rows)
        # A column of numbers can match files such as 0.png and 1.png by chance.
        cells = [row.cells[file_column].strip() for row in head[start:] if file_column < len(row.cells)]
        by_chance = (
            all(map(str.isdigit, cells))
            and normalize_title([*header, *[""] * 100][file_column]) not in _FILE_COLUMN_TITLES
        )
        if not is_labels_file and (by_chance or not _names_any_sample(head, finder, folder)):
            rows = iter(())
    boxes = [
        index for index, title in enumerate(header) if _BOX_COLUMN_TITLE.fullmatch(normalize_title(title))
    ]
    chosen, unmatched = _match_rows(table.name, rows, file_column, finder, folder, merge=len(boxes) > 1)
    if not chosen and finder.ambiguous and (is_labels_file or not finder.ambiguous.isdigit()):
        raise InputError(
            f"The names in {table.name}, such as {quote_text(finder.ambiguous)}, each fit several files. "
            "Give their folders too."
        )
    # A few matches may be chance. But a short table is trusted if every row matches a sample and the table
    # has a class column.
    is_trusted = not unmatched and any(normalize_title(title) in METADATA_CLASS_TITLES for title in header)
    is_sparse = 2 * len(chosen) < min(len(finder.files), len(unmatched) + 3)
    if not chosen or (is_sparse and not is_labels_file and not is_trusted):
        raise UnrelatedTableError(
            f"No row of {table.name} names a sample of this set. "
            f"It needs a column of file names, such as {quote_text(finder.files[0])}, "
            "and a column of classes."
        )
    columns: dict[str, list[str]] = {}
    for index, title in enumerate(header[: MAX_TYPED_COLUMNS + 1]):
        if index != file_column and not (len(boxes) > 1 and index in boxes):
            cells = [""] * len(finder.files)
            for sample, row in chosen.items():
                cells[sample] = (
                    normalize_unicode(unescape_cell(row.cells[index].strip()))
                    if index < len(row.cells)
                    else ""
                )
            if title or any(cells):
                columns[title if title and title not in columns else f"column {index + 1}"] = cells
    if not columns and not find_split_in_path(path.name):
        raise UnrelatedTableError(
            f"{table.name} has file names but no column of classes. Add one named class."
        )
    for row in chosen.values():
        if len(row.cells) > len(header) and filled_width(row.cells) > len(header):
            raise InputError(
                f"{table.name}: row {row.number} has more cells than there are columns. "
                "Put quotation marks round a cell that holds the delimiter."
            )
    notes = list(table.notes)
    if len(header) > MAX_TYPED_COLUMNS + 1:
        notes.append(f"Only the first {MAX_TYPED_COLUMNS} columns of {table.name} were read.")
    if unmatched := [name for name in unmatched if not finder.was_left_out(name)]:
        notes.append(
            f"No sample for {format_count(len(unmatched), 'row')} of {table.name}, "
            f"such as {quote_text(unmatched[0])}."
        )
    return MetadataTable(path, columns, set(chosen), notes, is_labels_file)


def _names_any_sample(rows: list[Row], finder: SampleFinder, folder: Path) -> bool:
    return any(finder.find(cell, folder, row.cells) for row in rows for cell in row.cells[:100])


def _find_frame_column(
    head: list[Row], finder: SampleFinder, path: Path, is_labels_file: bool
) -> tuple[list[str], int] | None:
    """Find the column of a stack's frame numbers. Return all titles and that column's index, or None.

    The table must be a labels file or be named after the stack.
    """
    if (
        not finder.stack
        or len(head) < 3
        or not (is_labels_file or path.stem.startswith(finder.stack.partition(".")[0]))
    ):
        return None
    titles = [normalize_unicode(cell.strip()) for cell in head[0].cells]
    if any("#" in cell for cell in head[1].cells):
        return None
    for index, title in enumerate(titles):
        if normalize_title(title) in _FRAME_COLUMN_TITLES and is_row_counter(
            [[*row.cells, *titles][index].strip() for row in head[1:]]
        ):
            return titles, index
    return None


def _name_frames(rows: Iterator[Row], column: int, finder: SampleFinder) -> Iterator[Row]:
    """Replace the frame numbers in `column` with sample names. The numbers may start at 0 or 1."""
    first = None
    for row in rows:
        if column < len(row.cells) and (cell := row.cells[column].strip()).isdecimal():
            first = int(cell) if first is None else first
            yield Row(
                row.number,
                [*row.cells[:column], f"{finder.stack}#{int(cell) - first}", *row.cells[column + 1 :]],
            )


def _find_columns(
    name: str, head: list[Row], finder: SampleFinder, folder: Path
) -> tuple[list[str], int, int]:
    """Return the titles, the index of the column of file names, and the index of the first data row."""
    if not head:
        raise UnrelatedTableError(
            f"{name} is empty. It needs a column of file names and a column of classes."
        )
    width = max(filled_width(row.cells) for row in head)
    cells = [
        [row.cells[index].strip() for row in head if index < len(row.cells)]
        for index in range(min(width, 100))
    ]
    found = [
        {
            f"{row.number}/{row.cells[index].strip()}": match
            for row in head
            if index < len(row.cells) and (match := finder.find(row.cells[index], folder, row.cells))
        }
        for index in range(len(cells))
    ]
    # Row numbers can match files such as 0.png by chance, so prefer a column with full file names.
    has_full_names = [
        any(rank == 0 or has_image_extension(cell) for cell, (_, rank) in matches.items())
        for matches in found
    ]
    hits = [
        {sample for sample, _ in matches.values()} if is_full or not any(has_full_names) else set()
        for matches, is_full in zip(found, has_full_names, strict=True)
    ]
    best = max(range(len(hits)), key=lambda index: (len(hits[index]), not is_row_counter(cells[index][1:])))

    def is_data(row: Row) -> bool:
        cell = row.cells[best] if best < len(row.cells) else ""
        # A line with only a number gives the number of rows, as in CelebA.
        if cell.isdigit() and filled_width(row.cells) == 1 < width:
            return False
        return has_image_extension(cell.strip()) or finder.find(cell, folder, row.cells) is not None

    first = next((index for index, row in enumerate(head) if is_data(row)), len(head))
    above = [
        [normalize_unicode(cell.strip()) for cell in row.cells[: filled_width(row.cells)]]
        for row in head[: first + 1]
    ]
    # The header can lack a title for the first column, as in CelebA and in files from R's write.table.
    lacks_title = 0 < first < len(head) and len(head[first - 1].cells) == width - 1
    lacks_title = lacks_title and bool(
        best or (width > 2 and normalize_title(head[first - 1].cells[0]) not in _FILE_COLUMN_TITLES)
    )
    if (
        lacks_title
        and all(len(row.cells) == width for row in head[first:])
        and len(set(cells[0])) == len(head)
    ):
        above[first - 1].insert(0, "")
    for index, titles in enumerate(above):
        normalized = [normalize_title(title) for title in titles]
        named = [normalized.index(known) for known in _FILE_COLUMN_TITLES if known in normalized[:100]]
        has_class = any(known in normalized for known in METADATA_CLASS_TITLES)
        if len(titles) > 1 and ((named and has_class) or (index < first and (named or has_class))):
            file_column = next(
                (column for column in named if hits[column]), best if hits[best] or not named else named[0]
            )
            # A header can have two rows. The title of the file name column is then a merged cell, so it
            # appears in both rows.
            lower = above[index + 1] if index + 1 < min(first, len(above)) else []
            if named and lower[file_column : file_column + 1] == [titles[file_column]]:
                return _join_titles(titles, lower), file_column, index + 2
            return titles, file_column, index + 1
    full = [
        index for index in range(min(first, len(above))) if sum(map(bool, above[index])) >= max(2, width - 1)
    ]
    if full:
        return above[full[0]], best, full[0] + 1
    return [""] * width, best, min(first, len(head) - 1)


def _join_titles(upper: list[str], lower: list[str]) -> list[str]:
    """Join two header rows. Take the row with more titles, and fill its empty cells from the other row."""
    if sum(map(bool, lower)) > sum(map(bool, upper)):
        upper, lower = lower, upper
    return [title or other for title, other in zip_longest(upper, lower, fillvalue="")]


def _match_rows(
    name: str, rows: Iterator[Row], file_column: int, finder: SampleFinder, folder: Path, merge: bool
) -> tuple[dict[int, Row], list[str]]:
    """Return the row of each sample, and the names that match no sample.

    If `merge` is True, several rows for one sample become one row. That row keeps a cell only if the rows
    agree on its value.
    """
    chosen: dict[int, Row] = {}
    ranks: dict[int, int] = {}
    clashes: dict[int, Row] = {}
    unmatched = []
    for row in rows:
        cell = row.cells[file_column] if file_column < len(row.cells) else ""
        found = finder.find(cell, folder, row.cells)
        if found is None:
            unmatched.append(cell)
            continue
        sample, rank = found
        if sample not in chosen or rank < ranks[sample]:
            if sample in chosen:
                unmatched.append(chosen[sample].cells[file_column])
            chosen[sample], ranks[sample] = row, rank
            clashes.pop(sample, None)
        elif rank > ranks[sample]:
            unmatched.append(cell)
        elif merge:
            pairs = zip(chosen[sample].cells, row.cells, strict=False)
            chosen[sample] = Row(chosen[sample].number, [old if old == new else "" for old, new in pairs])
        elif _other_cells(row, file_column) != _other_cells(chosen[sample], file_column):
            clashes[sample] = row
    for sample, row in clashes.items():
        raise InputError(
            f"{name}: rows {chosen[sample].number} and {row.number} both name "
            f"{quote_text(finder.files[sample])} but differ. Keep one row for each file."
        )
    return chosen, unmatched


def _other_cells(row: Row, file_column: int) -> list[str]:
    return [cell.strip() for index, cell in enumerate(row.cells) if index != file_column and cell.strip()]
