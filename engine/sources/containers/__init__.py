"""Files of named arrays: find the one that holds the samples, and the columns beside it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core.dataset import Dataset, Labels, Preview, number_text
from engine.core.names import printable
from engine.core.phrases import listed
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.arrays import read_cut
from engine.sources.layout import split_in
from engine.sources.stacks import ALL, Stack, cut, the_one, with_gaps
from engine.sources.tables.typed_columns import may_be_class, typed_columns, with_class

_CLASS = re.compile(r"(?<![a-z])(?:y|labels?|targets?|class(?:es)?|gnd)(?![a-z])", re.IGNORECASE)
MOST_COLUMNS = 50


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
    file = printable(path.name)
    fitting = {
        name: stack
        for name, stack in arrays.items()
        if stack.dtype.kind in "buif" and sum(side > 1 for side in stack.shape) > 1
    }
    if not fitting:
        held = f" It holds {listed(list(arrays))}." if arrays else ""
        raise InputError(
            f"{file} has no array of numbers with two or more axes.{held} Save the samples as one."
        )
    # Beside images, a table is about them.
    images = {name: stack for name, stack in fitting.items() if len(stack.shape) > 2}
    tables = {name: stack for name, stack in fitting.items() if not _CLASS.search(name)}
    offered = fitting if settings.array else images or tables or fitting
    about = {name: " x ".join(map(str, stack.shape)) for name, stack in offered.items()}
    name = the_one(file, about, settings.array)
    layout = cut(file, open_array(name), settings, tables=True)
    layout = replace(layout, axes=replace(layout.axes, arrays=tuple(fitting), array=name))
    if settings.transpose and len(layout.shape) == 1:
        dataset = read_cut(file, path.parent, layout, None, settings, progress, preview)
        beside = _columns(arrays, open_array, name, len(dataset.columns))
        return replace(
            dataset,
            subtitles={
                title: dict(zip(dataset.columns, cells, strict=True)) for title, cells in beside.items()
            },
        )
    extras = typed_columns(_columns(arrays, open_array, name, layout.count), "the file's other arrays")
    named = next((title for title in extras if _CLASS.search(title) and may_be_class(extras[title])), "")
    labels = with_class(Labels.without_classes(layout.count, extras), named) if extras else None
    return read_cut(file, path.parent, layout, labels, settings, progress, preview)


def _columns(
    arrays: Mapping[str, Stack], open_array: Callable[[str], Stack], chosen: str, count: int
) -> dict[str, list[str]]:
    """The arrays with a value or a one-hot row for each sample. Beside `x_train`, `y_test` is none."""
    columns: dict[str, list[str]] = {}
    for name, stack in arrays.items():
        ours = name != chosen and split_in(name) in ("", split_in(chosen)) and stack.dtype.kind in "buifUSO"
        sides = [side for side in stack.shape if side != 1]
        ticks = (
            len(stack.shape) == 2 == len(sides)
            and sides[0] == count
            and sides[1] <= 1_000
            and _CLASS.search(name)
        )
        if ours and (sides == [count] or ticks) and len(columns) < MOST_COLUMNS:
            opened = open_array(name)
            values = np.asarray(opened.read((ALL,) * len(stack.shape)))
            if not ticks:
                values = with_gaps(values, opened.no_data, scaled=False)
                columns[name] = [_text(value) for value in values.ravel().tolist()]
            elif (
                values.dtype.kind in "buif"
                and np.isin(values, (0, 1)).all()
                and (values.sum(axis=1) == 1).all()
            ):
                columns[name] = list(map(str, values.argmax(axis=1).tolist()))
    return columns


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return number_text(value) if isinstance(value, float) else str(value).strip()


@contextmanager
def damage_named(path: Path, kind: str) -> Iterator[None]:
    """A library raises every kind of error on a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{printable(path.name)} is a damaged {kind} file, or is cut short. Copy it again."
        ) from error
