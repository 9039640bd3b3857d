"""Which samples train a recogniser, and which test it."""

from dataclasses import dataclass, field, replace

import numpy as np

from engine.analysis.quality.duplicates.search import certain_copies
from engine.core.dataset import Array, Column
from engine.core.phrases import format_list, quote_text
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.pipeline.recording import is_recording
from engine.pipeline.result import Analysis
from engine.pipeline.subset import ranks_in_class
from engine.sources.metadata.rules import require_column_title

DEFAULT_FOLDS = 5
MAX_FOLDS = 2_000


@dataclass(frozen=True, eq=False)
class Split:
    kind: str  # "first", "source", "column", "one" or "folds"
    description: str  # a sentence for the reader
    folds: tuple[tuple[Array, Array], ...]  # the training and the test samples, ascending
    notes: tuple[str, ...]  # sentences on the samples that are left out or cannot be recognised
    leaked: Array = field(
        default_factory=lambda: np.empty(0, int)
    )  # not tested: they have a copy in training
    independent_count: int = 0  # the tested samples, with copies of one counted once


def make_split(
    analysis: Analysis,
    train_per_class: int | None,
    progress: Progress = silent,
    *,
    leave_one_out: bool = False,
    hold_out: str = "",
) -> Split:
    """As asked for, else the source's own split, else five folds. No test sample has a copy in training."""
    name, counts, labelled = analysis.dataset.name, analysis.classes.counts(), analysis.classes.codes >= 0
    if len(counts) < 2:
        raise InputError(
            f"{name} has {'only one class' if counts else 'no classes'}, and recognition needs at least two. "
            f"Choose another label rule (--labels), or give the {analysis.noun}s classes."
        )
    notes = (
        []
        if labelled.all()
        else [f"Left out for having no class: {analysis.format_count(int((~labelled).sum()))}."]
    )
    if train_per_class is not None:
        given: Split | None = _split_first_per_class(analysis, train_per_class, labelled, notes)
    elif hold_out:
        given = _split_by_column(analysis, hold_out, labelled, notes)
    elif leave_one_out and labelled.sum() > MAX_FOLDS:
        raise InputError(
            f"Leaving one out fits a model for each {analysis.noun}, and is limited to {MAX_FOLDS:,}. "
            "Use the five folds, which are as good for so many, or a subset (--limit)."
        )
    else:
        given = None if leave_one_out else _split_as_source(analysis, labelled, notes)
    samples, first = np.flatnonzero(labelled), np.arange(len(analysis))
    asked = np.searchsorted(samples, given.folds[0][1]) if given and len(given.folds) == 1 else None
    first[samples] = samples[certain_copies(analysis, samples, progress, asked)]
    found = (
        _without_leaks(analysis, given, first)
        if given
        else _split_into_folds(analysis, labelled, first, leave_one_out, notes)
    )
    tested = first[np.concatenate([test for _, test in found.folds])]
    return replace(found, independent_count=int(np.count_nonzero(np.bincount(tested))))


def _without_leaks(analysis: Analysis, given: Split, first: Array) -> Split:
    leaks = [np.isin(first[test], first[train]) for train, test in given.folds]
    leaked = np.sort(np.concatenate([test[leak] for (_, test), leak in zip(given.folds, leaks, strict=True)]))
    folds = tuple(
        (train, test[~leak]) for (train, test), leak in zip(given.folds, leaks, strict=True) if not leak.all()
    )
    if not folds:
        raise InputError(
            f"Every test {analysis.noun} of {analysis.dataset.name} has a copy in training, "
            "so none can be tested. "
            "Use five folds, which keep copies together (--split-column none)."
        )
    some = format_list(analysis.files(leaked), 5, str)
    notes = [
        f"Not tested, for having a copy in training: {analysis.format_count(len(leaked))} ({some})."
    ] * bool(len(leaked))
    return replace(given, folds=folds, notes=(*given.notes, *notes), leaked=leaked)


def _split_by_column(analysis: Analysis, name: str, labelled: Array, notes: list[str]) -> Split:
    title = require_column_title(analysis.dataset, name, analysis.all_columns)
    values = Column.from_texts(analysis.all_columns[title].take(analysis.rows).texts())
    used, codes = labelled & (values.codes >= 0), analysis.classes.codes
    present = np.unique(values.codes[used])
    if not 1 < len(present) <= MAX_FOLDS:
        raise InputError(
            f"Holding out by {quote_text(title)} needs from 2 to {MAX_FOLDS:,} values, "
            f"and it has {len(present):,}."
        )
    if lacking := int((labelled & ~used).sum()):
        notes.append(f"Left out for having no value of {title}: {analysis.format_count(lacking)}.")
    folds = tuple(
        (np.flatnonzero(used & (values.codes != code)), np.flatnonzero(used & (values.codes == code)))
        for code in present
    )
    unknown = np.unique(np.concatenate([np.setdiff1d(codes[test], codes[train]) for train, test in folds]))
    if len(unknown) == len(np.unique(codes[used])):
        raise InputError(
            f"Each class has only one value of {quote_text(title)}, "
            "so none would be known when it is tested. Choose another column."
        )
    if len(unknown):
        notes.append(
            f"With only one value of {title}, and so always mistaken: "
            f"{_format_classes([analysis.classes.names[code] for code in unknown])}."
        )
    description = (
        f"Each of the {len(present):,} values of {title} was tested in turn, with the others to train."
    )
    return Split("column", description, folds, tuple(notes))


