"""Masks, ground truth, thumbnails and overlays: files that pair by name with other images."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import islice
from posixpath import splitext
from typing import NamedTuple

import numpy as np

from engine.core.dataset import Array
from engine.core.names import escape_undecodable
from engine.core.progress import Progress, silent
from engine.sources.ignore import is_document, strip_image_extension
from engine.sources.images.sidecar_pixels import (
    has_uniform_regions,
    is_made_from,
    is_mask_for,
    is_mask_like,
)

_MASK = "a mask"
_THUMBNAIL = "a thumbnail"
_OVERLAY = "an overlay"
_KEYWORDS_BY_KIND = {
    _MASK: """mask masks gt gts groundtruth truth gtfine gtcoarse seg segs segm segmentation segmentations
    label labels labelids ann annot annotation annotations anno trimap trimaps manual matte mattes""",
    _THUMBNAIL: "thumb thumbs thumbnail thumbnails tn preview previews",
    _OVERLAY: "overlay overlays overlaid outline outlines annotated",
}
SIDECAR_KEYWORDS = {word: kind for kind, words in _KEYWORDS_BY_KIND.items() for word in words.split()}
MASK_REASON_PREFIX = "a mask of "  # how the reason for a mask begins; its image's name follows
IMAGE_WORDS = frozenset(
    "image images img imgs raw orig original originals rgb sat input inputs training".split()  # noqa: SIM905
)
_ANY_KEYWORD = re.compile(
    "mask|gt|truth|seg|label|ann|trimap|manual|matte|thumb|tn|preview|overla|outline|1stho"
)
# Some sets' own words: Cityscapes', and CHASE's first and second human observer.
_KEYWORD_SYNONYMS = {
    "leftImg8bit": "image",
    "gtFine": "gt",
    "labelIds": "label",
    "1stHO": "manual",
    "2ndHO": "manual",
}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=train)(?=annot)|(?<=val)(?=annot)|(?<=test)(?=annot)")
_WORDS = re.compile(r"[^\W\d_]+|[0-9]+")
NEGATIONS = frozenset({"no", "non", "not", "with", "without", "up", "down"})
MAX_SEARCHED_FOLDERS = 50  # in which a file's partner is looked for
# Of a large group of files, an evenly spread sample is checked. If its files disagree, all are checked.
MIN_CHECKED_FILES = 4
MAX_CHECKED_FILES = 200
MAX_CHECKED_PIXELS = 20_000_000

LoadGray = Callable[[str], Array | None]
"""A file's first pages in grey, (n, H, W)."""
_Key = tuple[str, ...]


class _NamedFile(NamedTuple):
    path: str
    folder: str
    key: _Key  # the words of its name that tell it from others
    numbered: bool  # whether a word follows its mark, as in `a_mask_2`


class _Candidate(NamedTuple):
    """A file whose name suggests a companion."""

    path: str
    keyword: str
    partner: str  # the image with the matching name; empty if there is none
    other: str  # an image that is not its partner; empty if there is none
    beside_images: bool  # whether its folder lies beside one that is named like `images`
    may_be_class: bool  # whether the names also fit a class of ordinary images


_Index = dict[_Key, dict[str, _NamedFile]]  # by a key, and then by folder


def find_sidecars(files: Sequence[str], look: LoadGray, progress: Progress = silent) -> dict[str, str]:
    """Return each companion among the files, and what it is. Names suggest one, and the pixels decide."""
    if not _ANY_KEYWORD.search("\n".join(files).lower()):
        return {}
    recent_look = lru_cache(4)(look)

    def look_with_progress(path: str) -> Array | None:
        progress("Checking masks and thumbnails", 0, 0)
        return recent_look(path)

    found = {}
    for group in _find_candidates(files):
        for file, kind in _confirm_by_pixels(group, look_with_progress).items():
            found[file.path] = f"{kind} of {escape_undecodable(file.partner)}" if file.partner else kind
    return found


def _find_candidates(files: Sequence[str]) -> list[list[_Candidate]]:
    """Return the files whose names suggest companions, in groups that are named alike."""
    originals, groups = _group_by_keyword(files)
    exact, loose = (_build_index(originals, keys) for keys in (lambda file: [file.key], _loose_keys))
    folders = {file.folder.lower() for file in originals}
    alike = defaultdict(list)
    for (mark, home), group in groups.items():
        pairs, is_loose = _find_partners(group, bool(home), exact, _exact_keys), False
        if 2 * len(pairs) < len(group):
            loose_pairs = _find_partners(group, bool(home), loose, _loose_keys)
            if len(loose_pairs) > len(pairs):
                pairs, is_loose = loose_pairs, True
        parent, _, folder_name = home.lower().rpartition("/")
        beside_images = bool(home) and any(f"{parent}/{word}".lstrip("/") in folders for word in IMAGE_WORDS)
        if home and not beside_images and 2 * len(pairs) < len(group):
            continue
        may_be_class = not beside_images and (bool(home) or is_loose)
        partners = {file.path: partner.path for file, partner in pairs}
        examples = [partner.path for _, partner in pairs[:1] + pairs[-1:]]
        for file in group:
            partner = partners.get(file.path, "")
            if partner or home:
                other = next((path for path in examples if path != partner), "")
                alike[mark, folder_name, splitext(file.path)[1]].append(
                    _Candidate(file.path, mark, partner, other, beside_images, may_be_class)
                )
    return list(alike.values())


