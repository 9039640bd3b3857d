"""Write a saved analysis. Every name in the file is spelled out here, so that no refactoring changes it."""

import json
import zipfile
from dataclasses import astuple
from pathlib import Path

import msgspec
import numpy as np

from engine.analysis.data.sample_table import exclusion_reasons
from engine.analysis.new_samples.calibration import get_calibration
from engine.analysis.options import View
from engine.core.archives import make_zip_member, write_array
from engine.core.dataset import Array, Labels
from engine.core.files import open_atomically
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.export.protect_source import refuse_to_overwrite_source
from engine.export.summary import list_skipped
from engine.figures.color_maps import Contrast
from engine.pipeline.result import Analysis, NoveltyCalibration
from engine.saved import schema
from engine.saved.container import FORMAT_VERSION, MAX_DEFLATED_MANIFEST_BYTES, compute_stamp, read_stamp
from engine.saved.features import feature_arrays
from engine.saved.privacy import without_private_values
from engine.saved.source_paths import make_saved_path
from engine.saved.thumbnails import make_saved_thumbnails
from engine.saved.view import write_view
from engine.settings import LABEL_RULES, READER_VERSION, SAVED_MANIFEST
from engine.sources.examples import EXAMPLE_PREFIX
from engine.sources.identity.checksums import compute_identities
from engine.version import __version__

MAX_SPARE_COMPONENTS, MAX_SPARE_SCORE_BYTES = 100, 24 << 20  # how far beyond k scores are saved
TABLE_CONTRAST_ROWS = 200
MAX_FLOAT64_BASIS_VALUES = 2_000_000
"""Larger eigenimages are float32, which moves a score by about 1e-8 of the pixels' range."""

Arrays = dict[str, Array | None]


class SaveConflictError(InputError):
    """The file is no longer the one that was opened or last saved."""


def save(
    analysis: Analysis, view: View, path: Path, progress: Progress = silent, stamp: int | None = None
) -> int:
    """Returns the file's new stamp. Any thread may call. An earlier file stays whole until the new one is.

    Given the `stamp` that the file had, it is replaced only if nothing else has written it since.
    """
    path = Path(path).resolve() if Path(path).is_symlink() else Path(path)

    def check() -> None:
        if stamp is not None and read_stamp(path) not in (None, stamp):
            raise SaveConflictError(
                f"{path} has been changed by another window or program. Save under another name."
            )

    check()
    refuse_to_overwrite_source(analysis, [path])
    with open_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        arrays = _collect_sample_and_tree_arrays(analysis)
        home = path.parent
        settings = analysis.settings.as_json(stored=True)
        del settings["source"]
        manifest = schema.Manifest(
            "EigenLens analysis",
            FORMAT_VERSION,
            f"EigenLens {__version__}",
            settings | {"labels": _store_label_rule(analysis.settings.labels, home)},
            _store_source(analysis, home, arrays, progress),
            _store_labels(analysis, analysis.source_labels, "labels", home, arrays),
            _store_model(analysis, view, arrays, progress),
            _store_calibration(get_calibration(analysis, progress), arrays),
            write_view(view),
            analysis.images.alignment.method if analysis.images.alignment else None,
        )
        plain = msgspec.to_builtins(manifest, enc_hook=lambda value: value.tolist())  # NumPy's own types
        text = json.dumps(plain, indent=1, allow_nan=False).encode()
        # First, so that the file can be told by its opening bytes.
        archive.writestr(make_zip_member(SAVED_MANIFEST, len(text) <= MAX_DEFLATED_MANIFEST_BYTES), text)
        for name, array in arrays.items():
            if array is not None:
                write_array(archive, name, array, "Saving", progress, _should_deflate(array))
        check()
        return compute_stamp(archive)


