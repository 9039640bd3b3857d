"""Derive classes, the train/test split and other columns from folder names and file names."""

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

# Names of folders for unlabelled images. They apply only next to the train and test folders.
_UNLABELLED = re.compile(
    r"(?<![a-z])(?:unlabel+ed|unsup\w*|pred\w*|inference|unseen)(?![a-z])", re.IGNORECASE
)
# Some data sets put their unlabelled test images in one subfolder, whose name matches this pattern.
_WRAPPER = re.compile(r"images?|imgs?|unknown|unlabel+ed", re.IGNORECASE)
_FIELD = re.compile(r"[12][0-9]{3}-[01][0-9]-[0-3][0-9]|[^-_. ()]+")
_COARSE_FIELD = re.compile(r"[^_ ()]+")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|[^\W\d]*[0-9]+\.[0-9]+[^\W\d]*")
MAX_NAME_FIELDS = 12

# Patterns that take a class from the start of a file name, in order of preference.
_LEADING_PARTS = (
    re.compile(r"([^\W\d_]*[0-9]+(?:\.[0-9]+)?[^\W\d_]*)[_ (]+[0-9]"),  # This matches 0.25mM_3 and pH7.4_1.
    re.compile(r"(.+?)[-_. (]+[0-9]"),  # This matches red_fox_01, obj7__12 and cat (2).
    re.compile(r"([^-_. (]+)[-_. (]"),  # This matches subject04.sad.
    re.compile(r"([^0-9]+)[0-9]+$"),  # This matches cat12.
)


def parse_split_name(name: str) -> str:
    """Return "train", "val" or "test" if the whole name means that split, or else an empty string."""
    match = _SPLIT_NAME.fullmatch(name)
    return SPLITS[match.lastindex - 1] if match and match.lastindex else ""


