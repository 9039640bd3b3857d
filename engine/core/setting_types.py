"""The value types of settings. Each type says how a value is parsed, printed and stored."""

import csv
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

from engine.errors import InputError

Rank = tuple[int, ...]  # The number of components that are kept: `(k,)`, or `(rows, columns)` for (2D)²PCA.
EDIT_KINDS = ("class_edits", "only", "exclude")
_TIMES_PATTERN = r"\s*[xX×]\s*"
_POSITIVE_PATTERN = r"0*([1-9][0-9]{0,8})"


@dataclass(frozen=True)
class Region:
    """A rectangle, or the ellipse inside it, in pixels of the working size."""

    shape: str  # The shape is "rect" or "ellipse".
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.shape}:{self.x},{self.y},{self.width},{self.height}"


@dataclass(frozen=True)
class Edit:
    """The user's change to one sample: setting its class, excluding it, or adding it to `Settings.only`."""

    file: str
    kind: str  # The field of Settings that holds this edit: "class_edits", "exclude" or "only".
    name: str = ""  # The name of the class that a class edit assigns.
    # The sample's checksum, which is recorded when the sample disappears from the source. It is None if the
    # sample was never seen.
    checksum: int | None = None

    @property
    def description(self) -> str:
        given = f'class "{self.name}"' if self.name else "no class"
        return {"exclude": "excluded", "only": "chosen"}.get(self.kind, given)


@dataclass(frozen=True)
class ValueType:
    """The functions that parse, print and store one type of value."""

    metavar: str
    # This parses and checks a value. It accepts text from the command line, a Python value, or the JSON
    # output of `to_summary` or `to_stored`.
    read: Callable[[Any], Any]
    to_text: Callable[[Any], str] = str  # This formats a value for the command line.
    to_summary: Callable[[Any], Any] = lambda value: value  # This converts a value for summary.json.
    # This converts a value for a saved file. If it is None, `to_summary` is used.
    to_stored: Callable[[Any], Any] | None = None
    choices: Collection[str] = ()
    # Whether the value is a tuple of texts. On the command line, the option is repeated for each text.
    repeated: bool = False


def make_value_error(value: object, wanted: str) -> InputError:
    return InputError(f"{value!r:.60} is not {wanted}")


def _match_groups(value: Any, pattern: str, wanted: str) -> list[str]:
    """Match the value's text against the pattern, and return the groups that are not empty.

    The argument `wanted` describes a valid value. It is used in the error message.
    """
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value).strip()
    if not (match := re.fullmatch(pattern, text)):
        raise make_value_error(value, wanted)
    return [group for group in match.groups() if group]


def read_count(value: Any) -> int:
    return int(_match_groups(value, _POSITIVE_PATTERN, "a whole number of at least 1")[0])


def read_inches(text: str) -> tuple[float, ...]:
    side = r"([0-9]*\.?[0-9]+)"
    return tuple(
        map(
            float,
            _match_groups(text, side + _TIMES_PATTERN + side, "a width and height in inches, such as 6x4.5"),
        )
    )


def read_axis_pair(text: str) -> tuple[int, ...]:
    """Parse two component numbers such as "1,3", and return them as indices that count from 0."""
    pair = _match_groups(text, f"{_POSITIVE_PATTERN} *, *{_POSITIVE_PATTERN}", "two components, such as 1,3")
    return tuple(int(number) - 1 for number in pair)


def read_k_list(value: Any) -> tuple[str, ...]:
    words = re.findall(r"[^,\s]+", value.lower() if isinstance(value, str) else " ".join(map(str, value)))
    if len(words) > 12 or not all(re.fullmatch("[0-9]{1,9}|k|all", word) for word in words):
        raise make_value_error(value, "a list of up to 12 values of k, such as 0,1,3,k,all")
    return tuple(words)


