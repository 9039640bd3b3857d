"""Find sidecar files: the masks, thumbnails and overlays that belong to other images.

A keyword such as "mask" in the name of a file or folder makes a file a candidate. Its partner is the image
with the matching name. The pixels of both then decide whether the file really is a sidecar.
"""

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
# The message that says why a mask was left out starts with this text. The name of the mask's image follows.
MASK_REASON_PREFIX = "a mask of "
IMAGE_WORDS = frozenset(
    "image images img imgs raw orig original originals rgb sat input inputs training".split()  # noqa: SIM905
)
_ANY_KEYWORD = re.compile(
    "mask|gt|truth|seg|label|ann|trimap|manual|matte|thumb|tn|preview|overla|outline|1stho"
)
# Some public data sets use their own keywords. The first three are from Cityscapes, and the last two mean the
# first and second human observer in CHASE_DB1.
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
MAX_SEARCHED_FOLDERS = 50  # A file's partner is searched for in at most this many folders.
# In a large group of candidates, we first check only some evenly spaced files. If their results differ, we
# check every file.
MIN_CHECKED_FILES = 4
MAX_CHECKED_FILES = 200
MAX_CHECKED_PIXELS = 20_000_000

LoadGray = Callable[[str], Array | None]
"""A function that loads a file's first pages in grey, as (n, H, W). It returns None if loading fails."""
_Key = tuple[str, ...]


class _NamedFile(NamedTuple):
    path: str
    folder: str
    key: _Key  # The words of the file's name that identify the image, without keywords.
    numbered: bool  # Whether one more word follows the keyword, as in `a_mask_2`.


class _Candidate(NamedTuple):
    """A file whose name suggests that it is a sidecar."""

    path: str
    keyword: str
    partner: str  # The path of the image with the matching name, or empty if there is none.
    # The path of an unrelated image for comparison, or empty if there is none. We use the partner of another
    # candidate.
    other: str
    beside_images: bool  # Whether the file's folder lies beside a folder with a name like `images`.
    # Whether the keyword could be a class name. The file would then be an ordinary sample.
    may_be_class: bool


_Index = dict[_Key, dict[str, _NamedFile]]  # An index looks up files by their key, and then by their folder.


def find_sidecars(files: Sequence[str], load_gray: LoadGray, progress: Progress = silent) -> dict[str, str]:
    """Return the sidecars among the files, each with a description such as "a mask of 1.png"."""
    if not _ANY_KEYWORD.search("\n".join(files).lower()):
        return {}
    cached_load = lru_cache(4)(load_gray)

    def load_with_progress(path: str) -> Array | None:
        progress("Checking masks and thumbnails", 0, 0)
        return cached_load(path)

    found = {}
    for group in _find_candidates(files):
        for file, kind in _confirm_by_pixels(group, load_with_progress).items():
            found[file.path] = f"{kind} of {escape_undecodable(file.partner)}" if file.partner else kind
    return found


def _find_candidates(files: Sequence[str]) -> list[list[_Candidate]]:
    """Return the files whose names suggest that they are sidecars. Group the files with similar names."""
    originals, groups = _group_by_keyword(files)
    exact, loose = (_build_index(originals, keys) for keys in (lambda file: [file.key], _loose_keys))
    folders = {file.folder.lower() for file in originals}
    alike = defaultdict(list)
    for (keyword, keyword_folder), group in groups.items():
        pairs, is_loose = _find_partners(group, bool(keyword_folder), exact, _exact_keys), False
        if 2 * len(pairs) < len(group):
            loose_pairs = _find_partners(group, bool(keyword_folder), loose, _loose_keys)
            if len(loose_pairs) > len(pairs):
                pairs, is_loose = loose_pairs, True
        parent, _, folder_name = keyword_folder.lower().rpartition("/")
        beside_images = bool(keyword_folder) and any(
            f"{parent}/{word}".lstrip("/") in folders for word in IMAGE_WORDS
        )
        if keyword_folder and not beside_images and 2 * len(pairs) < len(group):
            continue
        may_be_class = not beside_images and (bool(keyword_folder) or is_loose)
        partners = {file.path: partner.path for file, partner in pairs}
        examples = [partner.path for _, partner in pairs[:1] + pairs[-1:]]
        for file in group:
            partner = partners.get(file.path, "")
            if partner or keyword_folder:
                other = next((path for path in examples if path != partner), "")
                alike[keyword, folder_name, splitext(file.path)[1]].append(
                    _Candidate(file.path, keyword, partner, other, beside_images, may_be_class)
                )
    return list(alike.values())


def _confirm_by_pixels(group: list[_Candidate], load_gray: LoadGray) -> dict[_Candidate, str]:
    """Check the candidates' pixels. Map each real sidecar to its kind, such as a mask or a thumbnail."""
    first = load_gray(group[0].partner or group[0].path)
    affordable = MAX_CHECKED_PIXELS // (1 if first is None else first.size)
    count = min(len(group), MAX_CHECKED_FILES, max(MIN_CHECKED_FILES, affordable))
    sample = [group[index] for index in np.linspace(0, len(group) - 1, count).round().astype(int)]
    kinds = {file: _classify(file, load_gray) for file in sample}
    # A class of ordinary images may include a few that are blank, or that resemble another image. So at least
    # half of the checked files must look like sidecars.
    if 2 * sum(map(bool, kinds.values())) < count:
        return {}
    if len(set(kinds.values())) == 1:
        return dict.fromkeys(group, kinds[sample[0]])
    kinds |= {file: _classify(file, load_gray) for file in group if file not in kinds}
    return {file: kind for file, kind in kinds.items() if kind}


