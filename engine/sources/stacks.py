"""Take an array of any axes apart into samples."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import Any

import numpy as np

from engine.core.dataset import FROM_STACK_AXES, Array, Column, SourceAxes, full_scale
from engine.core.phrases import format_list, quote_text
from engine.errors import InputError, SeveralArraysError
from engine.settings import Settings
from engine.sources import limits

Index = tuple[int | slice, ...]
ALL = slice(None)
AXIS_TITLES = {"T": "frame", "Z": "slice", "C": "channel"}  # of the column with a sample's place on its axis
_AXIS_WORDS = {"TIME": "T", "FRAME": "T", "DEPTH": "Z", "SLICE": "Z", "CHANNEL": "C", "BAND": "C"}


@dataclass(frozen=True)
class Stack:
    """An array that is read a part at a time.

    Its axes are Y and X, T for time, Z for depth, C for channels, S for red, green and blue, and any other
    letter, such as N, for one that only counts. A table's columns are X.
    """

    letters: str  # empty if the file does not say
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Any]
    bands: tuple[str, ...] = ()  # the names along C
    no_data: float | None = None  # the value that marks a pixel as invalid
    seconds: float = 0  # from one frame to the next
    samples_last: bool = False  # as is the custom in MATLAB


@dataclass(frozen=True)
class SampleLayout:
    """A stack, and what each of its axes is used for."""

    stack: Stack
    axes: SourceAxes
    fixed: dict[int, int]
    image_axes: tuple[int, ...]  # the axes of rows and columns; for a table, the one of its features
    channel_axes: tuple[int, ...]  # those that become channels
    is_rgb: bool  # whether the channels are red, green and blue

    @property
    def count(self) -> int:
        return 1 if self.axes.sample_axis is None else self.stack.shape[self.axes.sample_axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one sample."""
        channels = math.prod(self.stack.shape[axis] for axis in self.channel_axes)
        return (*(self.stack.shape[axis] for axis in self.image_axes), *[channels] * (channels > 1))

    @property
    def bands(self) -> tuple[str, ...]:
        if self.is_rgb or len(self.shape) < 3:
            return ()
        names = []
        for axis in self.channel_axes:
            letter, size = self.axes.letters[axis], self.stack.shape[axis]
            own = self.stack.bands if letter == "C" and len(self.stack.bands) == size else ()
            names.append(own or [f"{AXIS_TITLES.get(letter, 'channel')} {at + 1}" for at in range(size)])
        return tuple(map(", ".join, product(*names)))

    @property
    def index_title(self) -> str:
        """Of the column that holds a sample's index."""
        return (
            ""
            if self.axes.sample_axis is None
            else AXIS_TITLES.get(self.axes.letters[self.axes.sample_axis], "index")
        )

    def read_samples(self, part: slice) -> Array:
        """(n, *shape), with NaN for the stack's no-data value."""
        along = self.axes.sample_axis
        index = tuple(
            part if axis == along else self.fixed.get(axis, ALL) for axis in range(len(self.stack.shape))
        )
        values, left = (
            np.asarray(self.stack.read(index)),
            [at for at in range(len(index)) if at not in self.fixed],
        )
        order = [
            left.index(axis) for axis in (along, *self.image_axes, *self.channel_axes) if axis is not None
        ]
        values = values.transpose(order).reshape(-1, *self.shape)
        return mark_no_data(values, self.stack.no_data, scaled=len(self.shape) > 1)


def mark_no_data(values: Array, no_data: float | None, scaled: bool = True) -> Array:
    """NaN in place of `no_data`. Integers then become floats; if `scaled`, fractions of their maximum."""
    return values if no_data is None else mark_missing(values, is_no_data(values, no_data), scaled)


def is_no_data(values: Array, no_data: float) -> Array:
    found: Array
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "f" and 1e30 < abs(no_data) < np.inf:  # the type's extreme, to a few digits
            found = np.abs(values / np.float64(no_data) - 1) < 1e-4
        else:
            found = values == (values.dtype.type(no_data) if values.dtype.kind == "f" else no_data)
    return found


def mark_missing(values: Array, missing: Array | None, scaled: bool = True) -> Array:
    """Put NaN where `missing` is true. Integers become floats; if `scaled`, fractions of their maximum."""
    if missing is None or not missing.any():
        return values
    floats = values.astype(np.result_type(values.dtype, np.float32))
    floats /= full_scale(values.dtype) if scaled else 1
    np.copyto(floats, np.nan, where=missing)
    return floats


