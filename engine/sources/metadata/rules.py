"""Choose and apply a label rule. No pixels are read."""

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

MAX_UNUSABLE_FILES = 200  # text files and workbooks that are searched for labels in vain
MAX_METADATA_CELLS = 50_000_000  # in all labels files; each of their columns holds a cell for every sample
_NOTES_ON_CLASS_CHOICE = re.compile(
    "folder of its own|is named class, so|is not taken for the class|names give no class"
)


def find_labels(dataset: Dataset, rule: str, class_column: str = "") -> Labels:
    """The columns and classes by `rule`: auto, folder, filename, none, source or a labels file's path."""
    labels = with_chosen_class(dataset, _apply_rule(dataset, rule), class_column)
    if "NA" in labels.classes.names:  # R's missing value, or North America
        note = "'NA' was read as a class. If it means that there is none, leave those cells empty."
        labels = replace(labels, notes=(*labels.notes, note))
    spellings: dict[str, str] = {}
    for name in labels.classes.names:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)
        if other != name:  # a slip in typing, or EMNIST's A and a: only the user knows
            note = f"{quote_text(other)} and {quote_text(name)} are spelt alike, but are two classes."
            return replace(labels, notes=(*labels.notes, note))
    return labels


def with_chosen_class(dataset: Dataset, labels: Labels, name: str) -> Labels:
    if not name:
        return labels
    from engine.sources.tables.typed_columns import with_class

    # What was said about the column that would have been taken no longer holds.
    labels = replace(
        labels, notes=tuple(note for note in labels.notes if not _NOTES_ON_CLASS_CHOICE.search(note))
    )
    if name == "none":
        return Labels.without_classes(len(dataset.files), labels.columns, labels.notes)
    return with_class(labels, require_column_title(dataset, name, labels.columns))


def require_column_title(dataset: Dataset, name: str, titles: Collection[str]) -> str:
    """The title of the column that a user typed."""
    if not (title := find_title(name, titles)):
        raise make_no_column_error(dataset, name, titles)
    return title


def make_no_column_error(dataset: Dataset, name: str, titles: Collection[str]) -> InputError:
    known = f"Its columns are: {format_list(list(titles), 30, str)}." if titles else "It has no columns."
    return InputError(f"{dataset.name} has no column {quote_text(name)}. {known}")


def _apply_rule(dataset: Dataset, rule: str) -> Labels:
    count, own = len(dataset.files), dataset.labels
    laid_out = not own or rule == "folder"
    folders, split = classify_by_folder(dataset.files) if laid_out else (Column.empty(count), None)
    extras = dict(own.columns) if own else {"split": replace(split, origin=FROM_FOLDERS)} if split else {}

    def from_layout(rule: str, classes: Column) -> Labels:
        names = "folder names" if rule == "folder" else "file names"
        notes: tuple[str, ...] = ()
        if not classes.names:
            notes = (f"The {names} give no classes.",)
        elif without := int((classes.codes < 0).sum()):
            notes = (f"The {names} give no class for {without:,} of the {count:,} samples.",)
        return Labels(rule, f"Classes from the {names}", classes, notes=notes)

    labels = sheets = Labels.without_classes(count)
    if rule == "folder":
        labels = from_layout(rule, folders)
    elif rule == "filename":
        labels = from_layout(rule, classify_by_filename(dataset.files, count - 1))
    elif rule != "none":
        chosen = rule not in ("auto", "source")
        sheets = _read_metadata(
            dataset, rule if chosen else "", chosen or not (own.classes if own else folders).names
        )
        if sheets.classes.names:
            labels = replace(sheets, notes=(), rule=rule if chosen else sheets.rule)
            if own and own.classes.names and not chosen:  # a sample without a class there keeps its own
                pairs = zip(sheets.classes.texts(), own.classes.texts(), strict=True)
                labels = replace(
                    labels, classes=Column.from_texts(new or old for new, old in pairs), class_column=""
                )
        elif own:
            labels = own
        elif folders.names and count >= 10 and len(folders.names) > 0.8 * count:
            labels = replace(
                labels, notes=("Nearly every image has a folder of its own, so those are no classes.",)
            )
        elif folders.names:
            labels = from_layout("folder", folders)
        elif sheets.rule != "none":
            pass  # A table states that there are no classes, so none are guessed from the names.
        elif not is_one_file(dataset) and (named := classify_by_filename(dataset.files, count // 2)).names:
            labels = from_layout("filename", named)
    extras |= sheets.columns
    implied = {
        **make_folder_columns(folders),
        **(_columns_from_file_names(dataset) if laid_out else {}),
        **dataset.file_columns,
    }
    role = labels.class_column
    for title, column in implied.items():
        if title in extras and extras[title].texts() != column.texts():
            title = f"{title} ({'file' if column.origin == FROM_FILES else 'found'})"
        extras.setdefault(title, column)
        if labels.rule in ("folder", "filename") and labels.classes.names == column.names and not role:
            role = title if np.array_equal(labels.classes.codes, column.codes) else ""
    return replace(labels, columns=extras, notes=(*sheets.notes, *labels.notes), class_column=role)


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
        if column.numbers is not None or len(column.names) < 0.8 * len(dataset.files)  # not a hash
    }


def _read_metadata(dataset: Dataset, chosen: str, guess: bool) -> Labels:
    """The columns of the `chosen` sheet, or of all that lie with the source and name its samples."""
    paths = {expand_user_path(chosen): True} if chosen else find_metadata_files(dataset)
    nothing = Labels.without_classes(len(dataset.files))
    if not paths:
        return nothing
    from engine.sources.metadata.joining import join_tables
    from engine.sources.metadata.labels_file import UnrelatedTableError, read_metadata_tables
    from engine.sources.metadata.matching import SampleFinder

    finder, sheets, notes = SampleFinder(dataset), [], []
    unusable_files = cells = 0
    with reading_members():
        for index, (path, meant) in enumerate(paths.items()):
            if limit := _limit_reached(unusable_files, cells):
                notes.append(
                    f"Not searched for labels: {format_count(len(paths) - index, 'file')}, such as "
                    f"{quote_text(escape_undecodable(path.name))}, because {limit}. "
                    "If they hold labels, join them into one file named labels.csv."
                )
                break
            try:
                entries = read_metadata_tables(path, finder, meant)
            except InputError as error:
                if chosen:
                    raise
                # The user did not ask for this file, so it must not stop the set opening. Beside a single
                # stack or table, it is likely about something else.
                elsewhere = isinstance(error, UnrelatedTableError) and (
                    not meant or dataset.labels or is_one_file(dataset)
                )
                notes += [] if elsewhere else [f"A labels file was not used. {error}"]
                unusable_files += 1
            else:
                sheets += entries
                cells += len(dataset.files) * sum(len(entry.columns) for entry in entries)
    labels = join_tables(dataset, sheets, guess) if sheets else nothing
    return replace(labels, notes=(*notes, *labels.notes))


def _limit_reached(unusable_files: int, cells: int) -> str:
    """Return the reason why no further labels file is read, or an empty string."""
    if unusable_files >= MAX_UNUSABLE_FILES:
        return f"{unusable_files:,} other files gave no labels"
    if cells >= MAX_METADATA_CELLS:
        return "more labels files would take too much memory"
    return ""
