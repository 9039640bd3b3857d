"""Read and check all that a saved analysis holds. Its source is not looked at here."""

from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np

from engine.analysis.projection import Limits
from engine.analysis.tree import Tree
from engine.dataset import Array, Found, Grouping, Labels, Skipped, unit_of
from engine.display.pictures import Contrast
from engine.display.view import Range, View
from engine.errors import InputError
from engine.export.saved.container import Container, Damaged, Record, opened, require
from engine.export.saved.fingerprints import StandIns
from engine.export.saved.places import candidates
from engine.export.saved.reading_model import read_model, read_tree
from engine.identity.record import CELLS, Form, Identities, likenesses_of
from engine.methods.model import Model
from engine.prepare import region_mask
from engine.progress import Progress, silent
from engine.settings import EDIT_KINDS, LABEL_RULES, Edit, Region, Settings
from engine.sources.examples import PREFIX
from engine.sources.limits import MAX_SAMPLES, MAX_WORKING_PIXELS


@dataclass(frozen=True, eq=False)
class Contents:
    settings: Settings  # its source is the likeliest of `places`
    places: list[str]
    dataset: StandIns  # with the thumbnails for pixels, not yet enlarged
    labels: Labels
    contrast: Contrast
    rows: Array
    preparation: dict[str, Array]  # fields of Samples
    model: Model
    tree: Tree | None
    view: View
    known: Identities
    stamp: int


def read_contents(path: Path, progress: Progress) -> Contents:
    with opened(path, progress) as file:
        home, source = path.parent, file.manifest.record("source")
        shape = source.many("shape", int, (1, 2, 3))
        require(0 < prod(shape[:2]) <= MAX_WORKING_PIXELS and shape[2:] in ((), (3,)), "shape")
        places = _places(source, home)
        settings = _settings(file.manifest.record("settings"), places[0], home, shape)
        dataset = _dataset(file, source, shape, home)
        known = _identities(file, dataset, shape, settings)
        count = len(dataset.files)
        rows = file.indices("samples/rows", range(2, count + 1), 0, count).astype(np.intp)
        require((np.diff(rows) > 0).all(), "samples/rows")
        low, high = source.many("contrast", float, (2,))
        require(low < high, "contrast")
        model = read_model(file, settings, shape, len(rows))
        require(len(dataset.limits.k) == len(model.spectra) and all(dataset.limits.k), "limits")
        return Contents(
            settings,
            places,
            replace(dataset, identities=known),
            _labels(file, file.manifest.record("labels"), "labels", count, home),
            Contrast(low, high),
            rows,
            _preparation(file, settings, shape, len(rows)),
            model,
            read_tree(file, settings, len(rows)),
            _view(file.manifest.record("view"), len(rows), model),
            known,
            file.stamp,
        )


def _places(source: Record, home: Path) -> list[str]:
    if source.is_text("place"):
        require(source.one("place", str).startswith(PREFIX), "place")
        return [source.one("place", str)]
    return [str(path) for path in candidates(source.record("place"), home)]


def _rule(record: Record, key: str, home: Path) -> str:
    if record.is_text(key):
        require(record.one(key, str) in LABEL_RULES, key)
        return record.one(key, str)
    paths = candidates(record.record(key), home)
    return str(next((path for path in paths if path.is_file()), paths[0]))


def _settings(record: Record, source: str, home: Path, shape: tuple[int, ...]) -> Settings:
    region = None
    if record.has("region"):
        kind, box = record.record("region").one("shape", str), record.record("region").many("box", int, (4,))
        require(kind in ("rect", "ellipse") and all(box[2:]), "region")
        region = Region(kind, *box)
    settings = Settings(
        source=source,
        size=record.one("size", str),
        color=record.one("color", str),
        fit=record.one("fit", str),
        background=record.one("background", str),
        labels=_rule(record, "labels", home),
        class_edits=tuple(record.mapping("class_edits", str).items()),
        classes=record.many("classes", str),
        limit=record.optional("limit", int),
        only=record.many("only", str),
        exclude=record.many("exclude", str),
        normalize=record.one("normalize", bool),
        align=record.one("align", bool),
        region=region,
        method=record.one("method", str),
        threshold=record.one("threshold", float),
        k=record.many("k", int, (1, 2)) if record.has("k") else None,
        linkage=record.one("linkage", str),
        distance=record.one("distance", str),
        clusters=record.optional("clusters", int),
        unplaced=tuple(map(_edit, record.records("unplaced"))) if record.has("unplaced") else (),
    )
    needs_images = settings.normalize or settings.align or region or settings.method != "pca"
    require(len(shape) > 1 or not needs_images, "shape")
    try:
        settings.check()
        require(region is None or region_mask(region, shape).any(), "region")
    except InputError as error:
        raise Damaged("its settings are not valid") from error
    return settings


def _edit(record: Record) -> Edit:
    require(record.one("kind", str) in EDIT_KINDS, "unplaced")
    file, kind, name = (record.one(key, str) for key in ("file", "kind", "class"))
    return Edit(file, kind, name, record.optional("checksum", int))


