"""Apply the user's class edits, and choose which samples of a data set are analysed."""

import contextlib
import os
import posixpath
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from engine.core.dataset import FROM_OBJECTS, Array, Column, Dataset, Labels
from engine.core.paths import expand_user_path
from engine.errors import InputError
from engine.pipeline.columns import list_offered_columns, match_conditions
from engine.settings import Settings

NO_OBJECT = "no object was found"


def apply_class_edits(labels: Labels, files: Iterable[str], edits: tuple[tuple[str, str], ...]) -> Labels:
    """Return the labels with the user's (file, class) edits applied."""
    if not edits:
        return labels
    # New classes are added after the existing ones, so that the existing ones keep their colours.
    changes = dict(edits)
    names = tuple(filter(None, dict.fromkeys(chain(labels.classes.names, changes.values()))))
    # The code -2 marks a file that has no edit, and -1 a file whose class was removed.
    index = {None: -2, "": -1} | {name: code for code, name in enumerate(names)}
    given = np.fromiter((index[changes.get(file)] for file in files), np.int32)
    codes = np.where(given == -2, labels.classes.codes, given)
    return replace(labels, classes=Column(names, codes), description=_describe_edited(labels, codes))


def _describe_edited(original: Labels, codes: Array) -> str:
    """Describe where the classes come from.

    `original` holds the labels before the user's edits, and `codes` holds the class codes after them.
    """
    unchanged, labelled = codes == original.classes.codes, codes >= 0
    if unchanged.all():
        return original.description
    if not labelled.any():
        return "No classes"
    if (unchanged & labelled).any():
        return f"{original.description}, edited"
    return "Classes assigned by the user"


def ranks_in_class(classes: Column) -> Array:
    """For each sample, count the earlier samples of the same class. Unlabelled samples form one class."""
    order = np.argsort(classes.codes, kind="stable")
    ordered = classes.codes[order]
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return ranks


def choose_rows(dataset: Dataset, labels: Labels, settings: Settings) -> Array:
    """Return the rows that pass every filter of the settings, in ascending order."""
    keep = np.ones(len(dataset.files), bool)
    for _, passing in iter_filters(dataset, labels, settings):
        keep &= passing
    if keep.sum() < 2:
        raise InputError(
            f"This subset of {dataset.name} leaves {'one sample' if keep.any() else 'no samples'}. "
            "At least two are needed."
        )
    return np.flatnonzero(keep)


def iter_filters(dataset: Dataset, labels: Labels, settings: Settings) -> Iterator[tuple[str, Array]]:
    """Yield (reason, mask) for each active filter.

    The reason says why rows are left out. The mask is True for the rows that are kept.

    `limit` is applied before the exclusions. Otherwise, excluding one image would bring another image in.
    """
    classes = labels.classes
    eligible = np.ones(len(dataset.files), bool)
    sizes = next(
        (column.numbers for column in labels.columns.values() if column.origin == FROM_OBJECTS), None
    )
    if sizes is not None:
        yield NO_OBJECT, (eligible := ~np.isnan(sizes))
    if settings.classes:
        wanted = [unicodedata.normalize("NFC", name) for name in settings.classes]
        if missing := [name for name in wanted if name not in classes.names]:
            known = ", ".join(classes.names[:12]) + (", ..." if len(classes.names) > 12 else "")
            remedy = f"Its classes are: {known}." if known else "It has no classes."
            raise InputError(f'{dataset.name} has no class "{missing[0]}". {remedy}')
        yield (
            "its class is not chosen",
            np.isin(classes.codes, [classes.names.index(name) for name in wanted]),
        )
    if settings.where:
        columns = list_offered_columns(dataset, labels, replace(settings, ignore_column=())) | {
            "class": classes
        }
        eligible = eligible & match_conditions(dataset, columns, settings.where)
        yield f"it does not meet {', '.join(settings.where)}", eligible
    if settings.limit is not None:
        within_limit = np.zeros(len(eligible), bool)
        within_limit[eligible] = ranks_in_class(classes.take(eligible)) < settings.limit
        yield f"it is not among the first {settings.limit:,}", within_limit
    if not settings.only and any(edit.kind == "only" for edit in settings.unplaced):
        raise InputError(
            f"None of the chosen samples is left in {dataset.name}. Go back to all, or open it anew."
        )
    if settings.only:
        yield "it is not among the chosen samples", _match_sample_names(dataset, settings.only)
    if settings.exclude:
        yield "excluded", ~_match_sample_names(dataset, settings.exclude)


def _match_sample_names(dataset: Dataset, names: Collection[str]) -> Array:
    """Return a mask of the rows that have one of these names."""

    def match(names: Iterable[str]) -> tuple[Array, bool]:
        wanted = set(names)
        found = np.fromiter((file in wanted for file in dataset.files), bool, len(dataset.files))
        return found, found.sum() == len(wanted)

    found, all_found = match(names)
    return found if all_found else match(resolve_sample_names(dataset, names))[0]


def resolve_sample_names(dataset: Dataset, typed: Iterable[str]) -> list[str]:
    r"""Convert typed names, such as `a\0.jpg` or a full path, to the data set's own names for the samples."""
    names = list(typed)
    if not names or (known := set(dataset.files)).issuperset(names):
        return names
    spellings = {_normalize_name(file): file for file in dataset.files}
    for index, name in enumerate(names):
        if name not in known:
            paths = [name]
            with contextlib.suppress(ValueError, OSError):
                path = expand_user_path(name)
                if dataset.root:
                    paths.append(os.path.relpath(path.parent.resolve() / path.name, dataset.root))
            names[index] = next(
                (spellings[key] for key in map(_normalize_name, paths) if key in spellings), ""
            )
            if not names[index]:
                raise InputError(
                    f'{dataset.name} has no sample "{name}". Name it as the file column of scores.csv does.'
                )
    return names


def _normalize_name(name: str) -> str:
    return os.path.normcase(posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/")))
