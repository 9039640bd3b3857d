"""Files of named arrays: find the one that holds the samples, and the columns beside it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Dataset, Labels, Preview, format_number_or_date
from engine.core.names import escape_undecodable
from engine.core.phrases import format_list
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import read_sample_layout
from engine.sources.layout import find_split_in_path
from engine.sources.stacks import ALL, Stack, choose_array, mark_no_data, plan_sample_layout
from engine.sources.tables.typed_columns import may_be_class, parse_columns, with_class

_CLASS_ARRAY_NAME = re.compile(r"(?<![a-z])(?:y|labels?|targets?|class(?:es)?|gnd)(?![a-z])", re.IGNORECASE)
MAX_METADATA_COLUMNS = 50


def read_container(
    path: Path,
    arrays: Mapping[str, Stack],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
    open_array: Callable[[str], Stack] | None = None,
) -> Dataset:
    """Nothing is read of `arrays` but the samples, and those with one value for each.

    With `open_array`, only the shapes and types in `arrays` are used, and it opens the few that are read.
    """
    open_array = open_array or arrays.__getitem__
    file = escape_undecodable(path.name)
    fitting = {
        name: stack
        for name, stack in arrays.items()
        if stack.dtype.kind in "buif" and sum(side > 1 for side in stack.shape) > 1
    }
    if not fitting:
        held = f" It holds {format_list(list(arrays))}." if arrays else ""
        raise InputError(
            f"{file} has no array of numbers with two or more axes.{held} Save the samples as one."
        )
    # Beside images, a table is about them.
    images = {name: stack for name, stack in fitting.items() if len(stack.shape) > 2}
    tables = {name: stack for name, stack in fitting.items() if not _CLASS_ARRAY_NAME.search(name)}
    offered = fitting if settings.array else images or tables or fitting
    about = {name: " x ".join(map(str, stack.shape)) for name, stack in offered.items()}
    name = choose_array(file, about, settings.array)
    layout = plan_sample_layout(file, open_array(name), settings, tables=True)
    layout = replace(layout, axes=replace(layout.axes, arrays=tuple(fitting), array=name))
    if settings.transpose and len(layout.shape) == 1:
        dataset = read_sample_layout(file, path.parent, layout, None, settings, progress, preview)
        beside = _read_metadata_columns(arrays, open_array, name, len(dataset.feature_names))
        return replace(
            dataset,
            subheaders={
                title: dict(zip(dataset.feature_names, cells, strict=True)) for title, cells in beside.items()
            },
        )
    extras = parse_columns(
        _read_metadata_columns(arrays, open_array, name, layout.count), "the file's other arrays"
    )
    named = next(
        (title for title in extras if _CLASS_ARRAY_NAME.search(title) and may_be_class(extras[title])), ""
    )
    labels = with_class(Labels.without_classes(layout.count, extras), named) if extras else None
    return read_sample_layout(file, path.parent, layout, labels, settings, progress, preview)


def _read_metadata_columns(
    arrays: Mapping[str, Stack], open_array: Callable[[str], Stack], chosen: str, count: int
) -> dict[str, list[str]]:
    """The arrays with a value or a one-hot row for each sample. Beside `x_train`, `y_test` is none."""
    columns: dict[str, list[str]] = {}
    for name, stack in arrays.items():
        ours = (
            name != chosen
            and find_split_in_path(name) in ("", find_split_in_path(chosen))
            and stack.dtype.kind in "buifUSO"
        )
        sides = [side for side in stack.shape if side != 1]
        ticks = (
            len(stack.shape) == 2 == len(sides)
            and sides[0] == count
            and sides[1] <= 1_000
            and _CLASS_ARRAY_NAME.search(name)
        )
        if ours and (sides == [count] or ticks) and len(columns) < MAX_METADATA_COLUMNS:
            opened = open_array(name)
            values = np.asarray(opened.read((ALL,) * len(stack.shape)))
            if not ticks:
                values = mark_no_data(values, opened.no_data, scaled=False)
                columns[name] = [_format_cell(value) for value in values.ravel().tolist()]
            elif (
                values.dtype.kind in "buif"
                and np.isin(values, (0, 1)).all()
                and (values.sum(axis=1) == 1).all()
            ):
                columns[name] = list(map(str, values.argmax(axis=1).tolist()))
    return columns


def _format_cell(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return format_number_or_date(value) if isinstance(value, float) else str(value).strip()


@contextmanager
def reporting_damage(path: Path, kind: str) -> Iterator[None]:
    """A library raises every kind of error on a damaged file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{escape_undecodable(path.name)} is a damaged {kind} file, or is cut short. Copy it again."
        ) from error
