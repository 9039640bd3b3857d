"""The columns that an analysis offers, the split among them, and the samples that meet a condition."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Labels
from engine.core.names import find_title
from engine.core.phrases import format_count, format_list, quote_text
from engine.errors import InputError
from engine.features.objects.specimens import Specimens
from engine.settings import Settings
from engine.sources.layout import parse_split_name
from engine.sources.metadata.rules import make_no_column_error, require_column_title

FROM_ANALYSED_VALUES = "the analysed values"
MAX_FEATURE_COLUMNS = 50  # of a table's own columns, that are offered to colour and sort by
_SPLIT_BY_NUMBER = {"0": "train", "1": "val", "2": "test"}  # as CelebA and others number them


def list_offered_columns(dataset: Dataset, labels: Labels, settings: Settings) -> dict[str, Column]:
    """For every row: the columns that are not ignored, and then a table's first features."""
    ignored = {find_title(name, labels.columns) for name in settings.ignore_column}
    if labels.class_column in ignored - {""}:
        raise InputError(
            f"The column {quote_text(labels.class_column)} is the class, and so cannot be ignored. "
            "Choose another class, or none (--class-column none)."
        )
    features = {
        title: Column.from_numbers(dataset.pixels[:, at], FROM_ANALYSED_VALUES)
        for at, title in enumerate(dataset.feature_names[:MAX_FEATURE_COLUMNS])
        if title not in labels.columns
    }
    return {title: column for title, column in labels.columns.items() if title not in ignored} | features


def with_object_columns(labels: Labels, dataset: Dataset, specimens: Specimens | None) -> Labels:
    """With the objects' sizes and angles as columns, and a note of the images that have none."""
    if specimens is None:
        return labels
    columns = {
        f"{title} (found)" if title in labels.columns else title: column
        for title, column in specimens.columns.items()
    }
    notes = []
    if empty := [dataset.files[row] for row in np.flatnonzero(~specimens.has_object)]:
        notes.append(
            f"Left out, as no object was found: {format_count(len(empty), 'image')} ({format_list(empty, 5, str)})."
        )
    return replace(labels, columns={**labels.columns, **columns}, notes=(*labels.notes, *notes))


def read_split(dataset: Dataset, columns: Mapping[str, Column], name: str) -> Column | None:
    """Train, val or test for every row, by the column `name`; without one, by the source's own split."""
    if name in ("", "none"):
        return None if name else columns.get("split")
    title = require_column_title(dataset, name, columns)
    texts = columns[title].texts()
    parts = {text: parse_split_name(text) or _SPLIT_BY_NUMBER.get(text, "") for text in dict.fromkeys(texts)}
    if set(texts) - {""} == {"0", "1"}:
        parts |= {"0": "test", "1": "train"} if "train" in title.lower() else {"1": "test"}
    if strange := [text for text, part in parts.items() if text and not part]:
        raise InputError(
            f"The column {quote_text(title)} cannot be the split, as it has {quote_text(strange[0])}. "
            "Its values must be train, val and test, or 0, 1 and 2."
        )
    return Column.from_texts(parts[text] for text in texts)


def match_conditions(dataset: Dataset, columns: Mapping[str, Column], conditions: Iterable[str]) -> Array:
    """Bool for each row. Of the conditions on one column any will do; every column's must be met."""
    met: dict[str, list[Array]] = defaultdict(list)
    for condition in conditions:
        title, value = parse_condition(dataset, columns, condition)
        known = columns.get(title) or Column.from_numbers(
            dataset.pixels[:, dataset.feature_names.index(title)]
        )
        met[title].append(match_value(known, value))
        if not met[title][-1].any() and (".." not in value or known.numbers is None):
            values = format_list(list(dict.fromkeys(filter(None, known.texts()))), 12, str)
            raise InputError(
                f"No sample of {dataset.name} has {quote_text(value)} under {quote_text(title)}. It has: {values}."
            )
    every: Array = np.all([np.any(some, axis=0) for some in met.values()], axis=0)
    return every


def parse_condition(dataset: Dataset, columns: Mapping[str, Column], condition: str) -> tuple[str, str]:
    """The column's title and the value. Either may hold an equals sign of its own."""
    titles = [*columns, *dataset.feature_names[MAX_FEATURE_COLUMNS:]]
    for sign in re.finditer("=", condition):
        if title := find_title(condition[: sign.start()].strip(), titles):
            return title, condition[sign.end() :].strip()
    raise make_no_column_error(dataset, condition.partition("=")[0], columns)


def match_value(column: Column, value: str) -> Array:
    """Bool for each sample. For numbers and dates, `value` may be a range with both ends, or one: `..30`."""
    if column.numbers is None:
        name = find_title(value, column.names) or value
        same: Array = column.codes == (column.names.index(name) if name in column.names else -2 + (not name))
        return same
    if not value:
        return np.isnan(column.numbers)
    low, dots, high = value.partition("..")
    try:
        least, most = (
            _parse_range_end(low, column, -np.inf),
            _parse_range_end(high if dots else low, column, np.inf),
        )
    except ValueError:
        example = "2024-01-01..2024-06-30" if column.is_date else "20..30"
        raise InputError(
            f"{quote_text(value)} is neither a {column.kind} nor a range. Write it as {example}."
        ) from None
    if column.is_date and ":" not in (high if dots else low):
        most += 1 - 1e-6  # to the end of that day
    slack = 1e-14 * np.abs(column.numbers)  # numbers are shown with 15 digits
    within: Array = (column.numbers + slack >= least) & (column.numbers - slack <= most)
    return within


def _parse_range_end(text: str, column: Column, open_end: float) -> float:
    if not (text := text.strip()):
        return open_end
    if (
        text in column.names
        and column.numbers is not None
        and (rows := column.codes == column.names.index(text)).any()
    ):
        return float(column.numbers[rows][0])
    return float(np.datetime64(text, "ms").astype(np.int64)) / 86_400_000 if column.is_date else float(text)