def _confirm_by_pixels(group: list[_Candidate], look: LoadGray) -> dict[_Candidate, str]:
    """Return the files whose pixels show that they are companions, each with its kind."""
    first = look(group[0].partner or group[0].path)
    affordable = MAX_CHECKED_PIXELS // (1 if first is None else first.size)
    count = min(len(group), MAX_CHECKED_FILES, max(MIN_CHECKED_FILES, affordable))
    sample = [group[index] for index in np.linspace(0, len(group) - 1, count).round().astype(int)]
    kinds = {file: _classify(file, look) for file in sample}
    # A class of ordinary images may have a few that are blank, or that resemble another image.
    if 2 * sum(map(bool, kinds.values())) < count:
        return {}
    if len(set(kinds.values())) == 1:
        return dict.fromkeys(group, kinds[sample[0]])
    kinds |= {file: _classify(file, look) for file in group if file not in kinds}
    return {file: kind for file, kind in kinds.items() if kind}


def _classify(file: _Candidate, look: LoadGray) -> str:
    """Return the kind of companion that the pixels show, or an empty string for an ordinary image."""
    named_kind, pixels = SIDECAR_KEYWORDS[file.keyword], look(file.path)
    if pixels is None:
        return ""
    reference_path = file.partner or file.other
    if is_mask_like(pixels):
        if named_kind == _MASK and not file.may_be_class and has_uniform_regions(pixels):
            return named_kind
        # Drawings and silhouettes look like masks too, but then so do the images of the other classes.
        reference = look(reference_path) if reference_path else None
        if reference is None or is_mask_for(pixels, reference):
            return named_kind
    # The same face with and without a mask is two samples, but annotations may be drawn on the image.
    if named_kind == _MASK and not (file.beside_images or file.keyword.startswith(("anno", "seg", "label"))):
        return ""
    if not reference_path or (reference := look(reference_path)) is None:
        return ""
    is_smaller = 2 * pixels[0].size < reference[0].size
    if not file.partner:  # the image of a thumbnail may have been deleted
        return _THUMBNAIL if named_kind == _THUMBNAIL and is_smaller else ""
    if named_kind == _THUMBNAIL and file.may_be_class and np.array_equal(pixels, reference):
        return ""  # an exact copy is a duplicate, and no thumbnail
    needs_control = (file.may_be_class or file.beside_images) and not is_smaller
    other = look(file.other) if file.other and needs_control else None
    if not is_made_from(pixels, reference, other):
        return ""
    return _OVERLAY if named_kind == _MASK else named_kind


def split_words(name: str) -> list[str]:
    for spelling, word in _KEYWORD_SYNONYMS.items():
        name = name.replace(spelling, word)
    return _WORDS.findall(_WORD_START.sub(" ", name).lower())


def _group_by_keyword(
    files: Sequence[str],
) -> tuple[list[_NamedFile], dict[tuple[str, str], list[_NamedFile]]]:
    """The files without a mark; and the others, by their mark and the folder that has it, if one does."""
    originals, groups, marked_folder = [], defaultdict(list), cache(_find_keyword_folder)
    for path in (path for path in files if not is_document(path, b"")):
        folder, _, name = path.rpartition("/")
        words, (mark, home) = split_words(strip_image_extension(name)), marked_folder(folder)
        own = (
            next((word for word in words if word in SIDECAR_KEYWORDS), "")
            if NEGATIONS.isdisjoint(words)
            else ""
        )
        key = tuple(word for word in words if word not in IMAGE_WORDS and word not in SIDECAR_KEYWORDS)
        file = _NamedFile(path, folder, key, len(words) > 2 and words[-2] in SIDECAR_KEYWORDS)
        if mark or own:
            groups[mark or own, home].append(file)
        else:
            originals.append(file)
    return originals, groups


def _find_keyword_folder(folder: str) -> tuple[str, str]:
    """The mark of the innermost folder that has one, and that folder's path."""
    parts = folder.split("/")
    for depth in range(len(parts), 0, -1):
        words = split_words(parts[depth - 1])
        mark = next((word for word in reversed(words) if word in SIDECAR_KEYWORDS), "")
        is_split = words[:1] == ["seg"] and len(words) > 1  # seg_train holds the images themselves
        if mark and NEGATIONS.isdisjoint(words) and not is_split:
            return mark, "/".join(parts[:depth])
    return "", ""


def _exact_keys(file: _NamedFile) -> list[_Key]:
    return [file.key, *[file.key[:-1]] * (len(file.key) > 1 and file.numbered)]


def _loose_keys(file: _NamedFile) -> list[_Key]:
    """Either name may go on, as `case_1_0000` and `x_1_L` do, or they may share only their numbers."""
    starts = [file.key[:stop] for stop in range(len(file.key), max(0, len(file.key) - 3), -1)]
    numbers = ("#", *filter(str.isdigit, file.key))
    return [key for key in (*starts, numbers) if any(map(str.isdigit, key))]


def _build_index(files: list[_NamedFile], keys: Callable[[_NamedFile], list[_Key]]) -> _Index:
    index: _Index = defaultdict(dict)
    for file in files:
        for key in keys(file):
            index[key].setdefault(file.folder, file)
    return index


def _find_partners(
    group: list[_NamedFile], anywhere: bool, index: _Index, keys: Callable[[_NamedFile], list[_Key]]
) -> list[tuple[_NamedFile, _NamedFile]]:
    """A partner lies in the file's own folder or, if that is a marked one, `anywhere`."""
    pairs = []
    for file in group:
        for key in keys(file):
            same, parts = index.get(key, {}), set(file.folder.split("/"))
            near = (
                [same[file.folder]]
                if file.folder in same
                else list(islice(same.values(), MAX_SEARCHED_FOLDERS * bool(anywhere and key)))
            )
            if near:
                pairs.append(
                    (file, max(near, key=lambda one: len(parts.intersection(one.folder.split("/")))))
                )
                break
    return pairs
