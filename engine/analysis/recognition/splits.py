"""Which samples train a recogniser, and which test it."""

from dataclasses import dataclass

import numpy as np

from engine.core.dataset import Array
from engine.core.names import listed
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.pipeline.subset import ranks_in_class

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Split:
    kind: str  # "first", "source" or "folds"
    description: str  # a sentence for the reader
    folds: tuple[tuple[Array, Array], ...]  # the training and the test samples, ascending
    notes: tuple[str, ...]  # sentences on the samples that are left out or cannot be recognised


def split(analysis: Analysis, train_per_class: int | None) -> Split:
    """The first of each class if a number is given, else the source's own split, else five folds."""
    name, counts, labelled = analysis.dataset.name, analysis.classes.counts(), analysis.classes.codes >= 0
    if len(counts) < 2:
        raise InputError(
            f"{name} has {'only one class' if counts else 'no classes'}, and recognition needs at least two. "
            f"Choose another label rule (--labels), or give the {analysis.noun}s classes."
        )
    notes = (
        []
        if labelled.all()
        else [f"Left out for having no class: {analysis.counted(int((~labelled).sum()))}."]
    )
    if train_per_class is not None:
        return _first(analysis, train_per_class, labelled, notes)
    return _source(analysis, labelled, notes) or _folds(analysis, labelled, notes)


def _first(analysis: Analysis, count: int, labelled: Array, notes: list[str]) -> Split:
    sizes = analysis.classes.counts()
    if count < 1:
        raise InputError(f"Training needs at least one {analysis.noun} of each class (--train-per-class).")
    if count >= (largest := max(sizes.values())):
        remedy = f"Train on at most {largest - 1:,}." if largest > 1 else "A class needs at least two."
        raise InputError(
            f"Training on {count:,} of each class leaves nothing to test: the largest class of "
            f"{analysis.dataset.name} has {analysis.counted(largest)}. {remedy}"
        )
    if small := [name for name, size in sizes.items() if size <= count]:
        notes.append(f"Too small to leave anything to test, and used for training only: {_listed(small)}.")
    early = ranks_in_class(analysis.classes) < count
    fold = np.flatnonzero(labelled & early), np.flatnonzero(labelled & ~early)
    description = f"Trained on the first {analysis.counted(count)} of each class, and tested on the rest."
    return Split("first", description, (fold,), tuple(notes))


def _source(analysis: Analysis, labelled: Array, notes: list[str]) -> Split | None:
    """None if the source has no split. If it has one that cannot be used, that is added to `notes`."""
    if (parts := analysis.split) is None:
        return None
    train, val, test = (
        np.flatnonzero(labelled & (parts.codes == (parts.names.index(name) if name in parts.names else -2)))
        for name in ("train", "val", "test")
    )
    tested, test = ("test", test) if len(test) else ("validation", val)
    codes, names = analysis.classes.codes, analysis.classes.names
    if len(np.unique(codes[train])) < 2 or not len(test):
        lack = "no test part" if not len(test) else "fewer than two classes in its training part"
        notes.append(f"The source's split is not used: among these {analysis.noun}s it has {lack}.")
        return None
    if unused := int(labelled.sum()) - len(train) - len(test):
        notes.append(
            f"Left out for being in neither the training nor the {tested} part: {analysis.counted(unused)}."
        )
    if unknown := [names[code] for code in np.setdiff1d(codes[test], codes[train])]:
        notes.append(f"Missing from the training part, and so always mistaken: {_listed(unknown)}.")
    description = f"Trained on the source's training part, and tested on its {tested} part."
    return Split("source", description, ((train, test),), tuple(notes))


def _folds(analysis: Analysis, labelled: Array, notes: list[str]) -> Split:
    codes, sizes = analysis.classes.codes, analysis.classes.counts()
    if max(sizes.values()) < 2:
        raise InputError(
            f"Every class of {analysis.dataset.name} has only one {analysis.noun}, so none is left to test. "
            "A class needs at least two."
        )
    if single := [name for name, size in sizes.items() if size == 1]:
        notes.append(f"With only one {analysis.noun}, and used for training only: {_listed(single)}.")
    tested = np.flatnonzero(labelled & (np.bincount(codes + 1)[codes + 1] > 1))
    tested = np.random.default_rng(0).permutation(tested)
    # Dealt class by class, like cards, so that every fold has its share of each.
    tested, count = tested[np.argsort(codes[tested], kind="stable")], min(FOLDS, len(tested))
    tests = [np.sort(tested[fold::count]) for fold in range(count)]
    folds = tuple((np.setdiff1d(np.flatnonzero(labelled), test), test) for test in tests)
    description = f"Seeded, stratified {count}-fold cross-validation: each {analysis.noun} is tested once."
    return Split("folds", description, folds, tuple(notes))


def _listed(classes: list[str]) -> str:
    return f"class{'es' if len(classes) > 1 else ''} {listed(classes, 5, str)}"
