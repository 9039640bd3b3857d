"""Choose and apply a label rule. No pixels are read."""

import unicodedata
from dataclasses import replace

from engine.core.dataset import Dataset, Grouping, Labels
from engine.core.names import quoted
from engine.core.paths import user_path
from engine.errors import InputError
from engine.sources.labels.sheets import is_one_file, sheets_of
from engine.sources.layout import by_filename, by_folder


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
        from engine.sources.labels.labels_file import read_labels

        labels = read_labels(dataset, [user_path(rule)], rule)
        return replace(labels, extras=extras | dict(labels.extras))

    found, notes = _from_sheets(dataset, extras, bool((own.classes if own else folders).names))
    if own and found:  # a sample without a class there keeps its own
        classes = [new or old for new, old in zip(found.classes.texts(), own.classes.texts(), strict=True)]
        return replace(found, classes=Grouping.of(classes))
    if found:
        return found
    if own:
        labels = replace(own, extras=extras)
    elif folders.names:
        labels = from_layout("folder", folders)
    elif not is_one_file(dataset) and (named := by_filename(dataset.files, count // 2)).names:
        labels = from_layout("filename", named)
    else:
        labels = unlabelled
    return replace(labels, notes=(*notes, *labels.notes))


def _from_sheets(
    dataset: Dataset, extras: dict[str, Grouping], labelled: bool
) -> tuple[Labels | None, tuple[str, ...]]:
    """The first labels file with classes gives them. The columns of all are added to `extras`."""
    found, notes, columns = None, list[str](), dict[str, Grouping]()
    for paths in sheets_of(dataset):
        from engine.sources.labels.labels_file import read_labels

        try:
            rule = str(paths[0]) if len(paths) == 1 else "source"
            labels = read_labels(dataset, paths, rule, others_label=labelled or found is not None)
        except InputError as error:  # the user did not ask for this file, so it must not stop the set opening
            # Beside a single stack or table, it is likely about something else.
            notes += (
                [] if dataset.labels or is_one_file(dataset) else [f"A labels file was not used. {error}"]
            )
            continue
        columns |= {title: column for title, column in labels.extras.items() if title not in columns}
        found = found or (labels if labels.classes.names else None)
        notes += labels.notes
    extras.update(columns)
    return found and replace(found, extras=extras, notes=tuple(notes)), tuple(notes)
