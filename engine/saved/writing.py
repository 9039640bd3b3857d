"""Write a saved analysis. Every name in the file is spelled out here, so that no refactoring changes it."""

import json
import zipfile
from dataclasses import astuple
from pathlib import Path

import msgspec
import numpy as np

from engine.analysis.data.sample_table import reasons
from engine.analysis.new_samples.calibration import limits_of
from engine.analysis.options import View
from engine.core.archives import member, write_array
from engine.core.dataset import Array, Labels
from engine.core.files import replacing
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.export.protect_source import spare_originals
from engine.export.summary import skipped_of
from engine.figures.color_maps import Contrast
from engine.pipeline.result import Analysis, Limits
from engine.saved import schema
from engine.saved.container import DEFLATED_TEXT, VERSION, stamp_in, stamp_of
from engine.saved.features import feature_arrays
from engine.saved.places import place_of
from engine.saved.privacy import without_private_values
from engine.saved.thumbnails import thumbnails_of
from engine.saved.view import write_view
from engine.settings import LABEL_RULES, READER_VERSION, SAVED_MANIFEST
from engine.sources.examples import PREFIX
from engine.sources.identity.checksums import identities_of
from engine.version import __version__

SPARE_COMPONENTS, SPARE_BYTES = 100, 24 << 20  # how far beyond k scores are saved
TABLE_CONTRAST_ROWS = 200
MOST_DOUBLES = 2_000_000
"""Larger eigenimages are float32, which moves a score by about 1e-8 of the pixels' range."""

Arrays = dict[str, Array | None]


class Overtaken(InputError):
    """The file is no longer the one that was opened or last saved."""


def save(
    analysis: Analysis, view: View, path: Path, progress: Progress = silent, stamp: int | None = None
) -> int:
    """Returns the file's new stamp. Any thread may call. An earlier file stays whole until the new one is.

    Given the `stamp` that the file had, it is replaced only if nothing else has written it since.
    """
    path = Path(path).resolve() if Path(path).is_symlink() else Path(path)

    def check() -> None:
        if stamp is not None and stamp_of(path) not in (None, stamp):
            raise Overtaken(f"{path} has been changed by another window or program. Save under another name.")

    check()
    spare_originals(analysis, [path])
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        arrays = _samples_and_tree(analysis)
        home = path.parent
        settings = analysis.settings.as_json(stored=True)
        del settings["source"]
        manifest = schema.Manifest(
            "EigenLens analysis",
            VERSION,
            f"EigenLens {__version__}",
            settings | {"labels": _rule(analysis.settings.labels, home)},
            _source(analysis, home, arrays, progress),
            _labels(analysis, analysis.found_labels, "labels", home, arrays),
            _model(analysis, view, arrays, progress),
            _limits(limits_of(analysis, progress), arrays),
            write_view(view),
            analysis.pictures.alignment.method if analysis.pictures.alignment else None,
        )
        plain = msgspec.to_builtins(manifest, enc_hook=lambda value: value.tolist())  # NumPy's own types
        text = json.dumps(plain, indent=1, allow_nan=False).encode()
        # First, so that the file can be told by its opening bytes.
        archive.writestr(member(SAVED_MANIFEST, len(text) <= DEFLATED_TEXT), text)
        for name, array in arrays.items():
            if array is not None:
                write_array(archive, name, array, "Saving", progress, _deflates(array))
        check()
        return stamp_in(archive)