def _split_first_per_class(analysis: Analysis, count: int, labelled: Array, notes: list[str]) -> Split:
    sizes = analysis.classes.counts()
    if count < 1:
        raise InputError(f"Training needs at least one {analysis.noun} of each class (--train-per-class).")
    if count >= (largest := max(sizes.values())):
        remedy = f"Train on at most {largest - 1:,}." if largest > 1 else "A class needs at least two."
        raise InputError(
            f"Training on {count:,} of each class leaves nothing to test: the largest class of "
            f"{analysis.dataset.name} has {analysis.format_count(largest)}. {remedy}"
        )
    if small := [name for name, size in sizes.items() if size <= count]:
        notes.append(
            f"Too small to leave anything to test, and used for training only: {_format_classes(small)}."
        )
    early = ranks_in_class(analysis.classes) < count
    fold = np.flatnonzero(labelled & early), np.flatnonzero(labelled & ~early)
    description = (
        f"Trained on the first {analysis.format_count(count)} of each class, and tested on the rest."
    )
    return Split("first", description, (fold,), tuple(notes))


def _split_as_source(analysis: Analysis, labelled: Array, notes: list[str]) -> Split | None:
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
            f"Left out for being in neither the training nor the {tested} part: {analysis.format_count(unused)}."
        )
    if unknown := [names[code] for code in np.setdiff1d(codes[test], codes[train])]:
        notes.append(f"Missing from the training part, and so always mistaken: {_format_classes(unknown)}.")
    description = f"Trained on the source's training part, and tested on its {tested} part."
    return Split("source", description, ((train, test),), tuple(notes))


def _split_into_folds(
    analysis: Analysis, labelled: Array, first: Array, singly: bool, notes: list[str]
) -> Split:
    """The originals are dealt out, and each takes its copies with it."""
    codes, originals = analysis.classes.codes, labelled & (first == np.arange(len(first)))
    sizes = analysis.classes.take(originals).counts()
    if max(sizes.values()) < 2:
        raise InputError(
            f"Every class of {analysis.dataset.name} has only one {analysis.noun}, so none is left to test. "
            "A class needs at least two that are no copies of each other."
        )
    if single := [name for name, size in sizes.items() if size == 1]:
        notes.append(f"With only one {analysis.noun}, and used for training only: {_format_classes(single)}.")
    if copies := int(labelled.sum() - originals.sum()):
        notes.append(f"Kept in one fold with what they are copies of: {analysis.format_count(copies)}.")
    tested = np.flatnonzero(originals & (np.bincount(codes + 1, originals)[codes + 1] > 1))
    count, ordered, places = (
        len(tested) if singly else min(DEFAULT_FOLDS, len(tested)),
        is_recording(analysis),
        np.full(len(first), -1),
    )
    description = f"Seeded, stratified {count}-fold cross-validation: each {analysis.noun} is tested once."
    if singly:
        places[tested], description = (
            np.arange(count),
            f"Leave-one-out: each {analysis.noun} is tested with all the others to train.",
        )
        notes += ["Neighbouring frames are alike, so this is too hopeful. Use the five folds."] * ordered
    elif ordered:
        classes = analysis.classes.take(tested)
        places[tested] = ranks_in_class(classes) * count // classes.sizes[classes.codes]
        description = (
            f"Stratified {count}-fold cross-validation in runs of neighbouring frames: each is tested once."
        )
    else:
        # Dealt class by class, like cards, so that every fold has its share of each.
        tested = np.random.default_rng(0).permutation(tested)
        places[tested[np.argsort(codes[tested], kind="stable")]] = np.arange(len(tested)) % count
    places = np.where(labelled, places[first], -1)
    folds = tuple(
        (np.flatnonzero(labelled & (places != fold)), np.flatnonzero(places == fold))
        for fold in np.unique(places[places >= 0])
    )
    return Split("one" if singly else "folds", description, folds, tuple(notes))


def _format_classes(classes: list[str]) -> str:
    return f"class{'es' if len(classes) > 1 else ''} {format_list(classes, 5, str)}"
