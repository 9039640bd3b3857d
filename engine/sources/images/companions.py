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
    segmentationclass segmentationobject label labels labelids annot annotation annotations anno
    trimap trimaps manual matte mattes""",
    "a thumbnail": "thumb thumbs thumbnail thumbnails tn preview previews",
    "an overlay": "overlay overlays overlaid outline outlines annotated",
}
MARKS = {word: kind for kind, words in _KINDS.items() for word in words.split()}
_IMAGE_WORDS = frozenset(
    """image images img imgs jpegimages leftimg8bit raw orig original originals rgb sat input inputs
    training""".split()  # noqa: SIM905
)
_ANY_MARK = re.compile("mask|gt|truth|seg|label|anno|trimap|manual|matte|thumb|tn|preview|overla|outline")
_WORDS = re.compile(r"leftimg8bit|[^\W\d_]+|[0-9]+")
_NEGATIONS = frozenset({"no", "non", "not", "with", "without", "up", "down"})
# These name classes too: people with a mask, a Ford GT, or a thumb among fingers.
_DOUBTFUL = frozenset("mask gt seg label labels manual matte thumb thumbs tn outline outlines".split())  # noqa: SIM905
PROBES = 3

Look = Callable[[str], Array | None]
"""A file's first pages in grey, (n, H, W)."""


class _File(NamedTuple):
    path: str
    folder: str
    key: tuple[str, ...]  # the words of its name that tell it from others
    numbered: bool  # whether a word follows its mark


def companions(files: Sequence[str], look: Look) -> dict[str, str]:
    """Each companion among the files, and what it is."""
    if not _ANY_MARK.search("\n".join(files).lower()):
        return {}
    originals: dict[tuple[str, ...], dict[str, _File]] = defaultdict(dict)  # by their key and folder
    groups: dict[tuple[str, str], list[_File]] = defaultdict(
        list
    )  # by their mark, and the folder that has it
    marked_folder = cache(_marked_folder)
    for path in files:
        if is_document(path, b""):
            continue
        folder, _, name = path.rpartition("/")
        words = _WORDS.findall(stem_of(name).lower())
        mark, home = marked_folder(folder)
        own = next((word for word in words if word in MARKS), "") if _NEGATIONS.isdisjoint(words) else ""
        key = tuple(word for word in words if word not in _IMAGE_WORDS and word not in MARKS)
        file = _File(path, folder, key, len(words) > 2 and words[-2] in MARKS)
        if mark or own:
            groups[mark or own, home].append(file)
        else:
            originals[file.key][folder] = file
    folders, found = {folder for same in originals.values() for folder in same}, dict[str, str]()
    for (mark, home), group in groups.items():
        pairs = [(file, partner) for file in group if (partner := _partner(file, home, originals))]
        beside_images = bool(home) and any(
            f"{home.rpartition('/')[0]}/{word}".lstrip("/") in folders for word in _IMAGE_WORDS
        )
        if home and not beside_images and 2 * len(pairs) < len(group):
            continue
        if (
            not beside_images
            and _doubtful(mark, home, pairs)
            and not all(_looks_so(*pair, look) for pair in pairs[:PROBES])
        ):
            continue
        found |= {file.path: MARKS[mark] for file in group} if home else {}
        found |= {file.path: f"{MARKS[mark]} of {printable(partner.path)}" for file, partner in pairs}
    return found


def _marked_folder(folder: str) -> tuple[str, str]:
    """The mark of the innermost folder that has one, and that folder's path."""
    parts = folder.split("/")
    for depth in range(len(parts), 0, -1):
        words = _WORDS.findall(parts[depth - 1].lower())
        mark = next((word for word in reversed(words) if word in MARKS), "")
        # seg_train is a split of the images themselves.
        if (
            mark
            and _NEGATIONS.isdisjoint(words)
            and not (mark == "seg" and len(words) > 1 and words[0] == mark)
        ):
            return mark, "/".join(parts[:depth])
    return "", ""


def _partner(file: _File, home: str, originals: dict[tuple[str, ...], dict[str, _File]]) -> _File | None:
    """In its own folder or, if that is a marked one, anywhere. It may be one of several: `a_mask_2`."""
    for key in (file.key, *[file.key[:-1]] * (len(file.key) > 1 and file.numbered)):
        same = originals.get(key, {})
        if file.folder in same:
            return same[file.folder]
        if near := list(islice(same.values(), 50)) if home and key else []:
            return max(near, key=lambda one: len({*one.folder.split("/")} & {*file.folder.split("/")}))
    return None


def _doubtful(mark: str, home: str, pairs: list[tuple[_File, _File]]) -> bool:
    if mark not in _DOUBTFUL or not pairs:
        return False
    file, partner = pairs[0]
    if not home:
        return mark == "mask" and file.path.lower().endswith((".jpg", ".jpeg"))
    return partner.folder.rpartition("/")[0] == home.rpartition("/")[0] != partner.folder


def _looks_so(file: _File, partner: _File, look: Look) -> bool:
    """Whether it is much smaller than its partner, or nearly all of a few values and its partner is not."""
    ours, theirs = look(file.path), look(partner.path)
    if ours is None or theirs is None:
        return False

    def flatness(pages: Array) -> float:
        counts = np.sort(np.unique(pages[0], return_counts=True)[1])
        return float(counts[-8:].sum() / counts.sum())

    return bool(2 * ours[0].size < theirs[0].size or flatness(ours) > 0.9 > flatness(theirs))
