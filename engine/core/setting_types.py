"""The kinds of value that a setting can have: how each is typed, written out and stored."""

import csv
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Any

from engine.errors import InputError

Rank = tuple[int, ...]
"""How many components are kept: `(k,)`, or `(rows, columns)` for a method with two sides."""
EDIT_KINDS = ("class_edits", "only", "exclude")
_BY = r"\s*[xX×]\s*"
_POSITIVE = r"0*([1-9][0-9]{0,8})"


@dataclass(frozen=True)
class Region:
    """A rectangle, or the ellipse inside it, in pixels of the working size."""

    shape: str  # "rect" or "ellipse"
    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.shape}:{self.x},{self.y},{self.width},{self.height}"


@dataclass(frozen=True)
class Edit:
    """One choice that the user made for one sample."""

    file: str
    kind: str  # the field of Settings that holds it: "class_edits", "exclude" or "only"
    name: str = ""  # the class
    checksum: int | None = None  # of the sample, once that is gone; None if it was never seen

    @property
    def description(self) -> str:
        given = f'class "{self.name}"' if self.name else "no class"
        return {"exclude": "excluded", "only": "chosen"}.get(self.kind, given)


@dataclass(frozen=True)
class Kind:
    metavar: str
    # From the command line's text, a value in Python, or any JSON that was written of one.
    read: Callable[[Any], Any]
    text: Callable[[Any], str] = str  # for the command line
    plain: Callable[[Any], Any] = lambda value: value  # for summary.json
    stored: Callable[[Any], Any] | None = None  # for a saved file, if that differs
    choices: Collection[str] = ()
    repeated: bool = False  # a tuple of texts, each with an option of its own


def wrong(value: object, wanted: str) -> InputError:
    return InputError(f"{value!r:.60} is not {wanted}")


def _numbers(value: Any, pattern: str, wanted: str) -> list[str]:
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value).strip()
    if not (match := re.fullmatch(pattern, text)):
        raise wrong(value, wanted)
    return [group for group in match.groups() if group]


def count(value: Any) -> int:
    return int(_numbers(value, _POSITIVE, "a whole number of at least 1")[0])


def inches(text: str) -> tuple[float, ...]:
    side = r"([0-9]*\.?[0-9]+)"
    return tuple(map(float, _numbers(text, side + _BY + side, "a width and height in inches, such as 6x4.5")))


def axes(text: str) -> tuple[int, ...]:
    pair = _numbers(text, f"{_POSITIVE} *, *{_POSITIVE}", "two components, such as 1,3")
    return tuple(int(number) - 1 for number in pair)


def k_list(value: Any) -> tuple[str, ...]:
    words = re.findall(r"[^,\s]+", value.lower() if isinstance(value, str) else " ".join(map(str, value)))
    if len(words) > 12 or not all(re.fullmatch("[0-9]{1,9}|k|all", word) for word in words):
        raise wrong(value, "a list of up to 12 values of k, such as 0,1,3,k,all")
    return tuple(words)


def _share(value: Any) -> float:
    with suppress(ValueError):
        if 0 < (share := float(str(value))) <= 1:
            return share
    raise wrong(value, "a share above 0 and at most 1, such as 0.8 for 80%")


def _rank(value: Any) -> Rank:
    wanted = "a number of at least 1, or ROWSxCOLUMNS for 2d2pca"
    return tuple(map(int, _numbers(value, f"{_POSITIVE}(?:{_BY}{_POSITIVE})?", wanted)))


def plain_rank(k: Rank) -> int | list[int]:
    return k[0] if len(k) == 1 else list(k)


def rank_text(k: Rank) -> str:
    return "×".join(map(str, k))


def _components(value: Any) -> tuple[int, ...]:
    parts = value.split(",") if isinstance(value, str) else _several(value)
    try:
        return tuple(sorted(set(map(count, parts))))
    except InputError:
        raise wrong(value, "a list of components from 1, such as 1,2,3") from None


def _size(value: Any) -> str:
    pattern = f"(auto|native)|{_POSITIVE}{_BY}{_POSITIVE}"
    return "x".join(_numbers(value, pattern, "auto, native or WxH, such as 128x96"))


def _color(value: Any) -> str:
    from PIL import ImageColor

    with suppress(ValueError):
        ImageColor.getrgb(str(value))
        return str(value)
    raise wrong(value, "a colour's name, such as black, or #rrggbb")


def _region(value: Any) -> Region:
    if isinstance(value, dict):
        box = value.get("box") or [value.get(side) for side in ("x", "y", "width", "height")]
        value = f"{value.get('shape')}:{','.join(map(str, box))}"
    text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value).replace(" ", "")
    pattern = rf"(?:(rect|ellipse):)?([0-9]{{1,9}}),([0-9]{{1,9}}),{_POSITIVE},{_POSITIVE}"
    *shape, x, y, width, height = _numbers(
        text, pattern, "[rect:|ellipse:]X,Y,WIDTH,HEIGHT, such as 8,8,70,90"
    )
    return Region(shape[0] if shape else "rect", int(x), int(y), int(width), int(height))


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise wrong(value, "True or False")
    return bool(value)


