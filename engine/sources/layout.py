"""The classes and the split that a folder's layout and its files' names imply."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.dataset import FROM_FOLDERS, Column
from engine.core.names import normalize_unicode, without_index
from engine.sources.ignore import strip_image_extension

SPLITS = ("train", "val", "test")
_SPLIT_WORD = (
    r"(?:(train(?:ing)?)|(val(?:id(?:ation)?)?|dev|public[-_ ]?test)|((?:private[-_ ]?)?test(?:ing)?|t10k))"
)
_FILLER = r"(?:seg|sets?|data(?:set)?|images?|imgs?|split)"
_SPLIT_NAME = re.compile(rf"(?:{_FILLER}[-_ ]?)?{_SPLIT_WORD}(?:[-_ ]?{_FILLER})?[-_ ]?[0-9]*", re.IGNORECASE)
_SPLIT_PART = re.compile(rf"(?<![a-z]){_SPLIT_WORD}(?![a-z])", re.IGNORECASE)

# Beside labelled splits: images that have no class, and the folder that some sets wrap them in.
_UNLABELLED = re.compile(
    r"(?<![a-z])(?:unlabel+ed|unsup\w*|pred\w*|inference|unseen)(?![a-z])", re.IGNORECASE
)
_WRAPPER = re.compile(r"images?|imgs?|unknown|unlabel+ed", re.IGNORECASE)
_FIELD = re.compile(r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]|[^-_. ()]+")
_COARSE_FIELD = re.compile(r"[^_ ()]+")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|[^\W\d]*[0-9]+\.[0-9]+[^\W\d]*")
MAX_NAME_FIELDS = 12

# Readings of "the name's leading part", in order of preference.
_LEADING_PARTS = (
    re.compile(r"([^\W\d_]*[0-9]+(?:\.[0-9]+)?[^\W\d_]*)[_ (]+[0-9]"),  # 0.25mM_3, pH7.4_1
    re.compile(r"(.+?)[-_. (]+[0-9]"),  # red_fox_01, obj7__12, cat (2)
    re.compile(r"([^-_. (]+)[-_. (]"),  # subject04.sad
    re.compile(r"([^0-9]+)[0-9]+$"),  # cat12
)


def parse_split_name(name: str) -> str:
    """ "train", "val" or "test" for a name that says just that, else ""."""
    match = _SPLIT_NAME.fullmatch(name)
    return SPLITS[match.lastindex - 1] if match and match.lastindex else ""


def find_split_in_path(path: str) -> str:
    """The split that the last such word of a path names, else ""."""
    found = [
        match.lastindex
        for match in _SPLIT_PART.finditer(re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", path))
        if match.lastindex
    ]
    return SPLITS[found[-1] - 1] if found else ""


def classify_by_folder(files: Sequence[str]) -> tuple[Column, Column | None]:
    """The classes, and the split if there is one."""
    index: dict[str, int] = {}
    rows = np.array([index.setdefault(file.rpartition("/")[0], len(index)) for file in files], np.intp)
    paths = [tuple(normalize_unicode(folder).split("/")) if folder else () for folder in index]
    paths, splits = _take_split(paths)
    classes = Column.from_texts("/".join(path) for path in _strip_wrapper_folders(paths))
    return classes.take(rows), Column.from_texts(splits).take(rows) if any(splits) else None


def _take_split(paths: list[tuple[str, ...]]) -> tuple[list[tuple[str, ...]], list[str]]:
    """The paths without the level that names the split, and each one's split."""
    for level in range(max(map(len, paths), default=0)):
        splits = [parse_split_name(path[level]) if len(path) > level else "" for path in paths]
        inner = {path[level + 1 :] for path, split in zip(paths, splits, strict=True) if split}
        others = any(len(path) > level and not split for path, split in zip(paths, splits, strict=True))
        classed = bool(inner - {()})
        unlabelled = {
            path[level]
            for path, split in zip(paths, splits, strict=True)
            if classed and len(path) > level and not split and set(path[level + 1 :]) <= {path[level]}
        } - {path[level] for path in paths if len(path) > level + 1 and path[level + 1] != path[level]}
        named = len(set(splits) - {""}) + any(map(_UNLABELLED.search, unlabelled))
        # Beside "car" and "boat", "train" is a class.
        if named < 2 or (others and not classed):
            continue
        rest = []
        for at, (path, split) in enumerate(zip(paths, splits, strict=True)):
            below = path[level + 1 :]
            while split and len(below) > 1 and parse_split_name(below[0]) == split:  # seg_train/seg_train/cat
                below = below[1:]
            alone = split == "test" and len(below) == 1 and splits.count(split) == 1 and len(inner) > 2
            wraps = alone and (_WRAPPER.fullmatch(below[0]) or parse_split_name(below[0]) == split)
            if wraps and [one[level + 1 :] for one in paths].count(below) == 1:
                below = ()
            if len(path) > level and path[level] in unlabelled:
                splits[at], below = path[level], ()
            rest.append(path[:level] + below if splits[at] or (below and below in inner) else path)
        return rest, splits
    return paths, [""] * len(paths)


