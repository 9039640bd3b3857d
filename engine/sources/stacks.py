"""Split an array with any axes into samples."""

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
# For each axis, the title of the column that holds a sample's index along that axis.
AXIS_TITLES = {"T": "frame", "Z": "slice", "C": "channel"}
_AXIS_WORDS = {"TIME": "T", "FRAME": "T", "DEPTH": "Z", "SLICE": "Z", "CHANNEL": "C", "BAND": "C"}


@dataclass(frozen=True)
class Stack:
    """An array that is read one part at a time.

    Each axis has a letter: Y and X for the image, T for time, Z for depth, C for channels, and S for red,
    green and blue. Any other letter, such as N, marks an axis with no special meaning. A table's columns are
    X.
    """

    letters: str  # One letter for each axis. It is empty if the file does not name its axes.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], Any]
    bands: tuple[str, ...] = ()  # The names of the channels along axis C.
    no_data: float | None = None  # The value that marks a pixel as invalid.
    seconds: float = 0  # The time between two frames, or 0 if it is unknown.
    samples_last: bool = False  # Whether the last axis is probably the sample axis, as in MATLAB.


@dataclass(frozen=True)
class SampleLayout:
    """A stack, and what each of its axes is used for."""

    stack: Stack
    axes: SourceAxes
    fixed: dict[int, int]  # Some axes are fixed at one index. This maps each of them to its index.
    image_axes: tuple[int, ...]  # The row and column axes of an image, or the feature axis of a table.
    channel_axes: tuple[int, ...]  # The axes that are merged into the channels.
    is_rgb: bool  # Whether the channels are red, green and blue.

    @property
    def count(self) -> int:
        return 1 if self.axes.sample_axis is None else self.stack.shape[self.axes.sample_axis]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample."""
        channels = math.prod(self.stack.shape[axis] for axis in self.channel_axes)
        sides = tuple(self.stack.shape[axis] for axis in self.image_axes)
        return (*sides, channels) if channels > 1 else sides

    @property
    def bands(self) -> tuple[str, ...]:
        """The names of the channels. Grey images, RGB images and tables have none."""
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
        """The title of the column that holds each sample's index."""
        return (
            ""
            if self.axes.sample_axis is None
            else AXIS_TITLES.get(self.axes.letters[self.axes.sample_axis], "index")
        )

    def read_samples(self, part: slice) -> Array:
        """Read a slice of the samples, shape (n, *shape). The stack's no-data value becomes NaN."""
        sample_axis = self.axes.sample_axis
        index = tuple(
            part if axis == sample_axis else self.fixed.get(axis, ALL)
            for axis in range(len(self.stack.shape))
        )
        values = np.asarray(self.stack.read(index))
        free_axes = [axis for axis in range(len(index)) if axis not in self.fixed]
        order = [
            free_axes.index(axis)
            for axis in (sample_axis, *self.image_axes, *self.channel_axes)
            if axis is not None
        ]
        values = values.transpose(order).reshape(-1, *self.shape)
        return mark_no_data(values, self.stack.no_data, scaled=len(self.shape) > 1)


def mark_no_data(values: Array, no_data: float | None, scaled: bool = True) -> Array:
    """Replace `no_data` with NaN. See `mark_missing` for what happens to integers."""
    return values if no_data is None else mark_missing(values, is_no_data(values, no_data), scaled)


def is_no_data(values: Array, no_data: float) -> Array:
    """Return a mask of the values that equal `no_data`."""
    found: Array
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind == "f" and 1e30 < abs(no_data) < np.inf:
            # The no-data value is often the dtype's minimum or maximum, rounded to a few digits. So allow a
            # tolerance.
            found = np.abs(values / np.float64(no_data) - 1) < 1e-4
        else:
            found = values == (values.dtype.type(no_data) if values.dtype.kind == "f" else no_data)
    return found


def mark_missing(values: Array, missing: Array | None, scaled: bool = True) -> Array:
    """Put NaN where `missing` is true.

    If any value is missing, integers become floats. If `scaled` is True, they are also divided by the maximum
    of their dtype.
    """
    if missing is None or not missing.any():
        return values
    floats = values.astype(np.result_type(values.dtype, np.float32))
    floats /= full_scale(values.dtype) if scaled else 1
    np.copyto(floats, np.nan, where=missing)
    return floats


