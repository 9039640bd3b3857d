"""Read IDX files, gzipped or not. IDX is the format of MNIST and similar data sets."""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array, Column, Dataset, Labels, Preview
from engine.core.names import escape_undecodable
from engine.core.phrases import format_count
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import limits
from engine.sources.arrays import (
    SampleBlocks,
    check_idx_shape,
    make_class_column,
    read_sample_blocks,
    rows_per_block,
)
from engine.sources.layout import SPLITS, find_split_in_path

GZIP_SIGNATURE = b"\x1f\x8b"
MAX_DEFLATE_RATIO = 1032  # gzip cannot compress data by more than this factor.
MAX_SEARCHED_FILES = 200  # At most this many files in the folder are opened to find a labels file.
_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GENERIC_NAME_PARTS = re.compile(r"images?|labels?|imgs?|lbls?|idx[0-9]?|ubyte|(?<=-)int\b|\.gz|[-_. ]")


@dataclass(frozen=True)
class IdxFile:
    """An IDX file whose header has been read."""

    path: Path
    name: str  # The printable path, relative to the source's root.
    is_gzipped: bool
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    first_bytes: bytes  # The header and the first values. They show whether two files hold the same data.

    @property
    def is_labels(self) -> bool:
        # QMNIST's labels are a table whose first column is the class.
        return len(self.shape) == 1 or (len(self.shape) == 2 and "label" in self.path.name.lower())

    @property
    def header_bytes(self) -> int:
        return 4 + 4 * len(self.shape)


def _set_name(file_name: str) -> str:
    """Return the part of the name that an IDX file of images shares with its labels file, such as `t10k`."""
    return _GENERIC_NAME_PARTS.sub("", file_name.lower())


def probe_idx_file(root: Path, name: str) -> IdxFile | None:
    """Read the header of a file. Return None if it is not an IDX file."""
    start, is_gzipped = b"", False
    # A damaged file is still recognised by its first bytes. The error comes later, when it is read.
    with suppress(OSError, EOFError, zlib.error), (root / name).open("rb") as file:
        is_gzipped = file.peek().startswith(GZIP_SIGNATURE)
        stream = gzip.GzipFile(fileobj=file) if is_gzipped else file
        while len(start) < 4096 and (more := stream.read1(4096)):
            start += more
    if len(start) < 4 or start[:2] != b"\0\0" or start[2] not in _DTYPES or not 1 <= start[3] <= 4:
        return None
    # If the header is incomplete, the padding gives huge dimensions. The file is then refused later, because
    # it is too short for them.
    shape = struct.unpack_from(f">{start[3]}I", start.ljust(20, b"\1"), 4)
    return IdxFile(
        root / name, escape_undecodable(name), is_gzipped, np.dtype(_DTYPES[start[2]]), shape, start[:4096]
    )


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """Read an IDX images file and the labels file beside it. Return None if the file is not IDX."""
    if (file := probe_idx_file(path.parent, path.name)) is None:
        return None
    if file.is_labels:
        raise InputError(f"{file.name} holds only labels. Open the images file beside it, or their folder.")
    root = file.path.parent
    names = sorted(path.name for path in root.iterdir() if path.is_file() and path.name[0] != ".")
    names.sort(key=lambda name: _set_name(name) != _set_name(file.path.name))
    beside = [other for name in names[:MAX_SEARCHED_FILES] if (other := probe_idx_file(root, name))]
    return _read_image_files(file.name, root, [file], beside, settings, progress, preview)


