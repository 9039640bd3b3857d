"""The rebuilt, residual and prepared samples, in the source's form: a stack, a folder or a table."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from engine.analysis.column_plots import column_names
from engine.core.dataset import ROW_NAMES, TABLE, Array, full_scale
from engine.core.files import replacing
from engine.core.memory import allocate
from engine.core.names import path_of, without_index
from engine.core.outputs import Column, Table
from engine.core.progress import Progress, blocks
from engine.errors import InputError
from engine.export.calibration import calibration_of
from engine.export.spreadsheet import write_csv
from engine.export.trees import Names, written_tree
from engine.features.samples import Samples
from engine.pipeline.result import Analysis
from engine.sources.images.conform import cast
from engine.sources.labels.sheets import is_one_file
from engine.sources.stacks import TITLES, Stack, cut
from engine.sources.wholes import covered, own_sizes
from engine.version import __version__

LARGEST_IMAGEJ = 3_900_000_000  # bytes


def obstacle(analysis: Analysis, kind: str) -> str:
    """Why this kind cannot be written; empty if it can."""
    if analysis.pictures_only and kind != "prepared":
        return f"The {analysis.kind.values} cannot be turned back into {kind} images. Choose pixels."
    if analysis.has_pictures and not analysis.has_originals and kind != "rebuilt":
        return f"Writing the {kind} images needs the originals. Locate them first."
    return ""


def writer_for(analysis: Analysis, kind: str, progress: Progress) -> tuple[str, Callable[[Path], None]]:
    """The name of the file or folder, and what writes it."""
    if reason := obstacle(analysis, kind):
        raise InputError(reason)
    values = _Values(analysis, kind, progress)
    if not analysis.has_pictures:
        return f"{kind}.csv", values.write_table
    if is_one_file(analysis.dataset):
        return f"{kind}.tif", partial(values.write_tiff, np.arange(len(analysis)))
    return kind, values.write_folder


def image_notes(analysis: Analysis) -> list[str]:
    """How the written images differ from the source's."""
    if not analysis.has_pictures:
        return []
    (height, width), notes = analysis.dataset.shape[:2], []
    if analysis.dataset.found.resized:
        notes.append(
            f"The images are written at the working size, {width}x{height}, which is not that of all the "
            "source's. For those, choose their size (--size native)."
        )
    if analysis.specimens or analysis.pictures.shifts is not None:
        notes.append(f"The images are written as they were {'posed' if analysis.specimens else 'aligned'}.")
    if is_one_file(analysis.dataset) and len(set(np.diff(analysis.rows).tolist())) > 1:
        notes.append("Some frames are left out, so the stack is written without the step between them.")
    return notes


