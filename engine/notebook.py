"""What `engine.analyze` does, and what it returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.analysis.reconstruction import reconstruct
from engine.analysis.tool import describe
from engine.analysis.view import Selection, View
from engine.core.dataset import Array, Dataset, Grouping, Labels
from engine.core.paths import user_path
from engine.core.progress import silent
from engine.core.values import Rank, plain_rank
from engine.errors import InputError
from engine.export.summary import notes_of, skipped_of
from engine.figures.printing import for_paper
from engine.pipeline import analyse, completed
from engine.pipeline.result import Analysis
from engine.saved.contents import read_contents
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings, is_saved, overridden
from engine.sources.npy import read_array
from engine.sources.reading import read_source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The arrays are in sample order. For the 2D methods they have the shapes of those in model.npz."""

    analysis: Analysis
    scores: Array  # (N, k)
    components: Array  # (k, H, W[, C]), or a table's (k, D)
    eigenvalues: Array  # all that were computed, descending
    ratios: Array  # their shares of the variance
    mean: Array  # in the shape of a sample
    k: int | list[int]
    files: list[str]
    classes: list[str]
    clusters: list[str]  # empty without a tree
    columns: dict[str, Array | list[str]]  # further ones of the labels file or table: numbers, or names
    notes: list[str]  # how the source was read

    def __repr__(self) -> str:
        return repr(self.analysis)

    def reconstruct(self, sample: int | str, k: int | Rank | None = None) -> Array:
        """A sample, by its number or name, from its first k components, in its own shape."""
        rank = self.analysis.k if k is None else self.analysis.model.rank(0, Settings(k=k).k)  # type: ignore[arg-type]
        return reconstruct(
            self.analysis, self._number(sample), tuple(map(min, rank, self.analysis.highest_k))
        ).rebuilt

    def figure(self, name: str, select: Iterable[int | str] | int | str = (), **view: Any) -> "Figure":
        """One of the figures, by the name of its file. Further keywords are fields of `View`."""
        from engine.figures.paper.composing import as_figure

        selected = [
            self._number(one)
            for one in (select if isinstance(select, list | tuple | np.ndarray | range) else [select])
        ]
        chosen = View(**view, selection=Selection.of(selected, selected[0] if selected else 0))
        analysis = analyse(
            self.analysis.settings, self.analysis, at_least=max(chosen.x, chosen.y, chosen.component) + 1
        )
        return as_figure(for_paper(describe(name, analysis, chosen)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a saved analysis, which the window opens too."""
        save(self.analysis, View(), user_path(os.fspath(path)))

    def _number(self, sample: Any) -> int:
        if isinstance(sample, str) and sample in self.files:
            return self.files.index(sample)
        if isinstance(sample, int | np.integer) and -len(self.files) <= sample < len(self.files):
            return int(sample) % len(self.files)
        raise InputError(
            f"There is no sample {sample!r}. Give one of `files`, or a number below {len(self.files):,}."
        )


def analyze_source(source: Any, labels: Any, given: dict[str, Any]) -> Result:
    dataset, is_path = None, isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "array"
    if isinstance(labels, str | os.PathLike):
        given, labels = given | {"labels": os.fspath(labels)}, None
    settings = overridden(Settings(name), given)
    if not is_path:
        dataset = _from_array(source, settings)
    if labels is not None:
        dataset = dataset if dataset or is_saved(name) else read_source(settings)
        files = (dataset or read_contents(user_path(name), silent).dataset).files
        names = ["" if label is None or label != label else str(label) for label in labels]
        if len(names) != len(files):
            raise InputError(
                f"There are {len(names):,} labels for {len(files):,} samples. Give one for each."
            )
        if dataset:
            own = dataset.labels.extras if dataset.labels else {}
            dataset = replace(dataset, labels=Labels("source", "Classes as given", Grouping.of(names), own))
        given = given | {"class_edits": dict(zip(files, names, strict=True)) | dict(settings.class_edits)}
    opened = open_source(name, given, dataset=dataset)
    analysis = completed(opened.analysis)
    model, arrays = analysis.model, analysis.model.exported(analysis.k)
    return Result(
        analysis,
        arrays["scores"],
        arrays["components"] if model.method.matrices else arrays["components"].reshape(-1, *model.shape),
        model.spectrum.eigenvalues,
        model.spectrum.ratios,
        model.mean.reshape(model.shape),
        plain_rank(analysis.k),
        analysis.files(),
        analysis.classes.texts(),
        analysis.clustering.clusters.texts() if analysis.clustering else [],
        {
            title: one.texts() if one.numbers is None else one.numbers
            for title, one in analysis.extras.items()
        },
        [
            *opened.notes,
            *notes_of(analysis),
            *(f"Skipped {file}: {why}" for file, why in skipped_of(analysis)),
        ],
    )


def _from_array(source: Any, settings: Settings) -> Dataset:
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise InputError("The samples differ in shape. Make them alike, or open their folder.") from error
    if array.dtype.kind not in "buif" or array.ndim < 2 or len(array) < 2:
        raise InputError("The source is a path, or an array of numbers with at least two samples.")
    dataset = read_array("array", None, array, settings, silent, None)
    titles = getattr(source, "columns", None)  # of a data frame
    return (
        dataset
        if titles is None or not dataset.is_table
        else replace(dataset, columns=tuple(map(str, titles)))
    )
