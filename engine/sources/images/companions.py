"""Masks, ground truth, thumbnails and overlays: files that pair by name with other images."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array
from engine.core.names import printable
from engine.sources.clutter import is_document, stem_of

_KINDS = {
    "a mask": """mask masks gt gts groundtruth truth gtfine gtcoarse seg segs segm segmentation segmentations
    label labels labelids ann annot annotation annotations anno trimap trimaps manual matte mattes""",
    "a thumbnail": "thumb thumbs thumbnail thumbnails tn preview previews",
    "an overlay": "overlay overlays overlaid outline outlines annotated",
}
MARKS = {word: kind for kind, words in _KINDS.items() for word in words.split()}
MASK_OF = "a mask of "  # how the reason for a mask begins; its image's name follows
_IMAGE_WORDS = frozenset(
    "image images img imgs raw orig original originals rgb sat input inputs training".split()  # noqa: SIM905
)
_ANY_MARK = re.compile(
    "mask|gt|truth|seg|label|ann|trimap|manual|matte|thumb|tn|preview|overla|outline|1stho"
)
# Some sets' own words: Cityscapes', and CHASE's first and second human observer.
_SPELLINGS = {
    "leftImg8bit": "image",
    "gtFine": "gt",
    "labelIds": "label",
    "1stHO": "manual",
    "2ndHO": "manual",
}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=train)(?=annot)|(?<=val)(?=annot)|(?<=test)(?=annot)")
_WORDS = re.compile(r"[^\W\d_]+|[0-9]+")
_NEGATIONS = frozenset({"no", "non", "not", "with", "without", "up", "down"})
# These name classes too: people with a mask, a Ford GT, a thumb among fingers, or Ann.
_DOUBTFUL = frozenset(
    "mask masks gt seg label labels ann manual matte thumb thumbs tn outline outlines overlay".split()  # noqa: SIM905
)
PROBES, MOST_FOLDERS = 3, 50

Look = Callable[[str], Array | None]
"""A file's first pages in grey, (n, H, W)."""
_Key = tuple[str, ...]


class _File(NamedTuple):
    path: str
    folder: str
    key: _Key  # the words of its name that tell it from others
    numbered: bool  # whether a word follows its mark, as in `a_mask_2`


_Index = dict[_Key, dict[str, _File]]  # by a key, and then by folder


def companions(files: Sequence[str], look: Look) -> dict[str, str]:
    """Each companion among the files, and what it is. Where names leave a doubt, the pixels decide."""
    if not _ANY_MARK.search("\n".join(files).lower()):
        return {}
    originals, groups = _sorted_out(files)
    exact, loose = (_indexed(originals, keys) for keys in (lambda file: [file.key], _loose_keys))
    folders, found = {file.folder.lower() for file in originals}, dict[str, str]()
    for (mark, home), group in groups.items():
        pairs = _paired(group, bool(home), exact, _exact_keys)
        doubt = _doubtful(mark, home, pairs)
        if 2 * len(pairs) < len(group) and len(more := _paired(group, bool(home), loose, _loose_keys)) > len(
            pairs
        ):
            pairs, doubt = more, True
        parent = home.rpartition("/")[0].lower()
        beside_images = bool(home) and any(f"{parent}/{word}".lstrip("/") in folders for word in _IMAGE_WORDS)
        if not beside_images and (
            (home and 2 * len(pairs) < len(group))
            or (doubt and not all(_looks_so(*pair, look) for pair in pairs[:PROBES]))
        ):
            continue
        found |= {file.path: MARKS[mark] for file in group} if home else {}
        found |= {file.path: f"{MARKS[mark]} of {printable(partner.path)}" for file, partner in pairs}
    return found


def _words(name: str) -> list[str]:
    for spelling, word in _SPELLINGS.items():
        name = name.replace(spelling, word)
    return _WORDS.findall(_WORD_START.sub(" ", name).lower())