def _classify(file: _Candidate, load_gray: LoadGray) -> str:
    """Return the kind of sidecar that the pixels show, or an empty string for an ordinary image."""
    named_kind, pixels = SIDECAR_KEYWORDS[file.keyword], load_gray(file.path)
    if pixels is None:
        return ""
    reference_path = file.partner or file.other
    if is_mask_like(pixels):
        if named_kind == _MASK and not file.may_be_class and has_uniform_regions(pixels):
            return named_kind
        # Drawings and silhouettes look like masks too. In such a data set the other images look the same, so
        # we compare the file with one of them.
        reference = load_gray(reference_path) if reference_path else None
        if reference is None or is_mask_for(pixels, reference):
            return named_kind
    # A photograph named "mask" may show a person who wears a mask, and is then a sample. So we test whether
    # the file is an overlay only in two cases. Either its folder lies beside an `images` folder, or its
    # keyword suggests an annotation.
    if named_kind == _MASK and not (file.beside_images or file.keyword.startswith(("anno", "seg", "label"))):
        return ""
    if not reference_path or (reference := load_gray(reference_path)) is None:
        return ""
    is_smaller = 2 * pixels[0].size < reference[0].size
    if not file.partner:  # A thumbnail has no partner if its original image was deleted.
        return _THUMBNAIL if named_kind == _THUMBNAIL and is_smaller else ""
    if named_kind == _THUMBNAIL and file.may_be_class and np.array_equal(pixels, reference):
        return ""  # An exact copy is a duplicate, and not a thumbnail.
    needs_control = (file.may_be_class or file.beside_images) and not is_smaller
    other = load_gray(file.other) if file.other and needs_control else None
    if not is_made_from(pixels, reference, other):
        return ""
    return _OVERLAY if named_kind == _MASK else named_kind


def split_words(name: str) -> list[str]:
    """Split a file or folder name into lower-case words and numbers."""
    for spelling, word in _KEYWORD_SYNONYMS.items():
        name = name.replace(spelling, word)
    return _WORDS.findall(_WORD_START.sub(" ", name).lower())


def _group_by_keyword(
    files: Sequence[str],
) -> tuple[list[_NamedFile], dict[tuple[str, str], list[_NamedFile]]]:
    """Return the files that have no keyword, and the groups of files that have one.

    The key of each group is (keyword, folder). The folder is the one that has the keyword in its name. If the
    keyword is only in the file's name, the folder is an empty string.
    """
    originals = []
    groups = defaultdict(list)
    find_keyword_folder = cache(_find_keyword_folder)
    for path in (path for path in files if not is_document(path, b"")):
        folder, _, name = path.rpartition("/")
        words = split_words(strip_image_extension(name))
        keyword, keyword_folder = find_keyword_folder(folder)
        name_keyword = (
            next((word for word in words if word in SIDECAR_KEYWORDS), "")
            if NEGATIONS.isdisjoint(words)
            else ""
        )
        key = tuple(word for word in words if word not in IMAGE_WORDS and word not in SIDECAR_KEYWORDS)
        file = _NamedFile(path, folder, key, len(words) > 2 and words[-2] in SIDECAR_KEYWORDS)
        if keyword or name_keyword:
            groups[keyword or name_keyword, keyword_folder].append(file)
        else:
            originals.append(file)
    return originals, groups


def _find_keyword_folder(folder: str) -> tuple[str, str]:
    """Find the innermost folder with a keyword in its name. Return the keyword and the folder's path."""
    parts = folder.split("/")
    for depth in range(len(parts), 0, -1):
        words = split_words(parts[depth - 1])
        keyword = next((word for word in reversed(words) if word in SIDECAR_KEYWORDS), "")
        # A folder with a name like `seg_train` holds ordinary images, not masks.
        is_split = words[:1] == ["seg"] and len(words) > 1
        if keyword and NEGATIONS.isdisjoint(words) and not is_split:
            return keyword, "/".join(parts[:depth])
    return "", ""


def _exact_keys(file: _NamedFile) -> list[_Key]:
    if len(file.key) > 1 and file.numbered:
        return [file.key, file.key[:-1]]
    return [file.key]


def _loose_keys(file: _NamedFile) -> list[_Key]:
    """Return extra lookup keys for a file, so that similar names match too.

    Names match if one has extra words at its end, as `case_1_0000` and `x_1_L` do. Names also match if they
    contain the same numbers.
    """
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
    group: list[_NamedFile], in_any_folder: bool, index: _Index, keys: Callable[[_NamedFile], list[_Key]]
) -> list[tuple[_NamedFile, _NamedFile]]:
    """Pair each file with the image that has a matching name.

    The file's own folder is searched first. If `in_any_folder` is true, other folders are searched next.
    """
    pairs = []
    for file in group:
        for key in keys(file):
            by_folder = index.get(key, {})
            if file.folder in by_folder:
                matches = [by_folder[file.folder]]
            elif by_folder and in_any_folder and key:
                matches = list(islice(by_folder.values(), MAX_SEARCHED_FOLDERS))
            else:
                continue
            # The best match is the one whose path shares the most folder names with this file's path.
            parts = set(file.folder.split("/"))
            pairs.append(
                (file, max(matches, key=lambda match: len(parts.intersection(match.folder.split("/")))))
            )
            break
    return pairs