def _strip_wrapper_folders(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The paths without the folders that wrap them all."""
    while len({path[0] for path in paths if path}) == 1:
        inner = [path[1:] for path in paths]
        if len(set(inner) - {()}) == 1 and any(len(path) == 1 for path in paths):
            break  # cat/ and cat/kitten/ are two classes
        paths = inner
    return paths


def classify_by_filename(files: Sequence[str], most: int) -> Column:
    """From 2 to `most` classes by the names' leading parts, or none."""
    stems = [_stem(file) for file in files]
    fitting = []
    for pattern in _LEADING_PARTS:
        parts = [match[1] if (match := pattern.match(stem)) else "" for stem in stems]
        known = set(parts)
        # cat.jpg belongs with cat (2).jpg.
        parts = [part or (stem if stem in known else "") for part, stem in zip(parts, stems, strict=True)]
        sizes = Counter(part for part in parts if part)
        if _are_plausible_classes(sizes, most) and 2 * sizes.total() >= len(files):
            if sizes.total() == len(files):
                return Column.from_texts(parts)
            fitting.append(parts)
    if fitting:
        return Column.from_texts(fitting[0])
    # The pages of cats.tif and dogs.tif.
    if all("#" in file for file in files) and _are_plausible_classes(Counter(stem for stem in stems), most):
        return Column.from_texts(stems)
    return Column.empty(len(files))


def _are_plausible_classes(sizes: Counter[str], most: int) -> bool:
    # A stray cover_1.png among a camera's IMG_0001.JPG onward makes no second class.
    return 2 <= len(sizes) <= most and sum(size > 1 for size in sizes.values()) >= 2


def _stem(file: str) -> str:
    name = normalize_unicode(without_index(file.rpartition("/")[2]))
    return strip_image_extension(name)


def make_folder_columns(folders: Column) -> dict[str, Column]:
    """The folders as a column and, if they are nested, each level as one too."""
    paths = [name.split("/") for name in folders.names]
    columns, depth = {"folder": folders} if paths else {}, max(map(len, paths), default=0)
    for level in range(depth * (depth > 1)):
        parts = Column.from_texts([*(path[level] if level < len(path) else "" for path in paths), ""])
        columns[f"folder {level + 1}"] = parts.take(folders.codes)
    return {title: replace(column, origin=FROM_FOLDERS) for title, column in columns.items()}


def split_file_names(files: Sequence[str]) -> dict[str, list[str]]:
    """The parts of the names, if nine in ten have as many. A part that never changes is left out."""
    for fields in (_split_into_fields, _FIELD.findall, _COARSE_FIELD.findall):
        some = Counter(len(fields(_stem(file))) for file in files[:: 1 + len(files) // 200])
        count, regular = some.most_common(1)[0]
        if 2 <= count <= MAX_NAME_FIELDS and regular >= 0.9 * some.total():
            break
    else:
        return {}
    blank = [""] * count
    rows = [parts if len(parts := fields(_stem(file))) == count else blank for file in files]
    columns = {f"name {at + 1}": [row[at] for row in rows] for at in range(count)}
    return {title: cells for title, cells in columns.items() if len(set(cells) - {""}) > 1}


def _split_into_fields(stem: str) -> list[str]:
    """Between underscores, `-4` and `0.25` are numbers."""
    coarse = _COARSE_FIELD.findall(stem)
    return [
        part
        for one in coarse
        for part in ([one] if len(coarse) > 1 and _NUMBER.fullmatch(one) else _FIELD.findall(one))
    ]
