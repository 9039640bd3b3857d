"""Join the sheets about a set into its columns, and find the class among them."""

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

ORIGINAL_PATH = "original_path"  # this column marks the metadata table of a cleaned copy


def join_tables(dataset: Dataset, sheets: Sequence[MetadataTable], guess: bool) -> Labels:
    """Unless it may `guess`, only a column that is named as the class gives classes."""
    count, (cells, homes) = len(dataset.files), _merge_columns(sheets)
    notes, matched = (
        [note for sheet in sheets for note in sheet.notes],
        set[int]().union(*(one.matched for one in sheets)),
    )
    if missing := count - len(matched):
        first = next(file for sample, file in enumerate(dataset.files) if sample not in matched)
        paths = {sheet.path for sheet in sheets}
        where = sheets[0].name if len(paths) == 1 else f"any of {len(paths):,} labels files"
        notes.append(f"No row in {where} for {format_count(missing, 'sample')}, such as {quote_text(first)}.")
    extras: dict[str, Column] = _split_from_table_names(sheets, count)
    for title, column in cells.items():
        extras |= parse_columns({title: column}, homes[title].name)

    if ORIGINAL_PATH in cells and "class" in cells:
        # A cleaned copy states its classes, even if it has none, so nothing is guessed.
        classes, home = Column.from_texts(cells["class"]), homes["class"]
        if not classes.names:
            return Labels("source", "No classes", classes, extras, tuple(notes))
        rule = _choose_rule(dataset, sheets, home, "class")
        return Labels(rule, f"Classes from {home.name}", classes, extras, tuple(notes), "class")

    titles = [title for title in cells if title in extras]
    named = [title for title in titles if normalize_title(title) in METADATA_CLASS_TITLES]
    named.sort(
        key=lambda title: (sheets.index(homes[title]), METADATA_CLASS_TITLES.index(normalize_title(title)))
    )
    label = next((title for title in named if may_be_class(extras[title])), "")
    notes += [explain_rejected_class(named[0])] if named and not label else []
    if not named and guess:
        flags = [title for title in titles if set(cells[title]) <= {"", "0", "1", "0.0", "1.0"}]
        if ticked := _decode_one_hot({title: cells[title] for title in flags}):
            label, homes["class"] = "class", homes[flags[0]]
            extras = {title: one for title, one in extras.items() if title not in flags}
            extras |= parse_columns({"class": ticked}, homes["class"].name)
        elif label := _guess_class_column({title: extras[title] for title in titles}, homes):
            notes += [
                f"No column of {homes[label].name} is named class, so {quote_text(label)} was taken."
            ] * (len(titles) > 1)
    if not label:
        return Labels.without_classes(count, extras, tuple(notes))
    home, classes = homes[label], convert_to_classes(extras[label])
    rule = _choose_rule(dataset, sheets, home, label)
    return Labels(rule, f"Classes from {home.name}", classes, extras, tuple(notes), label)


def _choose_rule(dataset: Dataset, sheets: Sequence[MetadataTable], home: MetadataTable, label: str) -> str:
    """Give the path of the table with the classes, or "source" if no single file on disk has them all."""
    several = any(
        one.path != home.path and one.matched - home.matched and label in one.columns for one in sheets
    )
    zipped = dataset.root and dataset.root.is_file() and dataset.root in home.path.parents
    return "source" if several or zipped else str(home.path)


def _merge_columns(sheets: Sequence[MetadataTable]) -> tuple[dict[str, list[str]], dict[str, MetadataTable]]:
    """Columns of one title are one, as with a sheet for each split, unless they disagree about a sample."""
    columns: dict[str, list[str]] = {}
    homes: dict[str, MetadataTable] = {}
    for sheet in sheets:
        for title, cells in sheet.columns.items():
            same = next(
                (
                    known
                    for known in columns
                    if normalize_title(known) == normalize_title(title) and homes[known] is not sheet
                ),
                None,
            )
            if same and any(
                old and new and old != new for old, new in zip(columns[same], cells, strict=True)
            ):
                same, title = None, f"{title} ({sheet.name})"
            if same:
                cells = [old or new for old, new in zip(columns[same], cells, strict=True)]
            columns[same or title] = cells
            homes.setdefault(same or title, sheet)
    return columns, homes


def _split_from_table_names(sheets: Sequence[MetadataTable], count: int) -> dict[str, Column]:
    """From `train.csv` and `test.csv`."""
    splits = [""] * count
    for sheet in sheets:
        for sample in sheet.matched if (split := find_split_in_path(sheet.path.name)) else ():
            splits[sample] = splits[sample] or split
    return (
        {"split": replace(Column.from_texts(splits), origin="the sheets' names")}
        if len(set(splits) - {""}) > 1
        else {}
    )


def _decode_one_hot(flags: dict[str, list[str]]) -> list[str]:
    """A column of ones and zeros for each class, as one column of their titles; else empty."""
    ticked = [
        [title for title, cell in zip(flags, cells, strict=True) if cell.startswith("1")]
        for cells in zip(*flags.values(), strict=True)
    ]
    return ["".join(titles) for titles in ticked] if len(flags) > 1 and max(map(len, ticked)) == 1 else []


def _guess_class_column(columns: dict[str, Column], homes: dict[str, MetadataTable]) -> str:
    """In a labels file, the first column of a few words or the only one of codes; else a sole column."""
    suiting = [
        title
        for title, column in columns.items()
        if (homes[title].is_labels_file or len(homes[title].columns) == 1) and looks_like_class(title, column)
    ]
    words = [title for title in suiting if columns[title].numbers is None]
    return words[0] if words else suiting[0] if len(suiting) == 1 else ""