@dataclass(frozen=True, eq=False)
class _Values:
    analysis: Analysis
    kind: str
    progress: Progress

    @property
    def _samples(self) -> Samples:
        return self.analysis.pictures if self.analysis.pictures_only else self.analysis.samples

    @property
    def _as_prepared(self) -> bool:
        """Whether they are normalised values, which have no unit."""
        return self.kind == "prepared" and self._samples.gain is not None

    @property
    def _dtype(self) -> np.dtype[Any]:
        return (
            np.dtype(np.float32)
            if self.kind == "residual" or self._as_prepared
            else self._samples.pixels.dtype
        )

    def _blocks(self, samples: Array) -> Iterator[tuple[Array, Array]]:
        """Some samples, and their prepared values (n, D) of this kind."""
        own, analysis = self._samples, self.analysis
        for part in blocks(len(samples), own.block_rows):
            some = samples[part]
            self.progress(f"Writing the {self.kind} {analysis.noun}s", int(some[0]), len(analysis))
            if self.kind == "prepared":
                yield some, own.values(some)
            else:
                rebuilt = analysis.model.rebuild(analysis.features[some])
                yield some, rebuilt if self.kind == "rebuilt" else own.values(some) - rebuilt

    def _pictures(self, samples: Array) -> Iterator[Array]:
        """In the source's units and the type that is written. Outside the region they are NaN, or else 0."""
        own, dtype = self._samples, self._dtype
        unit = full_scale(own.pixels.dtype) if own.pixels.itemsize == 1 else self.analysis.dataset.unit
        for some, values in self._blocks(samples):
            for sample, row in zip(some.tolist(), values, strict=True):
                if self.kind == "residual" and own.gain is not None:
                    row = row / own.gain[sample]
                if self.kind == "residual" or self._as_prepared:
                    picture = Samples(own.pixels, mask=own.mask).to_picture(row)
                else:
                    picture = own.to_picture(row, sample)
                picture *= 1 if self._as_prepared else unit
                yield cast(picture if dtype.kind == "f" else np.nan_to_num(picture), dtype)

    def write_table(self, path: Path) -> None:
        analysis = self.analysis
        values = allocate((len(analysis), analysis.samples.size), float)
        for some, block in self._blocks(np.arange(len(analysis))):
            if self.kind != "prepared":
                block = analysis.in_own_units(block) - analysis.in_own_units(0 * block) * (
                    self.kind == "residual"
                )
            values[some] = block
        others = {
            title: one.texts() for title, one in analysis.extras.items() if one.origin in (TABLE, ROW_NAMES)
        }
        others.pop(analysis.labels.class_column, None)
        header = "file", "class", *column_names(analysis), *others
        columns: list[Column] = [analysis.files(), analysis.classes.texts(), values, *others.values()]
        write_csv(path, Table(self.kind, header, columns), self.progress)

    def write_folder(self, folder: Path) -> None:
        from PIL import Image

        files, names = self.analysis.files(), Names()
        plain = self._dtype == np.uint8 and not self.analysis.dataset.bands
        with written_tree(folder) as place:
            for file, group in groupby(range(len(files)), lambda sample: without_index(files[sample])):
                samples = np.array(list(group))
                if plain and files[samples[0]] == file and not file.lower().endswith((".tif", ".tiff")):
                    with replacing(place(names.free(file.split("/"), ".png"))) as handle:
                        Image.fromarray(next(self._pictures(samples))).save(handle, "png", compress_level=3)
                else:
                    self.write_tiff(samples, place(names.free(file.split("/"), ".tif")))

    def write_tiff(self, samples: Array, path: Path) -> None:
        import tifffile

        (height, width), dtype = self._samples.shape[:2], self._dtype
        letters, lengths = self._inner_axes()
        stacked = len(samples) > 1 or without_index(file := self.analysis.file(samples[0])) != file
        along, colored = self._along * stacked, letters == "S"
        axes = along + ("YXS" if colored else f"{letters}YX")
        shape = (*[len(samples)] * stacked, *((height, width, 3) if colored else (*lengths, height, width)))

        def pages() -> Iterator[Array]:
            for picture in self._pictures(samples):
                yield from [picture] if colored else np.moveaxis(np.atleast_3d(picture), 2, 0)

        in_order = "".join(letter for letter in "TZCYXS" if letter in axes) == axes
        fits = math.prod(shape) * dtype.itemsize < LARGEST_IMAGEJ
        imagej = in_order and fits and dtype.char in ("B" if colored else "BHhf")
        about, resolution = self._calibration(samples, axes)
        with replacing(path) as handle:
            tifffile.imwrite(
                handle,
                pages(),
                shape=shape,
                dtype=dtype,
                imagej=imagej,
                bigtiff=not fits,
                photometric="rgb" if colored else "minisblack",
                metadata={"axes": axes, **about},
                resolution=resolution,
                resolutionunit={"inch": 2, "cm": 3}.get(about.get("unit", ""), 1),
                software=f"EigenLens {__version__}",
            )

    @property
    def _along(self) -> str:
        """The letter of the samples' axis. One that the file does not name stays unnamed."""
        axes = self.analysis.dataset.axes
        letter = axes.letters[axes.along] if axes and axes.along is not None else ""
        return letter if letter in TITLES else "I"

    def _inner_axes(self) -> tuple[str, tuple[int, ...]]:
        """The axes that the channels of a sample came from."""
        dataset, channels = self.analysis.dataset, self._samples.channels
        if channels == 1 or not dataset.bands:
            return "S" * (channels > 1), ()
        if axes := dataset.axes:
            with suppress(InputError):
                stack = Stack(axes.letters, axes.shape, self._dtype, tuple)
                inner = cut("", stack, self.analysis.settings).inner
                if math.prod(lengths := tuple(axes.shape[axis] for axis in inner)) == channels:
                    return "".join(axes.letters[axis] for axis in inner).replace("S", "C"), lengths
        return "C", (channels,)

    def _calibration(self, samples: Array, axes: str) -> tuple[dict[str, Any], tuple[float, float] | None]:
        """ImageJ's keys, and the pixels to a unit."""
        analysis, dataset, rows = self.analysis, self.analysis.dataset, self.analysis.rows[samples]

        def step(title: str) -> float:
            column = dataset.facts.get(title) or analysis.labels.extras.get(title)
            steps = np.diff(column.numbers[rows]) if column and column.numbers is not None else np.empty(0)
            return float(steps.mean()) if len(steps) and np.ptp(steps) <= 0.2 * steps.mean() else 0

        about: dict[str, Any] = (
            {"finterval": round(step("time"), 9)} if axes[0] == "T" and step("time") else {}
        )
        known = calibration_of(path_of(dataset, analysis.file(samples[0])))
        if "T" in axes[1:] and known.interval:
            about["finterval"] = known.interval
        turned = (
            dataset.axes
            and dataset.axes.along is not None
            and dataset.axes.letters[dataset.axes.along] in "YX"
        )
        if known.pixel is None or analysis.specimens or turned:
            return about, None
        if "Z" in axes and (depth := known.depth * (step("slice") if axes[0] == "Z" else 1)):
            about["spacing"] = depth
        left, top, right, bottom = covered(self._own[rows[0]], dataset.shape, analysis.settings.fit)
        across, down = np.divide(dataset.shape[1::-1], np.multiply((right - left, bottom - top), known.pixel))
        return about | {"unit": known.unit}, (float(across), float(down))

    @cached_property
    def _own(self) -> Array:
        return own_sizes(self.analysis.dataset)
