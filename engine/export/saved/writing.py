"""Write a saved analysis. Every name in the file is spelled out here, so that no refactoring changes it."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from engine.analysis.projection import Limits, calibrate
from engine.dataset import Array, Labels
from engine.display.view import View
from engine.errors import InputError
from engine.export.arrays import member, write_array
from engine.export.files import replacing
from engine.export.originals import spare_originals
from engine.export.saved.container import DEFLATED_TEXT, FORMAT, VERSION, stamp_in, stamp_of
from engine.export.saved.fingerprints import StandIns, thumbnails_of
from engine.export.saved.places import place_of
from engine.export.summary import skipped_of
from engine.identity.record import identities_of
from engine.methods.model import Model
from engine.methods.pca import Pca
from engine.methods.two_dimensional import TwoDimensional
from engine.progress import Progress, silent
from engine.result import Analysis
from engine.settings import LABEL_RULES, SAVED_MANIFEST, Rank, Settings
from engine.sources.examples import PREFIX
from engine.version import __version__

SPARE_COMPONENTS, SPARE_BYTES = 100, 24 << 20  # how far beyond k scores are saved

Arrays = dict[str, Array | None]


class Overtaken(InputError):
    """The file is no longer the one that was opened or last saved."""


def save(
    analysis: Analysis,
    view: View,
    path: Path,
    progress: Progress = silent,
    limits: Limits | None = None,
    stamp: int | None = None,
) -> int:
    """Returns the file's new stamp. Any thread may call. An earlier file stays whole until the new one is.

    `limits` spare calibrating again, if they were measured at this k. Given the `stamp` that the file had,
    it is replaced only if nothing else has written it since.
    """
    path = Path(path).resolve() if Path(path).is_symlink() else Path(path)

    def check() -> None:
        if stamp is not None and stamp_of(path) not in (None, stamp):
            raise Overtaken(f"{path} has been changed by another window or program. Save under another name.")

    check()
    spare_originals(analysis, [path])
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        arrays: Arrays = {}
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"EigenLens {__version__}",
            "settings": _settings(analysis.settings, path.parent),
            "source": _source(analysis, path.parent, arrays, progress),
            "labels": _labels(analysis.found_labels, "labels", path.parent, arrays),
            "model": _model(analysis, view, arrays, progress),
            "limits": _limits(analysis, limits, progress),
            "view": _view(view),
        }
        _samples_and_tree(analysis, arrays)
        text = json.dumps(manifest, allow_nan=False).encode()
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


def _rule(rule: str, home: Path) -> object:
    return rule if rule in LABEL_RULES else place_of(rule, home)


def _settings(settings: Settings, home: Path) -> dict[str, Any]:
    region = settings.region
    return {
        "size": settings.size,
        "color": settings.color,
        "fit": settings.fit,
        "background": settings.background,
        "labels": _rule(settings.labels, home),
        "class_edits": dict(settings.class_edits),
        "classes": settings.classes,
        "limit": settings.limit,
        "only": settings.only,
        "exclude": settings.exclude,
        "normalize": settings.normalize,
        "align": settings.align,
        "region": region
        and {"shape": region.shape, "box": [region.x, region.y, region.width, region.height]},
        "method": settings.method,
        "threshold": settings.threshold,
        "k": settings.k,
        "linkage": settings.linkage,
        "distance": settings.distance,
        "clusters": settings.clusters,
        "unplaced": [
            {"file": edit.file, "kind": edit.kind, "class": edit.name, "checksum": edit.checksum}
            for edit in settings.unplaced
        ],
    }


def _source(analysis: Analysis, home: Path, arrays: Arrays, progress: Progress) -> dict[str, Any]:
    dataset, source = analysis.dataset, analysis.settings.source
    known = identities_of(dataset, analysis.settings, progress)
    arrays["source/checksums"] = known.checksums
    arrays["source/sketches"] = None if dataset.is_table else known.likenesses
    if isinstance(dataset, StandIns):
        arrays["source/thumbnails"] = dataset.thumbnails
    else:
        arrays["source/thumbnails"] = thumbnails_of(dataset.pixels, analysis.rows, progress)
    return {
        "name": dataset.name,
        "place": source if source.startswith(PREFIX) else place_of(source, home),
        "shape": dataset.shape,
        "files": dataset.files,
        "columns": dataset.columns,
        "labels": dataset.labels and _labels(dataset.labels, "source/labels", home, arrays),
        "skipped": [{"file": file, "reason": reason} for file, reason in skipped_of(analysis)],
        "notes": dataset.notes,
        "sizes": dict(dataset.found.sizes),
        "depths": dict(dataset.found.depths),
        "colored": int(dataset.found.colored),
        "resized": int(dataset.found.resized),
        "unit": dataset.unit,
        "contrast": [analysis.contrast.low, analysis.contrast.high],
    }


def _labels(labels: Labels, folder: str, home: Path, arrays: Arrays) -> dict[str, Any]:
    arrays[f"{folder}/classes"] = labels.classes.codes.astype(np.int32)
    for index, grouping in enumerate(labels.extras.values()):
        arrays[f"{folder}/grouping{index}"] = grouping.codes.astype(np.int32)
    return {
        "rule": _rule(labels.rule, home),
        "description": labels.description,
        "classes": labels.classes.names,
        "groupings": [{"name": name, "values": grouping.names} for name, grouping in labels.extras.items()],
        "notes": labels.notes,
    }


def _model(analysis: Analysis, view: View, arrays: Arrays, progress: Progress) -> dict[str, Any]:
    model, rank = analysis.model, _saved_rank(analysis, view)
    if not model.has_made(rank):
        model = model.make(analysis.samples, rank, progress)
    arrays["model/mean"], arrays["model/energy"] = model.mean, model.energy
    arrays["model/scores"] = model.features(rank)
    arrays["model/eigenvalues"] = model.spectrum.eigenvalues
    if isinstance(model, Pca):
        arrays["model/components"] = (
            model.components if model.weights is None else model.components[: rank[0]]
        )
        arrays["model/sample_weights"] = model.weights
    else:
        assert isinstance(model, TwoDimensional)
        arrays["model/components"], arrays["model/row_components"] = model.width_axes, model.height_axes
        arrays["model/row_eigenvalues"] = None if model.height_axes is None else model.spectra[0].eigenvalues
    return {"spectra": _spectra(model)}


def _saved_rank(analysis: Analysis, view: View) -> Rank:
    model = analysis.model
    if analysis.stand_in:
        return model.made
    shown = max(view.x, view.y, view.component, 1) + 1 if isinstance(model, Pca) else 2
    spare = model.affordable(len(analysis), SPARE_BYTES)
    return model.rank(
        0,
        tuple(max(k, shown, min(more, SPARE_COMPONENTS)) for k, more in zip(analysis.k, spare, strict=True)),
    )


def _spectra(model: Model) -> list[dict[str, float]]:
    return [
        {"total_variance": float(spectrum.total), "possible": int(spectrum.most), "matrix_side": int(order)}
        for spectrum, order in zip(model.spectra, model.orders, strict=True)
    ]


def _limits(analysis: Analysis, limits: Limits | None, progress: Progress) -> dict[str, Any]:
    if isinstance(analysis.dataset, StandIns):
        limits = analysis.dataset.limits
    elif limits is None or limits.k != analysis.k:
        limits = calibrate(analysis, progress)
    return {
        "k": limits.k,
        "residual": limits.residual,
        "t2": limits.t2,
        "edges": limits.edges,
        "contrast": limits.contrast,
    }


def _samples_and_tree(analysis: Analysis, arrays: Arrays) -> None:
    samples = analysis.samples
    arrays["samples/rows"] = analysis.rows.astype(np.int32)
    arrays["samples/offset"], arrays["samples/gain"] = samples.offset, samples.gain
    if samples.shifts is not None and samples.reference is not None:
        arrays["samples/shifts"] = samples.shifts.astype(np.int32)
        arrays["samples/reference"] = samples.reference.astype(np.float32)
    if analysis.clustering:
        arrays["tree/linkage"] = analysis.clustering.tree.linkage
        arrays["tree/leaves"] = analysis.clustering.tree.leaf_of.astype(np.int32)


def _view(view: View) -> dict[str, Any]:
    def plain(ends: tuple[float, float] | None) -> list[float] | None:
        return None if ends is None else [float(end) for end in ends]

    across, up = view.scatter_range or (None, None)
    return {
        "scatter_axes": [int(view.x), int(view.y)],
        "scatter_x_range": plain(across),
        "scatter_y_range": plain(up),
        "scatter_thumbnails": view.thumbnails,
        "color_by": view.color_by,
        "tree_range": plain(view.tree_range),
        "grid_class": view.grid_class,
        "grid_sort": view.grid_sort,
        "color_map": view.color_map,
        "component": int(view.component),
        "scree_log": view.scree_log,
        "scree_range": plain(view.scree_range),
        "table_columns": [int(column) for column in view.columns],
        "selected": [int(sample) for sample in view.selected],
        "current": int(view.current),
    }