def _identities(file: Container, dataset: StandIns, shape: tuple[int, ...], settings: Settings) -> Identities:
    count = len(dataset.files)
    if len(shape) > 1 and file.has("source/sketches"):
        likenesses = file.array("source/sketches", "i1", count, CELLS**2)
    else:
        likenesses = likenesses_of(dataset.thumbnails, silent)
    return Identities(
        dataset.name,
        dataset.files,
        file.array("source/checksums", "<u4", count),
        dataset.labels.classes if dataset.labels else None,
        likenesses,
        replace(Form.of(dataset, settings), shape=shape),
    )


def _dataset(file: Container, source: Record, shape: tuple[int, ...], home: Path) -> StandIns:
    files, columns = source.many("files", str), source.many("columns", str)
    require(len(set(files)) == len(files) <= MAX_SAMPLES and "\0" not in "".join(files), "files")
    require(not columns or (len(columns),) == shape, "columns")
    sides: list[int | range] = [*shape]
    if len(shape) > 1:
        sides[:2] = [range(1, side + 1) for side in shape[:2]]
    thumbnails = file.array("source/thumbnails", None, len(files), *sides)
    own = source.record("labels") if source.has("labels") else None
    unit = source.one("unit", float) if source.has("unit") else unit_of(thumbnails.dtype)
    require(0 < unit < 1e20, "unit")
    return StandIns(
        unit=unit,
        name=source.one("name", str),
        pixels=thumbnails,
        files=files,
        columns=columns,
        labels=_labels(file, own, "source/labels", len(files), home) if own else None,
        skipped=tuple(Skipped(s.one("file", str), s.one("reason", str)) for s in source.records("skipped")),
        notes=source.many("notes", str),
        found=Found(
            source.mapping("sizes", int),
            source.mapping("depths", int),
            source.one("colored", int),
            source.one("resized", int),
        ),
        thumbnails=thumbnails,
        limits=_limits(file.manifest.record("limits")),
    )


def _limits(record: Record) -> Limits:
    residual, t2, edges, contrast = (
        record.one(key, float) for key in ("residual", "t2", "edges", "contrast")
    )
    return Limits(k=record.many("k", int), residual=residual, t2=t2, edges=edges, contrast=contrast)


def _labels(file: Container, record: Record, folder: str, count: int, home: Path) -> Labels:
    def grouping(names: tuple[str, ...], member: str) -> Grouping:
        require(len(set(names) - {""}) == len(names), member)
        return Grouping(names, file.indices(f"{folder}/{member}", count, -1, len(names)))

    extras = {
        extra.one("name", str): grouping(extra.many("values", str), f"grouping{index}")
        for index, extra in enumerate(record.records("groupings"))
    }
    classes = grouping(record.many("classes", str), "classes")
    return Labels(
        _rule(record, "rule", home),
        record.one("description", str),
        classes,
        extras,
        record.many("notes", str),
    )


def _preparation(file: Container, settings: Settings, shape: tuple[int, ...], count: int) -> dict[str, Array]:
    fields, channels = {}, prod(shape[2:])
    if settings.normalize:
        fields["offset"] = file.array("samples/offset", "<f8", count, channels)
        fields["gain"] = file.array("samples/gain", "<f8", count)
        require(fields["gain"].min() > 0, "samples/gain")
    if settings.align:
        fields["shifts"] = file.array("samples/shifts", "<i4", count, 2).astype(int)
        fields["reference"] = file.array("samples/reference", "<f4", *shape[:2], channels)
    if settings.region:
        fields["mask"] = region_mask(settings.region, shape)
    return fields


def _view(record: Record, count: int, model: Model) -> View:
    """A choice that has lost its meaning is dropped: no result depends on it."""

    def span(key: str) -> Range | None:
        low, high = record.many(key, float, (2,)) if record.has(key) else (0, 0)
        return (low, high) if low < high else None

    def below(value: int, end: int, default: int) -> int:
        return value if value < end else default

    def among(key: str, *choices: str) -> str:
        return record.one(key, str) if record.one(key, str) in choices else choices[0]

    (x, y), columns = record.many("scatter_axes", int, (2,)), record.many("table_columns", int, (2,))
    across, up, size = span("scatter_x_range"), span("scatter_y_range"), len(model.mean)
    axes = model.made[0] if model.method == "pca" else count
    return View(
        x=below(x, axes, 0),
        y=below(y, axes, 1),
        color_by=record.one("color_by", str),
        thumbnails=record.one("scatter_thumbnails", bool),
        scatter_range=(across, up) if across and up else None,
        tree_range=span("tree_range"),
        grid_class=record.one("grid_class", str),
        grid_sort=among("grid_sort", "name", "class", "score", "error"),
        color_map=among("color_map", "auto", "puor", "gray", "color"),
        component=below(record.one("component", int), axes, 0),
        scree_log=record.one("scree_log", bool),
        scree_range=span("scree_range"),
        columns=(below(columns[0], size, 0), below(columns[1], size, 1)),
        selected=tuple(sample for sample in dict.fromkeys(record.many("selected", int)) if sample < count),
        current=below(record.one("current", int), count, 0),
    )
