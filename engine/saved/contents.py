"""Read and check everything in a saved analysis. This module does not read the analysis's source."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine.analysis.new_samples.novelty import MEASURES
from engine.analysis.options import View
from engine.core.catalog import METHODS
from engine.core.dataset import (
    Array,
    Column,
    Dataset,
    Identities,
    Labels,
    SavedThumbnails,
    SkippedItem,
    SourceAxes,
    SourceStats,
    get_error_unit,
)
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.features.alignment import edge_shape
from engine.features.network.patches import PatchBasis
from engine.features.preparation import build_analysis_mask, region_mask
from engine.features.samples import Alignment, AlignmentMethod
from engine.figures.color_maps import Contrast
from engine.methods import get_model_class
from engine.methods.clustering.tree import Tree
from engine.methods.model import Model
from engine.methods.spectrum import Spectrum
from engine.pipeline.result import NoveltyCalibration
from engine.saved import schema
from engine.saved.container import Container, DamagedFileError, open_container, require
from engine.saved.features import SavedFeatures
from engine.saved.source_paths import list_candidate_paths
from engine.saved.view import read_view
from engine.settings import LABEL_RULES, Settings
from engine.sources.examples import EXAMPLE_PREFIX
from engine.sources.identity.checksums import SIGNATURE_SIDE_CELLS, compute_signatures, get_read_parameters
from engine.sources.limits import MAX_CHANNELS, MAX_SAMPLES, MAX_WORKING_PIXELS


@dataclass(frozen=True, eq=False)
class Contents:
    """The checked contents of a saved analysis."""

    settings: Settings  # The saved settings. Their `source` is the first of `source_paths`.
    source_paths: list[str]  # The paths where the source may be now, with the most likely one first.
    dataset: Dataset  # The saved data set. Its pixels are the thumbnails, which are not yet enlarged.
    identities: Identities
    shape: tuple[int, ...]  # The shape that one image had when it was analysed.
    labels: Labels
    contrast: Contrast
    rows: Array
    # Keyword arguments for `Samples`. They repeat the image preparation of the saved analysis.
    preparation: dict[str, Any]
    features: SavedFeatures
    model: Model
    tree: Tree | None
    calibration: NoveltyCalibration
    view: View
    stamp: int
    version: int
    # Whether the file lacks the values of left-out samples, which must then be read from the source.
    omits_private_values: bool = True


def read_contents(
    path: Path, progress: Progress, read_manifest: Callable[[Container], schema.Manifest]
) -> Contents:
    """Read the file. `read_manifest` must return the file's manifest, migrated to the current format."""
    with open_container(path, progress) as file:
        manifest = read_manifest(file)
        saved_folder = path.parent
        source = manifest.source
        shape = source.shape
        count = len(source.files)
        channels = (len(source.bands),) if 1 < len(source.bands) <= MAX_CHANNELS else (3,)
        require(shape[2:] == channels or not (shape[2:] or source.bands), "shape")
        require(prod(shape[:2]) * max(1, channels[0] / 3) <= MAX_WORKING_PIXELS, "shape")
        require(not isinstance(source.place, str) or source.place.startswith(EXAMPLE_PREFIX), "place")
        source_paths = (
            [source.place]
            if isinstance(source.place, str)
            else [*map(str, list_candidate_paths(source.place, saved_folder))]
        )
        settings = _read_settings(manifest.settings, source_paths[0], saved_folder, shape)
        dataset = _read_dataset(file, source, saved_folder)
        if len(shape) > 1 and file.has("samples/valid"):
            valid = file.indices("samples/valid", prod(shape[:2]), 0, 2).reshape(shape[:2])
            gaps = np.packbits(valid == 0, axis=1)
            dataset = replace(dataset, missing_pixels=np.broadcast_to(gaps, (count, *gaps.shape)))
        identities = _read_identities(file, dataset, shape, settings, source.reader)
        rows = file.indices("samples/rows", range(2, count + 1), 0, count).astype(np.intp)
        require((np.diff(rows) > 0).all(), "samples/rows")
        require(source.contrast[0] < source.contrast[1], "contrast")
        model = _read_model(file, manifest.model, settings, shape, len(rows))
        require(len(manifest.limits.k) == len(model.spectra), "limits")
        return Contents(
            settings,
            source_paths,
            replace(
                dataset,
                saved_thumbnails=SavedThumbnails(
                    identities, dataset.pixels, _read_reasons(file, source, rows)
                ),
            ),
            identities,
            shape,
            _read_labels(file, manifest.labels, "labels", count, saved_folder),
            Contrast(*source.contrast),
            rows,
            _read_preparation(
                file, settings, manifest.alignment, shape, len(rows), dataset.find_valid_pixels(rows)
            ),
            SavedFeatures.read(file, settings, shape, count, rows),
            model,
            _read_tree(file, settings, len(rows)),
            _read_calibration(file, manifest.limits, model, len(rows)),
            read_view(manifest.view, len(rows), model),
            file.stamp,
            file.version,
        )


