"""Join the sheets about a set into its columns, and find the class among them."""

from collections.abc import Sequence
from dataclasses import replace

from engine.core.dataset import Dataset, Grouping, Labels
from engine.core.phrases import counted, quoted
from engine.sources.layout import split_in
from engine.sources.metadata.labels_file import NAMED_AS_CLASS, Entries
from engine.sources.tables.delimited import plain_name
from engine.sources.tables.typed_columns import (
    classes_of,
    looks_like_class,
    may_be_class,
    passed_over,
    typed_columns,
)

ORIGINAL_PATH = "original_path"  # this column marks the metadata table of a cleaned copy


def joined(dataset: Dataset, sheets: Sequence[Entries], guess: bool) -> Labels:
    """Unless it may `guess`, only a column that is named as the class gives classes."""
    count, (cells, homes) = len(dataset.files), _merged(sheets)
    notes, matched = (
        [note for sheet in sheets for note in sheet.notes],
        set[int]().union(*(one.matched for one in sheets)),
    )
    if missing := count - len(matched):
        first = next(file for sample, file in enumerate(dataset.files) if sample not in matched)
        paths = {sheet.path for sheet in sheets}
        where = sheets[0].name if len(paths) == 1 else f"any of {len(paths):,} labels files"
        notes.append(f"No row in {where} for {counted(missing, 'sample')}, such as {quoted(first)}.")
    extras: dict[str, Grouping] = _split_by_sheet(sheets, count)
    for title, column in cells.items():
        extras |= typed_columns({title: column}, homes[title].name)

    if ORIGINAL_PATH in cells and "class" in cells:
        # A cleaned copy states its classes, even if it has none, so nothing is guessed.
        classes, home = Grouping.of(cells["class"]), homes["class"]
        if not classes.names:
            return Labels("source", "No classes", classes, extras, tuple(notes))
        rule = _rule(dataset, sheets, home, "class")
        return Labels(rule, f"Classes from {home.name}", classes, extras, tuple(notes), "class")

    titles = [title for title in cells if title in extras]
    named = [title for title in titles if plain_name(title) in NAMED_AS_CLASS]
    named.sort(key=lambda title: (sheets.index(homes[title]), NAMED_AS_CLASS.index(plain_name(title))))
    label = next((title for title in named if may_be_class(extras[title])), "")
    notes += [passed_over(named[0])] if named and not label else []
    if not named and guess:
        flags = [title for title in titles if set(cells[title]) <= {"", "0", "1", "0.0", "1.0"}]
        if ticked := _one_hot({title: cells[title] for title in flags}):
            label, homes["class"] = "class", homes[flags[0]]
            extras = {title: one for title, one in extras.items() if title not in flags}
            extras |= typed_columns({"class": ticked}, homes["class"].name)
        elif label := _likeliest({title: extras[title] for title in titles}, homes):
            notes += [f"No column of {homes[label].name} is named class, so {quoted(label)} was taken."] * (
                len(titles) > 1
            )
    if not label:
        return Labels.without_classes(count, extras, tuple(notes))
    home, classes = homes[label], classes_of(extras[label])
    rule = _rule(dataset, sheets, home, label)
    return Labels(rule, f"Classes from {home.name}", classes, extras, tuple(notes), label)


def _rule(dataset: Dataset, sheets: Sequence[Entries], home: Entries, label: str) -> str:
    """Give the path of the table with the classes, or "source" if no single file on disk has them all."""
    several = any(
        one.path != home.path and one.matched - home.matched and label in one.columns for one in sheets
    )
    zipped = dataset.root and dataset.root.is_file() and dataset.root in home.path.parents
    return "source" if several or zipped else str(home.path)


def _merged(sheets: Sequence[Entries]) -> tuple[dict[str, list[str]], dict[str, Entries]]:
    """Columns of one title are one, as with a sheet for each split, unless they disagree about a sample."""
    columns: dict[str, list[str]] = {}
    homes: dict[str, Entries] = {}
    for sheet in sheets:
        for title, cells in sheet.columns.items():
            same = next(
                (
                    known
                    for known in columns
                    if plain_name(known) == plain_name(title) and homes[known] is not sheet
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


def _split_by_sheet(sheets: Sequence[Entries], count: int) -> dict[str, Grouping]:
    """From `train.csv` and `test.csv`."""
    splits = [""] * count
    for sheet in sheets:
        for sample in sheet.matched if (split := split_in(sheet.path.name)) else ():
            splits[sample] = splits[sample] or split
    return (
        {"split": replace(Grouping.of(splits), origin="the sheets' names")}
        if len(set(splits) - {""}) > 1
        else {}
    )


def _one_hot(flags: dict[str, list[str]]) -> list[str]:
    """A column of ones and zeros for each class, as one column of their titles; else empty."""
    ticked = [
        [title for title, cell in zip(flags, cells, strict=True) if cell.startswith("1")]
        for cells in zip(*flags.values(), strict=True)
    ]
    return ["".join(titles) for titles in ticked] if len(flags) > 1 and max(map(len, ticked)) == 1 else []


def _likeliest(columns: dict[str, Grouping], homes: dict[str, Entries]) -> str:
    """In a labels file, the first column of a few words or the only one of codes; else a sole column."""
    suiting = [
        title
        for title, column in columns.items()
        if (homes[title].meant or len(homes[title].columns) == 1) and looks_like_class(title, column)
    ]
    words = [title for title in suiting if columns[title].numbers is None]
    return words[0] if words else suiting[0] if len(suiting) == 1 else ""
