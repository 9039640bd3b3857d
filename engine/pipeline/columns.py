"""The columns that an analysis offers, the split among them, and the samples that meet a condition."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from engine.core.dataset import Array, Dataset, Grouping, Labels
from engine.core.names import title_among
from engine.core.phrases import counted, listed, quoted
from engine.errors import InputError
from engine.features.objects.specimens import Specimens
from engine.settings import Settings
from engine.sources.layout import split_named
from engine.sources.metadata.rules import column_titled, no_column

ANALYSED = "the analysed values"
MOST_FEATURES = 50  # of a table's own columns, that are offered to colour and sort by
_PARTS = {"0": "train", "1": "val", "2": "test"}  # as CelebA and others number them


def offered(dataset: Dataset, labels: Labels, settings: Settings) -> dict[str, Grouping]:
    """For every row: the columns that are not ignored, and then a table's first features."""
    ignored = {title_among(name, labels.extras) for name in settings.ignore_column}
    if labels.class_column in ignored - {""}:
        raise InputError(
            f"The column {quoted(labels.class_column)} is the class, and so cannot be ignored. "
            "Choose another class, or none (--class-column none)."
        )
    features = {
        title: Grouping.of_numbers(dataset.pixels[:, at], ANALYSED)
        for at, title in enumerate(dataset.columns[:MOST_FEATURES])
        if title not in labels.extras
    }
    return {title: column for title, column in labels.extras.items() if title not in ignored} | features


def with_objects(labels: Labels, dataset: Dataset, specimens: Specimens | None) -> Labels:
    """With the objects' sizes and angles as columns, and a note of the images that have none."""
    if specimens is None:
        return labels
    columns = {
        f"{title} (found)" if title in labels.extras else title: column
        for title, column in specimens.columns.items()
    }
    notes = []
    if empty := [dataset.files[row] for row in np.flatnonzero(~specimens.found)]:
        notes.append(
            f"Left out, as no object was found: {counted(len(empty), 'image')} ({listed(empty, 5, str)})."
        )
    return replace(labels, extras={**labels.extras, **columns}, notes=(*labels.notes, *notes))


def split_of(dataset: Dataset, columns: Mapping[str, Grouping], name: str) -> Grouping | None:
    """Train, val or test for every row, by the column `name`; without one, by the source's own split."""
    if name in ("", "none"):
        return None if name else columns.get("split")
    title = column_titled(dataset, name, columns)
    texts = columns[title].texts()
    parts = {text: split_named(text) or _PARTS.get(text, "") for text in dict.fromkeys(texts)}
    if set(texts) - {""} == {"0", "1"}:
        parts |= {"0": "test", "1": "train"} if "train" in title.lower() else {"1": "test"}
    if strange := [text for text, part in parts.items() if text and not part]:
        raise InputError(
            f"The column {quoted(title)} cannot be the split, as it has {quoted(strange[0])}. "
            "Its values must be train, val and test, or 0, 1 and 2."
        )
    return Grouping.of(parts[text] for text in texts)


def meeting(dataset: Dataset, columns: Mapping[str, Grouping], conditions: Iterable[str]) -> Array:
    """Bool for each row. Of the conditions on one column any will do; every column's must be met."""
    met: dict[str, list[Array]] = defaultdict(list)
    for condition in conditions:
        title, value = condition_parts(dataset, columns, condition)
        known = columns.get(title) or Grouping.of_numbers(dataset.pixels[:, dataset.columns.index(title)])
        met[title].append(having(known, value))
        if not met[title][-1].any() and (".." not in value or known.numbers is None):
            values = listed(list(dict.fromkeys(filter(None, known.texts()))), 12, str)
            raise InputError(
                f"No sample of {dataset.name} has {quoted(value)} under {quoted(title)}. It has: {values}."
            )
    every: Array = np.all([np.any(some, axis=0) for some in met.values()], axis=0)
    return every


def condition_parts(dataset: Dataset, columns: Mapping[str, Grouping], condition: str) -> tuple[str, str]:
    """The column's title and the value. Either may hold an equals sign of its own."""
    titles = [*columns, *dataset.columns[MOST_FEATURES:]]
    for sign in re.finditer("=", condition):
        if title := title_among(condition[: sign.start()].strip(), titles):
            return title, condition[sign.end() :].strip()
    raise no_column(dataset, condition.partition("=")[0], columns)


def having(column: Grouping, value: str) -> Array:
    """Bool for each sample. For numbers and dates, `value` may be a range with both ends, or one: `..30`."""
    if column.numbers is None:
        name = title_among(value, column.names) or value
        same: Array = column.codes == (column.names.index(name) if name in column.names else -2 + (not name))
        return same
    if not value:
        return np.isnan(column.numbers)
    low, dots, high = value.partition("..")
    try:
        least, most = _number(low, column, -np.inf), _number(high if dots else low, column, np.inf)
    except ValueError:
        example = "2024-01-01..2024-06-30" if column.dated else "20..30"
        raise InputError(
            f"{quoted(value)} is neither a {column.kind} nor a range. Write it as {example}."
        ) from None
    if column.dated and ":" not in (high if dots else low):
        most += 1 - 1e-6  # to the end of that day
    slack = 1e-14 * np.abs(column.numbers)  # numbers are shown with 15 digits
    within: Array = (column.numbers + slack >= least) & (column.numbers - slack <= most)
    return within


def _number(text: str, column: Grouping, open_end: float) -> float:
    if not (text := text.strip()):
        return open_end
    if (
        text in column.names
        and column.numbers is not None
        and (rows := column.codes == column.names.index(text)).any()
    ):
        return float(column.numbers[rows][0])
    return float(np.datetime64(text, "ms").astype(np.int64)) / 86_400_000 if column.dated else float(text)
