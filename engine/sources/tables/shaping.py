"""From a table as it is stored to the one that is analysed: transposed, less some columns, without gaps."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from engine.core.dataset import (
    LEFT_OUT,
    ROW_NAMES,
    TABLE,
    Array,
    Dataset,
    Grouping,
    Labels,
    Skipped,
    compacted,
)
from engine.core.memory import allocate
from engine.core.names import title_among
from engine.core.phrases import counted, listed, quoted
from engine.core.progress import BLOCK_VALUES, Progress, blocks
from engine.errors import Curable, InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import default_columns
from engine.sources.layout import by_filename
from engine.sources.tables.columns import CLASS_NAMES, unique_titles
from engine.sources.tables.delimited import plain_name
from engine.sources.tables.typed_columns import MOST_COLUMNS, table_labels

LINE = "line"
"""A reader's fact: the row of the file that each sample is in. Only messages use it."""
FEATURE_WORD = re.compile(
    r"(?<![a-z])(?:genes?|geneid|probes?|proteins?|transcripts?|otu|asv|taxon|features?|variables?|metabolites?"
    r"|compounds?|peaks?|wavelengths?|wavenumbers?|m/z|ppm)(?![a-z])",
    re.IGNORECASE,
)


_ANNOTATION = re.compile(
    r"start|end|(?:gene[_ ]?)?length|chr(?:om(?:osome)?)?|pos(?:ition)?|entrez.*", re.IGNORECASE
)


def shaped(
    dataset: Dataset,
    settings: Settings,
    progress: Progress,
    wanted: tuple[str, ...] = (),
    means: Array | None = None,
) -> Dataset:
    """With `wanted`, it has just these columns, for an analysis that has them. Its `means` then fill gaps."""
    dropped = [name for name in settings.drop_column if name not in wanted]
    if settings.transpose:
        early = [name for name in dropped if name in dataset.columns]
        about = [
            name for name in dataset.columns if _ANNOTATION.fullmatch(name) and name not in settings.keep
        ]
        dataset = _set_aside(dataset, {*early, *about}, progress)
        dataset = dataset.noting(*[f"Left out as being about the features: {listed(about)}."] * bool(about))
        dataset = _transposed(_without_sparse(dataset, settings, progress))
        if settings.missing == "drop" and not wanted:
            dataset = _without_spoilt_features(dataset, progress)
        dropped = [name for name in dropped if name not in early]
    titles = [*dataset.columns, *(dataset.labels.extras if dataset.labels else ())]
    names = [title_among(name, titles) or name for name in dropped]
    if not wanted and (unknown := [name for name in names if name not in titles]):
        raise InputError(f"{dataset.name} has no column {quoted(unknown[0])}. It has: {listed(titles, 12)}.")
    if dataset.labels and dataset.labels.class_column in names:
        dataset = replace(
            dataset,
            labels=Labels.without_classes(len(dataset.files), dataset.labels.extras),
        )
    names += [name for name in [title_among(settings.class_column, titles)] if name not in wanted]
    dataset = _set_aside(dataset, names, progress)
    if settings.every > 1:
        dataset = compacted(dataset, np.arange(0, len(dataset.files), settings.every))
    if wanted and len(dataset.columns) > len(wanted) and _nameless(dataset.columns):
        dataset = _without_sparse(dataset, settings, progress)
    dataset = (
        _with_columns(dataset, wanted, progress) if wanted else _without_sparse(dataset, settings, progress)
    )
    return replace(_without_gaps(dataset, settings, progress, means), facts={}, subtitles={})


