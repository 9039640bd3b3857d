"""Read image files: a folder's, a ZIP's, or the pages of one."""

import threading
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.core.dataset import LEFT_OUT_PREFIX, Array, Dataset, Preview, SkippedItem
from engine.core.names import escape_undecodable, match_names
from engine.core.phrases import format_count
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import formats
from engine.sources.formats.page import Size, open_stream
from engine.sources.formats.siblings import read_path_and_head
from engine.sources.ignore import (
    UNSUPPORTED_SIGNATURES,
    find_metadata_candidates,
    has_image_extension,
    has_video_extension,
    is_document,
)
from engine.sources.images.batches import READING_STAGE, DatasetBuilder
from engine.sources.images.decode import count_page_shapes, decode_files
from engine.sources.images.originals import OriginalFileLoader
from engine.sources.images.parallel_decoding import decode_all
from engine.sources.images.resize import TargetFormat
from engine.sources.images.sidecars import MASK_REASON_PREFIX, find_sidecars
from engine.sources.stacks import describe_axes
from engine.sources.zip_files import ZIP_SIGNATURE, list_members, reading_members

PROBED_FILES = 12


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """A file that is only named as a picture is taken too, so that the user learns what is wrong with it."""
    other = head.startswith((b"\0\0", ZIP_SIGNATURE, *UNSUPPORTED_SIGNATURES))
    if head.startswith(b"\x93NUMPY"):  # alone it is a whole set
        return None
    if not formats.find_decoder(head) and (other or not has_image_extension(path.name)):
        return None
    return read_images(
        escape_undecodable(path.name), path.parent, [path.name], [], settings, progress, preview, alone=True
    )


