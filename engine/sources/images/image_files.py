"""Read the images of a folder, of a ZIP file, or of one file with several pages."""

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

# About this many evenly spaced files are opened to guess the image size and to detect DICOM files.
PROBED_FILES = 12


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read a single image file, or return None if the file is something else.

    A file with an image extension is accepted even if its content is not recognised. The user then learns
    what is wrong with the file.
    """
    is_other_format = head.startswith((b"\0\0", ZIP_SIGNATURE, *UNSUPPORTED_SIGNATURES))
    # A single `.npy` file is a whole data set, which another reader handles.
    if head.startswith(b"\x93NUMPY"):
        return None
    if not formats.find_decoder(head) and (is_other_format or not has_image_extension(path.name)):
        return None
    return read_images(
        escape_undecodable(path.name),
        path.parent,
        [path.name],
        [],
        settings,
        progress,
        preview,
        is_single_file=True,
    )


def read_zip(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read the images in a ZIP file, or return None if the file has another format."""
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
    """Read the samples among the files of a folder or a ZIP file. Leave out masks and other sidecars."""
    metadata_files = find_metadata_candidates(files)
    left_out = _find_excluded_files(str(root), files, settings, progress)
    chosen = _sort_dicom_files(str(root), [file for file in files if file not in left_out], progress)
    skipped = [
        *skipped,
        *(
            SkippedItem(escape_undecodable(file), LEFT_OUT_PREFIX + reason)
            for file, reason in left_out.items()
        ),
    ]
    masks = defaultdict(list)
    for file, reason in left_out.items():
        if reason.startswith(MASK_REASON_PREFIX):
            masks[reason.removeprefix(MASK_REASON_PREFIX)].append(file)
    dataset = read_images(
        escape_undecodable(root.name), root, chosen, skipped, settings, progress, preview, masks
    )
    kinds = Counter(reason.partition(" of ")[0] for reason in left_out.values())
    notes = (f"Left out as {kind}: {format_count(count, 'file')}." for kind, count in kinds.items())
    return replace(dataset, metadata_files=metadata_files, notes=(*notes, *dataset.notes))


def _find_excluded_files(
    root: str, files: list[str], settings: Settings, progress: Progress
) -> dict[str, str]:
    """Return the files that must not become samples, each with the reason."""

    def load_gray(name: str) -> Array | None:
        with suppress(InputError):
            shapes = count_page_shapes(root, name, Settings())
            for (size, bands), _ in shapes.most_common(1):
                target = TargetFormat.from_settings(Settings(size="native", color="gray"), size, bands)
                return next(decode_files(root, [name], target, threading.Event())).pixels
        return None

    reasons = {
        file: "ignored by choice"
        for file in match_names(files, settings.ignore)
        if not is_document(file, b"")
    }
    if not settings.keep_all:
        rest = [file for file in files if file not in reasons] if reasons else files
        reasons |= find_sidecars(rest, load_gray, progress)
        # Videos and array files are left out of a folder of images. The frames of one video would outnumber
        # the images, and an array probably holds metadata about the images.
        if sum(map(has_image_extension, rest)) > 1:
            reasons |= {file: "a video among pictures" for file in rest if has_video_extension(file)}
            reasons |= {file: "an array among pictures" for file in rest if file.endswith(".npy")}
    kept = set(match_names(list(reasons), settings.keep))
    return {file: reasons[file] for file in files if file in reasons and file not in kept} if reasons else {}


def _sort_dicom_files(root: str, files: list[str], progress: Progress) -> list[str]:
    """Sort each folder's DICOM files by their headers, because file names do not show the slice order."""

    def key(name: str) -> tuple[Any, ...] | None:
        with suppress(Exception):  # Any error is reported later, when the file is decoded.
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
    keys = {}
    folders: dict[str, int] = {}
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
    is_single_file: bool = False,
) -> Dataset:
    """Read `files` under `root` into a data set, which may have no samples.

    `masks` maps the name of a file to the names of its masks. `is_single_file` means that the source is one
    file, and not the folder `root`.
    """
    read_time = time.time()

    def read(commonest: Size, keeps_raw_values: bool = False) -> DatasetBuilder:
        target = replace(
            TargetFormat.from_settings(settings, commonest, bands),
            keeps_raw_values=keeps_raw_values,
            is_single_file=is_single_file,
        )
        builder = DatasetBuilder(name, root, target, progress, preview)
        builder.skipped += skipped
        files_left, pages_left = len(files), 0
        with closing(decode_all(str(root), files, builder.target, commonest[0] * commonest[1])) as batches:
            for batch in batches:
                files_left -= batch.finished_files
                if batch.files or batch.finished_files:
                    pages_left = batch.pages_left
                builder.add(batch, files_left + pages_left)
                progress(READING_STAGE, len(builder.files), len(builder.files) + files_left + pages_left)
        return builder

    # Opening every file twice would double the time for small images. So the commonest size is guessed,
    # and the files are read again in the rare case that the guess was wrong.
    size, bands = _guess_size_and_bands(str(root), files, settings, progress, is_single_file)
    builder = read(size)
    for commonest, _ in builder.count_sizes().most_common(1):
        keeps_raw_values = (
            builder.has_measurements and len({storage.depth for storage, _ in builder.storage_runs}) > 1
        )
        if (
            keeps_raw_values
            or TargetFormat.from_settings(settings, commonest, bands).size != builder.target.size
        ):
            del builder
            builder = read(commonest, keeps_raw_values)
    dataset = builder.build(settings)
    dataset = replace(
        dataset,
        originals=OriginalFileLoader(str(root), dataset.files, files, masks or {}, builder.target, read_time),
    )
    if dataset.axes and (dataset.stats.band_count or dataset.axes.array or settings.slice):
        axes_note = describe_axes(dataset.axes, dataset.stats.band_count, first=len(files) > 1)
        return replace(dataset, notes=(axes_note, *dataset.notes))
    return dataset


def _guess_size_and_bands(
    root: str, files: Sequence[str], settings: Settings, progress: Progress, is_single_file: bool
) -> tuple[Size, int]:
    """Estimate the commonest image size and the commonest number of bands from the files' headers."""
    errors: list[InputError] = []

    def measure(names: Sequence[str]) -> Counter[tuple[Size, int]]:
        shapes: Counter[tuple[Size, int]] = Counter()
        for done, name in enumerate(names):
            if not done % 16:
                progress("Measuring images", done, len(names))
            try:
                shapes.update(count_page_shapes(root, name, settings, is_single_file))
            except InputError as error:
                errors.append(error)
        return shapes

    shapes = measure(files[:: max(1, len(files) // PROBED_FILES)])
    is_unclear = not shapes or max(shapes.values()) < 0.75 * shapes.total()
    has_mixed_bands = len({bands for _, bands in shapes}) > 1
    if (
        is_unclear
        and len(files) >= 2 * PROBED_FILES
        and (settings.size in ("auto", "native") or has_mixed_bands or not shapes)
    ):
        shapes = measure(files)
    if errors and not shapes:
        raise errors[0]
    counts = Counter(bands for _, bands in shapes.elements())
    usual = max(counts, key=counts.__getitem__, default=0)
    return next((shape for shape, _ in shapes.most_common() if shape[1] == usual), ((1, 1), 0))
