"""Write a saved analysis.

The file's keys and array names are written explicitly in this module. Renaming something in the code
therefore cannot change the file format.
"""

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

# Components beyond k are saved too, within these limits, so that k can be raised without the originals.
MAX_SPARE_COMPONENTS = 100
MAX_SPARE_SCORE_BYTES = 24 << 20
TABLE_CONTRAST_ROWS = 200
# If all the eigenimages together have more values than this, they are saved as float32. The rounding changes
# a score by about 1e-8 times the range of the pixel values.
MAX_FLOAT64_BASIS_VALUES = 2_000_000

Arrays = dict[str, Array | None]


class SaveConflictError(InputError):
    """The file has been changed by someone else since it was opened or last saved."""


def save(
    analysis: Analysis, view: View, path: Path, progress: Progress = silent, stamp: int | None = None
) -> int:
    """Save the analysis, and return the file's new stamp (a checksum). Any thread may call this.

    An existing file stays intact until the new one is complete. If `stamp` is given, the file is replaced
    only if it still has that stamp, which means that nothing else has written it.
    """
    path = Path(path).resolve() if Path(path).is_symlink() else Path(path)

    def check_stamp() -> None:
        if stamp is not None and read_stamp(path) not in (None, stamp):
            raise SaveConflictError(
                f"{path} has been changed by another window or program. Save under another name."
            )

    check_stamp()
    refuse_to_overwrite_source(analysis, [path])
    with open_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        arrays = _collect_sample_and_tree_arrays(analysis)
        saved_folder = path.parent
        settings = analysis.settings.as_json(stored=True)
        del settings["source"]
        manifest = schema.Manifest(
            "EigenLens analysis",
            FORMAT_VERSION,
            f"EigenLens {__version__}",
            settings | {"labels": _store_label_rule(analysis.settings.labels, saved_folder)},
            _store_source(analysis, saved_folder, arrays, progress),
            _store_labels(analysis, analysis.source_labels, "labels", saved_folder, arrays),
            _store_model(analysis, view, arrays, progress),
            _store_calibration(get_calibration(analysis, progress), arrays),
            write_view(view),
            analysis.images.alignment.method if analysis.images.alignment else None,
        )
        # `enc_hook` converts NumPy's arrays and scalars to Python's types.
        json_data = msgspec.to_builtins(manifest, enc_hook=lambda value: value.tolist())
        text = json.dumps(json_data, indent=1, allow_nan=False).encode()
        # The manifest is the first member, so that the file can be recognised by its first bytes.
        archive.writestr(make_zip_member(SAVED_MANIFEST, len(text) <= MAX_DEFLATED_MANIFEST_BYTES), text)
        for name, array in arrays.items():
            if array is not None:
                write_array(archive, name, array, "Saving", progress, _should_deflate(array))
        check_stamp()
        return compute_stamp(archive)


