"""The user's class edits, and which samples of a data set are analysed."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from engine.dataset import Array, Dataset, Grouping, Labels
from engine.errors import InputError
from engine.settings import Settings


def edited(labels: Labels, files: tuple[str, ...], edits: tuple[tuple[str, str], ...]) -> Labels:
    if not edits:
        return labels
    # New classes come after the old ones, which so keep their colours.
    changes, names = dict(edits), tuple(dict.fromkeys([*labels.classes.names, *(n for _, n in edits if n)]))
    index, codes = {"": -1} | {name: code for code, name in enumerate(names)}, labels.classes.codes.copy()
    for row, file in enumerate(files):
        if file in changes:
            codes[row] = index[changes[file]]
    return replace(labels, classes=Grouping(names, codes))


def ranks_in_class(classes: Grouping) -> Array:
    """(N,) how many samples of the same class come before each. The unlabelled count as one class."""
    order = np.argsort(classes.codes, kind="stable")
    ordered, ranks = classes.codes[order], np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return ranks


def chosen_rows(dataset: Dataset, classes: Grouping, settings: Settings) -> Array:
    """(n,) ascending. Exclusion comes last, so that it does not pull a further image in under the limit."""
    keep = np.ones(len(dataset.files), bool)
    if settings.classes:
        wanted = [unicodedata.normalize("NFC", name) for name in settings.classes]
        if missing := [name for name in wanted if name not in classes.names]:
            known = ", ".join(classes.names[:12]) + (", ..." if len(classes.names) > 12 else "")
            remedy = f"Its classes are: {known}." if known else "It has no classes."
            raise InputError(f'{dataset.name} has no class "{missing[0]}". {remedy}')
        keep &= np.isin(classes.codes, [classes.names.index(name) for name in wanted])
    if settings.limit is not None:
        keep &= ranks_in_class(classes) < settings.limit
    if settings.only:
        keep &= _named(dataset, settings.only)
    if settings.exclude:
        keep &= ~_named(dataset, settings.exclude)
    if keep.sum() < 2:
        raise InputError(
            f"This subset of {dataset.name} leaves {'one sample' if keep.any() else 'no samples'}. "
            "At least two are needed."
        )
    return np.flatnonzero(keep)


def _named(dataset: Dataset, names: Iterable[str]) -> Array:
    wanted = set(names)
    found = np.array([file in wanted for file in dataset.files])
    if found.sum() < len(wanted):
        missing = min(wanted.difference(dataset.files))
        raise InputError(
            f'{dataset.name} has no sample "{missing}". Name it as the file column of scores.csv does.'
        )
    return found
