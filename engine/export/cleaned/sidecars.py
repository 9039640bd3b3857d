"""Finds the sidecar files of each image in a folder.

Examples are masks, annotations, and world files (which give an image's position on a map).
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from engine.core.dataset import LEFT_OUT_PREFIX, Dataset
from engine.core.names import escape_undecodable
from engine.export.image_folders import fold_name, safe_ending
from engine.sources.ignore import has_image_extension, strip_image_extension
from engine.sources.images.sidecars import IMAGE_WORDS, NEGATIONS, SIDECAR_KEYWORDS, split_words

# A copied mask, thumbnail or overlay is named after its image, plus one of these words. The word lets the
# folder reader pair the two files.
_WORD_OF_KIND = {"a mask": "mask", "a thumbnail": "thumbnail", "an overlay": "overlay"}
_MARKED_ENDING = re.compile(r"[-_. ]([a-z]+)(?:[-_ ][a-z]+)?", re.IGNORECASE)
# In a sidecar file's name, the image's stem is followed by one of two things. It is either a dot, as in
# `1.png.aux.xml`, or a separator and a word, as in `1_points.json`.
_END_OF_STEM = re.compile(r"\.|[-_ ](?=[^\W\d])")


class Sidecar(NamedTuple):
    file: str  # The sidecar file's path in the source.
    ending: str  # The end of the copied file's name, after the image's stem.
    kind: str = ""  # "a mask", "a thumbnail" or "an overlay". It is empty for a file that is not an image.


def find_sidecars(dataset: Dataset, files: Sequence[str]) -> tuple[dict[str, list[Sidecar]], list[str]]:
    """Find out which image each of the source's `files` belongs to.

    Return a dict from each image's name to its sidecar files, and a list of the files that belong to no
    image. The image names are those in `dataset.files`.
    """
    samples, reasons = set(dataset.files), dict(dataset.skipped)
    sidecars: dict[str, list[Sidecar]] = defaultdict(list)
    images, others, unpaired = [], [], []
    for file in files:
        name = escape_undecodable(file)
        kind, _, image = reasons.get(name, "").removeprefix(LEFT_OUT_PREFIX).partition(" of ")
        if kind in _WORD_OF_KIND and image:
            sidecars[image].append(Sidecar(file, _marked_ending(name, image, kind), kind))
        elif kind in _WORD_OF_KIND:
            unpaired.append(file)
        elif name in samples or has_image_extension(name):
            # Include the images that are not analysed, so that their sidecar files are not given to other
            # images.
            images.append(name)
        else:
            others.append(file)
    index = _ImageIndex(images)
    for file in others:
        owners, ending = index.find_owners(escape_undecodable(file))
        for image in owners:
            sidecars[image].append(Sidecar(file, safe_ending(ending)))
        if not owners:
            unpaired.append(file)
    return sidecars, unpaired


def split_name(path: str) -> tuple[str, str, str]:
    """Return an image's folder, stem and extension. A name such as `subject04.sad` has no extension."""
    folder, _, name = path.rpartition("/")
    stem = strip_image_extension(name)
    return folder, stem, name[len(stem) :]


def make_endings_distinct(sidecars: Sequence[Sidecar], image_endings: Sequence[str]) -> list[Sidecar]:
    """Add a letter to repeated endings, as in `_mask_b.png` or `_b.txt`.

    Letters are used instead of numbers, because `scan_mask_2.png` would pair with the image `scan (2).png`.
    """
    taken, distinct = set(map(fold_name, image_endings)), []
    alternatives: dict[str, Iterator[str]] = {}
    for sidecar in sidecars:
        ending = sidecar.ending
        if fold_name(ending) in taken:
            extension = "." + ending.rpartition(".")[2]
            start = ending.removesuffix(extension)
            if sidecar.kind:
                start, extension = "_" + _WORD_OF_KIND[sidecar.kind], split_name(ending)[2]
            letters = alternatives.setdefault(start + extension, map(_as_letters, count(1)))
            while fold_name(ending) in taken:
                ending = f"{start}_{next(letters)}{extension}"
        taken.add(fold_name(ending))
        distinct.append(sidecar._replace(ending=ending))
    return distinct