def _should_deflate(array: Array) -> bool:
    """Tell whether an array should be compressed.

    Floats are not compressed, because they hardly shrink. Large sparse or blank images, and images with more
    than 16 bits, are not compressed either. They could shrink so much that the file would be mistaken for a
    ZIP bomb when it is opened.
    """
    if array.dtype.kind == "f" or array.ndim <= 2:
        return array.dtype.kind != "f" and array.ndim == 1
    probe = array[:: max(1, len(array) // 500)]
    return array.itemsize <= 2 and (array.nbytes < 64 << 20 or 20 * int(np.count_nonzero(probe)) > probe.size)


def _store_label_rule(rule: str, saved_folder: Path) -> str | schema.SavedPath:
    return rule if rule in LABEL_RULES else make_saved_path(rule, saved_folder)


def _store_source(
    analysis: Analysis, saved_folder: Path, arrays: Arrays, progress: Progress
) -> schema.SavedSource:
    dataset = analysis.dataset
    source = analysis.settings.source
    stats = dataset.stats
    identities = compute_identities(dataset, analysis.settings, progress)
    arrays["source/checksums"] = identities.checksums
    arrays["source/sketches"] = None if dataset.is_table else identities.signatures
    arrays["source/thumbnails"] = (
        dataset.saved_thumbnails.thumbnails
        if dataset.saved_thumbnails
        else make_saved_thumbnails(dataset.pixels, analysis.rows, progress)
    )
    why_left_out = exclusion_reasons(analysis)
    arrays["source/reasons"] = why_left_out.codes
    # A table's contrast is its lowest and highest value. It is measured on analysed rows only, so that it
    # does not reveal a left-out value.
    contrast = (
        Contrast.from_pixels(dataset.pixels[analysis.rows[:TABLE_CONTRAST_ROWS]])
        if dataset.is_table
        else analysis.contrast
    )
    return schema.SavedSource(
        name=dataset.name,
        place=source if source.startswith(EXAMPLE_PREFIX) else make_saved_path(source, saved_folder),
        shape=dataset.shape,
        files=dataset.files,
        columns=dataset.feature_names,
        skipped=[schema.SkippedFile(*item) for item in list_skipped(analysis)],
        notes=dataset.notes,
        sizes=dict(stats.sizes),
        depths=dict(stats.depths),
        colored=stats.color_count,
        resized=stats.resized_count,
        contrast=(contrast.low, contrast.high),
        labels=_store_labels(analysis, dataset.labels, "source/labels", saved_folder, arrays)
        if dataset.labels
        else None,
        unit=dataset.unit,
        bands=dataset.bands,
        axes=schema.SavedAxes(*astuple(dataset.axes)) if dataset.axes else None,
        reader=identities.read_parameters.reader if identities.read_parameters else READER_VERSION,
        reasons=why_left_out.names,
    )


def _store_labels(
    analysis: Analysis, labels: Labels, folder: str, saved_folder: Path, arrays: Arrays
) -> schema.SavedLabels:
    labels = without_private_values(labels, analysis.rows, analysis.settings)
    arrays[f"{folder}/classes"] = labels.classes.codes.astype(np.int32)
    for index, column in enumerate(labels.columns.values()):
        arrays[f"{folder}/grouping{index}"] = column.codes.astype(np.int32)
        if column.numbers is not None:
            known = np.abs(column.numbers) < schema.MAX_MAGNITUDE
            arrays[f"{folder}/grouping{index}_numbers"] = np.where(known, column.numbers, 0.0)
            arrays[f"{folder}/grouping{index}_known"] = known.astype(np.int32)
    saved_columns = [
        schema.SavedColumn(name, column.names, column.origin, column.is_date)
        for name, column in labels.columns.items()
    ]
    rule = _store_label_rule(labels.rule, saved_folder)
    return schema.SavedLabels(
        rule, labels.description, labels.classes.names, saved_columns, labels.notes, labels.class_column
    )


def _store_model(analysis: Analysis, view: View, arrays: Arrays, progress: Progress) -> schema.SavedModel:
    model, rank = analysis.model, analysis.model.n_computed
    if analysis.has_originals:
        shown = 2 if model.method.has_matrix_scores else max(view.x, view.y, view.component, 1) + 1
        spare = (
            min(affordable, MAX_SPARE_COMPONENTS)
            for affordable in model.max_k_within_budget(len(analysis), MAX_SPARE_SCORE_BYTES)
        )
        rank = model.choose_k(
            0, tuple(max(k, shown, affordable) for k, affordable in zip(analysis.k, spare, strict=True))
        )
        model = (
            model if model.has_computed(rank) else model.compute_components(analysis.inputs, rank, progress)
        )
    model_arrays = {"mean": model.mean, "energy": model.energy, **model.arrays_to_save(rank)}
    for name in schema.BASIS_ARRAYS if analysis.components_are_images else ():
        if (basis := model_arrays.get(name)) is not None and basis.size > MAX_FLOAT64_BASIS_VALUES:
            model_arrays[name] = basis.astype(np.float32)
    model_arrays |= zip(
        schema.EIGENVALUE_ARRAYS[::-1],
        (spectrum.eigenvalues for spectrum in model.spectra[::-1]),
        strict=False,
    )
    arrays |= {f"model/{name}": array for name, array in model_arrays.items()}
    sides = zip(model.spectra, model.orders, strict=True)
    return schema.SavedModel(
        [schema.SavedSpectrum(spectrum.total, spectrum.max_components, side) for spectrum, side in sides],
        model.shape,
    )


def _store_calibration(calibration: NoveltyCalibration, arrays: Arrays) -> schema.SavedLimits:
    arrays["limits/held"], arrays["limits/spread"] = (
        calibration.held_out if len(calibration.held_out) else None,
        calibration.spread,
    )
    if patches := calibration.patches:
        arrays["limits/patch_mean"], arrays["limits/patch_axes"] = patches.mean, patches.axes
        arrays["limits/patch_residual"] = np.array([patches.typical_residual])
    return schema.SavedLimits(calibration.k, *calibration.fixed_limits or ())


def _collect_sample_and_tree_arrays(analysis: Analysis) -> Arrays:
    images = analysis.images
    arrays: Arrays = {"samples/rows": analysis.rows.astype(np.int32)}
    arrays["samples/offset"], arrays["samples/gain"] = images.offset, images.gain
    if (valid := analysis.origin(np.arange(len(analysis))).valid_mask) is not None:
        arrays["samples/valid"] = valid.astype(np.int32).ravel()
    if images.shifts is not None and images.alignment:
        template = images.alignment.template
        if images.alignment.method == "edges":
            arrays["samples/moves"] = images.shifts
            arrays["samples/edges"] = np.stack([template.real, template.imag])
        else:
            arrays["samples/shifts"] = images.shifts.astype(np.int32)
            arrays["samples/reference"] = template.astype(np.float32)
    arrays |= feature_arrays(analysis)
    if analysis.clustering:
        arrays["tree/linkage"] = analysis.clustering.tree.linkage
        arrays["tree/leaves"] = analysis.clustering.tree.sample_leaves.astype(np.int32)
    return arrays
