"""Choose and apply a label rule, which says where the classes come from. No pixels are read."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from engine.core.dataset import FROM_FILE_NAMES, FROM_FILES, FROM_FOLDERS, Column, Dataset, Labels
from engine.core.names import escape_undecodable, find_title
from engine.core.paths import expand_user_path
from engine.core.phrases import format_count, format_list, quote_text
from engine.errors import InputError
from engine.sources.layout import (
    classify_by_filename,
    classify_by_folder,
    make_folder_columns,
    split_file_names,
)
from engine.sources.metadata.discovery import find_metadata_files, is_one_file
from engine.sources.zip_files import reading_members

# The search stops after it has tried this many text files and workbooks that contain no labels.
MAX_UNUSABLE_FILES = 200
# This limits the cells of all labels files together. Each of their columns has a cell for every sample.
MAX_METADATA_CELLS = 50_000_000
_NOTES_ON_CLASS_CHOICE = re.compile(
    "folder of its own|is named class, so|is not taken for the class|names give no class"
)


def find_labels(dataset: Dataset, rule: str, class_column: str = "") -> Labels:
    """Find the classes and columns.

    `rule` is "auto", "folder", "filename", "none", "source" or the path of a file.
    """
    labels = with_chosen_class(dataset, _apply_rule(dataset, rule), class_column)
    if "NA" in labels.classes.names:
        # "NA" can mean a missing value, as it does in R. It can also be a real class, such as North America.
        note = "'NA' was read as a class. If it means that there is none, leave those cells empty."
        labels = replace(labels, notes=(*labels.notes, note))
    spellings: dict[str, str] = {}
    for name in labels.classes.names:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)
        if other != name:
            # Only the user knows whether this is a typo. In EMNIST, "A" and "a" really are different classes.
            note = f"{quote_text(other)} and {quote_text(name)} are spelt alike, but are two classes."
            return replace(labels, notes=(*labels.notes, note))
    return labels


def with_chosen_class(dataset: Dataset, labels: Labels, name: str) -> Labels:
    """Take the classes from the column with this name.

    The name "none" removes the classes. An empty name changes nothing.
    """
    if not name:
        return labels
    from engine.sources.tables.typed_columns import with_class

    # Drop the notes about the automatic choice of a class column, because they no longer apply.
    labels = replace(
        labels, notes=tuple(note for note in labels.notes if not _NOTES_ON_CLASS_CHOICE.search(note))
    )
    if name == "none":
        return Labels.without_classes(len(dataset.files), labels.columns, labels.notes)
    return with_class(labels, require_column_title(dataset, name, labels.columns))


def require_column_title(dataset: Dataset, name: str, titles: Collection[str]) -> str:
    """Return the exact title of the column that the user typed, or raise an InputError."""
    if not (title := find_title(name, titles)):
        raise make_no_column_error(dataset, name, titles)
    return title


def make_no_column_error(dataset: Dataset, name: str, titles: Collection[str]) -> InputError:
    known = f"Its columns are: {format_list(list(titles), 30, str)}." if titles else "It has no columns."
    return InputError(f"{dataset.name} has no column {quote_text(name)}. {known}")


def _apply_rule(dataset: Dataset, rule: str) -> Labels:
    count, source_labels = len(dataset.files), dataset.labels
    uses_layout = not source_labels or rule == "folder"
    folders, split = classify_by_folder(dataset.files) if uses_layout else (Column.empty(count), None)
    if source_labels:
        columns = dict(source_labels.columns)
    else:
        columns = {"split": replace(split, origin=FROM_FOLDERS)} if split else {}

    def from_layout(rule: str, classes: Column) -> Labels:
        names = "folder names" if rule == "folder" else "file names"
        notes: tuple[str, ...] = ()
        if not classes.names:
            notes = (f"The {names} give no classes.",)
        elif without := int((classes.codes < 0).sum()):
            notes = (f"The {names} give no class for {without:,} of the {count:,} samples.",)
        return Labels(rule, f"Classes from the {names}", classes, notes=notes)

    labels = metadata = Labels.without_classes(count)
    if rule == "folder":
        labels = from_layout(rule, folders)
    elif rule == "filename":
        labels = from_layout(rule, classify_by_filename(dataset.files, count - 1))
    elif rule != "none":
        chosen = rule not in ("auto", "source")
        metadata = _read_metadata(
            dataset,
            rule if chosen else "",
            chosen or not (source_labels.classes if source_labels else folders).names,
        )
        if metadata.classes.names:
            labels = replace(metadata, notes=(), rule=rule if chosen else metadata.rule)
            if source_labels and source_labels.classes.names and not chosen:
                # A sample without a class in the metadata keeps the class that the source gave it.
                pairs = zip(metadata.classes.texts(), source_labels.classes.texts(), strict=True)
                labels = replace(
                    labels, classes=Column.from_texts(new or old for new, old in pairs), class_column=""
                )
        elif source_labels:
            labels = source_labels
        elif folders.names and count >= 10 and len(folders.names) > 0.8 * count:
            labels = replace(
                labels, notes=("Nearly every image has a folder of its own, so those are no classes.",)
            )
        elif folders.names:
            labels = from_layout("folder", folders)
        elif metadata.rule != "none":
            pass  # A table states that there are no classes, so none are guessed from the names.
        elif not is_one_file(dataset) and (named := classify_by_filename(dataset.files, count // 2)).names:
            labels = from_layout("filename", named)
    columns |= metadata.columns
    implied = {
        **make_folder_columns(folders),
        **(_columns_from_file_names(dataset) if uses_layout else {}),
        **dataset.file_columns,
    }
    class_title = labels.class_column
    for title, column in implied.items():
        if title in columns and columns[title].texts() != column.texts():
            title = f"{title} ({'file' if column.origin == FROM_FILES else 'found'})"
        columns.setdefault(title, column)
        if labels.rule in ("folder", "filename") and labels.classes.names == column.names and not class_title:
            class_title = title if np.array_equal(labels.classes.codes, column.codes) else ""
    return replace(labels, columns=columns, notes=(*metadata.notes, *labels.notes), class_column=class_title)


def _columns_from_file_names(dataset: Dataset) -> dict[str, Column]:
    if is_one_file(dataset) or not (fields := split_file_names(dataset.files)):
        return {}
    from engine.sources.tables.typed_columns import parse_column

    columns = {
        title: parse_column(cells, [*filter(None, dict.fromkeys(cells))], True)
        for title, cells in fields.items()
    }
    return {
        title: replace(column, origin=FROM_FILE_NAMES)
        for title, column in columns.items()
        # Text that differs for nearly every file, such as a hash, is of no use.
        if column.numbers is not None or len(column.names) < 0.8 * len(dataset.files)
    }


def _read_metadata(dataset: Dataset, chosen: str, guess: bool) -> Labels:
    """Read the metadata table that the user chose.

    If the user chose none, read every table that is found and contains sample names.
    """
    paths = {expand_user_path(chosen): True} if chosen else find_metadata_files(dataset)
    nothing = Labels.without_classes(len(dataset.files))
    if not paths:
        return nothing
    from engine.sources.metadata.joining import join_tables
    from engine.sources.metadata.labels_file import UnrelatedTableError, read_metadata_tables
    from engine.sources.metadata.matching import SampleFinder

    finder, tables, notes = SampleFinder(dataset), [], []
    unusable_files = cells = 0
    with reading_members():
        for index, (path, is_labels_file) in enumerate(paths.items()):
            if limit := _limit_reached(unusable_files, cells):
                notes.append(
                    f"Not searched for labels: {format_count(len(paths) - index, 'file')}, such as "
                    f"{quote_text(escape_undecodable(path.name))}, because {limit}. "
                    "If they hold labels, join them into one file named labels.csv."
                )
                break
            try:
                entries = read_metadata_tables(path, finder, is_labels_file)
            except InputError as error:
                if chosen:
                    raise
                # The user did not choose this file, so its errors must not stop the data set from opening. If
                # the source is a single stack or table, an unrelated file in its folder probably describes
                # other data. The user gets no note about such a file.
                is_about_other_data = isinstance(error, UnrelatedTableError) and (
                    not is_labels_file or dataset.labels or is_one_file(dataset)
                )
                notes += [] if is_about_other_data else [f"A labels file was not used. {error}"]
                unusable_files += 1
            else:
                tables += entries
                cells += len(dataset.files) * sum(len(entry.columns) for entry in entries)
    labels = join_tables(dataset, tables, guess) if tables else nothing
    return replace(labels, notes=(*notes, *labels.notes))


def _limit_reached(unusable_files: int, cells: int) -> str:
    """Return the reason why no further labels file is read, or an empty string."""
    if unusable_files >= MAX_UNUSABLE_FILES:
        return f"{unusable_files:,} other files gave no labels"
    if cells >= MAX_METADATA_CELLS:
        return "more labels files would take too much memory"
    return ""