def plan_sample_layout(file: str, stack: Stack, settings: Settings, tables: bool = False) -> SampleLayout:
    """Decide which axes of a stack hold the samples, the image and the channels.

    The default sample axis is time, or else depth, or else an axis with no special meaning. If `tables` is
    True, a sample may be a row of numbers instead of an image.
    """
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
    candidates = [axis for axis in free if letters[axis] not in "YXCS" and shape[axis] > 1]
    sample_axis = min(candidates, key=lambda axis: "TZN".find(letters[axis]) % 4, default=None)
    if asked and (sample_axis := _find_axis(file, asked, letters, shape)) in fixed:
        raise InputError(
            f"The samples of {file} cannot run along axis {asked}, as it is sliced. Choose another."
        )
    rest = [axis for axis in free if axis != sample_axis]
    # Y or X may be fixed at one index, or may be the sample axis. The image then uses another axis in its
    # place, such as depth or time.
    sides = [
        axis for axis in rest if letters[axis] in "YX" or (letters[axis] not in "CS" and shape[axis] > 1)
    ]
    image_axes = sorted(sides, key=lambda axis: letters[axis] not in "YX")[:2]
    image_axes.sort(key=lambda axis: (letters[axis] == "X", letters[axis] == "Y"))
    channel_axes = [axis for axis in rest if axis not in image_axes and shape[axis] > 1]
    if len(image_axes) < 2 and not (tables and image_axes and not channel_axes):
        raise InputError(
            f"These axes leave no picture in {file}: {_format_axes(letters, shape)}. Choose others."
        )
    fixed |= {axis: 0 for axis in rest if axis not in (*image_axes, *channel_axes)}
    is_rgb = [(letters[axis], shape[axis]) for axis in channel_axes] == [("S", 3)]
    axes = SourceAxes(letters, shape, sample_axis, not (stack.letters or settings.axis_order))
    result = SampleLayout(stack, axes, fixed, tuple(image_axes), tuple(channel_axes), is_rgb)
    limits.check_samples(file, -(-result.count // settings.every))
    if len(image_axes) == 2:
        limits.check_array(file, *(*result.shape, 1)[:3])
    else:
        limits.check_columns(file, result.shape[0])
    return result


def _guess_axis_letters(stack: Stack, asked: str) -> str:
    """Guess the axis letters from the shape of an array.

    The argument `asked` is the sample axis that the user chose.
    """
    shape, sample_axis = stack.shape, 0
    if asked.isdigit() and int(asked) < len(shape):
        sample_axis = int(asked)
    elif stack.samples_last and len(shape) > 2 and not shape[0] != shape[1] == shape[2]:
        sample_axis = len(shape) - 1
    sides = [side for axis, side in enumerate(shape) if axis != sample_axis]
    if len(sides) < 3:
        letters = "YX"[-len(sides) :]
    else:
        channels_last = sides[-1] <= 4 or (
            len(sides) == 3 and sides[0] > 4 and (sides[-1] < sides[0] or sample_axis > 0)
        )
        letters = "QRPA"[: len(sides) - 3] + ("YXC" if channels_last else "CYX")
        letters = letters.replace("C", "S") if sides[letters.index("C")] == 3 else letters
    return f"{letters[:sample_axis]}N{letters[sample_axis:]}"


def _find_axis(file: str, name: str, letters: str, shape: tuple[int, ...]) -> int:
    if name.isdigit() and int(name) < len(letters):
        return int(name)
    letter = _AXIS_WORDS.get(name.upper().removesuffix("S"), name.upper())
    substitutes = {"C": "S", "S": "C", "T": "NIQ", "Z": "NIQ", "N": "IQTZ"}.get(letter, "")
    for candidate in (letter, *substitutes):
        if len(candidate) == 1 and candidate in letters:
            return letters.index(candidate)
    raise InputError(
        f"{file} has no axis {quote_text(name)}. It has {_format_axes(letters, shape)}, numbered from 0."
    )


def _format_axes(letters: str, shape: tuple[int, ...]) -> str:
    return " x ".join(
        f"{letter} {side:,}".strip() for letter, side in zip_longest(letters, shape, fillvalue="")
    )


def describe_axes(axes: SourceAxes, bands: int, first: bool = False) -> str:
    """Describe the axes of a source for the user.

    Pass `first=True` if the axes are those of the source's first file. The text then mentions this.
    """
    if axes.array:
        what = f"The array {quote_text(axes.array)}"
    else:
        what = "The array" if axes.guessed else "The stack"
    if first:
        what = what.replace("The ", "The first file's ", 1)
    along = (
        "It is one sample"
        if axes.sample_axis is None
        else f"The samples run along {axes.letters[axes.sample_axis]}"
    )
    how = "was taken for" if axes.guessed else "is"
    each = "" if axes.sample_axis is None else " each"
    channels = f", with {bands:,} channels{each}" if bands else ""
    return f"{what} {how} {_format_axes(axes.letters, axes.shape)}. {along}{channels}."


def fixed_indices(axes: SourceAxes, settings: Settings) -> dict[int, int]:
    """Return the setting `slice` as a mapping from axis number to index."""
    fixed = {}
    for name, _, index in (choice.partition("=") for choice in settings.slice):
        # Skip an unknown axis. This happens when the setting is meant for a new source that is still being
        # read.
        with suppress(InputError):
            fixed[_find_axis("", name, axes.letters, axes.shape)] = int(index)
    return fixed


def choose_array(file: str, choices: dict[str, str], asked: str) -> str:
    """Return the name of the array to read: the one that the user asked for, or else the only choice."""
    if asked and (name := asked.strip("/")) not in choices:
        raise InputError(
            f"{file} has no array {quote_text(asked)} of samples. It has: {format_list(list(choices), 20)}."
        )
    if asked:
        return name
    if len(choices) > 1:
        raise SeveralArraysError(file, choices)
    return next(iter(choices))


def make_index_columns(title: str, indices: Array, seconds: float) -> dict[str, Column]:
    """Make a column of the samples' indices, and a column of times if the frame interval is known."""
    columns = {title: Column.from_numbers(indices, FROM_STACK_AXES)} if title else {}
    if seconds and title == "frame":
        columns["time"] = Column.from_numbers(np.round(indices * seconds, 9), FROM_STACK_AXES)
    return columns
