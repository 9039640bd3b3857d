"""Join the metadata tables of a data set into one set of columns, and choose the class column."""

from collections.abc import Sequence
from dataclasses import replace

from engine.core.dataset import Column, Dataset, Labels
from engine.core.phrases import format_count, quote_text
from engine.sources.layout import find_split_in_path
from engine.sources.metadata.labels_file import METADATA_CLASS_TITLES, MetadataTable
from engine.sources.tables.delimited import normalize_title
from engine.sources.tables.typed_columns import (
    convert_to_classes,
    explain_rejected_class,
    looks_like_class,
    may_be_class,
    parse_columns,
)

# When EigenLens exports a cleaned copy of a data set, its metadata table has this column.
ORIGINAL_PATH = "original_path"


def join_tables(dataset: Dataset, tables: Sequence[MetadataTable], guess: bool) -> Labels:
    """Join the tables into labels.

    If `guess` is False, a column becomes the class column only if it has a title such as "class".
    """
    count = len(dataset.files)
    cells, origins = _merge_columns(tables)
    notes = [note for table in tables for note in table.notes]
    matched = set[int]().union(*(table.matched for table in tables))
    if missing := count - len(matched):
        first = next(file for sample, file in enumerate(dataset.files) if sample not in matched)
        paths = {table.path for table in tables}
        where = tables[0].name if len(paths) == 1 else f"any of {len(paths):,} labels files"
        notes.append(f"No row in {where} for {format_count(missing, 'sample')}, such as {quote_text(first)}.")
    columns: dict[str, Column] = _split_from_table_names(tables, count)
    for title, column in cells.items():
        columns |= parse_columns({title: column}, origins[title].name)

    if ORIGINAL_PATH in cells and "class" in cells:
        # A cleaned copy that EigenLens exported always has a class column. Even if that column is empty, do
        # not guess another one.
        classes, origin = Column.from_texts(cells["class"]), origins["class"]
        if not classes.names:
            return Labels("source", "No classes", classes, columns, tuple(notes))
        rule = _choose_rule(dataset, tables, origin, "class")
        return Labels(rule, f"Classes from {origin.name}", classes, columns, tuple(notes), "class")

    titles = [title for title in cells if title in columns]
    named = [title for title in titles if normalize_title(title) in METADATA_CLASS_TITLES]
    named.sort(
        key=lambda title: (tables.index(origins[title]), METADATA_CLASS_TITLES.index(normalize_title(title)))
    )
    class_title = next((title for title in named if may_be_class(columns[title])), "")
    notes += [explain_rejected_class(named[0])] if named and not class_title else []
    if not named and guess:
        flags = [title for title in titles if set(cells[title]) <= {"", "0", "1", "0.0", "1.0"}]
        if decoded := _decode_one_hot({title: cells[title] for title in flags}):
            class_title, origins["class"] = "class", origins[flags[0]]
            columns = {title: column for title, column in columns.items() if title not in flags}
            columns |= parse_columns({"class": decoded}, origins["class"].name)
        else:
            class_title = _guess_class_column({title: columns[title] for title in titles}, origins)
            if class_title and len(titles) > 1:
                name = origins[class_title].name
                notes.append(f"No column of {name} is named class, so {quote_text(class_title)} was taken.")
    if not class_title:
        return Labels.without_classes(count, columns, tuple(notes))
    origin, classes = origins[class_title], convert_to_classes(columns[class_title])
    rule = _choose_rule(dataset, tables, origin, class_title)
    return Labels(rule, f"Classes from {origin.name}", classes, columns, tuple(notes), class_title)


def _choose_rule(
    dataset: Dataset, tables: Sequence[MetadataTable], origin: MetadataTable, class_title: str
) -> str:
    """Return the label rule: the path of the table that holds the classes.

    Return "source" instead if the classes come from several files, or from a file inside a ZIP.
    """
    several = any(
        table.path != origin.path and table.matched - origin.matched and class_title in table.columns
        for table in tables
    )
    zipped = dataset.root and dataset.root.is_file() and dataset.root in origin.path.parents
    return "source" if several or zipped else str(origin.path)


def _merge_columns(tables: Sequence[MetadataTable]) -> tuple[dict[str, list[str]], dict[str, MetadataTable]]:
    """Return the cells of each column, and the table that each column first appears in.

    Columns with the same title are merged, as when each split has its own table. They stay separate if they
    disagree about a sample.
    """
    columns: dict[str, list[str]] = {}
    origins: dict[str, MetadataTable] = {}
    for table in tables:
        for title, cells in table.columns.items():
            same = next(
                (
                    known
                    for known in columns
                    if normalize_title(known) == normalize_title(title) and origins[known] is not table
                ),
                None,
            )
            if same and any(
                old and new and old != new for old, new in zip(columns[same], cells, strict=True)
            ):
                same, title = None, f"{title} ({table.name})"
            if same:
                cells = [old or new for old, new in zip(columns[same], cells, strict=True)]
            columns[same or title] = cells
            origins.setdefault(same or title, table)
    return columns, origins


def _split_from_table_names(tables: Sequence[MetadataTable], count: int) -> dict[str, Column]:
    """Make a split column from the names of tables such as `train.csv` and `test.csv`."""
    splits = [""] * count
    for table in tables:
        for sample in table.matched if (split := find_split_in_path(table.path.name)) else ():
            splits[sample] = splits[sample] or split
    return (
        {"split": replace(Column.from_texts(splits), origin="the sheets' names")}
        if len(set(splits) - {""}) > 1
        else {}
    )


def _decode_one_hot(flags: dict[str, list[str]]) -> list[str]:
    """Turn one-hot columns into one column of their titles. Return [] if the columns are not one-hot."""
    ticked = [
        [title for title, cell in zip(flags, cells, strict=True) if cell.startswith("1")]
        for cells in zip(*flags.values(), strict=True)
    ]
    return ["".join(titles) for titles in ticked] if len(flags) > 1 and max(map(len, ticked)) == 1 else []


def _guess_class_column(columns: dict[str, Column], origins: dict[str, MetadataTable]) -> str:
    """Return the title of the column that most likely holds the classes, or an empty string.

    All columns of a labels file are considered. Other tables are considered only if they have a single
    column. The first suitable text column wins. A numeric column wins only if no other column is suitable.
    """
    suitable = [
        title
        for title, column in columns.items()
        if (origins[title].is_labels_file or len(origins[title].columns) == 1)
        and looks_like_class(title, column)
    ]
    text_titles = [title for title in suitable if columns[title].numbers is None]
    if text_titles:
        return text_titles[0]
    return suitable[0] if len(suitable) == 1 else ""