def _should_deflate(array: Array) -> bool:
    """Floats hardly shrink. What is sparse, deep or blank could shrink until it looks like a ZIP bomb."""
    if array.dtype.kind == "f" or array.ndim <= 2:
        return array.dtype.kind != "f" and array.ndim == 1
    some = array[:: max(1, len(array) // 500)]
    return array.itemsize <= 2 and (array.nbytes < 64 << 20 or 20 * int(np.count_nonzero(some)) > some.size)


def _store_label_rule(rule: str, home: Path) -> str | schema.SavedPath:
    return rule if rule in LABEL_RULES else make_saved_path(rule, home)


def _store_source(analysis: Analysis, home: Path, arrays: Arrays, progress: Progress) -> schema.SavedSource:
    dataset, source, found = analysis.dataset, analysis.settings.source, analysis.dataset.stats
    known = compute_identities(dataset, analysis.settings, progress)
    arrays["source/checksums"] = known.checksums
    arrays["source/sketches"] = None if dataset.is_table else known.signatures
    arrays["source/thumbnails"] = (
        dataset.saved_thumbnails.thumbnails
        if dataset.saved_thumbnails
        else make_saved_thumbnails(dataset.pixels, analysis.rows, progress)
    )
    why_left_out = exclusion_reasons(analysis)
    arrays["source/reasons"] = why_left_out.codes
    # A table's contrast is its lowest and highest value, which must not be those of a left-out row.
    contrast = (
        Contrast.from_pixels(dataset.pixels[analysis.rows[:TABLE_CONTRAST_ROWS]])
        if dataset.is_table
        else analysis.contrast
    )
    return schema.SavedSource(
        name=dataset.name,
        place=source if source.startswith(EXAMPLE_PREFIX) else make_saved_path(source, home),
        shape=dataset.shape,
        files=dataset.files,
        columns=dataset.feature_names,
        skipped=[schema.SkippedFile(*one) for one in list_skipped(analysis)],
        notes=dataset.notes,
        sizes=dict(found.sizes),
        depths=dict(found.depths),
        colored=found.color_count,
        resized=found.resized_count,
        contrast=(contrast.low, contrast.high),
        labels=_store_labels(analysis, dataset.labels, "source/labels", home, arrays)
        if dataset.labels
        else None,
        unit=dataset.unit,
        bands=dataset.bands,
        axes=schema.SavedAxes(*astuple(dataset.axes)) if dataset.axes else None,
        reader=known.read_parameters.reader if known.read_parameters else READER_VERSION,
        reasons=why_left_out.names,
    )


def _store_labels(
    analysis: Analysis, labels: Labels, folder: str, home: Path, arrays: Arrays
) -> schema.SavedLabels:
    labels = without_private_values(labels, analysis.rows, analysis.settings)
    arrays[f"{folder}/classes"] = labels.classes.codes.astype(np.int32)
    for index, grouping in enumerate(labels.columns.values()):
        arrays[f"{folder}/grouping{index}"] = grouping.codes.astype(np.int32)
        if grouping.numbers is not None:
            known = np.abs(grouping.numbers) < schema.MAX_MAGNITUDE
            arrays[f"{folder}/grouping{index}_numbers"] = np.where(known, grouping.numbers, 0.0)
            arrays[f"{folder}/grouping{index}_known"] = known.astype(np.int32)
    groupings = [
        schema.SavedColumn(name, one.names, one.origin, one.is_date) for name, one in labels.columns.items()
    ]
    rule = _store_label_rule(labels.rule, home)
    return schema.SavedLabels(
        rule, labels.description, labels.classes.names, groupings, labels.notes, labels.class_column
    )


def _store_model(analysis: Analysis, view: View, arrays: Arrays, progress: Progress) -> schema.SavedModel:
    model, rank = analysis.model, analysis.model.n_computed
    if analysis.has_originals:
        shown = 2 if model.method.has_matrix_scores else max(view.x, view.y, view.component, 1) + 1
        spare = (
            min(more, MAX_SPARE_COMPONENTS)
            for more in model.max_k_within_budget(len(analysis), MAX_SPARE_SCORE_BYTES)
        )
        rank = model.choose_k(
            0, tuple(max(k, shown, more) for k, more in zip(analysis.k, spare, strict=True))
        )
        model = (
            model if model.has_computed(rank) else model.compute_components(analysis.inputs, rank, progress)
        )
    own = {"mean": model.mean, "energy": model.energy, **model.arrays_to_save(rank)}
    for name in schema.BASIS_ARRAYS if analysis.components_are_images else ():
        if (basis := own.get(name)) is not None and basis.size > MAX_FLOAT64_BASIS_VALUES:
            own[name] = basis.astype(np.float32)
    own |= zip(schema.EIGENVALUE_ARRAYS[::-1], (one.eigenvalues for one in model.spectra[::-1]), strict=False)
    arrays |= {f"model/{name}": array for name, array in own.items()}
    sides = zip(model.spectra, model.orders, strict=True)
    return schema.SavedModel(
        [schema.SavedSpectrum(one.total, one.max_components, side) for one, side in sides], model.shape
    )


def _store_calibration(limits: NoveltyCalibration, arrays: Arrays) -> schema.SavedLimits:
    arrays["limits/held"], arrays["limits/spread"] = (
        limits.held_out if len(limits.held_out) else None,
        limits.spread,
    )
    if patches := limits.patches:
        arrays["limits/patch_mean"], arrays["limits/patch_axes"] = patches.mean, patches.axes
        arrays["limits/patch_residual"] = np.array([patches.typical_residual])
    return schema.SavedLimits(limits.k, *limits.fixed_limits or ())


def _collect_sample_and_tree_arrays(analysis: Analysis) -> Arrays:
    pictures = analysis.images
    arrays: Arrays = {"samples/rows": analysis.rows.astype(np.int32)}
    arrays["samples/offset"], arrays["samples/gain"] = pictures.offset, pictures.gain
    if (valid := analysis.origin(np.arange(len(analysis))).valid_mask) is not None:
        arrays["samples/valid"] = valid.astype(np.int32).ravel()
    if pictures.shifts is not None and pictures.alignment:
        template = pictures.alignment.template
        if pictures.alignment.method == "edges":
            arrays["samples/moves"] = pictures.shifts
            arrays["samples/edges"] = np.stack([template.real, template.imag])
        else:
            arrays["samples/shifts"] = pictures.shifts.astype(np.int32)
            arrays["samples/reference"] = template.astype(np.float32)
    arrays |= feature_arrays(analysis)
    if analysis.clustering:
        arrays["tree/linkage"] = analysis.clustering.tree.linkage
        arrays["tree/leaves"] = analysis.clustering.tree.sample_leaves.astype(np.int32)
    return arrays
