"""The values of options, from their text. A wrong one raises argparse's `ArgumentTypeError`."""

import csv
import re
import unicodedata
from argparse import ArgumentTypeError
from pathlib import Path

from engine.paths import user_path
from engine.settings import SAVED_SUFFIX, Rank, Region

_BY = r"\s*[xX×]\s*"
_POSITIVE = r"0*([1-9][0-9]{0,8})"


def _wrong(text: str, wanted: str) -> ArgumentTypeError:
    return ArgumentTypeError(f"{text!r} is not {wanted}")


def count(text: str) -> int:
    if not re.fullmatch(_POSITIVE, text.strip()):
        raise _wrong(text, "a whole number of at least 1")
    return int(text)


def threshold(text: str) -> float:
    try:
        if 0 < (share := float(text)) <= 1:
            return share
    except ValueError:
        pass
    raise _wrong(text, "a share above 0 and at most 1, such as 0.8 for 80%")


def rank(text: str) -> Rank:
    if not (match := re.fullmatch(f"{_POSITIVE}(?:{_BY}{_POSITIVE})?", text.strip())):
        raise _wrong(text, "a number of at least 1, or ROWSxCOLUMNS for 2d2pca")
    return tuple(int(side) for side in match.groups() if side)


def size(text: str) -> str:
    if text in ("auto", "native"):
        return text
    if not (match := re.fullmatch(_POSITIVE + _BY + _POSITIVE, text.strip())):
        raise _wrong(text, "auto, native or WxH, such as 128x96")
    return f"{match[1]}x{match[2]}"


def inches(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(rf"([0-9]*\.?[0-9]+){_BY}([0-9]*\.?[0-9]+)", text.strip())):
        raise _wrong(text, "a width and height in inches, such as 6x4.5")
    return float(match[1]), float(match[2])


def background(text: str) -> str:
    from PIL import ImageColor

    try:
        ImageColor.getrgb(text)
    except ValueError:
        raise _wrong(text, "a colour's name, such as black, or #rrggbb") from None
    return text


def region(text: str) -> Region:
    pattern = rf"(?:(rect|ellipse):)?([0-9]{{1,9}}),([0-9]{{1,9}}),{_POSITIVE},{_POSITIVE}"
    if not (match := re.fullmatch(pattern, text.replace(" ", ""))):
        raise _wrong(text, "[rect:|ellipse:]X,Y,WIDTH,HEIGHT, such as ellipse:10,10,70,90")
    return Region(match[1] or "rect", *map(int, match.groups()[1:]))


def classes(text: str) -> tuple[str, ...]:
    """As a row of CSV, so that a name with a comma can be given in double quotes."""
    cells = next(csv.reader([text], skipinitialspace=True), []) if "\n" not in text else [text]
    if not (names := tuple(unicodedata.normalize("NFC", cell) for cell in cells if cell)):
        raise _wrong(text, "a list of classes, such as cat,dog")
    return names


def axes(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(f"{_POSITIVE},{_POSITIVE}", text.replace(" ", ""))):
        raise _wrong(text, "two components, such as 1,3")
    return int(match[1]) - 1, int(match[2]) - 1


def path(text: str) -> Path:
    if not text:  # an unset shell variable would mean the current folder
        raise _wrong(text, "a path")
    return user_path(text)


def saved_file(text: str) -> Path:
    if not text.lower().endswith(SAVED_SUFFIX):
        raise _wrong(text, f"a name that ends in {SAVED_SUFFIX}")
    return path(text)