def find_split_in_path(path: str) -> str:
    """Return "train", "val" or "test" if a word in the path means that split, or else an empty string.

    If several words do, the last one counts.
    """
    found = [
        match.lastindex
        for match in _SPLIT_PART.finditer(re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", path))
        if match.lastindex
    ]
    return SPLITS[found[-1] - 1] if found else ""


def classify_by_folder(files: Sequence[str]) -> tuple[Column, Column | None]:
    """Return the classes that the folders give, and the split column if the folders name splits."""
    index: dict[str, int] = {}
    rows = np.array([index.setdefault(file.rpartition("/")[0], len(index)) for file in files], np.intp)
    paths = [tuple(normalize_unicode(folder).split("/")) if folder else () for folder in index]
    paths, splits = _take_split(paths)
    classes = Column.from_texts("/".join(path) for path in _strip_wrapper_folders(paths))
    return classes.take(rows), Column.from_texts(splits).take(rows) if any(splits) else None


def _take_split(paths: list[tuple[str, ...]]) -> tuple[list[tuple[str, ...]], list[str]]:
    """Remove the folder level that names the splits. Return the shortened paths and the split of each."""
    for level in range(max(map(len, paths), default=0)):
        splits = [parse_split_name(path[level]) if len(path) > level else "" for path in paths]
        subfolders = {path[level + 1 :] for path, split in zip(paths, splits, strict=True) if split}
        has_other_folders = any(
            len(path) > level and not split for path, split in zip(paths, splits, strict=True)
        )
        has_classes = bool(subfolders - {()})
        unlabelled = {
            path[level]
            for path, split in zip(paths, splits, strict=True)
            if has_classes and len(path) > level and not split and set(path[level + 1 :]) <= {path[level]}
        } - {path[level] for path in paths if len(path) > level + 1 and path[level + 1] != path[level]}
        split_count = len(set(splits) - {""}) + any(map(_UNLABELLED.search, unlabelled))
        # A folder "train" beside "car" and "boat" is a class, not a split.
        if split_count < 2 or (has_other_folders and not has_classes):
            continue
        rest = []
        for index, (path, split) in enumerate(zip(paths, splits, strict=True)):
            below = path[level + 1 :]
            # Skip a repeated split folder, as in seg_train/seg_train/cat.
            while split and len(below) > 1 and parse_split_name(below[0]) == split:
                below = below[1:]
            alone = split == "test" and len(below) == 1 and splits.count(split) == 1 and len(subfolders) > 2
            wraps = alone and (_WRAPPER.fullmatch(below[0]) or parse_split_name(below[0]) == split)
            if wraps and [other[level + 1 :] for other in paths].count(below) == 1:
                below = ()
            if len(path) > level and path[level] in unlabelled:
                splits[index], below = path[level], ()
            rest.append(path[:level] + below if splits[index] or (below and below in subfolders) else path)
        return rest, splits
    return paths, [""] * len(paths)


def _strip_wrapper_folders(paths: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Remove the leading folders that all paths share."""
    while len({path[0] for path in paths if path}) == 1:
        inner = [path[1:] for path in paths]
        if len(set(inner) - {()}) == 1 and any(len(path) == 1 for path in paths):
            break  # The folders cat/ and cat/kitten/ are two classes.
        paths = inner
    return paths


def classify_by_filename(files: Sequence[str], max_classes: int) -> Column:
    """Make 2 to `max_classes` classes from the start of the file names, or return an empty column."""
    stems = [_stem(file) for file in files]
    fitting = []
    for pattern in _LEADING_PARTS:
        parts = [match[1] if (match := pattern.match(stem)) else "" for stem in stems]
        known = set(parts)
        # A name without a number, such as cat.jpg, gets the same class as cat (2).jpg.
        parts = [part or (stem if stem in known else "") for part, stem in zip(parts, stems, strict=True)]
        sizes = Counter(part for part in parts if part)
        if _are_plausible_classes(sizes, max_classes) and 2 * sizes.total() >= len(files):
            if sizes.total() == len(files):
                return Column.from_texts(parts)
            fitting.append(parts)
    if fitting:
        return Column.from_texts(fitting[0])
    # If there are several stacks, such as cats.tif and dogs.tif, each page's class is the name of its file.
    if all("#" in file for file in files) and _are_plausible_classes(
        Counter(stem for stem in stems), max_classes
    ):
        return Column.from_texts(stems)
    return Column.empty(len(files))


def _are_plausible_classes(sizes: Counter[str], max_classes: int) -> bool:
    # At least two classes must have more than one file. Otherwise a single cover_1.png among a camera's
    # photos would become a class.
    return 2 <= len(sizes) <= max_classes and sum(size > 1 for size in sizes.values()) >= 2


def _stem(file: str) -> str:
    name = normalize_unicode(without_index(file.rpartition("/")[2]))
    return strip_image_extension(name)


def make_folder_columns(folders: Column) -> dict[str, Column]:
    """Make the column "folder" and, if the folders are nested, one more column for each level."""
    paths = [name.split("/") for name in folders.names]
    columns = {"folder": folders} if paths else {}
    depth = max(map(len, paths), default=0)
    for level in range(depth if depth > 1 else 0):
        parts = Column.from_texts([*(path[level] if level < len(path) else "" for path in paths), ""])
        columns[f"folder {level + 1}"] = parts.take(folders.codes)
    return {title: replace(column, origin=FROM_FOLDERS) for title, column in columns.items()}


def split_file_names(files: Sequence[str]) -> dict[str, list[str]]:
    """Split the file names into fields, and return a column of text for each field that varies.

    The result is empty unless 90% of the names have the same number of fields.
    """
    for fields in (_split_into_fields, _FIELD.findall, _COARSE_FIELD.findall):
        field_counts = Counter(len(fields(_stem(file))) for file in files[:: 1 + len(files) // 200])
        count, regular = field_counts.most_common(1)[0]
        if 2 <= count <= MAX_NAME_FIELDS and regular >= 0.9 * field_counts.total():
            break
    else:
        return {}
    blank = [""] * count
    rows = [parts if len(parts := fields(_stem(file))) == count else blank for file in files]
    columns = {f"name {index + 1}": [row[index] for row in rows] for index in range(count)}
    return {title: cells for title, cells in columns.items() if len(set(cells) - {""}) > 1}


def _split_into_fields(stem: str) -> list[str]:
    """Split a name at its separators. A number between underscores, such as `-4` or `0.25`, stays whole."""
    coarse = _COARSE_FIELD.findall(stem)
    return [
        part
        for field in coarse
        for part in ([field] if len(coarse) > 1 and _NUMBER.fullmatch(field) else _FIELD.findall(field))
    ]