def _read_label_rule(rule: str | schema.SavedPath, saved_folder: Path) -> str:
    if isinstance(rule, str):
        require(rule in LABEL_RULES, "the label rule")
        return rule
    paths = list_candidate_paths(rule, saved_folder)
    return str(next((path for path in paths if path.is_file()), paths[0]))


def _read_settings(
    stored: dict[str, Any], source: str, saved_folder: Path, shape: tuple[int, ...]
) -> Settings:
    rule = stored.get("labels")
    labels = _read_label_rule(
        rule if isinstance(rule, str) else msgspec.convert(rule, schema.SavedPath), saved_folder
    )
    try:
        settings = Settings.from_json(stored | {"source": source, "labels": labels})
        settings.check()
        suits_a_table = settings.agrees_with(Settings(scale=settings.scale), "find", "prepare", "extract")
        require(len(shape) == 1 or not settings.scale, "shape")
        require((settings.channel or 1) <= prod(shape[2:]), "channel")
        require(len(shape) > 1 or (suits_a_table and not METHODS[settings.method].has_matrix_scores), "shape")
        require(settings.region is None or region_mask(settings.region, shape).any(), "region")
    except InputError as error:
        raise DamagedFileError("its settings are not valid") from error
    return settings


def _read_dataset(file: Container, source: schema.SavedSource, saved_folder: Path) -> Dataset:
    files, shape = source.files, source.shape
    require(len(set(files)) == len(files) <= MAX_SAMPLES and "\0" not in "".join(files), "files")
    require(not source.columns or (len(source.columns),) == shape, "columns")
    sides: list[int | range] = [*shape]
    if len(shape) > 1:
        sides[:2] = [range(1, side + 1) for side in shape[:2]]
    thumbnails = file.array("source/thumbnails", None, len(files), *sides)
    return Dataset(
        source.name,
        thumbnails,
        files,
        feature_names=source.columns,
        labels=_read_labels(file, source.labels, "source/labels", len(files), saved_folder)
        if source.labels
        else None,
        skipped=tuple(SkippedItem(item.file, item.reason) for item in source.skipped),
        notes=source.notes,
        stats=SourceStats(source.sizes, source.depths, source.colored, source.resized, len(source.bands)),
        unit=source.unit or get_error_unit(thumbnails.dtype),
        bands=source.bands,
        axes=_read_axes(source.axes),
    )


def _read_axes(saved: schema.SavedAxes | None) -> SourceAxes | None:
    if saved is None:
        return None
    require(len(saved.letters) == len(saved.shape) > (-1 if saved.along is None else saved.along), "axes")
    return SourceAxes(*msgspec.structs.astuple(saved))


def _read_reasons(file: Container, source: schema.SavedSource, rows: Array) -> Column | None:
    if source.reasons is None:
        return None
    codes = file.indices("source/reasons", len(source.files), -1, len(source.reasons))
    require(np.array_equal(np.flatnonzero(codes < 0), rows), "source/reasons")
    return Column(source.reasons, codes)


def _read_identities(
    file: Container, dataset: Dataset, shape: tuple[int, ...], settings: Settings, reader: int
) -> Identities:
    count = len(dataset.files)
    classes = dataset.labels.classes if dataset.labels else None
    if len(shape) > 1 and file.has("source/sketches"):
        signatures = file.array("source/sketches", "i1", count, SIGNATURE_SIDE_CELLS**2)
    else:
        signatures = compute_signatures(dataset.pixels, silent)
    checksums = file.array("source/checksums", "<u4", count)
    parameters = replace(get_read_parameters(dataset, settings), shape=shape, reader=reader)
    return Identities(dataset.name, dataset.files, checksums, classes, signatures, parameters)


def _read_labels(
    file: Container, saved: schema.SavedLabels, folder: str, count: int, saved_folder: Path
) -> Labels:
    def read_column(names: tuple[str, ...], member: str) -> Column:
        require(len(set(names) - {""}) == len(names), member)
        codes = file.indices(member, count, -1, len(names))
        if not file.has(f"{member}_numbers"):
            return Column(names, codes)
        numbers = file.array(f"{member}_numbers", "<f8", count)
        return Column(names, codes, np.where(file.indices(f"{member}_known", count, 0, 2), numbers, np.nan))

    columns = {
        column.name: replace(
            read_column(column.values, f"{folder}/grouping{index}"),
            origin=column.origin,
            is_date=column.dated,
        )
        for index, column in enumerate(saved.groupings)
    }
    dates = (column.numbers for column in columns.values() if column.is_date)
    require(all(days is not None and not (np.abs(days) > 1e6).any() for days in dates), "a date")
    classes = read_column(saved.classes, f"{folder}/classes")
    return Labels(
        _read_label_rule(saved.rule, saved_folder),
        saved.description,
        classes,
        columns,
        saved.notes,
        saved.class_column,
    )


