"""Classes from a table of file names, such as a `labels.csv` or a `metadata.csv`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from engine.core.dataset import Dataset, Grouping, Labels
from engine.core.names import composed, counted, quoted
from engine.errors import InputError
from engine.sources.clutter import named_as_picture
from engine.sources.labels.matching import Finder
from engine.sources.tables.columns import CLASS_NAMES, counts_rows, filled_width
from engine.sources.tables.delimited import Row, open_sheet, plain_name, unescaped
from engine.sources.tables.metadata import classes_of, extra_groupings

HEAD_ROWS = 200
_FILE_NAMES = (
    *("file", "filename", "filepath", "filepaths", "files", "path", "image", "imagename", "imagepath"),
    *("imagefile", "imageid", "img", "imgname", "imgpath", "fname", "photo", "picture", "name", "id"),
)
_CLASS_NAMES = (*CLASS_NAMES, "category", "breed")


@dataclass(frozen=True)
class _Entries:
    """One file's rows, laid out by sample."""

    name: str
    columns: dict[str, list[str]]  # a cell for each sample; empty without a row
    label: str | None
    matched: set[int]  # samples
    notes: list[str]


def read_labels(dataset: Dataset, paths: Sequence[Path], rule: str, others_label: bool = False) -> Labels:
    """The classes that these files give together.

    With `others_label`, the samples have classes from elsewhere, and only a column named as a class
    replaces them; if there is none, the result has extras but no classes.
    """
    finder = Finder(dataset)
    count = len(dataset.files)
    columns: dict[str, list[str]] = {}
    classes, matched, notes, names = [""] * count, set[int](), [], []
    for path in paths:
        entries = _read(path, finder, others_label)
        names.append(entries.name)
        notes += entries.notes
        matched |= entries.matched
        for key, cells in entries.columns.items():
            merged = classes if key == entries.label else columns.setdefault(key, [""] * count)
            for sample in entries.matched:
                merged[sample] = cells[sample]
    if missing := count - len(matched):
        first = next(file for sample, file in enumerate(dataset.files) if sample not in matched)
        notes.append(f"No row in {names[0]} for {counted(missing, 'sample')}, such as {quoted(first)}.")
    extras, unfit = extra_groupings(columns)
    grouping = classes_of(classes) if any(classes) else Grouping.empty(count)
    return Labels(rule, f"Classes from {names[0]}", grouping, extras, (*notes, *unfit))


def _read(path: Path, finder: Finder, others_label: bool) -> _Entries:
    try:
        with open_sheet(path) as sheet:
            head = list(islice(sheet.rows, HEAD_ROWS))
            header, file_at, start = _find_columns(sheet.name, head, finder, path.parent)
            chosen, strays = _match(sheet.name, chain(head[start:], sheet.rows), file_at, finder, path.parent)
    except OSError as error:
        raise InputError(
            f"The labels file {quoted(path.name)} cannot be read ({error.strerror}). "
            "Choose a CSV file, or the rule auto, folder, filename or none."
        ) from error
    if not chosen:
        raise InputError(
            f"No row of {sheet.name} names a sample of this set. "
            f"It needs a column of file names, such as {quoted(finder.files[0])}, and a column of classes."
        )
    columns: dict[str, list[str]] = {}
    for at, title in enumerate(header):
        if at != file_at:
            cells = [""] * len(finder.files)
            for sample, row in chosen.items():
                cells[sample] = composed(unescaped(row.cells[at].strip())) if at < len(row.cells) else ""
            if title or any(cells):
                columns[title if title and title not in columns else f"column {at + 1}"] = cells
    if not columns:
        raise InputError(f"{sheet.name} has file names but no column of classes. Add one named class.")
    for row in chosen.values():
        if len(row.cells) > len(header) and filled_width(row.cells) > len(header):
            raise InputError(
                f"{sheet.name}: row {row.number} has more cells than there are columns. "
                "Put quotation marks round a cell that holds the delimiter."
            )
    notes = list(sheet.notes)
    if strays:
        notes.append(
            f"No sample for {counted(len(strays), 'row')} of {sheet.name}, such as {quoted(strays[0])}."
        )
    label = _class_column(columns, others_label)
    if label and plain_name(label) not in _CLASS_NAMES and len(columns) > 1:
        columns, label = _from_one_hot(columns) or (columns, label)
        notes += [f"No column of {sheet.name} is named class, so {quoted(label)} was taken."] * (
            label != "class"
        )
    return _Entries(sheet.name, columns, label, set(chosen), notes)


