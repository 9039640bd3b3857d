"""Export of rebuilt, residual and prepared samples. Like the source, they form a stack, folder or table."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from engine.analysis.plotting.column_plots import column_names
from engine.core.dataset import FROM_ROW_NAMES, FROM_TABLE, Array, full_scale
from engine.core.files import open_atomically
from engine.core.memory import allocate
from engine.core.names import find_sample_file, without_index
from engine.core.outputs import ColumnValues, Table
from engine.core.progress import Progress, iter_blocks
from engine.errors import InputError
from engine.export.calibration import read_calibration
from engine.export.image_folders import UniquePaths, create_tree
from engine.export.imagej import StackLayout, write_stack
from engine.export.spreadsheet import write_csv
from engine.features.kinds import describe_features
from engine.features.samples import Samples
from engine.pipeline.result import Analysis
from engine.sources.images.resize import round_to_dtype
from engine.sources.metadata.discovery import is_one_file
from engine.sources.originals import compute_covered_box, get_original_sizes
from engine.sources.stacks import AXIS_TITLES, Stack, plan_sample_layout

MAX_CHECKED_SAMPLES = 256  # This many samples are checked to see whether float32 is precise enough.
MAX_CHECKED_VALUES_PER_SAMPLE = 1024
# The largest allowed float32 rounding error, as a fraction of the variation between samples.
MAX_ROUNDING_SHARE = 1e-3
FLOAT32_SAFE_RANGE = (1e-30, 1e30)


def image_export_obstacle(analysis: Analysis, kind: str) -> str:
    """Say why this kind of image cannot be written, or return an empty text if it can."""
    if analysis.is_embedding and kind != "prepared":
        features = describe_features(analysis.settings.features).plural
        return f"The {features} cannot be turned back into {kind} images. Choose pixels."
    if analysis.has_images and not analysis.has_originals and kind != "rebuilt":
        return f"Writing the {kind} images needs the originals. Locate them first."
    return ""


def make_image_writer(
    analysis: Analysis, kind: str, progress: Progress
) -> tuple[str, Callable[[Path], None]]:
    """Return the name of the output file or folder, and the function that writes it."""
    if reason := image_export_obstacle(analysis, kind):
        raise InputError(reason)
    values = _SampleWriter(analysis, kind, progress)
    if not analysis.has_images:
        return f"{kind}.csv", values.write_table
    if is_one_file(analysis.dataset):
        return f"{kind}.tif", partial(values.write_tiff, np.arange(len(analysis)))
    return kind, values.write_folder


def image_notes(analysis: Analysis) -> list[str]:
    """Say how the rebuilt, residual and prepared images differ from the source's images."""
    if not analysis.has_images:
        return []
    (height, width), notes = analysis.dataset.shape[:2], []
    subject = "Rebuilt, residual and prepared images"
    if analysis.dataset.stats.resized_count:
        notes.append(
            f"{subject} are written at the working size, {width}x{height}, which differs from the size of "
            "some originals. To keep every pixel, choose the native size (--size native)."
        )
    if analysis.specimens or analysis.images.shifts is not None:
        notes.append(f"{subject} are written as they were {'posed' if analysis.specimens else 'aligned'}.")
    if is_one_file(analysis.dataset) and len(set(np.diff(analysis.rows).tolist())) > 1:
        notes.append("Some frames are left out, so the stack is written without the step between them.")
    if analysis.images.pixels.dtype == np.float64:
        if _stored_type(analysis.images) == np.float32:
            notes.append("ImageJ cannot open 64-bit values, so TIFF files are written with 32-bit floats.")
        else:
            notes.append(
                "Images in the source's units keep 64-bit values, because 32 bits would lose their "
                "variation. ImageJ needs the Bio-Formats plugin to open them."
            )
    return notes


def _stored_type(samples: Samples) -> np.dtype[Any]:
    """Return the samples' dtype. If ImageJ lacks it, return the nearest dtype that holds their values."""
    dtype = samples.pixels.dtype
    if dtype == np.int8:
        return np.dtype(np.int16)
    # ImageJ reads 32-bit integers as signed. Also, a reconstruction can exceed the largest original value.
    may_turn_negative = dtype == np.uint32 and samples.pixels.max() > np.iinfo(np.int32).max // 2
    if (dtype == np.float64 or may_turn_negative) and _fits_float32(samples):
        return np.dtype(np.float32)
    return dtype


