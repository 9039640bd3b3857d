"""Detect the type of a source and call its reader. A reader is imported only when it is needed."""

import math
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from engine.core.dataset import Array, Dataset, Preview, SkippedItem, compact_in_place
from engine.core.names import escape_undecodable, without_index
from engine.core.paths import expand_user_path
from engine.core.phrases import format_count, quote_text
from engine.core.progress import Progress, silent
from engine.errors import FixableInputError, InputError
from engine.settings import Settings
from engine.sources import formats
from engine.sources.arrays import default_column_names
from engine.sources.examples import EXAMPLE_PREFIX, read_example
from engine.sources.formats.page import READ_AS_RGB_NOTE
from engine.sources.ignore import UNSUPPORTED_SIGNATURES, has_image_extension
from engine.sources.images.missing import handle_missing_pixels
from engine.sources.originals import with_lazy_originals
from engine.sources.zip_files import is_zip

# The readers are tried in this order. Each returns None for a file in another format.
READERS = (
    "images.image_files.read_file",
    "containers.npy.read_file",
    "containers.hdf5.read_file",
    "containers.matlab.read_file",
    "idx.read_file",
    "tables.text_table.read_file",
    "images.image_files.read_zip",
)
_UNKNOWN_FORMAT = (
    "is in no format that EigenLens reads. "
    "Open a folder or ZIP of images, a stack, a video, an array or a table"
)
MAX_IDX_FOLDER_FILES = 64  # A folder with more files than this is not searched for IDX files.


def read_source(settings: Settings, progress: Progress = silent, preview: Preview | None = None) -> Dataset:
    """Read `settings.source`, using the settings `size`, `color`, `fit` and `background`.

    The source must have at least two samples.
    """
    dataset = _read(settings, progress, preview)
    # Some programs label every plane of a stack as a channel. A single sample cannot be analysed, so read the
    # planes as samples instead.
    if len(dataset.files) == 1 and len(dataset.bands) > 4 and dataset.axes and not settings.sample_axis:
        dataset = _read(replace(settings, sample_axis="C"), progress, preview)
        dataset = dataset.with_notes(
            "The file has channels but no time or depth, so each channel is a sample."
        )
    elif len(dataset.files) == 1 and any(READ_AS_RGB_NOTE in note for note in dataset.notes):
        dataset = _read(replace(settings, sample_axis="Z"), progress, preview)
    dataset = finish_dataset(dataset, settings, progress)
    _require_samples(dataset, settings.source, 2)
    return dataset


def read_like(
    source: str,
    shape: tuple[int, ...],
    columns: tuple[str, ...],
    settings: Settings,
    progress: Progress = silent,
    means: Array | None = None,
) -> Dataset:
    """Read a source so that its samples match an existing analysis. One sample is enough.

    Images are converted to `shape`. A table must provide the features named in `columns`. Missing values are
    filled from `means`.
    """
    averaged = settings.color == "gray"
    if len(shape) > 1:
        color = {(): "gray", (3,): "rgb"}.get(shape[2:], "auto")
        settings = replace(settings, source=source, size=f"{shape[1]}x{shape[0]}", color=color)
    else:
        settings = replace(settings, source=source, keep=(*settings.keep, *columns))
    dataset = _read(settings, progress, None)
    if dataset.files and dataset.is_table != (len(shape) == 1):
        given, wanted = ("is a table", "images") if dataset.is_table else ("holds images", "a table")
        raise InputError(
            f"{escape_undecodable(source)} {given}, but the analysis is of {wanted}. Choose {wanted}."
        )
    like = columns or default_column_names(shape[0] if dataset.is_table else 0)
    dataset = finish_dataset(
        dataset, settings, progress, like, means if dataset.is_table or dataset.shape == shape else None
    )
    _require_samples(dataset, source, 1)
    if dataset.shape != shape or (dataset.stats.band_count and len(shape) == 2 and not averaged):
        has = format_count(dataset.stats.band_count or math.prod(dataset.shape[2:]), "channel")
        raise InputError(
            f"{escape_undecodable(source)} has {has}, but the analysis has {math.prod(shape[2:])}. "
            "Give it the same channels."
        )
    return dataset


def finish_dataset(
    dataset: Dataset,
    settings: Settings,
    progress: Progress,
    like: tuple[str, ...] | None = None,
    means: Array | None = None,
) -> Dataset:
    """Apply the remaining settings to a reader's result, and handle its missing values.

    The argument `like` holds the feature names of an existing analysis. Pass it if the data set must match
    that analysis.
    """
    if (
        dataset.files
        and like is None
        and not (dataset.axes and dataset.axes.letters)
        and (settings.slice or settings.sample_axis or settings.axis_order)
    ):
        raise InputError(
            f"{dataset.name} has no axes to choose among. Those are for stacks, arrays and video."
        )
    if dataset.is_table:
        from engine.sources.tables.shaping import shape_table

        return shape_table(dataset, settings, progress, like or (), means)
    if dataset.files and (settings.transpose or settings.drop_column):
        raise InputError(
            f"{dataset.name} holds images, and only a table can be transposed or lose a column. "
            "For a sheet's column, use --ignore-column."
        )
    if settings.every > 1 and not _is_already_thinned(dataset, settings.every):
        dataset = compact_in_place(dataset, np.arange(0, len(dataset.files), settings.every))
    return handle_missing_pixels(dataset, settings, progress, means)