def _from_one_hot(columns: dict[str, list[str]]) -> tuple[dict[str, list[str]], str] | None:
    """A column of ones and zeros for each class, as one column of their titles."""
    flags = [title for title, cells in columns.items() if set(cells) <= {"", "0", "1", "0.0", "1.0"}]
    ticked = [
        [title for title, cell in zip(flags, cells, strict=True) if cell.startswith("1")]
        for cells in zip(*(columns[title] for title in flags), strict=True)
    ]
    if len(flags) < 2 or max(map(len, ticked)) != 1:
        return None
    others = {title: cells for title, cells in columns.items() if title not in flags}
    return others | {"class": ["".join(titles) for titles in ticked]}, "class"


def _find_columns(name: str, head: list[Row], finder: Finder, home: Path) -> tuple[list[str], int, int]:
    """The columns' titles, the one that holds file names, and the first row of data."""
    if not head:
        raise InputError(f"{name} is empty. It needs a column of file names and a column of classes.")
    width = max(filled_width(row.cells) for row in head)
    cells = [[row.cells[at].strip() for row in head if at < len(row.cells)] for at in range(min(width, 100))]
    found = [{cell: match for cell in column if (match := finder.find(cell, home))} for column in cells]
    # Row numbers match 0.png, 1.png... by chance. A column that spells the files out is the one meant.
    spelt = [
        any(rank == 0 or named_as_picture(cell) for cell, (_, rank) in matches.items()) for matches in found
    ]
    hits = [
        {sample for sample, _ in matches.values()} if whole or not any(spelt) else set()
        for matches, whole in zip(found, spelt, strict=True)
    ]
    best = max(range(len(hits)), key=lambda at: (len(hits[at]), not counts_rows(cells[at][1:])))

    def is_data(row: Row) -> bool:
        cell = row.cells[best] if best < len(row.cells) else ""
        return named_as_picture(cell.strip()) or finder.find(cell, home) is not None

    first = next((at for at, row in enumerate(head) if is_data(row)), len(head))
    above = [
        [composed(cell.strip()) for cell in row.cells[: filled_width(row.cells)]] for row in head[: first + 1]
    ]
    # R's write.table gives its row names no title.
    short = best and 0 < first < len(head) and len(head[first - 1].cells) == width - 1
    if short and all(len(row.cells) == width for row in head[first:]) and len(set(cells[0])) == len(head):
        above[first - 1].insert(0, "")
    for at, titles in enumerate(above):
        plain = [plain_name(title) for title in titles]
        named = [plain.index(known) for known in _FILE_NAMES if known in plain[:100]]
        classed = any(known in plain for known in _CLASS_NAMES)
        if len(titles) > 1 and ((named and classed) or (at < first and (named or classed))):
            file_at = next(
                (column for column in named if hits[column]), best if hits[best] or not named else named[0]
            )
            return titles, file_at, at + 1
    full = [at for at in range(min(first, len(above))) if sum(map(bool, above[at])) >= max(2, width - 1)]
    if full:
        return above[full[0]], best, full[0] + 1
    return [""] * width, best, min(first, len(head) - 1)


def _match(
    name: str, rows: Iterator[Row], file_at: int, finder: Finder, home: Path
) -> tuple[dict[int, Row], list[str]]:
    """Each sample's row, and the names in the rows that fit none."""
    chosen: dict[int, Row] = {}
    ranks: dict[int, int] = {}
    clashes: dict[int, Row] = {}
    strays = []
    for row in rows:
        cell = row.cells[file_at] if file_at < len(row.cells) else ""
        found = finder.find(cell, home)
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
        elif _content(row, file_at) != _content(chosen[sample], file_at):
            clashes[sample] = row
    for sample, row in clashes.items():
        raise InputError(
            f"{name}: rows {chosen[sample].number} and {row.number} both name {quoted(finder.files[sample])} "
            "but differ. Keep one row for each file."
        )
    return chosen, strays


def _content(row: Row, file_at: int) -> list[str]:
    return [cell.strip() for at, cell in enumerate(row.cells) if at != file_at and cell.strip()]


def _class_column(columns: dict[str, list[str]], only_named: bool) -> str | None:
    plain = {plain_name(title): title for title in reversed(columns)}
    named = next((plain[known] for known in _CLASS_NAMES if known in plain), None)
    if named or only_named:
        return named
    candidates = [title for title in columns if plain_name(title) != "split"] or list(columns)
    # A caption or a running number differs in every row.
    repeating = [t for t in candidates if len({*columns[t]} - {""}) < sum(map(bool, columns[t]))]
    return (repeating or candidates)[0]