def _path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise wrong(type(value).__name__, "a path. For an array or a list of classes, use engine.analyze")
    return os.fspath(value)


def _names(value: Any) -> tuple[str, ...]:
    """Text is a row of CSV, so that a name with a comma can be given in double quotes."""
    if isinstance(value, str):
        cells = [value] if "\n" in value else next(csv.reader([value], skipinitialspace=True), [])
        if not any(cells):
            raise wrong(value, "a list of classes, such as cat,dog")
        value = filter(None, cells)
    return tuple(unicodedata.normalize("NFC", str(name)) for name in _several(value))


def _several(value: Any) -> Any:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _files(value: Any) -> tuple[str, ...]:
    value = list(value) if isinstance(value, Iterator) else value
    if isinstance(value, tuple):
        return value
    if strange := [one for one in _several(value) if not isinstance(one, str | os.PathLike)]:
        raise wrong(strange[0], 'a name, such as "cat/1.png" or "array#0"')
    return tuple(map(os.fspath, _several(value)))


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise wrong(value, "a name")
    return unicodedata.normalize("NFC", value)


def _pairs(pattern: str, wanted: str) -> Callable[[Any], tuple[str, ...]]:
    """Texts such as `Z=0`, which may also be given as a mapping."""

    def read(value: Any) -> tuple[str, ...]:
        if isinstance(value, Mapping):
            value = [f"{key}={one}" for key, ones in value.items() for one in _several(ones)]
        for text in (texts := tuple(map(_name, _several(value)))):
            if not re.fullmatch(pattern, text, re.DOTALL):
                raise wrong(text, wanted)
        return texts

    return read


def _class_edits(value: Any) -> tuple[tuple[str, str], ...]:
    pairs = value.items() if isinstance(value, Mapping) else value
    return value if isinstance(value, tuple) else tuple((_path(file), str(name)) for file, name in pairs)


def _edit(value: Any) -> Edit:
    if isinstance(value, Edit):
        return value
    if value["kind"] not in EDIT_KINDS or not isinstance(value["checksum"], int | None):
        raise wrong(value, "an edit")
    return Edit(_path(value["file"]), value["kind"], str(value["class"]), value["checksum"])


def one_of(choices: Collection[str]) -> Kind:
    def read(value: Any) -> Any:
        if not isinstance(value, str) or value not in choices:
            raise wrong(value, f"one of {', '.join(choices)}")
        return value

    return Kind("", read, choices=choices)


def _described(edit: Edit) -> dict[str, str]:
    return {"file": edit.file, "kind": edit.kind, "class": edit.name}


SWITCH = Kind("", _switch)
COUNT = Kind("N", count)
SHARE = Kind("SHARE", _share)
RANK = Kind("N|ROWSxCOLUMNS", _rank, lambda k: "x".join(map(str, k)), plain_rank, list)
COMPONENTS = Kind("1,2,3", _components, lambda numbers: ",".join(map(str, numbers)), list)
SIZE = Kind("auto|native|WxH", _size)
COLOR = Kind("COLOR", _color)
PATH = Kind("PATH", _path)
LABEL_RULE = Kind("auto|folder|filename|none|FILE.csv", _path)
REGION = Kind(
    "[rect:|ellipse:]X,Y,W,H", _region, str, str, lambda one: {"shape": one.shape, "box": astuple(one)[1:]}
)
NAMES = Kind("A,B", _names, ",".join)
FILES = Kind("FILE", _files, repeated=True)
NAME = Kind("NAME", _name)
COLUMN_OR_NONE = Kind("NAME|none", _name)
AXIS = Kind("AXIS", lambda axis: _name(str(axis) if isinstance(axis, int) else axis))
AXIS_ORDER = Kind(
    "LETTERS", lambda text: "".join(_numbers(text, "([A-Za-z]*)", "letters, such as YXN")).upper()
)
COLUMNS = Kind("NAME", lambda names: tuple(map(_name, _several(names))), repeated=True)
GLOBS = Kind("GLOB", _files, repeated=True)
CONDITIONS = Kind("COLUMN=VALUE", _pairs(".+=.*", "COLUMN=VALUE, such as sex=F"), repeated=True)
SLICES = Kind("AXIS=INDEX", _pairs(r"\w+=[0-9]{1,9}", "AXIS=INDEX, such as Z=0"), repeated=True)
CLASS_EDITS = Kind("", _class_edits, plain=dict)
EDITS = Kind(
    "",
    lambda edits: tuple(map(_edit, edits)),
    plain=lambda edits: list(map(_described, edits)),
    stored=lambda edits: [_described(edit) | {"checksum": edit.checksum} for edit in edits],
)