def plan_sample_layout(file: str, stack: Stack, settings: Settings, tables: bool = False) -> SampleLayout:
    """The samples run along time, else depth, else an axis that only counts. `tables` allows mere rows."""
    shape, asked = stack.shape, settings.sample_axis
    if 0 in shape:
        raise InputError(f"{file} holds no samples. At least two are needed.")
    if len(shape) < 2 or len(shape) > 8:
        raise InputError(
            f"{file} holds an array of shape ({', '.join(map(str, shape[:8]))}). "
            "Images are N x H x W, perhaps with channels, and a table is N x D."
        )
    letters = settings.axis_order or stack.letters or _guess_axis_letters(stack, asked)
    if len(letters) != len(shape):
        raise InputError(
            f"{file} has {len(shape)} axes, {_format_axes(stack.letters, shape)}. Give a letter for each."
        )
    fixed = {}
    for choice in settings.slice:
        name, _, number = choice.partition("=")
        axis = _find_axis(file, name, letters, shape)
        if int(number) >= shape[axis]:
            raise InputError(
                f"{file} has no index {number} on axis {name}. Choose one from 0 to {shape[axis] - 1}."
            )
        fixed[axis] = int(number)
    free = [axis for axis in range(len(shape)) if axis not in fixed]
    runs = [axis for axis in free if letters[axis] not in "YXCS" and shape[axis] > 1]
    along = min(runs, key=lambda axis: "TZN".find(letters[axis]) % 4, default=None)
    if asked and (along := _find_axis(file, asked, letters, shape)) in fixed:
        raise InputError(
            f"The samples of {file} cannot run along axis {asked}, as it is sliced. Choose another."
        )
    rest = [axis for axis in free if axis != along]
    # Where Y or X is taken, depth or time stands in for it.
    sides = [
        axis for axis in rest if letters[axis] in "YX" or (letters[axis] not in "CS" and shape[axis] > 1)
    ]
    picture = sorted(sides, key=lambda axis: letters[axis] not in "YX")[:2]
    picture.sort(key=lambda axis: (letters[axis] == "X", letters[axis] == "Y"))
    inner = [axis for axis in rest if axis not in picture and shape[axis] > 1]
    if len(picture) < 2 and not (tables and picture and not inner):
        raise InputError(
            f"These axes leave no picture in {file}: {_format_axes(letters, shape)}. Choose others."
        )
    fixed |= {axis: 0 for axis in rest if axis not in (*picture, *inner)}
    colored = [(letters[axis], shape[axis]) for axis in inner] == [("S", 3)]
    axes = SourceAxes(letters, shape, along, not (stack.letters or settings.axis_order))
    result = SampleLayout(stack, axes, fixed, tuple(picture), tuple(inner), colored)
    limits.check_samples(file, -(-result.count // settings.every))
    if len(picture) == 2:
        limits.check_array(file, *(*result.shape, 1)[:3])
    else:
        limits.check_columns(file, result.shape[0])
    return result


def _guess_axis_letters(stack: Stack, asked: str) -> str:
    """The letters of an array that has none."""
    shape, along = stack.shape, 0
    if asked.isdigit() and int(asked) < len(shape):
        along = int(asked)
    elif stack.samples_last and len(shape) > 2 and not shape[0] != shape[1] == shape[2]:
        along = len(shape) - 1
    sides = [side for axis, side in enumerate(shape) if axis != along]
    if len(sides) < 3:
        letters = "YX"[-len(sides) :]
    else:
        last = sides[-1] <= 4 or (len(sides) == 3 and sides[0] > 4 and (sides[-1] < sides[0] or along > 0))
        letters = "QRPA"[: len(sides) - 3] + ("YXC" if last else "CYX")
        letters = letters.replace("C", "S") if sides[letters.index("C")] == 3 else letters
    return f"{letters[:along]}N{letters[along:]}"


def _find_axis(file: str, name: str, letters: str, shape: tuple[int, ...]) -> int:
    if name.isdigit() and int(name) < len(letters):
        return int(name)
    letter = _AXIS_WORDS.get(name.upper().removesuffix("S"), name.upper())
    alike = {"C": "S", "S": "C", "T": "NIQ", "Z": "NIQ", "N": "IQTZ"}.get(letter, "")
    for one in (letter, *alike):
        if len(one) == 1 and one in letters:
            return letters.index(one)
    raise InputError(
        f"{file} has no axis {quote_text(name)}. It has {_format_axes(letters, shape)}, numbered from 0."
    )


def _format_axes(letters: str, shape: tuple[int, ...]) -> str:
    return " x ".join(
        f"{letter} {side:,}".strip() for letter, side in zip_longest(letters, shape, fillvalue="")
    )


def describe_axes(axes: SourceAxes, bands: int, first: bool = False) -> str:
    """A sentence for the user about the source, or about the `first` of its files."""
    what = (
        f"The array {quote_text(axes.array)}" if axes.array else "The array" if axes.guessed else "The stack"
    )
    what = what.replace("The ", "The first file's ", first)
    along = (
        "It is one sample"
        if axes.sample_axis is None
        else f"The samples run along {axes.letters[axes.sample_axis]}"
    )
    how = "was taken for" if axes.guessed else "is"
    channels = f", with {bands:,} channels{' each' * (axes.sample_axis is not None)}" if bands else ""
    return f"{what} {how} {_format_axes(axes.letters, axes.shape)}. {along}{channels}."


def fixed_indices(axes: SourceAxes, settings: Settings) -> dict[int, int]:
    """The setting `slice`, by the numbers of the axes."""
    fixed = {}
    for name, _, index in (choice.partition("=") for choice in settings.slice):
        with suppress(InputError):  # it is for a reading that is still under way
            fixed[_find_axis("", name, axes.letters, axes.shape)] = int(index)
    return fixed


def choose_array(file: str, choices: dict[str, str], asked: str) -> str:
    """The name of the array to read, among those that can be samples."""
    if asked and (name := asked.strip("/")) not in choices:
        raise InputError(
            f"{file} has no array {quote_text(asked)} of samples. It has: {format_list(list(choices), 20)}."
        )
    if asked:
        return name
    if len(choices) > 1:
        raise SeveralArraysError(file, choices)
    return next(iter(choices))


def make_index_columns(title: str, places: Array, seconds: float) -> dict[str, Column]:
    """A column with each sample's index on its axis and, if the file tells, one with its time."""
    columns = {title: Column.from_numbers(places, FROM_STACK_AXES)} if title else {}
    if seconds and title == "frame":
        columns["time"] = Column.from_numbers(np.round(places * seconds, 9), FROM_STACK_AXES)
    return columns
