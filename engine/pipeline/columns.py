"""The columns that the user can choose from, the train/test split, and the conditions of `--where`."""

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
MAX_FEATURE_COLUMNS = 50  # Only this many of a table's features are offered for colouring and sorting.
# CelebA and other data sets number their splits in this way.
_SPLIT_BY_NUMBER = {"0": "train", "1": "val", "2": "test"}


def list_offered_columns(dataset: Dataset, labels: Labels, settings: Settings) -> dict[str, Column]:
    """Return the metadata columns that are not ignored, followed by a table's first features.

    The columns have a value for every row of the data set.
    """
    ignored = {find_title(name, labels.columns) for name in settings.ignore_column}
    if labels.class_column in ignored - {""}:
        raise InputError(
            f"The column {quote_text(labels.class_column)} is the class, and so cannot be ignored. "
            "Choose another class, or none (--class-column none)."
        )
    features = {
        title: Column.from_numbers(dataset.pixels[:, index], FROM_ANALYSED_VALUES)
        for index, title in enumerate(dataset.feature_names[:MAX_FEATURE_COLUMNS])
        if title not in labels.columns
    }
    return {title: column for title, column in labels.columns.items() if title not in ignored} | features


def with_object_columns(labels: Labels, dataset: Dataset, specimens: Specimens | None) -> Labels:
    """Add the objects' sizes and angles as columns, and a note that lists the images without an object."""
    if specimens is None:
        return labels
    columns = {
        f"{title} (found)" if title in labels.columns else title: column
        for title, column in specimens.columns.items()
    }
    notes = []
    if empty := [dataset.files[row] for row in np.flatnonzero(~specimens.has_object)]:
        notes.append(
            f"Left out, as no object was found: {format_count(len(empty), 'image')} "
            f"({format_list(empty, 5, str)})."
        )
    return replace(labels, columns={**labels.columns, **columns}, notes=(*labels.notes, *notes))


def read_split(dataset: Dataset, columns: Mapping[str, Column], name: str) -> Column | None:
    """Read every row's split ("train", "val" or "test") from the column that is called `name`.

    An empty name selects the source's own split, and "none" selects no split.
    """
    if name in ("", "none"):
        return None if name else columns.get("split")
    title = require_column_title(dataset, name, columns)
    texts = columns[title].texts()
    parts = {text: parse_split_name(text) or _SPLIT_BY_NUMBER.get(text, "") for text in dict.fromkeys(texts)}
    if set(texts) - {""} == {"0", "1"}:
        parts |= {"0": "test", "1": "train"} if "train" in title.lower() else {"1": "test"}
    if invalid := [text for text, part in parts.items() if text and not part]:
        raise InputError(
            f"The column {quote_text(title)} cannot be the split, as it has {quote_text(invalid[0])}. "
            "Its values must be train, val and test, or 0, 1 and 2."
        )
    return Column.from_texts(parts[text] for text in texts)


def match_conditions(dataset: Dataset, columns: Mapping[str, Column], conditions: Iterable[str]) -> Array:
    """Return a mask of the rows that meet the conditions.

    Conditions on the same column are combined with OR, and different columns are combined with AND.
    """
    masks_by_title: dict[str, list[Array]] = defaultdict(list)
    for condition in conditions:
        title, value = parse_condition(dataset, columns, condition)
        column = columns.get(title) or Column.from_numbers(
            dataset.pixels[:, dataset.feature_names.index(title)]
        )
        masks_by_title[title].append(match_value(column, value))
        if not masks_by_title[title][-1].any() and (".." not in value or column.numbers is None):
            values = format_list(list(dict.fromkeys(filter(None, column.texts()))), 12, str)
            raise InputError(
                f"No sample of {dataset.name} has {quote_text(value)} under {quote_text(title)}. "
                f"It has: {values}."
            )
    matches: Array = np.all([np.any(masks, axis=0) for masks in masks_by_title.values()], axis=0)
    return matches


def parse_condition(dataset: Dataset, columns: Mapping[str, Column], condition: str) -> tuple[str, str]:
    """Split COLUMN=VALUE into the column's title and the value. Both may contain an equals sign too."""
    titles = [*columns, *dataset.feature_names[MAX_FEATURE_COLUMNS:]]
    for sign in re.finditer("=", condition):
        if title := find_title(condition[: sign.start()].strip(), titles):
            return title, condition[sign.end() :].strip()
    raise make_no_column_error(dataset, condition.partition("=")[0], columns)


def match_value(column: Column, value: str) -> Array:
    """Return a mask of the samples that have this value. An empty value matches the missing values.

    For numbers and dates, `value` may be a range such as `20..30`, or an open range such as `..30`.
    """
    if column.numbers is None:
        name = find_title(value, column.names) or value
        if name and name not in column.names:
            return np.zeros(len(column.codes), bool)
        matches: Array = column.codes == (column.names.index(name) if name in column.names else -1)
        return matches
    if not value:
        return np.isnan(column.numbers)
    low, dots, high = value.partition("..")
    try:
        minimum, maximum = (
            _parse_range_end(low, column, -np.inf),
            _parse_range_end(high if dots else low, column, np.inf),
        )
    except ValueError:
        example = "2024-01-01..2024-06-30" if column.is_date else "20..30"
        raise InputError(
            f"{quote_text(value)} is neither a {column.kind} nor a range. Write it as {example}."
        ) from None
    if column.is_date and ":" not in (high if dots else low):
        maximum += 1 - 1e-6  # A date without a time includes the whole day.
    # Numbers are shown rounded to 15 digits. If the user types such a rounded number, it must still match.
    tolerance = 1e-14 * np.abs(column.numbers)
    within: Array = (column.numbers + tolerance >= minimum) & (column.numbers - tolerance <= maximum)
    return within


def _parse_range_end(text: str, column: Column, open_end: float) -> float:
    """Parse one end of a range as a number or a date. Return `open_end` if the text is empty."""
    if not (text := text.strip()):
        return open_end
    if (
        text in column.names
        and column.numbers is not None
        and (rows := column.codes == column.names.index(text)).any()
    ):
        return float(column.numbers[rows][0])
    return float(np.datetime64(text, "ms").astype(np.int64)) / 86_400_000 if column.is_date else float(text)