def read_zip(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    if not head.startswith(ZIP_SIGNATURE):
        return None
    try:
        with reading_members():
            return read_listed_files(path, list_members(path), [], settings, progress, preview)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(
            f"{escape_undecodable(path.name)} is a damaged ZIP file, or is cut short. Copy it again."
        ) from error


def read_listed_files(
    root: Path,
    files: list[str],
    skipped: list[SkippedItem],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """The samples among the files of a folder or a ZIP."""
    sheets, left_out = (
        find_metadata_candidates(files),
        _find_excluded_files(str(root), files, settings, progress),
    )
    chosen = _sort_dicom_files(str(root), [file for file in files if file not in left_out], progress)
    skipped = [
        *skipped,
        *(SkippedItem(escape_undecodable(file), LEFT_OUT_PREFIX + why) for file, why in left_out.items()),
    ]
    masks = defaultdict(list)
    for file, why in left_out.items():
        if why.startswith(MASK_REASON_PREFIX):
            masks[why.removeprefix(MASK_REASON_PREFIX)].append(file)
    dataset = read_images(
        escape_undecodable(root.name), root, chosen, skipped, settings, progress, preview, masks
    )
    kinds = Counter(why.partition(" of ")[0] for why in left_out.values())
    notes = (f"Left out as {kind}: {format_count(count, 'file')}." for kind, count in kinds.items())
    return replace(dataset, metadata_files=sheets, notes=(*notes, *dataset.notes))


def _find_excluded_files(
    root: str, files: list[str], settings: Settings, progress: Progress
) -> dict[str, str]:
    """The files that are not to be samples, each with the reason."""

    def look(name: str) -> Array | None:
        with suppress(InputError):
            forms = count_page_shapes(root, name, Settings())
            for (size, bands), _ in forms.most_common(1):
                target = TargetFormat.from_settings(Settings(size="native", color="gray"), size, bands)
                return next(decode_files(root, [name], target, threading.Event())).pixels
        return None

    found = {
        file: "ignored by choice"
        for file in match_names(files, settings.ignore)
        if not is_document(file, b"")
    }
    if not settings.keep_all:
        rest = [file for file in files if file not in found] if found else files
        found |= find_sidecars(rest, look, progress)
        # One clip's frames would outnumber the photographs, and an array beside them is about them.
        if sum(map(has_image_extension, rest)) > 1:
            found |= {file: "a video among pictures" for file in rest if has_video_extension(file)}
            found |= {file: "an array among pictures" for file in rest if file.endswith(".npy")}
    kept = set(match_names(list(found), settings.keep))
    return {file: found[file] for file in files if file in found and file not in kept} if found else {}


def _sort_dicom_files(root: str, files: list[str], progress: Progress) -> list[str]:
    """The names of DICOM files say nothing of their order."""

    def key(name: str) -> tuple[Any, ...] | None:
        with suppress(Exception):  # reported when the file is decoded
            path, head = read_path_and_head(root, name)
            if head[128:132] == b"DICM":
                from engine.sources.formats.dicom import read_sort_key

                with open_stream(path, head) as file:
                    return read_sort_key(file)
        return None

    if not any(
        key(name) for name in files[:: max(1, len(files) // PROBED_FILES)] if not has_image_extension(name)
    ):
        return files
    keys, folders = {}, dict[str, int]()
    for done, name in enumerate(files):
        progress("Putting the slices in order", done, len(files))
        keys[name] = folders.setdefault(name.rpartition("/")[0], len(folders)), key(name) or ()
    return sorted(files, key=keys.__getitem__)


def read_images(
    name: str,
    root: Path,
    files: Sequence[str],
    skipped: Sequence[SkippedItem],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
    masks: Mapping[str, Sequence[str]] | None = None,
    alone: bool = False,
) -> Dataset:
    """Any number of samples, none included, from `files` under `root`. `masks` are those of each file.

    `is_single_file` says that the source is one file, and not the folder `root`.
    """
    moment = time.time()

    def read(commonest: Size, counts: bool = False) -> DatasetBuilder:
        target = replace(
            TargetFormat.from_settings(settings, commonest, bands),
            keeps_raw_values=counts,
            is_single_file=alone,
        )
        samples = DatasetBuilder(name, root, target, progress, preview)
        samples.skipped += skipped
        left, pages_left = len(files), 0
        with closing(decode_all(str(root), files, samples.target, commonest[0] * commonest[1])) as batches:
            for batch in batches:
                left -= batch.finished_files
                if batch.files or batch.finished_files:
                    pages_left = batch.pages_left
                samples.add(batch, left + pages_left)
                progress(READING_STAGE, len(samples.files), len(samples.files) + left + pages_left)
        return samples

    # Opening every file twice would double the time for small images. So the commonest size is guessed,
    # and the files are read again in the rare case that the guess was wrong.
    size, bands = _guess_size_and_bands(str(root), files, settings, progress, alone)
    samples = read(size)
    for commonest, _ in samples.count_sizes().most_common(1):
        counts = samples.has_measurements and len({kind.depth for kind, _ in samples.storage_runs}) > 1
        if counts or TargetFormat.from_settings(settings, commonest, bands).size != samples.target.size:
            del samples
            samples = read(commonest, counts)
    dataset = samples.build(settings)
    dataset = replace(
        dataset,
        originals=OriginalFileLoader(str(root), dataset.files, files, masks or {}, samples.target, moment),
    )
    if dataset.axes and (dataset.stats.band_count or dataset.axes.array or settings.slice):
        told = describe_axes(dataset.axes, dataset.stats.band_count, first=len(files) > 1)
        return replace(dataset, notes=(told, *dataset.notes))
    return dataset


def _guess_size_and_bands(
    root: str, files: Sequence[str], settings: Settings, progress: Progress, alone: bool
) -> tuple[Size, int]:
    """The commonest size, and the commonest number of bands."""
    refusals: list[InputError] = []

    def measure(names: Sequence[str]) -> Counter[tuple[Size, int]]:
        forms: Counter[tuple[Size, int]] = Counter()
        for done, name in enumerate(names):
            if not done % 16:
                progress("Measuring images", done, len(names))
            try:
                forms.update(count_page_shapes(root, name, settings, alone))
            except InputError as error:
                refusals.append(error)
        return forms

    forms = measure(files[:: max(1, len(files) // PROBED_FILES)])
    divided = not forms or max(forms.values()) < 0.75 * forms.total()
    mixed = len({bands for _, bands in forms}) > 1
    if (
        divided
        and len(files) >= 2 * PROBED_FILES
        and (settings.size in ("auto", "native") or mixed or not forms)
    ):
        forms = measure(files)
    if refusals and not forms:
        raise refusals[0]
    counts = Counter(bands for _, bands in forms.elements())
    usual = max(counts, key=counts.__getitem__, default=0)
    return next((form for form, _ in forms.most_common() if form[1] == usual), ((1, 1), 0))
