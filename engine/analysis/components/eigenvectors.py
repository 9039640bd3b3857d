"""The eigenvectors and loadings of a table, shown as numbers."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.column_plots import column_names
from engine.analysis.plotting.thumbnails import truncation_note
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.progress import Progress
from engine.figures import drawing as d
from engine.figures.color_maps import apply_color_map
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis

MIN_LISTED_COMPONENTS = 10
MAX_DRAWN_COMPONENTS = 5
MAX_DRAWN_FEATURES = 24  # The figure shows at most this many of the table's columns.
SCALED_LOADINGS_NOTE = "Scaled loadings are the eigenvectors times the standard deviations of their scores"


@dataclass(frozen=True, eq=False)
class Eigenvectors:
    names: list[str]
    variances: Array  # The variance of each component's scores, shape (m,).
    vectors: Array  # The unit eigenvectors as columns, shape (D, m).

    @property
    def scaled(self) -> Array:
        return np.asarray(self.vectors * np.sqrt(self.variances))


def compute_eigenvectors(analysis: Analysis, _view: View, progress: Progress) -> Eigenvectors:
    """Compute the first k eigenvectors.

    If k is small, compute MIN_LISTED_COMPONENTS of them, or as many as exist.
    """
    count = min(max(analysis.k[-1], MIN_LISTED_COMPONENTS), analysis.highest_k[-1])
    model = analysis.model.compute_components(analysis.inputs, (count,), progress)
    names = [analysis.coordinates.name(axis) for axis in range(count)]
    return Eigenvectors(names, model.spectrum.eigenvalues[:count], model.axes[:count].T)


TOOL = Tool(
    compute_eigenvectors,
    lambda analysis, view: (analysis.model, analysis.k),
    name="eigenvectors",
    applies_to=lambda analysis: not analysis.has_images and analysis.method.is_always_compared,
)


@TOOL.figure("eigenvectors", "Eigenvectors and loadings")
def eigenvectors_figure(analysis: Analysis, view: View, found: Eigenvectors) -> d.Drawing:
    count = min(view.tiles or MAX_DRAWN_COMPONENTS, len(found.names))
    names = column_names(analysis)
    rows = np.sort(
        np.argsort(-np.square(found.scaled[:, :count]).sum(axis=1), kind="stable")[:MAX_DRAWN_FEATURES]
    )
    x = d.Axis(
        "",
        (0, count),
        "whole",
        tuple((index + 0.5, found.names[index]) for index in range(count)),
        all_names_or_none=True,
    )
    y = d.Axis(
        "",
        (len(rows), 0),
        "whole",
        tuple((index + 0.5, names[row]) for index, row in enumerate(rows)),
        all_names_or_none=True,
    )
    vectors = found.vectors[rows, :count]
    colors = d.Raster(apply_color_map(vectors, -1, 1, "puor"), (0, count), (len(rows), 0), on_paper=True)

    def plot(title: str, values: Array, number_format: str) -> d.Plot:
        texts = np.array(
            [[format(value, number_format).replace("-", "−") for value in row] for row in values.tolist()]
        )
        return d.Plot((colors, d.Counts(texts, np.abs(vectors) > 0.6)), x, y, title)

    plots = (
        plot("Eigenvectors", vectors, "z.3f"),
        plot("Scaled by √eigenvalue", found.scaled[rows, :count], "z.3g"),
    )
    values = ", ".join(f"{value:.4g}" for value in found.variances[:count])
    columns_note = (
        f"The {len(rows)} columns that load most, of {len(names):,}" if len(rows) < len(names) else ""
    )
    size = 2.8 + 1.3 * count, 0.9 + 0.24 * max(len(rows), 4)
    bar = d.ColorBar("puor", -1, 1, "Eigenvector", on_paper=True)
    note = join_sentences(
        columns_note, truncation_note(count, len(analysis.model.spectrum)), f"Eigenvalues: {values}"
    )
    return d.Drawing(d.Panels(plots, 2, size, 1), color_bar=bar, note=note)


@TOOL.table("eigenvectors", "column,component,eigenvalue,eigenvector,scaled_loading")
def eigenvectors_table(analysis: Analysis, view: View, found: Eigenvectors) -> TableColumns:
    count = len(found.names)
    names = column_names(analysis)
    components = np.arange(count).repeat(len(names))
    numbers = found.variances[components], found.vectors.T.ravel(), found.scaled.T.ravel()
    return list(names) * count, components + 1, *numbers