def _deflates(array: Array) -> bool:
    """Floats hardly shrink. What is sparse, deep or blank could shrink until it looks like a ZIP bomb."""
    if array.dtype.kind == "f" or array.ndim <= 2:
        return array.dtype.kind != "f" and array.ndim == 1
    some = array[:: max(1, len(array) // 500)]
    return array.itemsize <= 2 and (array.nbytes < 64 << 20 or 20 * int(np.count_nonzero(some)) > some.size)


def _rule(rule: str, home: Path) -> str | schema.Place:
    return rule if rule in LABEL_RULES else place_of(rule, home)


def _source(analysis: Analysis, home: Path, arrays: Arrays, progress: Progress) -> schema.Source:
    dataset, source, found = analysis.dataset, analysis.settings.source, analysis.dataset.found
    known = identities_of(dataset, analysis.settings, progress)
    arrays["source/checksums"] = known.checksums
    arrays["source/sketches"] = None if dataset.is_table else known.likenesses
    arrays["source/thumbnails"] = (
        dataset.stand_ins.thumbnails
        if dataset.stand_ins
        else thumbnails_of(dataset.pixels, analysis.rows, progress)
    )
    why_left_out = reasons(analysis)
    arrays["source/reasons"] = why_left_out.codes
    # A table's contrast is its lowest and highest value, which must not be those of a left-out row.
    contrast = (
        Contrast.fitted(dataset.pixels[analysis.rows[:TABLE_CONTRAST_ROWS]])
        if dataset.is_table
        else analysis.contrast
    )
    return schema.Source(
        name=dataset.name,
        place=source if source.startswith(PREFIX) else place_of(source, home),
        shape=dataset.shape,
        files=dataset.files,
        columns=dataset.columns,
        skipped=[schema.SkippedFile(*one) for one in skipped_of(analysis)],
        notes=dataset.notes,
        sizes=dict(found.sizes),
        depths=dict(found.depths),
        colored=found.colored,
        resized=found.resized,
        contrast=(contrast.low, contrast.high),
        labels=_labels(analysis, dataset.labels, "source/labels", home, arrays) if dataset.labels else None,
        unit=dataset.unit,
        bands=dataset.bands,
        axes=schema.SavedAxes(*astuple(dataset.axes)) if dataset.axes else None,
        reader=known.form.reader if known.form else READER_VERSION,
        reasons=why_left_out.names,
    )


def _labels(
    analysis: Analysis, labels: Labels, folder: str, home: Path, arrays: Arrays
) -> schema.SavedLabels:
    labels = without_private_values(labels, analysis.rows, analysis.settings)
    arrays[f"{folder}/classes"] = labels.classes.codes.astype(np.int32)
    for index, grouping in enumerate(labels.extras.values()):
        arrays[f"{folder}/grouping{index}"] = grouping.codes.astype(np.int32)
        if grouping.numbers is not None:
            known = np.abs(grouping.numbers) < schema.LARGEST
            arrays[f"{folder}/grouping{index}_numbers"] = np.where(known, grouping.numbers, 0.0)
            arrays[f"{folder}/grouping{index}_known"] = known.astype(np.int32)
    groupings = [
        schema.NamedValues(name, one.names, one.origin, one.dated) for name, one in labels.extras.items()
    ]
    rule = _rule(labels.rule, home)
    return schema.SavedLabels(
        rule, labels.description, labels.classes.names, groupings, labels.notes, labels.class_column
    )


def _model(analysis: Analysis, view: View, arrays: Arrays, progress: Progress) -> schema.SavedModel:
    model, rank = analysis.model, analysis.model.made
    if analysis.has_originals:
        shown = 2 if model.method.matrices else max(view.x, view.y, view.component, 1) + 1
        spare = (min(more, SPARE_COMPONENTS) for more in model.affordable(len(analysis), SPARE_BYTES))
        rank = model.rank(0, tuple(max(k, shown, more) for k, more in zip(analysis.k, spare, strict=True)))
        model = model if model.has_made(rank) else model.make(analysis.samples, rank, progress)
    own = {"mean": model.mean, "energy": model.energy, **model.arrays(rank)}
    for name in schema.BASES if analysis.pictorial else ():
        if (basis := own.get(name)) is not None and basis.size > MOST_DOUBLES:
            own[name] = basis.astype(np.float32)
    own |= zip(schema.EIGENVALUES[::-1], (one.eigenvalues for one in model.spectra[::-1]), strict=False)
    arrays |= {f"model/{name}": array for name, array in own.items()}
    sides = zip(model.spectra, model.orders, strict=True)
    return schema.SavedModel(
        [schema.SavedSpectrum(one.total, one.most, side) for one, side in sides], model.shape
    )


def _limits(limits: Limits, arrays: Arrays) -> schema.SavedLimits:
    arrays["limits/held"], arrays["limits/spread"] = limits.held if len(limits.held) else None, limits.spread
    if patches := limits.patches:
        arrays["limits/patch_mean"], arrays["limits/patch_axes"] = patches.mean, patches.axes
        arrays["limits/patch_residual"] = np.array([patches.usual])
    return schema.SavedLimits(limits.k, *limits.fixed or ())


def _samples_and_tree(analysis: Analysis) -> Arrays:
    pictures = analysis.pictures
    arrays: Arrays = {"samples/rows": analysis.rows.astype(np.int32)}
    arrays["samples/offset"], arrays["samples/gain"] = pictures.offset, pictures.gain
    if (valid := analysis.origin(np.arange(len(analysis))).valid) is not None:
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
        arrays["tree/leaves"] = analysis.clustering.tree.leaf_of.astype(np.int32)
    return arrays