def read_idx_folder(
    root: Path, files: Sequence[IdxFile], settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset:
    """Join all IDX images files of a folder into one data set. `files` must hold at least one of them."""
    # Download tools often keep a gzipped and an unpacked copy of each file. Use only one copy.
    unique: dict[tuple[str, bytes], IdxFile] = {}
    for file in files:
        if not file.is_labels:
            unique.setdefault((_set_name(file.path.name), file.first_bytes), file)
    # Put the training set first, so that "the first N of each class" selects the same images as in papers.
    images = sorted(unique.values(), key=lambda file: (*SPLITS, "").index(find_split_in_path(file.name)))
    splits = [split for file in images if (split := find_split_in_path(file.name))]
    table_widths = {file.shape[1:] if len(file.shape) == 2 else () for file in images}
    if len(splits) > len(set(splits)) or len(table_widths) > 1:
        raise InputError(
            f"{escape_undecodable(root.name)} holds several IDX sets ({images[0].name}, {images[1].name}). "
            "Open one images file, or give each set a folder of its own."
        )
    return _read_image_files(escape_undecodable(root.name), root, images, files, settings, progress, preview)


def _read_image_files(
    name: str,
    root: Path,
    images: list[IdxFile],
    beside: Sequence[IdxFile],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    notes = []
    labels_files = [_find_labels_file(file, beside) for file in images]
    for file, labels_file in zip(images, labels_files, strict=True):
        notes += _check_length(file, progress)
        check_idx_shape(file.name, file.shape)
        if labels_file is None:
            notes.append(f"No labels file was found for {file.name}.")
        elif labels_file.shape[0] != file.shape[0]:
            raise InputError(
                f"{labels_file.name} has {format_count(labels_file.shape[0], 'label')}, but {file.name} has "
                f"{format_count(file.shape[0], 'image')}. Put the matching labels file beside it."
            )
        else:
            notes += _check_length(labels_file, progress)
    limits.check_samples(name, sum(file.shape[0] for file in images))
    parts = [_make_sample_blocks(file) for file in images]
    if any(_is_transposed(file) for file in images):
        notes.append("EMNIST stores its images transposed; they were turned upright.")
    dataset = read_sample_blocks(
        name, root, parts, _read_labels(images, labels_files), settings, progress, preview
    )
    return replace(dataset, notes=(*notes, *dataset.notes))


def _find_labels_file(file: IdxFile, beside: Sequence[IdxFile]) -> IdxFile | None:
    """Find the labels file of an images file, or return None.

    A labels file with a matching name is preferred. If there is none, look for a file that has one label per
    image and does not belong to other images. Use it only if there is exactly one such file.
    """
    labels = [other for other in beside if other.is_labels]
    named = [other for other in labels if _set_name(other.path.name) == _set_name(file.path.name)]
    if named:
        return min(named, key=lambda other: other.path.parent != file.path.parent)
    taken = {_set_name(other.path.name) for other in beside if not other.is_labels}
    spare = [
        other
        for other in labels
        if other.shape[0] == file.shape[0]
        and _set_name(other.path.name) not in taken
        and find_split_in_path(other.name) in ("", find_split_in_path(file.name))
    ]
    return spare[0] if len({other.first_bytes for other in spare}) == 1 else None


def _read_labels(images: list[IdxFile], labels_files: list[IdxFile | None]) -> Labels | None:
    counts = [file.shape[0] for file in images]
    columns = {}
    split = Column.from_texts(find_split_in_path(file.name) for file in images)
    if len(split.names) > 1:
        columns["split"] = Column(split.names, np.repeat(split.codes, counts))
    if not any(labels_files) or not sum(counts):
        return Labels.without_classes(sum(counts), columns) if columns else None
    values = []
    for labels_file, count in zip(labels_files, counts, strict=True):
        if labels_file is None:
            values.append(np.zeros(count, np.uint8))
        elif count:
            check_idx_shape(labels_file.name, (*labels_file.shape, 1)[:2])
            values += [block.reshape(len(block), -1)[:, 0].copy() for block in _read_blocks(labels_file)]
    with np.errstate(invalid="ignore"):
        numbers = np.concatenate(values)
    present = np.repeat([labels_file is not None for labels_file in labels_files], counts) & np.isfinite(
        numbers
    )
    return Labels("source", "Classes from the IDX labels", make_class_column(numbers, present), columns)


def _is_transposed(file: IdxFile) -> bool:
    return file.path.name.lower().startswith("emnist") and len(file.shape) == 3


def _make_sample_blocks(file: IdxFile) -> SampleBlocks:
    if _is_transposed(file):
        count, width, height = file.shape
        return SampleBlocks(
            file.name, (count, height, width), (block.swapaxes(1, 2) for block in _read_blocks(file))
        )
    return SampleBlocks(file.name, file.shape, _read_blocks(file))


@contextmanager
def _open_stream(file: IdxFile) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(file.path) if file.is_gzipped else file.path.open("rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file.name} is damaged or cut short ({error}). Download it again.") from error


def _make_cut_short_error(file: IdxFile) -> InputError:
    return InputError(
        f"{file.name} is cut short: its header promises {' x '.join(map(str, file.shape))} values, "
        "more than it holds. Download it again."
    )


def _check_length(file: IdxFile, progress: Progress) -> list[str]:
    """Refuse a file that is shorter than its header says, before any memory is allocated for it.

    Return a note for the user if the file is longer.
    """
    promised = file.header_bytes + math.prod(file.shape) * file.dtype.itemsize
    held = file.path.stat().st_size
    if file.is_gzipped:
        if promised > held * MAX_DEFLATE_RATIO:
            raise _make_cut_short_error(file)
        with file.path.open("rb") as raw:
            # The last four bytes of a gzip file hold the unpacked length.
            raw.seek(-4, 2)
            if int.from_bytes(raw.read(), "little") == promised % 2**32:
                return []
        held = 0
        with _open_stream(file) as stream:
            while held <= promised and (chunk := stream.read(1 << 20)):
                progress("Checking the file", held, promised)
                held += len(chunk)
    if held < promised:
        raise _make_cut_short_error(file)
    return [f"{file.name} is longer than its header says; the rest was left out."] if held > promised else []


def _read_blocks(file: IdxFile) -> Iterator[Array]:
    row_bytes = math.prod(file.shape[1:]) * file.dtype.itemsize
    with _open_stream(file) as stream:
        stream.read(file.header_bytes)
        for rows in iter_blocks(file.shape[0], rows_per_block(file.shape)):
            size = (rows.stop - rows.start) * row_bytes
            data = stream.read(size)
            if len(data) < size:
                raise _make_cut_short_error(file)
            yield np.frombuffer(data, file.dtype).reshape(-1, *file.shape[1:])
        stream.read(1)  # gzip verifies its checksum only when it reaches the end of the file.