def _is_already_thinned(dataset: Dataset, every: int) -> bool:
    """Return whether the reader has already kept only every Nth sample, as the readers of stacks do."""
    numbers = [int(file.rpartition("#")[2]) for file in dataset.files if without_index(file) != file]
    return bool(numbers) and not any(number % every for number in numbers)


def _read(settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    native = partial(_read_once, replace(settings, size="native"), silent, None)
    path = None if settings.source.startswith(EXAMPLE_PREFIX) else expand_user_path(settings.source)
    return with_lazy_originals(_read_once(settings, progress, preview), native, path)


def _read_once(settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    source = settings.source
    is_zip.cache_clear()
    if source.startswith(EXAMPLE_PREFIX):
        return read_example(source.removeprefix(EXAMPLE_PREFIX), settings, progress)
    shown = escape_undecodable(source)
    try:
        path = expand_user_path(source)
        if not source or not path.exists():
            raise InputError(f"{shown or 'The source'} does not exist. Check the path.")
        if path.is_dir():
            return _read_folder(path.resolve(), settings, progress, preview)
        if not path.is_file():
            raise InputError(f"{shown} is neither a folder nor an ordinary file. Save the data to a file.")
        # Follow symbolic links only in the folder's path. A file that is a link then keeps its own name, and
        # the search for its labels file happens next to the link.
        return _read_file(path.parent.resolve() / path.name, settings, progress, preview)
    except OSError as error:
        raise InputError(f"{shown} cannot be read ({error.strerror}). Check its permissions.") from error
    except MemoryError:
        raise InputError(
            f"{shown} does not fit in memory. Choose a smaller working size (--size) or fewer samples."
        ) from None


def _read_folder(root: Path, settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    from engine.sources.images.image_files import read_listed_files
    from engine.sources.images.scan import scan_folder

    files, skipped = scan_folder(root, progress)
    non_images = (
        [file for file in files if not has_image_extension(file)]
        if len(files) <= MAX_IDX_FOLDER_FILES
        else []
    )
    # A single image next to IDX files is treated as a preview of them. If there are more images, the images
    # are the data.
    if non_images and len(files) - len(non_images) < 2:
        from engine.sources.idx import probe_idx_file, read_idx_folder

        found = [idx for file in non_images if (idx := probe_idx_file(root, file))]
        if not all(idx.is_labels for idx in found):
            dataset = read_idx_folder(root, found, settings, progress, preview)
            skipped += [
                SkippedItem(escape_undecodable(file), "not part of the IDX set")
                for file in files
                if file not in non_images
            ]
            return replace(dataset, skipped=(*skipped, *dataset.skipped))
    return read_listed_files(root, files, skipped, settings, progress, preview)


def _read_file(path: Path, settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    head = formats.read_head(str(path))
    for module, _, function in (reader.rpartition(".") for reader in READERS):
        read = getattr(import_module(f"engine.sources.{module}"), function)
        dataset: Dataset | None = read(path, head, settings, progress, preview)
        if dataset is not None:
            return dataset
    faults = (fault for signature, fault in UNSUPPORTED_SIGNATURES.items() if head.startswith(signature))
    raise InputError(f"{escape_undecodable(path.name)} {next(faults, _UNKNOWN_FORMAT)}.")


def _require_samples(dataset: Dataset, source: str, minimum: int) -> None:
    if len(dataset.files) >= minimum:
        return
    noun = "row" if dataset.is_table else "image"
    has = f"only one {noun}" if dataset.files else f"no {noun}s"
    needed = "At least two are needed" if minimum == 2 else "At least one is needed"
    message = f"{escape_undecodable(source)} has {has}. {needed}"
    if dataset.skipped:
        file, reason = dataset.skipped[0]
        count = format_count(len(dataset.skipped), noun if dataset.is_table else "file")
        message += f".\nSkipped {count}, such as {quote_text(file)}: {reason}"
    elif not dataset.files and dataset.root == Path(source).resolve():
        message += f" ({formats.SUPPORTED_FORMATS_TEXT}); a table is opened as a file of its own"
    elif Path(source).is_file() and not dataset.is_table:
        message += ": open a folder of them"
        if dataset.bands and dataset.axes:
            message += ", or let the samples run along its channels (--sample-axis C)."
            raise FixableInputError(message, "Take the Channels for Samples", sample_axis="C")
    raise InputError(message + ".")