def read_fraction(value: Any, wanted: str) -> float:
    """Read a number above 0 and at most 1. The error for any other value says what is `wanted`."""
    with suppress(ValueError):
        if 0 < (fraction := float(str(value))) <= 1:
            return fraction
    raise make_value_error(value, wanted)


def _read_share(value: Any) -> float:
    return read_fraction(value, "a share above 0 and at most 1, such as 0.8 for 80%")


def _read_rank(value: Any) -> Rank:
    wanted = "a number of at least 1, or ROWSxCOLUMNS for 2d2pca"
    return tuple(
        map(int, _match_groups(value, f"{_POSITIVE_PATTERN}(?:{_TIMES_PATTERN}{_POSITIVE_PATTERN})?", wanted))
    )


def rank_to_json(k: Rank) -> int | list[int]:
    """Return k as a single number, or as a list if it has two numbers."""
    return k[0] if len(k) == 1 else list(k)


def format_rank(k: Rank) -> str:
    return "×".join(map(str, k))


def _read_components(value: Any) -> tuple[int, ...]:
    parts = value.split(",") if isinstance(value, str) else _as_iterable(value)
    try:
        return tuple(sorted(set(map(read_count, parts))))
    except InputError:
        raise make_value_error(value, "a list of components from 1, such as 1,2,3") from None


def _read_size(value: Any) -> str:
    pattern = f"(auto|native)|{_POSITIVE_PATTERN}{_TIMES_PATTERN}{_POSITIVE_PATTERN}"
    return "x".join(_match_groups(value, pattern, "auto, native or WxH, such as 128x96"))


def _read_color(value: Any) -> str:
    from PIL import ImageColor

    with suppress(ValueError):
        ImageColor.getrgb(str(value))
        return str(value)
    raise make_value_error(value, "a colour's name, such as black, or #rrggbb")


def _read_region(value: Any) -> Region:
    if isinstance(value, dict):
        box = value.get("box") or [value.get(side) for side in ("x", "y", "width", "height")]
        value = f"{value.get('shape')}:{','.join(map(str, box))}"
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value).replace(" ", "")
    pattern = rf"(?:(rect|ellipse):)?([0-9]{{1,9}}),([0-9]{{1,9}}),{_POSITIVE_PATTERN},{_POSITIVE_PATTERN}"
    *shape, x, y, width, height = _match_groups(
        text, pattern, "[rect:|ellipse:]X,Y,WIDTH,HEIGHT, such as 8,8,70,90"
    )
    return Region(shape[0] if shape else "rect", int(x), int(y), int(width), int(height))


def _read_switch(value: Any) -> bool:
    if value not in (True, False):
        raise make_value_error(value, "True or False")
    return bool(value)


def _read_path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise make_value_error(
            type(value).__name__, "a path. For an array or a list of classes, use engine.analyze"
        )
    return os.fspath(value)


def _read_class_names(value: Any) -> tuple[str, ...]:
    """Parse a list of classes. Text is read as a CSV row, so a name with a comma can be put in quotes."""
    if isinstance(value, str):
        cells = [value] if "\n" in value else next(csv.reader([value], skipinitialspace=True), [])
        if not any(cells):
            raise make_value_error(value, "a list of classes, such as cat,dog")
        value = filter(None, cells)
    return tuple(unicodedata.normalize("NFC", str(name)) for name in _as_iterable(value))


def _as_iterable(value: Any) -> Any:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _read_files(value: Any) -> tuple[str, ...]:
    value = list(value) if isinstance(value, Iterator) else value
    if isinstance(value, tuple):
        return value
    if invalid := [item for item in _as_iterable(value) if not isinstance(item, str | os.PathLike)]:
        raise make_value_error(invalid[0], 'a name, such as "cat/1.png" or "array#0"')
    return tuple(map(os.fspath, _as_iterable(value)))


def _read_name(value: Any) -> str:
    if not isinstance(value, str):
        raise make_value_error(value, "a name")
    return unicodedata.normalize("NFC", value)


