"""Prepare a table for analysis: transpose it, drop columns and handle missing values."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from engine.core.dataset import (
    FROM_ROW_NAMES,
    FROM_TABLE,
    LEFT_OUT_PREFIX,
    Array,
    Column,
    Dataset,
    Labels,
    SkippedItem,
    compact_in_place,
)
from engine.core.memory import allocate
from engine.core.names import find_title
from engine.core.phrases import format_count, format_list, quote_text
from engine.core.progress import BLOCK_VALUES, Progress, iter_blocks
from engine.errors import FixableInputError, InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import default_column_names
from engine.sources.layout import classify_by_filename
from engine.sources.tables.columns import CLASS_TITLES, unique_titles
from engine.sources.tables.delimited import normalize_title
from engine.sources.tables.typed_columns import MAX_TYPED_COLUMNS, make_table_labels

# The title of the column that holds each sample's row number in the file. Only messages use it.
LINE_COLUMN = "line"
FEATURE_WORD = re.compile(
    r"(?<![a-z])(?:genes?|geneid|probes?|proteins?|transcripts?|otu|asv|taxon|features?|variables?|metabolites?"
    r"|compounds?|peaks?|wavelengths?|wavenumbers?|m/z|ppm)(?![a-z])",
    re.IGNORECASE,
)


_ANNOTATION = re.compile(
    r"start|end|(?:gene[_ ]?)?length|chr(?:om(?:osome)?)?|pos(?:ition)?|entrez.*", re.IGNORECASE
)


def shape_table(
    dataset: Dataset,
    settings: Settings,
    progress: Progress,
    wanted: tuple[str, ...] = (),
    means: Array | None = None,
) -> Dataset:
    """Apply the table settings to a data set.

    The arguments `wanted` and `means` are the feature names and feature means of an existing analysis. If
    they are given, the result has exactly those features, and the means can replace missing values.
    """
    dropped = [name for name in settings.drop_column if name not in wanted]
    if settings.transpose:
        dropped_early = [name for name in dropped if name in dataset.feature_names]
        annotations = [
            name
            for name in dataset.feature_names
            if _ANNOTATION.fullmatch(name) and name not in settings.keep
        ]
        dataset = _set_aside(dataset, {*dropped_early, *annotations}, progress)
        if annotations:
            dataset = dataset.with_notes(f"Left out as being about the features: {format_list(annotations)}.")
        dataset = _transpose(_without_sparse(dataset, settings, progress))
        if settings.missing == "drop" and not wanted:
            dataset = _without_incomplete_features(dataset, progress)
        dropped = [name for name in dropped if name not in dropped_early]
    titles = [*dataset.feature_names, *(dataset.labels.columns if dataset.labels else ())]
    names = [find_title(name, titles) or name for name in dropped]
    if not wanted and (unknown := [name for name in names if name not in titles]):
        raise InputError(
            f"{dataset.name} has no column {quote_text(unknown[0])}. It has: {format_list(titles, 12)}."
        )
    if dataset.labels and dataset.labels.class_column in names:
        dataset = replace(
            dataset,
            labels=Labels.without_classes(len(dataset.files), dataset.labels.columns),
        )
    names += [name for name in [find_title(settings.class_column, titles)] if name not in wanted]
    dataset = _set_aside(dataset, names, progress)
    if settings.every > 1:
        dataset = compact_in_place(dataset, np.arange(0, len(dataset.files), settings.every))
    if wanted and len(dataset.feature_names) > len(wanted) and _are_default_names(dataset.feature_names):
        dataset = _without_sparse(dataset, settings, progress)
    dataset = (
        _match_columns(dataset, wanted, progress) if wanted else _without_sparse(dataset, settings, progress)
    )
    return replace(_handle_missing_values(dataset, settings, progress, means), file_columns={}, subheaders={})


def _transpose(dataset: Dataset) -> Dataset:
    """Make each column a sample.

    The column titles become the sample names. If a column holds names, they become the feature names.
    """
    label_columns = dataset.labels.columns if dataset.labels else {}
    naming = [
        column
        for column in label_columns.values()
        if column.origin == FROM_ROW_NAMES or column.numbers is None
    ]
    values, samples = dataset.pixels, dataset.feature_names
    if not naming and FEATURE_WORD.search(samples[0]) and len(samples) > 2:
        # The first column identifies the features by numbers, such as wavelengths.
        naming, values, samples = [Column.from_numbers(values[:, 0])], values[:, 1:], samples[1:]
    limits.check_columns(dataset.name, len(values))
    given = max(naming, key=lambda column: len(column.names)).texts() if naming else [""] * len(values)
    columns = {"name": list(samples)} if not _are_default_names(samples) else {}
    columns |= {title: [cells[name] for name in samples] for title, cells in dataset.subheaders.items()}
    if columns.get("name") and (groups := classify_by_filename(samples, len(samples) // 2)).names:
        columns.setdefault("group", groups.texts())
    named = next((title for title in dataset.subheaders if normalize_title(title) in CLASS_TITLES), None)
    guessed = list(dataset.subheaders) or ["group"]
    return replace(
        dataset,
        pixels=np.ascontiguousarray(values.T),
        files=tuple(f"{dataset.name}#{index}" for index in range(len(samples))),
        feature_names=unique_titles(given),
        labels=make_table_labels(columns, len(samples), named, guessed, ["name"]),
        notes=(
            *(note for note in dataset.notes if not note.startswith("Not analysed")),
            "Each column is a sample.",
        ),
        file_columns={},
    )


def _take_columns(dataset: Dataset, order: Sequence[int], progress: Progress) -> Dataset:
    values = allocate((len(dataset.files), len(order)), np.float64)
    for rows in iter_blocks(
        len(values), BLOCK_VALUES // len(dataset.feature_names), "Reading the table", progress
    ):
        values[rows] = dataset.pixels[rows][:, order]
    return replace(dataset, pixels=values, feature_names=tuple(dataset.feature_names[at] for at in order))


def _set_aside(dataset: Dataset, names: Collection[str], progress: Progress) -> Dataset:
    """Remove these columns from the features, but keep them for colouring and selecting samples."""
    indices = [index for index, name in enumerate(dataset.feature_names) if name in names]
    if not indices:
        return dataset
    if len(indices) == len(dataset.feature_names):
        raise InputError(f"No column of {dataset.name} is left to analyse. Keep at least one.")
    labels = dataset.labels or Labels.without_classes(len(dataset.files))
    aside = {
        dataset.feature_names[index]: Column.from_numbers(dataset.pixels[:, index].copy(), FROM_TABLE)
        for index in indices[:MAX_TYPED_COLUMNS]
    }
    dataset = _take_columns(
        dataset, np.delete(np.arange(len(dataset.feature_names)), indices).tolist(), progress
    )
    return replace(dataset, labels=replace(labels, columns={**labels.columns, **aside}))


def _without_sparse(dataset: Dataset, settings: Settings, progress: Progress) -> Dataset:
    """Set aside the columns that are mostly empty. Otherwise most rows would be dropped as incomplete."""
    lacking = np.zeros(len(dataset.feature_names), int)
    for rows in iter_blocks(len(dataset.files), BLOCK_VALUES // len(lacking), "Reading the table", progress):
        lacking += (~np.isfinite(dataset.pixels[rows])).sum(axis=0)
    sparse = [
        dataset.feature_names[at]
        for at in np.flatnonzero(2 * lacking > len(dataset.files)).tolist()
        if dataset.feature_names[at] not in settings.keep or lacking[at] == len(dataset.files)
    ]
    if len(sparse) == len(dataset.feature_names):
        return dataset
    if not sparse:
        return dataset
    note = f"Left out as mostly empty: {format_list(sparse)}."
    return _set_aside(dataset, set(sparse), progress).with_notes(note)


def _without_incomplete_features(dataset: Dataset, progress: Progress) -> Dataset:
    """Drop the features that have missing values. In a transposed table, these are rows of the file."""
    complete = np.isfinite(dataset.pixels).all(axis=0)
    if complete.all() or not complete.any():
        return dataset
    names = [dataset.feature_names[index] for index in np.flatnonzero(~complete).tolist()]
    note = f"Left out for missing values: {format_count(len(names), 'feature')} ({format_list(names)})."
    return _take_columns(dataset, np.flatnonzero(complete).tolist(), progress).with_notes(note)


def _handle_missing_values(
    dataset: Dataset, settings: Settings, progress: Progress, means: Array | None
) -> Dataset:
    values, incomplete = dataset.pixels, np.zeros(len(dataset.files), bool)
    for rows in iter_blocks(len(values), BLOCK_VALUES // values.shape[1], "Reading the table", progress):
        incomplete[rows] = ~np.isfinite(values[rows]).all(axis=1)
    if not incomplete.any():
        return dataset
    if settings.missing == "mean" and means is not None:
        missing = ~np.isfinite(values)
        np.copyto(values, means, where=missing)
        return dataset.with_notes(
            f"Filled in with the analysed rows' means: {format_count(int(missing.sum()), 'missing value')}."
        )
    if settings.missing == "mean":
        filled = 0
        for title, column in zip(dataset.feature_names, values.T, strict=True):
            if (missing := ~np.isfinite(column)).all():
                raise InputError(
                    f"{dataset.name} has no values under {quote_text(title)}. Drop it (--drop-column)."
                )
            column[missing], filled = column[~missing].mean(), filled + int(missing.sum())
        return dataset.with_notes(
            f"Filled in with the mean of the column: {format_count(filled, 'missing value')}."
        )
    if incomplete.all() or (incomplete.sum() == len(incomplete) - 1 > 1):
        raise FixableInputError(
            f"Missing values leave {'one row' if not incomplete.all() else 'no rows'} of {dataset.name}. "
            "Fill them in (--missing mean), or drop their columns (--drop-column).",
            "Fill Them In",
            missing="mean",
        )
    lines, skipped = dataset.file_columns.get(LINE_COLUMN), []
    for row in np.flatnonzero(incomplete).tolist():
        where = f"row {lines.text_at(row)}" if lines else "it"
        title = dataset.feature_names[int(np.isfinite(values[row]).argmin())]
        skipped.append(
            SkippedItem(
                dataset.files[row], f"{LEFT_OUT_PREFIX}{where} has no value under {quote_text(title)}"
            )
        )
    examples = format_list(skipped, 5, lambda item: item.file)
    note = f"Left out for missing values: {format_count(len(skipped), 'row')} ({examples})."
    dataset = compact_in_place(dataset, np.flatnonzero(~incomplete)).with_notes(note)
    return replace(dataset, skipped=(*dataset.skipped, *skipped))


def _are_default_names(names: Sequence[str]) -> bool:
    return set(names) <= set(default_column_names(2 * len(names) + 50))


def _match_columns(dataset: Dataset, columns: tuple[str, ...], progress: Progress) -> Dataset:
    """Select and order the features so that they match `columns`, the features of an existing analysis."""
    if _are_default_names(columns) or _are_default_names(dataset.feature_names):
        if len(dataset.feature_names) != len(columns):
            raise InputError(
                f"{dataset.name} has {format_count(len(dataset.feature_names), 'column')} of numbers, "
                f"but the analysis has {len(columns):,}. Give it the same columns."
            )
        return replace(dataset, feature_names=columns)
    index = {name.casefold(): at for at, name in enumerate(dataset.feature_names)}
    index |= {name: at for at, name in enumerate(dataset.feature_names)}
    if missing := [name for name in columns if name not in index and name.casefold() not in index]:
        raise InputError(
            f"{dataset.name} has no numbers under {format_list(missing)}. Give it the same columns."
        )
    order = [index[name if name in index else name.casefold()] for name in columns]
    spare = [dataset.feature_names[at] for at in sorted(set(range(len(dataset.feature_names))) - set(order))]
    dataset = replace(_take_columns(dataset, order, progress), feature_names=columns)
    return dataset.with_notes(f"Not in the analysis: {format_list(spare)}.") if spare else dataset
