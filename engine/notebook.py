"""The implementation of `engine.analyze`, and the Result that it returns."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.analysis.option_values import apply_options
from engine.analysis.options import VIEW_OPTIONS, View, read_option
from engine.analysis.reconstruction import reconstruct
from engine.analysis.selection import Selection
from engine.analysis.tool import make_figure
from engine.core.catalog import FEATURES
from engine.core.dataset import Array, Column, Dataset, Labels
from engine.core.paths import expand_user_path
from engine.core.progress import silent
from engine.core.setting_types import Rank, rank_to_json, read_k_list
from engine.errors import InputError
from engine.export.summary import collect_notes, list_skipped
from engine.features.network import weights
from engine.figures.options import FigureOptions
from engine.figures.resolve import resolve_drawing
from engine.pipeline import analyse, with_tree_if_needed
from engine.pipeline.result import Analysis
from engine.saved.migrations import read_migrated
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings, apply_overrides, is_saved_analysis
from engine.sources.containers.npy import read_array
from engine.sources.originals import with_lazy_originals
from engine.sources.reading import finish_dataset, read_source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The result of `engine.analyze`.

    Arrays and lists are in the order of the samples. For the 2D methods, the arrays have the same shapes as
    in model.npz.
    """

    analysis: Analysis
    scores: Array  # The scores of the samples, shape (N, k).
    components: Array  # The components, shape (k, H, W[, C]) for images and (k, D) for a table.
    eigenvalues: Array  # All the eigenvalues that were computed, in descending order.
    ratios: Array  # Each eigenvalue's share of the total variance.
    mean: Array  # The mean, which has the shape of one sample.
    k: int | list[int]
    files: list[str]
    classes: list[str]
    clusters: list[str]  # Each sample's cluster. The list is empty if no tree was built.
    # The metadata columns as in samples.csv. Each holds numbers or texts.
    columns: dict[str, Array | list[str]]
    notes: list[str]  # Notes on how the source was read.

    def __repr__(self) -> str:
        return repr(self.analysis)

    def reconstruct(self, sample: int | str, k: int | Rank | None = None) -> Array:
        """Reconstruct a sample, given by its index or name, from the first k components.

        The result has the shape of the sample.
        """
        analysis = self.analysis
        if k is not None and not analysis.method.is_nested:
            # This method's components depend on k, so it must be fitted again.
            analysis = analyse(apply_overrides(analysis.settings, {"k": k}), analysis)
        rank = (
            analysis.k if k is None else analysis.model.choose_k(0, apply_overrides(Settings(), {"k": k}).k)
        )
        rebuilt = reconstruct(
            analysis, self._find_sample(sample), tuple(map(min, rank, analysis.highest_k, strict=False))
        ).rebuilt
        return analysis.in_own_units(rebuilt)

    # The return type is in quotes because `Figure` is not imported at run time. Without the quotes,
    # `inspect.signature` would fail.
    def figure(self, name: str, select: Iterable[int | str] | int | str = (), **view: Any) -> "Figure":  # noqa: UP037
        """Draw the figure that is exported under `name`. Keywords are fields of View and FigureOptions."""
        from engine.figures.matplotlib.figure import as_figure

        samples = select if isinstance(select, list | tuple | np.ndarray | range) else [select]
        selected = [self._find_sample(sample) for sample in samples]
        styles = {field.name for field in fields(FigureOptions)} - {"format"}
        known = ({field.name for field in fields(View)} - {"selection", "unmarked"}) | styles
        if unknown := view.keys() - known:
            raise InputError(
                f'A figure has no option "{min(unknown)}". There are: {", ".join(sorted(known))}.'
            )
        style: dict[str, Any] = {"dpi": 120} | {name: view.pop(name) for name in view.keys() & styles}
        style["ks"] = read_k_list(style.get("ks", ()))
        options = FigureOptions(**style)
        view |= {key: read_option(key, value) for key, value in view.items() if key in VIEW_OPTIONS}
        selection = Selection.of(selected, selected[0] if selected else 0)
        chosen = apply_options(View(selection=selection), view, self.analysis)
        analysis = analyse(
            self.analysis.settings, self.analysis, at_least=max(chosen.x, chosen.y, chosen.component) + 1
        )
        for axis in (view[name] for name in ("x", "y", "component") if name in view):
            if axis >= (count := analysis.coordinates.count):
                raise InputError(f"There is no component number {axis}. Give one from 0 to {count - 1}.")
        return as_figure(
            resolve_drawing(make_figure(name, analysis, chosen.with_figure_options(options)), options),
            options,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a saved analysis, which the window can open too."""
        save(self.analysis, View(), expand_user_path(os.fspath(path)))

    def _find_sample(self, sample: Any) -> int:
        if isinstance(sample, str) and sample in self.files:
            return self.files.index(sample)
        if isinstance(sample, int | np.integer) and -len(self.files) <= sample < len(self.files):
            return int(sample) % len(self.files)
        raise InputError(
            f"There is no sample {sample!r}. Give one of `files`, or a number below {len(self.files):,}."
        )


def analyze_source(source: Any, labels: Any, overrides: dict[str, Any]) -> Result:
    """Do the work of `engine.analyze`. `overrides` holds the settings that were given as keywords."""
    dataset = None
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "array"
    if isinstance(labels, str | os.PathLike):
        overrides = overrides | {"labels": os.fspath(labels)}
        labels = None
    if "assign" in overrides:
        overrides = {("class_edits" if key == "assign" else key): value for key, value in overrides.items()}
    settings = apply_overrides(Settings(name), overrides)
    if not is_path:
        dataset = _dataset_from_array(source, settings)
    if labels is not None:
        dataset = dataset if dataset or is_saved_analysis(name) else read_source(settings)
        files = (dataset or read_migrated(expand_user_path(name), silent).dataset).files
        names = ["" if label is None or label != label else str(label) for label in labels]
        if len(names) != len(files):
            raise InputError(
                f"There are {len(names):,} labels for {len(files):,} samples. Give one for each."
            )
        if dataset:
            columns = dataset.labels.columns if dataset.labels else {}
            dataset = replace(
                dataset, labels=Labels("source", "Classes as given", Column.from_texts(names), columns)
            )
        overrides = overrides | {
            "class_edits": dict(zip(files, names, strict=True)) | dict(settings.class_edits)
        }
    if FEATURES[settings.features].needs_weights:
        weights.fetch_unless_installed(partial(print, file=sys.stderr), silent)
    opened = open_source(name, overrides, dataset=dataset)
    analysis = with_tree_if_needed(opened.analysis)
    model, arrays = analysis.model, analysis.model.export_arrays(analysis.k)
    return Result(
        analysis,
        arrays["scores"].copy(),
        (
            arrays["components"]
            if model.method.has_matrix_scores
            else arrays["components"].reshape(-1, *model.shape)
        ).copy(),
        model.spectrum.eigenvalues.copy(),
        model.spectrum.ratios.copy(),
        analysis.in_own_units(arrays["mean"].reshape(model.shape).copy()),
        rank_to_json(analysis.k),
        analysis.files(),
        analysis.classes.texts(),
        analysis.clustering.clusters.texts() if analysis.clustering else [],
        {
            title: column.numbers
            if column.kind == "number" and column.numbers is not None
            else column.texts()
            for title, column in analysis.columns.items()
        },
        [
            *opened.notes,
            *collect_notes(analysis),
            *(f"Skipped {file}: {why}" for file, why in list_skipped(analysis)),
        ],
    )


def _dataset_from_array(source: Any, settings: Settings) -> Dataset:
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError("The samples differ in shape. Make them alike, or open their folder.") from error
    if array.dtype.kind not in "buif" or array.ndim < 2 or len(array) < 2:
        raise InputError("The source is a path, or an array of numbers with at least two samples.")
    native = partial(read_array, "array", array, replace(settings, size="native"))
    dataset = with_lazy_originals(read_array("array", array, settings), native)
    titles = getattr(source, "columns", None)  # A data frame has column titles.
    if titles is not None and dataset.is_table and len(titles) == len(dataset.feature_names):
        dataset = replace(dataset, feature_names=tuple(map(str, titles)))
    dataset = finish_dataset(dataset, settings, silent)
    if len(dataset.files) < 2:
        raise InputError("Fewer than two samples of the array are left. At least two are needed.")
    return dataset