def _sorted_out(files: Sequence[str]) -> tuple[list[_File], dict[tuple[str, str], list[_File]]]:
    """The files without a mark; and the others, by their mark and the folder that has it, if one does."""
    originals, groups, marked_folder = [], defaultdict(list), cache(_marked_folder)
    for path in (path for path in files if not is_document(path, b"")):
        folder, _, name = path.rpartition("/")
        words, (mark, home) = _words(stem_of(name)), marked_folder(folder)
        own = next((word for word in words if word in MARKS), "") if _NEGATIONS.isdisjoint(words) else ""
        key = tuple(word for word in words if word not in _IMAGE_WORDS and word not in MARKS)
        file = _File(path, folder, key, len(words) > 2 and words[-2] in MARKS)
        if mark or own:
            groups[mark or own, home].append(file)
        else:
            originals.append(file)
    return originals, groups


def _marked_folder(folder: str) -> tuple[str, str]:
    """The mark of the innermost folder that has one, and that folder's path."""
    parts = folder.split("/")
    for depth in range(len(parts), 0, -1):
        words = _words(parts[depth - 1])
        mark = next((word for word in reversed(words) if word in MARKS), "")
        is_split = words[:1] == ["seg"] and len(words) > 1  # seg_train holds the images themselves
        if mark and _NEGATIONS.isdisjoint(words) and not is_split:
            return mark, "/".join(parts[:depth])
    return "", ""


def _exact_keys(file: _File) -> list[_Key]:
    return [file.key, *[file.key[:-1]] * (len(file.key) > 1 and file.numbered)]


def _loose_keys(file: _File) -> list[_Key]:
    """Either name may go on, as `case_1_0000` and `x_1_L` do, or they may share only their numbers."""
    starts = [file.key[:stop] for stop in range(len(file.key), max(0, len(file.key) - 3), -1)]
    numbers = ("#", *filter(str.isdigit, file.key))
    return [key for key in (*starts, numbers) if any(map(str.isdigit, key))]


def _indexed(files: list[_File], keys: Callable[[_File], list[_Key]]) -> _Index:
    index: _Index = defaultdict(dict)
    for file in files:
        for key in keys(file):
            index[key].setdefault(file.folder, file)
    return index


def _paired(
    group: list[_File], anywhere: bool, index: _Index, keys: Callable[[_File], list[_Key]]
) -> list[tuple[_File, _File]]:
    """A partner lies in the file's own folder or, if that is a marked one, `anywhere`."""
    pairs = []
    for file in group:
        for key in keys(file):
            same, parts = index.get(key, {}), set(file.folder.split("/"))
            near = (
                [same[file.folder]]
                if file.folder in same
                else list(islice(same.values(), MOST_FOLDERS * bool(anywhere and key)))
            )
            if near:
                pairs.append(
                    (file, max(near, key=lambda one: len(parts.intersection(one.folder.split("/")))))
                )
                break
    return pairs


def _doubtful(mark: str, home: str, pairs: list[tuple[_File, _File]]) -> bool:
    if mark not in _DOUBTFUL or not pairs:
        return False
    file, partner = pairs[0]
    if not home:
        return mark in ("mask", "ann") and file.path.lower().endswith((".jpg", ".jpeg"))
    return partner.folder.rpartition("/")[0] == home.rpartition("/")[0] != partner.folder


def _looks_so(file: _File, partner: _File, look: Look) -> bool:
    """Whether it is much smaller than its partner, is its partner painted over, or alone is nearly flat."""
    ours, theirs = look(file.path), look(partner.path)
    if ours is None or theirs is None:
        return False
    if "overlay" in file.path.lower() and ours.shape == theirs.shape:
        return bool(np.mean(np.abs(ours - theirs.astype(float)) <= 0.05 * np.ptp(theirs.astype(float))) > 0.4)
    counts, others = (np.sort(np.unique(pages, return_counts=True)[1]) for pages in (ours, theirs))
    flat = counts[-8:].sum() > 0.9 * ours.size and others[-8:].sum() < 0.9 * theirs.size
    return bool(2 * ours[0].size < theirs[0].size or flat or len(counts) <= min(64, len(others) / 4))