def _read_preparation(
    file: Container,
    settings: Settings,
    alignment: AlignmentMethod | None,
    shape: tuple[int, ...],
    count: int,
    valid: Array | None,
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    channels = prod(shape[2:])
    require(settings.align == (alignment is not None), "alignment")
    if settings.normalize:
        fields["offset"] = file.array("samples/offset", "<f8", count, channels)
        fields["gain"] = file.array("samples/gain", "<f8", count)
        require(fields["gain"].min() > 0, "samples/gain")
    if alignment == "edges":
        fields["shifts"] = file.array("samples/moves", "<f8", count, 2)
        require(np.abs(fields["shifts"]).max() <= max(shape), "samples/moves")
        real, imaginary = file.array("samples/edges", "<f4", 2, *edge_shape(shape))
        fields["alignment"] = Alignment(alignment, real + 1j * imaginary)
    elif alignment == "whole_pixels":
        fields["shifts"] = file.array("samples/shifts", "<i4", count, 2).astype(int)
        template = file.array("samples/reference", "<f4", *shape[:2], channels)
        fields["alignment"] = Alignment(alignment, template)
    if (mask := build_analysis_mask(settings.region, valid, shape)) is not None:
        fields["mask"] = mask
    return fields


@dataclass(frozen=True)
class _ModelArrays:
    """The arrays in the file's `model` folder. A Model reads them to restore itself."""

    file: Container

    def has(self, name: str) -> bool:
        return self.file.has(f"model/{name}")

    def floats(self, name: str, *shape: int | range) -> Array:
        types = ("<f8", "<f4") if name in schema.BASIS_ARRAYS else "<f8"
        return self.file.array(f"model/{name}", types, *shape).astype(float, copy=False)


def _read_model(
    file: Container, saved: schema.SavedModel, settings: Settings, shape: tuple[int, ...], count: int
) -> Model:
    method = METHODS[settings.method]
    stored = _ModelArrays(file)
    spectra = []
    require(len(saved.spectra) == len(method.nouns), "spectra")
    for spectrum, noun, name in zip(
        saved.spectra, method.nouns, schema.EIGENVALUE_ARRAYS[-len(method.nouns) :], strict=True
    ):
        values = stored.floats(name, range(1, spectrum.possible + 1))
        require(values.min() > 0 and values.sum() <= spectrum.total_variance * 1.001, f"model/{name}")
        spectra.append(Spectrum(values, spectrum.total_variance, spectrum.possible, noun))
    shape = saved.shape or shape
    model = get_model_class(settings.method).restore(
        stored,
        method=method,
        shape=shape,
        mean=stored.floats("mean", prod(shape)),
        energy=stored.floats("energy", count),
        spectra=tuple(spectra),
        orders=tuple(spectrum.matrix_side for spectrum in saved.spectra),
    )
    k = model.choose_k(settings.threshold, settings.k)
    needed = model.choose_k(0, tuple(max(2, side) for side in k))
    require(model.has_enough_eigenvalues(settings.threshold, k) and model.has_computed(needed), "k")
    require(model.energy.min() >= 0 < model.energy.max(), "model/energy")
    return model


def _read_calibration(
    file: Container, saved: schema.SavedLimits, model: Model, count: int
) -> NoveltyCalibration:
    held_out = (
        file.array("limits/held", "<f8", range(1, count + 1), len(MEASURES))
        if file.has("limits/held")
        else np.empty((0, len(MEASURES)))
    )
    spread = (
        file.array("limits/spread", "<f8", len(model.mean))
        if file.has("limits/spread") and len(model.shape) > 1
        else None
    )
    require(spread is None or spread.min() > 1e-9, "limits/spread")
    fixed = None if saved.residual is None else (saved.residual, saved.t2, saved.edges, saved.contrast)
    patches = None
    width = len(model.mean) // 2
    if file.has("limits/patch_axes"):
        [usual_residual] = file.array("limits/patch_residual", "<f8", 1).tolist()
        require(usual_residual > 1e-9, "limits/patch_residual")
        axes = file.array("limits/patch_axes", "<f4", range(1, width + 1), width)
        patches = PatchBasis(file.array("limits/patch_mean", "<f4", width), axes, usual_residual)
    return NoveltyCalibration(saved.k, held_out, spread, fixed, patches)


def _read_tree(file: Container, settings: Settings, count: int) -> Tree | None:
    if settings.linkage == "none" or not file.has("tree/linkage"):
        return None
    linkage = file.array("tree/linkage", "<f8", range(count), 4)
    leaves = len(linkage) + 1
    leaf_of = file.indices("tree/leaves", count, 0, leaves).astype(np.intp)
    require(np.bincount(leaf_of, minlength=leaves).all(), "tree/leaves")
    # In a valid tree, every node except the root is merged exactly once, and only after it was created. The
    # size of each node is the sum of its children's sizes.
    children = linkage[:, :2]
    require(np.array_equal(np.sort(children, None), np.arange(2 * leaves - 2)), "tree/linkage")
    require((children < leaves + np.arange(leaves - 1)[:, None]).all(), "tree/linkage")
    sizes = np.r_[np.ones(leaves), linkage[:, 3]]
    require(np.array_equal(sizes[children.astype(int)].sum(axis=1), linkage[:, 3]), "tree/linkage")
    require((np.diff(linkage[:, 2], prepend=0) >= 0).all(), "tree/linkage")
    return Tree.from_linkage(linkage, leaf_of, settings.linkage, settings.distance)
