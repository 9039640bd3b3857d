"""The classes and the split that a folder's layout and its files' names imply."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from engine.core.dataset import Grouping
from engine.core.names import composed, without_index
from engine.sources.clutter import named_as_picture

SPLITS = ("train", "val", "test")
_SPLIT_WORD = r"(?:(train(?:ing)?)|(val(?:id(?:ation)?)?|dev)|(test(?:ing)?|t10k))"
_FILLER = r"(?:seg|sets?|data(?:set)?|images?|imgs?|split)"
_SPLIT_NAME = re.compile(rf"(?:{_FILLER}[-_ ]?)?{_SPLIT_WORD}(?:[-_ ]?{_FILLER})?[-_ ]?[0-9]*", re.IGNORECASE)
_SPLIT_PART = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(?![a-z])", re.IGNORECASE)

# Readings of "the name's leading part", in order of preference.
_LEADING_PARTS = (
    re.compile(r"(.+?)[-_. (]+[0-9]"),  # red_fox_01, obj7__12, cat (2)
    re.compile(r"([^-_. (]+)[-_. (]"),  # subject04.sad
    re.compile(r"([^0-9]+)[0-9]+$"),  # cat12
)


def split_named(name: str) -> str:
    """ "train", "val" or "test" for a name that says just that, else ""."""
    match = _SPLIT_NAME.fullmatch(name)
    return SPLITS[match.lastindex - 1] if match and match.lastindex else ""


def split_in(path: str) -> str:
    """The split that the last such word of a path names, else ""."""
    found = [match.lastindex for match in _SPLIT_PART.finditer(path) if match.lastindex]
    return SPLITS[found[-1] - 1] if found else ""


def by_folder(files: Sequence[str]) -> tuple[Grouping, Grouping | None]:
    """The classes, and the split if there is one."""
    index: dict[str, int] = {}
    rows = np.array([index.setdefault(file.rpartition("/")[0], len(index)) for file in files], np.intp)
    paths = [tuple(composed(folder).split("/")) if folder else () for folder in index]
    paths, splits = _take_split(paths)
    classes = Grouping.of("/".join(path) for path in _unwrapped(paths))
    return classes.take(rows), Grouping.of(splits).take(rows) if any(splits) else None


def _take_split(paths: list[tuple[str, ...]]) -> tuple[list[tuple[str, ...]], list[str]]:
    """The paths without the level that names the split, and each one's split."""
    for level in range(max(map(len, paths), default=0)):
        splits = [split_named(path[level]) if len(path) > level else "" for path in paths]
        inner = {path[level + 1 :] for path, split in zip(paths, splits, strict=True) if split}
        others = any(len(path) > level and not split for path, split in zip(paths, splits, strict=True))
        # Beside "car" and "boat", "train" is a class.
        if len(set(splits) - {""}) < 2 or (others and inner == {()}):
            continue
        rest = []
        for path, split in zip(paths, splits, strict=True):
            below = path[level + 1 :]
            while split and len(below) > 1 and split_named(below[0]) == split:  # seg_train/seg_train/cat
                below = below[1:]
            rest.append(path[:level] + below if split or (below and below in inner) else path)
        return rest, splits
    return paths, [""] * len(paths)


def _unwrapped(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The paths without the folders that wrap them all."""
    while len({path[0] for path in paths if path}) == 1:
        inner = [path[1:] for path in paths]
        if len(set(inner) - {()}) == 1 and any(len(path) == 1 for path in paths):
            break  # cat/ and cat/kitten/ are two classes
        paths = inner
    return paths


def by_filename(files: Sequence[str], most: int) -> Grouping:
    """From 2 to `most` classes by the names' leading parts, or none."""
    stems = [_stem(file) for file in files]
    fitting = []
    for pattern in _LEADING_PARTS:
        parts = [match[1] if (match := pattern.match(stem)) else "" for stem in stems]
        known = set(parts)
        # cat.jpg belongs with cat (2).jpg.
        parts = [part or (stem if stem in known else "") for part, stem in zip(parts, stems, strict=True)]
        sizes = Counter(part for part in parts if part)
        if _fits(sizes, most) and 2 * sizes.total() >= len(files):
            if sizes.total() == len(files):
                return Grouping.of(parts)
            fitting.append(parts)
    if fitting:
        return Grouping.of(fitting[0])
    # The pages of cats.tif and dogs.tif.
    if all("#" in file for file in files) and _fits(Counter(stem for stem in stems), most):
        return Grouping.of(stems)
    return Grouping.empty(len(files))


def _fits(sizes: Counter[str], most: int) -> bool:
    # A stray cover_1.png among a camera's IMG_0001.JPG onward makes no second class.
    return 2 <= len(sizes) <= most and sum(size > 1 for size in sizes.values()) >= 2


def _stem(file: str) -> str:
    name = composed(without_index(file.rpartition("/")[2]))
    return name.rpartition(".")[0] if named_as_picture(name) else name
