"""Readers for files of named arrays. They find the array of samples, and the metadata arrays beside it."""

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
    """Read the array that holds the samples, and the arrays that have one value for each sample.

    No other array is read. If `open_array` is given, `arrays` only supplies the shapes and dtypes, and
    `open_array` is called for each array that is read.
    """
    open_array = open_array or arrays.__getitem__
    file = escape_undecodable(path.name)
    candidates = {
        name: stack
        for name, stack in arrays.items()
        if stack.dtype.kind in "buif" and sum(side > 1 for side in stack.shape) > 1
    }
    if not candidates:
        contents = f" It holds {format_list(list(arrays))}." if arrays else ""
        raise InputError(
            f"{file} has no array of numbers with two or more axes.{contents} Save the samples as one."
        )
    # If the file also holds images, a two-dimensional array is probably metadata about them.
    images = {name: stack for name, stack in candidates.items() if len(stack.shape) > 2}
    tables = {name: stack for name, stack in candidates.items() if not _CLASS_ARRAY_NAME.search(name)}
    offered = candidates if settings.array else images or tables or candidates
    shapes = {name: " x ".join(map(str, stack.shape)) for name, stack in offered.items()}
    name = choose_array(file, shapes, settings.array)
    layout = plan_sample_layout(file, open_array(name), settings, tables=True)
    layout = replace(layout, axes=replace(layout.axes, arrays=tuple(candidates), array=name))
    if settings.transpose and len(layout.shape) == 1:
        dataset = read_sample_layout(file, path.parent, layout, None, settings, progress, preview)
        metadata = _read_metadata_columns(arrays, open_array, name, len(dataset.feature_names))
        return replace(
            dataset,
            subheaders={
                title: dict(zip(dataset.feature_names, cells, strict=True))
                for title, cells in metadata.items()
            },
        )
    columns = parse_columns(
        _read_metadata_columns(arrays, open_array, name, layout.count), "the file's other arrays"
    )
    class_column = next(
        (title for title in columns if _CLASS_ARRAY_NAME.search(title) and may_be_class(columns[title])), ""
    )
    labels = with_class(Labels.without_classes(layout.count, columns), class_column) if columns else None
    return read_sample_layout(file, path.parent, layout, labels, settings, progress, preview)


def _read_metadata_columns(
    arrays: Mapping[str, Stack], open_array: Callable[[str], Stack], chosen: str, count: int
) -> dict[str, list[str]]:
    """Return the arrays that describe the samples, with their values converted to text.

    Such an array has one value or one-hot row for each sample. Arrays that belong to another train/test split
    are left out. For example, `y_test` does not describe `x_train`.
    """
    columns: dict[str, list[str]] = {}
    for name, stack in arrays.items():
        is_related = (
            name != chosen
            and find_split_in_path(name) in ("", find_split_in_path(chosen))
            and stack.dtype.kind in "buifUSO"
        )
        sides = [side for side in stack.shape if side != 1]
        may_be_one_hot = (
            len(stack.shape) == 2 == len(sides)
            and sides[0] == count
            and sides[1] <= 1_000
            and _CLASS_ARRAY_NAME.search(name)
        )
        if is_related and (sides == [count] or may_be_one_hot) and len(columns) < MAX_METADATA_COLUMNS:
            opened = open_array(name)
            values = np.asarray(opened.read((ALL,) * len(stack.shape)))
            if not may_be_one_hot:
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
    """Turn any error from a file-format library into an InputError that says the file is damaged.

    These libraries can raise any kind of error on a damaged file.
    """
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"{escape_undecodable(path.name)} is a damaged {kind} file, or is cut short. Copy it again."
        ) from error
