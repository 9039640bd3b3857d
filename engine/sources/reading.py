"""Tell what a source is, and hand it to its reader. A reader is imported when it is needed."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from engine.core.dataset import Dataset, Preview, Skipped
from engine.core.memory import allocate
from engine.core.names import counted, listed, printable, quoted
from engine.core.paths import user_path
from engine.core.progress import BLOCK_VALUES, Progress, blocks, silent
from engine.errors import InputError
from engine.settings import Settings
from engine.sources.clutter import NOT_SOURCES, named_as_picture
from engine.sources.examples import PREFIX, read_example
from engine.sources.images import formats

# Tried in turn. Each has a `read_file`, which returns None for a file that is not of its kind.
READERS = ("images.image_files", "npy", "idx", "tables.text_table")
_UNKNOWN = (
    "is in no format that EigenLens reads. "
    "Open a folder of images, an image stack, an IDX file, a CSV table or a .npy array"
)
IDX_FOLDER_FILES = 64  # a folder with more files is one of images


def read_source(settings: Settings, progress: Progress = silent, preview: Preview | None = None) -> Dataset:
    """The samples of `settings.source`, at its `size`, `color`, `fit` and `background`. At least two."""
    dataset = _read(settings, progress, preview)
    _require(dataset, settings.source, 2)
    return dataset


def read_like(
    source: str,
    shape: tuple[int, ...],
    columns: tuple[str, ...],
    settings: Settings,
    progress: Progress = silent,
) -> Dataset:
    """New samples for a basis of this working `shape`, or of a table's `columns`. At least one."""
    settings = replace(settings, source=source)
    if len(shape) > 1:
        settings = replace(
            settings, size=f"{shape[1]}x{shape[0]}", color="rgb" if len(shape) == 3 else "gray"
        )
    dataset = _read(settings, progress, None)
    _require(dataset, source, 1)
    if dataset.is_table != (len(shape) == 1):
        given, wanted = ("is a table", "images") if dataset.is_table else ("holds images", "a table")
        raise InputError(f"{printable(source)} {given}, but the analysis is of {wanted}. Choose {wanted}.")
    return _with_columns(dataset, columns, shape[0], progress) if dataset.is_table else dataset


def _read(settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    source = settings.source
    if source.startswith(PREFIX):
        return read_example(source.removeprefix(PREFIX), settings, progress)
    shown = printable(source)
    try:
        path = user_path(source)
        if not source or not path.exists():
            raise InputError(f"{shown or 'The source'} does not exist. Check the path.")
        if path.is_dir():
            return _read_folder(path.resolve(), settings, progress, preview)
        if not path.is_file():
            raise InputError(f"{shown} is neither a folder nor an ordinary file. Save the data to a file.")
        # A link keeps its own name, and the labels file beside it.
        return _read_file(path.parent.resolve() / path.name, settings, progress, preview)
    except OSError as error:
        raise InputError(f"{shown} cannot be read ({error.strerror}). Check its permissions.") from error
    except MemoryError:
        raise InputError(
            f"{shown} does not fit in memory. Choose a smaller working size (--size) or fewer samples."
        ) from None


def _read_folder(root: Path, settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    from engine.sources.images.image_files import read_images
    from engine.sources.images.scan import scan

    files, skipped = scan(root, progress)
    unnamed = [file for file in files if not named_as_picture(file)] if len(files) <= IDX_FOLDER_FILES else []
    # Beside IDX files, one picture is a preview; more are the data.
    if unnamed and len(files) - len(unnamed) < 2:
        from engine.sources.idx import read_idx_folder, recognise

        found = [idx for file in unnamed if (idx := recognise(root, file))]
        if not all(idx.is_labels for idx in found):
            dataset = read_idx_folder(root, found, settings, progress, preview)
            skipped += [
                Skipped(printable(file), "not part of the IDX set") for file in files if file not in unnamed
            ]
            return replace(dataset, skipped=(*skipped, *dataset.skipped))
    return read_images(printable(root.name), root, files, skipped, settings, progress, preview)


def _read_file(path: Path, settings: Settings, progress: Progress, preview: Preview | None) -> Dataset:
    head = formats.read_head(str(path))
    for module in READERS:
        reader = import_module(f"engine.sources.{module}")
        dataset: Dataset | None = reader.read_file(path, head, settings, progress, preview)
        if dataset is not None:
            return dataset
    faults = (fault for signature, fault in NOT_SOURCES.items() if head.startswith(signature))
    raise InputError(f"{printable(path.name)} {next(faults, _UNKNOWN)}.")


def _require(dataset: Dataset, source: str, least: int) -> None:
    if len(dataset.files) >= least:
        return
    noun = "row" if dataset.is_table else "image"
    has = f"only one {noun}" if dataset.files else f"no {noun}s"
    needed = "At least two are needed" if least == 2 else "At least one is needed"
    message = f"{printable(source)} has {has}. {needed}"
    if dataset.skipped:
        file, reason = dataset.skipped[0]
        message += f".\nSkipped {counted(len(dataset.skipped), 'file')}, such as {quoted(file)}: {reason}"
    elif not dataset.files and Path(source).is_dir():
        message += f" ({formats.NAMES}); a table is opened as a file"
    elif Path(source).is_file() and not dataset.is_table:
        message += ": open a folder of them"
    raise InputError(message + ".")


def _with_columns(dataset: Dataset, columns: tuple[str, ...], count: int, progress: Progress) -> Dataset:
    from engine.sources.arrays import default_columns

    def nameless(names: tuple[str, ...]) -> bool:
        return set(names) <= set(default_columns(2 * len(names) + 50))

    if nameless(columns) or nameless(dataset.columns):
        if len(dataset.columns) != count:
            raise InputError(
                f"{dataset.name} has {counted(len(dataset.columns), 'column')} of numbers, but the analysis "
                f"has {count:,}. Give it the same columns."
            )
        return replace(dataset, columns=columns or dataset.columns)
    index = {name.casefold(): at for at, name in enumerate(dataset.columns)}
    index |= {name: at for at, name in enumerate(dataset.columns)}
    if missing := [name for name in columns if name not in index and name.casefold() not in index]:
        raise InputError(f"{dataset.name} has no numbers under {listed(missing)}. Give it the same columns.")
    order = np.array([index[name if name in index else name.casefold()] for name in columns])
    values = allocate((len(dataset.files), len(order)), np.float64)
    for rows in blocks(len(values), BLOCK_VALUES // len(order), "Reading the table", progress):
        values[rows] = dataset.pixels[rows][:, order]
    spare = sorted(set(range(len(dataset.columns))) - set(order.tolist()))
    notes = [f"Not in the analysis: {listed([dataset.columns[at] for at in spare])}."] if spare else []
    return replace(dataset, pixels=values, columns=columns, notes=(*dataset.notes, *notes))