def _make_pair_reader(pattern: str, wanted: str) -> Callable[[Any], tuple[str, ...]]:
    """Return a function that parses texts such as `Z=0`. That function also accepts a mapping."""

    def read(value: Any) -> tuple[str, ...]:
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, items in value.items() for item in _as_iterable(items)]
        for text in (texts := tuple(map(_read_name, _as_iterable(value)))):
            if not re.fullmatch(pattern, text, re.DOTALL):
                raise make_value_error(text, wanted)
        return texts

    return read


def _read_class_edits(value: Any) -> tuple[tuple[str, str], ...]:
    pairs = value.items() if isinstance(value, Mapping) else value
    return value if isinstance(value, tuple) else tuple((_read_path(file), str(name)) for file, name in pairs)


def _read_edit(value: Any) -> Edit:
    if isinstance(value, Edit):
        return value
    if value["kind"] not in EDIT_KINDS or not isinstance(value["checksum"], int | None):
        raise make_value_error(value, "an edit")
    return Edit(_read_path(value["file"]), value["kind"], str(value["class"]), value["checksum"])


def one_of(choices: Collection[str]) -> ValueType:
    """Return a value type that accepts only these texts."""

    def read(value: Any) -> Any:
        if not isinstance(value, str) or value not in choices:
            raise make_value_error(value, f"one of {', '.join(choices)}")
        return value

    return ValueType("", read, choices=choices)


def _edit_to_json(edit: Edit) -> dict[str, str]:
    return {"file": edit.file, "kind": edit.kind, "class": edit.name}


SWITCH = ValueType("", _read_switch)
COUNT = ValueType("N", read_count)
SHARE = ValueType("SHARE", _read_share)
RANK = ValueType("N|ROWSxCOLUMNS", _read_rank, lambda k: "x".join(map(str, k)), rank_to_json, list)
COMPONENTS = ValueType("1,2,3", _read_components, lambda numbers: ",".join(map(str, numbers)), list)
SIZE = ValueType("auto|native|WxH", _read_size)
COLOR = ValueType("COLOR", _read_color)
PATH = ValueType("PATH", _read_path)
LABEL_RULE = ValueType("auto|folder|filename|none|FILE.csv", _read_path)
REGION = ValueType(
    "[rect:|ellipse:]X,Y,W,H",
    _read_region,
    str,
    str,
    lambda region: {"shape": region.shape, "box": astuple(region)[1:]},
)
NAMES = ValueType("A,B", _read_class_names, ",".join)
FILES = ValueType("FILE", _read_files, repeated=True)
NAME = ValueType("NAME", _read_name)
COLUMN_OR_NONE = ValueType("NAME|none", _read_name)
AXIS = ValueType("AXIS", lambda axis: _read_name(str(axis) if isinstance(axis, int) else axis))
AXIS_ORDER = ValueType(
    "LETTERS", lambda text: "".join(_match_groups(text, "([A-Za-z]*)", "letters, such as YXN")).upper()
)
COLUMNS = ValueType("NAME", lambda names: tuple(map(_read_name, _as_iterable(names))), repeated=True)
GLOBS = ValueType("GLOB", _read_files, repeated=True)
CONDITIONS = ValueType(
    "COLUMN=VALUE", _make_pair_reader(".+=.*", "COLUMN=VALUE, such as sex=F"), repeated=True
)
SLICES = ValueType(
    "AXIS=INDEX", _make_pair_reader(r"\w+=[0-9]{1,9}", "AXIS=INDEX, such as Z=0"), repeated=True
)
CLASS_EDITS = ValueType("", _read_class_edits, to_summary=dict)
EDITS = ValueType(
    "",
    lambda edits: tuple(map(_read_edit, edits)),
    to_summary=lambda edits: list(map(_edit_to_json, edits)),
    to_stored=lambda edits: [_edit_to_json(edit) | {"checksum": edit.checksum} for edit in edits],
)