def pairing_words(stem: str) -> list[str]:
    """Return the words that an image's name must share with its mask's name."""
    return [word for word in split_words(stem) if word not in IMAGE_WORDS and word not in SIDECAR_KEYWORDS]


def subfolder_for(sidecar: Sidecar, stem: str) -> str:
    """Return the subfolder for a sidecar file, or an empty text if it can stay beside its image.

    A subfolder is needed if the stem contains a word such as "no". The folder reader mistakes `no_1_mask.png`
    for an image of the class "no mask". It does recognise `masks/no_1_mask.png` as a mask.
    """
    if sidecar.kind and not NEGATIONS.isdisjoint(split_words(stem)):
        return _WORD_OF_KIND[sidecar.kind] + "s"
    return ""


def _as_letters(number: int) -> str:
    return str(number).translate(str.maketrans("0123456789", "abcdefghij"))


def _marked_ending(file: str, image: str, kind: str) -> str:
    """Return a file name ending that shows the kind of sidecar file.

    An existing ending such as `_seg.png` is kept. If only the folder's name shows that the file is a mask,
    the ending is `_mask.png`.
    """
    (_, stem, extension), image_stem = split_name(file), split_name(image)[1]
    own = _MARKED_ENDING.fullmatch(stem.removeprefix(image_stem)) if stem.startswith(image_stem) else None
    if own and SIDECAR_KEYWORDS.get(own[1].lower()) == kind:
        return own[0] + extension
    return f"_{_WORD_OF_KIND[kind]}{extension}"


class _ImageIndex:
    """An index that finds the image of a sidecar file by its stem.

    The image may be in the same folder as the file, or in a parallel folder. For example, `images/a` is
    parallel to `labels/a`.
    """

    def __init__(self, images: Sequence[str]) -> None:
        # The images are indexed by stem, and then by folder.
        self._images: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for image in images:
            folder, stem, _ = split_name(image)
            self._images[fold_name(stem)].setdefault(folder, []).append(image)
        self._image_folders = {folder for by_folder in self._images.values() for folder in by_folder}
        self._parallel: dict[str, dict[tuple[str, ...], list[str]]] = {}

    def find_owners(self, file: str) -> tuple[list[str], str]:
        """Return the images that this sidecar file belongs to, and the rest of its name after their stem."""
        folder, _, name = file.rpartition("/")
        for end in reversed(list(_END_OF_STEM.finditer(name))):
            stem, ending = fold_name(name[: end.start()]), name[end.start() :]
            if stem not in self._images:
                continue
            images = self._images[stem].get(folder, [])
            # Search other folders only if this one has no images: `cat/1.txt` does not belong to `dog/1.png`.
            if not images and folder not in self._image_folders:
                images = self._in_parallel_folder(stem, folder)
            if images:
                # `1.png.json` belongs only to `1.png`, but `1.json` belongs to both `1.png` and `1.jpg`.
                named = [
                    image for image in images if fold_name(ending).startswith(fold_name(split_name(image)[2]))
                ]
                return named or images, ending
        return [], ""

    def _in_parallel_folder(self, stem: str, folder: str) -> list[str]:
        """Find the images with this stem in a folder that is parallel to `folder`.

        If only one folder has images with this stem, use it. If several do, look for those whose path differs
        from `folder` in a single part. Return no images unless there is exactly one such folder.
        """
        by_folder = self._images[stem]
        if len(by_folder) == 1:
            return next(iter(by_folder.values()))
        if stem not in self._parallel:
            self._parallel[stem] = defaultdict(list)
            for image_folder in by_folder:
                for path in _with_one_folder_dropped(image_folder):
                    self._parallel[stem][path].append(image_folder)
        # Two matches for a path are enough to tell that the file is ambiguous.
        paths = _with_one_folder_dropped(folder)
        matches = {match for path in paths for match in self._parallel[stem].get(path, [])[:2]}
        return by_folder[matches.pop()] if len(matches) == 1 else []


def _with_one_folder_dropped(folder: str) -> set[tuple[str, ...]]:
    """Return the path, and each version of it with one folder dropped.

    Parallel folders, such as `images/a` and `labels/a`, have one of these versions in common.
    """
    parts = tuple(folder.split("/")) if folder else ()
    return {parts[:level] + parts[level + 1 :] for level in range(len(parts) + 1)}
