"""Divide the samples into training and test samples."""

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
    """One or more folds of training and test samples."""

    kind: str  # One of "first", "source", "column", "one" (leave-one-out) and "folds".
    description: str  # A sentence that describes the split to the user.
    folds: tuple[tuple[Array, Array], ...]  # The training and test samples of each fold, in ascending order.
    notes: tuple[str, ...]  # Sentences about the samples that are left out or cannot be recognised.
    # The samples that are not tested, because they have a copy among the training samples.
    leaked: Array = field(default_factory=lambda: np.empty(0, int))
    independent_count: int = 0  # The number of test samples. A sample and its copies count as one.


def make_split(
    analysis: Analysis,
    train_per_class: int | None,
    progress: Progress = silent,
    *,
    leave_one_out: bool = False,
    hold_out: str = "",
) -> Split:
    """Split the samples as requested, or else by the source's own split, or else into five folds.

    No test sample has a copy among the training samples.
    """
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
    samples, first_copy = np.flatnonzero(labelled), np.arange(len(analysis))
    queries = np.searchsorted(samples, given.folds[0][1]) if given and len(given.folds) == 1 else None
    first_copy[samples] = samples[certain_copies(analysis, samples, progress, queries)]
    split = (
        _without_leaks(analysis, given, first_copy)
        if given
        else _split_into_folds(analysis, labelled, first_copy, leave_one_out, notes)
    )
    tested = first_copy[np.concatenate([test for _, test in split.folds])]
    return replace(split, independent_count=int(np.count_nonzero(np.bincount(tested))))


def _without_leaks(analysis: Analysis, given: Split, first_copy: Array) -> Split:
    """Remove the test samples that have a copy among the training samples.

    `first_copy` maps each sample to the first sample in its group of copies.
    """
    leaks = [np.isin(first_copy[test], first_copy[train]) for train, test in given.folds]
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
    examples = format_list(analysis.files(leaked), 5, str)
    notes = []
    if len(leaked):
        count = analysis.format_count(len(leaked))
        notes.append(f"Not tested, for having a copy in training: {count} ({examples}).")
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
    """Return the source's own split, or None. If that split is unusable, add the reason to `notes`."""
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
            f"Left out for being in neither the training nor the {tested} part: "
            f"{analysis.format_count(unused)}."
        )
    if unknown := [names[code] for code in np.setdiff1d(codes[test], codes[train])]:
        notes.append(f"Missing from the training part, and so always mistaken: {_format_classes(unknown)}.")
    description = f"Trained on the source's training part, and tested on its {tested} part."
    return Split("source", description, ((train, test),), tuple(notes))


def _split_into_folds(
    analysis: Analysis, labelled: Array, first_copy: Array, leave_one_out: bool, notes: list[str]
) -> Split:
    """Assign the samples to stratified folds. Copies go into the same fold as their original."""
    codes, originals = analysis.classes.codes, labelled & (first_copy == np.arange(len(first_copy)))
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
    count = len(tested) if leave_one_out else min(DEFAULT_FOLDS, len(tested))
    ordered = is_recording(analysis)
    sample_folds = np.full(len(first_copy), -1)
    description = f"Seeded, stratified {count}-fold cross-validation: each {analysis.noun} is tested once."
    if leave_one_out:
        sample_folds[tested] = np.arange(count)
        description = f"Leave-one-out: each {analysis.noun} is tested with all the others to train."
        if ordered:
            notes.append("Neighbouring frames are alike, so this is too hopeful. Use the five folds.")
    elif ordered:
        classes = analysis.classes.take(tested)
        sample_folds[tested] = ranks_in_class(classes) * count // classes.sizes[classes.codes]
        description = (
            f"Stratified {count}-fold cross-validation in runs of neighbouring frames: each is tested once."
        )
    else:
        # Assign the samples to the folds in turn, class by class, so that each fold gets its share of each
        # class.
        tested = np.random.default_rng(0).permutation(tested)
        sample_folds[tested[np.argsort(codes[tested], kind="stable")]] = np.arange(len(tested)) % count
    sample_folds = np.where(labelled, sample_folds[first_copy], -1)
    folds = tuple(
        (np.flatnonzero(labelled & (sample_folds != fold)), np.flatnonzero(sample_folds == fold))
        for fold in np.unique(sample_folds[sample_folds >= 0])
    )
    return Split("one" if leave_one_out else "folds", description, folds, tuple(notes))


def _format_classes(classes: list[str]) -> str:
    return f"class{'es' if len(classes) > 1 else ''} {format_list(classes, 5, str)}"
