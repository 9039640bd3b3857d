"""The paths in a cleaned copy, chosen so that no files collide and each image keeps its sidecar files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from engine.core.progress import Progress
from engine.export.cleaned.sidecars import (
    Sidecar,
    make_endings_distinct,
    pairing_words,
    split_name,
    subfolder_for,
)
from engine.export.image_folders import UniquePaths, fold_name, safe_ending, safe_name
from engine.pipeline.result import Analysis


class SidecarCopy(NamedTuple):
    path: str  # The sidecar file's path within the cleaned copy.
    image: str  # The path of its image within the cleaned copy.
    original: Sidecar


def choose_paths(
    analysis: Analysis, sidecars: Mapping[str, Sequence[Sidecar]], reserved: Sequence[str], progress: Progress
) -> tuple[list[str], list[SidecarCopy]]:
    """Choose each sample's path in the copy. Its sidecar files go beside it and get the same stem."""
    files, classes = analysis.files(), analysis.classes.texts()
    splits = analysis.split.texts() if analysis.split else [""] * len(files)
    folders = [tuple(filter(None, parts)) for parts in zip(splits, classes, strict=True)]
    names = UniquePaths()
    for name in reserved:
        names.reserve_file([name])
    # The class folders are named first, so that no file takes their names.
    for parts in dict.fromkeys(folders):
        names.reserve_folder(parts)
    key = None
    if sidecars:
        has_masks = any(sidecar.kind for own in sidecars.values() for sidecar in own)
        key = _pairing_key if has_masks else _stem_key
    images, copies = [""] * len(files), []
    groups = _group_by_stem(files, folders)
    for done, group in enumerate(groups):
        progress("Naming the files", done, len(groups))
        parts, stem = folders[group[0]], split_name(files[group[0]])[1]
        endings = [safe_ending(split_name(files[sample])[2]) for sample in group]
        owners = {sidecar: sample for sample in group for sidecar in sidecars.get(files[sample], ())}
        own = make_endings_distinct(list(owners), endings)
        all_endings = [*endings, *(sidecar.ending for sidecar in own)]
        stem_path = names.reserve_stem(names.reserve_folder(parts) + safe_name(stem), all_endings, key)
        for sample, ending in zip(group, endings, strict=True):
            images[sample] = stem_path + ending
        for sidecar, sample in zip(own, owners.values(), strict=True):
            path = stem_path + sidecar.ending
            if subfolder := subfolder_for(sidecar, stem):
                path = names.reserve_file([*parts, subfolder, path.rpartition("/")[2]])
            copies.append(SidecarCopy(path, images[sample], sidecar))
    return images, copies


def _group_by_stem(files: Sequence[str], folders: Sequence[tuple[str, ...]]) -> list[list[int]]:
    """Group the samples that have the same folder and stem, such as `1.png` and `1.jpg`.

    The samples in a group share their sidecar files.
    """
    groups: dict[tuple[object, ...], dict[str, int]] = defaultdict(dict)
    for sample, file in enumerate(files):
        source_folder, stem, extension = split_name(file)
        key: tuple[object, ...] = folders[sample], source_folder, stem
        # 1.png and 1.PNG would be one file on a system that ignores case.
        if fold_name(extension) in groups[key]:
            key = (sample,)
        groups[key][fold_name(extension)] = sample
    return [list(group.values()) for group in groups.values()]


def _stem_key(path: str) -> str:
    """Return a key that prevents two images from getting the same stem.

    Suppose that `1.png` has the sidecar file `1.txt`. If an unrelated image were named `1.jpg`, then `1.txt`
    would seem to belong to that image too.
    """
    return "\0" + fold_name(path)


def _pairing_key(path: str) -> str:
    """Return the same key for `a-1` and `a_1`, because mask pairing compares only the words in a name."""
    folder, _, stem = path.rpartition("/")
    return fold_name("\0".join(["", folder, *pairing_words(stem)]))