def _transposed(dataset: Dataset) -> Dataset:
    """The header names the samples, and a column of names, if there is one, the features."""
    extras = dataset.labels.extras if dataset.labels else {}
    naming = [one for one in extras.values() if one.origin == ROW_NAMES or one.numbers is None]
    values, samples = dataset.pixels, dataset.columns
    if not naming and FEATURE_WORD.search(samples[0]) and len(samples) > 2:  # such as wavelengths
        naming, values, samples = [Grouping.of_numbers(values[:, 0])], values[:, 1:], samples[1:]
    limits.check_columns(dataset.name, len(values))
    given = max(naming, key=lambda one: len(one.names)).texts() if naming else [""] * len(values)
    columns = {"name": list(samples)} if not _nameless(samples) else {}
    columns |= {title: [cells[name] for name in samples] for title, cells in dataset.subtitles.items()}
    if columns.get("name") and (groups := by_filename(samples, len(samples) // 2)).names:
        columns.setdefault("group", groups.texts())
    named = next((title for title in dataset.subtitles if plain_name(title) in CLASS_NAMES), None)
    guessed = list(dataset.subtitles) or ["group"]
    return replace(
        dataset,
        pixels=np.ascontiguousarray(values.T),
        files=tuple(f"{dataset.name}#{index}" for index in range(len(samples))),
        columns=unique_titles(given),
        labels=table_labels(columns, len(samples), named, guessed, ["name"]),
        notes=(
            *(note for note in dataset.notes if not note.startswith("Not analysed")),
            "Each column is a sample.",
        ),
        facts={},
    )


def _picked(dataset: Dataset, order: Sequence[int], progress: Progress) -> Dataset:
    values = allocate((len(dataset.files), len(order)), np.float64)
    for rows in blocks(len(values), BLOCK_VALUES // len(dataset.columns), "Reading the table", progress):
        values[rows] = dataset.pixels[rows][:, order]
    return replace(dataset, pixels=values, columns=tuple(dataset.columns[at] for at in order))


def _set_aside(dataset: Dataset, names: Collection[str], progress: Progress) -> Dataset:
    """These are no features, but stay as columns to colour and choose by."""
    places = [at for at, name in enumerate(dataset.columns) if name in names]
    if not places:
        return dataset
    if len(places) == len(dataset.columns):
        raise InputError(f"No column of {dataset.name} is left to analyse. Keep at least one.")
    labels = dataset.labels or Labels.without_classes(len(dataset.files))
    aside = {
        dataset.columns[at]: Grouping.of_numbers(dataset.pixels[:, at].copy(), TABLE)
        for at in places[:MOST_COLUMNS]
    }
    dataset = _picked(dataset, np.delete(np.arange(len(dataset.columns)), places).tolist(), progress)
    return replace(dataset, labels=replace(labels, extras={**labels.extras, **aside}))


def _without_sparse(dataset: Dataset, settings: Settings, progress: Progress) -> Dataset:
    """A column that is mostly gaps would cost most of the rows."""
    lacking = np.zeros(len(dataset.columns), int)
    for rows in blocks(len(dataset.files), BLOCK_VALUES // len(lacking), "Reading the table", progress):
        lacking += (~np.isfinite(dataset.pixels[rows])).sum(axis=0)
    sparse = [
        dataset.columns[at]
        for at in np.flatnonzero(2 * lacking > len(dataset.files)).tolist()
        if dataset.columns[at] not in settings.keep or lacking[at] == len(dataset.files)
    ]
    if len(sparse) == len(dataset.columns):
        return dataset
    return _set_aside(dataset, set(sparse), progress).noting(
        *[f"Left out as mostly empty: {listed(sparse)}."] * bool(sparse)
    )


def _without_spoilt_features(dataset: Dataset, progress: Progress) -> Dataset:
    """After transposing, the file's rows with gaps are features."""
    sound = np.isfinite(dataset.pixels).all(axis=0)
    if sound.all() or not sound.any():
        return dataset
    names = [dataset.columns[at] for at in np.flatnonzero(~sound).tolist()]
    note = f"Left out for missing values: {counted(len(names), 'feature')} ({listed(names)})."
    return _picked(dataset, np.flatnonzero(sound).tolist(), progress).noting(note)


def _without_gaps(dataset: Dataset, settings: Settings, progress: Progress, means: Array | None) -> Dataset:
    values, spoilt = dataset.pixels, np.zeros(len(dataset.files), bool)
    for rows in blocks(len(values), BLOCK_VALUES // values.shape[1], "Reading the table", progress):
        spoilt[rows] = ~np.isfinite(values[rows]).all(axis=1)
    if not spoilt.any():
        return dataset
    if settings.missing == "mean" and means is not None:
        holes = ~np.isfinite(values)
        np.copyto(values, means, where=holes)
        return dataset.noting(
            f"Filled in with the analysed rows' means: {counted(int(holes.sum()), 'missing value')}."
        )
    if settings.missing == "mean":
        filled = 0
        for title, column in zip(dataset.columns, values.T, strict=True):
            if (holes := ~np.isfinite(column)).all():
                raise InputError(
                    f"{dataset.name} has no values under {quoted(title)}. Drop it (--drop-column)."
                )
            column[holes], filled = column[~holes].mean(), filled + int(holes.sum())
        return dataset.noting(f"Filled in with the mean of the column: {counted(filled, 'missing value')}.")
    if spoilt.all() or (spoilt.sum() == len(spoilt) - 1 > 1):
        raise Curable(
            f"Missing values leave {'one row' if not spoilt.all() else 'no rows'} of {dataset.name}. "
            "Fill them in (--missing mean), or drop their columns (--drop-column).",
            "Fill Them In",
            missing="mean",
        )
    lines, skipped = dataset.facts.get(LINE), []
    for row in np.flatnonzero(spoilt).tolist():
        where = f"row {lines.name_of(row)}" if lines else "it"
        title = dataset.columns[int(np.isfinite(values[row]).argmin())]
        skipped.append(Skipped(dataset.files[row], f"{LEFT_OUT}{where} has no value under {quoted(title)}"))
    some = listed(skipped, 5, lambda one: one.file)
    note = f"Left out for missing values: {counted(len(skipped), 'row')} ({some})."
    dataset = compacted(dataset, np.flatnonzero(~spoilt)).noting(note)
    return replace(dataset, skipped=(*dataset.skipped, *skipped))


def _nameless(names: Sequence[str]) -> bool:
    return set(names) <= set(default_columns(2 * len(names) + 50))


def _with_columns(dataset: Dataset, columns: tuple[str, ...], progress: Progress) -> Dataset:
    if _nameless(columns) or _nameless(dataset.columns):
        if len(dataset.columns) != len(columns):
            raise InputError(
                f"{dataset.name} has {counted(len(dataset.columns), 'column')} of numbers, but the analysis "
                f"has {len(columns):,}. Give it the same columns."
            )
        return replace(dataset, columns=columns)
    index = {name.casefold(): at for at, name in enumerate(dataset.columns)}
    index |= {name: at for at, name in enumerate(dataset.columns)}
    if missing := [name for name in columns if name not in index and name.casefold() not in index]:
        raise InputError(f"{dataset.name} has no numbers under {listed(missing)}. Give it the same columns.")
    order = [index[name if name in index else name.casefold()] for name in columns]
    spare = [dataset.columns[at] for at in sorted(set(range(len(dataset.columns))) - set(order))]
    dataset = replace(_picked(dataset, order, progress), columns=columns)
    return dataset.noting(*[f"Not in the analysis: {listed(spare)}."] * bool(spare))