def _fits_float32(samples: Samples) -> bool:
    """Tell whether float32 is precise enough to keep the differences between the samples.

    Only an evenly spaced subset of the values is checked.
    """
    rows = np.arange(0, len(samples), math.ceil(len(samples) / MAX_CHECKED_SAMPLES))
    values = samples.stored(rows, slice(None, None, math.ceil(samples.size / MAX_CHECKED_VALUES_PER_SAMPLE)))
    largest, variation = float(np.abs(values).max()), float(np.ptp(values, axis=0).max())
    if not variation:
        return bool((values.astype(np.float32) == values).all())
    rounding = largest * float(np.finfo(np.float32).eps)
    lowest, highest = FLOAT32_SAFE_RANGE
    return lowest < largest < highest and rounding <= MAX_ROUNDING_SHARE * variation


@dataclass(frozen=True, eq=False)
class _SampleWriter:
    """A writer of one `kind` of samples: "rebuilt", "residual" or "prepared"."""

    analysis: Analysis
    kind: str
    progress: Progress

    @property
    def _samples(self) -> Samples:
        return self.analysis.images if self.analysis.is_embedding else self.analysis.inputs

    @property
    def _is_normalized(self) -> bool:
        """Tell whether the written values are normalised, and so have no unit."""
        return self.kind == "prepared" and self._samples.gain is not None

    @cached_property
    def _dtype(self) -> np.dtype[Any]:
        if self.kind == "residual" or self._is_normalized:
            return np.dtype(np.float32)
        return _stored_type(self._samples)

    def _blocks(self, samples: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the sample indices and their values, one block at a time.

        The values have the shape (n, D), and are on the same scale as the prepared samples.
        """
        prepared, analysis = self._samples, self.analysis
        for part in iter_blocks(len(samples), prepared.block_rows):
            indices = samples[part]
            self.progress(f"Writing the {self.kind} {analysis.noun}s", int(indices[0]), len(analysis))
            if self.kind == "prepared":
                yield indices, prepared.values(indices)
            else:
                rebuilt = analysis.model.rebuild(analysis.scores[indices])
                yield indices, rebuilt if self.kind == "rebuilt" else prepared.values(indices) - rebuilt

    def _images(self, samples: Array) -> Iterator[Array]:
        """Yield each image in the source's units and the output type.

        Pixels outside the region are NaN, or 0 in an integer type.
        """
        prepared, dtype = self._samples, self._dtype
        unit = (
            full_scale(prepared.pixels.dtype) if prepared.pixels.itemsize == 1 else self.analysis.dataset.unit
        )
        for indices, values in self._blocks(samples):
            for sample, row in zip(indices.tolist(), values, strict=True):
                if self.kind == "residual" and prepared.gain is not None:
                    row = row / prepared.gain[sample]
                if self.kind == "residual" or self._is_normalized:
                    image = Samples(prepared.pixels, mask=prepared.mask).to_image(row)
                else:
                    image = prepared.to_image(row, sample)
                image *= 1 if self._is_normalized else unit
                yield round_to_dtype(image if dtype.kind == "f" else np.nan_to_num(image), dtype)

    def write_table(self, path: Path) -> None:
        analysis = self.analysis
        values = allocate((len(analysis), analysis.inputs.size), float)
        for indices, block in self._blocks(np.arange(len(analysis))):
            if self.kind == "rebuilt":
                block = analysis.in_own_units(block)
            elif self.kind == "residual":
                # A residual is a difference, so the columns' scale is restored but their means are not added.
                block = analysis.in_own_units(block) - analysis.in_own_units(0 * block)
            values[indices] = block
        others = {
            title: column.texts()
            for title, column in analysis.columns.items()
            if column.origin in (FROM_TABLE, FROM_ROW_NAMES)
        }
        others.pop(analysis.labels.class_column, None)
        header = "file", "class", *column_names(analysis), *others
        columns: list[ColumnValues] = [analysis.files(), analysis.classes.texts(), values, *others.values()]
        write_csv(path, Table(self.kind, header, columns), self.progress)

    def write_folder(self, folder: Path) -> None:
        from PIL import Image

        files, names = self.analysis.files(), UniquePaths()
        fits_png = self._dtype == np.uint8 and not self.analysis.dataset.bands
        with create_tree(folder) as prepare_path:
            for file, group in groupby(range(len(files)), lambda sample: without_index(files[sample])):
                samples = np.array(list(group))
                if fits_png and files[samples[0]] == file and not file.lower().endswith((".tif", ".tiff")):
                    with open_atomically(prepare_path(names.reserve_file(file.split("/"), ".png"))) as handle:
                        Image.fromarray(next(self._images(samples))).save(handle, "png", compress_level=3)
                else:
                    self.write_tiff(samples, prepare_path(names.reserve_file(file.split("/"), ".tif")))

    def write_tiff(self, samples: Array, path: Path) -> None:
        letters, lengths = self._inner_axes()
        file = self.analysis.file(samples[0])
        stacked = len(samples) > 1 or without_index(file) != file
        colored = letters == "S"
        # ImageJ supports RGB with 8 bits, and with 16 bits in a single image. Other colour images are written
        # as three channels.
        rgb = colored and (self._dtype == np.uint8 or (self._dtype == np.uint16 and not stacked))
        if colored:
            letters, lengths = ("", ()) if rgb else ("C", (3,))
        names = ("red", "green", "blue") if colored else self.analysis.dataset.bands
        # `names` are the channels' names only if a sample has the single axis C. With other axes, they are
        # the names of the sample's planes, so they are not used.
        if letters != "C":
            names = ()
        if stacked:
            letters, lengths = self._sample_axis_letter + letters, (len(samples), *lengths)
        layout = StackLayout(
            letters,
            lengths,
            self._samples.shape if rgb else self._samples.shape[:2],
            self._dtype,
            channel_names=names,
            composite=colored,
        )

        def planes() -> Iterator[Array]:
            for image in self._images(samples):
                yield from [image] if rgb else np.moveaxis(np.atleast_3d(image), 2, 0)

        write_stack(path, layout, planes(), *self._calibration(samples, f"{letters}YX"))

    @property
    def _sample_axis_letter(self) -> str:
        """Return the letter of the sample axis, or "I" if the source file does not name that axis."""
        axes = self.analysis.dataset.axes
        letter = axes.letters[axes.sample_axis] if axes and axes.sample_axis is not None else ""
        return letter if letter in AXIS_TITLES else "I"

    def _inner_axes(self) -> tuple[str, tuple[int, ...]]:
        """Return the letters and lengths of the source's axes that were read as channels of each sample."""
        dataset, channels = self.analysis.dataset, self._samples.channels
        if channels == 1 or not dataset.bands:
            return ("S" if channels > 1 else ""), ()
        if axes := dataset.axes:
            with suppress(InputError):
                stack = Stack(axes.letters, axes.shape, self._dtype, tuple)
                inner = plan_sample_layout("", stack, self.analysis.settings).channel_axes
                if math.prod(lengths := tuple(axes.shape[axis] for axis in inner)) == channels:
                    return "".join(axes.letters[axis] for axis in inner).replace("S", "C"), lengths
        return "C", (channels,)

    def _calibration(self, samples: Array, axes: str) -> tuple[dict[str, Any], tuple[float, float] | None]:
        """Return the calibration entries for ImageJ's description, and the resolution in pixels per unit."""
        analysis, dataset, rows = self.analysis, self.analysis.dataset, self.analysis.rows[samples]

        def step(title: str) -> float:
            column = dataset.file_columns.get(title) or analysis.labels.columns.get(title)
            steps = np.diff(column.numbers[rows]) if column and column.numbers is not None else np.empty(0)
            return float(steps.mean()) if len(steps) and np.ptp(steps) <= 0.2 * steps.mean() else 0

        entries: dict[str, Any] = (
            {"finterval": round(step("time"), 9)} if axes[0] == "T" and step("time") else {}
        )
        calibration = read_calibration(
            find_sample_file(dataset, analysis.file(samples[0])), analysis.settings.keeps_stored_layout
        )
        if "T" in axes[1:] and calibration.interval:
            entries["finterval"] = calibration.interval
        is_side_view = (
            dataset.axes
            and dataset.axes.sample_axis is not None
            and dataset.axes.letters[dataset.axes.sample_axis] in "YX"
        )
        if calibration.pixel is None or analysis.specimens or is_side_view:
            return entries, None
        if "Z" in axes and (depth := calibration.depth * (step("slice") if axes[0] == "Z" else 1)):
            entries["spacing"] = depth
        left, top, right, bottom = compute_covered_box(
            self._original_sizes[rows[0]], dataset.shape, analysis.settings.fit
        )
        across, down = np.divide(
            dataset.shape[1::-1], np.multiply((right - left, bottom - top), calibration.pixel)
        )
        return entries | {"unit": calibration.unit}, (float(across), float(down))

    @cached_property
    def _original_sizes(self) -> Array:
        return get_original_sizes(self.analysis.dataset)
