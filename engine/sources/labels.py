"""Choose and apply a label rule. No pixels are read."""

import posixpath
import unicodedata
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

from engine.dataset import Dataset, Grouping, Labels
from engine.errors import InputError
from engine.sources.layout import by_filename, by_folder, split_named
from engine.sources.names import quoted, user_path

LABELS_FILES = ("labels.csv", "labels.tsv", "metadata.csv", "metadata.tsv")


def find_labels(dataset: Dataset, rule: str) -> Labels:
    """The classes by `rule`: auto, folder, filename, none, source or the path of a labels file."""
    labels = _apply(dataset, rule)
    if "NA" in labels.classes.names:  # R's missing value, or North America
        note = "'NA' was read as a class. If it means that there is none, leave those cells empty."
        labels = replace(labels, notes=(*labels.notes, note))
    spellings: dict[str, str] = {}
    for name in labels.classes.names:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". "), name)
        if other != name:  # a slip in typing, or EMNIST's A and a: only the user knows
            note = f"{quoted(other)} and {quoted(name)} are spelt alike, but are two classes."
            return replace(labels, notes=(*labels.notes, note))
    return labels


def _apply(dataset: Dataset, rule: str) -> Labels:
    count = len(dataset.files)
    own = dataset.labels
    if own and rule in ("auto", "source"):
        return own
    folders, split = (
        by_folder(dataset.files) if not own or rule == "folder" else (Grouping.empty(count), None)
    )
    extras = dict(own.extras) if own else {"split": split} if split else {}
    unlabelled = Labels("none", "No classes", Grouping.empty(count), extras)

    def from_layout(rule: str, classes: Grouping) -> Labels:
        names = "folder names" if rule == "folder" else "file names"
        notes: tuple[str, ...] = ()
        if not classes.names:
            notes = (f"The {names} give no classes.",)
        elif without := int((classes.codes < 0).sum()):
            notes = (f"The {names} give no class for {without:,} of the {count:,} samples.",)
        return Labels(rule, f"Classes from the {names}", classes, extras, notes)

    if rule == "none":
        return unlabelled
    if rule == "folder":
        return from_layout(rule, folders)
    if rule == "filename":
        return from_layout(rule, by_filename(dataset.files, count - 1))
    if rule not in ("auto", "source"):
        from engine.sources.labels_file import read_labels

        labels = read_labels(dataset, [user_path(rule)], rule)
        return replace(labels, extras=extras | dict(labels.extras))

    notes: tuple[str, ...] = ()
    if paths := _labels_files(dataset):
        from engine.sources.labels_file import read_labels

        try:
            rule = str(paths[0]) if len(paths) == 1 else "source"
            labels = read_labels(dataset, paths, rule, others_label=bool(folders.names))
        except InputError as error:  # the user did not ask for this file, so it must not stop the set opening
            # Beside a single stack or table, it is likely about something else.
            notes = () if _is_one_file(dataset) else (f"A labels file was not used. {error}",)
        else:
            extras.update(labels.extras)
            if labels.classes.names:
                return replace(labels, extras=extras)
            notes = labels.notes
    if folders.names:
        labels = from_layout("folder", folders)
    elif not _is_one_file(dataset) and (named := by_filename(dataset.files, count // 2)).names:
        labels = from_layout("filename", named)
    else:
        labels = unlabelled
    return replace(labels, notes=(*notes, *labels.notes))


def _is_one_file(dataset: Dataset) -> bool:
    return all(file.startswith(f"{dataset.name}#") for file in dataset.files)


def _labels_files(dataset: Dataset) -> list[Path]:
    """The labels file in the folder or the folders that wrap its images, else one for each split."""
    if dataset.root is None:
        return []
    folders = {file.rpartition("/")[0] for file in dataset.files}
    wrapper = posixpath.commonpath(folders)
    for folder in reversed([Path(wrapper), *Path(wrapper).parents]):
        if found := _labels_file_in(dataset.root / folder):
            return found
    children = {Path(folder).relative_to(wrapper).parts[:1] for folder in folders}
    splits = sorted(child[0] for child in children if child and split_named(child[0]))
    return [path for split in splits for path in _labels_file_in(dataset.root / wrapper / split)]


def _labels_file_in(folder: Path) -> list[Path]:
    # Trying the usual spellings is quicker than listing 70,000 images again.
    for name in LABELS_FILES:
        stem, extension = name.split(".")
        for spelling in map(
            ".".join, product((stem, stem.capitalize(), stem.upper()), (extension, extension.upper()))
        ):
            with suppress(OSError):
                if (folder / spelling).is_file():
                    return [folder / spelling]
    return []
